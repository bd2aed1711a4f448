"""Where the pixel size comes from."""

import json

import pytest
import tifffile
from PIL import Image

from glandmap.errors import FileError, UsageError
from glandmap.slides import describe_slide, find_tissue, open_slide
from tests.support.slides import section, write_scn, write_svs, write_tiff

PICTURE = section(200, 320)


def sizes(path, **options):
    with open_slide(path, **options) as slide:
        return slide.frame.mpp_x, slide.frame.mpp_y


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"resolution": (40_000, 20_000), "resolutionunit": "CENTIMETER"}, (0.25, 0.5)),
        ({"resolution": (50_800, 50_800), "resolutionunit": "INCH"}, (0.5, 0.5)),
        ({"resolution": ((1_000_000, 23),) * 2, "resolutionunit": "CENTIMETER"}, (0.23, 0.23)),
        ({"resolution": (2, 2), "imagej": True, "metadata": {"unit": "micron"}}, (0.5, 0.5)),
        ({"ome": True, "metadata": {"PhysicalSizeX": 0.3, "PhysicalSizeY": 0.4}}, (0.3, 0.4)),
        ({"ome": True, "metadata": {"PhysicalSizeX": 250, "PhysicalSizeXUnit": "nm"}}, (0.25, 0.25)),
    ],
)
def test_each_way_of_stating_the_size(tmp_path, options, expected):
    tifffile.imwrite(tmp_path / "a.tif", PICTURE, **options)
    assert sizes(tmp_path / "a.tif") == pytest.approx(expected)


@pytest.mark.parametrize("stated", ["0.23", "0,23"])
def test_magnification_is_ignored(tmp_path, stated):
    assert sizes(write_svs(tmp_path / "20x.svs", PICTURE, stated)) == (0.23, 0.23)


@pytest.mark.parametrize("stated", [None, "0", "-1", "nan", "unknown"])
def test_no_size_is_guessed(tmp_path, stated):
    with pytest.raises(FileError, match=r"a\.svs: .*--mpp"):
        open_slide(write_svs(tmp_path / "a.svs", PICTURE, stated))


@pytest.mark.parametrize("suffix", [".tif", ".png", ".jpg"])
@pytest.mark.parametrize("dpi", [72, 96, 300, 1200])
def test_a_screen_or_print_default_is_unknown(tmp_path, suffix, dpi):
    Image.fromarray(PICTURE).save(path := tmp_path / f"a{suffix}", dpi=(dpi, dpi))
    with pytest.raises(FileError, match="--mpp"):
        open_slide(path)
    assert sizes(path, mpp=0.7) == (0.7, 0.7)


@pytest.mark.parametrize("write", [write_tiff, write_svs, write_scn])
def test_a_given_size_replaces_the_stated_one(tmp_path, write):
    path = write(tmp_path / "a.tif", PICTURE, 0.5)
    assert (sizes(path), sizes(path, mpp=0.25)) == ((0.5, 0.5), (0.25, 0.25))


@pytest.mark.parametrize("mpp", [0, -0.5, float("nan"), float("inf")])
def test_an_impossible_size_is_wrong_usage(tmp_path, mpp):
    with pytest.raises(UsageError, match="mpp"):
        open_slide(write_tiff(tmp_path / "a.tif", PICTURE), mpp=mpp)


def test_areas_follow_unequal_sides(tmp_path):
    with open_slide(write_tiff(tmp_path / "a.tif", section(), (1.0, 2.0))) as slide:
        assert find_tissue(slide).area_mm2() == pytest.approx(0.4 * 0.6, rel=0.01)


def test_a_true_but_coarse_size_is_refused_for_that_reason(tmp_path):
    with open_slide(write_svs(tmp_path / "a.svs", PICTURE, 2.02)) as slide:
        slide.refuse_coarser_than(2)
        with pytest.raises(FileError, match=r"too coarse: 2\.02 µm/px, where 1 or finer"):
            slide.refuse_coarser_than(1)


def test_a_slide_is_described_with_or_without_a_size(tmp_path):
    path = write_svs(tmp_path / "a.svs", section(), None)
    unknown, known = describe_slide(path), json.loads(json.dumps(describe_slide(path, 2)))
    assert list(unknown) == list(known)
    assert (unknown["width_px"], unknown["mpp"], unknown["tissue_mm2"]) == (800, None, None)
    assert "--mpp" in unknown["problem"]
    assert (known["format"], known["mpp_source"], known["problem"]) == ("Aperio SVS", "given", None)
    assert known["tissue_mm2"] == pytest.approx(0.48, rel=0.02)


def test_real_files_without_a_usable_size(real_data):
    for name in ("no-mpp.svs", "72dpi.tif", "biopsy-with-ink.jpeg"):
        with pytest.raises(FileError, match="--mpp"):
            open_slide(real_data / "slides" / name)
    with (
        open_slide(real_data / "slides" / "dicom-coarse") as slide,
        pytest.raises(FileError, match="29 µm/px"),
    ):
        slide.refuse_coarser_than(2)
