import csv
import json

import numpy as np
import pytest
from scipy import stats
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import brier_score_loss, roc_auc_score
from sklearn.model_selection import LeaveOneGroupOut, StratifiedKFold, cross_val_predict

from glandmap.errors import FileError
from glandmap.learning import Method, evaluate
from glandmap.learning.evaluation.splits import Scheme
from glandmap.learning.methods import make_learner
from glandmap.learning.regions import Measure
from tests.support.learning import PAPER_COLUMNS, noisy_slides, planted_cohort, prepared

LDA = LinearDiscriminantAnalysis(solver="lsqr", priors=[0.5, 0.5])
METHODS = ["fisher", "logistic", "svm", "boosting"]


def evaluated(folder, slides, methods, cells=None, **options):
    return evaluate(planted_cohort(folder, slides, cells), methods, cache=folder, workers=1, **options)


def joined(slides):
    samples, is_cancer = map(np.concatenate, zip(*slides, strict=True))
    return samples[:, PAPER_COLUMNS], is_cancer, np.repeat(range(len(slides)), len(slides[0][1]))


def test_leave_one_patient_out_is_scikit_learns(tmp_path):
    slides = noisy_slides(8, effect=1.5)
    samples, is_cancer, patients = joined(slides)
    expected = cross_val_predict(
        LDA, samples, is_cancer, groups=patients, cv=LeaveOneGroupOut(), method="predict_proba"
    )[:, 1]
    own = [roc_auc_score(is_cancer[patients == n], expected[patients == n]) for n in range(8)]
    found = evaluated(tmp_path, slides, "fisher").metrics["fisher"]
    assert found["auc"] == pytest.approx(roc_auc_score(is_cancer, expected), abs=1e-4)
    assert found["per_patient"]["auc"] == pytest.approx(
        {"mean": np.mean(own), "sd": np.std(own, ddof=1), "count": 8}
    )
    assert found["calibration"]["brier"] == pytest.approx(brier_score_loss(is_cancer, expected), abs=1e-5)
    assert found["auc_interval_95"][0] < found["auc"] < found["auc_interval_95"][1]


def test_every_method_finds_a_real_signal_and_none_in_shuffled_labels(tmp_path):
    slides = noisy_slides(6, 100, effect=3)
    assert all(found["auc"] > 0.8 for found in evaluated(tmp_path, slides, METHODS, folds=2).metrics.values())
    random = np.random.default_rng(0)
    shuffled = [(samples, random.permutation(is_cancer)) for samples, is_cancer in slides]
    for found in evaluated(tmp_path, shuffled, METHODS, folds=2).metrics.values():
        assert found["auc"] == pytest.approx(0.5, abs=0.07)


def test_selection_never_sees_the_tested_patients(tmp_path):
    # Chosen on everyone, some of 156 columns of noise would seem to work well on these 120 regions.
    found = evaluated(tmp_path, noisy_slides(6, 20), "fisher", select=True, folds=2)
    assert found.metrics["fisher"]["auc"] < 0.62


def test_selection_finds_a_feature_that_the_paper_lacks(tmp_path):
    slides = [
        (np.roll(samples, -PAPER_COLUMNS[0], axis=1), classes)
        for samples, classes in noisy_slides(4, 150, effect=3)
    ]
    assert (
        evaluated(tmp_path, slides, "fisher", select=True, folds=4, tuning_patients=2).metrics["fisher"][
            "auc"
        ]
        > 0.9
    )


def test_a_signal_that_only_names_the_patient_does_not_leak(tmp_path):
    """Each patient has two slides, one class, and a look of their own."""
    looks = np.random.default_rng(1).normal(size=(12, 156)) * 3
    slides = [
        (samples + looks[n // 2], np.full(10, n % 4 < 2))
        for n, (samples, _) in enumerate(noisy_slides(24, 10))
    ]
    samples, is_cancer, _ = joined(slides)
    leaky = cross_val_predict(LDA, samples, is_cancer, cv=StratifiedKFold(shuffle=True, random_state=0))
    assert (leaky == is_cancer).mean() > 0.9
    cells = [{"patient": f"P{n // 2}"} for n in range(24)]
    for found in evaluated(tmp_path, slides, METHODS, cells, folds=3).metrics.values():
        assert found["auc"] < 0.7
        assert (found["patients_without_auc"], found["per_patient"]["auc"]["mean"]) == (12, None)


@pytest.mark.parametrize("method", METHODS)
def test_nothing_about_a_left_out_patient_changes_the_fit(tmp_path, method):
    slides, fits = noisy_slides(4, 15, effect=2), []
    for last in (slides[-1], (slides[-1][0] * 50 + 7, ~slides[-1][1])):
        regions = prepared(planted_cohort(tmp_path, [*slides[:-1], last]), Measure.TEXTURE)
        fits.append(make_learner(Method(method), regions).fit(np.arange(4) < 3).classifier.arrays())
    assert all(np.allclose(fits[0][name], fits[1][name]) for name in fits[0])


def test_a_patient_on_two_scanners_never_trains_for_their_own_test(tmp_path):
    cells = [
        {"patient": patient, "scanner_type": scanner}
        for patient, scanner in ("AX", "AY", "BX", "CY", ("", "Y"))
    ]
    regions = prepared(planted_cohort(tmp_path, noisy_slides(5), cells))
    folds = [
        (fold.name, np.flatnonzero(fold.training).tolist(), np.flatnonzero(fold.tested).tolist())
        for fold in Scheme(leave_out="Scanner type").split(regions)
    ]
    assert folds == [("X", [3, 4], [0, 2]), ("Y", [2], [1, 3, 4])]


def test_rows_with_no_patient_only_train(tmp_path):
    found = evaluated(tmp_path, noisy_slides(4), "fisher", [{}, {}, {"patient": ""}, {"patient": ""}])
    assert found.metrics["fisher"]["regions"] == 80
    assert found.notes == [
        "2 image(s) belong to no patient or group that was left out, so they only trained."
    ]
    with pytest.raises(FileError, match="--leave-out"):
        evaluated(tmp_path, noisy_slides(4), "fisher", [{"patient": ""}] * 4)


def test_a_fold_with_nothing_to_learn_from_is_named_and_skipped(tmp_path):
    slides = [(samples, classes & (n == 0)) for n, (samples, classes) in enumerate(noisy_slides(3))]
    found = evaluated(tmp_path, slides, "logistic")
    assert found.notes == ["P0 was not tested: without it there is no cancer to learn from."]
    assert found.metrics["logistic"]["auc"] is None
    assert "all of one class" in found.save(tmp_path / "out").read_text()


def test_the_command_writes_the_papers_results_section(tmp_path, cli):
    cells = [{"patient": f"=<b>{n}", "site": "AB"[n % 2]} for n in range(8)]
    table, out = planted_cohort(tmp_path, noisy_slides(8, effect=1.5), cells), tmp_path / "out"
    methods = "--method", "fisher,logistic", "svm"
    run = cli("evaluate", table, *methods, "--curve", "-o", out, "--cache", tmp_path)
    assert run.status == 0, run.err
    metrics = json.loads((out / "metrics.json").read_text())
    assert list(metrics) == ["fisher", "logistic", "svm"]

    def rows(name):
        return list(csv.DictReader((out / name).read_text().splitlines()))

    regions = rows("regions.csv")
    again = roc_auc_score([int(row["cancer"]) for row in regions], [float(row["svm"]) for row in regions])
    assert metrics["svm"]["auc"] == pytest.approx(again) == float(rows("methods.csv")[2]["auc"])
    assert [point["training_patients"] for point in metrics["fisher"]["training_curve"]] == [1, 2, 3, 4]
    assert sum(site["regions"] for site in metrics["svm"]["by_group"]["site"].values()) == 320

    aucs = [[float(row["auc"]) for row in rows("patients.csv") if row["method"] == name] for name in metrics]
    tests = {
        (row["test"], row["methods"]): row["p_value"] for row in rows("tests.csv") if row["measure"] == "auc"
    }
    for key, expected in {
        ("Shapiro-Wilk", "svm"): stats.shapiro(aucs[2]),
        ("Kruskal-Wallis", "fisher against logistic against svm"): stats.kruskal(*aucs),
        ("Wilcoxon rank-sum", "fisher against svm"): stats.ranksums(aucs[0], aucs[2]),
        ("Wilcoxon signed-rank", "fisher against svm"): stats.wilcoxon(aucs[0], aucs[2]),
    }.items():
        assert float(tests[key]) == pytest.approx(expected.pvalue)

    page = (out / "report.html").read_text()
    assert page.count('alt="Calls of svm"') == 8
    assert "=<b>" not in page
    assert regions[0]["patient"] == "'=<b>0"

    assert cli("evaluate", table, "--method", "fisher", "-o", out, "--cache", tmp_path).status == 0
    assert not (out / "training_curve.csv").exists()


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ([], 2, "give --method"),
        (["--method", "forest"], 2, "no method 'forest'"),
        (["--method", "svm", "--backbone", "resnet18"], 2, "--backbone is an option of alexnet"),
        (["--method", "svm", "--folds", "1"], 2, "2 or more"),
        (["--method", "svm", "--leave-out", "scanner"], 2, "no column 'scanner'"),
        (["--method", "svm", "--region-um", "5"], 2, "region_um must be"),
        (["--method", "svm", "--threshold", "1"], 2, "between 0 and 1"),
        (["--method", "adapt", "--sweep"], 2, "--sweep needs"),
        (["--model", "open", "--folds", "3"], 2, "not retrained"),
        (["--model", "absent.glandmap"], 1, "absent.glandmap"),
    ],
)
def test_a_wrong_request_gets_one_line_and_writes_nothing(tmp_path, cli, words, status, message):
    table = planted_cohort(tmp_path, noisy_slides(2))
    run = cli("evaluate", table, *words, "-o", tmp_path / "out", "--cache", tmp_path)
    assert (run.status, run.err.count("\n")) == (status, 1)
    assert message in run.err
    assert not (tmp_path / "out").exists()


def test_the_cohort_may_follow_a_list_of_methods(tmp_path, cli):
    table, out = planted_cohort(tmp_path, noisy_slides(3)), tmp_path / "out"
    assert (
        cli("evaluate", "--method", "fisher", "logistic", table, "-o", out, "--cache", tmp_path).status == 0
    )
    assert list(json.loads((out / "metrics.json").read_text())) == ["fisher", "logistic"]


def test_the_cohort_table_is_never_displaced_by_a_result(tmp_path, cli):
    table = planted_cohort(tmp_path, noisy_slides(3)).rename(tmp_path / "patients.csv")
    assert "is also an input" in cli("evaluate", table, "--method", "fisher", "-o", tmp_path).err
