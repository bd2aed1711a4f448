"""Exported numbers, read without glandmap's own readers."""

import json
from xml.etree import ElementTree

import pytest
import shapely

from glandmap.annotations import Outline, outline_writers, write_imagescope, write_qupath
from glandmap.geometry import PixelFrame, Scene


def bounds_px(path):
    features = json.loads(path.read_text())["features"]
    return [shapely.geometry.shape(feature["geometry"]).bounds for feature in features]


def test_an_outline_that_needs_repair_counts_from_qupaths_corner_too(tmp_path):
    bow_tie = shapely.Polygon([(300, 200), (400, 300), (400, 200), (300, 300)])
    frame = PixelFrame(2000, 2000, 0.5, 0.25, qupath_corner_px=(512, 256))
    write_qupath(tmp_path / "a.geojson", [Outline("G3", bow_tie)], frame)
    assert bounds_px(tmp_path / "a.geojson") == [(88, 544, 288, 944)]


def test_a_scene_in_a_lower_row_gets_its_own_part_from_its_own_corner(tmp_path):
    scenes = Scene(2, 0, 0, 900, 900, 1, 1), Scene(1, 100, 5000, 400, 400, 0.5, 2)
    outlines = [Outline("G3", shapely.box(150, 5100, 350, 5300))]
    for name, write in outline_writers("x", outlines, PixelFrame(900, 5800, 1, 1, scenes=scenes)).items():
        write(tmp_path / name)
    assert bounds_px(tmp_path / "x.scene-1.geojson") == [(100, 50, 400, 150)]
    assert bounds_px(tmp_path / "x.scene-2.geojson") == []


def test_imagescope_gets_lengths_and_areas_in_pixels_and_microns(tmp_path):
    frame = PixelFrame(2000, 2000, 0.5, 0.5)
    write_imagescope(tmp_path / "a.xml", [Outline("G3", shapely.box(10, 20, 110, 70))], frame)
    region = ElementTree.parse(tmp_path / "a.xml").find(".//Region")
    stated = [float(region.get(name)) for name in ("Length", "Area", "LengthMicrons", "AreaMicrons")]
    assert stated == pytest.approx([600, 20_000, 300, 5000])
