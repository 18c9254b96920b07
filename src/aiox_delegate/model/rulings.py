"""How a caller's rulings change a review. A waiver overrides a failure, and an attestation settles what is open."""

import hashlib
import re
from collections.abc import Sequence

from msgspec.structs import replace

from aiox_delegate.model import task
from aiox_delegate.model.errors import InputError, choose_from
from aiox_delegate.model.review import (
    STANDARD_ITEMS,
    CriterionResult,
    Finding,
    Item,
    Outcome,
    Review,
    Rulings,
    SettledBy,
    urgency,
    verdict_of,
    worst,
)

ATTESTED = "attested by the caller"
_CRITERIA_WORDS = {"pass": "met", "fail": "not met", "open": "left to judge", "waived": "waived"}
_WEAKEST_FIRST: tuple[SettledBy, ...] = ("waiver", "attestation", "judge", "command")


def settled(draft: Review, rulings: Rulings) -> Review:
    """Gives each finding its id, applies the rulings and finds the verdict. Runs, batches and branches all end here."""
    findings, rulings = _numbered(sorted(dict.fromkeys(draft.findings), key=urgency), rulings)
    criteria = tuple(_settle_criterion(each, rulings) for each in draft.criteria)
    met = {each.id for each in criteria if each.status == "pass"}
    checklist = []
    settled_findings: list[Finding] = []
    for item in draft.checklist:
        own = tuple(finding for finding in findings if finding.item == item.id)
        if item.id == "criteria" and criteria:
            result = _of_criteria(criteria, own)
        else:
            result = settle(Outcome(item, own), rulings)
        checklist.append(result.item)
        settled_findings += result.findings
    return replace(
        draft,
        verdict=verdict_of(checklist),
        checklist=tuple(checklist),
        criteria=criteria,
        steps=task.settled_steps(draft.steps, met, rulings.attested),
        findings=tuple(sorted(settled_findings, key=urgency)),
        rulings=rulings,
    )


def fingerprint(finding: Finding) -> str:
    """What makes a finding the same one in the next review of the same change."""
    identity = (finding.item, finding.rule, finding.path, finding.line, finding.message)
    return hashlib.sha256(ascii(identity).encode()).hexdigest()[:16]


def _numbered(findings: Sequence[Finding], rulings: Rulings) -> tuple[list[Finding], Rulings]:
    ids = dict(rulings.finding_ids)
    numbered: dict[str, Finding] = {}
    for finding in findings:
        name = ids.setdefault(fingerprint(finding), f"F{len(ids) + 1}")
        numbered.setdefault(name, replace(finding, id=name, rule=finding.rule or finding.item))
    return list(numbered.values()), replace(rulings, finding_ids=ids)


def settle(result: Outcome, rulings: Rulings) -> Outcome:
    item = result.item
    if item.status in ("pass", "waived"):
        return result
    findings = tuple(_settle_finding(finding, rulings) for finding in result.findings)
    if not findings:
        return Outcome(_settle_bare_item(item, rulings))
    status = worst(finding.status for finding in findings)
    by = item.by
    if status in ("pass", "waived"):
        by = _weakest([finding.by for finding in findings])
    evidence = "; ".join([item.evidence, *_remarks_on_rulings(findings, rulings)])
    return Outcome(Item(item.id, status, evidence, by), findings)


def _remarks_on_rulings(findings: Sequence[Finding], rulings: Rulings) -> list[str]:
    reasons = (_waiver(finding, rulings) for finding in findings if finding.by == "waiver")
    remarks = [f"waived: {reason}" for reason in dict.fromkeys(reasons) if reason]
    if any(finding.by == "attestation" for finding in findings):
        remarks.append(ATTESTED)
    return remarks


def _settle_bare_item(item: Item, rulings: Rulings) -> Item:
    if item.status == "fail" and item.id in rulings.waived:
        return Item(item.id, "waived", f"{item.evidence}; waived: {rulings.waived[item.id]}", "waiver")
    if item.status == "open" and item.id in rulings.attested:
        return Item(item.id, "pass", f"{item.evidence}; {ATTESTED}", "attestation")
    return item


def _settle_finding(finding: Finding, rulings: Rulings) -> Finding:
    if finding.status == "fail" and _waiver(finding, rulings):
        return replace(finding, status="waived", by="waiver")
    goes_with_its_item = finding.item in rulings.attested and not finding.doubt
    if finding.status == "open" and (finding.id in rulings.attested or goes_with_its_item):
        return replace(finding, status="pass", by="attestation")
    return finding


def _waiver(finding: Finding, rulings: Rulings) -> str | None:
    for target, reason in rulings.waived.items():
        if target in (finding.item, finding.id):
            return reason
        if target not in STANDARD_ITEMS and _covers(target, finding.path):
            return reason
    return None


def _covers(target: str, path: str | None) -> bool:
    return path is not None and f"{path.rstrip('/')}/".startswith(f"{target.rstrip('/')}/")


def _weakest(means: Sequence[SettledBy | None]) -> SettledBy | None:
    """An item is only as well founded as the weakest thing that settled a part of it."""
    return next((by for by in _WEAKEST_FIRST if by in means), None)


def _settle_criterion(criterion: CriterionResult, rulings: Rulings) -> CriterionResult:
    reason = rulings.waived.get(criterion.id) or rulings.waived.get("criteria")
    if criterion.status == "fail" and reason:
        return replace(criterion, status="waived", evidence=f"{criterion.evidence}; waived: {reason}", by="waiver")
    if criterion.status == "open" and {criterion.id, "criteria"} & set(rulings.attested):
        return replace(criterion, status="pass", evidence=ATTESTED, by="attestation")
    return criterion


def criteria_item(criteria: Sequence[CriterionResult]) -> Item:
    status = worst(each.status for each in criteria)
    count = sum(each.status == status for each in criteria)
    evidence = f"{count} of {len(criteria)} {_CRITERIA_WORDS[status]}"
    attested = sum(each.by == "attestation" for each in criteria)
    if attested:
        evidence += f"; {attested} {ATTESTED}"
    return Item("criteria", status, evidence, None if status == "open" else _weakest([each.by for each in criteria]))


def _of_criteria(criteria: Sequence[CriterionResult], findings: Sequence[Finding]) -> Outcome:
    """A criterion's finding goes when the criterion is waived."""
    failing = {each.id for each in criteria if each.status == "fail"}
    return Outcome(criteria_item(criteria), tuple(each for each in findings if each.criterion in failing))


def with_waivers(rulings: Rulings, review: Review, targets: Sequence[str], reason: str) -> Rulings:
    names = _names(review)
    paths = [finding.path for finding in review.findings if finding.path and finding.status in ("fail", "waived")]
    waived = dict(rulings.waived)
    for target in targets:
        waived[_waived_name(target, review, names, paths)] = reason
    return replace(rulings, waived=waived)


def _waived_name(target: str, review: Review, names: dict[str, str], failing_paths: Sequence[str]) -> str:
    """`tests` names an item and, often, a folder. It waives only one of them: the item, if that fails."""
    name = names.get(target.casefold())
    path = target.removeprefix("./")
    if name not in review.ids("fail") and any(_covers(path, each) for each in failing_paths):
        return f"{path}/" if path.casefold() in names else path
    if name is None:
        failing = [*review.ids("fail"), *failing_paths[:20]]
        hint = choose_from(target, failing) if failing else "nothing fails: leave --waive out"
        raise InputError(f"--waive {target}: no such item or failing path", hint)
    return name


def with_attestations(rulings: Rulings, review: Review, given: Sequence[str]) -> Rulings:
    names = _names(review)
    attested = list(rulings.attested)
    for word in re.findall(r"[^,\s]+", " ".join(given)):
        if word.casefold() == "all":
            attested += review.ids("open")
            attested += [each.id for each in review.criteria if each.status == "open"]
            attested += task.covered_by_all(review.steps)
        elif word.casefold() in names:
            attested.append(names[word.casefold()])
        else:
            hint = choose_from(word, (review.to_settle or list(names.values()))[:60])
            raise InputError(f"--attest {word}: no such item, criterion or finding", hint)
    return replace(rulings, attested=tuple(dict.fromkeys(attested)))


def _names(review: Review) -> dict[str, str]:
    """A criterion's or an item's id wins over a finding's that is spelled the same."""
    findings = [finding.id for finding in review.findings if finding.item != "criteria"]
    ids = [*(item.id for item in review.checklist), *(criterion.id for criterion in review.criteria)]
    ids += [step.id for step in review.steps]
    return {name.casefold(): name for name in findings} | {name.casefold(): name for name in ids}
