"""missfit against AutoGluon and FLAML, undamaged and under outage. docs/benchmarks.md has the protocol.

MISSFIT_DATA=FOLDER python benchmarks/outage/run.py [--again]

Every system's scores are cached in benchmarks/.cache. --again refits missfit; a peer is refitted when its time limit
was under twice missfit's fit time.
"""

from __future__ import annotations

import math
import subprocess
import sys
import time
import venv
from pathlib import Path

import numpy as np
import pandas as pd
from protocol import CONDITIONS, Split, measure, splits
from scipy.special import logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score

from missfit import MissfitClassifier
from missfit.metrics.ranking import Ranking

HERE = Path(__file__).parent
CACHE = HERE.parent / ".cache"
PEERS = ("autogluon", "flaml")
CONTROL = "flaml-masked"  # on each table's first split
DRAWS = 500


def fit_missfit(split: Split) -> None:
    start = time.perf_counter()
    model = MissfitClassifier(cost_fp=1, cost_fn=split.miss_cost, random_state=0).fit(split.train, split.train_labels)
    fit = {"fit_seconds": time.perf_counter() - start, "threshold": model.threshold_}
    np.savez(split.cache(CACHE, "missfit"), **fit, **measure(split, lambda rows: model.predict_proba(rows)[:, 1]))


def fit_peer(split: Split, peer: str, our_seconds: float) -> None:
    limit, path = max(60, math.ceil(2 * our_seconds)), split.cache(CACHE, peer)
    if path.exists() and np.load(path)["limit"] >= limit:
        return
    python = CACHE / "peers" / "bin" / "python"
    if not python.exists():
        venv.create(CACHE / "peers", with_pip=True)
        subprocess.run([python, "-m", "pip", "install", "-q", "-r", HERE / "peer-requirements.txt"], check=True)
    subprocess.run([python, HERE / "peers.py", peer, split.table, str(split.seed), str(limit), CACHE], check=True)


def thresholds(saved: np.lib.npyio.NpzFile, miss_cost: int) -> list[float]:
    """Ours has one. A peer has two, from its out-of-fold scores: the cheapest, and Bayes' after calibration."""
    if "threshold" in saved:
        return [float(saved["threshold"])]
    scores, labels = saved["oof"].astype(float), saved["oof_labels"]
    ranking = Ranking(labels == 1, scores)
    hits, alarms = ranking.flagged()
    cheapest = np.r_[np.inf, ranking.thresholds][np.argmin(miss_cost * (hits[-1] - hits) + alarms)]
    line = LogisticRegression(C=1e4).fit(logit(scores.clip(1e-9, 1 - 1e-9))[:, None], labels)
    return [cheapest, 1 / (1 + np.exp((np.log(miss_cost) + line.intercept_[0]) / line.coef_[0, 0]))]


def row_costs(own: list[Split], system: str) -> list[np.ndarray]:
    """For each of a table's splits, conditions x rows. In each condition a peer gets the rule that is better there."""
    by_split = []
    for split in own:
        saved, failed = np.load(split.cache(CACHE, system)), split.test_labels == 1
        rules = [
            [(saved[name] >= threshold).mean(axis=0) for name in CONDITIONS]
            for threshold in thresholds(saved, split.miss_cost)
        ]
        by_split.append(np.where(failed, split.miss_cost * (1 - np.array(rules)), rules))
    better = sum(costs.sum(axis=2) for costs in by_split).argmin(axis=0)
    return [costs[better, np.arange(len(CONDITIONS))] for costs in by_split]


def show(title: str, table: pd.DataFrame) -> None:
    print(f"\n{title}\n\n| | {' | '.join(table.columns)} |\n|---{'|--:' * table.shape[1]}|")
    for name, row in table.iterrows():
        print(f"| {name} | {' | '.join(map(str, row))} |")


def report(tables: dict[str, list[Split]], systems: tuple[str, ...]) -> None:
    rng, totals, facts = np.random.default_rng(0), {}, {}
    for table, own in tables.items():
        # The first column counts every row once; the others are bootstrap draws that all systems share.
        draws = [
            np.c_[np.ones(n), rng.multinomial(n, np.full(n, 1 / n), DRAWS).T]
            for n in (len(split.test) for split in own)
        ]
        failures, rows = (np.mean([count(split.test_labels) for split in own]) for count in (np.sum, len))
        for system in systems:
            totals[table, system] = np.mean(
                [costs @ w for costs, w in zip(row_costs(own, system), draws, strict=True)], axis=0
            )
            saved = [np.load(split.cache(CACHE, system)) for split in own]
            precision = np.mean(
                [
                    average_precision_score(split.test_labels, s["undamaged"][0])
                    for split, s in zip(own, saved, strict=True)
                ]
            )
            facts[f"{table} ({own[0].miss_cost * failures:,.0f} / {rows - failures:,.0f}), {system}"] = {
                **{name: f"{cost:,.0f}" for name, cost in zip(CONDITIONS, totals[table, system][:, 0], strict=True)},
                "average precision": f"{precision:.3f}",
                "fit s": f"{np.mean([s['fit_seconds'] for s in saved]):.0f}",
                "one row ms": f"{1000 * np.mean([s['row_seconds'] for s in saved]):.1f}",
                "rows/s": f"{rows / np.mean([s['batch_seconds'] for s in saved]):,.0f}",
            }
    show("Costs, by table (flag none / flag all)", pd.DataFrame(facts).T)
    for peer in systems[1:]:
        ratios = {table: totals[table, "missfit"] / totals[table, peer] for table in tables}
        lines = {table: [f"{value:.2f}" for value in ratio[:, 0]] for table, ratio in ratios.items()}
        mean = np.exp(np.mean(np.log(list(ratios.values())), axis=0))
        lines["geometric mean (95%)"] = [
            "{:.2f} ({:.2f} to {:.2f})".format(row[0], *np.percentile(row[1:], [2.5, 97.5])) for row in mean
        ]
        show(f"Our cost over that of {peer}", pd.DataFrame(lines, index=list(CONDITIONS)).T)


def main() -> None:
    CACHE.mkdir(exist_ok=True)
    tables: dict[str, list[Split]] = {}
    for split in splits():
        print(f"{split.table}, split {split.seed}", file=sys.stderr)
        if "--again" in sys.argv or not split.cache(CACHE, "missfit").exists():
            fit_missfit(split)
        for peer in PEERS + (CONTROL,) * (split.seed == 0):
            fit_peer(split, peer, float(np.load(split.cache(CACHE, "missfit"))["fit_seconds"]))
        tables.setdefault(split.table, []).append(split)
    report(tables, ("missfit", *PEERS))
    report({table: own[:1] for table, own in tables.items()}, ("missfit", CONTROL))


if __name__ == "__main__":
    main()
