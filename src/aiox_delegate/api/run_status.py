"""Runs as flat facts, for the commands and the MCP server: one run's status, a list, and each provider's record."""

import shlex
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median
from typing import Any

from msgspec import Struct

from aiox_delegate.batch import batch_branch, candidates
from aiox_delegate.model.errors import InputError
from aiox_delegate.model.execution import Usage, total
from aiox_delegate.model.job import Launched
from aiox_delegate.model.run import Run
from aiox_delegate.providers import spending
from aiox_delegate.store.records import Record, Store
from aiox_delegate.store.secrets.redactor import Redactor
from aiox_delegate.system import files
from aiox_delegate.tree import observe

Facts = dict[str, Any]


def _usage(used: Usage, prefix: str = "") -> Facts:
    return {f"{prefix}{name}": getattr(used, name) for name in used.__struct_fields__}


def seconds(run: Run) -> float | None:
    ended = time.time_ns() if run.status == "running" else run.ended_ns
    return round((ended - run.created_ns) / 1e9, 1) if ended else None


def duration(span: float | None) -> str:
    span = span or 0
    for size, unit in ((86400, "d"), (3600, "h"), (60, "m")):
        if span >= size:
            return f"{span // size:.0f}{unit}"
    return f"{span // 1:.0f}s"


def of_run(run: Run) -> Facts:
    return {
        "status": run.status,
        "run_dir": run.run_dir,
        "exit_code": run.exit_code,
        "reason": run.reason,
        "failure": run.failure,
        "verdict": run.verdict,
        "decision": run.decision,
        "attempt": run.attempt,
        "workdir": run.workdir,
        "provider": run.provider,
        "enforced": run.enforced,
        "pid": run.pid,
        "seconds": seconds(run),
        **_usage(run.usage),
        "next_run": run.next,
        "saved": run.saved,
        "commit": run.commit,
    }


def status(record: Record, run: Run | None = None) -> Facts:
    """What `aiox-delegate status --json` prints. `run` is a later attempt that the caller has already loaded."""
    run = run or record.load()
    record = record.store.record(run.name)
    if run.status == "lost":
        observe.note_loss(record, run)
    facts = of_run(run)
    if failed := record.on_done_error.get():
        facts["on_done_error"] = failed
    if checking := record.checks_under_way():
        facts["checking"] = Redactor.of(record).within(checking)
    if run.is_best_of or run.rank:
        facts["candidates"] = candidates.candidate_facts(record)
    if run.is_batch:
        return facts | _of_batch(record, run)
    account = spending.Account(record)
    in_all = account.spent() if "candidates" in facts else account.spent_on_run()
    if run.previous or in_all != run.usage:
        facts |= _usage(in_all, "total_")
    if run.status == "running":
        facts |= _while_running(record, run)
    return facts


def _while_running(record: Record, run: Run) -> Facts:
    is_working = run.has_executor and not (record.end.exists() or record.paused.exists())
    return {
        "waiting_until": _time(spending.waiting_until(record)),
        "outside_scope": observe.outside_scope(record, run) if is_working else [],
    }


def _of_batch(record: Record, run: Run) -> Facts:
    tasks, waits = [], []
    for state in batch_branch.states(record):
        task: Facts = {"id": state.id, "status": state.status, "run_dir": None, "attempt": None, "reason": state.reason}
        if state.run:
            task |= {"run_dir": state.run.run_dir, "attempt": state.run.attempt}
        if state.run and state.status == "running":
            moment = spending.waiting_until(record.store.record(state.run.name))
            task["waiting_until"] = _time(moment)
            waits.append(moment)
        tasks.append(task)
    first_wait = min(filter(None, waits), default=None)
    return _usage(spending.spent(record)) | {"waiting_until": _time(first_wait), "tasks": tasks}


def _time(moment: float | None) -> str | None:
    return None if moment is None else files.at(moment)


def of_several(runs: Sequence[Run]) -> Facts:
    """Their `status` is `running` while one runs, else that of the first which did not complete."""
    statuses = [run.status for run in runs if run.status != "completed"]
    overall = "running" if "running" in statuses else next(iter(statuses), "completed")
    return {"status": overall, "runs": [status(Store.near(run.checkout).record(run.name), run) for run in runs]}


def of_launch(run: Run, argv: tuple[str, ...], status_word: str) -> Facts:
    """The seven facts of the Node tool, in its order."""
    return {
        "status": status_word,
        "run_dir": run.run_dir,
        "pid": run.pid,
        "log": run.log,
        "output": run.output,
        "prompt": run.run_dir / "prompt.md",
        "command": shlex.join(argv),
        "workdir": run.workdir,
    }


def of_plan(launched: "Launched") -> Facts:
    job = launched.job
    return of_launch(launched.run, launched.turn.argv, "dry-run") | {
        "enforced": launched.run.enforced,
        "criteria": [{"id": each.id, "text": each.text} for each in job.criteria],
        "allowed": job.task.allowed,
        "forbidden": job.task.forbidden,
        "checks": list(dict.fromkeys(check.command for check in job.checks)),
        "max_cost": job.caps.cost_usd,
        "max_tokens": job.caps.tokens,
        "deadline": _time(job.caps.ends_at),
        "setup": job.config.worktree.setup if job.options.worktree else (),
    }


def listing(store: Store, most: int | None = None) -> Facts:
    runs: list[Facts] = []
    damaged = []
    for run in store.newest_first():
        if most is not None and len(runs) >= most:
            break
        if isinstance(run, Run):
            created = {"age_seconds": int(time.time() - run.created_ns / 1e9), "diff": run.diff, "batch": run.batch}
            runs.append({"name": run.name, "slug": run.slug, "kind": run.kind, **of_run(run), **created})
        else:
            damaged.append(run.message)
    return {"runs": runs, "damaged": damaged}


class _Model(Struct):
    """The one field of a job that is needed here."""

    model: str | None = None


class _CountedFinding(Struct):
    doubt: bool = False


class _Findings(Struct):
    findings: list[_CountedFinding] = []


class _CountedAttempt(Struct, frozen=True):
    run: Run
    model: str | None
    doubts: int


def stats(folder: Path | None = None) -> Facts:
    """One entry for each provider, with the same figures for each of its models. Each attempt is a run."""
    damaged: list[str] = []
    by_provider: dict[str, list[_CountedAttempt]] = defaultdict(list)
    for attempt in _attempts(Store.near((folder or Path.cwd()).resolve()), damaged):
        by_provider[attempt.run.provider].append(attempt)
    providers = []
    for name, attempts in sorted(by_provider.items(), key=lambda entry: -len(entry[1])):
        providers.append({"provider": name, **_figures(attempts), "models": _by_model(attempts)})
    return {"providers": providers, "damaged": damaged}


def _attempts(store: Store, damaged: list[str]) -> Iterator[_CountedAttempt]:
    found = list(store.newest_first())
    damaged += [each.message for each in found if isinstance(each, InputError)]
    for run in found:
        if isinstance(run, InputError) or not run.has_executor:
            continue
        record = store.record(run.name)
        try:
            job = record.job.part(_Model) or _Model()
            review = record.review.part(_Findings) or _Findings()
        except InputError as error:
            damaged.append(error.message)
            continue
        yield _CountedAttempt(run, job.model, sum(finding.doubt for finding in review.findings))


def _by_model(attempts: Sequence[_CountedAttempt]) -> list[Facts]:
    groups: dict[str | None, list[_CountedAttempt]] = defaultdict(list)
    for attempt in attempts:
        groups[attempt.model].append(attempt)
    ordered = sorted(groups.items(), key=lambda entry: -len(entry[1]))
    return [{"model": model, **_figures(own)} for model, own in ordered]


def _figures(attempts: Sequence[_CountedAttempt]) -> Facts:
    runs = [attempt.run for attempt in attempts]
    decisions = [run.decision for run in runs]
    times = [seconds(run) or 0 for run in runs if run.ended_ns]
    used = total(run.usage for run in runs)
    return {
        "runs": len(runs),
        "accepted": decisions.count("accepted"),
        "rejected": decisions.count("rejected"),
        **_first_attempts(runs),
        "doubts": sum(attempt.doubts for attempt in attempts),
        **_usage(used),
        "seconds": round(sum(times), 1),
        "median_seconds": round(median(times), 1) if times else None,
    }


def _first_attempts(runs: Sequence[Run]) -> Facts:
    """A first attempt counts once its fate is known: it was decided, or it needed a further attempt."""
    decisions = [run.decision for run in runs if run.attempt == 1 and run.decision]
    accepted = decisions.count("accepted")
    rate = round(accepted / len(decisions), 2) if decisions else None
    return {"first_attempts": len(decisions), "accepted_first_attempt": accepted, "first_attempt_rate": rate}
