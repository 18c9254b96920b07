"""`--plan-scope`: a read-only pass proposes the paths that the work needs. A proposal can only narrow the scope."""

import json
import os
import re
from collections.abc import Iterable

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from aiox_delegate.model import scope, text
from aiox_delegate.model.errors import InputError, some
from aiox_delegate.model.job import Job, Turn
from aiox_delegate.model.run import Run
from aiox_delegate.model.text import one_line, shorten
from aiox_delegate.providers import call_provider, prompts
from aiox_delegate.run.after_attempt import UsageLimits
from aiox_delegate.store import run_dir
from aiox_delegate.store.records import Record
from aiox_delegate.store.secrets.redactor import Redactor

_MOST_PATHS = 200
_ANY_NAME = "\1\1\1"  # Stands for what a wildcard may match. No narrower pattern matches it.


class ScopeProposal(Struct, frozen=True):
    allow: list[str]
    reason: str = ""


def narrow(record: Record, run: Run, job: Job, turn: Turn, purpose: str = "plan-scope") -> tuple[Job, str]:
    """Makes the pass. Gives the job within the proposed paths, and a sentence on the outcome.

    If the pass fails, or names no allowed path, the scope stays as it was.
    """
    job = replace(job, options=replace(job.options, plan_scope=False))
    call = call_provider.Call(provider=run.provider, purpose=purpose, sandbox="read-only")
    prompt = prompts.render("plan_scope.md", job.templates, brief=job.brief)
    _, report = call_provider.perform(record, run, job, call, prompt, UsageLimits(record, run, job, turn).wait_out)
    if report.failure:
        outcome = f"the planning pass failed, so the scope stays as it was: {report.failure.message}"
    else:
        job, outcome = _narrowed(job, run, report.message)
    return job, one_line(shorten(Redactor.of(record).text(outcome), 2000))


def narrow_own_job(record: Record, run: Run, job: Job, turn: Turn) -> Job:
    """For a run's supervisor. The narrowed job replaces the frozen one before any work is done."""
    job, outcome = narrow(record, run, job, turn)
    record.job.write(job)
    run_dir.note_decision(record, run, outcome)
    run_dir.publish(record, run, job, turn)
    return job


def _narrowed(job: Job, run: Run, answer: str) -> tuple[Job, str]:
    base = os.path.relpath(run.workdir, run.root)
    proposal = _proposal(answer)
    kept = shared_patterns(job.scope.allowed, _anchored(proposal.allow, run, base))
    if not kept:
        return job, "the planning pass named no allowed path, so the scope stays as it was"
    outcome = f"the planning pass narrowed the scope to {some(_as_typed(kept, run), 20)}: {proposal.reason}"
    return _within_patterns(job, run, kept), outcome


def carried_over(old: Job, fresh: Job, run: Run) -> Job:
    """A job that was read again from its story keeps the narrowed scope, unless the story now allows other paths."""
    if fresh.task.allowed != old.task.allowed or fresh.scope.allowed == old.scope.allowed:
        return fresh
    return _within_patterns(fresh, run, old.scope.allowed)


def _within_patterns(job: Job, run: Run, patterns: tuple[str, ...]) -> Job:
    listed = prompts.bullets(map(one_line, [*_as_typed(patterns, run), *job.config.scope.always]))
    addition = f"## Narrowed scope\n\nOf the allowed paths above, only these may change:\n\n{listed}\n"
    return replace(job, scope=replace(job.scope, allowed=patterns), brief=f"{job.brief.rstrip()}\n\n{addition}")


def _as_typed(patterns: tuple[str, ...], run: Run) -> list[str]:
    return [os.path.relpath(run.root / pattern.replace("\\", ""), run.workdir) for pattern in patterns]


def _proposal(answer: str) -> ScopeProposal:
    """The last object of the right shape, whatever prose or code fence is around it."""
    starts = [found.start() for found in re.finditer(r'\{\s*"(?:allow|reason)"', answer)]
    for start in reversed(starts[-20:]):
        try:
            value, _ = json.JSONDecoder().raw_decode(answer, start)
            return msgspec.convert(value, ScopeProposal)
        except (ValueError, RecursionError, msgspec.ValidationError):
            continue
    return ScopeProposal([])


def _anchored(paths: list[str], run: Run, base: str) -> tuple[str, ...]:
    written = [text.unquoted(path).removeprefix(f"{run.workdir}/") for path in paths[:_MOST_PATHS]]
    try:
        return scope.anchor(written, base)
    except InputError:
        return ()


def shared_patterns(allowed: tuple[str, ...], proposed: tuple[str, ...]) -> tuple[str, ...]:
    """Each pattern of either side that lies wholly within the other side."""
    return tuple(dict.fromkeys([*_within(proposed, allowed), *_within(allowed, proposed)]))


def _within(patterns: Iterable[str], others: tuple[str, ...]) -> list[str]:
    matches = scope.matcher(others)
    return [pattern for pattern in patterns if pattern in others or all(map(matches, _examples(pattern)))]


def _examples(pattern: str) -> list[str]:
    """Paths that the pattern matches, chosen so that only a pattern at least as wide matches them all."""
    name = re.sub(r"\\(.)", r"\1", pattern)
    last = name.rpartition("/")[2]
    forms = [name.rstrip("/")]
    if not re.search(r"[*?]|.\.\w+$", last):  # It may be a folder, and then covers what is under it.
        forms = [f"{forms[0]}/**"] if name.endswith("/") else [name, f"{name}/**"]
    examples = []
    for form in forms:
        for depth in (0, 1, 2, 9):
            folders = f"{_ANY_NAME}/" * depth
            path = form.replace("**/", folders).replace("**", folders + _ANY_NAME).replace("?", "\1")
            examples += [path.replace("*", _ANY_NAME), re.sub(r"(?<![^/])\*(?![^/])", "\1", path).replace("*", "")]
    return examples
