"""Undoing what an executor did to HEAD, refs, stashes, hooks and settings. Each step is safe to repeat."""

import json
import os
from collections.abc import Collection
from contextlib import suppress

from aiox_delegate.changes import other_trees
from aiox_delegate.changes.safekeeping import Keeper
from aiox_delegate.git import history, linked_trees, operations, repo_state
from aiox_delegate.git.runner import Git
from aiox_delegate.model.change import RepoState, lasting
from aiox_delegate.model.errors import RepositoryError
from aiox_delegate.model.kept import STASH


def head_is_executors(start: RepoState, end: RepoState, now: RepoState) -> bool:
    """Whether the executor moved HEAD, and nobody has since."""
    at_launch, at_end, at_present = ((state.head, state.branch) for state in (start, end, now))
    return at_launch != at_end and at_end == at_present


def rewind_head(keeper: Keeper, git: Git, start: RepoState, end: RepoState) -> None:
    """Moves HEAD back and leaves the files, so that the executor's commits become uncommitted work."""
    if git.resolve("HEAD") not in (end.head, start.head):
        return  # An earlier try was cut short, and someone has committed since.
    if end.head and end.branch is None:
        keeper.pin(git, end.head)
    if start.branch:
        keeper.set_ref(git, start.branch, start.head)
        git("symbolic-ref", "HEAD", start.branch)
    else:
        keeper.set_ref(git, "HEAD", start.head)
        git.set_refs({"HEAD": start.head})  # This detaches it, even if it was at that commit already.
    if end.branch and end.branch != start.branch:
        keeper.set_ref(git, end.branch, start.facts.get(f"ref {end.branch}"))


def executors_facts(git: Git, start: RepoState, end: RepoState, now: RepoState) -> list[str]:
    """What changed during the run, stands so still, and was not done in another work tree."""
    changed = lasting(start.facts, end.facts, now.facts)
    standing = [fact for fact in changed if end.facts.get(fact) == now.facts.get(fact)]
    elsewhere = other_trees.done_elsewhere(git, start, end, standing)
    return [fact for fact in standing if fact not in elsewhere]


def restore_facts(keeper: Keeper, git: Git, start: RepoState, end: RepoState, facts: Collection[str]) -> list[str]:
    """Gives the facts that are beyond undoing."""
    stashes = [fact.removeprefix("stash ") for fact in facts if fact.startswith("stash ")]
    beyond = _restore_stashes(keeper, git, start, stashes) if stashes else []
    for fact in facts:
        try:
            if not fact.startswith("stash ") and not _restore_fact(keeper, git, start, end, fact):
                beyond.append(fact)
        except (OSError, RepositoryError):  # Git may have collected what the fact named. The rest is still undone.
            beyond.append(fact)
    return beyond


def _restore_fact(keeper: Keeper, git: Git, start: RepoState, end: RepoState, fact: str) -> bool:
    kind, _, name = fact.partition(" ")
    old = start.facts.get(fact)
    operation = operations.entry_of(git, fact)
    if operation and old and git.resolve("HEAD") != start.head:
        return False  # The user's unfinished merge would no longer fit the branch.
    if kind == "ref" and operation:
        git.set_refs({name: old})
    elif kind == "ref":
        return _restore_ref(keeper, git, start, end, name)
    elif kind == "file" and not os.path.isabs(name):
        keeper.put_back(git.common_dir / name, old or "")
        if operation:
            with suppress(OSError):  # Even an empty folder tells git that a rebase is under way.
                (git.git_dir / operation).rmdir()
    elif kind == "config" and name.startswith(repo_state.OWN_SCOPES):
        scope, key = name.split(" ", 1)
        if old or not key.startswith("submodule."):  # A submodule that was checked out stays so.
            keeper.set_setting(git, scope, key, json.loads(old or "[]"))
    else:
        return False
    return True


def _restore_ref(keeper: Keeper, git: Git, start: RepoState, end: RepoState, name: str) -> bool:
    if name.startswith("refs/remotes/") or name in linked_trees.checked_out_branches(git):
        return True
    if name.startswith("refs/heads/") and other_trees.holds_foreign_commits(git, start, end, name):
        return False
    keeper.set_ref(git, name, start.facts.get(f"ref {name}"))
    return True


def _restore_stashes(keeper: Keeper, git: Git, start: RepoState, disputed: list[str]) -> list[str]:
    """Drops the executor's, and puts those that it dropped back in their places."""
    old = {fact.removeprefix("stash "): message for fact, message in start.facts.items() if fact.startswith("stash ")}
    for commit, message in history.reflog(git, STASH):
        if commit in disputed and commit not in old:
            keeper.keep_stash(git, commit, message)
            _drop_stash(git, commit, spare=0)
    if old.keys().isdisjoint(disputed):
        return []
    present = dict(history.reflog(git, STASH))
    newer = [(commit, message) for commit, message in present.items() if commit not in old]
    older = [(commit, message) for commit, message in old.items() if commit in present or commit in disputed]
    lost = []
    for commit, message in reversed(newer + older):  # Each goes on top before its lower entry is dropped.
        if not git.succeeds("stash", "store", "-m", message, commit):
            lost.append(f"stash {commit}")
        _drop_stash(git, commit, spare=1)
    return lost


def _drop_stash(git: Git, commit: str, *, spare: int) -> None:
    positions = [position for position, (each, _) in enumerate(history.reflog(git, STASH)) if each == commit]
    for position in reversed(positions[spare:]):
        git("stash", "drop", "-q", f"stash@{{{position}}}")
