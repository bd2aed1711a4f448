"""The commands and functions that have no benchmark of their own, each beside its floor.

    python -m benchmarks.interface SMALL_SLIDE LARGE_SLIDE [--only WORD]

A floor parses or decodes the same bytes with the library that glandmap uses, and does nothing with them. For
a command it also starts Python and loads that library. Outlines, masks and tables are synthetic.
"""

import argparse
import csv
import json
import sys
import tempfile
import zlib
from pathlib import Path
from xml.etree import ElementTree

import cv2
import numpy as np
import openslide
import shapely
import tifffile

import glandmap
from benchmarks.harness import GLANDMAP, best_seconds, command_cost, report
from glandmap.annotations import Outline, write_imagescope, write_qupath
from glandmap.geometry import PixelFrame
from glandmap.models.file import BUNDLED_FOLDER
from glandmap.tables import read_table, write_csv

FRAME = PixelFrame(100_000, 80_000, 0.5, 0.5)
THUMBNAIL = (
    "import openslide, sys; slide = openslide.OpenSlide(sys.argv[1]); slide.get_thumbnail((4096, 4096))"
)


def command(*words):
    return lambda: command_cost(words)


def python(code, *arguments):
    return command(sys.executable, "-c", code, *arguments)


def wobbly_outlines(count, vertices):
    random, angles = np.random.default_rng(0), np.linspace(0, 2 * np.pi, vertices, endpoint=False)
    for index, centre in enumerate(random.uniform(2000, 38_000, (count, 2))):
        radii = random.uniform(50, 600) * (1 + 0.2 * np.sin(7 * angles) + 0.01 * random.random(vertices))
        ring = centre + (radii * [np.cos(angles), np.sin(angles)]).T
        yield Outline(("G3", "G4", "Tumor")[index % 3], shapely.Polygon(ring))


def outline_jobs(folder):
    for count in (10, 2000):
        outlines = list(wobbly_outlines(count, 300))
        for write, name, parse in (
            (write_qupath, "a.geojson", json.loads),
            (write_imagescope, "a.xml", ElementTree.fromstring),
        ):
            write(path := folder / name, outlines, FRAME)
            yield (
                f"read_annotations, {count} outlines in {name}",
                lambda path=path: glandmap.read_annotations(path).area_px2(),
                lambda path=path, parse=parse: parse(path.read_bytes()),
            )
        bare = python("import shapely, sys, xml.etree.ElementTree as xml; xml.parse(sys.argv[1])", path)
        yield f"info, {count} outlines", command(*GLANDMAP, "info", path), bare


def mask_jobs(folder):
    for side in (1000, 10_000):
        noise = np.random.default_rng(0).random((40, 40), np.float32)
        mask = np.digitize(cv2.resize(noise, (side, side), interpolation=cv2.INTER_CUBIC), (0.6, 0.8))
        cv2.imwrite(path := folder / "mask.png", np.uint8(mask))
        yield (
            f"read_annotations, a mask of {side} px",
            lambda path=path: glandmap.read_annotations(path).area_px2(),
            lambda path=path: cv2.imread(path, cv2.IMREAD_UNCHANGED),
        )


def table_jobs(folder):
    for count in (100, 100_000):
        rows = ({"path": f"{row}.svs", "patient": row // 8, "mpp": 0.5} for row in range(count))
        write_csv(path := folder / "a.csv", rows)
        yield (
            f"read_table, {count} rows",
            lambda path=path: read_table(path, required=["path"]),
            lambda path=path: list(csv.DictReader(path.read_text().splitlines())),
        )


def decode_result(folder):
    json.loads((folder / "result.json").read_bytes())
    return tifffile.imread(folder / "probabilities.ome.tif"), cv2.imread(folder / "overview.jpg")


def slide_jobs(folder, slides):
    for slide in slides:
        yield f"info, {slide.name}", command(*GLANDMAP, "info", slide), python(THUMBNAIL, slide)
        yield (
            f"open_slide, {slide.name}",
            lambda slide=slide: glandmap.open_slide(slide).close(),
            lambda slide=slide: openslide.OpenSlide(slide).close(),
        )
        mapping = command(*GLANDMAP, "map", slide, "-o", folder / "out")
        mapping()
        yield f"map, up to date, {slide.name}", mapping, python("import numpy, pydantic, typer")
        saved = folder / "out" / slide.stem
        result, (cells, overview) = glandmap.load_result(saved), decode_result(saved)
        yield (
            f"load_result, {slide.name}",
            lambda saved=saved: glandmap.load_result(saved),
            lambda saved=saved: decode_result(saved),
        )
        yield (
            f"save, {slide.name}",
            lambda result=result: result.save(folder / "again"),
            lambda cells=cells, rgb=overview: (zlib.compress(cells, 1), cv2.imencode(".jpg", rgb)),
        )


def start_up_jobs():
    yield "--help", command(*GLANDMAP, "--help"), python("import typer.rich_utils")
    unzip = f"import numpy, zipfile; zipfile.ZipFile({str(BUNDLED_FOLDER / 'open.glandmap')!r}).testzip()"
    yield "info, a model", command(*GLANDMAP, "info", "open"), python(unzip)
    yield "gleason_score, first call", python("import glandmap; glandmap.gleason_score({3: 1})"), python("")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("slides", type=Path, nargs="+")
    parser.add_argument("--only", default="", metavar="WORD", help="time the jobs named with WORD")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        kinds = start_up_jobs(), outline_jobs(folder), mask_jobs(folder), table_jobs(folder)
        for jobs in (*kinds, slide_jobs(folder, arguments.slides)):
            for name, work, floor in jobs:
                if arguments.only in name:
                    ours, bare = best_seconds(work), best_seconds(floor)
                    report(f"{name}: {ours:.3f} s ÷ floor {bare:.3f} s", ours / bare)


if __name__ == "__main__":
    main()
