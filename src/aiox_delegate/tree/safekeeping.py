"""The one way to overwrite or remove something of the user's: it is kept first, and `restore` brings it back.

Whose edit a file holds can be guessed wrong, so nothing here asks. Files are kept as raw bytes in the run's record,
outside git's objects: a blob is not the file when a filter stands between, and a protected file must not become one.
What an executor may destroy is copied before it starts, and joins the ledger here if it was destroyed.
"""

import os
import shutil
import subprocess
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from aiox_delegate.model.change import (
    GITLINK,
    STASH,
    Command,
    Entry,
    Kept,
    KeptFile,
    KeptRef,
    KeptSetting,
    Trees,
)
from aiox_delegate.model.errors import RepositoryError, some
from aiox_delegate.model.run import ref_folder
from aiox_delegate.model.text import shorten
from aiox_delegate.model.untracked import holds_secrets
from aiox_delegate.store.records import Record
from aiox_delegate.store.secrets.redactor import Redactor
from aiox_delegate.system.files import digest, is_file_or_link, link_or_copy
from aiox_delegate.system.git import filters
from aiox_delegate.system.git.checkout import Checkout
from aiox_delegate.system.git.runner import Git

PINS = "kept-"  # In a run's folder of refs, the start of the names that gc leaves alone.


def ledger(record: Record) -> list[Kept]:
    """Oldest first."""
    return record.displaced.get() or []


def copy_of(record: Record, kept: KeptFile) -> Path:
    return record.displaced_copies.path(kept.content)


def is_in_place(record: Record, kept: KeptFile) -> bool:
    """Whether the path holds what was kept of it."""
    if kept.by == "executor" and kept.path.parent.resolve() != kept.path.parent:
        return False  # Its folder has been replaced by a link.
    if kept.path.is_symlink():
        return kept.kind == "link" and os.readlink(kept.path) == kept.content
    if kept.kind == "moved":
        return kept.path.exists() and _digests(kept.path) == _digests(copy_of(record, kept))
    return digest(kept.path) == kept.content


def _digests(top: Path) -> dict[Path, str]:
    return {file.relative_to(top): digest(file) for file in _files_at(top)}


def labels(record: Record, items: Sequence[Kept], root: Path) -> list[str]:
    """A name for each thing, with any secret in it hidden."""
    names = list(dict.fromkeys(_label(kept, root) for kept in items))
    return Redactor.of(record).within(names) if names else []


def _label(kept: Kept, root: Path) -> str:
    if isinstance(kept, KeptFile):
        return str(kept.path.relative_to(root) if kept.path.is_relative_to(root) else kept.path)
    if isinstance(kept, KeptRef):
        return kept.label
    return f"a git setting in [{kept.key.partition('.')[0]}]"  # The full name can hold a URL with a token.


def summary(record: Record, by: Command, root: Path) -> str | None:
    """One line on what this command kept. Secrets and commits come first, since people miss those most."""
    items = [kept for kept in ledger(record) if kept.by == by]
    items.sort(key=lambda kept: isinstance(kept, KeptFile) and not holds_secrets(kept.path.name))
    return some(shorten(name, 60) for name in labels(record, items, root)) or None


def only_copies_in(git: Git, records: Sequence[Record], lasting_refs: Collection[str]) -> dict[str, list[Kept]]:
    """For each run, what it has kept that is neither back in place nor in a commit that stays."""
    found: dict[str, list[Kept]] = {record.name: [] for record in records}
    files = []
    for record in records:
        for kept in ledger(record):
            if isinstance(kept, KeptRef) or (isinstance(kept, KeptFile) and is_in_place(record, kept)):
                continue  # A ref has a pin of its own, which outlives the record.
            if isinstance(kept, KeptSetting) or kept.kind == "moved":
                found[record.name].append(kept)
            elif kept.kind == "file":
                files.append((record.name, kept, copy_of(record, kept)))
    ids = filters.raw_ids(git, {str(copy) for _, _, copy in files if copy.is_file()})
    unreachable = _unreachable(git, set(ids.values()), lasting_refs)
    for name, kept, copy in files:
        if ids.get(str(copy)) in unreachable:
            found[name].append(kept)
    return found


def _unreachable(git: Git, blobs: set[str], lasting_refs: Collection[str]) -> set[str]:
    """The walk through the history stops as soon as it has met them all."""
    if not blobs:
        return blobs
    walk = ("rev-list", "--objects", "--no-object-names", "--in-commit-order", "--stdin", "--exclude=refs/aiox/*")
    with git.spawn((*walk, "--single-worktree", "--all"), subprocess.PIPE, subprocess.PIPE) as process:
        assert process.stdin and process.stdout
        process.stdin.write("".join(f"{ref}\n" for ref in lasting_refs).encode())
        process.stdin.close()
        for line in process.stdout:
            blobs.discard(line.decode().strip())
            if not blobs:
                process.kill()
                break
    return blobs


class Keeper:
    """Destroys on behalf of one command. The ledger is saved before each step, so a kill loses nothing."""

    def __init__(self, record: Record, by: Command) -> None:
        self.record, self.by = record, by
        self._seen: set[Path] = set()

    def keep(self, paths: Iterable[Path]) -> None:
        """Keeps all that writing to these paths would destroy. A path counts once, as the command first found it."""
        fresh = [path for path in paths if path not in self._seen]
        self._seen.update(fresh)
        kept: list[Kept] = []
        for path in fresh:
            kept += map(self._copied, _files_at(path))
        self._note(kept)

    def write_out(self, checkout: Checkout, entries: Mapping[str, Entry | None], trees: Trees) -> None:
        """Makes these paths on disk as they are in `trees`."""
        self.keep(_destroyed_by(checkout.root, entries))
        checkout.write_out(entries, trees)

    def put_back(self, path: Path, copy: str) -> None:
        """Gives a file the content that the record kept at launch. An empty name removes it."""
        self.keep([path])
        self.record.launch_copies.put_back(path, copy)

    def adopt(self, copies: Mapping[Path, str]) -> None:
        """Saves copies of the launch, which go with the decision, for files that no longer have that content."""
        kept: list[Kept] = []
        for path, name in copies.items():
            source = self.record.launch_copies.path(name)
            if source.is_file():
                self.record.displaced_copies.take_in(source, name)
                kept.append(KeptFile(self.by, path, "file", name))
        self._note(kept)

    def take_in(self, copies: Mapping[Path, Path]) -> dict[Path, KeptFile]:
        """Saves copies that were made in the record earlier, for the files that no longer have that content."""
        saved = {}
        for path, copy in copies.items():
            if copy.is_symlink():
                kept = KeptFile(self.by, path, "link", os.readlink(copy))
            else:
                kept = KeptFile(self.by, path, "file", digest(copy), copy.stat().st_mtime_ns)
            if is_in_place(self.record, kept):
                continue
            saved[path] = kept
            if kept.kind == "file":
                self.record.displaced_copies.take_in(copy, kept.content)
        self._note(list(saved.values()))
        return saved

    def move_away(self, path: Path) -> bool:
        """Takes a folder, or a file that cannot be read, into the record whole. False if it cannot be moved."""
        kept = KeptFile(self.by, path, "moved", f"moved-{os.urandom(6).hex()}")
        self._note([kept])
        try:
            copy_of(self.record, kept).parent.mkdir(0o700, exist_ok=True)
            shutil.move(path, copy_of(self.record, kept))
        except OSError:
            return False
        return True

    def set_ref(self, git: Git, name: str, oid: str | None) -> None:
        """None deletes the ref."""
        current = git.resolve(name)
        if current == oid:
            return
        if current:
            self._note([KeptRef(self.by, git.root, name, current, self.pin(git, current), replaced_by=oid)])
        git.set_refs({name: oid})

    def keep_stash(self, git: Git, commit: str, message: str) -> None:
        self._note([KeptRef(self.by, git.root, STASH, commit, self.pin(git, commit), message=message)])

    def set_setting(self, git: Git, scope: str, key: str, values: Sequence[str]) -> None:
        """No values unsets it."""
        current = os.fsdecode(git("config", f"--{scope}", "-z", "--get-all", key, ok=(0, 1))).split("\0")[:-1]
        if current == list(values):
            return
        if current:
            self._note([KeptSetting(self.by, git.root, scope, key, tuple(current))])
        if not values:
            git("config", f"--{scope}", "--unset-all", key, ok=(0, 5))
        for number, value in enumerate(values):
            git("config", f"--{scope}", "--add" if number else "--replace-all", key, value)

    def pin(self, git: Git, oid: str) -> str:
        ref = f"{ref_folder(self.record.name)}{PINS}{oid[:12]}"
        git.set_refs({ref: oid})
        return ref

    def take_back(self) -> None:
        """The command has come to nothing: its files are put back as they were, and so are no longer kept."""
        items = ledger(self.record)
        files = [kept for kept in items if isinstance(kept, KeptFile) and kept.by == self.by]
        ours = [kept for kept in files if kept.path in self._seen and kept.kind == "file"]
        for kept in ours:
            self.record.displaced_copies.put_back(kept.path, kept.content)
        returned = set(ours)
        self.record.displaced.write([kept for kept in items if kept not in returned])

    def _copied(self, file: Path) -> KeptFile:
        if file.is_symlink():
            return KeptFile(self.by, file, "link", os.readlink(file))
        name = self.record.displaced_copies.keep(file)
        if not name:
            problem = f"{file} cannot be read, so it cannot be kept before it is overwritten"
            raise RepositoryError(problem, "make it readable or move it, then run this again")
        return KeptFile(self.by, file, "file", name)

    def _note(self, kept: list[Kept]) -> None:
        if kept:
            self.record.displaced.write([*ledger(self.record), *kept])


def put_files_back(keeper: Keeper, files: Sequence[tuple[Record, KeptFile]], root: Path) -> None:
    """Each file comes with the record that holds its copy. What is in the way is kept first."""
    missing = [(record, kept) for record, kept in files if not is_in_place(record, kept)]
    for record, kept in missing:
        if kept.kind != "link" and not os.path.lexists(copy_of(record, kept)):
            problem = f"the copy of {kept.path} is gone from {record.folder}"
            raise RepositoryError(problem, "restore the other files by naming their paths")
    inside = [str(kept.path.relative_to(root)) for _, kept in missing if kept.path.is_relative_to(root)]
    in_the_way = files_above(root, inside)
    keeper.keep(in_the_way)
    for file in in_the_way:
        file.unlink(missing_ok=True)
    keeper.keep(kept.path for _, kept in missing)
    for record, kept in missing:
        _put_file_back(record, kept)
        if kept.path.match(".git/HEAD"):  # Git needs these folders even when they are empty.
            for name in ("refs", "objects"):
                kept.path.with_name(name).mkdir(exist_ok=True)


def _put_file_back(record: Record, kept: KeptFile) -> None:
    path = kept.path
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    elif path.is_symlink() or kept.kind != "file":
        path.unlink(missing_ok=True)
    path.parent.mkdir(parents=True, exist_ok=True)
    copy = copy_of(record, kept)
    if kept.kind == "link":
        path.symlink_to(kept.content)
    elif kept.kind == "file":
        _put_content_back(record, kept)
    elif copy.is_dir():
        shutil.copytree(copy, path, symlinks=True)
    else:
        shutil.copy2(copy, path, follow_symlinks=False)


def _put_content_back(record: Record, kept: KeptFile) -> None:
    path, copy = kept.path, copy_of(record, kept)
    would_fill_the_disk = copy.stat().st_size > shutil.disk_usage(path.parent).free // 2
    if kept.by == "executor" and would_fill_the_disk and copy.stat().st_nlink == 1:
        path.unlink(missing_ok=True)
        link_or_copy(copy, path)
    else:
        record.displaced_copies.put_back(path, kept.content)
    if kept.mtime_ns is not None:
        os.utime(path, ns=(kept.mtime_ns, kept.mtime_ns))


def files_above(root: Path, paths: Iterable[str]) -> list[Path]:
    """The files and links that stand where these paths need a folder."""
    holding = set(map(os.path.dirname, paths))
    folders = {folder for each in holding if each for folder in (Path(each), *Path(each).parents[:-1])}
    return [root / folder for folder in sorted(folders) if is_file_or_link(root / folder)]


def _destroyed_by(root: Path, entries: Mapping[str, Entry | None]) -> list[Path]:
    written = {path for path, entry in entries.items() if entry and entry.mode != GITLINK}
    above = files_above(root, written)
    destroyed = list(above)
    for path in entries:
        place = root / path
        is_behind_a_link = any(place.is_relative_to(link) for link in above)
        # Writing a file removes a folder of its name, while removing one leaves a folder alone.
        if not is_behind_a_link and (path in written or is_file_or_link(place)):
            destroyed.append(place)
    return destroyed


def _files_at(path: Path) -> Iterator[Path]:
    if is_file_or_link(path):
        yield path
        return
    for folder, subfolders, names in os.walk(path):
        yield from filter(is_file_or_link, (Path(folder, name) for name in (*names, *subfolders)))
