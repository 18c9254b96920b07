"""Trees, what differs between them and whose doing that is, and what a decision plans and keeps."""

from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Literal

from msgspec import Struct

from aiox_delegate.model.run import Decision
from aiox_delegate.model.scope import Scope

GITLINK, SYMLINK = "160000", "120000"

# A tree id for each repository in a checkout: "" is the top one, "vendor/lib/" a submodule or a nested clone.
Trees = dict[str, str]
Stat = tuple[int, int, int, int, int]  # size, mode, mtime, ctime, inode

Command = Literal["reject", "iterate", "accept", "gc", "restore", "executor"]
STASH = "refs/stash"


class Entry(Struct, frozen=True, array_like=True):
    mode: str
    oid: str

    @property
    def is_file(self) -> bool:
        return self.mode not in (GITLINK, SYMLINK)


class Delta(Struct, frozen=True, array_like=True):
    path: str
    old: Entry | None
    new: Entry | None

    @property
    def status(self) -> Literal["added", "modified", "deleted"]:
        if self.old is None:
            return "added"
        if self.new is None:
            return "deleted"
        return "modified"


class RepoState(Struct, frozen=True, kw_only=True):
    head: str | None
    branch: str | None
    facts: dict[str, str]  # "ref NAME", "stash ID", "file PATH", "config SCOPE KEY" or "pushed REF", to its value.
    conversion: dict[str, str]  # The settings that decide how a file's bytes become a blob, and which files count.
    merging: tuple[str, ...] = ()  # The commits of a merge in progress.

    @property
    def ignores_case(self) -> bool:
        return self._is_on("core.ignorecase")

    @property
    def composes_accents(self) -> bool:
        return self._is_on("core.precomposeunicode")

    def _is_on(self, setting: str) -> bool:
        return self.conversion.get(setting, "").lower() in ("true", "yes", "on", "1")


class Layer(Struct, frozen=True, kw_only=True):
    """One repository of the checkout, as it stood at launch."""

    git_dir: Path
    common_dir: Path
    tree: str
    state: RepoState
    ignore_rules: dict[str, str]
    index_stamp: str
    intended: tuple[str, ...] = ()  # Paths added with `git add -N`, which a listing of the index does not show.


class Baseline(Struct, frozen=True, kw_only=True):
    layers: dict[str, Layer]
    ignored: tuple[str, ...]  # Files, and folders ending in "/".
    dirty: tuple[str, ...]  # The user's uncommitted work.
    recheck: tuple[str, ...]  # Files whose times prove nothing.
    unborn_submodules: dict[str, str]  # Submodules that were not checked out at launch: path to commit.
    run_base: str | None
    protected: tuple[str, ...]
    forbidden: tuple[str, ...]
    kept: dict[str, str]  # Ignored files with a private copy: path to digest.
    verbatim: dict[str, str]  # Files whose bytes no blob holds, kept the same way.
    story: Path | None
    story_digest: str
    overlooked: tuple[str, ...] = ()  # Uncommitted work in files that git was told not to look at.
    aliases: dict[str, str] = {}  # Maps the disk's spelling of a path to git's, where the two differ.
    has_pulled: bool = False  # Whether it holds commits that were pulled while an executor worked.

    @property
    def ignores_case(self) -> bool:
        return self.layers[""].state.ignores_case

    @property
    def trees(self) -> Trees:
        return {prefix: layer.tree for prefix, layer in self.layers.items()}


class IgnoredChanges(Struct, frozen=True, kw_only=True):
    """What was written among the files that never land. The lists are cut off where they grow long."""

    added: tuple[str, ...] = ()  # Ignored files that are no cache, log, build output or installed package.
    edited: tuple[str, ...] = ()  # Such files that were there before.
    dependencies: tuple[str, ...] = ()  # The folders of installed packages that were written to.
    edited_packages: tuple[str, ...] = ()  # The files in them that no package manager wrote.
    new_packages: tuple[str, ...] = ()  # The packages' names.
    touches_launch_files: bool = False  # Whether any ignored file that was there before, a log aside, was written.
    stamp: str = ""  # Empty if nothing was written or deleted.
    installed_stamp: str = ""  # The same, for installed packages alone.

    def followed_by(self, later: "IgnoredChanges") -> "IgnoredChanges":
        def both(first: tuple[str, ...], second: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(dict.fromkeys((*first, *second)))

        added = both(self.added, later.added)
        return IgnoredChanges(
            added=added,
            edited=tuple(path for path in both(self.edited, later.edited) if path not in added),
            dependencies=both(self.dependencies, later.dependencies),
            edited_packages=both(self.edited_packages, later.edited_packages),
            new_packages=both(self.new_packages, later.new_packages),
            touches_launch_files=self.touches_launch_files or later.touches_launch_files,
            stamp=self.stamp + later.stamp,
            installed_stamp=self.installed_stamp + later.installed_stamp,
        )


class Snapshot(Struct, frozen=True, kw_only=True):
    """The checkout at one moment, against the baseline."""

    trees: Trees
    states: dict[str, RepoState]
    staged: dict[str, str]  # Index entries that differ.
    commits: dict[str, tuple[str, ...]]  # New commits, newest first, each with the paths that it touches.
    guarded: dict[str, str]  # Protected or forbidden ignored files that differ: path to digest, "" if gone.
    opaque: dict[str, str]  # Paths that git cannot hold, each with the reason.
    ignored: dict[str, int]  # How many other ignored files differ, by folder.
    caches: int
    own: tuple[str, ...]  # The paths that this tool wrote.
    story_digest: str
    ignored_changes: IgnoredChanges = IgnoredChanges()
    disturbed: dict[str, int] = {}  # The same to git, but with other line ends or permissions: path to ctime.


class Attribution(Struct, frozen=True, kw_only=True):
    reviewed: tuple[Delta, ...]  # The executor's work, with touch-ups inside the scope.
    executors: frozenset[str]  # The reviewed paths that the executor itself changed.
    later: frozenset[str]
    users: tuple[Delta, ...]
    own: tuple[Delta, ...]

    @property
    def set_aside(self) -> tuple[Delta, ...]:
        return self.users + self.own


def attribute(
    deltas: Iterable[Delta],
    *,
    scope: Scope,
    executors: Collection[str],
    edited_later: Collection[str],
    own: Collection[str],
) -> Attribution:
    """Sorts what differs from the baseline by who did it."""
    reviewed, users, ours = [], [], []
    for delta in deltas:
        if delta.path in executors:
            reviewed.append(delta)
        elif delta.path in own:
            ours.append(delta)
        elif scope.objection(delta.path) is None:
            reviewed.append(delta)
        else:
            users.append(delta)
    paths = frozenset(delta.path for delta in reviewed)
    return Attribution(
        reviewed=tuple(reviewed),
        executors=paths.intersection(executors),
        later=paths.intersection(edited_later),
        users=tuple(users),
        own=tuple(ours),
    )


def branch_name(ref: str | None) -> str:
    return ref.split("/", 2)[-1] if ref else "a detached HEAD"


def lasting(start: dict[str, str], end: dict[str, str], now: dict[str, str]) -> list[str]:
    """The keys that the executor changed and that nobody has put back since."""
    return [key for key in start | end if start.get(key) != end.get(key) and start.get(key) != now.get(key)]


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


class Intent(Struct, frozen=True, kw_only=True):
    """Written before anything changes, so that the same command can finish the job."""

    decision: Decision
    at: str = ""
    deltas: tuple[Delta, ...] = ()  # The changes to make in the user's tree.
    trees: Trees = {}  # Where their new entries can be found.
    committed: dict[str, Entry | None] = {}  # What a commit of the change holds.
    may_commit: bool = False  # Whether it was checked that a commit takes none of the user's work.
    head: str | None = None  # Where the branch stood when that was checked.
    branches: tuple[str | None, ...] = ()  # Where the decision may be finished. The last is where it began.
    message: str | None = None  # The caller's own message for the commit.
    now: Snapshot | None = None
    start: Baseline | None = None  # What a reject goes back to: the baseline, with all that was pulled since.
    unstaged: tuple[str, ...] = ()  # Paths whose rows in the index go back to those of the launch.
    index: dict[str, Entry | None] = {}  # What some of those get instead, since HEAD has moved on.
    exact: tuple[str, ...] = ()  # Paths that go back to just what the baseline had.
    ignored_sources: tuple[str, ...] = ()  # New files of the change that git ignores, and that a reject removes.
    notes: tuple[str, ...] = ()


class Uncommitted(Struct, frozen=True):
    intent: Intent
    stories: tuple[Path, ...]
    digests: dict[str, str]  # Each file of the commit, as the accept left it.
    is_begun: bool = False  # Whether a try may have made commits already, or let a hook rewrite files.


class Altered(Struct, frozen=True):
    """A file that was deleted or overwritten while an executor worked."""

    record: str  # The name of that attempt.
    original: KeptFile | None  # None if the file was past the limits.
    left: Stat | None = None  # The file as that attempt left it. None if it was deleted.
    is_executors: bool = True  # False if it was written after a lost run had last been seen alive.


class Extras(Struct, frozen=True, kw_only=True):
    """Paths are from the repository's root, and a folder's ends in a slash."""

    dependencies: tuple[str, ...] = ()
    files: tuple[str, ...] = ()  # Copied one by one, so that a file that was added to their folder stays out.
    empty_folders: tuple[str, ...] = ()
    bulky: tuple[str, ...] = ()  # Too large to copy.
    withheld: tuple[str, ...] = ()  # Files that were added to a bulky folder since the launch.
    originals: dict[str, Path] = {}  # For each of `files` that the run altered, the copy that the baseline gets.
    lent: dict[str, Path] = {}  # Those of `files` and `bulky` that a worktree lacks, each with the user's own.
    built_until: int = 0  # The last second in which something may have been built into a bulky folder.
    stamp: str = ""  # Changes when any of these does.
