"""Every difference between a checkout and its baseline, by whatever route it came."""

import os
import stat
from collections import Counter
from collections.abc import Collection, Iterable

from msgspec import Struct

from aiox_delegate.model.change import GITLINK, Baseline, Delta, Entry, Layer, RepoState, Snapshot
from aiox_delegate.model.errors import InputError, RepositoryError
from aiox_delegate.model.scope import literal_start, matcher
from aiox_delegate.model.untracked import is_bytecode, never_lands
from aiox_delegate.store.own_writes import is_own
from aiox_delegate.store.records import Record
from aiox_delegate.system import files
from aiox_delegate.system.git import filters, history, ignore, repo_state, user_index
from aiox_delegate.system.git.checkout import Checkout
from aiox_delegate.system.git.runner import Git
from aiox_delegate.tree import file_stats, ignored_changes
from aiox_delegate.tree.baseline import listing_path
from aiox_delegate.tree.file_stats import Manifest
from aiox_delegate.tree.protected_files import is_protected
from aiox_delegate.tree.working_state import restage

_WRITTEN_BY_US = (".md", ".json", ".yaml", ".yml")  # Stories, task files and their records.

Entries = dict[str, Entry | None]
_MODE_BITS_GIT_SEES = ~0o7677  # The kind of file, and its owner's right to execute it.
# The opposite settings are for file systems that have no modes or links. Where a mode really changed, this one has.
_TRUST_MODES = ("core.fileMode=true", "core.symlinks=true")


def take(checkout: Checkout, baseline: Baseline, record: Record) -> Snapshot:
    if not checkout.root.is_dir():
        raise RepositoryError(f"the work tree {checkout.root} is gone", "put that folder back, then try again")
    try:
        before = file_stats.load(record.manifest)
        listings = {prefix: listing_path(record, prefix).read_bytes() for prefix in checkout.gits}
    except (OSError, ValueError) as error:
        raise InputError(f"the record {record.folder} is damaged: {error}", "start a new run") from error
    layers = baseline.layers
    readers = {prefix: repo_state.start_reading(git, layers[prefix].state) for prefix, git in checkout.gits.items()}
    with checkout.top.reading_ahead(layers[""].tree):
        now = scan(checkout, baseline, record)
        states = {prefix: finish_reading() for prefix, finish_reading in readers.items()}
        hold_conversions(checkout, baseline, states)
        staged = {}
        for prefix, git in checkout.gits.items():
            for path, row in _index_changes(git, layers[prefix], listings[prefix]).items():
                staged[prefix + path] = row
        compared = Differences(
            checkout=checkout,
            baseline=baseline,
            before=before,
            now=now,
            touched=file_stats.differing(before, now),
            listings=listings,
            staged=staged,
            states=states,
        )
        return _snapshot(compared, record)


def scan(checkout: Checkout, baseline: Baseline, record: Record) -> file_stats.Manifest:
    """The files as they are now, under the names that the baseline has for them."""
    manifest = file_stats.scan(checkout.root, record.store.runs, baseline.run_base)
    composes_accents = baseline.layers[""].state.composes_accents
    manifest = file_stats.in_gits_spelling(manifest, baseline.aliases, composes_accents=composes_accents)
    file_stats.await_agreement(checkout.root, manifest, baseline.aliases)
    return manifest


def hold_conversions(checkout: Checkout, baseline: Baseline, states: dict[str, RepoState]) -> None:
    """Makes git convert files by the settings of the launch, whatever they are now."""
    for prefix in checkout.gits.keys() & states.keys():
        checkout.gits[prefix].overrides = repo_state.pinned_conversion(baseline.layers[prefix].state, states[prefix])


def _index_changes(git: Git, layer: Layer, at_launch: bytes) -> dict[str, str]:
    if user_index.stamp(git) == layer.index_stamp:
        return {}
    listing = git(*user_index.COMMAND)
    if listing == at_launch:
        return {}
    old, new = user_index.listed_rows(at_launch), user_index.listed_rows(listing)
    changes = {}
    for path in old | new:
        old_row, new_row = old.get(path, ""), new.get(path, "")
        # A row that only lost its flag, as when a sparse checkout widens, hides nothing.
        if new_row not in (old_row, "H" + old_row[1:]):
            changes[path] = new_row
    return changes


class Differences(Struct, frozen=True, kw_only=True):
    checkout: Checkout
    baseline: Baseline
    before: Manifest
    now: Manifest
    touched: set[str]  # The paths in which the two manifests differ.
    listings: dict[str, bytes]  # Each repository's index at launch.
    staged: dict[str, str]  # The rows of the index that differ from those; "" for one that is gone.
    states: dict[str, RepoState]


def _snapshot(compared: Differences, record: Record) -> Snapshot:
    checkout, baseline = compared.checkout, compared.baseline
    newly_staged = [path for path, row in compared.staged.items() if row and path in compared.now]
    paths = SortedPaths(compared, compared.touched.union(baseline.recheck, newly_staged))

    links = checkout.by_repository(paths.links)
    trees, disturbed = {}, {}
    for prefix, content in paths.content.items():
        builder = TreeBuilder(compared, prefix, content)
        trees[prefix] = builder.build(links[prefix])
        disturbed.update(builder.disturbed)

    maybe_ours = [path for path in compared.touched.union(baseline.kept) if path.endswith(_WRITTEN_BY_US)]
    own = tuple(path for path in maybe_ours if is_own(record.store.home, checkout.root / path))
    guarded = {path: digest for path, digest in paths.guarded().items() if path not in own}
    ignored = [path for path in paths.ignored if path not in guarded and path not in baseline.kept]
    return Snapshot(
        trees=trees,
        states=compared.states,
        staged=compared.staged,
        commits=history.new_commits(checkout.top, baseline.layers[""].state, compared.states[""]),
        guarded=guarded,
        opaque=paths.opaque,
        ignored=paths.by_folder(ignored),
        ignored_changes=ignored_changes.summarise(
            checkout.root, compared.touched, paths.ignored, compared.before, compared.now
        ),
        caches=paths.caches,
        own=own,
        disturbed=disturbed,
        story_digest=files.digest(baseline.story) if baseline.story else "",
    )


class SortedPaths:
    """What each path that differs is: part of the change, ignored, a cache, secret, or beyond git."""

    def __init__(self, compared: Differences, paths: set[str]) -> None:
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
            digest = files.digest(self.root / path)
            if digest != at_launch:
                guarded[path] = digest
        guarded |= self.leaked
        others = [path for path in self.ignored if path not in self.baseline.kept]
        for path in self._forbidden_though_ignored(others):
            guarded[path] = " ".join(map(str, self.compared.now.get(path, ())))
        for path in filter(self._is_protected, others):
            guarded[path] = files.digest(self.root / path)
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
                inside = {f"{path}/{line.path}" for line in user_index.status(git)}
            for name in inside:
                if not never_lands(name, now):
                    self.opaque[name] = "this was written inside a submodule that was not checked out at launch"
        return paths

    def _content(self, prefix: str, paths: Collection[str]) -> list[str]:
        """Those of one repository's paths that belong in its tree."""
        if not paths:
            return []
        tracked = user_index.tracked_among(self.compared.listings[prefix], paths)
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
            self.leaked[path] = files.digest(self.root / path)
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
        digest = files.digest(self.root / path)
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


class TreeBuilder:
    """Builds one repository's tree so that no conversion hides an edit. Paths are its own, without its prefix."""

    def __init__(self, compared: Differences, prefix: str, paths: Collection[str]) -> None:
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
