"""Bad files get one clear line, and bad tiles cost only their own area."""

import contextlib

import numpy as np
import pytest
import tifffile
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image

from glandmap.errors import FileError
from glandmap.labels import Cover
from glandmap.slides import find_tissue, open_slide, write_ome_pyramid
from tests.support.slides import damage_tile, section, stained, write_scn, write_svs, write_tiff

PICTURE = stained(1024, 1024)
WRITERS = {
    "a.svs": write_svs,
    "a.tif": write_tiff,
    "strips.tif": lambda path, rgb: write_tiff(path, rgb, tile=None, compression="lzw"),
    "a.ome.tif": lambda path, rgb: write_ome_pyramid(path, rgb, 0.5),
    "a.scn": write_scn,
    "a.png": lambda path, rgb: Image.fromarray(rgb).save(path),
    "a.jpg": lambda path, rgb: Image.fromarray(rgb).save(path),
}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        (b"", "is empty"),
        (b"some words", "not a slide"),
        (b"II*\0\xff\xff", "cut off"),
    ],
)
def test_what_is_no_image_is_named_with_the_cause(tmp_path, capfd, content, cause):
    if content is not None:
        (tmp_path / "a.svs").write_bytes(content)
    with pytest.raises(FileError, match=rf"a\.svs: .*{cause}"):
        open_slide(tmp_path / "a.svs")
    assert capfd.readouterr().err == ""


def test_a_folder_or_index_without_its_data_is_explained(tmp_path):
    Image.fromarray(PICTURE).save(tmp_path / "a.mrxs", format="JPEG")
    with pytest.raises(FileError, match="needs its folder"):
        open_slide(tmp_path / "a.mrxs", mpp=0.5)
    with pytest.raises(FileError, match="holds no DICOM slide"):
        open_slide(tmp_path)


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("share", [0.01, 0.5, 0.9, 0.97, 0.995])
def test_a_cut_off_file_is_refused(tmp_path, capfd, name, share):
    WRITERS[name](path := tmp_path / name, section(400, 600))
    data = path.read_bytes()
    path.write_bytes(data[: int(len(data) * share)])
    with pytest.raises(FileError, match="cut off"):
        open_slide(path, mpp=0.5)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize(
    ("write", "options"),
    [
        (write_svs, {}),
        (write_svs, {"compression": "jpeg2000", "compressionargs": {"level": 25}}),
        (write_tiff, {"compression": "zlib"}),
        (write_tiff, {"compression": "lzw"}),
        (write_scn, {}),
    ],
)
def test_one_corrupt_tile_leaves_the_others_readable(tmp_path, write, options):
    with open_slide(write(path := tmp_path / "a.tif", PICTURE, **options)) as slide:
        sound = slide.read(slide.frame.bounds, 0.5).rgb
    with open_slide(damage_tile(path, 0)) as slide:
        pixels = slide.read(slide.frame.bounds, 0.5)
    assert pixels.unreadable[:256, :256].all()
    assert pixels.unreadable.mean() <= (1 / 4 if write is write_scn else 1 / 16)
    assert (pixels.rgb[pixels.unreadable] == 255).all()
    assert np.array_equal(pixels.rgb[~pixels.unreadable], sound[~pixels.unreadable])


@pytest.mark.parametrize("mpp", [0.5, 0.7, 2, 8])
def test_damage_inside_a_jpeg_tile_is_found_at_every_scale(tmp_path, mpp):
    path = damage_tile(write_svs(tmp_path / "a.svs", PICTURE, factors=(1,)), 5, keep_bytes=3000)
    with open_slide(path) as slide:
        assert slide.read(slide.frame.bounds, mpp).unreadable.mean() == pytest.approx(1 / 16, rel=0.05)


def test_unreadable_area_is_not_tissue(tmp_path):
    with open_slide(damage_tile(write_svs(tmp_path / "a.svs", PICTURE, 2), 5)) as slide:
        tissue = find_tissue(slide)
    assert tissue.area_mm2(Cover.UNREADABLE) == pytest.approx(0.512**2)
    assert tissue.area_mm2() == pytest.approx(15 * 0.512**2)


def test_a_slide_with_no_readable_tile_is_refused(tmp_path):
    path = damage_tile(write_svs(tmp_path / "a.svs", PICTURE[:256, :256], factors=(1,)), 0)
    with open_slide(path) as slide, pytest.raises(FileError, match="none of its pixels"):
        find_tissue(slide)


@pytest.mark.parametrize("tile", [(256, 256), None])
@pytest.mark.parametrize("width", [100_000, 3_000_000])
def test_a_size_that_the_data_cannot_fill_is_refused(tmp_path, tile, width):
    with tifffile.TiffFile(path := write_tiff(tmp_path / "a.tif", PICTURE, tile=tile), mode="r+b") as tiff:
        tiff.pages[0].tags["ImageWidth"].overwrite(width, dtype=4)
    with pytest.raises(FileError):
        open_slide(path)


def test_a_short_uncompressed_strip_is_refused(tmp_path):
    path = write_tiff(tmp_path / "a.tif", PICTURE, tile=None, rowsperstrip=16)
    with tifffile.TiffFile(path, mode="r+b") as tiff:
        sizes = tiff.pages[0].tags["StripByteCounts"]
        sizes.overwrite([sizes.value[0] - 1, *sizes.value[1:]])
    with pytest.raises(FileError, match="fewer pixels"):
        open_slide(path)


@pytest.mark.parametrize("name", WRITERS)
@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(changes=st.dictionaries(st.integers(0, 700), st.integers(0, 255), min_size=1, max_size=4))
def test_a_scrambled_header_gives_a_result_or_a_file_error(tmp_path, name, changes):
    WRITERS[name](path := tmp_path / name, section(96, 128))
    data = bytearray(path.read_bytes())
    for position, value in changes.items():
        data[position] = value
    path.write_bytes(data)
    with contextlib.suppress(FileError), open_slide(path, mpp=0.5) as slide:
        assert np.isfinite(find_tissue(slide).area_mm2())


def test_an_lzw_tile_with_an_undefined_code_is_unreadable(tmp_path):
    tile = bytes.fromhex("807f20503004160d0781c120f0b84c0a170c86c3e1111894161a048ac5a29158bc64011d8cc823")
    options = {"shape": (16, 16), "dtype": np.uint8, "tile": (16, 16), "compression": "lzw"}
    tifffile.imwrite(tmp_path / "a.tif", iter([tile]), **options)
    with open_slide(tmp_path / "a.tif", mpp=1) as slide:
        assert slide.read(slide.frame.bounds, 1).unreadable.all()
