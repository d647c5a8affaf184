from dataclasses import replace

import numpy as np
import pytest
from tables import boilers, dataset, noise

from missfit import MissfitClassifier
from missfit.errors import InputError
from missfit.models.recipe import Recipe
from missfit.search.fitting import search
from missfit.search.selection import candidates
from missfit.search.trials import Journal, Trial, validating
from missfit.search.workers import Workers
from missfit.settings import SearchSettings


def test_a_folds_labels_have_no_part_in_the_choices_that_it_judges():
    recipes = [Recipe(name, "mean") for name in ("logistic", "svm", "xgboost", "extra_trees")]
    with validating(dataset(boilers(400)), SearchSettings(), Workers()) as validation:
        trials = list(validation.run([Trial(recipe.classifier, recipe) for recipe in recipes], Journal()))
    judge = validation.judge
    before = candidates(judge, trials, True)
    judge.codes = np.where(judge.fold == 0, 1 - judge.codes, judge.codes)
    for old, new in zip(before, candidates(judge, trials, True), strict=True):
        np.testing.assert_array_equal(old.by_fold[0].proba, new.by_fold[0].proba)
        assert old.by_fold[0].threshold == new.by_fold[0].threshold
        assert not np.array_equal(old.by_fold[1].proba, new.by_fold[1].proba)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("costs", [{}, {"cost_fp": 1, "cost_fn": 6}])
def test_noise_does_not_beat_a_fixed_answer_and_a_weak_signal_does(seed, costs):
    settings = SearchSettings(classifiers="logistic,xgboost", trials=4, outage=0, **costs)
    assert not search(dataset(noise(seed=seed)), settings, Workers()).beats_fixed_answers
    assert search(dataset(boilers(400, seed, noise=3)), settings, Workers()).beats_fixed_answers


def test_a_named_treatment_is_the_only_one_fitted():
    frame = boilers(200)
    model = MissfitClassifier(treatments="native", trials=14, folds=2).fit(frame.drop(columns="state"), frame["state"])
    assert set(model.trials_["treatment"]) == {"native"}
    with pytest.raises(InputError, match="needs a classifier that takes gaps"):
        search(dataset(frame), SearchSettings(treatments="native", classifiers="logistic"), Workers())


def rings(rows=400):
    """Failures lie far from the centre, which suits neighbours and the RBF kernel."""
    frame = noise(rows)[["s0", "s1", "s2"]]
    return frame.assign(state=np.where((frame**2).sum(axis=1) > 5, "fail", "ok"))


def members_with_rows(model):
    recipes = [member.recipe for member in model.members]
    kept = ("knn", "1nn", "nearest", "reduced", "rbf")
    return [each for each in recipes if {each.classifier, each.treatment, *each.hyperparameters.values()} & set(kept)]


def test_a_model_holds_training_rows_only_on_request_and_says_when_one_would_have_won():
    data, settings = dataset(rings()), SearchSettings(trials=8, folds=3)
    found = search(data, settings, Workers())
    assert not members_with_rows(found.model)
    assert {"svm", "knn"} <= {trial.recipe.classifier for trial in found.trials}
    assert "svm" in found.notes[0] and "would have won" in found.notes[0]
    for asked in ({"share_rows": True}, {"classifiers": ("svm", "logistic")}):
        assert members_with_rows(search(data, settings.model_copy(update=asked), Workers()).model)


def test_the_study_records_what_was_fitted():
    found = search(dataset(boilers(150)), SearchSettings(trials=28, folds=2), Workers())
    assert len(found.study.trials) == 28
    for told, trial in zip(found.study.trials, found.trials, strict=True):
        recipe = trial.recipe
        own = {f"{recipe.classifier}.{name}": value for name, value in recipe.hyperparameters.items()}
        fitted = vars(replace(recipe, hyperparameters={})) | own | {"keep_all": recipe.cutoff is None}
        recorded = {name.partition("_without_")[0]: value for name, value in told.params.items()}
        assert recorded.items() <= fitted.items()
        assert all(name in recorded for name in ("masked", "indicators", "cross_checks", *own) if fitted[name])
        assert told.state.name.lower() == trial.state
