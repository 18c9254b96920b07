"""Telling what happened in the user's other work trees from what happened in this one.

All work trees of a repository share their branches, tags and stashes. Each has a reflog of its own for HEAD, which
shows the commits that were made there and the branches that it visited.
"""

import re
from collections.abc import Collection

from aiox_delegate.git import history, linked_trees
from aiox_delegate.git.runner import Git
from aiox_delegate.model.change import RepoState

_CHECKOUT = r"checkout: moving from (\S+) to (\S+)"
_STASH_MESSAGE = r"(?:WIP on|On) ([^:]+):"
_DETACHED = "(no branch)"
_SHARED = ("ref refs/heads/", "ref refs/tags/", "stash ", "pushed ", "config local branch.")


def done_elsewhere(git: Git, start: RepoState, end: RepoState, facts: Collection[str]) -> set[str]:
    """Those of the changed facts for which another work tree shows that they are its doing."""
    branches_here = {_short(start.branch), _short(end.branch)}
    shared = [fact for fact in facts if fact.startswith(_SHARED) and _branch_of(fact, start, end) not in branches_here]
    heads = linked_trees.other_heads(git) if shared else []
    if not heads:
        return set()
    ours, theirs = history.reflog(git, "HEAD"), history.reflog(git, *heads)
    in_use = {_short(branch) for branch in linked_trees.checked_out_branches(git)}
    their_branches = in_use | (_visited(theirs) - _visited(ours))
    their_commits = {commit for commit, _ in theirs} - {commit for commit, _ in ours}

    def is_theirs(fact: str) -> bool:
        branch, now = _branch_of(fact, start, end), end.facts.get(fact)
        if now is None:  # No reflog shows who deleted a branch or dropped a stash.
            return False
        if fact.startswith("pushed "):
            return branch in their_branches and now == end.facts.get(f"ref refs/heads/{branch}")
        if branch in their_branches:
            return True
        if fact.startswith("stash "):
            return branch == _DETACHED
        return fact.startswith("ref ") and git.resolve(f"{now}^{{commit}}") in their_commits

    return set(filter(is_theirs, shared))


def is_in_use_elsewhere(git: Git, start: RepoState, end: RepoState, fact: str) -> bool:
    """Whether the fact is about a branch that another work tree has checked out."""
    ref = f"refs/heads/{_branch_of(fact, start, end)}"
    return ref not in (start.branch, end.branch) and ref in linked_trees.checked_out_branches(git)


def holds_foreign_commits(git: Git, start: RepoState, end: RepoState, ref: str) -> bool:
    """Whether a ref leads to commits that this work tree never had, such as those of a work tree that is gone."""
    tip = end.facts.get(f"ref {ref}")
    if tip is None or not git.resolve(f"{tip}^{{commit}}"):
        return False
    at_launch = [oid for fact, oid in start.facts.items() if fact.startswith("ref ")]
    visited = [commit for commit, _ in history.reflog(git, "HEAD")]
    return bool(history.listed(git, tip, without=[start.head, end.head, *at_launch, *visited]))


def _visited(reflog: list[tuple[str, str]]) -> set[str]:
    names: set[str] = set()
    for _, message in reflog:
        switch = re.fullmatch(_CHECKOUT, message)
        if switch:
            names.update(switch.groups())
    return names


def _branch_of(fact: str, start: RepoState, end: RepoState) -> str | None:
    """The branch that a fact is about, if any."""
    if fact.startswith("ref refs/heads/"):
        return fact.removeprefix("ref refs/heads/")
    if fact.startswith("pushed "):
        return fact.removeprefix("pushed refs/remotes/").partition("/")[2]
    if fact.startswith("config local branch."):
        return fact.removeprefix("config local branch.").rpartition(".")[0]
    if fact.startswith("stash "):
        made_on = re.match(_STASH_MESSAGE, end.facts.get(fact) or start.facts.get(fact, ""))
        return made_on[1] if made_on else None
    return None


def _short(branch: str | None) -> str:
    return branch.removeprefix("refs/heads/") if branch else _DETACHED
