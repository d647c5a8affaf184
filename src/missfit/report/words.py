"""A result in plain words, for the report, the terminal and the model card."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

from missfit.errors import listed

Facts = Mapping[str, Any]
FEW_FAILURES = 30


def number(value: Any, digits: int = 3) -> str:
    if value is None or (isinstance(value, float) and not math.isfinite(value)):
        return "-"
    if isinstance(value, str):
        return value
    return f"{value:,.0f}" if abs(value) >= 100 or value == int(value) else f"{value:.{digits}f}"


def cheapest_baseline(result: Facts) -> tuple[str, float]:
    name = min(result["baselines"], key=lambda name: result["baselines"][name]["cost"])
    return name, result["baselines"][name]["cost"]


def outage_cost(result: Facts, kind: str) -> float:
    return float(next(row["cost"] for row in result["outage"] if row["kind"] == kind and row["percent"] == 30))


def verdict(result: Facts) -> list[str]:
    test, (low, high), (plain, plain_cost) = result["test"], result["intervals"]["cost"], cheapest_baseline(result)
    if "tp" in test:
        caught = f"catches {test['tp']:,} of the {test['tp'] + test['fn']:,} '{result['labels'][1]}' rows, with {test['fp']:,} false alarms"
    else:
        caught = f"decides {test['accuracy']:.1%} rightly"
    spends = "costs {}" if result["costs"]["given"] else "is {} errors"
    others = " and ".join(f'{number(scores["cost"])} for "{name}"' for name, scores in result["baselines"].items())
    return [
        f"On {test['rows']:,} test rows that played no part in any choice, it {caught}.",
        f"That {spends.format(number(test['cost']))}, against {others}.",
        f"On other rows like these, expect {number(round(low))} to {number(round(high))} (95% interval), so it is "
        + (f'clearly better than "{plain}".' if high < plain_cost else f'not clearly better than "{plain}".'),
    ]


def worries(profile: Facts, result: Facts) -> list[str]:
    """Gravest first."""
    test, found, (plain, plain_cost) = result["test"], [], cheapest_baseline(result)
    if telling := profile["telling_columns"]:
        names = listed((f"{name} (AUC {auc:.3f})" for name, auc in telling.items()), 4)
        found.append(
            f"A likely leak: {names} predicts the label almost alone. If it is known only after the event, leave it out with --ignore."
        )
    if shared := profile["shared_rows"]:
        found.append(
            f"A likely leak: {shared:,} of the {test['rows']:,} test rows also stand in the training rows, which flatters the result."
        )
    if test["scored"] < test["rows"]:
        failures = (
            f" and {test['failures_covered']:.0%} of the failures" if test.get("failures_covered") is not None else ""
        )
        found.append(
            f"It scores complete cases only: {test['rows_covered']:.0%} of the rows{failures}. The others count as not flagged."
        )
    if test["cost"] >= plain_cost:
        hint = (
            ""
            if result["costs"]["given"]
            else " It was tuned for MCC; give --cost-fp and --cost-fn if a miss is dearer than a false alarm."
        )
        found.append(
            f'By {"cost" if result["costs"]["given"] else "the count of errors"}, it does no better than "{plain}".{hint}'
        )
    elif (damaged := max(outage_cost(result, kind) for kind in ("cells", "columns"))) > 1.5 * test["cost"]:
        found.append(f"An outage of 30% raises the cost from {number(test['cost'])} to {number(round(damaged))}.")
    if "tp" in test and test["tp"] + test["fn"] < FEW_FAILURES:
        found.append(
            f"The test rows hold only {test['tp'] + test['fn']} failures, so one more miss would move every figure."
        )
    if profile["gaps_disagree"]:
        found.append(f"Training and test rows differ in their gaps: {listed(profile['gaps_disagree'], 4)}.")
    if informative := profile["informative_gaps"]:
        found.append(
            f"Whether a reading is absent says something about the label, for {listed(informative, 3)}. If the reasons for those gaps change, retrain."
        )
    return found
