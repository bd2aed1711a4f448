"""Colours and brightness are read as the writing program meant them, whatever its tags say."""

import io
import shutil
import subprocess

import cv2
import imagecodecs
import numpy as np
import openslide
import pytest
import tifffile
from PIL import Image

import glandmap
from glandmap.errors import FileError
from glandmap.slides import open_slide
from tests.support.slides import reduced, section, stained, whole, write_tiff

SIDE_PX = 256
BIO_FORMATS = "OME Bio-Formats 7.3.1"
PICTURES = {
    "glass and tissue": section(2 * SIDE_PX, 2 * SIDE_PX),
    "tissue alone": stained(2 * SIDE_PX, 2 * SIDE_PX),
    "dim": (section(2 * SIDE_PX, 2 * SIDE_PX) * 0.65).astype(np.uint8),
    "glass alone": np.full((2 * SIDE_PX, 2 * SIDE_PX, 3), 243, np.uint8),
}
PICTURE = PICTURES["glass and tissue"]


def ycbcr(rgb):
    return np.asarray(Image.fromarray(rgb).convert("YCbCr"))


def jpeg_2000(samples, *, mct=False):
    return imagecodecs.jpeg2k_encode(samples, codecformat="j2k", mct=mct, reversible=True)


def jpeg(samples, *, subsampling=0, ids=b"\1\2\3", jfif=False):
    """Return a stream that holds these samples unconverted, and says of them only what is asked."""
    file = io.BytesIO()
    image = Image.frombytes("YCbCr", samples.shape[1::-1], samples.tobytes())
    image.save(file, "JPEG", quality=95, subsampling=subsampling)
    stream = bytearray(file.getvalue())
    frame, scan = stream.index(b"\xff\xc0\x00\x11"), stream.index(b"\xff\xda\x00\x0c")
    stream[frame + 10 : frame + 19 : 3] = stream[scan + 5 : scan + 11 : 2] = ids
    return bytes(stream if jfif else stream[:2] + stream[20:])


def grey_jpeg(plane):
    return imagecodecs.jpeg8_encode(np.ascontiguousarray(plane), 95)


def write_coded(path, samples, encode, compression, photometric, *, planar=False, **options):
    """Write tiles that are coded by `encode`, under tags that may not fit them."""
    corners = [(top, left) for top in (0, SIDE_PX) for left in (0, SIDE_PX)]
    tiles = [
        encode(np.ascontiguousarray(plane[top : top + SIDE_PX, left : left + SIDE_PX]))
        for plane in (samples.transpose(2, 0, 1) if planar else [samples])
        for top, left in corners
    ]
    layout = {"shape": (3, *samples.shape[:2]), "planarconfig": 2} if planar else {"shape": samples.shape}
    options |= {"dtype": np.uint8, "tile": (SIDE_PX, SIDE_PX), "photometric": "rgb", "metadata": None}
    tifffile.imwrite(path, iter(tiles), compression="zlib", **layout, **options)
    with tifffile.TiffFile(path, mode="r+b") as tiff:
        tiff.pages[0].tags["Compression"].overwrite(compression)
        tiff.pages[0].tags["PhotometricInterpretation"].overwrite({"rgb": 2, "ycbcr": 6}[photometric])
    return path


def assert_reads_as(path, rgb, tolerance=1.5):
    """Blocks of 16 pixels are compared, which lossy codecs keep well, at full and at reduced scale."""
    for factor in (1, 2, 4):
        read = reduced(whole(path, 0.5 * factor), 16 // factor)
        assert np.abs(read.astype(int) - reduced(rgb, 16)).mean() < tolerance


WRITERS = {
    "Aperio 33003": (ycbcr, jpeg_2000, 33003, "rgb", {"description": "Aperio Image Library"}),
    "Aperio 33005": (np.copy, lambda tile: jpeg_2000(tile, mct=True), 33005, "rgb", {}),
    "Bio-Formats 33003": (np.copy, jpeg_2000, 33003, "rgb", {"software": BIO_FORMATS}),
    "Bio-Formats 33004": (np.copy, jpeg_2000, 33004, "rgb", {"software": BIO_FORMATS}),
    "RGB as Aperio 33003": (np.copy, jpeg_2000, 33003, "rgb", {"description": "Aperio Image Library"}),
    "RGB as 33003 with MCT": (np.copy, lambda tile: jpeg_2000(tile, mct=True), 33003, "rgb", {}),
    "libvips 33004": (ycbcr, lambda tile: jpeg_2000(tile, mct=True), 33004, "rgb", {}),
    "34712 tagged YCbCr": (ycbcr, jpeg_2000, 34712, "ycbcr", {}),
    "34712 with MCT tagged YCbCr": (np.copy, lambda tile: jpeg_2000(tile, mct=True), 34712, "ycbcr", {}),
    "Aperio JPEG": (np.copy, lambda tile: jpeg(tile, ids=b"\0\1\2"), 7, "rgb", {}),
    "Aperio JPEG tagged YCbCr": (np.copy, lambda tile: jpeg(tile, ids=b"\0\1\2"), 7, "ycbcr", {}),
    "named RGB tagged YCbCr": (np.copy, lambda tile: jpeg(tile, ids=b"RGB"), 7, "ycbcr", {}),
    "RGB in JFIF": (np.copy, lambda tile: jpeg(tile, jfif=True), 7, "rgb", {}),
    "RGB with numbered samples": (np.copy, jpeg, 7, "rgb", {}),
    "YCbCr tagged RGB": (ycbcr, jpeg, 7, "rgb", {}),
    "JFIF tagged RGB": (ycbcr, lambda tile: jpeg(tile, jfif=True), 7, "rgb", {}),
    "subsampled tagged RGB": (ycbcr, lambda tile: jpeg(tile, subsampling=2), 7, "rgb", {}),
    "YCbCr": (ycbcr, jpeg, 7, "ycbcr", {}),
    "Bio-Formats planes": (np.copy, grey_jpeg, 7, "ycbcr", {"planar": True, "software": BIO_FORMATS}),
    "RGB planes tagged YCbCr": (np.copy, grey_jpeg, 7, "ycbcr", {"planar": True}),
    "YCbCr planes": (ycbcr, grey_jpeg, 7, "ycbcr", {"planar": True}),
    "RGB planes": (np.copy, grey_jpeg, 7, "rgb", {"planar": True}),
}


@pytest.mark.parametrize("picture", PICTURES)
@pytest.mark.parametrize("writer", WRITERS)
def test_tiles_have_the_colours_that_were_written(tmp_path, writer, picture):
    convert, encode, compression, photometric, options = WRITERS[writer]
    rgb = PICTURES[picture]
    path = write_coded(tmp_path / "a.tif", convert(rgb), encode, compression, photometric, **options)
    assert_reads_as(path, rgb, 2.5)


@pytest.mark.skipif(not shutil.which("vips"), reason="libvips is absent")
@pytest.mark.parametrize("options", ["jpeg", "jpeg,Q=95", "jpeg,rgbjpeg", "jp2k", "jp2k,rgbjpeg", "webp"])
@pytest.mark.parametrize("picture", ["glass and tissue", "glass alone"])
def test_pyramids_from_libvips_have_their_colours_at_every_level(tmp_path, options, picture):
    rgb = PICTURES[picture]
    Image.fromarray(rgb).save(tmp_path / "a.png")
    target = f"{tmp_path / 'a.tif'}[tile,pyramid,compression={options}]"
    subprocess.run(["vips", "copy", tmp_path / "a.png", target], check=True)
    assert_reads_as(tmp_path / "a.tif", rgb, 2.5)


@pytest.mark.parametrize("name", ["bioformats-jpeg2000.ome.tif", "ycbcr-tagged-rgb.tif", "vips-default.tif"])
def test_the_biopsy_keeps_its_colours_through_other_programs(real_data, name):
    with (
        open_slide(real_data / "slides/biopsy.tiff") as slide,
        open_slide(real_data / "faults" / name) as copy,
    ):
        for mpp in (8, 1):
            expected, read = (each.read(slide.frame.bounds, mpp).rgb for each in (slide, copy))
            assert cv2.mean(read) == pytest.approx(cv2.mean(expected), abs=1.5)
    assert np.abs(read.astype(int) - expected).mean() < 3


@pytest.mark.parametrize("name", ["bioformats-jpeg2000.ome.tif", "ycbcr-tagged-rgb.tif", "vips-default.tif"])
def test_the_biopsy_keeps_its_result_through_other_programs(real_data, name):
    expected, found = (
        glandmap.map_slide(real_data / path) for path in ("slides/biopsy.tiff", f"faults/{name}")
    )
    assert found.cancer_mm2 == pytest.approx(expected.cancer_mm2, rel=0.1)
    assert found.tissue_mm2 == pytest.approx(expected.tissue_mm2, rel=0.02)


@pytest.mark.parametrize("factor", [2, 4])
def test_lossless_jpeg_2000_is_reduced_as_sharply_as_an_area_mean(tmp_path, factor):
    rgb = cv2.resize(stained(256, 256), None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC)
    path = write_coded(tmp_path / "a.tif", rgb, jpeg_2000, 33003, "rgb", software=BIO_FORMATS)
    read, mean = (cv2.Laplacian(each, cv2.CV_32F) for each in (whole(path, factor / 2), reduced(rgb, factor)))
    assert read.std() == pytest.approx(mean.std(), rel=0.15)


def test_a_level_with_subsampled_colour_gives_way_to_the_next_finer(tmp_path):
    rgb = PICTURES["tissue alone"]
    path = write_tiff(tmp_path / "a.tif", rgb, factors=(1, 2), compression="jpeg", subsampling=(2, 2))
    errors = (
        np.abs(each.astype(int) - reduced(rgb, 2)).mean()
        for each in (whole(path, 1), tifffile.imread(path, key=1))
    )
    assert next(errors) < 0.7 * next(errors)


def test_grey_jpeg_planes_from_bfconvert_are_the_slides_pixels(real_data):
    read, skin = whole(real_data / "faults/bfconvert-jpeg.ome.tif"), whole(real_data / "slides/skin.svs")
    assert cv2.matchTemplate(skin, read, cv2.TM_SQDIFF).min() / read.size < 3**2


def test_real_aperio_ycbcr_matches_openslide(real_data):
    path = real_data / "slides/sparse-ihc.svs"
    with openslide.OpenSlide(path) as peer, open_slide(path, mpp=1) as slide:
        region = slide.frame.bounds.grown(-4600)
        read = slide.read(region, 1).rgb
        expected = np.asarray(peer.read_region((4600, 4600), 0, read.shape[1::-1]))
    assert expected[..., 3].any()
    assert np.abs(read.astype(int) - expected[..., :3])[expected[..., 3] > 0].mean() < 1


@pytest.mark.parametrize("options", [{}, {"compression": "zlib", "tile": (128, 128)}])
@pytest.mark.parametrize(
    ("dtype", "scale"),
    [
        *((dtype, 1) for dtype in ("f2", "f4", "f8", "i2", "i4", "u4", "i8")),
        *((dtype, 257) for dtype in ("f4", "i4", "u4")),
        ("f4", 4095 / 255),
        ("f8", 1 / 255),
        ("i2", 128),
        ("u4", 0x01010101),
    ],
)
def test_any_type_and_range_reads_as_the_same_bytes(tmp_path, dtype, scale, options):
    samples = (PICTURE * np.float64(scale)).astype(dtype)
    tifffile.imwrite(tmp_path / "a.tif", samples, photometric="rgb", **options)
    assert np.array_equal(whole(tmp_path / "a.tif"), PICTURE)


@pytest.mark.parametrize("white", [1, 255])
def test_floats_that_overshoot_or_are_missing_are_white(tmp_path, white):
    samples, expected = PICTURE * np.float32(white / 255), PICTURE.copy()
    samples[:20], samples[20:40], expected[:40] = 1.1 * white, np.nan, 255
    tifffile.imwrite(tmp_path / "a.tif", samples, photometric="rgb")
    assert np.array_equal(whole(tmp_path / "a.tif"), expected)


def test_a_black_border_does_not_hide_the_range_of_one_long_strip(tmp_path):
    rgb = np.vstack([np.zeros((800, 512, 3), np.uint8), PICTURE])
    tifffile.imwrite(tmp_path / "a.tif", rgb.astype(np.float32), photometric="rgb", rowsperstrip=len(rgb))
    assert np.array_equal(whole(tmp_path / "a.tif"), rgb)


def test_standardised_values_are_refused(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", (PICTURE - np.float32(200)) / 50, photometric="rgb")
    with pytest.raises(FileError, match="negative values"):
        open_slide(tmp_path / "a.tif", mpp=1)


@pytest.mark.parametrize("scale", [1, 16])
def test_a_png_that_uses_few_of_its_sixteen_bits_is_not_black(tmp_path, scale):
    cv2.imwrite(str(tmp_path / "a.png"), PICTURE[..., ::-1] * np.uint16(scale))
    assert np.array_equal(whole(tmp_path / "a.png"), PICTURE)
