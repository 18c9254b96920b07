"""The judge: a second, read-only run that reads the change for meaning. We look up its quotations and run its tests."""

import json
import os
import posixpath
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar

from msgspec.structs import replace

from aiox_delegate import providers
from aiox_delegate.checks import scratch_copy
from aiox_delegate.checks.results import Results
from aiox_delegate.model.change import Trees
from aiox_delegate.model.config import AUTO_JUDGE, NO_JUDGE
from aiox_delegate.model.errors import RepositoryError
from aiox_delegate.model.judgement import (
    REMOVED,
    JudgeAnswer,
    JudgedCriterion,
    JudgedDefect,
    JudgedDoubt,
    JudgedTest,
    Judgement,
)
from aiox_delegate.model.review import CaseResult, CheckResult, Finding, Review
from aiox_delegate.model.rulings import fingerprint
from aiox_delegate.model.run import Run
from aiox_delegate.model.text import one_line, uncoloured
from aiox_delegate.providers import call_provider, prompts
from aiox_delegate.store import run_dir
from aiox_delegate.store.records import Record
from aiox_delegate.system import files, processes, read_input
from aiox_delegate.tree.observe import Observation
from aiox_delegate.verdict.evidence.gathered import Evidence
from aiox_delegate.verdict.evidence.outside_tests import Outcomes, OutsideTests
from aiox_delegate.verdict.evidence.trials import TrialRunner, with_contents
from aiox_delegate.verdict.items import checks
from aiox_delegate.verdict.reports import short_report
from aiox_delegate.verdict.syntax import file_roles

Quoting = TypeVar("Quoting", JudgedCriterion, JudgedDefect, JudgedDoubt)
Testing = TypeVar("Testing", JudgedCriterion, JudgedDefect)

_INLINE_DIFF_BYTES = 200_000
_WHOLE_DIFF = "aiox-change.patch"  # In the judge's copy of the tree, if the prompt cannot hold it.
_MOST_OUTPUT = 2000
_MOST_DOUBTS = 100
_MOST_TESTS = 10
_SHORTEST_QUOTE = 3
_WARNINGS = r"(?ms)^=+ warnings summary =+$.*?(?=^=|\Z)|^[^\n]*(?:\w+Warning: |npm (?i:warn) )[^\n]*\n?"
# No criterion can ask for these, least of all one that a branch has written for itself.
_BEYOND_CRITERIA = ("self-granted-scope", "disputed-scope", "conflict", "check-not-run")


def provider_for(choice: str | None, run: Run) -> str | None:
    """What a setting of `review.judge` means for this run. A custom provider may be no model at all."""
    if choice == AUTO_JUDGE:
        return run.provider if run.provider in providers.BUILT_IN else None
    return None if choice == NO_JUDGE else choice


def ask(record: Record, evidence: Evidence, seen: Observation, review: Review, provider: str) -> Judgement:
    """The judge works in a copy that holds only the reviewed files, and so meets no earlier review."""
    run, hide = evidence.run, evidence.redactor.text
    schema = read_input.load_template("judge.schema.json")
    call = call_provider.Call(provider=provider, purpose="judge", sandbox="read-only", answer_schema=schema)
    with scratch_copy.as_repository(record.store, seen.checkout.top, seen.trees[""]) as copy:
        in_copy = replace(run, root=copy.root, workdir=copy.root / run.workdir.relative_to(run.root))
        in_copy.workdir.mkdir(parents=True, exist_ok=True)
        prompt = hide(_prompt(evidence, seen, review, schema, copy.root))
        ending, report = call_provider.perform(record, in_copy, evidence.job, call, prompt)
    if ending.stop == "cancelled":
        raise processes.Cancelled
    run_dir.put(run, "judge.md", hide(report.message))
    has_answered = not report.failure and ending.stop not in ("timeout", "idle")
    answer = prompts.json_answer(report.message, JudgeAnswer) if has_answered else None
    if answer is None:
        why = hide(report.failure.message) if report.failure else "its answer is not the JSON that was asked for"
        trouble = f"the judge settled nothing: {why}; `--judge {provider}` asks it again"
        return Judgement(provider=provider, trees=seen.trees, trouble=trouble)
    with TrialRunner(Results(record, run, evidence.job, seen.checkout)) as runner:
        tests = OutsideTests(runner, evidence.job, evidence.trials.checks)
        return Verifier(evidence, seen, tests, copy.root).judgement(provider, answer, review)


def _prompt(evidence: Evidence, seen: Observation, review: Review, schema: str, root: Path) -> str:
    job, report = evidence.job, review.executor_report
    return prompts.render(
        "judge.md",
        job.templates,
        criteria=prompts.numbered((*job.criteria, *job.extra_items)),
        requirements=job.task.body or None,
        non_goals=prompts.bullets(job.task.non_goals) or None,
        root=str(root),
        files=prompts.bullets(one_line(f"{each.path} ({each.status})") for each in seen.attribution.reviewed),
        checks=prompts.bullets(map(_about_check, review.checks), "None was run, so no test of yours can be."),
        tests=prompts.bullets(_about_tests(review)) or None,
        doubts=prompts.bullets(map(_about_finding, review.doubts[:_MOST_DOUBTS])) or None,
        signs=prompts.bullets(map(_about_finding, _weaker_signs(review))) or None,
        report=prompts.fenced(report) if report.strip() else None,
        schema=prompts.fenced(json.dumps(json.loads(schema))),
        diff=_diff(evidence, seen, root),
    )


def _about_check(result: CheckResult) -> str:
    folder = f"In {result.folder}: " if result.folder else ""
    if not result.exit_code:
        return one_line(f"{folder}`{result.command}` passed")
    if result.is_excused:
        return one_line(f"{folder}`{result.command}` fails as it did before the change, and nothing new fails")
    output = re.sub(_WARNINGS, "", uncoloured(result.tail))[-_MOST_OUTPUT:]
    return f"{one_line(folder + checks.describe(result))}\n{prompts.fenced(output)}"


def _about_tests(review: Review) -> Iterator[str]:
    for criterion in review.criteria:
        for test in criterion.tests:
            standing = "is proven" if test.proven else f"is NOT proven: {test.why_not}"
            yield one_line(f"{criterion.id}: {test.id} {standing}")


def _weaker_signs(review: Review) -> list[Finding]:
    """Lines that are worth a reader's look, and that right work often holds, such as a statement that no test runs."""
    open_points = (each for each in review.findings if each.status == "open" and not each.doubt)
    return [each for each in open_points if each.item == checks.TESTS and each.line][:_MOST_DOUBTS]


def _about_finding(finding: Finding) -> str:
    said = one_line(f"{finding.id}: {short_report.describe(finding)}")
    return f"{said}\n{prompts.fenced(finding.detail)}" if finding.detail else said


def _diff(evidence: Evidence, seen: Observation, root: Path) -> str:
    between = (seen.checkout, seen.baseline.trees, seen.trees)
    start, is_whole = evidence.redactor.excerpt(*between, _INLINE_DIFF_BYTES)
    if is_whole:
        return prompts.fenced(start)
    whole = "".join(piece for _, piece in evidence.redactor.patch(*between))
    files.write_atomic(root / _WHOLE_DIFF, whole, 0o600)
    return f"{prompts.fenced(start)}\n\nThis is only its start. Read the rest in {root / _WHOLE_DIFF}."


class Verifier:
    """Decides which parts of an answer count, and takes the secrets out of what is kept."""

    def __init__(self, evidence: Evidence, seen: Observation, tests: OutsideTests, judges_root: Path) -> None:
        self._evidence = evidence
        self._seen = seen
        self._tests = tests
        self._tests_left = _MOST_TESTS
        self._judges_root = judges_root
        self._changed = {delta.path for delta in seen.attribution.reviewed}

    def judgement(self, provider: str, answer: JudgeAnswer, review: Review) -> Judgement:
        """`review` is the one that the judge was shown, and so gives the doubts' ids their meaning."""
        unfounded = {each.id for each in answer.criteria if self._line_of(each) is None}
        criteria = [self._tried(each) if each.met is False else replace(each, test=None) for each in answer.criteria]
        checked = JudgeAnswer(
            criteria=tuple(map(self._with_full_path, criteria)),
            files=tuple(replace(each, path=self._from_root(each.path)) for each in answer.files),
            defects=tuple(self._located(self._tried(each)) for each in answer.defects),
            unasked=tuple(self._located(replace(each, test=None)) for each in answer.unasked),
            false_claims=answer.false_claims,
        )
        required, confirmed = self._opinions_on_doubts(answer, review)
        judgement = Judgement(
            provider=provider,
            trees=self._seen.trees,
            answer=checked,
            verified=tuple(each.id for each in answer.criteria if each.id not in unfounded),
            required=required | self._signs_passed(checked, review),
            confirmed=confirmed,
        )
        return self._evidence.redactor.within(judgement)

    def _opinions_on_doubts(self, answer: JudgeAnswer, review: Review) -> tuple[dict[str, str], dict[str, str]]:
        """Why a criterion asks for each doubt that it settles, and why each that it confirms is a fault."""
        doubts = {finding.id: finding for finding in review.doubts if finding.rule not in _BEYOND_CRITERIA}
        criteria = {each.id for each in self._evidence.job.criteria}
        required, confirmed = {}, {}
        for name, doubt in doubts.items():
            opinions = [each for each in answer.doubts if each.id == name]
            if not opinions or not all(map(self._quotes_the_change, opinions)):
                continue
            last = opinions[-1]
            if all(each.confirmed for each in opinions):
                confirmed[fingerprint(doubt)] = f"The judge confirms this: {last.reason}"
            elif all(each.is_tied_to(criteria) for each in opinions):
                asking = ", ".join(last.required_by)
                required[fingerprint(doubt)] = f"The judge says that {asking} asks for this: {last.reason}"
        return required, confirmed

    def _signs_passed(self, answer: JudgeAnswer, review: Review) -> dict[str, str]:
        """The weaker signs in files that the judge has answered for, and in which it finds no fault."""
        unmet = [each for each in answer.criteria if each.met is False]
        claims: list[JudgedDefect | JudgedCriterion] = [*answer.defects, *answer.unasked, *unmet]
        faulty = {each.path for each in claims if not (each.test and each.test.outcome == "passed")}
        sound = {each.path for each in answer.files if each.required_by} - faulty
        signs = (each for each in _weaker_signs(review) if each.path in sound)
        return {fingerprint(each): "The judge was shown this, and names no fault in the file." for each in signs}

    def _quotes_the_change(self, opinion: JudgedDoubt) -> bool:
        return self._from_root(opinion.path or ".") in self._changed and self._line_of(opinion) is not None

    def _tried(self, entry: Testing) -> Testing:
        if entry.test is None or not entry.test.content.strip():
            return replace(entry, test=None)
        # The outcome is ours to fill in, whatever the answer held.
        test = JudgedTest(self._from_root(entry.test.path), entry.test.content)
        return replace(entry, test=self._with_outcome(test, is_for_a_defect=isinstance(entry, JudgedDefect)))

    def _with_outcome(self, test: JudgedTest, *, is_for_a_defect: bool) -> JudgedTest:
        is_inside = not re.search(r"(?i)(?:^|/)(?:\.\.|\.git)(?:/|$)|\0", test.path)
        if not is_inside or file_roles.role(test.path) != "test":  # It would replace the code that it is to try.
            return replace(test, output="its path is not that of a test")
        if not self._tests_left:
            return replace(test, output=f"only {_MOST_TESTS} tests are run")
        self._tests_left -= 1
        written = {test.path: test.content.encode(errors="replace")}
        try:
            outcomes = self._outcomes(self._seen.trees, written)
        except RepositoryError as error:
            return replace(test, output=error.message)
        if failed := [case for case in outcomes.failed if case.name]:
            case = failed[0]
            # An unmet criterion is expected to be unmet at the baseline too.
            is_old = is_for_a_defect and self._fails_at_baseline(case, written)
            output = case.message[-_MOST_OUTPUT:]
            return replace(test, outcome="failed", name=case.id, output=output, fails_at_baseline=is_old)
        if outcomes.passed and not outcomes.by_exit_code:
            return replace(test, outcome="passed", name=outcomes.passed[0].id)
        return replace(test, output="no check shows that it ran")

    def _fails_at_baseline(self, case: CaseResult, written: dict[str, bytes]) -> bool:
        try:
            earlier = self._outcomes(self._seen.baseline.trees, written)
        except RepositoryError:  # The failure on the change stands without this.
            return False
        return _failure(case) in map(_failure, earlier.failed)

    def _outcomes(self, trees: Trees, written: dict[str, bytes]) -> Outcomes:
        return self._tests.run("judge-test", with_contents(self._seen.checkout, trees, written.items()), written)

    def _located(self, defect: JudgedDefect) -> JudgedDefect:
        return replace(self._with_full_path(defect), line=self._line_of(defect))

    def _with_full_path(self, entry: Quoting) -> Quoting:
        return replace(entry, path=entry.path and self._from_root(entry.path))

    def _from_root(self, path: str) -> str:
        """A judge may name a file absolutely, or from the folder that it works in."""
        run = self._evidence.run
        if os.path.isabs(path):
            root = run.root if Path(path).is_relative_to(run.root) else self._judges_root
            return os.path.relpath(path, root)
        usual = posixpath.normpath(path)
        local = posixpath.normpath(run.workdir.relative_to(run.root) / path)
        return local if usual not in self._changed and local in self._changed else usual

    def _line_of(self, entry: JudgedCriterion | JudgedDefect | JudgedDoubt) -> int | None:
        """Where the quotation starts in the reviewed tree, or `REMOVED`. The story's own words are no evidence."""
        if not entry.path or "\0" in entry.path:
            return None
        path = self._from_root(entry.path)
        if path in self._evidence.job.guarded_files:
            return None
        quote = entry.quote or ""
        line = line_of_quote(quote, self._text(self._seen.trees, path))
        if line is None and path in self._changed and line_of_quote(quote, self._text(self._seen.baseline.trees, path)):
            return REMOVED
        return line

    def _text(self, trees: Trees, path: str) -> str:
        checkout = self._seen.checkout
        return (checkout.blob(path, checkout.entry(trees, path)) or b"").decode(errors="replace")


def _failure(case: CaseResult) -> tuple[str, str]:
    """Later lines of the message hold addresses, which differ from run to run."""
    return case.id, case.message.partition("\n")[0]


def line_of_quote(quote: str, text: str) -> int | None:
    """Counts from 1. The quotation may be wrapped or indented otherwise than the text, or have a patch's signs."""
    words = " ".join(text.split())
    for spelling in (quote, re.sub(r"(?m)^[+-]", "", quote)):
        wanted = " ".join(spelling.split())
        position = words.find(wanted)
        if len(wanted) < _SHORTEST_QUOTE or position < 0:
            continue
        for number, line in enumerate(text.split("\n"), 1):
            position -= sum(len(word) + 1 for word in line.split())
            if position < 0:
                return number
    return None
