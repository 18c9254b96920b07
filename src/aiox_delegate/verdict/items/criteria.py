"""Is each criterion, and each item that the project adds, met? Only a command or a verified quotation says yes."""

from collections.abc import Sequence

from msgspec.structs import replace

from aiox_delegate.evidence.gathered import Evidence
from aiox_delegate.model.job import Requirement
from aiox_delegate.model.retry_rules import BEYOND_MENDING
from aiox_delegate.model.review import (
    CriterionResult,
    Finding,
    Item,
    ItemStatus,
    JudgedCriterion,
    Judgement,
    Outcome,
    SettledBy,
)
from aiox_delegate.model.rulings import criteria_item
from aiox_delegate.verdict.items.checks import describe, rule_of

ID = "criteria"
Standing = tuple[ItemStatus, str, SettledBy | None]  # A requirement's status, the reason, and what settled it.


def assess(evidence: Evidence, requirement: Requirement) -> CriterionResult:
    status, why, by = _standing(evidence, requirement)
    tests = evidence.trials.named_tests.get(requirement.id, ())
    return CriterionResult(requirement.id, requirement.text, status, why, by, tests)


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
    return _standing_without_failure(evidence.trials.judgement, requirement)


def _standing_without_failure(judgement: Judgement | None, requirement: Requirement) -> Standing:
    status, why = _judged(judgement, requirement.id)
    # A judge cannot run the command, so it overrules a passing one only with a line to show.
    is_refuted = status == "fail" and judgement and requirement.id in judgement.verified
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
    if answer.met and verified:
        return "pass", f"the judge quotes {answer.path}: {answer.reason}"
    if not answer.met and (verified or not answer.quote):  # Missing work has no line to quote.
        return "fail", f"the judge says no: {answer.reason}"
    return "open", f"the judge's quotation is not in {answer.path or 'any file'}"


def judge(evidence: Evidence, results: Sequence[CriterionResult]) -> Outcome:
    findings = []
    for requirement, result in zip(evidence.job.criteria, results, strict=True):
        if result.status == "fail":
            rule = _machines_fault(evidence, requirement) or "criterion-not-met"
            findings.append(Finding(ID, None, f"{result.id}: {result.evidence}", rule=rule))
    return Outcome(criteria_item(results), tuple(findings))


def _machines_fault(evidence: Evidence, requirement: Requirement) -> str | None:
    """The rule of a failed command that no executor can mend."""
    rules = [rule_of(each) for each in evidence.trials.checks if each.failed and each.command in requirement.commands]
    return rules[0] if rules and rules[0] in BEYOND_MENDING else None


def judge_extra(evidence: Evidence, requirement: Requirement) -> Outcome:
    status, why, by = _standing(evidence, requirement)
    item = Item(requirement.id, status, f"{requirement.text}: {why}", by)
    if status != "fail":
        return Outcome(item)
    tails = (each.tail for each in evidence.trials.checks if each.exit_code and each.command in requirement.commands)
    rule = _machines_fault(evidence, requirement) or "item-not-met"
    finding = Finding(requirement.id, None, why, rule=rule, detail=next(tails, ""))
    return Outcome(item, (finding,))
