"""Taking a run's work into its next attempt: in the same tree, from a checkpoint, or onto a new base."""

from collections.abc import Sequence

from msgspec.structs import replace

from aiox_delegate.changes import baseline, observe, starting_point, undo
from aiox_delegate.changes.observe import Observation
from aiox_delegate.git.runner import Git
from aiox_delegate.merging import batch_branch, merge_and_check
from aiox_delegate.model.change import Baseline, Delta, Entry, Trees
from aiox_delegate.model.errors import InputError
from aiox_delegate.model.job import Job, Turn
from aiox_delegate.model.review import Review
from aiox_delegate.model.run import Run
from aiox_delegate.reports import prompts
from aiox_delegate.store.records import Record
from aiox_delegate.store.redactor import Redactor

Checkpoint = tuple[Trees, Trees]  # An attempt's baseline, and its reviewed trees.
_MOST_QUOTED_BYTES = 30_000


def checkpoint(record: Record, run: Run, number: int) -> Checkpoint:
    """Attempt 0 is the baseline itself."""
    for each in record.attempts():
        start, result = each.get("baseline", Baseline), each.get("review", Review)
        if start and result and number in (0, each.stored().attempt):
            return start.trees, result.trees if number else start.trees
    raise InputError(f"--from {number}: no such checkpoint", f"give an attempt from 1 to {run.attempt}, or 0 for none")


def keep_safe(run: Run, seen: Observation) -> None:
    """The name holds the tree's id, so that a second try cannot replace what a first one saved."""
    seen.checkout.pin(run.ref(f"left-{seen.now.trees[''][:12]}"), seen.now.trees)


def in_same_tree(record: Record, new: Record, run: Run, job: Job, seen: Observation, back: Checkpoint | None) -> Trees:
    """Gives `new` the first baseline, and returns the trees that it starts from."""
    checkout = seen.checkout
    _uncommit(record, run, seen)
    entries: dict[str, Entry | None] = {}
    if back:
        entries |= {delta.path: delta.old for delta in seen.attribution.reviewed}
        entries |= {delta.path: delta.new for delta in checkout.diff(*back)}
    checkout.write_out(entries, checkout.overlay(seen.now.trees, entries))
    current = observe.observe(record, run, job) or seen
    # What a checkpoint brings back is the executor's work, although this attempt did not leave it so.
    theirs = tuple(delta for delta in current.attribution.users if delta.path not in entries)
    work = {*entries, *(delta.path for delta in current.attribution.reviewed)}
    baseline.carry_over(checkout, record, new, seen.baseline, seen.end, work, (*theirs, *current.attribution.own))
    return current.now.trees


def _uncommit(record: Record, run: Run, seen: Observation) -> None:
    """The executor's commits are saved to a ref, and with what it staged become plain edits."""
    staged = seen.checkout.by_repository({path: None for path in seen.end.staged if path in seen.now.staged})
    for prefix in seen.checkout.gits.keys() & seen.end.states.keys():
        git, start = seen.checkout.gits[prefix], seen.baseline.layers[prefix].state
        end, now = seen.end.states[prefix], seen.now.states[prefix]
        if has_committed := undo.head_is_executors(start, end, now):
            git.set_refs({run.ref("commits"): end.head})
            undo.rewind_head(git, start, end)
        if has_committed or now.head == start.head:
            undo.restore_index(git, record, prefix, staged[prefix])


def onto_new_base(record: Record, run: Run, turn: Turn, seen: Observation, back: Checkpoint | None) -> tuple[Turn, str]:
    """The worktree will start again from where its target now stands, with the work that still fits laid on top."""
    git = Git.discover(run.checkout)
    if run.batch:
        base = batch_branch.branch_head(git, run.batch)
    else:
        base = starting_point.starting_commit(record.store, run, git, uncommitted=True)
    work = seen.checkout.diff(*back) if back else seen.attribution.reviewed
    planned = merge_and_check.plan(seen.checkout, turn.base or base, work, merge_and_check.trees_of(git, base))
    carry = planned.trees[""]
    git.set_refs({run.ref("new-base"): base, run.ref("carried"): carry})
    note = "The tree has moved to a newer base, which holds other people's changes. Keep those."
    if conflicts := {finding.path for finding in planned.conflicts}:
        note += " Your change to the conflicting files was taken out. Make it again on the new base:\n\n"
        note += _quoted(record, seen, [delta for delta in work if delta.path in conflicts])
    stamp = turn.checkout_stamp and starting_point.checkout_stamp(record.store, git)
    return replace(turn, base=base, carry=carry, started_from={"": carry}, checkout_stamp=stamp), note


def _quoted(record: Record, seen: Observation, deltas: Sequence[Delta]) -> str:
    start = seen.baseline.trees
    end = seen.checkout.overlay(start, {each.path: each.new for each in deltas})
    text, _ = Redactor.of(record).excerpt(seen.checkout, start, end, _MOST_QUOTED_BYTES)
    return prompts.fenced(text)
