"""Does every change trace to a requirement, and does the judge find no defect?"""

from collections.abc import Iterator

from msgspec.structs import replace

from aiox_delegate.evidence.gathered import NO_GIT, Evidence
from aiox_delegate.model.job import Job
from aiox_delegate.model.review import Finding, Judgement, Outcome, outcome, undecided

ID = "traceability"
WHOLE_TASK = "TASK"


def judge(evidence: Evidence) -> Outcome:
    judgement = evidence.trials.judgement
    if evidence.seen is None:
        return undecided(ID, NO_GIT)
    if judgement is None:
        return undecided(
            ID,
            f"no judge was asked: {evidence.held_back}"
            if evidence.held_back
            else "there is no judge, so confirm that the task asks for every change",
        )
    if judgement.trouble:
        return undecided(ID, judgement.trouble)
    findings = [*_defects(judgement), *_untraced(evidence, judgement)]
    if _misquotes(evidence.job, judgement):
        message = "the judge's answer holds a quotation that is not in the reviewed files"
        findings.append(Finding(ID, None, message, "open", rule="misquotation"))
    found = outcome(ID, findings, "the judge traced every file to a requirement")
    if found.item.status == "open":
        return found
    return replace(found, item=replace(found.item, by="judge"))


def _defects(judgement: Judgement) -> Iterator[Finding]:
    for defect in judgement.answer.defects:
        if defect.line is not None:
            message = f"the judge found a defect: {defect.reason}"
            yield Finding(ID, defect.path, message, detail=defect.quote or "", rule="defect", line=defect.line)


def _untraced(evidence: Evidence, judgement: Judgement) -> Iterator[Finding]:
    known = {WHOLE_TASK, *(each.id for each in (*evidence.job.criteria, *evidence.job.extra_items))}
    # Where the judge answers twice for a file, the answer that finds an invention counts.
    answers = {file.path: file for file in sorted(judgement.answer.files, key=lambda file: not file.required_by)}
    for change in evidence.changes:
        answer = answers.get(change.path)
        if answer and not answer.required_by:
            yield Finding(ID, change.path, f"no requirement asks for this change: {answer.reason}", rule="invention")
        elif answer is None or not known.issuperset(answer.required_by):
            message = "the judge did not trace this file to a requirement"
            yield Finding(ID, change.path, message, "open", rule="untraced")


def _misquotes(job: Job, judgement: Judgement) -> bool:
    left_to_the_judge = {each.id for each in (*job.criteria, *job.extra_items) if not each.commands_suffice}
    said_to_be_met = {each.id for each in judgement.answer.criteria if each.met}
    unfounded = (said_to_be_met & left_to_the_judge).difference(judgement.verified)
    return bool(unfounded) or any(defect.line is None for defect in judgement.answer.defects)
