"""What to do about a batch's findings."""

import json
import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from missfit.errors import listed
from missfit.models.decision import DecisionModel
from missfit.monitoring.diagnosis import DEAD_SENSOR, MARKER, MISSING_SHARE, RESCALED, SHIFTED, STUCK
from missfit.monitoring.drift import DEAD_MACHINE, Finding

REMEDIES = {
    DEAD_SENSOR: "Restore {}.",
    MARKER: "Restore {}. Until then, have the logger write a gap.",
    STUCK: "Repair {}. Until then, blank the frozen readings before scoring: a gap misleads less.",
    RESCALED: "Check the unit of {}, and convert the readings back before scoring.",
    SHIFTED: "Check the calibration of {}. If it is sound, the machines have changed; if that lasts, retrain.",
    MISSING_SHARE: "Find out why the gaps have changed in {}.",
}
CATEGORY_REMEDY = "Check how {} is recorded and spelt. If the change is real and here to stay, retrain on recent rows."
LOST = (DEAD_SENSOR, MARKER, STUCK)
"""The faults that leave nothing of a sensor's readings."""
MOST_NAMED = 6


@dataclass(frozen=True)
class Training:
    """The run that made a model, and the columns that it was told to leave out."""

    run_id: str
    ignored: Sequence[str]


@dataclass(frozen=True)
class Advice:
    """The `steps` to take, dearest first, and the `command` that retrains without the lost sensors, if any are."""

    steps: list[str]
    command: str = ""


def _subject(finding: Finding) -> str:
    return f"{finding.column} (on {listed(finding.machines, MOST_NAMED)})" if finding.machines else finding.column


def _retraining(model: DecisionModel, ignored: list[str], training: Training | None) -> str:
    """Without the run, the command holds what the model itself knows of its settings."""
    if training:
        source = ["--run-id", training.run_id]
    else:
        source = ["--train", "TRAINING_FILE", "--target", model.labels.target]
        if model.labels.binary:
            source += ["--positive", model.labels.names[1]]
        if model.costs.false_alarm != model.costs.miss:
            source += ["--cost-fp", f"{model.costs.false_alarm:.12g}", "--cost-fn", f"{model.costs.miss:.12g}"]
    return shlex.join(["missfit", "run", *source, "--ignore", ",".join(ignored)])


def _lost(found: Sequence[Finding]) -> list[str]:
    """The sensors that are lost in the whole fleet; or if there are none, those that are lost on some machines."""
    lost = [finding for finding in found if finding.kind in LOST]
    everywhere = [finding for finding in lost if not finding.machines]
    return list(dict.fromkeys(finding.column for finding in everywhere or lost))


def advice(model: DecisionModel, found: Sequence[Finding], training: Training | None) -> Advice:
    """The advice on the findings `found`, which are in order of their cost. Those that do not matter get none."""
    found = [finding for finding in found if finding.matters]
    by_remedy: dict[str, list[str]] = {}
    for finding in found:
        if finding.column:
            remedy = CATEGORY_REMEDY if finding.column in model.schema.categories else REMEDIES[finding.kind]
            by_remedy.setdefault(remedy, []).append(_subject(finding))
    steps = [remedy.format(listed(subjects, MOST_NAMED)) for remedy, subjects in by_remedy.items()]
    steps += [f"Restore the data link of {listed(each.machines)}." for each in found if each.kind == DEAD_MACHINE]
    if found and not steps:
        steps.append(
            "No one sensor is at fault. Look into the machines, and if the change lasts, retrain on recent rows."
        )
    lost = _lost(found)
    if not lost or set(lost) >= (
        {name for name, number in model.schema.numeric.items() if number} or set(model.schema.names)
    ):
        return Advice(steps)
    retrain = (
        f"If the readings of {listed(lost, MOST_NAMED)} cannot be had back, retrain without them. The new version"
        " becomes champion only if it clearly beats this one, which may cope as well"
    )
    ignored = list(dict.fromkeys([*(training.ignored if training else ()), *lost]))
    if any("," in name for name in ignored):  # which --ignore would take for two names
        return Advice([*steps, f"{retrain}. In a pipeline file:"], f"ignore: {json.dumps(ignored)}")
    return Advice([*steps, f"{retrain}:"], _retraining(model, ignored, training))
