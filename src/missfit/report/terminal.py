"""What the terminal shows when a run or a check of a batch ends."""

from missfit.errors import listed
from missfit.report.labelling import labelling
from missfit.report.numbers import amount, price, rate
from missfit.report.words import Facts, coverage, damage, judged, outage_scores, too_few

COLUMNS = {"cost": "cost", "recall": "recall", "precision": "precision", "mcc": "MCC", "auc": "AUC"}
EVENT_COLUMNS = {"cost": "cost", "recall": "warned", "median_lead_time": "lead time", "false_alarms": "false"}
EVENT_COLUMNS |= {"healthy_machines_alarmed": "healthy"}
AMOUNTS = ("cost", "median_lead_time", "false_alarms", "healthy_machines_alarmed")
"""The columns that are no rates."""
CELL_WIDTH = 11
FINDINGS_SHOWN = 20
TOO_SMALL = "too small to judge, in rows or in machines, but no sensor that matters is dead"


def result_table(result: Facts) -> list[str]:
    """The lines of the table for `result`, the content of evaluation.json."""

    def cells(scores: Facts) -> list[str]:
        return [(amount if name in AMOUNTS else rate)(scores.get(name)) for name in columns]

    events = result.get("events")
    columns = EVENT_COLUMNS if events else COLUMNS
    result = judged(result)
    test = result["test"]
    extent = f"by event, {events['failures']:,} test failures" if events else f"{test['rows']:,} test rows"
    rows = {extent: list(columns.values()), "the winner": cells(events or test)}
    if not too_few(result):
        for at, end in enumerate(("95% from", "to")):
            bounds = {name: both[at] for name, both in result["intervals"].items()}
            rows[f"  {end}"] = cells(bounds)
    if result["complete_cases"]:
        rows[f"  complete cases ({coverage(test)})"] = cells(result["complete_cases"])
    for kind, row in outage_scores(result).items():
        rows[f"  {damage(kind)}"] = cells(row)
    rows |= {name: cells(scores) for name, scores in result["baselines"].items()}
    width = max(map(len, rows))
    lines = [name.ljust(width) + "".join(cell.rjust(CELL_WIDTH) for cell in row) for name, row in rows.items()]
    if events:
        healthy = f"machines with an alarm, of {events['healthy_machines']:,} that did not fail"
        lines.append(f"Lead time is the median ({events['unit']}); false: false alarms; healthy: {healthy}.")
    if rule := result.get("one_sensor_rule"):
        lines.append(f"The one-sensor rule: {rule}.")
    if reason := too_few(result):
        lines.append(reason)
    if result["generated"]:
        lines.append(f"(The demo {'log' if events else 'fleet'} is generated.)")
    return lines


def _finding_line(finding: Facts, unit: str) -> str:
    if not finding["column"]:
        return f"  {finding['kind']}: {finding['detail']}"
    parts = [finding["detail"] + (f", on {listed(finding['machines'])}" if finding["machines"] else "")]
    now = f", now {finding['typical_now']}" if finding["typical_now"] else ""
    parts.append(f"typically {finding['typical_then']} in training{now}")
    if not finding["matters"]:
        parts.append("the model hardly uses it")
    elif finding["extra_cost"] is not None:
        parts.append(f"adds about {price(finding['extra_cost'], unit)} to the cost")
    return f"  {finding['kind']}: {finding['column']}: {'; '.join(parts)}"


def monitor_lines(facts: Facts, report: str) -> list[str]:
    """The lines for `facts`, the content of monitor.json. `report` says where the page is; the advice comes last."""
    unit = facts["cost_unit"]
    calm = TOO_SMALL if facts["too_small"] else "no drift that matters"
    lines = [f"{facts['file']}: {facts['rows']:,} row(s); {'drift that matters' if facts['drift'] else calm}."]
    sensors = [finding for finding in facts["findings"] if finding["column"]]
    lines += [_finding_line(finding, unit) for finding in sensors[:FINDINGS_SHOWN]]
    if len(sensors) > FINDINGS_SHOWN:
        lines.append(f"  and {len(sensors) - FINDINGS_SHOWN} more, in the report")
    lines += [_finding_line(finding, unit) for finding in facts["findings"] if not finding["column"]]
    if facts["drift"] and facts["extra_cost"]:
        total, extra = (price(facts[name], unit) for name in ("expected_cost", "extra_cost"))
        how = "without labels or history" if facts["log"] else "without labels"
        lines.append(f"Estimated {how}, this batch costs about {total}, of which the faults add {extra}.")
    if facts["labels"]["present"]:
        lines.append(labelling(facts))
    lines.append(report)
    if facts["advice"]:
        lines += ["What to do:", *(f"  {step}" for step in facts["advice"])]
    return [*lines, f"    {facts['retrain']}"] if facts["retrain"] else lines
