"""The table with which a run ends."""

from __future__ import annotations

from missfit.report.words import Facts, coverage, number, outage_cost, rate, too_few

COLUMNS = {"cost": "cost", "recall": "recall", "precision": "precision", "mcc": "MCC", "auc": "AUC"}


def result_table(result: Facts) -> list[str]:
    def cells(scores: Facts) -> list[str]:
        return [(number if name == "cost" else rate)(scores.get(name)) for name in COLUMNS]

    test = result["test"]
    rows = {f"{test['rows']:,} test rows": list(COLUMNS.values()), "the winner": cells(test)}
    for at, end in enumerate(() if too_few(result) else ("95% from", "to")):
        rows[f"  {end}"] = cells(
            {name: both[at] if name != "cost" else round(both[at]) for name, both in result["intervals"].items()}
        )
    if result["complete_cases"]:
        rows[f"  complete cases ({coverage(test)})"] = cells(result["complete_cases"])
    for kind, label in {"cells": "  30% of readings lost", "columns": "  30% of sensors dead"}.items():
        row = next(row for row in result["outage"] if row["kind"] == kind and row["percent"] == 30)
        rows[label] = cells({**row, "cost": round(outage_cost(result, kind))})
    rows |= {name: cells(scores) for name, scores in result["baselines"].items()}
    width = max(map(len, rows))
    lines = [name.ljust(width) + "".join(cell.rjust(11) for cell in row) for name, row in rows.items()]
    return lines + [*filter(None, [too_few(result)])] + ["(The demo fleet is generated.)"] * result["generated"]
