"""Format 2: a zip of `manifest.json`, arrays as `.npy` and trees as XGBoost's `.ubj`. The zip checksums each of them.

In the manifest, text, numbers, booleans, null and lists stand for themselves. Any other value is one of:

    {"kind": "blend", "fields": {...}}    a part that `kinds.KINDS` lists
    {"array": "arrays/3.npy"}
    {"trees": "trees/4.ubj"}
    {"mapping": {...}}
    {"number": "inf"}                     which JSON cannot write as a number
"""

import functools
import io
import json
import math
from collections.abc import Mapping
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

import numpy as np

from missfit.models.boosting import Trees
from missfit.models.kinds import build, describe

MANIFEST = "manifest.json"


def read_array(archive: ZipFile, name: str) -> np.ndarray:
    """The array in the file `name` of `archive`. One that holds Python objects is a ValueError."""
    return np.lib.format.read_array(io.BytesIO(archive.read(name)), allow_pickle=False)


def write(parts: Mapping[str, Any], archive: ZipFile) -> None:
    """Store `parts` in `archive`, under their names. Equal parts give equal bytes."""
    names: dict[bytes, str] = {}

    def add(name: str, content: bytes) -> str:
        archive.writestr(ZipInfo(name), content, ZIP_DEFLATED, compresslevel=1)  # a bare ZipInfo has a fixed date
        return name

    def add_once(pattern: str, content: bytes) -> str:
        if content not in names:  # members of a blend often share their arrays
            names[content] = add(pattern.format(len(names)), content)
        return names[content]

    def encode_all(values: Mapping[str, Any]) -> dict[str, Any]:
        return {name: encode(value) for name, value in values.items()}

    def encode(value: Any) -> Any:
        match value:
            case np.generic():
                return encode(value.item())
            case float() if not math.isfinite(value):
                return {"number": str(value)}
            case None | str() | int() | float():
                return value
            case tuple() | list():
                return [encode(item) for item in value]
            case dict() if all(isinstance(name, str) for name in value):
                return {"mapping": encode_all(value)}
            case np.ndarray():
                stream = io.BytesIO()
                np.save(stream, value, allow_pickle=False)
                return {"array": add_once("arrays/{}.npy", stream.getvalue())}
            case Trees():
                return {"trees": add_once("trees/{}.ubj", bytes(value))}
        kind, fields = describe(value)
        return {"kind": kind, "fields": encode_all(fields)}

    add(MANIFEST, json.dumps(encode_all(parts), indent=1).encode())


def read(archive: ZipFile) -> dict[str, Any]:
    """The named parts that `write` stored. Lists come back as tuples."""
    array = functools.cache(functools.partial(read_array, archive))

    def decode_all(nodes: Mapping[str, Any]) -> dict[str, Any]:
        return {name: decode(node) for name, node in nodes.items()}

    def decode(node: Any) -> Any:
        match node:
            case list():
                return tuple(decode(item) for item in node)
            case {"number": text}:
                return float(text)
            case {"mapping": nodes}:
                return decode_all(nodes)
            case {"array": name}:
                return array(name)
            case {"trees": name}:
                return Trees(archive.read(name))
            case dict():
                return build(node["kind"], decode_all(node["fields"]))
        return node

    return decode_all(json.loads(archive.read(MANIFEST)))
