"""Every option of `glandmap case` has its effect."""

import json

import numpy as np
import pytest
from PIL import Image
from shapely import affinity

from glandmap.errors import UsageError
from glandmap.pipeline.case import findings
from glandmap.results.case import load_case
from tests.support.case import MPP, ellipse, painted_section, picture, write_section, write_table
from tests.support.results import disc, painted_result
from tests.support.review import box, small_slide


@pytest.fixture
def run(cli, tmp_path):
    def run(rows, *options):
        done = cli("case", write_table(tmp_path, rows), "-o", tmp_path / "out", "--spacing-mm", 4, *options)
        assert (done.status, done.err) == (0, "")
        return load_case(tmp_path / "out")

    return run


@pytest.mark.parametrize(
    ("options", "scores"),
    [
        ([], ["3+3, minor 4", "4+4"]),
        (["--convention", "gups"], ["3+4", "4+4"]),
        (["--patch-mm2", 0.7], ["3+3", "4+4"]),
        (["--join-mm", 5], ["3+3, minor 4"]),
        (["--speck-mm2", 0.3], ["3+3, minor 4"]),
        (["--smoothing-um", 400], ["3+3"]),
    ],
    ids=str,
)
def test_rules_reach_a_mapped_section(run, tmp_path, options, scores):
    tumours = [(3, disc(4, 4.5, 2.4)), (4, disc(4, 4.5, 0.35)), (4, disc(10.5, 4.5, 0.26))]
    case = run([painted_section(tmp_path, "s", tumours)], *options)
    assert [str(lesion.score) for lesion in case.lesions] == scores


@pytest.mark.parametrize(
    ("options", "count"), [([], 1), (["--threshold", 0.7], 0), (["--evidence-mm2", 10], 0)], ids=str
)
def test_how_sure_the_model_must_be(run, tmp_path, options, count):
    result = painted_result([(3, disc(6, 4.5, 1))])
    result.probabilities.cancer[:] *= 0.65
    result.with_rules(result.rules).save(tmp_path / "s")
    assert len(run([{"path": "s"}], *options).lesions) == count


def test_the_orientation_and_the_shrinkage(run, tmp_path):
    rows = [write_section(tmp_path, "a", [("G3", ellipse(8, 5, 3, 3))]), write_section(tmp_path, "b")]
    stated = ["--anterior", "right", "--patient-left", "top", "--first-section", "base"]
    (lesion,) = run(rows, *stated, "--shrinkage", 1.2).lesions
    assert (lesion.side, lesion.front_back, lesion.level) == ("right", "anterior", "mid to base")
    assert lesion.corrected_volume_cc == pytest.approx(1.2 * np.pi * 9 * 4 / 1000, rel=0.01)


def test_the_pixel_size_and_the_label_file(run, tmp_path):
    row = write_section(tmp_path, "s", [("red", ellipse(0, 0, 4, 4))]) | {"mpp": None}
    (tmp_path / "four.csv").write_text("name,label\nred,G4\n")
    (tmp_path / "five.csv").write_text("name,label\nred,G5\n")
    options = ["--mpp", 62.5, "--labels", tmp_path / "four.csv"]
    case = run([row], *options)
    assert (case.tumour_cc, case.grade_group) == pytest.approx((np.pi * 4 * 4 / 1000, 4), rel=0.01)
    assert run([row | {"labels": "five.csv"}], *options).grade_group == 5


def test_a_contour_is_compared(run, tmp_path):
    rows = [write_section(tmp_path, "s", [("G3", ellipse(0, 0, 4, 4))])] * 2
    run(rows)
    mask = (tmp_path / "out" / "lesions.nii.gz").rename(tmp_path / "mask.nii.gz")
    assert run(rows, "--compare", mask).comparison.dice == 1


def test_results_of_map_are_taken_up(run, tmp_path):
    slide = small_slide(tmp_path / "s.svs")
    painted_result([(5, disc(1, 0.8, 0.5))], size_mm=(2.4, 1.6), mpp=2, slide=slide).save(
        tmp_path / "maps" / "s"
    )
    case = run([{"path": "s.svs"}], "--mapped", tmp_path / "maps")
    assert ([model.name for model in case.models], case.grade_group) == (["painted"], 5)


def test_the_model_the_rules_and_the_machines_reach_the_mapping(cli, tmp_path, monkeypatch):
    def stop(slides, folder, **options):
        raise UsageError(json.dumps(options))

    monkeypatch.setattr(findings, "map_slides", stop)
    table = write_table(tmp_path, [{"path": small_slide(tmp_path / "s.svs")}])
    given = {"model": "mine", "workers": 3, "device": "cpu", "scheduler": "theirs", "smoothing_um": 20}
    options = [f"--{name.replace('_', '-')}={value}" for name, value in given.items()]
    said = cli("case", table, "-o", tmp_path / "out", "--spacing-mm", 4, *options).err
    assert json.loads(said[said.index("{") :]).items() >= (given | {"specimen": "prostatectomy"}).items()


@pytest.mark.parametrize("spacing_mm", [0.004, 4000])
def test_a_thickness_given_as_the_spacing_is_refused_and_explained(cli, tmp_path, spacing_mm):
    table = write_table(tmp_path, [write_section(tmp_path, "s")])
    run = cli("case", table, "-o", tmp_path / "out", "--spacing-mm", spacing_mm)
    assert (run.status, "from one section to the next" in run.err, "thickness" in run.err) == (2, True, True)


@pytest.mark.parametrize("source", ["outlines", "model"])
@pytest.mark.parametrize(
    ("column", "options", "levels"),
    [({}, [], 2), ({}, ["--levels", 1], 1), ({"levels": 1}, ["--levels", 2], 1)],
    ids=str,
)
def test_levels_of_one_section_on_a_slide_count_once_unless_overruled(
    run, tmp_path, source, column, options, levels
):
    row, area_mm2 = two_levels(tmp_path, source)
    case = run([row | column], *options)
    assert (case.sections[0].levels, len(case.lesions)) == (levels, 3 - levels)
    assert case.tumour_cc == pytest.approx(2 / levels * np.pi * 4 / 1000, rel=0.03)
    assert case.gland_cc == pytest.approx(2 / levels * area_mm2 * 4 / 1000, rel=0.08)


def two_levels(folder, source):
    """Write a slide that shows one section twice, with a tumour 2 mm across. Return its row and area."""
    once = disc(6, 6, 5) | box(5, 1, 11, 4)
    tissue, tumours = (each | affinity.translate(each, 16_000) for each in (once, disc(5, 5, 1)))
    twice = np.tile(picture(once)[:96, :128], (1, 2, 1))
    if source == "outlines":
        row = write_section(folder, "s", [("G3", tumours)])
        Image.fromarray(twice).save(folder / row["path"])
        return row, once.area / 1e6
    result = painted_result([(3, tumours)], tissue=tissue, size_mm=(32, 12))
    result.model_copy(update={"overview": twice, "overview_mpp": MPP}).with_rules(result.rules).save(
        folder / "s"
    )
    return {"path": "s"}, once.area / 1e6


def test_fast_reaches_the_sections(run, tmp_path):
    rows = [{"path": small_slide(tmp_path / "a.svs").name}]
    assert [model.name for model in run(rows, "--fast").models] == ["default (fast)"]


def test_a_section_that_map_has_recognised_is_not_mapped_again(run, cli, tmp_path, monkeypatch):
    slide = small_slide(tmp_path / "a.svs")
    cli("map", slide, "-o", tmp_path / "out/sections", "--fast")
    monkeypatch.delattr("glandmap.pipeline.slide.assess")
    assert not run([{"path": slide.name}], "--fast").failures
