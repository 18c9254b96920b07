"""`--mode interactive`: the plan before the launch, and a choice after each review."""

import shlex

import click
from msgspec.structs import replace

from aiox_delegate.api import iterate_run, show_change, verbs
from aiox_delegate.attempt import follow_run, reserve_run, start_run
from aiox_delegate.cli import exit_codes, following, terminal
from aiox_delegate.cli.output import console
from aiox_delegate.decide import accept, reject
from aiox_delegate.model.errors import AioxError
from aiox_delegate.model.job import Options
from aiox_delegate.model.text import one_line, printable
from aiox_delegate.store.records import Record
from aiox_delegate.verdict import review_run
from aiox_delegate.verdict.assess import Ruling

_CHOICES = {"d": "diff", "a": "accept", "i": "iterate", "b": "roll back", "r": "reject", "q": "quit"}
_DIFF_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


def session(options: Options, planned: reserve_run.Launched) -> int:
    job = planned.job
    terminal.section("Criteria", [[each.id, each.text] for each in job.criteria])
    scope = {"allowed": job.task.allowed, "forbidden": (*job.task.forbidden, *job.task.forbidden_prose)}
    terminal.section("Scope", [[kind, entry] for kind, entries in scope.items() for entry in entries])
    terminal.section("Checks", [[check.command] for check in job.checks])
    terminal.section("Command", [[shlex.join(planned.turn.argv)]])
    following.warn(planned.warnings)
    if not click.confirm("\nLaunch?", default=True):
        return 0
    started: reserve_run.Launched | int = start_run.delegate(replace(options, foreground=True))
    while not isinstance(started, int):
        started = _checkpoint(follow_run.find(following.in_foreground(started.run)))
    return started


def _checkpoint(record: Record) -> reserve_run.Launched | int:
    reviewed = verbs.review(record)
    terminal.show_review(reviewed)
    while True:
        typed = click.prompt("\n[d]iff, [a]ccept, [i]terate, roll [b]ack, [r]eject or [q]uit").strip().lower()
        choice = _CHOICES.get(typed, "roll back" if typed == "rollback" else typed)
        try:
            if choice == "quit":
                return exit_codes.BY_VERDICT[reviewed.review.verdict]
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
                return iterate_run.iterate(record, advice, from_attempt=back, foreground=True)
            elif choice in ("accept", "reject") and (decided := _decide(record, reviewed, choice)):
                terminal.show_review(decided)
                return 0
        except AioxError as error:
            click.echo(one_line(f"{error.message}: {error.hint}"), err=True)


def _decide(record: Record, reviewed: review_run.Reviewed, choice: str) -> review_run.Reviewed | None:
    if choice == "reject":
        return reject.reject(record)
    left = ", ".join(reviewed.review.ids("open"))
    if reviewed.review.verdict == "needs-review" and not click.confirm(
        f"Have you read the diff, and do you attest {left}?"
    ):
        return None
    return accept.accept(record, Ruling(attest=["all"]))


def _show_diff(record: Record) -> None:
    lines = (line for _, text in show_change.diff(record) for line in printable(text).splitlines())
    for line in lines:
        console().print(line, style=_DIFF_COLOURS.get(line[:1]), soft_wrap=True)
