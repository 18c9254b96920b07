"""The user's index, as `git ls-files` lists it."""

from aiox_delegate.git.runner import Git, split
from aiox_delegate.model.change import Entry

COMMAND = ("ls-files", "-z", "--stage", "-v")


def stamp(git: Git) -> str:
    """Changes whenever the index is written."""
    try:
        info = (git.git_dir / "index").stat()
    except FileNotFoundError:
        return ""
    return f"{info.st_ino} {info.st_size} {info.st_mtime_ns} {info.st_ctime_ns}"


def paths(listing: bytes) -> set[str]:
    return {line.partition("\t")[2] for line in split(listing)}


def rows(listing: bytes) -> dict[str, str]:
    """Each path's row, `FLAG MODE ID STAGE`. A path in conflict has one such line for each side."""
    found: dict[str, str] = {}
    for line in split(listing):
        row, _, path = line.partition("\t")
        found[path] = f"{found[path]}\n{row}" if path in found else row
    return found


def entry_of(row: str) -> Entry | None:
    if not row:
        return None
    _, mode, oid, *_ = row.split()
    return Entry(mode, oid)


def is_assumed_unchanged(row: str) -> bool:
    return row[:1].islower()


def is_skipped(row: str) -> bool:
    """The skip-worktree flag, which a sparse checkout also sets on the files that it leaves out."""
    return row.startswith(("S", "s"))
