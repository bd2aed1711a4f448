import tracemalloc
import zlib

import numpy as np
import pytest
import tifffile
from PIL import Image

from glandmap import read_annotations
from glandmap.annotations import masks, rasterise
from glandmap.errors import FileError
from glandmap.geometry import PixelFrame
from glandmap.labels import Label

VALUES = np.zeros((50, 70), np.uint8)
VALUES[5:25, 10:40], VALUES[10:15, 20:30], VALUES[40:, 60:] = 3, 4, 4
RED = np.dstack([VALUES, 0 * VALUES, 0 * VALUES])
FRAME = PixelFrame(280, 200, 0.5, 0.5)
PATTERNS = {"3": "G3", "4": "G4"}


def png(array):
    return lambda path: Image.fromarray(array).save(path, "PNG")


def palette_png(path):
    image = Image.fromarray(VALUES)
    image.putpalette([9, 9, 9] * 3 + [0, 0, 255, 255, 255, 0])
    image.save(path, "PNG")


def tiff(array, **options):
    return lambda path: tifffile.imwrite(path, array, **options)


@pytest.mark.parametrize(
    "save",
    [
        png(VALUES),
        png(VALUES.astype(np.uint16)),
        png(RED),
        png(np.dstack([VALUES] * 3)),
        png(np.dstack([RED, np.where(VALUES, 255, 0).astype(np.uint8)])),
        palette_png,
        tiff(VALUES),
        tiff(VALUES.astype(">u2"), byteorder=">"),
        tiff(VALUES.astype(np.float32), compression="zlib", rowsperstrip=8),
        tiff(RED, tile=(16, 32), compression="lzw"),
        tiff(VALUES.astype(np.uint16), compression="lzw", rowsperstrip=8, predictor=True),
        tiff(np.moveaxis(RED, 2, 0), photometric="rgb", planarconfig="separate"),
        tiff(np.moveaxis(RED, 2, 0), photometric="rgb", planarconfig="separate", tile=(32, 16)),
    ],
)
def test_a_mask_at_a_smaller_scale_reads_alike_however_it_is_stored(tmp_path, save):
    save(tmp_path / "mask")
    annotations = read_annotations(tmp_path / "mask", labels=PATTERNS)
    assert annotations.area_px2() == {"3": 550, "4": 150}
    for label, area in annotations.outlines_um(FRAME).items():
        np.testing.assert_array_equal(rasterise(area, VALUES.shape, 2), label.patterns[0] == VALUES)


def test_a_real_mask_takes_its_slides_pixel_size(real_data):
    annotations = read_annotations(real_data / "slides/biopsy_mask.tiff", labels={"1": "benign", **PATTERNS})
    outlines = annotations.outlines_um(PixelFrame(2048, 7680, 0.4862, 0.4862))
    cancer_um2 = outlines[Label.G3].area + outlines[Label.G4].area
    assert (round(cancer_um2 / 1e6, 3), round(outlines[Label.G4].area / cancer_um2, 2)) == (0.452, 0.81)


@pytest.mark.parametrize(
    ("name", "label"),
    [
        ("a_cancer", "cancer"),
        ("a-G4_mask", "G4"),
        ("a_non_tumor", "benign"),
        ("a_glands", None),
        ("mask", None),
    ],
)
@pytest.mark.parametrize("marked", [VALUES > 0, np.uint8(255) * (VALUES > 0)])
def test_a_mask_of_0_and_255_takes_its_label_from_the_end_of_its_name(tmp_path, name, label, marked):
    png(marked)(tmp_path / f"{name}.png")
    assert read_annotations(tmp_path / f"{name}.png").meanings() == {"255": [label]}


def test_unknown_values_are_listed_even_if_too_rare_to_trace(tmp_path, monkeypatch):
    monkeypatch.setattr(masks, "MAX_TRACED_PIXELS", 200)
    values = VALUES.copy()
    values[0, 0] = 9
    png(values)(tmp_path / "a_cancer.png")
    with pytest.raises(FileError, match="values that are not understood: '4', '9'"):
        read_annotations(tmp_path / "a_cancer.png", labels={"3": "G3"}).outlines_um(FRAME)


def test_colours_and_zero_can_be_given_labels(tmp_path):
    palette_png(tmp_path / "palette")
    png(np.array([[255] * 3, [0] * 3, [0] * 3, [0, 0, 255], [255, 255, 0]], np.uint8)[VALUES])(
        tmp_path / "rgb"
    )
    for name, background in [("palette", "0"), ("rgb", "#ffffff")]:
        labels = {"#0000ff": "G3", "#ffff00": "G4", background: "benign"}
        outlines = read_annotations(tmp_path / name, labels=labels).outlines_um(FRAME)
        assert {label: area.area for label, area in outlines.items()} == {
            "G3": 2200,
            "G4": 600,
            "benign": 11200,
        }


def test_a_mask_of_another_shape_is_refused(tmp_path):
    png(VALUES.T)(tmp_path / "mask")
    with pytest.raises(FileError, match=r"50 × 70 px, not the shape of its slide \(280 × 200 px\)"):
        read_annotations(tmp_path / "mask", labels=PATTERNS).outlines_um(FRAME)


@pytest.mark.parametrize(
    ("save", "cause"),
    [
        (png(np.arange(256, dtype=np.uint8).reshape(16, 16)), "more than 64 values"),
        (tiff(VALUES / 7), "not whole numbers"),
        (tiff(np.stack([VALUES] * 5)), "stack of images"),
        (tiff(VALUES, compression="jpeg"), "JPEG"),
    ],
)
def test_an_image_that_is_no_label_mask_is_refused(tmp_path, save, cause):
    save(tmp_path / "mask")
    with pytest.raises(FileError, match=cause):
        read_annotations(tmp_path / "mask")


def test_a_damaged_lzw_tile_is_refused_without_a_crash(tmp_path):
    tile = bytes.fromhex("807f20503004160d0781c120f0b84c0a170c86c3e11118")  # its first code is undefined
    tifffile.imwrite(
        tmp_path / "mask", iter([tile]), shape=(16, 16), dtype="u1", tile=(16, 16), compression="lzw"
    )
    with pytest.raises(FileError, match="damaged"):
        read_annotations(tmp_path / "mask")


def test_a_gigapixel_mask_is_counted_exactly_in_bounded_memory(tmp_path):
    blank, full = (zlib.compress(bytes([value]) * 1024**2) for value in (0, 255))
    tiles = (full if row > 28 and column > 29 else blank for row in range(32) for column in range(32))
    path = tmp_path / "a_cancer.tif"
    tifffile.imwrite(path, tiles, shape=(32768, 32768), dtype="u1", tile=(1024, 1024), compression="zlib")
    tracemalloc.start()
    annotations = read_annotations(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert annotations.area_px2() == {"255": 6 * 1024**2}
    outline = annotations.outlines_um(PixelFrame(32768, 32768, 1, 1))[Label.CANCER]
    assert outline.bounds == (30 * 1024, 29 * 1024, 32768, 32768)
    assert peak < 200e6
