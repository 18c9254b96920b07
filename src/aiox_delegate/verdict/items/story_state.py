"""Was the story or the task record left alone?"""

from aiox_delegate.changes.observe import Observation
from aiox_delegate.evidence.gathered import NO_GIT, Evidence
from aiox_delegate.model.review import Finding, Outcome, outcome, undecided

ID = "story-state"
_RECORDS = ("/.agent/tasks/", "/.agent/artifacts/")


def judge(evidence: Evidence) -> Outcome:
    seen, story = evidence.seen, evidence.job.story_path
    if seen is None:
        return undecided(ID, NO_GIT)
    touched = _touched(seen, story)
    touched -= set(evidence.job.branch_records)  # `stories/branch_stories` judges these, and adds its findings.
    changed = [path for path in sorted(touched) if path == story or _is_task_record(path)]
    if evidence.run.kind == "audit":
        message = "the branch changes this task record, which belongs to none of its own stories"
        passing = "no story's criteria or scope changed"
    else:
        message = "this story or task record changed before the review approved it"
        passing = "the story is as it was at launch" if story else "no story or task record changed"
    return outcome(ID, [Finding(ID, path, message, rule="story-changed") for path in changed], passing)


def _touched(seen: Observation, story: str | None) -> set[str]:
    touched = {delta.path for delta in seen.attribution.reviewed}
    touched |= seen.end.guarded.keys() & seen.now.guarded.keys()
    for paths in seen.standing_commits().values():
        touched |= set(paths).difference(seen.baseline.dirty, seen.end.own)
    if story and story not in seen.pulled and story_was_edited(seen):
        touched.add(story)
    return touched


def _is_task_record(path: str) -> bool:
    return any(folder in f"/{path}" for folder in _RECORDS)


def story_was_edited(seen: Observation) -> bool:
    """This also sees a story that git does not: an ignored one, or one outside the repository."""
    return seen.baseline.story_digest not in (seen.end.story_digest, seen.now.story_digest)
