"""Do the checks pass on the tree that would land, and do the tests cover the change?"""

from collections.abc import Iterator

from msgspec.structs import replace

from aiox_delegate.model.errors import some
from aiox_delegate.model.job import Check, Job
from aiox_delegate.model.review import (
    MISSING_EVIDENCE,
    CheckResult,
    Comparison,
    Finding,
    ItemStatus,
    Outcome,
    Proof,
    Trials,
    outcome,
    undecided,
)
from aiox_delegate.model.text import plural
from aiox_delegate.verdict.evidence.gathered import NO_GIT, Evidence, SplitChange

CHECKS = "checks"
_AT_BASELINE = {True: "; it already failed at the baseline", False: "; it passed at the baseline", None: ""}

TESTS = "tests"


# Do the project's lint, typecheck and test commands pass on the tree that would land?


def judge_checks(evidence: Evidence) -> Outcome:
    declared = [check for check in evidence.job.checks if check.item == CHECKS]
    if not declared:
        return undecided(CHECKS, "no check is declared: add review.checks to the configuration, or pass --check")
    if evidence.held_back:
        return undecided(CHECKS, f"not run, because {evidence.held_back}")
    trials = evidence.trials
    findings = list(_failures(declared, trials))
    findings += _never_run(evidence.job)
    for result in trials.checks:
        findings += _weaknesses(result)
        findings += _rewritten_files(result)
    return outcome(CHECKS, findings, _passing(declared, trials))


def _passing(declared: list[Check], trials: Trials) -> str:
    red = [f"`{result.command}`" for result in trials.checks if result.is_excused]
    if not red:
        return f"{plural(len(declared), 'check')} passed, {trials.confinement}"
    return f"{plural(len(declared), 'check')} ran, {trials.confinement}; nothing new fails in {some(red, 3)}"


def _failures(declared: list[Check], trials: Trials) -> Iterator[Finding]:
    for check in declared:
        result = result_of(trials, check)
        if result and result.exit_code and not result.is_excused:
            status: ItemStatus = "fail" if check.required and result.fails_the_change else "open"
            detail = "\n".join(filter(None, (result.tail, *(f"new: {each}" for each in result.new_complaints))))
            doubt = result.unconfinable
            yield Finding(
                CHECKS, None, describe(result), status, detail, rule=rule_of(result), doubt=doubt, command=check.command
            )


def _rewritten_files(result: CheckResult) -> Iterator[Finding]:
    if paths := result.rewrote:
        message = f"`{result.command}` rewrote {some(paths, 3)} in its own copy of the tree, and that would not land"
        yield Finding(CHECKS, paths[0], message, "open", rule="check-rewrote", command=result.command)


def _never_run(job: Job) -> Iterator[Finding]:
    commands = {check.command for check in job.checks}
    if lines := [line for line in job.task.unrun_checks if line not in commands]:
        message = f"the task asks for checks that were not run, so verify them yourself: {some(lines, 3)}"
        yield Finding(CHECKS, None, message, "open", rule="check-not-a-command")


def result_of(trials: Trials, check: Check) -> CheckResult | None:
    return next((each for each in trials.checks if (each.command, each.folder) == (check.command, check.folder)), None)


def rule_of(result: CheckResult) -> str:
    """The rule for a check that did not pass. No attempt is spent on one that cannot start or is denied something."""
    if result.unconfinable:
        return "check-not-run"
    if result.missing_program:
        return "check-cannot-start"
    if result.denied:
        return "check-denied"
    return "check-failed" if result.fails_the_change else "check-not-comparable"


def describe(result: CheckResult) -> str:
    command = f"`{result.command}`"
    if result.unconfinable:
        return f"{command} was not run, because it could not be confined ({result.tail}): {result.advice}"
    if result.missing_program:
        return f"{command} cannot start, because {result.missing_program} is not installed: install it, then --rerun"
    ending = "timed out" if result.timed_out else f"exited with {result.exit_code}"
    if result.failed_service:
        ending = f"did not start, because the service `{result.failed_service}` {ending}"
    advice = f"; {result.advice}" if result.advice else ""
    if not result.fails_the_change:
        return f"{command} {ending}, and whether anything new fails cannot be told: {_why_not(result)}{advice}"
    return f"{command} {ending}{_beside_the_baseline(result)}{advice}"


def _why_not(result: CheckResult) -> str:
    if result.stopped_early:
        return "it may have stopped early, so give each of its steps as a check, and let it go on after a failure"
    return "no test of it passes, or its output differs from the baseline's in a way that names no file"


def _beside_the_baseline(result: CheckResult) -> str:
    """Where each test's result is known, an old failure cannot hide a new one."""
    remarks = _AT_BASELINE[result.failed_at_baseline]
    if result.already_failing and not result.newly_failing:
        return f"{remarks}; each test that fails now failed there too: {some(result.already_failing, 3)}"
    if result.newly_failing:
        remarks += f"; newly failing: {some(result.newly_failing, 3)}"
    if result.new_complaints:
        remarks += f"; new since the baseline: {some(result.new_complaints, 2)}"
    if result.already_failing:
        remarks += f"; failing at the baseline too: {some(result.already_failing, 3)}"
    return remarks


def _weaknesses(result: CheckResult) -> Iterator[Finding]:
    """What makes a pass worth less than it seems."""
    if result.flaky:
        subject = some(result.flaky_tests, 3) or f"`{result.command}`"
        message = f"{subject} is flaky: it passed now, and failed earlier on the same files"
        yield Finding(CHECKS, None, message, "open", rule="flaky", command=result.command)
    paths = result.needs_uncommitted
    if paths:
        message = f"`{result.command}` fails without your uncommitted work, so commit that too: {some(paths)}"
        path = paths[0] if len(paths) == 1 else None
        yield Finding(CHECKS, path, message, "open", rule="needs-uncommitted", doubt=True, command=result.command)


# Do the tests cover the change, and do they still mean something?


def judge_tests(evidence: Evidence) -> Outcome:
    split, trials = evidence.split, evidence.trials
    if split is None:
        return undecided(TESTS, NO_GIT)
    read = [finding for finding in split.findings if finding not in trials.overruled]
    findings = _beside_the_rivals([*trials.test_findings, *read], evidence.comparison)
    proof = trials.proof
    passing = "no test was weakened, and no code changed that needs one"
    if proof and proof.holds:
        passing = proof.evidence
    elif split.code:
        findings.append(_lack_of_proof(split, proof))
    found = outcome(TESTS, findings, passing)
    remarks = [MISSING_EVIDENCE + each for each in trials.missing_evidence]
    return Outcome(replace(found.item, evidence="; ".join([found.item.evidence, *remarks])), found.findings)


def _beside_the_rivals(findings: list[Finding], comparison: Comparison | None) -> list[Finding]:
    if comparison is None:
        return findings
    if comparison.agrees_on_old_tests:
        findings = [finding for finding in findings if finding.rule != "baseline-test-fails"]
    return [*findings, *comparison.findings]


def _lack_of_proof(split: SplitChange, proof: Proof | None) -> Finding:
    written = split.files_with_new_tests
    if not written:
        message = f"code changed and no test did ({some((delta.path for delta in split.code), 3)})"
        return Finding(TESTS, None, message, "open", rule="no-test-changed")
    if proof:
        message = f"{proof.evidence}; add a test that fails without the change"
    else:
        message = "the new tests were not tried without the change, because that needs checks that pass"
    return Finding(TESTS, written[0], message, "open", rule="unproven")
