import json
import math

import numpy as np
import pytest
import tifffile

from glandmap import read_annotations
from glandmap.errors import FileError
from glandmap.geometry import PixelFrame
from glandmap.labels import Label
from tests.support.annotations import FRAME, asap, feature, imagescope, layer, qupath, region, square

BOW_TIE = [(0, 0), (100, 100), (100, 0), (0, 100)]
NDPA = """<annotations>
<ndpviewstate><title>G4</title><annotation type="circle"><x>1100000</x><y>-2050000</y><radius>10000</radius>
</annotation></ndpviewstate>
<ndpviewstate><title>G5</title><annotation type="freehand"><closed>0</closed><pointlist>
<point><x>0</x><y>0</y></point><point><x>9</x><y>0</y></point><point><x>9</x><y>9</y></point></pointlist>
</annotation></ndpviewstate></annotations>"""


@pytest.mark.parametrize(
    ("file", "name", "area"),
    [
        ("qupath/hole-unclassified.geojson", "unclassified", pytest.approx(7_827_735, abs=1)),
        ("imagescope/holes-and-rulers.xml", "#00ff00", pytest.approx(172_538_643, abs=1)),
        ("qupath/prostate-TCGA-EJ-5519-list.json", "Tumor", pytest.approx(3_050_322_309, abs=1)),
        ("imagescope/prostate-TCGA-EJ-5519.xml", "CaP", pytest.approx(3_050_322_309, rel=1e-7)),
        ("qupath/single-feature-ellipse.json", "ellipse", pytest.approx(math.pi * 160.5 * 90, rel=1e-3)),
        (
            "imagescope/script-export-type-is-not-shape.xml",
            "fat",
            pytest.approx(math.pi * 1618 * 3150.8, rel=1e-4),
        ),
        ("imagescope/script-export-type-is-not-shape.xml", "malignant", pytest.approx(53_599_071, abs=1)),
        ("halo/multilayer.annotations", "TP1", 11_066_798 + 2_068_855 + 30_254 + 1_156_765 - 21_208),
    ],
)
def test_files_from_real_tools_have_their_known_areas(real_data, file, name, area):
    assert read_annotations(real_data / "annotations" / file).area_px2()[name] == area


@pytest.mark.parametrize(
    ("file", "names", "left_out"),
    [
        ("imagescope/holes-and-rulers.xml", {"#00ff00"}, 10),
        ("asap/pointset.xml", set(), 1),
        ("asap/spline-polygon-dot.xml", {"malignant", "benign"}, 1),
        ("ndpa/handwritten-mixed.ndpa", {"Tumor"}, 3),
    ],
)
def test_rulers_and_points_have_no_area(real_data, file, names, left_out):
    annotations = read_annotations(real_data / "annotations" / file, mpp=0.5)
    assert (set(annotations.area_px2()), annotations.left_out) == (names, left_out)


@pytest.mark.parametrize(
    "content",
    [imagescope(layer(region(BOW_TIE), name="Tumor")), qupath(feature("Tumor", BOW_TIE)), asap(BOW_TIE)],
)
def test_a_bow_tie_keeps_both_halves(read, content):
    assert read(content).area_px2() == {"Tumor": 5000}


def test_a_stroke_that_loops_twice_has_no_hole(read):
    assert read(asap([*square(0, 0, 100), (0, 0), *square(10, 10, 20), (10, 10)])).area_px2() == {
        "Tumor": 10_000
    }


def test_outlines_of_one_name_that_overlap_or_nest_count_once(read):
    squares = square(0, 0, 100), square(50, 0, 100), square(10, 10, 10)
    assert read(imagescope(layer(*map(region, squares), name="G3"))).area_px2() == {"G3": 15_000}


def test_a_hole_cuts_its_own_layer_and_spares_an_island(read):
    rings = region(square(40, 40, 10)), region(square(20, 20, 60), NegativeROA=1), region(square(0, 0, 100))
    areas = read(imagescope(layer(*rings, name="G3"), layer(region(square(0, 0, 50)), name="G4"))).area_px2()
    assert areas == {"G3": 10_000 - 3600 + 100, "G4": 2500}


def test_a_titled_hole_cuts_its_namesake_if_it_meets_one(read):
    hole = region(square(10, 10, 10), Text="a", NegativeROA=1)
    other = region(square(0, 0, 50), Text="b")
    for left, expected in [(0, {"a": 1500, "b": 2500}), (100, {"a": 1600, "b": 2400})]:
        namesake = region(square(left, 0, 40), Text="a")
        assert read(imagescope(layer(namesake, hole, other))).area_px2() == expected


@pytest.mark.parametrize(
    ("drawn", "area"),
    [
        (region([(0, 0), (40, 20)], Type=2), math.pi * 200),
        (region([(0, 0), (40, 20)], Type="Ellipse"), math.pi * 200),
        (region([(20, 0), (40, 10), (20, 20), (0, 10)], Type=1, GeoShape="Ellipse"), math.pi * 200),
        (region([(40, 20), (0, 0)], Type="Rectangle"), 800),
        (region([(0, 0), ("40,5", 0), (0, 20)], Type=4), 405),
        (region([(0, 0), (40, 20)], Type=4), 0),
        (region([(0, 0), (40, 0), (0, 20)], GeoShape="Points"), 0),
    ],
)
def test_a_region_has_the_area_of_its_shape(read, drawn, area):
    assert sum(read(imagescope(layer(drawn))).area_px2().values()) == pytest.approx(area)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("", {"name": "GP4"}),
        ("GP4", {"name": "Layer 1"}),
        ("GP4", {"name": "Tumor"}),
        ("Tumor", {"name": "GP4"}),
        ("largest focus", {"name": "GP4"}),
        ("", {"attribute": '<Attribute Name="GP4" Value=""/>'}),
        ("", {"name": "Layer 1", "attribute": '<Attribute Name="Description" Value="GP4"/>'}),
        ("", {"attribute": '<Attribute Name="Gleason" Value="4"/>'}),
        ("", {"name": "Layer 1", "colour": 255}),
    ],
)
def test_an_imagescope_class_is_found_wherever_it_was_put(read, text, options):
    content = imagescope(layer(region(square(0, 0, 10), Text=text), **options))
    assert list(read(content, labels={"#FF0000": "G4"}).outlines_um(FRAME)) == [Label.G4]


def test_qupath_files_read_alike_in_old_and_new_forms(read):
    tumour = feature("Tumor", square(0, 0, 100), square(10, 10, 10))
    cell = feature("Tumor", square(200, 0, 5), objectType="cell")
    line = {"type": "Feature", "geometry": {"type": "LineString", "coordinates": square(0, 0, 500)}}
    for content in (json.dumps(tumour), json.dumps([tumour, line]), "\ufeff" + qupath(tumour, cell)):
        assert read(content).area_px2() == {"Tumor": 9900}


def test_a_qupath_colour_is_the_same_packed_or_listed(read):
    for colour in ({"colorRGB": -3670016}, {"color": [200, 0, 0]}):
        content = qupath(feature("", square(0, 0, 10), classification={"name": "A", **colour}))
        assert read(content, labels={"200, 0, 0": "G5"}).meanings() == {"A": [Label.G5]}


def test_an_asap_outline_takes_its_class_from_a_group_above(read):
    groups = '<Group Name="left" PartOfGroup="G4"/><Group Name="G4" PartOfGroup="left"/>'
    assert read(asap(square(0, 0, 10), group="left", groups=groups)).area_px2() == {"G4": 100}


def test_asap_counts_from_the_whole_plane_and_qupath_from_the_scanned_box(read):
    frame = PixelFrame(1000, 800, 0.5, 0.25, origin_px=(5000, 7000))
    for content in (asap(square(5100, 7100, 100)), qupath(feature("Tumor", square(100, 100, 100)))):
        assert read(content).outlines_um(frame)[Label.CANCER].bounds == (50, 25, 100, 50)


def test_ndpa_outlines_are_placed_by_the_slide_beside_them(tmp_path):
    offsets = [(65422, "i", 1, 1_000_000), (65423, "i", 1, -2_000_000)]
    scale = {"resolution": (20_000, 20_000), "resolutionunit": "CENTIMETER"}
    tifffile.imwrite(tmp_path / "a.tif", np.zeros((800, 1000), np.uint8), extratags=offsets, **scale)
    (tmp_path / "a.tif.ndpa").write_text(NDPA)
    annotations = read_annotations(tmp_path / "a.tif.ndpa")
    assert annotations.area_px2() == {"G4": pytest.approx(math.pi * 20**2)}
    assert annotations.outlines_um(FRAME)[Label.G4].centroid.coords[0] == pytest.approx((250 + 100, 200 - 50))


def test_ndpa_outlines_without_a_slide_have_an_area_but_no_place(read):
    assert read(NDPA).describe()["classes"][0]["area_mm2"] == pytest.approx(math.pi * 1e-4)
    assert read(NDPA, mpp=0.25).area_px2() == {"G4": pytest.approx(math.pi * 1600)}
    with pytest.raises(FileError, match="nanometres"):
        read(NDPA).area_px2()
    with pytest.raises(FileError, match="NDPI slide"):
        read(NDPA, mpp=0.25).outlines_um(FRAME)


REFUSALS = [
    ("", "is empty"),
    ("path,label", "no format that glandmap reads"),
    ("<html/>", "starts with <html>"),
    (imagescope(layer(region(BOW_TIE)))[:-20], "cut-off XML"),
    (qupath(feature("G3", BOW_TIE))[:-20], "cut-off JSON"),
    ('<!DOCTYPE a [<!ENTITY b "c">]><Annotations>&b;</Annotations>', "entities"),
    ("<Annotations>" + "<a>" * 100_000, "nested"),
    ("[" * 100_000, "nested"),
    ('{"status": "ok"}', "not GeoJSON"),
    (asap([(0, 0), ("left", 1), (2, 2)]), "'left' where a number belongs"),
    (asap([(0, 0), ("nan", 1), (2, 2)]), "x or y is missing"),
    (qupath(feature("G3", [(0, 0), (1e300, 0), (0, 1)])), "beyond any slide"),
    (asap(np.random.default_rng(0).random((5000, 2))), "crosses itself"),
    (b"\xff\xd8\xff\xe0", "JPEG"),
    (b"\x89PNG\r\n\x1a\n", "damaged"),
]


@pytest.mark.parametrize(("content", "cause"), REFUSALS, ids=[cause for _, cause in REFUSALS])
def test_a_faulty_file_is_refused_with_the_cause(read, content, cause):
    with pytest.raises(FileError, match=f"outlines: .*{cause}"):
        read(content)
