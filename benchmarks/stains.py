"""How much component maps change with the stain, on any H&E pictures. The changes are simulated.

python -m benchmarks.stains PICTURE... --mpp 0.5
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np

from glandmap.components import MapSettings, Rule, component_map
from glandmap.slides import open_slide
from tests.support.components import STAIN_CHANGES, restain, thresholds_of

SETTINGS = MapSettings(reduction=1)


def changed_shares(rgb, rule, folder):
    """Yield the shares of pixels that change component, with the old thresholds and with new ones."""
    fixed = thresholds_of(rgb, folder, rule)
    unaltered = component_map(rgb, fixed, SETTINGS)
    for change in STAIN_CHANGES.values():
        altered = restain(rgb, *change)
        choices = fixed, thresholds_of(altered, folder, rule)
        yield [(component_map(altered, choice, SETTINGS) != unaltered).mean() for choice in choices]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("pictures", nargs="+", type=Path)
    parser.add_argument("--mpp", type=float)
    arguments = parser.parse_args()
    pictures = []
    for path in arguments.pictures:
        with open_slide(path, mpp=arguments.mpp) as slide:
            pictures.append(slide.read(slide.frame.bounds, SETTINGS.mpp).rgb)
    with tempfile.TemporaryDirectory() as folder:
        for rule in Rule:
            shares = np.array([list(changed_shares(rgb, rule, Path(folder))) for rgb in pictures])
            print(f"{rule} rule, mean of {len(pictures)} pictures")
            for name, (fixed, adapted) in zip(STAIN_CHANGES, shares.mean(axis=0), strict=True):
                print(f"  {name}: {adapted:.1%} of pixels change, against {fixed:.1%} with fixed thresholds")
            print(
                f"  halved in {(shares[..., 1] <= shares[..., 0] / 2).sum()} of {shares[..., 0].size} cases"
            )


if __name__ == "__main__":
    main()
