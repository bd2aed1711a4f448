import numpy as np
import pytest
from scipy import ndimage

from glandmap import glands
from glandmap.errors import UnusableError
from glandmap.glands import WORKING_MPP, Part, morphology
from glandmap.glands.features import box_dimension, gland_shape
from tests.support.phase import discs

SHAPE = 800, 1000
EVERYWHERE = np.ones(SHAPE, bool)
G = np.full(SHAPE, 0.9, np.float32)
THREE_DISCS = discs(SHAPE, (200, 200, 100), (200, 700, 100), (550, 450, 200))
WAVENUMBER_A_PIXEL = 2 * np.pi / 0.552 * WORKING_MPP


def gland_map(gland, lumen=~EVERYWHERE):
    return glands.with_lumina(morphology.pieces(gland), lumen, EVERYWHERE)


def test_solid_discs_are_undistorted():
    features, count = glands.region_features(gland_map(THREE_DISCS), G, EVERYWHERE)
    assert count == 3
    assert list(features) == list(glands.FEATURE_NAMES)
    for name in ("distortion_mean", "distortion_median", "circularity_mean"):
        assert features[name] == pytest.approx(1, abs=0.015)
    assert features["area_cv"] == pytest.approx(np.std([1, 1, 4], ddof=1) / 2, rel=0.002)
    assert features["lumens_max"] == features["fusing_ratio"] == 0


def test_lumina_count_and_leave_the_area():
    lumina = discs(SHAPE, (200, 200, 50), (500, 380, 50), (500, 520, 50), (640, 450, 50))
    features, _ = glands.region_features(gland_map(THREE_DISCS, lumina), G, EVERYWHERE)
    areas = np.array([100**2 - 50**2, 100**2, 200**2 - 3 * 50**2])
    distortions = np.array([100, 100, 200]) / np.sqrt(areas)
    expected = {
        "lumens_mean": 4 / 3,
        "lumens_max": 3,
        "fusing_ratio": areas[2] / areas.sum(),
        "distortion_mean": distortions.mean(),
        "distortion_median": distortions[2],
        "circularity_mean": np.mean(distortions**2),
    }
    assert {name: features[name] for name in expected} == pytest.approx(expected, rel=0.012)


@pytest.mark.parametrize("degrees", [0, 20, 45])
def test_a_rectangles_distortion_does_not_depend_on_its_angle(degrees):
    rectangle = ndimage.rotate(np.pad(np.ones((100, 400)), 3), degrees, order=1) > 0.5
    distortion = gland_shape(rectangle, np.zeros_like(rectangle)).distortion
    assert distortion == pytest.approx(1000 / (2 * np.sqrt(np.pi * 40_000)), rel=0.01)


def test_box_dimensions_of_known_sets():
    rows, columns = np.ogrid[:256, :256]
    sets = np.ones((256, 256), bool), np.ones((1, 256), bool), (rows & columns) == 0
    assert [box_dimension(each) for each in sets] == pytest.approx([2, 1, np.log2(3)])


def test_g_is_taken_from_the_stroma_beside_the_glands_alone():
    found = gland_map(THREE_DISCS)
    beside = (ndimage.distance_transform_edt(~THREE_DISCS) <= 20) & (found.parts == Part.STROMA)
    features, _ = glands.region_features(found, G * beside, EVERYWHERE)
    assert features["g_mean"] == features["g_median"] == pytest.approx(0.9)


@pytest.mark.parametrize("amplitude", [0.05, 1.0])
def test_g_of_a_grating_follows_its_period_alone(amplitude):
    wave = 2 * np.pi / 20
    g = glands.anisotropy(np.tile(3 + amplitude * np.sin(wave * np.arange(200)), (200, 1)).astype(np.float32))
    np.testing.assert_allclose(1 - g[40:-40, 40:-40], wave**2 / (2 * WAVENUMBER_A_PIXEL**2), rtol=0.015)


def test_g_of_a_gaussian_random_field():
    # White noise blurred by σ has ⟨|∇φ|²⟩ / var φ = 1 / σ².
    field = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(600, 600)), 1.5).astype(np.float32)
    assert 1 - glands.anisotropy(field).mean() == pytest.approx(
        1 / (2 * (1.5 * WAVENUMBER_A_PIXEL) ** 2), rel=0.05
    )


def test_flat_phase_has_no_g():
    assert np.isnan(glands.anisotropy(np.full((60, 60), 0.3, np.float32))).all()


@pytest.mark.parametrize(("width", "cause"), [(690, "too few glands: 2"), (500, "too little tissue")])
def test_small_regions_are_refused(width, cause):
    with pytest.raises(UnusableError, match=cause):
        glands.region_features(gland_map(THREE_DISCS), G, EVERYWHERE & (np.arange(1000) < width))
