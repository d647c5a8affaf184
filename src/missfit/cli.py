"""The `missfit` command. It imports nothing heavy until a command runs, so that help and usage errors come at once."""

import argparse
import errno
import importlib
import logging
import os
import re
import signal
import sys
import traceback
import warnings
from collections.abc import Sequence
from dataclasses import Field, fields
from typing import Any, NoReturn

from missfit import __version__
from missfit.errors import InputError, MissfitError
from missfit.redaction import redacted_output, remember_passwords, with_escaped_password
from missfit.settings import ALIASES, FLAG, MONITOR, PREDICT, RUN, STUDY, PredictSettings, RunOptions, Settings
from missfit.startup import quick_imports

PIPELINE = {"pipeline": "a YAML file of settings, or demo, demo_log, aps, aps_paper or impute_vs_ignore"}
SCORED = {"model_uri": "such as models:/NAME@champion", "file": "the table"}
NAME = {"name": "the registered model"}
OPTIONAL_ARGUMENTS = ("pipeline", "version")
COMMANDS = {
    "run": (RUN, PIPELINE, "all five steps: from a table to a registered model"),
    "preprocess": (RUN, PIPELINE, "read and split the table, and profile its gaps"),
    "train": (RUN, PIPELINE, "cross-validate five classifiers on each cutoff group"),
    "tune": (RUN, PIPELINE, "search, blend and calibrate"),
    "evaluate": (RUN, PIPELINE, "score the test rows, run the outage test and write the report"),
    "register": (RUN, PIPELINE, "register the winner, and promote it if it beats the champion"),
    "study": (STUDY, PIPELINE, "compare missing-value treatments under injected gaps"),
    "predict": (PREDICT, SCORED, "score a file; exits 3 if most rows are blind"),
    "monitor": (MONITOR, SCORED, "diagnose and price a new batch's sensor faults; exits 3 if they matter"),
    "promote": (ALIASES, NAME | {"version": "default: the challenger"}, "make a version the champion"),
    "rollback": (ALIASES, NAME, "give the alias back to the previous champion"),
}
"""Each command's group, which names its options and its module in `steps`; its arguments; and its summary."""
OPTIONS = {
    each: f"--{each.name.replace('_', '-')}"
    for section in (Settings, PredictSettings, RunOptions)
    for each in fields(section)
    if each.metadata.get("placeholder") is not None
}
"""The settings that are options, with their spelling."""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message[0].upper()}{message[1:]}. See: {self.prog} --help")


def _as_argument(setting: Field[Any]) -> dict[str, Any]:
    text = setting.metadata["help"]
    default = setting.default
    if setting.metadata["placeholder"] == FLAG:
        return {"help": text, "action": argparse.BooleanOptionalAction}
    if default not in (None, ()):
        text += f" (default: {','.join(map(str, default)) if isinstance(default, tuple) else default})"
    action = "append" if setting.type == tuple[str, ...] else "store"
    return {"help": text, "action": action, "metavar": setting.metadata["placeholder"]}


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="missfit", description="From a sensor table with gaps to a model that survives bad sensors.")
    parser.add_argument("--version", action="version", version=f"missfit {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (group, arguments, summary) in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        for argument, text in arguments.items():
            optional: dict[str, Any] = {"nargs": "?"} if argument in OPTIONAL_ARGUMENTS else {}
            command.add_argument(argument, metavar=argument.upper(), help=text, **optional)
        for setting, spelling in OPTIONS.items():
            if group in setting.metadata["commands"]:
                command.add_argument(spelling, **_as_argument(setting))
    return parser


def _parse(arguments: Sequence[str]) -> dict[str, Any]:
    """The command and the options that were given. Values stay text here; the settings check them."""
    flags = {spelling: each.name for each, spelling in OPTIONS.items() if each.metadata["placeholder"] == FLAG}
    joined: list[str] = []
    options: dict[str, Any] = {}
    for argument in arguments:
        spelling, equals, value = argument.partition("=")
        if equals and spelling in flags:  # as `mlflow run` gives a flag
            options[flags[spelling]] = value
        elif joined and joined[-1] in {*OPTIONS.values()} - {*flags} and re.match(r"-(?!-|h$)", argument):
            joined[-1] += f"={argument}"  # argparse would take a value such as -999,-1 for an option
        else:
            joined.append(argument)
    given = {name: value for name, value in vars(_parser().parse_args(joined)).items() if value is not None}
    # Before Python 3.13, argparse turns the value `--` into an empty list.
    options |= {name: "--" if value == [] else value for name, value in given.items()}
    if "model_uri" in options:
        options["model_uri"] = with_escaped_password(options["model_uri"])
    return options


def _dispatch(command: str, options: dict[str, Any]) -> int:
    # Work is spread by tasks. OpenBLAS would start a thread for each core of the host, whatever the container's quota.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    group = COMMANDS[command][0]
    with quick_imports():
        module = importlib.import_module(f"missfit.steps.{group}")
    return int(module.run(command, **options) if group == RUN else getattr(module, command)(**options))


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
        bad_path = isinstance(error, FileExistsError | NotADirectoryError | IsADirectoryError | PermissionError)
        status = 2 if bad_path else 1
    print(f"missfit: {message}", file=sys.stderr)
    return status
