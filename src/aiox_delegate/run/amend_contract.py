"""Changing a job between attempts. Each change is put into words, for the executor and for every later review."""

import os
import time
from collections.abc import Iterator, Sequence
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from aiox_delegate.model import caps, config, scope
from aiox_delegate.model.config import Amount, Config, Duration
from aiox_delegate.model.errors import InputError, choose_from
from aiox_delegate.model.job import Job, Options, with_no_worse
from aiox_delegate.model.task import Task
from aiox_delegate.project import commands
from aiox_delegate.run import contract
from aiox_delegate.run.contract import each_once, merged_task, requirements_of
from aiox_delegate.run.work_site import Site

T = TypeVar("T")


class Amendment(Struct, frozen=True, kw_only=True):
    """What `iterate` adds to a contract or takes from it, and the caps that it sets anew."""

    allow: Sequence[str] = ()
    forbid: Sequence[str] = ()
    criteria: Sequence[str] = ()
    checks: Sequence[str] = ()
    drop_checks: Sequence[str] = ()
    no_worse: Sequence[str] = ()
    max_cost: Amount | None = None
    max_tokens: Amount | None = None
    deadline: Duration | None = None


def amended(job: Job, wanted: Amendment, site: Site, config: Config, attempt: int) -> Job:
    """`config` is the configuration from now on, and `attempt` is the first that the changes hold for."""
    options = _options(job, wanted)
    task = _task(job, wanted, site)
    new = _with_requirements(replace(job, options=options, task=task, config=config), job, site)
    new = replace(
        new,
        scope=_scope(job, task, wanted, site),
        warnings=commands.renewed_warnings(job.warnings, new.checks, site.root),
        caps=caps.at_launch(config.external_executors, options, time.time()),
    )
    _require_effect(new, wanted, site)
    changes = [f"before attempt {attempt}, {change}" for change in _changes(job, new)]
    if not changes:
        return new
    return replace(new, amendments=(*job.amendments, *changes), brief=f"{job.brief}\n\n{in_words(changes)}")


def in_words(changes: Sequence[str]) -> str:
    listed = "".join(f"\n- {change}" for change in changes)
    return f"The caller has amended the contract. These changes override what it said before:\n{listed}"


def _options(job: Job, wanted: Amendment) -> Options:
    """The options keep every amendment, so that it outlasts a new reading of the story."""
    known = dict.fromkeys(check.command for check in job.checks)
    for command in wanted.drop_checks:
        if command not in known:
            hint = choose_from(command, known) if known else "leave --drop-check out"
            raise InputError(f"this run has no check `{command}`", hint)
    old = job.options
    still_dropped = [command for command in old.dropped_checks if command not in wanted.checks]
    return replace(
        old,
        allow=each_once(old.allow, wanted.allow),
        allowed_by_default=_without(old.allowed_by_default, wanted.allow),
        forbid=each_once(_without(old.forbid, wanted.allow), wanted.forbid),
        criteria=each_once(old.criteria, wanted.criteria),
        checks=each_once(old.checks, wanted.checks),
        no_worse=each_once(old.no_worse, wanted.no_worse),
        dropped_checks=each_once(still_dropped, wanted.drop_checks),
        max_cost=old.max_cost if wanted.max_cost is None else wanted.max_cost,
        max_tokens=old.max_tokens if wanted.max_tokens is None else wanted.max_tokens,
        deadline=old.deadline if wanted.deadline is None else wanted.deadline,
    )


def _task(job: Job, wanted: Amendment, site: Site) -> Task:
    """Allowing the very pattern that a `--forbid` named takes that back."""
    lifted = [pattern for pattern in job.options.forbid if pattern in wanted.allow]
    old = replace(job.task, forbidden=_without(job.task.forbidden, lifted))
    added = Options(
        allow=tuple(wanted.allow),
        forbid=tuple(wanted.forbid),
        criteria=tuple(wanted.criteria),
        checks=tuple(wanted.checks),
        inputs=job.options.inputs,
    )
    new = merged_task(added, site, None, old, "")
    return replace(
        old,
        allowed=new.allowed if wanted.allow else old.allowed,
        forbidden=new.forbidden if wanted.forbid else old.forbidden,
        criteria=new.criteria,
        checks=new.checks,
    )


def _with_requirements(new: Job, old: Job, site: Site) -> Job:
    """Only the difference is applied, since the files that list further checks may have been edited by the executor."""
    if (new.task, new.config.review, new.options) == (old.task, old.config.review, old.options):
        return new
    checks_before, _, items_before = requirements_of(old.task, _configured(site, old.config))
    checks_after, criteria, items_after = requirements_of(new.task, _configured(site, new.config))
    checks_before = tuple(check for check in checks_before if check.command not in old.options.dropped_checks)
    checks = _shifted([replace(check, no_worse=False) for check in old.checks], checks_before, checks_after)
    checks = with_no_worse(checks, new.options, new.config, new.project)
    return replace(
        new,
        criteria=criteria,
        checks=tuple(check for check in checks if check.command not in new.options.dropped_checks),
        extra_items=_shifted(old.extra_items, items_before, items_after),
    )


def _configured(site: Site, config: Config) -> Site:
    return replace(site, project=replace(site.project, config=config))


def _scope(job: Job, task: Task, wanted: Amendment, site: Site) -> scope.Scope:
    base, old = site.from_root(site.workdir), job.task
    forbidden_before = scope.anchor(old.forbidden, base, forbidding=True)
    forbidden_after = scope.anchor(task.forbidden, base, forbidding=True)
    lifted = _without(forbidden_before, (*forbidden_after, *map(scope.literal, job.guarded_files)))
    lifted = tuple(pattern for pattern in lifted if not pattern.endswith(scope.STANDING))
    named = scope.anchor(contract.as_meant(wanted.allow, site), base)
    return replace(
        job.scope,
        explicit=None if job.scope.explicit is None else each_once(job.scope.explicit, named),
        allowed=each_once(job.scope.allowed, scope.anchor(_without(task.allowed, old.allowed), base)),
        forbidden=each_once(_without(job.scope.forbidden, lifted), forbidden_after),
    )


def _require_effect(job: Job, wanted: Amendment, site: Site) -> None:
    for written in wanted.allow:
        entry = os.path.relpath(written, site.workdir) if written.startswith(f"{site.root}/") else written
        patterns = scope.anchor([entry], site.from_root(site.workdir))
        if patterns and all(scope.is_covered(pattern, job.scope.forbids) for pattern in patterns):
            hint = "forbidden wins: take it off the story's Forbidden list, or repeat your --forbid pattern in --allow"
            raise InputError(f"--allow {written} would allow nothing, since the contract forbids it", hint)


def _changes(old: Job, new: Job) -> Iterator[str]:
    now_explicit = _without(old.options.allowed_by_default, new.options.allowed_by_default)
    for pattern in (*_without(new.task.allowed, old.task.allowed), *now_explicit):
        yield f"{pattern} was allowed"
    for pattern in _without(old.task.forbidden, new.task.forbidden):
        yield f"{pattern} was taken off the forbidden list"
    for pattern in _without(new.task.forbidden, old.task.forbidden):
        yield f"{pattern} was forbidden"
    for criterion in _without(new.task.criteria, old.task.criteria):
        yield f"the criterion {criterion.id} was added: {criterion.text}"
    before, after = (each_once(check.command for check in job.checks) for job in (old, new))
    for command in _without(before, after):
        yield f"the check `{command}` was dropped"
    for command in _without(after, before):
        yield f"the check `{command}` was added"
    for command in _without(new.options.no_worse, old.options.no_worse):
        yield f"the check `{command}` is held only to no new failure"
    yield from config.changed_grants(old.config.review, new.config.review)


def _without(entries: Sequence[T], unwanted: Sequence[T]) -> tuple[T, ...]:
    return tuple(entry for entry in entries if entry not in unwanted)


def _shifted(frozen: Sequence[T], before: Sequence[T], after: Sequence[T]) -> tuple[T, ...]:
    """`frozen`, changed as `before` changed to become `after`. The order is that of `after`."""
    kept = _without(frozen, _without(before, after))
    wanted = [entry for entry in after if entry in kept or entry not in before]
    return (*wanted, *_without(kept, wanted))
