from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from tables import boilers, dataset

from missfit.data.splits import make_folds
from missfit.errors import InputError
from missfit.models.families import FAMILIES, Family
from missfit.models.reading_check import Bars
from missfit.search.candidate import CandidateStore
from missfit.search.cross_validator import CrossValidator
from missfit.search.defences import Defences
from missfit.search.evaluator import cross_validator
from missfit.search.fitting import search
from missfit.search.grid import grid_cells, run_grid
from missfit.search.selection import winner_of
from missfit.search.workers import Workers
from missfit.settings import SearchSettings

DATA = dataset(boilers(400))


def searched(data=DATA, **settings):
    return search(data, SearchSettings(**settings), Workers())


@pytest.mark.parametrize("classifier", ["knn", "random_forest"])
def test_random_labels_with_oversampling_give_an_auc_near_one_half(classifier):
    rng = np.random.default_rng(0)
    data = dataset(
        pd.DataFrame(rng.normal(size=(1500, 6)))
        .rename(columns=str)
        .assign(y=rng.choice(["a", "b"], 1500, p=[0.9, 0.1]))
    )
    found = searched(
        data, classifiers=classifier, treatments="mean", imbalance="smote", trials=1, folds=3, calibrate=False
    )
    assert found.trials[0].config.imbalance == "smote"
    assert found.metrics["cv_auc"] == pytest.approx(0.5, abs=0.07)


def test_smote_copes_with_four_failures():
    data = dataset(boilers(100).assign(state=["fail"] * 4 + ["ok"] * 96))
    assert searched(data, classifiers="logistic", imbalance="smote", trials=1).trials[0].state == "complete"


def test_masked_copies_come_from_the_folds_own_rows():
    folds = make_folds(DATA.codes, None, None, 3, 0)
    defences = Defences.of(DATA, folds, SearchSettings())
    hours = CrossValidator(DATA, folds, defences, 0)._masked(0).values[:, -1]
    assert 0.2 < np.isnan(hours).mean() < 0.45
    own, held_out = (set(DATA.values[rows, -1]) for rows in folds[0])
    assert np.isin(hours[~np.isnan(hours)], list(own)).mean() > 0.95  # the others have been made false
    assert not set(hours) & (held_out - own)


def test_a_folds_check_learns_nothing_from_the_rows_that_it_holds_out():
    folds = make_folds(DATA.codes, None, None, 3, 0)
    values = DATA.values.copy()
    values[folds[0][1], -1] += 1e6
    check = Defences.of(replace(DATA, values=values), folds, SearchSettings()).checks[0]
    assert replace(check, bars=Bars(10, 10))(values[folds[0][1]]).suspect[:, -1].all()


def test_hopeless_trials_are_pruned_and_the_blend_wins_only_if_it_is_better():
    found = searched(classifiers="logistic,knn", treatments="mean,regression", trials=20)
    assert {trial.state for trial in found.trials} == {"complete", "pruned"}
    assert found.winner is winner_of(found.single, found.blend)
    single = replace(found.single, nested_loss=1.0, nested_log_loss=1.0)
    for loss, log_loss, wins in ((0.9, 1.1, True), (1.1, 0.9, True), (1.0, 1.0, False), (1.1, 1.1, False)):
        blend = replace(found.blend, nested_loss=loss, nested_log_loss=log_loss)
        assert winner_of(single, blend) is (blend if wins else single)


def test_a_failing_trial_is_recorded_and_the_search_goes_on(monkeypatch):
    monkeypatch.setitem(FAMILIES, "broken", Family(lambda seed: 1 / 0))
    found = searched(classifiers="broken,logistic", trials=5)
    assert {(trial.config.classifier, trial.state) for trial in found.trials} == {
        ("broken", "failed"),
        ("logistic", "complete"),
    }
    with pytest.raises(InputError, match=r"Every trial failed.*ZeroDivisionError"):
        searched(classifiers="broken", trials=1)


def test_a_timeout_ends_the_search_with_a_model():
    assert 1 <= len(searched(classifiers="logistic", trials=500, timeout=0.001).trials) <= 4


def test_a_table_over_the_search_limit_still_gets_true_probabilities():
    data = dataset(boilers(3000))
    model = searched(data, classifiers="logistic,xgboost", trials=3, search_rows=600).model
    assert model.proba(data.values)[:, 1].mean() == pytest.approx(data.codes.mean(), abs=0.02)


def test_groups_with_the_same_columns_share_their_fits(monkeypatch):
    fits = []
    logistic = FAMILIES["logistic"]
    counted = replace(logistic, build=lambda **chosen: fits.append(1) or logistic.build(**chosen))
    monkeypatch.setitem(FAMILIES, "logistic", counted)
    settings = SearchSettings(classifiers="logistic", folds=3)
    cells = grid_cells(DATA, {"all": 0.9, "also all": 0.5, "whole": 0.01, "also whole": 0.02}, settings)
    cells = run_grid(cross_validator(DATA, settings, Workers()), cells, settings, Workers(), CandidateStore())
    assert len(fits) == 2 * 3
    assert cells[0].loss == cells[1].loss != cells[2].loss == cells[3].loss
    assert [cell.config.cutoff for cell in cells] == [0.9, 0.5, 0.01, 0.02]
