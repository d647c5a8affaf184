"""A decision model as an MLflow model that needs no missfit installed, and back."""

from __future__ import annotations

import importlib.metadata
import shutil
import tempfile
from pathlib import Path

import mlflow.artifacts
import mlflow.pyfunc
import xgboost
from mlflow.entities import LoggedModelOutput
from mlflow.exceptions import MlflowException
from mlflow.models import Model, ModelSignature
from mlflow.types import ColSpec, Schema

from missfit.errors import InputError
from missfit.models.decision import DecisionModel
from missfit.models.storage import Saved, load
from missfit.tracking.runs import Run
from missfit.tracking.store import require_store, tracking_uri

PACKAGE = Path(__file__).parents[1]
SERVING_PARTS = ("__init__.py", "errors.py", "data", "missingness", "metrics", "treatments", "models")
LIBRARIES = ("mlflow", "numpy", "pandas", "pyarrow", "scikit-learn", "scipy", "skops", "threadpoolctl")


def signature(model: DecisionModel) -> ModelSignature:
    """Every sensor is optional, since an absent one is an outage. Numbers are doubles, since integers hold no gaps."""
    inputs = [
        ColSpec("double" if number else "string", name, required=False) for name, number in model.schema.numeric.items()
    ]
    label = {"i": "long", "b": "boolean"}.get(model.labels.values.dtype.kind, "string")
    outputs = [ColSpec(label, "prediction"), ColSpec("double", "probability"), ColSpec("long", "missing_sensors")]
    return ModelSignature(Schema(list(inputs)), Schema(list(outputs)))


def requirements(model: DecisionModel) -> list[str]:
    names = [*LIBRARIES, *(["numba"] if any(member.recipe.classifier == "c45" for member in model.members) else [])]
    return [f"{name}=={importlib.metadata.version(name)}" for name in names] + [
        f'xgboost-cpu=={xgboost.__version__}; sys_platform != "darwin"',
        f'xgboost=={xgboost.__version__}; sys_platform == "darwin"',
    ]


def log_model(run: Run, model: DecisionModel, stored: Path) -> str:
    """Log the model in the folder `stored`, and return the logged model's id."""
    logged = run.client.create_logged_model(run.stored.info.experiment_id, "model", run.id)
    with tempfile.TemporaryDirectory() as scratch:
        code, packed = Path(scratch, "missfit"), Path(scratch, "packed")
        shutil.copytree(
            PACKAGE,
            code,
            ignore=lambda folder, names: [
                n for n in names if n == "__pycache__" or (Path(folder) == PACKAGE and n not in SERVING_PARTS)
            ],
        )
        mlflow.pyfunc.save_model(
            packed,
            python_model=str(Path(__file__).with_name("served.py")),
            artifacts={"model": str(stored)},
            code_paths=[str(code)],
            signature=signature(model),
            pip_requirements=requirements(model),
            mlflow_model=Model(artifact_path=logged.artifact_location, run_id=run.id, model_id=logged.model_id),
        )
        run.client.log_model_artifacts(logged.model_id, str(packed))
    run.client.finalize_logged_model(logged.model_id, "READY")
    run.client.log_outputs(run.id, [LoggedModelOutput(logged.model_id, 0)])
    return str(logged.model_id)


def load_model(uri: str) -> Saved:
    """Reads the model's data alone: none of the code that travels with it is run."""
    if uri.startswith(("models:", "runs:")):
        require_store()
    if ":/" not in uri and not Path(uri).is_dir():
        raise InputError(f"'{uri}' is not a model's folder or URI. A URI looks like models:/NAME@champion.")
    with tempfile.TemporaryDirectory() as scratch:
        try:
            folder = Path(mlflow.artifacts.download_artifacts(uri, dst_path=scratch))
        except MlflowException as error:
            if "Max retries exceeded" in error.message:
                raise
            raise InputError(f"The model {uri} cannot be found in {tracking_uri()}: {error.message}") from None
        return load(folder / "artifacts" / "model")
