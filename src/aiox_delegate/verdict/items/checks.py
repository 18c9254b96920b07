"""Do the project's lint, typecheck and test commands pass?"""

from aiox_delegate.evidence.gathered import Evidence
from aiox_delegate.model.job import Check
from aiox_delegate.model.review import CheckResult, Finding, ItemStatus, Outcome, Trials, outcome, undecided
from aiox_delegate.model.text import plural

ID = "checks"
_AT_BASELINE = {True: "; it already failed at the baseline", False: "; it passed at the baseline", None: ""}


def judge(evidence: Evidence) -> Outcome:
    declared, trials = [check for check in evidence.job.checks if check.item == ID], evidence.trials
    if not declared:
        return undecided(ID, "no check is declared: add review.checks to the configuration, or pass --check")
    if evidence.held_back:
        return undecided(ID, f"not run, because {evidence.held_back}")
    findings = []
    for check in declared:
        if (result := result_of(trials, check)) and result.exit_code:
            status: ItemStatus = "fail" if check.required and result.failed else "open"
            findings.append(Finding(ID, None, describe(result), status, result.tail))
    rewritten = dict.fromkeys(path for result in trials.checks for path in result.rewrote)
    findings += [Finding(ID, path, "a check rewrote this file", "open") for path in rewritten]
    return outcome(ID, findings, f"{plural(len(declared), 'check')} passed, {trials.confinement}")


def result_of(trials: Trials, check: Check) -> CheckResult | None:
    return next((each for each in trials.checks if (each.command, each.folder) == (check.command, check.folder)), None)


def describe(result: CheckResult) -> str:
    if result.unconfinable:
        return f"`{result.command}` was not run, because its confinement could not be set up: {result.tail}"
    ending = "timed out" if result.timed_out else f"exited with {result.exit_code}"
    confined = "read-only file system" in result.tail.lower()
    advice = "; it wrote outside its confinement, which review.writable can widen" * confined
    return f"`{result.command}` {ending}{_AT_BASELINE[result.failed_at_baseline]}{advice}"
