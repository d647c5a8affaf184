"""A result in plain words, for the report, the terminal and the model card."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from missfit.errors import listed
from missfit.metrics.objective import Objective
from missfit.metrics.scores import FEWEST_FAILURES, ONE_SENSOR
from missfit.report.numbers import amount, length, price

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
BY_EVENT = ("intervals", "baselines", "confusion", "too_few_failures", "one_sensor_rule")


def judged(result: Facts) -> Facts:
    """`result` with the figures by which its model is judged. For a log those are by event, under the rows' names."""
    if (events := result.get("events")) is None:
        return result
    counts = {"tp": events["warned"], "fn": events["missed"], "fp": events["false_alarms"]}
    test = result["test"] | counts | {name: events[name] for name in ("cost", "recall", "precision", "mcc")}
    return {**result, "test": test} | {name: events[name] for name in BY_EVENT}


def cheapest_baseline(result: Facts) -> tuple[str, float]:
    """The name and the cost of the one answer for all rows that costs least in `result`, within its limits."""
    names = [name for name in result["baselines"] if name != ONE_SENSOR]
    allowed = Objective(**result.get("limits", {})).fixed_answers or range(len(names))
    name = min((names[at] for at in allowed), key=lambda name: result["baselines"][name]["cost"])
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


def _found_by_event(events: Facts) -> str:
    warned = f"warns of {events['warned']:,} of {events['failures']:,} failures"
    if events["warned"]:
        warned += f", typically {length(events['median_lead_time'], events['unit'])} ahead"
    alarms = f"{events['false_alarms']:,} false alarms"
    if events["healthy_machines"]:
        alarms += f"; {events['healthy_machines_alarmed']:,} of {events['healthy_machines']:,} healthy machines get one"
    return f"On test rows of {events['machines']:,} machine(s), it {warned}, with {alarms}."


def _found_by_row(result: Facts) -> str:
    test = result["test"]
    caught = f"decides {test['accuracy']:.1%} rightly"
    if "tp" in test:
        failures = f"{test['tp'] + test['fn']:,} '{result['labels'][1]}' rows"
        caught = f"catches {test['tp']:,} of the {failures}, with {test['fp']:,} false alarms"
    return f"On {test['rows']:,} test rows that it did not learn from, it {caught}."


def verdict(result: Facts) -> list[str]:
    """Sentences on what the model of `result` caught and cost, beside the baselines; or on why that is unknown."""
    if reason := too_few(result):
        return [reason]
    low, high = map(amount, result["intervals"]["cost"])
    spends = "costs {}" if result["costs"]["given"] else "is {} errors"
    others = ", ".join(f'{amount(scores["cost"])} for "{name}"' for name, scores in result["baselines"].items())
    return [
        _found_by_event(result["events"]) if "events" in result else _found_by_row(result),
        f"That {spends.format(amount(result['test']['cost']))} (95% interval {low} to {high}), against {others}.",
    ]


@dataclass(frozen=True)
class Headline:
    """Whether a model is `proven` to be worth deploying, in a few words and in a few sentences."""

    proven: bool
    title: str
    text: str


def _saving(result: Facts) -> str:
    plain, plain_cost = cheapest_baseline(result)
    saved, costs = amount(plain_cost - result["test"]["cost"]), result["costs"]
    low, high = map(amount, result["intervals"]["saving"])
    found = f'On the test rows it saves {saved}{"" if costs["given"] else " errors"} against "{plain}"'
    found += f"; with 95% confidence, the saving is {low} to {high}."
    found += " A negative saving is a loss." if min(result["intervals"]["saving"]) < 0 else ""
    if costs["given"]:
        return f"{found} A false alarm costs {amount(costs['fp'])}, and a missed failure {amount(costs['fn'])}."
    return f"{found} No costs were given, so each error counts as one." if "tp" in result["test"] else found


def _doubt(profile: Facts, result: Facts) -> str:
    """Why the model is not proven; empty if it is."""
    test, rule = result["test"], result["baselines"].get(ONE_SENSOR)
    if suspects(profile) or profile["shared_rows"] or profile.get("early_rows"):
        return "a likely leak flatters it"
    if test["scored"] < test["rows"]:
        return "it leaves rows without an answer"
    if not result["intervals"]["saving"][0] > 0:
        return "it is not clearly better than no model"
    if rule and (rule["cost"] <= test["cost"] if result["costs"]["given"] else rule["mcc"] >= test["mcc"]):
        return "a rule on one sensor does as well"
    return ""


def headline(profile: Facts, result: Facts) -> Headline:
    """The answer to "should we deploy it?", from the table's `profile` and the test's `judged` `result`."""
    if reason := too_few(result):
        return Headline(False, "Not proven: the test is too small", reason)
    text = _saving(result)
    if not (doubt := _doubt(profile, result)):
        return Headline(True, "Worth deploying", text)
    if "one sensor" in doubt:
        text += f" The rule raises an alarm when {result['one_sensor_rule']}."
    return Headline(False, f"Not proven: {doubt}", text)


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
    if early := profile.get("early_rows"):
        found.append(f"A likely leak: {early:,} {test_rows} lie in the time from which their machine is learnt.")
    if shared := profile.get("shared_machines"):
        found.append(f"{shared:,} {test_rows} are of machines in the training rows, so expect less on new machines.")
    return found


def coverage(test: Facts) -> str:
    """In words, the shares of rows and of failures that got a score, from the scores `test`."""
    failures = f", {test['failures_covered']:.0%} of failures" if test.get("failures_covered") is not None else ""
    return f"{test['rows_covered']:.0%} of rows{failures}"


def _missed_limits(result: Facts) -> list[str]:
    limits, table = result.get("limits", {}), result["confusion"]
    found = []
    if (least := limits.get("min_recall")) and result["test"]["recall"] < least:
        found.append(f"On the test rows its recall is {result['test']['recall']:.1%}, under the {least:.1%} asked for.")
    if (most := limits.get("max_alarm_rate")) and (share := sum(row[1] for row in table) / sum(map(sum, table))) > most:
        found.append(f"On the test rows its alarm rate is {share:.1%}, over the limit of {most:.1%}.")
    return found


def worries(profile: Facts, result: Facts) -> list[str]:
    """What to watch, in sentences, given the table's `profile` and the test's `result`. Gravest first."""
    test = result["test"]
    found = leaks(profile, result)
    plain, plain_cost = cheapest_baseline(result)
    if test["scored"] < test["rows"]:
        found.append(f"It scores complete cases only ({coverage(test)}). The others count as not flagged.")
    if reason := too_few(result):
        return [*found, reason]
    found += _missed_limits(result)
    unit = "cost" if result["costs"]["given"] else "errors"
    if test["cost"] >= plain_cost and result["costs"]["given"]:
        found.append(f'It costs no less than "{plain}": these sensors may not tell the classes apart.')
    elif test["cost"] >= plain_cost:
        advice = "It was tuned for MCC; give --cost-fp and --cost-fn if one kind of error is dearer."
        found.append(f'It makes no fewer errors than "{plain}". {advice}')
    elif dear := {kind: cost for kind, cost in outage_costs(result).items() if cost > DEAR_OUTAGE * test["cost"]}:
        raised = ", and ".join(f"to {amount(cost)} with {damage(kind)}" for kind, cost in dear.items())
        found.append(f"An outage raises the {unit} from {amount(test['cost'])} {raised}.")
    if test.get("suspect_share", 0) >= OFTEN_SUSPECT:
        found.append(f"In {test['suspect_share']:.0%} of the test rows, a reading was set aside as false.")
    dearest = result["dearest_loss"]
    least = max(DEAR_SENSOR * max(test["cost"], plain_cost / BASELINE_PER_COST), 2 * dearest.get("standard_error", 0))
    if dearest["extra_cost"] > least:
        lost = listed(dearest["lost"].split(", "), NAMED_SENSORS)
        found.append(f"Losing {lost} would add about {price(dearest['extra_cost'], '')} to the {unit}.")
    if "tp" in test and (failures := test["tp"] + test["fn"]) < FEW_FAILURES:
        found.append(f"The test rows hold only {failures} failures, so one more miss would move every figure.")
    if disagreeing := profile["gaps_disagree"]:
        found.append(f"Training and test rows differ in their gaps: {listed(disagreeing, NAMED_DISAGREEING)}.")
    if informative := profile["informative_gaps"]:
        advice = "If the reasons for those gaps change, retrain."
        found.append(f"A gap says something about the label, in {listed(informative, NAMED_SENSORS)}. {advice}")
    return found
