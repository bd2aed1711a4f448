"""Files that release 0.1.0 wrote. Never regenerate them: they must keep opening.

dense.glandmap is its bundled model `open` (CC BY 4.0; see NOTICE). The others come from synthetic tissue.
"""

import shutil
from pathlib import Path

import numpy as np
import pytest

from glandmap import load_case, load_result, map_slide
from glandmap.demo import textures
from glandmap.results.case.study import read_study
from tests.support.slides import EOSIN, HAEMATOXYLIN, write_tiff

STORED = Path(__file__).parent / "format-1"


def test_a_reviewed_result_opens_whole_and_saves_again(tmp_path):
    folder = shutil.copytree(STORED / "result", tmp_path / "result")
    load_result(folder).save(folder)
    result = load_result(folder)
    assert [str(lesion.score) for lesion in result.lesions] == ["3+3", "5+5"]
    assert [lesion.area_mm2 for lesion in result.lesions] == pytest.approx([0.4872, 0.2], abs=1e-4)
    assert [edit.action for edit in result.corrections.edits] == ["reject", "draw"]
    assert result.with_corrections(None).cancer_mm2 == pytest.approx(0.6692, abs=1e-4)
    assert (result.format_version, result.rules.evidence_mm2) == (3, 0)
    assert not list(folder.glob("*.kept-*"))
    assert result.probabilities.tissue_mm2 == pytest.approx(2.4 * 1.6)


def test_a_case_opens_whole():
    case = load_case(STORED / "case")
    assert [str(lesion.score) for lesion in case.lesions] == ["3+4", "5+5"]
    assert [lesion.volume_cc for lesion in case.lesions] == pytest.approx([0.4524, 0.0503], abs=1e-4)
    assert (case.index_lesion.number, len(case.sections), case.settings.shrinkage) == (2, 3, 1.15)
    assert (case.format_version, case.settings.rules.evidence_mm2) == (3, 0)
    assert [outcome.result for outcome in read_study(STORED / "case")] == [case]


@pytest.mark.parametrize(("draw", "probability"), [(textures.stroma, 0), (textures.pattern_3, 1)])
def test_a_texture_model_gives_its_old_answers(tmp_path, draw, probability):
    write_tiff(tmp_path / "patch.tif", draw()[:250, :500], 0.5)
    result = map_slide(tmp_path / "patch.tif", model=STORED / "fisher.glandmap")
    assert result.mean_cancer_probability == pytest.approx(probability, abs=0.01)


@pytest.mark.parametrize(("draw", "probability"), [(textures.stroma, 0.107), (textures.pattern_3, 0.7)])
def test_a_dense_model_gives_its_old_answers(tmp_path, draw, probability):
    write_tiff(tmp_path / "patch.tif", draw()[:250, :500], 2)
    result = map_slide(tmp_path / "patch.tif", model=STORED / "dense.glandmap")
    assert result.mean_cancer_probability == pytest.approx(probability, abs=0.01)


def test_a_dense_model_still_notices_an_odd_texture(tmp_path):
    stripes = np.uint8([EOSIN, HAEMATOXYLIN])[np.indices((250, 500)).sum(0) // 8 % 2]
    write_tiff(tmp_path / "patch.tif", np.vstack([stripes, textures.benign_glands()[:500, :500]]), 2)
    result = map_slide(tmp_path / "patch.tif", model=STORED / "dense.glandmap")
    assert result.unfamiliar_mm2 == pytest.approx(0.5, abs=0.1)
