"""Changes that git itself brought into the tree, by a pull, a merge or a rebase. They are nobody's edit.

They are folded into the baseline and into the executor's result, as if the run had started after them. The review
then shows the executor's work alone, and a reject leaves what came in.
"""

from collections.abc import Collection

from msgspec import Struct
from msgspec.structs import replace

from aiox_delegate.git import history, index_listing
from aiox_delegate.git.checkout import Checkout
from aiox_delegate.git.history import Move
from aiox_delegate.git.merge import merge
from aiox_delegate.git.runner import Git
from aiox_delegate.model.change import Baseline, Delta, Entry, RepoState, Snapshot, Trees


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
        if index_listing.entry_of(staged[path]) == as_pulled[path]:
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
