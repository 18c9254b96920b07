"""How a branch got from one commit to another: the new commits, and what its reflog says of each move."""

from collections.abc import Iterable
from itertools import pairwise

from msgspec import Struct

from aiox_delegate.git.checkout import DIFF_TREE
from aiox_delegate.git.runner import Git, split
from aiox_delegate.model.change import RepoState

MOST_COMMITS = 1000


class Move(Struct, frozen=True):
    old: str
    new: str
    message: str  # The reflog's, such as "commit: Fix the price" or "pull: Fast-forward".


def new_commits(git: Git, start: RepoState, now: RepoState) -> dict[str, tuple[str, ...]]:
    """Newest first, each with the paths that it touches."""
    if now.head is None or now.head == start.head:
        return {}
    commits = listed(git, now.head, without=[start.head, *start.merging])
    output = git(*DIFF_TREE, "-z", "--stdin", "--root", "-c", "--always", stdin=_lines(commits))
    touched: dict[str, list[str]] = {}
    paths: list[str] = []
    fields = iter(split(output))
    for field in fields:
        if field.startswith(":"):  # Modes and ids, which the path follows.
            paths.append(next(fields))
        else:
            paths = touched[field] = []
    return {commit: tuple(paths) for commit, paths in touched.items()}


def listed(git: Git, tip: str, *, without: Iterable[str | None]) -> list[str]:
    """The commits that lead to `tip` and to none of the others, newest first. An id that git has lost is skipped."""
    wanted = [tip, *(f"^{commit}" for commit in without if commit)]
    found = git("rev-list", f"--max-count={MOST_COMMITS}", "--ignore-missing", "--stdin", stdin=_lines(wanted))
    return found.decode().split()


def latest_changes(git: Git, folder: str, count: int) -> list[tuple[str, list[str]]]:
    """The subject of each of the last commits, with the paths that it touches under `folder`, from there."""
    options = ("-z", "--no-merges", "--no-renames", "--no-show-signature", "--name-only", "--format=%x01%s")
    relative = () if folder == "." else (f"--relative={folder}/",)
    log = git("log", f"--max-count={count}", "--min-parents=1", *options, *relative, "--", ok=(0, 128))
    commits = []
    for entry in log.split(b"\1")[1:]:
        subject, _, paths = entry.partition(b"\0")
        commits.append((subject.decode(errors="replace"), split(paths.removeprefix(b"\n"))))
    return commits


def reflog(git: Git, *refs: str) -> list[tuple[str, str]]:
    """The commit and the message of each entry, newest first."""
    options = ("--walk-reflogs", "-z", "--no-show-signature", "--ignore-missing", "--format=%H%x00%gs")
    fields = split(git("log", *options, *refs, "--", ok=(0, 128)))
    return list(zip(fields[::2], fields[1::2], strict=True))


def moves(git: Git, ref: str, older: str, newer: str) -> list[Move]:
    """Oldest first. There are none if the reflog does not reach from the one commit to the other."""
    entries = reflog(git, ref)
    commits = [commit for commit, _ in entries]
    try:
        last = commits.index(newer)
        first = commits.index(older, last)
    except ValueError:
        return []
    in_order = reversed(entries[last : first + 1])
    return [Move(old, new, message) for (old, _), (new, message) in pairwise(in_order)]


def committed_at(git: Git, commit: str) -> int:
    """In seconds. It is 0 for an object that is no commit."""
    shown = git.text("log", "-1", "--no-show-signature", "--format=%ct", commit, "--", ok=(0, 128))
    return int(shown or 0)


def _lines(words: Iterable[str]) -> bytes:
    return "".join(f"{word}\n" for word in words).encode()
