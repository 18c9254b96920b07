"""What a checkout holds right now, with the user's uncommitted work."""

import hashlib
import re
import time
from collections.abc import Callable, Collection
from pathlib import Path

from msgspec import Struct

from aiox_delegate.changes import file_stats
from aiox_delegate.git import ignore, repo_state, status
from aiox_delegate.git.checkout import Checkout
from aiox_delegate.git.runner import Git, joined, split
from aiox_delegate.model.change import GITLINK, Entry, RepoState, Trees
from aiox_delegate.model.untracked import is_cache

_FLAGGED = re.compile(rb"\0([a-zS]) [^\t]+\t([^\0]+)")
_GITLINKS = re.compile(rb" 160000 (\w+) \d\t([^\0]+)")


class Repository(Struct, frozen=True, kw_only=True):
    git: Git
    state: RepoState
    index_stamp: str
    listing: bytes
    dirty: tuple[str, ...]
    staged: tuple[str, ...]
    intended: tuple[str, ...]
    flagged: tuple[str, ...]  # Git does not look at these, so they may be dirty too.


class Survey:
    """Making one writes nothing, so a launch can still be refused."""

    def __init__(self, git: Git, runs: Path, run_base: str | None) -> None:
        self.started_ns = time.time_ns()
        self.run_base = run_base
        self.repositories: dict[str, Repository] = {}
        self.ignored: list[str] = []
        self.unborn_submodules: dict[str, str] = {}
        finish = self._start("", git)
        self.manifest = file_stats.scan(git.root, runs, run_base)
        finish()
        self.checkout = Checkout({prefix: found.git for prefix, found in self.repositories.items()})

    @property
    def dirty(self) -> list[str]:
        return [prefix + path for prefix, found in self.repositories.items() for path in found.dirty]

    def overlooked(self, trees: Trees) -> list[str]:
        """The skip-worktree and assume-unchanged files that hold local edits, given this survey's own trees."""
        edited = []
        for prefix, found in self.repositories.items():
            if found.flagged and found.state.head:
                uncommitted = {delta.path for delta in self.checkout.diff_one(prefix, found.state.head, trees[prefix])}
                edited += [prefix + path for path in found.flagged if prefix + path in uncommitted]
        return edited

    def _start(self, prefix: str, git: Git) -> Callable[[], None]:
        stamp = repo_state.index_stamp(git)
        lines = status.start_reading(git, ignored=True)
        listing = git.start(*repo_state.LIST_INDEX)
        state = repo_state.start_reading(git)
        return lambda: self._finish(prefix, git, lines(), listing(), state(), stamp)

    def _finish(
        self, prefix: str, git: Git, lines: list[status.Line], listing: bytes, state: RepoState, stamp: str
    ) -> None:
        dirty, staged, nested = [], [], []
        for line in lines:
            code, path = line.code, line.path
            if code == "!!":
                self.ignored.append(prefix + path)
            elif code != "??":
                dirty.append(path)
                staged += [path] * (code[0] != " ")
            elif path.endswith("/"):
                nested.append(path)
                dirty.append(path[:-1])
            elif prefix + path in self.manifest and not is_cache(prefix + path, self.manifest):
                dirty.append(path)
        for oid, name in _GITLINKS.findall(listing) if b" 160000 " in listing else ():
            [path] = split(name + b"\0")
            if f"{prefix}{path}/.git" in self.manifest:
                nested.append(f"{path}/")
            else:
                self.unborn_submodules[prefix + path] = oid.decode()
        marked = [(flag.upper(), *split(name + b"\0")) for flag, name in _FLAGGED.findall(b"\0" + listing)]
        # A sparse checkout leaves files out; that is no deletion.
        flagged = [path for flag, path in marked if flag != b"S" or prefix + path in self.manifest]
        self.repositories[prefix] = Repository(
            git=git,
            state=state,
            index_stamp=stamp,
            listing=listing,
            dirty=tuple(dict.fromkeys(dirty)),
            staged=tuple(staged),
            intended=tuple(line.path for line in lines if line.is_only_intended),
            flagged=tuple(flagged),
        )
        for folder in dict.fromkeys(nested):
            found = Git.discover(git.root / folder)
            if found.root != git.root:
                self._start(prefix + folder, Git(git.root / folder, found.git_dir, found.common_dir))()

    def trees(self) -> Trees:
        """Writes the uncommitted work into git's objects."""
        return {prefix: self._tree(prefix, found) for prefix, found in self.repositories.items()}

    def _tree(self, prefix: str, found: Repository) -> str:
        git, ignored = found.git, set(self.ignored)
        head = git.tree_of(found.state.head) if found.state.head else git.empty_tree()
        entries: dict[str, Entry | None] = {}
        present = []
        for path in (*found.dirty, *found.flagged):
            if inner := self.repositories.get(f"{prefix}{path}/"):
                entries[path] = Entry(GITLINK, inner.state.head) if inner.state.head else None
            elif commit := self.unborn_submodules.get(prefix + path):
                entries[path] = Entry(GITLINK, commit)
            elif prefix + path in self.manifest and not ignore.covering(prefix + path, ignored):
                present.append(path)
            else:
                entries[path] = None
        return restage(git, head, entries, {(): present})


def restage(git: Git, tree: str, entries: dict[str, Entry | None], reads: dict[tuple[str, ...], list[str]]) -> str:
    """`tree` with these entries set, and these paths read from disk, each group under its own settings."""
    if not entries and not any(reads.values()):
        return tree
    with git.private_index(tree) as index:
        git.set_entries(entries, index, len(tree))
        for settings, paths in reads.items():
            if paths:
                add = ("update-index", "--add", "--remove", "--replace", "-z", "--stdin")
                git(*add, stdin=joined(paths), index=index, settings=settings)
        return git.write_tree(index)


def raw_ids(git: Git, paths: Collection[str], *, write: bool) -> dict[str, str]:
    """Blob ids of the files' bytes as they are, with no conversion."""
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r"})
    quoted = joined(f'"{path.translate(escapes)}"' for path in paths).replace(b"\0", b"\n")
    ids = git("hash-object", *["-w"] * write, "--no-filters", "--stdin-paths", stdin=quoted) if paths else b""
    return dict(zip(paths, ids.decode().split(), strict=True))


def stamp(git: Git, leave_out: Callable[[str], bool]) -> str:
    """Changes when a commit or an edit does. Much cheaper than a survey, and good only for a note."""
    facts: list[object] = [git.resolve("HEAD")]
    for path in (line.path for line in status.read(git)):
        if not leave_out(path):
            facts += [path, (git.root / path).exists() and (git.root / path).stat().st_mtime_ns]
    return hashlib.sha256(ascii(facts).encode()).hexdigest()
