from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from scipy.spatial.distance import mahalanobis

from glandmap import load_model, map_slide
from glandmap.demo import textures
from glandmap.labels import Cover
from glandmap.models.familiarity import Familiarity, squares
from tests.support.slides import EOSIN, HAEMATOXYLIN, stained, write_tiff

SIDE_PX = 512


def crops(count, channels, seed=0):
    """Crops whose 64 cells are alike, so that their means are standard normal."""
    means = np.random.default_rng(seed).standard_normal((count, 1, channels), np.float32)
    return means.repeat(64, 1), np.ones((count, 64), np.float32)


def test_the_limit_is_the_chi_squared_quantile():
    assert Familiarity.fit(*crops(20_000, 8)).limit == pytest.approx(stats.chi2.ppf(0.985, 8) / 8, rel=0.03)


@pytest.mark.parametrize("count", [16, 60, 400])
def test_new_crops_stay_familiar_however_few_were_learnt(count):
    familiarity = Familiarity.fit(*crops(count, 32))
    features = crops(200, 32, seed=1)[0].reshape(1600, 8, 32)
    excess = familiarity.excess(features, np.ones((1600, 8), np.float32), np.s_[0:1600, 0:8])
    assert np.mean(excess > 0) < 0.1


@pytest.mark.parametrize("seed", range(5))
def test_any_block_gives_the_mahalanobis_distance_of_each_squares_tissue(seed):
    random = np.random.default_rng(seed)
    block = tuple(slice(start, start + random.integers(16, 30)) for start in random.integers(0, 10, 2))
    features, share = random.normal(size=(40, 40, 3)), np.zeros((40, 40))
    share[block] = random.uniform(0.5, 1, share[block].shape)
    familiarity = Familiarity(random.normal(size=3), random.normal(size=(3, 3)), limit=100)
    precision, expected = familiarity.whitening @ familiarity.whitening.T, np.zeros((5, 5))
    for row, column in np.ndindex(5, 5):
        cells = np.s_[8 * row : 8 * row + 8, 8 * column : 8 * column + 8]
        if share[cells].sum() >= 32:
            mean = np.average(features[cells], (0, 1), share[cells])
            expected[row, column] = mahalanobis(mean, familiarity.mean, precision) ** 2 / 3 / 100 - 1
    assert expected.any()
    found = familiarity.excess(features[block], share[block], block)
    np.testing.assert_allclose(found, expected[squares(block)])


ODD = {
    "stripes": lambda: np.uint8([EOSIN, HAEMATOXYLIN])[np.indices((SIDE_PX, SIDE_PX)).sum(0) // 8 % 2],
    "blotches": lambda: stained(SIDE_PX, SIDE_PX),
    "noise": lambda: np.random.default_rng(0).normal((200, 130, 190), 35, (SIDE_PX, SIDE_PX, 3)).clip(0, 255),
}


@pytest.mark.parametrize("model", ["default", "open"])
@pytest.mark.parametrize("texture", ODD)
def test_an_odd_texture_is_flagged_and_still_scored_but_the_glands_beside_it_are_not(
    tmp_path, model, texture
):
    rgb = np.hstack([np.uint8(ODD[texture]()), textures.pattern_4()[:SIDE_PX, :SIDE_PX]])
    found = map_slide(write_tiff(tmp_path / "odd.tif", rgb, 2), model=model).probabilities
    odd, glands = np.hsplit(found.cover == Cover.UNFAMILIAR, 2)
    assert odd.mean() >= 0.75
    assert not glands.any()
    assert np.isfinite(found.cancer[found.cover == Cover.UNFAMILIAR]).all()


def test_a_side_a_hair_over_whole_squares_is_mapped(tmp_path):
    path = write_tiff(tmp_path / "odd.tif", ODD["stripes"](), 2)
    result = map_slide(path, mpp=2.0000002)
    assert result.unfamiliar_mm2 == pytest.approx(1.024**2, rel=0.01)


def test_flagged_tissue_keeps_its_lesions(tmp_path):
    path = write_tiff(tmp_path / "tumour.tif", textures.pattern_3()[:SIDE_PX, :SIDE_PX], 2)
    model = load_model("default")
    moved = replace(model, arrays={**model.arrays, "familiar.mean": model.arrays["familiar.mean"] + 50})
    usual, flagged = map_slide(path), map_slide(path, model=moved)
    assert flagged.unfamiliar_mm2 > 0.95 * flagged.tissue_mm2
    assert Cover.UNFAMILIAR in flagged.probabilities.cover
    assert flagged.cancer_mm2 == usual.cancer_mm2 > 0
