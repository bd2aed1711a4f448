import pytest

from glandmap.errors import FileError
from glandmap.labels import Label
from glandmap.learning.cohort import Unmarked
from glandmap.learning.reviewed import reviewed_cohort
from glandmap.learning.targets import BENIGN, cell_targets
from glandmap.models import load_model
from glandmap.results.corrections import Action, Edit, write_corrections
from glandmap.slides import find_tissue, open_slide
from tests.support.review import accept, box, corrections_of, cut, draw, reject, small_slide, two_lesions


@pytest.fixture
def result(tmp_path):
    """The result in out/a. Nobody reviews out/b."""
    two_lesions(small_slide(tmp_path / "b.svs", seed=1)).save(tmp_path / "out" / "b")
    result = two_lesions(small_slide(tmp_path / "a.svs"))
    result.save(tmp_path / "out" / "a")
    return result


def row_after(result, *edits):
    folder = result.source.path.parent / "out"
    write_corrections(folder / "a", corrections_of(result, *edits))
    (row,) = reviewed_cohort(folder)
    return row


def taught_mm2(row):
    """Return the area that teaches benign, patterns 3, 4 and 5, and ungraded cancer."""
    with open_slide(row.path) as slide:
        return (cell_targets(row, find_tissue(slide), 32).sum(axis=(1, 2)) * 0.032**2).tolist()


def test_only_what_was_decided_teaches(result):
    row = row_after(result, reject(result, 2), draw(result, Label.G5, box(1.5, 1.1, 2, 1.5)))
    assert (row.path, row.unmarked) == (result.source.path, Unmarked.UNKNOWN)
    assert taught_mm2(row) == pytest.approx([result.lesions[1].area_mm2, 0, 0, 0.2, 0], abs=1e-3)


def test_the_later_edit_teaches_where_two_overlap(result):
    row = row_after(
        result, cut(result, box(0.5, 0.7, 0.7, 0.9)), accept(result, 1), cut(result, box(0.5, 0.5, 0.6, 0.6))
    )
    assert taught_mm2(row)[:2] == pytest.approx([0.01, result.lesions[0].area_mm2 - 0.01], abs=1e-3)


def test_a_checked_slide_teaches_that_the_rest_is_benign(result):
    lesion = box(1, 0, 2, 1)
    check = Edit.of(
        Action.CHECK, {Label.G4: lesion, Label.BENIGN: box(0, 0, 2.4, 1.6) - lesion}, result.frame
    )
    row = row_after(result, check)
    assert row.unmarked is Unmarked.BENIGN
    assert taught_mm2(row)[BENIGN] == pytest.approx(2.4 * 1.6 - 1, abs=0.01)


def test_the_commands_take_a_folder_of_reviews(result, tmp_path, cli):
    row_after(result, accept(result, 1), cut(result, box(1.4, 0, 2.4, 1.6)))
    reviews, model, cache = tmp_path / "out", tmp_path / "ours.glandmap", ("--cache", tmp_path)
    assert cli("train", reviews, "--method", "adapt", "-o", model).status == 0
    assert load_model(model).manifest.training_data[-1].name == "reviewed slides"
    evaluate = "evaluate", reviews, "-o", tmp_path / "validation", *cache
    assert "ours was trained on" in cli(*evaluate, "--model", "open", model).err
    assert "reviews name no patient" in cli(*evaluate, "--method", "adapt").err


def test_a_folder_without_edits_is_refused(result):
    with pytest.raises(FileError, match="has no reviewed slide"):
        row_after(result)


def test_a_replaced_slide_is_never_taught_with_the_old_outlines(result):
    small_slide(result.source.path, seed=2)
    with pytest.raises(FileError, match=r"a\.svs: has changed.*--slides"):
        row_after(result, accept(result, 1))
