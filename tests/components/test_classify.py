import colorsys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from glandmap.components import Component, MapSettings, Thresholds, component_map
from glandmap.components.red_cells import find_red_runs
from glandmap.errors import UsageError
from tests.support.components import BLOOD, plain_map

FIXED = Thresholds(nucleus=0.7)
UNREDUCED = MapSettings(reduction=1)
NUCLEUS_RGB = (70, 40, 130)


@given(
    shape=st.tuples(st.integers(1, 70), st.integers(1, 70)),
    reduction=st.sampled_from([0.25, 0.5, 0.75, 1]),
    mpp=st.sampled_from([0.25, 0.5, 1]),
    seed=st.integers(0, 99),
)
def test_random_colours_are_mapped_as_the_plain_version_does(shape, reduction, mpp, seed):
    rgb = np.random.default_rng(seed).integers(0, 256, (*shape, 3), np.uint8)
    mapped = component_map(rgb, FIXED, MapSettings(reduction=reduction, mpp=mpp))
    np.testing.assert_array_equal(mapped, plain_map(rgb, FIXED, mpp=mpp, reduction=reduction))


def test_red_cells_are_the_papers_hsv_range():
    reds, greens, blues = (150, 152, 153, 154, 200, 250, 255), range(80), range(140)
    colours = np.uint8([(red, green, blue) for red in reds for green in greens for blue in blues])
    hsv = np.round([colorsys.rgb_to_hsv(*colour) for colour in colours / 255], 9)
    expected = np.flatnonzero((hsv >= (0.95, 0.72, 0.6)).all(axis=1))
    assert len(expected) > 1000
    np.testing.assert_array_equal(find_red_runs(colours[:, None], 72)[:, 0], expected)


def test_nuclei_within_4_um_of_a_red_cell_become_stroma():
    rgb = np.full((41, 41, 3), NUCLEUS_RGB, np.uint8)
    rgb[20, 20] = BLOOD
    rows, columns = np.indices((41, 41)) - 20
    expected = np.where(np.hypot(rows, columns) <= 8, Component.STROMA, Component.NUCLEUS)
    np.testing.assert_array_equal(component_map(rgb, FIXED, UNREDUCED), expected)


def test_the_papers_lumen_starts_at_its_stated_shares_of_white():
    least = np.ceil(255 * np.array([0.86, 0.71, 0.82]))
    rgb = np.uint8([[least, *(least - np.eye(3))]])
    assert component_map(rgb, FIXED, UNREDUCED).tolist() == [[3, 2, 2, 2]]


@pytest.mark.parametrize(
    "picture", [np.ones((8, 8), np.uint8), np.ones((8, 8, 3)), np.ones((8, 8, 4), np.uint8)]
)
def test_a_picture_that_is_not_8_bit_rgb_is_refused(picture):
    with pytest.raises(UsageError, match="uint8 of shape"):
        component_map(picture, FIXED)


@pytest.mark.parametrize(
    "setting", [{"region_um": 0}, {"reduction": 4}, {"mpp": float("nan")}, {"rule": "otsu"}]
)
def test_impossible_settings_are_refused_by_name(setting):
    with pytest.raises(UsageError, match=next(iter(setting))):
        MapSettings(**setting)
