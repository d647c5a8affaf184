"""Digests of the code, so that a result is reused exactly as long as what made it is unchanged."""

import functools
import importlib.metadata
from pathlib import Path

from missfit import __version__
from missfit.data.files import digest, file_digest

PACKAGE = Path(__file__).parents[1]
FITTING = ("data", "missingness", "metrics", "treatments", "models", "search")
LIBRARIES = (
    *("numpy", "scipy", "pandas", "pyarrow", "numba"),
    *("scikit-learn", "imbalanced-learn", "optuna", "xgboost", "xgboost-cpu"),
)
DRAWING = {
    "preprocess": ("report/canvas.py", "report/data_figures.py"),
    "train": ("report/canvas.py", "report/search_figures.py"),
    "tune": ("report/canvas.py", "report/search_figures.py"),
    "evaluate": ("report",),
}
DIGITS = 12


def _sources(*parts: str) -> str:
    paths = [path for part in parts for path in (PACKAGE / part, *(PACKAGE / part).rglob("*"))]
    return digest([file_digest(path) for path in sorted(paths) if path.suffix in (".py", ".html")])


@functools.cache
def fitting_version() -> str:
    """A digest that changes with the code and the libraries that a trial's scores depend on."""
    versions = [[each.version for each in importlib.metadata.distributions(name=name)][:1] for name in LIBRARIES]
    return digest(_sources(*FITTING), versions)


@functools.cache
def results_version() -> str:
    """A digest that changes with whatever can change a step's figures or its model."""
    return digest(fitting_version(), _sources("evaluation", "monitoring", "promotion", "papers", "steps"))


@functools.cache
def drawing_version(step: str) -> str:
    """A digest that changes with the code that draws a step's charts and pages."""
    return _sources(*DRAWING.get(step, ()))


@functools.cache
def code_version() -> str:
    """The version, and a digest that changes with the fitting libraries and with any edit to the package."""
    return f"{__version__}+{digest(fitting_version(), _sources('.'))[:DIGITS]}"
