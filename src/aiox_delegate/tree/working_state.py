"""What a checkout holds right now, with the user's uncommitted work."""

import hashlib
import os
import re
import time
from collections.abc import Callable
from pathlib import Path

from msgspec import Struct

from aiox_delegate.model.change import GITLINK, Entry, RepoState, Trees
from aiox_delegate.model.untracked import never_lands
from aiox_delegate.system.files import is_linked
from aiox_delegate.system.git import ignore, repo_state, user_index
from aiox_delegate.system.git.checkout import Checkout
from aiox_delegate.system.git.runner import Git, joined
from aiox_delegate.tree import file_stats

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
        self.root, self.run_base = git.root, run_base
        self.repositories: dict[str, Repository] = {}
        self.ignored: list[str] = []
        self.unborn_submodules: dict[str, str] = {}
        self.aliases: file_stats.Aliases = {}
        finish = self._start("", git)
        self.manifest = file_stats.scan(git.root, runs, run_base)
        finish()
        self.ignored = file_stats.outside_run_dirs(self.ignored, runs, run_base)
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
        """Git works beside the caller until the returned function is called."""
        index_stamp = user_index.stamp(git)
        lines = user_index.start_status(git, ignored=True)
        listing = git.start(*user_index.COMMAND)
        state = repo_state.start_reading(git)
        return lambda: self._finish(prefix, git, lines(), listing(), state(), index_stamp)

    def _finish(
        self,
        prefix: str,
        git: Git,
        lines: list[user_index.StatusLine],
        listing: bytes,
        state: RepoState,
        index_stamp: str,
    ) -> None:
        if state.ignores_case or state.composes_accents:
            lines = self._adopt_gits_spelling(prefix, git, lines, listing, state)
        self.ignored += [prefix + line.path for line in lines if line.is_ignored]
        dirty = [line.path for line in lines if self._is_work(prefix, git, line)]
        self.repositories[prefix] = Repository(
            git=git,
            state=state,
            index_stamp=index_stamp,
            listing=listing,
            dirty=tuple(dict.fromkeys(path.removesuffix("/") for path in dirty)),
            staged=tuple(line.path for line in lines if line.is_staged),
            intended=tuple(line.path for line in lines if line.is_only_intended),
            flagged=self._flagged(prefix, listing),
        )
        clones = [path for path in dirty if path.endswith("/")]
        for folder in dict.fromkeys([*clones, *self._submodules(prefix, listing)]):
            found = Git.discover(git.root / folder)
            if found.root != git.root:
                self._start(prefix + folder, Git(git.root / folder, found.git_dir, found.common_dir))()

    def _adopt_gits_spelling(
        self, prefix: str, git: Git, lines: list[user_index.StatusLine], listing: bytes, state: RepoState
    ) -> list[user_index.StatusLine]:
        """Respells the manifest, and gives the lines respelled: git lists untracked files as the disk spells them."""
        manifest = file_stats.in_gits_spelling(self.manifest, {}, composes_accents=state.composes_accents)
        tracked = {prefix + path for path in user_index.listed_paths(listing)}
        aliases = file_stats.find_aliases(self.root, tracked, manifest)
        self.manifest = file_stats.in_gits_spelling(manifest, aliases, composes_accents=False)
        self.aliases |= aliases
        if file_stats.await_agreement(self.root, self.manifest, aliases):
            lines = user_index.status(git, ignored=True)
        return [
            user_index.StatusLine(line.code, file_stats.respelled(prefix + line.path, aliases).removeprefix(prefix))
            for line in lines
        ]

    def _is_work(self, prefix: str, git: Git, line: user_index.StatusLine) -> bool:
        if not line.is_untracked:
            return not line.is_ignored
        if line.path.endswith("/"):  # Git lists a nested repository as a folder.
            return not is_linked(git.root / line.path)
        return prefix + line.path in self.manifest and not never_lands(prefix + line.path, self.manifest)

    def _flagged(self, prefix: str, listing: bytes) -> tuple[str, ...]:
        flagged = []
        if listing.count(b"\0H ") + listing.startswith(b"H ") == listing.count(b"\0"):
            return ()  # Every row is an ordinary one, which is quicker to count than to search for.
        for flag, name in _FLAGGED.findall(b"\0" + listing):
            path = os.fsdecode(name)
            is_left_out = flag in b"Ss" and prefix + path not in self.manifest
            if not is_left_out:  # A file that a sparse checkout leaves out is not deleted.
                flagged.append(path)
        return tuple(flagged)

    def _submodules(self, prefix: str, listing: bytes) -> list[str]:
        """Gives the folders of those that are checked out, and notes the others."""
        if b" 160000 " not in listing:
            return []
        folders = []
        for oid, name in _GITLINKS.findall(listing):
            path = os.fsdecode(name)
            if f"{prefix}{path}/.git" in self.manifest and not is_linked(self.root / prefix / path):
                folders.append(f"{path}/")
            else:
                self.unborn_submodules[prefix + path] = oid.decode()
        return folders

    def trees(self) -> Trees:
        """Writes the uncommitted work into git's objects."""
        return {prefix: self._tree(prefix, found) for prefix, found in self.repositories.items()}

    def _tree(self, prefix: str, found: Repository) -> str:
        git, ignored = found.git, set(self.ignored)
        head = git.tree_of(found.state.head) if found.state.head else git.empty_tree()
        entries: dict[str, Entry | None] = {}
        present = []
        for path in (*found.dirty, *found.flagged):
            inner = self.repositories.get(f"{prefix}{path}/")
            if inner:
                entries[path] = Entry(GITLINK, inner.state.head) if inner.state.head else None
            elif prefix + path in self.unborn_submodules:
                entries[path] = Entry(GITLINK, self.unborn_submodules[prefix + path])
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


def stamp(git: Git, leave_out: Callable[[str], bool]) -> str:
    """Changes with each commit and each edit. It is much cheaper than a survey, and good only for a note."""
    facts: list[object] = [git.resolve("HEAD")]
    for line in user_index.status(git):
        file = git.root / line.path
        if not leave_out(line.path):
            facts += [line.path, file.exists() and file.stat().st_mtime_ns]
    return hashlib.sha256(ascii(facts).encode()).hexdigest()
