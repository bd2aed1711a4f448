import json
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from glandmap import read_annotations
from glandmap.annotations import Outline, rasterise, trace_mask, write_imagescope, write_qupath
from glandmap.geometry import PixelFrame
from glandmap.labels import Label

FRAME = PixelFrame(100_003, 70_001, 0.2527, 0.2531, origin_px=(5000, 7000))
both_writers = pytest.mark.parametrize("write", [write_qupath, write_imagescope])


@both_writers
@given(cells=arrays(np.uint8, (8, 8), elements=st.integers(0, 2), fill=st.nothing()))
def test_cells_that_touch_at_corners_read_back_unchanged(tmp_path_factory, write, cells):
    path = tmp_path_factory.getbasetemp() / "lesions"
    areas = [shapely.MultiPolygon(trace_mask(cells == value)) for value in (1, 2)]
    outlines = [
        Outline(name, shapely.transform(area, lambda xy: xy * 64), title="Lesion")
        for name, area in zip(["G3+3", "G3+5"], areas, strict=True)
    ]
    write(path, outlines, FRAME)
    found = read_annotations(path).outlines_um(FRAME)
    for value, label in [(1, Label.G3), (2, Label.G3_5)]:
        shares = rasterise(found.get(label, shapely.Polygon()), cells.shape, 64)
        np.testing.assert_allclose(shares, cells == value, atol=1e-4)


@both_writers
def test_a_ring_with_an_island_in_the_far_corner_reads_back_and_writes_alike(tmp_path, write):
    centre = shapely.Point(FRAME.bounds.width - 100, FRAME.bounds.height - 100)
    drawn = centre.buffer(90) - centre.buffer(60) | centre.buffer(30) - centre.buffer(10)
    write(tmp_path / "first", [Outline("G4+3", drawn, title="Lesion 1")], FRAME)
    annotations = read_annotations(tmp_path / "first")
    found = annotations.outlines_um(FRAME)[Label.G4_3]
    assert shapely.hausdorff_distance(found, drawn) < 0.002
    assert {shape.title for shape in annotations.shapes_um(FRAME)} == {"Lesion 1"}
    write(tmp_path / "second", [Outline("G4+3", found)], FRAME)
    assert read_annotations(tmp_path / "second").outlines_um(FRAME)[Label.G4_3].equals(found)


def test_qupath_gets_valid_polygons_where_rounding_would_join_edges(tmp_path):
    slit = shapely.box(0, 0, 10, 10) - shapely.box(5, 1, 5.0001, 11)
    outlines = [
        Outline("cancer", slit, (1, 2, 3), "Lesion 1", {"Area": np.float32(2), "Grade": None, "P": np.nan}),
        Outline("cancer", shapely.LineString([(0, 0), (1, 1)])),
    ]
    write_qupath(tmp_path / "out", outlines, FRAME)
    (feature,) = json.loads((tmp_path / "out").read_text())["features"]
    assert shapely.geometry.shape(feature["geometry"]).is_valid
    assert feature["properties"] == {
        "objectType": "annotation",
        "name": "Lesion 1",
        "classification": {"name": "cancer", "color": [1, 2, 3]},
        "measurements": {"Area": 2},
    }


def test_names_stay_text_in_imagescope_xml(tmp_path):
    outline = Outline('<a b="é">&\0', shapely.box(0, 0, 9, 9), (255, 1, 0))
    write_imagescope(tmp_path / "out", [outline], FRAME)
    (layer,) = ElementTree.parse(tmp_path / "out").getroot()
    assert (layer.get("Name"), layer.get("LineColor")) == ('<a b="é">& ', "511")


@both_writers
def test_a_slide_without_lesions_gives_a_file_without_outlines(tmp_path, write):
    write(tmp_path / "out", [], FRAME)
    assert read_annotations(tmp_path / "out").outlines_um(FRAME) == {}


def test_the_writers_load_no_reader():
    code = (
        "import sys; from glandmap.annotations import write_qupath;"
        "sys.exit(bool({'defusedxml', 'cv2', 'tifffile', 'PIL', 'glandmap.tables'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
