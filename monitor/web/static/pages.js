// The pages work without this. It shows local times, keeps a page current and remembers a name.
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
