"""What a run's review has to say although its own tree does not show it."""

from msgspec import Struct
from msgspec.structs import replace

from aiox_delegate.evidence.gathered import Evidence
from aiox_delegate.model.review import Finding, Outcome, outcome
from aiox_delegate.store.records import Record

DOCUMENT = "remarks"


class Remarks(Struct, frozen=True):
    notes: tuple[str, ...] = ()  # Such as why a candidate won.
    findings: tuple[Finding, ...] = ()  # What only a worker could see, such as a hook that changed in its clone.


def added_to(evidence: Evidence, record: Record) -> Evidence:
    remarks = record.get(DOCUMENT, Remarks)
    if remarks is None:
        return evidence
    gates = tuple(_with_findings(gate, remarks) for gate in evidence.gates)
    return replace(evidence, gates=gates, notes=(*remarks.notes, *evidence.notes))


def _with_findings(gate: Outcome, remarks: Remarks) -> Outcome:
    """A remark can only make an item worse."""
    added = [
        finding
        for finding in remarks.findings
        if finding.item == gate.item.id and finding.status in ("fail", "open") and finding not in gate.findings
    ]
    return outcome(gate.item.id, [*gate.findings, *added], gate.item.evidence) if added else gate
