"""Whoever weights the rows undoes that afterwards, so every classifier and wrapper must honour the weights."""

import numpy as np
import pytest
from sklearn.datasets import load_wine

from missfit.models.c45 import C45
from missfit.models.families import FAMILIES
from missfit.treatments import TREATMENTS

WRAPPERS = {name: each.estimator for name, each in TREATMENTS.items() if not each.fills}
# Each of ten readings is seen on 20 healthy rows and 20 failures, so only the weights can favour a class.
VALUES = np.repeat(np.linspace(-1, 1, 10, dtype=np.float32), 40)[:, None]
CODES = np.tile([0, 1], 200)
TILTED = (VALUES, CODES, np.where(CODES, 1.6, 0.4))


@pytest.mark.parametrize(
    "name, wrapper",
    [
        (name, wrapper)
        for name in FAMILIES
        for wrapper in (None, *WRAPPERS)
        if wrapper != "native" or FAMILIES[name].takes_gaps
    ],
)
def test_every_classifier_follows_the_weighted_class_shares(name, wrapper):
    classifier = FAMILIES[name].build(seed=0, **FAMILIES[name].defaults)
    classifier = WRAPPERS[wrapper](classifier) if wrapper else classifier
    assert classifier.fit(*TILTED).compact().predict_proba(VALUES)[:, 1].mean() == pytest.approx(0.8, abs=0.05)


@pytest.mark.parametrize("wrapper", WRAPPERS)
def test_every_wrappers_default_classifier_follows_them_too(wrapper):
    assert WRAPPERS[wrapper]().fit(*TILTED).predict_proba(VALUES)[:, 1].mean() == pytest.approx(0.8, abs=0.05)


@pytest.mark.parametrize("seed", range(5))
def test_a_weight_in_c45_counts_as_so_many_copies_of_the_row(seed):
    values, codes = load_wine(return_X_y=True)
    rng = np.random.default_rng(seed)
    codes = np.where(rng.random(len(codes)) < 0.2, rng.integers(3, size=len(codes)), codes)
    copies = rng.integers(4, size=len(codes))
    weighted = C45().fit(values, codes, copies.astype(float))
    repeated = C45().fit(values.repeat(copies, axis=0), codes.repeat(copies))
    assert weighted.size() == repeated.size() > 10
    asked = np.where(rng.random(values.shape) < 0.2, np.nan, values)
    np.testing.assert_allclose(weighted.predict_proba(asked), repeated.predict_proba(asked))


def test_c45_learns_from_fractional_weights_of_very_different_sizes():
    values, codes = load_wine(return_X_y=True)
    weights = np.random.default_rng(0).lognormal(0, 2, len(codes))
    proba = C45().fit(values, codes, weights).predict_proba(values)
    np.testing.assert_allclose(proba.sum(axis=1), 1)
    assert np.average(proba.argmax(axis=1) == codes, weights=weights) > 0.98
