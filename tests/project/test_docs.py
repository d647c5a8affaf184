"""The manual's Python examples, run as they are written."""

import ast
import re
from pathlib import Path

import pandas as pd
import pytest
from tables import boilers, saved

from missfit.models.families import FAMILIES
from missfit.treatments import TREATMENTS

ROOT = Path(__file__).parents[2]


def example(page, heading):
    section = (ROOT / "docs" / page).read_text(encoding="utf-8").split(heading)[1]
    return re.search(r"```python\n(.*?)```", section, re.DOTALL).group(1)


@pytest.mark.parametrize(
    "heading, table, name, pair",
    [
        ("## Adding a classifier", FAMILIES, "lda", ["--classifiers", "lda", "--treatments", "mean"]),
        ("## Adding a treatment", TREATMENTS, "lowest", ["--classifiers", "logistic", "--treatments", "lowest"]),
    ],
)
def test_an_added_row_is_searched_stored_and_studied(folder, monkeypatch, heading, table, name, pair):
    monkeypatch.setitem(table, name, None)  # so that the example's row goes again
    exec(example("architecture.md", heading), {"__name__": __name__})
    saved(boilers(), folder / "t.csv")
    folder.missfit("run", "--train", "t.csv", "--target", "state", *pair, "--trials", "2")
    assert all(name in run.data.params.values() for run in folder.runs("grid") + folder.runs("trial"))
    folder.missfit("predict", "models:/t-state@champion", "t.csv", "--out", "p.csv")
    assert (pd.read_csv(folder / "p.csv")["prediction"] == boilers()["state"]).mean() > 0.85
    folder.missfit("study", *pair, "--levels", "0", "--repeats", "1", "--workers", "1", "--out", "out")
    assert pd.read_csv(folder / "out/results.csv")["accuracy"].min() > 80


def test_the_treatments_example_prints_what_it_says(capsys):
    exec(example("methods.md", "## Treatments"))
    filled = re.search(r"\[([\d.]+) +6\.", capsys.readouterr().out).group(1)
    assert float(filled) == pytest.approx(3, abs=1e-3)


def test_the_logs_example_lists_the_riskiest_pumps(capsys):
    exec(example("logs.md", "## From a raw log"))
    assert len(re.findall(r"P\d{3} +2025-12-", capsys.readouterr().out)) == 3


def undocumented(body):
    for node in body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef) and not node.name.startswith("_"):
            if not ast.get_docstring(node):
                yield node.name
            if isinstance(node, ast.ClassDef):
                yield from undocumented(node.body)


def test_every_public_name_has_a_docstring():
    for path in (ROOT / "src").rglob("*.py"):
        assert list(undocumented(ast.parse(path.read_text(encoding="utf-8")).body)) == [], path
