"""From a pipeline file and command-line options to settings."""

import logging
import re
from pathlib import Path
from typing import Any

import yaml

from missfit.errors import InputError, listed
from missfit.redaction import remember_passwords, without_passwords
from missfit.settings import DEMOS, Settings

log = logging.getLogger(__name__)
# A wheel carries the named pipelines inside the package; a checkout has them at its top level.
_PACKAGE = Path(__file__).parent
NAMED = _PACKAGE / "pipelines" if (_PACKAGE / "pipelines").is_dir() else _PACKAGE.parents[1] / "pipelines"
# Far beyond any real pipeline, and small enough to be reached within seconds.
MOST_BYTES = 2**20
MOST_VALUES = 50_000
MOST_DEPTH = 50
CHARACTERS_A_VALUE = 100
"""A long text counts as several values."""
NAME_LENGTH = 200
UNLOADABLE_NAME = re.compile(rf"[/:@%\\?#\x00\t\n\r\ud800-\udfff]|^\.\.|^\.$|^\s*$|.{{{NAME_LENGTH + 1}}}")
"""What MLflow refuses in a model's name, or loses from its URI."""


class _Loader(yaml.SafeLoader):
    """Refuses what YAML allows and no pipeline means: a key given twice, and more than fits in memory."""

    def __init__(self, text: bytes) -> None:
        super().__init__(text)
        self._depth = 0
        self._values = 0
        self._sizes: dict[yaml.Node, int] = {}

    def compose_node(self, parent: Any, index: Any) -> yaml.Node:
        mark = self.peek_event().start_mark
        is_alias = self.check_event(yaml.AliasEvent)
        before = self._values
        self._depth += 1
        if self._depth > MOST_DEPTH:
            raise _fault(f"it is nested more than {MOST_DEPTH} deep", mark)
        node = super().compose_node(parent, index)
        self._depth -= 1
        if not is_alias:
            self._values += 1 + (len(node.value) // CHARACTERS_A_VALUE if isinstance(node, yaml.ScalarNode) else 0)
            self._sizes[node] = self._values - before
        elif node in self._sizes:
            self._values += self._sizes[node]
        else:
            raise _fault("an alias stands inside its own anchor", mark)
        if self._values > MOST_VALUES:
            raise _fault(f"it holds more than {MOST_VALUES:,} values, once its aliases are expanded", mark)
        return node

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                name = key.value.replace("-", "_") if self._depth == 1 else key.value
                if name in seen:
                    raise _fault(f"the key '{key.value}' is given twice", key.start_mark)
                seen.add(name)
        return node

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        try:
            return super().construct_object(node, deep)
        except (ValueError, LookupError, AttributeError):  # PyYAML converts a value without checking it first
            kind = node.tag.rpartition(":")[2]
            problem = f"{node.value!r:.40} is not a valid {kind}; if it is text, quote it"
            raise _fault(problem, node.start_mark) from None


def _fault(problem: str, mark: Any) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=mark)


def _place(mark: Any) -> str:
    return f" (line {mark.line + 1}, column {mark.column + 1})" if mark else ""


def _load(path: Path) -> Any:
    if path.stat().st_size > MOST_BYTES:
        raise InputError(f"{path.name} is over 1 MB, which is too large for a pipeline. A table goes after --train.")
    try:
        return yaml.load(path.read_bytes(), _Loader)
    except yaml.MarkedYAMLError as error:
        # Not PyYAML's own wording, which quotes a piece of the line: no pattern could find a password in that.
        parts = ((error.context, error.context_mark), (error.problem, error.problem_mark))
        reason = ", ".join(text + _place(mark) for text, mark in parts if text)
    except yaml.YAMLError as error:
        reason = " ".join(str(error).split())
    raise InputError(f"{path.name} is not valid YAML for a pipeline: {reason}.")


def _located(values: dict[str, Any], folder: Path) -> dict[str, Any]:
    def locate(path: Any) -> str:
        return str((folder / Path(str(path)).expanduser()).absolute())

    found: dict[str, Any] = {key: locate(values[key]) for key in ("train", "test", "events", "out") if values.get(key)}
    if data := values.get("data"):
        found["data"] = [locate(path) for path in (data if isinstance(data, list) else [data])]
    return values | found


def read_pipeline(pipeline: str) -> dict[str, Any]:
    """The values in `pipeline`, a file or a built-in's name. Its relative paths start from its own folder.

    Raises InputError if there is no such pipeline, or it is not a YAML mapping.
    """
    path = Path(pipeline) if Path(pipeline).is_file() else NAMED / f"{pipeline.removesuffix('.yaml')}.yaml"
    if not path.is_file():
        names = listed(sorted(file.stem for file in NAMED.glob("*.yaml")))
        raise InputError(f"The pipeline '{pipeline}' is neither a file nor one of: {names}.")
    values = _load(path) or {}
    if not isinstance(values, dict):
        raise InputError(f"{path.name} must hold settings as `key: value` lines. A table goes after --train.")
    remember_passwords(value for value in values.values() if isinstance(value, str))
    return _located({str(key).replace("-", "_"): value for key, value in values.items()}, path.parent)


def _as_model_name(text: str) -> str:
    return re.sub(r"[^\w.-]+|^\.\.+|^\.$", "_", without_passwords(text))[:NAME_LENGTH]


def _name_from_table(values: dict[str, Any]) -> str:
    return _as_model_name(
        f"{table_name(without_passwords(values.get('train') or ''))}-{values.get('target') or 'failure'}"
    )


def resolve(pipeline: str | None, options: dict[str, Any], earlier: dict[str, Any] | None = None) -> Settings:
    """The checked settings: `options` override the file `pipeline`, which overrides an `earlier` run's settings.

    With no table from any of them, the pipeline is the demo. Raises InputError for a setting that cannot be used.
    """
    if not pipeline and not earlier and "train" not in options and "data" not in options:
        pipeline = "demo"
    values = dict(earlier or {})
    from_file = read_pipeline(pipeline) if pipeline else {}
    made_up_name = (
        values["source"] if values.get("source") in DEMOS and not values.get("train") else _name_from_table(values)
    )
    if "train" in options | from_file and values.get("model_name") == made_up_name:
        del values["model_name"]  # it was the other table's
    values |= from_file
    if "train" in options:
        if values.pop("source", None) in DEMOS:
            pipeline = None  # so that a user's model never takes the demo's name
        if (test := values.pop("test", None)) and "test" not in options:
            log.info("--train replaces the table, so its test file %s is not used. Give --test to keep it.", test)
    values |= _located(options, Path.cwd())
    if not values.get("model_name"):
        values["model_name"] = _as_model_name(Path(pipeline).stem) if pipeline else _name_from_table(values)
    if isinstance(name := values["model_name"], str) and UNLOADABLE_NAME.search(name):
        raise InputError(
            f"MLflow could not load a model named {name!r}. Give a --model-name of 1 to {NAME_LENGTH} characters that "
            "does not start with dots, and holds no /, :, @, %, \\, ?, #, tab or line break."
        )
    return Settings.checked(values)


def table_name(path: str) -> str:
    """The file's name without its folder and endings: `fleet` for `data/fleet.csv.gz`."""
    return Path(re.sub(r"\.(gz|zip)$", "", path, flags=re.IGNORECASE)).stem
