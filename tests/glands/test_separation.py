import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import ndimage
from skimage.morphology import disk

from glandmap import glands
from glandmap.errors import UnusableError
from glandmap.glands import Part, morphology
from tests.support import plain_phase
from tests.support.phase import discs

MASKS = arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=40))
SHAPE = 500, 700


@given(MASKS, st.integers(0, 14))
def test_discs_are_exact(mask, radius):
    assert (morphology.dilated(mask, radius) == ndimage.binary_dilation(mask, disk(radius))).all()
    assert (
        morphology.eroded(mask, radius) == ndimage.binary_erosion(mask, disk(radius), border_value=1)
    ).all()


@given(MASKS, st.integers(1, 9))
def test_pieces_and_holes_match_the_plain_version(mask, area):
    assert (morphology.without_pieces_under(mask, area) == plain_phase.large(mask, area)).all()
    assert (morphology.holes_filled(mask, area) == plain_phase.holes_filled(mask, area)).all()


def separate(gland, lumen=None, gland_probability=0.0):
    tissue = np.ones(SHAPE, bool) if lumen is None else ~lumen
    return glands.separate_glands(np.where(gland, gland_probability, 1).astype(np.float32), tissue)


@pytest.mark.parametrize(
    ("half_distance", "stroma_probability", "count"),
    [(142, 0.0, 2), (110, 0.0, 1), (110, 0.35, 2)],
    ids=["short neck", "long neck is fusion", "long neck with stroma"],
)
def test_touching_glands_are_cut_unless_fused(half_distance, stroma_probability, count):
    pair = discs(SHAPE, (250, 350 - half_distance, 150), (250, 350 + half_distance, 150))
    assert separate(pair, gland_probability=stroma_probability).glands.max() == count


def test_specks_go_and_holes_close():
    gland = discs(SHAPE, (250, 200, 120), (100, 500, 35)) & ~discs(SHAPE, (250, 200, 20))
    found = separate(gland).parts == Part.GLAND
    assert (found == discs(SHAPE, (250, 200, 120))).mean() > 0.999


def test_a_lumen_must_be_large_and_keeps_a_rim():
    found = separate(
        discs(SHAPE, (250, 180, 100), (250, 500, 100)), discs(SHAPE, (250, 180, 95), (250, 500, 20))
    )
    assert (found.parts == Part.LUMEN).sum() == pytest.approx(np.pi * 80**2, rel=0.02)
    assert found.parts[250, 500] == Part.GLAND


@pytest.mark.parametrize(("gland", "part"), [(True, Part.GLAND), (False, Part.STROMA)])
def test_an_image_of_one_kind_stays_so(gland, part):
    assert (separate(np.full(SHAPE, gland)).parts == part).all()


def test_ragged_maps_match_the_plain_version():
    field, gaps = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(2, 900, 900)), (0, 25, 25))
    probability = np.clip(0.4 + 0.25 * field / field.std(), 0, 1).astype(np.float32)
    tissue = gaps < 1.3 * gaps.std()
    assert (
        glands.separate_glands(probability, tissue).parts == plain_phase.parts(probability, tissue)
    ).mean() > 0.99


@pytest.fixture
def tissue_on_glass():
    random = np.random.default_rng(0)
    texture = 0.5 + ndimage.gaussian_filter(random.normal(size=SHAPE), 3)
    return (texture * discs(SHAPE, (250, 350, 200)) + random.normal(-0.3, 0.01, SHAPE)).astype(np.float32)


def test_tissue_is_found_above_the_phase_of_glass(tissue_on_glass):
    background = glands.background_phase(tissue_on_glass)
    assert background == pytest.approx(-0.3, abs=0.001)
    assert (glands.tissue_mask(tissue_on_glass - background) == discs(SHAPE, (250, 350, 200))).mean() > 0.995


def test_no_glass_a_reversed_sign_and_no_tissue_are_refused(tissue_on_glass):
    with pytest.raises(UnusableError, match="no background"):
        glands.background_phase(tissue_on_glass[120:380, 220:480])
    with pytest.raises(UnusableError, match="reversed"):
        glands.background_phase(-tissue_on_glass)
    with pytest.raises(UnusableError, match="no tissue"):
        glands.tissue_mask(tissue_on_glass[:, :140] + 0.3)
