"""What a command overwrote or removed, and where it was kept first."""

from pathlib import Path
from typing import Literal

from msgspec import Struct

Command = Literal["reject", "iterate", "accept", "gc", "restore", "executor"]
STASH = "refs/stash"


class KeptFile(Struct, frozen=True, tag="file"):
    by: Command
    path: Path
    kind: Literal["file", "link", "moved"]  # What cannot be copied, such as a nested repository, is moved whole.
    content: str  # A link's target, or else the name of the copy.
    mtime_ns: int | None = None  # For data, whose age may mean something. Source files come back as new, for builds.


class KeptRef(Struct, frozen=True, tag="ref"):
    """A branch, a tag, a detached HEAD or a stash."""

    by: Command
    root: Path  # The top of its repository.
    name: str
    oid: str
    pin: str  # Our own ref, which keeps it from git's garbage collection.
    replaced_by: str | None = None
    message: str = ""  # A stash's.

    @property
    def label(self) -> str:
        if self.name == STASH:
            return f"stash {self.oid[:12]}"
        return f"{self.name.split('/', 2)[-1]} at {self.oid[:12]}"


class KeptSetting(Struct, frozen=True, tag="setting"):
    by: Command
    root: Path
    scope: str
    key: str
    values: tuple[str, ...]


Kept = KeptFile | KeptRef | KeptSetting
