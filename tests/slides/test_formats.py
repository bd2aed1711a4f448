"""Every format gives the same pixels."""

import shutil
import subprocess
import sys

import cv2
import imagecodecs
import numpy as np
import openslide
import pytest
import tifffile
from PIL import Image, ImageCms

from glandmap.errors import FileError
from glandmap.slides import describe_slide, open_slide
from tests.support.slides import drop_tile, reduced, section, whole, write_scn, write_svs, write_tiff

PICTURE = section(600, 840)
PLANES = PICTURE.transpose(2, 0, 1)


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (PICTURE, {"tile": (128, 256)}),
        (PICTURE, {"tile": (64, 64), "compression": "lzw", "predictor": True, "bigtiff": True}),
        (PICTURE, {"tile": (256, 256), "compression": "jpeg2000", "compressionargs": {"reversible": True}}),
        (PICTURE, {"tile": (256, 256), "compression": "zstd"}),
        (PICTURE, {}),
        (PICTURE, {"rowsperstrip": 7}),
        (PICTURE, {"rowsperstrip": 7, "compression": "packbits"}),
        (PICTURE, {"rowsperstrip": 600, "compression": "zlib"}),
        (PLANES, {"planarconfig": "separate", "tile": (128, 128), "compression": "zlib"}),
        (PLANES, {"planarconfig": "separate", "rowsperstrip": 50}),
        (PICTURE * np.uint16(257), {"byteorder": ">"}),
        (PICTURE * np.uint16(4), {"compression": "lzw", "predictor": True, "rowsperstrip": 70}),
        (PICTURE * np.uint16(16), {}),
        (PICTURE / np.float32(255), {"compression": "zlib"}),
        (np.dstack([PICTURE, np.full((600, 840), 255, np.uint8)]), {"extrasamples": ["unassalpha"]}),
        (np.dstack([PICTURE, np.zeros((600, 840), np.uint8)]), {"extrasamples": ["unspecified"]}),
    ],
)
def test_lossless_tiffs_are_read_exactly(tmp_path, data, options):
    tifffile.imwrite(tmp_path / "a.tif", data, photometric="rgb", **options)
    assert np.array_equal(whole(tmp_path / "a.tif"), PICTURE)


@pytest.mark.parametrize(
    ("axes", "options"),
    [
        ("YXS", {"photometric": "rgb"}),
        ("SYX", {"photometric": "rgb", "planarconfig": "separate"}),
        ("CYX", {"photometric": "minisblack"}),
    ],
)
def test_ome_tiff_keeps_its_colours_and_levels(tmp_path, axes, options):
    path = tmp_path / "a.ome.tif"
    full, small = (
        rgb if axes == "YXS" else rgb.transpose(2, 0, 1) for rgb in (PICTURE, 255 - reduced(PICTURE, 4))
    )
    with tifffile.TiffWriter(path, ome=True) as tiff:
        tiff.write(full, subifds=1, tile=(128, 128), metadata={"axes": axes}, **options)
        tiff.write(small, subfiletype=1, tile=(128, 128), **options)
    assert np.array_equal(whole(path), PICTURE)
    assert np.array_equal(whole(path, 2), 255 - reduced(PICTURE, 4))


def test_many_channels_are_refused_as_fluorescence(tmp_path):
    tifffile.imwrite(tmp_path / "a.ome.tif", np.zeros((5, 64, 64), np.uint16), metadata={"axes": "CYX"})
    with pytest.raises(FileError, match="5 channels, as fluorescence"):
        open_slide(tmp_path / "a.ome.tif", mpp=0.5)


@pytest.mark.parametrize("colours", ["YCBCR", "RGB"])
def test_jpeg_tiles_match_openslide(tmp_path, colours):
    options = {"compressionargs": {"outcolorspace": colours}, "subsampling": (1, 1)}
    path = write_svs(tmp_path / "a.svs", PICTURE, **options)
    with openslide.OpenSlide(path) as peer:
        expected = np.asarray(peer.read_region((0, 0), 0, peer.dimensions))[..., :3]
    assert np.abs(whole(path).astype(int) - expected).max() <= 1


def test_jpeg_strips_are_read(tmp_path):
    Image.fromarray(PICTURE).save(tmp_path / "a.tif", compression="jpeg", quality=95)
    assert np.abs(whole(tmp_path / "a.tif").astype(int) - PICTURE).mean() < 2


@pytest.mark.parametrize("factor", [1, 2, 8])
def test_aperio_jpeg_2000_in_ycbcr_is_converted(tmp_path, factor):
    colour = (200, 110, 170)
    tile = cv2.cvtColor(np.full((256, 256, 3), colour, np.uint8), cv2.COLOR_RGB2YCrCb)[..., [0, 2, 1]]
    data = imagecodecs.jpeg2k_encode(np.ascontiguousarray(tile), codecformat="j2k", mct=False, resolutions=3)
    options = {"shape": tile.shape, "dtype": np.uint8, "tile": (256, 256), "description": "Aperio Image"}
    tifffile.imwrite(tmp_path / "a.svs", iter([data]), compression=33003, metadata=None, **options)
    assert np.abs(whole(tmp_path / "a.svs", 0.5 * factor).astype(int) - colour).max() <= 1


@pytest.mark.parametrize("compression", ["jpeg", "jpeg2000"])
@pytest.mark.parametrize("factor", [2, 4, 8, 16])
def test_decoding_at_reduced_scale_is_close_to_the_area_mean(tmp_path, compression, factor):
    smooth = cv2.GaussianBlur(PICTURE, (0, 0), 6)[:592, :832]
    path = write_svs(tmp_path / "a.svs", smooth, factors=(1,), compression=compression)
    assert np.abs(whole(path, 0.5 * factor).astype(int) - reduced(smooth, factor)).mean() < 1.5


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("mode", ["RGB", "RGBA", "P", "L", "LA", "1"])
def test_plain_pictures_match_pillow(tmp_path, suffix, mode):
    image = Image.fromarray(PICTURE).convert(mode)
    image.save(path := tmp_path / f"a{suffix}")
    assert np.array_equal(whole(path), np.asarray(image.convert("RGB")))


@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_transparent_pixels_are_white(tmp_path, suffix):
    Image.fromarray(np.uint8([[(0, 0, 0, 0), (0, 100, 200, 51)]])).save(path := tmp_path / f"a{suffix}")
    assert whole(path).tolist() == [[[255, 255, 255], [204, 224, 244]]]


def test_sixteen_bit_png_is_read(tmp_path):
    cv2.imwrite(str(tmp_path / "a.png"), PICTURE[..., ::-1] * np.uint16(257))
    assert np.array_equal(whole(tmp_path / "a.png"), PICTURE)


def test_the_content_decides_the_format_not_the_name(tmp_path):
    Image.fromarray(PICTURE).save(tmp_path / "é a.svs", format="PNG")
    assert np.array_equal(whole(tmp_path / "é a.svs"), PICTURE)


@pytest.mark.parametrize("name", ["a.bmp", "a.jp2", "a.j2k", "a.webp"])
def test_other_plain_pictures_are_read(tmp_path, name):
    Image.fromarray(PICTURE).save(tmp_path / name, lossless=True)
    assert np.array_equal(whole(tmp_path / name), PICTURE)


@pytest.mark.parametrize("name", ["a.ndpi", "a.scn", "a.mrxs", "a.czi", "a.kfb"])
@pytest.mark.parametrize("write", [write_tiff, write_svs])
def test_a_tiff_is_read_under_a_scanners_ending(tmp_path, name, write):
    path = write(tmp_path / "a.tif", PICTURE, compression="zlib").rename(tmp_path / name)
    assert np.array_equal(whole(path), PICTURE)


def test_a_qptiff_is_read_without_its_thumbnail_and_label(tmp_path):
    pages = [
        ("FullResolution", PICTURE, {"tile": (256, 256)}),
        ("Thumbnail", reduced(PICTURE, 6), {}),
        ("ReducedResolution", reduced(PICTURE, 2), {"tile": (256, 256), "subfiletype": 1}),
        ("Overview", np.zeros((500, 200, 3), np.uint8), {}),
        ("Label", np.zeros((90, 90, 3), np.uint8), {}),
    ]
    common = {"software": "PerkinElmer-QPI", "resolution": (2e4, 2e4), "resolutionunit": 3, "metadata": None}
    with tifffile.TiffWriter(path := tmp_path / "a.qptiff") as tiff:
        for kind, rgb, options in pages:
            root = "PerkinElmer-QPI-ImageDescription"
            tiff.write(
                rgb, description=f"<{root}><ImageType>{kind}</ImageType></{root}>", **common, **options
            )
    facts = describe_slide(path)
    assert (facts["format"], facts["mpp"], len(facts["scenes"]), facts["notices"]) == ("QPTIFF", 0.5, 1, [])
    assert [level["width_px"] for level in facts["levels"]] == [840, 420]
    assert np.array_equal(whole(path), PICTURE)


def test_an_icc_profile_changes_nothing(tmp_path):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("LAB")).tobytes()
    assert np.array_equal(whole(write_tiff(tmp_path / "a.tif", PICTURE, iccprofile=profile)), PICTURE)


def test_an_absent_tile_is_white_and_not_unreadable(tmp_path):
    expected = PICTURE.copy()
    expected[256:512, 256:512] = 255
    assert np.array_equal(whole(drop_tile(write_tiff(tmp_path / "a.tif", PICTURE), 5)), expected)


def test_positions_count_from_the_scanned_box(tmp_path):
    with open_slide(write_scn(tmp_path / "a.scn", PICTURE, origin_px=(1000, 600))) as slide:
        assert (slide.frame.origin_px, slide.frame.width_px, slide.frame.height_px) == ((1000, 600), 840, 600)
        assert np.array_equal(slide.read(slide.frame.bounds, 0.5).rgb, PICTURE)
        assert np.array_equal(slide.read(slide.frame.bounds, 2).rgb, reduced(PICTURE, 4))


def test_labels_and_names_reach_no_description(tmp_path):
    facts = describe_slide(write_svs(tmp_path / "a.svs", PICTURE, note="Filename = Jane Roe|User = jroe"))
    assert [level["width_px"] for level in facts["levels"]] == [840, 210]
    assert "roe" not in str(facts).lower()


def test_an_aperio_slide_loads_no_heavy_library(tmp_path):
    code = (
        "import sys; from glandmap import slides; slides.find_tissue(slides.open_slide(sys.argv[1]));"
        "print(*{'openslide', 'scipy', 'PIL', 'numba', 'skimage'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", code, write_svs(tmp_path / "a.svs", PICTURE)]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip() == ""


@pytest.mark.parametrize(
    ("name", "mean_rgb"),
    [
        ("skin.svs", (214.0, 194.8, 207.9)),
        ("biopsy.tiff", (242.8, 225.7, 232.9)),
        ("no-mpp.svs", (217.7, 158.6, 188.5)),
        ("all-tissue.ome.tif", (144.4, 123.6, 179.7)),
    ],
)
@pytest.mark.parametrize("mpp", [0.5, 1, 4])
def test_real_slides_have_their_known_colour(real_data, name, mean_rgb, mpp):
    assert whole(real_data / "slides" / name, mpp).mean(axis=(0, 1)) == pytest.approx(mean_rgb, abs=1)


def test_a_dicom_slide_opens_as_a_file_or_a_folder(real_data, tmp_path):
    folder = real_data / "slides" / "dicom-coarse"
    assert np.array_equal(whole(folder), whole(folder / "slide.dcm"))
    for name in ("dicom-coarse", "dicom-tiny"):
        shutil.copy(real_data / "slides" / name / "slide.dcm", tmp_path / f"{name}.dcm")
    with pytest.raises(FileError, match="more than one DICOM slide"):
        open_slide(tmp_path)
