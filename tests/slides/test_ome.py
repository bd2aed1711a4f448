import numpy as np
import pytest
import tifffile

from glandmap.errors import FileError
from glandmap.slides import open_slide, write_ome_pyramid
from tests.support.slides import section


def test_channels_keep_their_values_names_and_scale(tmp_path):
    image = np.random.default_rng(0).random((3, 600, 1100), np.float32)
    image[:, :10] = np.nan
    write_ome_pyramid(tmp_path / "a.ome.tif", image, 64, channels=["a<b", "pattern 3", "µ"])
    with tifffile.TiffFile(tmp_path / "a.ome.tif") as tiff:
        levels = [level.asarray() for level in tiff.series[0].levels]
        pixels = tifffile.xml2dict(tiff.ome_metadata)["OME"]["Image"]["Pixels"]
    assert [level.shape for level in levels] == [(3, 600, 1100), (3, 300, 550), (3, 150, 275)]
    np.testing.assert_array_equal(levels[0], image)
    assert (pixels["PhysicalSizeX"], pixels["PhysicalSizeY"]) == (64, 64)
    assert [channel["Name"] for channel in pixels["Channel"]] == ["a<b", "pattern 3", "µ"]


def test_rgb_opens_again_as_a_slide(tmp_path):
    write_ome_pyramid(tmp_path / "a.ome.tif", section(), 0.2527)
    with open_slide(tmp_path / "a.ome.tif") as slide:
        assert slide.mpp == 0.2527
        assert np.array_equal(slide.read(slide.frame.bounds, slide.mpp).rgb, section())


def test_labels_stay_labels_and_show_in_their_colours(tmp_path):
    labels, palette = np.uint8([[0, 1], [2, 1]]), np.uint8([[255, 255, 255], [9, 200, 100], [1, 2, 3]])
    write_ome_pyramid(tmp_path / "a.ome.tif", labels, 2, palette=palette)
    assert np.array_equal(tifffile.imread(tmp_path / "a.ome.tif"), labels)
    with open_slide(tmp_path / "a.ome.tif") as slide:
        assert np.array_equal(slide.read(slide.frame.bounds, 2).rgb, palette[labels])


def test_an_unwritable_place_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(FileError, match="cannot be written"):
        write_ome_pyramid(tmp_path / "file" / "a.ome.tif", section(), 2)
