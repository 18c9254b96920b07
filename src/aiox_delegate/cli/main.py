"""The two entry points, and the one place where an error becomes `ERROR=`, `HINT=` and an exit code."""

import gc
import io
import os
import signal
import sys
import tempfile
import traceback
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import NoReturn

import click

from aiox_delegate.cli import output
from aiox_delegate.cli.output import emit
from aiox_delegate.model.errors import AioxError, InputError, nearest, unfit_name
from aiox_delegate.store.secrets.redactor import Redactor
from aiox_delegate.system import callers_sandbox

_OPTIONS_THAT_NAME_WORK = ("-s", "-f", "-p", "--story", "--prompt")

COMMANDS = {
    "init": "Turn delegation on in this project.",
    "status": "Show a run's status, verdict and cost.",
    "wait": "Wait for a run to end.",
    "logs": "Show what the executor did.",
    "diff": "Show a run's change, with its findings.",
    "cancel": "End a run and keep its work.",
    "list": "List this repository's runs.",
    "stats": "Compare the results of providers and models.",
    "iterate": "Have the executor try again, with your feedback.",
    "restore": "Put back what a reject, iterate or accept overwrote.",
    "resume": "Continue a blocked task.",
    "batch": "Run many tasks side by side.",
    "worker": "Do the tasks of a batch that another machine started.",
    "inspect": "Show what was understood of a story or task.",
    "new": "Write a task file for you to fill in.",
    "task": "Track a task through stages, from draft to done.",
    "doctor": "Check git, the configuration, providers and sandboxes.",
    "gc": "Free the space of accepted and rejected runs.",
    "mcp": "Serve these commands to an agent, as an MCP server.",
}

# The module of each command that shares one. Any other command has the module of its own name.
_MODULES = {
    **dict.fromkeys(("status", "wait", "logs", "list", "stats"), "follow"),
    **dict.fromkeys(("iterate", "resume", "cancel", "restore"), "continuing"),
    **dict.fromkeys(("init", "doctor", "gc"), "upkeep"),
    **dict.fromkeys(("inspect", "new"), "task_files"),
}

# From the command line: the command, the name to show, and its arguments.
Chooser = Callable[[list[str]], tuple[str, str, list[str]]]


def delegate() -> NoReturn:
    _main(_choose)


def review() -> NoReturn:
    _main(lambda arguments: ("review", "aiox-review", arguments))


def _main(choose: Chooser) -> NoReturn:
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # See `hear_exit_codes`. The MCP server works in other threads.
    gc.set_threshold(50_000)  # By default, the collector would run hundreds of times while the modules load.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    code = _run_command(choose)
    try:
        sys.stdout.flush()
    finally:
        os._exit(code)  # Tearing the modules down would take as long as `status` itself.


def _choose(arguments: list[str]) -> tuple[str, str, list[str]]:
    """What does not start with a command's name is a launch."""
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


def _names_work(arguments: list[str]) -> bool:
    return any(word.startswith(_OPTIONS_THAT_NAME_WORK) for word in arguments)


def load_command(name: str) -> click.Command:
    """Only the module of the command that runs is imported."""
    command: click.Command = import_module(f"aiox_delegate.cli.commands.{_MODULES.get(name, name)}").BY_NAME[name]
    return command


def _run_command(choose: Chooser) -> int:
    """Runs the chosen command, and gives its exit code."""
    try:
        command, name, arguments = choose(sys.argv[1:])
        code = load_command(command).main(arguments, name, standalone_mode=False, help_option_names=["-h", "--help"])
        return code if isinstance(code, int) else 0
    except AioxError as error:
        return _complain(error.message, error.hint, output.exit_code(error))
    except UnicodeEncodeError as error:
        unfit = unfit_name(error)
        return _complain(unfit.message, unfit.hint, output.exit_code(unfit))
    except click.ClickException as error:
        context = getattr(error, "ctx", None)
        return _complain(error.format_message(), f"see `{context.command_path if context else name} --help`", 2)
    except (click.Abort, KeyboardInterrupt):
        return _complain("interrupted", "a run goes on until `aiox-delegate cancel`", 130)
    except OSError as error:
        problem = f"{error.filename or 'a file operation'}: {error.strerror or error}"
        with suppress(OSError):  # The current folder may be gone.
            if agent := callers_sandbox.sandboxed_by(Path.cwd()):
                refusal = callers_sandbox.InSandboxError(agent, f"and failed on {problem}")
                return _complain(refusal.message, refusal.hint, 4)
        return _complain(problem, "check free space and permissions, then run the same command again", 4)
    except Exception as error:
        with tempfile.NamedTemporaryFile("w", prefix="aiox-delegate-", suffix=".log", delete=False) as log:
            traceback.print_exc(file=log)
        return _complain(f"a bug in aiox-delegate: {error!r}", f"please report it, with {log.name}", 70)


def _complain(problem: str, hint: str, code: int) -> int:
    emit(Redactor.here().within({"error": problem, "hint": hint}), False, sys.stderr)
    return code
