"""What a caller asks for, and the contract that is frozen from it at launch."""

from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from aiox_delegate.model.caps import Caps
from aiox_delegate.model.change import Trees
from aiox_delegate.model.config import Amount, Config, Duration
from aiox_delegate.model.execution import Sandbox, Usage
from aiox_delegate.model.run import Run
from aiox_delegate.model.scope import Scope
from aiox_delegate.model.task import Criterion, Mode, Retry, Task

_DANGER = "danger-full-access gives the executor an unconfined shell: use it only inside a sandbox of your own"


class Options(Struct, frozen=True, kw_only=True):
    """The options of `aiox-delegate PROVIDER`, under the same names."""

    provider: str | None = None
    slug: str | None = None
    prompt: str | None = None
    prompt_file: Path | None = None
    story: Path | None = None
    story_id: str | None = None
    workdir: Path | None = None
    model: str | None = None
    effort: str | None = None
    profile: str | None = None
    sandbox: Sandbox | None = None
    run_dir: Path | None = None
    images: tuple[Path, ...] = ()
    criteria: tuple[str, ...] = ()
    allow: tuple[str, ...] = ()
    allowed_by_default: tuple[str, ...] = ()  # In a job, those of `allow` that only `scope.default` gave.
    plan_scope: bool = False  # In a job, each of these two means that the planning pass is still to come.
    plan_criteria: bool = False
    forbid: tuple[str, ...] = ()
    non_goals: tuple[str, ...] = ()
    checks: tuple[str, ...] = ()
    no_worse: tuple[str, ...] = ()
    dropped_checks: tuple[str, ...] = ()  # These checks are left out, whoever declares them.
    inputs: tuple[str, ...] = ()
    worktree: bool = False
    timeout: Duration | None = None
    idle_timeout: Duration | None = None
    attempts: int | None = None
    judge: str | None = None  # It replaces `review.judge`.
    best_of: int | str | None = None  # A number of candidates, or their providers joined by commas.
    max_cost: Amount | None = None
    max_tokens: Amount | None = None
    deadline: Duration | None = None
    mode: Mode | None = None
    allow_dirty: bool = False
    skip_git_check: bool = False
    foreground: bool = False
    force: bool = False
    temporal: str | None = None  # The server's address, for a batch on workers.
    remote: str | None = None  # The git remote that those workers share.


class Check(Struct, frozen=True):
    command: str
    folder: str  # From the repository's root.
    item: str = "checks"  # The checklist item that it counts for.
    required: bool = True
    no_worse: bool = False  # It already fails, and is held only to no new failure.


def with_no_worse(checks: Iterable[Check], options: Options, config: Config, project: str) -> tuple[Check, ...]:
    """Marks the checks that are held only to no new failure. A command that is named only as such is a check too."""
    named = dict.fromkeys((*config.review.no_worse, *options.no_worse))
    marked = [replace(check, no_worse=check.command in named) for check in checks]
    known = {check.command for check in marked}.union(options.dropped_checks)
    return (*marked, *(Check(command, project, no_worse=True) for command in named if command not in known))


class Requirement(Struct, frozen=True):
    """A criterion, or a checklist item that the project or the story adds."""

    id: str
    text: str
    commands: tuple[str, ...] = ()
    commands_suffice: bool = False


class Job(Struct, frozen=True, kw_only=True):
    options: Options
    config: Config
    project: str  # The folder that holds the configuration, from the repository's root.
    task: Task  # Story, prompt and options, merged.
    prompt: str  # The text of -f or -p.
    story_path: str | None  # From the repository's root.
    story_criteria: tuple[Criterion, ...]
    guarded_files: tuple[str, ...]  # The story, the prompt file and the configuration, from the repository's root.
    scope: Scope
    criteria: tuple[Requirement, ...]
    extra_items: tuple[Requirement, ...]
    checks: tuple[Check, ...]
    model: str | None
    sandbox: Sandbox
    mode: Mode
    timeout: float
    idle_timeout: float
    retry: Retry | None
    brief: str  # The full prompt.
    templates: dict[str, str]  # The project's replacements.
    warnings: tuple[str, ...]
    caps: Caps = Caps()
    branch_records: tuple[str, ...] = ()  # Under `--base`: the files in which the branch updates its own stories.
    notes: tuple[str, ...] = ()  # What its reviews are to say about where the contract came from.
    amendments: tuple[str, ...] = ()  # Each change that `iterate` made to the contract, in words.

    @property
    def all_warnings(self) -> tuple[str, ...]:
        return (*self.warnings, _DANGER) if self.sandbox == "danger-full-access" else self.warnings

    @property
    def attempts(self) -> int | None:
        return self.retry.attempts if self.retry else None


class Turn(Struct, frozen=True, kw_only=True):
    """What differs from one attempt at a job to the next."""

    # Three of these call nobody. `verify` checks the tree as it is, `recheck` only checks again,
    # and `roll-back` brings back the work before the doubts.
    purpose: Literal["work", "answer-doubts", "verify", "recheck", "roll-back"] = "work"
    argv: tuple[str, ...] = ()
    feedback: str = ""
    resume: str | None = None
    earlier_usage: Usage = Usage()
    last_attempt: int | None = None  # None means one attempt, with no loop.
    streak_from: int = 1  # Failures before this attempt do not count towards being stuck.
    providers_tried: tuple[str, ...] = ()
    models: dict[str, str] = {}  # What each of those was asked to use, should the work come back to it.
    pause: float = 0.0
    account: str | None = None  # The run whose ledger this one shares, if that is not its batch.
    base: str | None = None  # The commit that the worktree starts from.
    carry: str | None = None  # A tree of earlier work to lay over that commit.
    started_from: Trees | None = None  # Where the attempt before left off.
    checkout_stamp: str | None = None  # The user's checkout when a worktree run began.


def first_turn(job: Job) -> Turn:
    """A task that only verifies is put to the checks first. On workers, only an executor's attempt reaches them."""
    checks_can_settle = job.task.only_verifies and job.checks and not job.options.temporal
    return Turn(purpose="verify" if checks_can_settle else "work", last_attempt=job.attempts)


def prompt_of(job: Job, turn: Turn) -> str:
    """A resumed conversation already holds the brief."""
    return turn.feedback if turn.resume else "\n\n---\n\n".join(filter(None, (job.brief, turn.feedback)))


class Launched(Struct, frozen=True):
    run: Run
    job: Job
    turn: Turn
    kept: str | None = None  # What an iterate overwrote or removed, and `restore` can put back.
    notes: tuple[str, ...] = ()  # What its rollback had to leave.

    @property
    def prompt(self) -> str:
        return prompt_of(self.job, self.turn)

    @property
    def warnings(self) -> tuple[str, ...]:
        return (*self.job.all_warnings, *self.notes)
