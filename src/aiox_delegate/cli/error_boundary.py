"""The one place where an error becomes `ERROR=`, `HINT=` and an exit code."""

import sys
import tempfile
import traceback
from collections.abc import Callable

import click

from aiox_delegate.cli import exit_codes
from aiox_delegate.cli.command_table import load
from aiox_delegate.cli.output import emit
from aiox_delegate.model.errors import AioxError, unfit_name

# From the command line: the command's module, the name to show, and its arguments.
Chooser = Callable[[list[str]], tuple[str, str, list[str]]]


def run(choose: Chooser) -> int:
    """Runs the chosen command, and gives its exit code."""
    try:
        module, name, arguments = choose(sys.argv[1:])
        code = load(module).main(arguments, name, standalone_mode=False, help_option_names=["-h", "--help"])
        return code if isinstance(code, int) else 0
    except AioxError as error:
        return _complain(error.message, error.hint, exit_codes.exit_code(error))
    except UnicodeEncodeError as error:
        unfit = unfit_name(error)
        return _complain(unfit.message, unfit.hint, exit_codes.exit_code(unfit))
    except click.ClickException as error:
        context = getattr(error, "ctx", None)
        return _complain(error.format_message(), f"see `{context.command_path if context else name} --help`", 2)
    except (click.Abort, KeyboardInterrupt):
        return _complain("interrupted", "a run goes on until `aiox-delegate cancel`", 130)
    except OSError as error:
        hint = "check free space and permissions, then run the same command again"
        return _complain(f"{error.filename or 'a file operation'}: {error.strerror or error}", hint, 4)
    except Exception as error:
        with tempfile.NamedTemporaryFile("w", prefix="aiox-delegate-", suffix=".log", delete=False) as log:
            traceback.print_exc(file=log)
        return _complain(f"a bug in aiox-delegate: {error!r}", f"please report it, with {log.name}", 70)


def _complain(problem: str, hint: str, code: int) -> int:
    from aiox_delegate.store.redactor import Redactor  # Start-up: `status` hides nothing unless it fails.

    emit(Redactor.here().within({"error": problem, "hint": hint}), False, sys.stderr)
    return code
