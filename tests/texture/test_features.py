import csv
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import Image
from skimage.feature import graycomatrix, graycoprops

import glandmap
from glandmap.errors import UsageError
from glandmap.texture import FEATURE_NAMES, PAPER_FEATURES, feature_matrix, formulas
from glandmap.texture.counting import count_patterns
from tests.support.texture import OFFSETS, pair_matrix, plain_features, run_matrix

IBSI_IDS = {
    "GYBY": "maximum_probability",
    "UR99": "joint_variance",
    "TU9B": "entropy",
    "TF7R": "difference_average",
    "D3YU": "difference_variance",
    "NTRS": "difference_entropy",
    "ZGXS": "sum_average",
    "P6QZ": "sum_entropy",
    "8ZQL": "energy",
    "ACUI": "contrast",
    "IB1Z": "inverse_difference",
    "WF0Z": "inverse_difference_moment",
    "1QCO": "normalised_inverse_difference_moment",
    "E8JP": "inverse_variance",
    "NI2N": "correlation",
    "QWB0": "autocorrelation",
    "DG8W": "cluster_tendency",
    "7NFM": "cluster_shade",
    "AE86": "cluster_prominence",
    "R8DG": "information_correlation_1",
    "JN9H": "information_correlation_2",
    "22OV": "short_run_emphasis",
    "W4KF": "long_run_emphasis",
    "V3SW": "low_grey_level_emphasis",
    "G3QZ": "high_grey_level_emphasis",
    "HTZT": "short_run_low_grey_level_emphasis",
    "GD3A": "short_run_high_grey_level_emphasis",
    "IVPO": "long_run_low_grey_level_emphasis",
    "3KUM": "long_run_high_grey_level_emphasis",
    "R5YN": "grey_level_non_uniformity",
    "W92Y": "run_length_non_uniformity",
    "9ZK5": "run_percentage",
}


@pytest.fixture(scope="module")
def authors_maps(real_data):
    paths = sorted((real_data / "texture" / "maps").glob("*.png"))
    return np.array([np.asarray(Image.open(path)).argmax(axis=-1) + 1 for path in paths])


def random_maps(*shape):
    return np.random.default_rng(0).choice(np.uint8([1, 2, 3]), shape, p=[0.1, 0.8, 0.1])


def assert_plain(levels):
    row = glandmap.texture_features(levels).iloc[0].to_dict()
    assert row == pytest.approx(plain_features(levels), rel=1e-9, abs=1e-7)


def test_there_are_156_names_and_the_papers_14_are_among_them():
    assert len(set(FEATURE_NAMES)) == len(FEATURE_NAMES) == 156
    assert len(set(PAPER_FEATURES) & set(FEATURE_NAMES)) == 14
    assert sum(name.startswith("glcm") for name in FEATURE_NAMES) == 4 * 22
    assert sum(name.startswith("glrlm") for name in FEATURE_NAMES) == 4 * 11


def test_formulas_give_the_ibsi_values_on_its_phantom(real_data):
    phantom = json.loads((real_data / "texture" / "ibsi-phantom.json").read_text())
    slices = np.array(phantom["image"]) * np.array(phantom["mask"])
    pairs = np.array([pair_matrix(image, offset, levels=6) for image in slices for offset in OFFSETS])
    runs = np.array([run_matrix(image, offset, levels=6) for image in slices for offset in OFFSETS])
    features = formulas.cooccurrence(pairs) | formulas.run_length(runs)
    with (real_data / "texture" / "ibsi-reference.csv").open() as file:
        published = {row["ibsi_id"]: float(row["value"]) for row in csv.DictReader(file)}
    ours = {code: float(f"{features[name].mean():.3g}") for code, name in IBSI_IDS.items()}
    assert ours == {code: published[code] for code in IBSI_IDS}


def test_authors_maps_agree_with_the_plain_version(authors_maps):
    assert len(authors_maps) == 12
    for levels in authors_maps:
        assert_plain(levels)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("contrast", "contrast"),
        ("difference_average", "dissimilarity"),
        ("inverse_difference_moment", "homogeneity"),
        ("energy", "ASM"),
        ("correlation", "correlation"),
        ("joint_variance", "variance"),
    ],
)
def test_authors_maps_agree_with_scikit_image(authors_maps, ours, theirs):
    table = glandmap.texture_features(authors_maps)[[f"glcm_{ours}_d{number}" for number in (1, 2, 3, 4)]]
    angles = [np.arctan2(*offset) for offset in OFFSETS]
    matrices = [graycomatrix(levels - 1, [1], angles, 3, symmetric=True) for levels in authors_maps]
    np.testing.assert_allclose(table, [graycoprops(matrix, theirs)[0] for matrix in matrices])


@given(
    arrays(
        np.uint8, array_shapes(min_dims=2, max_dims=2, min_side=2, max_side=20), elements=st.integers(1, 3)
    )
)
def test_any_small_map_agrees_with_the_plain_version(levels):
    assert_plain(levels)


@pytest.mark.parametrize("shape", [(3, 60), (3, 61), (64, 65), (300, 129)])
def test_sides_around_a_machine_word_agree_with_the_plain_version(shape):
    assert_plain(random_maps(*shape))


@given(arrays(np.uint8, array_shapes(min_dims=2, max_dims=2, max_side=12), elements=st.integers(0, 3)))
def test_unmapped_pixels_are_in_no_pair_and_end_runs(levels):
    counts = count_patterns([levels])
    np.testing.assert_array_equal(counts.pairs[0], [pair_matrix(levels, offset) for offset in OFFSETS])
    np.testing.assert_array_equal(counts.runs[0], [run_matrix(levels, offset) for offset in OFFSETS])
    assert np.isfinite(feature_matrix([levels])).all()


def test_an_unmapped_border_changes_nothing():
    levels = random_maps(30, 40)
    plain, bordered = feature_matrix([levels, np.pad(levels, [(0, 9), (5, 1)])])
    np.testing.assert_allclose(bordered, plain)


def test_direction_2_rises_to_the_right():
    row = glandmap.texture_features(np.add.outer(np.arange(9), np.arange(9)) % 3 + 1).iloc[0]
    assert row["glcm_contrast_d2"] == 0 < row["glcm_contrast_d4"]


@pytest.mark.parametrize("shape", [(1, 1), (1, 7), (240, 240)])
def test_a_flat_map_gives_finite_values(shape):
    assert np.isfinite(glandmap.texture_features(np.full(shape, 2)).to_numpy()).all()


def test_threads_layout_and_number_type_change_nothing():
    maps = random_maps(100, 16, 24)
    expected = glandmap.texture_features(maps, workers=1)
    for same in (maps, maps.tolist(), maps.astype(float), np.asfortranarray(maps)):
        assert glandmap.texture_features(same, workers=3).equals(expected)


def test_no_maps_give_an_empty_table():
    assert glandmap.texture_features(np.ones((0, 8, 8))).shape == (0, 156)


@pytest.mark.parametrize(
    ("maps", "cause"),
    [
        (random_maps(1, 8, 8) - 1, "not 0"),
        (np.full((1, 8, 8), 257), "not 257"),
        (np.full((1, 8, 8), 1.5), "not 1.5"),
        (np.full((1, 8, 8), np.nan), "not nan"),
        (np.ones((1, 8, 8, 3)), "shape"),
        (np.ones((1, 0, 8)), "shape"),
        ([np.ones((4, 4)), np.ones((5, 5))], "same size"),
        ([["a"]], "numbers"),
    ],
)
def test_what_is_no_map_is_refused_with_the_cause(maps, cause):
    with pytest.raises(UsageError, match=cause):
        glandmap.texture_features(maps)


def test_the_array_function_refuses_levels_past_lumen():
    with pytest.raises(UsageError, match="0 to 3"):
        feature_matrix([np.full((4, 4), 200, np.uint8)])
