"""Undoing what an executor did to a repository and to files that git does not hold. Each step is safe to repeat."""

import json
import os
import stat
from collections.abc import Collection, Mapping
from contextlib import suppress
from itertools import chain, repeat

from aiox_delegate.changes import file_stats
from aiox_delegate.changes.baseline import MANIFEST, listing_path
from aiox_delegate.git import repo_state
from aiox_delegate.git.checkout import Checkout
from aiox_delegate.git.runner import Git, joined
from aiox_delegate.model.change import GITLINK, Baseline, Entry, RepoState, Snapshot, lasting
from aiox_delegate.model.errors import RepositoryError
from aiox_delegate.process.atomic_files import write_atomic
from aiox_delegate.store import private_copies
from aiox_delegate.store.records import Record


def head_is_executors(start: RepoState, end: RepoState, now: RepoState) -> bool:
    """Whether the executor moved HEAD, and nobody has since."""
    return (start.head, start.branch) != (end.head, end.branch) == (now.head, now.branch)


def rewind_head(git: Git, start: RepoState, end: RepoState) -> None:
    """Moves HEAD back and leaves the files, so that the executor's commits become uncommitted work."""
    if start.branch:
        git("symbolic-ref", "HEAD", start.branch)
    git.set_refs({start.branch or "HEAD": start.head})
    if end.branch and end.branch != start.branch:
        git.set_refs({end.branch: start.facts.get(f"ref {end.branch}")})


def restore_index(git: Git, record: Record, prefix: str, paths: Collection[str]) -> None:
    if not paths:
        return
    before = repo_state.index_entries(listing_path(record, prefix).read_bytes())
    git.set_entries(dict.fromkeys(paths), None, len(git.empty_tree()))
    intended = _intended(git, record, prefix, {path: before[path] for path in paths if path in before})
    kept = (path for path in paths if path in before and path not in intended)
    lines = [(path, line) for path in kept for line in before[path].split("\n")]
    git("update-index", "-z", "--index-info", stdin=joined(f"{line[2:]}\t{path}" for path, line in lines))
    for flag, is_set in (("--assume-unchanged", str.islower), ("--skip-worktree", lambda mark: mark in "Ss")):
        if flagged := [path for path, line in lines if is_set(line[0])]:
            git("update-index", flag, "-z", "--stdin", stdin=joined(flagged))
    if intended:
        git(
            "--literal-pathspecs", "add", "-Nf", "--pathspec-from-file=-", "--pathspec-file-nul", stdin=joined(intended)
        )


def _intended(git: Git, record: Record, prefix: str, entries: dict[str, str]) -> set[str]:
    marked = entries.keys() & record.read("baseline", Baseline).layers[prefix].intended
    empty = git.text("hash-object", "--stdin") if marked else ""
    return {path for path in marked if empty in entries[path] and os.path.lexists(git.root / path)}


def brought_in(record: Record, prefix: str, facts: Collection[str]) -> list[str]:
    """The files that a sparse checkout had left out, if the executor changed what it holds."""
    if not any(fact.endswith(("info/sparse-checkout", "core.sparsecheckout")) for fact in facts):
        return []
    before = file_stats.load(record.folder / MANIFEST)
    entries = repo_state.index_entries(listing_path(record, prefix).read_bytes())
    return [path for path, entry in entries.items() if entry[0] in "Ss" and prefix + path not in before]


def executors_facts(start: RepoState, end: RepoState, now: RepoState) -> list[str]:
    return [fact for fact in lasting(start.facts, end.facts, now.facts) if end.facts.get(fact) == now.facts.get(fact)]


def restore_facts(git: Git, record: Record, start: RepoState, facts: Collection[str]) -> list[str]:
    """Refs, stashes, hooks and the repository's own settings. Gives what is beyond undoing."""
    beyond = _restore_stashes(git, start, [fact[6:] for fact in facts if fact.startswith("stash ")])
    for fact in facts:
        try:
            if not fact.startswith("stash ") and not _restore_fact(git, record, start, fact):
                beyond.append(fact)
        except (OSError, RepositoryError):  # What it named may have been collected. The rest must still be undone.
            beyond.append(fact)
    return beyond


def _restore_fact(git: Git, record: Record, start: RepoState, fact: str) -> bool:
    kind, _, name = fact.partition(" ")
    old = start.facts.get(fact)
    if kind == "ref":
        if not name.startswith("refs/remotes/") and name not in repo_state.checked_out_branches(git):
            git.set_refs({name: old})
    elif kind == "file" and not os.path.isabs(name):
        progress = repo_state.progress_of(git, name)
        if progress and old and git.resolve("HEAD") != start.head:  # The merge would no longer fit the branch.
            return False
        private_copies.put_back(git.common_dir / name, old or "", record.folder)
        if progress:
            with suppress(OSError):  # Even an empty folder tells git that a rebase is under way.
                (git.git_dir / progress).rmdir()
    elif kind == "config" and name.startswith(repo_state.OWN_SCOPES):
        _restore_setting(git, *name.split(" ", 1), values=json.loads(old or "[]"))
    else:
        return False
    return True


def _restore_setting(git: Git, scope: str, key: str, *, values: list[str]) -> None:
    if values:
        for action, value in zip(chain(["--replace-all"], repeat("--add")), values, strict=False):
            git("config", f"--{scope}", action, key, value)
    elif not key.startswith("submodule."):  # A submodule that was checked out stays so.
        git("config", f"--{scope}", "--unset-all", key, ok=(0, 5))


def _restore_stashes(git: Git, start: RepoState, disputed: list[str]) -> list[str]:
    """Drops the executor's, and puts those that it dropped back in their places."""

    def listed() -> list[tuple[str, str]]:
        return repo_state.reflog(git, "refs/stash") if git.resolve("refs/stash") else []

    def drop(commit: str, keep: int) -> None:
        for position in reversed([number for number, (each, _) in enumerate(listed()) if each == commit][keep:]):
            git("stash", "drop", "-q", f"stash@{{{position}}}")

    old = {fact[6:]: message for fact, message in start.facts.items() if fact.startswith("stash ")}
    for commit in set(disputed) - old.keys():
        drop(commit, keep=0)
    if old.keys().isdisjoint(disputed):
        return []
    present = dict(listed())
    wanted = [each for each in present.items() if each[0] not in old]
    wanted += [each for each in old.items() if each[0] in present or each[0] in disputed]
    lost = []
    for commit, message in reversed(wanted):  # Each goes on top before its lower entry is dropped.
        if not git.succeeds("stash", "store", "-m", message, commit):
            lost.append(f"stash {commit}")
        drop(commit, keep=1)
    return lost


def restore_exactly(
    checkout: Checkout, record: Record, baseline: Baseline, entries: Mapping[str, Entry | None]
) -> None:
    """For files that are back at their baseline blob: the bytes and permissions that a checkout does not give."""
    before = file_stats.load(record.folder / MANIFEST)
    for path, entry in entries.items():
        if entry and entry.mode == GITLINK:
            _restore_submodule(checkout, path)
        elif entry and path not in before:  # A sparse checkout had left it out.
            checkout.write_out({path: None}, {})
        elif entry:
            _restore_bytes(checkout, record, baseline, path, before[path])


def restore_disturbed(checkout: Checkout, record: Record, baseline: Baseline, end: Snapshot) -> None:
    """Line ends and permissions that git does not see, unless someone has touched the file since."""
    before = file_stats.load(record.folder / MANIFEST)
    for path, changed_at in end.disturbed.items():
        with suppress(OSError):
            if (checkout.root / path).lstat().st_ctime_ns == changed_at:
                _restore_bytes(checkout, record, baseline, path, before[path])


def _restore_bytes(checkout: Checkout, record: Record, baseline: Baseline, path: str, old: file_stats.Stat) -> None:
    file = checkout.root / path
    if file.is_symlink() or not stat.S_ISREG(old[file_stats.MODE]):
        return
    if path in baseline.verbatim:
        private_copies.put_back(file, baseline.verbatim[path], record.folder)
    elif file.stat().st_size != old[file_stats.SIZE]:
        # A clean file need not have had the line ends that a checkout writes. Its old size tells which it had.
        blob = checkout.blob(path, checkout.entry(baseline.trees, path))
        for content in (blob, blob.replace(b"\n", b"\r\n")) if blob else ():
            if len(content) == old[file_stats.SIZE]:
                write_atomic(file, content)
    with suppress(OSError):
        file.chmod(stat.S_IMODE(old[file_stats.MODE]))


def _restore_submodule(checkout: Checkout, path: str) -> None:
    folder, git = checkout.root / path, checkout.gits.get(f"{path}/")
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        if git and not (folder / ".git").exists():
            write_atomic(folder / ".git", os.fsencode(f"gitdir: {os.path.relpath(git.git_dir, folder)}\n"))


def restore_unversioned(
    checkout: Checkout, record: Record, baseline: Baseline, end: Snapshot, now: Snapshot
) -> list[str]:
    """Protected files, and repositories that the executor made. Gives the paths that cannot be put back."""
    before = file_stats.load(record.folder / MANIFEST)
    beyond = []
    for path in end.guarded.keys() & now.guarded.keys():
        if end.guarded[path] != now.guarded[path] or not _restore_guarded(checkout, record, baseline, path, before):
            beyond.append(path)
    for path in end.opaque.keys() & now.opaque.keys():
        if path in before or path + "/" in baseline.layers:
            beyond += [path] * (path not in end.staged or path + "/" in baseline.layers)
        elif os.path.lexists(checkout.root / path) and not _move_away(checkout, record, path):
            beyond.append(path)
        elif holder := next((name for name in baseline.unborn_submodules if path.startswith(f"{name}/")), None):
            _restore_submodule(checkout, holder)
            if (checkout.root / holder / ".git").exists():
                Git(checkout.root / holder).succeeds("checkout", "HEAD", "--", f":(literal){path[len(holder) + 1 :]}")
    return sorted(beyond)


def _move_away(checkout: Checkout, record: Record, path: str) -> bool:
    """For what no ref can hold."""
    try:
        os.renames(checkout.root / path, record.folder / "undone" / path)
    except OSError:
        return False
    return True


def _restore_guarded(
    checkout: Checkout, record: Record, baseline: Baseline, path: str, before: file_stats.Manifest
) -> bool:
    file, old = checkout.root / path, before.get(path)
    if old and path not in baseline.kept:
        entries = {path: checkout.entry(baseline.trees, path)}  # A tracked file that a protected one was copied over.
        if entries[path]:
            checkout.write_out(entries, baseline.trees)
            restore_exactly(checkout, record, baseline, entries)
        return entries[path] is not None
    if file.is_dir() and not file.is_symlink() and not _move_away(checkout, record, path):
        return False
    try:
        is_the_same_link = old and file.is_symlink() and file.lstat().st_ctime_ns == old[file_stats.CTIME]
        private_copies.put_back(
            file.resolve() if is_the_same_link else file, baseline.kept.get(path, ""), record.folder
        )
    except OSError:
        return False
    return True
