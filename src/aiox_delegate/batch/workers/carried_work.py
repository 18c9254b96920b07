"""Moving work between a task's worktree and the trees that parcels carry."""

from contextlib import suppress

from msgspec.structs import replace

from aiox_delegate.batch.workers.parcels import Answer
from aiox_delegate.git.checkout import Checkout
from aiox_delegate.model.change import Baseline, Trees
from aiox_delegate.model.job import Turn
from aiox_delegate.model.run import Run
from aiox_delegate.store import run_dir
from aiox_delegate.store.records import Record
from aiox_delegate.verdict import remarks
from aiox_delegate.verdict.remarks import Remarks


def work_on_base(record: Record, run: Run, trees: Trees) -> str:
    """The base with the executor's changes alone. What the setup or the user put in the worktree stays behind."""
    start, base = record.read("baseline", Baseline), record.read("turn", Turn).base or ""
    checkout = Checkout.of(run.root, start.layers)
    changes = checkout.diff({"": start.trees[""]}, {"": trees[""]})
    return checkout.top.overlay(checkout.top.tree_of(base), {delta.path: delta.new for delta in changes})


def earlier_work(record: Record, run: Run, turn: Turn) -> str | None:
    return work_on_base(record, run, turn.started_from) if turn.started_from else None


def take(record: Record, run: Run, answer: Answer, held: str, work: str | None) -> None:
    """Makes the worktree, which holds the tree `held`, hold `work`, and files the worker's evidence. Safe to repeat."""
    if work:
        checkout = Checkout.of(run.root, record.read("baseline", Baseline).layers)
        changes = checkout.diff({"": held}, {"": work})
        checkout.write_out({delta.path: delta.new for delta in changes}, {"": work})
    if answer.trials:  # They are used only if the review here sees the very tree that they name.
        record.write("trials", answer.trials)
    notes = []
    if answer.provider not in ("", run.provider):
        notes.append(f"on the worker, {answer.provider} took over from {run.provider}")
    findings = [replace(finding, id="", by=None) for finding in answer.findings]
    record.write(remarks.DOCUMENT, Remarks(tuple(notes), tuple(findings)))
    record.write("message", answer.message)
    run_dir.put(run, run.output.name, answer.message)
    with suppress(OSError), run_dir.log_file(record, run, run.log.name) as (_, log):
        log.write(f"{answer.log}\n".encode(errors="backslashreplace"))
