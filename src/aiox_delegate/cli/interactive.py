"""`--mode interactive`: the plan before the launch, and a choice after each review."""

import shlex

import click
from msgspec.structs import replace

from aiox_delegate.cli import exits, following, layout
from aiox_delegate.cli.output import console
from aiox_delegate.model.errors import AioxError
from aiox_delegate.model.job import Options
from aiox_delegate.model.text import one_line, printable
from aiox_delegate.system.store import Record
from aiox_delegate.workflows import runs
from aiox_delegate.workflows.attempts import iterate
from aiox_delegate.workflows.decisions import accept, reject
from aiox_delegate.workflows.launching import launch
from aiox_delegate.workflows.reviewing import review, showing

_CHOICES = {"d": "diff", "a": "accept", "i": "iterate", "b": "roll back", "r": "reject", "q": "quit"}
_DIFF_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


def session(options: Options, planned: launch.Launched) -> int:
    job = planned.job
    layout.section("Criteria", [[each.id, each.text] for each in job.criteria])
    scope = {"allowed": job.task.allowed, "forbidden": (*job.task.forbidden, *job.task.forbidden_prose)}
    layout.section("Scope", [[kind, entry] for kind, entries in scope.items() for entry in entries])
    layout.section("Checks", [[check.command] for check in job.checks])
    layout.section("Command", [[shlex.join(planned.turn.argv)]])
    following.warn(planned.warnings)
    if not click.confirm("\nLaunch?", default=True):
        return 0
    started: launch.Launched | int = launch.delegate(replace(options, foreground=True))
    while not isinstance(started, int):
        started = _checkpoint(runs.find(following.in_foreground(started.run)))
    return started


def _checkpoint(record: Record) -> launch.Launched | int:
    reviewed = review.review(record)
    layout.show_review(reviewed)
    while True:
        typed = click.prompt("\n[d]iff, [a]ccept, [i]terate, roll [b]ack, [r]eject or [q]uit").strip().lower()
        choice = _CHOICES.get(typed, "roll back" if typed == "rollback" else typed)
        try:
            if choice == "quit":
                return exits.BY_VERDICT[reviewed.review.verdict]
            if choice == "diff":
                _show_diff(record)
            elif choice in ("iterate", "roll back"):
                latest = reviewed.run.attempt
                back = (
                    click.prompt("To which attempt (0 is none)", latest - 1, type=click.IntRange(0, latest))
                    if choice != "iterate"
                    else None
                )
                advice = click.prompt("Guidance", "", show_default=False)
                return iterate.iterate(record, advice, from_attempt=back, foreground=True)
            elif choice in ("accept", "reject") and (decided := _decide(record, reviewed, choice)):
                layout.show_review(decided)
                return 0
        except AioxError as error:
            click.echo(one_line(f"{error.message}: {error.hint}"), err=True)


def _decide(record: Record, reviewed: review.Reviewed, choice: str) -> review.Reviewed | None:
    if choice == "reject":
        return reject.reject(record)
    left = ", ".join(reviewed.review.ids("open"))
    if reviewed.review.verdict == "needs-review" and not click.confirm(
        f"Have you read the diff, and do you attest {left}?"
    ):
        return None
    return accept.accept(record, review.Ruling(attest=["all"]))


def _show_diff(record: Record) -> None:
    lines = (line for _, text in showing.diff(record) for line in printable(text).splitlines())
    for line in lines:
        console().print(line, style=_DIFF_COLOURS.get(line[:1]), soft_wrap=True)
