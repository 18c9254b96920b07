"""The one reader of `git status`."""

from collections.abc import Callable
from typing import Literal

from msgspec import Struct

from aiox_delegate.git.runner import Git, split

# "all" names each untracked file. "normal" names only the folder, if nothing in that is tracked.
Untracked = Literal["no", "normal", "all"]


class Line(Struct, frozen=True):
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


def read(git: Git, *, untracked: Untracked = "all", ignored: bool = False) -> list[Line]:
    """A submodule is listed if it is at another commit, and not for the edits inside it."""
    return start_reading(git, untracked=untracked, ignored=ignored)()


def start_reading(git: Git, *, untracked: Untracked = "all", ignored: bool = False) -> Callable[[], list[Line]]:
    """Git works beside the caller until the returned function is called."""
    options = ["--porcelain", "-z", "--no-renames", "--ignore-submodules=dirty", f"--untracked-files={untracked}"]
    settings = []
    if ignored:
        options.append("--ignored=matching")
        settings.append("core.untrackedCache=false")  # That cache knows nothing of ignored files.
    output = git.start("status", *options, settings=settings)
    return lambda: [Line(line[:2], line[3:]) for line in split(output())]
