"""A run's three moments: the baseline at launch, the snapshot when the executor ends, and now."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from aiox_delegate.changes import baseline, snapshot
from aiox_delegate.changes.working_state import Survey
from aiox_delegate.git.checkout import Checkout
from aiox_delegate.git.runner import Git
from aiox_delegate.model import scope, transitions
from aiox_delegate.model.change import Attribution, Baseline, Delta, Snapshot, Trees, attribute
from aiox_delegate.model.errors import StillRunningError
from aiox_delegate.model.job import Job
from aiox_delegate.model.run import Run
from aiox_delegate.process import supervise_process
from aiox_delegate.store.records import Record, Store


class Observation(Struct, frozen=True, kw_only=True):
    """The checkout at launch, when the executor ended, and now."""

    checkout: Checkout
    baseline: Baseline
    end: Snapshot
    now: Snapshot
    attribution: Attribution
    trees: Trees  # What is under review: now, less all that is set aside.

    def versions(self, deltas: Sequence[Delta]) -> Iterator[tuple[str, bytes | None, bytes | None]]:
        sides = (
            (delta.path, side if side and side.is_file else None) for delta in deltas for side in (delta.old, delta.new)
        )
        contents = self.checkout.blobs(sides)
        for delta in deltas:
            yield delta.path, next(contents), next(contents)
        next(contents, None)

    def standing_commits(self) -> dict[str, tuple[str, ...]]:
        """The executor's commits that are still in the branch's history."""
        return {commit: paths for commit, paths in self.end.commits.items() if commit in self.now.commits}


def survey(store: Store, run: Run, git: Git) -> Survey:
    base = run.run_dir.parent
    inside = base.is_relative_to(git.root) and base != git.root
    return Survey(git, store.runs, f"{base.relative_to(git.root)}/" if inside else None)


def freeze(surveyed: Survey, record: Record, run: Run, job: Job) -> Baseline:
    return baseline.freeze(
        surveyed,
        record,
        protected=scope.anchor(job.config.review.protected, job.project, forbidding=True),
        forbidden=job.scope.forbidden,
        story=None if run.in_worktree else run.story,  # The user may go on editing it beside a worktree.
        guarded_files=job.guarded_files,
    )


def ended(record: Record) -> Run:
    run = record.load()
    if run.status == "running":
        raise StillRunningError(f"{run.name} is still running", f"wait for it: aiox-delegate wait {run.name}")
    return run


def record_end(record: Record, run: Run) -> Snapshot | None:
    start = record.get("baseline", Baseline)
    if start is None or not run.root.is_dir():
        return None
    checkout = Checkout.of(run.root, start.layers)
    end = snapshot.take(checkout, start, record)
    checkout.pin(run.ref("result"), end.trees)
    if end.commits:
        checkout.top.set_refs({run.ref("commits"): next(iter(end.commits))})
    record.write("end", end)
    return end


def seal(record: Record) -> Run:
    """Does what a supervisor that died could not: ends its processes and takes the last snapshot."""
    run = ended(record)
    if run.status == "lost" and record.stored().status == "running":
        supervise_process.end(lambda: supervise_process.marked(run.token))
        run = record.apply(transitions.without_supervisor)
    if run.decision is None and not record.has("end") and not is_displaced(record, run):
        record_end(record, run)
    return run


def is_displaced(record: Record, run: Run) -> bool:
    occupant = None if run.in_worktree or run.kind != "task" else record.store.occupant(run.root)
    return occupant is not None and occupant.name != record.latest().name


def is_out_of_reach(record: Record, run: Run) -> bool:
    """Whether the tree no longer shows this run's work."""
    return run.decision is not None or not (run.root / ".git").exists() or is_displaced(record, run)


def observe(record: Record, run: Run, job: Job, now: Snapshot | None = None) -> Observation | None:
    start, end = record.get("baseline", Baseline), record.get("end", Snapshot)
    if start is None or end is None:
        return None
    checkout = Checkout.of(run.root, start.layers)
    if now is None and is_out_of_reach(record, run):
        now = record.get("now", Snapshot) or end
    elif now is None:
        now = snapshot.take(checkout, start, record)
        record.write("now", now)
    snapshot.hold_conversions(checkout, start, now.states)
    attribution = attribute(
        checkout.diff(start.trees, now.trees),
        scope=job.scope,
        executors={delta.path for delta in checkout.diff(start.trees, end.trees)}.difference(end.own),
        edited_later={delta.path for delta in checkout.diff(end.trees, now.trees)},
        own={*now.own, *end.own},
    )
    trees = checkout.without(now.trees, attribution.set_aside)
    return Observation(checkout=checkout, baseline=start, end=end, now=now, attribution=attribution, trees=trees)
