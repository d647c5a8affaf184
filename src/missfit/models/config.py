"""Everything that one grid cell or trial chooses."""

from dataclasses import asdict, dataclass, field
from typing import Any

from missfit.models.families import FAMILIES
from missfit.treatments import TREATMENTS

CUTOFF_DECIMALS = 4


@dataclass(frozen=True)
class PreprocessorConfig:
    """The choices that turn sensor columns into a classifier's input. Pipelines that agree on them share that work."""

    cutoff: float | None
    scaling: str
    imputer: str | None
    marks_all: bool = False
    """Whether every column gets a gap indicator, and not just those with gaps in the rows: masked copies lose any."""


@dataclass(frozen=True)
class PipelineConfig:
    """One way from sensor columns to scores. The names are rows of FAMILIES and TREATMENTS."""

    classifier: str
    treatment: str
    cutoff: float | None = None
    """Columns with this missing share or more are left out."""
    scaling: str = "rank"
    indicators: bool = False
    cross_checks: bool = False
    imbalance: str = "none"
    masked: bool = False
    """Whether it learns from copies of the rows that have lost cells at random."""
    hyperparameters: dict[str, Any] = field(default_factory=dict)

    @property
    def preprocessing(self) -> PreprocessorConfig:
        """The choices that come before the classifier."""
        imputer = self.treatment if TREATMENTS[self.treatment].fills else None
        return PreprocessorConfig(self.cutoff, self.scaling, imputer, self.masked and self.indicators)

    @property
    def parts_with_rows(self) -> list[str]:
        """The names of its classifier and treatment, if they keep whole training rows once fitted."""
        parts = [self.classifier] if FAMILIES[self.classifier].holds_rows else []
        return [*parts, self.treatment] if TREATMENTS[self.treatment].holds_rows else parts

    def params(self) -> dict[str, Any]:
        """The choices as a run's parameters, under the same names for every classifier.

        Keeping all is a cutoff of 1.
        """
        chosen = asdict(self) | {"cutoff": 1.0 if self.cutoff is None else round(self.cutoff, CUTOFF_DECIMALS)}
        own = {
            name: f"{value:.3g}" if isinstance(value, float) else value for name, value in self.hyperparameters.items()
        }
        return chosen | {"hyperparameters": " ".join(f"{name}={value}" for name, value in own.items()) or "none"}

    def __str__(self) -> str:
        columns = "all columns" if self.cutoff is None else f"columns under {self.cutoff:.0%} missing"
        extras = {
            "gap indicators": self.indicators,
            "cross-checks": self.cross_checks,
            "trained under outage": self.masked,
            self.imbalance: self.imbalance != "none",
        }
        return ", ".join([self.classifier, columns, f"{self.treatment} treatment", *filter(extras.get, extras)])
