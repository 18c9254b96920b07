"""The two entry points."""

import io
import os
import signal
import sys
from typing import TYPE_CHECKING, NoReturn

from aiox_delegate.cli.command_table import COMMANDS
from aiox_delegate.model.errors import InputError, nearest

if TYPE_CHECKING:
    from aiox_delegate.cli.error_boundary import Chooser

_OPTIONS_THAT_NAME_WORK = ("-s", "-f", "-p", "--story", "--prompt")


def _names_work(arguments: list[str]) -> bool:
    return any(word.startswith(_OPTIONS_THAT_NAME_WORK) for word in arguments)


def _choose(arguments: list[str]) -> tuple[str, str, list[str]]:
    """The module, the name to show and the arguments. What does not start with a command's name is a launch."""
    first = arguments[0] if arguments else "-"
    if "_AIOX_DELEGATE_COMPLETE" in os.environ:
        return "completion", "aiox-delegate", arguments
    if first in COMMANDS:
        return first, f"aiox-delegate {first}", arguments[1:]
    if first == "help":
        return _choose([*arguments[1:2], "--help"])
    if first in ("review", "accept", "reject"):
        raise InputError(f"there is no command or provider {first}", "use `aiox-review RUN`, with --accept or --reject")
    if not (_names_work(arguments) or first.startswith("-")) and (guess := nearest(first, COMMANDS)):
        raise InputError(f"there is no command or provider {first}", f"did you mean `aiox-delegate {guess}`?")
    return "launch", "aiox-delegate", arguments


def _main(choose: "Chooser") -> NoReturn:
    from aiox_delegate.cli import error_boundary  # Start-up: the planner of a launch does not wait for click.

    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # See `hear_exit_codes`. The MCP server works in other threads.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    code = error_boundary.run(choose)
    try:
        sys.stdout.flush()
    finally:
        os._exit(code)  # Tearing the modules down would take as long as `status` itself.


def delegate() -> NoReturn:
    _main(_choose)


def review() -> NoReturn:
    _main(lambda arguments: ("review", "aiox-review", arguments))
