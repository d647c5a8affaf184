"""A decision model as an MLflow model that needs no missfit installed, and back."""

import importlib.metadata
import re
import shutil
import tempfile
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import mlflow.pyfunc
import pandas as pd
import xgboost
from mlflow.models import Model, ModelSignature
from mlflow.types import ColSpec, Schema
from mlflow.types.schema import AnyType

from missfit.models.decision import ANSWERS, DecisionModel
from missfit.models.families import FAMILIES
from missfit.models.log_model import LogModel
from missfit.models.storage import ModelBundle, load
from missfit.tracking.fetching import STORED, model_folder
from missfit.tracking.lineage import log_as_output
from missfit.tracking.runs import Run

PACKAGE = Path(__file__).parents[1]
SERVING_PARTS = ("__init__.py", "errors.py", "data", "missingness", "metrics", "treatments", "models")
LIBRARIES = ("mlflow", "numpy", "pandas", "pyarrow", "scikit-learn", "scipy", "threadpoolctl")
_OWN_IMPORT = re.compile(r"^( *(?:from|import)) missfit\b", re.MULTILINE)
_RUN_ID = re.compile(r"^run_id: '?(\w+)", re.MULTILINE)


def signature(model: DecisionModel | LogModel) -> ModelSignature:
    """The MLflow signature of `model`. Every sensor is optional, since an absent one is an outage.

    Each is of any type, since the model reads cells itself: MLflow would refuse int64 or bool for a double.
    """
    inputs = [ColSpec(AnyType(), name, required=False) for name in model.inputs]
    carried = [ColSpec(AnyType(), name) for name in model.columns.names[:2]] if isinstance(model, LogModel) else []
    label = {"i": "long", "b": "boolean"}.get(model.labels.values.dtype.kind, "string")
    outputs = map(ColSpec, (label, "double", "long", "string", "string"), ANSWERS)
    return ModelSignature(Schema(list(inputs)), Schema([*carried, *outputs]))


def _xgboost_pins() -> list[str]:
    """The small `xgboost-cpu` has no build for macOS, and lacks some versions. It is pinned only if it is in use."""
    version = xgboost.__version__
    if version not in [each.version for each in importlib.metadata.distributions(name="xgboost-cpu")]:
        return [f"xgboost=={version}"]
    return [f'xgboost-cpu=={version}; sys_platform != "darwin"', f'xgboost=={version}; sys_platform == "darwin"']


def requirements(model: DecisionModel | LogModel) -> list[str]:
    """What serving `model` needs, at the installed versions, as pins that resolve on any platform."""
    own = {name for member in model.row_model.members for name in FAMILIES[member.config.classifier].libraries}
    names = [*LIBRARIES, *sorted(own)]
    return [f"{name}=={importlib.metadata.version(name)}" for name in names] + _xgboost_pins()


def _copy_source(source: Path, to: Path, package: str) -> None:
    to.parent.mkdir(parents=True, exist_ok=True)
    to.write_text(_OWN_IMPORT.sub(rf"\1 {package}", source.read_text(encoding="utf-8")), encoding="utf-8")


def _bundle(folder: Path) -> tuple[Path, Path]:
    """Copy the serving code, and return its entry file and its package.

    MLflow puts the package first on `sys.path`. Under a name of its own, it hides neither an installed missfit nor
    another model's copy, and neither of those stands in for it.
    """
    name = f"missfit_model_{uuid.uuid4().hex}"
    for source in PACKAGE.rglob("*.py"):
        relative = source.relative_to(PACKAGE)
        if relative.parts[0] in SERVING_PARTS:
            _copy_source(source, folder / name / relative, name)
    _copy_source(Path(__file__).with_name("served.py"), folder / "served.py", name)
    return folder / "served.py", folder / name


def log_model(
    run: Run, model: DecisionModel | LogModel, stored: Path, model_id: str, example: Mapping[str, Any] | None = None
) -> None:
    """Give the new logged model `model_id` the files of `model`, which is in the folder `stored`, and an `example`."""
    logged = run.client.get_logged_model(model_id)
    with tempfile.TemporaryDirectory() as scratch:
        entry, package = _bundle(Path(scratch))
        data = shutil.copytree(stored, Path(scratch, STORED.name))  # MLflow keeps the folder's name
        packed = Path(scratch, "packed")
        mlflow.pyfunc.save_model(
            packed,
            python_model=str(entry),
            artifacts={"model": str(data)},
            code_paths=[str(package)],
            signature=signature(model),
            input_example=pd.DataFrame([example]) if example else None,
            pip_requirements=requirements(model),
            mlflow_model=Model(artifact_path=logged.artifact_location, run_id=run.id, model_id=logged.model_id),
        )
        run.client.log_model_artifacts(logged.model_id, str(packed))
    run.client.finalize_logged_model(logged.model_id, "READY")
    log_as_output(run, model_id)


def _opened(folder: Path) -> tuple[ModelBundle, str | None]:
    bundle = load(folder / STORED)
    described = folder / "MLmodel"
    made_by = _RUN_ID.search(described.read_text(encoding="utf-8", errors="replace")) if described.is_file() else None
    return bundle, made_by[1] if made_by else None


def load_model(uri: str) -> ModelBundle:
    """The model of `load_model_and_run`."""
    return load_model_and_run(uri)[0]


def load_model_and_run(uri: str) -> tuple[ModelBundle, str | None]:
    """The data of the model at a URI or in a folder, and the id of the run that logged it. None of its code is run.

    It fails as `model_folder` does, and a damaged file is an InputError.
    """
    with tempfile.TemporaryDirectory() as scratch:
        return _opened(model_folder(uri, scratch))
