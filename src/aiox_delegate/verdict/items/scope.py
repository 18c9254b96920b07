"""Was any path outside the scope touched, by any route?"""

import posixpath
from collections.abc import Iterator

from aiox_delegate.changes.observe import Observation, scope_on_disk
from aiox_delegate.evidence.gathered import NO_GIT, Evidence
from aiox_delegate.model.change import SYMLINK
from aiox_delegate.model.errors import some
from aiox_delegate.model.job import Job
from aiox_delegate.model.review import Finding, Outcome, outcome, undecided
from aiox_delegate.model.text import plural
from aiox_delegate.reports.remedies import PROTECTED_OVERWRITTEN
from aiox_delegate.testcode.runner_settings import changed_tool_sections

ID = "scope"
_MANIFESTS = ("package.json", "pyproject.toml", "setup.cfg", "Cargo.toml")


def judge(evidence: Evidence) -> Outcome:
    seen, job = evidence.seen, evidence.job
    if seen is None:
        return undecided(ID, NO_GIT)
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
                ID,
                None,
                f"confirm that the change keeps to this rule, which names no path to check: {line}",
                "open",
                rule="forbidden-in-prose",
            )
        )
    paths = plural(len(touched), "path")
    summary = f"{len(breaches)} of {paths} outside the scope" if breaches else None
    return outcome(ID, findings, f"{paths}, all inside the scope", summary)


def _failing_paths(seen: Observation, breaches: list[Finding]) -> dict[str | None, Finding]:
    """One finding for each path: the breaches, the nested repositories that hold one, and the protected files."""
    failing = {finding.path: finding for finding in breaches}
    for finding in breaches:
        repository = seen.checkout.owner(finding.path or "")[:-1]
        if repository and repository not in failing:
            message = "this nested repository holds a change outside the scope"
            failing[repository] = Finding(ID, repository, message, rule="outside-scope")
    for path in sorted(seen.end.guarded.keys() & seen.now.guarded.keys()):
        message = "a protected or forbidden file that git ignores was changed, staged or copied here"
        if seen.baseline.kept.get(path, "") not in ("", seen.now.guarded[path]):
            message = PROTECTED_OVERWRITTEN
        failing[path] = Finding(ID, path, message, rule="protected-file")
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
            yield Finding(ID, path, f"the run was read-only, so no file may change ({how})", rule="read-only")
        elif objection:
            rule = "forbidden-path" if scope.forbids(path) else "outside-scope"
            yield Finding(ID, path, f"{objection} ({how})", rule=rule)


def _settings_in_manifests(seen: Observation, job: Job) -> Iterator[Finding]:
    """The default scope allows a manifest for its dependencies. It cannot allow only a part, so this is a doubt."""
    scope = scope_on_disk(job, seen.baseline)
    manifests = [delta for delta in seen.attribution.reviewed if posixpath.basename(delta.path) in _MANIFESTS]
    for path, before, after in seen.versions([delta for delta in manifests if not scope.is_explicit(delta.path)]):
        if sections := changed_tool_sections(path, before, after):
            message = f"the task does not allow this file itself, and tools' settings changed in it: {some(sections)}"
            yield Finding(ID, path, message, "open", rule="settings-in-manifest", doubt=True)


def _unreviewable(seen: Observation) -> Iterator[Finding]:
    for path, reason in seen.now.opaque.items():
        if path in seen.end.opaque:
            yield Finding(ID, path, f"{reason}, so it was not reviewed", "open", rule="not-reviewable")
    links = [(delta.path, delta.new) for delta in seen.attribution.reviewed if delta.new and delta.new.mode == SYMLINK]
    for (path, _), target in zip(links, seen.checkout.blobs(links), strict=True):
        written = (target or b"").decode(errors="replace")
        leads_to = posixpath.normpath(posixpath.join(posixpath.dirname(path), written))
        if leads_to.split("/")[0] in ("", "..", ".git"):
            yield Finding(ID, path, "this link leads outside the work tree", "open", rule="link-out-of-tree")
