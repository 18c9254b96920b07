"""Did the run complete, and do anything?"""

from aiox_delegate.evidence.gathered import NO_GIT, Evidence
from aiox_delegate.model.review import Finding, Outcome, outcome
from aiox_delegate.reports.remedies import WORK_GONE

ID = "execution"


def judge(evidence: Evidence) -> Outcome:
    run = evidence.run
    findings = [Finding(ID, None, f"the provider denied: {each}", "open", rule="denied-action") for each in run.denied]
    problem = _problem(evidence)
    if problem:
        findings.append(problem)
    passing = "the branch holds a change" if run.kind == "audit" else "the run completed"
    return outcome(ID, findings, passing)


def _problem(evidence: Evidence) -> Finding | None:
    run, seen = evidence.run, evidence.seen
    if run.status != "completed":
        because = f": {run.reason}" if run.reason else ""
        return Finding(ID, None, f"the run is {run.status}{because}", rule="not-completed")
    if seen is None:
        return Finding(ID, None, f"the run completed, but {NO_GIT}", "open", rule="no-baseline")
    if seen.attribution.executors:
        return None
    if seen.taken_back():
        message = f"the run's work is no longer in the tree, as after `git stash`; it is kept as {run.ref('result')}"
        return Finding(ID, None, message, rule=WORK_GONE)
    if evidence.job.sandbox == "read-only":
        return None
    author = "branch" if run.kind == "audit" else "run"
    return Finding(ID, None, f"the {author} changed nothing", rule="no-change")
