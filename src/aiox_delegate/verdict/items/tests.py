"""Do the tests cover the change, and do they still mean something?"""

from aiox_delegate.evidence.gathered import NO_GIT, Evidence
from aiox_delegate.model.review import Finding, Outcome, outcome, undecided

ID = "tests"


def judge(evidence: Evidence) -> Outcome:
    split = evidence.split
    if split is None:
        return undecided(ID, NO_GIT)
    proof = evidence.trials.proof
    if not split.code:
        return outcome(ID, split.findings, "no test was weakened, and no code changed")
    if not split.has_new_tests:
        doubt = "code changed and no test did"
    elif proof is None:
        doubt = "the new tests were not tried without the change, which needs passing checks"
    elif proof.holds:
        return outcome(ID, split.findings, proof.evidence)
    else:
        doubt = proof.evidence
    return outcome(ID, [*split.findings, Finding(ID, None, doubt, "open")], "")
