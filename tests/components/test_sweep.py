import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import ndimage

from glandmap.components import haematoxylin
from glandmap.components.sweep import SWEEP, count_components, sweep_ranks
from tests.support.components import combine, separate, synthetic_tissue


def plain_curves(masks, mpp):
    areas = [np.bincount(ndimage.label(mask, np.ones((3, 3)))[0].ravel())[1:] * mpp**2 for mask in masks]
    return [len(each) for each in areas], [((each >= 10) & (each <= 100)).sum() for each in areas]


@pytest.mark.parametrize(("amount", "eosin"), [(0, 0.8), (0.7, 0), (1.5, 0.6)])
def test_deconvolution_recovers_haematoxylin_whatever_the_eosin(amount, eosin):
    assert haematoxylin(combine(np.array([amount, eosin, 0]))) == pytest.approx(amount, abs=0.01)


def test_one_pass_counts_what_scipy_labels_at_every_threshold():
    rgb, _ = synthetic_tissue(150, 170)
    amounts = separate(rgb)[..., 0]
    curves = count_components(sweep_ranks(rgb), 0.5)
    np.testing.assert_array_equal(curves, plain_curves([amounts > level for level in SWEEP], 0.5))
    assert curves.nucleus_sized.max() > 5


@given(arrays(np.uint8, array_shapes(min_dims=2, max_dims=2, max_side=16), elements=st.integers(0, 4)))
def test_ties_and_thin_shapes_are_counted_as_scipy_does(ranks):
    counted = np.array(count_components(ranks, 1))[:, :5]
    np.testing.assert_array_equal(counted, plain_curves([ranks > rank for rank in range(5)], 1))


def test_colours_past_both_ends_of_the_sweep_stay_in_it():
    assert sweep_ranks(np.uint8([[(0, 0, 0), (255, 0, 255)]])).tolist() == [[len(SWEEP), 0]]
