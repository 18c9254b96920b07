"""Walking a person through what a review left open: each point beside its evidence, with one question."""

import re
from collections.abc import Iterator

import click
from msgspec import Struct
from rich.text import Text

from aiox_delegate.api.show_change import ShownChange
from aiox_delegate.cli import diff_view, terminal
from aiox_delegate.cli.output import console
from aiox_delegate.model.review import CriterionResult, Finding, Item, Review
from aiox_delegate.model.text import one_line
from aiox_delegate.reports import short_report

_MOST_FILES = 3
_MOST_LINES = 20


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


def choose(question: str, *choices: str) -> str:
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
        while (choice := choose(question, "[y]es", "[n]o", "[s]kip", "[d]iff", "[m]enu")) == "diff":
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
