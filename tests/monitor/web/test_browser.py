"""The night's path, in Chromium against a running daemon."""

import csv
import io
import shutil

import numpy as np
import PIL.Image
import pytest
from playwright.sync_api import expect, sync_playwright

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
    pink = (shot[..., 0] - shot[..., 1] > 100) & (shot[..., 2] > shot[..., 1])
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
        expect(overlay).to_be_in_viewport(ratio=0.5)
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
