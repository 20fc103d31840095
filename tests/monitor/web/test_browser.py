"""The night's path, in Chromium against a running daemon."""

import csv
import io
import shutil

import numpy as np
import PIL.Image
import pytest
from playwright.sync_api import expect, sync_playwright

from benchmarks.broker import free_port
from benchmarks.plant import DEFECT, SIDE

OFFLINE = (
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
)
MARKUP, FORMULA, TOKEN = "<script>alert(1)</script>", "=1+1", "a-token-of-some-length"
PATIENT = {"timeout": 90_000}


@pytest.fixture
def page():
    """A phone. A script error, a dialog or a breach of the content policy fails the test."""
    chromium = shutil.which("chromium") or pytest.skip("chromium is not installed")
    trouble = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=OFFLINE)
        opened = browser.new_page(viewport={"width": 360, "height": 740})
        opened.on("pageerror", lambda error: trouble.append(error))
        opened.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
        opened.on("console", lambda line: "Policy" in line.text and trouble.append(line.text))
        yield opened
        browser.close()
    assert not trouble


def pink_centre(element):
    """Where the overlay is painted, in shares of the height and width."""
    shot = np.asarray(PIL.Image.open(io.BytesIO(element.screenshot())).convert("RGB"), dtype=int)
    pink = (shot[..., 0] - shot[..., 1] > 50) & (shot[..., 2] > shot[..., 1])
    return np.argwhere(pink).mean(axis=0) / pink.shape


def fits_the_phone(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_see_acknowledge_accept_and_be_in_control_again(rig, page):
    rig.stream["name"], rig.settings["token"] = MARKUP, TOKEN
    rig.shoot(35)
    rig.run_once()
    (rig.folder / f"{FORMULA}<script>.png").write_bytes(rig.picture(bad=True))
    rig.run_once()
    rig.shoot(3, bad=True)
    with rig.running() as daemon:
        address = f"http://127.0.0.1:{daemon.port}"
        rig.wait_until_recorded(39)
        page.goto(f"{address}/alerts/1")
        page.get_by_label("Token").fill(TOKEN)
        page.get_by_role("button", name="Sign in").click()

        expect(page.locator("h1")).to_have_text(f"The picture changed on {MARKUP}")
        expect(page.locator(".facts")).to_contain_text(f"{FORMULA}<script>.png")
        page.wait_for_load_state("networkidle")
        overlay = page.get_by_role("img", name="The change, laid over the frame")
        expect(page.get_by_role("img", name="The frame as it came")).to_be_in_viewport(ratio=0.5)
        expect(page.get_by_role("button", name="Acknowledge")).to_be_in_viewport()
        planted = (DEFECT.top + DEFECT.height / 2, DEFECT.left + DEFECT.width / 2)
        assert pink_centre(overlay) * SIDE == pytest.approx(planted, abs=3)
        assert fits_the_phone(page) and page.locator("script").count() == 1

        page.get_by_label("Note").fill(MARKUP)
        page.get_by_label("Name").fill(FORMULA)
        page.get_by_role("button", name="Acknowledge").click()
        expect(page.locator("#heading .pill")).to_have_text("Acknowledged")
        expect(page.locator("q")).to_have_text(MARKUP)

        page.get_by_role("button", name="Accept as normal").click()
        page.get_by_role("button", name="Accept", exact=True).click()
        expect(page.locator("#heading")).to_contain_text("judged by baseline 2", **PATIENT)

        rig.shoot(8, bad=True)
        rig.wait_until_recorded(rig.taken + 1)
        page.get_by_role("link", name=MARKUP).click()
        expect(page.locator("h1 .pill")).to_have_text("In control", **PATIENT)
        expect(page.get_by_role("cell", name="in control")).to_have_count(8)
        assert fits_the_phone(page)

        with page.expect_download() as download:
            page.get_by_role("link", name="CSV").click()
        frames = list(csv.DictReader(download.value.path().read_text().splitlines()))
        assert (frames[35]["stream"], frames[35]["path"]) == (MARKUP, f"'{FORMULA}<script>.png")
        alerts = page.request.get(f"{address}/api/alerts?format=csv").text()
        assert next(csv.DictReader(alerts.splitlines()))["acknowledged_by"] == f"'{FORMULA} (page)"

        page.get_by_role("link", name="Streams").click()
        expect(page.locator("h1")).to_have_text("All in control")
        expect(page.locator("h3")).to_have_text(MARKUP)
    expect(page.get_by_role("alert")).to_contain_text("does not answer", **PATIENT)


def test_a_note_outlives_a_lost_cookie_and_a_stopped_daemon_and_one_can_sign_out(rig, page):
    rig.settings |= {"token": TOKEN, "port": free_port()}
    rig.with_open_alert()
    page.set_viewport_size({"width": 320, "height": 640})
    note, button = page.get_by_label("Note"), page.get_by_role("button", name="Acknowledge")

    def sign_in():
        page.get_by_label("Token").fill(TOKEN)
        page.get_by_role("button", name="Sign in").click()

    with rig.running() as daemon:
        page.goto(f"http://127.0.0.1:{daemon.port}/alerts/1")
        sign_in()
        expect(button).to_be_in_viewport(ratio=1)
        expect(page.get_by_role("button", name="Accept as normal")).to_be_in_viewport(ratio=1)
        clean = page.get_by_role("img", name="The frame as it came").first
        assert fits_the_phone(page) and clean.bounding_box()["width"] > 280
        note.fill("Wiped the lens")
        page.context.clear_cookies()
        button.click()
        sign_in()
        expect(page.locator("#unsent")).to_contain_text("Nothing was done")
    button.click()
    expect(page.locator("#unsent")).to_contain_text("the daemon does not answer")
    with rig.running():
        button.click()
        expect(page.locator("q")).to_have_text("Wiped the lens")
        expect(note).to_have_value("")
        page.get_by_role("button", name="Sign out").click()
        expect(page.locator("h1")).to_have_text("Sign in")
        assert page.request.get(f"http://127.0.0.1:{daemon.port}/api/streams").status == 401


def test_a_mask_and_a_region_are_drawn_and_apply_without_a_restart(rig, page):
    rig.with_open_alert()
    with rig.running() as daemon:

        def verdict_of_a_bad_part():
            rig.shoot(1, bad=True)
            rig.wait_until_recorded()
            return rig.rows()[-1]

        page.goto(f"http://127.0.0.1:{daemon.port}/alerts/1")
        page.get_by_role("link", name="Mask it").click()
        page.get_by_role("button", name="Add").click()
        expect(page.get_by_role("button", name="Erase")).to_have_count(1)
        assert verdict_of_a_bad_part()["verdict"] == "pass"
        page.get_by_role("button", name="Erase").click()
        expect(page.get_by_role("button", name="Erase")).to_have_count(0)
        canvas = page.locator("#canvas").bounding_box()
        for step, share in (page.mouse.down, 0.25), (page.mouse.up, 0.75):
            page.mouse.move(
                canvas["x"] + share * canvas["width"], canvas["y"] + share * canvas["height"]
            )
            step()
        page.get_by_label("Region's name").fill(MARKUP)
        page.get_by_role("button", name="Add").click()
        expect(page.locator(".rows")).to_contain_text("32 × 32 at 16, 16")
        last = verdict_of_a_bad_part()
        assert last["verdict"] == "fail" and last["regions"][MARKUP]["psi"] > 0.1
