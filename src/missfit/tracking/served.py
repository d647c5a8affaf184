"""What MLflow runs when it loads a registered model. A copy of the package travels beside this file.

MLflow also runs this file when it saves a model, before that copy can be imported. So the methods import it.

Two steps of MLflow's input handling have no option that suits, and are replaced for this model's signature alone.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import mlflow.models.utils
import pandas as pd
from mlflow.exceptions import MlflowException
from mlflow.models import set_model
from mlflow.pyfunc import scoring_server
from mlflow.pyfunc.model import PythonModel, PythonModelContext
from mlflow.types.schema import AnyType

NUMBER_GAPS = ("", "NA", "NaN", "nan", "null")
"""Spellings that keep a column numeric as it is read. The model knows the rarer ones, and reads them more slowly."""


def _takes_anything_in(schema: Any, names: tuple[str, ...]) -> bool:
    """Whether an MLflow schema is the one that a missfit model with these sensors has."""
    if schema is None or tuple(schema.input_names()) != names:
        return False
    return all(isinstance(column.type, AnyType) and not column.required for column in schema.inputs)


def keep_csv_categories(names: tuple[str, ...], categorical: Iterable[str]) -> None:
    """Read the categories in a CSV body as they are written. MLflow makes a gap of `None` and `NA`, and 7 of `07`."""
    usual = scoring_server.parse_csv_input
    as_text = dict.fromkeys(categorical, str)
    options = {
        "dtype": as_text,
        "keep_default_na": False,
        "na_values": {name: NUMBER_GAPS for name in names if name not in as_text},
        "skipinitialspace": True,
        "index_col": False,  # else a trailing separator shifts every column
        "float_precision": "round_trip",
    }

    def parse_csv_input(csv_input: Any, schema: Any = None) -> pd.DataFrame:
        if not _takes_anything_in(schema, names):
            return usual(csv_input, schema)
        try:
            return pd.read_csv(csv_input, **options)
        except ValueError as error:
            raise MlflowException.invalid_parameter_value(f"The body cannot be read as CSV: {error}") from None

    scoring_server.parse_csv_input = parse_csv_input


def pass_columns_whole(names: tuple[str, ...]) -> None:
    """Select the sensors in one step. MLflow copies them cell by cell, which takes several times as long as scoring."""
    usual: Any = getattr(mlflow.models.utils, "_enforce_named_col_schema", None)

    def select(pf_input: pd.DataFrame, input_schema: Any, *others: Any, **options: Any) -> pd.DataFrame:
        if not _takes_anything_in(input_schema, names):
            return usual(pf_input, input_schema, *others, **options)
        known = pf_input.columns.isin(names)
        return (pf_input if known.all() else pf_input.loc[:, known]).infer_objects()

    # The name is private. An MLflow without it never calls this, and gives the same answers more slowly.
    mlflow.models.utils._enforce_named_col_schema = select


class Served(PythonModel):
    """The decision model behind MLflow's `pyfunc` interface."""

    def load_context(self, context: PythonModelContext) -> None:
        """Load the model among the artifacts of `context`, and fit MLflow's input handling to its sensors."""
        from missfit.models.storage import load

        self.model = load(Path(context.artifacts["model"])).model
        numeric = self.model.schema.numeric
        keep_csv_categories(self.model.inputs, [name for name in self.model.inputs if not numeric.get(name)])
        pass_columns_whole(self.model.inputs)

    def predict(self, context: Any, model_input: pd.DataFrame, params: dict[str, Any] | None = None) -> pd.DataFrame:
        """The model's answers for the rows of `model_input`. Input that it cannot read is an MlflowException."""
        from missfit.errors import InputError

        try:
            return self.model.predict(model_input)
        except InputError as error:  # the server passes on the words of this kind of error alone
            raise MlflowException.invalid_parameter_value(str(error)) from None


set_model(Served())
