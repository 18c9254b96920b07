"""The shipped templates, and a project's replacements for them."""

from functools import cache
from pathlib import Path
from string import Template

from aiox_delegate.model.errors import InputError, choose_from
from aiox_delegate.text.read_input import read_text

OVERRIDES = Path(".aiox/templates")
_PACKAGE = Path(__file__).parent.parent
# A wheel carries the templates inside the package; a checkout keeps them at its top.
SHIPPED = _PACKAGE / "templates" if (_PACKAGE / "templates").is_dir() else _PACKAGE.parent.parent / "templates"


def load(name: str, project: Path | None = None) -> str:
    own = project / OVERRIDES / name if project else None
    return read_text(own) if own and own.exists() else _shipped(name)


@cache
def _shipped(name: str) -> str:
    return read_text(SHIPPED / name)


def fill(template: str, name: str, values: dict[str, str]) -> str:
    """Replaces each `$placeholder` once, so a user's text in `values` stays text."""
    try:
        return Template(template).substitute(values)
    except KeyError as error:
        raise InputError(f"template {name} has no ${error.args[0]}", choose_from(error.args[0], values)) from error
    except ValueError as error:
        raise InputError(f"template {name}: {error}", "write a dollar sign as $$") from error
