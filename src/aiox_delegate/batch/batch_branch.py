"""Where a batch stands. It is read from its branch and its tasks' own records, so no crash can make it untrue."""

from collections.abc import Collection, Sequence

from msgspec import Struct

from aiox_delegate.model import task_order
from aiox_delegate.model.batch import Batch, TaskStatus
from aiox_delegate.model.change import Delta
from aiox_delegate.model.errors import InputError
from aiox_delegate.model.job import Check
from aiox_delegate.model.review import Finding
from aiox_delegate.model.run import TRAILER, Run, ref_folder
from aiox_delegate.store.records import Record
from aiox_delegate.system.git.checkout import Checkout
from aiox_delegate.system.git.repo_state import BATCH_BRANCHES
from aiox_delegate.system.git.runner import Git
from aiox_delegate.tree.worktree import holds_uncommitted_work, integrated_ref
from aiox_delegate.verdict import merging

ALREADY = "already"  # With its status, the reason for which a finished task is skipped.
BEHIND_BLOCKED = "a task that it depends on is blocked"
_OUR_ADDRESS = "<aiox-delegate@localhost>"


class TaskState(Struct, frozen=True):
    id: str
    status: TaskStatus
    run: Run | None = None
    reason: str | None = None


class Merged(Struct, frozen=True):
    """The commit that brought one task's work onto the batch's branch."""

    run: str
    commit: str
    tree: str
    parent: str


def branch(batch: str) -> str:
    return BATCH_BRANCHES + ref_folder(batch).split("/")[2]


def move_branch(git: Git, batch: str, base: str, commit: str) -> None:
    """Moves the ref that counts, and with it the branch, which is only there for people to look at."""
    refs: dict[str, str | None] = {integrated_ref(batch): commit}
    if _may_move_branch(git, batch, base):
        refs[branch(batch)] = commit
    git.set_refs(refs)


def _may_move_branch(git: Git, batch: str, base: str) -> bool:
    listed = git.text("for-each-ref", "--format=%(objectname) %(committeremail) %(worktreepath)", branch(batch))
    if not listed:
        return not holds_uncommitted_work(git, base)  # `git push --all` would send it.
    tip, committer, *checked_out_in = listed.split(" ", 2)
    has_users_commit = tip != base and committer != _OUR_ADDRESS
    return not (checked_out_in or has_users_commit)


def _commit_message(run: Run, title: str) -> str:
    return f"{' '.join(title.split())}\n\n{TRAILER}{run.name}\n"


def merges(record: Record, base: str, head: str | None = None) -> list[Merged]:
    """The merges up to `head`, by default the batch's newest, in their order. Dependencies come first."""
    span = f"{base}..{head or integrated_ref(record.name)}"
    git = Git.of_objects(record.store.home.parent)
    log = git.text("log", "--reverse", "--no-show-signature", "--format=%H %T %P %b", span, "--", ok=(0, 128))
    found = []
    for line in filter(None, log.split("\n")):
        commit, tree, parent, body = line.split(" ", 3)
        found.append(Merged(body.removeprefix(TRAILER), commit, tree, parent))
    return found


def task_runs(record: Record) -> list[Run]:
    """Every attempt at any of the batch's tasks, oldest first. A damaged one counts as never made."""
    found: dict[str, Run] = {}
    for member in record.members():
        name: str | None = member.name
        while name and name not in found:  # An attempt may have ended, and the next begun, since they were listed.
            try:
                found[name] = record.store.record(name).load()
            except InputError:
                break
            name = found[name].next
    return sorted(found.values(), key=lambda run: run.created_ns)


def given_up(record: Record) -> dict[str, str]:
    """Runs that ended with no verdict on their task, which the scheduler will not start again, and why."""
    return record.given_up.get() or {}


def states(record: Record) -> list[TaskState]:
    batch = record.batch.read()
    newest = {run.task_id: run for run in task_runs(record)}
    merged = {each.run for each in merges(record, batch.base)}
    abandoned = given_up(record)
    known = {name: TaskState(name, status, None, why) for name, (status, why) in batch.set_aside.items()}
    for name in batch.needs.keys() - known.keys():
        state = _told_by_run(name, newest.get(name), merged, abandoned)
        if state:
            known[name] = state
    blocked = {name for name, state in known.items() if state.status == "blocked"}
    for name in task_order.stopped_by(batch.needs, blocked) - known.keys():
        known[name] = TaskState(name, "skipped", None, BEHIND_BLOCKED)
    is_scheduled = record.is_live()
    return [known.get(name) or _unfinished(name, newest.get(name), is_scheduled) for name in batch.order]


def _told_by_run(name: str, run: Run | None, merged: Collection[str], abandoned: dict[str, str]) -> TaskState | None:
    if run is None:
        return None
    if run.name in merged:
        return TaskState(name, "integrated", run)
    if run.status == "running":
        return TaskState(name, "running", run)
    if run.decision == "superseded":
        return None
    if run.status == "blocked" or run.name in abandoned:
        return TaskState(name, "blocked", run, abandoned.get(run.name, run.reason))
    return None


def _unfinished(name: str, run: Run | None, is_scheduled: bool) -> TaskState:
    awaits_merge = is_scheduled and run is not None and run.status == "completed" and run.decision is None
    return TaskState(name, "running" if awaits_merge else "pending", run)


# Putting tasks' work on top of each other, one commit a task. This makes commits, and moves no ref.


class TaskCommit(Struct, frozen=True):
    task: str
    checks: tuple[Check, ...]  # Those that must go on passing once the task is in.
    merged: Merged


class Stack(Struct):
    """Commits on a batch's base, and the runs that were taken out or could not be put in."""

    commits: list[TaskCommit]
    turned_back: dict[str, tuple[Finding, ...]] = {}  # By the run's name.


def _promised_checks(task: Record) -> tuple[Check, ...]:
    """A check that the task's review could not run is open there already, and would say no more after a merge."""
    required = [check for check in task.job.read().checks if check.required]
    results = task.review.read().checks if required else ()
    not_run = {(result.command, result.folder) for result in results if result.unconfinable}
    return tuple(check for check in required if (check.command, check.folder) not in not_run)


class Stacker:
    def __init__(self, record: Record, batch: Batch, git: Git) -> None:
        self._record, self._batch, self._git = record, batch, git
        self._base_tree = git.tree_of(batch.base)

    def load(self) -> Stack:
        """The batch's branch as it stands."""
        commits = []
        for merged in merges(self._record, self._batch.base):
            task = self._record.store.record(merged.run)
            commits.append(TaskCommit(task.stored().task_id or "", _promised_checks(task), merged))
        return Stack(commits)

    def head(self, stack: Stack) -> str:
        return stack.commits[-1].merged.commit if stack.commits else self._batch.base

    def add(self, stack: Stack, task: Record) -> None:
        """Adds exactly what the task's review saw."""
        start = task.baseline.read()
        checkout = Checkout.of(task.stored().root, start.layers)
        work = checkout.diff(start.trees, task.review.read().trees)
        self._commit(stack, task, checkout, task.turn.read().base or self._batch.base, work)

    def take_out(self, stack: Stack, tasks: Collection[str]) -> None:
        """Takes out these tasks and their dependents. A later task that conflicts without them is turned back."""
        unwanted = task_order.with_dependents(self._batch.needs, tasks)
        first = next((index for index, each in enumerate(stack.commits) if each.task in unwanted), len(stack.commits))
        later = stack.commits[first:]
        del stack.commits[first:]
        checkout = Checkout({"": self._git})
        for each in later:
            if each.task in unwanted:
                continue
            task = self._record.store.record(each.merged.run)
            work = checkout.diff({"": each.merged.parent}, {"": each.merged.tree})
            if not self._commit(stack, task, checkout, each.merged.parent, work):
                unwanted |= task_order.with_dependents(self._batch.needs, [each.task])

    def _commit(self, stack: Stack, task: Record, checkout: Checkout, base: str, work: Sequence[Delta]) -> bool:
        parent = self.head(stack)
        target = {"": stack.commits[-1].merged.tree if stack.commits else self._base_tree}
        moved = checkout.diff({"": base}, {"": parent})
        trees, conflicts = merging.lay_over(checkout, moved, work, target)
        if conflicts:
            stack.turned_back[task.name] = conflicts
            return False
        run, job = task.stored(), task.job.read()
        commit = self._git.commit(trees[""], [parent], _commit_message(run, job.task.title))
        merged = Merged(task.name, commit, trees[""], parent)
        stack.commits.append(TaskCommit(run.task_id or "", _promised_checks(task), merged))
        return True
