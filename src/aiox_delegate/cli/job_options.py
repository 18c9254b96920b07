"""The options that describe work. Each is named as its field of `Options`."""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, get_args

import click
from msgspec.structs import replace

from aiox_delegate import providers
from aiox_delegate.model.errors import AioxError, InputError
from aiox_delegate.model.execution import Sandbox
from aiox_delegate.model.job import Options
from aiox_delegate.project import load_config
from aiox_delegate.system import read_input

F = TypeVar("F", bound=Callable[..., Any])
no_worse_option = click.option(
    "--no-worse",
    multiple=True,
    metavar="COMMAND",
    help="This check already fails, so hold it only to no new failure. Repeatable.",
)
attempts_option = click.option(
    "--attempts",
    type=click.IntRange(1),
    metavar="N",
    help="Send a failed review back to the executor, for up to N attempts in all.",
)
input_option = click.option(
    "--input", "inputs", multiple=True, metavar="NAME=VALUE", help="Set an AIOX task's input. Repeatable."
)
model_option = click.option("-m", "--model", help="Use this model of the provider.")
effort_option = click.option("--effort", metavar="LEVEL", help="Set the model's reasoning effort, such as low or high.")
foreground_option = click.option(
    "--foreground", is_flag=True, help="Wait until the work ends, instead of returning at once."
)

FILE = click.Path(dir_okay=False, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)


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
    _single_option("-f", "--prompt-file", type=FILE, help="Read the prompt from this file, or with - from stdin."),
    _single_option("-p", "--prompt", help="Give the prompt as text."),
)
story_options = _all(
    _single_option("-s", "--story", type=click.Path(path_type=Path), help="Read this story, task file or plan."),
    _single_option(
        "--story-id", metavar="ID", help="Pick one task of that file. Without -s, find the story with this id."
    ),
)
contract_options = _all(
    click.option("--criterion", "criteria", multiple=True, help="Add an acceptance criterion. Repeatable."),
    click.option(
        "--allow", multiple=True, metavar="PATTERN", help="Let these paths change, such as 'src/**'. Repeatable."
    ),
    click.option(
        "--forbid",
        multiple=True,
        metavar="PATTERN",
        help="Forbid changes to these paths, even if they are allowed. Repeatable.",
    ),
    click.option(
        "--non-goal", "non_goals", multiple=True, help="Name something that the work must leave out. Repeatable."
    ),
    click.option(
        "--check", "checks", multiple=True, metavar="COMMAND", help="Add a command that must pass. Repeatable."
    ),
    no_worse_option,
    click.option("-d", "--workdir", type=FOLDER, help="Work in this folder instead of the current one."),
)
cap_options = _all(
    click.option(
        "--max-cost", metavar="USD", help="Stop when all attempts, judges and tasks together have cost this much."
    ),
    click.option("--max-tokens", metavar="N", help="Stop when they have used this many tokens, such as 500k or 2M."),
    click.option(
        "--deadline", metavar="TIME", help="Stop after a duration such as 8h, or at a time of day such as 07:30."
    ),
)
execution_options = _all(
    click.option(
        "-t", "--task", "slug", metavar="SLUG", help="Give the run this short name. The default is the story's id."
    ),
    model_option,
    effort_option,
    click.option("--profile", help="Use this profile from the provider's own settings."),
    click.option(
        "--sandbox",
        type=click.Choice(get_args(Sandbox)),
        metavar="LEVEL",
        help="Limit what the executor may do: read-only, workspace-write (the default), "
        "full-auto (which adds the network) or danger-full-access.",
    ),
    click.option(
        "--timeout",
        metavar="TIME",
        help="End an attempt after this long, such as 90s or 10m. The default is 2h, and 0 means no limit.",
    ),
    click.option("--idle-timeout", metavar="TIME", help="End an executor that is silent for this long."),
    attempts_option,
    click.option("--judge", metavar="WHO", help="Use this in place of review.judge: auto, none or PROVIDER[:MODEL]."),
    click.option(
        "--plan-scope",
        is_flag=True,
        help="First ask the provider which of the allowed paths the work needs, and allow only those.",
    ),
    click.option(
        "--plan-criteria", is_flag=True, help="If a task lists no criteria, first have the provider quote them from it."
    ),
    cap_options,
    click.option("--run-dir", type=FOLDER, help="Put each run's prompt, logs and reports under this folder."),
    click.option("--allow-dirty", is_flag=True, help="Work on top of your uncommitted changes."),
    click.option(
        "--force",
        is_flag=True,
        help="Run a story although its status, its role or an unfinished dependency says not to.",
    ),
    foreground_option,
    click.option("--dry-run", is_flag=True, help="Show what would be run, and write nothing."),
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


def complete_provider(ctx: click.Context, param: click.Parameter | None, incomplete: str) -> list[str]:
    try:
        custom = load_config.load(Path.cwd(), None).config.providers
    except AioxError:
        custom = {}
    return [name for name in (*providers.BUILT_IN, *custom) if name.startswith(incomplete)]
