import numpy as np
import shapely
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import ndimage

from glandmap.annotations import rasterise, trace_mask

coordinates = st.integers(-40, 160).map(lambda quarters: quarters / 4)


@given(st.lists(st.tuples(coordinates, coordinates), min_size=3, max_size=12))
def test_shares_equal_the_intersection_with_each_cell(corners):
    geometry = shapely.make_valid(shapely.Polygon(corners), method="structure", keep_collapsed=False)
    top, left = np.indices((6, 9)) * 3
    plain = shapely.area(shapely.intersection(geometry, shapely.box(left, top, left + 3, top + 3))) / 9
    np.testing.assert_allclose(rasterise(geometry, (6, 9), 3), plain, atol=1e-6)


@given(arrays(bool, (9, 11), elements=st.booleans(), fill=st.nothing()))
def test_a_traced_mask_is_valid_and_rasterises_to_itself(mask):
    traced = shapely.MultiPolygon(trace_mask(mask))
    assert traced.is_valid
    assert len(traced.geoms) == ndimage.label(mask)[1]
    np.testing.assert_array_equal(rasterise(traced, mask.shape, 1), mask)
