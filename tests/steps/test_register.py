import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from tables import boilers, engines, saved

from missfit.data.dataset import read_split
from missfit.promotion import rule as promotion
from missfit.promotion.fingerprints import Fingerprints
from missfit.search.fitting import search
from missfit.search.workers import Workers
from missfit.settings import Settings


@pytest.fixture(scope="module")
def registry(new_folder):
    """Five versions in turn, with the champion and its answers after each."""
    folder = new_folder()
    saved(boilers(500), folder / "train.csv")
    saved(boilers(700, seed=1), folder / "test.csv")
    folder.history = []
    for more in (
        ["--ignore", "pressure"],
        [],
        ["--seed", "1"],
        ["--ignore", "pressure,heat"],
        ["--train", "test.csv", "--test", "train.csv"],
    ):
        options = "--train train.csv --test test.csv --target state --cost-fp 1 --cost-fn 10 --model-name m"
        folder.missfit("run", *options.split(), "--classifiers", "logistic", "--trials", "1", *more)
        folder.history.append((folder.client.get_registered_model("m").aliases, answers(folder)))
    return folder


def answers(folder):
    folder.missfit("predict", "models:/m@champion", "test.csv", "--out", "p.csv")
    return pd.read_csv(folder / "p.csv")


@pytest.mark.parametrize(
    "version, champion, reason",
    [
        (1, 1, "no champion"),
        (2, 2, "Under outage"),
        (3, 2, "not clearly better"),
        (4, 2, "not clearly better"),
        (5, 2, "only 0 held-out rows"),
    ],
    ids=["first", "better, on other columns", "equal", "worse", "tested on the champion's training rows"],
)
def test_only_a_better_model_replaces_the_champion(registry, version, champion, reason):
    assert {alias: int(holder) for alias, holder in registry.history[version - 1][0].items()} == {
        "challenger": version,
        "champion": champion,
    }
    stored = registry.client.get_model_version("m", version)
    assert reason in registry.client.get_run(stored.run_id).data.tags["missfit.reason"]
    assert (reason in stored.tags["missfit.reason"]) == (stored.tags["missfit.verdict"] != "replaced")
    assert "**Result:**" in stored.description


def test_rollback_restores_the_old_answers_and_promote_moves_on(registry):
    assert not registry.history[0][1].equals(registry.history[1][1])
    registry.missfit("promote", "m", "4")
    assert not answers(registry).equals(registry.history[1][1])
    for earlier in (1, 0):
        registry.missfit("rollback", "m")
        pd.testing.assert_frame_equal(answers(registry), registry.history[earlier][1])
    assert "no earlier champion" in registry.missfit("rollback", "m", status=2).err
    assert "no version 9" in registry.missfit("promote", "m", "9", status=2).err
    assert "no registered model 'x'" in registry.missfit("promote", "x", status=2).err


@pytest.fixture(scope="module")
def contest(tmp_path_factory):

    path = tmp_path_factory.mktemp("contest") / "t.csv"

    def entrant(frame, **options):
        settings = Settings(target="state", cost_fp=1, cost_fn=10, classifiers="logistic", trials=1, **options)
        saved(frame, path)
        split = read_split(path, None, settings)
        model = search(split.spec.training(split.train), settings, Workers()).model
        return promotion.Entrant(model, Fingerprints.of(split.train, split.spec.roles)), split, settings

    def rule(challenger, champion, altered=lambda model: model):
        ours, split, settings = entrant(challenger[0], **challenger[1])
        ours = replace(ours, model=altered(ours.model))
        # `ignore` only shapes the two models here. Passed on, it would take those columns from the champion too.
        settings = replace(settings, ignore=())
        return promotion.rule(ours, entrant(champion[0], **champion[1])[0], split, settings)

    return rule


def test_other_labels_cannot_be_compared(contest):
    ruling = contest((boilers(), {}), (boilers().replace({"fail": "down"}), {}))
    assert not ruling.promote and "labels are ok, down" in ruling.reason


def test_a_better_model_that_breaks_under_outage_is_not_promoted(contest):
    frame = boilers(4000)
    rng = np.random.default_rng(5)
    spares = {f"spare{at}": frame["pressure"] + rng.normal(0, 0.8, 4000) for at in range(4)}
    frame = pd.concat([pd.DataFrame(spares), frame], axis=1)
    ruling = contest((frame, {"ignore": list(spares), "outage": 0}), (frame, {"ignore": ["pressure"]}))
    assert not ruling.promote and "over 5% worse" in ruling.reason


def test_a_better_model_that_believes_false_readings_is_not_promoted(contest):
    frame = engines(6000).drop(columns=["oil"])
    frame["state"] = np.where(frame["fuel"] + np.random.default_rng(1).normal(0, 0.3, 6000) > 44, "fail", "ok")

    def credulous(model):
        return replace(model, check=None)

    ruling = contest((frame, {}), (frame, {"ignore": ["fuel"]}), credulous)
    assert not ruling.promote and re.search("Under false readings it is [^,]*, over 5% worse", ruling.reason)
    assert contest((frame, {}), (frame, {"ignore": ["fuel"]})).promote
