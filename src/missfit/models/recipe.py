"""Everything that one grid cell or trial chooses."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from typing import Any

from missfit.models.families import FAMILIES
from missfit.treatments import IMPUTERS

TREATMENTS_WITH_ROWS = ("nearest", "reduced")


@dataclass(frozen=True)
class Intake:
    """The choices that turn sensor columns into a classifier's input. Recipes with equal intakes share that work."""

    cutoff: float | None
    scaling: str
    imputer: str | None


@dataclass(frozen=True)
class Recipe:
    classifier: str
    treatment: str
    cutoff: float | None = None
    scaling: str = "rank"
    indicators: bool = False
    cross_checks: bool = False
    imbalance: str = "none"
    masked: bool = False
    """Whether it learns from copies of the rows that have lost cells at random."""
    hyperparameters: dict[str, Any] = field(default_factory=dict)

    @property
    def intake(self) -> Intake:
        return Intake(self.cutoff, self.scaling, self.treatment if self.treatment in IMPUTERS else None)

    @property
    def parts_with_rows(self) -> list[str]:
        """The names of its classifier and treatment, if they keep whole training rows once fitted."""
        parts = [self.classifier] if FAMILIES[self.classifier].holds_rows(self.hyperparameters) else []
        return [*parts, self.treatment] if self.treatment in TREATMENTS_WITH_ROWS else parts

    def params(self) -> dict[str, Any]:
        """Flat, under the same names for every classifier, so that runs compare. Keeping all is a cutoff of 1."""
        chosen = asdict(self) | {"cutoff": 1.0 if self.cutoff is None else round(self.cutoff, 4)}
        own = {
            name: f"{value:.3g}" if isinstance(value, float) else value for name, value in self.hyperparameters.items()
        }
        return chosen | {"hyperparameters": " ".join(f"{name}={value}" for name, value in own.items()) or "none"}

    def __str__(self) -> str:
        parts = [
            self.classifier,
            "all columns" if self.cutoff is None else f"columns under {self.cutoff:.0%} missing",
            f"{self.treatment} treatment",
            "gap indicators" * self.indicators,
            "cross-checks" * self.cross_checks,
            "trained under outage" * self.masked,
            "" if self.imbalance == "none" else self.imbalance,
        ]
        return ", ".join(filter(None, parts))
