from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage
from sklearn.ensemble import ExtraTreesClassifier

from glandmap import glands
from glandmap.errors import UnusableError
from tests.support import plain_phase

RANDOM = np.random.default_rng(0)
PHASE = ndimage.gaussian_filter(RANDOM.normal(size=(333, 324)), 2).astype(np.float32)
POINTS = tuple(RANDOM.integers(324, size=(2, 50)))


def test_the_bank_has_90_filters_of_zero_mean_and_unit_norm():
    bank = glands.filter_bank()
    assert bank.shape == (90, 75, 75)
    np.testing.assert_allclose(bank.sum(axis=(1, 2)), 0, atol=1e-6)
    np.testing.assert_allclose(np.abs(bank).sum(axis=(1, 2)), 1, rtol=1e-5)


@pytest.mark.parametrize(("index", "order"), [(0, 1), (40, 2)])
def test_the_finest_edge_and_bar_are_derivatives_of_a_gaussian(index, order):
    sigma = 1.5 * 2**0.5
    expected = ndimage.gaussian_filter(np.pad([[1.0]], 37), (sigma, 3 * sigma), (order, 0), truncate=5.5)
    np.testing.assert_allclose(glands.filter_bank()[index], expected / np.abs(expected).sum(), atol=1e-6)


def test_responses_are_convolutions():
    expected = plain_phase.responses(PHASE)[:, POINTS[0], POINTS[1]].T
    np.testing.assert_allclose(glands.responses_at(PHASE, POINTS), expected, atol=1e-6)


def test_textons_and_histograms_match_the_plain_version_across_tiles():
    textons = glands.responses_at(PHASE, POINTS)
    plain = plain_phase.nearest_textons(PHASE, textons)
    histograms = glands.texton_histograms(PHASE, textons)
    np.testing.assert_allclose(histograms.sum(axis=2), 1, rtol=1e-4)
    assert np.abs(histograms - np.dstack(plain_phase.histograms(plain))[4::9, 4::9]).max() < 0.003


@pytest.mark.parametrize("shape", [(130, 131), (305, 307), (613, 140)])
def test_descriptors_share_one_grid_at_any_size(shape):
    phase = np.resize(PHASE, shape)
    histograms = glands.texton_histograms(phase, glands.responses_at(PHASE, POINTS))
    around = glands.describe_surroundings(phase, phase > 0)
    assert around.shape == (*histograms.shape[:2], glands.SURROUNDINGS_COUNT)
    assert glands.pixels_to_cells(phase > 0).shape == histograms.shape[:2]
    assert np.isfinite(around).all()


def test_surroundings_give_the_level_spread_and_alignment_of_fibres():
    fibres = np.tile(0.5 + 0.2 * np.sin(np.arange(360, dtype=np.float32) / 6), (360, 1))
    share, mean, spread, alignment = glands.describe_surroundings(fibres, fibres > 0)[20, 20, 4:8]
    assert [share, mean, spread, alignment] == pytest.approx([1, 0.5, 0.2 / 2**0.5, 1], abs=0.005)


@pytest.fixture(scope="module")
def trees():
    samples = RANDOM.random((500, 6))
    truth = samples[:, 0] + RANDOM.random(500) > 1
    return ExtraTreesClassifier(9, min_samples_leaf=3, class_weight="balanced", random_state=0).fit(
        samples, truth
    )


def test_the_forest_votes_as_scikit_learn_does(trees):
    samples = RANDOM.random((9000, 6), np.float32)
    found = glands.Forest.from_sklearn(trees).probability(samples)
    np.testing.assert_allclose(found, trees.predict_proba(samples)[:, 1], atol=1e-5)


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("right", np.zeros_like),
        ("right", lambda right: right + 10**6),
        ("roots", lambda roots: roots - 1),
        ("roots", lambda roots: roots[:0]),
        ("feature", np.abs),
        ("feature", lambda feature: feature * 2),
        ("feature", lambda feature: np.where(feature > 0, 99, feature)),
        ("value", lambda value: value[1:]),
        ("value", lambda value: value * np.nan),
        ("value", lambda value: value.astype(str)),
    ],
)
def test_a_damaged_forest_never_reaches_the_kernel(trees, name, damage):
    forest = glands.Forest.from_sklearn(trees)
    with pytest.raises(UnusableError):
        replace(forest, **{name: damage(getattr(forest, name))}).probability(np.zeros((1, 6), np.float32))
