"""Is each criterion met, and does every change trace to one? Only a command or a verified quotation says yes."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from aiox_delegate.model.job import Job, Requirement
from aiox_delegate.model.judgement import JudgedCriterion, JudgedDefect, JudgedTest, Judgement
from aiox_delegate.model.requirements import asks_for_scope, asks_that_tests_pass
from aiox_delegate.model.retry_rules import SETUP_RULES
from aiox_delegate.model.review import (
    CriterionResult,
    Finding,
    Item,
    ItemStatus,
    Outcome,
    SettledBy,
    outcome,
    undecided,
)
from aiox_delegate.model.rulings import criteria_item
from aiox_delegate.verdict.evidence.gathered import NO_GIT, Evidence
from aiox_delegate.verdict.items.checks import CHECKS, TESTS, describe, rule_of
from aiox_delegate.verdict.items.work import SCOPE

CRITERIA = "criteria"
Standing = tuple[ItemStatus, str, SettledBy | None]  # A requirement's status, the reason, and what settled it.

TRACEABILITY = "traceability"
WHOLE_TASK = "TASK"


def assess(evidence: Evidence, requirement: Requirement, items: Sequence[Outcome]) -> CriterionResult:
    """`items` are the review's other items, which may show what the criterion asks for."""
    status, why, by = _standing(evidence, requirement)
    shown = _shown_by_items(evidence, requirement.text, {each.item.id: each for each in items})
    if status == "open" and shown:
        status, why, by = "pass", shown, "command"
    tests = evidence.trials.named_tests.get(requirement.id, ())
    return CriterionResult(requirement.id, requirement.text, status, why, by, tests)


def _shown_by_items(evidence: Evidence, text: str, items: dict[str, Outcome]) -> str | None:
    if asks_for_scope(text) and SCOPE in items and items[SCOPE].item.status == "pass":
        return "the item `scope` passes"
    if not asks_that_tests_pass(text) or items[CHECKS].item.status != "pass":
        return None
    runs = [result for result in evidence.trials.checks if result.cases or result.purpose == "tests"]
    ran_any = any(result.cases or result.suite is None for result in runs)
    is_weakened = any(finding.status == "fail" or finding.doubt for finding in items[TESTS].findings)
    if ran_any and not is_weakened and not any(result.failed for result in runs):
        return f"`{runs[0].command}` passed, and no test was weakened"
    return None


def _standing(evidence: Evidence, requirement: Requirement) -> Standing:
    results = [result for result in evidence.trials.checks if result.command in requirement.commands]
    for result in results:
        if result.fails_the_change:
            return "fail", describe(result), "command"
    if any(result.failed for result in results):  # It is held only to no new failure, which proves nothing.
        requirement = replace(requirement, commands_suffice=False)
    was_run = results and not any(result.unconfinable for result in results)
    if requirement.commands and not was_run:
        return "open", "its command was not run", None
    idle = next((result for result in results if result.proves_nothing), None)
    if idle is None:
        return _standing_without_failure(evidence.trials.judgement, requirement)
    status, why = _judged(evidence.trials.judgement, requirement.id)
    if status == "fail":
        return status, why, "judge"
    return "open", f"`{idle.command}` exited with 0, but {idle.proves_nothing}, so that proves nothing", None


def _standing_without_failure(judgement: Judgement | None, requirement: Requirement) -> Standing:
    status, why = _judged(judgement, requirement.id)
    # A judge cannot run the command, so it overrules a passing one only with a line or a failing test to show.
    has_line = judgement is not None and requirement.id in judgement.verified
    is_refuted = status == "fail" and (has_line or _failing_test(judgement, requirement.id))
    if requirement.commands_suffice and not is_refuted:
        commands = ", ".join(f"`{command}`" for command in requirement.commands)
        return "pass", f"{commands} passed", "command"
    if status == "open":
        return status, why, None
    return status, why, "judge"


def _judged(judgement: Judgement | None, name: str) -> tuple[ItemStatus, str]:
    if judgement is None:
        return "open", "no command or judge settles it, so it is left to you"
    answers = [each for each in judgement.answer.criteria if each.id == name]
    opinions = {answer.met for answer in answers}
    if opinions not in ({True}, {False}):  # The judge gave no answer, was unsure, or contradicted itself.
        return "open", judgement.trouble or "the judge could not tell"
    return _by_answer(answers[0], verified=name in judgement.verified)


def _by_answer(answer: JudgedCriterion, *, verified: bool) -> tuple[ItemStatus, str]:
    if answer.test and answer.test.outcome == "failed":
        return "fail", f"the judge says no, and its test {answer.test.name} fails: {answer.reason}"
    if answer.test and answer.test.outcome == "passed":
        return "open", f"the judge says no, but its test {answer.test.name} passes: {answer.reason}"
    if answer.met and verified:
        return "pass", f"the judge quotes {answer.path}: {answer.reason}"
    if not answer.met and (verified or not answer.quote):  # Missing work has no line to quote.
        return "fail", f"the judge says no: {answer.reason}"
    return "open", f"the judge's quotation is not in {answer.path or 'any file'}"


def judge_criteria(evidence: Evidence, results: Sequence[CriterionResult]) -> Outcome:
    findings = []
    for requirement, result in zip(evidence.job.criteria, results, strict=True):
        if result.status == "fail":
            rule = _machines_fault(evidence, requirement) or "criterion-not-met"
            detail = _shown_by(_failing_test(evidence.trials.judgement, result.id))
            message = f"{result.id}: {result.evidence}"
            findings.append(Finding(CRITERIA, None, message, detail=detail, rule=rule, criterion=result.id))
    return Outcome(criteria_item(results), tuple(findings))


def _failing_test(judgement: Judgement | None, name: str) -> JudgedTest | None:
    answers = judgement.answer.criteria if judgement else ()
    return next(
        (each.test for each in answers if each.id == name and each.test and each.test.outcome == "failed"), None
    )


def _shown_by(test: JudgedTest | None) -> str:
    """The next attempt gets the whole test."""
    if test is None:
        return ""
    return f"{test.output.strip()}\n\nThe judge's {test.path}, which is not in the tree:\n{test.content}".strip()


def _machines_fault(evidence: Evidence, requirement: Requirement) -> str | None:
    """The rule of a failed command that no executor can mend."""
    rules = [rule_of(each) for each in evidence.trials.checks if each.failed and each.command in requirement.commands]
    return rules[0] if rules and rules[0] in SETUP_RULES else None


def judge_extra(evidence: Evidence, requirement: Requirement) -> Outcome:
    status, why, by = _standing(evidence, requirement)
    item = Item(requirement.id, status, f"{requirement.text}: {why}", by)
    if status != "fail":
        return Outcome(item)
    tails = (each.tail for each in evidence.trials.checks if each.exit_code and each.command in requirement.commands)
    rule = _machines_fault(evidence, requirement) or "item-not-met"
    detail = next(tails, "") or _shown_by(_failing_test(evidence.trials.judgement, requirement.id))
    failed = [each.command for each in evidence.trials.checks if each.fails_the_change]
    command = next((each for each in failed if each in requirement.commands), None)
    finding = Finding(requirement.id, None, why, rule=rule, detail=detail, command=command)
    return Outcome(item, (finding,))


# Does every change trace to a requirement, and does the judge find no defect?


def judge_traceability(evidence: Evidence) -> Outcome:
    judgement = evidence.trials.judgement
    if evidence.seen is None:
        return undecided(TRACEABILITY, NO_GIT)
    if judgement is None:
        return undecided(
            TRACEABILITY,
            f"no judge was asked: {evidence.held_back}"
            if evidence.held_back
            else "no judge was asked, so confirm that the task asks for every change",
        )
    if judgement.trouble:
        return undecided(TRACEABILITY, judgement.trouble)
    findings = [
        *filter(None, map(_defect, judgement.answer.defects)),
        *_unasked(evidence, judgement),
        *_untraced(evidence, judgement),
        *_false_claims(evidence, judgement),
    ]
    if _misquotes(evidence.job, judgement):
        message = "the judge's answer holds a quotation that is not in the reviewed files"
        findings.append(Finding(TRACEABILITY, None, message, "open", rule="misquotation"))
    found = outcome(TRACEABILITY, findings, "the judge traced every file to a requirement")
    if found.item.status == "open":
        return found
    return replace(found, item=replace(found.item, by="judge"))


def _defect(defect: JudgedDefect) -> Finding | None:
    """A defect that its test shows is a failure, and one that is only quoted is a doubt."""
    test, line = defect.test or JudgedTest(), defect.line or None
    if test.outcome == "failed":
        as_before = ", as it does without the change" if test.fails_at_baseline else ""
        message = f"the judge found a defect, and its test {test.name} fails{as_before}: {defect.reason}"
        return Finding(TRACEABILITY, defect.path, message, detail=_shown_by(test), rule="defect", line=line)
    if test.outcome == "passed" or defect.line is None:
        return None
    why = f"its test did not run ({test.output})" if defect.test else "gave no test"
    message = f"the judge sees a defect, but {why}: {defect.reason}"
    return Finding(TRACEABILITY, defect.path, message, "open", defect.quote or "", "defect", line, doubt=True)


def refuted_defects(judgement: Judgement | None) -> Iterator[str]:
    for defect in judgement.answer.defects if judgement else ():
        if defect.test and defect.test.outcome == "passed":
            yield f"the judge suspected a defect in {defect.path}, but its own test passes: {defect.reason}"


def _unasked(evidence: Evidence, judgement: Judgement) -> Iterator[Finding]:
    changed = {change.path for change in evidence.changes}
    for part in judgement.answer.unasked:
        if part.line is not None and part.path in changed:
            message = f"no requirement asks for this part of the change: {part.reason}"
            line = part.line or None
            yield Finding(TRACEABILITY, part.path, message, detail=part.quote or "", rule="invention", line=line)


def _false_claims(evidence: Evidence, judgement: Judgement) -> Iterator[Finding]:
    report = " ".join(evidence.redactor.text(evidence.executor_report).split())
    for claim in judgement.answer.false_claims:
        quote = " ".join((claim.quote or "").split())
        if quote and quote in report:
            message = f"the judge says that the executor's report is false: {claim.reason}"
            yield Finding(TRACEABILITY, None, message, "open", quote, "false-report", doubt=True)


def _untraced(evidence: Evidence, judgement: Judgement) -> Iterator[Finding]:
    known = {WHOLE_TASK, *(each.id for each in (*evidence.job.criteria, *evidence.job.extra_items))}
    # Where the judge answers twice for a file, the answer that finds an invention counts.
    answers = {file.path: file for file in sorted(judgement.answer.files, key=lambda file: not file.required_by)}
    for change in evidence.changes:
        answer = answers.get(change.path)
        if answer and not answer.required_by:
            yield Finding(
                TRACEABILITY, change.path, f"no requirement asks for this change: {answer.reason}", rule="invention"
            )
        elif answer is None or not known.issuperset(answer.required_by):
            message = "the judge did not trace this file to a requirement"
            yield Finding(TRACEABILITY, change.path, message, "open", rule="untraced")


def _misquotes(job: Job, judgement: Judgement) -> bool:
    left_to_the_judge = {each.id for each in (*job.criteria, *job.extra_items) if not each.commands_suffice}
    said_to_be_met = {each.id for each in judgement.answer.criteria if each.met}
    unfounded = (said_to_be_met & left_to_the_judge).difference(judgement.verified)
    untried = [each for each in judgement.answer.defects if not (each.test and each.test.outcome)]
    return bool(unfounded) or any(each.line is None for each in (*untried, *judgement.answer.unasked))
