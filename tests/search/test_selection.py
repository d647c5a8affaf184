from dataclasses import replace

import numpy as np
import pytest
from tables import boilers, dataset, labelled, noise, sensors

from missfit import MissfitClassifier
from missfit.errors import InputError
from missfit.models.config import PipelineConfig
from missfit.models.families import FAMILIES
from missfit.search.candidate import Candidate, CandidateStore
from missfit.search.evaluator import cross_validator, evaluating
from missfit.search.fitting import search
from missfit.search.selection import Picker, finalists
from missfit.search.workers import Workers
from missfit.settings import SearchSettings


@pytest.fixture
def evaluator():
    validator = cross_validator(dataset(boilers(400)), SearchSettings(), Workers())
    with evaluating(validator, SearchSettings(), Workers()) as found:
        configs = [PipelineConfig(name, "mean") for name in ("logistic", "svm", "xgboost", "extra_trees")]
        found.trials = list(found.run([Candidate(config.classifier, config) for config in configs], CandidateStore()))
    return found


def finalists_of(evaluator, trials):
    with Workers().sharing(evaluator) as threads:
        return finalists(evaluator, trials, True, threads)


def test_a_folds_rows_have_no_part_in_the_choices_that_it_judges(evaluator):
    first_fold = (evaluator.out_of_fold(evaluator.trials).fold == 0)[:, None]
    spoilt = [replace(each, scores=np.where(first_fold, -each.scores, each.scores)) for each in evaluator.trials]
    for old, new in zip(finalists_of(evaluator, evaluator.trials), finalists_of(evaluator, spoilt), strict=True):
        assert [each.name for each in old.by_fold[0].members] == [each.name for each in new.by_fold[0].members]
        np.testing.assert_array_equal(
            old.by_fold[0].calibration.blend.weights, new.by_fold[0].calibration.blend.weights
        )
        assert old.by_fold[0].calibration.threshold == new.by_fold[0].calibration.threshold
        assert old.by_fold[1].loss < new.by_fold[1].loss and old.nested_loss < new.nested_loss


def test_the_best_of_many_lucky_trials_looks_good_only_on_the_rows_that_picked_it(evaluator):
    rng, trial = np.random.default_rng(0), evaluator.trials[0]
    lucky = [replace(trial, name=str(n), scores=rng.normal(size=trial.scores.shape)) for n in range(30)]
    (single,) = finalists_of(evaluator, lucky)  # they are all of one kind, so there is no blend
    assert single.loss < 0.99 and single.loss < single.nested_loss - 0.01


def test_a_blend_takes_the_best_of_each_kind_and_drops_what_adds_nothing(evaluator):
    rng, (logistic, *others) = np.random.default_rng(0), evaluator.trials
    noisy = replace(logistic, name="noisy", scores=logistic.scores + rng.normal(0, 2, logistic.scores.shape))
    useless = replace(noisy, name="useless", config=PipelineConfig("knn", "mean"), scores=-logistic.scores)
    names = [each.name for each in Picker(evaluator).blend([noisy, useless, logistic, *others]).members]
    assert "logistic" in names and not {"noisy", "useless"} & set(names)
    assert Picker(evaluator).single([useless, noisy, logistic]).members[0].name == "logistic"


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


def islands(rows=600):
    """Rows lie in sixty tight clusters, a third of which fail. That suits neighbours."""
    rng = np.random.default_rng(0)
    island = rng.integers(60, size=rows)
    return labelled(sensors(rng.normal(size=(60, 3))[island] + 0.08 * rng.normal(size=(rows, 3))), island % 3 == 0)


def members_with_rows(model):
    configs = [member.config for member in model.members]
    return [each for each in configs if {each.classifier, each.treatment} & {"knn", "1nn", "nearest", "reduced"}]


def test_a_model_holds_training_rows_only_on_request_and_says_when_one_would_have_won():
    data, settings = dataset(islands(), group="none"), SearchSettings(trials=8, folds=3)
    found = search(data, settings, Workers())
    assert not members_with_rows(found.model)
    assert "knn" in {trial.config.classifier for trial in found.trials}
    assert "knn" in found.notes[0] and "would have won" in found.notes[0]
    for asked in ({"share_rows": True}, {"classifiers": ("knn", "logistic")}):
        assert members_with_rows(search(data, replace(settings, **asked), Workers()).model)


def test_the_rbf_kernel_learns_a_curved_edge_from_landmarks_that_are_no_rows():
    values = np.random.default_rng(0).normal(size=(150, 8))
    outer = (values[:, :2] ** 2).sum(axis=1) > 2
    svm = FAMILIES["svm"].build(seed=0, kernel="rbf", c=30.0, gamma=0.5).fit(values, outer)
    assert (svm.predict(values) == outer).mean() > 0.9
    assert np.linalg.norm(svm.landmarks_[:, None] - values, axis=2).min() > 0.5


def test_the_study_records_what_was_fitted():
    found = search(dataset(boilers(150)), SearchSettings(trials=28, folds=2), Workers())
    assert len(found.study.trials) == 28
    for told, trial in zip(found.study.trials, found.trials, strict=True):
        config = trial.config
        own = {f"{config.classifier}.{name}": value for name, value in config.hyperparameters.items()}
        fitted = vars(replace(config, hyperparameters={})) | own | {"keep_all": config.cutoff is None}
        recorded = {name.partition("_without_")[0]: value for name, value in told.params.items()}
        assert recorded.items() <= fitted.items()
        assert all(name in recorded for name in ("masked", "indicators", "cross_checks", *own) if fitted[name])
        assert told.state.name.lower() == trial.state != "failed"
