"""From evidence to a verdict. This reads no file and runs nothing."""

from msgspec.structs import replace

from aiox_delegate.evidence.gathered import Evidence
from aiox_delegate.model import rulings as rule
from aiox_delegate.model.review import Finding, Item, Judgement, Outcome, Review, Rulings, outcome, worst
from aiox_delegate.reports import executor_report
from aiox_delegate.verdict import assess_steps
from aiox_delegate.verdict.items import checks, criteria, execution, tests, traceability


def judge(evidence: Evidence, rulings: Rulings) -> Review:
    return evidence.redactor.within(rule.settled(_draft(evidence), rulings))


def _draft(evidence: Evidence) -> Review:
    """The review before any ruling of the caller's."""
    job, seen, trials = evidence.job, evidence.seen, evidence.trials
    results = [criteria.assess(evidence, each) for each in job.criteria]
    found = [
        execution.judge(evidence),
        *evidence.gates,
        _with_doubts(checks.judge(evidence), evidence.unlanded),
        _with_doubts(tests.judge(evidence), evidence.unlanded),
        criteria.judge(evidence, results),
        traceability.judge(evidence),
        *(criteria.judge_extra(evidence, each) for each in job.extra_items),
    ]
    redactor = evidence.redactor
    outcomes = [_less_required_doubts(_with_rules(redactor.within(each)), trials.judgement) for each in found]
    report = redactor.text(evidence.executor_report)
    review = Review(
        verdict="fail",
        run=evidence.run.name,
        trees=seen.trees if seen else {},
        changes=evidence.changes,
        checklist=tuple(each.item for each in outcomes),
        criteria=tuple(results),
        checks=trials.checks,
        findings=tuple(finding for each in outcomes for finding in each.findings),
        confinement=trials.confinement if trials.checks else None,
        check_outputs=len({path for result in trials.checks for path in result.created}),
        new_dependencies=evidence.new_dependencies,
        unexecuted=trials.unexecuted,
        steps=assess_steps.assess(evidence, report),
        claims=evidence.claims,
        notes=evidence.notes,
        executor_report=executor_report.bounded(report),
        admissions=executor_report.admissions(report),
    )
    if seen is None:
        return review
    user_edits = tuple(delta.path for delta in seen.attribution.users)
    return replace(review, ignored=seen.end.ignored, caches=seen.end.caches, user_edits=user_edits)


def _with_rules(found: Outcome) -> Outcome:
    """A finding that names no rule of its own goes by its item."""
    findings = tuple(replace(finding, rule=finding.rule or finding.item) for finding in found.findings)
    return Outcome(found.item, findings)


def _with_doubts(found: Outcome, doubts: tuple[Finding, ...]) -> Outcome:
    item = found.item
    own = [doubt for doubt in doubts if doubt.item == item.id]
    if not own:
        return found
    if item.status == "open" and not found.findings:  # Settling the doubts must not settle this too.
        own.append(Finding(item.id, None, item.evidence, "open"))
    return outcome(item.id, [*found.findings, *own], item.evidence)


def _less_required_doubts(found: Outcome, judgement: Judgement | None) -> Outcome:
    """A doubt is settled if the judge showed, by a verified quotation, that a criterion asks for what it names."""
    if judgement is None or not judgement.required:
        return found
    findings = []
    for finding in found.findings:
        why = judgement.required.get(rule.fingerprint(finding))
        if why and finding.doubt and finding.status == "open":
            finding = replace(finding, status="pass", by="judge", detail=f"{finding.detail}\n{why}".strip())
        findings.append(finding)
    if not any(finding.by == "judge" for finding in findings):
        return found
    status = worst(finding.status for finding in findings)
    if status != "pass":
        return Outcome(found.item, tuple(findings))
    evidence = f"{found.item.evidence}; the judge tied each doubt to a criterion"
    return Outcome(Item(found.item.id, status, evidence, "judge"), tuple(findings))
