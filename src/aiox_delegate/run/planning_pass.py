"""The read-only pass before the work. It may narrow the scope, and quote criteria from a task that lists none."""

import os
import re
from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from aiox_delegate.model import scope, text
from aiox_delegate.model.errors import InputError, some
from aiox_delegate.model.job import Job, Turn
from aiox_delegate.model.run import Run
from aiox_delegate.model.text import composed, one_line, plainly_typed, shorten
from aiox_delegate.providers import call_provider, prompts
from aiox_delegate.run import plan_job, work_site
from aiox_delegate.run.after_attempt import UsageLimits
from aiox_delegate.store import run_dir
from aiox_delegate.store.records import Record
from aiox_delegate.store.secrets.redactor import Redactor
from aiox_delegate.tasks.markdown.blocks import unmarked

_MOST_PATHS = 200
_MOST_CRITERIA = 100
_NEGATED = r"(?:\b(?:not|never|cannot|n[aã]o|nunca)|n't) (?:to )?$"
_ANY_NAME = "\1\1\1"  # Stands for what a wildcard may match. No narrower pattern matches it.


class _Paths(Struct, frozen=True):
    allow: list[str]
    reason: str = ""


class _Criteria(Struct, frozen=True):
    criteria: list[str]


def is_due(job: Job) -> bool:
    return job.options.plan_scope or job.options.plan_criteria


def make(record: Record, run: Run, job: Job, turn: Turn, purpose: str = "plan-scope") -> tuple[Job, str]:
    """Gives the job with what the pass found, and a sentence on the outcome. If it fails, the job stays as it was."""
    wants_scope, wants_criteria = job.options.plan_scope, job.options.plan_criteria and not job.criteria
    job = replace(job, options=replace(job.options, plan_scope=False, plan_criteria=False))
    prompt = job.brief
    if wants_scope:
        prompt = prompts.render("plan_scope.md", job.templates, brief=prompt)
    if wants_criteria:
        prompt = prompts.render("plan_criteria.md", job.templates, brief=prompt)
    call = call_provider.Call(provider=run.provider, purpose=purpose, sandbox="read-only")
    _, report = call_provider.perform(record, run, job, call, prompt, UsageLimits(record, run, job, turn).wait_out)
    outcomes = []
    if report.failure:
        outcomes.append(f"the planning pass failed, so the contract stays as it was: {report.failure.message}")
    if wants_criteria and not report.failure:
        job, outcome = _with_criteria(job, run, report.message)
        outcomes.append(outcome)
    if wants_scope and not report.failure:
        job, outcome = _narrowed(job, run, report.message)
        outcomes.append(outcome)
    return job, one_line(shorten(Redactor.of(record).text("; ".join(outcomes)), 2000))


def make_for_own_job(record: Record, run: Run, job: Job, turn: Turn) -> Job:
    """For a run's supervisor. The new job replaces the frozen one before any work is done."""
    job, outcome = make(record, run, job, turn)
    record.job.write(job)
    run_dir.note_decision(record, run, outcome)
    run_dir.publish(record, run, job, turn)
    return job


def _with_criteria(job: Job, run: Run, message: str) -> tuple[Job, str]:
    answer = prompts.json_answer(message, _Criteria) or _Criteria([])
    proposed = list(dict.fromkeys(criterion.strip() for criterion in answer.criteria))
    quoted = quotations(proposed[:_MOST_CRITERIA], f"{job.task.title}\n{job.task.body}")
    source = job.story_path or "the prompt"
    outcome = f"the criteria were quoted from {source} by {run.provider}, so see that none is missing"
    if not quoted:
        outcome = f"the planning pass quoted no criterion from {source}"
    if dropped := [criterion for criterion in proposed if criterion not in quoted]:
        outcome += f"; dropped, as no quotation: {shorten(some(dropped), 300)}"
    return with_quoted(job, run, quoted, (*job.notes, outcome)), outcome


def with_quoted(job: Job, run: Run, criteria: list[str], notes: tuple[str, ...]) -> Job:
    workdir = run.checkout / run.workdir.relative_to(run.root)
    site = work_site.find_site(workdir, git_required=False, frozen=job.config)
    job = replace(job, options=replace(job.options, plan_criteria=False), notes=notes)
    return plan_job.with_criteria(job, site, run.story, criteria)


def quotations(proposed: list[str], task_text: str) -> list[str]:
    """Those that stand in the text, apart from markup and line breaks. One that leaves out a "not" is none."""
    whole = _plain(task_text)
    found = []
    for criterion in proposed:
        wanted = _plain(criterion).strip(" .。")
        says_something = len(wanted.split()) > 1 or (len(wanted) > 3 and not wanted.isascii())
        start = whole.find(wanted) if says_something else -1
        if start >= 0 and not re.search(_NEGATED, whole[max(start - 40, 0) : start]):
            found.append(criterion)
    return found


def _plain(text: str) -> str:
    lines = (unmarked(line.lstrip("#> \t")) for line in composed(plainly_typed(text)).splitlines())
    return " ".join(re.sub(r"[*_`]", "", " ".join(lines)).casefold().split())


def _narrowed(job: Job, run: Run, answer: str) -> tuple[Job, str]:
    base = os.path.relpath(run.workdir, run.root)
    proposal = prompts.json_answer(answer, _Paths) or _Paths([])
    kept = shared_patterns(job.scope.allowed, _anchored(proposal.allow, run, base))
    if not kept:
        return job, "the planning pass named no allowed path, so the scope stays as it was"
    outcome = f"the planning pass narrowed the scope to {some(_as_typed(kept, run), 20)}: {proposal.reason}"
    return _within_patterns(job, run, kept), outcome


def carried_over(old: Job, fresh: Job, run: Run) -> Job:
    """A job that was read again from its story keeps the narrowed scope, unless the story now allows other paths."""
    fresh = replace(fresh, notes=old.notes)
    if fresh.task.allowed != old.task.allowed or fresh.scope.allowed == old.scope.allowed:
        return fresh
    return _within_patterns(fresh, run, old.scope.allowed)


def _within_patterns(job: Job, run: Run, patterns: tuple[str, ...]) -> Job:
    listed = prompts.bullets(map(one_line, [*_as_typed(patterns, run), *job.config.scope.always]))
    addition = f"## Narrowed scope\n\nOf the allowed paths above, only these may change:\n\n{listed}\n"
    return replace(job, scope=replace(job.scope, allowed=patterns), brief=f"{job.brief.rstrip()}\n\n{addition}")


def _as_typed(patterns: tuple[str, ...], run: Run) -> list[str]:
    return [os.path.relpath(run.root / pattern.replace("\\", ""), run.workdir) for pattern in patterns]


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
