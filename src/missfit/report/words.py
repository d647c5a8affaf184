"""A result in plain words, for the report, the terminal and the model card."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

from missfit.errors import listed
from missfit.metrics.scores import FEWEST_FAILURES

Facts = Mapping[str, Any]
FEW_FAILURES = 30
NAMED_SUSPECTS = 12


def number(value: Any, digits: int = 3) -> str:
    if value is None or (isinstance(value, float) and not math.isfinite(value)):
        return "-"
    if isinstance(value, str):
        return value
    return f"{value:,.0f}" if abs(value) >= 100 or value == int(value) else f"{value:.{digits}f}"


def rate(value: float | None) -> str:
    return "-" if value is None or math.isnan(value) else f"{value:.3f}"


def percent(share: float | None, digits: int = 0) -> str:
    return "-" if share is None or math.isnan(share) else f"{share:.{digits}%}"


def cheapest_baseline(result: Facts) -> tuple[str, float]:
    name = min(result["baselines"], key=lambda name: result["baselines"][name]["cost"])
    return name, result["baselines"][name]["cost"]


def outage_cost(result: Facts, kind: str) -> float:
    return float(next(row["cost"] for row in result["outage"] if row["kind"] == kind and row["percent"] == 30))


def too_few(result: Facts) -> str:
    """Why the test rows cannot judge the model; empty if they can."""
    if not result.get("too_few_failures"):
        return ""
    counts = [sum(row) for row in result["confusion"]]
    failures = counts[1] if len(counts) == 2 else sum(counts) - max(counts)
    held = f"The {sum(counts):,} test rows hold {failures:,} failure(s)"
    alike = sum(counts) - max(counts) >= FEWEST_FAILURES
    origin = ", all from one machine or stretch of time" if alike else ""
    lack = "failures" if failures < max(counts) else "other rows"
    return f"{held}{origin}: too few {lack} to tell how good the model is."


def verdict(result: Facts) -> list[str]:
    test, (low, high), (plain, _) = result["test"], result["intervals"]["cost"], cheapest_baseline(result)
    if reason := too_few(result):
        return [reason]
    if "tp" in test:
        failures = f"{test['tp'] + test['fn']:,} '{result['labels'][1]}' rows"
        caught = f"catches {test['tp']:,} of the {failures}, with {test['fp']:,} false alarms"
    else:
        caught = f"decides {test['accuracy']:.1%} rightly"
    spends = "costs {}" if result["costs"]["given"] else "is {} errors"
    others = " and ".join(f'{number(scores["cost"])} for "{name}"' for name, scores in result["baselines"].items())
    sure = "clearly" if result["intervals"]["saving"][0] > 0 else "not clearly"
    return [
        f"On {test['rows']:,} test rows that it did not learn from, it {caught}.",
        f"That {spends.format(number(test['cost']))}, against {others}.",
        f'The 95% interval is {low:,.0f} to {high:,.0f}; row for row, it is {sure} better than "{plain}".',
    ]


def suspects(profile: Facts) -> dict[str, str]:
    """Columns that may leak the label, with the reasons. A profile stored with model format 1 has only the AUCs."""
    return dict(profile.get("suspects", dict.fromkeys(profile["telling_columns"], "predicts the label almost alone")))


def leaks(profile: Facts, result: Facts) -> list[str]:
    found, test_rows = [], f"of the {result['test']['rows']:,} test rows"
    if columns := [f"{name} {reason}" for name, reason in suspects(profile).items()]:
        more = f"; and {len(columns) - NAMED_SUSPECTS} more" if len(columns) > NAMED_SUSPECTS else ""
        advice = "If a suspect column is known only after the event, leave it out with --ignore."
        found.append(f"A likely leak: {'; '.join(columns[:NAMED_SUSPECTS])}{more}. {advice}")
    if shared := profile["shared_rows"]:
        found.append(
            f"A likely leak: {shared:,} {test_rows} also stand in the training rows, which flatters the result."
        )
    if shared := profile.get("shared_machines"):
        found.append(f"{shared:,} {test_rows} are of machines in the training rows, so expect less on new machines.")
    return found


def coverage(test: Facts) -> str:
    failures = f", {test['failures_covered']:.0%} of failures" if test.get("failures_covered") is not None else ""
    return f"{test['rows_covered']:.0%} of rows{failures}"


def worries(profile: Facts, result: Facts) -> list[str]:
    """Gravest first."""
    test, found, (plain, plain_cost) = result["test"], leaks(profile, result), cheapest_baseline(result)
    if test["scored"] < test["rows"]:
        found.append(f"It scores complete cases only ({coverage(test)}). The others count as not flagged.")
    if reason := too_few(result):
        return [*found, reason]
    if test["cost"] >= plain_cost and result["costs"]["given"]:
        found.append(f'It costs no less than "{plain}": these sensors may not tell the classes apart.')
    elif test["cost"] >= plain_cost:
        advice = "It was tuned for MCC; give --cost-fp and --cost-fn if one kind of error is dearer."
        found.append(f'It makes no fewer errors than "{plain}". {advice}')
    elif (damaged := max(outage_cost(result, kind) for kind in ("cells", "columns"))) > 1.5 * test["cost"]:
        found.append(f"An outage of 30% raises the cost from {number(test['cost'])} to {damaged:,.0f}.")
    if (dearest := result["dearest_loss"])["extra_cost"] > 0.5 * max(test["cost"], plain_cost / 10):
        lost = listed(dearest["lost"].split(", "), 3)
        found.append(f"Losing {lost} would add about {dearest['extra_cost']:,.0f} to the cost.")
    if "tp" in test and (failures := test["tp"] + test["fn"]) < FEW_FAILURES:
        found.append(f"The test rows hold only {failures} failures, so one more miss would move every figure.")
    if profile["gaps_disagree"]:
        found.append(f"Training and test rows differ in their gaps: {listed(profile['gaps_disagree'], 4)}.")
    if informative := profile["informative_gaps"]:
        advice = "If the reasons for those gaps change, retrain."
        found.append(f"A gap says something about the label, in {listed(informative, 3)}. {advice}")
    return found
