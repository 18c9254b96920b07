"""Reading TOML and XML manifests."""

import tomllib
from typing import TYPE_CHECKING, Any
from xml.etree import ElementTree

from aiox_delegate.model.errors import InputError

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

Table = dict[str, Any]


def load_toml(text: str, source: str) -> Table:
    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{source}: not valid TOML: {error}", "correct the TOML at that place") from error


def load_xml(text: str, source: str) -> "Element":
    try:
        return ElementTree.fromstring(text)
    except ElementTree.ParseError as error:
        raise InputError(f"{source}: not valid XML: {error}", "correct the XML at that place") from error


def table(data: object, *keys: str) -> Table:
    """The mapping under `keys`; empty if there is none, or something else."""
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data if isinstance(data, dict) else {}
