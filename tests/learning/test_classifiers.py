import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from glandmap.errors import GlandmapError
from glandmap.learning.methods.classifiers import boosted_trees, fit_boosting, fit_logistic, fit_svm
from glandmap.learning.methods.fisher import Moments
from glandmap.learning.methods.selection import eliminate_backward

LDA = LinearDiscriminantAnalysis(solver="lsqr", priors=[0.5, 0.5])


def correlated(count=300, features=6, seed=0):
    random = np.random.default_rng(seed)
    is_cancer, patients = random.random(count) < 0.4, np.arange(count) % 3
    samples = random.normal(size=(count, features)) + random.normal(size=(count, 1)) + patients[:, None] / 4
    samples += np.outer(is_cancer, random.normal(size=features))
    return (samples * np.geomspace(0.1, 10, features)).astype(np.float32), is_cancer, patients


def fit_fisher(samples, is_cancer, patients, chosen=(True, True, True)):
    moments = Moments.of((samples[patients == n], is_cancer[patients == n]) for n in range(3))
    return moments.pooled(np.array(chosen)).classifier()


@given(seed=st.integers(0, 1000), left_out=st.integers(0, 2))
def test_fisher_from_patients_moments_is_scikit_learns(seed, left_out):
    samples, is_cancer, patients = correlated(seed=seed)
    ours = fit_fisher(samples, is_cancer, patients, np.arange(3) != left_out)
    theirs = LDA.fit(samples[patients != left_out].astype(float), is_cancer[patients != left_out])
    assert ours.probabilities(samples) == pytest.approx(theirs.predict_proba(samples)[:, 1], abs=1e-4)


def test_logistic_regression_is_scikit_learns_on_standardised_features():
    samples, is_cancer, _ = correlated()
    theirs = make_pipeline(StandardScaler(), LogisticRegression(tol=1e-8)).fit(samples, is_cancer)
    ours = fit_logistic(samples, is_cancer)
    assert ours.probabilities(samples) == pytest.approx(theirs.predict_proba(samples)[:, 1], abs=1e-3)


def test_the_svm_has_the_papers_margins_times_platts_slope():
    samples, is_cancer, patients = correlated()
    machine = SVC(C=12.5, gamma=0.50625, class_weight="balanced")
    unseen = correlated(2000, seed=1)[0]
    margins = make_pipeline(StandardScaler(), machine).fit(samples, is_cancer).decision_function(unseen)
    logits = fit_svm(samples, is_cancer, patients).logits(unseen)
    slope = logits @ margins / (margins @ margins)
    assert slope > 0.5
    assert logits / slope == pytest.approx(margins, abs=5e-3)


def test_boosted_trees_as_arrays_are_scikit_learns_even_between_neighbouring_numbers():
    samples, is_cancer, _ = correlated()
    low = np.nextafter(np.float32(1), 2)
    samples[:150, 0] = np.where(is_cancer[:150], np.nextafter(low, np.float32(2)), low)
    theirs = HistGradientBoostingClassifier(max_iter=10, min_samples_leaf=5).fit(samples, is_cancer)
    assert boosted_trees(theirs).logits(samples) == pytest.approx(theirs.decision_function(samples), abs=1e-4)


@pytest.mark.parametrize(
    "fit",
    [fit_fisher, fit_svm, lambda x, y, _: fit_logistic(x, y), lambda x, y, _: fit_boosting(x, y)],
    ids=["fisher", "svm", "logistic", "boosting"],
)
def test_constant_and_collinear_columns_do_no_harm(fit):
    samples, is_cancer, patients = correlated(600)
    awkward = np.column_stack([samples, np.full(600, 0.1), np.zeros(600), samples[:, 0] - samples[:, 1]])
    aucs = [
        roc_auc_score(is_cancer[300:], fit(x[:300], is_cancer[:300], patients[:300]).probabilities(x[300:]))
        for x in (samples, awkward.astype(np.float32))
    ]
    assert aucs[1] == pytest.approx(aucs[0], abs=0.03)


def test_backward_selection_makes_scikit_learns_choices():
    samples, is_cancer, patients = correlated(900, 7)
    order = eliminate_backward(samples, is_cancer, patients).order
    splits = list(LeaveOneGroupOut().split(samples, groups=patients))
    for size in range(7, 1, -1):
        kept = sorted(order[-size:])
        peer = SequentialFeatureSelector(
            LDA, n_features_to_select=size - 1, direction="backward", scoring="roc_auc", cv=splits
        )
        assert kept[peer.fit(samples[:, kept].astype(float), is_cancer).support_.argmin()] == order[-size]


def test_patients_of_one_class_are_judged_by_the_pooled_auc_and_the_best_size_is_kept():
    samples, is_cancer, patients = correlated()
    patients = patients + 3 * is_cancer
    found = eliminate_backward(samples, is_cancer, patients)
    for dropped, auc in enumerate(found.aucs):
        chosen = samples[:, found.order[dropped:]].astype(float)
        scores = cross_val_predict(
            LDA, chosen, is_cancer, groups=patients, cv=LeaveOneGroupOut(), method="decision_function"
        )
        assert auc == pytest.approx(roc_auc_score(is_cancer, scores), abs=1e-4)
    assert found.best == sorted(found.order[np.argmax(found.aucs) :])


def test_selection_needs_two_patients_of_each_class():
    samples, is_cancer, patients = correlated()
    with pytest.raises(GlandmapError, match="two patients with cancer"):
        eliminate_backward(samples, is_cancer & (patients == 0), patients)
