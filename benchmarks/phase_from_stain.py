"""Make a cohort of simulated phase images from H&E tiles with gland masks, for `glandmap phase evaluate`.

    python -m benchmarks.phase_from_stain TILES OUT --mpp 0.47
    glandmap phase evaluate OUT/cohort.csv -o OUT

TILES holds NAME.jpg with NAME_glands.png, as in the RINGS data set, and the first two words of NAME are its
slide. The mean optical density stands in for phase, since both grow with the mass of tissue. The result has
real shapes and textures, but it is not a phase image.
"""

import argparse
from pathlib import Path

import numpy as np
from PIL import Image

from glandmap.slides import write_ome_pyramid
from glandmap.tables import write_csv


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("tiles", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--mpp", type=float, required=True)
    options = parser.parse_args()
    rows = []
    for tile in sorted(options.tiles.glob("*.jpg")):
        density = -np.log((np.asarray(Image.open(tile), np.float32) + 1) / 256).mean(axis=2)
        name = f"simulated-{tile.stem}.ome.tif"
        write_ome_pyramid(options.out / name, density, options.mpp)
        mask = tile.with_name(f"{tile.stem}_glands.png").absolute()
        rows.append({"path": name, "annotations": mask, "patient": "_".join(tile.stem.split("_")[:2])})
    write_csv(options.out / "cohort.csv", rows)


if __name__ == "__main__":
    main()
