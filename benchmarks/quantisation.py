"""The AUC of a dense model's int8 screen beside that of its float network, on labelled images.

python -m benchmarks.quantisation COHORT.csv [--model open]
"""

import argparse
from dataclasses import replace
from pathlib import Path

from benchmarks.harness import report
from glandmap import load_model
from glandmap.learning.cohort import read_cohort
from glandmap.learning.metrics import auc
from glandmap.models import without_second_look
from recipes.calibration import score_images


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cohort", type=Path)
    parser.add_argument("--model", default="open")
    arguments = parser.parse_args()
    rows, int8 = read_cohort(arguments.cohort), without_second_look(load_model(arguments.model))
    exact = replace(int8, networks=dict.fromkeys(int8.networks, int8.networks["trunk_float"]))
    truth = [row.label.is_cancer for row in rows]
    quick, slow = (
        auc(truth, [image.means[0] for image in score_images(each, rows)]) for each in (int8, exact)
    )
    print(f"int8 {quick:.4f}, float {slow:.4f}")
    report("difference in AUC", abs(quick - slow), at_most=0.005)


if __name__ == "__main__":
    main()
