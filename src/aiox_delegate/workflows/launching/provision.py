"""Trees to work in: a run's worktree, and scratch copies for trying checks on other code."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec.structs import replace

from aiox_delegate.model.change import Trees
from aiox_delegate.model.errors import InputError, RepositoryError, some
from aiox_delegate.model.job import Check, Job, Turn
from aiox_delegate.model.run import Run
from aiox_delegate.model.untracked import is_dependency
from aiox_delegate.system import worktree
from aiox_delegate.system.checkout import Checkout
from aiox_delegate.system.git import Git, split
from aiox_delegate.system.own_writes import is_own
from aiox_delegate.system.store import Record, Store
from aiox_delegate.system.survey import stamp
from aiox_delegate.workflows.reviewing import commands, observe

_MOST_COPIED_BYTES = 200 * 1024 * 1024  # For each ignored entry that is no installed dependency.


def starting_commit(store: Store, run: Run, git: Git, *, uncommitted: bool) -> str:
    head = git.resolve("HEAD")
    if head and not uncommitted:
        return head
    tree = observe.survey(store, run, git).trees()[""]
    if head and tree == git.tree_of(head):
        return head
    return git.commit(tree, [head], "Uncommitted work at launch")


def checkout_stamp(store: Store, git: Git) -> str:
    return stamp(git, lambda path: is_own(store.home, git.root / path))


def left_behind(store: Store, git: Git, exempt: Collection[str]) -> tuple[str, ...]:
    """A warning, if the checkout holds work that a worktree made from HEAD will lack."""
    paths = (line[3:] for line in split(git("status", "--porcelain", "-z", "--no-renames", "--untracked-files=no")))
    missed = [path for path in paths if path not in exempt and not is_own(store.home, git.root / path)]
    return (f"work starts from HEAD, without your changes to {some(missed)}; --allow-dirty takes them in",) * bool(
        missed
    )


def prepare_worktree(record: Record, run: Run, job: Job, turn: Turn) -> None:
    """Checks out the base, sets it up, takes the baseline, and only then lays earlier work on top."""
    assert turn.base
    was_set_up = run.previous is not None and record.store.record(run.previous).has("baseline")
    git = worktree.add(record.store, run.root, turn.base, reuse=was_set_up)
    if (run.checkout / worktree.INCLUDE_FILE).is_file():
        included = worktree.included(Git.discover(run.checkout))
        worktree.copy_in(run.checkout, run.root, included)
        worktree.unshare(run.root, included)
    run.workdir.mkdir(parents=True, exist_ok=True)
    set_up(record, run, job, run.root)
    surveyed = observe.survey(record.store, run, git)
    observe.freeze(surveyed, record, run, job)
    if turn.carry:
        deltas = surveyed.checkout.diff({"": turn.base}, {"": turn.carry})
        surveyed.checkout.write_out({delta.path: delta.new for delta in deltas}, {"": turn.carry})
        record.write("turn", replace(turn, carry=None))


def set_up(record: Record, run: Run, job: Job, root: Path) -> None:
    for command in job.config.worktree.setup:
        result = commands.run(record, run, job, Check(command, job.project), root, "setup", isolate=False)
        if result.exit_code:
            last_line = result.tail.strip().rpartition("\n")[2]
            problem = f"the worktree's setup `{command}` exited with {result.exit_code}: {last_line}"
            raise InputError(problem, f"see {result.log}, and worktree.setup in the configuration")


class Scratch:
    def __init__(self, root: Path, source: Checkout, head: str) -> None:
        self.root, self.source = root, source
        self.trees = dict.fromkeys(source.gits, "") | {"": head}

    def show(self, trees: Trees) -> None:
        """Makes the files those of `trees`."""
        for prefix in self.trees:
            self.trees[prefix] = self.trees[prefix] or self.source.gits[prefix].empty_tree()
        deltas = self.source.diff(self.trees, trees)
        self.source.write_out({delta.path: delta.new for delta in deltas}, trees, self.root)
        self.trees |= trees


@contextmanager
def scratch(store: Store, source: Checkout, trees: Trees, furnished_from: Path | None) -> Iterator[Scratch]:
    """A throwaway worktree that holds `trees`, with copies of the ignored files that checks are likely to need."""
    root = worktree.scratch_path(store)
    try:
        commit = source.top.commit(trees[""], [source.top.resolve("HEAD")], "Scratch copy")
        worktree.add(store, root, commit)
        copy = Scratch(root, source, trees[""])
        copy.show(trees)
        if furnished_from:
            worktree.reconnect(store, furnished_from)
            worktree.copy_in(furnished_from, root, _furniture(Git.discover(furnished_from)))
        yield copy
    except OSError as error:
        raise RepositoryError(f"cannot make a scratch copy: {error}", "check the free space") from error
    finally:
        worktree.remove(store, root)


def _furniture(git: Git) -> list[str]:
    listed = git("status", "--porcelain", "-z", "--no-renames", "--ignored=matching", "--untracked-files=normal")
    found = []
    for code, entry in ((line[:2], line[3:]) for line in split(listed)):
        path = git.root / entry
        if (code in ("!!", "??") and is_dependency(entry, (path / "pyvenv.cfg").exists())) or (
            code == "!!" and not {".aiox", "__pycache__"}.intersection(entry.split("/")) and _is_small(path)
        ):
            found.append(entry)
    return [*found, *worktree.included(git)]


def _is_small(path: Path) -> bool:
    size = 0
    for file in path.rglob("*") if path.is_dir() else [path]:
        if (size := size + file.lstat().st_size) > _MOST_COPIED_BYTES:
            return False
    return True
