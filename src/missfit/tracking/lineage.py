"""What leads from a version or a run to its tables, settings and figures, in the places where MLflow's UI looks."""

import json
import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from mlflow.entities import Dataset, DatasetInput, InputTag, LoggedModelInput, LoggedModelOutput, Metric

from missfit.redaction import without_passwords
from missfit.tracking.runs import PARAM_LENGTH, Run

DIGEST_LENGTH, NAME_LENGTH = 16, 400
"""MLflow takes a dataset's digest up to 36 characters, and its name up to 500."""
_NOT_IN_A_NAME = re.compile(r"""[/:.%"']""")


@dataclass(frozen=True)
class TableRecord:
    """One side of a split, as MLflow lists it. It holds no row, and no folder of the user's."""

    name: str
    digest: str
    rows: int
    context: str
    """`training` or `test`."""

    def as_input(self) -> DatasetInput:
        """In MLflow's form."""
        name = without_passwords(self.name)[:NAME_LENGTH]
        profile = json.dumps({"num_rows": self.rows})
        dataset = Dataset(name, self.digest[:DIGEST_LENGTH], "local", json.dumps({"uri": name}), profile=profile)
        return DatasetInput(dataset, [InputTag("mlflow.data.context", self.context)])


def log_tables(run: Run, tables: Sequence[TableRecord]) -> None:
    """List `tables` as the datasets of `run`."""
    if tables:
        run.client.log_inputs(run.id, [table.as_input() for table in tables])


def new_logged_model(run: Run, name: str, params: Mapping[str, Any]) -> str:
    """The id of a new logged model of `run`, with these `params`, and called as nearly `name` as MLflow allows."""
    shown = {key: without_passwords(str(value))[:PARAM_LENGTH] for key, value in params.items()}
    experiment = run.stored.info.experiment_id
    return str(run.client.create_logged_model(experiment, _NOT_IN_A_NAME.sub("_", name), run.id, params=shown).model_id)


def log_model_figures(run: Run, model_id: str, metrics: Mapping[str, float], table: TableRecord | None) -> None:
    """Log `metrics` to `run`, as those of the logged model `model_id` on `table`."""
    now = int(time.time() * 1000)
    dataset = table.as_input().dataset if table else None
    on = {"dataset_name": dataset.name, "dataset_digest": dataset.digest} if dataset else {}
    run.client.log_batch(
        run.id, [Metric(key, value, now, 0, model_id=model_id, **on) for key, value in metrics.items()]
    )


def log_as_output(run: Run, model_id: str) -> None:
    """List the logged model `model_id` on the page of `run`."""
    run.client.log_outputs(run.id, [LoggedModelOutput(model_id, 0)])


def log_as_input(run: Run, model_id: str) -> None:
    """Record that `run` used the logged model `model_id`."""
    run.client.log_inputs(run.id, models=[LoggedModelInput(model_id)])


def copy_curves(source: Run, to: Run, names: Sequence[str]) -> None:
    """Log every step of the metrics `names` of the run `source` to the run `to`."""
    to.log(
        curves={name: {p.step: p.value for p in source.client.get_metric_history(source.id, name)} for name in names}
    )
