"""Was the story or the task record left alone?"""

from aiox_delegate import tasks
from aiox_delegate.changes.observe import Observation
from aiox_delegate.evidence.gathered import NO_GIT, Evidence
from aiox_delegate.model.change import Delta
from aiox_delegate.model.errors import InputError
from aiox_delegate.model.review import Finding, Outcome, outcome, undecided

ID = "story-state"
_RECORDS = ("/.agent/tasks/", "/.agent/artifacts/")


def judge(evidence: Evidence) -> Outcome:
    seen, story = evidence.seen, evidence.job.story_path
    if seen is None:
        return undecided(ID, NO_GIT)
    deltas = {delta.path: delta for delta in seen.attribution.reviewed}
    committed = (path for paths in seen.standing_commits().values() for path in paths)
    touched = {*deltas, *(seen.end.guarded.keys() & seen.now.guarded.keys())}
    touched |= set(committed).difference(seen.baseline.dirty, seen.end.own)
    changed = [path for path in touched if path == story or any(folder in f"/{path}" for folder in _RECORDS)]
    if story and story not in changed and story_was_edited(seen):
        changed.append(story)
    findings = [Finding(ID, path, "changed before the review approved it") for path in changed]
    if evidence.run.kind == "audit" and story in deltas and _keeps_its_contract(seen, deltas[story]):
        findings = [finding for finding in findings if finding.path != story]
        findings.append(Finding(ID, story, "the change adds this story, or updates its state", "open"))
    return outcome(ID, findings, "the story is as it was at launch" if story else "no story or task record changed")


def story_was_edited(seen: Observation) -> bool:
    """Also sees a story that git does not: an ignored one, or one outside the repository."""
    return seen.baseline.story_digest not in (seen.end.story_digest, seen.now.story_digest)


def _keeps_its_contract(seen: Observation, delta: Delta) -> bool:
    [(path, before, after)] = seen.versions([delta])

    def contract(data: bytes) -> list[object]:
        return [(task.criteria, task.allowed, task.forbidden, task.checks) for task in tasks.read(data, path)]

    try:
        return after is not None and (before is None or contract(before) == contract(after))
    except InputError:
        return False
