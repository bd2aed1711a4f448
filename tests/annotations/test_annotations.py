from types import SimpleNamespace

import numpy as np
import pytest

from glandmap.errors import FileError
from glandmap.labels import Cover, Label
from tests.support.annotations import FRAME, feature, qupath, square


def areas_um2(annotations):
    return {label: area.area for label, area in annotations.outlines_um(FRAME).items()}


def test_unknown_names_stop_only_the_uses_that_need_labels(read):
    content = qupath(*(feature(name, square(0, 0, 20)) for name in ("G3", "gland", "Other")))
    annotations = read(content)
    assert annotations.area_px2() == {"G3": 400, "gland": 400, "Other": 400}
    assert {shape.name: shape.geometry.area for shape in annotations.shapes_um(FRAME)}["gland"] == 100
    with pytest.raises(FileError, match="not understood: 'gland', 'Other'"):
        annotations.outlines_um(FRAME)
    assert areas_um2(read(content, labels={"gland": "ignore", "other": "ignore"})) == {Label.G3: 100}


def test_each_shape_keeps_its_name_label_and_title(read):
    titled = feature("", square(0, 0, 20), classification={"name": "Gleason 3+5"})
    titled["properties"]["name"] = "Lesion 1"
    shapes = read(qupath(titled, feature("odd", square(0, 0, 40)))).shapes_um(FRAME)
    assert [(shape.name, shape.label, shape.title, shape.geometry.area) for shape in shapes] == [
        ("Gleason 3+5", Label.G3_5, "Lesion 1", 100),
        ("odd", None, "", 400),
    ]


@pytest.mark.parametrize(
    ("outer", "inner", "expected"),
    [
        ("G3", "G4", {"G3": 300, "G4": 100}),
        ("benign", "cancer", {"benign": 300, "cancer": 100}),
        ("cancer", "benign", {"cancer": 300, "benign": 100}),
        ("cancer", "G4", {"cancer": 300, "G4": 100}),
        ("G4", "cancer", {"G4": 400}),
        ("G4", "EPE", {"G4": 400, "EPE": 100}),
    ],
)
def test_nested_labels_share_the_area(read, outer, inner, expected):
    features = [feature(outer, square(0, 0, 40)), feature(inner, square(10, 10, 20))]
    assert areas_um2(read(qupath(*features))) == areas_um2(read(qupath(*features[::-1]))) == expected


def test_outlines_are_cut_at_the_edge_and_refused_beyond_it(read):
    assert areas_um2(read(qupath(feature("G3", square(-20, -20, 40))))) == {Label.G3: 100}
    with pytest.raises(FileError, match="'G3', that lies off the slide"):
        areas_um2(read(qupath(feature("G3", square(2000, 0, 40)))))


def test_outlines_must_meet_the_tissue(read):
    tissue = SimpleNamespace(cover=np.full(FRAME.grid_shape(8), Cover.GLASS), mpp=8)
    tissue.cover[:, 10:12] = Cover.TISSUE
    loose_ring, stray = feature("G3", square(0, 0, 400)), feature("G3", square(600, 0, 100))
    read(qupath(loose_ring, stray)).check_on_tissue(FRAME, tissue)
    with pytest.raises(FileError, match=r"miss the tissue \(100%"):
        read(qupath(stray)).check_on_tissue(FRAME, tissue)
