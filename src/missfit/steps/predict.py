"""Score a file of any length, batch by batch."""

import contextlib
import gzip
import logging
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from missfit.data.cells import Cells, as_text
from missfit.data.files import atomically, write_csv
from missfit.data.reading import find_column
from missfit.data.stream import Stream
from missfit.errors import InputError, listed
from missfit.models.storage import ModelBundle
from missfit.monitoring.reasons import top_reasons
from missfit.search.workers import Workers
from missfit.settings import FileSettings, PredictSettings
from missfit.steps.outputs import protect
from missfit.tracking.packaging import load_model
from missfit.tracking.store import database_file

log = logging.getLogger(__name__)
MOST_LISTED = 40
ANSWERS = ("prediction", "probability", "missing_sensors")


def open_stream(bundle: ModelBundle, file: str, settings: FileSettings, extra: Sequence[str]) -> Stream:
    """The batches of `file`, with the sensors of the model in `bundle` and the `extra` columns.

    They are read with the gap markers and the decimal mark that training was given, unless `settings` say otherwise.
    """
    schema = bundle.model.schema
    stated: dict[str, Any] = {"gaps": settings.gaps, "decimal": settings.decimal}
    notation = replace(schema.notation, **{name: value for name, value in stated.items() if value is not None})
    stream = Stream(Path(file), schema.numeric, notation, extra, settings.encoding)
    if stream.absent:
        log.info("These columns are absent, and count as dead sensors: %s.", listed(stream.absent, MOST_LISTED))
    return stream


def _score(
    bundle: ModelBundle, frame: pd.DataFrame, kept: dict[str, Cells], reasons: int
) -> tuple[dict[str, Cells], pd.DataFrame]:
    model, baseline = bundle.model, bundle.baseline
    values = model.schema.encode(frame)
    proba = model.proba(values)
    answers = model.answers(values, proba)
    if reasons:
        answers = answers.join(top_reasons(model, values, proba, baseline.typical, baseline.reliance, reasons))
    return kept, answers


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


def predict(model_uri: str, file: str, **options: Any) -> int:
    """Score `file` with the model at `model_uri`, and write the answers where `options` say. Returns 0."""
    settings = PredictSettings.checked(options)
    if not settings.out:
        raise InputError("Name the file to write with --out.")
    out = Path(settings.out).absolute()
    if out.is_dir():
        raise InputError(f"--out must name a new file, and {out} is a folder.")
    protect([file, database_file(), *(Path(model_uri).rglob("*") if os.path.isdir(model_uri) else ())], [out])
    if out.suffix.lower() in (".xlsx", ".zip", ".json", ".arff"):
        raise InputError(f"Predictions are written as .csv, .csv.gz or .parquet, not as {out.suffix}.")
    if taken := [name for name in settings.keep if name in ANSWERS or name.startswith("reason_")]:
        raise InputError(f"The column '{taken[0]}' cannot be kept: the output has one of that name.")
    bundle = load_model(model_uri)
    stream = open_stream(bundle, file, settings, settings.keep)
    for name in settings.keep:
        find_column(name, stream.names, Path(file).name)
    counts = pd.Series(0, index=bundle.model.labels.values)
    with _writer(out) as write, Workers.of(settings).sharing(bundle) as pool:
        for kept, answers in pool.stream(_score, ((frame, kept, settings.reasons) for frame, kept in stream)):
            write(kept, answers)
            counts = counts.add(answers["prediction"].value_counts(), fill_value=0)
    for note in stream.notes:
        log.info("%s", note)
    by_label = listed(f"{count:,.0f} '{label}'" for label, count in counts.items())
    log.info("Wrote %s rows (%s) to %s", f"{counts.sum():,.0f}", by_label, out)
    return 0
