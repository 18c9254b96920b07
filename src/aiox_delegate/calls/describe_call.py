"""From a job and one wish for a provider, the command to start. Whatever cannot be honoured is refused here."""

import os
import shutil
import time
from functools import partial
from pathlib import Path

from msgspec import Struct

from aiox_delegate import providers
from aiox_delegate.changes.leftovers import CALLS, cache_of
from aiox_delegate.git.runner import clean_environment
from aiox_delegate.model.caps import Caps
from aiox_delegate.model.errors import InputError, ProviderMissingError
from aiox_delegate.model.execution import Invocation, Request, Sandbox, Usage
from aiox_delegate.model.job import Job
from aiox_delegate.model.run import Run
from aiox_delegate.process import confine
from aiox_delegate.providers.base import Provider
from aiox_delegate.store.records import Record


class Call(Struct, frozen=True, kw_only=True):
    provider: str  # `PROVIDER`, or `PROVIDER:MODEL`.
    purpose: str = "work"
    sandbox: Sandbox
    resume: str | None = None
    new_session: str | None = None
    earlier_usage: Usage = Usage()
    answer_schema: str | None = None
    budget_usd: float | None = None


def executable(provider: Provider, root: Path) -> str:
    for name in provider.executables:
        if found := shutil.which(root / name if "/" in name else name):
            return os.path.abspath(found)
    raise ProviderMissingError(f"{provider.executables[0]} is not on PATH", provider.install_hint)


def require_fit(provider: Provider, prompt: str) -> None:
    if provider.prompt_limit and len(prompt) > provider.prompt_limit:
        problem = f"the prompt has {len(prompt):,} characters, and {provider.name} takes {provider.prompt_limit:,}"
        raise InputError(problem, "shorten it, and refer to large material by its path")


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
        scratch=record.folder / CALLS / call.purpose,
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
        can_confine=lambda: confine.mechanism() is not None,
    )
    return provider, request, provider.invocation(request)


def is_users_own(record: Record, path: Path) -> bool:
    """Whether the file was last written while none of this run's attempts was at work in the user's tree."""
    if not record.has("run"):  # The run is only being planned.
        return True
    links = [each for each in (path, path.parent) if each.is_symlink()]
    written = [path.stat().st_ctime_ns, *(link.lstat().st_ctime_ns for link in links)]
    for attempt in record.attempts():
        run = attempt.stored()
        ended_ns = run.ended_ns or time.time_ns()
        if not run.in_worktree and any(run.created_ns <= moment <= ended_ns for moment in written):
            return False
    return True
