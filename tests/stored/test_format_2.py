"""Files that release 0.2.0 wrote. Never regenerate them: they must keep opening.

dense.glandmap is its bundled model `open` (CC BY 4.0; see NOTICE). The others come from synthetic tissue.
"""

import json
import shutil
from pathlib import Path

import pytest

from glandmap import load_case, load_result, map_slide
from glandmap.demo import textures
from glandmap.results.case.study import read_study
from tests.support.slides import write_tiff

STORED = Path(__file__).parent / "format-2"


def test_a_reviewed_result_opens_whole_and_saves_again(tmp_path):
    folder = shutil.copytree(STORED / "result", tmp_path / "result")
    load_result(folder).save(folder)
    result = load_result(folder)
    assert [str(lesion.score) for lesion in result.lesions] == ["3+3", "5+5", "4+3"]
    assert [lesion.area_mm2 for lesion in result.lesions] == pytest.approx([0.4872, 0.1114, 0.1], abs=1e-4)
    assert [edit.action for edit in result.corrections.edits] == ["reject", "draw"]
    assert result.with_corrections(None).cancer_mm2 == pytest.approx(0.8664, abs=1e-4)
    assert (result.grade_group, result.rules.specimen, result.rules.join_mm) == (5, "prostatectomy", 0.1)
    assert not list(folder.glob("*.kept-*"))


def test_a_biopsy_opens_whole():
    result = load_result(STORED / "biopsy")
    assert [core.length_mm for core in result.cores] == pytest.approx([3.608, 2.808], abs=1e-3)
    assert [core.cancer_length_mm for core in result.cores] == pytest.approx([1.6, 0], abs=1e-3)
    assert [(str(lesion.score), lesion.core) for lesion in result.lesions] == [("4+3", 1)]
    assert (str(result.score), result.specimen, result.levels) == ("4+3", "biopsy", 1)
    assert (result.suspicious, result.notices, result.rules.patch_mm2) == ([], [], result.rules.speck_mm2)


def test_an_old_result_gets_the_notices_that_its_numbers_call_for(tmp_path):
    folder = shutil.copytree(STORED / "biopsy", tmp_path / "biopsy")
    record = json.loads((folder / "result.json").read_bytes())
    record |= {"status": "partial", "message": "half is out of focus", "unfamiliar_mm2": record["tissue_mm2"]}
    (folder / "result.json").write_text(json.dumps(record))
    assert [notice.code for notice in load_result(folder).notices] == ["partial", "unfamiliar"]


def test_a_case_opens_whole():
    case = load_case(STORED / "case")
    assert [str(lesion.score) for lesion in case.lesions] == ["3+4", "5+5"]
    assert [lesion.volume_cc for lesion in case.lesions] == pytest.approx([0.6031, 0.0754], abs=1e-4)
    assert (case.grade_group, len(case.sections), case.settings.rules.convention) == (5, 4, "gups")
    assert case.assumed_cc == pytest.approx(0.1759, abs=1e-4)
    assert [str(notice)[:26] for notice in case.notices] == [
        "Nothing is known of sectio",
        "More than one turn fits se",
    ]
    assert [notice.code for notice in case.notices] == ["gap", "turn_uncertain"]
    assert [outcome.result for outcome in read_study(STORED / "case")] == [case]


@pytest.mark.parametrize("fast", [False, True])
@pytest.mark.parametrize(("draw", "probability"), [(textures.stroma, 0.075), (textures.pattern_3, 0.617)])
def test_a_dense_model_gives_its_old_answers(tmp_path, draw, probability, fast):
    path = write_tiff(tmp_path / "patch.tif", draw()[:250, :500], 2)
    result = map_slide(path, model=STORED / "dense.glandmap", fast=fast)
    assert result.mean_cancer_probability == pytest.approx(probability, abs=0.002)
