"""Sorting the paths that differ from the baseline: part of the change, ignored, a cache, secret, or beyond git."""

import os
import stat
from collections import Counter
from collections.abc import Collection, Iterable

from aiox_delegate.changes import file_stats
from aiox_delegate.changes.comparison import Comparison
from aiox_delegate.changes.protected_paths import is_protected
from aiox_delegate.git import filters, ignore, index_listing, status
from aiox_delegate.git.runner import Git
from aiox_delegate.model.change import GITLINK, Entry
from aiox_delegate.model.scope import literal_start, matcher
from aiox_delegate.model.untracked import is_bytecode, never_lands
from aiox_delegate.process import file_digest


class SortedPaths:
    def __init__(self, compared: Comparison, paths: set[str]) -> None:
        self.compared = compared
        self.baseline, self.root = compared.baseline, compared.checkout.root
        self.opaque: dict[str, str] = {}  # What git cannot hold, each with the reason.
        self.links: dict[str, Entry | None] = {}  # The commit of each nested repository.
        self.ignored: list[str] = []
        self.caches = 0
        self.leaked: dict[str, str] = {}  # Protected content that would enter git's objects, with its digest.
        self._secret_sizes = self._sizes_of_protected_paths()

        self._note_nested_repositories()
        paths = self._outside_unborn_submodules(paths)
        groups = compared.checkout.by_repository(dict.fromkeys(paths))
        self.content = {prefix: self._content(prefix, names) for prefix, names in groups.items()}

    def guarded(self) -> dict[str, str]:
        """The protected or forbidden ignored files that differ, each with a text that changes when the file does."""
        guarded = {}
        for path, at_launch in self.baseline.kept.items():
            digest = file_digest.digest(self.root / path)
            if digest != at_launch:
                guarded[path] = digest
        guarded |= self.leaked
        others = [path for path in self.ignored if path not in self.baseline.kept]
        for path in self._forbidden_though_ignored(others):
            guarded[path] = " ".join(map(str, self.compared.now.get(path, ())))
        for path in filter(self._is_protected, others):
            guarded[path] = file_digest.digest(self.root / path)
        return guarded

    def by_folder(self, ignored_paths: Iterable[str]) -> dict[str, int]:
        """Counts each path under the ignored folder that holds it, or else under its first segment."""
        entries = set(self.baseline.ignored)
        return Counter(ignore.covering(path, entries) or "".join(path.partition("/")[:2]) for path in ignored_paths)

    def _sizes_of_protected_paths(self) -> dict[str, int]:
        """Each is given under the hash of its content."""
        sizes = {}
        for path, digest in self.baseline.kept.items():
            if self._is_protected(path):
                sizes[digest.partition("-")[0]] = self.compared.before.get(path, file_stats.MARKER)[file_stats.SIZE]
        return sizes

    def _note_nested_repositories(self) -> None:
        for prefix in filter(None, self.baseline.layers):
            path, state = prefix[:-1], self.compared.states.get(prefix)
            self.links[path] = None
            if state is None:
                self.opaque[path] = "a nested repository was removed, with its history"
            elif state.head and f"{prefix}.git" in self.compared.now:
                self.links[path] = Entry(GITLINK, state.head)

    def _outside_unborn_submodules(self, paths: set[str]) -> set[str]:
        """Checking a submodule out, as an install step does, is no change. Editing it is."""
        now = self.compared.now
        for path, commit in self.baseline.unborn_submodules.items():
            inside = {name for name in paths if name.startswith(f"{path}/")}
            paths = paths - inside
            if inside and f"{path}/.git" in now:
                git = Git(self.root / path)
                self.links[path] = Entry(GITLINK, git.resolve("HEAD") or commit)
                inside = {f"{path}/{line.path}" for line in status.read(git)}
            for name in inside:
                if not never_lands(name, now):
                    self.opaque[name] = "this was written inside a submodule that was not checked out at launch"
        return paths

    def _content(self, prefix: str, paths: Collection[str]) -> list[str]:
        """Those of one repository's paths that belong in its tree."""
        if not paths:
            return []
        tracked = index_listing.tracked_among(self.compared.listings[prefix], paths)
        tracked.update(path.removeprefix(prefix) for path in self.baseline.dirty if path.startswith(prefix))
        content, untracked = [], []
        for path in paths:
            if path in tracked and prefix + path not in self.baseline.kept:
                content.append(path)
            elif path != ".git":
                untracked.append(path)
        ignored = self._ignored_at_launch(prefix, untracked)
        content += [path for path in untracked if self._counts(prefix + path, is_ignored=path in ignored)]
        return [path for path in content if self._is_storable(prefix + path)]

    def _ignored_at_launch(self, prefix: str, paths: list[str]) -> set[str]:
        layer, entries = self.baseline.layers[prefix], set(self.baseline.ignored)
        covered = {path for path in paths if ignore.covering(prefix + path, entries)}
        unknown = [path for path in paths if path not in covered]
        return covered | ignore.matching(layer.ignore_rules, unknown, ignore_case=layer.state.ignores_case)

    def _counts(self, path: str, *, is_ignored: bool) -> bool:
        """Whether an untracked file is part of the change. If it is not, this notes what it is instead."""
        compared = self.compared
        if not (is_ignored or never_lands(path, compared.now) or never_lands(path, compared.before)):
            return True
        if compared.staged.get(path):
            return self._counts_when_staged(path)
        if path in compared.touched:
            if is_ignored and not is_bytecode(path):
                self.ignored.append(path)
            else:
                self.caches += 1
        return False

    def _counts_when_staged(self, path: str) -> bool:
        if self._is_protected(path):
            self.leaked[path] = file_digest.digest(self.root / path)
            return False
        if path in self.compared.before:
            # The file is the user's, and a reject would delete it if it were part of the change.
            self.opaque[path] = "an ignored file was added to git"
            return False
        return True  # A staged file would land, so it has to be reviewed.

    def _is_storable(self, path: str) -> bool:
        info = self.compared.now.get(path)
        if file_stats.MARKER in (info, self.compared.before.get(path)):
            self._note_marker(path, is_present=info is not None)
            return False
        if info is None:
            return True
        obstacle = self._obstacle(path, info[file_stats.MODE])
        if obstacle:
            self.opaque[path] = obstacle
            return False
        return not self._is_copy_of_a_protected_file(path, info[file_stats.SIZE])

    def _note_marker(self, path: str, *, is_present: bool) -> None:
        if path.endswith("/"):
            if is_present:
                self.opaque[path] = "this folder cannot be read"
        elif path in self.compared.touched:
            self.opaque[path] = f"a nested repository was {'created' if is_present else 'removed'}"

    def _obstacle(self, path: str, mode: int) -> str | None:
        if stat.S_ISREG(mode) and not os.access(f"{self.root}/{path}", os.R_OK):
            return "this file cannot be read"
        if stat.S_ISLNK(mode) and f"/{path}".lower().endswith("/.gitmodules"):
            return "git refuses a link of this name"
        return None

    def _is_copy_of_a_protected_file(self, path: str, size: int) -> bool:
        if not size or path not in self.compared.touched or size not in self._secret_sizes.values():
            return False
        digest = file_digest.digest(self.root / path)
        if digest.partition("-")[0] not in self._secret_sizes or self._is_public(path):
            return False
        self.leaked[path] = digest
        return True

    def _is_public(self, path: str) -> bool:
        """Whether the project held this content at launch, as it does when `.env` is a copy of an example."""
        git = self.compared.checkout.top
        oid = filters.raw_ids(git, [path])[path]
        return oid.encode() in git("ls-tree", "-r", self.baseline.layers[""].tree)

    def _is_protected(self, path: str) -> bool:
        return is_protected(path, self.baseline.protected, self.compared.now)

    def _forbidden_though_ignored(self, paths: list[str]) -> list[str]:
        """Only a pattern that starts with an ignored path, such as `node_modules/**`, is meant for ignored files."""
        caseless = self.baseline.ignores_case
        forbidden = list(filter(matcher(self.baseline.forbidden, caseless=caseless), paths))
        if not forbidden:
            return []
        starts = {pattern: literal_start(pattern).rstrip("/") for pattern in self.baseline.forbidden}
        asked = {name for start in starts.values() if start for name in (start, f"{start}/")}
        rules = self.baseline.layers[""].ignore_rules
        ignored = {name.rstrip("/") for name in ignore.matching(rules, asked, ignore_case=caseless)}
        meant = tuple(pattern for pattern, start in starts.items() if start in ignored)
        return list(filter(matcher(meant, caseless=caseless), forbidden))
