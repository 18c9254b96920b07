"""A run's three moments: the baseline at launch, the snapshot when the executor ends, and now."""

import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace

from aiox_delegate.changes import ignored_data, incoming, lost_run, snapshot
from aiox_delegate.git import operations
from aiox_delegate.git.checkout import Checkout
from aiox_delegate.git.runner import Git
from aiox_delegate.model import scope, transitions
from aiox_delegate.model.change import Attribution, Baseline, Delta, RepoState, Snapshot, Trees, attribute, branch_name
from aiox_delegate.model.errors import InputError, RepositoryError, StillRunningError, some
from aiox_delegate.model.job import Job
from aiox_delegate.model.run import Run
from aiox_delegate.process import supervise_process
from aiox_delegate.store.records import Record

TOUCH_UPS = "touch-ups"  # In a record.
PAUSED = "paused"  # In a record, while its run only waits: the snapshot from when the wait began.


class Observation(Struct, frozen=True, kw_only=True):
    """The checkout at launch, when the executor ended, and now."""

    checkout: Checkout
    baseline: Baseline  # Commits that were pulled since the launch are folded into this, and into `end`.
    end: Snapshot
    now: Snapshot
    attribution: Attribution
    trees: Trees  # What is under review: now, less all that is set aside.
    pulled: frozenset[str] = frozenset()  # The paths that those commits changed.
    entangled: frozenset[str] = frozenset()  # Those in which they conflict with the executor's work.
    obstacle: RepositoryError | None = None  # Why the tree does not show this run at present. Then `now` is older.
    earlier_touch_ups: tuple[Delta, ...] = ()  # The user's edits inside the scope between earlier attempts.

    @property
    def repositories(self) -> list[str]:
        """The prefixes of those that were there at all three moments."""
        return [prefix for prefix in self.checkout.gits if prefix in self.end.states and prefix in self.now.states]

    def states(self, prefix: str) -> tuple[RepoState, RepoState, RepoState]:
        return self.baseline.layers[prefix].state, self.end.states[prefix], self.now.states[prefix]

    def taken_back(self) -> list[str]:
        """The files that the executor changed and that are as at launch again, for example after `git stash`."""
        if self.now.trees == self.end.trees:
            return []
        written = {delta.path for delta in self.checkout.diff(self.baseline.trees, self.end.trees)}
        standing = {delta.path for delta in self.checkout.diff(self.baseline.trees, self.now.trees)}
        return sorted(written.difference(standing, self.end.own))

    def require_in_reach(self) -> None:
        if self.obstacle:
            raise self.obstacle

    def notes(self) -> Iterator[str]:
        if self.obstacle:
            yield f"{self.obstacle.message}, so this is the work as it was last seen; {self.obstacle.hint}"
        if taken_back := self.taken_back():
            yield f"the executor's edits to these files were stashed or undone, so they do not land: {some(taken_back)}"
        if self.pulled:
            yield f"commits that came in since the launch are not part of the change: {some(sorted(self.pulled))}"

    def versions(self, deltas: Sequence[Delta]) -> Iterator[tuple[str, bytes | None, bytes | None]]:
        """Each path with its old and its new content. A link or a submodule has none."""
        sides = []
        for delta in deltas:
            sides += [(delta.path, side if side and side.is_file else None) for side in (delta.old, delta.new)]
        contents = self.checkout.blobs(sides)
        for delta in deltas:
            yield delta.path, next(contents), next(contents)
        next(contents, None)

    def standing_commits(self) -> dict[str, tuple[str, ...]]:
        """The executor's commits that are still in the branch's history."""
        return {commit: paths for commit, paths in self.end.commits.items() if commit in self.now.commits}


def ended(record: Record) -> Run:
    run = record.load()
    if run.status == "running":
        raise StillRunningError(f"{run.name} is still running", f"wait for it: aiox-delegate wait {run.name}")
    return run


def record_end(record: Record, run: Run, *, as_of: float | None = None, document: str = "end") -> Snapshot | None:
    """`as_of` is when the executor ended, if that was some time ago."""
    start = record.get("baseline", Baseline)
    if start is None or not run.root.is_dir():
        return None
    checkout = Checkout.of(run.root, start.layers)
    end = snapshot.take(checkout, start, record)
    ignored_data.settle(record, run, as_of)
    if as_of is not None and as_of < time.time():
        end = lost_run.as_of(as_of, checkout, start, end)
    checkout.pin(run.ref("result"), end.trees)
    if end.commits:
        checkout.top.set_refs({run.ref("commits"): next(iter(end.commits))})
    record.write(document, end)
    return end


def seal(record: Record) -> Run:
    """Does what a supervisor that died could not: ends its processes and takes the last snapshot."""
    run = ended(record)
    if run.status == "lost" and record.stored().status == "running":
        supervise_process.end(lambda: supervise_process.marked(run.token))
        run = record.apply(transitions.without_supervisor)
    _record_late_end(record, run)
    return run


def note_loss(record: Record, run: Run) -> None:
    """Takes the last snapshot as soon as a run is seen to be lost, so that no later work counts as the executor's."""
    if run.in_worktree or record.has("end"):
        return
    # Another command that holds the tree will take the snapshot itself.
    with suppress(RepositoryError, InputError, OSError), record.store.lock_tree(run.root, seconds=0):
        _record_late_end(record, record.load())


def _record_late_end(record: Record, run: Run) -> None:
    if run.decision or record.has("end") or is_displaced(record, run):
        return
    if paused := record.get(PAUSED, Snapshot):
        record.write("end", paused)
    else:
        record_end(record, run, as_of=None if run.in_worktree else lost_run.last_alive(record, run))


def is_displaced(record: Record, run: Run) -> bool:
    occupant = None if run.in_worktree or run.kind != "task" else record.store.occupant(run.root)
    return occupant is not None and occupant.name != record.latest().name


def is_out_of_reach(record: Record, run: Run) -> bool:
    """Whether the tree no longer shows this run's work."""
    return run.decision is not None or not (run.root / ".git").exists() or is_displaced(record, run)


def observe(
    record: Record, run: Run, job: Job, now: Snapshot | None = None, *, end: Snapshot | None = None
) -> Observation | None:
    start, end = record.get("baseline", Baseline), end or record.get("end", Snapshot)
    if start is None or end is None:
        return None
    checkout = Checkout.of(run.root, start.layers)
    obstacle = None
    if now is None:
        now, obstacle = _present(record, run, checkout, start, end)
    snapshot.hold_conversions(checkout, start, now.states)
    rebased = incoming.Rebased(baseline=start, end=end)
    if run.kind == "task" and not run.in_worktree:
        rebased = incoming.fold_in(checkout, start, end, now)
    start, end = rebased.baseline, rebased.end
    touch_ups = record.get(TOUCH_UPS, tuple[Delta, ...]) or ()
    edited_earlier = [*rebased.entangled, *(delta.path for delta in touch_ups)]
    attribution = attributed(checkout, job, start, end, now, edited_earlier)
    return Observation(
        checkout=checkout,
        baseline=start,
        end=end,
        now=now,
        attribution=attribution,
        trees=checkout.without(now.trees, attribution.set_aside),
        pulled=rebased.paths,
        entangled=rebased.entangled,
        obstacle=obstacle,
        earlier_touch_ups=touch_ups,
    )


def attributed(
    checkout: Checkout, job: Job, start: Baseline, end: Snapshot, now: Snapshot, also_edited: Collection[str] = ()
) -> Attribution:
    return attribute(
        checkout.diff(start.trees, now.trees),
        scope=scope_on_disk(job, start),
        executors={delta.path for delta in checkout.diff(start.trees, end.trees)}.difference(end.own),
        edited_later={delta.path for delta in checkout.diff(end.trees, now.trees)}.union(also_edited),
        own={*now.own, *end.own},
    )


def scope_on_disk(job: Job, start: Baseline) -> scope.Scope:
    return replace(job.scope, caseless=start.ignores_case)


def _present(
    record: Record, run: Run, checkout: Checkout, start: Baseline, end: Snapshot
) -> tuple[Snapshot, RepositoryError | None]:
    """A fresh snapshot, or else the last one that showed this run's work."""
    obstacle = None
    if not is_out_of_reach(record, run):
        now = snapshot.take(checkout, start, record)
        if not run.in_worktree:
            obstacle = _obstacle(checkout.top, start.layers[""].state, end.states[""], now.states[""])
        if obstacle is None:
            record.write("now", now)
            return now, None
    return record.get("now", Snapshot) or end, obstacle


def _obstacle(git: Git, start: RepoState, end: RepoState, now: RepoState) -> RepositoryError | None:
    """Whether the user has taken the tree somewhere else since the run ended."""
    begun = [fact for fact in now.facts.keys() - end.facts.keys() if operations.entry_of(git, fact) in operations.NAMES]
    if begun or now.branch is None:
        operation = operations.unfinished(git)
        if operation and (begun or operation == "bisect"):
            return operations.refusal(operation)
    if now.branch in (start.branch, end.branch) or start.head == end.head == now.head:
        return None
    return switched(end, now)


def switched(end: RepoState, now: RepoState) -> RepositoryError:
    problem = f"the branch was switched from {branch_name(end.branch)} to {branch_name(now.branch)} after the run"
    way_back = branch_name(end.branch) if end.branch else f"--detach {end.head}"
    return RepositoryError(problem, f"go back with `git switch {way_back}`, then try again")
