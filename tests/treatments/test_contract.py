"""What every treatment promises."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier
from sklearn.utils.estimator_checks import check_estimator
from tables import boilers

from missfit.treatments import TREATMENTS, CompleteCaseClassifier

ESTIMATORS = [each.estimator() for each in TREATMENTS.values()]
ESTIMATORS += [each.estimator(add_indicator=True) for each in TREATMENTS.values() if each.fills]
pytestmark = pytest.mark.parametrize("treatment", ESTIMATORS, ids=repr)
FRAME = boilers(120)
NUMBERS, LABELS = FRAME[["pressure", "hours"]].astype(float), FRAME["state"]


def answers(treatment, train, rows):
    fitted = clone(treatment).fit(train, LABELS)
    found = pd.DataFrame(fitted.predict_proba(rows) if is_classifier(fitted) else fitted.transform(rows))
    assert len(found) == len(rows)
    unanswered = found.isna().any(axis=1).to_numpy()
    if isinstance(treatment, CompleteCaseClassifier):
        assert unanswered.tolist() == rows.loc[:, train.notna().any()].isna().any(axis=1).tolist()
    else:
        assert not unanswered.any()
    return found


def test_it_is_a_scikit_learn_estimator(treatment):
    results = check_estimator(treatment, on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 35


def test_a_gap_first_seen_at_prediction_is_treated_and_spares_other_rows(treatment):
    rows = NUMBERS[:5].assign(pressure=[np.nan, *NUMBERS["pressure"][1:5]])
    np.testing.assert_allclose(answers(treatment, NUMBERS, rows)[1:], answers(treatment, NUMBERS, NUMBERS[:5])[1:])


def test_an_empty_column_is_not_dropped_in_silence(treatment):
    train = NUMBERS.assign(empty=np.nan)
    found = answers(treatment, train, train[:4].assign(empty=[1, np.nan, 3, np.nan]))
    assert found.shape[1] == (2 if is_classifier(treatment) else 3 + treatment.add_indicator)


def test_a_row_with_nothing_present_is_treated(treatment):
    train = FRAME[["pressure", "heat", "flow"]].copy()
    train.iloc[0] = np.nan
    assert len(answers(treatment, train, train[:2])) == 2


def test_categories_are_taken_and_an_unseen_one_is_a_gap(treatment):
    train = NUMBERS.assign(plant=FRAME["plant"].mask(FRAME.index % 9 == 0))
    rows = train[1:3].assign(plant=[None, "East"])
    found, fitted = answers(treatment, train, rows), clone(treatment).fit(train, LABELS)
    unseen = rows.assign(plant=["Mars", "East"])
    pd.testing.assert_frame_equal(
        pd.DataFrame(fitted.predict_proba(unseen) if is_classifier(fitted) else fitted.transform(unseen)), found
    )
    if not is_classifier(fitted):
        assert found["plant"].iloc[0] in {"East", "West", "Süd"}
