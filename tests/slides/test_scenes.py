"""Every scene of a file is on the slide, and nothing else is."""

import json
from itertools import combinations

import cv2
import numpy as np
import pytest
import shapely
import tifffile

import glandmap
from glandmap.annotations import Outline, read_annotations
from glandmap.annotations.export import outline_writers
from glandmap.errors import FileError
from glandmap.geometry import RegionUm
from glandmap.slides import find_tissue, open_slide
from tests.support.slides import reduced, section, write_scenes, write_scn

LARGE, SMALL = section(600, 800), section(400, 300, seed=1)
LABEL = np.full((200, 260, 3), 30, np.uint8)


def scenes_of(path, **options):
    """Return each scene's pixels at its own scale, in the file's order, and the slide's notices."""
    with open_slide(path, **options) as slide:
        scenes = sorted(slide.frame.scenes or [slide.frame.as_scene()], key=lambda scene: scene.number)
        return [slide.read(scene.bounds, scene.mpp_x).rgb for scene in scenes], slide.notices


def assert_scenes(path, expected, **options):
    read, notices = scenes_of(path, **options)
    assert len(read) == len(expected)
    assert all(map(np.array_equal, read, expected))
    assert not notices


@pytest.mark.parametrize("name", ["a.ome.tif", "a.tif"])
@pytest.mark.parametrize(
    "pictures",
    [
        [(SMALL, 1), (LARGE, 1)],
        [(LARGE, 1), (SMALL, 0.5), (SMALL[::-1], 2)],
        [(LARGE, 1), (section(600, 800, seed=2), 2)],
        [(LARGE, 1), (section(300, 400, seed=2), 2)],
    ],
    ids=["largest last", "other scales", "same size", "shaped like a level"],
)
def test_every_scene_is_read_at_its_own_scale(tmp_path, name, pictures):
    path = write_scenes(tmp_path / name, *pictures)
    assert_scenes(path, [rgb for rgb, _ in pictures])
    with open_slide(path) as slide:
        assert np.array_equal(slide.read(RegionUm(0, 0, 800, 600), 1).rgb, LARGE)
        tissue_mm2 = sum(rgb.size / 3 / 4 * mpp**2 for rgb, mpp in pictures) / 1e6
        assert find_tissue(slide).area_mm2() == pytest.approx(tissue_mm2, rel=0.05)


@pytest.mark.parametrize("mpp", [None, 0.25, 1.1])
def test_scenes_lie_too_far_apart_for_foci_to_join(tmp_path, mpp):
    pictures = [(section(100 + 9 * seed, 150, seed=seed), 1) for seed in range(7)]
    with open_slide(write_scenes(tmp_path / "a.ome.tif", *pictures), mpp=mpp) as slide:
        regions = [scene.bounds for scene in slide.frame.scenes]
        boxes = [shapely.box(r.left, r.top, r.left + r.width, r.top + r.height) for r in regions]
        assert shapely.union_all(boxes).bounds == pytest.approx(
            (0, 0, slide.frame.bounds.width, slide.frame.bounds.height)
        )
    assert len(boxes) == 7
    assert min(a.distance(b) for a, b in combinations(boxes, 2)) > 3000


def test_a_corrected_pixel_size_moves_no_scene_by_a_pixel(tmp_path):
    path = write_scenes(tmp_path / "a.ome.tif", (LARGE, 0.5), (SMALL, 1))
    with open_slide(path) as stated, open_slide(path, mpp=0.46) as given:
        assert given.frame.scenes[1].left_um / 0.46 == pytest.approx(stated.frame.scenes[1].left_um / 0.5)
        assert given.frame.scenes[1].mpp_x == pytest.approx(0.92)


def test_scenes_without_a_scale_take_the_one_given(tmp_path):
    assert_scenes(write_scenes(tmp_path / "a.ome.tif", (LARGE, None), (SMALL, None)), [LARGE, SMALL], mpp=1)


@pytest.mark.parametrize("name", ["a.ome.tif", "a.tif"])
@pytest.mark.parametrize(
    "other",
    [
        (LABEL, 1, "label image"),
        (np.tile(LABEL, (4, 4, 1)), 1, "slide 7.vsi - overview"),
        (LABEL, None, "Macro"),
        (LABEL, 16),
        (LARGE[..., 0] // 200, 1),
        (reduced(LARGE, 2), 2),
        (reduced(LARGE, 4), 1),
        (LARGE[::8, ::8], None),
    ],
    ids=["label", "overview", "macro", "photograph", "mask", "level", "mis-scaled level", "thumbnail"],
)
def test_labels_photographs_masks_and_copies_are_no_scenes(tmp_path, name, other):
    assert_scenes(write_scenes(tmp_path / name, (LARGE, 1), other, (SMALL, 1)), [LARGE, SMALL])


def test_a_scene_is_not_dropped_for_a_word_in_its_files_name(tmp_path):
    pictures = (LARGE, 1, "macro_label_study.czi #1"), (SMALL, 1, "macro_label_study.czi #2")
    assert_scenes(write_scenes(tmp_path / "a.ome.tif", *pictures), [LARGE, SMALL])


def test_focal_planes_are_one_scene(tmp_path):
    planes = [(LARGE, 1), *((cv2.GaussianBlur(LARGE, (0, 0), sigma), 1) for sigma in (1, 3))]
    assert_scenes(write_scenes(tmp_path / "a.tif", *planes), [LARGE])


def test_each_scene_keeps_its_own_levels(tmp_path):
    other = section(600, 800, seed=2)
    with tifffile.TiffWriter(path := tmp_path / "a.tif") as tiff:
        for rgb, is_reduced in (
            (LARGE, 0),
            (other, 0),
            (reduced(LARGE, 2) + 1, 1),
            (reduced(other, 2) + 1, 1),
        ):
            tiff.write(rgb, tile=(128, 128), subfiletype=is_reduced, metadata=None)
    with open_slide(path, mpp=1) as slide:
        for scene, rgb in zip(slide.frame.scenes, (LARGE, other), strict=True):
            assert np.array_equal(slide.read(scene.bounds, 2).rgb, reduced(rgb, 2) + 1)


@pytest.mark.parametrize(("mpp", "cause"), [(None, "states no pixel size"), (4, "is too coarse")])
def test_a_picture_that_may_be_a_scene_is_not_left_out_silently(tmp_path, mpp, cause):
    read, (notice,) = scenes_of(write_scenes(tmp_path / "a.ome.tif", (LARGE, 1), (SMALL, mpp)))
    assert (len(read), notice.code) == (1, "picture_left_out")
    assert f"300 × 400 px {cause}" in notice.message


def test_the_regions_of_a_scanners_file_lie_as_on_the_glass(tmp_path):
    path = write_scn(tmp_path / "a.scn", LARGE, 1, origin_px=(100, 60), others=[(SMALL, (1300, 260))])
    with open_slide(path) as slide:
        assert np.array_equal(slide.read(RegionUm(0, 0, 800, 600), 1).rgb, LARGE)
        assert np.array_equal(slide.read(RegionUm(1200, 200, 300, 400), 1).rgb, SMALL)


def test_regions_that_openslide_cannot_join_are_unsupported_and_not_damaged(tmp_path):
    path = write_scn(tmp_path / "a.scn", LARGE, others=[(SMALL, (3000, 600))])
    path.write_bytes(path.read_bytes().replace(b"<objective>20", b"<objective>40", 1))
    with pytest.raises(FileError, match=r"Leica file that glandmap does not support.*to convert it"):
        open_slide(path)


def test_a_scene_too_coarse_for_the_work_is_named(tmp_path):
    path = write_scenes(tmp_path / "a.ome.tif", (LARGE, 1), (SMALL, 2))
    with open_slide(path) as slide, pytest.raises(FileError, match="too coarse in scene 2"):
        slide.refuse_coarser_than(1)


def test_outlines_land_on_each_scene_in_its_own_pixels_and_read_back(tmp_path):
    with open_slide(write_scenes(tmp_path / "a.ome.tif", (SMALL, 2), (LARGE, 1))) as slide:
        frame = slide.frame
    left = frame.scenes[1].left_um
    on_large, on_small = shapely.box(200, 150, 600, 450), shapely.box(left + 150, 200, left + 450, 600)
    for name, write in outline_writers(
        "x", [Outline("G3", on_large), Outline("G4", on_small)], frame
    ).items():
        write(tmp_path / name)
    for name, box_px, box_um in (
        ("x.scene-1.geojson", (75, 100, 225, 300), on_small),
        ("x.scene-2.geojson", (200, 150, 600, 450), on_large),
    ):
        (feature,) = json.loads((tmp_path / name).read_text())["features"]
        assert shapely.geometry.shape(feature["geometry"]).bounds == box_px
        (shape,) = read_annotations(tmp_path / name).shapes_um(frame)
        assert shape.geometry.equals(box_um)
    for name in ("x.geojson", "x.xml"):
        shapes = read_annotations(tmp_path / name).shapes_um(frame)
        assert [shape.geometry.bounds for shape in shapes] == [on_large.bounds, on_small.bounds]


def test_cancer_in_the_smaller_scene_is_found_and_exported_on_it(real_data, tmp_path):
    path = real_data / "faults/two-scenes.ome.tif"
    result = glandmap.map_slide(path)
    alone = glandmap.map_slide(
        write_scenes(tmp_path / "b.tif", (tifffile.imread(path, series=1), result.mpp))
    )
    result.save(tmp_path / "out")
    features = json.loads((tmp_path / "out/lesions.scene-2.geojson").read_text())["features"]
    exported = shapely.union_all([shapely.geometry.shape(feature["geometry"]) for feature in features])
    expected = shapely.union_all([lesion.outline for lesion in alone.lesions])
    exported_um = shapely.transform(exported, lambda xy: xy * result.mpp)
    assert (exported_um & expected).area > 0.85 * (exported_um | expected).area
    assert glandmap.load_result(tmp_path / "out").frame == result.frame
