"""`aiox-delegate resume`."""

from pathlib import Path

import click

from aiox_delegate.api import launch_run
from aiox_delegate.cli import following, job_options
from aiox_delegate.cli.job_options import FILE
from aiox_delegate.cli.output import examples, json_option


@click.command(epilog=examples("aiox-delegate resume", "aiox-delegate resume .ai/tasks/greet.md -p 'Use English'"))
@click.argument("task_file", type=FILE, required=False)
@job_options.prompt_options
@job_options.foreground_option
@json_option
def command(
    task_file: Path | None, prompt: str | None, prompt_file: Path | None, foreground: bool, as_json: bool
) -> int:
    """Continue a blocked task, with the answer that you give with -p or -f.

    You can leave TASK_FILE out if only one task is blocked.
    """
    launched = launch_run.resume(
        Path.cwd(), task_file, job_options.guidance(prompt, prompt_file), foreground=foreground
    )
    return following.report_launch(launched, as_json)
