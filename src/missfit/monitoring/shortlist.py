"""The few sensors that are worth trying as a row's reasons, read off the paths that it takes through boosted trees."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from missfit.models.boosting import BoostedTrees
from missfit.models.cross_checks import Contrasts
from missfit.models.decision import DecisionModel
from missfit.models.member import Member
from missfit.treatments.ignoring import NativeClassifier
from missfit.treatments.matrix import filled


def _booster(member: Member) -> BoostedTrees | None:
    classifier = member.classifier
    inner = classifier.estimator_ if isinstance(classifier, NativeClassifier) else classifier
    return inner if isinstance(inner, BoostedTrees) else None


def _sources(member: Member, width: int) -> csr_array:
    """The classifier's inputs x `width` sensors: 1 where an input is made from a sensor. A contrast has two."""
    preprocessor = member.preprocessor
    encoded = preprocessor.columns[np.r_[preprocessor.one_hot.numeric, preprocessor.one_hot.sources]]
    own = np.r_[encoded, preprocessor.columns[preprocessor.indicated]] if member.config.indicators else encoded
    if isinstance(member.checks, Contrasts):
        sides = [encoded[member.checks.first], encoded[member.checks.second]]
    else:
        sides = [encoded] if member.checks else []
    inputs = np.concatenate([np.arange(len(own)), *(len(own) + np.arange(len(side)) for side in sides)])
    ones = np.ones(len(inputs), np.float32)
    return csr_array((ones, (inputs, np.concatenate([own, *sides]))), (inputs.max() + 1, width))


@dataclass(frozen=True)
class Shortlist:
    """Ranks a row's sensors by one boosted `member` of the model."""

    member: Member
    booster: BoostedTrees

    @classmethod
    def of(cls, model: DecisionModel) -> Self | None:
        """By the member that answers most rows, or else by the boosted one of most weight. None without one."""
        weights = model.blend.weights.sum(axis=0)
        order = [*([model.early_exit.member] if model.early_exit else []), *np.argsort(-weights, kind="stable")]
        members = [model.members[at] for at in order]
        return next((cls(member, booster) for member in members if (booster := _booster(member))), None)

    def _contributions(self, values: np.ndarray) -> np.ndarray:
        """Rows x margins x sensors, for `values` (rows x sensors)."""
        inputs = self.member.inputs(self.member.preprocessor(values))
        if isinstance(self.member.classifier, NativeClassifier):
            inputs = filled(inputs, self.member.classifier.fills_)
        by_input = self.booster.trees_.contributions(inputs)
        by_sensor = by_input.reshape(-1, inputs.shape[1]) @ _sources(self.member, values.shape[1])
        return by_sensor.reshape(len(values), -1, values.shape[1])

    def support(self, values: np.ndarray, typical: np.ndarray, decided: np.ndarray) -> np.ndarray:
        """Rows x sensors: about how much more each of `values` speaks for the class `decided` than a `typical` one."""
        gains = self._contributions(values) - self._contributions(typical[None].astype(values.dtype))
        if gains.shape[1] == 1:
            return gains[:, 0] * np.where(decided == 1, 1, -1).astype(gains.dtype)[:, None]
        return gains[np.arange(len(values)), decided] - gains.mean(axis=1)
