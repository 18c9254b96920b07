"""Where a review goes: to the caller, into the files that they ask for, and to GitHub Actions."""

import os
import sys
from pathlib import Path
from typing import Any

import click
from msgspec import Struct

from aiox_delegate.api import reviews, show_change
from aiox_delegate.cli.output import emit, for_a_person, is_github_actions
from aiox_delegate.model.errors import InputError
from aiox_delegate.model.run import Run
from aiox_delegate.run import follow_run
from aiox_delegate.store.own_writes import note_report
from aiox_delegate.store.records import Record
from aiox_delegate.verdict.reports import for_tools, short_report
from aiox_delegate.verdict.review_run import Reviewed


class Outputs(Struct, frozen=True, kw_only=True):
    as_json: bool = False
    html: bool = False
    sarif: Path | None = None
    markdown: Path | None = None

    def __post_init__(self) -> None:
        """A bad path is refused before the review, which may be long, and before any decision."""
        for option, path in (("--sarif", self.sarif), ("--markdown", self.markdown)):
            if path == Path("-"):
                problem = f"{option} takes a file, and cannot write to standard output"
                raise InputError(problem, "name a file; standard output holds the verdict")
            if path and not os.access(path if path.exists() else path.parent, os.W_OK):
                raise InputError(f"{option} {path}: cannot write there", "name a file in a folder that exists")


def show(record: Record, reviewed: Reviewed, outputs: Outputs) -> None:
    written = write_files(record, reviewed, outputs)
    run, review = reviewed.run, reviewed.review
    if outputs.as_json:
        emit(short_report.facts(run, review, reviewed.next) | written, as_json=True)
    elif for_a_person(outputs.as_json):
        _show_to_a_person(reviewed, written)
    else:
        emit(short_report.short(run, review, reviewed.next, written), as_json=False)


def at_the_end(run: Run, *, in_full: bool = False) -> dict[str, Any]:
    """What a wait adds to a run's status."""
    if run.status == "running":
        return {}
    reviewed = reviews.stored_review(follow_run.find(run))
    if reviewed is None:
        return {"verdict": None, "next": f"aiox-review {run.name}"}
    report = short_report.facts if in_full else short_report.short
    return report(reviewed.run, reviewed.review, reviewed.next)


def write_files(record: Record, reviewed: Reviewed, outputs: Outputs) -> dict[str, str | None]:
    written: dict[str, str | None] = {"html": None}
    if not (outputs.html or outputs.sarif or outputs.markdown or is_github_actions()):
        return written
    if outputs.html:
        written["html"] = str(show_change.write_html(record, reviewed))
    if outputs.sarif:
        written["sarif"] = _write(record, outputs.sarif, show_change.as_sarif(record, reviewed))
    if outputs.markdown:
        written["markdown"] = _write(record, outputs.markdown, show_change.as_markdown(record, reviewed))
    if is_github_actions():
        _tell_github(for_tools.annotations(reviewed.review), show_change.as_markdown(record, reviewed))
    return written


def _write(record: Record, path: Path, text: str) -> str:
    path.write_text(text, encoding="utf-8")
    note_report(record.store.home, path)
    return os.path.abspath(path)


def _tell_github(commands: list[str], summary: str) -> None:
    """The runner reads commands from both streams. Standard output is left to the verdict."""
    for line in commands:
        print(line, file=sys.stderr, flush=True)
    summary_file = os.environ.get("GITHUB_STEP_SUMMARY")
    if summary_file:
        with open(summary_file, "a", encoding="utf-8") as file:
            file.write(f"\n{summary}")


def _show_to_a_person(reviewed: Reviewed, written: dict[str, str | None]) -> None:
    from aiox_delegate.cli import terminal  # rich is slow to import.

    terminal.show_review(reviewed)
    for label, kind in (("Page", "html"), ("SARIF", "sarif"), ("Markdown", "markdown")):
        terminal.labelled(label, written.get(kind))
    if reviewed.run.awaits_decision:
        click.echo(f"To decide step by step: aiox-review {reviewed.run.name} -i")
