"""Freezing a checkout at launch, and carrying that baseline into a further attempt."""

import os
import shutil
import stat
import time
from collections.abc import Collection, Sequence
from functools import cache
from pathlib import Path

from msgspec.structs import replace

from aiox_delegate.changes import file_stats
from aiox_delegate.changes.working_state import Repository, Survey, raw_ids
from aiox_delegate.git import ignore, repo_state
from aiox_delegate.git.checkout import Checkout
from aiox_delegate.model.change import Baseline, Delta, Entry, Layer, RepoState, Snapshot, Trees
from aiox_delegate.model.run import ref_folder
from aiox_delegate.model.scope import literal_start, matcher
from aiox_delegate.model.text import key
from aiox_delegate.model.untracked import holds_secrets, is_cache, is_generated
from aiox_delegate.process import file_digest
from aiox_delegate.process.atomic_files import write_atomic
from aiox_delegate.store import private_copies
from aiox_delegate.store.records import Record

MANIFEST = "files.msgpack"


def listing_path(record: Record, prefix: str) -> Path:
    return record.folder / f"index-{key(Path(prefix))}"


def is_protected(path: str, patterns: tuple[str, ...], files: Collection[str]) -> bool:
    if is_generated(path) or is_cache(path, files):  # These hold sample keys, so it takes a pattern that points there.
        return matcher(_pointing(patterns))(path)
    return holds_secrets(path) or matcher(patterns)(path)


@cache
def _pointing(patterns: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(pattern for pattern in patterns if literal_start(pattern))


def freeze(
    survey: Survey,
    record: Record,
    *,
    protected: tuple[str, ...],
    forbidden: tuple[str, ...],
    story: Path | None,
    guarded_files: Collection[str],
) -> Baseline:
    checkout, manifest = survey.checkout, survey.manifest
    trees = survey.trees()
    ignored = set(survey.ignored)
    ignore_files = checkout.by_repository({path: path for path in manifest if path.endswith(".gitignore")})
    layers = {}
    for prefix, found in survey.repositories.items():
        own = [name for name, path in ignore_files[prefix].items() if ignore.covering(path, ignored) in (None, path)]
        excludes = repo_state.exclude_files(found.git, found.state.conversion)
        layers[prefix] = Layer(
            git_dir=found.git.git_dir,
            common_dir=found.git.common_dir,
            tree=trees[prefix],
            state=found.state,
            ignore_rules=ignore.read_rules(found.git.root, own, excludes),
            index_stamp=found.index_stamp,
            intended=found.intended,
        )
        write_atomic(listing_path(record, prefix), found.listing, 0o600)
        _keep_state_files(found.git.common_dir, found.state, record)
    private = _private_files(survey, protected, guarded_files)
    baseline = Baseline(
        layers=layers,
        ignored=tuple(entry for entry in survey.ignored if entry.endswith("/") or entry in manifest),
        dirty=tuple(survey.dirty),
        overlooked=tuple(survey.overlooked(trees)),
        recheck=tuple(file_stats.too_fresh(manifest, survey.started_ns)),
        unborn_submodules=survey.unborn_submodules,
        run_base=survey.run_base,
        protected=protected,
        forbidden=forbidden,
        kept={path: private_copies.keep(checkout.root / path, record.folder) for path in private},
        verbatim=_keep_converted(checkout, survey.repositories, manifest, record),
        story=story,
        story_digest=file_digest.digest(story) if story else "",
    )
    _pin(checkout, trees, survey.repositories[""], record)
    file_stats.save(manifest, record.folder / MANIFEST)
    record.write("baseline", baseline)
    return baseline


def _private_files(survey: Survey, protected: tuple[str, ...], guarded_files: Collection[str]) -> list[str]:
    """The ignored files of which reject needs a copy."""
    manifest, ignored = survey.manifest, set(survey.ignored)
    watched = (entry for entry in ignored if not is_generated(entry) and not is_cache(entry, manifest))
    starts = (*(entry for entry in watched if entry.endswith("/")), *map(literal_start, _pointing(protected)))
    candidates = (path for path in manifest if path in ignored or path.startswith(starts))
    found = [path for path in candidates if is_protected(path, protected, manifest)]
    return [path for path in (*found, *guarded_files) if path in manifest and ignore.covering(path, ignored)]


def _keep_state_files(common_dir: Path, state: RepoState, record: Record) -> None:
    for fact in state.facts:
        if fact.startswith("file "):
            private_copies.keep(common_dir / fact.removeprefix("file "), record.folder)


def _keep_converted(
    checkout: Checkout, repositories: dict[str, Repository], manifest: file_stats.Manifest, record: Record
) -> dict[str, str]:
    """Uncommitted files whose bytes, as they are, git does not hold: mixed line ends under autocrlf, say."""
    kept = {}
    for prefix, found in repositories.items():
        modes = {path: manifest.get(prefix + path, file_stats.MARKER)[file_stats.MODE] for path in found.dirty}
        ids = raw_ids(found.git, [path for path, mode in modes.items() if stat.S_ISREG(mode)], write=False)
        asked = "".join(f"{oid}\n" for oid in ids.values()).encode()
        answers = found.git("cat-file", "--batch-check", stdin=asked).splitlines() if ids else []
        for path, answer in zip(ids, answers, strict=True):
            if answer.endswith(b"missing"):
                kept[prefix + path] = private_copies.keep(checkout.root / prefix / path, record.folder)
    return kept


def _pin(checkout: Checkout, trees: Trees, top: Repository, record: Record) -> None:
    """The commit, the stashes and the staged work too: a reset and a garbage collection would take them."""
    refs = ref_folder(record.name)
    pins: dict[str, str | None] = {f"{refs}baseline": trees[""]}
    if top.state.head:
        pins[f"{refs}head"] = top.state.head
    stashes = (fact.removeprefix("stash ") for fact in top.state.facts if fact.startswith("stash "))
    pins |= {f"{refs}stash-{number}": commit for number, commit in enumerate(stashes)}
    if top.staged:
        index = repo_state.index_entries(top.listing)
        staged: dict[str, Entry | None] = {
            path: Entry(*index[path].split()[1:3]) for path in top.staged if path in index
        }
        pins[f"{refs}staged"] = top.git.overlay(top.git.empty_tree(), staged)
    top.git.set_refs(pins)
    checkout.pin(f"{refs}baseline", {prefix: tree for prefix, tree in trees.items() if prefix})


def carry_over(
    checkout: Checkout,
    old: Record,
    new: Record,
    baseline: Baseline,
    end: Snapshot,
    work: Collection[str],
    theirs: Sequence[Delta],
) -> None:
    """The first baseline, with what the user has done since folded in, so that none of it becomes the executor's."""
    started_ns = time.time_ns()
    executors = {*work, *end.guarded, *end.opaque}
    before = file_stats.load(old.folder / MANIFEST)
    manifest = file_stats.scan(checkout.root, new.store.runs, baseline.run_base)
    recheck = file_stats.too_fresh(manifest, started_ns)
    manifest = {path: info for path, info in manifest.items() if path not in executors}
    manifest |= {path: before[path] for path in executors if path in before}
    trees = checkout.overlay(baseline.trees, {delta.path: delta.new for delta in theirs})
    if (old.folder / private_copies.FOLDER).is_dir():
        shutil.copytree(old.folder / private_copies.FOLDER, new.folder / private_copies.FOLDER, copy_function=os.link)
    layers = {}
    for prefix, git in checkout.gits.items():
        layer = baseline.layers[prefix]
        start, ended, now = layer.state.facts, end.states[prefix].facts, repo_state.start_reading(git, layer.state)()
        disputed = {fact for fact in start | ended if start.get(fact) != ended.get(fact)} - {f"ref {now.branch}"}
        facts = {fact: value for fact, value in now.facts.items() if fact not in disputed}
        facts |= {fact: start[fact] for fact in disputed if fact in start}
        state = replace(now, facts=facts, conversion=layer.state.conversion)
        layers[prefix] = replace(layer, tree=trees[prefix], state=state, index_stamp=repo_state.index_stamp(git))
        write_atomic(listing_path(new, prefix), git(*repo_state.LIST_INDEX), 0o600)
        _keep_state_files(git.common_dir, state, new)
    users_files = [path for path in file_stats.differing(before, manifest) if path not in executors]
    appeared = [path for path in users_files if is_protected(path, baseline.protected, manifest)]
    private = {*baseline.kept, *ignore.matching(baseline.layers[""].ignore_rules, appeared)} - executors
    story_is_intact = baseline.story is not None and end.story_digest == baseline.story_digest
    carried = replace(
        baseline,
        layers=layers,
        dirty=tuple({*baseline.dirty, *(delta.path for delta in theirs)}),
        recheck=tuple({*recheck, *executors, *(delta.path for delta in theirs)}),
        kept=baseline.kept | {path: private_copies.keep(checkout.root / path, new.folder) for path in private},
        verbatim={path: name for path, name in baseline.verbatim.items() if path not in users_files},
        story_digest=file_digest.digest(baseline.story)
        if baseline.story and story_is_intact
        else baseline.story_digest,
    )
    checkout.pin(f"{ref_folder(new.name)}baseline", trees)
    file_stats.save(manifest, new.folder / MANIFEST)
    new.write("baseline", carried)


def forget(record: Record, *, copies_too: bool = True) -> None:
    """Once a run can no longer be decided, the bulky lists have done their job. So have the copies, if it was."""
    if copies_too:
        shutil.rmtree(record.folder / private_copies.FOLDER, ignore_errors=True)
    for path in (record.folder / MANIFEST, *record.folder.glob("index-*")):
        path.unlink(missing_ok=True)
