"""Regions, scales and threads."""

import tracemalloc
import zlib
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st

from glandmap.errors import UsageError
from glandmap.geometry import RegionUm
from glandmap.slides import open_slide
from tests.support.slides import reduced, stained, write_scn, write_svs, write_tiff

PICTURE = stained(1200, 1600)


@pytest.fixture(scope="module", params=["tiles", "jpeg", "strips", "openslide"])
def slide(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("slides") / "slide.tif"
    writers = {
        "tiles": lambda: write_tiff(path, PICTURE, (0.486, 0.51)),
        "jpeg": lambda: write_svs(path, PICTURE, 0.2527),
        "strips": lambda: write_tiff(
            path, PICTURE, factors=(1,), tile=None, rowsperstrip=7, compression="lzw"
        ),
        "openslide": lambda: write_scn(path, PICTURE[:1199, :1597], origin_px=(1001, 603)),
    }
    with open_slide(writers[request.param]()) as opened:
        yield opened


def area_means(plane, left, top, step, shape):
    """The plain version: each new pixel is the mean of the old ones, weighted by the area it covers."""

    def weights(start, count, size):
        edges, old = start + step * np.arange(count + 1)[:, None], np.arange(size)
        return (np.minimum(edges[1:], old + 1) - np.maximum(edges[:-1], old)).clip(0) / step

    return weights(top, shape[0], plane.shape[0]) @ plane @ weights(left, shape[1], plane.shape[1]).T


@pytest.mark.parametrize("factor", [1, 2, 4, 8, 16])
def test_halvings_are_block_means(tmp_path, factor):
    with open_slide(write_tiff(tmp_path / "a.tif", PICTURE, factors=(1,))) as slide:
        rgb = slide.read(slide.frame.bounds, 0.5 * factor).rgb
    assert np.abs(rgb.astype(int) - reduced(PICTURE, factor)).max() <= (0 if factor <= 2 else 2)


@pytest.mark.parametrize("mpp", [0.53, 0.7, 0.9, 1.5, 2.06, 3.3])
def test_other_scales_follow_the_area_mean(tmp_path, mpp):
    picture = cv2.resize(PICTURE[:100, :100], None, fx=8, fy=8, interpolation=cv2.INTER_CUBIC)
    with open_slide(write_tiff(tmp_path / "a.tif", picture)) as slide:
        green = slide.read(RegionUm(20.3, 31.7, 100 * mpp, 90 * mpp), mpp).rgb[..., 1]
    expected = area_means(picture[..., 1], 40.6, 63.4, mpp / 0.5, (90, 100))
    assert np.abs(green - expected).mean() < 1.5


def test_fine_stripes_do_not_alias(tmp_path):
    stripes = np.zeros((400, 400, 3), np.uint8)
    stripes[:, ::2] = 200
    with open_slide(write_tiff(tmp_path / "a.tif", stripes, factors=(1,))) as slide:
        assert np.abs(slide.read(RegionUm(10, 10, 150, 150), 1.3).rgb - 100.0).max() <= 1


@given(
    mpp=st.sampled_from([0.2, 0.5, 0.77, 1.0, 2.0, 2.9, 8.0]),
    corner=st.tuples(st.integers(-40, 300), st.integers(-40, 300)),
    phase=st.sampled_from([0, 0.37]),
    sides=st.tuples(*[st.integers(1, 200)] * 4),
)
def test_adjacent_reads_equal_their_union(slide, mpp, corner, phase, sides):
    def read(left, top, width, height):
        left, top = corner[0] + left + phase, corner[1] + top + phase
        return slide.read(RegionUm(left * mpp, top * mpp, width * mpp, height * mpp), mpp).rgb

    west, east, north, south = sides
    upper = np.hstack([read(0, 0, west, north), read(west, 0, east, north)])
    lower = np.hstack([read(0, north, west, south), read(west, north, east, south)])
    assert np.array_equal(np.vstack([upper, lower]), read(0, 0, west + east, north + south))


def test_threads_read_the_same_pixels(slide):
    regions = [RegionUm(37 * index, 23 * index, 150, 110) for index in range(12)] * 4
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda region: slide.read(region, 1.0).rgb, regions))
    assert all(
        np.array_equal(rgb, slide.read(region, 1.0).rgb)
        for rgb, region in zip(together, regions, strict=True)
    )


def test_changing_a_result_does_not_change_the_next(slide):
    region = RegionUm(5, 5, 20, 20)
    first = slide.read(region, slide.mpp).rgb
    expected = first.copy()
    first[:] = 0
    assert np.array_equal(slide.read(region, slide.mpp).rgb, expected)


def test_outside_the_slide_is_white(tmp_path):
    with open_slide(write_tiff(tmp_path / "a.tif", PICTURE)) as slide:
        rgb = slide.read(slide.frame.bounds.grown(20), 2).rgb
        assert (slide.read(RegionUm(-500, 9000, 50, 50), 2).rgb == 255).all()
    assert np.array_equal(rgb, np.pad(reduced(PICTURE, 4), [(10, 10), (10, 10), (0, 0)], constant_values=255))


@pytest.mark.parametrize("mpp", [0.2527, 1.0, 2.0, 3.0])
def test_a_mark_in_the_far_corner_stays_in_place(tmp_path, mpp):
    picture = np.full((1003, 12_003, 3), 255, np.uint8)
    picture[880:944, 11_840:11_904] = 0
    with open_slide(write_svs(tmp_path / "a.svs", picture, 0.2527, compression="zlib")) as slide:
        darkness = 255.0 - slide.read(RegionUm(2970, 210, 54, 42), mpp).rgb[..., 0]
    y, x = ((np.indices(darkness.shape) + 0.5) * darkness).sum(axis=(1, 2)) / darkness.sum() * mpp
    assert (2970 + x, 210 + y) == pytest.approx((11_872 * 0.2527, 912 * 0.2527), abs=mpp / 10)


def test_a_level_factor_just_over_four_is_still_used(tmp_path):
    path = tmp_path / "a.tif"
    with tifffile.TiffWriter(path) as tiff:
        tiff.write(np.full((1025, 1195, 3), 50, np.uint8), tile=(256, 256), metadata=None)
        tiff.write(np.full((256, 298, 3), 150, np.uint8), tile=(256, 256), metadata=None, subfiletype=1)
    with open_slide(path, mpp=0.5026) as slide:
        assert (slide.read(RegionUm(0, 0, 400, 400), 2).rgb == 150).all()


@pytest.mark.parametrize("layout", [{"tile": (512, 512)}, {"rowsperstrip": 8}])
def test_a_slide_with_no_pyramid_is_read_in_bounded_memory(tmp_path, layout):
    side, path = 12_288, tmp_path / "flat.tif"
    rows, columns = layout.get("tile", (8, side))
    piece = zlib.compress(bytes([180]) * (rows * columns * 3))
    pieces = iter([piece] * (side * side // (rows * columns)))
    tifffile.imwrite(path, pieces, shape=(side, side, 3), dtype=np.uint8, compression="zlib", **layout)
    with open_slide(path, mpp=0.5) as slide:
        tracemalloc.start()
        rgb = slide.read(slide.frame.bounds, 16).rgb
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    assert (rgb == 180).all()
    assert peak < side * side * 3 / 10


@pytest.mark.parametrize("shape", [(1, 1), (1, 300), (3, 2)])
@pytest.mark.parametrize("mpp", [0.1, 0.5, 2, 64])
def test_tiny_pictures_keep_their_colour(tmp_path, shape, mpp):
    tifffile.imwrite(tmp_path / "a.tif", np.full((*shape, 3), 77, np.uint8), photometric="rgb")
    with open_slide(tmp_path / "a.tif", mpp=0.5) as slide:
        assert (slide.read(slide.frame.bounds, mpp).rgb == 77).all()


@pytest.mark.parametrize("mpp", [0, -1, float("nan"), 1e-4])
def test_impossible_reads_are_refused(slide, mpp):
    with pytest.raises(UsageError):
        slide.read(slide.frame.bounds, mpp)
