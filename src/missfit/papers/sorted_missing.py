"""The tables and curves of the sorted-missing-percentage paper, for any two-class table."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from missfit.data.dataset import Dataset, Split
from missfit.errors import InputError, listed
from missfit.metrics.confusion import Costs, table_scores
from missfit.metrics.scores import Outcome
from missfit.missingness.imbalance import ir_check
from missfit.missingness.profile import Profile, profile
from missfit.models.decision import DecisionModel
from missfit.search.candidate import Candidate
from missfit.search.evaluator import cross_validator, evaluating
from missfit.search.finishing import final_models
from missfit.search.selection import Picker
from missfit.search.workers import Workers
from missfit.settings import Paper, Settings

SIDES = ("training", "test")
HEADLINE = ("accuracy", "f1", "mcc")
DETECTION = ("paper_beta", "paper_beta_opt", "paper_beta_payoff", "paper_xc")
Outcomes = dict[tuple[str, str], dict[str, Outcome]]  # by group and classifier, then by side
FURTHEST_OFF = 5
"""So many columns join Table 3 for the size of their likelihood ratio."""
MOST_LISTED = 1_000


@dataclass(frozen=True)
class PaperResults:
    """The `tables` by number, each side's profile, each cell's outcomes, and the group and classifier in `focus`."""

    tables: dict[int, pd.DataFrame]
    profiles: dict[str, Profile]
    outcomes: Outcomes
    focus: tuple[str, str]


def _beside(names: tuple[str, ...], values: Sequence[float] | None) -> dict[str, float]:
    return {f"published_{name}": value for name, value in zip(names, values or (), strict=False)}


def _both_ways(outcome: Outcome, names: tuple[str, ...], scale: float = 1) -> dict[str, float]:
    """On the rows that have a score, as the paper counts, with their coverage, and on all rows."""
    scored, everything = outcome.complete_cases(), outcome.scores()
    return {
        **{name: scale * scored.get(name, np.nan) for name in names},
        "rows_scored": int(outcome.scored.sum()),
        "failures_scored": int((outcome.scored & (outcome.codes == 1)).sum()),
        **outcome.coverage(),
        **{f"all_rows_{name}": scale * everything[name] for name in names},
        "all_rows_cost": everything["cost"],
    }


def _invariants(split: Split, found: Profile, paper: Paper) -> pd.DataFrame:
    statistics = ("mean", "median", "mode", "minimum", "maximum")
    names = ("valid", "missing", *statistics)
    rows = []
    for column in found.invariant:
        valid = split.train[column].dropna()
        ours = {"column": column, "valid": len(valid), "missing": len(split.train) - len(valid)}
        constant = dict.fromkeys(statistics, valid.iloc[0] if len(valid) else np.nan)
        rows.append({**ours, **constant, **_beside(names, paper.published.invariant.get(column))})
    return pd.DataFrame(rows) if rows else pd.DataFrame(columns=["column", *names])


def _classes(profiles: dict[str, Profile], paper: Paper) -> pd.DataFrame:
    names = ("negatives", "positives", "ir")
    rows = []
    for side, found in profiles.items():
        counts = paper.published.classes.get(side)
        ours = dict(zip(names, [*found.classes.values(), found.imbalance_ratio], strict=True))
        rows.append({"side": side, **ours, **_beside(names, [*counts, counts[0] / counts[1]] if counts else None)})
    return pd.DataFrame(rows)


def _ir_checks(split: Split, sides: dict[str, Dataset], found: Profile, paper: Paper) -> pd.DataFrame:
    """The columns that the paper printed, even if they are left out of the model, and those furthest off here."""
    columns = [*paper.published.ir_check, *found.ir_check.nlargest(FURTHEST_OFF, "likelihood_ratio")["column"]]
    columns = [name for name in dict.fromkeys(columns) if name in split.train and name in split.test]
    names = ("negatives", "positives", "ir", "pearson", "likelihood_ratio")
    rows = []
    for side, frame in zip(SIDES, (split.train, split.test), strict=True):
        for row in ir_check(frame[columns].isna().to_numpy(), sides[side].codes, columns, 2).to_dict("records"):
            theirs = paper.published.ir_check.get(row["column"], {}).get(side)
            rows.append({"side": side, **row, **_beside(names, theirs)})
    return pd.DataFrame(rows).sort_values("column", key=lambda each: each.map(columns.index), kind="stable")


def _bins(profiles: dict[str, Profile], paper: Paper) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "missing": name,
            **{side: len(found.bins[name]) for side, found in profiles.items()},
            **_beside(SIDES, paper.published.bins.get(name)),
            **{f"{side}_columns": listed(found.bins[name], MOST_LISTED) for side, found in profiles.items()},
        }
        for name in profiles["training"].bins
    )


def _model_tables(outcomes: Outcomes, focus: tuple[str, str], paper: Paper, costs: Costs) -> dict[int, pd.DataFrame]:
    published = paper.published
    scores, detection = [], []
    for (group, classifier), sides in outcomes.items():
        for at, (side, outcome) in enumerate(sides.items()):
            place = {"group": group, "classifier": classifier, "side": side}
            theirs = published.scores.get(group, {}).get(classifier, [])[len(HEADLINE) * at :]
            scores.append(place | _beside(HEADLINE, theirs) | _both_ways(outcome, HEADLINE, 100))
            if classifier == focus[1]:
                theirs = published.detection.get(group, [])[len(DETECTION) * at :]
                detection.append(place | _beside(DETECTION, theirs) | _both_ways(outcome, DETECTION))

    def comparison(names: tuple[str, ...], scale: float) -> pd.DataFrame:
        rows = []
        for source, (tp, fn, fp, tn) in published.studies.items():
            theirs = table_scores(np.array([[tn, fp], [fn, tp]], float), costs)
            counts = {"rows_scored": tp + fn + fp + tn, "failures_scored": tp + fn}
            rows.append({"source": source, **{name: scale * theirs[name] for name in names}, **counts})
        ours = {"source": f"{' '.join(focus)}, this run", **_both_ways(outcomes[focus]["test"], names, scale)}
        return pd.DataFrame([*rows, ours])

    return {
        5: pd.DataFrame(scores),
        6: pd.DataFrame(detection),
        7: comparison(HEADLINE, 100),
        8: comparison(DETECTION, 1),
    }


def _outcomes(
    train: Dataset, sides: dict[str, Dataset], cells: list[Candidate], settings: Settings, workers: Workers
) -> Outcomes:
    def outcome(model: DecisionModel, data: Dataset) -> Outcome:
        values = data.select(model.schema.names).values
        return Outcome(data.codes, model.proba(values, n_jobs=-1), model.threshold, model.costs)

    with evaluating(cross_validator(train, settings, workers), settings, workers) as evaluator:
        picks = [Picker(evaluator).together([cell]) for cell in cells]
    return {
        (cell.group, cell.config.classifier): {side: outcome(model, data) for side, data in sides.items()}
        for cell, model in zip(cells, final_models(train, picks, evaluator, workers), strict=True)
    }


def reproduce(
    split: Split, train: Dataset, cells: list[Candidate], settings: Settings, workers: Workers
) -> PaperResults:
    """The paper's results for `split`, whose encoded training rows are `train`.

    Every complete one of `cells` is fitted on all training rows and scored on both sides. Nothing is chosen from this.
    Raises InputError unless there are two classes and such a cell.
    """
    paper = settings.paper
    cells = [cell for cell in cells if cell.state == "complete"]
    assert paper is not None
    if not train.labels.binary or not cells:
        raise InputError("The paper's tables need two classes, and at least one cell of the grid that could be fitted.")
    sides = dict(zip(SIDES, (train, split.spec.encode(split.test, train.schema)), strict=True))
    profiles = {side: profile(data, settings.cutoffs) for side, data in sides.items()}
    outcomes = _outcomes(train, sides, cells, settings, workers)
    named = [c for c in cells if paper.group in (None, c.group) and paper.classifier in (None, c.config.classifier)]
    best = min(named or cells, key=lambda cell: cell.loss)
    focus = (best.group, best.config.classifier)
    tables = {
        1: _invariants(split, profiles["training"], paper),
        2: _classes(profiles, paper),
        3: _ir_checks(split, sides, profiles["training"], paper),
        4: _bins(profiles, paper),
    }
    tables |= _model_tables(outcomes, focus, paper, outcomes[focus]["test"].costs)
    return PaperResults(tables, profiles, outcomes, focus)
