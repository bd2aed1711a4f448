"""The 156 features against Nyxus, and the start-up of the compiled kernels.

    python -m benchmarks.texture MAP.png... --nyxus PYTHON

The maps are component maps of one size. PYTHON is an interpreter that has nyxus installed.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import glandmap
from benchmarks.harness import GLANDMAP, best_seconds, command_cost, report
from glandmap.components import read_regions

# Nyxus is fastest in its IBSI mode, which takes the levels as they are.
NYXUS = """
import sys, timeit, numpy, nyxus
maps = numpy.load(sys.argv[1]).astype("uint32")
families = ["*ALL_INTENSITY*", "*ALL_GLCM*", "*ALL_GLRLM*"]
peer = nyxus.Nyxus(families, n_feature_calc_threads=int(sys.argv[2]), ibsi=True)
masks = numpy.ones_like(maps)
print(min(timeit.repeat(lambda: peer.featurize(maps, masks), number=1, repeat=2)))
"""
STACK_SIZE = 192


def against_nyxus(maps, python, folder):
    np.save(folder / "maps.npy", maps)
    for threads in (1, 2):
        command = [python, "-c", NYXUS, folder / "maps.npy", str(threads)]
        peer_ms = 1000 * float(subprocess.check_output(command)) / len(maps)
        seconds = best_seconds(lambda threads=threads: glandmap.texture_features(maps, workers=threads), 10)
        our_ms = 1000 * seconds / len(maps)
        print(f"{threads} thread(s), ms a map: Nyxus {peer_ms:.1f}, glandmap {our_ms:.3f}")
        report("  times faster", peer_ms / our_ms, at_least=40)
    seconds = best_seconds(lambda: [glandmap.texture_features(levels) for levels in maps])
    report("ms a map, with one call and one table for each", 1000 * seconds / len(maps))


def start_up(path, folder):
    """Run a copy of the package where nothing can be cached beside the source, even by root."""
    package = folder / "install" / "glandmap"
    shutil.copytree(Path(glandmap.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    for source_folder in {source.parent for source in package.rglob("*.py")}:
        (source_folder / "__pycache__").touch()
    os.environ.update(PYTHONPATH=str(package.parent), XDG_CACHE_HOME=str(folder / "cache"))
    command = [*GLANDMAP, "features", path, "-o", folder / "features.csv"]
    report("read-only install, first run, s", command_cost(command).seconds)
    report("read-only install, second run, s", command_cost(command).seconds, at_most=2)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("maps", nargs="+", type=Path)
    parser.add_argument("--nyxus", default=sys.executable, metavar="PYTHON")
    arguments = parser.parse_args()
    maps = np.array([region.levels for path in arguments.maps for region in read_regions(path)])
    with tempfile.TemporaryDirectory() as folder:
        against_nyxus(np.resize(maps, (STACK_SIZE, *maps.shape[1:])), arguments.nyxus, Path(folder))
        start_up(arguments.maps[0], Path(folder))


if __name__ == "__main__":
    main()
