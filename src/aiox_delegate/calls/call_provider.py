"""One call of a provider: to implement, to look ahead or to judge."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Literal

from msgspec import Struct

from aiox_delegate import providers
from aiox_delegate.changes.leftovers import CALLS
from aiox_delegate.git import push_guard
from aiox_delegate.git.runner import clean_environment
from aiox_delegate.model.change import Baseline
from aiox_delegate.model.errors import InputError, ProviderMissingError
from aiox_delegate.model.execution import Invocation, Report, Request, Sandbox, Usage
from aiox_delegate.model.job import Job
from aiox_delegate.model.run import Run
from aiox_delegate.process import confine, supervise_process
from aiox_delegate.process.atomic_files import write_atomic
from aiox_delegate.providers.base import Provider, Transcript
from aiox_delegate.store import run_dir
from aiox_delegate.store.records import Record

MAX_EVENT_BYTES = 8 * 1024 * 1024


class Call(Struct, frozen=True, kw_only=True):
    provider: str
    purpose: str = "work"
    sandbox: Sandbox
    resume: str | None = None
    earlier_usage: Usage = Usage()
    answer_schema: str | None = None


def executable(provider: Provider, root: Path) -> str:
    for name in provider.executables:
        if found := shutil.which(root / name if "/" in name else name):
            return os.path.abspath(found)
    raise ProviderMissingError(f"{provider.executables[0]} is not on PATH", provider.install_hint)


def require_fit(provider: Provider, prompt: str) -> None:
    if provider.prompt_limit and len(prompt) > provider.prompt_limit:
        problem = f"the prompt has {len(prompt):,} characters, and {provider.name} takes {provider.prompt_limit:,}"
        raise InputError(problem, "shorten it, and refer to large material by its path")


def describe(
    record: Record, run: Run, job: Job, call: Call, guards: dict[str, str] | None = None
) -> tuple[Provider, Request, Invocation]:
    provider = providers.find(call.provider, job.config.providers)
    is_own = call.provider == run.provider  # A model or profile means nothing to another provider.
    request = Request(
        workdir=run.workdir,
        root=run.root,
        git_dirs=(run.root / ".git", record.store.home.parent),
        scratch=record.folder / CALLS / call.purpose,
        output=run.output,
        slug=run.slug,
        sandbox=call.sandbox,
        model=job.model if is_own else None,
        profile=job.options.profile if is_own else None,
        images=job.options.images if is_own and call.purpose != "judge" else (),
        resume=call.resume,
        answer_schema=call.answer_schema,
        environment=clean_environment() | (guards or {}),
        can_confine=lambda: confine.mechanism() is not None,
    )
    return provider, request, provider.invocation(request)


def push_block(record: Record, run: Run) -> dict[str, str]:
    baseline = record.get("baseline", Baseline)
    states = {prefix: layer.state for prefix, layer in baseline.layers.items()} if baseline else {}
    return push_guard.environment(states, run.root, run.workdir)


def perform(record: Record, run: Run, job: Job, call: Call, prompt: str) -> tuple[supervise_process.Ending, Report]:
    guards = push_block(record, run) | supervise_process.marking(run.token)
    if run.in_worktree:
        from aiox_delegate.process import editable_installs

        guards |= editable_installs.redirection(os.environ, run.checkout, run.root)
    provider, request, invocation = describe(record, run, job, call, guards)
    require_fit(provider, prompt)
    argv = [executable(provider, run.checkout / job.project), *invocation.argv[1:]]
    files = {**invocation.files, request.scratch / "prompt.md": prompt + invocation.prompt_suffix}
    request.scratch.parent.mkdir(0o700, exist_ok=True)
    for path, text in files.items():
        write_atomic(path, text, 0o600)
    if invocation.confinement:
        for folder in invocation.confinement.writable:
            if not folder.exists():
                folder.mkdir(parents=True, exist_ok=True)
        argv = confine.wrap(argv, invocation.confinement, run.workdir)
    changed = {**request.environment, **invocation.environment}
    transcript = provider.transcript()
    name = run.log.name if call.purpose == "work" else f"{call.purpose}.log"
    with run_dir.log_file(record, run, name) as (_, log), (request.scratch / "prompt.md").open("rb") as stdin:
        ending = supervise_process.run(
            argv,
            cwd=run.workdir,
            environment={name: value for name, value in changed.items() if value is not None},
            token=run.token,
            log=log,
            timeout=job.timeout,
            idle_timeout=job.idle_timeout,
            stdin=stdin,
            on_stdout=(listen := _listener(transcript)),
        )
    listen(b"\n")
    exit_code = 0 if ending.stop == "lingered" else ending.exit_code
    report = transcript.report(request, exit_code, ending.stdout, ending.stderr, call.earlier_usage)
    shutil.rmtree(request.scratch, ignore_errors=True)  # A provider's settings file can hold variables' values.
    return supervise_process.Ending(exit_code, ending.stop, "", ""), report


def _listener(transcript: Transcript) -> Callable[[bytes], Literal["finished", "hopeless"] | None]:
    pending = bytearray()

    def listen(chunk: bytes) -> Literal["finished", "hopeless"] | None:
        whole, newline, rest = chunk.rpartition(b"\n")
        if newline:
            lines = b"\n" + pending + whole
            pending.clear()
            for line in lines.split(b"\n{")[1:]:  # Lines that are no event cost no Python of their own.
                transcript.feed(b"{" + line.partition(b"\n")[0])
        pending.extend(rest)
        if len(pending) > MAX_EVENT_BYTES or pending[:1] not in b"{":
            pending[:] = b" "
        return "hopeless" if transcript.hopeless else "finished" if transcript.finished else None

    return listen
