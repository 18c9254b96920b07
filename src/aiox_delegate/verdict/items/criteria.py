"""Is each criterion, and each item that the project adds, met? Only a command or a verified quotation says yes."""

from collections.abc import Sequence

from aiox_delegate.evidence.gathered import Evidence
from aiox_delegate.model.job import Requirement
from aiox_delegate.model.retry_rules import BEYOND_MENDING
from aiox_delegate.model.review import CriterionResult, Finding, Item, ItemStatus, Judgement, Outcome, SettledBy
from aiox_delegate.model.rulings import criteria_item
from aiox_delegate.verdict.items.checks import describe, rule_of

ID = "criteria"


def assess(evidence: Evidence, requirement: Requirement) -> CriterionResult:
    status, why, by = _standing(evidence, requirement)
    tests = evidence.trials.named_tests.get(requirement.id, ())
    return CriterionResult(requirement.id, requirement.text, status, why, by, tests)


def _standing(evidence: Evidence, requirement: Requirement) -> tuple[ItemStatus, str, SettledBy | None]:
    trials = evidence.trials
    results = [result for result in trials.checks if result.command in requirement.commands]
    if failed := [result for result in results if result.failed]:
        return "fail", describe(failed[0]), "command"
    if requirement.commands and (not results or any(result.unconfinable for result in results)):
        return "open", "its command was not run", None
    status, why = _judged(trials.judgement, requirement.id)
    # A judge that cannot run the command overrules it only with a line to show.
    is_refuted = status == "fail" and trials.judgement and requirement.id in trials.judgement.verified
    if requirement.commands_suffice and not is_refuted:
        return "pass", ", ".join(f"`{command}`" for command in requirement.commands) + " passed", "command"
    return status, why, None if status == "open" else "judge"


def _judged(judgement: Judgement | None, name: str) -> tuple[ItemStatus, str]:
    if judgement is None:
        return "open", "no command or judge settles it, so it is left to you"
    answers = [each for each in judgement.answer.criteria if each.id == name]
    if not answers or len({answer.met for answer in answers}) > 1 or answers[0].met is None:
        return "open", judgement.trouble or "the judge could not tell"
    answer, verified = answers[0], name in judgement.verified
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
    tails = (each.tail for each in evidence.trials.checks if each.exit_code and each.command in requirement.commands)
    rule = _machines_fault(evidence, requirement) or "item-not-met"
    findings = [Finding(requirement.id, None, why, rule=rule, detail=next(tails, ""))] if status == "fail" else []
    return Outcome(Item(requirement.id, status, f"{requirement.text}: {why}", by), tuple(findings))
