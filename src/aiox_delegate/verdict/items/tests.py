"""Do the tests cover the change, and do they still mean something?"""

from msgspec.structs import replace

from aiox_delegate.evidence.gathered import NO_GIT, Evidence
from aiox_delegate.evidence.split_change import Survey
from aiox_delegate.model.review import Finding, Outcome, Proof, outcome, undecided

ID = "tests"


def judge(evidence: Evidence) -> Outcome:
    split, trials = evidence.split, evidence.trials
    if split is None:
        return undecided(ID, NO_GIT)
    read = [finding for finding in split.findings if finding not in trials.overruled]
    findings = [*trials.test_findings, *read]
    proof = trials.proof
    passing = "no test was weakened, and no code changed"
    if split.code and proof and proof.holds:
        passing = proof.evidence
    elif split.code:
        findings.append(_lack_of_proof(split, proof))
    found = outcome(ID, findings, passing)
    remarks = [f"missing evidence: {each}" for each in trials.missing_evidence]
    return Outcome(replace(found.item, evidence="; ".join([found.item.evidence, *remarks])), found.findings)


def _lack_of_proof(split: Survey, proof: Proof | None) -> Finding:
    written = split.files_with_new_tests
    if not written:
        return Finding(ID, None, "code changed and no test did", "open", rule="no-test-changed")
    why = (
        proof.evidence
        if proof
        else "the new tests were not tried without the change, because that needs checks that pass"
    )
    return Finding(ID, written[0], why, "open", rule="unproven")
