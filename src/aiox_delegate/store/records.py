"""The records that count. RUN_DIR holds only logs and copies, since the executor can reach it."""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from itertools import groupby
from pathlib import Path
from typing import Concatenate, Generic, ParamSpec, TypeVar

import msgspec
from msgspec.structs import replace

from aiox_delegate.model import transitions
from aiox_delegate.model.batch import Batch, PlannedCandidate, PlannedTask, Start
from aiox_delegate.model.caps import Ledger
from aiox_delegate.model.change import Altered, Baseline, Delta, Extras, Intent, Kept, Snapshot, Uncommitted
from aiox_delegate.model.errors import InputError, nearest
from aiox_delegate.model.job import Job, Turn
from aiox_delegate.model.retry_rules import AttemptSummary
from aiox_delegate.model.review import Comparison, Finding, Remarks, Review, Trials
from aiox_delegate.model.run import FORMAT_VERSION, Run
from aiox_delegate.model.text import key, slug_of
from aiox_delegate.store import older_formats
from aiox_delegate.system import callers_sandbox, files
from aiox_delegate.system.files import git_dir_of, state_home

P = ParamSpec("P")
T = TypeVar("T")
Part = TypeVar("Part")
_STAMP = len("20270101-120000")


class StoredJson(Generic[T]):
    """One JSON file of a record."""

    def __init__(self, record: "Record", name: str, kind: type[T]) -> None:
        self._record = record
        self._kind = kind
        self.path = record.folder / f"{name}.json"

    def exists(self) -> bool:
        return self.path.exists()

    def get(self) -> T | None:
        return self.read() if self.exists() else None

    def part(self, kind: type[Part]) -> Part | None:
        """Only the fields that `kind` declares, which is quicker for a list of many runs."""
        return self._record.document(self.path.stem, kind).get()

    def read(self) -> T:
        try:
            data = json.loads(self.path.read_bytes())
            if self._kind is Run and data["version"] > FORMAT_VERSION:
                raise InputError(f"{self.path} was written by a later release", "upgrade aiox-delegate")
            older_formats.complete(self._kind, data)
            return msgspec.convert(data, self._kind, dec_hook=self._record.store.decode_path)
        except (
            OSError,
            ValueError,
            LookupError,
            TypeError,
            AttributeError,
            RecursionError,
            msgspec.ValidationError,
        ) as error:
            hint = f"the run's work stays under its refs in refs/aiox/; delete {self._record.folder} to forget the run"
            raise InputError(f"the record {self.path} is damaged: {error}", hint) from error

    def write(self, value: T) -> None:
        # The standard encoder, because file names may hold bytes that are not UTF-8.
        text = json.dumps(msgspec.to_builtins(value, enc_hook=self._record.store.encode_path))
        files.write_atomic(self.path, text, 0o600)

    def discard(self) -> None:
        self.path.unlink(missing_ok=True)


class Shelf:
    """Private copies of the user's files, each named by its digest. They never go through git's objects."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def path(self, name: str) -> Path:
        return self.folder / name

    def keep(self, file: Path) -> str:
        """Gives the name of the copy, which is empty if there is no such file to read."""
        name = files.digest(file)
        if name:
            files.copy_atomic(file, self.path(name), 0o600)
        return name

    def take_in(self, copy: Path, name: str) -> None:
        """Saves a copy that lies elsewhere in the records, without taking more room if the disk allows."""
        self.folder.mkdir(0o700, exist_ok=True)
        if not self.path(name).exists():
            files.link_or_copy(copy, self.path(name))

    def put_back(self, file: Path, name: str) -> None:
        """An empty name means that there was no file."""
        if not name:
            file.unlink(missing_ok=True)
        elif files.digest(file) != name:
            mode = int(name.rpartition("-")[2], 8)
            files.copy_atomic(self.path(name), file, mode)
            with suppress(OSError):  # exFAT has no permissions.
                file.chmod(mode)


class _Json(Generic[T]):
    """Declares one JSON file of every record."""

    def __init__(self, name: str, kind: type[T]) -> None:
        self.name = name
        self.kind = kind

    def __get__(self, record: "Record", owner: type) -> StoredJson[T]:
        return record.document(self.name, self.kind)


class _Plain:
    """Declares a file or folder of every record that is not JSON."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __get__(self, record: "Record", owner: type) -> Path:
        return record.folder / self.name


class _Copies:
    """Declares a `Shelf` of every record."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __get__(self, record: "Record", owner: type) -> Shelf:
        return Shelf(record.folder / self.name)


class Record:
    """One run's folder. The names on disk are a stored format: changing one needs a migration."""

    # From the launch.
    run = _Json("run", Run)
    job = _Json("job", Job)
    turn = _Json("turn", Turn)
    baseline = _Json("baseline", Baseline)
    manifest = _Plain("files.msgpack")  # The size, mode, times and inode of each file.
    extras = _Json("furnishings", Extras)  # The ignored files that its checks are given.
    lent = _Json("lent", list[str])  # Those of the checkout that the checks of a worktree are given.
    protected_files = _Json("protected_files", dict[str, str])  # Each with the name of its private copy.
    launch_copies = _Copies("kept")  # Files that git does not hold, as they were then. They go with the decision.
    pasted_values = _Json("pasted_values", list[str])
    touch_ups = _Json("touch-ups", list[Delta])  # What the user edited between two attempts.

    # While it runs.
    life_lock = _Plain("life.lock")  # Held by the supervisor for as long as it lives.
    supervisor_log = _Plain("supervisor.log")
    calls = _Plain("calls")  # A private folder for each call of a provider, for as long as that lasts.
    spending = _Json("spending", Ledger)
    preflight = _Json("preflight", str)  # The executor's open questions.
    waiting_until = _Json("waiting", float)  # When a usage limit resets.
    paused = _Json("paused", Snapshot)  # The tree when that wait began.
    message = _Json("message", str)  # The executor's last.
    end = _Json("end", Snapshot)  # The tree when the executor ended.
    on_done_error = _Json("on_done_error", str)

    # The user's ignored data.
    held_data = _Plain("held")  # Copies from before the executor started.
    altered_data = _Json("ignored_data", dict[str, Altered])
    altered_before_wait = _Json("ignored_data_before_wait", dict[str, Altered])
    removed_folders = _Json("ignored_folders", dict[str, int])
    data_brought_back = _Json("ignored_data_back", list[str])  # By a rollback before this attempt.

    # From its review.
    now = _Json("now", Snapshot)  # The tree when it was last looked at.
    running_checks = _Plain("checking")  # A note for each, locked while it holds, so a killed review's says nothing.
    trials = _Json("trials", Trials)
    judge = _Json("judge", str)
    remarks = _Json("remarks", Remarks)
    review = _Json("review", Review)
    summary = _Json("attempt", AttemptSummary)

    # From its decision.
    intent = _Json("intent", Intent)
    merge_failures = _Json("integration", tuple[Finding, ...])
    uncommitted = _Json("uncommitted", Uncommitted)
    displaced = _Json("displaced", list[Kept])  # What `restore` can put back.
    displaced_copies = _Copies("displaced")  # The content of the files among that.

    # Of a batch, a best-of run, or a task that a worker does.
    batch = _Json("batch", Batch)
    planned_tasks = _Json("tickets", dict[str, PlannedTask])
    given_up = _Json("given-up", dict[str, str])
    fully_checked = _Json("fully-checked", str)  # The newest commit that passed the checks of all tasks in it.
    remotes = _Json("remotes", list[str])  # Those on which the batch still has refs.
    planned_candidates = _Json("entries", list[PlannedCandidate])
    candidates = _Json("candidates", list[str])  # The name of each one's first attempt.
    comparison = _Json("comparison", Comparison)
    freed = _Json("freed", bool)  # The task is merged, and its worktree held nothing but the reviewed tree.
    worker_start = _Json("start", Start)

    def __init__(self, store: "Store", name: str) -> None:
        self.store = store
        self.name = name
        self.folder = store.runs / name

    def document(self, name: str, kind: type[T]) -> StoredJson[T]:
        """For a document whose name is worked out, as that of a check's result is."""
        return StoredJson(self, name, kind)

    def is_live(self) -> bool:
        return files.is_locked(self.life_lock)

    def stored(self) -> Run:
        """A run is superseded from the moment that its successor is saved, which is after it is told so."""
        run = self.run.read()
        return (
            replace(run, next=None, decision=None) if run.next and not self.store.record(run.next).run.exists() else run
        )

    def load(self) -> Run:
        """The run with its true status. The lock is tried first: a supervisor saves before it lets go."""
        live = self.is_live()
        run = self.stored()
        return transitions.still_supervised(run) if live else transitions.without_supervisor(run)

    def apply(self, transition: Callable[Concatenate[Run, P], Run], *arguments: P.args, **named: P.kwargs) -> Run:
        """The one way in which a saved run changes. `transition` is a function of `model.transitions`."""
        with files.locked(self.folder / "update.lock"):
            run = transition(self.stored(), *arguments, **named)
            self.run.write(run)
        return run

    @contextmanager
    def checking(self, command: str) -> Iterator[None]:
        note = self.running_checks / os.urandom(8).hex()
        with files.locked(note):
            note.write_bytes(os.fsencode(command))
            try:
                yield
            finally:
                note.unlink(missing_ok=True)

    def checks_under_way(self) -> list[str]:
        commands = []
        for note in self.running_checks.glob("*"):
            with suppress(FileNotFoundError):
                if note.stat().st_size and files.is_locked(note):
                    commands.append(os.fsdecode(note.read_bytes()))
        return sorted(commands)

    def enlist(self, name: str) -> None:
        """Notes a run as a member of this batch."""
        files.write_atomic(self.folder / "members" / name, b"", 0o600)

    def members(self) -> list["Record"]:
        found = (self.store.record(path.name) for path in self.folder.glob("members/[0-9]*"))
        return [member for member in found if member.run.exists()]

    def latest(self) -> "Record":
        """The last attempt that continues this run."""
        record = self
        while following := record.stored().next:
            record = self.store.record(following)
        return record

    def or_winner(self) -> "Record":
        """A best-of run that has ended stands for the candidate that won."""
        run = self.stored()
        return self.store.record(run.next) if run.is_best_of and run.next else self

    def attempts(self) -> list["Record"]:
        """This run and those that it continues, first to last."""
        chain, previous = [self], self.stored().previous
        with suppress(InputError):  # A damaged attempt costs the history before it, and no more.
            while previous:
                record = self.store.record(previous)
                previous = record.stored().previous
                chain.append(record)
        return chain[::-1]


class Store:
    def __init__(self, home: Path) -> None:
        self.home = home
        self.runs = home / "runs"
        self._top = home.parent.parent  # Paths under it are stored relative, so that a repository can move.

    @classmethod
    def near(cls, folder: Path) -> "Store":
        return cls(records_home(folder))

    def encode_path(self, path: Path) -> str:
        return str(path.relative_to(self._top) if path.is_relative_to(self._top) else path)

    def decode_path(self, kind: type, text: str) -> Path:
        return self._top / text

    def record(self, name: str) -> Record:
        return Record(self, name)

    def names(self) -> list[str]:
        """Newest first, to the second."""
        return sorted(os.listdir(self.runs), reverse=True) if self.runs.is_dir() else []

    def newest_first(self, slug: str | None = None) -> Iterator[Run | InputError]:
        """A damaged record is given as its error, so that it hides no other."""
        wanted = (name for name in self.names() if slug is None or _may_have_slug(name, slug))
        for _, names in groupby(wanted, key=lambda name: name[:_STAMP]):
            runs = []
            for record in map(self.record, names):
                try:
                    runs.append(record.load())
                except InputError as error:
                    if record.run.exists():  # Otherwise its launch is under way, or never finished.
                        yield error
            yield from sorted(runs, key=lambda run: -run.created_ns)

    def lock(self, name: str, seconds: float | None = None) -> AbstractContextManager[None]:
        self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        note_place(self.home)
        return files.locked(self.home / "locks" / name, seconds)

    def lock_tree(self, root: Path, seconds: float | None = None) -> AbstractContextManager[None]:
        """Held to launch, review or decide in a tree."""
        callers_sandbox.require_outside(root)
        return self.lock(self._tree_key(root), seconds)

    def occupant(self, root: Path) -> Record | None:
        """The run that last started in this tree, even if its record is damaged or gone."""
        record = None
        with suppress(FileNotFoundError, ValueError, InputError):
            record = self.record((self.home / "trees" / self._tree_key(root)).read_text())
            record = record.latest()
        return record

    def occupy(self, root: Path, name: str) -> None:
        files.write_atomic(self.home / "trees" / self._tree_key(root), name, 0o600)

    def _tree_key(self, root: Path) -> str:
        return key(Path(self.encode_path(root)))


def find(reference: str, folder: Path) -> Record:
    """RUN is a run directory, its name, a slug (its newest run) or `last`."""
    near = Store.near(folder)
    path = Path(os.path.abspath(folder / reference))
    stores = _stores_for(path, near) if "/" in reference else [near]
    for store in stores:
        if reference and store.record(path.name).run.exists():
            return store.record(path.name).or_winner()
    if "/" not in reference:
        slug = None if reference == "last" else slug_of(reference)
        for run in near.newest_first(slug):
            if isinstance(run, InputError):
                raise run
            stands_alone = run.batch is None and run.rank in (None, 1)
            if stands_alone if reference == "last" else run.slug == slug:
                return near.record(run.name).or_winner()
    if reference == "last" and not near.names():
        raise InputError("there is no run here yet, so `last` names none", "start one with `aiox-delegate -s STORY`")
    guess = nearest(path.name, {name[_STAMP + 1 :] for name in near.names()[:200]})
    hint = f"did you mean {guess}?" if guess else "`aiox-delegate list` shows this repository's runs."
    hint += " After a gc, `git for-each-ref refs/aiox/` shows the work that is still kept"
    raise InputError(f"there is no run {reference}", hint)


def _may_have_slug(name: str, slug: str) -> bool:
    stem, _, suffix = name[_STAMP + 1 :].rpartition("-")
    return name[_STAMP + 1 :] == slug or (stem == slug and suffix.isdecimal())


def _stores_for(run_dir: Path, near: Store) -> Iterator[Store]:
    yield Store.near(run_dir.parent)
    yield near
    try:
        yield Store(Path(json.loads((run_dir / "metadata.json").read_bytes())["records"]))
    except (OSError, ValueError, LookupError, TypeError):
        return


def records_home(folder: Path) -> Path:
    """Under the git common directory, which providers' sandboxes protect and `git clean` spares.

    It is found without starting git, to keep `status` quick.
    """
    for candidate in (folder, *folder.parents):
        git_dir = git_dir_of(candidate)
        if (git_dir / "commondir").is_file():
            git_dir /= os.fsdecode((git_dir / "commondir").read_bytes().strip())
        if (git_dir / "HEAD").is_file():
            return git_dir.resolve() / "aiox"
    return state_home() / "outside-git"


def worktrees_home(records: Path) -> Path:
    """Outside the repository, where no tool that looks upwards finds the user's own `node_modules`."""
    return state_home() / "worktrees" / key(records)


def note_place(records: Path) -> None:
    """What is kept outside a repository is filed under its path, and must still be found once that has changed."""
    note = _note_of(records)
    if not note.is_symlink():
        with suppress(OSError):  # A caller's sandbox may keep the home folder read-only.
            note.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            note.symlink_to(records)


def vacated_places() -> list[Path]:
    """The homes of records whose repositories were moved or deleted."""
    notes = (state_home() / "repositories").glob("*")
    return [note.readlink() for note in notes if note.is_symlink() and not os.path.exists(note)]


def forget_place(records: Path) -> None:
    _note_of(records).unlink(missing_ok=True)


def _note_of(records: Path) -> Path:
    return state_home() / "repositories" / key(records)
