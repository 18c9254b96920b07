"""Did the run complete, and do anything?"""

from aiox_delegate.evidence.gathered import NO_GIT, Evidence
from aiox_delegate.model.review import Finding, Outcome, outcome

ID = "execution"


def judge(evidence: Evidence) -> Outcome:
    run, seen = evidence.run, evidence.seen
    findings = [Finding(ID, None, f"the provider denied: {action}", "open") for action in run.denied]
    if run.status != "completed":
        findings.append(Finding(ID, None, f"the run is {run.status}" + (f": {run.reason}" if run.reason else "")))
    elif seen is None:
        findings.append(Finding(ID, None, f"the run completed, but {NO_GIT}", "open"))
    elif not seen.attribution.executors and evidence.job.sandbox != "read-only":
        findings.append(Finding(ID, None, "the run changed nothing"))
    return outcome(
        ID, findings, "the change was made outside this tool" if run.kind == "audit" else "the run completed"
    )
