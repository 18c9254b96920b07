"""Do the project's lint, typecheck and test commands pass on the tree that would land?"""

from collections.abc import Iterator

from aiox_delegate.evidence.gathered import Evidence
from aiox_delegate.model.errors import some
from aiox_delegate.model.job import Check, Job
from aiox_delegate.model.review import CheckResult, Finding, ItemStatus, Outcome, Trials, outcome, undecided
from aiox_delegate.model.text import plural

ID = "checks"
_AT_BASELINE = {True: "; it already failed at the baseline", False: "; it passed at the baseline", None: ""}


def judge(evidence: Evidence) -> Outcome:
    declared = [check for check in evidence.job.checks if check.item == ID]
    if not declared:
        return undecided(ID, "no check is declared: add review.checks to the configuration, or pass --check")
    if evidence.held_back:
        return undecided(ID, f"not run, because {evidence.held_back}")
    trials = evidence.trials
    findings = list(_failures(declared, trials))
    findings += _never_run(evidence.job)
    for result in trials.checks:
        findings += _weaknesses(result)
    findings += _rewritten_files(trials)
    return outcome(ID, findings, f"{plural(len(declared), 'check')} passed, {trials.confinement}")


def _failures(declared: list[Check], trials: Trials) -> Iterator[Finding]:
    for check in declared:
        result = result_of(trials, check)
        if result and result.exit_code:
            status: ItemStatus = "fail" if check.required and result.failed else "open"
            yield Finding(ID, None, describe(result), status, result.tail, rule=rule_of(result))


def _rewritten_files(trials: Trials) -> list[Finding]:
    paths: list[str] = []
    for result in trials.checks:
        paths += result.rewrote
    message = "a check rewrote this file in its own copy of the tree; the file would land without that rewrite"
    return [Finding(ID, path, message, "open", rule="check-rewrote") for path in dict.fromkeys(paths)]


def _never_run(job: Job) -> Iterator[Finding]:
    commands = {check.command for check in job.checks}
    if lines := [line for line in job.task.unrun_checks if line not in commands]:
        message = f"the task asks for checks that were not run, so verify them yourself: {some(lines, 3)}"
        yield Finding(ID, None, message, "open", rule="check-not-a-command")


def result_of(trials: Trials, check: Check) -> CheckResult | None:
    return next((each for each in trials.checks if (each.command, each.folder) == (check.command, check.folder)), None)


def rule_of(result: CheckResult) -> str:
    """The rule for a check that did not pass. No attempt is spent on one that cannot start or is denied something."""
    if result.unconfinable:
        return "check-not-run"
    if result.missing_program:
        return "check-cannot-start"
    return "check-denied" if result.denied else "check-failed"


def describe(result: CheckResult) -> str:
    command = f"`{result.command}`"
    if result.unconfinable:
        return f"{command} was not run, because it could not be confined ({result.tail}): {result.advice}"
    if result.missing_program:
        return f"{command} cannot start, because {result.missing_program} is not installed: install it, then --rerun"
    ending = "timed out" if result.timed_out else f"exited with {result.exit_code}"
    advice = f"; {result.advice}" if result.advice else ""
    return f"{command} {ending}{_beside_the_baseline(result)}{advice}"


def _beside_the_baseline(result: CheckResult) -> str:
    """Where each test's result is known, an old failure cannot hide a new one."""
    remarks = _AT_BASELINE[result.failed_at_baseline]
    if result.already_failing and not result.newly_failing:
        return f"{remarks}; each test that fails now failed there too: {some(result.already_failing, 3)}"
    if result.newly_failing:
        remarks += f"; newly failing: {some(result.newly_failing, 3)}"
    if result.already_failing:
        remarks += f"; failing at the baseline too: {some(result.already_failing, 3)}"
    return remarks


def _weaknesses(result: CheckResult) -> Iterator[Finding]:
    """What makes a pass worth less than it seems."""
    if result.flaky:
        message = f"`{result.command}` is flaky: it passed now, and failed earlier on the same files"
        yield Finding(ID, None, message, "open", rule="flaky")
    paths = result.needs_uncommitted
    if paths:
        message = f"`{result.command}` fails without your uncommitted work, so commit that too: {some(paths)}"
        yield Finding(ID, paths[0] if len(paths) == 1 else None, message, "open", rule="needs-uncommitted", doubt=True)
