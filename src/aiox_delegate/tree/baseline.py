"""Freezing a checkout at launch."""

import shutil
import stat
from pathlib import Path

from aiox_delegate.model import scope
from aiox_delegate.model.change import Baseline, Layer, RepoState, Trees
from aiox_delegate.model.job import Job
from aiox_delegate.model.run import Run, ref_folder
from aiox_delegate.model.text import key
from aiox_delegate.store.records import Record, Store
from aiox_delegate.system import files
from aiox_delegate.system.files import write_atomic
from aiox_delegate.system.git import filters, ignore, repo_state, user_index
from aiox_delegate.system.git.runner import Git
from aiox_delegate.tree import file_stats, protected_files
from aiox_delegate.tree.working_state import Repository, Survey


def listing_path(record: Record, prefix: str) -> Path:
    """The file that holds this repository's index as it was at launch."""
    return record.folder / f"index-{key(Path(prefix))}"


def survey_for(store: Store, run: Run, git: Git) -> Survey:
    base = run.run_dir.parent
    inside = base.is_relative_to(git.root) and base != git.root
    return Survey(git, store.runs, f"{base.relative_to(git.root)}/" if inside else None)


def freeze(survey: Survey, record: Record, run: Run, job: Job) -> Baseline:
    protected = scope.anchor(job.config.review.protected, job.project, forbidding=True)
    story = None if run.in_worktree else run.story  # The user may go on editing it beside a worktree.
    root, manifest = survey.checkout.root, survey.manifest
    trees = survey.trees()
    for prefix, found in survey.repositories.items():
        write_atomic(listing_path(record, prefix), found.listing, 0o600)
        keep_git_files(found.git.common_dir, found.state, record)
    private = protected_files.to_copy(manifest, set(survey.ignored), protected, job.guarded_files)
    baseline = Baseline(
        layers=_layers(survey, trees),
        ignored=tuple(entry for entry in survey.ignored if entry.endswith("/") or entry in manifest),
        dirty=tuple(survey.dirty),
        overlooked=tuple(survey.overlooked(trees)),
        recheck=tuple(file_stats.too_fresh(manifest, survey.started_ns)),
        unborn_submodules=survey.unborn_submodules,
        run_base=survey.run_base,
        protected=protected,
        forbidden=job.scope.forbidden,
        kept={path: record.launch_copies.keep(root / path) for path in private},
        verbatim={path: record.launch_copies.keep(root / path) for path in _not_held_by_git(survey)},
        aliases=survey.aliases,
        story=story,
        story_digest=files.digest(story) if story else "",
    )
    _pin(survey, trees, record)
    file_stats.save(manifest, record.manifest)
    record.baseline.write(baseline)
    return baseline


def _layers(survey: Survey, trees: Trees) -> dict[str, Layer]:
    ignored = set(survey.ignored)
    named = [path for path in survey.manifest if path.endswith(".gitignore")]
    # Git reads an ignore file that is itself ignored, but none inside an ignored folder.
    in_force = [path for path in named if ignore.covering(path, ignored) in (None, path)]
    ignore_files = survey.checkout.by_repository(dict.fromkeys(in_force))
    layers = {}
    for prefix, found in survey.repositories.items():
        excludes = repo_state.exclude_files(found.git, found.state.conversion)
        layers[prefix] = Layer(
            git_dir=found.git.git_dir,
            common_dir=found.git.common_dir,
            tree=trees[prefix],
            state=found.state,
            ignore_rules=ignore.read_rules(found.git.root, ignore_files[prefix], excludes),
            index_stamp=found.index_stamp,
            intended=found.intended,
        )
    return layers


def keep_git_files(common_dir: Path, state: RepoState, record: Record) -> None:
    """Copies the hooks and the other files that the state watches, so that a reject can put them back."""
    for fact in state.facts:
        if fact.startswith("file "):
            record.launch_copies.keep(common_dir / fact.removeprefix("file "))


def _not_held_by_git(survey: Survey) -> list[str]:
    """Files whose bytes no blob has: a notebook with its outputs, uncommitted LFS work, or mixed line ends."""
    paths = []
    for prefix, found in survey.repositories.items():
        suspects = {*found.dirty, *filters.stripped_files(found.git, found.state.conversion)}
        modes = {path: survey.manifest.get(prefix + path, file_stats.MARKER)[file_stats.MODE] for path in suspects}
        files = [path for path, mode in modes.items() if stat.S_ISREG(mode)]
        paths += [prefix + path for path in filters.without_a_blob(found.git, files)]
    return paths


def _pin(survey: Survey, trees: Trees, record: Record) -> None:
    """Pins the commit, the stashes and the staged work too, since a reset and a `git gc` would take them."""
    top, refs = survey.repositories[""], ref_folder(record.name)
    pins: dict[str, str | None] = {f"{refs}baseline": trees[""]}
    if top.state.head:
        pins[f"{refs}head"] = top.state.head
    stashes = [fact.removeprefix("stash ") for fact in top.state.facts if fact.startswith("stash ")]
    for number, commit in enumerate(stashes):
        pins[f"{refs}stash-{number}"] = commit
    if top.staged:
        pins[f"{refs}staged"] = _staged_tree(top)
    top.git.set_refs(pins)
    survey.checkout.pin(f"{refs}baseline", {prefix: tree for prefix, tree in trees.items() if prefix})


def _staged_tree(found: Repository) -> str:
    rows = user_index.listed_rows(found.listing)
    entries = {path: user_index.entry_of(rows[path]) for path in found.staged if path in rows}
    return found.git.overlay(found.git.empty_tree(), entries)


def forget(record: Record, *, copies_too: bool = True) -> None:
    """Deletes the bulky lists of a run that can no longer be decided, and the private copies of one that was."""
    if copies_too:
        shutil.rmtree(record.launch_copies.folder, ignore_errors=True)
    for path in (record.manifest, *record.folder.glob("index-*")):
        path.unlink(missing_ok=True)
