"""Did the run complete, and do anything?"""

from aiox_delegate.evidence.gathered import NO_GIT, Evidence
from aiox_delegate.model.review import Finding, Outcome, outcome
from aiox_delegate.reports.remedies import WORK_GONE

ID = "execution"


def judge(evidence: Evidence) -> Outcome:
    run, seen = evidence.run, evidence.seen
    findings = [Finding(ID, None, f"the provider denied: {each}", "open", rule="denied-action") for each in run.denied]
    if run.status != "completed":
        because = f": {run.reason}" if run.reason else ""
        findings.append(Finding(ID, None, f"the run is {run.status}{because}", rule="not-completed"))
    elif seen is None:
        findings.append(Finding(ID, None, f"the run completed, but {NO_GIT}", "open", rule="no-baseline"))
    elif not seen.attribution.executors and seen.taken_back():
        message = f"the run's work is no longer in the tree, as after `git stash`; it is kept as {run.ref('result')}"
        findings.append(Finding(ID, None, message, rule=WORK_GONE))
    elif not seen.attribution.executors and evidence.job.sandbox != "read-only":
        author = "branch" if run.kind == "audit" else "run"
        findings.append(Finding(ID, None, f"the {author} changed nothing", rule="no-change"))
    passing = "the branch holds a change" if run.kind == "audit" else "the run completed"
    return outcome(ID, findings, passing)
