"""Hand a task to a coding-agent CLI and keep authority over the result.

This is the Python API, which the commands and the MCP server call too. Expected failures raise `AioxError`.
"""

from importlib.util import find_spec
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from aiox_delegate.public import *  # noqa: F403


def __getattr__(name: str) -> object:
    """The API is loaded on first use, so that a command such as `status` imports only what it needs."""
    if find_spec(f"{__name__}.{name}"):  # The import system asks for a submodule before it loads it.
        raise AttributeError(name)
    from aiox_delegate import public

    return getattr(public, name)
