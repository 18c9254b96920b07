"""The one runner for git. It runs no hook, and inherits no location from a caller that is itself a hook."""

import os
import subprocess
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from copy import copy
from functools import cache
from pathlib import Path
from shutil import which
from typing import IO, TYPE_CHECKING

from aiox_delegate.model.change import Entry
from aiox_delegate.model.errors import RepositoryError
from aiox_delegate.system.processes import hear_exit_codes

if TYPE_CHECKING:
    from aiox_delegate.system.git.porcelain import Porcelain

_INHERITED = frozenset(
    f"GIT_{name}"
    for name in """DIR WORK_TREE INDEX_FILE COMMON_DIR OBJECT_DIRECTORY ALTERNATE_OBJECT_DIRECTORIES NAMESPACE PREFIX
    GRAFT_FILE SHALLOW_FILE CONFIG EXTERNAL_DIFF DIFF_OPTS ATTR_SOURCE LITERAL_PATHSPECS GLOB_PATHSPECS
    NOGLOB_PATHSPECS ICASE_PATHSPECS""".split()
)
_OURS = {"GIT_OPTIONAL_LOCKS": "0", "GIT_NO_REPLACE_OBJECTS": "1", "GIT_TERMINAL_PROMPT": "0", "GIT_FLUSH": "0"}
_INERT = (
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    # A hook that is declared in git's settings runs whatever `core.hooksPath` says.
    "hook.post-index-change.enabled=false",
    "hook.reference-transaction.enabled=false",
    "hook.post-checkout.enabled=false",
)
_FIRE_HOOKS = frozenset(
    "add checkout checkout-index read-tree reset stash symbolic-ref update-index update-ref worktree write-tree".split()
)
# For each repository, the settings that switch off its declared hooks one by one, and its config file's time then.
_hook_switches: dict[Path, tuple[int, tuple[str, ...]]] = {}
_PLAIN_INDEX = tuple(
    f"{key}=false"
    for key in """core.sparseCheckout index.sparse core.splitIndex core.ignoreStat core.safecrlf core.protectNTFS
    core.untrackedCache""".split()
)
# The identity is given in variables, since the user's own variables would win over a setting.
_IDENTITY = {
    "GIT_AUTHOR_NAME": "aiox-delegate",
    "GIT_AUTHOR_EMAIL": "aiox-delegate@localhost",
    "GIT_COMMITTER_NAME": "aiox-delegate",
    "GIT_COMMITTER_EMAIL": "aiox-delegate@localhost",
}


def clean_environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in _INHERITED}


def split(output: bytes) -> list[str]:
    return os.fsdecode(output).split("\0")[:-1]


def joined(records: Iterable[str]) -> bytes:
    return os.fsencode("\0".join([*records, ""]))


class Git:
    def __init__(self, root: Path, git_dir: Path | None = None, common_dir: Path | None = None) -> None:
        self.root = root
        self.git_dir = git_dir or root / ".git"
        self.common_dir = common_dir or self.git_dir
        self.no_index = self.git_dir / "aiox-no-index"  # This file never exists, so a diff of trees loads no index.
        self.overrides: tuple[str, ...] = ()
        self._read_ahead: dict[str, tuple[Path, Callable[[], bytes]]] = {}
        # Both folders are named outright, since an executor can rewrite `.git` or `core.worktree` to lead elsewhere.
        located = {"GIT_DIR": str(self.git_dir), "GIT_WORK_TREE": str(root)} if git_dir else {}
        self.environment = clean_environment() | _OURS | located

    @classmethod
    def discover(cls, folder: Path) -> "Git":
        try:
            return cls(folder)._located()
        except RepositoryError as error:
            if "work tree" in error.message and (root := _root_with_an_index(folder)):
                return cls(root, root / ".git")._located()  # `core.bare` was set by mistake, as test suites do.
            hint = "run `git init`, or pass --skip-git-check to work without a review of the diff"
            if "dubious ownership" in error.message:
                hint = "git distrusts a repository that another user owns: change its owner, or set safe.directory"
            raise RepositoryError(f"{folder} is not in a usable git work tree: {error.message}", hint) from error

    @classmethod
    def of_checkout(cls, root: Path) -> "Git":
        """For a root that was discovered before. Git is asked again only if it is not laid out in the usual way."""
        git_dir = root / ".git"
        return cls(root, git_dir) if git_dir.is_dir() and not git_dir.is_symlink() else cls.discover(root)

    @classmethod
    def of_objects(cls, common_dir: Path) -> "Git":
        """For refs and objects alone. The folder is named outright, since git may refuse to find a bare one."""
        return cls(common_dir, common_dir)

    @property
    def uses_reftable(self) -> bool:
        """Then no ref is a file, not even HEAD."""
        return (self.common_dir / "reftable").is_dir()

    def _located(self) -> "Git":
        asked = ("--show-toplevel", "--git-dir", "--git-common-dir")
        paths = self("rev-parse", "--path-format=absolute", *asked).split(b"\n")[:-1]
        if len(paths) != len(asked):  # A path holds a newline, and git cannot end these with NUL.
            paths = [self("rev-parse", "--path-format=absolute", each)[:-1] for each in asked]
        return Git(*(Path(os.fsdecode(path)).resolve() for path in paths))

    def note_settings(self, keys: Iterable[str]) -> None:
        """A caller that has just read git's settings passes their names here, which spares a call."""
        names = {key.removesuffix(".event") for key in keys if key.startswith("hook.") and key.endswith(".event")}
        switches = tuple(f"{name}.enabled=false" for name in names)
        _hook_switches[self.common_dir] = self._settings_time(), switches

    def _declared_hooks_off(self) -> tuple[str, ...]:
        """Git 2.54 can switch a declared hook off only by its name."""
        known = _hook_switches.get(self.common_dir)
        if known is None or known[0] != self._settings_time():
            self.note_settings(split(self("config", "--list", "--name-only", "-z")))
        return _hook_switches[self.common_dir][1]

    def _settings_time(self) -> int:
        try:
            return (self.common_dir / "config").stat().st_ctime_ns
        except OSError:
            return 0

    def __call__(
        self,
        *arguments: str,
        stdin: bytes = b"",
        index: Path | None = None,
        settings: Iterable[str] = (),
        ok: Collection[int] = (0,),
    ) -> bytes:
        process = self.spawn(arguments, subprocess.PIPE, subprocess.PIPE, index, settings)
        output, errors = process.communicate(stdin)
        if process.returncode not in ok or b"Ignoring path" in errors:
            raise self._failure(arguments, errors)
        return output

    def text(self, *arguments: str, ok: Collection[int] = (0,)) -> str:
        return os.fsdecode(self(*arguments, ok=ok)).strip()

    def succeeds(self, *arguments: str) -> bool:
        process = self.spawn(arguments, subprocess.DEVNULL, subprocess.DEVNULL)
        process.communicate()
        return process.returncode == 0

    def start(
        self, *arguments: str, settings: Iterable[str] = (), into: IO[bytes] | None = None, index: Path | None = None
    ) -> Callable[[], bytes]:
        """Runs beside the caller. The function that it returns waits, and gives the output not sent `into` a file."""
        output = into or tempfile.TemporaryFile()  # noqa: SIM115
        process = self.spawn(arguments, subprocess.DEVNULL, output, index, settings)

        def result() -> bytes:
            errors = process.communicate()[1]
            if process.returncode:
                raise self._failure(arguments, errors)
            if into:
                return b""
            with output:
                output.seek(0)
                return output.read()

        return result

    def spawn(
        self,
        arguments: Sequence[str],
        stdin: int,
        stdout: int | IO[bytes],
        index: Path | None = None,
        settings: Iterable[str] = (),
    ) -> "subprocess.Popen[bytes]":
        hear_exit_codes()
        pinned = [*_INERT, *self.overrides]
        if index:
            pinned += _PLAIN_INDEX
        if not _FIRE_HOOKS.isdisjoint(arguments[:2]):
            pinned += self._declared_hooks_off()
        pinned += settings
        environment = self.environment | {"GIT_INDEX_FILE": str(index)} if index else self.environment
        folder = self.root
        if not folder.is_dir():  # The objects of a work tree that is gone can still be read, and merged.
            folder = self.git_dir
            environment = environment | {"GIT_WORK_TREE": str(folder)}
        try:
            return subprocess.Popen(
                [*_command(pinned), *arguments],
                cwd=folder,
                env=environment,
                stdin=stdin,
                stdout=stdout,
                stderr=subprocess.PIPE,
            )
        except (FileNotFoundError, NotADirectoryError) as error:
            raise RepositoryError(f"{self.git_dir} is gone", "restore the repository") from error

    def _failure(self, arguments: tuple[str, ...], errors: bytes) -> RepositoryError:
        said = errors.decode(errors="replace").strip()[-600:]
        return RepositoryError(f"git {arguments[0]} failed: {said}", f"fix that in {self.root}, then try again")

    @property
    def porcelain(self) -> "Porcelain":
        """GitPython, with this runner's locations and without hooks."""
        program = _command([*_INERT, *self._declared_hooks_off()])
        from aiox_delegate.system.git.porcelain import Porcelain

        return Porcelain(self.root, program, self.environment)

    def resolve(self, revision: str) -> str | None:
        return self.text("rev-parse", "-q", "--verify", "--end-of-options", revision, ok=(0, 1)) or None

    def branch(self) -> str | None:
        """The full name of the branch that is checked out."""
        return self.text("symbolic-ref", "-q", "HEAD", ok=(0, 1)) or None

    def tree_of(self, commit: str) -> str:
        return self.text("rev-parse", f"{commit}^{{tree}}")

    def is_ancestor(self, older: str, newer: str) -> bool:
        return older == newer or self.succeeds("merge-base", "--is-ancestor", older, newer)

    def empty_tree(self) -> str:
        return self.text("hash-object", "-t", "tree", "-w", "--stdin")

    def commit(self, tree: str, parents: Iterable[str | None], message: str) -> str:
        """A commit of our own bookkeeping, on no branch."""
        links = [word for parent in dict.fromkeys(parents) if parent for word in ("-p", parent)]
        as_ourselves = copy(self)
        as_ourselves.environment = self.environment | _IDENTITY
        made = as_ourselves("commit-tree", *links, tree, stdin=os.fsencode(message), settings=["commit.gpgSign=false"])
        return made.decode().strip()

    def set_refs(self, refs: dict[str, str | None]) -> None:
        """None deletes."""
        orders = "".join(f"update {ref} {oid}\n" if oid else f"delete {ref}\n" for ref, oid in refs.items())
        self("update-ref", "--no-deref", "-m", "aiox-delegate", "--stdin", stdin=os.fsencode(orders))

    @contextmanager
    def private_index(self, tree: str) -> Iterator[Path]:
        """An index that knows no file times, so git reads whatever it is asked to stage."""
        with nullcontext() if tree in self._read_ahead else self.reading_ahead(tree):
            index, wait = self._read_ahead.pop(tree)
            wait()
            yield index

    @contextmanager
    def reading_ahead(self, tree: str) -> Iterator[None]:
        """Loads the next private index of this tree beside the caller. For a large tree that is most of its cost."""
        with tempfile.TemporaryDirectory(prefix="aiox-") as folder:
            index = Path(folder, "index")
            self._read_ahead[tree] = index, self.start("read-tree", tree, index=index)
            try:
                yield
            finally:
                if unused := self._read_ahead.pop(tree, None):
                    unused[1]()

    def set_entries(self, entries: dict[str, Entry | None], index: Path | None, id_length: int) -> None:
        removals = [f"0 {'0' * id_length}\t{path}" for path, entry in entries.items() if entry is None]
        additions = [f"{entry.mode} {entry.oid}\t{path}" for path, entry in entries.items() if entry]
        if entries:
            self("update-index", "-z", "--index-info", stdin=joined(removals + additions), index=index)

    def write_tree(self, index: Path) -> str:
        return self("write-tree", "--missing-ok", index=index).decode().strip()

    def overlay(self, tree: str, entries: dict[str, Entry | None]) -> str:
        if not entries:
            return tree
        with self.private_index(tree) as index:
            self.set_entries(entries, index, len(tree))
            return self.write_tree(index)


def _root_with_an_index(folder: Path) -> Path | None:
    """A repository that is bare on purpose has no index."""
    for candidate in (folder, *folder.parents):
        if (candidate / ".git").exists():
            return candidate if (candidate / ".git/index").is_file() else None
    return None


def _command(settings: Iterable[str]) -> list[str]:
    return [_program(), *(word for setting in settings for word in ("-c", setting))]


@cache
def _program() -> str:
    found = which("git")
    if found is None:
        raise RepositoryError("git is not installed", "install git 2.31 or later")
    return os.path.abspath(found)
