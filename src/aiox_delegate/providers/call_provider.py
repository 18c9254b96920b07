"""The one way to call a provider: to implement, to look ahead or to judge. It asks the ledger, and adds to it.

`describe` gives the command, and refuses whatever cannot be honoured. `perform` starts it and follows its output.
"""

import os
import shutil
import subprocess
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from aiox_delegate import providers
from aiox_delegate.model.caps import Caps, OpenCall
from aiox_delegate.model.config import AUTO_JUDGE, NO_JUDGE
from aiox_delegate.model.errors import InputError, ProviderMissingError
from aiox_delegate.model.execution import Failure, Invocation, Report, Request, Sandbox, Usage, greater, total
from aiox_delegate.model.job import Job
from aiox_delegate.model.run import Run
from aiox_delegate.providers.base import Provider
from aiox_delegate.providers.spending import Account, used_by
from aiox_delegate.providers.transcript import MAX_EVENT_BYTES, SessionFile, Transcript
from aiox_delegate.store import run_dir
from aiox_delegate.store.records import Record
from aiox_delegate.system import processes, python_environments, sandbox
from aiox_delegate.system.files import write_atomic
from aiox_delegate.system.git import repo_state
from aiox_delegate.system.git.runner import clean_environment
from aiox_delegate.system.processes import Ending, News, Supervision
from aiox_delegate.tree import file_stats, worktree
from aiox_delegate.tree.observe import cache_of

__all__ = ["Call", "describe", "executable", "perform", "push_block", "require_fit", "usable"]

_CARRY_ON = "You were interrupted. Check how far you got, finish the task, and end with the answer that was asked for."
_HELPER_SECONDS = 60
_GRANT_POLL_SECONDS = 0.25

_SESSION_POLL_SECONDS = 0.25
_UNPRICED = "the provider knows no price for this model, so --max-cost cannot be enforced; use --max-tokens"


class Call(Struct, frozen=True, kw_only=True):
    provider: str  # `PROVIDER`, or `PROVIDER:MODEL`.
    purpose: str = "work"
    sandbox: Sandbox
    resume: str | None = None
    new_session: str | None = None
    earlier_usage: Usage = Usage()
    answer_schema: str | None = None
    budget_usd: float | None = None


def describe(
    record: Record, run: Run, job: Job, call: Call, guards: dict[str, str] | None = None
) -> tuple[Provider, Request, Invocation]:
    provider = usable(call.provider, job)
    is_own = call.provider == run.provider
    request = Request(
        workdir=run.workdir,
        root=run.root,
        checkout=run.checkout,
        git_dirs=(run.root / ".git", record.store.home.parent),
        scratch=record.calls / call.purpose,
        cache=cache_of(run) if call.sandbox in ("workspace-write", "full-auto") else None,
        output=run.output,
        slug=run.slug,
        sandbox=call.sandbox,
        model=providers.name_and_model(with_model(call.provider, run, job))[1],
        effort=job.options.effort if is_own else None,
        profile=job.options.profile if provider.name == run.provider else None,
        images=job.options.images if is_own and call.purpose != "judge" else (),
        resume=call.resume,
        new_session=call.new_session,
        answer_schema=call.answer_schema,
        budget_usd=job.caps.cost_usd if call.budget_usd is None else call.budget_usd,
        environment=clean_environment() | (guards or {}),
        is_users_own=partial(is_users_own, record),
        can_confine=lambda: sandbox.provider_mechanism() is not None,
    )
    return provider, request, provider.invocation(request)


def usable(choice: str, job: Job) -> Provider:
    """The provider that `PROVIDER[:MODEL]` names, if it can keep to the job's caps."""
    provider = providers.find(providers.name_and_model(choice)[0], job.config.providers)
    _require_reports(provider, job.caps)
    return provider


def _require_reports(provider: Provider, caps: Caps) -> None:
    instead = "--max-tokens or --deadline" if provider.reports_tokens else "--deadline"
    hint = f"cap it with {instead} instead, or do without {provider.name}"
    if caps.cost_usd is not None and not provider.reports_cost:
        raise InputError(f"{provider.name} reports no cost, so --max-cost cannot be enforced", hint)
    if caps.tokens is not None and not provider.reports_tokens:
        raise InputError(f"{provider.name} reports no tokens, so --max-tokens cannot be enforced", hint)


def with_model(choice: str, run: Run, job: Job) -> str:
    """`PROVIDER[:MODEL]` in full. The job's model means nothing to a provider other than the run's own."""
    return f"{choice}:{job.model}" if choice == run.provider and job.model else choice


def executable(provider: Provider, root: Path) -> str:
    for name in provider.executables:
        if found := shutil.which(root / name if "/" in name else name):
            return os.path.abspath(found)
    raise ProviderMissingError(f"{provider.executables[0]} is not on PATH", provider.install_hint)


def require_fit(provider: Provider, prompt: str) -> None:
    if provider.prompt_limit and len(prompt) > provider.prompt_limit:
        problem = f"the prompt has {len(prompt):,} characters, and {provider.name} takes {provider.prompt_limit:,}"
        raise InputError(problem, "shorten it, and refer to large material by its path")


def is_users_own(record: Record, path: Path) -> bool:
    """Whether the file was last written while none of this run's attempts was at work in the user's tree."""
    if not record.run.exists():  # The run is only being planned.
        return True
    links = [each for each in (path, path.parent) if each.is_symlink()]
    written = [path.stat().st_ctime_ns, *(link.lstat().st_ctime_ns for link in links)]
    for attempt in record.attempts():
        run = attempt.stored()
        ended_ns = run.ended_ns or time.time_ns()
        if not run.in_worktree and any(run.created_ns <= moment <= ended_ns for moment in written):
            return False
    return True


def push_block(record: Record, run: Run) -> dict[str, str]:
    baseline = record.baseline.get()
    states = {prefix: layer.state for prefix, layer in baseline.layers.items()} if baseline else {}
    return repo_state.push_guard_environment(states, run.root, run.workdir)


def perform(
    record: Record, run: Run, job: Job, call: Call, prompt: str, wait_out: Callable[[Report], bool] | None = None
) -> tuple[Ending, Report]:
    """Sees one request through, which takes several calls if a usage limit or a share of the budget interrupts it.

    After a failure, `wait_out` may wait until it is worth going on, and says whether it did.
    """
    caller = _Caller(record, run, job)
    reports: list[Report] = []
    while True:
        ending, report = caller.call(call, prompt)
        reports.append(report)
        goes_on = report.wants_budget or (report.failure and wait_out and wait_out(report))
        if not goes_on:
            break
        if report.session and usable(call.provider, job).resumes:
            call = replace(call, resume=report.session, earlier_usage=report.session_usage)
            prompt = _CARRY_ON if report.progressed else prompt
    if Supervision.cancelled and report.failure:  # The signal came during a wait.
        ending = replace(ending, stop="cancelled")
    denied = dict.fromkeys(action for each in reports for action in each.denied)
    return ending, replace(report, usage=total(each.usage for each in reports), denied=tuple(denied))


class _Caller:
    def __init__(self, record: Record, run: Run, job: Job) -> None:
        self.record, self.run, self.job = record, run, job
        self.account = Account(record)

    def call(self, call: Call, prompt: str) -> tuple[Ending, Report]:
        choice = with_model(call.provider, self.run, self.job)
        while True:
            if obstacle := self._obstacle(choice):
                unchanged = Report(failure=obstacle, session=call.resume, session_usage=call.earlier_usage)
                return Ending(1, None, "", ""), unchanged
            with self.account.grant(self.job.caps.cost_usd) as budget_usd:
                if budget_usd != 0:
                    ending, report = self._start(replace(call, budget_usd=budget_usd), prompt)
                    break
            time.sleep(_GRANT_POLL_SECONDS)  # Other calls hold all that is left, and may not need it.
        if report.failure and (report.failure.kind == "quota" or report.failure.resets_at):
            self.account.note_limit(choice, report.failure)
        return ending, report

    def _obstacle(self, choice: str) -> Failure | None:
        if Supervision.cancelled:
            return Failure("other", "cancelled")
        if reached := self.account.cap_reached(self.job.caps):
            return Failure("cap", reached)
        return self.account.limit_on(choice, self.job.caps)

    def _start(self, call: Call, prompt: str) -> tuple[Ending, Report]:
        record, run, job = self.record, self.run, self.job
        if usable(call.provider, job).needs_session_id and not call.resume:
            call = replace(call, new_session=str(uuid.uuid4()))
        provider, request, invocation = describe(record, run, job, call, self._guards())
        require_fit(provider, prompt)
        argv = [executable(provider, run.checkout / job.project), *invocation.argv[1:]]
        _write_files(request, invocation, prompt)
        if invocation.confinement:
            means = sandbox.provider_mechanism()
            assert means  # A provider asks for confinement only if `Request.can_confine` says yes.
            argv = sandbox.wrap(argv, sandbox.for_provider(invocation.confinement, run.workdir), means)
        opened = OpenCall(
            mark=os.urandom(8).hex(),
            run=record.name,
            provider=provider.name,
            folder=provider.folder(request),
            cap=job.caps.as_usage,
            session=call.resume or call.new_session,
        )
        listener = CallListener(provider, opened, self.account, job.caps, call.budget_usd)
        environment = _environment(request, invocation) | processes.marking(opened.mark, nests=False)
        log_name = run.log.name if call.purpose == "work" else f"{call.purpose}.log"
        started_ns = time.time_ns()
        with (
            run_dir.log_file(record, run, log_name) as (_, log),
            (request.scratch / "prompt.md").open("rb") as stdin,
            self.account.calling(listener.call),
        ):
            ending = processes.run(
                argv,
                cwd=run.workdir,
                environment=environment,
                token=run.token,
                log=log,
                timeout=job.timeout,
                idle_timeout=job.idle_timeout,
                stdin=stdin,
                listener=listener,
                interrupt_first=provider.reports_on_interrupt,
            )
            listener.on_stdout(b"\n")
            listener.read_session_file(search=True)
            exit_code = 0 if ending.stop == "lingered" else ending.exit_code
            report = listener.transcript.report(request, exit_code, ending.stdout, ending.stderr, call.earlier_usage)
            listener.close(report.usage, lambda: self._may_have_worked(listener.transcript, started_ns))
        shutil.rmtree(request.scratch, ignore_errors=True)  # A provider's settings file can hold variables' values.
        if request.cache:
            worktree.remove_tree(request.cache)
        return Ending(exit_code, ending.stop, "", ""), _with_cap(report, ending, listener)

    def _may_have_worked(self, transcript: Transcript, started_ns: int) -> bool:
        """A call that reported nothing is free only if it was refused, or never began, and has written no file."""
        was_refused = transcript.failure or transcript.last_error
        if transcript.session and not was_refused:
            return True
        files = file_stats.scan(self.run.root, self.record.store.runs, None)
        return any(stat[file_stats.CTIME] >= started_ns for stat in files.values())

    def _guards(self) -> dict[str, str]:
        run = self.run
        guards = push_block(self.record, run) | processes.marking(run.token)
        if run.in_worktree:
            guards |= python_environments.editable_redirection(os.environ, run.checkout, run.root)
        return guards


class CallListener:
    def __init__(
        self, provider: Provider, call: OpenCall, account: Account, caps: Caps, budget_usd: float | None
    ) -> None:
        self.call, self.account, self.caps, self.budget_usd = call, account, caps, budget_usd
        self.transcript = transcript = provider.transcript()
        self.cap: str | None = None  # The cap at which this call is to be stopped.
        self._events = _Lines(b"{")
        self._complaints = _Lines(transcript.watched_prefix) if transcript.watched_prefix else None
        self._reader = provider.session_file
        self._file: SessionFile | None = None
        self._read_at = 0.0
        if file := self._session_file(call.session, search=True):
            self.call = replace(call, before=file.read())

    def on_stdout(self, chunk: bytes) -> None:
        for line in self._events.take(chunk):
            self.transcript.feed(line)

    def on_stderr(self, chunk: bytes) -> None:
        if self._complaints is None:
            return
        for line in self._complaints.take(chunk):
            self.transcript.complaint(line.decode(errors="replace"))

    def news(self) -> News | None:
        transcript = self.transcript
        if self.cap and not (transcript.may_be_done or transcript.finished):  # A closing report is let through.
            return "capped"
        self._book_what_is_new()
        if transcript.hopeless or (transcript.hopeless_at and time.monotonic() >= transcript.hopeless_at):
            return "hopeless"
        if transcript.finished:
            return "finished"
        if overdue := self.account.overdue(self.caps):
            self.cap = overdue
            return "capped"
        return None

    def read_session_file(self, *, search: bool) -> None:
        transcript = self.transcript
        self._read_at = time.monotonic()
        if transcript.session not in (None, self.call.session):
            self.call = replace(self.call, session=transcript.session, before=Usage())
        if file := self._session_file(self.call.session, search=search):
            transcript.so_far = greater(transcript.so_far, used_by(self.call, file))

    def close(self, used: Usage, may_have_worked: Callable[[], bool]) -> None:
        """`may_have_worked` is asked if neither the events nor the session file tell."""
        call = replace(self.call, booked=greater(used, self.call.booked))
        did_work = self.transcript.progressed or call.booked.tokens > 0
        has_file = self._file is not None and self._file.is_found
        if call.lacks_capped_figure() and not (did_work or has_file):
            did_work = may_have_worked()
        with self.account.changing() as ledger:
            ledger.close(call, did_work=did_work)

    def _session_file(self, session: str | None, *, search: bool) -> SessionFile | None:
        if not (self._reader and session):
            return None
        if self._file is None or self._file.session != session:
            self._file = self._reader(self.call.folder, session)
        if search or not self._file.is_found:
            self._file.search(session)
        return self._file

    def _book_what_is_new(self) -> None:
        on_ledger, transcript = self.call, self.transcript
        is_new_session = transcript.session not in (None, on_ledger.session)
        if is_new_session or time.monotonic() - self._read_at > _SESSION_POLL_SECONDS:
            self.read_session_file(search=False)
        self.call = replace(self.call, booked=transcript.so_far)
        if self.call == on_ledger:
            return
        with suppress(OSError), self.account.changing() as ledger:  # A full disk need not end the call.
            ledger.book(self.call)
        self.cap = self._usage_cap()

    def _usage_cap(self) -> str | None:
        if self.caps.cost_usd is not None and self.transcript.is_unpriced:
            return _UNPRICED
        if reached := self.account.used_up(self.caps):
            return reached
        if self.budget_usd is not None and (self.call.booked.cost_usd or 0) >= self.budget_usd:
            self.transcript.out_of_budget = True
            return "the call has spent its share of --max-cost"
        return None


def _with_cap(report: Report, ending: Ending, listener: CallListener) -> Report:
    """A call that only used up its share may go on, if the ledger has more for it."""
    if listener.transcript.out_of_budget and ending.stop in (None, "lingered", "capped") and report.failure:
        failure = Failure("cap", "the call has spent what was left of --max-cost")
        return replace(report, failure=failure, wants_budget=bool(report.usage.cost_usd))
    if ending.stop == "capped" and listener.cap:
        return replace(report, failure=Failure("cap", listener.cap))
    return report


def _write_files(request: Request, invocation: Invocation, prompt: str) -> None:
    request.scratch.parent.mkdir(0o700, exist_ok=True)
    if request.cache:
        worktree.remove_tree(request.cache)
        request.cache.mkdir(0o700, parents=True)
    files = {**invocation.files, request.scratch / "prompt.md": prompt + invocation.prompt_suffix}
    for path, text in files.items():
        write_atomic(path, text, 0o600)
    if invocation.confinement:
        for folder in invocation.confinement.writable:
            if not folder.exists():
                folder.mkdir(parents=True, exist_ok=True)


def _environment(request: Request, invocation: Invocation) -> dict[str, str]:
    changed = {**request.environment, **invocation.environment}
    environment = {name: value for name, value in changed.items() if value is not None}
    for name, command in invocation.fetched.items():
        environment[name] = _output_of(command, environment)
    return environment


def _output_of(command: str, environment: dict[str, str]) -> str:
    """The command runs outside the work tree, so that a relative path cannot lead it to the executor's files."""
    try:
        done = subprocess.run(
            ["sh", "-c", command],
            cwd="/",
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_HELPER_SECONDS,
        )
    except subprocess.TimeoutExpired:
        return ""
    return "" if done.returncode else os.fsdecode(done.stdout).strip()


def require_judge(choice: str | None, job: Job) -> None:
    if choice and choice not in (AUTO_JUDGE, NO_JUDGE):
        usable(choice, job)


class _Lines:
    """Picks the whole lines with a given start out of a stream, in bounded memory."""

    def __init__(self, start: bytes) -> None:
        self.start = start
        self.pending = bytearray()

    def take(self, chunk: bytes) -> list[bytes]:
        whole, newline, rest = chunk.rpartition(b"\n")
        found = []
        if newline:
            text = b"\n" + self.pending + whole
            self.pending.clear()
            # Splitting at the start spares every other line a turn of the loop.
            found = [self.start + part.partition(b"\n")[0] for part in text.split(b"\n" + self.start)[1:]]
        self.pending.extend(rest)
        may_match = self.start.startswith(self.pending[: len(self.start)])
        if len(self.pending) > MAX_EVENT_BYTES or not may_match:
            self.pending[:] = b" "
        return found
