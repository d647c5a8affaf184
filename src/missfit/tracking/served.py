"""What MLflow runs when it loads a registered model. A copy of the package travels beside this file."""

from pathlib import Path
from typing import Any

import pandas as pd
from mlflow.exceptions import MlflowException
from mlflow.models import set_model
from mlflow.pyfunc.model import PythonModel, PythonModelContext

from missfit.errors import InputError
from missfit.models.storage import load


class Served(PythonModel):
    def load_context(self, context: PythonModelContext) -> None:
        self.model = load(Path(context.artifacts["model"])).model

    def predict(self, context: Any, model_input: pd.DataFrame, params: dict[str, Any] | None = None) -> pd.DataFrame:
        try:
            return self.model.predict(model_input)
        except InputError as error:  # the server passes on the words of this kind of error alone
            raise MlflowException.invalid_parameter_value(str(error)) from None


set_model(Served())
