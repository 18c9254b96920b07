"""Reading users' text, JSON, TOML and XML within stated limits, and the shipped templates."""

import json
import tomllib
from functools import cache
from pathlib import Path
from string import Template
from typing import Any
from xml.etree import ElementTree

from aiox_delegate.model.errors import InputError, choose_from

MAX_BYTES = 5 * 1024 * 1024
MAX_DEPTH = 100

OVERRIDES = Path(".aiox/templates")
_PACKAGE = Path(__file__).parent.parent
# A wheel carries the templates inside the package; a checkout keeps them at its top.
SHIPPED = _PACKAGE / "templates" if (_PACKAGE / "templates").is_dir() else _PACKAGE.parent.parent / "templates"

Table = dict[str, Any]


def read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}", "check the path and its permissions") from error


def decode(data: bytes, source: str) -> str:
    """UTF-8 text without its byte-order mark. Line ends stay as they are."""
    if len(data) > MAX_BYTES:
        raise InputError(f"{source} is over the limit of 5 MB", "split it, or refer to large material by its path")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{source}, line {line}: not UTF-8 text", "save the file as UTF-8") from error


def read_text(path: Path) -> str:
    return decode(read_bytes(path), str(path))


def load_json(text: str, source: str) -> Any:
    try:
        data = json.loads(text)
    except RecursionError as error:
        raise too_deep(source) from error
    except ValueError as error:
        raise InputError(f"{source}: not valid JSON: {error}", "correct the JSON at that place") from error
    level: list[Any] = [[data]]
    for _ in range(MAX_DEPTH + 1):
        level = _containers_within(level)
        if not level:
            return data
    raise too_deep(source)


def _containers_within(nodes: list[Any]) -> list[Any]:
    containers = []
    for node in nodes:
        children = node.values() if isinstance(node, dict) else node
        containers += [child for child in children if type(child) in (dict, list)]
    return containers


def too_deep(source: str) -> InputError:
    return InputError(f"{source} nests deeper than the limit of {MAX_DEPTH} levels", "flatten it")


def load_toml(text: str, source: str) -> Table:
    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{source}: not valid TOML: {error}", "correct the TOML at that place") from error


def load_xml(text: str, source: str) -> ElementTree.Element:
    try:
        return ElementTree.fromstring(text)
    except ElementTree.ParseError as error:
        raise InputError(f"{source}: not valid XML: {error}", "correct the XML at that place") from error


def toml_table(data: object, *keys: str) -> Table:
    """The mapping under `keys`; empty if there is none, or something else."""
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data if isinstance(data, dict) else {}


def load_template(name: str, project: Path | None = None) -> str:
    own = project / OVERRIDES / name if project else None
    return read_text(own) if own and own.exists() else _shipped(name)


@cache
def _shipped(name: str) -> str:
    return read_text(SHIPPED / name)


def fill_template(template: str, name: str, values: dict[str, str]) -> str:
    """Replaces each `$placeholder` once, so a user's text in `values` stays text."""
    try:
        return Template(template).substitute(values)
    except KeyError as error:
        raise InputError(f"template {name} has no ${error.args[0]}", choose_from(error.args[0], values)) from error
    except ValueError as error:
        raise InputError(f"template {name}: {error}", "write a dollar sign as $$") from error
