import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from glandmap.learning.evaluation import scores
from glandmap.learning.folds import assign_folds, dealing_order
from glandmap.learning.metrics import auc, bootstrap_interval

calls = st.lists(st.tuples(st.booleans(), st.integers(0, 10)), max_size=40)


@given(calls)
def test_measures_are_scikit_learns_with_ties(pairs):
    is_cancer, tenths = map(np.array, zip((True, 5), (False, 5), *pairs, strict=True))
    cancer = tenths / 10
    found = scores.detection(is_cancer, cancer, 0.5)
    confusion = metrics.confusion_matrix(is_cancer, cancer >= 0.5)
    assert found["auc"] == pytest.approx(metrics.roc_auc_score(is_cancer, cancer))
    assert found["auc"] == pytest.approx(auc(is_cancer, cancer))
    assert found["auprc"] == pytest.approx(metrics.average_precision_score(is_cancer, cancer))
    assert [found[name] for name in scores.OUTCOMES] == confusion.ravel().tolist()
    assert found["false_negative_rate"] == pytest.approx(confusion[1, 0] / confusion[1].sum())
    assert found["false_positive_rate"] == pytest.approx(confusion[0, 1] / confusion[0].sum())


@pytest.mark.parametrize("is_cancer", [True, False])
def test_one_class_has_an_error_rate_but_no_auc(is_cancer):
    found = scores.detection(np.full(2, is_cancer), np.array([0.2, 0.9]), 0.5)
    assert (found["auc"], found["auprc"], found["error_rate"]) == (None, None, 0.5)


def test_kappa_is_scikit_learns():
    random = np.random.default_rng(0)
    truth = random.integers(4, size=200)
    called = (truth + random.integers(-1, 2, 200)).clip(0, 3)
    expected = metrics.cohen_kappa_score(truth, called, weights="quadratic")
    assert scores.quadratic_kappa(metrics.confusion_matrix(truth, called)) == pytest.approx(expected)


def test_intervals_from_counts_match_drawing_patients_and_are_wider_than_drawing_regions():
    random = np.random.default_rng(0)
    patients, is_cancer = np.arange(3000) % 12, random.random(3000) < 0.3
    cancer = random.normal(size=3000) + is_cancer * random.uniform(0, 2.5, 12)[patients]
    ours = scores.interval_95(scores.detection_draws(is_cancer, cancer, 0.5, patients)["auc"])
    assert ours == pytest.approx(
        bootstrap_interval(lambda i: auc(is_cancer[i], cancer[i]), patients), abs=0.015
    )
    by_region = scores.interval_95(scores.detection_draws(is_cancer, cancer, 0.5, np.arange(3000))["auc"])
    assert np.ptp(ours) > 2 * np.ptp(by_region)


def test_one_patient_gives_no_interval():
    draws = scores.detection_draws(np.array([True, False]), np.array([0.9, 0.1]), 0.5, np.zeros(2, int))
    assert scores.interval_95(draws["auc"]) is None


@given(st.lists(st.integers(0, 12), min_size=1, max_size=60), st.integers(2, 5))
def test_folds_never_split_a_group_and_any_two_first_patients_hold_both_classes(groups, count):
    groups = np.array(groups)
    folds = assign_folds(groups, count, strata=groups % 2)
    assert len(set(zip(groups, folds, strict=True))) == len(set(groups))
    order = dealing_order(groups, groups % 2 == 1)
    assert sorted(order) == sorted(set(groups))
    assert set(order[:2] % 2) == set(groups % 2)
