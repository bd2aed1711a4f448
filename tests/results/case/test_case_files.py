import json
import re
from html import unescape

import numpy as np
import pytest
import SimpleITK as sitk  # noqa: N813

from glandmap.errors import GlandmapError
from glandmap.pipeline.case import map_case
from glandmap.results.case import load_case
from glandmap.tables import read_table
from tests.support.case import OVAL, ellipse, page_of, rows_of, write_section, write_table

# In the lower right of the first two sections, and the upper left of the last. The second is mounted askew.
LARGE, SMALL = ellipse(9, 5, 4, 4), ellipse(-10, -4, 2, 2)
RADIOLOGICAL = {"anterior": "top", "patient_left": "right", "first_section": "apex"}


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sections")
    rows = [
        write_section(folder, "a", [("G4", LARGE)]),
        write_section(folder, "b", [("G3", LARGE)], turn_deg=60, flip=True) | {"rotation": 60, "flip": 1},
        write_section(folder, "c", [("G3", SMALL)], shift_mm=(3, -2)),
    ]
    return write_table(folder, [{"case": "=<b>case</b>", "rotation": 0} | row for row in rows])


@pytest.fixture(scope="module")
def saved(table, tmp_path_factory):
    folder = tmp_path_factory.mktemp("case")
    map_case(table, folder, spacing_mm=4, **RADIOLOGICAL)
    return folder


def shapes(path):
    statistics = sitk.LabelShapeStatisticsImageFilter()
    statistics.Execute(sitk.ReadImage(path))
    return statistics


@pytest.mark.parametrize("name", ["lesions.nii.gz", "lesions.seg.nrrd"])
def test_a_landmark_is_read_back_in_its_place_and_at_its_size(saved, name):
    lesions = shapes(saved / name)
    assert lesions.GetCentroid(1) == pytest.approx((9, 5, 2), abs=0.15)
    assert lesions.GetCentroid(2) == pytest.approx((-10, -4, 8), abs=0.15)
    assert lesions.GetPhysicalSize(1) == pytest.approx(np.pi * 16 * 8, rel=0.01)


@pytest.mark.parametrize(
    ("stated", "lps_mm"), [(("top", "left", "apex"), (-9, 5, 2)), (("right", "bottom", "base"), (5, -9, -2))]
)
def test_volumes_follow_the_stated_left_and_right(table, tmp_path, stated, lps_mm):
    result = map_case(table, tmp_path, spacing_mm=4, **dict(zip(RADIOLOGICAL, stated, strict=True)))
    for name in ("lesions.nii.gz", "lesions.seg.nrrd"):
        assert shapes(tmp_path / name).GetCentroid(1) == pytest.approx(lps_mm, abs=0.15)
    assert result.lesions[0].side == ("left" if lps_mm[0] > 0 else "right")


def test_every_volume_shows_the_same_anatomy(saved):
    def at(name, *lps_mm):
        image = sitk.ReadImage(saved / f"{name}.nii.gz")
        return [image[image.TransformPhysicalPointToIndex(point)] for point in lps_mm]

    places = (9, 5, 0), (9, 5, 4), (-18, 0, 4), (0, 15, 4)
    assert at("labels", *places) == [4, 3, 1, 0]
    assert at("probability", *places) == [1, 1, 0, 0]
    assert [100 < grey < 200 for grey in at("histology", *places)] == [True, True, True, False]


def test_a_mixed_label_has_its_commoner_pattern_and_ungraded_cancer_has_none(tmp_path):
    row = write_section(tmp_path, "s", [("G4+3", LARGE), ("cancer", SMALL)])
    map_case(write_table(tmp_path, [row]), tmp_path, spacing_mm=4)
    assert shapes(tmp_path / "labels.nii.gz").GetLabels() == (1, 2, 4)


def test_segments_are_named(saved):
    image = sitk.ReadImage(saved / "lesions.seg.nrrd")
    names = [image.GetMetaData(f"Segment{index}_Name") for index in range(3)]
    assert names == ["Lesion 1 (Gleason 4+3)", "Lesion 2 (Gleason 3+3)", "Rest of the gland"]
    values = [int(image.GetMetaData(f"Segment{index}_LabelValue")) for index in range(3)]
    places = (9, 5, 0), (-10, -4, 8), (-18, 0, 4)
    assert [image[image.TransformPhysicalPointToIndex(place)] for place in places] == values


def rapsodi_entries(folder):
    slices = json.loads((folder / "rapsodi" / "pathology.json").read_text())
    return [slices[key] for key in sorted(slices)]


def as_rapsodi_poses(entry, region):
    """Return the mm of a mask's pixels once it is flipped and turned as those tools do, in its own frame."""
    mask = sitk.ReadImage(entry["regions"][region]["filename"])
    pixels = sitk.GetArrayFromImage(mask)[:, :: -1 if entry["transform"]["flip"] else 1]
    flipped = sitk.GetImageFromArray(pixels)
    turn = sitk.AffineTransform(2)
    turn.Rotate(0, 1, np.radians(entry["transform"]["rotation_angle"]))
    turn.SetCenter(np.divide(mask.GetSize(), 2))
    return (
        np.argwhere(sitk.GetArrayFromImage(sitk.Resample(flipped, turn)) > 127)[:, ::-1] * mask.GetSpacing()
    )


def test_rapsodis_pictures_state_their_pixel_size_and_match_their_masks(saved):
    entry = rapsodi_entries(saved)[1]
    picture, gland = (sitk.ReadImage(each["filename"]) for each in (entry, entry["regions"]["region00"]))
    assert (picture.GetNumberOfComponentsPerPixel(), picture.GetSize()) == (3, gland.GetSize())
    assert picture.GetSpacing() == pytest.approx([entry["resolution_x_um"] / 1000] * 2)
    is_stained = sitk.GetArrayFromImage(picture)[..., 1] < 215
    assert (is_stained == (sitk.GetArrayFromImage(gland) == 255)).mean() > 0.98


@pytest.mark.parametrize(
    ("stated", "large_lp_mm", "order"),
    [
        (("top", "right", "apex"), (9, 5), [1, 2, 3]),
        (("top", "left", "base"), (-9, 5), [3, 2, 1]),
        (("right", "bottom", "apex"), (5, -9), [1, 2, 3]),
        (("left", "bottom", "base"), (5, 9), [3, 2, 1]),
    ],
)
def test_rapsodi_gets_sections_as_an_axial_scan_shows_them(table, tmp_path, stated, large_lp_mm, order):
    map_case(table, tmp_path, spacing_mm=4, **dict(zip(RADIOLOGICAL, stated, strict=True)))
    entries = rapsodi_entries(tmp_path)
    assert [entry["section"] for entry in entries] == order
    assert [entry["slice_number"] for entry in entries] == [1, 2, 3]
    for entry in entries:
        gland, cancer = (as_rapsodi_poses(entry, region) for region in ("region00", "region01"))
        assert len(gland) == pytest.approx(OVAL.area / entry["resolution_x_um"] ** 2, rel=0.02)
        if entry["section"] < 3:
            assert cancer.mean(axis=0) - gland.mean(axis=0) == pytest.approx(large_lp_mm, abs=0.2)


@pytest.mark.parametrize(
    ("listed", "sections"),
    [("a - b c", [1, 1, 3, 4]), ("- a b -", [2, 2, 3, 3]), ("a - - - c", [1, 1, 1, 5, 5])],
)
def test_rapsodi_has_a_slice_for_each_place_in_the_stack(tmp_path, listed, sections):
    rows = [{"path": "NA"} if name == "-" else write_section(tmp_path, name) for name in listed.split()]
    map_case(write_table(tmp_path, rows), tmp_path / "out", spacing_mm=4)
    entries = rapsodi_entries(tmp_path / "out")
    assert [(entry["slice_number"], entry["section"]) for entry in entries] == list(enumerate(sections, 1))
    assert [entry["assumed"] for entry in entries] == [name == "-" for name in listed.split()]


def test_the_report_is_self_contained_and_keeps_names_as_text(saved):
    page = (saved / "report.html").read_text(encoding="utf-8")
    assert all(source.startswith("data:") for source in re.findall(r'src="(.{5})', page))
    assert "<b>case" not in page
    text = unescape(re.sub(r"<[^>]+>", " ", page))
    for words in ("=<b>case</b>", "0.45 cc", "4+3 = 7", "Left, posterior", "Not assessed", "from\noutlines"):
        assert words in text
    assert (saved / "lesions.csv").read_text(encoding="utf-8").splitlines()[1].startswith("'=")


def test_the_csv_and_the_json_agree(saved):
    rows, result = read_table(saved / "lesions.csv"), load_case(saved / "case.json")
    assert [row.number("volume_cc") for row in rows] == [lesion.volume_cc for lesion in result.lesions]
    assert [(row.text("gleason_score"), row.flag("index")) for row in rows] == [("4+3", True), ("3+3", False)]


def test_a_segmentation_edited_in_place_is_kept(table, tmp_path):
    map_case(table, tmp_path, spacing_mm=4)
    (tmp_path / "lesions.seg.nrrd").write_text("an hour's work")
    map_case(table, tmp_path, spacing_mm=4)
    assert [path.read_text() for path in tmp_path.glob("*kept*")] == ["an hour's work"]


def write_contour(path, cylinders):
    """Write a mask on another grid, with x reversed. A cylinder is x, y, radius, first z and last z."""
    z, y, x = np.mgrid[-9:30:2, -20:20:0.25, 20:-20:-0.25]
    inside = [(np.hypot(x - cx, y - cy) <= r) & (z > low) & (z < high) for cx, cy, r, low, high in cylinders]
    image = sitk.GetImageFromArray(np.any([np.zeros_like(z), *inside], axis=0).astype(np.uint8))
    image.SetSpacing((0.25, 0.25, 2))
    image.SetOrigin((20, -20, -9))
    image.SetDirection((-1, 0, 0, 0, 1, 0, 0, 0, 1))
    sitk.WriteImage(image, path)
    return path


def test_a_contour_gives_dice_hits_and_the_margin_of_concentric_cylinders(table, tmp_path):
    # The second cylinder touches no lesion, and half of it lies past the last section.
    mask = write_contour(tmp_path / "mri.nii.gz", [(9, 5, 2, -2, 6), (0, -9, 2, 6, 14)])
    found = map_case(table, tmp_path, spacing_mm=4, compare=mask, **RADIOLOGICAL).comparison
    assert found.dice == pytest.approx(2 * 32 / (32 + 32 + 128 + 16), abs=0.015)
    assert (found.hits, found.misses, found.false_contours) == (1, 1, 1)
    assert found.lesions[0].covered_percent == pytest.approx(25, abs=2)
    assert found.lesions[0].margin_95_mm == pytest.approx(4 * 0.95**0.5 - 2, abs=0.15)
    listed = rows_of(page_of(tmp_path), "Against the imaging contour")
    assert [row[:2] for row in listed] == [["1", "Hit"], ["2", "Missed"]]
    assert [row.flag("hit") for row in read_table(tmp_path / "lesions.csv")] == [True, False]


def test_an_empty_contour_misses_every_lesion(table, tmp_path):
    found = map_case(
        table, tmp_path, spacing_mm=4, compare=write_contour(tmp_path / "mri.nii", [])
    ).comparison
    assert (found.dice, found.misses, found.lesions[0].margin_95_mm) == (0, 2, None)


def test_contours_that_cannot_be_compared_are_refused(table, saved, tmp_path):
    (tmp_path / "cut.nii.gz").write_bytes((saved / "labels.nii.gz").read_bytes()[:900])
    causes = {
        write_contour(tmp_path / "far.nii", [(0, 0, 2, 20, 28)]): "lies outside the case",
        saved / "histology.nii.gz": "not a mask",
        tmp_path / "cut.nii.gz": "cannot be read",
        table: "cannot be read",
    }
    for mask, cause in causes.items():
        with pytest.raises(GlandmapError, match=cause):
            map_case(table, tmp_path / "out", spacing_mm=4, compare=mask)
