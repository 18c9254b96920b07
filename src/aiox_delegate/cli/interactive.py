"""Deciding at a terminal: after each review of `--mode interactive`, and on any run with `aiox-review -i`."""

import re
import shlex
from collections.abc import Callable, Iterator

import click
from msgspec import Struct
from msgspec.structs import replace
from rich.text import Text

from aiox_delegate.api import accept, continue_run, launch_run, reject_run, reviews, show_change
from aiox_delegate.api.show_change import ShownChange
from aiox_delegate.cli import diff_view, following, output, terminal
from aiox_delegate.cli.output import console
from aiox_delegate.model.errors import AioxError, RepositoryError
from aiox_delegate.model.job import Launched, Options
from aiox_delegate.model.review import CriterionResult, Finding, Item, Review
from aiox_delegate.model.text import one_line
from aiox_delegate.run import follow_run
from aiox_delegate.store.records import Record
from aiox_delegate.verdict.assess import Ruling
from aiox_delegate.verdict.reports import short_report
from aiox_delegate.verdict.review_run import Reviewed

_MOST_FILES = 3
_MOST_LINES = 20


def session(options: Options, planned: Launched) -> int:
    _show_plan(planned)
    if not click.confirm("\nLaunch?", default=True):
        return 0
    record = _followed(launch_run.delegate(replace(options, foreground=True)))
    return decide(record, reviews.review(record))


def decide(record: Record, reviewed: Reviewed) -> int:
    """Goes on through further attempts until the person decides or leaves. It gives the exit code."""
    while True:
        terminal.show_review(reviewed)
        outcome = Menu(record.store.record(reviewed.run.name), reviewed).run()
        if isinstance(outcome, int):
            return outcome
        record, reviewed = outcome, reviews.review(outcome)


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
                outcome = actions[_choose("", *self._choices())]()
            except AioxError as error:
                click.echo(one_line(f"{error.message}: {error.hint}"), err=True)
                outcome = self._record if self._has_changed() else None
            if outcome is not None:
                return outcome

    def _choices(self) -> list[str]:
        choices = ["[w]alk through"] if self._answers.unsettled(self._review) else []
        choices += ["[d]iff", "[a]ccept", "[i]terate"]
        if self._run.has_executor:
            choices.append("roll [b]ack")
        return [*choices, "[r]eject", "[q]uit"]

    def _has_changed(self) -> bool:
        """What the person said of one change does not hold for another."""
        return bool(self._review.trees) and show_change.current(self._record).new != self._review.trees

    def _walk(self) -> None:
        change = show_change.reviewed_change(self._record, self._review) if self._review.trees else None
        Walk(self._review, change, self._answers).run()
        left = self._answers.unsettled(self._review)
        click.echo()
        click.echo(one_line(f"Still open: {', '.join(left)}.") if left else "Nothing is left open.")

    def _diff(self) -> None:
        diff_view.page(show_change.reviewed_change(self._record, self._review))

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
        only = self._tasks_to_redo() if self._run.is_batch else []
        objections = list(self._answers.objections.values())
        terminal.section("The next attempt is told", [[each.replace("\n", " - ")] for each in objections])
        advice = click.prompt("Guidance", "", show_default=False)
        guidance = "\n\n".join(filter(None, (*objections, advice)))
        launched = continue_run.iterate(self._record, guidance, from_attempt=from_attempt, only=only, foreground=True)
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
        terminal.show_review(reject_run.reject(self._record))
        return 0

    def _quit(self) -> int:
        return output.BY_VERDICT[self._review.verdict]


class Answers(Struct):
    """What the person has said so far. Nothing is recorded until they accept or iterate."""

    attested: list[str] = []
    objections: dict[str, str] = {}  # By id, as guidance for the next attempt.

    def unsettled(self, review: Review) -> list[str]:
        return [name for name in review.to_settle if name not in self.attested]

    def tasks_objected_to(self, review: Review) -> list[str]:
        """In a batch, a criterion's id starts with its task's."""
        tasks = [finding.task for finding in review.doubts if finding.id in self.objections]
        tasks += [each.id.rpartition("/")[0] for each in review.criteria if each.id in self.objections]
        open_findings = (finding for finding in review.findings if finding.status == "open" and not finding.doubt)
        tasks += [finding.task for finding in open_findings if finding.item in self.objections]
        return list(dict.fromkeys(filter(None, tasks)))


def _choose(question: str, *choices: str) -> str:
    """Each choice marks its key with brackets, as in `[y]es`. It is given back without them."""
    by_answer: dict[str, str] = {}
    for choice in choices:
        word = re.sub(r"[\[\]]", "", choice)
        by_answer |= {word: word, word.replace(" ", ""): word, choice.partition("[")[2][0]: word}
    listed = f"{', '.join(choices[:-1])} or {choices[-1]}"
    while True:
        typed = click.prompt(f"\n{question} {listed}" if question else f"\n{listed}").strip().lower()
        if typed in by_answer:
            return by_answer[typed]


class Walk:
    def __init__(self, review: Review, change: ShownChange | None, answers: Answers) -> None:
        self._review = review
        self._change = change  # This is None for a run outside git.
        self._answers = answers

    def run(self) -> None:
        names = self._answers.unsettled(self._review)
        for number, name in enumerate(names, 1):
            console().print()
            console().rule(Text(one_line(f"{number} of {len(names)}: {name}")), align="left")
            if not self._ask(name, *self._show(name)):
                return

    def _show(self, name: str) -> tuple[str, str]:
        """Prints the point with its evidence. It gives the question, and the point in words for the executor."""
        for finding in self._review.doubts:
            if finding.id == name:
                self._show_finding(finding)
                return "Is this what the task asked for?", short_report.describe(finding)
        for criterion in self._review.criteria:
            if criterion.id == name:
                self._show_criterion(criterion)
                return "Is it met?", f"{name} is not met: {criterion.text}"
        item = next(item for item in self._review.checklist if item.id == name)
        question = self._show_item(item)
        return question, f"{name}: {item.evidence}"

    def _ask(self, name: str, question: str, point: str) -> bool:
        """Whether to go on."""
        while (choice := _choose(question, "[y]es", "[n]o", "[s]kip", "[d]iff", "[m]enu")) == "diff":
            if self._change:
                diff_view.page(self._change)
        if choice == "yes":
            self._answers.attested.append(name)
            self._answers.objections.pop(name, None)
        elif choice == "no":
            why = click.prompt("What is wrong? The next attempt is told", "", show_default=False)
            self._answers.objections[name] = f"{point}\n{why}".strip()
        return choice != "menu"

    def _show_finding(self, finding: Finding) -> None:
        console().print(one_line(short_report.describe(finding)))
        if finding.detail:
            terminal.quotation(finding.detail.split("\n")[:_MOST_LINES])
        if finding.path:
            self._show_code(finding.path, finding.line)

    def _show_criterion(self, criterion: CriterionResult) -> None:
        console().print(Text(one_line(criterion.text), "bold"))
        console().print(Text(one_line(criterion.evidence), "dim"))
        terminal.section("Tests", [[terminal.describe_test(test)] for test in criterion.tests])
        terminal.section("The executor says", [[line] for line in self._said_of(criterion.id)])
        paths = [claim.path for claim in self._review.claims if criterion.id in claim.criteria]
        if not paths and len(self._review.changes) <= _MOST_FILES:
            paths = [change.path for change in self._review.changes]
        for path in paths[:_MOST_FILES]:
            self._show_code(path, None)

    def _said_of(self, criterion_id: str) -> Iterator[str]:
        mention = re.compile(rf"(?<!\w){re.escape(criterion_id.rpartition('/')[2])}(?!\w)")
        return (line.strip() for line in self._review.executor_report.splitlines() if mention.search(line))

    def _show_item(self, item: Item) -> str:
        findings = [each for each in self._review.findings if each.item == item.id and each.status == "open"]
        plain = [finding for finding in findings if not finding.doubt]
        if not plain:
            console().print(one_line(item.evidence))
        for finding in plain[:_MOST_LINES]:
            self._show_finding(finding)
        if len(plain) > _MOST_LINES:
            console().print(f"The other {len(plain) - _MOST_LINES} findings are in review.md.")
        if item.id != "traceability":
            return "Is that in order?"
        for line in diff_view.stat(self._review.changes[:_MOST_LINES], coloured=True):
            click.echo(line)
        return "Does the task ask for every change?"

    def _show_code(self, path: str, line: int | None) -> None:
        if self._change and any(change.path == path for change in self._review.changes):
            console().print(Text(f"\n{one_line(path)}", "bold"))
            for row in diff_view.excerpt(self._change.only([path]), line, _MOST_LINES):
                click.echo(row)
