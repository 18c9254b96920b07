"""One repository's files inside a scratch copy. An index of their own tells what a check did to them."""

import os
from collections.abc import Callable, Collection
from pathlib import Path

from aiox_delegate.changes import mirror
from aiox_delegate.git.runner import Git, joined, split
from aiox_delegate.model.change import GITLINK, Entry

# Whatever the user has set, git has to notice every write to these files.
_WATCHFUL = ("core.trustctime=true", "core.checkStat=default", "core.fileMode=true", "core.preloadIndex=true")


class TrackedCopy:
    def __init__(self, source: Git, root: Path, index: Path) -> None:
        self.root, self.index = root, index
        self._git = Git(root, source.git_dir)
        self._git.overrides = (*source.overrides, *_WATCHFUL)

    def fill(self, tree: str) -> None:
        self.root.mkdir(parents=True, exist_ok=True)
        self.index.unlink(missing_ok=True)
        self._git("read-tree", "--reset", "-u", "--no-recurse-submodules", tree, index=self.index)

    def update(
        self, entries: dict[str, Entry | None], restored: Collection[str], id_length: int, mtime: int | None
    ) -> None:
        """Sets these entries, and writes the `restored` paths anew. `mtime` replaces the clock for what is written."""
        for path, entry in entries.items():
            if entry is None:
                self._delete(path)
            elif entry.mode == GITLINK and not os.path.isdir(self.root / path):
                mirror.remove(self.root, path)
        self.root.mkdir(parents=True, exist_ok=True)
        self._git.set_entries(entries, self.index, id_length)
        written = [path for path, entry in entries.items() if entry]
        written += [path for path in restored if path not in entries]
        for path in (*entries, *restored):
            mirror.forget_bytecode(self.root, path)
        if written:
            self._git("checkout-index", "-f", "-u", "-z", "--stdin", stdin=joined(written), index=self.index)
        if written and mtime:
            self.set_times(dict.fromkeys(written, mtime * 10**9))

    def set_times(self, nanoseconds: dict[str, int]) -> None:
        for path, moment in nanoseconds.items():
            os.utime(self.root / path, ns=(moment, moment), follow_symlinks=False)
        if nanoseconds:
            self._git("update-index", "-q", "--ignore-submodules", "--refresh", index=self.index, ok=(0, 1))

    def files(self) -> list[str]:
        return [
            path for path in split(self._git("ls-files", "-z", index=self.index)) if os.path.lexists(self.root / path)
        ]

    def start_survey(self) -> Callable[[], tuple[list[str], list[str]]]:
        """The function that it returns gives the tracked files that were touched, and the untracked entries."""
        touched = self._git.start("diff-files", "--name-only", "-z", "--ignore-submodules=all", index=self.index)
        others = self._git.start("ls-files", "-z", "--others", "--directory", index=self.index)
        return lambda: (split(touched()), split(others()))

    def rewritten(self) -> list[str]:
        """The tracked files whose content differs, and not only their times."""
        options = ("--name-only", "-z", "--no-renames", "--no-ext-diff", "--no-textconv", "--ignore-submodules=all")
        return split(self._git("diff", *options, index=self.index, settings=("diff.autoRefreshIndex=true",)))

    def _delete(self, path: str) -> None:
        """A folder that held nothing else goes too, since Python would import it as a package."""
        mirror.remove(self.root, path)
        for folder in Path(path).parents[:-1]:
            try:
                names = os.listdir(self.root / folder)
            except OSError:
                continue
            if set(names) - {"__pycache__"}:
                return
            mirror.remove(self.root, str(folder))
