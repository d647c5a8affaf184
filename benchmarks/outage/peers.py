"""Fit one peer on one table and save its scores. Runs in the peers' own environment.

python peers.py PEER TABLE
"""

from __future__ import annotations

import re
import sys
import tempfile
import time
from dataclasses import dataclass

import numpy as np
import pandas as pd
from protocol import SEED, Scorer, Split, load_split, measure
from sklearn.base import clone
from sklearn.model_selection import StratifiedKFold

FOLDS = 5
FLAML_SECONDS = 60
SCRIPT_BOOSTER = {
    "n_estimators": 400,
    "learning_rate": 0.04,
    "max_depth": 5,
    "subsample": 0.8,
    "colsample_bytree": 0.6,
    "min_child_weight": 2,
}
SCRIPT_COPIES, SCRIPT_MOST_LOST = 2, 0.6


@dataclass(frozen=True)
class Fitted:
    """A fitted peer, its out-of-fold scores on the training rows, and how long the fit took."""

    score: Scorer
    out_of_fold: np.ndarray
    seconds: float


def _folds(split: Split) -> list[tuple[np.ndarray, np.ndarray]]:
    return list(StratifiedKFold(FOLDS, shuffle=True, random_state=SEED).split(split.train, split.train_labels))


def autogluon(split: Split, folder: str) -> Fitted:
    """AutoGluon's whole default portfolio, with its neural nets, bagged and without a time limit."""
    from autogluon.tabular import TabularPredictor

    start = time.perf_counter()
    model = TabularPredictor("__label__", eval_metric="log_loss", path=folder, verbosity=0).fit(
        split.train.assign(__label__=split.train_labels),
        num_bag_folds=FOLDS,
        ag_args_ensemble={"fold_fitting_strategy": "sequential_local"},
        raise_on_model_failure=True,  # else a broken install would leave a weaker peer
    )
    seconds = time.perf_counter() - start
    model.persist()
    return Fitted(
        lambda rows: model.predict_proba(rows)[1].to_numpy(), model.predict_proba_oof()[1].to_numpy(), seconds
    )


def flaml(split: Split, folder: str) -> Fitted:
    """FLAML. It keeps no out-of-fold scores, so its winner is cross-validated afterwards, outside the timing."""
    from flaml import AutoML

    def plain(rows: pd.DataFrame) -> pd.DataFrame:
        return rows.rename(columns=lambda name: re.sub(r"\W", "_", name))  # LightGBM refuses brackets

    labels = split.train_labels
    start = time.perf_counter()
    model = AutoML()
    model.fit(
        plain(split.train),
        labels,
        task="classification",
        metric="log_loss",
        time_budget=FLAML_SECONDS,
        verbose=0,
        seed=SEED,
    )
    seconds = time.perf_counter() - start
    prepared = model._transformer.transform(plain(split.train))
    out_of_fold = np.empty(len(labels))
    for fit, held in _folds(split):
        learner = clone(model.model)
        learner.fit(prepared.iloc[fit], labels[fit])
        out_of_fold[held] = learner.predict_proba(prepared.iloc[held])[:, 1]
    return Fitted(lambda rows: model.predict_proba(plain(rows))[:, 1], out_of_fold, seconds)


def script(split: Split, folder: str) -> Fitted:
    """What a careful engineer would write: averaged XGBoost fold models, trained with masked copies of the rows."""
    from xgboost import XGBClassifier

    levels = {name: column.dropna().unique() for name, column in split.train.select_dtypes(exclude="number").items()}

    def matrix(rows: pd.DataFrame) -> np.ndarray:
        codes = {name: rows[name].map(dict(zip(own, range(len(own)), strict=True))) for name, own in levels.items()}
        return rows.assign(**codes).to_numpy(np.float32)

    start = time.perf_counter()
    rng = np.random.default_rng(SEED)
    values = matrix(split.train)
    out_of_fold = np.empty(len(values))
    boosters = []
    for fit, held in _folds(split):
        copies = np.tile(values[fit], (SCRIPT_COPIES, 1))
        copies[rng.random(copies.shape) < rng.uniform(0, SCRIPT_MOST_LOST, (len(copies), 1))] = np.nan
        booster = XGBClassifier(**SCRIPT_BOOSTER, random_state=SEED)
        booster.fit(np.vstack([values[fit], copies]), np.tile(split.train_labels[fit], 1 + SCRIPT_COPIES))
        out_of_fold[held] = booster.predict_proba(values[held])[:, 1]
        boosters.append(booster)

    def score(rows: pd.DataFrame) -> np.ndarray:
        values = matrix(rows)
        return np.mean([booster.predict_proba(values)[:, 1] for booster in boosters], axis=0)

    return Fitted(score, out_of_fold, time.perf_counter() - start)


PEERS = {"autogluon": autogluon, "flaml": flaml, "script": script}


def main(peer: str, table: str) -> None:
    """Fit `peer` on `table`, and cache its scores."""
    split = load_split(table)
    with tempfile.TemporaryDirectory() as folder:
        fitted = PEERS[peer](split, folder)
        scores = measure(split, fitted.score)
    np.savez(split.cache(peer), out_of_fold=fitted.out_of_fold, fit_seconds=fitted.seconds, **scores)


if __name__ == "__main__":
    main(*sys.argv[1:])
