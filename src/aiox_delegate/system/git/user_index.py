"""What git says of the user's index and work tree."""

import os
from collections.abc import Callable, Collection, Sequence
from typing import Literal

from msgspec import Struct

from aiox_delegate.model.change import Entry
from aiox_delegate.model.text import folded
from aiox_delegate.system.callers_sandbox import is_placeholder
from aiox_delegate.system.git.runner import Git, split

# "all" names each untracked file. "normal" names only the folder, if nothing in that is tracked.
Untracked = Literal["no", "normal", "all"]

COMMAND = ("ls-files", "-z", "--stage", "-v")
_MOST_SEARCHED = 20  # For more names than this, reading every row is quicker.


class StatusLine(Struct, frozen=True):
    code: str  # Git's two letters: the first for the index, the second for the work tree.
    path: str  # A folder ends in "/".

    @property
    def is_ignored(self) -> bool:
        return self.code == "!!"

    @property
    def is_untracked(self) -> bool:
        return self.code == "??"

    @property
    def is_staged(self) -> bool:
        return self.code[0] not in " ?!"

    @property
    def is_newly_added(self) -> bool:
        return self.code[0] == "A"

    @property
    def is_only_intended(self) -> bool:
        """After `git add -N`, the index has the name and not the content."""
        return self.code == " A"


def status(git: Git, *, untracked: Untracked = "all", ignored: bool = False) -> list[StatusLine]:
    """A submodule is listed if it is at another commit, and not for the edits inside it."""
    return start_status(git, untracked=untracked, ignored=ignored)()


def start_status(git: Git, *, untracked: Untracked = "all", ignored: bool = False) -> Callable[[], list[StatusLine]]:
    """Git works beside the caller until the returned function is called."""
    options = ["--porcelain", "-z", "--no-renames", "--ignore-submodules=dirty", f"--untracked-files={untracked}"]
    settings = []
    if ignored:
        options.append("--ignored=matching")
        settings.append("core.untrackedCache=false")  # That cache knows nothing of ignored files.
    output = git.start("status", *options, settings=settings)

    def lines() -> list[StatusLine]:
        listed = (StatusLine(line[:2], line[3:]) for line in split(output()))
        return [line for line in listed if not (line.is_untracked and is_placeholder(git.root, line.path))]

    return lines


def stamp(git: Git) -> str:
    """Changes whenever the index is written."""
    try:
        info = (git.git_dir / "index").stat()
    except FileNotFoundError:
        return ""
    return f"{info.st_ino} {info.st_size} {info.st_mtime_ns} {info.st_ctime_ns}"


def listed_paths(listing: bytes) -> set[str]:
    return {line.partition("\t")[2] for line in split(listing)}


def tracked_among(listing: bytes, names: Collection[str]) -> set[str]:
    if len(names) > _MOST_SEARCHED:
        return listed_paths(listing).intersection(names)
    endings = {name: os.fsencode(f"\t{name}\0") for name in names}
    return {name for name, ending in endings.items() if _has_row_ending(listing, ending)}


def _has_row_ending(listing: bytes, ending: bytes) -> bool:
    """A path may itself hold a tab, so only the first tab of a row counts."""
    found = listing.find(ending)
    while found >= 0:
        row_start = listing.rfind(b"\0", 0, found) + 1
        if b"\t" not in listing[row_start:found]:
            return True
        found = listing.find(ending, found + 1)
    return False


def as_git_spells(git: Git, names: Sequence[str]) -> list[str]:
    """On a disk that ignores case, a name that someone typed may lead to a file that git knows by another."""
    if not names:
        return []
    tracked = split(git("ls-files", "-z", "--", *(f":(literal,icase){name}" for name in names)))
    spellings = {folded(path): path for path in tracked if os.path.lexists(git.root / path)}
    found = []
    for name in names:
        in_git = spellings.get(folded(name), name)
        # Where case counts, a spelling that neither of the two has leads nowhere.
        ignores_case = os.path.lexists(git.root / in_git.swapcase())
        found.append(in_git if ignores_case and name not in tracked else name)
    return found


def listed_rows(listing: bytes) -> dict[str, str]:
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


def overlooked_edits(git: Git, paths: Collection[str]) -> list[str]:
    """Edits that `git status` does not show, since their files are marked skip-worktree or assume-unchanged."""
    if not paths:
        return []
    listing = git(*COMMAND, "--", *(f":(literal){path}" for path in paths))
    found = []
    for path, row in listed_rows(listing).items():
        is_marked = is_assumed_unchanged(row) or is_skipped(row)
        if is_marked and (git.root / path).is_file() and git.text("hash-object", "--", path) not in row:
            found.append(path)
    return found
