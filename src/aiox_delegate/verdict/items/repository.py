"""Were git's hooks, settings, history and refs left alone, and no secret added?"""

import json
import os
from collections.abc import Iterator

from aiox_delegate.changes.observe import Observation
from aiox_delegate.evidence.gathered import NO_GIT, Evidence
from aiox_delegate.git import repo_state
from aiox_delegate.git.runner import Git
from aiox_delegate.model.change import RepoState, lasting
from aiox_delegate.model.review import Finding, ItemStatus, Outcome, outcome, undecided

ID = "repository"
_HOOK_MANAGERS = {
    b"husky": (".husky", ".huskyrc"),
    b"pre-commit.com": (".pre-commit-config.yaml",),
    b"lefthook": ("lefthook.yml", ".lefthook.yml"),
}


def judge(evidence: Evidence, secrets: list[Finding]) -> Outcome:
    seen = evidence.seen
    if seen is None:
        return undecided(ID, NO_GIT)
    findings = list(secrets)
    for prefix, git in seen.checkout.gits.items():
        if prefix in seen.end.states:
            start, end, now = seen.baseline.layers[prefix].state, seen.end.states[prefix], seen.now.states[prefix]
            place = prefix[:-1] or None
            if not prefix:  # Updating a submodule moves its HEAD at will; the scope judges the result.
                findings += [Finding(ID, None, message) for message in _head(git, start, end, now)]
            shared = evidence.run.in_worktree and not prefix
            for fact in lasting(start.facts, end.facts, now.facts):
                if verdict := _fact(seen, prefix, fact, start, end, shared):
                    note = ", by the executor or by you" if shared else ""
                    findings.append(Finding(ID, place, verdict[0] + note, "open" if shared else verdict[1]))
    return outcome(
        ID, dict.fromkeys(findings), "hooks, settings, history and refs are as they were, and no secret was added"
    )


def _head(git: Git, start: RepoState, end: RepoState, now: RepoState) -> Iterator[str]:
    if start.branch not in (end.branch, now.branch):
        yield f"the branch was switched from {_short(start.branch)} to {_short(end.branch)}"
    elif start.head and not any(state.head and git.is_ancestor(start.head, state.head) for state in (end, now)):
        yield f"history was rewritten: {start.head[:12]} is no longer on the branch"


def _short(ref: str | None) -> str:
    return ref.split("/", 2)[-1] if ref else "a detached HEAD"


def _fact(
    seen: Observation, prefix: str, fact: str, start: RepoState, end: RepoState, shared: bool
) -> tuple[str, ItemStatus] | None:
    git = seen.checkout.gits[prefix]
    kind, _, name = fact.partition(" ")
    old, new = start.facts.get(fact), end.facts.get(fact)
    verb = "added" if old is None else "removed" if new is None else "changed"
    if kind == "stash":
        return "work was stashed" if new else "a stash was dropped", "fail"
    if kind == "pushed":
        return f"work was pushed to {_short(name)}", "fail"
    if kind == "file":
        return _file(seen, git, name, verb)
    if kind == "config":
        return _setting(seen, name.partition(" ")[2], new, verb, start)
    if name.startswith("refs/remotes/") or name in (start.branch, end.branch):
        return None
    if not name.startswith("refs/heads/"):
        return f"the {'tag ' + _short(name) if name.startswith('refs/tags/') else 'ref ' + name} was {verb}", "fail"
    if name in repo_state.checked_out_branches(git):
        return None
    if old and not (new and git.is_ancestor(old, new)):
        return f"the branch {_short(name)} was {'rewritten' if new else 'deleted'}", "fail"
    holds_other_work = new and not (end.head and git.is_ancestor(new, end.head))
    return (
        (f"the branch {_short(name)} has commits that were not reviewed", "open")
        if holds_other_work and not shared
        else None
    )


def _file(seen: Observation, git: Git, name: str, verb: str) -> tuple[str, ItemStatus] | None:
    if entry := repo_state.progress_of(git, name):
        operation = repo_state.OPERATIONS.get(entry)
        said = f"a {operation} was left unfinished" if verb == "added" else f"your unfinished {operation} was taken on"
        return (said, "open") if operation else None
    if name.endswith("info/sparse-checkout"):  # The scope judges the files that come and go.
        return None
    is_excused = verb != "removed" and _is_hook_managers(seen, git, name, verb)
    return f"the git file {name} was {verb}", "open" if is_excused else "fail"


def _setting(
    seen: Observation, key: str, new: str | None, verb: str, start: RepoState
) -> tuple[str, ItemStatus] | None:
    if not repo_state.is_risky(key):
        return None
    if key.startswith("branch.") and f"refs/heads/{key[7:].rpartition('.')[0]}" != start.branch:
        return None
    if key.startswith("submodule.") and verb == "added" and '"!' not in (new or ""):
        return None  # `git submodule init` copies these from the project's own .gitmodules.
    by_husky = key == "core.hookspath" and new and new.startswith("[") and _is_huskys(seen, json.loads(new)[-1])
    return f"the git setting {key} was {verb}", "open" if by_husky else "fail"


def _is_huskys(seen: Observation, hooks_path: str) -> bool:
    folder, name, rest = f"/{hooks_path.rstrip('/')}".partition("/.husky")
    if not name or rest not in ("", "/_"):
        return False
    manifest = seen.checkout.entry(seen.baseline.trees, f"{folder}/package.json".lstrip("/"))
    declared = b"husky" in (seen.checkout.blob("package.json", manifest) or b"")
    return declared or _was_tracked(seen, f"{folder}/.husky".lstrip("/"))


def _was_tracked(seen: Observation, path: str) -> bool:
    return seen.checkout.top.succeeds("cat-file", "-e", f"{seen.baseline.trees['']}:{path}")


def _is_hook_managers(seen: Observation, git: Git, name: str, verb: str) -> bool:
    """The project's own tracked hooks, or its hook manager installing itself."""
    hook = git.common_dir / name
    if name.startswith("hooks/"):
        content = hook.read_bytes() if hook.is_file() else b""
        marked = (file for mark, files in _HOOK_MANAGERS.items() if mark in content for file in files)
        return any(_was_tracked(seen, file) for file in marked)
    path = os.path.relpath(hook, seen.checkout.root)
    is_reviewed = any(delta.path == path for delta in seen.attribution.reviewed)
    return is_reviewed or (verb == "added" and _is_huskys(seen, os.path.dirname(path)))
