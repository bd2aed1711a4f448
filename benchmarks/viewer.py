"""Time the viewer: its first picture, its tiles beside OpenSlide's DeepZoomGenerator, and its edits.

    python -m benchmarks.viewer SLIDE [--results DIR]

DIR is the slide's own result folder; without it the slide is mapped first. Needs playwright and `chromium`.
"""

import argparse
import io
import json
import shutil
import statistics
import subprocess
import tempfile
import time
from contextlib import contextmanager
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import openslide
from openslide.deepzoom import DeepZoomGenerator
from playwright.sync_api import sync_playwright

import glandmap
from benchmarks.harness import GLANDMAP, best_seconds, report
from glandmap.viewer.pictures import JPEG_QUALITY, TILE_PX

TILES_A_LEVEL = 24


@contextmanager
def running_view(folder):
    with subprocess.Popen([*GLANDMAP, "view", folder], stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().split()[1]
        finally:
            process.kill()


def time_first_picture(folder):
    """Count from typing the command, with a browser that is running already."""
    seconds = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for _ in range(3):
            page = browser.new_page(viewport={"width": 1440, "height": 900})
            start = time.perf_counter()
            with running_view(folder) as url:
                page.goto(url, wait_until="commit")
                page.wait_for_function("() => document.querySelector('#scale span')?.textContent")
                seconds.append(time.perf_counter() - start)
            page.close()
    report("First picture, from starting the command, s (median of 3)", statistics.median(seconds), at_most=2)


def client(url):
    address = urlsplit(url)
    connection = HTTPConnection(address.hostname, address.port)

    def ask(route, body=None, query=""):
        path = f"/{address.query.removeprefix('token=')}/{route}?slide=.{query}"
        connection.request("POST" if body else "GET", path, body and json.dumps(body))
        response = connection.getresponse()
        content = response.read()
        assert response.status == 200, content
        return content

    return ask


def time_tiles(ask, path, result):
    """The peer does the same reading and encoding, but is spared the HTTP that ours goes through."""
    random = np.random.default_rng(0)
    tissue_um = np.argwhere(result.probabilities.tissue > 0.5) * result.probabilities.cell_um
    for level, scale in enumerate(json.loads(ask("mapping"))["levels"]):
        tiles = random.permutation(np.unique(tissue_um // scale["side_um"], axis=0).astype(int))[
            :TILES_A_LEVEL
        ]

        def ours(level=level, tiles=tiles):
            for row, column in tiles:
                ask("tile", query=f"&level={level}&row={row}&column={column}")

        def peer(deep_zoom, level=level, tiles=tiles):
            for row, column in tiles.tolist():
                tile = deep_zoom.get_tile(deep_zoom.level_count - 1 - level, (column, row))
                tile.save(io.BytesIO(), "jpeg", quality=JPEG_QUALITY)

        with openslide.OpenSlide(path) as slide:
            deep_zoom = DeepZoomGenerator(slide, TILE_PX, overlap=0, limit_bounds=True)
            # A second round would come from the caches of decoded tiles.
            peer_ms, our_ms = (
                1000 * best_seconds(work, 1) / len(tiles) for work in (partial(peer, deep_zoom), ours)
            )
        what = f"Tiles at {scale['mpp']:.3g} µm/px ({our_ms:.1f} ms, DeepZoom {peer_ms:.1f} ms), speed-up"
        report(what, peer_ms / our_ms, at_least=1)


def time_edits(ask, result, count=100):
    """Accept the largest lesion, then draw and cut discs of 1 mm all over the slide."""
    random, seconds = np.random.default_rng(0), []
    tissue_um = np.argwhere(result.probabilities.tissue > 0.5)[:, ::-1] * result.probabilities.cell_um
    angles = np.linspace(0, 2 * np.pi, 200)
    review = json.loads(ask("review"))
    decisions = [{"action": "accept", "lesion": lesion["key"]} for lesion in review["lesions"][:1]]
    for index, centre in enumerate(random.choice(tissue_um, count)):
        ring = centre + 500 * np.column_stack([np.cos(angles), np.sin(angles)])
        decisions.append({"action": ("draw", "cut")[index % 2], "grade": "G4", "ring_um": ring.tolist()})
    for decision in decisions:
        start = time.perf_counter()
        review = json.loads(ask("edit", decision | {"seen": review["version"]}))
        seconds.append(time.perf_counter() - start)
    report(
        "One edit, saved and measured, ms (median of the first 10)", 1000 * statistics.median(seconds[:10])
    )
    report(f"The same after {count} edits", 1000 * statistics.median(seconds[-10:]))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("slide", type=Path)
    parser.add_argument("--results", type=Path)
    arguments = parser.parse_args()
    result = (
        glandmap.load_result(arguments.results) if arguments.results else glandmap.map_slide(arguments.slide)
    )
    with tempfile.TemporaryDirectory() as folder:
        result.save(folder)
        time_first_picture(folder)
        with running_view(folder) as url:
            time_tiles(client(url), arguments.slide, result)
            time_edits(client(url), result)


if __name__ == "__main__":
    main()
