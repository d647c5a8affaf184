import json

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris

from missfit.models.bayesnet import BayesNet, mdl_cut_points
from missfit.models.c45 import C45
from missfit.models.families import FAMILIES
from missfit.models.forest import Forest
from missfit.models.neighbours import NeighbourVote
from missfit.models.network import Network

IRIS, SPECIES = load_iris(return_X_y=True)


@pytest.mark.parametrize("name", FAMILIES)
def test_every_family_learns_three_classes_and_a_category(name):
    family = FAMILIES[name]
    frame = (
        pd.DataFrame((IRIS - IRIS.mean(axis=0)) / IRIS.std(axis=0))
        .assign(kind=np.tile(["a", "b", "c"], 50))
        .rename(columns=str)
    )
    assert family.build(seed=0, **family.defaults).fit(frame[::2], SPECIES[::2]).score(frame[1::2], SPECIES[1::2]) > 0.8


@pytest.mark.parametrize("extra", [False, True])
@pytest.mark.parametrize("classes", [2, 3])
def test_a_stored_forest_answers_as_the_grown_one(extra, classes):
    values = np.where(np.random.default_rng(0).random(IRIS.shape) < 0.2, np.nan, IRIS).astype(np.float32)
    forest = Forest(extra, trees=20).fit(values[::2], SPECIES[::2] % classes)
    np.testing.assert_allclose(forest.compact().predict_proba(values), forest.predict_proba(values), atol=1e-6)


def test_neighbours_vote_by_the_exponential_of_their_distance():
    proba = NeighbourVote(k=2).fit([[0], [1], [50], [60]], [0, 1, 0, 1]).predict_proba([[0]])
    assert proba[0, 0] == pytest.approx((2 / (1 + np.exp(-1)) + 0.05) / 2.1)


def test_iris_gives_wekas_cut_points_and_tree():
    assert mdl_cut_points(IRIS[:, 2], SPECIES, 3) == pytest.approx([2.45, 4.75])
    tree = C45().fit(IRIS, SPECIES)
    assert (tree.size(), tree.score(IRIS, SPECIES)) == (9, 0.98)
    assert tree.predict_proba([[np.nan] * 4])[0] == pytest.approx([1 / 3] * 3)


def test_cut_points_trees_and_training_accuracy_equal_wekas_on_the_nine_tables(real_data):
    reference = json.loads((real_data.parent / "reference" / "weka_full_fit.json").read_text())["datasets"]
    assert len(reference) == 9
    for name, weka in reference.items():
        frame = pd.read_csv(real_data / "uci" / f"{name}.csv")
        labels = frame.pop("class")
        net, tree = BayesNet().fit(frame, labels), C45().fit(frame, labels)
        for column, cuts in zip(frame, net.cut_points_, strict=True):
            assert cuts.tolist() == pytest.approx(weka["cut_points"][column]), (name, column)
        assert tree.size() == weka["j48"]["tree_size"], name
        for model, key in ((net, "bayesnet"), (tree, "j48")):
            assert 100 * model.score(frame, labels) == pytest.approx(weka[key]["train_accuracy_pct"], abs=1e-3), name


def test_a_network_learns_what_no_weighted_sum_can_and_keeps_the_weighted_class_shares():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(4_000, 2))
    crossed = values[:, 0] * values[:, 1] > 0
    assert Network().fit(values[::2], crossed[::2]).score(values[1::2], crossed[1::2]) > 0.95
    raw = values * [3_000, 1e30] + [1e6, 0]
    assert Network().fit(raw[::2], crossed[::2]).score(raw[1::2], crossed[1::2]) > 0.95
    coins = rng.random(4_000) < 0.5
    proba = Network().fit(values, coins, sample_weight=np.where(coins, 1, 4)).predict_proba(values)
    assert proba[:, 1].mean() == pytest.approx(0.2, abs=0.01)


def test_boosted_trees_find_a_sharp_edge_far_out_in_a_tail():
    values = np.random.default_rng(0).random((40_000, 70))
    failed = values[:, 0] > 0.993
    booster = FAMILIES["xgboost"].build(seed=0, trees=30, learning_rate=0.3, column_share=1)
    booster.fit(values[:20_000], failed[:20_000])
    assert (booster.predict(values[20_000:]) != failed[20_000:]).sum() <= 10
