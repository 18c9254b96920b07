"""The options that describe work. Each is named as its field of `Options`."""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, get_args

import click
from msgspec.structs import replace

from aiox_delegate.cli.arguments import FILE, FOLDER
from aiox_delegate.model.errors import InputError
from aiox_delegate.model.execution import Sandbox
from aiox_delegate.model.job import Options
from aiox_delegate.text import read_input

F = TypeVar("F", bound=Callable[..., Any])


def _all(*decorators: Callable[[Any], Any]) -> Callable[[F], F]:
    def apply(function: F) -> F:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply


def _once(context: click.Context, option: click.Parameter, values: tuple[Any, ...]) -> Any:
    """click would keep the last of a repeated option, and drop the others without a word."""
    if len(values) > 1:
        hint = "give it once; `aiox-delegate batch A B` runs several stories"
        raise InputError(f"{option.opts[0]} is given {len(values)} times", hint)
    return values[0] if values else None


_single_option = partial(click.option, multiple=True, callback=_once)
prompt_options = _all(
    _single_option("-f", "--prompt-file", type=FILE, help="Read the prompt from a file; - is standard input."),
    _single_option("-p", "--prompt", help="The prompt itself."),
)
story_options = _all(
    _single_option("-s", "--story", type=click.Path(path_type=Path), help="A story or task file, or a plan's folder."),
    _single_option("--story-id", metavar="ID", help="Pick a task from a list, or find a story by its id."),
)
contract_options = _all(
    click.option("--criterion", "criteria", multiple=True, help="An acceptance criterion. Repeatable."),
    click.option("--allow", multiple=True, metavar="PATTERN", help="A path that may change. Repeatable."),
    click.option("--forbid", multiple=True, metavar="PATTERN", help="A path that may not. Repeatable."),
    click.option("--non-goal", "non_goals", multiple=True, help="Something not to do. Repeatable."),
    click.option("--check", "checks", multiple=True, metavar="COMMAND", help="A command that must pass. Repeatable."),
    click.option("-d", "--workdir", type=FOLDER, help="The working directory, if not the current one."),
)
attempts_option = click.option(
    "--attempts", type=click.IntRange(1), metavar="N", help="Feed failures back, up to N attempts."
)
model_option = click.option("-m", "--model", help="The provider's model.")
effort_option = click.option("--effort", metavar="LEVEL", help="The model's reasoning effort, such as low or high.")
cap_options = _all(
    click.option("--max-cost", metavar="USD", help="A cap on the cost of all attempts, judges and tasks together."),
    click.option("--max-tokens", metavar="N", help="The same for tokens: a number, or 500k, 2M."),
    click.option("--deadline", metavar="TIME", help="Stop all work after 8h, or at a time of day such as 07:30."),
)
foreground_option = click.option("--foreground", is_flag=True, help="Wait for the end.")
execution_options = _all(
    click.option("-t", "--task", "slug", metavar="SLUG", help="Names the run; by default the story's id."),
    model_option,
    effort_option,
    click.option("--profile", help="The provider's profile."),
    click.option("--sandbox", type=click.Choice(get_args(Sandbox)), help="The most that the executor may do."),
    click.option("--timeout", metavar="TIME", help="Seconds, or 10m, 2h. 2h unless configured; 0 is none."),
    click.option("--idle-timeout", metavar="TIME", help="End an executor that is silent for this long."),
    attempts_option,
    click.option("--plan-scope", is_flag=True, help="Let a read-only pass narrow the scope first."),
    cap_options,
    click.option("--run-dir", type=FOLDER, help="Where run directories go."),
    click.option("--allow-dirty", is_flag=True, help="Work on top of uncommitted changes."),
    click.option("--force", is_flag=True, help="Go ahead despite a story's status, role or dependencies."),
    foreground_option,
    click.option("--dry-run", is_flag=True, help="Show the plan and write nothing."),
)


def _from_stdin(prompt: str | None, prompt_file: Path | None) -> tuple[str | None, Path | None]:
    if prompt is not None and prompt_file is not None:
        raise InputError("-f and -p exclude each other", "give the text in one of them")
    if prompt_file == Path("-"):
        return read_input.decode(sys.stdin.buffer.read(read_input.MAX_BYTES + 1), "standard input"), None
    return prompt, prompt_file


def to_options(values: dict[str, Any]) -> Options:
    prompt, prompt_file = _from_stdin(values.get("prompt"), values.get("prompt_file"))
    return replace(Options(**values), prompt=prompt, prompt_file=prompt_file)


def guidance(prompt: str | None, prompt_file: Path | None) -> str:
    prompt, prompt_file = _from_stdin(prompt, prompt_file)
    return read_input.read_text(prompt_file) if prompt_file else prompt or ""
