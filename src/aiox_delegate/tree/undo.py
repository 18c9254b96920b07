"""Undoing an executor's work in the files, the index and the repository. Each step is safe to repeat."""

import json
import os
import stat
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from aiox_delegate.model.change import (
    GITLINK,
    STASH,
    Baseline,
    Delta,
    Entry,
    RepoState,
    Snapshot,
    Trees,
    lasting,
)
from aiox_delegate.model.errors import RepositoryError
from aiox_delegate.model.run import ref_folder
from aiox_delegate.store.records import Record
from aiox_delegate.system.files import is_linked, write_atomic
from aiox_delegate.system.git import history, repo_state, user_index
from aiox_delegate.system.git.checkout import Checkout
from aiox_delegate.system.git.merge import merge
from aiox_delegate.system.git.runner import Git, joined
from aiox_delegate.tree import file_stats, others_work
from aiox_delegate.tree.baseline import listing_path
from aiox_delegate.tree.observe import Observation
from aiox_delegate.tree.safekeeping import Keeper, files_above

Entries = Mapping[str, Entry | None]


class Reversal(Struct, frozen=True, kw_only=True):
    """The user's tree without the executor's work. Their own edits stay, also those made between two attempts."""

    back: dict[str, Delta]  # From the executor's result to the tree without it.
    entries: dict[str, Entry | None]  # These are to be laid over the tree as it is now.
    exact: tuple[str, ...]  # The paths that then are as at the baseline.
    tangled: tuple[str, ...]  # The user's edits to these cannot be told from the executor's, and go with them.
    obstructed: tuple[str, ...]


def plan_reversal(seen: Observation) -> Reversal:
    checkout, result = seen.checkout, seen.end.trees
    earlier, outdated = _earlier_touch_ups(seen)
    target = checkout.overlay(seen.baseline.trees, earlier)
    back = {delta.path: delta for delta in checkout.diff(result, target) if delta.path not in seen.end.own}
    since = {delta.path: delta for delta in checkout.diff(result, seen.now.trees)}
    merged = merge(checkout, since.values(), back.values(), adjacent=True)
    tangled = [path for path in merged.conflicts if path in since and path not in merged.obstructed]
    entries = merged.entries | {path: back[path].new for path in tangled}
    return Reversal(
        back=back,
        entries=entries,
        exact=tuple(path for path, entry in entries.items() if entry == back[path].new and path not in earlier),
        tangled=(*tangled, *outdated),
        obstructed=merged.obstructed,
    )


def _earlier_touch_ups(seen: Observation) -> tuple[dict[str, Entry | None], list[str]]:
    """Those that can be laid over the baseline, and the paths of those that a pull has made unfit for it."""
    at_baseline = {delta.path: delta.old for delta in seen.attribution.reviewed}
    fitting, outdated = {}, []
    for delta in seen.earlier_touch_ups:
        if delta.path not in at_baseline:  # A later attempt has undone the edit.
            at_baseline[delta.path] = seen.checkout.entry(seen.baseline.trees, delta.path)
        if at_baseline[delta.path] == delta.old:
            fitting[delta.path] = delta.new
        else:
            outdated.append(delta.path)
    return fitting, outdated


def carry_touch_ups(seen: Observation, new: Record) -> None:
    """The next attempt starts on top of the user's edits, and would otherwise be taken for their author."""
    edited = seen.attribution.later.union(delta.path for delta in seen.earlier_touch_ups)
    if not edited:
        return
    checkout = seen.checkout
    without_executor = checkout.overlay(seen.now.trees, plan_reversal(seen).entries)
    touch_ups = checkout.diff(seen.baseline.trees, without_executor)
    checkout.pin(f"{ref_folder(new.name)}touch-ups", without_executor)
    new.touch_ups.write([delta for delta in touch_ups if delta.path in edited])


class FileUndoer:
    """Puts files back as they were at launch, in more than git records."""

    def __init__(self, keeper: Keeper, checkout: Checkout, baseline: Baseline) -> None:
        self.keeper, self.checkout, self.baseline = keeper, checkout, baseline
        self.root = checkout.root
        self.before = file_stats.load(keeper.record.manifest)

    def write_out(self, entries: Mapping[str, Entry | None], trees: Trees, exact: Collection[str]) -> None:
        """The paths of `exact` are back at their baseline blobs, and also get their old bytes and permissions."""
        # A file with a private copy needs no checkout, which would fail once `git lfs prune` has taken its content.
        copied = {path for path in exact if entries[path] and self._can_be_copied_back(path)}
        self.keeper.keep(self.root / path for path in copied)
        self.keeper.write_out(self.checkout, {path: entries[path] for path in entries if path not in copied}, trees)
        unlisted = []
        for path in exact:
            entry = entries[path]
            if entry and entry.mode == GITLINK:
                self._reattach_submodule(path)
            elif entry and path in self.before:
                self._restore_bytes(path, entry)
            elif entry:
                unlisted.append(path)
        self._leave_out_again(unlisted)
        for on_disk, in_git in self.baseline.aliases.items():
            if in_git in exact:
                with suppress(OSError):  # A checkout writes git's spelling of the name, and the user had another.
                    os.rename(self.root / in_git, self.root / on_disk)

    def restore_disturbed(self, end: Snapshot) -> None:
        """Line ends and permissions that git does not see, unless someone has touched the file since."""
        for path, changed_at in end.disturbed.items():
            with suppress(OSError):
                if (self.root / path).lstat().st_ctime_ns == changed_at:
                    self._restore_bytes(path, self.checkout.entry(self.baseline.trees, path))

    def restore_unversioned(self, end: Snapshot, now: Snapshot) -> list[str]:
        """Protected files, and repositories that the executor made. Gives the paths that cannot be put back."""
        beyond = []
        for path in end.guarded.keys() & now.guarded.keys():
            was_edited_later = end.guarded[path] != now.guarded[path]
            if was_edited_later or not self._restore_guarded(path):
                beyond.append(path)
        for path in end.opaque.keys() & now.opaque.keys():
            if not self._restore_opaque(path, end):
                beyond.append(path)
        return sorted(beyond)

    def _can_be_copied_back(self, path: str) -> bool:
        file = self.root / path
        is_in_the_way = file.is_symlink() or file.is_dir() or files_above(self.root, [path])
        return path in self.baseline.verbatim and not is_in_the_way

    def _leave_out_again(self, paths: list[str]) -> None:
        for prefix in {self.checkout.owner(path) for path in paths}:
            left_out = set(left_out_by_sparse_checkout(self.keeper.record, prefix))
            self.keeper.write_out(self.checkout, dict.fromkeys(left_out.intersection(paths)), {})

    def _restore_bytes(self, path: str, entry: Entry | None) -> None:
        file, old = self.root / path, self.before[path]
        if file.is_symlink() or not stat.S_ISREG(old[file_stats.MODE]):
            return
        if path in self.baseline.verbatim:
            self.keeper.put_back(file, self.baseline.verbatim[path])
        elif file.stat().st_size != old[file_stats.SIZE]:
            self._restore_line_ends(file, self.checkout.blob(path, entry) or b"", old[file_stats.SIZE])
        with suppress(OSError):
            file.chmod(stat.S_IMODE(old[file_stats.MODE]))

    def _restore_line_ends(self, file: Path, blob: bytes, old_size: int) -> None:
        """A clean file need not have had the line ends that a checkout writes. Its old size tells which it had."""
        for content in (blob, blob.replace(b"\n", b"\r\n")):
            if content and len(content) == old_size:
                self.keeper.keep([file])
                write_atomic(file, content)
                return

    def _reattach_submodule(self, path: str) -> None:
        folder, git = self.root / path, self.checkout.gits.get(f"{path}/")
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            if git and not (folder / ".git").exists():
                write_atomic(folder / ".git", os.fsencode(f"gitdir: {os.path.relpath(git.git_dir, folder)}\n"))

    def _restore_guarded(self, path: str) -> bool:
        file, old = self.root / path, self.before.get(path)
        if old and path not in self.baseline.kept:
            entry = self.checkout.entry(self.baseline.trees, path)  # A protected file was copied over a tracked one.
            if entry:
                self.write_out({path: entry}, self.baseline.trees, exact=[path])
            return entry is not None
        if file.is_dir() and not file.is_symlink() and not self.keeper.move_away(file):
            return False
        try:
            is_the_same_link = old and file.is_symlink() and file.lstat().st_ctime_ns == old[file_stats.CTIME]
            self.keeper.put_back(file.resolve() if is_the_same_link else file, self.baseline.kept.get(path, ""))
        except OSError:
            return False
        return True

    def _restore_opaque(self, path: str, end: Snapshot) -> bool:
        place = self.root / path
        if f"{path}/" in self.baseline.layers:
            return False
        if path in self.before:
            return path in end.staged  # Such a file only has to leave the index.
        if place.name == ".git" and is_linked(place.parent):
            return False  # Someone may be working in that work tree.
        if os.path.lexists(place) and not self.keeper.move_away(place):
            return False
        with suppress(OSError):
            for folder in Path(path).parents[:-1]:
                (self.root / folder).rmdir()
        for submodule in self.baseline.unborn_submodules:
            if path.startswith(f"{submodule}/"):
                self._restore_in_submodule(submodule, path.removeprefix(f"{submodule}/"))
        return True

    def _restore_in_submodule(self, submodule: str, path: str) -> None:
        self._reattach_submodule(submodule)
        if (self.root / submodule / ".git").exists():
            Git(self.root / submodule).succeeds("checkout", "HEAD", "--", f":(literal){path}")


def keep_staged(keeper: Keeper, checkout: Checkout, now: Snapshot, paths: Collection[str]) -> None:
    """Before these paths' rows are replaced: what only the index holds of them is kept under a ref."""
    rows = {path: row for path, row in now.staged.items() if row and path in paths and path not in now.guarded}
    as_staged = checkout.overlay(now.trees, {path: user_index.entry_of(row) for path, row in rows.items()})
    for prefix in checkout.changed(now.trees, as_staged):
        git = checkout.gits[prefix]
        keeper.pin(git, git.commit(as_staged[prefix], [], "Staged files"))


def staged_commit(checkout: Checkout, prefix: str, now: Snapshot) -> str | None:
    """A commit that holds the staged files of one repository, but for protected ones."""
    entries = {}
    for path, row in checkout.by_repository(now.staged)[prefix].items():
        if row and prefix + path not in now.guarded:
            entries[path] = user_index.entry_of(row)
    if not entries:
        return None
    git = checkout.gits[prefix]
    return git.commit(git.overlay(git.empty_tree(), entries), [], "Staged files")


def committed_since_launch(checkout: Checkout, record: Record, heads: Mapping[str, str | None]) -> Entries:
    """Where each repository's HEAD has left that of the launch, whose index would therefore stage a revert."""
    layers = record.baseline.read().layers
    entries: dict[str, Entry | None] = {}
    for prefix, head in heads.items():
        at_launch = layers[prefix].state.head
        if head and head != at_launch:
            deltas = checkout.diff_one(prefix, at_launch or checkout.gits[prefix].empty_tree(), head)
            entries |= {delta.path: delta.new for delta in deltas}
    return entries


def restore_index(checkout: Checkout, record: Record, paths: Collection[str], instead: Entries) -> None:
    """Gives these paths their rows of the launch, or their entries in `instead` where they have one."""
    as_at_launch = checkout.by_repository({path: None for path in paths if path not in instead})
    otherwise = checkout.by_repository({path: instead[path] for path in paths if path in instead})
    for prefix, git in checkout.gits.items():
        if otherwise[prefix]:
            _replace_rows(git, otherwise[prefix])
        if as_at_launch[prefix]:
            _restore_rows(git, record, prefix, as_at_launch[prefix])


def _replace_rows(git: Git, entries: Entries) -> None:
    git.set_entries(dict(entries), None, len(git.empty_tree()))


def _restore_rows(git: Git, record: Record, prefix: str, paths: Collection[str]) -> None:
    at_launch = user_index.listed_rows(listing_path(record, prefix).read_bytes())
    rows = {path: at_launch[path] for path in paths if path in at_launch}
    intended = _only_intended(git, record, prefix, rows)
    rows = {path: row for path, row in rows.items() if path not in intended}

    _replace_rows(git, dict.fromkeys(paths))
    lines = []
    for path, row in rows.items():
        lines += [f"{side.partition(' ')[2]}\t{path}" for side in row.split("\n")]
    git("update-index", "-z", "--index-info", stdin=joined(lines))

    flags = {"--assume-unchanged": user_index.is_assumed_unchanged, "--skip-worktree": user_index.is_skipped}
    for flag, is_set in flags.items():
        flagged = [path for path, row in rows.items() if is_set(row)]
        if flagged:
            git("update-index", flag, "-z", "--stdin", stdin=joined(flagged))
    if intended:
        from_stdin = ("--pathspec-from-file=-", "--pathspec-file-nul")
        git("--literal-pathspecs", "add", "--intent-to-add", "--force", *from_stdin, stdin=joined(intended))


def _only_intended(git: Git, record: Record, prefix: str, rows: dict[str, str]) -> set[str]:
    marked = rows.keys() & record.baseline.read().layers[prefix].intended
    if not marked:
        return set()
    empty_blob = git.text("hash-object", "--stdin")
    return {path for path in marked if empty_blob in rows[path] and os.path.lexists(git.root / path)}


def left_out_by_sparse_checkout(record: Record, prefix: str) -> list[str]:
    """The files that the index had at launch and the disk had not."""
    before = file_stats.load(record.manifest)
    rows = user_index.listed_rows(listing_path(record, prefix).read_bytes())
    skipped = [prefix + path for path, row in rows.items() if user_index.is_skipped(row)]
    return [path for path in skipped if path not in before]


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
    elsewhere = others_work.done_elsewhere(git, start, end, standing)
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
    operation = history.entry_of(git, fact)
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
    if name.startswith("refs/remotes/") or name in history.checked_out_branches(git):
        return True
    if name.startswith("refs/heads/") and others_work.holds_foreign_commits(git, start, end, name):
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
