"""Putting back what an executor did to a repository and to files that git does not hold. Each step is safe to repeat."""

import json
import os
import stat
from collections.abc import Collection, Mapping
from contextlib import suppress

from aiox_delegate.model.change import GITLINK, Baseline, Entry, RepoState, Snapshot, lasting
from aiox_delegate.system import keeping, repo_state, scan
from aiox_delegate.system.baseline import MANIFEST, listing_path
from aiox_delegate.system.checkout import Checkout
from aiox_delegate.system.files import write_atomic
from aiox_delegate.system.git import Git, joined
from aiox_delegate.system.store import Record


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
    lines = [(path, line) for path in paths if path in before for line in before[path].split("\n")]
    git("update-index", "-z", "--index-info", stdin=joined(f"{line[2:]}\t{path}" for path, line in lines))
    for flag, is_set in (("--assume-unchanged", str.islower), ("--skip-worktree", lambda mark: mark in "Ss")):
        if flagged := [path for path, line in lines if is_set(line[0])]:
            git("update-index", flag, "-z", "--stdin", stdin=joined(flagged))


def executors_facts(start: RepoState, end: RepoState, now: RepoState) -> list[str]:
    return [fact for fact in lasting(start.facts, end.facts, now.facts) if end.facts.get(fact) == now.facts.get(fact)]


def restore_facts(git: Git, record: Record, start: RepoState, facts: Collection[str]) -> list[str]:
    """Refs, stashes, hooks and the repository's own settings. Gives what is beyond undoing."""
    beyond = []
    for fact in facts:
        kind, _, name = fact.partition(" ")
        old = start.facts.get(fact)
        if kind == "ref":
            if not name.startswith("refs/remotes/") and name not in repo_state.checked_out_branches(git):
                git.set_refs({name: old})
        elif kind == "stash":
            _restore_stash(git, name, old)
        elif kind == "file" and not os.path.isabs(name):
            if not name.startswith("../"):  # A hook in the work tree is put back with the other files.
                keeping.put_back(git.common_dir / name, old or "", record.folder)
        elif fact.startswith("config local "):
            key = name.removeprefix("local ")
            git("config", "--local", "--unset-all", key, ok=(0, 5))
            for value in json.loads(old or "[]"):
                git("config", "--local", "--add", key, value)
        else:
            beyond.append(fact)
    return beyond


def _restore_stash(git: Git, commit: str, message: str | None) -> None:
    stashes = [each for each, _ in repo_state.reflog(git, "refs/stash")] if git.resolve("refs/stash") else []
    if message is None and commit in stashes:
        git("stash", "drop", "-q", f"stash@{{{stashes.index(commit)}}}")
    elif message is not None and commit not in stashes:
        git.succeeds("stash", "store", "-m", message, commit)


def restore_exactly(
    checkout: Checkout, record: Record, baseline: Baseline, entries: Mapping[str, Entry | None]
) -> None:
    """For files that are back at their baseline blob: the bytes and permissions that a checkout does not give."""
    before = scan.load(record.folder / MANIFEST)
    for path, entry in entries.items():
        file, old = checkout.root / path, before.get(path)
        if entry and entry.mode == GITLINK and f"{path}/" in checkout.gits and not (file / ".git").exists():
            write_atomic(file / ".git", b"gitdir: %s\n" % bytes(checkout.gits[f"{path}/"].git_dir))
        if not (entry and entry.is_file and old and stat.S_ISREG(old[scan.MODE])):
            continue
        if path in baseline.verbatim:
            keeping.put_back(file, baseline.verbatim[path], record.folder)
        elif file.stat().st_size != old[scan.SIZE] and len(raw := checkout.blob(path, entry) or b"") == old[scan.SIZE]:
            write_atomic(file, raw)
        with suppress(OSError):
            file.chmod(stat.S_IMODE(old[scan.MODE]))


def restore_unversioned(
    checkout: Checkout, record: Record, baseline: Baseline, end: Snapshot, now: Snapshot
) -> list[str]:
    """Protected files, and repositories that the executor made. Gives the paths that cannot be put back."""
    before = scan.load(record.folder / MANIFEST)
    beyond = []
    for path in end.guarded.keys() & now.guarded.keys():
        file = checkout.root / path
        if end.guarded[path] != now.guarded[path] or (path in before and path not in baseline.kept):
            beyond.append(path)
        else:
            was_link = stat.S_ISLNK(before.get(path, scan.MARKER)[scan.MODE])
            keeping.put_back(file.resolve() if was_link else file, baseline.kept.get(path, ""), record.folder)
    for path in end.opaque.keys() & now.opaque.keys():
        if path in before or not os.path.lexists(checkout.root / path):
            beyond += [path] * (path in before or path + "/" in baseline.layers)
            continue
        try:
            os.renames(checkout.root / path, record.folder / "undone" / path)
        except OSError:
            beyond.append(path)
    return sorted(beyond)
