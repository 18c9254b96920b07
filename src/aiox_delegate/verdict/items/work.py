"""Did the run complete, keep to its scope, and leave its story alone?"""

import posixpath
import re
from collections.abc import Iterator

from aiox_delegate.model.change import SYMLINK
from aiox_delegate.model.errors import some
from aiox_delegate.model.job import Job
from aiox_delegate.model.review import Finding, Outcome, outcome, undecided
from aiox_delegate.model.text import plural, shorten
from aiox_delegate.tree.observe import Observation, scope_on_disk
from aiox_delegate.verdict.evidence.gathered import NO_GIT, Evidence
from aiox_delegate.verdict.next_step import WORK_GONE
from aiox_delegate.verdict.syntax.runner_settings import changed_tool_sections

EXECUTION = "execution"
NO_CHANGE_NEEDED = "no-change-needed"
_SAYS_SO = (
    r"(?i)\b(?:no (?:code |further )?changes? (?:is |are |was |were )?(?:needed|necessary|required)"
    r"|nothing (?:needs |needed )?to (?:be )?changed?)\b"
)

SCOPE = "scope"
_MANIFESTS = ("package.json", "pyproject.toml", "setup.cfg", "Cargo.toml")

STORY_STATE = "story-state"
_RECORDS = ("/.agent/tasks/", "/.agent/artifacts/")


# Did the run complete, and do anything?


def judge_execution(evidence: Evidence) -> Outcome:
    run = evidence.run
    findings = [
        Finding(EXECUTION, None, f"the provider denied: {each}", "open", rule="denied-action") for each in run.denied
    ]
    problem = _problem(evidence)
    if problem:
        findings.append(problem)
    passing = "the branch holds a change" if run.reviews_a_branch else "the run completed"
    return outcome(EXECUTION, findings, passing)


def _problem(evidence: Evidence) -> Finding | None:
    run, seen = evidence.run, evidence.seen
    if run.status != "completed":
        because = f": {run.reason}" if run.reason else ""
        return Finding(EXECUTION, None, f"the run is {run.status}{because}", rule="not-completed")
    if seen is None:
        return Finding(EXECUTION, None, f"the run completed, but {NO_GIT}", "open", rule="no-baseline")
    if seen.attribution.executors:
        return None
    if seen.taken_back():
        message = f"the run's work is no longer in the tree, as after `git stash`; it is kept as {run.ref('result')}"
        return Finding(EXECUTION, None, message, rule=WORK_GONE)
    if evidence.job.sandbox == "read-only" or evidence.job.task.only_verifies:
        return None
    for line in evidence.executor_report.splitlines():
        if re.search(_SAYS_SO, line):
            message = f"nothing changed, so confirm what the executor says: {shorten(line.strip(), 300)}"
            return Finding(EXECUTION, None, message, "open", rule=NO_CHANGE_NEEDED)
    author = "branch" if run.reviews_a_branch else "run"
    return Finding(EXECUTION, None, f"the {author} changed nothing", rule="no-change")


# Was any path outside the scope touched, by any route?


def judge_scope(evidence: Evidence) -> Outcome:
    seen, job = evidence.seen, evidence.job
    if seen is None:
        return undecided(SCOPE, NO_GIT)
    touched = _touched(seen, job)
    for path in job.branch_records:
        touched.pop(path, None)  # A branch may update its own stories, which `story-state` judges.
    breaches = list(_breaches(seen, job, touched))
    failing = _failing_paths(seen, breaches)
    findings = list(failing.values())
    findings += [finding for finding in _unreviewable(seen) if finding.path not in failing]
    findings += [finding for finding in _settings_in_manifests(seen, job) if finding.path not in failing]
    for line in job.task.forbidden_prose:
        findings.append(
            Finding(
                SCOPE,
                None,
                f"confirm that the change keeps to this rule, which names no path to check: {line}",
                "open",
                rule="forbidden-in-prose",
            )
        )
    paths = plural(len(touched), "path")
    summary = f"{len(breaches)} of {paths} outside the scope" if breaches else None
    return outcome(SCOPE, findings, f"{paths}, all inside the scope", summary)


def _failing_paths(seen: Observation, breaches: list[Finding]) -> dict[str | None, Finding]:
    """One finding for each path: the breaches, the nested repositories that hold one, and the protected files."""
    failing = {finding.path: finding for finding in breaches}
    for finding in breaches:
        repository = seen.checkout.owner(finding.path or "")[:-1]
        if repository and repository not in failing:
            message = "this nested repository holds a change outside the scope"
            failing[repository] = Finding(SCOPE, repository, message, rule="outside-scope")
    for path in sorted(seen.end.guarded.keys() & seen.now.guarded.keys()):
        if seen.baseline.kept.get(path, "") in ("", seen.now.guarded[path]):
            message = "a protected or forbidden file that git ignores was changed, staged or copied here; undo that"
            failing[path] = Finding(SCOPE, path, message, rule="protected-file")
        else:
            message = (
                "this protected file, which git ignores, was changed or deleted; `aiox-delegate restore` puts it back"
            )
            failing[path] = Finding(SCOPE, path, message, rule="protected-file", remedy="restore")
    return failing


def _touched(seen: Observation, job: Job) -> dict[str, str]:
    """Each path, and how it was touched."""
    touched = {path: "staged" for path in seen.end.staged if path in seen.now.staged}
    for paths in seen.standing_commits().values():
        touched |= dict.fromkeys(paths, "committed")
    # `git add -A` sweeps up an untracked prompt or story without changing it.
    for path in (*job.guarded_files, *seen.end.own):
        if path in seen.baseline.dirty:
            touched.pop(path, None)
    touched |= {path: reason for path, reason in seen.end.opaque.items() if path in seen.now.opaque}
    return touched | {delta.path: delta.status for delta in seen.attribution.reviewed}


def _breaches(seen: Observation, job: Job, touched: dict[str, str]) -> Iterator[Finding]:
    scope = scope_on_disk(job, seen.baseline)
    touch_ups = seen.attribution.later - seen.attribution.executors
    for path, how in touched.items():
        objection = scope.objection(path)
        if job.sandbox == "read-only" and path not in touch_ups:
            yield Finding(SCOPE, path, f"the run was read-only, so no file may change ({how})", rule="read-only")
        elif objection:
            rule = "forbidden-path" if scope.forbids(path) else "outside-scope"
            yield Finding(SCOPE, path, f"{objection} ({how})", rule=rule)


def _settings_in_manifests(seen: Observation, job: Job) -> Iterator[Finding]:
    """The default scope allows a manifest for its dependencies. It cannot allow only a part, so this is a doubt."""
    scope = scope_on_disk(job, seen.baseline)
    manifests = [delta for delta in seen.attribution.reviewed if posixpath.basename(delta.path) in _MANIFESTS]
    for path, before, after in seen.versions([delta for delta in manifests if not scope.is_explicit(delta.path)]):
        if sections := changed_tool_sections(path, before, after):
            message = f"the task does not allow this file itself, and tools' settings changed in it: {some(sections)}"
            yield Finding(SCOPE, path, message, "open", rule="settings-in-manifest", doubt=True)


def _unreviewable(seen: Observation) -> Iterator[Finding]:
    for path, reason in seen.now.opaque.items():
        if path in seen.end.opaque:
            yield Finding(SCOPE, path, f"{reason}, so it was not reviewed", "open", rule="not-reviewable")
    links = [(delta.path, delta.new) for delta in seen.attribution.reviewed if delta.new and delta.new.mode == SYMLINK]
    for (path, _), target in zip(links, seen.checkout.blobs(links), strict=True):
        written = (target or b"").decode(errors="replace")
        leads_to = posixpath.normpath(posixpath.join(posixpath.dirname(path), written))
        if leads_to.split("/")[0] in ("", "..", ".git"):
            yield Finding(SCOPE, path, "this link leads outside the work tree", "open", rule="link-out-of-tree")


# Was the story or the task record left alone?


def judge_story_state(evidence: Evidence) -> Outcome:
    seen, story = evidence.seen, evidence.job.story_path
    if seen is None:
        return undecided(STORY_STATE, NO_GIT)
    touched = _touched_stories(seen, story)
    touched -= set(evidence.job.branch_records)  # `stories/branch_stories` judges these, and adds its findings.
    changed = [path for path in sorted(touched) if path == story or _is_task_record(path)]
    if evidence.run.reviews_a_branch:
        message = "the branch changes this task record, which belongs to none of its own stories"
        passing = "no story's criteria or scope changed"
    else:
        message = "this story or task record changed before the review approved it"
        passing = "the story is as it was at launch" if story else "no story or task record changed"
    return outcome(
        STORY_STATE, [Finding(STORY_STATE, path, message, rule="story-changed") for path in changed], passing
    )


def _touched_stories(seen: Observation, story: str | None) -> set[str]:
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
