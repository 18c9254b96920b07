"""The last snapshot of a run whose supervisor died. It is taken late, so it may hold the user's later work too."""

import os
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from aiox_delegate.git import history
from aiox_delegate.git.checkout import Checkout
from aiox_delegate.git.runner import Git
from aiox_delegate.model.change import Baseline, RepoState, Snapshot
from aiox_delegate.model.run import Run
from aiox_delegate.store.records import Record

# A supervisor shows that it lives each second. Its executor is ended a moment after it has died.
GRACE_SECONDS = 10


def last_alive(record: Record, run: Run) -> float:
    """The latest time at which the executor is taken to have been at work."""
    signs = [run.created_ns / 1e9]
    for file in (record.life_lock, run.log):
        with suppress(OSError):
            signs.append(file.stat().st_mtime)
    return max(signs) + GRACE_SECONDS


def as_of(moment: float, checkout: Checkout, baseline: Baseline, late: Snapshot) -> Snapshot:
    """The snapshot without what changed after that moment."""

    def is_later(path: str) -> bool:
        return _changed_at(checkout.root / path) > moment

    later = [delta for delta in checkout.diff(baseline.trees, late.trees) if is_later(delta.path)]
    states = {}
    for prefix, state in late.states.items():
        states[prefix] = _state_as_of(moment, checkout.gits[prefix], baseline.layers[prefix].state, state)
    return replace(
        late,
        trees=checkout.without(late.trees, later),
        states=states,
        commits=history.new_commits(checkout.top, baseline.layers[""].state, states[""]),
        staged={path: row for path, row in late.staged.items() if not is_later(path)},
        guarded={path: digest for path, digest in late.guarded.items() if not is_later(path)},
        opaque={path: reason for path, reason in late.opaque.items() if not is_later(path)},
        disturbed={path: time for path, time in late.disturbed.items() if not is_later(path)},
    )


def _changed_at(path: Path) -> float:
    """A file that is gone went when its folder last changed, or before."""
    existing = next(place for place in (path, *path.parents) if os.path.lexists(place))
    return existing.lstat().st_ctime


def _state_as_of(moment: float, git: Git, start: RepoState, late: RepoState) -> RepoState:
    facts = dict(late.facts)
    for fact in start.facts | late.facts:
        if start.facts.get(fact) != late.facts.get(fact) and _fact_changed_at(git, fact, late) > moment:
            facts.pop(fact, None)
            if fact in start.facts:
                facts[fact] = start.facts[fact]
    head = git.text("rev-parse", "-q", "--verify", f"HEAD@{{{int(moment)} +0000}}", ok=(0, 1, 128))
    if head == late.head:
        return replace(late, facts=facts)
    return replace(late, facts=facts, head=head or start.head, branch=start.branch)


def _fact_changed_at(git: Git, fact: str, state: RepoState) -> float:
    kind, _, name = fact.partition(" ")
    if kind == "file":
        return _changed_at(git.common_dir / name)
    if kind == "config":
        return _changed_at(git.common_dir / "config") if name.startswith("local ") else 0
    commit = name if kind == "stash" else state.facts.get(fact)
    return history.committed_at(git, commit) if commit else 0
