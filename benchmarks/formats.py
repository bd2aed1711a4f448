"""How close reading comes to bare decoding, on a tiled JPEG slide and on copies of it in other formats.

python -m benchmarks.formats SLIDE.svs [--copies [WORD]]

"Bare" fetches and decodes the same stored tiles at the cheapest usable scale, on the same threads, and does
nothing with them. "With inference" divides the time to read and score by the same with bare reading in place
of ours. The copies are made from the middle 6 × 6 mm of the slide.
"""

import argparse
import io
import os
import sys
import tempfile
from pathlib import Path

import cv2
import imagecodecs
import numpy as np
import openslide
import simplejpeg
import tifffile
from PIL import Image

from benchmarks.harness import best_seconds, command_cost, report
from glandmap.geometry import RegionUm
from glandmap.models import load_model, make_scorer
from glandmap.parallel import map_threads
from glandmap.slides import find_tissue, open_slide

MAP_MPP = 2.0
BLOCK_PX = 1024
COPY_PX = 12_288
# Name: µm a pixel, the levels' factors, and the compression.
COPIES = {
    "uncompressed": (0.5, (1, 4, 16), None),
    "uncompressed, no 2 µm/px level": (0.5, (1, 16), None),
    "JPEG 2000": (0.5, (1, 4, 16), "jpeg2000"),
    "JPEG 2000, 40×": (0.25, (1, 4, 16), "jpeg2000"),
    "JPEG, 40×": (0.25, (1, 4, 16), "jpeg"),
    "JPEG, 40× at 0.2527 µm/px": (0.2527, (1, 4, 16), "jpeg"),
    "JPEG, no 2 µm/px level": (0.5, (1, 16), "jpeg"),
    "JPEG at 0.486 µm/px": (0.486, (1, 4, 16), "jpeg"),
}


def drain(function, jobs):
    for _ in map_threads(function, jobs):
        pass


def tissue_blocks(path, mpp):
    side = BLOCK_PX * mpp
    with open_slide(path) as slide:
        rows, columns = np.nonzero(find_tissue(slide).fraction(side))
    return [
        RegionUm(x * side, y * side, side, side) for y, x in zip(rows.tolist(), columns.tolist(), strict=True)
    ]


def read_seconds(path, blocks, mpp):
    """Each repeat opens the slide afresh, so that it starts with no tiles in memory."""
    slides = [open_slide(path) for _ in range(3)]

    def read():
        with slides.pop() as slide:
            drain(lambda block: slide.read(block, mpp), blocks)

    return best_seconds(read)


def bare_decoder(page, shrink):
    if page.compression == tifffile.COMPRESSION.NONE:
        return len
    if page.compression == tifffile.COMPRESSION.JPEG:
        tables = (page.jpegtables or b"\xff\xd8\xff\xd9")[:-2]
        side = page.tilewidth // shrink
        return lambda data: simplejpeg.decode_jpeg(tables + data[2:], min_height=side, min_width=side)

    def reduced_jpeg_2000(data):
        image = Image.open(io.BytesIO(data))
        image.reduce = shrink.bit_length() - 1
        image.load()

    return imagecodecs.jpeg2k_decode if shrink == 1 else reduced_jpeg_2000


def bare_seconds(path, blocks, mpp):
    with open_slide(path) as slide, tifffile.TiffFile(path) as tiff, path.open("rb") as file:
        scales = {page: slide.frame.bounds.width / page.imagewidth for page in tiff.pages if page.is_tiled}
        page = max((page for page in scales if scales[page] <= 1.06 * mpp), key=scales.get)
        decode = bare_decoder(page, min(8, 2 ** int(np.log2(1.06 * mpp / scales[page]))))
        wanted = np.zeros(page.chunked[:2], bool)
        tile_um = page.tilewidth * scales[page]
        for block in blocks:
            top, left = int(block.top / tile_um), int(block.left / tile_um)
            bottom, right = (
                int(np.ceil((start + block.width) / tile_um)) for start in (block.top, block.left)
            )
            wanted[top:bottom, left:right] = True

        def decode_tiles(indices):
            for index in indices.tolist():
                decode(os.pread(file.fileno(), page.databytecounts[index], page.dataoffsets[index]))

        batches = np.array_split(np.flatnonzero(wanted), len(blocks))
        return best_seconds(lambda: drain(decode_tiles, batches))


def scoring_seconds(path):
    scorer = make_scorer(load_model("default"), device="cpu")
    with open_slide(path) as slide:
        tissue = find_tissue(slide)
        return best_seconds(lambda: scorer.score(slide, tissue))


def compare(name, path, blocks, mpp):
    ours, bare = read_seconds(path, blocks, mpp), bare_seconds(path, blocks, mpp)
    report(f"{name}: {ours:.3f} s ÷ bare {bare:.3f} s", ours / bare)
    if mpp == MAP_MPP:
        whole = scoring_seconds(path)
        floor = whole - ours + bare
        report(f"  with inference: {whole:.3f} s ÷ {floor:.3f} s", whole / floor, at_most=1.3)


def openslide_seconds(path, blocks):
    with open_slide(path) as slide, openslide.OpenSlide(path) as peer:
        level = peer.get_best_level_for_downsample(1.06 * MAP_MPP / slide.mpp)
        side = round(blocks[0].width / slide.mpp / peer.level_downsamples[level])

        def read(block):
            corner = round(block.left / slide.mpp), round(block.top / slide.mpp)
            np.asarray(peer.read_region(corner, level, (side, side)).convert("RGB"))

        return best_seconds(lambda: drain(read, blocks), repeats=1)


def measure_slide(path):
    def survey():
        with open_slide(path) as slide:
            find_tissue(slide)

    # A child process inherits its parent's peak, so this comes first.
    once = command_cost([sys.executable, "-m", "benchmarks.formats", path, "--once"])
    report("peak memory of the whole job, MB", once.peak_mb)
    blocks = tissue_blocks(path, MAP_MPP)
    report("opening and finding tissue, s", best_seconds(survey))
    compare("all tissue at 2 µm/px", path, blocks, MAP_MPP)
    report("OpenSlide's time ÷ ours", openslide_seconds(path, blocks) / read_seconds(path, blocks, MAP_MPP))
    with open_slide(path) as slide:
        compare("400 blocks of level 0", path, tissue_blocks(path, slide.mpp)[:400], slide.mpp)


def write_copy(path, rgb, mpp, factors, compression):
    """Only the level that is timed is compressed, as JPEG 2000 is slow to write."""
    timed = max(factor for factor in factors if factor * mpp <= 1.06 * MAP_MPP)
    with tifffile.TiffWriter(path, bigtiff=True) as tiff:
        for factor in factors:
            tiff.write(
                cv2.resize(rgb, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA),
                tile=(256, 256),
                compression=compression if factor == timed else None,
                compressionargs={"jpeg": {"level": 80}, "jpeg2000": {"level": 38}}.get(compression),
                description=f"Aperio Image Library\n|MPP = {mpp}",
                metadata=None,
            )


def measure_copies(path, only):
    with open_slide(path) as slide:
        bounds, side = slide.frame.bounds, COPY_PX * 0.5
        left, top = ((length - side) // 2 for length in (bounds.width, bounds.height))
        rgb = slide.read(RegionUm(left, top, side, side), 0.5).rgb
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "copy.svs")
        for name, layout in COPIES.items():
            if only not in name:
                continue
            write_copy(copy, rgb, *layout)
            compare(name, copy, tissue_blocks(copy, MAP_MPP), MAP_MPP)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("slide", type=Path)
    parser.add_argument(
        "--copies", nargs="?", const="", metavar="WORD", help="time the copies (named with WORD)"
    )
    parser.add_argument("--once", action="store_true", help="only read all tissue once, to measure memory")
    arguments = parser.parse_args()
    if arguments.once:
        with open_slide(arguments.slide) as slide:
            drain(lambda block: slide.read(block, MAP_MPP), tissue_blocks(arguments.slide, MAP_MPP))
    elif arguments.copies is not None:
        measure_copies(arguments.slide, arguments.copies)
    else:
        measure_slide(arguments.slide)


if __name__ == "__main__":
    main()
