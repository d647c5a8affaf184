"""Register the winner as challenger, and let it take the champion's place if it has earned it."""

import shlex
from pathlib import Path

from missfit.data.dataset import Split
from missfit.errors import InputError, ModelGoneError, ServiceError
from missfit.models.decision import DecisionModel
from missfit.models.log_model import LogModel
from missfit.models.storage import FORMAT, load
from missfit.promotion.contest import Ruling
from missfit.promotion.fingerprints import Fingerprints
from missfit.promotion.rule import Entrant, objection, rule
from missfit.report.card import model_card
from missfit.report.words import suspects
from missfit.steps.context import EXAMPLE, ROWS, Output, Step
from missfit.steps.runner import FILE_SETTINGS, STEPS
from missfit.steps.table import table_records
from missfit.tracking.lineage import log_model_figures, log_tables, new_logged_model
from missfit.tracking.packaging import load_model, log_model
from missfit.tracking.registry import ANSWERS_EVERY_ROW, REASON, VERDICT, Registered
from missfit.tracking.runs import setting_params

REFIT = "missfit.refit"
"""The tag of a version that has learnt from its test rows too."""


def _entrant(model: DecisionModel | LogModel, preprocess: Output, fitted_in: Output) -> Entrant | None:
    """None if the run `fitted_in` no longer says which rows the model learnt from."""
    stored = fitted_in.run.artifacts()
    if "fingerprints" in stored:
        fingerprints = Fingerprints.load(fitted_in.file("fingerprints"))
    elif ROWS in stored:  # all that a run stored with model format 1 has
        split = Split.load(preprocess.file(ROWS))
        fingerprints = Fingerprints.of(split.train, split.spec.roles)
    else:
        return None
    return Entrant(model, fingerprints, suspects(preprocess.json("profile.json")))


def _against(
    step: Step, model: DecisionModel | LogModel, registered: Registered, champion: str, by_hand: str
) -> Ruling:
    try:
        its_model = load_model(registered.uri(champion)).model
    except ModelGoneError:
        return Ruling(True, f"The files of the champion, version {champion}, are gone from the store.")
    except InputError as error:
        advice = f"Mend it and run this again, or replace it: {by_hand}"
        raise ServiceError(f"The champion, version {champion}, cannot be loaded. {error} {advice}") from None
    stored = registered.version(champion)
    tags = stored.tags if stored else {}
    needed = ["preprocess", "register" if tags.get(REFIT) == "True" else "preprocess"]
    try:
        runs = [step.tracker.existing(tags.get(f"missfit.run.{name}", "unknown")) for name in needed]
        theirs = _entrant(its_model, *(Output(run, step.folder.with_name(run.id)) for run in runs))
    except InputError:
        theirs = None
    ours = _entrant(model, step.earlier["preprocess"], step.earlier["preprocess"])
    if not theirs or not ours:
        gone = " or ".join(dict.fromkeys(needed))
        return Ruling(False, f"The two cannot be compared: the champion's {gone} run is gone from the store.")
    return rule(ours, theirs, step.table.split, step.settings)


def _ruling(step: Step, model: DecisionModel | LogModel, registered: Registered, version: str) -> Ruling:
    by_hand = f"missfit promote {shlex.quote(registered.name)} {version}"
    choice = step.earlier["tune"].json("choice.json")
    champion = registered.aliases().get("champion")
    if (ruling := objection(model, choice.get("beats_fixed_answers", True))) is None:
        if champion is None or champion == version:
            return Ruling(True, "There was no champion.")
        ruling = _against(step, model, registered, champion, by_hand)
    if ruling.promote or not model.answers_every_row:
        return ruling
    return Ruling(False, f"{ruling.reason} To promote it anyway: {by_hand}")


def _refit(step: Step, judged: LogModel) -> Path:
    """The folder of the model `judged`, fitted on the test rows too. The run says which rows those are."""
    from missfit.data.logs import rows_to_learn
    from missfit.search.log_fitting import refitted
    from missfit.steps.tune import save_model

    spec = step.table.split.spec
    frame = rows_to_learn(step.table.split.whole(), spec)
    data = spec.training(frame)
    fitted = refitted(judged, data, step.settings, step.workers)
    save_model(step, fitted.model, fitted.rows, data)
    Fingerprints.of(frame, spec.roles).save(step.folder / "fingerprints")
    stored = (step.folder / "model").rename(step.folder.with_name("refitted"))
    step.run.upload(step.folder)
    step.run.log(metrics={"refit_rows": len(frame), "refit_threshold": fitted.model.threshold})
    step.note(f"Refitted on {len(frame):,} rows, the test rows among them. The test figures are those before that.")
    return stored


def _add_version(step: Step, registered: Registered, model: DecisionModel | LogModel, stored: Path) -> str:
    """The registry's pages show what the logged model and this step's run hold, so both get the figures."""
    profile = step.earlier["preprocess"].json("profile.json")
    tables = table_records(profile)
    deciding = step.settings.plain([name for names in STEPS.values() for name in names if name not in FILE_SETTINGS])
    params = {"model": model, "threshold": f"{model.threshold:.4g}"} | setting_params(deciding)
    model_id = new_logged_model(step.run, registered.name, params)
    source = step if step.settings.refit else step.earlier["tune"]
    log_model(step.run, model, stored, model_id, source.json(EXAMPLE) if EXAMPLE in source.run.artifacts() else None)
    step.run.log(params)
    log_tables(step.run, tables)
    tested = step.earlier["evaluate"].run.stored.data.metrics
    figures = {key: value for key, value in tested.items() if key.startswith(("test_", "event_")) or "_at_" in key}
    log_model_figures(step.run, model_id, figures, tables[-1] if tables else None)
    if tables:
        log_model_figures(step.run, model_id, {"training_rows": tables[0].rows}, tables[0])
    card = model_card(profile, step.earlier["evaluate"].json("evaluation.json"), model)
    tags = {**step.tags} | {ANSWERS_EVERY_ROW: str(model.answers_every_row), "missfit.format": str(FORMAT)}
    return registered.add(model_id, step.run.id, card, tags | ({REFIT: "True"} if step.settings.refit else {}))


def register(step: Step) -> None:
    """Add a version to the registry, and move its aliases. It is the model that was judged that meets the champion."""
    stored = step.earlier["tune"].file("model")
    model = load(stored).model
    if step.settings.refit and isinstance(model, LogModel):
        stored = _refit(step, model)
    shipped = load(stored).model if step.settings.refit else model
    registered = Registered(step.tracker.client, str(step.settings.model_name))
    with step.tracker.turn(step.run, registered.resource):
        registered.create()
        # A version appears only once its model is logged whole, and an alias only after that.
        version = registered.version_from(step.run.id)
        if version is None:
            version = _add_version(step, registered, shipped, stored)
        registered.challenge(version)
        ruling = _ruling(step, model, registered, version)
        verdict = "promoted" if ruling.promote else "not promoted"
        if ruling.promote:
            registered.promote(version, verdict, ruling.reason)
        else:
            registered.set_state(version, verdict, ruling.reason)
    step.note(f"Version {version} was {verdict} to champion. {ruling.reason}")
    step.run.log(tags={"missfit.model": registered.uri(version), VERDICT: verdict, REASON: ruling.reason})
