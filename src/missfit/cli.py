"""The `missfit` command. It imports nothing heavy until a command runs, so that help and usage errors come at once."""

from __future__ import annotations

import argparse
import errno
import logging
import os
import re
import signal
import sys
import traceback
import warnings
from collections.abc import Sequence
from typing import Any, NoReturn

from missfit import __version__
from missfit.errors import InputError, MissfitError
from missfit.redaction import redacted_output, remember_passwords, with_escaped_password

FLAG = ""
"""The placeholder of an option that takes no value."""
# option: (placeholder, help). Values stay text here; the settings check them.
OPTIONS = {
    "train": ("FILE", "the training table: CSV, Parquet, .xlsx or ARFF, plain or in .gz or .zip"),
    "test": ("FILE", "the test table; without it, a quarter of the rows is held out"),
    "target": ("COLUMN", "the label column"),
    "positive": ("LABEL", "the failure label (default: the rarer of two)"),
    "cost-fp": ("N", "the cost of a false alarm; without costs, MCC is maximised"),
    "cost-fn": ("N", "the cost of a missed failure"),
    "min-recall": ("R", "lower the threshold until this share of failures is caught"),
    "max-alarm-rate": ("R", "raise the threshold until at most this share of rows is flagged"),
    "ignore": ("COLUMNS", "columns to leave out, with commas between"),
    "categorical": ("COLUMNS", "columns that hold categories, whatever they look like"),
    "group": ("COLUMN|none", "keep rows with the same value on one side of every split"),
    "time": ("COLUMN|none", "test on the latest rows, in the folds too"),
    "gaps": ("MARKERS", "your own ways to write a gap, such as --gaps=-999"),
    "decimal": (".|,", "the decimal mark, where the file leaves it open"),
    "encoding": ("NAME", "the encoding of a text file, such as cp1251"),
    "outage": ("SHARE", "the share of readings that you expect an outage to take (default 0.3; 0 for none)"),
    "classifiers": ("NAMES", "classifiers to use; one name gives a single, simple model"),
    "treatments": ("NAMES", "missing-value treatments to use"),
    "trials": ("N", "trials in the search (default: 16 or 24, by the table's size)"),
    "timeout": ("SECONDS", "start no further batch of trials after this long"),
    "seed": ("N", "the seed of every random choice (default 0)"),
    "model-name": ("NAME", "the name in the registry"),
    "share-rows": (FLAG, "send the table's rows to a tracking server, and let the model hold training rows"),
    "run-id": ("ID", "an earlier step's run, whose data, settings and results this step takes"),
    "storage": ("URL", "the database of the Optuna study (default: optuna.db beside the MLflow store)"),
    "data": ("FILE", "a table, or a folder of tables; may be repeated"),
    "scenarios": ("NAMES", "test-only, train-and-test or both"),
    "mechanism": ("NAME", "how readings are lost: cells, sensors, other-column or own-value"),
    "levels": ("PERCENTS", "the shares to lose (default 0,10,20,30,40,50)"),
    "repeats": ("N", "repeats of the 10-fold cross-validation (default 10)"),
    "keep": ("COLUMNS", "columns to carry through to the output, such as identifiers"),
    "reasons": ("N", "add each row's top N reasons"),
    "workers": ("N", "local cores to use (default: all)"),
    "scheduler": ("ADDRESS", "run on the Dask cluster with this scheduler"),
    "experiment": ("NAME", "the MLflow experiment"),
    "out": ("DIR", "also copy the outputs to this folder"),
}
STUDY_ONLY, PREDICT_ONLY = ("data", "scenarios", "mechanism", "levels", "repeats"), ("keep", "reasons")
STUDY_TOO = (
    "target",
    "ignore",
    "categorical",
    "group",
    "time",
    "gaps",
    "decimal",
    "encoding",
    "classifiers",
    "treatments",
    "trials",
    "seed",
)
STEPS = {
    "run": "all five steps: from a table to a registered model",
    "preprocess": "read and split the table, and profile its gaps",
    "train": "cross-validate five classifiers on each cutoff group",
    "tune": "search, blend and calibrate",
    "evaluate": "score the test rows, run the outage test and write the report",
    "register": "register the winner, and promote it if it beats the champion",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message[0].upper()}{message[1:]}. See: {self.prog} --help")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="missfit", description="From a sensor table with gaps to a model that survives dead sensors.")
    parser.add_argument("--version", action="version", version=f"missfit {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, options: Sequence[str], /, **positional: str) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        for argument, text in positional.items():
            optional: dict[str, Any] = {"nargs": "?"} if argument in ("pipeline", "version") else {}
            sub.add_argument(argument, metavar=argument.upper(), help=text, **optional)
        for option in options:
            placeholder, text = OPTIONS[option]
            if placeholder == FLAG:
                sub.add_argument(f"--{option}", help=text, action=argparse.BooleanOptionalAction)
            else:
                action = "append" if option == "data" else "store"
                sub.add_argument(f"--{option}", metavar=placeholder, help=text, action=action)
        return sub

    pipeline = "a YAML file of settings, or demo, aps, aps_paper or impute_vs_ignore"
    scored = {"model_uri": "such as models:/NAME@champion", "file": "the table"}
    for name, summary in STEPS.items():
        command(name, summary, [each for each in OPTIONS if each not in STUDY_ONLY + PREDICT_ONLY], pipeline=pipeline)
    places = ("workers", "scheduler", "experiment", "out")
    command(
        "study",
        "compare missing-value treatments under injected gaps",
        STUDY_ONLY + STUDY_TOO + places,
        pipeline=pipeline,
    )
    reading = ("gaps", "decimal", "encoding")
    predict = command("predict", "score a file", (*PREDICT_ONLY, *reading, "workers", "scheduler"), **scored)
    predict.add_argument("--out", metavar="FILE", required=True, help="a .csv, .csv.gz or .parquet file to write")
    command(
        "monitor",
        "check a new batch for drift; exits 3 if it matters",
        (*reading, "experiment", "out"),
        **scored,
    )
    command(
        "promote",
        "make a version the champion",
        ("experiment",),
        name="the registered model",
        version="default: the challenger",
    )
    command("rollback", "give the alias back to the previous champion", ("experiment",), name="the registered model")
    return parser


def _parse(arguments: Sequence[str]) -> dict[str, Any]:
    """The command and the options that were given."""
    takes_value = {f"--{option}" for option, (placeholder, _) in OPTIONS.items() if placeholder != FLAG}
    joined: list[str] = []
    for argument in arguments:
        if joined and joined[-1] in takes_value and re.match(r"-(?!-|h$)", argument):
            joined[-1] += f"={argument}"  # argparse would take a value such as -999,-1 for an option
        else:
            joined.append(argument)
    given = {name: value for name, value in vars(_parser().parse_args(joined)).items() if value is not None}
    # Before Python 3.13, argparse turns the value `--` into an empty list.
    options = {name: "--" if value == [] else value for name, value in given.items()}
    if "model_uri" in options:
        options["model_uri"] = with_escaped_password(options["model_uri"])
    return options


def _dispatch(command: str, options: dict[str, Any]) -> int:
    from missfit.tracking.store import explaining_failures

    with explaining_failures():
        if command in STEPS:
            from missfit.steps import run

            return run.execute(command, options.pop("pipeline", None), options)
        if command == "study":
            from missfit.steps import study

            return study.execute(options.pop("pipeline", None), options)
        if command == "predict":
            from missfit.steps.predict import predict

            return predict(**options)
        if command == "monitor":
            from missfit.steps.monitor import monitor

            return monitor(**options)
        from missfit.steps import aliases

        return aliases.promote(**options) if command == "promote" else aliases.rollback(**options)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command in `arguments`, by default the process's own, and return its exit status."""
    arguments = sys.argv[1:] if arguments is None else arguments
    remember_passwords([*arguments, *(value for name, value in os.environ.items() if name.startswith("MLFLOW_"))])
    with redacted_output():
        try:
            return _run(arguments)
        except Exception:  # left to Python, the traceback would be printed once the redaction has ended
            traceback.print_exc()
            return 1


def _run(arguments: Sequence[str]) -> int:
    log = logging.getLogger("missfit")
    log.setLevel(logging.INFO)
    log.handlers = [logging.StreamHandler(sys.stdout)]
    log.propagate = False
    logging.raiseExceptions = False  # a closed pipe, as after `| head`, ends the progress lines and not the work
    logging.getLogger("matplotlib").setLevel(logging.ERROR)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        options = _parse(arguments)
        # Libraries' warnings are for those who ask for them with -W.
        with warnings.catch_warnings(record=not sys.warnoptions):
            return _dispatch(options.pop("command"), options)
    except MissfitError as error:
        message, status = str(error), error.exit_status
    except KeyboardInterrupt:
        message, status = "Stopped. The same command goes on from here.", 1
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT) or "No space left" in str(error)
        message = "The disk is full. Free some space; the same command then goes on from here." if full else str(error)
        status = (
            2 if isinstance(error, FileExistsError | NotADirectoryError | IsADirectoryError | PermissionError) else 1
        )
    print(f"missfit: {message}", file=sys.stderr)
    return status
