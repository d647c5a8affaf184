"""A result in plain words, for the report, the terminal and the model card."""

import math
from collections.abc import Mapping
from typing import Any

from missfit.data.clock import SECONDS
from missfit.errors import listed
from missfit.metrics.scores import FEWEST_FAILURES

Facts = Mapping[str, Any]
FEW_FAILURES = 30
NAMED_SUSPECTS = 12
DAMAGE = {"cells": "readings lost", "columns": "sensors dead", "false": "readings false"}
QUOTED = {"cells": 30, "columns": 30, "false": 10}
"""The kinds of damage in the outage test, and the percentage of each that summaries quote."""
OFTEN_SUSPECT = 0.03
"""From this share of test rows with a suspect sensor, they are unlike the training rows."""
DEAR_OUTAGE = 1.5
"""An outage is a worry if it multiplies the cost by more than this."""
DEAR_SENSOR, BASELINE_PER_COST = 0.5, 10
"""So is a loss that adds this share of the cost, which counts as at least the baseline's over the second number."""
NAMED_SENSORS, NAMED_DISAGREEING = 3, 4
BY_EVENT = ("intervals", "baselines", "confusion", "too_few_failures")


def number(value: Any, digits: int = 3) -> str:
    """`value` as text: with `digits` decimals, or none if it is whole or from 100. A dash if None or not finite."""
    if value is None or (isinstance(value, float) and not math.isfinite(value)):
        return "-"
    if isinstance(value, str):
        return value
    return f"{value:,.0f}" if abs(value) >= 100 or value == int(value) else f"{value:.{digits}f}"


def price(cost: float, unit: str) -> str:
    """An estimated `cost` with two significant digits, and its `unit` if that is "errors"."""
    return f"{float(f'{cost:.2g}'):,.12g}" + (" errors" if unit == "errors" else "")


def rate(value: float | None) -> str:
    """`value` with three decimals, or a dash if it is None or NaN."""
    return "-" if value is None or math.isnan(value) else f"{value:.3f}"


def percent(share: float | None, digits: int = 0) -> str:
    """`share` as a percentage with `digits` decimals, or a dash if it is None or NaN."""
    return "-" if share is None or math.isnan(share) else f"{share:.{digits}%}"


def judged(result: Facts) -> Facts:
    """`result` with the figures by which its model is judged. For a log those are by event, under the rows' names."""
    if (events := result.get("events")) is None:
        return result
    counts = {"tp": events["warned"], "fn": events["missed"], "fp": events["false_alarms"]}
    test = result["test"] | counts | {name: events[name] for name in ("cost", "recall", "precision", "mcc")}
    return {**result, "test": test} | {name: events[name] for name in BY_EVENT}


def length(amount: float, unit: str) -> str:
    """A length of time in a log, whose `unit` is a word such as days, or the name of its time column."""
    shown = f"{round(amount, 1):,g}"
    return f"{shown} {unit.removesuffix('s') if shown == '1' else unit}" if unit in SECONDS else f"{shown} in '{unit}'"


def cheapest_baseline(result: Facts) -> tuple[str, float]:
    """The name and the cost of the baseline in `result` that costs least."""
    name = min(result["baselines"], key=lambda name: result["baselines"][name]["cost"])
    return name, result["baselines"][name]["cost"]


def outage_scores(result: Facts) -> dict[str, Facts]:
    """The scores in `result` for each kind of damage, at its QUOTED level. An older run may lack a kind."""
    found = {row["kind"]: row for row in result["outage"] if row["percent"] == QUOTED[row["kind"]]}
    return {kind: found[kind] for kind in QUOTED if kind in found}


def outage_costs(result: Facts) -> dict[str, float]:
    """The costs among the `outage_scores` of `result`."""
    return {kind: float(scores["cost"]) for kind, scores in outage_scores(result).items()}


def damage(kind: str) -> str:
    """A kind of damage at its QUOTED level, in words."""
    return f"{QUOTED[kind]}% of {DAMAGE[kind]}"


def too_few(result: Facts) -> str:
    """Why the test rows cannot judge the model; empty if they can."""
    if not result.get("too_few_failures"):
        return ""
    counts = [sum(row) for row in result["confusion"]]
    failures = counts[1] if len(counts) == 2 else sum(counts) - max(counts)
    held = f"The {result['test']['rows']:,} test rows hold {failures:,} failure(s)"
    alike = sum(counts) - max(counts) >= FEWEST_FAILURES
    origin = ", all from one machine or stretch of time" if alike else ""
    lack = "failures" if failures < max(counts) else "other rows"
    return f"{held}{origin}: too few {lack} to tell how good the model is."


def _event_verdict(result: Facts) -> list[str]:
    events = result["events"]
    warned = f"warns of {events['warned']:,} of {events['failures']:,} failures"
    if events["warned"]:
        warned += f", typically {length(events['median_lead_time'], events['unit'])} ahead"
    alarms = f"{events['false_alarms']:,} false alarms"
    if events["healthy_machines"]:
        alarms += f"; {events['healthy_machines_alarmed']:,} of {events['healthy_machines']:,} healthy machines get one"
    spends = "costs {}" if result["costs"]["given"] else "is {} errors"
    others = ", ".join(f'{number(scores["cost"])} for "{name}"' for name, scores in events["baselines"].items())
    low, high = events["intervals"]["cost"]
    sure = "clearly" if events["intervals"]["saving"][0] > 0 else "not clearly"
    return [
        f"On test rows of {events['machines']:,} machine(s), it {warned}, with {alarms}.",
        f"That {spends.format(number(events['cost']))}, against {others}.",
        f"The 95% interval is {low:,.0f} to {high:,.0f}; it is {sure} better than inspecting nothing or everything.",
    ]


def verdict(result: Facts) -> list[str]:
    """Sentences on what the model of `result` caught and cost, beside the baselines; or on why that is unknown."""
    test = result["test"]
    low, high = result["intervals"]["cost"]
    plain, _ = cheapest_baseline(result)
    if reason := too_few(result):
        return [reason]
    if "events" in result:
        return _event_verdict(result)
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
    """A warning for each sign of a leak in `profile`: suspect columns, and rows or machines on both sides."""
    found = []
    test_rows = f"of the {result['test']['rows']:,} test rows"
    if columns := [f"{name} {reason}" for name, reason in suspects(profile).items()]:
        more = f"; and {len(columns) - NAMED_SUSPECTS} more" if len(columns) > NAMED_SUSPECTS else ""
        advice = "If a suspect column is known only after the event, leave it out with --ignore."
        found.append(f"A likely leak: {'; '.join(columns[:NAMED_SUSPECTS])}{more}. {advice}")
    if shared := profile["shared_rows"]:
        copies = f"{shared:,} {test_rows} also stand in the training rows"
        found.append(f"A likely leak: {copies}, which flatters the result.")
    if shared := profile.get("shared_machines"):
        found.append(f"{shared:,} {test_rows} are of machines in the training rows, so expect less on new machines.")
    return found


def coverage(test: Facts) -> str:
    """In words, the shares of rows and of failures that got a score, from the scores `test`."""
    failures = f", {test['failures_covered']:.0%} of failures" if test.get("failures_covered") is not None else ""
    return f"{test['rows_covered']:.0%} of rows{failures}"


def worries(profile: Facts, result: Facts) -> list[str]:
    """What to watch, in sentences, given the table's `profile` and the test's `result`. Gravest first."""
    test = result["test"]
    found = leaks(profile, result)
    plain, plain_cost = cheapest_baseline(result)
    if test["scored"] < test["rows"]:
        found.append(f"It scores complete cases only ({coverage(test)}). The others count as not flagged.")
    if reason := too_few(result):
        return [*found, reason]
    if test["cost"] >= plain_cost and plain == "one-sensor rule":
        found.append(f"It does no better than an alarm when {result['events']['one_sensor_rule']}.")
    elif test["cost"] >= plain_cost and result["costs"]["given"]:
        found.append(f'It costs no less than "{plain}": these sensors may not tell the classes apart.')
    elif test["cost"] >= plain_cost:
        advice = "It was tuned for MCC; give --cost-fp and --cost-fn if one kind of error is dearer."
        found.append(f'It makes no fewer errors than "{plain}". {advice}')
    elif dear := {kind: cost for kind, cost in outage_costs(result).items() if cost > DEAR_OUTAGE * test["cost"]}:
        raised = ", and ".join(f"to {cost:,.0f} with {damage(kind)}" for kind, cost in dear.items())
        found.append(f"An outage raises the cost from {number(test['cost'])} {raised}.")
    if test.get("suspect_share", 0) >= OFTEN_SUSPECT:
        found.append(f"In {test['suspect_share']:.0%} of the test rows, a reading was set aside as false.")
    dearest = result["dearest_loss"]
    if dearest["extra_cost"] > DEAR_SENSOR * max(test["cost"], plain_cost / BASELINE_PER_COST):
        lost = listed(dearest["lost"].split(", "), NAMED_SENSORS)
        found.append(f"Losing {lost} would add about {dearest['extra_cost']:,.0f} to the cost.")
    if "tp" in test and (failures := test["tp"] + test["fn"]) < FEW_FAILURES:
        found.append(f"The test rows hold only {failures} failures, so one more miss would move every figure.")
    if disagreeing := profile["gaps_disagree"]:
        found.append(f"Training and test rows differ in their gaps: {listed(disagreeing, NAMED_DISAGREEING)}.")
    if informative := profile["informative_gaps"]:
        advice = "If the reasons for those gaps change, retrain."
        found.append(f"A gap says something about the label, in {listed(informative, NAMED_SENSORS)}. {advice}")
    return found
