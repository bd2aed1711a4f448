import json
import math
from dataclasses import replace

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from glandmap import load_result, read_annotations
from glandmap.annotations import rasterise
from glandmap.errors import FileError
from glandmap.geometry import PixelFrame
from glandmap.labels import Label
from glandmap.pathology import Rules
from glandmap.results.corrections import CORRECTIONS, Action, Edit, read_corrections, write_corrections
from glandmap.results.painting import Painting
from tests.support.results import disc, painted_result
from tests.support.review import accept, box, corrections_of, cut, draw, reject, small_slide, two_lesions

TUMOURS = [(3, disc(3, 3, 1.5)), (4, disc(3.5, 3, 0.7)), (4, disc(9, 6, 1))]


@pytest.fixture(scope="module")
def result():
    return painted_result(TUMOURS)


def edited(result, *edits):
    return result.with_corrections(corrections_of(result, *edits))


def test_accepting_changes_no_number(result):
    reviewed = edited(result, accept(result, 1), accept(result, 2))
    assert reviewed.cancer_mm2 == pytest.approx(result.cancer_mm2, rel=1e-6)
    assert reviewed.pattern_percent == pytest.approx(result.pattern_percent, abs=1e-3)
    assert [len(lesion.outline.geoms) for lesion in reviewed.lesions] == [1, 1]
    assert reviewed.review.confirmed_percent == 100


def test_rejecting_the_index_lesion_lowers_the_grade_but_not_the_probabilities(result):
    reviewed = edited(result, reject(result, 2))
    assert (result.grade_group, reviewed.grade_group) == (4, 2)
    assert reviewed.cancer_mm2 == pytest.approx(math.pi * 1.5**2, rel=0.01)
    assert reviewed.mean_cancer_probability == result.mean_cancer_probability
    assert reviewed.review.unreviewed_cancer_mm2 == result.cancer_mm2


def test_drawing_and_cutting_add_and_remove_their_exact_areas(result):
    reviewed = edited(
        result, draw(result, Label.G5, box(9, 0.5, 11, 1.5)), cut(result, box(2, 2.5, 2.5, 3.5))
    )
    assert reviewed.cancer_mm2 == pytest.approx(result.cancer_mm2 + 2 - 0.5)
    assert reviewed.grade_group == 5


def test_new_corrections_replace_the_old_and_none_restore_the_original(result):
    reviewed = edited(edited(result, reject(result, 1)), reject(result, 2))
    assert reviewed.cancer_mm2 == pytest.approx(result.lesions[0].area_mm2)
    restored = edited(reviewed)
    assert not restored.reviewed
    assert restored.cancer_mm2 == pytest.approx(result.cancer_mm2)


def test_decisions_hold_under_a_model_that_draws_wider_and_grades_otherwise(result):
    other = painted_result([(5, disc(3, 3, 1.6)), (5, disc(9.05, 6, 1.1))])
    reviewed = edited(other, accept(result, 1), reject(result, 2))
    assert [str(lesion.score) for lesion in reviewed.lesions] == ["3+4"]
    assert reviewed.cancer_mm2 == pytest.approx(result.lesions[0].area_mm2, rel=1e-6)


def test_what_a_new_model_finds_well_beyond_a_decision_stays_unjudged(result):
    other = painted_result([(4, disc(9, 6, 2)), (3, disc(2, 7.5, 0.5))])
    reviewed = edited(other, reject(result, 2))
    assert reviewed.cancer_mm2 == pytest.approx(math.pi * (2**2 - 1.25**2 + 0.5**2), rel=0.03)
    assert reviewed.review.confirmed_percent == 0


def test_a_decision_takes_nothing_from_a_close_neighbour():
    close = painted_result([(3, disc(3, 3, 1)), (4, disc(5, 3, 0.8))], join_mm=0)
    assert edited(close, reject(close, 2)).cancer_mm2 == pytest.approx(close.lesions[0].area_mm2)


def test_edits_stay_on_their_pixels_when_the_pixel_size_is_corrected(result):
    halved = painted_result(size_mm=(6, 4.5), mpp=0.25)
    (lesion,) = edited(halved, draw(result, Label.G3, box(8, 6, 10, 8))).lesions
    assert (lesion.area_mm2, *lesion.centre_mm) == pytest.approx((1, 4.5, 3.5))


corners = st.tuples(st.integers(0, 15), st.integers(0, 15), st.integers(1, 8), st.integers(1, 8))


@given(st.lists(st.tuples(st.sampled_from([Label.BENIGN, Label.G3, Label.G4_3]), corners), max_size=8))
def test_painting_equals_filling_a_grid_in_order(strokes):
    frame = PixelFrame(3200, 6400, 0.5, 0.25)
    grid, edits = np.full((16, 16), "", object), []
    grid[2:9, 3:12] = Label.G5
    for label, (left, top, width, height) in strokes:
        grid[top : top + height, left : left + width] = label
        area = shapely.box(100 * left, 100 * top, 100 * (left + width), 100 * (top + height))
        edits.append(Edit.of(Action.DRAW, {label: area}, frame))
    outlines = Painting.of({Label.G5: box(0.3, 0.2, 1.2, 0.9)}, frame, Rules()).after(edits).outlines
    for label in (Label.G3, Label.G4_3, Label.G5):
        assert (rasterise(outlines.get(label, shapely.Polygon()), grid.shape, 100) == (grid == label)).all()


def test_the_file_holds_the_edits_exactly_and_reads_as_qupath_annotations(result, tmp_path):
    corrections = corrections_of(result, accept(result, 1), cut(result, box(9, 6, 10, 6.5)))
    write_corrections(tmp_path, corrections)
    again = read_corrections(tmp_path)
    assert again == corrections
    assert [edit.areas_px for edit in again.edits] == [edit.areas_px for edit in corrections.edits]
    assert all(area.is_valid for edit in again.edits for area in edit.areas_px.values())
    areas = read_annotations(tmp_path / CORRECTIONS).area_px2()
    assert (sorted(areas), areas["benign"]) == (["G3", "G4", "benign"], 2000 * 1000)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda text: text[: len(text) // 2], "is damaged"),
        (lambda text: text.replace('"glandmap"', '"other"'), "another program"),
        (lambda text: text.replace('"reject"', '"erase"'), "is damaged"),
        (lambda text: text.replace("MultiPolygon", "Blob"), "is damaged"),
        (lambda _: "[" * 100_000, "is damaged"),
        (lambda text: text.replace('"format_version": 1', '"format_version": 2'), "update glandmap"),
    ],
)
def test_a_spoilt_file_is_refused_and_never_taken_for_no_review(result, tmp_path, spoil, cause):
    write_corrections(tmp_path, corrections_of(result, reject(result, 1)))
    (tmp_path / CORRECTIONS).write_text(spoil((tmp_path / CORRECTIONS).read_text()))
    with pytest.raises(FileError, match=f"{CORRECTIONS}: .*{cause}"):
        read_corrections(tmp_path)


@pytest.fixture
def saved(tmp_path):
    """A folder whose lesion 2 is rejected, and its result before that."""
    result = two_lesions(small_slide(tmp_path / "a.svs"))
    result.save(tmp_path / "a")
    write_corrections(tmp_path / "a", corrections_of(result, reject(result, 2)))
    return tmp_path / "a", result


def test_every_file_follows_the_corrections_after_a_new_run(saved):
    folder, result = saved
    assert len(load_result(folder).lesions) == 1
    report = two_lesions(result.source.path, radius_mm=0.3).save(folder)
    record = json.loads((folder / "result.json").read_text())
    assert record["cancer_mm2"] == pytest.approx(math.pi * 0.3**2, rel=0.06)
    assert record["review"]["edits"] == 1
    assert list(read_annotations(folder / "lesions.xml").area_px2()) == ["G3+3"]
    assert "This slide was reviewed" in report.read_text()


def test_a_reviewed_result_takes_its_corrections_to_a_new_folder(saved, tmp_path):
    load_result(saved[0]).save(tmp_path / "copy")
    assert load_result(tmp_path / "copy").reviewed


def test_removing_the_file_drops_the_review(saved):
    folder, result = saved
    load_result(folder).save(folder)
    (folder / CORRECTIONS).unlink()
    assert load_result(folder).cancer_mm2 == pytest.approx(result.cancer_mm2)


def test_corrections_never_reach_another_slide_of_the_same_name_and_size(saved):
    folder, result = saved
    before = read_corrections(folder)
    other = two_lesions(small_slide(result.source.path, seed=1))
    report = other.save(folder)
    assert (load_result(folder).reviewed, len(load_result(folder).lesions)) == (False, 2)
    assert "made for another slide" in report.read_text()
    assert read_corrections(folder) == before
    with pytest.raises(ValueError, match="another slide"):
        other.with_corrections(before)
    assert other.with_corrections(replace(before, slide=other.source.fingerprint)).reviewed
