"""What a scratch copy holds beside git's tree: installed dependencies, and the ignored files of the launch."""

import hashlib
import os
import time
from collections.abc import Callable, Collection, Container, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

import msgspec
from msgspec.structs import replace

from aiox_delegate.model.change import Extras, IgnoredChanges, Snapshot, Trees
from aiox_delegate.model.untracked import dependency_folders, is_tool_output, kind_of_folder, never_lands, outermost
from aiox_delegate.store.records import Record
from aiox_delegate.system.git import ignore
from aiox_delegate.system.git.checkout import Checkout
from aiox_delegate.system.git.runner import Git, joined, split
from aiox_delegate.tree import file_stats, ignored_data
from aiox_delegate.tree.file_stats import Manifest, OnDisk
from aiox_delegate.tree.working_state import Survey

_MOST_COPIED_FILES, _MOST_COPIED_BYTES = 2000, 50 << 20  # For each ignored entry.

_LARGEST_LENT_COPY = 1 << 20


def of_run(record: Record, checkout: Checkout, since: IgnoredChanges) -> Extras:
    baseline = record.baseline.read()
    launched = at_launch(record, checkout)
    added = [folder for folder in since.dependencies if not folder.startswith(launched.dependencies)]
    # The user may have added a protected file, such as `.env`, between two attempts.
    protected = [path for path in baseline.kept if "/.aiox/" not in f"/{path}" and not path.startswith(launched.bulky)]
    copied = set(launched.files)
    versions = ignored_data.launch_versions(record)
    own = (*copied, *launched.bulky)
    checkout_root = record.stored().checkout
    lent = {entry: checkout_root / entry for entry in record.attempts()[0].lent.get() or () if entry not in own}
    lent_files = [entry for entry in lent if _is_small_file(lent[entry])]
    return replace(
        launched,
        lent=lent,
        bulky=(*launched.bulky, *(entry for entry in lent if entry not in lent_files)),
        built_until=int(time.time()) if since.touches_launch_files else launched.built_until,
        stamp=launched.stamp + ascii([file_stats.stat_of(checkout_root, path) for path in lent_files]),
        originals={path: copy for path, copy in versions.items() if copy and path in copied},
        dependencies=(*launched.dependencies, *_untracked_only(added, checkout, baseline.trees)),
        withheld=tuple(path for path in since.added if path.startswith(launched.bulky)),
        files=tuple(dict.fromkeys((*launched.files, *protected, *lent_files))),
    )


def _is_small_file(path: Path) -> bool:
    return path.is_file() and path.stat().st_size < _LARGEST_LENT_COPY


def at_launch(record: Record, checkout: Checkout) -> Extras:
    """Kept with the first attempt, since a later one starts with what the executor left."""
    first = record.attempts()[0]
    if known := first.extras.get():
        return known
    baseline = record.baseline.read()
    try:
        manifest = file_stats.load(record.manifest)
    except OSError:  # The run is decided, and its list of files is gone.
        return as_found(checkout.root, record.store.runs)
    dependencies = installed_in(manifest, baseline.ignored, checkout, baseline.trees)
    chosen = choose_extras(manifest, baseline.ignored, dependencies)
    first.extras.write(chosen)
    return chosen


def as_found(root: Path, runs: Path) -> Extras:
    """What a checkout holds now."""
    survey = Survey(Git.discover(root), runs, None)
    heads = {prefix: found.state.head for prefix, found in survey.repositories.items() if found.state.head}
    dependencies = installed_in(survey.manifest, survey.ignored, survey.checkout, heads)
    return choose_extras(survey.manifest, survey.ignored, dependencies)


def whole_folder(root: Path, runs: Path) -> Extras:
    """Outside git there is no tree, so every file is an extra."""
    manifest = file_stats.scan(root, runs, None)
    present = [path for path in manifest if manifest[path] != file_stats.MARKER]
    return choose_extras(manifest, present, dependency_folders(manifest, manifest))


def choose_extras(manifest: Manifest, ignored: Collection[str], dependencies: Collection[str]) -> Extras:
    """`ignored` holds the topmost ignored entries, as `git status` lists them."""
    installed = tuple(dependencies)
    groups: dict[str, list[str]] = {entry: [] for entry in ignored if _is_wanted(entry, installed, manifest)}
    folders = tuple(entry for entry in groups if entry.endswith("/"))
    for path in manifest:
        if path.startswith(installed) or not (path in groups or path.startswith(folders)):
            continue
        entry = ignore.covering(path, groups)
        if entry and manifest[path] != file_stats.MARKER and _is_wanted(path, installed, manifest):
            groups[entry].append(path)
    files: list[str] = []
    bulky: list[str] = []
    for entry, paths in groups.items():
        size = sum(manifest[path][file_stats.SIZE] for path in paths)
        if len(paths) > _MOST_COPIED_FILES or size > _MOST_COPIED_BYTES:
            bulky.append(entry)
        else:
            files += paths
    watched = [path for paths in groups.values() for path in paths if not path.endswith(".log")]
    watched += [path for path in manifest if path.startswith(installed) and not path.endswith(".pyc")]
    return Extras(
        dependencies=installed,
        files=tuple(files),
        empty_folders=tuple(folder for folder in folders if not groups[folder]),
        bulky=tuple(bulky),
        built_until=int(time.time()),
        stamp=stamp(manifest, watched),
    )


def _is_wanted(entry: str, installed: tuple[str, ...], files: Container[str]) -> bool:
    """A cache is left out, since what it holds came from other code."""
    if entry.startswith(installed) or "/.aiox/" in f"/{entry}" or outermost("cache", entry, files):
        return False
    return not never_lands(entry, files) or outermost("build", entry, files) is not None


def stamp(manifest: Manifest, paths: Collection[str]) -> str:
    ordered = sorted(paths)
    digest = hashlib.sha256(joined(ordered))
    # A hard link made elsewhere changes a file's ctime, so only its size, mode and mtime count.
    digest.update(msgspec.msgpack.encode([manifest.get(path, file_stats.MARKER)[:3] for path in ordered]))
    return digest.hexdigest()[:32]


def installed_in(manifest: Manifest, ignored: Collection[str], checkout: Checkout, trees: Trees) -> list[str]:
    return _untracked_only(dependency_folders(manifest, manifest), checkout, trees)


def _untracked_only(folders: Collection[str], checkout: Checkout, trees: Trees) -> list[str]:
    """A project may commit a `node_modules`, as a test's fixture for one. That is then part of its tree."""
    tracked: set[str] = set()
    for prefix, own in checkout.by_repository(dict.fromkeys(folders)).items():
        if own and prefix in trees:
            names = [f":(literal){folder.rstrip('/')}" for folder in own if folder]
            listed = checkout.gits[prefix]("ls-tree", "-z", "--name-only", trees[prefix], "--", *names)
            tracked.update(f"{prefix}{name}/" for name in split(listed))
    return [folder for folder in folders if folder not in tracked]


def for_a_worktree(
    root: Path, ignored: Collection[str], runs: Path, is_private: Callable[[str], bool]
) -> tuple[list[str], list[str]]:
    """Of a checkout's ignored entries: the files to copy into a worktree, and what only its checks are lent.

    Installing and building leave files that the code needs. The smallest entries are copied, and no secret is.
    """
    on_disk = OnDisk(root)
    entries = [entry for entry in file_stats.outside_run_dirs(ignored, runs, None) if _is_wanted(entry, (), on_disk)]
    entries = [entry for entry in entries if not outermost("dependency", entry, on_disk)]
    sizes = {entry: dict(islice(_sizes(root, entry, runs), _MOST_COPIED_FILES + 1)) for entry in entries}
    copied: list[str] = []
    lent: list[str] = []
    room = _MOST_COPIED_BYTES
    for entry in sorted(sizes, key=lambda each: sum(sizes[each].values())):
        room -= sum(sizes[entry].values())
        if room < 0 or len(copied) + len(sizes[entry]) > _MOST_COPIED_FILES:
            lent.append(entry)
            continue
        for path in sizes[entry]:
            (lent if is_private(path) else copied).append(path)
    return copied, lent


def _sizes(root: Path, entry: str, runs: Path) -> Iterator[tuple[str, int]]:
    """Each wanted file of an entry. Another repository is no part of this one's build."""
    pending = [entry]
    for path in pending:
        with suppress(OSError):
            if not path.endswith("/"):
                yield path, (root / path).lstat().st_size
            elif not os.path.lexists(root / path / ".git") and kind_of_folder(path, OnDisk(root)) in ("build", "data"):
                with os.scandir(root / path) as children:
                    names = [each.name + "/" * each.is_dir(follow_symlinks=False) for each in children]
                pending += file_stats.outside_run_dirs([path + name for name in names], runs, None)


def are_untouched(record: Record, extras: Extras) -> bool:
    """Whether packages and ignored files are still as they were at launch, even while an executor works."""
    root, folders = record.stored().root, extras.dependencies
    try:
        launched = file_stats.load(record.manifest)
    except OSError:
        return True
    now: file_stats.Manifest = {}
    for folder in folders:
        now |= {folder + path: info for path, info in file_stats.scan(root / folder, record.store.runs, None).items()}
    paths = {path for path in (*launched, *now) if path.startswith(folders) and not is_tool_output(path)}
    for path in extras.files:
        if path not in extras.lent and not path.endswith(".log"):
            paths.add(path)
            now[path] = file_stats.stat_of(root, path) or file_stats.MARKER
    return stamp(launched, paths) == stamp(now, paths)


def beyond_recall(record: Record, checkout: Checkout) -> list[str]:
    """What the run deleted or overwrote, and a check of the baseline cannot be given as it was."""
    launched = at_launch(record, checkout)
    copied = set(launched.files)
    lost = [folder for folder in launched.dependencies if not (checkout.root / folder).is_dir()]
    for path, copy in ignored_data.launch_versions(record).items():
        if path.startswith(launched.bulky) or (copy is None and path in copied):
            lost.append(path)
    return lost


def changed_since_launch(record: Record, now: Snapshot | None = None) -> IgnoredChanges:
    """Over all attempts. Each attempt's snapshot tells only of its own part."""
    latest = now or record.now.get() or record.end.get()
    snapshots = [*(earlier.end.get() for earlier in record.attempts()[:-1]), latest]
    total = IgnoredChanges()
    for snapshot in snapshots:
        if snapshot:
            total = total.followed_by(snapshot.ignored_changes)
    return total
