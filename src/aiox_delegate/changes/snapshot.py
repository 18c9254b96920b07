"""Every difference between a checkout and its baseline, by whatever route it came."""

import os
import stat
from collections import Counter
from collections.abc import Iterable

from aiox_delegate.changes import file_stats, ignored_changes
from aiox_delegate.changes.baseline import MANIFEST, is_protected, listing_path
from aiox_delegate.changes.working_state import raw_ids, restage
from aiox_delegate.git import ignore, repo_state, status
from aiox_delegate.git.checkout import DIFF_TREE, Checkout
from aiox_delegate.git.runner import Git, split
from aiox_delegate.model.change import GITLINK, Baseline, Entry, RepoState, Snapshot
from aiox_delegate.model.errors import InputError, RepositoryError
from aiox_delegate.model.scope import literal_start, matcher
from aiox_delegate.model.untracked import is_bytecode, is_cache
from aiox_delegate.process import file_digest
from aiox_delegate.store.own_writes import is_own
from aiox_delegate.store.records import Record

MAX_COMMITS = 1000


def take(checkout: Checkout, baseline: Baseline, record: Record) -> Snapshot:
    if not checkout.root.is_dir():
        raise RepositoryError(f"{checkout.root} is gone", "restore it")
    try:
        before = file_stats.load(record.folder / MANIFEST)
        listings = {prefix: listing_path(record, prefix).read_bytes() for prefix in checkout.gits}
    except (OSError, ValueError) as error:
        raise InputError(f"the record {record.folder} is damaged: {error}", "start a new run") from error
    with checkout.top.reading_ahead(baseline.layers[""].tree):
        return _Comparison(checkout, baseline, record, before, listings).snapshot()


def hold_conversions(checkout: Checkout, baseline: Baseline, states: dict[str, RepoState]) -> None:
    for prefix in checkout.gits.keys() & states.keys():
        checkout.gits[prefix].overrides = repo_state.pinned_conversion(baseline.layers[prefix].state, states[prefix])


class _Comparison:
    def __init__(
        self,
        checkout: Checkout,
        baseline: Baseline,
        record: Record,
        before: file_stats.Manifest,
        listings: dict[str, bytes],
    ) -> None:
        self.checkout, self.baseline, self.record, self.before = checkout, baseline, record, before
        self.listings = listings
        gits = checkout.gits.items()
        reading = {prefix: repo_state.start_reading(git, baseline.layers[prefix].state) for prefix, git in gits}
        self.now = file_stats.scan(checkout.root, record.store.runs, baseline.run_base)
        self.touched = file_stats.differing(before, self.now)
        self.states = {prefix: finish() for prefix, finish in reading.items()}
        self.staged: dict[str, str] = {}
        hold_conversions(checkout, baseline, self.states)
        for prefix, git in gits:
            self.staged |= self._index_changes(prefix, git)
        gone = baseline.layers.keys() - checkout.gits.keys()
        self.opaque = {prefix[:-1]: "a nested repository was removed, with its history" for prefix in gone}
        self.links: dict[str, Entry | None] = {prefix[:-1]: None for prefix in gone}
        self.ignored: list[str] = []
        self.caches = 0
        self.leaked: dict[str, str] = {}
        self.disturbed: dict[str, int] = {}
        private = (path for path in baseline.kept if self._is_protected(path))
        self.secrets = {
            baseline.kept[path].partition("-")[0]: before.get(path, file_stats.MARKER)[file_stats.SIZE]
            for path in private
        }

    def snapshot(self) -> Snapshot:
        root, baseline = self.checkout.root, self.baseline
        paths = self._outside_unborn_submodules(self.touched.union(baseline.recheck, self._newly_staged()))
        groups = self.checkout.by_repository(dict.fromkeys(paths))
        content = {prefix: self._sort(prefix, names) for prefix, names in groups.items()}
        for prefix, state in self.states.items():
            if prefix:
                intact = state.head and f"{prefix}.git" in self.now
                self.links[prefix[:-1]] = Entry(GITLINK, state.head) if state.head and intact else None
        links = self.checkout.by_repository(self.links)
        written = (path for path in {*self.touched, *baseline.kept} if path.endswith((".md", ".json", ".yaml", ".yml")))
        own = tuple(path for path in written if is_own(self.record.store.home, root / path))
        guarded = {path: digest for path, digest in self._guarded().items() if path not in own}
        groups_ignored = set(baseline.ignored)
        return Snapshot(
            trees={prefix: self._tree(prefix, names, links[prefix]) for prefix, names in content.items()},
            states=self.states,
            staged=self.staged,
            commits=_new_commits(self.checkout.top, baseline.layers[""].state, self.states[""]),
            guarded=guarded,
            opaque=self.opaque,
            ignored=Counter(
                ignore.covering(path, groups_ignored) or "".join(path.partition("/")[:2])
                for path in self.ignored
                if path not in guarded and path not in baseline.kept
            ),
            ignored_changes=ignored_changes.summarise(root, self.touched, self.ignored, self.before, self.now),
            caches=self.caches,
            own=own,
            disturbed=self.disturbed,
            story_digest=file_digest.digest(baseline.story) if baseline.story else "",
        )

    def _index_changes(self, prefix: str, git: Git) -> dict[str, str]:
        if repo_state.index_stamp(git) == self.baseline.layers[prefix].index_stamp:
            return {}
        listing = git(*repo_state.LIST_INDEX)
        if listing == self.listings[prefix]:
            return {}
        old, new = repo_state.index_entries(self.listings[prefix]), repo_state.index_entries(listing)
        differing = {path: new.get(path, "") for path in old | new if old.get(path) != new.get(path)}
        # Losing a flag, as when a sparse checkout widens, hides nothing.
        return {prefix + path: entry for path, entry in differing.items() if entry != "H" + old.get(path, "")[1:]}

    def _newly_staged(self) -> list[str]:
        """Files on disk that went into the index, perhaps by force."""
        return [path for path, entry in self.staged.items() if entry and path in self.now]

    def _outside_unborn_submodules(self, paths: set[str]) -> set[str]:
        """Checking a submodule out, as an install step does, is no change. Editing it is."""
        for path, commit in self.baseline.unborn_submodules.items():
            inside = {name for name in paths if name.startswith(f"{path}/")}
            paths = paths - inside
            if inside and f"{path}/.git" in self.now:
                git = Git(self.checkout.root / path)
                self.links[path] = Entry(GITLINK, git.resolve("HEAD") or commit)
                inside = {f"{path}/{line.path}" for line in status.read(git)}
            changed = (name for name in inside if not is_cache(name, self.now))
            self.opaque |= dict.fromkeys(changed, "written inside a submodule that was not checked out at launch")
        return paths

    def _sort(self, prefix: str, paths: Iterable[str]) -> list[str]:
        """Sets aside what is ignored, a cache or beyond git, and gives the rest."""
        layer, ignored_at_launch, dirty = self.baseline.layers[prefix], set(self.baseline.ignored), self.baseline.dirty
        tracked = {line.partition("\t")[2] for line in split(self.listings[prefix])} if paths else set()
        tracked.update(path[len(prefix) :] for path in dirty if path.startswith(prefix))
        content, unknown, ignored = [], [], []
        for path in paths:
            if path in tracked and prefix + path not in self.baseline.kept:
                content.append(path)
            elif ignore.covering(prefix + path, ignored_at_launch):
                ignored.append(path)
            elif path != ".git":
                unknown.append(path)
        by_rule = ignore.matching(layer.ignore_rules, unknown, layer.state.conversion.get("core.ignorecase", "false"))
        left_out = {*ignored, *by_rule}
        for path in (*ignored, *unknown):
            full = prefix + path
            if not (path in left_out or is_cache(full, self.now) or is_cache(full, self.before)):
                content.append(path)
            elif self.staged.get(full) and self._is_protected(full):
                self.leaked[full] = file_digest.digest(self.checkout.root / full)
            elif self.staged.get(full) and full not in self.before:  # Now it would land, so it has to be reviewed.
                content.append(path)
            elif self.staged.get(full):  # It is the user's, and as part of the change a reject would delete it.
                self.opaque[full] = "an ignored file was added to git"
            elif full in self.touched and path in left_out and not is_bytecode(full):
                self.ignored.append(full)
            elif full in self.touched:
                self.caches += 1
        return [path for path in content if self._is_storable(prefix + path)]

    def _is_protected(self, path: str) -> bool:
        return is_protected(path, self.baseline.protected, self.now)

    def _is_storable(self, path: str) -> bool:
        info = self.now.get(path)
        if file_stats.MARKER in (info, self.before.get(path)):
            if info and path.endswith("/"):
                self.opaque[path] = "this folder cannot be read"
            elif path in self.touched and not path.endswith("/"):
                self.opaque[path] = f"a nested repository was {'created' if info else 'removed'}"
            return False
        if info and stat.S_ISREG(info[file_stats.MODE]) and not os.access(f"{self.checkout.root}/{path}", os.R_OK):
            self.opaque[path] = "this file cannot be read"
            return False
        if info and stat.S_ISLNK(info[file_stats.MODE]) and f"/{path}".lower().endswith("/.gitmodules"):
            self.opaque[path] = "git refuses a link of this name"
            return False
        if info and path in self.touched and info[file_stats.SIZE] and info[file_stats.SIZE] in self.secrets.values():
            digest = file_digest.digest(self.checkout.root / path)
            if digest.partition("-")[0] in self.secrets and not self._is_public(path):
                self.leaked[path] = digest  # A copy of a protected file is protected too.
        return path not in self.leaked

    def _is_public(self, path: str) -> bool:
        """Whether the project held this content at launch, as it does when `.env` is a copy of an example."""
        oid = raw_ids(self.checkout.top, [path], write=False)[path]
        return oid.encode() in self.checkout.top("ls-tree", "-r", self.baseline.layers[""].tree)

    def _guarded(self) -> dict[str, str]:
        root, baseline = self.checkout.root, self.baseline
        digests = {path: file_digest.digest(root / path) for path in baseline.kept}
        guarded = {path: digest for path, digest in digests.items() if digest != baseline.kept[path]} | self.leaked
        others = [path for path in self.ignored if path not in digests]
        forbidden = [path for path in others if matcher(baseline.forbidden)(path)]
        if forbidden:
            starts = {pattern: literal_start(pattern) for pattern in baseline.forbidden}
            as_folders = {
                start + end for start in starts.values() for end in ("", "/") if start and "//" not in start + end
            }
            ignored = {start.rstrip("/") for start in ignore.matching(baseline.layers[""].ignore_rules, as_folders)}
            is_meant = matcher(tuple(pattern for pattern, start in starts.items() if start.rstrip("/") in ignored))
            guarded |= {path: " ".join(map(str, self.now.get(path, ()))) for path in forbidden if is_meant(path)}
        return guarded | {path: file_digest.digest(root / path) for path in others if self._is_protected(path)}

    def _tree(self, prefix: str, paths: list[str], links: dict[str, Entry | None]) -> str:
        git, layer = self.checkout.gits[prefix], self.baseline.layers[prefix]
        present = [path for path in paths if prefix + path in self.now]
        entries: dict[str, Entry | None] = {path: None for path in paths if prefix + path not in self.now}
        kept = {path: self.before[prefix + path] for path in present if prefix + path in self.before}
        # These two settings are for file systems that cannot do it. Where a mode really changed, this one can.
        remoded = [
            path
            for path, old in kept.items()
            if (old[file_stats.MODE] ^ self.now[prefix + path][file_stats.MODE]) & ~0o7677
        ]
        plain = sorted(set(present).difference(remoded))
        reads = {(): plain, ("core.fileMode=true", "core.symlinks=true"): remoded}
        try:
            tree = restage(git, layer.tree, entries | links, dict(reads))
        except RepositoryError:
            if not self._attributes_changed():
                raise
            # A new attribute can name an encoding or a filter that fails, so the bytes are taken as they are.
            files = [path for path in present if stat.S_ISREG(self.now[prefix + path][file_stats.MODE])]
            others = sorted(set(present).difference(files))
            return restage(git, layer.tree, entries | links | self._raw(prefix, files), {(): others})
        return git.overlay(tree, self._conversion_fixes(prefix, tree, kept))

    def _conversion_fixes(self, prefix: str, tree: str, kept: file_stats.Manifest) -> dict[str, Entry | None]:
        """Line-end rules can turn an untouched file into a change, and new attributes can hide a real one."""
        git, base = self.checkout.gits[prefix], self.baseline.layers[prefix]
        deltas = self.checkout.diff_one(prefix, base.tree, tree) if tree != base.tree else []
        same_size = {
            path for path, old in kept.items() if old[file_stats.SIZE] == self.now[prefix + path][file_stats.SIZE]
        }
        suspects = {
            path: (delta.old, delta.new)
            for delta in deltas
            if (path := delta.path[len(prefix) :]) in same_size and delta.old and delta.new and delta.new.is_file
        }
        fixes: dict[str, Entry | None] = {
            path: Entry(suspects[path][1].mode, oid)
            for path, oid in raw_ids(git, suspects, write=False).items()
            if oid == suspects[path][0].oid != suspects[path][1].oid
        }
        alike = kept.keys() - {delta.path[len(prefix) :] for delta in deltas}
        if self._attributes_changed():
            fixes |= self._raw(
                prefix, [path for path in alike - same_size if stat.S_ISREG(kept[path][file_stats.MODE])]
            )
        for path in alike:
            info = self.now[prefix + path]
            if path not in same_size or info[file_stats.MODE] != kept[path][file_stats.MODE]:
                self.disturbed[prefix + path] = info[file_stats.CTIME]
        return fixes

    def _attributes_changed(self) -> bool:
        fact, layers = "file info/attributes", self.baseline.layers
        in_git = any(state.facts.get(fact) != layers[key].state.facts.get(fact) for key, state in self.states.items())
        return in_git or any(path.endswith(".gitattributes") for path in self.touched)

    def _raw(self, prefix: str, paths: list[str]) -> dict[str, Entry | None]:
        return {
            path: Entry("100755" if self.now[prefix + path][file_stats.MODE] & stat.S_IXUSR else "100644", oid)
            for path, oid in raw_ids(self.checkout.gits[prefix], paths, write=True).items()
        }


def _new_commits(git: Git, start: RepoState, now: RepoState) -> dict[str, tuple[str, ...]]:
    if now.head is None or now.head == start.head:
        return {}
    since = [f"^{commit}" for commit in (start.head, *start.merging) if commit]
    commits = git.text("rev-list", f"--max-count={MAX_COMMITS}", now.head, *since, "--").split()
    listing = (*DIFF_TREE, "-z", "--stdin", "--root", "-c", "--always")
    touched: dict[str, list[str]] = {}
    fields = iter(split(git(*listing, stdin="".join(f"{commit}\n" for commit in commits).encode())))
    for field in fields:
        if field.startswith(":"):
            touched[next(reversed(touched))].append(next(fields))
        else:
            touched[field] = []
    return {commit: tuple(paths) for commit, paths in touched.items()}
