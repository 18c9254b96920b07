"""Asking a second, read-only run to judge the change."""

import json
import os
import re
from collections.abc import Callable, Iterator
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from aiox_delegate.model.review import JudgeAnswer, JudgedCriterion, JudgedDefect, JudgedDoubt, Judgement, Review
from aiox_delegate.model.rulings import fingerprint
from aiox_delegate.model.text import one_line
from aiox_delegate.providers import call_provider, prompts
from aiox_delegate.store import run_dir
from aiox_delegate.store.records import Record
from aiox_delegate.system import processes, read_input
from aiox_delegate.tree.observe import Observation
from aiox_delegate.verdict.evidence.gathered import Evidence
from aiox_delegate.verdict.reports import short_report

_INLINE_DIFF_BYTES = 200_000
_MOST_OUTPUT = 2000
_MOST_DOUBTS = 100

Quoting = TypeVar("Quoting", JudgedCriterion, JudgedDefect, JudgedDoubt)
_SHORTEST_QUOTE = 3
_OBJECT = re.compile(r'\{\s*"')
_MOST_FAULTS = 100
# No criterion can ask for these, least of all one that a branch has written for itself.
_BEYOND_CRITERIA = ("self-granted-scope", "disputed-scope", "conflict", "check-not-run")


def ask(record: Record, evidence: Evidence, seen: Observation, review: Review, provider: str) -> Judgement:
    run, job = evidence.run, evidence.job
    schema = read_input.load_template("judge.schema.json")
    prompt = prompts.render(
        "judge.md",
        job.templates,
        criteria=prompts.numbered((*job.criteria, *job.extra_items)),
        requirements=job.task.body or "None beyond the criteria.",
        root=str(run.root),
        files=prompts.bullets(one_line(f"{each.path} ({each.status})") for each in seen.attribution.reviewed),
        checks=prompts.bullets(_checks(review), "None was run."),
        tests=prompts.bullets(_tests(review), "None was named."),
        doubts=prompts.bullets(_doubts(review), "None."),
        report=prompts.fenced(review.executor_report),
        schema=prompts.fenced(schema),
        diff=_diff(evidence, seen),
    )
    call = call_provider.Call(provider=provider, purpose="judge", sandbox="read-only", answer_schema=schema)
    ending, report = call_provider.perform(record, run, job, call, evidence.redactor.text(prompt))
    if ending.stop == "cancelled":
        raise processes.Cancelled
    run_dir.put(run, "judge.md", evidence.redactor.text(report.message))
    hide = evidence.redactor.text
    has_answered = not report.failure and ending.stop not in ("timeout", "idle")
    answer = _parsed_answer(report.message) if has_answered else None
    if answer is None:
        why = report.failure.message if report.failure else "its answer is not the JSON that was asked for"
        return Judgement(provider=provider, trees=seen.trees, trouble=f"the judge settled nothing: {hide(why)}")
    return Verifier(evidence, seen, hide).judgement(provider, answer, review)


def _diff(evidence: Evidence, seen: Observation) -> str:
    shown, is_whole = evidence.redactor.excerpt(seen.checkout, seen.baseline.trees, seen.trees, _INLINE_DIFF_BYTES)
    if is_whole:
        return prompts.fenced(shown)
    rest = f"This is only its start. Read the rest in {evidence.run.run_dir / 'diff.patch'}."
    return f"{prompts.fenced(shown)}\n\n{rest}"


def _checks(review: Review) -> Iterator[str]:
    for result in review.checks:
        said = one_line(f"`{result.command}` exited with {result.exit_code}")
        yield f"{said}\n{prompts.fenced(result.tail[-_MOST_OUTPUT:])}" if result.exit_code else said


def _tests(review: Review) -> Iterator[str]:
    for criterion in review.criteria:
        for test in criterion.tests:
            yield one_line(f"{criterion.id}: {test.id} is {'proven' if test.proven else 'NOT proven'}")


def _doubts(review: Review) -> Iterator[str]:
    for finding in review.doubts[:_MOST_DOUBTS]:
        said = one_line(f"{finding.id}: {short_report.describe(finding)}")
        yield f"{said}\n{prompts.fenced(finding.detail)}" if finding.detail else said


# Reading a judge's answer, and looking up what it quotes.


def _parsed_answer(message: str) -> JudgeAnswer | None:
    """Models like to wrap the object in a fence or a sentence, and to correct themselves. The last one counts."""
    found = None
    position = faults = 0
    while faults < _MOST_FAULTS and (start := _OBJECT.search(message, position)):
        position = start.end()
        try:
            value, position = json.JSONDecoder().raw_decode(message, start.start())
            answer = msgspec.convert(value, JudgeAnswer)
        except (ValueError, RecursionError, msgspec.ValidationError):
            faults += 1
            continue
        if answer != JudgeAnswer():
            found = answer
    return found


class Verifier:
    """Decides which parts of an answer count. `hide` takes the secrets out of what is kept."""

    def __init__(self, evidence: Evidence, seen: Observation, hide: Callable[[str], str]) -> None:
        self._job, self._workdir, self._seen, self._hide = evidence.job, evidence.run.workdir, seen, hide
        self._changed = {delta.path for delta in seen.attribution.reviewed}

    def judgement(self, provider: str, answer: JudgeAnswer, review: Review) -> Judgement:
        """`review` is the one that the judge was shown, and so gives the doubts' ids their meaning."""
        unfounded = {each.id for each in answer.criteria if self._line_of(each) is None}
        defects = [replace(self._kept(each), line=self._line_of(each)) for each in answer.defects]
        files = [
            replace(each, path=self._from_root(each.path), reason=self._hide(each.reason or ""))
            for each in answer.files
        ]
        return Judgement(
            provider=provider,
            trees=self._seen.trees,
            answer=JudgeAnswer(tuple(map(self._kept, answer.criteria)), tuple(files), tuple(defects)),
            verified=tuple(each.id for each in answer.criteria if each.id not in unfounded),
            required=self._required_doubts(answer, review),
        )

    def _required_doubts(self, answer: JudgeAnswer, review: Review) -> dict[str, str]:
        doubts = {finding.id: finding for finding in review.doubts if finding.rule not in _BEYOND_CRITERIA}
        criteria = {each.id for each in self._job.criteria}
        refused = {each.id for each in answer.doubts if not self._ties(each, criteria)}
        required = {}
        for tie in answer.doubts:
            if tie.id in doubts and tie.id not in refused:
                why = f"The judge says that {', '.join(tie.required_by)} asks for this: {self._hide(tie.reason or '')}"
                required[fingerprint(doubts[tie.id])] = why
        return required

    def _ties(self, tie: JudgedDoubt, criteria: set[str]) -> bool:
        """A tie names criteria that exist, and quotes a file of the change."""
        if not tie.required_by or not criteria.issuperset(tie.required_by):
            return False
        return self._from_root(tie.path or ".") in self._changed and self._line_of(tie) is not None

    def _kept(self, entry: Quoting) -> Quoting:
        path = entry.path and self._from_root(entry.path)
        return replace(entry, path=path, quote=self._hide(entry.quote or ""), reason=self._hide(entry.reason or ""))

    def _from_root(self, path: str) -> str:
        """A judge may name a file absolutely, or from the folder that it works in."""
        root = self._seen.checkout.root
        usual = os.path.relpath(root / path, root)
        local = os.path.relpath(self._workdir / path, root)
        return local if usual not in self._changed and local in self._changed else usual

    def _line_of(self, entry: JudgedCriterion | JudgedDefect | JudgedDoubt) -> int | None:
        """Where the quotation starts in the reviewed tree. The story's own words are no evidence."""
        if not entry.path or "\0" in entry.path:
            return None
        path = self._from_root(entry.path)
        if path in self._job.guarded_files:
            return None
        checkout = self._seen.checkout
        content = checkout.blob(path, checkout.entry(self._seen.trees, path)) or b""
        return line_of_quote(entry.quote or "", content.decode(errors="replace"))


def line_of_quote(quote: str, text: str) -> int | None:
    """Counts from 1. The quotation may be wrapped or indented otherwise than the text."""
    wanted = " ".join(quote.split())
    position = " ".join(text.split()).find(wanted)
    if len(wanted) < _SHORTEST_QUOTE or position < 0:
        return None
    for number, line in enumerate(text.split("\n"), 1):
        position -= sum(len(word) + 1 for word in line.split())
        if position < 0:
            return number
    return None
