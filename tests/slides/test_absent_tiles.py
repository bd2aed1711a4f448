"""A tile that a level lacks is neither glass by default nor a reason for outlines to move."""

import json

import numpy as np
import openslide
import pytest
import shapely

from glandmap.annotations import Outline, read_annotations, write_imagescope, write_qupath
from glandmap.slides import open_slide
from tests.support.slides import (
    damage_tile,
    drop_tile,
    reduced,
    section,
    stained,
    whole,
    write_svs,
    write_tiff,
)

PICTURE = stained(1024, 2048)


@pytest.mark.parametrize("lose", [drop_tile, damage_tile])
@pytest.mark.parametrize("factors", [(1, 4), (1, 3)])
def test_a_lost_tile_of_a_reduced_level_is_rebuilt(tmp_path, lose, factors):
    path = write_svs(tmp_path / "a.svs", PICTURE, factors=factors, compression="zlib")
    scales = 0.5 * factors[1], 2 * factors[1]
    expected = [whole(path, mpp) for mpp in scales]
    lose(path, 1, page=2)
    for mpp, sound in zip(scales, expected, strict=True):
        assert np.abs(whole(path, mpp).astype(int) - sound).mean() < 1


def test_a_tile_lost_from_two_levels_is_rebuilt_from_the_third(tmp_path):
    path = write_tiff(tmp_path / "a.tif", PICTURE, factors=(1, 2, 4))
    drop_tile(drop_tile(path, 2, page=1), 1, page=2)
    assert np.abs(whole(path, 2).astype(int) - reduced(PICTURE, 4)).max() <= 1


def test_damage_in_every_level_stays_unreadable(tmp_path):
    path = damage_tile(damage_tile(write_svs(tmp_path / "a.svs", PICTURE), 0), 0, page=2)
    with open_slide(path) as slide:
        assert slide.read(slide.frame.bounds, 2).unreadable.mean() == pytest.approx(1 / 32)


def test_an_empty_aperio_tile_is_unreadable_on_tissue_and_glass_on_glass(tmp_path):
    path = drop_tile(drop_tile(write_svs(tmp_path / "a.svs", section(1024, 1024)), 0), 5)
    with open_slide(path) as slide:
        unreadable = slide.read(slide.frame.bounds, 0.5).unreadable
    assert unreadable[256:512, 256:512].all()
    assert unreadable.sum() == 256**2


@pytest.fixture
def sparse(tmp_path):
    """A slide without its first row and first two columns of tiles, and the box of its tissue in µm."""
    path = write_tiff(tmp_path / "a.tif", section(1024, 2048), compression="zlib")
    for index in (*range(8), 8, 9, 16, 17, 24, 25):
        drop_tile(path, index)
    return path, shapely.box(256, 128, 768, 384)


def test_outlines_on_a_sparse_tiff_count_from_openslides_bounds_for_qupath(tmp_path, sparse):
    path, tissue_um = sparse
    with open_slide(path) as slide, openslide.OpenSlide(path) as peer:
        write_qupath(tmp_path / "a.geojson", [Outline("G3", tissue_um)], slide.frame)
        (feature,) = json.loads((tmp_path / "a.geojson").read_text())["features"]
        left, top, right, bottom = map(int, shapely.geometry.shape(feature["geometry"]).bounds)
        corner = (
            int(peer.properties[f"openslide.bounds-{axis}"]) + at for axis, at in (("x", left), ("y", top))
        )
        seen = np.asarray(peer.read_region(tuple(corner), 0, (right - left, bottom - top)))
    assert np.array_equal(seen[..., :3], stained(512, 1024))


@pytest.mark.parametrize(("name", "write"), [("a.geojson", write_qupath), ("a.xml", write_imagescope)])
def test_positions_on_a_sparse_tiff_keep_to_its_whole_plane(tmp_path, sparse, name, write):
    path, tissue_um = sparse
    with open_slide(path) as slide:
        assert np.array_equal(slide.read(slide.frame.bounds, 0.5).rgb[256:768, 512:1536], stained(512, 1024))
        write(tmp_path / name, [Outline("G3", tissue_um)], slide.frame)
        (shape,) = read_annotations(tmp_path / name).shapes_um(slide.frame)
    assert shape.geometry.equals(tissue_um)
