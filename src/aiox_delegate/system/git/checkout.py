"""A work tree with its submodules and nested clones, treated as one set of paths."""

import subprocess
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, suppress
from functools import lru_cache
from pathlib import Path
from typing import TypeVar

from aiox_delegate.model.change import GITLINK, Delta, Entry, Layer, Trees
from aiox_delegate.model.errors import RepositoryError
from aiox_delegate.model.text import key, renamed_by_case
from aiox_delegate.system.files import is_file_or_link
from aiox_delegate.system.git.runner import Git, joined, split

T = TypeVar("T")
DIFF_TREE = ("diff-tree", "-r", "--no-renames", "--no-ext-diff", "--no-textconv", "--ignore-submodules=none")


class Checkout:
    def __init__(self, gits: dict[str, Git]) -> None:
        self.gits = gits
        self.top = gits[""]
        self.root = self.top.root
        self._deepest_first = sorted(gits, key=len, reverse=True)

    @classmethod
    def of(cls, root: Path, layers: Mapping[str, Layer]) -> "Checkout":
        """A worktree that is gone can still be read from the objects that it shared."""
        gits = {}
        for prefix, layer in layers.items():
            if layer.git_dir.is_dir():
                gits[prefix] = Git(root / prefix, layer.git_dir, layer.common_dir)
            elif not prefix:
                gits[prefix] = Git(root, layer.common_dir)
        return cls(gits)

    def owner(self, path: str) -> str:
        return next(prefix for prefix in self._deepest_first if path.startswith(prefix))

    def by_repository(self, values: Mapping[str, T]) -> dict[str, dict[str, T]]:
        """The same values, under each repository's own paths."""
        groups: dict[str, dict[str, T]] = {prefix: {} for prefix in self.gits}
        for path, value in values.items():
            prefix = self.owner(path)
            groups[prefix][path[len(prefix) :]] = value
        return groups

    def changed(self, old: Trees, new: Trees) -> list[str]:
        return [prefix for prefix in self.gits if prefix in old and prefix in new and old[prefix] != new[prefix]]

    def diff(self, old: Trees, new: Trees) -> list[Delta]:
        return [delta for prefix in self.changed(old, new) for delta in self.diff_one(prefix, old[prefix], new[prefix])]

    def diff_one(self, prefix: str, old: str, new: str) -> list[Delta]:
        return _diff(self.gits[prefix].git_dir, prefix, old, new)

    def overlay(self, trees: Trees, entries: Mapping[str, Entry | None]) -> Trees:
        groups = self.by_repository(entries)
        return trees | {prefix: self.gits[prefix].overlay(trees[prefix], own) for prefix, own in groups.items() if own}

    def without(self, trees: Trees, deltas: Iterable[Delta]) -> Trees:
        return self.overlay(trees, {delta.path: delta.old for delta in deltas})

    def pin(self, ref: str, trees: Trees) -> None:
        """Keeps the trees from git's garbage collection."""
        for prefix, git in self.gits.items():
            if prefix in trees:
                git.set_refs({f"{ref}-{key(Path(prefix))}" if prefix else ref: trees[prefix]})

    def blobs(self, wanted: Iterable[tuple[str, Entry | None]]) -> Iterator[bytes | None]:
        """The blobs come one at a time, so that memory follows the largest file and not their sum."""
        with ExitStack() as stack:
            readers: dict[str, subprocess.Popen[bytes]] = {}
            for path, entry in wanted:
                if entry is None or entry.mode == GITLINK:
                    yield None
                    continue
                prefix = self.owner(path)
                if prefix not in readers:
                    started = self.gits[prefix].spawn(("cat-file", "--batch"), subprocess.PIPE, subprocess.PIPE)
                    readers[prefix] = stack.enter_context(started)
                yield _ask(readers[prefix], entry.oid, path)

    def blob(self, path: str, entry: Entry | None) -> bytes | None:
        [content] = self.blobs([(path, entry)])
        return content

    def entry(self, trees: Trees, path: str) -> Entry | None:
        prefix = self.owner(path)
        own_path = path.removeprefix(prefix)
        listed = self.gits[prefix]("ls-tree", "-z", trees[prefix], "--", f":(literal){own_path}", ok=(0, 128))
        for line in split(listed):
            description, _, name = line.partition("\t")
            mode, kind, oid = description.split()
            if kind == "blob" and name == own_path:
                return Entry(mode, oid)
        return None

    def write_out(self, entries: Mapping[str, Entry | None], trees: Trees, root: Path | None = None) -> None:
        """Makes these paths on disk as they are in `trees`. No index of the user's is touched. Safe to repeat."""
        root = root or self.root
        for path in renamed_by_case(entries):
            if entries[path]:  # A FUSE disk that ignores case would go on listing the file under this name.
                _remove(root, path)
        for path, entry in entries.items():
            if entry is None or (entry.mode == GITLINK and is_file_or_link(root / path)):
                _remove(root, path)
        for prefix, own in self.by_repository(entries).items():
            paths = [path for path, entry in own.items() if entry and entry.mode != GITLINK]
            if paths:
                _check_out(self.gits[prefix], trees[prefix], paths, root / prefix)


def _check_out(source: Git, tree: str, paths: list[str], into: Path) -> None:
    into.mkdir(parents=True, exist_ok=True)
    git = Git(into, source.git_dir, source.common_dir)
    git.overrides = source.overrides
    with git.private_index(tree) as index:
        git("checkout-index", "-f", "-z", "--stdin", stdin=joined(paths), index=index)


@lru_cache(maxsize=16)
def _diff(git_dir: Path, prefix: str, old: str, new: str) -> list[Delta]:
    """Two trees never change, and one review asks about the same pair several times."""
    git = Git.of_objects(git_dir)
    fields = split(git(*DIFF_TREE, "-z", old, new, index=git.no_index))
    return [_delta(prefix + path, meta) for meta, path in zip(fields[::2], fields[1::2], strict=True)]


def _delta(path: str, meta: str) -> Delta:
    old_mode, new_mode, old_id, new_id, status = meta[1:].split(" ")
    old = None if status == "A" else Entry(old_mode, old_id)
    new = None if status == "D" else Entry(new_mode, new_id)
    return Delta(path, old, new)


def _ask(reader: "subprocess.Popen[bytes]", oid: str, path: str) -> bytes:
    assert reader.stdin and reader.stdout
    reader.stdin.write(f"{oid}\n".encode())
    reader.stdin.flush()
    header = reader.stdout.readline().split()
    if len(header) != 3:
        raise RepositoryError(f"git has lost the content of {path} ({oid})", "run `git fsck`")
    content = reader.stdout.read(int(header[2]))
    reader.stdout.read(1)
    return content


def _remove(root: Path, path: str) -> None:
    target = root / path
    if target.parent.resolve() != target.parent:  # Under a link, this name would be someone else's file.
        return
    if is_file_or_link(target):
        target.unlink(missing_ok=True)
    with suppress(OSError):
        for folder in Path(path).parents[:-1]:
            (root / folder).rmdir()
