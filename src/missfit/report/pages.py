"""The reports: one self-contained page each, with no script and nothing to fetch."""

import base64
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from missfit import __version__
from missfit.errors import listed
from missfit.report import numbers, words

VERSION_MARK = Markup("<!--version-->")
"""A run's page is written before its model has a version."""
FIGURES, CHARTS = "figures", "charts"
"""The folders of a step's figures as PNG files, and of the same as the pages show them."""
_KINDS = {".png": "image/png", ".svg": "image/svg+xml"}
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("missfit.report"), autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
)
_TEMPLATES.filters |= {
    "number": numbers.number,
    "amount": numbers.amount,
    "count": lambda value: numbers.number(value, 0),
    "rate": numbers.rate,
    "percent": numbers.percent,
    "price": numbers.price,
    "listed": listed,
    "damage": words.damage,
}


def write_page(path: Path, template: str, folders: Sequence[Path], **facts: Any) -> None:
    """Write `template` with its `facts` to `path`. Of the charts in `folders`, the last of each name is shown."""
    files = {file.stem: file for folder in folders for file in folder.glob("*") if file.suffix in _KINDS}
    figures = {
        name: f"data:{_KINDS[file.suffix]};base64,{base64.b64encode(file.read_bytes()).decode()}"
        for name, file in files.items()
    }
    stamps = {"date": time.strftime("%Y-%m-%d"), "missfit": __version__, "version_mark": VERSION_MARK}
    path.write_text(_TEMPLATES.get_template(template).render(figures=figures, **stamps, **facts), encoding="utf-8")


def name_version(page: Path, version: str, is_champion: bool) -> None:
    """Name the model's registered `version` on the run's `page`."""
    text = f", version {version} ({'champion' if is_champion else 'not the champion'})"
    page.write_text(page.read_text(encoding="utf-8").replace(VERSION_MARK, text), encoding="utf-8")
