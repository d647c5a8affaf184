"""Every setting, with its default and its valid range, grouped by the first step that it affects."""

from __future__ import annotations

from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from missfit.errors import InputError, nearest_names


def _items(value: Any) -> Any:
    if isinstance(value, str):
        return [item.strip() for item in value.split(",") if item.strip()]
    return [value] if isinstance(value, int | float) else value


def _distinct(items: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(dict.fromkeys(items))


T = TypeVar("T")
Several = Annotated[tuple[T, ...], BeforeValidator(_items), AfterValidator(_distinct)]
Share = Annotated[float, Field(gt=0, le=1)]
Cost = Annotated[float, Field(gt=0)]
Label = Annotated[str, BeforeValidator(str)]  # YAML reads `positive: true` as a boolean
Imbalance = Literal["none", "weights", "undersample", "smote"]
Scaling = Literal["rank", "standard", "none"]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False)

    @classmethod
    def checked(cls, values: dict[str, Any]) -> Self:
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            fault = error.errors()[0]
            key = ".".join(part for part in fault["loc"] if isinstance(part, str))
            if fault["type"] == "extra_forbidden":
                raise InputError(f"There is no setting '{key}'. {nearest_names(key, cls.model_fields)}") from None
            reason = fault["msg"].removeprefix("Value error, ")
            raise InputError(f"Setting '{key}': {reason}; got {fault['input']!r}." if key else reason) from None


class DataSettings(Section):
    """What the table is and how it is split: `preprocess`."""

    source: Literal["demo", "aps"] | None = None
    train: str | None = None
    test: str | None = None
    target: str | None = None
    positive: Label | None = None
    ignore: Several[str] = ()
    ignore_matching: Several[str] = ()
    categorical: Several[str] = ()
    gaps: Several[str] | None = None
    find_markers: bool = True
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None
    group: str | None = None
    time: str | None = None
    test_share: Annotated[float, Field(gt=0, lt=1)] = 0.25
    cutoffs: Annotated[dict[str, Share], Field(min_length=1)] = {"CTRL": 0.10, "EXP1": 0.30, "EXP2": 0.20, "EXP3": 0.05}
    max_ir_factor: Annotated[float, Field(gt=1)] | None = None


class GridSettings(Section):
    """How a model is fitted and judged: `train`."""

    cost_fp: Cost | None = None
    cost_fn: Cost | None = None
    min_recall: Share | None = None
    max_alarm_rate: Share | None = None
    outage: Annotated[float, Field(ge=0, le=0.5)] = 0.3
    folds: Annotated[int, Field(ge=2)] = 5
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    classifiers: Annotated[Several[str], Field(min_length=1)] | None = None
    treatments: Annotated[Several[str], Field(min_length=1)] | None = None
    imbalance: Annotated[Several[Imbalance], Field(min_length=1)] = ("none", "weights", "undersample", "smote")
    scaling: Scaling = "rank"
    calibrate: bool = True
    search_rows: Annotated[int, Field(ge=100)] = 20_000

    @model_validator(mode="after")
    def _costs_come_as_a_pair(self) -> Self:
        if (self.cost_fp is None) != (self.cost_fn is None):
            raise ValueError("Costs come as a pair: give both cost_fp (a false alarm) and cost_fn (a miss).")
        return self


class SearchSettings(GridSettings):
    """How far the search goes: `tune`."""

    trials: Annotated[int, Field(ge=1)] | None = None
    timeout: Annotated[float, Field(gt=0)] | None = None
    blend: bool = True
    share_rows: bool = False


class Published(Section):
    """A paper's printed values, by table; rows are lists in the order that pipelines/aps_paper.yaml gives."""

    invariant: dict[str, list[float]] = {}
    classes: dict[str, list[int]] = {}
    ir_check: dict[str, dict[str, list[float]]] = {}
    bins: dict[str, list[int]] = {}
    scores: dict[str, dict[str, list[float]]] = {}
    detection: dict[str, list[float]] = {}
    studies: dict[str, list[int]] = {}
    auc: dict[str, float] = {}


class Paper(Section):
    """The cell of the grid that the paper's tables single out; by default, the best in cross-validation."""

    group: str | None = None
    classifier: str | None = None
    published: Published = Published()


class RegistrySettings(Section):
    model_name: Annotated[str, Field(pattern=r"^[^/:@%\\]+$", max_length=200)] | None = None


class EvaluationSettings(RegistrySettings):
    """What the report holds, the model's name included: `evaluate`."""

    paper: Paper | None = None


class StudySettings(Section):
    data: tuple[str, ...] = ()
    scenarios: Annotated[Several[Literal["test-only", "train-and-test"]], Field(min_length=1)] = (
        "test-only",
        "train-and-test",
    )
    mechanism: Literal["cells", "sensors", "other-column", "own-value"] = "cells"
    levels: Annotated[Several[Annotated[int, Field(ge=0, lt=100)]], Field(min_length=1)] = (0, 10, 20, 30, 40, 50)
    repeats: Annotated[int, Field(ge=1)] = 10


class PlaceSettings(Section):
    """Where work runs and output goes. These change no result, and are never logged: a URL may hold a password."""

    workers: Annotated[int, Field(ge=1)] | None = None
    scheduler: str | None = None
    storage: str | None = None
    out: str | None = None


class ScoringSettings(PlaceSettings):
    """For `predict` and `monitor`."""

    gaps: Several[str] | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None
    keep: Several[str] = ()
    reasons: Annotated[int, Field(ge=0)] = 0


class Settings(DataSettings, SearchSettings, EvaluationSettings, StudySettings, PlaceSettings):
    def section(self, section: type[Section]) -> dict[str, Any]:
        return self.model_dump(mode="json", include=set(section.model_fields))

    def recorded(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude=set(PlaceSettings.model_fields))
