"""The two entry points and the one error boundary."""

import gc
import os
import sys
from collections.abc import Callable
from importlib import import_module
from typing import NoReturn

import click

from aiox_delegate.cli.exits import exit_code
from aiox_delegate.cli.output import emit
from aiox_delegate.model.errors import AioxError

# Each is `command` in the module of that name, imported only when it runs.
COMMANDS = ("inspect", "new", "task")


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return _load(cmd_name) if cmd_name in COMMANDS else None


def _load(name: str) -> click.Command:
    command: click.Command = import_module(f"aiox_delegate.cli.{name}").command
    return command


def _main(command: Callable[[], click.Command], name: str) -> NoReturn:
    gc.disable()
    try:
        code = command().main(prog_name=name, standalone_mode=False, help_option_names=["-h", "--help"]) or 0
    except AioxError as error:
        emit({"error": error.message, "hint": error.hint}, False, sys.stderr)
        code = exit_code(error)
    except click.ClickException as error:
        emit({"error": error.format_message(), "hint": f"see {name} --help"}, False, sys.stderr)
        code = 2
    sys.stdout.flush()
    os._exit(code)


def delegate() -> NoReturn:
    _main(Commands, "aiox-delegate")


def review() -> NoReturn:
    _main(lambda: _load("review"), "aiox-review")
