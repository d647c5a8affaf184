"""Every setting, declared once: its type and range, its default, and its option on the command line.

They are grouped by the first step that they affect. pydantic is loaded only to check a value, so help comes at once.
"""

import functools
import json
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, fields
from typing import Annotated, Any, Literal, Self, TypeVar

from annotated_types import Ge, Gt, Interval, MinLen

from missfit.errors import InputError, nearest_names

FLAG = ""
"""The placeholder of an option that takes no value."""
RUN, STUDY, PREDICT, MONITOR, ALIASES = "run", "study", "predict", "monitor", "aliases"
DEMOS = ("demo", "demo_log")
TRAINING = (RUN, STUDY)
READING = (RUN, STUDY, PREDICT, MONITOR)


def option(placeholder: str | None, help: str = "", default: Any = None, commands: tuple[str, ...] = (RUN,)) -> Any:
    """A setting that these groups of `commands` use. With a `placeholder`, it is also their option of the same name."""
    return field(default=default, metadata={"placeholder": placeholder, "help": help, "commands": commands})


@dataclass(frozen=True)
class _Converted:
    """Has pydantic pass a value through `before`, check it, and pass it through `after`."""

    before: Callable[[Any], Any]
    after: Callable[[Any], Any] = lambda value: value

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> Any:
        from pydantic_core import core_schema

        checked = core_schema.no_info_before_validator_function(self.before, handler(source))
        return core_schema.no_info_after_validator_function(self.after, checked)


def _items(value: Any) -> Any:
    if isinstance(value, str):
        return [item.strip() for item in value.split(",") if item.strip()]
    return [value] if isinstance(value, int | float) else value


T = TypeVar("T")
_LISTED = _Converted(_items, after=lambda items: tuple(dict.fromkeys(items)))
Several = Annotated[tuple[T, ...], _LISTED]
Some = Annotated[tuple[T, ...], MinLen(1), _LISTED]
Share = Annotated[float, Interval(gt=0, le=1)]
Positive = Annotated[float, Gt(0)]
Count = Annotated[int, Ge(1)]
Label = Annotated[str, _Converted(str)]  # YAML reads `positive: true` as a boolean
Imbalance = Literal["none", "weights", "undersample", "smote"]


@functools.cache
def _adapter(kind: Any) -> Any:
    from pydantic import TypeAdapter

    return TypeAdapter(kind, config={"extra": "forbid", "coerce_numbers_to_str": True, "allow_inf_nan": False})


def _validated(name: str, kind: Any, value: Any) -> Any:
    from pydantic import ValidationError

    try:
        return _adapter(kind).validate_python(value)
    except ValidationError as error:
        fault = error.errors()[0]
        key = ".".join([name, *(part for part in fault["loc"] if isinstance(part, str))])
        if fault["type"] == "unexpected_keyword_argument":
            raise InputError(f"There is no setting '{key}'.") from None
        raise InputError(f"Setting '{key}': {fault['msg']}; got {fault['input']!r}.") from None


@dataclass(frozen=True, kw_only=True)
class Section:
    """Settings that check and convert their values, and raise InputError for a bad one."""

    def __post_init__(self) -> None:
        for each in fields(self):
            if (value := getattr(self, each.name)) is not each.default:
                object.__setattr__(self, each.name, _validated(each.name, each.type, value))

    @classmethod
    def names(cls, command: str | None = None) -> list[str]:
        """The names of its settings; with `command`, of those declared for that group of commands."""
        return [each.name for each in fields(cls) if not command or command in each.metadata.get("commands", ())]

    @classmethod
    def checked(cls, values: dict[str, Any]) -> Self:
        """The settings with these values. An unknown name is an InputError too."""
        if unknown := [name for name in values if name not in cls.names()]:
            raise InputError(f"There is no setting '{unknown[0]}'. {nearest_names(unknown[0], cls.names())}")
        return cls(**values)

    def plain(self, names: list[str]) -> dict[str, Any]:
        """These settings' values as JSON gives them back."""
        return json.loads(json.dumps({name: value for name, value in asdict(self).items() if name in names}))


@dataclass(frozen=True, kw_only=True)
class FileSettings(Section):
    """How a file is written."""

    gaps: Several[str] | None = option("MARKERS", "your own ways to write a gap, such as -999", commands=READING)
    decimal: Literal[".", ","] | None = option(".|,", "the decimal mark, if the file leaves it open", commands=READING)
    encoding: str | None = option("NAME", "the encoding of a text file, such as cp1251", commands=READING)


@dataclass(frozen=True, kw_only=True)
class DataSettings(FileSettings):
    """What the table is and how it is split: `preprocess`."""

    source: Literal["demo", "demo_log", "aps"] | None = None
    train: str | None = option(
        "FILE", "the table: CSV, Parquet, .xlsx or ARFF, also in .gz or .zip; a log may be a folder"
    )
    test: str | None = option("FILE", "the test table; without it, a quarter of the rows is held out")
    target: str | None = option("COLUMN", "the label column", commands=TRAINING)
    positive: Label | None = option("LABEL", "the failure label (default: the rarer of two)")
    ignore: Several[str] = option("COLUMNS", "columns to leave out, with commas between", (), TRAINING)
    ignore_matching: Several[str] = option(None, default=(), commands=TRAINING)
    categorical: Several[str] = option("COLUMNS", "columns of categories, whatever they look like", (), TRAINING)
    find_markers: bool = option(None, default=True, commands=TRAINING)
    group: str | None = option("COLUMN|none", "keep rows with one value on one side of every split", commands=TRAINING)
    time: str | None = option("COLUMN|none", "test on the latest rows, in the folds too", commands=TRAINING)
    horizon: str | None = option("30|14d", "for a log with --group and --time: predict a failure within this long")
    events: str | None = option("FILE", "for a log: a list of failures, by machine and time, in place of --target")
    test_share: Annotated[float, Interval(gt=0, lt=1)] = 0.25
    cutoffs: Annotated[dict[str, Share], MinLen(1)] = field(
        default_factory=lambda: {"CTRL": 0.10, "EXP1": 0.30, "EXP2": 0.20, "EXP3": 0.05}
    )
    max_ir_factor: Annotated[float, Gt(1)] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.horizon is not None and "none" in {str(self.group).lower(), str(self.time).lower()}:
            raise InputError(
                "A horizon needs the log's machine column under --group, and its time column under --time."
            )


@dataclass(frozen=True, kw_only=True)
class GridSettings(Section):
    """How a model is fitted and judged: `train`."""

    cost_fp: Positive | None = option("N", "the cost of a false alarm; without costs, MCC is maximised")
    cost_fn: Positive | None = option("N", "the cost of a missed failure")
    min_recall: Share | None = option("R", "lower the threshold until this share of failures is caught")
    max_alarm_rate: Share | None = option("R", "raise the threshold until at most this share of rows is flagged")
    outage: Annotated[float, Interval(ge=0, le=0.5)] = option(
        "SHARE", "the share of readings that an outage takes; 0 trusts gaps fully", 0.3
    )
    folds: Annotated[int, Ge(2)] = 5
    seed: Annotated[int, Interval(ge=0, lt=2**32)] = option("N", "the seed of every random choice", 0, TRAINING)
    classifiers: Some[str] | None = option("NAMES", "classifiers to use; one gives a single model", commands=TRAINING)
    treatments: Some[str] | None = option("NAMES", "missing-value treatments to use", commands=TRAINING)
    imbalance: Some[Imbalance] = ("none", "weights", "undersample", "smote")
    scaling: Literal["rank", "standard", "none"] = option(
        "NAME", "rank, standard or none; the paper's pipelines set standard", "rank", TRAINING
    )
    calibrate: bool = True
    search_rows: Annotated[int, Ge(100)] = 20_000
    thin: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.cost_fp is None) != (self.cost_fn is None):
            raise InputError("Costs come as a pair: give both cost_fp (a false alarm) and cost_fn (a miss).")


@dataclass(frozen=True, kw_only=True)
class SearchSettings(GridSettings):
    """How far the search goes: `tune`."""

    trials: Count | None = option(
        "N", "trials to search (default: 14, or fewer on a large table; 6 in a study)", commands=TRAINING
    )
    timeout: Positive | None = option("SECONDS", "start no further batch of trials after this long")
    blend: bool = True
    history: bool = option(FLAG, "for a log: let a row's answer use its machine's earlier rows (the default)", True)
    share_rows: bool = option(FLAG, "send the table to a tracking server, and let the model hold training rows", False)


@dataclass(frozen=True, kw_only=True)
class Published:
    """A paper's printed values, by table; rows are lists in the order that pipelines/aps_paper.yaml gives."""

    invariant: dict[str, list[float]] = field(default_factory=dict)
    classes: dict[str, list[int]] = field(default_factory=dict)
    ir_check: dict[str, dict[str, list[float]]] = field(default_factory=dict)
    bins: dict[str, list[int]] = field(default_factory=dict)
    scores: dict[str, dict[str, list[float]]] = field(default_factory=dict)
    detection: dict[str, list[float]] = field(default_factory=dict)
    studies: dict[str, list[int]] = field(default_factory=dict)
    auc: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Paper:
    """The cell of the grid that the paper's tables single out; by default, the best in cross-validation."""

    group: str | None = None
    classifier: str | None = None
    published: Published = field(default_factory=Published)


@dataclass(frozen=True, kw_only=True)
class RegistrySettings(Section):
    """Where the model goes: `register`."""

    model_name: str | None = option("NAME", "the name in the registry")
    refit: bool = option(FLAG, "for a log: once the model is judged, fit it on all rows and register that", False)


@dataclass(frozen=True, kw_only=True)
class EvaluationSettings(RegistrySettings):
    """What the report holds, the model's name included: `evaluate`."""

    paper: Paper | None = None


@dataclass(frozen=True, kw_only=True)
class StudySettings(Section):
    """What `study` compares."""

    data: tuple[str, ...] = option("FILE", "a table, or a folder of tables; may be repeated", (), (STUDY,))
    scenarios: Some[Literal["test-only", "train-and-test"]] = option(
        "NAMES", "where readings are lost", ("test-only", "train-and-test"), (STUDY,)
    )
    mechanism: Literal["cells", "sensors", "other-column", "own-value"] = option(
        "NAME", "how readings are lost: cells, sensors, other-column or own-value", "cells", (STUDY,)
    )
    levels: Some[Annotated[int, Interval(ge=0, lt=100)]] = option(
        "PERCENTS", "the shares to lose", (0, 10, 20, 30, 40, 50), (STUDY,)
    )
    repeats: Count = option("N", "repeats of the 10-fold cross-validation", 10, (STUDY,))


@dataclass(frozen=True, kw_only=True)
class PlaceSettings(Section):
    """Where work runs and output goes. These change no result, and are never logged: a URL may hold a password."""

    workers: Count | None = option("N", "local cores to use (default: all)", commands=(RUN, STUDY, PREDICT))
    scheduler: str | None = option("ADDRESS", "run on the Dask cluster at this address", commands=(RUN, STUDY, PREDICT))
    storage: str | None = option("URL", "the Optuna study's database (default: optuna.db beside the MLflow store)")
    out: str | None = option("DIR", "also copy the outputs to this folder", commands=(RUN, STUDY, MONITOR))


@dataclass(frozen=True, kw_only=True)
class PredictSettings(FileSettings, PlaceSettings):
    """What `predict` writes."""

    out: str | None = option("FILE", "a .csv, .csv.gz or .parquet file to write (required)", commands=(PREDICT,))
    keep: Several[str] = option("COLUMNS", "columns to carry through, such as identifiers", (), (PREDICT,))
    latest: bool = option(FLAG, "for a log: one row a machine, most urgent first, with reasons", False, (PREDICT,))
    events: str | None = option("FILE", "for a log: failures, after which history starts again", commands=(PREDICT,))
    reasons: Annotated[int, Ge(0)] | None = option("N", "add each row's top N reasons", commands=(PREDICT,))


@dataclass(frozen=True, kw_only=True)
class RunOptions(Section):
    """Which MLflow runs a command uses. A pipeline file cannot hold these."""

    run_id: str | None = option("ID", "an earlier run, whose data, settings and results this command takes")
    experiment: str | None = option("NAME", "the MLflow experiment", commands=(RUN, STUDY, MONITOR, ALIASES))


@dataclass(frozen=True, kw_only=True)
class Settings(PlaceSettings, StudySettings, EvaluationSettings, SearchSettings, DataSettings):
    """All that a pipeline file may hold."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.horizon is None and (alone := [name for name in ("events", "refit") if getattr(self, name)]):
            raise InputError(f"--{alone[0]} is for a log, and needs --horizon.")
        if self.horizon is not None and self.paper:
            raise InputError("The paper's tables are for one row a machine. Leave out `paper`, or the horizon.")

    def recorded(self) -> dict[str, Any]:
        """All but the places, as JSON gives them back."""
        return self.plain([name for name in self.names() if name not in PlaceSettings.names()])
