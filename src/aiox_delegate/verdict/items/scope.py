"""Was any path outside the scope touched, by any route?"""

import posixpath
from collections.abc import Iterator

from aiox_delegate.changes.observe import Observation
from aiox_delegate.evidence.gathered import NO_GIT, Evidence
from aiox_delegate.model.change import SYMLINK
from aiox_delegate.model.job import Job
from aiox_delegate.model.review import Finding, Outcome, outcome, undecided
from aiox_delegate.model.text import plural

ID = "scope"


def judge(evidence: Evidence) -> Outcome:
    seen, job = evidence.seen, evidence.job
    if seen is None:
        return undecided(ID, NO_GIT)
    touched = _touched(seen, job, story_may_change=evidence.run.kind == "audit")
    failing = {}
    for path, how in touched.items():
        if objection := _objection(seen, job, path):
            failing[path] = f"{objection} ({how})"
    outside = len(failing)
    for prefix in filter(None, map(seen.checkout.owner, list(failing))):
        failing.setdefault(prefix[:-1], "this nested repository holds a change outside the scope")
    for path in seen.end.guarded.keys() & seen.now.guarded.keys():
        failing[path] = "a protected or forbidden file that git ignores was changed, staged or copied here"
    findings = [Finding(ID, path, message) for path, message in failing.items()]
    findings += [Finding(ID, path, message, "open") for path, message in _doubts(seen) if path not in failing]
    findings += [
        Finding(ID, None, f"confirm that this was kept to: {line}", "open") for line in job.task.forbidden_prose
    ]
    summary = f"{outside} of {plural(len(touched), 'path')} outside the scope" if outside else None
    return outcome(ID, findings, f"{plural(len(touched), 'path')}, all inside the scope", summary)


def _objection(seen: Observation, job: Job, path: str) -> str | None:
    is_touch_up = path in seen.attribution.later and path not in seen.attribution.executors
    return "the run was read-only" if job.sandbox == "read-only" and not is_touch_up else job.scope.objection(path)


def _touched(seen: Observation, job: Job, *, story_may_change: bool) -> dict[str, str]:
    by_other_routes = {path: "staged" for path in seen.end.staged if path in seen.now.staged}
    by_other_routes |= {path: "committed" for paths in seen.standing_commits().values() for path in paths}
    # `git add -A` sweeps up an untracked prompt or story without changing it.
    for path in (*job.guarded_files, *seen.end.own):
        if path in seen.baseline.dirty:
            by_other_routes.pop(path, None)
    opaque = {path: reason for path, reason in seen.end.opaque.items() if path in seen.now.opaque}
    touched = by_other_routes | opaque | {delta.path: delta.status for delta in seen.attribution.reviewed}
    return {path: how for path, how in touched.items() if not (story_may_change and path == job.story_path)}


def _doubts(seen: Observation) -> Iterator[tuple[str, str]]:
    yield from (
        (path, f"{reason}, so it was not reviewed")
        for path, reason in seen.now.opaque.items()
        if path in seen.end.opaque
    )
    links = [(delta.path, delta.new) for delta in seen.attribution.reviewed if delta.new and delta.new.mode == SYMLINK]
    for (path, _), target in zip(links, seen.checkout.blobs(links), strict=True):
        leads_to = posixpath.normpath(posixpath.join(posixpath.dirname(path), (target or b"").decode(errors="replace")))
        if leads_to.split("/")[0] in ("", "..", ".git"):
            yield path, "this link leads outside the work tree"
