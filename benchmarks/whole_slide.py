"""The whole `glandmap map` command, with all its outputs, beside its peers on the same slide.

    python -m benchmarks.whole_slide SLIDE --tiatoolbox tia/bin/python --wsinfer wsi/bin/python

Give each peer an environment of its own:

    uv venv tia && uv pip install -p tia tiatoolbox==2.1.3
    uv venv wsi && uv pip install -p wsi wsinfer==0.6.1 'zarr<3' 'tiffslide<3' 'torch<2.15' torchvision
"""

import argparse
import tempfile
from pathlib import Path

from benchmarks.harness import GLANDMAP, Cost, command_cost, report


def fresh_cost(*command: object, repeats: int = 1) -> Cost:
    """Return the median run of a command that ends in its output folder, which is new each time."""
    costs = []
    for _ in range(repeats):
        with tempfile.TemporaryDirectory() as folder:
            costs.append(command_cost([*command, folder]))
    return sorted(costs, key=lambda cost: cost.seconds)[repeats // 2]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("slide", type=Path)
    parser.add_argument("--tiatoolbox", metavar="PYTHON")
    parser.add_argument("--wsinfer", metavar="PYTHON")
    parser.add_argument("--small", type=Path, help="an image of about 1 mm² that states its pixel size")
    parser.add_argument(
        "--model", type=Path, help="a tile ResNet18 from `glandmap train`, the peers' network"
    )
    arguments = parser.parse_args()

    ours = fresh_cost(*GLANDMAP, "map", arguments.slide, "-o", repeats=3)
    fast = fresh_cost(*GLANDMAP, "map", arguments.slide, "--fast", "-o", repeats=3)
    print(f"glandmap: {ours}; with --fast: {fast}")
    report("peak memory, MB", ours.peak_mb, at_most=800)
    if arguments.small:
        report(
            "small image, s",
            fresh_cost(*GLANDMAP, "map", arguments.small, "-o", repeats=5).seconds,
            at_most=1.5,
        )
    peer_seconds = []
    for name in ("tiatoolbox", "wsinfer"):
        if python := getattr(arguments, name):
            cost = fresh_cost(python, Path(__file__).with_name("peers.py"), name, arguments.slide)
            print(f"{name}: {cost}")
            peer_seconds.append(cost.seconds)
    if peer_seconds:
        report("times the faster peer", min(peer_seconds) / ours.seconds, at_least=20)
        report("times the faster peer, --fast", min(peer_seconds) / fast.seconds, at_least=100)
    if arguments.model:
        tiles = fresh_cost(*GLANDMAP, "map", arguments.slide, "--model", arguments.model, "-o")
        print(f"glandmap with a tile network: {tiles}")
        if peer_seconds:
            report("times the faster peer, same network", min(peer_seconds) / tiles.seconds, at_least=5)


if __name__ == "__main__":
    main()
