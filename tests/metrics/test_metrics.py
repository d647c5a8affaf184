import numpy as np
import pytest
from sklearn import metrics

from missfit.metrics.confusion import Costs, table_scores
from missfit.metrics.objective import Objective
from missfit.metrics.scores import Outcome, baselines, intervals

# TP, FN, FP, TN; accuracy, F and MCC in percent; Xc, beta, beta_opt, beta_payoff
PUBLISHED = [
    (366, 9, 542, 15083, 96.56, 57.05, 61.55, -2.8854, 0.0000, 0.0357, 0.0001),
    (363, 12, 490, 15135, 96.86, 59.12, 63.08, -2.7828, 0.0000, 0.0324, 0.0001),
    (360, 15, 398, 15227, 97.42, 63.55, 66.55, -2.7267, 0.0000, 0.0265, 0.0001),
    (363, 12, 543, 15082, 96.53, 56.67, 61.09, -2.7597, 0.0000, 0.0359, 0.0001),
    (367, 8, 826, 14799, 94.79, 46.81, 53.32, -2.8358, 0.0000, 0.0550, 0.0002),
    (336, 39, 539, 15086, 96.39, 53.76, 57.32, -2.1683, 0.0013, 0.0375, 0.0013),
    (361, 14, 420, 15205, 97.29, 62.46, 65.70, -2.7469, 0.0000, 0.0279, 0.0001),
    (78, 48, 9, 12750, 99.56, 73.24, 74.30, -1.8992, 0.0013, 0.0044, 0.0007),
]


@pytest.mark.parametrize("row", PUBLISHED)
def test_the_papers_tables_7_and_8_follow_from_their_counts(row):
    tp, fn, fp, tn = row[:4]
    scores = table_scores(np.array([[tn, fp], [fn, tp]], float), Costs(10, 500))
    assert tuple(round(100 * scores[name], 2) for name in ("accuracy", "f1", "mcc")) == row[4:7]
    assert tuple(round(scores[f"paper_{name}"], 4) for name in ("xc", "beta", "beta_opt", "beta_payoff")) == row[7:]
    assert scores["cost"] == 10 * fp + 500 * fn


def test_textbook_signal_detection_corrects_only_rates_of_0_and_1():
    even = table_scores(np.array([[8413, 1587], [1587, 8413]], float), Costs())
    assert (even["d_prime"], even["criterion"], even["beta"]) == pytest.approx((2, 0, 1), abs=1e-3)
    assert table_scores(np.array([[20, 0], [0, 20]], float), Costs())["d_prime"] == pytest.approx(2 * 1.959964)


def answers(classes, rows=600):
    rng = np.random.default_rng(0)
    codes = rng.choice(classes, rows, p=[0.7, *[0.3 / (classes - 1)] * (classes - 1)])
    proba = np.round(np.exp(rng.normal(size=(rows, classes)) + 2 * np.eye(classes)[codes]), 0) + 0.1
    return codes, proba / proba.sum(axis=1, keepdims=True), rng.integers(1, 4, rows).astype(float)


@pytest.mark.parametrize("classes", [2, 4])
def test_weighted_scores_with_ties_equal_scikit_learns(classes):
    codes, proba, weights = answers(classes)
    outcome = Outcome(codes, proba, 0.3, Costs())
    scores, options = outcome.scores(weights), {"sample_weight": weights}
    truth, chances = (codes, proba[:, 1]) if classes == 2 else (np.eye(classes)[codes], proba)
    assert scores["auc"] == pytest.approx(metrics.roc_auc_score(truth, chances, **options))
    assert scores["average_precision"] == pytest.approx(metrics.average_precision_score(truth, chances, **options))
    assert scores["mcc"] == pytest.approx(metrics.matthews_corrcoef(codes, outcome.decided, **options))
    expected = metrics.precision_recall_fscore_support(
        codes, outcome.decided, average="binary" if classes == 2 else "macro", **options
    )
    assert (scores["precision"], scores["recall"], scores["f1"]) == pytest.approx(expected[:3])
    assert ("d_prime" in scores) == (classes == 2)


def test_an_unscored_row_is_not_flagged_and_shows_in_the_coverage():
    proba = np.array([[0.1, 0.9], [np.nan, np.nan], [0.9, 0.1], [0.8, 0.2]])
    outcome = Outcome(np.array([1, 1, 0, 0]), proba, 0.5, Costs())
    assert (outcome.scores()["recall"], outcome.complete_cases()["recall"]) == (0.5, 1)
    assert outcome.coverage() == {"rows_covered": 0.75, "failures_covered": 0.5}


def test_copies_of_a_machine_do_not_narrow_the_interval():
    codes, proba, _ = answers(2, 150)
    outcome = Outcome(np.tile(codes, 9), np.tile(proba, (9, 1)), 0.5, Costs())
    by_row, by_group = (intervals(outcome, groups, 0)["recall"] for groups in (None, np.tile(np.arange(150), 9)))
    assert by_row[0] < outcome.scores()["recall"] < by_row[1]
    assert np.diff(by_group) / np.diff(by_row) == pytest.approx(3, rel=0.25)


def test_flag_none_pays_for_every_miss_and_flag_all_for_every_false_alarm():
    found = baselines(np.array([0, 0, 0, 1]), np.array([3, 1]), Costs(10, 500))
    assert (found["flag none"]["cost"], found["flag all"]["cost"]) == (500, 30)


def test_the_threshold_is_bayes_with_costs_and_yields_to_the_limits():
    codes, proba, _ = answers(2)
    rows = (codes, proba, np.ones(600), np.ones(600, bool))
    assert Objective(Costs(10, 490)).threshold(*rows) == pytest.approx(0.02)
    assert (proba[codes == 1, 1] >= Objective(min_recall=0.99).threshold(*rows)).mean() >= 0.99
    assert 0.05 < (proba[:, 1] >= Objective(Costs(1, 99), max_alarm_rate=0.1).threshold(*rows)).mean() <= 0.1
    best = max(metrics.matthews_corrcoef(codes, proba[:, 1] >= t) for t in np.linspace(0.05, 0.95, 19))
    assert metrics.matthews_corrcoef(codes, proba[:, 1] >= Objective().threshold(*rows)) > best - 0.02
