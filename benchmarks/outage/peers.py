"""Fit one peer on one split and save its scores. Runs in the peers' own environment.

python peers.py SYSTEM TABLE SEED SECONDS CACHE
"""

from __future__ import annotations

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from protocol import Scorer, Split, load_split, measure
from sklearn.base import clone
from sklearn.model_selection import StratifiedGroupKFold

Fitted = tuple[Scorer, np.ndarray, np.ndarray, float]  # scorer, out-of-fold scores, their labels, seconds


def autogluon(split: Split, limit: int, folder: str) -> Fitted:
    from autogluon.tabular import TabularPredictor

    start = time.perf_counter()
    model = TabularPredictor("__label__", eval_metric="log_loss", path=folder, verbosity=0).fit(
        split.train.assign(__label__=split.train_labels),
        time_limit=limit,
        num_bag_folds=5,
        excluded_model_types=["NN_TORCH", "FASTAI"],
        ag_args_ensemble={"fold_fitting_strategy": "sequential_local"},
    )
    seconds = time.perf_counter() - start
    model.persist()
    out_of_fold = model.predict_proba_oof()[1].to_numpy()
    return lambda rows: model.predict_proba(rows)[1].to_numpy(), out_of_fold, split.train_labels, seconds


def flaml(split: Split, limit: int, copies: int) -> Fitted:
    """FLAML; with copies, also on masked copies of each row, which stay in that row's fold."""
    from flaml import AutoML

    rng = np.random.default_rng(split.seed)
    shape = split.train.shape
    masked = [split.train.mask(rng.random(shape) < rng.uniform(0, 0.65, (shape[0], 1))) for _ in range(copies)]
    rows = pd.concat([split.train, *masked], ignore_index=True)
    labels, source = np.tile(split.train_labels, copies + 1), np.tile(np.arange(shape[0]), copies + 1)
    grouping = {"split_type": "group", "groups": source} if copies else {}
    start = time.perf_counter()
    model = AutoML()
    model.fit(rows, labels, task="classification", metric="log_loss", time_budget=limit, verbose=0, seed=0, **grouping)
    seconds = time.perf_counter() - start
    prepared = model._transformer.transform(rows)
    out_of_fold = np.empty(len(rows))
    for fit, held in StratifiedGroupKFold(5, shuffle=True, random_state=0).split(rows, labels, source):
        learner = clone(model.model)
        learner.fit(prepared.iloc[fit], labels[fit])
        out_of_fold[held] = learner.predict_proba(prepared.iloc[held])[:, 1]
    return lambda rows: model.predict_proba(rows)[:, 1], out_of_fold, labels, seconds


def main(system: str, table: str, seed: str, limit: str, cache: str) -> None:
    split = load_split(table, int(seed))
    with tempfile.TemporaryDirectory() as folder:
        if system == "autogluon":
            score, out_of_fold, labels, seconds = autogluon(split, int(limit), folder)
        else:
            score, out_of_fold, labels, seconds = flaml(split, int(limit), copies=2 * (system == "flaml-masked"))
        fit = {"oof": out_of_fold, "oof_labels": labels, "fit_seconds": seconds, "limit": int(limit)}
        np.savez(split.cache(Path(cache), system), **fit, **measure(split, score))


if __name__ == "__main__":
    main(*sys.argv[1:])
