"""Were git's hooks, settings, history and refs left alone, and no secret added?"""

import json
import os
from collections.abc import Iterator

from msgspec.structs import replace

from aiox_delegate.model.change import RepoState, branch_name, lasting
from aiox_delegate.model.review import Finding, ItemStatus, Outcome, outcome, undecided
from aiox_delegate.system.git import history, repo_state
from aiox_delegate.system.git.runner import Git
from aiox_delegate.tree import others_work
from aiox_delegate.tree.observe import Observation
from aiox_delegate.verdict.evidence.gathered import NO_GIT, Evidence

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
    findings += _head(seen)  # Only the top repository's HEAD counts, since updating a submodule moves its HEAD.
    for prefix in seen.repositories:
        is_shared = evidence.run.in_worktree and not prefix
        for finding in _changed_facts(seen, prefix, is_shared=is_shared):
            if is_shared:
                finding = replace(finding, message=f"{finding.message}, by the executor or by you", status="open")
            findings.append(replace(finding, path=prefix[:-1] or None))
    untouched = "hooks, settings, history and refs are as they were, and no secret was added"
    return outcome(ID, dict.fromkeys(findings), untouched)


def _finding(rule: str, message: str, status: ItemStatus = "fail") -> Finding:
    return Finding(ID, None, message, status, rule=rule)


def _head(seen: Observation) -> Iterator[Finding]:
    git = seen.checkout.top
    start, end, now = seen.states("")
    if seen.baseline.has_pulled:
        message = "commits were pulled during the run, by the executor or by you, and were not reviewed"
        yield _finding("pulled", message, "open")
    if start.branch not in (end.branch, now.branch):
        switch = f"from {branch_name(start.branch)} to {branch_name(end.branch)}"
        yield _finding("branch-switched", f"the branch was switched {switch}")
    elif start.head and not any(state.head and git.is_ancestor(start.head, state.head) for state in (end, now)):
        yield _finding("history-rewritten", f"history was rewritten: {start.head[:12]} is no longer on the branch")


def _changed_facts(seen: Observation, prefix: str, *, is_shared: bool) -> Iterator[Finding]:
    git = seen.checkout.gits[prefix]
    start, end, now = seen.states(prefix)
    facts = lasting(start.facts, end.facts, now.facts)
    # An executor in a worktree can reach the branch of the user's own tree, so there nothing is taken for the user's.
    elsewhere = set() if is_shared else others_work.done_elsewhere(git, start, end, facts)
    for fact in facts:
        finding = None if fact in elsewhere else _fact(seen, git, fact, start, end)
        # The user's own branches grow all the time beside a worktree.
        if finding and not (is_shared and finding.rule == "unreviewed-branch"):
            yield finding


def _fact(seen: Observation, git: Git, fact: str, start: RepoState, end: RepoState) -> Finding | None:
    kind, _, name = fact.partition(" ")
    old, new = start.facts.get(fact), end.facts.get(fact)
    verb = _verb(old, new)
    entry = history.entry_of(git, fact)
    if entry:
        return _operation(entry, verb)
    if kind == "stash":
        return _finding("stashed", "work was stashed") if new else _dropped_stash(git, fact, start, end)
    if kind == "pushed":
        return _finding("pushed", f"work was pushed to {branch_name(name)}")
    if kind == "file":
        return _file(seen, git, name, verb)
    if kind == "config":
        return _setting(seen, name.partition(" ")[2], new, verb, start)
    if name.startswith("refs/remotes/") or name in (start.branch, end.branch):
        return None
    return _ref(git, name, old, new, end.head)


def _ref(git: Git, name: str, old: str | None, new: str | None, head: str | None) -> Finding | None:
    if name.startswith("refs/heads/"):
        return _branch(git, name, old, new, head)
    verb = _verb(old, new)
    if name.startswith("refs/tags/"):
        return _finding("tag-changed", f"the tag {name.removeprefix('refs/tags/')} was {verb}")
    return _finding("ref-changed", f"the ref {name} was {verb}")


def _verb(old: str | None, new: str | None) -> str:
    if old is None:
        return "added"
    return "removed" if new is None else "changed"


def _dropped_stash(git: Git, fact: str, start: RepoState, end: RepoState) -> Finding:
    if others_work.is_in_use_elsewhere(git, start, end, fact):
        return _finding("stash-dropped", "a stash of another work tree was dropped, there or by the executor", "open")
    return _finding("stash-dropped", "a stash was dropped")


def _operation(entry: str, verb: str) -> Finding | None:
    operation = history.NAMES.get(entry)
    if operation is None:
        return None
    if verb == "added":
        return _finding("unfinished-operation", f"a {operation} was left unfinished", "open")
    return _finding("unfinished-operation", f"your unfinished {operation} was continued or ended", "open")


def _branch(git: Git, ref: str, old: str | None, new: str | None, head: str | None) -> Finding | None:
    name = branch_name(ref)
    if ref in history.checked_out_branches(git):
        return None
    if new is None:
        return _finding("branch-deleted", f"the branch {name} was deleted")
    if old and not git.is_ancestor(old, new):
        return _finding("branch-rewritten", f"the branch {name} was rewritten")
    if head and git.is_ancestor(new, head):
        return None
    return _finding("unreviewed-branch", f"the branch {name} has commits that were not reviewed", "open")


def _file(seen: Observation, git: Git, name: str, verb: str) -> Finding | None:
    if name.endswith("info/sparse-checkout"):  # The scope judges the files that come and go.
        return None
    message = f"the git file {name} was {verb}"
    if verb != "removed" and _is_hook_managers(seen, git, name, verb):
        return _finding("hook-manager", message, "open")
    return _finding("git-file-changed", message)


def _setting(seen: Observation, key: str, new: str | None, verb: str, start: RepoState) -> Finding | None:
    message = f"the git setting {key} was {verb}"
    if repo_state.is_identity(key):
        return Finding(ID, None, f"{message}, and your commits go by it", "open", rule="identity-changed", doubt=True)
    if not repo_state.is_risky(key) or _is_harmless(key, new or "", verb, start):
        return None
    if key == "core.hookspath" and _points_at_husky(seen, new or ""):
        return _finding("hook-manager", message, "open")
    return _finding("git-setting-changed", message)


def _is_harmless(key: str, value: str, verb: str, start: RepoState) -> bool:
    if key.startswith("branch."):
        branch = key.removeprefix("branch.").rpartition(".")[0]
        return f"refs/heads/{branch}" != start.branch
    # `git submodule init` copies these settings from the project's own .gitmodules. A leading `!` runs a command.
    return key.startswith("submodule.") and verb == "added" and '"!' not in value


def _points_at_husky(seen: Observation, value: str) -> bool:
    if not value.startswith("["):  # Of a setting outside the repository, only a hash is kept.
        return False
    paths = json.loads(value)
    return bool(paths) and _is_huskys(seen, paths[-1])


def _is_huskys(seen: Observation, hooks_path: str) -> bool:
    folder, name, rest = f"/{hooks_path.rstrip('/')}".partition("/.husky")
    if not name or rest not in ("", "/_"):
        return False
    manifest = seen.checkout.entry(seen.baseline.trees, f"{folder}/package.json".lstrip("/"))
    is_declared = b"husky" in (seen.checkout.blob("package.json", manifest) or b"")
    return is_declared or _was_tracked(seen, f"{folder}/.husky".lstrip("/"))


def _was_tracked(seen: Observation, path: str) -> bool:
    return seen.checkout.top.succeeds("cat-file", "-e", f"{seen.baseline.trees['']}:{path}")


def _is_hook_managers(seen: Observation, git: Git, name: str, verb: str) -> bool:
    """Whether this is one of the project's own tracked hooks, or its hook manager installing itself."""
    hook = git.common_dir / name
    if name.startswith("hooks/"):
        content = hook.read_bytes() if hook.is_file() else b""
        for mark, files in _HOOK_MANAGERS.items():
            if mark in content and any(_was_tracked(seen, file) for file in files):
                return True
        return False
    path = os.path.relpath(hook, seen.checkout.root)
    is_reviewed = any(delta.path == path for delta in seen.attribution.reviewed)
    return is_reviewed or (verb == "added" and _is_huskys(seen, os.path.dirname(path)))
