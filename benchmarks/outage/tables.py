"""The benchmark's tables, in Markdown, from the cached scores."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from protocol import FAULTS, Split
from scipy.special import expit, logit
from scipy.stats import gmean
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from missfit.metrics.ranking import Ranking

OURS = "missfit"
PEERS = ("autogluon", "flaml", "script")
CONDITIONS = ("undamaged", "10% lost", "30% lost", "50% lost", "30% dead", "10% false", "false columns")
FALSE_CONDITIONS = ("10% false", "false columns")
TIMINGS = {"fit s": "fit_seconds", "row ms": "row_seconds", "batch ms": "batch_seconds"}
CUSHION = 5
"""Added to both costs of a ratio, so that a table with hardly any cost cannot swing it."""
LEAST_PROBABILITY = 1e-9
UNPENALISED = 1e4
FIGURE = "**figure**"
TARGETS = {
    ("autogluon", "undamaged"): (1.00, 0.95),
    ("autogluon", "log loss"): (0.99, 0.96),
    ("script", "30% lost"): (0.85, 0.80),
    ("script", "50% lost"): (0.85, 0.80),
    ("script", "30% dead"): (0.85, 0.80),
    ("a refit", "30% dead"): (1.07, 1.02),
    ("autogluon", "fit s"): (0.25, 0.10),
}
"""For ours over another's, the most that is required, and the goal."""


@dataclass(frozen=True)
class Result:
    """One system on one table."""

    saved: Mapping[str, np.ndarray]
    costs: dict[str, np.ndarray]
    """By condition, the cost on each copy of the test rows."""
    log_loss: float

    def cost(self, condition: str) -> float:
        """The mean cost over the condition's copies."""
        return float(self.costs[condition].mean())


def _log_odds(scores: np.ndarray) -> np.ndarray:
    return logit(scores.astype(float).clip(LEAST_PROBABILITY, 1 - LEAST_PROBABILITY))


def _peer_thresholds(split: Split, out_of_fold: np.ndarray) -> list[float]:
    """The cheapest threshold out of fold, and Bayes' after logistic calibration."""
    ranking = Ranking(split.train_labels == 1, out_of_fold.astype(float))
    hits, alarms = ranking.flagged()
    cheapest = np.r_[np.inf, ranking.thresholds][np.argmin(split.miss_cost * (hits[-1] - hits) + alarms)]
    line = LogisticRegression(C=UNPENALISED).fit(_log_odds(out_of_fold)[:, None], split.train_labels)
    return [cheapest, expit((-np.log(split.miss_cost) - line.intercept_[0]) / line.coef_[0, 0])]


def result(split: Split, system: str) -> Result:
    """What the system's cached scores cost. In each condition, a peer gets the threshold that is better there."""
    saved = dict(np.load(split.cache(system)))
    thresholds = _peer_thresholds(split, saved["out_of_fold"]) if system in PEERS else [saved["threshold"]]
    names = [*CONDITIONS, *(f"{name}, as gaps" for name in FALSE_CONDITIONS)]
    costs = {name: min((split.cost(saved[name] >= each) for each in thresholds), key=np.mean) for name in names}
    return Result(saved, costs, log_loss(split.test_labels, expit(_log_odds(saved["undamaged"][0]))))


def ratio(ours: float, theirs: float) -> float:
    """One cost over another, with the cushion."""
    return (ours + CUSHION) / (theirs + CUSHION)


def figure(ratios: Iterable[float]) -> float:
    """The geometric mean of the tables' ratios, without the best and the worst."""
    return float(gmean(sorted(ratios)[1:-1]))


def show(title: str, table: pd.DataFrame) -> None:
    """Print a table of words."""
    print(f"\n{title}\n\n| | {' | '.join(table.columns)} |\n|---{'|--:' * table.shape[1]}|")
    for name, row in table.iterrows():
        print(f"| {name} | {' | '.join(map(str, row))} |")


def show_ratios(title: str, rows: Mapping[str, Mapping[str, float]]) -> None:
    """Print each table's ratios, and under them the figure."""
    table = pd.DataFrame(rows).T
    table.loc[FIGURE] = table.apply(figure)
    show(title, table.map("{:.2f}".format))


def _costs(own: Result) -> dict[str, str]:
    costs = {name: f"{own.cost(name):,.0f}" for name in CONDITIONS}
    times = {name: f"{own.saved[key] * (1000 if name.endswith('ms') else 1):,.1f}" for name, key in TIMINGS.items()}
    return costs | {"log loss": f"{own.log_loss:.4f}"} | times


def _over(ours: Result, theirs: Result) -> dict[str, float]:
    costs = {name: ratio(ours.cost(name), theirs.cost(name)) for name in CONDITIONS}
    times = {name: ours.saved[key] / theirs.saved[key] for name, key in TIMINGS.items()}
    return costs | {"log loss": ours.log_loss / theirs.log_loss} | times


def _over_best(ours: Result, peers: list[Result]) -> dict[str, float]:
    return {name: ratio(ours.cost(name), min(peer.cost(name) for peer in peers)) for name in CONDITIONS}


def _over_limits(ours: Result) -> dict[str, float]:
    found = {name: ratio(ours.cost(name), ours.cost(f"{name}, as gaps")) for name in FALSE_CONDITIONS}
    refits = ours.saved["dead_refits"]
    found["30% dead"] = ratio(ours.costs["30% dead"][: len(refits)].mean(), refits.mean())
    found["one dead sensor"] = max(map(ratio, ours.saved["deaths"], ours.saved["death_refits"]))
    return found


def _by_fault(ours: Result) -> dict[str, float]:
    return dict(zip(FAULTS, map(ratio, ours.costs["10% false"], ours.costs["10% false, as gaps"]), strict=True))


def _sensors(ours: Result) -> dict[str, str]:
    saved = ours.saved
    deaths = zip(saved["dearest"], saved["deaths"], saved["death_refits"], strict=True)
    listed = "; ".join(f"{name}: {cost:,.0f} against {refit:,.0f}" for name, cost, refit in deaths)
    return {"undamaged rows with a suspect": f"{saved['suspect_share']:.2%}", "dearest deaths, and refits": listed}


def _targets(results: dict[str, dict[str, Result]]) -> pd.DataFrame:
    """The figures of TARGETS, each beside what is required of it and its goal."""
    ours = results[OURS]
    over = {peer: [_over(own, results[peer][table]) for table, own in ours.items()] for peer in ("autogluon", "script")}
    over["a refit"] = [_over_limits(own) for own in ours.values()]
    rows = {}
    for (other, measure), (required, goal) in TARGETS.items():
        found = figure(each[measure] for each in over[other])
        verdict = "holds" if found <= required else "missed"
        rows[f"{other}: {measure}"] = {"ours": f"{found:.3f}", "at most": f"{required:.2f}, {verdict}", "goal": goal}
    return pd.DataFrame(rows).T


def report(splits: list[Split], others: list[str]) -> None:
    """Print every system's costs, and missfit's over those of the `others` and over its own limits."""
    results = {system: {split.table: result(split, system) for split in splits} for system in (OURS, *others)}
    ours = results[OURS]
    costs = {f"{table}, {system}": _costs(results[system][table]) for table in ours for system in results}
    show("Costs", pd.DataFrame(costs).T)
    for system in others:
        show_ratios(f"Ours over {system}", {table: _over(ours[table], results[system][table]) for table in ours})
    peers = [system for system in others if system in PEERS]
    best = {table: _over_best(ours[table], [results[peer][table] for peer in peers]) for table in ours}
    show_ratios("Ours over the best peer of each table and condition", best)
    show_ratios("Ours over our limits", {table: _over_limits(own) for table, own in ours.items()})
    show_ratios("10% false over the same cells blank", {table: _by_fault(own) for table, own in ours.items()})
    show("Single sensors", pd.DataFrame({table: _sensors(own) for table, own in ours.items()}).T)
    show("Targets: ours over", _targets(results))
