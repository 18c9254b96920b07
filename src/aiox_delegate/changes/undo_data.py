"""Putting back the ignored data that the executor deleted or overwrote. It is safe to repeat."""

import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from aiox_delegate.changes import data_files, ignored_data, safekeeping
from aiox_delegate.changes.file_stats import CTIME
from aiox_delegate.changes.ignored_data import Altered
from aiox_delegate.changes.safekeeping import Keeper
from aiox_delegate.git import ignore
from aiox_delegate.git.checkout import Checkout
from aiox_delegate.model.change import Baseline
from aiox_delegate.model.errors import some
from aiox_delegate.model.kept import KeptFile
from aiox_delegate.store.records import Record

_JOURNALS = ("-wal", "-shm", "-journal")  # SQLite would replay one of these into the database that comes back.


def put_back(keeper: Keeper, checkout: Checkout, baseline: Baseline, after: int = 0) -> tuple[set[str], list[str]]:
    """Undoes the attempts after this one. Gives the paths that are as at launch again, and a note on those left."""
    record, root = keeper.record, checkout.root
    altered = ignored_data.altered_after(record, after)
    originals = {path: file.original for path, file in altered.items() if file.original}
    holders = {path: record.store.record(altered[path].record) for path in originals}
    missing = [path for path in originals if not safekeeping.is_in_place(holders[path], originals[path])]
    folders = ignored_data.removed_folders(record, after)
    if not missing:
        put_files_back(keeper, [], folders, root)
        return set(originals), []
    in_use = _in_use(root, baseline, {path: altered[path] for path in missing})
    wanted = {path: originals[path] for path in missing if path not in in_use}

    launched_ns = record.attempts()[0].stored().created_ns
    journals = [path for path in _written_journals(root, wanted, launched_ns) if path not in originals]
    keeper.write_out(checkout, dict.fromkeys(journals), {})
    put_files_back(keeper, [(holders[path], kept) for path, kept in wanted.items()], folders, root)

    back = originals.keys() - in_use
    if not in_use:
        return back, []
    way_back = f"`aiox-delegate restore {record.name} PATH` gives their versions from before the run"
    names = some(sorted(in_use))
    return back, [f"these ignored files have been in use since the run, so they stay, and {way_back}: {names}"]


def put_files_back(
    keeper: Keeper, files: Sequence[tuple[Record, KeptFile]], folders: Mapping[str, int], root: Path
) -> None:
    """Also makes these folders again. Each stays private until it is filled, and then gets its old permissions."""
    missing = [folder for folder in sorted(folders) if not ignored_data.is_folder(root / folder)]
    for folder in missing:
        if not safekeeping.files_above(root, [folder]):  # A link there would lead somewhere else.
            with suppress(OSError):  # A file has taken its name.
                (root / folder).mkdir(0o700, parents=True)
    safekeeping.put_files_back(keeper, files, root)
    for folder in reversed(missing):
        if ignored_data.is_folder(root / folder) and not safekeeping.files_above(root, [folder]):
            with suppress(OSError):  # exFAT has no permissions.
                (root / folder).chmod(folders[folder])


def _in_use(root: Path, baseline: Baseline, altered: dict[str, Altered]) -> set[str]:
    """The files of one ignored folder may be one database, so they go back together or not at all."""
    entries = set(baseline.ignored)

    def group_of(path: str) -> str:
        return re.sub(f"(?:{'|'.join(_JOURNALS)})$", "", ignore.covering(path, entries) or path)

    busy = {group_of(path) for path in _open_files(root)}
    for path, file in altered.items():
        if not file.is_executors or not ignored_data.is_same(data_files.stat_of(root, path), file.left):
            busy.add(group_of(path))
    return {path for path in altered if group_of(path) in busy}


def _open_files(root: Path) -> list[str]:
    """A server that has a file open would go on writing to the one that was replaced."""
    paths = []
    for process in psutil.process_iter(["open_files"]):
        paths += [Path(file.path) for file in process.info["open_files"] or ()]
    return [str(path.relative_to(root)) for path in paths if path.is_relative_to(root)]


def _written_journals(root: Path, databases: Collection[str], since_ns: int) -> list[str]:
    written = []
    for journal in (database + ending for database in databases for ending in _JOURNALS):
        info = data_files.stat_of(root, journal)
        if info and info[CTIME] >= since_ns:
            written.append(journal)
    return written
