"""What a command's own run shows in MLflow: the result in words, and links to everything behind it."""

from collections.abc import Mapping

from missfit.errors import plain
from missfit.report import words
from missfit.steps.context import Output
from missfit.steps.table import table_records
from missfit.tracking import links
from missfit.tracking.lineage import copy_curves, log_as_output, log_tables
from missfit.tracking.registry import REASON, VERDICT, Registered
from missfit.tracking.runs import Run

SHOWN_METRICS = ("test_", "event_")


def _comparisons(outputs: Mapping[str, Output], command: Run) -> list[str]:
    found = []
    for step, what in (("train", "the grid"), ("tune", "the finished trials")):
        ids = outputs[step].run.stored.data.tags.get(links.COMPARED, "").split() if step in outputs else []
        if len(ids) > 1:
            page = links.comparison_page(ids, command.stored.info.experiment_id)
            found.append(f"[compare {what}]({page})")
    return found


def _result(evaluate: Output, profile: words.Facts, command: Run) -> dict[str, str]:
    result = words.judged(evaluate.json("evaluation.json"))
    metrics = evaluate.run.stored.data.metrics
    command.log(metrics={key: value for key, value in metrics.items() if key.startswith(SHOWN_METRICS)})
    copy_curves(evaluate.run, command, [key for key in metrics if key.startswith("outage_")])
    headline = words.headline(profile, result)
    command.log(tags={"missfit.winner": result["model"], "missfit.proven": headline.proven})
    return {
        "Verdict": plain(f"{headline.title}. {headline.text}"),
        "Winner": plain(result["model"]),
    }


def _version(registered: Registered, version: str, command: Run) -> str:
    stored = registered.version(version)
    assert stored
    log_as_output(command, str(stored.source).removeprefix("models:/"))
    verdict = stored.tags.get(VERDICT, "")
    command.log(tags={"missfit.model": registered.uri(version), VERDICT: verdict})
    return f"When this run ended, version {version} was {verdict}. {plain(stored.tags.get(REASON, ''))}"


def describe(command: Run, outputs: Mapping[str, Output], registered: Registered, version: str | None) -> None:
    """Give the run `command` the datasets, figures and description of its steps' `outputs`, and of its `version`."""
    profile = outputs["preprocess"].json("profile.json")
    log_tables(command, table_records(profile))
    opened = [f"[the report]({links.run_page(command, 'artifacts/report.html')})"] if "evaluate" in outputs else []
    if version:
        opened.append(f"[{plain(registered.name)}, version {version}]({links.version_page(registered.name, version)})")
    opened += _comparisons(outputs, command)
    parts = {"Open": " · ".join(opened)} if opened else {}  # first, since the UI folds all but the top away
    if "evaluate" in outputs:
        parts |= _result(outputs["evaluate"], profile, command)
    if version:
        parts["Promotion"] = _version(registered, version, command)
    steps = [
        f"[{name}]({links.run_page(output.run)})" + ("" if output.run.parent == command.id else " (reused)")
        for name, output in outputs.items()
    ]
    parts["Steps"] = ", ".join(steps)
    command.describe(parts)
