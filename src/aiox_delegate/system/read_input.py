"""Reading users' text, JSON, YAML, TOML and XML within stated limits, and the shipped templates."""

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
MAX_YAML_NODES = 1_000_000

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
        raise _too_deep(source) from error
    except ValueError as error:
        raise InputError(f"{source}: not valid JSON: {error}", "correct the JSON at that place") from error
    level: list[Any] = [[data]]
    for _ in range(MAX_DEPTH + 1):
        level = _containers_within(level)
        if not level:
            return data
    raise _too_deep(source)


def _containers_within(nodes: list[Any]) -> list[Any]:
    containers = []
    for node in nodes:
        children = node.values() if isinstance(node, dict) else node
        containers += [child for child in children if type(child) in (dict, list)]
    return containers


def load_yaml(text: str, source: str, *, typed: bool = True) -> Any:
    """With `typed` off every scalar stays text, so that `1.10` is an id and not a float."""
    import yaml

    try:
        _check_yaml_size(text, source)
        return yaml.load(text, _typed_loader() if typed else yaml.CBaseLoader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{source}{line}: not valid YAML: {error.problem}", "correct the YAML there") from error
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"{source}: not valid YAML: {error}", "correct the YAML") from error


def _typed_loader() -> Any:
    import yaml

    class Loader(yaml.CSafeLoader):
        def number_or_time(self, node: yaml.ScalarNode) -> int | str:
            """YAML 1.1 would read the time of day `7:30` as 450."""
            return node.value if ":" in node.value else self.construct_yaml_int(node)

    Loader.add_constructor("tag:yaml.org,2002:int", Loader.number_or_time)
    return Loader


def _check_yaml_size(text: str, source: str) -> None:
    """Counts nodes as if every alias were written out, without building any."""
    import yaml

    nodes = 0
    opened: list[tuple[str | None, int]] = []
    sizes: dict[str | None, int] = {}
    for event in yaml.parse(text, yaml.CBaseLoader):
        nodes += sizes.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, nodes))
            sizes[event.anchor] = MAX_YAML_NODES  # An alias inside its own anchor never ends.
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = opened.pop()
            sizes[anchor] = nodes - start
        if len(opened) > MAX_DEPTH:
            raise _too_deep(source)
        if nodes > MAX_YAML_NODES:
            raise InputError(f"{source} expands to over {MAX_YAML_NODES:,} YAML nodes", "remove the nested aliases")


def _too_deep(source: str) -> InputError:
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
