"""From a model's URI to its files. This loads none of the libraries that the model itself needs."""

from pathlib import Path

import mlflow.artifacts
from mlflow.exceptions import MlflowException

from missfit.errors import InputError, ModelGoneError, ServiceError
from missfit.tracking.store import reason_of, require_store, tracking_uri

STORED = Path("artifacts", "model")
"""Where an MLflow model keeps the folder that `storage.save` wrote."""
_UNKNOWN_CODES = ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE")
_UNKNOWN_WORDS = ("Not a proper", "No versions of model", "Could not find a registered artifact repository")
"""How MLflow begins the errors about a URI to which it gives no error code."""


def has_files(uri: str) -> bool:
    """Whether the store still holds the files of the model at this URI."""
    try:
        return bool(mlflow.artifacts.list_artifacts(uri))
    except MlflowException as error:
        if error.error_code not in _UNKNOWN_CODES and not error.message.startswith(_UNKNOWN_WORDS):
            raise
        raise InputError(f"The model {uri} cannot be found in {tracking_uri()}: {error.message}") from None


def _download(uri: str, folder: str) -> Path:
    # A failed download does not say whether the files are gone or the store refused. A listing does.
    try:
        if has_files(uri):
            return Path(mlflow.artifacts.download_artifacts(uri, dst_path=folder))
    except (InputError, MlflowException, ImportError):  # `explaining_failures` has words for the last two
        raise
    except Exception as error:  # each artifact store raises its own client's errors
        raise ServiceError(f"The files of the model {uri} cannot be fetched: {reason_of(error)}") from None
    if uri.startswith("models:"):
        raise ModelGoneError(f"The model {uri} is registered in {tracking_uri()}, but its files are gone.")
    raise InputError(f"The model {uri} cannot be found: there are no files there.")


def model_folder(uri: str, scratch: str) -> Path:
    """The folder of the MLflow model at `uri`: that very one, or its download into the folder `scratch`.

    A registered model whose files are gone is a ModelGoneError, and an unknown URI a plain InputError. A store that is
    down or refuses is a ServiceError or an MlflowException.
    """
    if ":/" not in uri:
        if not Path(uri).is_dir():
            raise InputError(f"'{uri}' is not a model's folder or URI. A URI looks like models:/NAME@champion.")
        return Path(uri)
    if uri.startswith(("models:", "runs:")):
        require_store()
    return _download(uri, scratch)
