import numpy as np
import pytest
from tables import dataset, risks, sensors

from missfit.evaluation.outages import outage_curves
from missfit.metrics.confusion import confusion
from missfit.models.config import PipelineConfig
from missfit.search.evaluator import cross_validator
from missfit.search.fitting import search
from missfit.search.workers import Workers
from missfit.settings import SearchSettings


def wide_risks(rows, seed=0):
    frame = risks(rows, seed)
    noise = sensors(np.random.default_rng([seed, 1]).normal(size=(rows, 116))).add_prefix("idle_")
    return dataset(noise.join(frame), group="none", time="none")


DATA = wide_risks(12_000)
ONE_TRIAL = {"cost_fp": 1, "cost_fn": 20, "trials": 1}


@pytest.mark.parametrize(
    "thin, treatment, thinned", [(True, "mean", True), (False, "mean", False), (True, "reduced", False)]
)
def test_a_large_table_is_thinned_unless_asked_not_to_or_the_treatment_drops_rows(
    monkeypatch, thin, treatment, thinned
):
    given = []
    monkeypatch.setattr("missfit.models.member.fitted", lambda classifier, rows: given.append(rows))
    validator = cross_validator(DATA, SearchSettings(thin=thin, folds=3), Workers())
    validator.fit(PipelineConfig("logistic", treatment), 0)
    counts = np.bincount(DATA.codes[validator.folds[0][0]])
    assert len(given[0].codes) == pytest.approx(2_500 if thinned else 8_000, abs=2)
    assert given[0].codes.sum() == counts[1]
    assert given[0].counts == pytest.approx(counts, rel=0.01)


@pytest.mark.parametrize("classifier", ["logistic", "xgboost"])
def test_a_thinned_fit_predicts_as_well_as_a_whole_one(classifier):
    test = wide_risks(20_000, seed=1)
    losses = []
    for thin in (True, False):
        model = search(DATA, SearchSettings(classifiers=classifier, thin=thin, outage=0, **ONE_TRIAL), Workers()).model
        proba = model.proba(test.values)
        assert not thin or proba[:, 1].mean() == pytest.approx(test.codes.mean(), rel=0.1)
        losses.append(-np.log(proba[np.arange(len(proba)), test.codes]).mean())
    assert losses[0] < 1.03 * losses[1]


def test_a_sampled_outage_test_starts_from_the_cost_of_all_test_rows():
    model = search(DATA, SearchSettings(classifiers="logistic", **ONE_TRIAL), Workers()).model
    test = wide_risks(8_000, seed=1)
    cost = model.costs.of(confusion(test.codes, model.proba(test.values)[:, 1] >= model.threshold, 2))
    curves = outage_curves(model, test, Workers(), 0)
    assert curves.loc[curves["percent"] == 0, "cost"].tolist() == [cost] * 3
