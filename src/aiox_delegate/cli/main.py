"""The two entry points and the one error boundary."""

import io
import os
import sys
from collections.abc import Callable
from typing import NoReturn

import click

from aiox_delegate.cli import exit_codes
from aiox_delegate.cli.command_table import COMMANDS, load
from aiox_delegate.cli.output import emit
from aiox_delegate.model.errors import AioxError, InputError, nearest

Chooser = Callable[[list[str]], tuple[str, str, list[str]]]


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
    names_work = any(word.startswith(("-s", "-f", "-p", "--story", "--prompt")) for word in arguments)
    if not (names_work or first.startswith("-")) and (guess := nearest(first, COMMANDS)):
        raise InputError(f"there is no command or provider {first}", f"did you mean `aiox-delegate {guess}`?")
    return "launch", "aiox-delegate", arguments


def _run(choose: Chooser) -> int:
    try:
        module, name, arguments = choose(sys.argv[1:])
        code = load(module).main(arguments, name, standalone_mode=False, help_option_names=["-h", "--help"])
        return code if isinstance(code, int) else 0
    except AioxError as error:
        return _complain(error.message, error.hint, exit_codes.exit_code(error))
    except click.ClickException as error:
        context = getattr(error, "ctx", None)
        return _complain(error.format_message(), f"see `{context.command_path if context else name} --help`", 2)
    except (click.Abort, KeyboardInterrupt):
        return _complain("interrupted", "a run goes on until `aiox-delegate cancel`", 130)
    except OSError as error:
        hint = "check free space and permissions, then run the same command again"
        return _complain(f"{error.filename or 'a file operation'}: {error.strerror or error}", hint, 4)
    except Exception as error:
        import tempfile
        import traceback

        with tempfile.NamedTemporaryFile("w", prefix="aiox-delegate-", suffix=".log", delete=False) as log:
            traceback.print_exc(file=log)
        return _complain(f"a bug in aiox-delegate: {error!r}", f"please report it, with {log.name}", 70)


def _complain(problem: str, hint: str, code: int) -> int:
    emit({"error": problem, "hint": hint}, False, sys.stderr)
    return code


def _main(choose: Chooser) -> NoReturn:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    code = _run(choose)
    try:
        sys.stdout.flush()
    finally:
        os._exit(code)  # Tearing the modules down would take as long as `status` itself.


def delegate() -> NoReturn:
    _main(_choose)


def review() -> NoReturn:
    _main(lambda arguments: ("review", "aiox-review", arguments))
