"""Carrying the first attempt's baseline into a further one, with what the user has done since folded in."""

import shutil
import time
from collections.abc import Collection, Sequence

from msgspec.structs import replace

from aiox_delegate.changes import file_stats, snapshot
from aiox_delegate.changes.baseline import MANIFEST, keep_git_files, listing_path
from aiox_delegate.changes.observe import Observation
from aiox_delegate.changes.protected_paths import is_protected
from aiox_delegate.git import ignore, index_listing, repo_state
from aiox_delegate.git.runner import Git
from aiox_delegate.model.change import Delta, Layer, RepoState, Trees
from aiox_delegate.model.run import ref_folder
from aiox_delegate.process import file_digest
from aiox_delegate.process.atomic_files import write_atomic
from aiox_delegate.store import private_copies
from aiox_delegate.store.records import Record


def carry_over(seen: Observation, old: Record, new: Record, work: Collection[str], theirs: Sequence[Delta]) -> None:
    """`work` are the paths that stay the executor's, and `theirs` the user's edits, which must not become so."""
    checkout, baseline = seen.checkout, seen.baseline
    executors = {*work, *seen.end.guarded, *seen.end.opaque}
    their_paths = {delta.path for delta in theirs}

    started_ns = time.time_ns()
    before = file_stats.load(old.folder / MANIFEST)
    scanned = snapshot.scan(checkout, baseline, new)
    manifest = {path: info for path, info in scanned.items() if path not in executors}
    manifest |= {path: before[path] for path in executors if path in before}
    users_files = file_stats.differing(before, manifest) - executors

    old_copies = old.folder / private_copies.FOLDER
    if new is not old and old_copies.is_dir():
        shutil.copytree(old_copies, new.folder / private_copies.FOLDER, copy_function=private_copies.link_or_copy)
    appeared = [path for path in users_files if is_protected(path, baseline.protected, manifest)]
    private = {*baseline.kept, *ignore.matching(baseline.layers[""].ignore_rules, appeared)} - executors
    rewritten = users_files.intersection(baseline.verbatim)

    def fresh_copies(paths: Collection[str]) -> dict[str, str]:
        return {path: private_copies.keep(checkout.root / path, new.folder) for path in paths}

    trees = checkout.overlay(baseline.trees, {delta.path: delta.new for delta in theirs})
    carried = replace(
        baseline,
        layers=_layers(seen, trees, new),
        dirty=tuple({*baseline.dirty, *their_paths}),
        recheck=tuple({*file_stats.too_fresh(scanned, started_ns), *executors, *their_paths}),
        kept=baseline.kept | fresh_copies(private),
        verbatim={path: name for path, name in (baseline.verbatim | fresh_copies(rewritten)).items() if name},
        story_digest=_story_digest(seen),
    )
    checkout.pin(f"{ref_folder(new.name)}baseline", trees)
    file_stats.save(manifest, new.folder / MANIFEST)
    new.write("baseline", carried)


def _layers(seen: Observation, trees: Trees, new: Record) -> dict[str, Layer]:
    layers = {}
    for prefix, git in seen.checkout.gits.items():
        layer = seen.baseline.layers[prefix]
        state = _state(git, layer.state, seen.end.states.get(prefix, layer.state))
        layers[prefix] = replace(layer, tree=trees[prefix], state=state, index_stamp=index_listing.stamp(git))
        write_atomic(listing_path(new, prefix), git(*index_listing.COMMAND), 0o600)
        keep_git_files(git.common_dir, state, new)
    return layers


def _state(git: Git, start: RepoState, end: RepoState) -> RepoState:
    """The repository as it is now, but for what the executor changed, which stays on its account."""
    now = repo_state.start_reading(git, start)()
    disputed = {fact for fact in start.facts | end.facts if start.facts.get(fact) != end.facts.get(fact)}
    disputed.discard(f"ref {now.branch}")
    facts = {fact: value for fact, value in now.facts.items() if fact not in disputed}
    facts |= {fact: start.facts[fact] for fact in disputed if fact in start.facts}
    return replace(now, facts=facts, conversion=start.conversion)


def _story_digest(seen: Observation) -> str:
    """The user may have edited the story since, but an edit of the executor's must go on showing."""
    baseline = seen.baseline
    if baseline.story and seen.end.story_digest == baseline.story_digest:
        return file_digest.digest(baseline.story)
    return baseline.story_digest
