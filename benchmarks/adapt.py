"""What `adapt` gains from two marked patients, and how long it takes on ten whole mounts.

    python -m benchmarks.adapt [--cohort COHORT.csv] [--model open] [--slide SLIDE OUTLINES]

The cohort's rows each have a `label` and a `patient`. Each trial adapts to one benign patient and one with
cancer, and is tested on all the others.
"""

import argparse
from collections import Counter
from pathlib import Path

import numpy as np

from benchmarks.harness import best_seconds, report
from glandmap.labels import Label
from glandmap.learning.adapt import adapt_model
from glandmap.learning.cohort import CohortRow, read_cohort
from glandmap.learning.metrics import auc
from glandmap.models.trunk import load_dense_model
from recipes.calibration import score_images

MIN_IMAGES = 10


def figures(model, rows):
    means = np.array([image.means for image in score_images(model, rows)])
    cancer = np.array([row.label.is_cancer for row in rows])
    graded = np.array([row.label in (Label.G3, Label.G4) for row in rows])
    is_4 = np.array([row.label is Label.G4 for row in rows])
    called = means[:, 0] > 0.5
    return {
        "AUC": auc(cancer, means[:, 0]),
        "cancer missed": np.mean(~called[cancer]),
        "benign called cancer": np.mean(called[~cancer]),
        "AUC, 4 against 3": auc(is_4[graded], (means[:, 2] / means[:, 1:3].sum(1))[graded]),
        "pattern 4 found": np.mean((called & (means[:, 2] > means[:, 1]))[is_4]),
    }


def measure_gain(model, rows, trials):
    counts = Counter((row.patient, row.label) for row in rows)
    # With pattern 3 alone marked, pattern 4 shows what is forgotten.
    choices = [
        [p for (p, own), n in counts.items() if own is label and n >= MIN_IMAGES]
        for label in (Label.BENIGN, Label.G3)
    ]
    random, outcomes = np.random.default_rng(0), []
    for _ in range(trials):
        marked = {random.choice(patients) for patients in choices}
        adapted = adapt_model([row for row in rows if row.patient in marked], name="adapted", start=model)
        others = [row for row in rows if row.patient not in marked]
        outcomes.append([figures(each, others) for each in (model, adapted)])
    for name in outcomes[0][0]:
        before, after = np.array([[outcome[name] for outcome in pair] for pair in outcomes]).T
        higher = f"higher in {sum(after > before)} of {trials}"
        print(f"{name}: {before.mean():.3f} before, {after.mean():.3f} after, {higher}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--cohort", type=Path)
    parser.add_argument("--model", default="open")
    parser.add_argument("--trials", type=int, default=3)
    parser.add_argument("--slide", type=Path, nargs=2, metavar=("SLIDE", "OUTLINES"))
    arguments = parser.parse_args()
    model = load_dense_model(arguments.model)
    if arguments.cohort:
        measure_gain(model, list(read_cohort(arguments.cohort)), arguments.trials)
    if arguments.slide:
        rows = [CohortRow(arguments.slide[0], str(n), annotations=arguments.slide[1]) for n in range(10)]
        report(
            "ten whole mounts, s",
            best_seconds(lambda: adapt_model(rows, name="", start=model), 1),
            at_most=60,
        )


if __name__ == "__main__":
    main()
