"""A run's state: where it is, how it ended and what was decided."""

from pathlib import Path
from typing import Literal

from msgspec import Struct

from aiox_delegate.model.execution import FailureClass, Usage

FORMAT_VERSION = 3
TRAILER = "Delegated-Run: "  # In a commit message, before the name of the run that the commit holds.

Status = Literal["running", "completed", "failed", "blocked", "timed-out", "cancelled", "lost"]
Verdict = Literal["pass", "fail", "needs-review"]
Decision = Literal["accepted", "rejected", "superseded"]


class DiffSize(Struct, frozen=True):
    files: int
    added: int
    removed: int


class Run(Struct, frozen=True, kw_only=True):
    version: int = FORMAT_VERSION
    # Ask the properties below. A best-of run stands for its candidates until one has won.
    kind: Literal["task", "batch", "audit", "best-of"] = "task"
    name: str
    slug: str
    created_ns: int
    provider: str
    run_dir: Path
    checkout: Path  # The top of the user's tree.
    root: Path  # The top of the tree that the executor works in: the checkout, or a worktree.
    workdir: Path
    story: Path | None = None
    task_id: str | None = None
    batch: str | None = None
    rank: int | None = None  # The run's place among the candidates of a best-of run.
    token: str = ""  # Marks the environment of every process that the run starts.
    pid: int | None = None
    pid_started: float | None = None  # With the PID, tells the supervisor from a later owner of its number.
    status: Status = "running"
    exit_code: int | None = None
    reason: str | None = None
    failure: FailureClass | None = None
    lacks_setup: bool = False  # It is blocked only until the user adds a setting or installs a program.
    ended_ns: int | None = None
    enforced: str | None = None
    session: str | None = None
    denied: tuple[str, ...] = ()
    usage: Usage = Usage()
    session_usage: Usage = Usage()
    executor_done: bool = False  # Its executor completed, whatever became of the run afterwards.
    attempt: int = 1
    looping: bool = False  # The executor has ended, and the supervisor has yet to decide on a further attempt.
    previous: str | None = None
    next: str | None = None
    best_attempt: int | None = None  # The checkpoint to offer when the attempts ran out.
    verdict: Verdict | None = None
    diff: DiffSize | None = None
    decision: Decision | None = None
    saved: str | None = None
    commit: str | None = None
    branch: str | None = None  # Where an accept landed the change.
    kept: str | None = None  # What the decision overwrote or removed, and `restore` can put back.

    @property
    def in_worktree(self) -> bool:
        return self.root != self.checkout

    @property
    def has_executor(self) -> bool:
        """Other runs only stand for a change: that of their tasks, their candidates or somebody's branch."""
        return self.kind == "task"

    @property
    def is_batch(self) -> bool:
        return self.kind == "batch"

    @property
    def is_best_of(self) -> bool:
        return self.kind == "best-of"

    @property
    def has_winner(self) -> bool:
        return self.is_best_of and self.next is not None

    @property
    def reviews_a_branch(self) -> bool:
        """The change was made without us, so it is never accepted, rejected or iterated on."""
        return self.kind == "audit"

    @property
    def works_in_checkout(self) -> bool:
        """Its executor edits the user's own files, so a reject must undo that."""
        return self.has_executor and not self.in_worktree

    @property
    def lands_by_merge(self) -> bool:
        return self.is_batch or self.in_worktree

    @property
    def awaits_decision(self) -> bool:
        return self.decision is None and not self.reviews_a_branch

    @property
    def awaits_review(self) -> bool:
        """For a task that its batch has not merged: whether its executor need not be called again."""
        return self.status == "completed" or (self.executor_done and self.status in ("cancelled", "lost"))

    @property
    def log(self) -> Path:
        return self.run_dir / f"{self.provider}.log"

    @property
    def output(self) -> Path:
        return self.run_dir / "output.md"

    def ref(self, purpose: str = "") -> str:
        return ref_folder(self.name) + purpose


def ref_folder(name: str) -> str:
    # Git refuses `..`, `.lock` and a final dot, all of which a slug may hold.
    return f"refs/aiox/{name}/".replace("..", "++").replace(".lock/", "+lock/").replace("./", "+/")
