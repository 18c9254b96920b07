"""The one way to call a provider: to implement, to look ahead or to judge. It asks the ledger, and adds to it."""

import os
import shutil
import subprocess
import time
import uuid
from collections.abc import Callable

from msgspec.structs import replace

from aiox_delegate.calls.describe_call import Call, describe, executable, require_fit, usable, with_model
from aiox_delegate.calls.listen_to_call import CallListener
from aiox_delegate.calls.spending import Account, OpenCall
from aiox_delegate.changes import file_stats, worktree
from aiox_delegate.git import push_guard
from aiox_delegate.model.change import Baseline
from aiox_delegate.model.execution import Failure, Invocation, Report, Request, total
from aiox_delegate.model.job import Job
from aiox_delegate.model.run import Run
from aiox_delegate.process import confine, editable_installs, supervise_process
from aiox_delegate.process.atomic_files import write_atomic
from aiox_delegate.process.supervise_process import Ending, Supervision
from aiox_delegate.providers.transcript import Transcript
from aiox_delegate.store import run_dir
from aiox_delegate.store.records import Record

__all__ = ["Call", "describe", "executable", "perform", "push_block", "require_fit", "usable"]

_CARRY_ON = "You were interrupted. Check how far you got, finish the task, and end with the answer that was asked for."
_HELPER_SECONDS = 60
_GRANT_POLL_SECONDS = 0.25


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


def push_block(record: Record, run: Run) -> dict[str, str]:
    baseline = record.get("baseline", Baseline)
    states = {prefix: layer.state for prefix, layer in baseline.layers.items()} if baseline else {}
    return push_guard.environment(states, run.root, run.workdir)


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
            argv = confine.wrap(argv, invocation.confinement, run.workdir)
        opened = OpenCall(
            mark=os.urandom(8).hex(),
            run=record.name,
            provider=provider.name,
            folder=provider.folder(request),
            cap=job.caps.as_usage,
            session=call.resume or call.new_session,
        )
        listener = CallListener(provider, opened, self.account, job.caps, call.budget_usd)
        environment = _environment(request, invocation) | supervise_process.marking(opened.mark, nests=False)
        log_name = run.log.name if call.purpose == "work" else f"{call.purpose}.log"
        started_ns = time.time_ns()
        with (
            run_dir.log_file(record, run, log_name) as (_, log),
            (request.scratch / "prompt.md").open("rb") as stdin,
            self.account.calling(listener.call),
        ):
            ending = supervise_process.run(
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
        guards = push_block(self.record, run) | supervise_process.marking(run.token)
        if run.in_worktree:
            guards |= editable_installs.redirection(os.environ, run.checkout, run.root)
        return guards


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
    for folder in invocation.confinement.writable if invocation.confinement else ():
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
