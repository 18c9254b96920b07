"""What a coordinator and a worker send each other. A parcel is a commit: a document, and a tree of work beside it."""

import json
import os
from typing import TypeVar

import msgspec
from msgspec import Struct

from aiox_delegate.git.runner import Git
from aiox_delegate.model.errors import InputError
from aiox_delegate.model.execution import Usage
from aiox_delegate.model.job import Job
from aiox_delegate.model.review import Finding, Trials
from aiox_delegate.model.run import FORMAT_VERSION
from aiox_delegate.model.transitions import ExecutorResult

T = TypeVar("T")
MOST_BYTES = 64 * 1024 * 1024
START = "start"  # In the record of a task that workers do.
_DOCUMENT, _WORK = "document.json", "work"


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


class Start(Struct, frozen=True):
    """One worker's turn at an attempt. It is saved, so that a new supervisor can go on watching it."""

    number: int = 0
    worker: str | None = None  # None while no order is out.
    work: str | None = None  # The tree that the task's worktree holds. None is the base.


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
