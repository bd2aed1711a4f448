"""What `map` prints and writes about painted maps, whose answers are known, and what each option does."""

import base64
import html
import io
import json
import re
from dataclasses import replace

import numpy as np
import pytest
import shapely
import tifffile
from PIL import Image

import glandmap
from glandmap.labels import Cover, Label
from glandmap.notices import Notice
from glandmap.pipeline.assessment import assess
from glandmap.results import Status
from glandmap.results.numbers import format_amount, format_percent
from glandmap.results.slide_report import render_report
from glandmap.viewer import Viewer
from tests.support.batches import summary_rows
from tests.support.results import Cut, cut_result, disc, painted_map, painted_result
from tests.support.review import MPP, Tab, accept, box, corrections_of, draw, small_slide

# 0.96 mm² of cancer: 25% pattern 3, 62.5% pattern 4 and 12.5% pattern 5. Then 0.2 mm², 0.7 mm off.
MIXED = [(3, box(0, 0, 0.3, 0.8)), (4, box(0.3, 0, 1.05, 0.8)), (5, box(1.05, 0, 1.2, 0.8))]
SECOND = (3, box(1.9, 0, 2.4, 0.4))
DOUBTFUL = (4, disc(1.9, 1.2, 0.16), 0.7)
TWO_CORES = box(0.1, 0.1, 2.3, 0.6) | box(0.1, 1, 1.9, 1.5)


def text_of(page):
    words = re.sub(r"<style>.*?</style>|<[^>]*>", " ", page, flags=re.DOTALL)
    return " ".join(html.unescape(words).split())


@pytest.fixture(scope="module")
def slide(tmp_path_factory):
    return small_slide(tmp_path_factory.mktemp("slides") / "a.svs")


class Run:
    def __init__(self, line, folder):
        self.line, self.folder = line, folder
        (self.row,) = summary_rows(folder)
        self.record = json.loads(self.read("a/result.json"))
        self.report, self.index = text_of(self.read("a/report.html")), text_of(self.read("index.html"))
        self.first_screen = text_of(self.read("a/report.html").split("<figure")[0])

    def read(self, name):
        return (self.folder / name).read_text(encoding="utf-8")

    def features(self, name):
        return json.loads(self.read(f"a/{name}.geojson"))["features"]


@pytest.fixture
def run_map(cli, slide, tmp_path, monkeypatch):
    """Run the command with a painted map in place of the model's."""

    def run(tumours, *options, tissue=None, unfamiliar=False, **changes):
        def painted(slide, *arguments):
            probabilities = painted_map(slide.frame, tumours, tissue)
            if unfamiliar:
                probabilities.cover[:] = Cover.UNFAMILIAR
            clean = {"not_prostate": False, "notices": (), "probabilities": probabilities}
            return replace(assess(slide, *arguments), **clean | changes)

        monkeypatch.setattr("glandmap.pipeline.slide.assess", painted)
        done = cli("map", slide, "-o", tmp_path / "out", *options)
        assert (done.status, done.err) == (0, "")
        return Run(done.out.splitlines()[0].removeprefix(f"{slide}: "), tmp_path / "out")

    return run


def test_every_output_gives_the_same_right_numbers(run_map):
    run = run_map([*MIXED, SECOND, DOUBTFUL], "--join-mm", 0.5, "--smoothing-um", 0)
    assert run.line == (
        "1.16 mm² of cancer in 3.84 mm² of tissue, 2 lesions, Gleason 4+5, grade group 5, 1 suspicious focus "
        "(recognised as a prostatectomy)"
    )
    assert (
        "Cancer 1.16 mm² 30% of 3.84 mm² of tissue Lesions 2 longest 1.4 mm Suspicious foci 1"
        in run.first_screen
    )
    assert "Index lesion 4+5 = 9 grade group 5" in run.first_screen
    assert re.search(
        r"1 \(index\) 0.96 1.4 1 4\+5 5 2[45] 6[234] 1[23] 0.6, 0.4 2 0.20 0.6 1 3\+3 1 100 0 0 2.[12], 0.2",
        run.report,
    )
    assert re.search(r"S1 0.0[67] 0.3 0.70 1.9, 1.2", run.report)
    assert re.search(
        r"a.svs recognised as a prostatectomy 3.84 1.16 2 1 5 3[678] / 5[123] / 1[01] 0.31 ok", run.index
    )
    cells = {
        "lesion_count": "2",
        "suspicious_count": "1",
        "gleason_score": "4+5",
        "grade_group": "5",
        "notices": "",
    }
    assert run.row.items() >= (cells | {"specimen": "prostatectomy", "specimen_recognised": "1"}).items()
    shares = [float(run.row[f"pattern_percent_{pattern}"]) for pattern in "345"]
    assert shares == pytest.approx([37.9, 51.7, 10.3], abs=1.5)


def test_exports_hold_each_outline_in_its_place_under_its_own_name(run_map):
    run = run_map([*MIXED, SECOND, DOUBTFUL], "--join-mm", 0.5, "--smoothing-um", 0)
    first, second = run.features("lesions")
    assert [each["properties"]["classification"]["name"] for each in (first, second)] == ["G4+5", "G3+3"]
    measured = first["properties"]["measurements"]
    assert [measured[f"Pattern {pattern} %"] for pattern in "345"] == pytest.approx([25, 62.5, 12.5], abs=2)
    assert (measured["Area mm^2"], measured["Grade group"]) == pytest.approx((0.96, 5), abs=0.01)
    assert re.findall(r'<Annotation Id="\d" Name="(.*?)"', run.read("a/lesions.xml")) == ["G4+5", "G3+3"]
    (focus,) = run.features("suspicious")
    centre_px = shapely.geometry.shape(focus["geometry"]).centroid.coords[0]
    assert np.multiply(centre_px, MPP) == pytest.approx((1900, 1200), abs=10)
    overlay = np.asarray(Image.open(run.folder / "a/overlay.png"), int)
    yellow, orange, maroon = (overlay[200, x].sum() for x in (75, 340, 560))
    assert yellow > orange > maroon
    cyan = (overlay[..., 1] - overlay[..., 0] > 150).nonzero()
    assert np.mean(cyan, axis=1) * MPP == pytest.approx((1200, 1900), abs=20)


def test_every_output_has_its_headings_pictures_and_channels_in_order(run_map):
    run = run_map(MIXED)
    assert "Gleason score Grade group Pattern 3, % Pattern 4, % Pattern 5, %" in run.report
    first_picture = re.search(r'<img src="data:image/jpeg;base64,(.*?)"', run.read("a/report.html"))[1]
    rgb = np.asarray(Image.open(io.BytesIO(base64.b64decode(first_picture))), int)
    red, _, blue = rgb[len(rgb) // 4, rgb.shape[1] // 4]
    assert red - blue > 100
    channels = tifffile.imread(run.folder / "a/probabilities.ome.tif")
    assert channels[1:4, 10, [4, 20, 35]] == pytest.approx(np.eye(3), abs=1e-5)
    with Viewer(run.folder) as viewer:
        assert "Index lesion 4+5 = 9 grade group 5" in text_of(Tab(viewer.url).look()["panel"])


def test_no_lesion_is_said_alone_only_without_a_suspicious_focus(run_map):
    clean = run_map([])
    assert clean.line.startswith("no lesion in 3.84 mm² of tissue")
    assert "none found" in clean.first_screen
    assert "uspicious" not in clean.line + clean.first_screen
    run = run_map([DOUBTFUL], "--force")
    assert run.line.startswith("1 suspicious focus but no lesion")
    assert "none found" not in run.report
    assert "Suspicious only 1" in run.index
    assert (run.features("lesions"), run.record["cancer_mm2"], run.record["grade_group"]) == ([], 0, None)
    assert 'alt="Suspicious focus 1"' in run.read("a/report.html")


def test_a_biopsy_is_recognised_and_reported_by_core(run_map):
    run = run_map([(4, box(0.1, 0.1, 0.9, 0.6)), (3, box(0.9, 0.1, 1.2, 0.6))], tissue=TWO_CORES)
    assert run.line.endswith("Gleason 4+3, grade group 3 (recognised as a biopsy of 2 cores)")
    assert re.search(r"Worst core 4\+3 = 7 grade group 3, 7\d% pattern 4, by biopsy rules", run.first_screen)
    assert re.search(r"1 2.2 1.1 (49|5[01])\S* 4\+3 3 2\d 7\d 0 2 1.8 0.0 0 no cancer found", run.report)
    assert (run.row["specimen"], run.row["cores"], run.row["levels"]) == ("biopsy", "2", "1")
    assert run_map([], tissue=TWO_CORES).line.endswith("; up to date)")


@pytest.mark.parametrize(
    ("changes", "code", "words"),
    [
        ({"unfamiliar": True}, "unfamiliar", "100% of the tissue is unlike the model's training data"),
        ({"not_prostate": True}, "not_prostate", "does not look like prostate"),
        ({"status": Status.PARTIAL, "message": "a tile is lost"}, "partial", "a tile is lost"),
        ({"notices": (Notice(code="odd", message="A <dye> is odd."),)}, "odd", "A <dye> is odd."),
    ],
)
def test_a_notice_is_shown_everywhere(run_map, changes, code, words):
    run = run_map(MIXED, **changes)
    result = glandmap.load_result(run.folder / "a")
    with Viewer(run.folder) as viewer:
        tab = Tab(viewer.url)
        panel, listed = text_of(tab.look()["panel"]), html.unescape(tab.ask("slides").body.decode())
        tab.edit("accept", lesion=1)
    (stored,) = run.record["notices"]
    shown = [
        run.line,
        run.row["notice_messages"],
        stored["message"],
        run.index,
        run.first_screen,
        panel,
        listed,
    ]
    assert all(
        words in text for text in [*shown, text_of(result._repr_html_()), text_of(tab.review["panel"])]
    )
    assert run.row["notices"] == stored["code"] == code
    assert " ok " not in run.index


def test_another_organ_gets_no_grade_until_a_reviewer_gives_one(run_map):
    run = run_map(MIXED, not_prostate=True)
    assert not re.search(r"[345]\+[345]|rade group \d", run.line + run.report + run.read("a/lesions.geojson"))
    assert (
        run.row["grade_group"] == run.row["pattern_percent_4"] == run.row["mean_pattern_probability_4"] == ""
    )
    result = glandmap.load_result(run.folder / "a")
    assert (result.not_prostate, len(result.lesions)) == (True, 1)
    assert result.with_rules(result.rules).grade_group is None
    assert result.with_corrections(corrections_of(result, accept(result, 1))).grade_group is None
    regraded = corrections_of(result, draw(result, Label.G4, result.lesions[0].outline))
    assert result.with_corrections(regraded).grade_group == 4


MINOR_4 = [(3, box(0, 0, 2.4, 1.6)), (4, disc(1, 1, 0.22))]
CORES = {"tissue": TWO_CORES}


@pytest.mark.parametrize(
    ("tumours", "painting", "option", "before", "after"),
    [
        (MINOR_4, {}, ("--convention", "gups"), "3+3, minor 4", "Gleason 3+4"),
        (MINOR_4, {}, ("--specimen", "biopsy"), "3+3, minor 4", "3+4, grade group 2 (mapped as a biopsy"),
        (MINOR_4, {}, ("--patch-mm2", 0.5), "minor 4", "3+3, grade group 1"),
        ([DOUBTFUL], {}, ("--threshold", 0.75), "suspicious", "no lesion in 3.84 mm² of tissue, mean"),
        ([DOUBTFUL], {}, ("--evidence-mm2", 0), "suspicious", "1 lesion"),
        ([DOUBTFUL, *MIXED], {}, ("--smoothing-um", 200), "suspicious", "1 lesion"),
        ([SECOND], {}, ("--speck-mm2", 0.5), "1 lesion", "1 suspicious focus but no lesion"),
        ([*MIXED, SECOND], {}, ("--join-mm", 0.5), "1 lesion", "2 lesions"),
        ([], CORES, ("--cores", 1), "of 2 cores", "of 1 core"),
        ([], CORES, ("--levels", 2), "of 2 cores", "of 1 core, 2 levels counted once"),
        ([], CORES, ("--specimen", "prostatectomy"), "as a biopsy", "[looks_like_biopsy]"),
    ],
    ids=lambda value: value[0] if isinstance(value, tuple) else "",
)
def test_each_option_changes_the_result(run_map, tumours, painting, option, before, after):
    assert before in run_map(tumours, **painting).line
    line = run_map(tumours, *option, **painting).line
    assert after in line
    assert before not in line


def test_the_levels_that_do_not_count_are_exported_too_but_not_measured(tmp_path):
    cuts = [Cut(box(-4, -0.4, 4, 0.4), (6, y), tumours=((4, box(0, -1, y, 1)),)) for y in (1, 3)]
    report = cut_result(cuts).save(tmp_path)
    features = json.loads((tmp_path / "lesions.geojson").read_bytes())["features"]
    areas_mm2 = [feature["properties"]["measurements"].get("Area mm^2") for feature in features]
    assert areas_mm2 == [pytest.approx(2.4, rel=0.03), None]
    assert "1 core, 2 levels counted once" in report.read_text(encoding="utf-8")
    assert glandmap.load_result(tmp_path).layout.level_count == 2


@pytest.mark.parametrize(
    ("percent", "printed"),
    [
        (4.4, "4"),
        (4.7, "4.7"),
        (4.98, "4.9"),
        (5, "5"),
        (49.8, "49.8"),
        (50.02, "50.1"),
        (95.3, "95.3"),
        (99.9, "> 99"),
    ],
)
def test_a_rounded_percentage_stays_on_its_side_of_each_rule(percent, printed):
    assert format_percent(percent) == printed


@pytest.mark.parametrize(
    ("amount", "printed"), [(0.9999, "0.999"), (1, "1.00"), (0.503, "0.503"), (12.34, "12.3")]
)
def test_a_rounded_amount_stays_on_its_side_of_each_rule(amount, printed):
    assert format_amount(amount) == printed


def test_a_minor_pattern_is_never_printed_as_five_percent():
    result = painted_result().with_outlines({Label.G3: box(0, 0, 9.53, 1), Label.G4: box(9.53, 0, 10, 1)})
    assert "3+3, minor 4 1 95.3 4.7 0" in text_of(render_report(result))


def test_a_report_stops_growing_with_the_lesions_but_still_shows_the_worst():
    def page(count):
        squares = [box(x / 3, y / 3, x / 3 + 0.2, y / 3 + 0.2) for y in range(26) for x in range(35)][:count]
        outlines = {Label.G3: shapely.MultiPolygon(squares), Label.G5: box(11.8, 8.8, 11.9, 8.9)}
        return render_report(painted_result(join_mm=0).with_outlines(outlines))

    few, many = page(60), page(879)
    assert many.count("<img") == few.count("<img")
    assert many.count("<tr") == few.count("<tr")
    assert "Lesion 880 · 0.01 mm² · Gleason 5+5" in many
    assert "829 more are drawn" in many
