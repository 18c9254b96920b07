"""Deciding at a terminal: after each review of `--mode interactive`, and on any run with `aiox-review -i`."""

import shlex
from collections.abc import Callable

import click
from msgspec.structs import replace

from aiox_delegate.api import iterate_run, launch_run, show_change, verbs
from aiox_delegate.attempt import follow_run
from aiox_delegate.attempt.reserve_run import Launched
from aiox_delegate.cli import diff_view, exit_codes, following, terminal
from aiox_delegate.cli.walk import Answers, Walk, choose
from aiox_delegate.decide import accept, reject
from aiox_delegate.model.errors import AioxError, RepositoryError
from aiox_delegate.model.job import Options
from aiox_delegate.model.text import one_line
from aiox_delegate.store.records import Record
from aiox_delegate.verdict.assess import Ruling
from aiox_delegate.verdict.review_run import Reviewed


def session(options: Options, planned: Launched) -> int:
    _show_plan(planned)
    if not click.confirm("\nLaunch?", default=True):
        return 0
    record = _followed(launch_run.delegate(replace(options, foreground=True)))
    return decide(record, verbs.review(record))


def decide(record: Record, reviewed: Reviewed) -> int:
    """Goes on through further attempts until the person decides or leaves. It gives the exit code."""
    while True:
        terminal.show_review(reviewed)
        outcome = Menu(record.store.record(reviewed.run.name), reviewed).run()
        if isinstance(outcome, int):
            return outcome
        record, reviewed = outcome, verbs.review(outcome)


def _show_plan(planned: Launched) -> None:
    task = planned.job.task
    terminal.section("Criteria", [[each.id, each.text] for each in planned.job.criteria])
    scope: list[terminal.Cells] = [["allowed", entry] for entry in task.allowed]
    scope += [["forbidden", entry] for entry in (*task.forbidden, *task.forbidden_prose)]
    terminal.section("Scope", scope)
    terminal.section("Checks", [[check.command] for check in planned.job.checks])
    terminal.section("Command", [[shlex.join(planned.turn.argv)]])
    following.warn(planned.warnings)


def _followed(launched: Launched) -> Record:
    return follow_run.find(following.in_foreground(launched.run))


class Menu:
    """The choices after one review. An action gives an exit code, a record to review next, or None to ask again."""

    def __init__(self, record: Record, reviewed: Reviewed) -> None:
        self._record = record
        self._run, self._review = reviewed.run, reviewed.review
        self._answers = Answers()

    def run(self) -> int | Record:
        if self._run.decision:
            return self._quit()
        actions: dict[str, Callable[[], int | Record | None]] = {
            "walk through": self._walk,
            "diff": self._diff,
            "accept": self._accept,
            "iterate": self._iterate,
            "roll back": self._roll_back,
            "reject": self._reject,
            "quit": self._quit,
        }
        while True:
            try:
                outcome = actions[choose("", *self._choices())]()
            except AioxError as error:
                click.echo(one_line(f"{error.message}: {error.hint}"), err=True)
                outcome = self._record if self._has_changed() else None
            if outcome is not None:
                return outcome

    def _choices(self) -> list[str]:
        choices = ["[w]alk through"] if self._answers.unsettled(self._review) else []
        choices += ["[d]iff", "[a]ccept", "[i]terate"]
        if self._run.kind == "task":
            choices.append("roll [b]ack")
        return [*choices, "[r]eject", "[q]uit"]

    def _has_changed(self) -> bool:
        """What the person said of one change does not hold for another."""
        return bool(self._review.trees) and show_change.current(self._record).new != self._review.trees

    def _walk(self) -> None:
        change = show_change.reviewed(self._record, self._review) if self._review.trees else None
        Walk(self._review, change, self._answers).run()
        left = self._answers.unsettled(self._review)
        click.echo()
        click.echo(one_line(f"Still open: {', '.join(left)}.") if left else "Nothing is left open.")

    def _diff(self) -> None:
        diff_view.page(show_change.reviewed(self._record, self._review))

    def _accept(self) -> int | None:
        if self._review.verdict == "needs-review" and not self._is_settled():
            return None
        ruling = Ruling(attest=self._answers.attested, without=self._review.left_out)
        can_commit = self._review.verdict != "fail" and bool(self._review.trees)
        make_commit = can_commit and click.confirm("Commit it?", default=False)
        message = None
        if make_commit:
            message = click.prompt("Message (Enter takes it from the task)", "", show_default=False).strip() or None
        if self._has_changed():
            raise RepositoryError("the change was edited while you read it", "read it again")
        terminal.show_review(accept.accept(self._record, ruling, make_commit=make_commit, message=message))
        return 0

    def _is_settled(self) -> bool:
        """A doubt, or a point that the person objected to, is settled only by a yes to that very point."""
        needs_own_answer = {*(finding.id for finding in self._review.doubts), *self._answers.objections}
        left = self._answers.unsettled(self._review)
        if needs_own_answer.intersection(left):
            self._walk()
            return not self._answers.unsettled(self._review)
        if left and not click.confirm(one_line(f"Have you read the diff, and do you attest {', '.join(left)}?")):
            return False
        self._answers.attested += left
        return True

    def _iterate(self, from_attempt: int | None = None) -> Record:
        only = self._tasks_to_redo() if self._run.kind == "batch" else []
        objections = list(self._answers.objections.values())
        terminal.section("The next attempt is told", [[each.replace("\n", " - ")] for each in objections])
        advice = click.prompt("Guidance", "", show_default=False)
        guidance = "\n\n".join(filter(None, (*objections, advice)))
        launched = iterate_run.iterate(self._record, guidance, from_attempt=from_attempt, only=only, foreground=True)
        return _followed(launched)

    def _tasks_to_redo(self) -> list[str]:
        objected_to = self._answers.tasks_objected_to(self._review)
        usual = ", ".join(objected_to) or "the blocked and failing"
        typed: str = click.prompt(one_line(f"Which tasks (Enter takes {usual})"), "", show_default=False)
        return typed.replace(",", " ").split() or objected_to

    def _roll_back(self) -> Record:
        latest = self._run.attempt
        return self._iterate(click.prompt("To which attempt (0 is none)", latest - 1, type=click.IntRange(0, latest)))

    def _reject(self) -> int:
        terminal.show_review(reject.reject(self._record))
        return 0

    def _quit(self) -> int:
        return exit_codes.BY_VERDICT[self._review.verdict]
