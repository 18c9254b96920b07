"""Scratch copies of a tree. They are kept between checks, so that showing another tree costs only the difference.

A repository has a pool of them. Each user leases one to itself, so there are as many as were in use at once.
"""

import fcntl
import itertools
import json
import os
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from aiox_delegate.checks import mirror
from aiox_delegate.model.change import GITLINK, Entry, Trees
from aiox_delegate.model.errors import RepositoryError
from aiox_delegate.model.text import key
from aiox_delegate.model.untracked import declares_dependencies, is_keyed_cache
from aiox_delegate.store.records import Store
from aiox_delegate.system.files import state_home, try_lock, write_atomic
from aiox_delegate.system.git import stand_in
from aiox_delegate.system.git.checkout import Checkout
from aiox_delegate.system.git.runner import Git, joined, split
from aiox_delegate.tree import worktree
from aiox_delegate.tree.file_stats import OnDisk

# Whatever the user has set, git has to notice every write to these files.
_WATCHFUL = ("core.trustctime=true", "core.checkStat=default", "core.fileMode=true", "core.preloadIndex=true")


class Contents(Struct, frozen=True, kw_only=True):
    """What a copy is to hold. Folders end in a slash."""

    trees: Trees
    source: Path  # The checkout or worktree that the rest comes from.
    seen_at: Path | None = None  # Where checks see the copy, if that is mounted somewhere.
    files: tuple[str, ...] = ()
    originals: dict[str, Path] = {}  # Those of the files that come from these copies instead.
    folders: tuple[str, ...] = ()  # Copied with all that they hold.
    empty_folders: tuple[str, ...] = ()
    overlaid: dict[str, Path] = {}  # Dependencies that the sandbox mounts, each with where it lies.
    bulky: dict[str, Path] = {}  # Too large to copy. The sandbox mounts them, or else links stand for them.
    built_until: int = 0  # Nothing in those is newer than this second.
    withheld: tuple[str, ...] = ()  # Files in those that the sandbox hides.
    spared: frozenset[str] = frozenset()  # Files that the trees hold although they are ignored.

    @property
    def borrowed(self) -> dict[str, Path]:
        return self.overlaid | self.bulky


class Leftovers(Struct, frozen=True):
    touched: tuple[str, ...] = ()  # Tracked files.
    untracked: tuple[str, ...] = ()


class CopyState(Struct, frozen=True, kw_only=True):
    trees: Trees = {}
    source: str = ""
    leftovers: Leftovers | None = None  # None while a check runs, and after one was killed.
    last_second: int = 0  # No tracked file has a later mtime.
    first_second: int = 0  # None has an earlier one, but for the manifests.


def _read_state(folder: Path) -> CopyState | None:
    """None if the copy is new, or was left half changed."""
    try:
        return msgspec.convert(json.loads((folder / "state.json").read_bytes()), CopyState)
    except (OSError, ValueError, msgspec.ValidationError):
        return None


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


class ScratchCopy:
    """Its user holds its lock."""

    def __init__(self, folder: Path, checkout: Checkout | None) -> None:
        self.folder = folder
        self.root = folder / "tree"
        self.state = _read_state(folder)
        self._checkout = checkout

    def index(self, prefix: str) -> Path:
        return self.folder / "notes" / f"index-{key(Path(prefix))}"

    def show(self, contents: Contents) -> None:
        before = self.state
        (self.folder / "state.json").unlink(missing_ok=True)
        self.state = None
        is_usable = before is not None and before.trees.keys() == contents.trees.keys()
        try:
            after = self._update(before, contents) if before and is_usable else None
        except (OSError, RepositoryError):  # A check damaged the copy, or git has pruned the tree that it showed.
            after = None
        after = after or self._rebuild(contents)
        if after.first_second <= contents.built_until:
            after = self._outdate_builds(after, contents)
        self._date_manifests(contents)
        self._save(replace(after, source=str(contents.source)))

    def lend(self) -> None:
        """Notes that checks are about to run in the copy."""
        assert self.state
        self._save(replace(self.state, leftovers=None))

    def take_back(self, contents: Contents) -> tuple[dict[str, int], dict[str, int]]:
        """The untracked entries that the checks made, and the tracked files that they changed, each with when."""
        assert self.state
        try:
            leftovers = self._survey(contents.trees)
            made = self._change_times(self._strays(leftovers, contents))
            layers = self._layers(contents.trees) if leftovers.touched else {}
            rewritten = [prefix + path for prefix, layer in layers.items() for path in layer.rewritten()]
        except (OSError, RepositoryError):
            (self.folder / "state.json").unlink(missing_ok=True)
            self.state = None
            return {}, {}
        self._save(replace(self.state, leftovers=leftovers))
        return made, self._change_times(rewritten)

    def _change_times(self, paths: Iterable[str]) -> dict[str, int]:
        """A file that is gone has the time 0."""
        return {
            path: (self.root / path).lstat().st_ctime_ns if os.path.lexists(self.root / path) else 0 for path in paths
        }

    def _rebuild(self, contents: Contents) -> CopyState:
        began = int(time.time())
        for name in ("tree", "notes"):
            mirror.remove(self.folder, name)
            (self.folder / name).mkdir(parents=True)
        for prefix, layer in self._layers(contents.trees).items():
            layer.fill(contents.trees[prefix])
        self._add_extras(contents)
        return CopyState(trees=contents.trees, leftovers=Leftovers(), first_second=began, last_second=int(time.time()))

    def _update(self, before: CopyState, contents: Contents) -> CopyState | None:
        """None if only a new copy will do."""
        deltas = self._checkout.diff(before.trees, contents.trees) if self._checkout else []
        if any(delta.path.endswith(".gitattributes") for delta in deltas):
            return None  # Files that did not change may now be written with other line ends.
        leftovers = before.leftovers or self._survey(before.trees)
        for path in list(self._strays(leftovers, contents)):
            mirror.remove(self.root, path)
            mirror.forget_bytecode(self.root, path)
        self._remove_cargo_programs(leftovers)
        # Some caches compare mtimes by the second, so no two versions of a file may share one.
        second = max(int(time.time()), before.last_second + 1)
        if self._checkout and (deltas or leftovers.touched):
            entries = self._checkout.by_repository({delta.path: delta.new for delta in deltas})
            restored = self._checkout.by_repository(dict.fromkeys(leftovers.touched))
            for prefix, layer in self._layers(contents.trees).items():
                mtime = second if second > time.time() else None
                layer.update(entries[prefix], restored[prefix], len(contents.trees[prefix]), mtime)
            before = replace(before, last_second=max(second, int(time.time())))
        self._add_extras(contents)
        # Until a check runs, only a survey would learn of the extras that were just added.
        known = Leftovers(untracked=(*leftovers.untracked, *_extra_paths(contents)))
        return replace(before, trees=contents.trees, leftovers=known)

    def _outdate_builds(self, state: CopyState, contents: Contents) -> CopyState:
        """A bulky folder may have been built from other code, so `make` must never take it for up to date."""
        second = max(int(time.time()), state.last_second + 1, contents.built_until + 1)
        for layer in self._layers(contents.trees).values():
            layer.set_times(dict.fromkeys(layer.files(), second * 10**9))
        return replace(state, first_second=second, last_second=second)

    def _add_extras(self, contents: Contents) -> None:
        copies = mirror.Mirror(contents.source, self.root, self.folder / "notes/mirror", contents.seen_at or self.root)
        copies.update(contents.files, contents.folders, contents.spared)
        copies.substitute(contents.originals)
        for folder in contents.empty_folders:
            if mirror.is_inside(self.root, folder):
                with suppress(FileExistsError, NotADirectoryError):
                    (self.root / folder).mkdir(parents=True)
        if contents.seen_at:  # The sandbox mounts what is borrowed.
            return
        for entry, original in contents.borrowed.items():
            if mirror.is_inside(self.root, entry):
                mirror.remove(self.root, entry)
                (self.root / entry).parent.mkdir(parents=True, exist_ok=True)
                (self.root / entry).symlink_to(original)

    def _date_manifests(self, contents: Contents) -> None:
        """A Makefile installs again when a manifest is newer than what it installed, so manifests keep their age."""
        times = {}
        for name in filter(declares_dependencies, os.listdir(self.root)):
            original, copy = contents.source / name, self.root / name
            if name.startswith(("Cargo", "go.")) or name.endswith(".py") or name in contents.files:
                continue  # Build caches go by these files' times.
            if copy.is_symlink() or not (original.is_file() and copy.is_file()):
                continue
            age = original.stat().st_mtime_ns
            if age < copy.stat().st_mtime_ns and original.read_bytes() == copy.read_bytes():
                times[name] = age
        if times and "" in contents.trees:
            self._layers(contents.trees)[""].set_times(times)

    def _layers(self, trees: Trees) -> dict[str, TrackedCopy]:
        gits = self._checkout.gits if self._checkout else {}
        prefixes = sorted(gits.keys() & trees.keys())
        return {prefix: TrackedCopy(gits[prefix], self.root / prefix, self.index(prefix)) for prefix in prefixes}

    def _survey(self, trees: Trees) -> Leftovers:
        layers = self._layers(trees)
        if not layers:
            return Leftovers(untracked=tuple(os.listdir(self.root)))
        for prefix in layers:
            if not mirror.is_inside(self.root, f"{prefix}.git"):
                raise OSError(f"{prefix} was replaced by a link")
            mirror.remove(self.root, f"{prefix}.git")  # Our git must not read settings that a check wrote.
        surveys = {prefix: layer.start_survey() for prefix, layer in layers.items()}
        touched: list[str] = []
        untracked: list[str] = []
        for prefix, finish in surveys.items():
            own_touched, own_untracked = finish()
            touched += [prefix + path for path in own_touched]
            untracked += [prefix + path for path in own_untracked]
        return Leftovers(tuple(touched), (*untracked, *self._unlisted(set(untracked))))

    def _unlisted(self, untracked: set[str]) -> Iterator[str]:
        """Git lists no socket, no pipe, and no `.git` among tracked files."""
        folders = [""]
        for folder in folders:
            with os.scandir(self.root / folder) as entries:
                for entry in entries:
                    path = folder + entry.name
                    if entry.name == ".git" or not (entry.is_dir() or entry.is_file() or entry.is_symlink()):
                        yield path
                    elif entry.is_dir(follow_symlinks=False) and f"{path}/" not in untracked:
                        folders.append(f"{path}/")

    def _strays(self, leftovers: Leftovers, contents: Contents) -> Iterator[str]:
        """The untracked entries that are neither extras nor caches that may stay."""
        kept = {path.rstrip("/") for path in (*contents.files, *contents.folders, *contents.trees)}
        passages = _folders_above((*_extra_paths(contents), *contents.trees))
        passages.update(entry.rstrip("/") for entry in (*contents.empty_folders, *contents.borrowed))
        borrowed = {entry.rstrip("/") for entry in contents.borrowed}
        pending = list({path.rstrip("/") for path in leftovers.untracked})
        while pending:
            path = pending.pop()
            entry = self.root / path
            is_link = entry.is_symlink()
            is_folder = not is_link and entry.is_dir()
            if path in kept and (is_folder or not is_link or path in contents.files):
                continue
            if is_folder and path in passages:
                pending += [f"{path}/{name}" for name in os.listdir(entry)]
            elif path in borrowed or not os.path.lexists(entry):
                continue
            elif not (is_folder and is_keyed_cache(f"{path}/", OnDisk(self.root))):
                yield f"{path}/" if is_folder else path

    def _remove_cargo_programs(self, leftovers: Leftovers) -> None:
        """Cargo links them again at once. A check that runs one without building it must not find an old one."""
        for path in leftovers.untracked:
            if f"/{path}".endswith("/target/"):
                for program in (self.root / path).glob("*/*"):
                    if not program.name.startswith(".") and program.is_file():
                        mirror.remove(self.root, str(program.relative_to(self.root)))

    def _save(self, state: CopyState) -> None:
        self.state = state
        write_atomic(self.folder / "state.json", json.dumps(msgspec.to_builtins(state)))


def _discard(folder: Path) -> None:
    (folder / "state.json").unlink(missing_ok=True)
    worktree.remove_tree(folder)


def _extra_paths(contents: Contents) -> tuple[str, ...]:
    return (*contents.files, *contents.folders, *contents.empty_folders, *contents.borrowed)


def _folders_above(paths: Iterable[str]) -> set[str]:
    found: set[str] = set()
    for path in paths:
        folder = os.path.dirname(path.rstrip("/"))
        while folder and folder not in found:
            found.add(folder)
            folder = os.path.dirname(folder)
    return found


def pool_home(store: Store) -> Path:
    """Outside the repository, where no tool that looks upwards finds the user's own files."""
    return state_home() / "copies" / key(store.home)


@contextmanager
def lease(
    pool: Path, fitness: Callable[[CopyState], tuple[object, ...]], *, spare_first: bool = False
) -> Iterator[Path]:
    """The folder of the free copy that fits best, or of a new one.

    Among copies that fit alike the first is taken, so its caches are the warmest. Short runs leave it to the main one.
    """
    try:
        pool.mkdir(mode=0o700, parents=True, exist_ok=True)
        for folder in _best_first(pool, fitness):
            if spare_first and folder.name == "0":
                continue
            with claim(folder) as is_ours:
                if is_ours:
                    folder.mkdir(exist_ok=True)
                    yield folder
                    return
    except OSError as error:
        raise RepositoryError(f"cannot make a scratch copy: {error}", f"check the free space in {pool}") from error


def _best_first(pool: Path, fitness: Callable[[CopyState], tuple[object, ...]]) -> Iterator[Path]:
    """The copies that exist, and then the places for new ones, without end."""
    states = {folder: _read_state(folder) for folder in sorted(pool.glob("[0-9]*/"))}
    ranks = {folder: fitness(state) for folder, state in states.items() if state}
    yield from sorted(ranks, key=ranks.__getitem__, reverse=True)
    yield from (pool / str(number) for number in itertools.count())


@contextmanager
def as_repository(store: Store, source: Git, tree: str) -> Iterator[Git]:
    """A copy of a tree in which git works, with a stand-in for the repository. It may be changed, and is not kept."""
    with lease(pool_home(store) / "single-use", lambda state: ()) as folder:
        _discard(folder)  # Its last user may have been killed.
        try:
            copy = ScratchCopy(folder, Checkout({"": source}))
            copy.show(Contents(trees={"": tree}, source=source.root))
            yield _with_stand_in(copy, source, tree)
        finally:
            _discard(folder)


def _with_stand_in(copy: ScratchCopy, source: Git, tree: str) -> Git:
    """The stand-in lies beside the tree, so a command that may write to the tree cannot change its settings."""
    git_dir = copy.folder / "git"
    head = source.commit(tree, [source.resolve("HEAD")], "Scratch copy")
    history = stand_in.read_history(source, head, None, len(head))
    stand_in.create(git_dir, history, source.common_dir / "objects", copy.index(""), stand_in.remotes(source))
    excludes = source.common_dir / "info/exclude"
    if excludes.is_file():
        write_atomic(git_dir / "info/exclude", excludes.read_bytes())
    write_atomic(copy.root / ".git", b"gitdir: " + bytes(git_dir) + b"\n")
    return Git(copy.root, git_dir)


@contextmanager
def claim(folder: Path) -> Iterator[bool]:
    """Whether the copy was free. If so, it is the caller's until the block ends."""
    descriptor = os.open(folder.with_name(f"lock-{folder.name}"), os.O_RDWR | os.O_CREAT, 0o600)
    try:
        yield try_lock(descriptor, fcntl.LOCK_EX)
    finally:
        os.close(descriptor)


def idle_copies(store: Store) -> list[Path]:
    """The copies that no check is using."""
    found = []
    for folder in sorted(pool_home(store).glob("*/[0-9]*/")):
        with claim(folder) as is_free:
            if is_free:
                found.append(folder)
    return found


def remove_copy(folder: Path) -> None:
    with claim(folder) as is_free:
        if is_free:
            _discard(folder)
