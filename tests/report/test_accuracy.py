import numpy as np
import pytest
from scipy.stats import mannwhitneyu
from sklearn.metrics import average_precision_score, roc_auc_score, roc_curve

from radarc.report.accuracy import HeldOut, accuracy_figures, auroc_gate
from radarc.report.errors import decisions_gate
from radarc.report.judged import Judged
from radarc.report.metrics import metric_draws, resampled, roc_points

LABEL = np.repeat(["person", "person", "ood", "ood"], [200, 200, 500, 100])
DISTURBER = np.repeat(["", "fan", "fan", "none"], [200, 200, 500, 100])
SCORES = np.random.default_rng(0).normal(1.5 * (LABEL == "ood"))


def figures(int8_scores, int8_threshold=1.0):
    def judged(scores, threshold):
        return Judged(scores[:, None], np.array([threshold]), 1 * (scores <= threshold), scores)

    both = {"float": judged(SCORES, 1.0), "int8": judged(int8_scores, int8_threshold)}
    activity = np.where(LABEL == "ood", "", "sitting")
    return accuracy_figures(
        HeldOut(("person",), LABEL, activity, DISTURBER, np.arange(1000) // 5, (), both),
        "simulated",
    )


def passes(found):
    changed = decisions_gate(found["changed_decisions"]["count"], found["windows"])
    return [auroc_gate(found).passed, changed.passed]


def test_metrics_follow_their_definitions():
    found = figures(SCORES)
    own, people, others = found["classes"]["person"]["int8"], SCORES[:400], SCORES[400:900]
    assert own["auroc"]["value"] == pytest.approx(
        100 * mannwhitneyu(others, people).statistic / 200_000
    )
    assert own["fpr95"]["value"] == pytest.approx(100 * np.mean(others <= np.sort(people)[379]))
    assert own["fpr80"]["value"] == pytest.approx(100 * np.mean(others <= np.sort(people)[319]))
    precisions = [np.sum(people <= s) / np.sum(SCORES[:900] <= s) for s in people]
    assert own["aupr_in"]["value"] == pytest.approx(100 * np.mean(precisions))
    low, high = own["auroc"]["interval"]
    assert low < own["auroc"]["value"] < high < low + 8
    assert passes(found) == [True, True]


def test_each_draw_of_the_bootstrap_is_scikit_learn_s():
    tied, person, recording = SCORES.round(1), LABEL == "person", np.arange(1000) // 50
    draws = metric_draws(tied, person, recording)
    for draw, weights in zip(draws[:5] / 100, resampled(recording), strict=False):
        false_rate, true_rate, _ = roc_curve(
            person, -tied, sample_weight=weights, drop_intermediate=False
        )
        wanted = [
            roc_auc_score(person, -tied, sample_weight=weights),
            average_precision_score(person, -tied, sample_weight=weights),
            average_precision_score(~person, tied, sample_weight=weights),
            *false_rate[np.searchsorted(true_rate, (0.95, 0.8))],
        ]
        np.testing.assert_allclose(draw, wanted)


def test_the_plotted_curve_is_scikit_learns():
    rng = np.random.default_rng(0)
    scores, person = rng.integers(20, size=200), rng.random(200) < 0.4
    wanted = roc_curve(person, -scores, drop_intermediate=False)[:2]
    np.testing.assert_allclose(roc_points(scores, person), wanted)


def test_a_lower_auroc_fails_even_where_no_decision_changes():
    assert passes(figures(np.where(SCORES > 1, 2.0, 0.0))) == [False, True]


def test_changed_decisions_fail_even_where_the_auroc_holds():
    assert passes(figures(SCORES, int8_threshold=1.2)) == [True, False]
