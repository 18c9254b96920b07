"""What a coordinator and a worker send each other, and how work gets into a message and out of it.

A message is a commit: a document, and a tree of work beside it.
"""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from typing import TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from aiox_delegate.model.change import Trees
from aiox_delegate.model.errors import InputError
from aiox_delegate.model.execution import Usage, total
from aiox_delegate.model.job import Job, Turn
from aiox_delegate.model.review import Finding, Remarks, Trials
from aiox_delegate.model.run import FORMAT_VERSION, Run
from aiox_delegate.model.transitions import ExecutorResult
from aiox_delegate.providers.call_provider import with_model
from aiox_delegate.providers.spending import Account
from aiox_delegate.store import run_dir
from aiox_delegate.store.records import Record
from aiox_delegate.store.secrets.redactor import Redactor
from aiox_delegate.system.git.checkout import Checkout
from aiox_delegate.system.git.runner import Git
from aiox_delegate.verdict import added_secrets, assess, read_change
from aiox_delegate.verdict.items import repository, work

T = TypeVar("T")
MOST_BYTES = 64 * 1024 * 1024
_DOCUMENT, _WORK = "document.json", "work"

_MOST_LOG_BYTES = 1_000_000


class Order(Struct, frozen=True, kw_only=True):
    """One attempt at a task. Its tree of work is what the attempt starts with."""

    version: int = FORMAT_VERSION
    worker: str  # The one worker process that may carry it out.
    task_id: str | None
    slug: str
    provider: str
    folder: str  # The working directory, from the repository's root.
    base: str
    job: Job
    feedback: str


class Answer(Struct, frozen=True, kw_only=True):
    """How an order ended. It holds evidence and no verdict, and comes with the tree that the executor left."""

    result: ExecutorResult
    provider: str = ""  # A fallback may have taken over.
    spent: Usage = Usage()  # With the judge.
    spent_more: bool = False  # A call did work whose usage could not be learnt.
    resets_at: float | None = None
    message: str = ""
    log: str = ""
    trials: Trials | None = None
    findings: tuple[Finding, ...] = ()  # Those on the worker's clone, which no tree shows.


def pack(git: Git, document: Order | Answer, base: str | None, work: str | None) -> str:
    # The standard encoder is used because file names may hold bytes that are not UTF-8.
    text = json.dumps(msgspec.to_builtins(document, enc_hook=os.fspath))
    blob = git("hash-object", "-w", "--stdin", stdin=text.encode()).decode().strip()
    listing = f"100644 blob {blob}\t{_DOCUMENT}\n"
    if work:
        listing += f"040000 tree {work}\t{_WORK}\n"
    tree = git("mktree", stdin=listing.encode()).decode().strip()
    return git.commit(tree, [base], type(document).__name__)


def unpack(git: Git, commit: str, kind: type[T]) -> tuple[T, str | None]:
    """Gives the document, and the tree of work if there is one."""
    entries = {}
    for line in git.text("ls-tree", "--long", commit).splitlines():
        facts, _, name = line.partition("\t")
        _, sort, oid, size = facts.split()
        entries[name, sort] = oid, size
    try:
        blob, size = entries[_DOCUMENT, "blob"]
        if int(size) > MOST_BYTES:
            raise ValueError(f"it has more than {MOST_BYTES:,} bytes")
        document = msgspec.convert(json.loads(git("cat-file", "blob", blob)), kind)
    except (KeyError, ValueError, RecursionError, msgspec.ValidationError) as error:
        hint = "install the same release of aiox-delegate on the coordinator and on every worker"
        raise InputError(f"the {kind.__name__.lower()} {commit[:12]} cannot be read: {error}", hint) from error
    work = entries.get((_WORK, "tree"))
    return document, work[0] if work else None


def _work_on_base(record: Record, run: Run, trees: Trees) -> str:
    """The base with the executor's changes alone. What the setup or the user put in the worktree stays behind."""
    start, base = record.baseline.read(), record.turn.read().base or ""
    checkout = Checkout.of(run.root, start.layers)
    changes = checkout.diff({"": start.trees[""]}, {"": trees[""]})
    return checkout.top.overlay(checkout.top.tree_of(base), {delta.path: delta.new for delta in changes})


def earlier_work(record: Record, run: Run, turn: Turn) -> str | None:
    return _work_on_base(record, run, turn.started_from) if turn.started_from else None


def take_work(record: Record, run: Run, answer: Answer, held: str, work: str | None) -> None:
    """Makes the worktree, which holds the tree `held`, hold `work`, and files the worker's evidence. Safe to repeat."""
    if work:
        checkout = Checkout.of(run.root, record.baseline.read().layers)
        changes = checkout.diff({"": held}, {"": work})
        checkout.write_out({delta.path: delta.new for delta in changes}, {"": work})
    if answer.trials:  # They are used only if the review here sees the very tree that they name.
        record.trials.write(answer.trials)
    notes = []
    if answer.provider not in ("", run.provider):
        notes.append(f"on the worker, {answer.provider} took over from {run.provider}")
    findings = [replace(finding, id="", by=None) for finding in answer.findings]
    record.remarks.write(Remarks(tuple(notes), tuple(findings)))
    record.message.write(answer.message)
    run_dir.put(run, run.output.name, answer.message)
    with suppress(OSError), run_dir.log_file(record, run, run.log.name) as (_, log):
        log.write(f"{answer.log}\n".encode(errors="backslashreplace"))


def answer_for(record: Record) -> tuple[Answer, str | None]:
    """Gives the answer, and the tree of work unless that holds a secret."""
    run, job, account = record.load(), record.job.read(), Account(record)
    trees, findings = _gates(record, run)
    holds_secret = any(finding.rule == added_secrets.RULE and finding.status == "fail" for finding in findings)
    limit = account.last_limit_on(with_model(run.provider, run, job), job.caps)
    result = ExecutorResult(
        status=run.status,
        exit_code=run.exit_code,
        reason=run.reason,
        failure=run.failure,
        denied=run.denied,
        usage=total(each.stored().usage for each in record.attempts()),
    )
    answer = Answer(
        result=result,
        provider=run.provider,
        spent=account.spent(),
        spent_more=account.read().presumed != Usage(),
        resets_at=limit.resets_at if limit else None,
        message=record.message.get() or "",
        log=_end_of_log(run),
        trials=record.trials.get(),
        findings=tuple(findings),
    )
    work = _work_on_base(record, run, trees) if trees and not holds_secret else None
    return Redactor.of(record).within(answer), work


def _gates(record: Record, run: Run) -> tuple[Trees, Sequence[Finding]]:
    """The run's trees, and the findings on its scope, story and repository. A cancelled run has had no review."""
    review = record.review.get()
    if review:
        return review.trees, [
            each for each in review.findings if each.item in (work.SCOPE, work.STORY_STATE, repository.ID)
        ]
    seen = assess.observed(record, run)
    if seen is None:
        return {}, []
    gates = read_change.read(record, run, seen).gates
    return seen.trees, [finding for gate in gates for finding in gate.findings]


def _end_of_log(run: Run) -> str:
    if run.log.is_symlink() or not run.log.is_file():
        return ""
    with run.log.open("rb") as file:
        start = file.seek(max(0, file.seek(0, os.SEEK_END) - _MOST_LOG_BYTES))
        text = file.read(_MOST_LOG_BYTES).decode(errors="replace")
    return text.partition("\n")[2] if start else text
