"""Score a file of any length, batch by batch."""

import contextlib
import gzip
import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from missfit.data.cells import Cells, as_text, match_names
from missfit.data.failures import read_events
from missfit.data.files import atomically, readable, write_csv
from missfit.data.reading import find_column
from missfit.data.stream import Stream
from missfit.errors import InputError, listed
from missfit.models.decision import ANSWERS, BETWEEN_NAMES, DecisionModel
from missfit.models.log_model import LogModel
from missfit.models.quality import BLIND, DEGRADED
from missfit.models.storage import ModelBundle, load
from missfit.monitoring.reasons import top_reasons
from missfit.search.workers import Workers
from missfit.settings import FileSettings, PredictSettings
from missfit.steps.log_scoring import CURRENT, STATUS, LogRows, LogScorer, in_order_or_whole

log = logging.getLogger(__name__)
MOST_LISTED = 40
LATEST_REASONS = 3
MOSTLY_BLIND = 3
"""The exit status when more than half of the answers are blind."""


def open_stream(bundle: ModelBundle, file: str, settings: FileSettings, extra: Sequence[str]) -> Stream:
    """The batches of `file`, with the sensors of the model in `bundle` and the `extra` columns.

    They are read with the gap markers and the decimal mark that training was given, unless `settings` say otherwise.
    """
    schema = bundle.model.schema
    stated: dict[str, Any] = {"gaps": settings.gaps, "decimal": settings.decimal}
    notation = replace(schema.notation, **{name: value for name, value in stated.items() if value is not None})
    return Stream(Path(file), schema.numeric, notation, extra, settings.encoding)


def tell_absent(stream: Stream) -> None:
    """Log the model's sensors that `stream` lacks."""
    if stream.absent:
        log.info("These columns are absent, and count as dead sensors: %s.", listed(stream.absent, MOST_LISTED))


def _score(
    bundle: ModelBundle, frame: pd.DataFrame, kept: dict[str, Cells], reasons: int | None
) -> tuple[dict[str, Cells], pd.DataFrame]:
    model, baseline = bundle.model.row_model, bundle.baseline
    values = model.schema.encode(frame)
    if not reasons:
        return kept, model.answers(values)
    checked = model.checked(values)
    proba = model.of_checked(checked)
    return kept, model.answers_of(values, checked, proba).join(top_reasons(model, checked, proba, baseline, reasons))


@contextlib.contextmanager
def _writer(out: Path) -> Iterator[Callable[[dict[str, Cells], pd.DataFrame], None]]:
    with atomically(out) as part, contextlib.ExitStack() as stack:
        sinks: list[Any] = []

        def parquet(kept: dict[str, Cells], answers: pd.DataFrame) -> None:
            table = pa.table(kept | {name: pa.array(column) for name, column in answers.items()})
            if not sinks:
                sinks.append(stack.enter_context(pyarrow.parquet.ParquetWriter(part, table.schema)))
            sinks[0].write_table(table)

        def csv(kept: dict[str, Cells], answers: pd.DataFrame) -> None:
            first = not sinks
            if first:
                opener = gzip.open if out.suffix == ".gz" else open
                sinks.append(stack.enter_context(opener(part, "wt", encoding="utf-8", newline="")))
            carried = {name: as_text(cells).to_pandas() for name, cells in kept.items()}
            write_csv(pd.DataFrame(carried, index=answers.index).join(answers), sinks[0], header=first)

        yield parquet if out.suffix.lower() in (".parquet", ".pq") else csv


class _Counts:
    """How many answers have each label, quality and suspect sensor."""

    def __init__(self, model: DecisionModel | LogModel) -> None:
        self.labels = Counter(dict.fromkeys(model.labels.values.tolist(), 0))
        self.qualities: Counter[str] = Counter()
        self.suspects: Counter[str] = Counter()
        self.suspect_rows = 0

    def add(self, answers: pd.DataFrame) -> None:
        self.labels.update(answers["prediction"].value_counts().to_dict())
        self.qualities.update(answers["quality"].value_counts().to_dict())
        for names, rows in answers["suspect_sensors"].value_counts().drop("", errors="ignore").items():
            self.suspect_rows += rows
            self.suspects.update(dict.fromkeys(names.split(BETWEEN_NAMES), rows))

    def tell(self, out: Path) -> int:
        """Log them, and return the exit status."""
        rows = self.labels.total()
        by_label = listed(f"{count:,} '{label}'" for label, count in self.labels.items())
        log.info("Wrote %s rows (%s) to %s", f"{rows:,}", by_label, out)
        if self.suspect_rows:
            names = listed(f"{name} ({count:,})" for name, count in self.suspects.most_common())
            log.info("Readings were set aside as false in %s row(s): %s.", f"{self.suspect_rows:,}", names)
        if doubtful := [f"{self.qualities[name]:,} {name}" for name in (DEGRADED, BLIND) if self.qualities[name]]:
            log.info("Answers that are not ok: %s. The column `quality` marks them.", listed(doubtful))
        if 2 * self.qualities[BLIND] <= rows:
            return 0
        log.info("Most rows are blind: too few of the model's sensors are left to beat the base rate.")
        return MOSTLY_BLIND


def _written(bundle: ModelBundle, out: Path, scored: Iterable[tuple[dict[str, Cells], pd.DataFrame]]) -> _Counts:
    counts = _Counts(bundle.model)
    with _writer(out) as write:
        for kept, answers in scored:
            write(kept, answers)
            counts.add(answers)
        if not counts.labels.total():
            raise InputError("No row names its machine, so there is no list to write.")
    return counts


def _score_rows(bundle: ModelBundle, stream: Stream, settings: PredictSettings, out: Path) -> _Counts:
    if settings.latest or settings.events:
        raise InputError("--latest and --events need a model of a log, which is trained with --horizon.")
    with Workers.of(settings).sharing(bundle) as pool:
        return _written(bundle, out, pool.stream(_score, ((frame, kept, settings.reasons) for frame, kept in stream)))


def _score_log(bundle: ModelBundle, stream: Stream, settings: PredictSettings, out: Path) -> _Counts:
    model = bundle.model
    assert isinstance(model, LogModel)
    machine, time, target = model.columns.names
    for name in (machine, time) if settings.latest else ():
        find_column(name, stream.names, stream.name)
    events = None
    if settings.events:
        events = read_events(readable(settings.events), model.columns, stream.notation, settings.encoding)
    reasons = LATEST_REASONS if settings.latest and settings.reasons is None else settings.reasons or 0

    def write(batches: Iterator[LogRows]) -> _Counts:
        scorer = LogScorer(bundle, events, reasons, settings.workers or -1)
        scored = scorer.latest(batches) if settings.latest else scorer.every_row(batches)
        counts = _written(
            bundle, out, ((dict(zip(r.kept.column_names, r.kept.columns, strict=True)), a) for r, a in scored)
        )
        if scorer.unplaced:
            log.info("%s row(s) lack a '%s' or a '%s', and so have no history.", f"{scorer.unplaced:,}", machine, time)
        if model.history and 2 * scorer.short > counts.labels.total():
            log.info("Most answers rest on under half a horizon of history. With earlier rows, they would warn better.")
        if others := [f"{count:,} {name}" for name, count in scorer.statuses.items() if name != CURRENT]:
            log.info(
                "Machines whose last row is not of the present: %s. The column `status` marks them.", listed(others)
            )
        return counts

    if model.tracer.steadiness and not events and not match_names([target], stream.names):
        log.info("With no column '%s' and no --events, history runs on through any repair in this file.", target)
    return in_order_or_whole(stream, model, settings.keep, write)


def score_file(stored: Path, file: str, settings: PredictSettings, out: Path) -> int:
    """Score `file` with the model in the folder `stored`, and write the answers to `out`.

    Returns the exit status: MOSTLY_BLIND, or else 0.
    """
    if taken := [
        name
        for name in settings.keep
        if name in ANSWERS or (settings.latest and name == STATUS) or name.startswith("reason_")
    ]:
        raise InputError(f"The column '{taken[0]}' cannot be kept: the output has one of that name.")
    bundle = load(stored)
    of_log = bundle.model.columns.names if isinstance(bundle.model, LogModel) else ()
    stream = open_stream(bundle, file, settings, [*of_log, *settings.keep])
    tell_absent(stream)
    for name in settings.keep:
        find_column(name, stream.names, Path(file).name)
    counts = (_score_log if of_log else _score_rows)(bundle, stream, settings, out)
    for note in stream.notes:
        log.info("%s", note)
    return counts.tell(out)
