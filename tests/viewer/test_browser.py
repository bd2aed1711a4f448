"""The page, in a real Chromium."""

import shutil

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from glandmap import load_result
from glandmap.results.corrections import read_corrections
from glandmap.viewer import Viewer
from tests.support.results import disc, painted_result
from tests.support.review import SIZE_MM, small_slide, two_lesions
from tests.support.slides import stained, write_svs

CHROMIUM = shutil.which("chromium")
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="chromium is not on PATH")
expect.set_options(timeout=20_000)


class Reviewer:
    """Uses one tab as a person does. Places are in mm, on a slide that is shown whole."""

    def __init__(self, page):
        self.page = page

    def settle(self):
        self.page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
        expect(self.page.locator("canvas")).to_have_attribute("aria-busy", "false")

    def screen(self, x_mm, y_mm):
        stage = self.page.locator("canvas").bounding_box()
        px_per_mm = min(stage["width"] / SIZE_MM[0], stage["height"] / SIZE_MM[1]) / 1.04
        return (
            stage["x"] + stage["width"] / 2 + (x_mm - SIZE_MM[0] / 2) * px_per_mm,
            stage["y"] + stage["height"] / 2 + (y_mm - SIZE_MM[1] / 2) * px_per_mm,
        )

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def click(self, x_mm, y_mm):
        self.page.mouse.click(*self.screen(x_mm, y_mm))

    def outline(self, left, top, right, bottom):
        self.page.mouse.move(*self.screen(left, top))
        self.page.mouse.down()
        for corner in [(right, top), (right, bottom), (left, bottom)]:
            self.page.mouse.move(*self.screen(*corner), steps=2)
        self.page.mouse.up()

    def colour(self, x_mm, y_mm):
        self.settle()
        x, y = self.screen(x_mm, y_mm)
        png = self.page.screenshot(clip={"x": x - 15, "y": y - 15, "width": 30, "height": 30})
        return cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_COLOR).mean(axis=(0, 1))[::-1]

    def sees(self, selector, text):
        expect(self.page.locator(selector)).to_contain_text(text)

    def sees_scores(self, *scores):
        expect(self.page.locator("#lesions b")).to_have_text(list(scores))


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def open_tab(browser):
    """Each test also checks that no script failed, and that nothing was asked of another server."""
    context = browser.new_context(viewport={"width": 1280, "height": 720}, reduced_motion="reduce")
    faults = []
    context.on("weberror", lambda fault: faults.append(fault.error))
    context.on("request", lambda asked: asked.url.startswith("http://127.0.0.1:") or faults.append(asked.url))

    def open_tab(url):
        reviewer = Reviewer(context.new_page())
        reviewer.page.goto(url)
        reviewer.settle()
        return reviewer

    yield open_tab
    context.close()
    assert faults == []


def test_lesions_are_judged_from_the_keyboard(open_tab, viewer, folder):
    reviewer = open_tab(viewer.url)
    reviewer.sees("#score", "4+4 = 8")
    reviewer.press("j", "j", "3", "5")
    reviewer.sees("#score", "5+5 = 10")
    reviewer.press("r")
    reviewer.sees_scores("3+3")
    reviewer.press("j", "a")
    reviewer.sees("#panel", "1 of 1 confirmed")
    reviewer.press("z", "Control+z", "Control+Shift+z", "m")
    reviewer.sees("#slides", "checked")
    actions = [edit.action for edit in read_corrections(folder / "a").edits]
    assert actions == ["regrade", "regrade", "reject", "check"]
    reviewer.press("s")
    reviewer.sees("h1", "b.svs")
    reviewer.page.reload()
    reviewer.sees("h1", "b.svs")
    reviewer.sees_scores("3+3", "4+4")


def test_suspicious_foci_come_first_and_are_accepted_or_rejected(open_tab, tmp_path):
    tumours = [(3, disc(0.6, 0.8, 0.4)), (4, disc(1.9, 0.4, 0.16), 0.7), (5, disc(1.9, 1.3, 0.14), 0.7)]
    slide = small_slide(tmp_path / "a.svs")
    painted_result(tumours, size_mm=SIZE_MM, mpp=2, slide=slide, join_mm=0.1).save(tmp_path / "a")
    with Viewer(tmp_path / "a") as viewer:
        reviewer = open_tab(viewer.url)
        reviewer.sees("#slides", "2 suspicious")
        reviewer.press("j")
        reviewer.sees("#verdict legend", "Focus S1")
        reviewer.press("a")
        reviewer.sees_scores("3+3", "4+4")
        reviewer.press("n")
        reviewer.sees("#verdict legend", "Focus S1")
        reviewer.press("r")
        expect(reviewer.page.locator("#suspicious")).to_have_count(0)
    result = load_result(tmp_path / "a")
    assert (result.suspicious, result.grade_group, len(result.with_corrections(None).suspicious)) == (
        [],
        4,
        2,
    )


def test_what_is_drawn_and_cut_lands_where_the_pointer_went(open_tab, viewer, folder):
    before = load_result(folder / "a")
    reviewer = open_tab(viewer.url)
    reviewer.press("d", "5")
    reviewer.outline(1.4, 1.0, 2.2, 1.4)
    reviewer.sees_scores("3+3", "5+5", "4+4")
    reviewer.press("c")
    for corner in [(0.4, 0.6), (0.8, 0.6), (0.8, 1.0)]:
        reviewer.click(*corner)
    reviewer.press("Enter")
    reviewer.sees("#toast", "Cut out")
    after = load_result(folder / "a")
    assert after.lesions[1].outline.bounds == pytest.approx((1400, 1000, 2200, 1400), abs=5)
    assert before.lesions[0].area_mm2 - after.lesions[0].area_mm2 == pytest.approx(0.08, rel=0.03)
    reviewer.sees("#cancer", f"{after.cancer_mm2:.2f} mm²")
    reviewer.sees("#saving", "Everything is saved")
    assert "This slide was reviewed" in (folder / "a" / "report.html").read_text()


def test_two_tabs_follow_each_other(open_tab, viewer):
    first, second = open_tab(viewer.url), open_tab(viewer.url)
    first.click(0.6, 0.8)
    second.click(1.9, 0.5)
    first.press("r")
    second.press("5")
    first.sees_scores("5+5")
    second.sees_scores("5+5")


def test_overlays_lie_on_their_lesions_and_obey_the_controls(open_tab, viewer):
    reviewer = open_tab(viewer.url)
    inside, outside = (0.6, 0.8), (1.4, 1.2)
    reviewer.press("h")
    stain = reviewer.colour(*inside)
    assert stain == pytest.approx(stained(400, 400).mean(axis=(0, 1)), abs=12)
    reviewer.press("h", "o")
    reviewer.page.fill("#opacity", "1")
    assert reviewer.colour(*inside) == pytest.approx((16, 16, 70), abs=2)
    assert reviewer.colour(*outside) == pytest.approx(stain, abs=15)
    reviewer.page.fill("#threshold", "0")
    assert reviewer.colour(*outside) == pytest.approx((226, 230, 236), abs=2)
    reviewer.press("o")
    assert reviewer.colour(1.9, 0.5) == pytest.approx((232, 93, 4), abs=2)
    reviewer.press("o")
    # Each component has one pure channel.
    assert reviewer.colour(*outside).sum() == pytest.approx(255, abs=3)


def test_zooming_keeps_the_place_under_the_pointer_and_the_scale_bar_true(open_tab, viewer):
    reviewer = open_tab(viewer.url)
    px_per_mm = reviewer.screen(1, 0)[0] - reviewer.screen(0, 0)[0]
    reviewer.page.mouse.move(*reviewer.screen(1.9, 0.5))
    reviewer.page.mouse.wheel(0, -440)
    reviewer.sees("#scale", "100 µm")
    assert reviewer.page.locator("#scale span").bounding_box()["width"] == pytest.approx(
        0.4 * px_per_mm, abs=1
    )
    reviewer.click(1.9, 0.5)
    reviewer.sees("#verdict legend", "Lesion 2")
    reviewer.press("n")
    reviewer.sees("#toast", "Uncertain place 1 of")


def test_a_name_stays_text_and_a_moved_slide_is_explained(open_tab, tmp_path):
    name = "<img src=x onerror=alert(1)> & é#?.svs"
    two_lesions(small_slide(tmp_path / name)).save(tmp_path / "out" / name)
    (tmp_path / name).unlink()
    with Viewer(tmp_path / "out") as viewer:
        reviewer = open_tab(viewer.url)
        reviewer.sees("h1", name)
        reviewer.sees("#notice", "--slides FOLDER")
        assert reviewer.page.locator("img").count() == 0
    reviewer.sees("#notice", "The viewer has stopped")


def test_map_correct_adapt_and_map_again(open_tab, cli, tmp_path):
    """Synthetic tissue whose darker half is "cancer": only the review can have taught a model that."""

    def two_stains(name, seed):
        rgb = stained(800, 1200, seed=seed)
        rgb[:, :600] = stained(800, 600, seed=seed + 1, stroma=(170, 110, 180), nuclei=(70, 40, 130))
        return write_svs(tmp_path / name, rgb, 2)

    def error(result):
        cancer = result.probabilities.cancer
        return np.nanmean(np.abs(cancer - (np.arange(cancer.shape[1]) < cancer.shape[1] / 2)))

    slides = [two_stains("reviewed.svs", 0), two_stains("unseen.svs", 2)]
    out, model = tmp_path / "out", tmp_path / "ours.glandmap"
    assert cli("map", *slides, "-o", out).status == 0
    with Viewer(out) as viewer:
        reviewer = open_tab(viewer.url)
        reviewer.press("c")
        reviewer.outline(0.02, 0.02, 2.38, 1.58)
        reviewer.press("d", "4")
        reviewer.outline(0.02, 0.02, 1.2, 1.58)
        reviewer.sees("#toast", "Drawn")
        corrected, before = load_result(out / "reviewed"), load_result(out / "unseen")

        assert cli("train", out, "--method", "adapt", "-o", model).status == 0
        assert cli("map", *slides, "-o", out, "--model", model).status == 0
        reviewer.press("s")
        reviewer.sees("h1", "unseen.svs")
        reviewer.sees("#panel", "0 of 1 confirmed")

    again, unseen = load_result(out / "reviewed"), load_result(out / "unseen")
    assert again.model_digest == unseen.model_digest != corrected.model_digest
    assert again.reviewed
    assert again.cancer_mm2 == pytest.approx(corrected.cancer_mm2, abs=0.2)
    assert unseen.cancer_mm2 == pytest.approx(1.2 * 1.6, rel=0.1)
    assert error(unseen) < error(before)
    assert unseen.lesions[0].centre_mm == pytest.approx((0.6, 0.8), abs=0.1)
