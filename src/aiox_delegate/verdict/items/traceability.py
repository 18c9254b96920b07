"""No Invention: does every change trace to a requirement?"""

from aiox_delegate.evidence.gathered import NO_GIT, Evidence
from aiox_delegate.model.review import Finding, Outcome, outcome, undecided

ID = "traceability"
WHOLE_TASK = "TASK"


def judge(evidence: Evidence) -> Outcome:
    judgement, job = evidence.trials.judgement, evidence.job
    if evidence.seen is None:
        return undecided(ID, NO_GIT)
    if judgement is None:
        return undecided(ID, f"no judge was asked: {evidence.held_back}" if evidence.held_back else "there is no judge")
    if judgement.trouble:
        return undecided(ID, judgement.trouble)
    known = {WHOLE_TASK, *(each.id for each in (*job.criteria, *job.extra_items))}
    answers = {file.path: file for file in sorted(judgement.answer.files, key=lambda file: not file.required_by)}
    findings = []
    for delta in evidence.seen.attribution.reviewed:
        answer = answers.get(delta.path)
        if answer and not answer.required_by:
            findings.append(Finding(ID, delta.path, f"no requirement asks for this change: {answer.reason}"))
        elif answer is None or not known.issuperset(answer.required_by):
            findings.append(Finding(ID, delta.path, "the judge did not trace this file to a requirement", "open"))
    by_judge = {each.id for each in (*job.criteria, *job.extra_items) if not each.commands_suffice}
    if any(each.met and each.id in by_judge.difference(judgement.verified) for each in judgement.answer.criteria):
        findings.append(Finding(ID, None, "the judge's answer holds a quotation that is not there", "open"))
    return outcome(ID, findings, "the judge traced every file to a requirement")
