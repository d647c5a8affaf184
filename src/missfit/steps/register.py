"""Register the winner as challenger, and let it take the champion's place if it has earned it."""

from __future__ import annotations

import shlex
from pathlib import Path

from missfit.analysis.overlap import Fingerprints
from missfit.analysis.promotion import Entrant, Ruling, objection, rule
from missfit.data.files import read_json
from missfit.errors import InputError, ModelGoneError, ServiceError
from missfit.models.decision import DecisionModel
from missfit.models.storage import FORMAT, load
from missfit.report.card import model_card
from missfit.report.words import suspects
from missfit.steps.job import ROWS, Job, load_split
from missfit.tracking.packaging import load_model, log_model
from missfit.tracking.registry import ANSWERS_EVERY_ROW, Registered
from missfit.tracking.runs import Run


def _entrant(model: DecisionModel, preprocess: Run, scratch: Path) -> Entrant | None:
    """None if the run no longer says which rows the model learnt from."""
    stored = preprocess.artifacts()
    if "fingerprints" in stored:
        fingerprints = Fingerprints.load(preprocess.download("fingerprints", scratch))
    elif ROWS in stored:  # all that a run stored with model format 1 has
        split = load_split(preprocess, scratch)
        fingerprints = Fingerprints.of(split.train, split.description.roles)
    else:
        return None
    return Entrant(model, fingerprints, suspects(read_json(preprocess.download("profile.json", scratch))))


def _against(job: Job, model: DecisionModel, registered: Registered, champion: str, by_hand: str) -> Ruling:
    try:
        its_model = load_model(registered.uri(champion)).model
    except ModelGoneError:
        return Ruling(True, f"The files of the champion, version {champion}, are gone from the store.")
    except InputError as error:
        advice = f"Mend it and run this again, or replace it: {by_hand}"
        raise ServiceError(f"The champion, version {champion}, cannot be loaded. {error} {advice}") from None
    stored = registered.version(champion)
    try:
        its_run = job.tracker.existing((stored.tags if stored else {}).get("missfit.run.preprocess", "unknown"))
    except InputError:
        its_run = None
    theirs = its_run and _entrant(its_model, its_run, job.scratch / "champion")
    ours = _entrant(model, job.runs["preprocess"], job.scratch / "challenger")
    if not theirs or not ours:
        return Ruling(False, "The two cannot be compared: the champion's preprocess run is gone from the store.")
    return rule(ours, theirs, job.split, job.settings)


def _ruling(job: Job, model: DecisionModel, registered: Registered, version: str) -> Ruling:
    by_hand = f"missfit promote {shlex.quote(registered.name)} {version}"
    choice, champion = read_json(job.output("tune", "choice.json")), registered.aliases().get("champion")
    if (ruling := objection(model, choice.get("beats_fixed_answers", True))) is None:
        if champion is None or champion == version:
            return Ruling(True, "There was no champion.")
        ruling = _against(job, model, registered, champion, by_hand)
    if ruling.promote or not model.answers_every_row:
        return ruling
    return Ruling(False, f"{ruling.reason} To promote it anyway: {by_hand}")


def perform(job: Job, run: Run, folder: Path) -> None:
    stored = job.output("tune", "model")
    model, registered = load(stored).model, Registered(job.tracker.client, str(job.settings.model_name))
    with job.tracker.turn(run, registered.resource):
        registered.create()
        # A version appears only once its model is logged whole, and an alias only after that.
        version = registered.version_from(run.id)
        if version is None:
            profile = read_json(job.output("preprocess", "profile.json"))
            card = model_card(profile, read_json(job.output("evaluate", "evaluation.json")))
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
