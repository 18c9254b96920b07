"""A run's three moments: the baseline at launch, the snapshot when the executor ends, and now.

First comes comparing them. Then comes taking the second, also for a supervisor that died, and holding a run that
has ended in order to decide on it.
"""

import os
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from aiox_delegate.model import scope, transitions
from aiox_delegate.model.change import (
    Attribution,
    Baseline,
    Delta,
    Intent,
    RepoState,
    Snapshot,
    Trees,
    attribute,
    branch_name,
)
from aiox_delegate.model.errors import AioxError, InputError, RepositoryError, StillRunningError, some
from aiox_delegate.model.job import Job
from aiox_delegate.model.run import Decision, Run
from aiox_delegate.model.untracked import never_lands
from aiox_delegate.store.own_writes import is_own
from aiox_delegate.store.records import Record
from aiox_delegate.store.secrets import redactor
from aiox_delegate.store.secrets.redactor import Redactor
from aiox_delegate.system import processes
from aiox_delegate.system.git import filters, history, ignore
from aiox_delegate.system.git.checkout import Checkout
from aiox_delegate.system.git.runner import Git
from aiox_delegate.tree import file_stats, ignored_data, others_work, snapshot, worktree

# A supervisor shows that it lives each second. Its executor is ended a moment after it has died.
GRACE_SECONDS = 10


_MOST_FILES = 20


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


def observe(
    record: Record, run: Run, job: Job, now: Snapshot | None = None, *, end: Snapshot | None = None
) -> Observation | None:
    start, end = record.baseline.get(), end or record.end.get()
    if start is None or end is None:
        return None
    checkout = Checkout.of(run.root, start.layers)
    obstacle = None
    if now is None:
        now, obstacle = _present(record, run, checkout, start, end)
    snapshot.hold_conversions(checkout, start, now.states)
    rebased = others_work.Rebased(baseline=start, end=end)
    if run.works_in_checkout:
        rebased = others_work.fold_in(checkout, start, end, now)
    start, end = rebased.baseline, rebased.end
    touch_ups = tuple(record.touch_ups.get() or ())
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
            record.now.write(now)
            return now, None
    return record.now.get() or end, obstacle


def _obstacle(git: Git, start: RepoState, end: RepoState, now: RepoState) -> RepositoryError | None:
    """Whether the user has taken the tree somewhere else since the run ended."""
    begun = [fact for fact in now.facts.keys() - end.facts.keys() if history.entry_of(git, fact) in history.NAMES]
    if begun or now.branch is None:
        operation = history.unfinished_operation(git)
        if operation and (begun or operation == "bisect"):
            return history.operation_refusal(operation)
    if now.branch in (start.branch, end.branch) or start.head == end.head == now.head:
        return None
    return switched(end, now)


def switched(end: RepoState, now: RepoState) -> RepositoryError:
    problem = f"the branch was switched from {branch_name(end.branch)} to {branch_name(now.branch)} after the run"
    way_back = branch_name(end.branch) if end.branch else f"--detach {end.head}"
    return RepositoryError(problem, f"go back with `git switch {way_back}`, then try again")


def ended(record: Record) -> Run:
    run = record.load()
    if run.status == "running":
        raise StillRunningError(f"{run.name} is still running", f"wait for it: aiox-delegate wait {run.name}")
    return run


def record_end(record: Record, run: Run, *, as_of: float | None = None, is_pause: bool = False) -> Snapshot | None:
    """`as_of` is when the executor ended, if that was some time ago."""
    start = record.baseline.get()
    if start is None or not run.root.is_dir():
        return None
    checkout = Checkout.of(run.root, start.layers)
    end = snapshot.take(checkout, start, record)
    ignored_data.settle(record, run, as_of)
    if as_of is not None and as_of < time.time():
        end = _as_of(as_of, checkout, start, end)
    checkout.pin(run.ref("result"), end.trees)
    if end.commits:
        checkout.top.set_refs({run.ref("commits"): next(iter(end.commits))})
    (record.paused if is_pause else record.end).write(end)
    return end


def seal(record: Record) -> Run:
    """Does what a supervisor that died could not: ends its processes and takes the last snapshot."""
    run = ended(record)
    if run.status == "lost" and record.stored().status == "running":
        processes.end(lambda: processes.marked(run.token))
        run = record.apply(transitions.without_supervisor)
    _record_late_end(record, run)
    return run


def note_loss(record: Record, run: Run) -> None:
    """Takes the last snapshot as soon as a run is seen to be lost, so that no later work counts as the executor's."""
    if not run.works_in_checkout or record.end.exists():
        return
    # If another command holds the tree, or this one is in an agent's sandbox, the snapshot is left to another.
    with suppress(RepositoryError, InputError, OSError), record.store.lock_tree(run.root, seconds=0):
        seal(record)


def _record_late_end(record: Record, run: Run) -> None:
    if run.decision or record.end.exists() or is_displaced(record, run):
        return
    if paused := record.paused.get():
        record.end.write(paused)
    else:
        record_end(record, run, as_of=None if run.in_worktree else _last_alive(record, run))


def _last_alive(record: Record, run: Run) -> float:
    """The latest time at which the executor is taken to have been at work."""
    signs = [run.created_ns / 1e9]
    for file in (record.life_lock, run.log):
        with suppress(OSError):
            signs.append(file.stat().st_mtime)
    return max(signs) + GRACE_SECONDS


def _as_of(moment: float, checkout: Checkout, baseline: Baseline, late: Snapshot) -> Snapshot:
    """A snapshot that was taken late may hold the user's work too. This leaves out what changed after `moment`."""

    def is_later(path: str) -> bool:
        return _changed_at(checkout.root / path) > moment

    later = [delta for delta in checkout.diff(baseline.trees, late.trees) if is_later(delta.path)]
    states = {}
    for prefix, state in late.states.items():
        states[prefix] = _state_as_of(moment, checkout.gits[prefix], baseline.layers[prefix].state, state)
    return replace(
        late,
        trees=checkout.without(late.trees, later),
        states=states,
        commits=history.new_commits(checkout.top, baseline.layers[""].state, states[""]),
        staged={path: row for path, row in late.staged.items() if not is_later(path)},
        guarded={path: digest for path, digest in late.guarded.items() if not is_later(path)},
        opaque={path: reason for path, reason in late.opaque.items() if not is_later(path)},
        disturbed={path: time for path, time in late.disturbed.items() if not is_later(path)},
    )


def _changed_at(path: Path) -> float:
    """A file that is gone went when its folder last changed, or before."""
    existing = next(place for place in (path, *path.parents) if os.path.lexists(place))
    return existing.lstat().st_ctime


def _state_as_of(moment: float, git: Git, start: RepoState, late: RepoState) -> RepoState:
    facts = dict(late.facts)
    for fact in start.facts | late.facts:
        if start.facts.get(fact) != late.facts.get(fact) and _fact_changed_at(git, fact, late) > moment:
            facts.pop(fact, None)
            if fact in start.facts:
                facts[fact] = start.facts[fact]
    head = git.text("rev-parse", "-q", "--verify", f"HEAD@{{{int(moment)} +0000}}", ok=(0, 1, 128))
    if head == late.head:
        return replace(late, facts=facts)
    return replace(late, facts=facts, head=head or start.head, branch=start.branch)


def _fact_changed_at(git: Git, fact: str, state: RepoState) -> float:
    kind, _, name = fact.partition(" ")
    if kind == "file":
        return _changed_at(git.common_dir / name)
    if kind == "config":
        return _changed_at(git.common_dir / "config") if name.startswith("local ") else 0
    commit = name if kind == "stash" else state.facts.get(fact)
    return history.committed_at(git, commit) if commit else 0


def cache_of(run: Run) -> Path:
    """The executor's own cache, for as long as a call lasts. Every sandbox lets it write to the temporary folder."""
    return Path(os.environ.get("TMPDIR") or "/tmp", f"aiox-cache-{run.token}").resolve()


def clear_leftovers(record: Record, run: Run) -> Run:
    """Removes what a killed supervisor or review left behind. The caller holds the run's tree."""
    calls = list(record.calls.glob("*"))
    if calls or run.status == "lost":
        processes.end(lambda: processes.marked(run.token))
    for folder in (*calls, cache_of(run)):
        worktree.remove_tree(folder)
    return run


def is_displaced(record: Record, run: Run) -> bool:
    occupant = record.store.occupant(run.root) if run.works_in_checkout else None
    return occupant is not None and occupant.name != record.latest().name


def is_out_of_reach(record: Record, run: Run) -> bool:
    """Whether the tree no longer shows this run's work."""
    return run.decision is not None or not (run.root / ".git").exists() or is_displaced(record, run)


@contextmanager
def exclusively(record: Record) -> Iterator[Run]:
    """Holds the run's tree and the user's, always in that order."""
    run = ended(record)
    with redactor.in_errors(record), ExitStack() as locks:
        for root in dict.fromkeys((run.root, run.checkout)):
            locks.enter_context(record.store.lock_tree(root))
        if run.in_worktree:
            worktree.reconnect(record.store, run.root)
        yield clear_leftovers(record, seal(record))


def require_undecided(record: Record, run: Run, wanted: Decision) -> Intent | None:
    """Gives the intent of an earlier try at the same decision, if one was cut short."""
    if run.reviews_a_branch:
        problem = "a review made with --base cannot be accepted or rejected"
        raise InputError(problem, "merge or close the branch as usual")
    if run.is_best_of and not run.has_winner:
        raise RepositoryError(f"the candidates of {run.name} were never ranked", f"rank them: aiox-review {run.name}")
    if run.batch and wanted != "superseded":
        raise RepositoryError(f"{run.name} is a task of a batch", f"decide on the batch: aiox-review {run.batch}")
    if run.decision:
        hint = f"go on with its latest attempt, {record.latest().name}" if run.next else "start a new run"
        raise RepositoryError(f"{run.name} is already {run.decision}", hint)
    if is_displaced(record, run):
        hint = f"its work is kept: git diff {run.ref('baseline')} {run.ref('result')}"
        hint += f"; `aiox-delegate gc --discard {run.name}` removes the run"
        raise RepositoryError(f"another run has started in this tree since {run.name}", hint)
    intent = record.intent.get()
    if intent and intent.decision != wanted:
        option = intent.decision.removesuffix("ed")
        problem = f"{run.name} is half {intent.decision}, because that command was cut short"
        raise RepositoryError(problem, f"finish it: aiox-review {run.name} --{option}")
    return intent


def outside_scope(record: Record, run: Run) -> list[str]:
    """The first few such files of a running executor. The tree is in motion, so a look that fails finds nothing."""
    with suppress(AioxError, OSError, ValueError):
        if baseline := record.baseline.get():
            paths = _outside_scope(record, run, baseline)
            return Redactor.of(record).within(paths) if paths else []
    return []


def _outside_scope(record: Record, run: Run, baseline: Baseline) -> list[str]:
    scope = scope_on_disk(record.job.read(), baseline)
    checkout = Checkout.of(run.root, baseline.layers)
    before = file_stats.load(record.manifest)
    now = snapshot.scan(checkout, baseline, record)
    ignored_at_launch = set(baseline.ignored)
    suspects = []
    for path in file_stats.differing(before, now):
        is_unseen = ignore.covering(path, ignored_at_launch) or never_lands(path, now)
        if not is_unseen and scope.objection(path):
            suspects.append(path)
    ignored = ignore.matching(baseline.layers[""].ignore_rules, [path for path in suspects if path not in before])
    found: list[str] = []
    for path in sorted(set(suspects) - ignored):
        has_same_size = path in before and path in now and before[path][:2] == now[path][:2]
        if is_own(record.store.home, run.root / path) or (has_same_size and _is_restored(checkout, baseline, path)):
            continue
        found.append(path)
        if len(found) == _MOST_FILES:
            break
    return found


def is_edited_since_review(record: Record, run: Run) -> bool:
    """Whether the stored review, or with none the last snapshot, may be out of date. This writes nothing."""
    baseline = record.baseline.get()
    if baseline is None or not run.has_executor or is_out_of_reach(record, run):
        return False
    if not record.end.exists():
        return True
    review, looked_at = record.review.get(), record.end.path.stat().st_mtime_ns
    if review and record.now.exists():
        last_look = record.now.path.stat().st_mtime_ns
        if last_look <= record.review.path.stat().st_mtime_ns:  # A later one was for a diff, and not for a review.
            looked_at = last_look
    checkout = Checkout.of(run.root, baseline.layers)
    before, now = file_stats.load(record.manifest), snapshot.scan(checkout, baseline, record)
    reviewed = checkout.diff(baseline.trees, review.trees if review else record.end.read().trees)
    written = {delta.path for delta in reviewed if delta.new and delta.new.is_file}
    deleted = {delta.path for delta in reviewed if delta.new is None}
    scope, ignored_at_launch = scope_on_disk(record.job.read(), baseline), set(baseline.ignored)

    def is_edited(path: str) -> bool:
        is_later = now[path][file_stats.CTIME] > looked_at if path in now else path not in deleted
        is_unseen = ignore.covering(path, ignored_at_launch) or never_lands(path, now) or scope.objection(path)
        return is_later and (path in written or path in deleted or not is_unseen)

    edited = set(filter(is_edited, file_stats.differing(before, now) | written))
    new = edited.difference(before, written)
    return bool(edited - ignore.matching(baseline.layers[""].ignore_rules, new))


def _is_restored(checkout: Checkout, baseline: Baseline, path: str) -> bool:
    entry = checkout.entry(baseline.trees, path)
    return entry is not None and entry.is_file and filters.raw_ids(checkout.top, [path])[path] == entry.oid
