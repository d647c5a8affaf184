"""The page of a study."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from missfit.papers.advice import IGNORE, IMPUTE, TIED
from missfit.papers.impute_vs_ignore import HYBRID
from missfit.report.pages import write_page
from missfit.settings import Settings
from missfit.treatments import TREATMENTS

_SAID = {IGNORE: "Ignore the gaps at", IMPUTE: "Impute at", TIED: "It is a tie at"}


def summary(answers: pd.DataFrame) -> str:
    """One scenario's `answers` for all its levels, in words."""
    if answers.empty:
        return "There is no answer: that takes a level above 0, a treatment that imputes and one that ignores."
    by_answer = answers.groupby("answer", sort=False)["missing_percent"]
    return " ".join(
        f"{_SAID[answer]} {', '.join(f'{level}%' for level in levels)} lost." for answer, levels in by_answer
    )


def study_report(
    path: Path, folders: Sequence[Path], results: pd.DataFrame, settings: Settings, **tables: pd.DataFrame
) -> None:
    """Write the page on a study's `results` to `path`, with the charts in `folders`.

    The `tables` are their `answers`, `wins` and `advice`, and the tables' `sizes`.
    """
    scenarios = list(results["scenario"].unique())
    answers = tables["answers"]
    paired = results[results["classifier"] != HYBRID]
    write_page(
        path,
        "study.html",
        folders,
        scenarios=scenarios,
        summaries={each: summary(answers[answers["scenario"] == each]) for each in scenarios},
        treatments={name: TREATMENTS[name] for name in paired["treatment"].unique()},
        hybrid=len(paired) < len(results),
        spread=results["accuracy_sd"].mean(),
        tables=list(results["dataset"].unique()),
        settings=settings,
        **tables,
    )
