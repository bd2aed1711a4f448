"""Training and validation against scikit-learn, and the cost of mapping with a trained model.

    python -m benchmarks.learning selection    backward selection against SequentialFeatureSelector
    python -m benchmarks.learning folds        leave-one-patient-out Fisher against cross_val_predict
    python -m benchmarks.learning memory       `glandmap evaluate` on 286 slides and 1.3 million regions
    python -m benchmarks.learning mapping SLIDE MODEL    a texture model's scores against its features alone
    python -m benchmarks.learning commands SLIDE MODEL   `glandmap map` with it against `glandmap features`

The first three run on synthetic features, at the sizes of Han et al. (2020).
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict

import glandmap
from benchmarks.harness import GLANDMAP, best_seconds, command_cost, report
from glandmap.components import component_regions
from glandmap.labels import Label
from glandmap.learning import Method, Options, read_cohort
from glandmap.learning.evaluation.predictions import cross_predict
from glandmap.learning.evaluation.splits import Scheme, usable_folds
from glandmap.learning.methods import make_learner
from glandmap.learning.methods.selection import eliminate_backward
from glandmap.learning.regions import LABELS, Measure, Regions
from glandmap.learning.regions.cache import store
from glandmap.learning.regions.truth import TRUTH
from glandmap.models import make_scorer
from glandmap.models.texture import TextureSettings
from glandmap.slides import find_tissue
from glandmap.tables import write_csv
from glandmap.texture import FEATURE_NAMES, PAPER_FEATURES, region_features

SLIDES, PATIENTS, GRID = 286, 68, (65, 70)
CANCER_SHARE = 0.03
FEATURES = len(FEATURE_NAMES)
# Its fastest solver, and the one whose equal priors also weigh the classes' covariances equally.
PEER = LinearDiscriminantAnalysis(solver="lsqr", priors=[0.5, 0.5])


def synthetic_features(count, seed):
    """Return correlated features, each of which says a little about the class, and the classes."""
    common, random = np.random.default_rng(0), np.random.default_rng(seed + 1)
    loadings, effect = common.normal(size=(12, FEATURES)), common.normal(size=FEATURES) * 0.15
    is_cancer = random.random(count) < CANCER_SHARE
    samples = random.standard_normal((count, FEATURES), np.float32)
    samples += random.normal(size=(count, len(loadings))) @ loadings * 0.3 + np.outer(is_cancer, effect)
    return samples + random.normal(size=FEATURES).astype(np.float32) * 0.1, is_cancer


def synthetic_cohort(folder):
    """Write a table of stand-in thumbnails, and put synthetic regions in the cache as if measured on them."""
    rows = []
    for slide in range(SLIDES):
        Image.new("RGB", GRID[::-1], (255, slide % 256, slide // 256)).save(folder / f"{slide}.png")
        rows.append({"path": f"{slide}.png", "patient": slide % PATIENTS, "label": "benign", "mpp": 480})
    write_csv(folder / "cohort.csv", rows)
    regions = Regions(read_cohort(folder / "cohort.csv"), Options(cache=folder))
    paths = zip(regions.cache_paths(Measure.TRUTH), regions.cache_paths(Measure.TEXTURE), strict=True)
    for slide, (truth_path, texture_path) in enumerate(paths):
        samples, is_cancer = synthetic_features(np.prod(GRID), slide)
        truth = np.zeros(len(samples), TRUTH)
        truth["row"], truth["column"] = np.indices(GRID).reshape(2, -1)
        truth["label"] = np.where(is_cancer, LABELS.index(Label.G3), LABELS.index(Label.BENIGN))
        truth["size"], truth["tissue_mm2"], truth["cancer_mm2"] = 1, 0.23, 0.23 * is_cancer
        store(truth_path, truth)
        store(texture_path, samples)
    regions.prepare([Measure.TEXTURE])
    return regions


def timed(work):
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def selection(arguments):
    """The peer would take most of an hour, so some of its steps are timed and the rest interpolated."""
    samples, is_cancer = map(
        np.concatenate, zip(*(synthetic_features(20_000, n) for n in range(3)), strict=True)
    )
    samples, patients = samples.astype(float), np.repeat(range(3), 20_000)
    ours, seconds = timed(lambda: eliminate_backward(samples, is_cancer, patients))
    print(f"glandmap, all {FEATURES - 1} steps: {seconds:.2f} s")
    splits = list(LeaveOneGroupOut().split(samples, groups=patients))
    sizes, step_seconds = sorted(arguments.steps_at), []
    for size in sizes:
        kept = sorted(ours.order[-size:])
        peer = SequentialFeatureSelector(
            PEER, n_features_to_select=size - 1, direction="backward", scoring="roc_auc", cv=splits
        )
        step_seconds.append(timed(lambda peer=peer, kept=kept: peer.fit(samples[:, kept], is_cancer))[1])
        same = kept[np.argmin(peer.support_)] == ours.order[-size]
        print(f"scikit-learn, the step from {size} features: {step_seconds[-1]:.2f} s, same choice: {same}")
    # Time a candidate is interpolated, and held level past the largest step, which favours the peer.
    every = np.arange(2, FEATURES + 1)
    estimate = every @ np.interp(every, sizes, np.divide(step_seconds, sizes))
    print(f"scikit-learn, all steps, estimated: {estimate:.0f} s")
    report("times faster", estimate / seconds, at_least=100)


def folds(arguments):
    with tempfile.TemporaryDirectory() as folder:
        regions = synthetic_cohort(Path(folder))

        def validate():
            learner = make_learner(Method.FISHER, regions)
            return cross_predict(learner, regions, usable_folds(Scheme(), regions)[0], 0.5)

        ours, seconds = timed(validate)
        samples = regions.read(Measure.TEXTURE, ours.indices, list(map(FEATURE_NAMES.index, PAPER_FEATURES)))
    theirs, peer_seconds = timed(
        lambda: cross_val_predict(
            PEER, samples, ours.is_cancer, groups=ours.patient, cv=LeaveOneGroupOut(), method="predict_proba"
        )
    )
    print(
        f"{len(samples):,} regions. glandmap, from disk: {seconds:.2f} s; scikit-learn: {peer_seconds:.1f} s"
    )
    report("largest difference in probability", abs(theirs[:, 1] - ours.cancer).max())
    report("times faster", peer_seconds / seconds, at_least=10)


def memory(arguments):
    with tempfile.TemporaryDirectory() as folder:
        regions = synthetic_cohort(Path(folder))
        command = [*GLANDMAP, "evaluate", regions.cohort.path, "--cache", folder, "-o", Path(folder, "out")]
        megabytes = len(regions.table) * FEATURES * 4 / 1e6
        print(f"{len(regions.table):,} regions of {SLIDES} slides, with {megabytes:.0f} MB of features")
        for words in arguments.runs:
            print(f"{words}: {command_cost([*command, '--method', *words.split()])}", flush=True)


def mapping(arguments):
    model = glandmap.load_model(arguments.model)
    maps, scorer = TextureSettings.model_validate(model.manifest.settings).maps, make_scorer(model)
    with glandmap.open_slide(arguments.slide) as slide:
        tissue = find_tissue(slide)
        extracting = best_seconds(lambda: region_features(component_regions(slide, tissue, maps)), 2)
        scoring = best_seconds(lambda: scorer.score(slide, tissue), 2)
    print(f"features {extracting:.2f} s, scores {scoring:.2f} s")
    report("ratio", scoring / extracting, at_most=1.1)


def commands(arguments):
    region_um = glandmap.load_model(arguments.model).manifest.window_um
    with tempfile.TemporaryDirectory() as folder:
        extract = [*GLANDMAP, "features", arguments.slide, "--region-um", region_um]
        extracting = command_cost([*extract, "-o", Path(folder, "features.csv")])
        mapped = command_cost(
            [*GLANDMAP, "map", arguments.slide, "--model", arguments.model, "-o", Path(folder, "map")]
        )
    print(f"features: {extracting}; map, with its lesions and report: {mapped}")
    report("ratio", mapped.seconds / extracting.seconds, at_most=1.1)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    choices = parser.add_subparsers(required=True)
    parsers = {run: choices.add_parser(run.__name__) for run in (selection, folds, memory, mapping, commands)}
    for run, own in parsers.items():
        own.set_defaults(run=run)
    parsers[selection].add_argument("--steps-at", nargs="+", type=int, default=[10, 40, 80, FEATURES])
    parsers[memory].add_argument("runs", nargs="*", default=["fisher", "boosting --folds 5"])
    for run in (mapping, commands):
        parsers[run].add_argument("slide", type=Path)
        parsers[run].add_argument("model", type=Path)
    arguments = parser.parse_args()
    arguments.run(arguments)


if __name__ == "__main__":
    main()
