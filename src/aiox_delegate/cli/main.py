"""The two entry points and the one error boundary."""

import gc
import io
import os
import sys
from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING, NoReturn

import click

from aiox_delegate.cli import exits
from aiox_delegate.cli.output import emit
from aiox_delegate.model.errors import AioxError, InputError, nearest

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

# Each is `command` in the module of that name, imported only when it runs.
COMMANDS = {
    "init": "Turn delegation on in this project.",
    "status": "Show how a run stands.",
    "wait": "Wait for a run to end.",
    "logs": "Show what the executor did.",
    "cancel": "End a run and keep its work.",
    "list": "List this repository's runs.",
    "iterate": "Start a further attempt on top of a run.",
    "resume": "Continue a blocked task.",
    "batch": "Run many tasks in parallel worktrees.",
    "inspect": "Show what was understood of a story or task.",
    "new": "Write a task skeleton.",
    "task": "Keep staged task records and their gates.",
    "doctor": "Check git, the configuration, providers and sandboxes.",
    "gc": "Free the space of decided runs.",
    "mcp": "Serve these commands to an agent over stdio.",
}
_LAUNCH = "launch"


class Commands(click.Group):
    """Anything that does not start with a command's name is a launch."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return _load(cmd_name) if cmd_name in (*COMMANDS, _LAUNCH) else None

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if args and args[0] not in COMMANDS:
            guess = None if args[0].startswith("-") or ctx.resilient_parsing else _mistyped_command(args)
            if guess:
                raise InputError(f"no command or provider {args[0]}", f"did you mean `aiox-delegate {guess}`?")
            args = [_LAUNCH, *args]
        return super().parse_args(ctx, args or [_LAUNCH] * (not ctx.resilient_parsing))

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, rest = super().resolve_command(ctx, args)
        return ("" if name == _LAUNCH else name), command, rest

    def shell_complete(self, ctx: click.Context, incomplete: str) -> "list[CompletionItem]":
        from click.shell_completion import CompletionItem

        from aiox_delegate.cli.arguments import complete_provider

        if incomplete.startswith("-"):
            return _load(_LAUNCH).shell_complete(ctx, incomplete)
        commands = [CompletionItem(name, help=text) for name, text in COMMANDS.items() if name.startswith(incomplete)]
        return commands + [CompletionItem(name) for name in complete_provider(ctx, None, incomplete)]


def _mistyped_command(args: list[str]) -> str | None:
    if {"-s", "-f", "-p", "-t", "--story", "--story-id", "--prompt", "--prompt-file", "--task"}.intersection(args):
        return None
    return nearest(args[0], COMMANDS)


def _load(name: str) -> click.Command:
    command: click.Command = import_module(f"aiox_delegate.cli.{name}").command
    return command


def _run(command: Callable[[], click.Command], name: str) -> int:
    try:
        code = command().main(prog_name=name, standalone_mode=False, help_option_names=["-h", "--help"])
        return code if isinstance(code, int) else 0
    except AioxError as error:
        return _complain(error.message, error.hint, exits.exit_code(error))
    except click.ClickException as error:
        context = getattr(error, "ctx", None)
        return _complain(error.format_message(), f"see `{context.command_path.strip() if context else name} --help`", 2)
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


def _main(command: Callable[[], click.Command], name: str) -> NoReturn:
    # Imports make objects, not garbage, and tearing them down at exit takes as long as `status` itself.
    gc.set_threshold(200_000)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    code = _run(command, name)
    try:
        sys.stdout.flush()
    finally:
        os._exit(code)


def delegate() -> NoReturn:
    _main(lambda: Commands(invoke_without_command=True), "aiox-delegate")


def review() -> NoReturn:
    _main(lambda: _load("review"), "aiox-review")
