"""The threshold search against scipy, and a slide's features against the bare decoding of its tiles.

    python -m benchmarks.components SLIDE [--rule paper]

SLIDE is a TIFF or SVS with JPEG tiles, scanned at 0.5 µm/px.
"""

import argparse
import os
import tempfile
from pathlib import Path

import numpy as np
import simplejpeg
import tifffile
from scipy import ndimage

from benchmarks.harness import GLANDMAP, best_seconds, command_cost, report
from glandmap.components import Rule, haematoxylin
from glandmap.components.squares import read_square
from glandmap.components.survey import SAMPLE_UM, sample_cells
from glandmap.components.sweep import SWEEP, count_components, sweep_ranks
from glandmap.parallel import map_threads
from glandmap.slides import find_tissue, open_slide

MPP = 0.5


def threshold_search(slide, tissue):
    samples = [read_square(slide, tissue, cell, SAMPLE_UM, MPP).rgb for cell in sample_cells(tissue, 40)]

    def label_each(rgb):
        amounts = haematoxylin(rgb)
        return [ndimage.label(amounts > level, np.ones((3, 3)))[1] for level in SWEEP[amounts.max() > SWEEP]]

    plain = best_seconds(lambda: [label_each(rgb) for rgb in samples], 1)
    ours = best_seconds(lambda: [count_components(sweep_ranks(rgb), MPP) for rgb in samples])
    print(f"{len(samples)} samples: scipy.ndimage.label {plain:.3f} s, glandmap {ours:.3f} s")
    report("  times faster", plain / ours, at_least=10)


def bare_decoding_seconds(slide, tissue):
    """Decode each tile that holds tissue on every core, and do nothing with the pixels."""
    with tifffile.TiffFile(slide.path) as tiff:
        page = tiff.pages.first
        tiles = np.flatnonzero(tissue.fraction(page.tilewidth * slide.mpp) > 0).tolist()
        header = page.jpegtables[:-2] if page.jpegtables else b"\xff\xd8"
        file, offsets, sizes = tiff.filehandle.fileno(), page.dataoffsets, page.databytecounts

        def decode(start):
            for tile in tiles[start : start + 64]:
                simplejpeg.decode_jpeg(header + os.pread(file, sizes[tile] - 2, offsets[tile] + 2))

        return best_seconds(lambda: list(map_threads(decode, range(0, len(tiles), 64))), 1)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("slide", type=Path)
    parser.add_argument("--rule", choices=list(Rule), default=Rule.ADAPTIVE)
    arguments = parser.parse_args()
    path = arguments.slide
    with open_slide(path) as slide, tempfile.TemporaryDirectory() as folder:
        tissue = find_tissue(slide)
        threshold_search(slide, tissue)
        decoding = bare_decoding_seconds(slide, tissue)
        # A first, small run compiles the kernels.
        tifffile.imwrite(
            Path(folder, "crop.tif"),
            read_square(slide, tissue, sample_cells(tissue, 1)[0], SAMPLE_UM, MPP).rgb,
        )
        command_cost(
            [*GLANDMAP, "features", Path(folder, "crop.tif"), "--mpp", MPP, "-o", Path(folder, "crop.csv")]
        )
        cost = command_cost(
            [*GLANDMAP, "features", path, "--rule", arguments.rule, "-o", Path(folder, "features.csv")]
        )
    print(f"{tissue.area_mm2():.0f} mm²: bare decoding {decoding:.2f} s, glandmap features {cost}")
    report("  times the decoding", cost.seconds / decoding, at_most=1.6)
    report("  peak MB", cost.peak_mb, at_most=1000)


if __name__ == "__main__":
    main()
