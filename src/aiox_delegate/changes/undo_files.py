"""Putting files back as they were at launch, in more than git records. Each step is safe to repeat."""

import os
import stat
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path

from aiox_delegate.changes import file_stats, undo_index
from aiox_delegate.changes.baseline import MANIFEST
from aiox_delegate.changes.safekeeping import Keeper, files_above
from aiox_delegate.git.checkout import Checkout
from aiox_delegate.git.runner import Git
from aiox_delegate.model.change import GITLINK, Baseline, Entry, Snapshot, Trees
from aiox_delegate.process.atomic_files import write_atomic
from aiox_delegate.process.git_folders import is_linked


class FileUndoer:
    def __init__(self, keeper: Keeper, checkout: Checkout, baseline: Baseline) -> None:
        self.keeper, self.checkout, self.baseline = keeper, checkout, baseline
        self.root = checkout.root
        self.before = file_stats.load(keeper.record.folder / MANIFEST)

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
            left_out = set(undo_index.left_out_by_sparse_checkout(self.keeper.record, prefix))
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
