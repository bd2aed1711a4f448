import pytest

from glandmap.labels import Label
from tests.support.annotations import FRAME, asap, feature, imagescope, layer, qupath, region, square

RING = square(0, 0, 100)


def geojson(kind, coordinates, name="Gleason 4"):
    return qupath(feature(name) | {"geometry": {"type": kind, "coordinates": coordinates}})


def ndpa(corners):
    points = "".join(f"<point><x>{500 * x}</x><y>{500 * y}</y></point>" for x, y in corners)
    line = f'<annotation type="freehand"><closed>0</closed><pointlist>{points}</pointlist></annotation>'
    return f"<annotations><ndpviewstate><title>Gleason 4</title>{line}</ndpviewstate></annotations>"


@pytest.fixture(
    params=[
        lambda corners: geojson("LineString", corners),
        lambda corners: geojson("MultiLineString", [corners[1:], corners[:2]]),
        lambda corners: imagescope(layer(region(corners, GeoShape="Line"), name="Gleason 4")),
        lambda corners: imagescope(layer(region(corners, Type="Line"), name="Gleason 4")),
        ndpa,
    ],
    ids=["QuPath", "QuPath in two strokes", "ImageScope", "HALO", "NDPA"],
)
def line(request, read):
    return lambda corners: read(request.param(corners), mpp=0.5)


def areas_px2(annotations):
    return {label: area.area / FRAME.mpp**2 for label, area in annotations.outlines_um(FRAME).items()}


def codes(annotations):
    return [notice.code for notice in annotations.notices()]


@pytest.mark.parametrize(
    "corners",
    [[*RING, (0, 0)], [*RING, (0, 8)], [(-40, 0), *RING[1:], (0, -40)]],
    ids=["exactly", "short of it", "past it"],
)
def test_a_line_that_ends_where_it_began_is_an_area(line, corners):
    annotations = line(corners)
    assert annotations.area_px2() == {"Gleason 4": pytest.approx(10_000)}
    assert (annotations.left_out, annotations.notices()) == (0, [])


def test_an_open_line_is_reported(line):
    annotations = line(RING)
    (notice,) = annotations.describe()["notices"]
    assert (annotations.area_px2(), notice["code"]) == ({}, "open_line")
    assert notice["message"].startswith("outlines has 1 open line or point ('Gleason 4')")


@pytest.mark.parametrize(
    ("content", "reported"),
    [
        (geojson("LineString", RING[:2]), True),
        (geojson("LineString", RING, name=""), True),
        (geojson("Point", RING[0]), True),
        (asap(RING[:2]), True),
        (geojson("LineString", RING[:2], name=""), False),
        (geojson("LineString", RING, name="Margin"), False),
        (geojson("Point", RING[0], name="Landmark"), False),
        (asap(RING[:2], kind="Measurement"), False),
        (imagescope(layer(region(RING[:2], Type=4), name="G4")), False),
    ],
)
def test_rulers_landmarks_and_ignored_lines_need_no_notice(read, content, reported):
    assert codes(read(content, labels={"Margin": "ignore"})) == ["open_line"] * reported


@pytest.mark.parametrize("label", [Label.G4, Label.CANCER, Label.EPE])
@pytest.mark.parametrize(
    ("name", "corners", "left_px2"),
    [
        ("Exclusion", square(10, 10, 50), 7500),
        ("Excluded region", square(10, 10, 50), 7500),
        ("#ff0000", square(80, 10, 40), 9200),
        ("Exclusion", square(-10, -10, 2000), 10_000),
        ("Exclusion", square(5000, 0, 10), 10_000),
        ("Tissue", square(5, 5, 90), 10_000),
    ],
)
def test_an_ignored_outline_is_a_hole_unless_it_only_marks_a_place(read, label, name, corners, left_px2):
    content = qupath(feature(name, corners), feature(label, RING))
    assert areas_px2(read(content, labels={name: "ignore"})) == {label: left_px2}


def test_a_negative_region_in_a_layer_of_its_own_is_reported_or_a_hole(read):
    hole = layer(region(square(10, 10, 50), NegativeROA=1), name="Exclusion")
    content = imagescope(layer(region(RING), name="G3"), hole)
    unexplained, ignored = read(content), read(content, labels={"Exclusion": "ignore"})
    assert (areas_px2(unexplained), codes(unexplained)) == ({"G3": 10_000}, ["stray_negative"])
    assert "1 negative region ('Exclusion')" in unexplained.notices()[0].message
    assert (areas_px2(ignored), codes(ignored)) == ({"G3": 7500}, [])


def test_a_negative_region_in_its_parent_needs_no_notice(read):
    assert not codes(read(imagescope(layer(region(RING), region(square(10, 10, 50), NegativeROA=1)))))
