"""The MCP server's tools. They call the same API as the commands, with bounded waits and short results."""

import time
from pathlib import Path
from typing import Any, Literal

import aiox_delegate as api
from aiox_delegate.api import run_status
from aiox_delegate.cli import mcp_server, review_output
from aiox_delegate.cli.mcp_server import ENDS_WORK, READS, RUNS_WORK, server
from aiox_delegate.model.text import printable, shorten
from aiox_delegate.verdict.reports import short_report

__all__ = ["server"]

MOST_CHARACTERS = 20_000
_MOST_TASKS = 50
_WAIT_SLICE = 0.5  # A wait looks this often whether it is still wanted.


def _path(text: str | None) -> Path | None:
    return Path(text) if text else None


def _status(run: api.Run) -> run_status.Facts:
    known = run_status.status(api.find(run), run)
    tasks = known.get("tasks", ())
    if len(tasks) > _MOST_TASKS:
        unfinished = sorted(tasks, key=lambda task: ("blocked", "running", task["status"]).index(task["status"]))
        known |= {"tasks": unfinished[:_MOST_TASKS], "tasks_in_all": len(tasks)}
    return known | {"reason": run.reason and shorten(run.reason, 2000)}


def _started(launched: api.Launched) -> run_status.Facts:
    _undo_if_called_off(launched.run)
    news = {"warnings": launched.warnings or None, "kept": launched.kept}
    return {"status": "started", "run_dir": launched.run.run_dir} | news


def _undo_if_called_off(run: api.Run) -> None:
    """A client that has cancelled its call never learns of the run, which would spend on unwatched."""
    if mcp_server.is_called_off():
        api.cancel(api.find(run))


def _reviewed(reviewed: api.Reviewed) -> run_status.Facts:
    return short_report.short(reviewed.run, reviewed.review, reviewed.next)


@server.offer(RUNS_WORK)
def delegate(
    prompt: str | None = None,
    story: str | None = None,
    story_id: str | None = None,
    slug: str | None = None,
    provider: str | None = None,
    criteria: list[str] | None = None,
    allow: list[str] | None = None,
    forbid: list[str] | None = None,
    non_goals: list[str] | None = None,
    checks: list[str] | None = None,
    workdir: str | None = None,
    model: str | None = None,
    sandbox: Literal["read-only", "workspace-write", "full-auto"] | None = None,
    worktree: bool = False,
    allow_dirty: bool = False,
    attempts: int | None = None,
    timeout: str | None = None,
    effort: str | None = None,
    max_cost: float | str | None = None,
    max_tokens: int | str | None = None,
    deadline: str | None = None,
    plan_scope: bool = False,
    plan_criteria: bool = False,
    best_of: int | str | None = None,
) -> dict[str, Any]:
    """Start another agent on a story file or a prompt, then call `wait`.

    It needs criteria and allowed paths ("src/**"), from the story or from you. `checks` are commands that must pass.
    Edit no file until it ends, unless `worktree` is set. `attempts` retries a failed review. `best_of`: 3 or
    "codex,claude". `max_cost` is in USD. `deadline`: "8h" or "07:30".
    """
    options = api.Options(
        prompt=prompt,
        story=_path(story),
        story_id=story_id,
        slug=slug or (None if story or story_id else "task"),
        provider=provider,
        criteria=tuple(criteria or ()),
        allow=tuple(allow or ()),
        forbid=tuple(forbid or ()),
        non_goals=tuple(non_goals or ()),
        checks=tuple(checks or ()),
        workdir=_path(workdir),
        model=model,
        sandbox=sandbox,
        worktree=worktree,
        allow_dirty=allow_dirty,
        attempts=attempts,
        timeout=timeout,
        effort=effort,
        max_cost=max_cost,
        max_tokens=max_tokens,
        deadline=deadline,
        plan_scope=plan_scope,
        plan_criteria=plan_criteria,
        best_of=best_of,
    )
    return _started(api.delegate(options))


@server.offer(READS)
def status(run: str = "last") -> dict[str, Any]:
    """A run's status, cost and running checks."""
    return _status(api.find(run).load())


@server.offer(READS)
def wait(run: str | list[str] = "last", timeout: float | None = None) -> dict[str, Any]:
    """Wait for a run, or the first of several, to end, and get its review. Repeat while it is `running`.

    Leave `timeout` (seconds) out to wait as long as possible. Read the doubts first, then `diff`.
    """
    references = [run] if isinstance(run, str) else run
    records = [api.find(each) for each in references]
    deadline = time.monotonic() + server.patience(timeout)
    while True:
        left = deadline - time.monotonic()
        current = api.wait_any(records, min(left, _WAIT_SLICE))
        if current.status != "running" or left <= _WAIT_SLICE or mcp_server.is_called_off():
            return _status(current) | review_output.at_the_end(current)
        mcp_server.show_progress(f"{current.name}: attempt {current.attempt} is running")


@server.offer(READS)
def logs(run: str = "last", lines: int = 30) -> dict[str, Any]:
    """The executor's last actions."""
    return {"log": "\n".join(api.logs(api.find(run), max(1, lines)))[-MOST_CHARACTERS:]}


@server.offer(RUNS_WORK)
def review(run: str = "last", judge: str | None = None, rerun: bool = False) -> dict[str, Any]:
    """Review again, as after an edit of yours. `judge` (PROVIDER[:MODEL]) asks a second agent. `rerun` repeats the
    checks.
    """
    record = api.find(run)
    with mcp_server.stoppable(record.stored().token):
        return _reviewed(api.review(record, judge=judge, rerun=rerun))


@server.offer(READS)
def diff(run: str = "last", path: str | None = None, since: int | None = None, offset: int = 0) -> dict[str, Any]:
    """The change as a patch. `since`: only what is new after that attempt. Pass `next_offset` as `offset`."""
    page, position = "", 0
    for _, text in api.diff(api.find(run), [path] if path else (), since=since):
        page += text[max(0, offset - position) :]
        position += len(text)
        if len(page) > MOST_CHARACTERS:
            return {"diff": printable(page[:MOST_CHARACTERS]), "next_offset": offset + MOST_CHARACTERS}
    return {"diff": printable(page)}


@server.offer(RUNS_WORK)
def review_branch(base: str, story: str | None = None, judge: str | None = None) -> dict[str, Any]:
    """Review what the current branch would merge into `base`."""
    return _reviewed(api.review_branch(base, api.Options(story=_path(story)), judge=judge))


@server.offer(RUNS_WORK)
def pull_request_body(run: str = "last") -> dict[str, Any]:
    """The review as markdown."""
    record = api.find(run)
    return {"markdown": api.as_markdown(record, api.review(record))}


@server.offer(READS)
def stats() -> dict[str, Any]:
    """Compare providers and models."""
    return api.stats()


@server.offer(RUNS_WORK)
def iterate(
    run: str = "last",
    feedback: str = "",
    provider: str | None = None,
    attempts: int | None = None,
    from_attempt: int | None = None,
    now: bool = False,
    only: list[str] | None = None,
    allow: list[str] | None = None,
    forbid: list[str] | None = None,
    criteria: list[str] | None = None,
    checks: list[str] | None = None,
    drop_checks: list[str] | None = None,
    no_worse: list[str] | None = None,
    model: str | None = None,
    effort: str | None = None,
    max_cost: float | str | None = None,
    max_tokens: int | str | None = None,
    deadline: str | None = None,
) -> dict[str, Any]:
    """Start a further attempt with the findings and your `feedback`, then call `wait`.

    `now` interrupts a running one. `from_attempt` first goes back to that attempt. The lists amend the task. In a
    batch, `only` names the tasks to redo.
    """
    amend = api.Amendment(
        allow=allow or (),
        forbid=forbid or (),
        criteria=criteria or (),
        checks=checks or (),
        drop_checks=drop_checks or (),
        no_worse=no_worse or (),
        max_cost=max_cost,
        max_tokens=max_tokens,
        deadline=deadline,
    )
    launched = api.iterate(
        api.find(run),
        feedback,
        amend=amend,
        now=now,
        only=only or (),
        provider=provider,
        model=model,
        effort=effort,
        attempts=attempts,
        from_attempt=from_attempt,
    )
    return _started(launched)


@server.offer(ENDS_WORK)
def accept(
    run: str,
    attest: list[str] | None = None,
    waive: list[str] | None = None,
    reason: str | None = None,
    without: list[str] | None = None,
    commit: bool = False,
    message: str | None = None,
) -> dict[str, Any]:
    """Land the change and update its story.

    `attest` is your word that you verified these ids of `to_settle` in the diff; "all" covers no doubt. `waive`
    overrides a failure and needs a `reason`: only if the user asks. `without` leaves out tasks of a batch.
    """
    ruling = api.Ruling(attest=attest or (), waive=waive or (), reason=reason, without=without or ())
    return _reviewed(api.accept(api.find(run), ruling, make_commit=commit, message=message))


@server.offer(ENDS_WORK)
def reject(run: str) -> dict[str, Any]:
    """Undo the executor's change. A git ref keeps it."""
    return _reviewed(api.reject(api.find(run)))


@server.offer(ENDS_WORK)
def restore(run: str, paths: list[str] | None = None, dry_run: bool = False, undo: bool = False) -> dict[str, Any]:
    """Put back what a reject, iterate or accept overwrote."""
    done = api.restore(api.find(run), paths or (), dry_run=dry_run, undo=undo)
    return {
        "restored": done.restored[:_MOST_TASKS],
        "count": len(done.restored),
        "kept": done.kept,
        "notes": done.notes,
    }


@server.offer(ENDS_WORK)
def cancel(run: str) -> dict[str, Any]:
    """End a run and keep its work."""
    return _status(api.cancel(api.find(run)))


@server.offer(RUNS_WORK)
def batch(
    files: list[str],
    jobs: int | None = None,
    provider: str | None = None,
    attempts: int | None = None,
    allow: list[str] | None = None,
    workdir: str | None = None,
    dry_run: bool = False,
    model: str | None = None,
    effort: str | None = None,
    max_cost: float | str | None = None,
    max_tokens: int | str | None = None,
    deadline: str | None = None,
    plan_scope: bool = False,
    plan_criteria: bool = False,
    temporal: str | None = None,
    remote: str | None = None,
) -> dict[str, Any]:
    """Run the tasks in these files or folders side by side, then wait and decide as for one run.

    `temporal` (HOST:PORT) and `remote` send them to workers.
    """
    options = api.Options(
        provider=provider,
        attempts=attempts,
        allow=tuple(allow or ()),
        workdir=_path(workdir),
        model=model,
        effort=effort,
        max_cost=max_cost,
        max_tokens=max_tokens,
        deadline=deadline,
        plan_scope=plan_scope,
        plan_criteria=plan_criteria,
        temporal=temporal,
        remote=remote,
    )
    planned = api.plan_batch([Path(file) for file in files], options, jobs and max(1, jobs))
    if dry_run:
        return {"status": "dry-run", "waves": [wave[:_MOST_TASKS] for wave in planned.waves[:_MOST_TASKS]]}
    started = api.start_batch(planned)
    _undo_if_called_off(started)
    return _status(started)
