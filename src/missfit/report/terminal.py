"""The table with which a run ends."""

from missfit.report.words import OUTAGE_PERCENT, Facts, coverage, number, outage_scores, rate, too_few

COLUMNS = {"cost": "cost", "recall": "recall", "precision": "precision", "mcc": "MCC", "auc": "AUC"}
CELL_WIDTH = 11


def result_table(result: Facts) -> list[str]:
    """The lines of the table for `result`, the content of evaluation.json."""

    def cells(scores: Facts) -> list[str]:
        return [(number if name == "cost" else rate)(scores.get(name)) for name in COLUMNS]

    test = result["test"]
    rows = {f"{test['rows']:,} test rows": list(COLUMNS.values()), "the winner": cells(test)}
    if not too_few(result):
        for at, end in enumerate(("95% from", "to")):
            bounds = {name: both[at] for name, both in result["intervals"].items()}
            rows[f"  {end}"] = cells(bounds | {"cost": round(bounds["cost"])})
    if result["complete_cases"]:
        rows[f"  complete cases ({coverage(test)})"] = cells(result["complete_cases"])
    for kind, label in {"cells": "readings lost", "columns": "sensors dead"}.items():
        row = outage_scores(result, kind)
        rows[f"  {OUTAGE_PERCENT}% of {label}"] = cells({**row, "cost": round(row["cost"])})
    rows |= {name: cells(scores) for name, scores in result["baselines"].items()}
    width = max(map(len, rows))
    lines = [name.ljust(width) + "".join(cell.rjust(CELL_WIDTH) for cell in row) for name, row in rows.items()]
    if reason := too_few(result):
        lines.append(reason)
    if result["generated"]:
        lines.append("(The demo fleet is generated.)")
    return lines
