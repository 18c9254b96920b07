"""`aiox-delegate [PROVIDER]`."""

import sys
from typing import Any, get_args

import click

from aiox_delegate.api import launch_run, run_status
from aiox_delegate.cli import following, job_options
from aiox_delegate.cli.job_options import FILE, complete_provider
from aiox_delegate.cli.main import COMMANDS
from aiox_delegate.cli.output import SectionedCommand, emit, examples, json_option
from aiox_delegate.model.errors import InputError
from aiox_delegate.model.job import Options
from aiox_delegate.model.task import Mode
from aiox_delegate.providers import BUILT_IN
from aiox_delegate.run.preconditions import NoScopeError

_HELP = f"""Hand a task to a coding agent, called the executor, and keep authority over the result.

Run `aiox-delegate init` once in your repository. Then give a story with -s or a prompt with -p. A task needs an
acceptance criterion and a path that may change. The run goes on in the background: `aiox-delegate wait last` waits
for it, and `aiox-review last` shows its review.

PROVIDER is {", ".join(BUILT_IN)} or a custom one. The default is the one that the task names, or else
the setting dev.delegate_to."""
_EPILOG = "\b\nCommands:\n" + "".join(f"  {name:8} {text}\n" for name, text in COMMANDS.items())
_EPILOG += "\nEach command has a --help of its own.\n\n" + examples(
    "aiox-delegate claude -s docs/stories/1.2.story.md --allow 'src/auth/**' --attempts 3",
    "aiox-delegate codex -t login -f prompt.md",
    "aiox-delegate -t typo -p 'Fix the typo' --criterion 'It is gone' --allow README.md --foreground",
)
_HEADINGS = {"--story": "What to do", "--workdir": "Where and how to do it", "--json": "Output"}


@click.command(cls=SectionedCommand, headings=_HEADINGS, help=_HELP, epilog=_EPILOG)
@click.argument("provider", required=False, shell_complete=complete_provider)
@job_options.story_options
@job_options.prompt_options
@job_options.input_option
@click.option("--image", "images", type=FILE, multiple=True, help="Show the executor this image. Repeatable.")
@job_options.contract_options
@click.option("--worktree", is_flag=True, help="Work in a second checkout, so that you can keep editing in yours.")
@click.option(
    "--best-of",
    metavar="N|P1,P2",
    help="Give the task to N executors, or to these providers, and keep the result that reviews best.",
)
@click.option(
    "--mode",
    type=click.Choice(get_args(Mode)),
    metavar="MODE",
    help="Run unattended (yolo, the default), ask you before and after each attempt (interactive), "
    "or let the executor ask questions before it edits (preflight).",
)
@job_options.execution_options
@click.option(
    "--skip-git-check", is_flag=True, help="Allow a folder that is not in git, or that has uncommitted changes."
)
@json_option
@click.version_option(package_name="aiox-delegate", message="%(package)s %(version)s")
def command(dry_run: bool, as_json: bool, **values: Any) -> int:
    options = job_options.to_options(values)
    try:
        return _launch(options, dry_run, as_json)
    except NoScopeError as error:
        if options.prompt is not None:
            raise  # The prompt's text would swamp the hint.
        raise error.repeating(["aiox-delegate", *sys.argv[1:]]) from error


def _launch(options: Options, dry_run: bool, as_json: bool) -> int:
    if dry_run:
        _show_plan(options, as_json)
        return 0
    at_terminal = sys.stdin.isatty() and sys.stdout.isatty() and not as_json
    if options.mode == "interactive" and not at_terminal:
        raise InputError("--mode interactive needs a terminal", "use --mode yolo or --mode preflight")
    if at_terminal and options.mode in (None, "interactive"):
        planned = launch_run.delegate(options, dry_run=True)
        if planned.job.mode == "interactive":
            from aiox_delegate.cli import interactive

            return interactive.session(options, planned)
    return following.report_launch(launch_run.delegate(options), as_json)


def _show_plan(options: Options, as_json: bool) -> None:
    planned = launch_run.delegate(options, dry_run=True)
    following.warn(planned.warnings)
    extra = {"prompt_text": planned.prompt, "warnings": planned.warnings} if as_json else {}
    emit(run_status.of_plan(planned) | extra, as_json)


BY_NAME = {"launch": command}
