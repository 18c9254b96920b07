"""Runs as flat facts, which the commands and the MCP server both give out."""

import time
from typing import TYPE_CHECKING, Any

from aiox_delegate.model.execution import Usage, total
from aiox_delegate.model.run import Run
from aiox_delegate.store.records import Record, Store

if TYPE_CHECKING:
    from aiox_delegate.attempt.reserve_run import Launched
    from aiox_delegate.batch.plan_batch import BatchPlan

Facts = dict[str, Any]


def usage(used: Usage, prefix: str = "") -> Facts:
    return {f"{prefix}{name}": getattr(used, name) for name in used.__struct_fields__}


def seconds(run: Run) -> float | None:
    ended = time.time_ns() if run.status == "running" else run.ended_ns
    return round((ended - run.created_ns) / 1e9, 1) if ended else None


def duration(span: float | None) -> str:
    size, unit = next((unit for unit in ((86400, "d"), (3600, "h"), (60, "m")) if (span or 0) >= unit[0]), (1, "s"))
    return f"{(span or 0) // size:.0f}{unit}"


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
        **usage(run.usage),
        "next_run": run.next,
        "saved": run.saved,
        "commit": run.commit,
    }


def status(record: Record, run: Run | None = None) -> Facts:
    run = run or record.load()
    facts = of_run(run)
    if run.previous:
        facts |= usage(total([each.stored().usage for each in record.store.record(run.name).attempts()]), "total_")
    if run.kind == "best-of" or run.rank:
        from aiox_delegate.batch import candidates  # Start-up: most runs have no rivals.

        facts["candidates"] = candidates.facts(record.store.record(run.name))
    if run.kind == "batch":
        from aiox_delegate.merging import batch_branch

        facts["tasks"] = [
            {
                "id": state.id,
                "status": state.status,
                "run_dir": state.run and state.run.run_dir,
                "attempt": state.run and state.run.attempt,
                "reason": state.reason,
            }
            for state in batch_branch.states(record)
        ]
    return facts


def of_launch(run: Run, argv: tuple[str, ...], status_word: str) -> Facts:
    """The seven facts of the Node tool, in its order."""
    import shlex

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
        "setup": job.config.worktree.setup if job.options.worktree else (),
    }


def of_batch_plan(planned: "BatchPlan") -> Facts:
    aside = planned.batch.set_aside
    return {
        "status": "dry-run",
        "waves": planned.waves,
        "locks": [{"path": path, "tasks": tasks} for path, tasks in planned.locks.items()],
        "tasks": [
            {"id": name, "status": aside[name][0] if name in aside else "pending", "run_dir": None}
            for name in planned.batch.order
        ],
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
