import subprocess
import sys

import numpy as np
import pytest
import shapely
from PIL import Image

import glandmap
from glandmap.annotations import read_annotations
from glandmap.demo import specimen, textures
from glandmap.errors import FileError, UsageError
from glandmap.labels import Label
from tests.support.slides import damage_tile, write_svs, write_tiff


@pytest.fixture(scope="module")
def tumour():
    return textures.pattern_3()


def test_the_demo_section_is_mapped_as_it_was_drawn(tmp_path):
    specimen.draw_section(tmp_path / "section.tif", 2)
    result = glandmap.map_slide(tmp_path / "section.tif")
    drawn = shapely.union_all([shape for kind, shape in specimen.layout(2) if kind >= specimen.PATTERN_3])
    found = shapely.union_all([lesion.outline for lesion in result.lesions])
    assert (found & drawn).area / (found | drawn).area > 0.85
    assert [str(lesion.score) for lesion in result.lesions] == ["3+4", "3+3"]


def test_a_tiny_patch_of_cancer_is_marked_and_has_its_probability(tumour, tmp_path):
    Image.fromarray(tumour[:125, :125]).save(tmp_path / "patch.png")
    result = glandmap.map_slide(tmp_path / "patch.png", mpp=2)
    assert (result.status, len(result.lesions + result.suspicious)) == ("ok", 1)
    assert result.tissue_mm2 == pytest.approx(0.0625, rel=0.01)
    assert result.mean_cancer_probability > 0.5
    assert sum(result.mean_pattern_probability.values()) == pytest.approx(result.mean_cancer_probability)


@pytest.mark.parametrize("colour", [(255, 255, 255), (0, 0, 0), (230, 160, 200)])
@pytest.mark.parametrize("size", [(1, 1), (3, 700), (300, 200)])
def test_flat_images_of_any_shape_save_finite_results(colour, size, tmp_path):
    Image.new("RGB", size, colour).save(tmp_path / "flat.png")
    glandmap.map_slide(tmp_path / "flat.png", mpp=0.5).save(tmp_path / "out")
    assert glandmap.load_result(tmp_path / "out").lesions == []


def test_a_blank_slide_is_no_tissue_and_not_no_cancer(tmp_path):
    write_tiff(tmp_path / "blank.tif", np.full((600, 600, 3), 243, np.uint8), 2)
    result = glandmap.map_slide(tmp_path / "blank.tif")
    assert (result.status, result.mean_cancer_probability, result.pattern_percent) == (
        "no_tissue",
        None,
        None,
    )
    assert "No tissue was found" in result.save(tmp_path / "out").read_text()


def test_a_corrupt_tile_is_reported_and_never_scored(tumour, tmp_path):
    write_svs(tmp_path / "slide.svs", tumour, 2, factors=(1,))
    damage_tile(tmp_path / "slide.svs", 5)
    result = glandmap.map_slide(tmp_path / "slide.svs")
    assert result.status == "partial"
    assert result.not_assessed.unreadable_mm2 == pytest.approx(0.512**2, rel=0.15)
    assert np.isnan(result.probabilities.cancer[16:32, 16:32]).all()
    assert result.cancer_mm2 <= 2.048**2 - 0.512**2


# The second look enlarges this scan, and so sees a grey seam along the border.
@pytest.mark.parametrize(("fast", "tolerance"), [(True, 0.01), (False, 0.06)])
def test_a_black_border_is_glass(tumour, tmp_path, fast, tolerance):
    results = []
    for level in (0, 255):
        write_tiff(
            tmp_path / "slide.tif", np.pad(tumour[:400, :400], [(90,), (90,), (0,)], constant_values=level), 2
        )
        results.append(glandmap.map_slide(tmp_path / "slide.tif", fast=fast))
    assert results[0].tissue_mm2 == pytest.approx(results[1].tissue_mm2, rel=0.01)
    assert results[0].cancer_mm2 == pytest.approx(results[1].cancer_mm2, rel=tolerance)


def test_a_coarse_slide_is_refused_for_that_reason(tumour, tmp_path):
    write_tiff(tmp_path / "coarse.tif", tumour, 8)
    with pytest.raises(FileError, match=r"coarse\.tif.*too coarse"):
        glandmap.map_slide(tmp_path / "coarse.tif")


@pytest.mark.parametrize(
    "option", [{"threshold": 50}, {"specimen": "core"}, {"treshold": 0.5}, {"device": "tpu"}]
)
def test_a_wrong_option_is_named(option):
    with pytest.raises(UsageError, match=next(iter(option))):
        glandmap.map_slide("absent.svs", **option)


def test_mapping_loads_no_heavy_library(tumour, tmp_path):
    write_tiff(tmp_path / "slide.tif", tumour[:300, :300], 2)
    script = (
        "import sys, glandmap; glandmap.map_slide(sys.argv[1]).save(sys.argv[2]);"
        "print(*{'numba', 'sklearn', 'skimage', 'scipy', 'pandas', 'matplotlib', 'torch'} & set(sys.modules))"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script, tmp_path / "slide.tif", tmp_path / "out"])
    assert loaded.split() == []


def test_on_a_real_biopsy_the_lesions_cover_the_masked_cancer_and_pattern_4_leads(real_data):
    result = glandmap.map_slide(real_data / "slides/biopsy.tiff")
    mask = read_annotations(
        real_data / "slides/biopsy_mask.tiff", labels={"1": "benign", "3": "G3", "4": "G4"}
    )
    outlines = mask.outlines_um(result.frame)
    cancer = outlines[Label.G3] | outlines[Label.G4]
    found = shapely.union_all([lesion.outline for lesion in result.lesions])
    assert (found & cancer).area / cancer.area > 0.85
    assert (found - cancer.buffer(100)).area < 0.05 * found.area
    assert result.lesions[0].score.primary == 4


def test_identifiers_inside_a_slide_reach_no_output(tumour, tmp_path):
    write_svs(tmp_path / "slide.svs", tumour[:512, :512], 2, note="Filename = DOE-1234|User = someone")
    glandmap.map_slide(tmp_path / "slide.svs").save(tmp_path / "out")
    written = b"".join(path.read_bytes() for path in (tmp_path / "out").iterdir())
    assert b"DOE-1234" not in written
    assert b"someone" not in written
