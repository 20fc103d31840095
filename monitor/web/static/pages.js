// The pages work without this. It shows local times, keeps a page current and a note safe, and lets
// a box be dragged.
const REFRESH_MILLISECONDS = 5000;
const STYLES = {
  full: { dateStyle: "medium", timeStyle: "medium" },
  clock: { timeStyle: "medium" },
};

function localise(root) {
  for (const time of root.querySelectorAll("time")) {
    const moment = new Date(time.dateTime);
    const today = moment.toDateString() === new Date().toDateString();
    time.title = moment.toLocaleString([], { dateStyle: "full", timeStyle: "long" });
    if (!("ago" in time.dataset)) {
      time.textContent = moment.toLocaleString([], today ? STYLES.clock : STYLES.full);
    }
  }
}

// A part that someone is using is left alone until the next round.
function inUse(part) {
  const selection = getSelection();
  return (
    (part.contains(document.activeElement) && document.activeElement.matches(":focus-visible")) ||
    (!selection.isCollapsed && selection.containsNode(part, true)) ||
    [...part.querySelectorAll("[popover]")].some((each) => each.offsetWidth)
  );
}

async function refresh() {
  if (document.hidden) return;
  const notice = document.getElementById("stale");
  try {
    const response = await fetch(location.href, { signal: AbortSignal.timeout(10000) });
    if (response.status === 401) location.reload();
    if (!response.ok) throw new Error(response.statusText);
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
    localise(fresh);
    for (const part of document.querySelectorAll("[data-live]")) {
      const next = fresh.getElementById(part.id);
      if (next && !next.isEqualNode(part) && !inUse(part)) part.replaceWith(next);
    }
    document.title = fresh.title;
    notice.hidden = true;
  } catch {
    notice.hidden = false;
  }
}

localise(document);
if (document.querySelector("[data-live]")) {
  const again = () => setTimeout(() => refresh().then(again), REFRESH_MILLISECONDS);
  again();
  document.addEventListener("visibilitychange", refresh);
}
const signIn = document.getElementById("wanted");
if (signIn) signIn.value += location.hash;
const nameField = document.getElementById("name");
if (nameField) {
  nameField.value = localStorage.getItem("name") ?? "";
  nameField.addEventListener("input", () => localStorage.setItem("name", nameField.value));
}

const zone = document.getElementById("offset");
if (zone) zone.value = -new Date().getTimezoneOffset();

// A note stays in this browser until the daemon has taken it.
const answer = document.getElementById("answer");
if (answer) {
  const draft = `note ${location.pathname}`;
  const unsent = document.getElementById("unsent");
  const refuse = (cause) => {
    unsent.textContent = `Nothing was done: ${cause}. Your note is kept.`;
    unsent.hidden = false;
  };
  answer.elements.note.value ||= localStorage.getItem(draft) ?? "";
  if (sessionStorage.getItem(draft)) refuse("you were signed out, so send it again");
  sessionStorage.removeItem(draft);
  answer.elements.note.addEventListener("input", (event) => localStorage.setItem(draft, event.target.value));
  answer.addEventListener("submit", async (event) => {
    event.preventDefault();
    const address = event.submitter?.getAttribute("formaction") ?? answer.getAttribute("action");
    const body = new URLSearchParams(new FormData(answer));
    const buttons = [...answer.querySelectorAll("button")];
    for (const button of buttons) button.disabled = true;
    try {
      const response = await fetch(address, { method: "POST", body });
      if (response.ok) {
        localStorage.removeItem(draft);
        answer.reset();
      } else if (response.status === 401) {
        sessionStorage.setItem(draft, "refused");
      } else {
        const refusal = new DOMParser().parseFromString(await response.text(), "text/html");
        return refuse(refusal.querySelector("main p")?.textContent.slice(0, -1) ?? response.statusText);
      }
      location.reload();
    } catch {
      refuse("the daemon does not answer");
    } finally {
      for (const button of buttons) button.disabled = false;
      answer.querySelector(":popover-open")?.hidePopover();
    }
  });
}

const canvas = document.getElementById("canvas");
if (canvas) {
  const fields = document.getElementById("area").elements;
  const sketch = document.getElementById("sketch");
  const { width, height } = canvas.viewBox.baseVal;
  const sides = { left: "x", top: "y", width: "width", height: "height" };
  const show = () => {
    for (const name in sides) sketch.setAttribute(sides[name], Math.max(fields[name].value, 0));
  };
  const pixel = (event) => {
    const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(canvas.getScreenCTM().inverse());
    return [Math.round(Math.min(Math.max(x, 0), width)), Math.round(Math.min(Math.max(y, 0), height))];
  };
  let start;
  canvas.addEventListener("pointerdown", (event) => {
    event.preventDefault();
    canvas.setPointerCapture(event.pointerId);
    start = pixel(event);
  });
  canvas.addEventListener("pointermove", (event) => {
    if (!canvas.hasPointerCapture(event.pointerId)) return;
    const [x, y] = pixel(event);
    fields.left.value = Math.min(x, start[0]);
    fields.top.value = Math.min(y, start[1]);
    fields.width.value = Math.abs(x - start[0]);
    fields.height.value = Math.abs(y - start[1]);
    show();
  });
  document.getElementById("area").addEventListener("input", show);
}
