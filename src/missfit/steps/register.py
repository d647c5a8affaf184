"""Register the winner as challenger, and let it take the champion's place if it has earned it."""

from __future__ import annotations

from pathlib import Path

from missfit.analysis.promotion import Ruling, rule
from missfit.data.files import read_json
from missfit.errors import InputError
from missfit.metrics.objective import Objective
from missfit.models.decision import DecisionModel
from missfit.models.storage import FORMAT, load
from missfit.report.card import model_card
from missfit.steps.job import Job, load_split
from missfit.tracking.packaging import load_model, log_model
from missfit.tracking.registry import ANSWERS_EVERY_ROW, Registered
from missfit.tracking.runs import Run


def _ruling(job: Job, model: DecisionModel, registered: Registered, version: str) -> Ruling:
    champion = registered.aliases().get("champion")
    if not model.answers_every_row:
        return Ruling(False, "It scores complete cases only, and a champion must answer every row.")
    if champion in (None, version):
        return Ruling(True, "There was no champion.")
    stored = registered.version(str(champion))
    try:
        its_data = job.tracker.existing((stored.tags if stored else {}).get("missfit.run.preprocess", "unknown"))
        if "data" not in its_data.artifacts():
            raise InputError("Its training rows are gone from the store.")
        its_model, its_split = (
            load_model(registered.uri(str(champion))).model,
            load_split(its_data, job.scratch / "champion"),
        )
    except InputError as error:
        return Ruling(False, f"The two cannot be compared: the champion or its training rows cannot be loaded. {error}")
    return rule(model, job.split, its_model, its_split, Objective.of(job.settings), job.settings.seed)


def perform(job: Job, run: Run, folder: Path) -> None:
    stored = job.output("tune", "model")
    model, registered = load(stored).model, Registered(job.tracker.client, str(job.settings.model_name))
    registered.create()
    # A version appears only once its model is logged whole, and an alias only after that.
    version = registered.version_from(run.id)
    if version is None:
        card = model_card(
            read_json(job.output("preprocess", "profile.json")), read_json(job.output("evaluate", "evaluation.json"))
        )
        tags = job.tags | {ANSWERS_EVERY_ROW: str(model.answers_every_row), "missfit.format": str(FORMAT)}
        version = registered.add(log_model(run, model, stored), run.id, card, tags)
    registered.challenge(version)
    ruling = _ruling(job, model, registered, version)
    verdict = "promoted" if ruling.promote else "not promoted"
    registered.tag(version, "missfit.verdict", verdict)
    registered.tag(version, "missfit.reason", ruling.reason)
    if ruling.promote:
        registered.promote(version)
    job.note(f"Version {version} was {verdict} to champion. {ruling.reason}")
    run.log(tags={"missfit.model": registered.uri(version), "missfit.verdict": verdict})
