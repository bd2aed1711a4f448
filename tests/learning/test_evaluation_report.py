"""What a user reads of an evaluation, against scikit-learn and against counts made by hand."""

import csv
import html
import re
from base64 import b64decode
from dataclasses import replace
from io import BytesIO

import numpy as np
import pytest
from PIL import Image
from sklearn import metrics as sk

from glandmap.labels import Label
from glandmap.learning import evaluate
from glandmap.learning.evaluation.report import OUTCOME_COLOURS
from glandmap.learning.evaluation.summary import Summary
from glandmap.learning.regions import LABELS
from tests.support.learning import noisy_slides, planted_cohort


def read_rows(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8").splitlines()))


def read_tables(report):
    """Return each table of a page as {its row's first cell: {heading: the figures in that cell}}."""

    def cells(row):
        found = re.findall(r"<t[hd][^>]*>(.*?)</t[hd]>", row, re.DOTALL)
        return [html.unescape(re.sub("<.*?>", "", cell)) for cell in found]

    def figures(cell):
        return [float(figure) for figure in re.findall(r"\d+\.?\d*", cell)]

    tables = []
    for table in re.findall("<table>(.*?)</table>", report.read_text(encoding="utf-8"), re.DOTALL):
        head, *rows = map(cells, re.findall("<tr.*?</tr>", table, re.DOTALL))
        tables.append({row[0]: dict(zip(head[1:], map(figures, row[1:]), strict=True)) for row in rows})
    return tables


def cell(tables, row, column):
    return next(table[row][column] for table in tables if column in table.get(row, {}))


@pytest.fixture
def run(tmp_path, cli):
    def evaluated(slides, *options, cells=None):
        table = planted_cohort(tmp_path, slides, cells)
        ran = cli(
            "evaluate", table, "--method", "fisher", *options, "-o", tmp_path / "out", "--cache", tmp_path
        )
        assert ran.status == 0, ran.err
        return ran.out, tmp_path / "out"

    return evaluated


def test_the_report_tables_and_console_give_the_figures_at_the_chosen_threshold(run):
    sites = [{"site": "AB"[number % 2]} for number in range(10)]
    printed, out = run(noisy_slides(10, effect=1.5), "--threshold", 0.3, "--folds", 2, cells=sites)
    regions = read_rows(out / "regions.csv")
    truth, score = (np.array([float(row[name]) for row in regions]) for name in ("cancer", "fisher"))
    (true_negatives, false_positives), (false_negatives, true_positives) = sk.confusion_matrix(
        truth, score >= 0.3
    )
    expected = {
        "AUC": sk.roc_auc_score(truth, score),
        "AU-PRC": sk.average_precision_score(truth, score),
        "Its baseline": truth.mean(),
        "Error rate": 1 - sk.accuracy_score(truth, score >= 0.3),
        "False-negative rate": false_negatives / truth.sum(),
        "False-positive rate": false_positives / (1 - truth).sum(),
        "True positives": true_positives,
        "False negatives": false_negatives,
        "False positives": false_positives,
        "True negatives": true_negatives,
        "Brier score": sk.brier_score_loss(truth, score),
    }
    tables = read_tables(out / "report.html")
    assert {name: cell(tables, "fisher", name)[0] for name in expected} == pytest.approx(expected, abs=6e-4)

    (method,) = read_rows(out / "methods.csv")
    auc, low, high = (float(method[name]) for name in ("auc", "auc_low_95", "auc_high_95"))
    assert low < auc < high
    assert cell(tables, "fisher", "AUC")[1:] == pytest.approx([low, high], abs=0.006)
    assert (
        f"AUC {auc:.3f} ({low:.3f} to {high:.3f}), error rate {expected['Error rate']:.1%}, on 400" in printed
    )

    at_b = np.array([int(row["patient"][1:]) % 2 == 1 for row in regions])
    assert cell(tables, "B", "AUC")[0] == pytest.approx(sk.roc_auc_score(truth[at_b], score[at_b]), abs=6e-4)
    missed_at_b = (score[at_b & (truth == 1)] < 0.3).mean()
    assert cell(tables, "B", "False-negative rate") == pytest.approx([missed_at_b], abs=6e-4)
    assert [(float(row["x_um"]), float(row["y_um"])) for row in regions[:2]] == [(0, 0), (480, 0)]

    page = (out / "report.html").read_text(encoding="utf-8")
    assert "2-fold, grouped by patient" in page
    assert "<b>0.3</b>threshold" in page
    assert "No interval" not in page
    assert re.search(r'<img src="data:image/[^"]{2000,}" alt="ROC', page)


def test_a_map_colours_each_call_as_its_legend_says(run):
    _, out = run(noisy_slides(3, effect=1))
    page = (out / "report.html").read_text(encoding="utf-8")
    picture = Image.open(BytesIO(b64decode(re.search('class="calls" src="[^,]*,([^"]*)"', page)[1])))
    names = {
        (0, 0): "True negative",
        (0, 1): "False positive",
        (1, 0): "False negative",
        (1, 1): "True positive",
    }
    calls = [
        names[int(row["cancer"]), float(row["fisher"]) >= 0.5] for row in read_rows(out / "regions.csv")[:40]
    ]
    assert np.array_equal(np.asarray(picture.convert("RGB"))[0], [OUTCOME_COLOURS[name] for name in calls])


@pytest.mark.parametrize("heading", ["Site", "Case"])
def test_a_column_is_left_out_by_its_own_heading(run, heading):
    cells = [{heading: "AB"[number % 2]} for number in range(4)]
    _, out = run(noisy_slides(4), "--leave-out", heading, cells=cells)
    assert f"Leave one {heading.lower()} out" in (out / "report.html").read_text(encoding="utf-8")


def test_one_benign_region_gives_no_interval_and_says_why(tmp_path):
    slides = [(samples, np.ones(40, bool)) for samples, _ in noisy_slides(8)]
    slides[0][1][0] = False
    evaluation = with_own_classes(tmp_path, slides)
    found = evaluation.metrics["fisher"]
    why = "only 1 patient has benign regions, and 5 are needed"
    for measure in ("auc", "auprc", "false_positive_rate"):
        assert (found[f"{measure}_interval_95"], found["why_no_interval"][measure]) == (None, why)
    assert found["false_negative_rate_interval_95"]
    assert f"No interval for AUC, AU-PRC, False-positive rate: {why}." in evaluation.save(
        tmp_path / "out"
    ).read_text("utf-8")
    assert read_rows(tmp_path / "out/methods.csv")[0]["why_no_interval"] == why


@pytest.mark.parametrize(
    ("patients", "effect", "why"),
    [(4, 1, "only 4 patients have benign regions"), (6, 50, "the draws give one value")],
)
def test_few_patients_or_a_faultless_sample_give_no_interval(run, patients, effect, why):
    sites = [{"site": "AB"[number < 2]} for number in range(patients)]
    printed, out = run(noisy_slides(patients, effect=effect), "--method", "logistic", cells=sites)
    assert (out / "report.html").read_text("utf-8").count(
        "No interval for the AUC of B: only 2 patients"
    ) == 1
    assert f"(no interval: {why}" in printed
    assert {row["low_95"] for row in read_rows(out / "tests.csv")} == {""}


def with_own_classes(folder, slides, patterns=None):
    """Return an evaluation of made-up scores on these slides' classes, as of a model that needs no folds."""
    evaluation = evaluate(planted_cohort(folder, noisy_slides(len(slides))), "fisher", cache=folder, folds=2)
    found = evaluation.summaries["fisher"].predictions
    is_cancer = np.concatenate([classes for _, classes in slides])
    marked, called = patterns or (np.full(len(is_cancer), 3), 0)
    graded = [LABELS.index(Label(f"G{pattern}")) for pattern in marked]
    found.regions.table["label"] = np.where(is_cancer, graded, LABELS.index(Label.BENIGN))
    found.regions.is_cancer[:] = is_cancer
    found.values["pattern"] = called
    return replace(evaluation, summaries={"fisher": Summary(replace(found))})


@pytest.mark.parametrize("patients_with_pattern_5", [8, 1])
def test_grades_are_tabled_with_the_marked_ones_in_rows(tmp_path, patients_with_pattern_5):
    slides, random = noisy_slides(8), np.random.default_rng(0)
    marked = np.where(np.arange(320) < 40 * patients_with_pattern_5, random.choice([3, 5], 320), 3)
    called = np.where(random.random(320) < 0.3, 4, marked)
    evaluation = with_own_classes(tmp_path, slides, (marked, called))
    found, report = evaluation.summaries["fisher"].predictions, evaluation.save(tmp_path / "out")
    tables = read_tables(report)
    upgraded = found.is_cancer & found.called & (marked == 3) & (called == 4)
    assert (cell(tables, "Pattern 3", "Pattern 4"), cell(tables, "Pattern 4", "Pattern 3")) == (
        [upgraded.sum()],
        [0],
    )
    kappa, *ends = cell(tables, "Marked cancer, whether found or not", "Quadratic kappa")
    expected = sk.cohen_kappa_score(marked[found.is_cancer], called[found.is_cancer], weights="quadratic")
    assert kappa == pytest.approx(expected, abs=6e-4)
    assert (
        bool(ends)
        == ("only 1 patient has pattern 5" not in report.read_text("utf-8"))
        == (patients_with_pattern_5 > 1)
    )
