"""A review: its items, findings and verdict, and how a caller's rulings change them."""

import re
from collections.abc import Iterable, Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from aiox_delegate.model.change import Delta, Trees
from aiox_delegate.model.errors import InputError, choose_from
from aiox_delegate.model.run import Verdict

ItemStatus = Literal["pass", "fail", "open", "waived"]
STANDARD_ITEMS = ("execution", "scope", "story-state", "repository", "checks", "tests", "criteria", "traceability")


class Finding(Struct, frozen=True):
    item: str
    path: str | None
    message: str
    status: ItemStatus = "fail"
    detail: str = ""


class Item(Struct, frozen=True):
    id: str
    status: ItemStatus
    evidence: str


class CriterionResult(Struct, frozen=True):
    id: str
    text: str
    status: ItemStatus
    evidence: str


class Outcome(Struct, frozen=True):
    """What one checklist module found."""

    item: Item
    findings: tuple[Finding, ...] = ()


class Change(Struct, frozen=True):
    path: str
    status: Literal["added", "modified", "deleted"]
    added: int
    removed: int
    binary: bool = False
    later: bool = False

    @classmethod
    def of(cls, delta: Delta, lines: tuple[int, int] | None, later: bool = False) -> "Change":
        return cls(delta.path, delta.status, *(lines or (0, 0)), lines is None, later)


class CheckResult(Struct, frozen=True, kw_only=True):
    command: str
    folder: str = ""
    exit_code: int
    timed_out: bool = False
    seconds: float = 0.0
    log: str
    tail: str = ""
    failed_at_baseline: bool | None = None
    unconfinable: bool = False  # The confinement could not be set up, so the command never ran.

    @property
    def failed(self) -> bool:
        return self.exit_code != 0 and not self.unconfinable


class Claim(Struct, frozen=True):
    """The executor's own word on why a file changed. It proves nothing."""

    path: str
    criteria: tuple[str, ...]


class JudgedCriterion(Struct, frozen=True):
    id: str
    met: bool | None = None
    path: str | None = None
    quote: str | None = None
    reason: str | None = None


class JudgedFile(Struct, frozen=True):
    path: str
    required_by: tuple[str, ...]
    reason: str | None = None


class JudgeAnswer(Struct, frozen=True):
    criteria: tuple[JudgedCriterion, ...] = ()
    files: tuple[JudgedFile, ...] = ()


class Judgement(Struct, frozen=True, kw_only=True):
    provider: str
    trees: Trees
    answer: JudgeAnswer = JudgeAnswer()
    verified: tuple[str, ...] = ()  # Criteria whose quotation stands in the reviewed tree.
    trouble: str | None = None


class Proof(Struct, frozen=True):
    """Whether the new tests fail without the change."""

    holds: bool
    evidence: str


class Trials(Struct, frozen=True, kw_only=True):
    """All that was run for a review, kept while the tree stays as it is."""

    trees: Trees | None = None
    checks: tuple[CheckResult, ...] = ()
    confinement: str | None = None
    left_by_checks: tuple[Delta, ...] = ()
    proof: Proof | None = None
    judgement: Judgement | None = None


class Rulings(Struct, frozen=True):
    attested: tuple[str, ...] = ()
    waived: dict[str, str] = {}  # Path, item or criterion, to the reason.


class Review(Struct, frozen=True, kw_only=True):
    verdict: Verdict
    run: str
    trees: Trees
    changes: tuple[Change, ...]
    checklist: tuple[Item, ...]
    criteria: tuple[CriterionResult, ...]
    checks: tuple[CheckResult, ...]
    findings: tuple[Finding, ...]
    confinement: str | None = None
    ignored: dict[str, int] = {}
    caches: int = 0
    check_outputs: int = 0
    user_edits: tuple[str, ...] = ()
    new_dependencies: tuple[str, ...] = ()
    claims: tuple[Claim, ...] = ()
    notes: tuple[str, ...] = ()
    rulings: Rulings = Rulings()

    @property
    def failures(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.status == "fail"]

    def status_of(self, item_id: str) -> ItemStatus:
        return next(item.status for item in self.checklist if item.id == item_id)

    def ids(self, status: ItemStatus) -> list[str]:
        return [item.id for item in self.checklist if item.status == status]


def worst(statuses: Iterable[ItemStatus]) -> ItemStatus:
    present = set(statuses)
    order: tuple[ItemStatus, ...] = ("fail", "open", "waived")
    return next((status for status in order if status in present), "pass")


def verdict_of(items: Iterable[Item]) -> Verdict:
    status = worst(item.status for item in items)
    return "fail" if status == "fail" else "needs-review" if status == "open" else "pass"


def outcome(item_id: str, findings: Iterable[Finding], passing: str, summary: str | None = None) -> Outcome:
    """An item is as bad as its worst finding, and quotes the first such finding unless `summary` is given."""
    found = sorted(findings, key=lambda finding: finding.status != "fail")
    if not found:
        return Outcome(Item(item_id, "pass", passing))
    first = f"{found[0].path}: {found[0].message}" if found[0].path else found[0].message
    more = f" (and {len(found) - 1} more)" if len(found) > 1 else ""
    return Outcome(Item(item_id, found[0].status, summary or first + more), tuple(found))


def undecided(item_id: str, why: str) -> Outcome:
    return Outcome(Item(item_id, "open", why))


def settle(result: Outcome, rulings: Rulings) -> Outcome:
    """A waiver overrides a failure; an attestation settles what is open. Neither does the other's work."""
    item = result.item
    if item.status in ("pass", "waived"):
        return result
    reasons, findings = {}, []
    for finding in result.findings:
        reason = _waiver(finding, rulings) if finding.status == "fail" else None
        reasons[reason] = True
        findings.append(replace(finding, status="waived") if reason else finding)
    status = worst(finding.status for finding in findings) if findings else item.status
    if status == "fail" and item.id in rulings.waived:
        status, reasons = "waived", {rulings.waived[item.id]: True}
    remarks = [f"waived: {reason}" for reason in reasons if reason]
    if status == "open" and item.id in rulings.attested:
        status = "waived" if remarks else "pass"
        remarks.append("attested by the caller")
        findings = [replace(finding, status="pass") if finding.status == "open" else finding for finding in findings]
    return Outcome(Item(item.id, status, "; ".join([item.evidence, *remarks])), tuple(findings))


def _waiver(finding: Finding, rulings: Rulings) -> str | None:
    for target, reason in rulings.waived.items():
        if target == finding.item or (target not in STANDARD_ITEMS and _covers(target, finding.path)):
            return reason
    return None


def _covers(target: str, path: str | None) -> bool:
    return path is not None and f"{path.rstrip('/')}/".startswith(f"{target.rstrip('/')}/")


def settle_criterion(criterion: CriterionResult, rulings: Rulings) -> CriterionResult:
    reason = rulings.waived.get(criterion.id) or rulings.waived.get("criteria")
    if criterion.status == "fail" and reason:
        return replace(criterion, status="waived", evidence=f"{criterion.evidence}; waived: {reason}")
    if criterion.status == "open" and {criterion.id, "criteria"} & set(rulings.attested):
        return replace(criterion, status="pass", evidence="attested by the caller")
    return criterion


def with_waivers(rulings: Rulings, review: Review, targets: Sequence[str], reason: str) -> Rulings:
    names = _names(review)
    paths = [finding.path for finding in review.findings if finding.path and finding.status in ("fail", "waived")]
    waived = dict(rulings.waived)
    for target in targets:
        name, path = names.get(target.casefold()), target.removeprefix("./")
        # `tests` names an item and, often, a folder. It waives one of them: the item, if that fails.
        if name not in review.ids("fail") and any(_covers(path, each) for each in paths):
            name = f"{path}/" if path.casefold() in names else path
        elif name is None:
            failing = [*review.ids("fail"), *paths[:20]]
            hint = choose_from(target, failing) if failing else "nothing fails: leave --waive out"
            raise InputError(f"--waive {target}: no such item or failing path", hint)
        waived[name] = reason
    return replace(rulings, waived=waived)


def with_attestations(rulings: Rulings, review: Review, given: Sequence[str]) -> Rulings:
    names = _names(review)
    attested = list(rulings.attested)
    for word in (word for entry in given for word in re.split(r"[,\s]+", entry) if word):
        if word.casefold() == "all":
            attested += [*review.ids("open"), *(each.id for each in review.criteria if each.status == "open")]
        elif word.casefold() in names:
            attested.append(names[word.casefold()])
        else:
            raise InputError(f"--attest {word}: no such item or criterion", choose_from(word, names.values()))
    return replace(rulings, attested=tuple(dict.fromkeys(attested)))


def _names(review: Review) -> dict[str, str]:
    ids = [*(item.id for item in review.checklist), *(criterion.id for criterion in review.criteria)]
    return {name.casefold(): name for name in ids}
