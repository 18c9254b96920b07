"""Runs as flat facts, which the commands and the MCP server both give out."""

import shlex
import time
from collections.abc import Sequence
from typing import Any

from aiox_delegate.batch import batch_branch, candidates
from aiox_delegate.model.execution import Usage
from aiox_delegate.model.job import Launched
from aiox_delegate.model.run import Run
from aiox_delegate.providers import spending
from aiox_delegate.store.records import Record, Store
from aiox_delegate.store.secrets.redactor import Redactor
from aiox_delegate.system import files
from aiox_delegate.tree import observe

Facts = dict[str, Any]


def usage_facts(used: Usage, prefix: str = "") -> Facts:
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
        **usage_facts(run.usage),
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
        facts |= usage_facts(in_all, "total_")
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
    return usage_facts(spending.spent(record)) | {"waiting_until": _time(first_wait), "tasks": tasks}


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
