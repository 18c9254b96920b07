"""Building a repository's tree from its baseline and the files that differ, so that no conversion hides an edit."""

import stat
from collections.abc import Collection

from aiox_delegate.changes import file_stats
from aiox_delegate.changes.comparison import Comparison
from aiox_delegate.changes.working_state import restage
from aiox_delegate.git import filters
from aiox_delegate.model.change import Delta, Entry
from aiox_delegate.model.errors import RepositoryError

Entries = dict[str, Entry | None]
_MODE_BITS_GIT_SEES = ~0o7677  # The kind of file, and its owner's right to execute it.
# The opposite settings are for file systems that have no modes or links. Where a mode really changed, this one has.
_TRUST_MODES = ("core.fileMode=true", "core.symlinks=true")


class TreeBuilder:
    """Paths are the repository's own, without its prefix."""

    def __init__(self, compared: Comparison, prefix: str, paths: Collection[str]) -> None:
        self.compared, self.prefix = compared, prefix
        self.git = compared.checkout.gits[prefix]
        self.base = compared.baseline.layers[prefix].tree
        self.now = {path: compared.now[prefix + path] for path in paths if prefix + path in compared.now}
        self.before = {path: compared.before[prefix + path] for path in self.now if prefix + path in compared.before}
        self.gone = [path for path in paths if path not in self.now]
        # Files that are the same to git, with other line ends or permissions: full path to ctime.
        self.disturbed: dict[str, int] = {}

    def build(self, links: Entries) -> str:
        known: Entries = dict.fromkeys(self.gone) | links
        remoded = [path for path in self.before if self._changed_bits(path) & _MODE_BITS_GIT_SEES]
        plain = sorted(self.now.keys() - remoded)
        try:
            tree = restage(self.git, self.base, known, {(): plain, _TRUST_MODES: remoded})
        except RepositoryError:
            if not self._attributes_changed():
                raise
            return self._unconverted(known)
        return self.git.overlay(tree, self._corrections(tree))

    def _unconverted(self, known: Entries) -> str:
        """A new attribute can name an encoding or a filter that fails. Then the bytes are taken as they are."""
        files = [path for path, info in self.now.items() if stat.S_ISREG(info[file_stats.MODE])]
        links = sorted(self.now.keys() - files)
        return restage(self.git, self.base, known | self._raw_entries(files), {(): links})

    def _corrections(self, tree: str) -> Entries:
        """Line-end rules can turn an untouched file into a change, and new attributes can hide a real one."""
        deltas = self.compared.checkout.diff_one(self.prefix, self.base, tree) if tree != self.base else []
        changed = {delta.path.removeprefix(self.prefix): delta for delta in deltas}
        corrections = self._only_converted(changed)
        alike = self.before.keys() - changed.keys()
        resized = [path for path in alike if not self._has_same_size(path)]
        if resized and self._attributes_changed():
            files = [path for path in resized if stat.S_ISREG(self.before[path][file_stats.MODE])]
            corrections |= self._raw_entries(files)
        for path in (*resized, *filter(self._changed_bits, alike)):
            self.disturbed[self.prefix + path] = self.now[path][file_stats.CTIME]
        return corrections

    def _only_converted(self, changed: dict[str, Delta]) -> Entries:
        """The files that still have the very bytes of their old blobs."""
        suspects = {}
        for path, delta in changed.items():
            if delta.old and delta.new and delta.new.is_file and self._has_same_size(path):
                suspects[path] = Entry(delta.new.mode, delta.old.oid)
        ids = filters.raw_ids(self.git, suspects)
        return {
            path: entry for path, entry in suspects.items() if ids[path] == entry.oid and entry != changed[path].new
        }

    def _has_same_size(self, path: str) -> bool:
        return path in self.before and self.before[path][file_stats.SIZE] == self.now[path][file_stats.SIZE]

    def _changed_bits(self, path: str) -> int:
        return self.before[path][file_stats.MODE] ^ self.now[path][file_stats.MODE]

    def _attributes_changed(self) -> bool:
        fact = "file info/attributes"
        for prefix, state in self.compared.states.items():
            if state.facts.get(fact) != self.compared.baseline.layers[prefix].state.facts.get(fact):
                return True
        return any(path.endswith(".gitattributes") for path in self.compared.touched)

    def _raw_entries(self, paths: list[str]) -> Entries:
        entries: Entries = {}
        for path, oid in filters.raw_ids(self.git, paths, write=True).items():
            is_executable = self.now[path][file_stats.MODE] & stat.S_IXUSR
            entries[path] = Entry("100755" if is_executable else "100644", oid)
        return entries
