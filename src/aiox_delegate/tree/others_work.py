"""Telling the executor's doing from what git brought into the tree, and from the user's other work trees.

What a pull, a merge or a rebase brought is nobody's edit. It is folded into the baseline and into the executor's
result, as if the run had started later. The review then shows the executor's work alone, and a reject leaves the rest.

All work trees of a repository share their branches, tags and stashes. Each has a reflog of its own for HEAD, which
shows the commits that were made there and the branches that it visited.
"""

import re
from collections.abc import Collection

from msgspec import Struct
from msgspec.structs import replace

from aiox_delegate.model.change import Baseline, Delta, Entry, RepoState, Snapshot, Trees
from aiox_delegate.system.git import history, user_index
from aiox_delegate.system.git.checkout import Checkout
from aiox_delegate.system.git.history import Move
from aiox_delegate.system.git.merge import merge
from aiox_delegate.system.git.runner import Git

_CHECKOUT = r"checkout: moving from (\S+) to (\S+)"
_STASH_MESSAGE = r"(?:WIP on|On) ([^:]+):"
_DETACHED = "(no branch)"
_SHARED = ("ref refs/heads/", "ref refs/tags/", "stash ", "pushed ", "config local branch.")


class Rebased(Struct, frozen=True, kw_only=True):
    baseline: Baseline
    end: Snapshot
    paths: frozenset[str] = frozenset()  # All that came in.
    entangled: frozenset[str] = frozenset()  # Where that conflicts with the work in the tree.


def fold_in(checkout: Checkout, baseline: Baseline, end: Snapshot, now: Snapshot) -> Rebased:
    """This starts no git command unless HEAD has moved."""
    rebased = Rebased(baseline=baseline, end=end)
    git = checkout.top
    for move in _moves(git, baseline.layers[""].state, end.states[""]):
        if _is_a_pull(git, move):
            rebased = _pulled_during_run(checkout, rebased, move)
    for prefix in checkout.gits.keys() & end.states.keys() & now.states.keys():
        for move in _moves(checkout.gits[prefix], end.states[prefix], now.states[prefix]):
            rebased = _moved_afterwards(checkout, rebased, _brought(checkout, prefix, move), now.trees)
    return rebased


def _moves(git: Git, before: RepoState, after: RepoState) -> list[Move]:
    """The moves that changed files. A commit changes none, and nor need a reset that takes commits back."""
    if not before.head or not after.head or before.head == after.head:
        return []
    ref = after.branch if after.branch and after.branch == before.branch else "HEAD"
    found = []
    for move in history.moves(git, ref, before.head, after.head):
        is_commit = move.message.startswith("commit") and not _concludes_a_merge(move)
        is_rewind = move.message.startswith("reset") and git.is_ancestor(move.new, move.old)
        if not (is_commit or is_rewind or move.old == move.new):
            found.append(move)
    return found


def _concludes_a_merge(move: Move) -> bool:
    return move.message.startswith("commit (merge)")


def _is_a_pull(git: Git, move: Move) -> bool:
    """The executor answers for a local branch that it merges, and for any commit that it drops."""
    dropped = ("rev-list", "--cherry-pick", "--left-only", "--no-merges", "--max-count=1", f"{move.old}...{move.new}")
    if move.message.startswith("checkout") or git.text(*dropped, "--"):
        return False
    return move.message.startswith("pull") or _brings_remote_commits(git, move)


def _brings_remote_commits(git: Git, move: Move) -> bool:
    span = ("rev-list", "--count", move.new, f"^{move.old}")
    return git.text(*span, "--") != git.text(*span, "--not", "--remotes", "--")


def _brought(checkout: Checkout, prefix: str, move: Move) -> list[Delta]:
    if not _concludes_a_merge(move):
        return checkout.diff_one(prefix, move.old, move.new)
    # A merge that was committed by hand may hold the executor's work too, so only its other side counts.
    git, other_side = checkout.gits[prefix], f"{move.new}^2"
    fork = git.text("merge-base", move.old, other_side, ok=(0, 1)) or git.empty_tree()
    return checkout.diff_one(prefix, fork, other_side)


def _pulled_during_run(checkout: Checkout, rebased: Rebased, move: Move) -> Rebased:
    end = rebased.end
    brought = _brought(checkout, "", move)
    deltas = _visible(checkout, brought, rebased.baseline.trees, end.trees)
    trees, conflicts = _merged(checkout, rebased.baseline.trees, deltas, end.trees, fall_back_on=())
    baseline = _with_trees(rebased.baseline, trees, deltas)
    top = baseline.layers[""]
    top = replace(top, state=replace(top.state, head=move.new))

    pulled = set(history.listed(checkout.top, move.new, without=[move.old]))
    as_pulled = {delta.path: delta.new for delta in brought}
    staged = dict(end.staged)
    for path in as_pulled.keys() & staged.keys():
        if user_index.entry_of(staged[path]) == as_pulled[path]:
            del staged[path]
    commits = {commit: paths for commit, paths in end.commits.items() if commit not in pulled}
    return Rebased(
        baseline=replace(baseline, layers=baseline.layers | {"": top}, has_pulled=True),
        end=replace(end, commits=commits, staged=staged),
        paths=rebased.paths.union(delta.path for delta in deltas),
        entangled=rebased.entangled.union(conflicts),
    )


def _moved_afterwards(checkout: Checkout, rebased: Rebased, brought: list[Delta], now: Trees) -> Rebased:
    start, result = rebased.baseline.trees, rebased.end.trees
    work = {delta.path for delta in checkout.diff(start, result)}
    deltas = _visible(checkout, brought, result, now)
    others = [delta.path for delta in deltas if delta.path not in work]
    # Someone has resolved each conflict, and the tree holds what they made of it.
    new_start, in_start = _merged(checkout, start, deltas, now, fall_back_on=others)
    new_result, in_result = _merged(checkout, result, deltas, now, fall_back_on=[*others, *work])
    return replace(
        rebased,
        baseline=_with_trees(rebased.baseline, new_start, deltas),
        end=replace(rebased.end, trees=new_result),
        paths=rebased.paths.union(delta.path for delta in deltas),
        entangled=rebased.entangled.union(work.intersection([*in_start, *in_result])),
    )


def _visible(checkout: Checkout, deltas: list[Delta], before: Trees, after: Trees) -> list[Delta]:
    """What came in need not show in the files: a sparse checkout leaves some out, and a submodule stays put."""
    changed = {delta.path for delta in checkout.diff(before, after)}
    return [delta for delta in deltas if delta.path in changed]


def _merged(
    checkout: Checkout, trees: Trees, deltas: list[Delta], resolved: Trees, *, fall_back_on: Collection[str]
) -> tuple[Trees, tuple[str, ...]]:
    """`trees` with the deltas applied, and the conflicts. Those of `fall_back_on` are taken as `resolved` has them."""
    before = checkout.without(trees, deltas)
    merged = merge(checkout, checkout.diff(before, trees), deltas, adjacent=True)
    incoming = {delta.path: delta.new for delta in deltas}
    entries: dict[str, Entry | None] = dict(merged.entries)
    for path in merged.conflicts:
        entries[path] = checkout.entry(resolved, path) if path in fall_back_on else incoming[path]
    return checkout.overlay(trees, entries), merged.conflicts


def _with_trees(baseline: Baseline, trees: Trees, deltas: list[Delta]) -> Baseline:
    outdated = {delta.path for delta in deltas}
    return replace(
        baseline,
        layers={prefix: replace(layer, tree=trees[prefix]) for prefix, layer in baseline.layers.items()},
        verbatim={path: name for path, name in baseline.verbatim.items() if path not in outdated},
    )


def done_elsewhere(git: Git, start: RepoState, end: RepoState, facts: Collection[str]) -> set[str]:
    """Those of the changed facts for which another work tree shows that they are its doing."""
    branches_here = {_short(start.branch), _short(end.branch)}
    shared = [fact for fact in facts if fact.startswith(_SHARED) and _branch_of(fact, start, end) not in branches_here]
    heads = history.other_heads(git) if shared else []
    if not heads:
        return set()
    ours, theirs = history.reflog(git, "HEAD"), history.reflog(git, *heads)
    in_use = {_short(branch) for branch in history.checked_out_branches(git)}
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
    return ref not in (start.branch, end.branch) and ref in history.checked_out_branches(git)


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
