"""The MCP server. It calls the same API as the commands, with bounded waits and short results."""

import functools
import json
import os
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, Literal, ParamSpec

import msgspec
from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError

import aiox_delegate as api
from aiox_delegate.api import run_status
from aiox_delegate.cli import exit_codes
from aiox_delegate.model.errors import AioxError, InputError, StillRunningError
from aiox_delegate.model.text import printable, shorten
from aiox_delegate.reports import short_report

P = ParamSpec("P")
LONGEST_WAIT = 50.0  # Clients commonly give up on a call after a minute.
MOST_CHARACTERS = 20_000
_MOST_TASKS = 50

server = MCPServer(
    "aiox-delegate",
    instructions="Hand a coding task to another agent: delegate, wait, review, read the diff, then accept, iterate or "
    "reject. `run` is a run directory, its name, a slug or `last`. The executor's own word proves nothing.",
)
_pool = ThreadPoolExecutor()
_under_way: dict[str, "Future[run_status.Facts]"] = {}


def tool(function: Callable[P, run_status.Facts]) -> Callable[P, run_status.Facts]:
    """Work that outlasts the bound goes on, and the same call picks its result up."""

    @functools.wraps(function)
    def bounded(*arguments: P.args, **named: P.kwargs) -> run_status.Facts:
        key = repr((function.__name__, arguments, named))
        future = _under_way.pop(key, None) or _pool.submit(function, *arguments, **named)
        try:
            try:
                answer = future.result(LONGEST_WAIT + 5)
            except TimeoutError:
                _under_way[key] = future
                raise StillRunningError("this is still under way", "make the same call again") from None
        except AioxError as error:
            raise ToolError(f"{error.message}. Hint: {error.hint} (exit code {exit_codes.exit_code(error)})") from error
        except OSError as error:
            raise ToolError(str(error)) from error
        plain = json.dumps(msgspec.to_builtins(answer, enc_hook=os.fspath), ensure_ascii=False)
        known = json.loads(plain.encode(errors="replace"))
        return {key: value for key, value in known.items() if value is not None}

    server.add_tool(bounded)
    return function


def _path(text: str | None) -> Path | None:
    return Path(text) if text else None


def _status(run: api.Run) -> run_status.Facts:
    known = run_status.status(api.find(run), run)
    if len(tasks := known.get("tasks", ())) > _MOST_TASKS:
        unfinished = sorted(tasks, key=lambda task: ("blocked", "running", task["status"]).index(task["status"]))
        known |= {"tasks": unfinished[:_MOST_TASKS], "tasks_in_all": len(tasks)}
    return known | {"reason": run.reason and shorten(run.reason, 2000)}


def _started(launched: api.Launched) -> run_status.Facts:
    return {"status": "started", "run_dir": launched.run.run_dir, "warnings": launched.warnings or None}


def _reviewed(reviewed: api.Reviewed) -> run_status.Facts:
    return short_report.short(reviewed.run, reviewed.review, reviewed.next)


@tool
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
) -> dict[str, Any]:
    """Start a run on a story file or a prompt, and return at once. It needs criteria and allowed paths (globs)."""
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
    )
    return _started(api.delegate(options))


@tool
def status(run: str = "last") -> dict[str, Any]:
    """How a run or a batch stands."""
    return _status(api.find(run).load())


@tool
def wait(run: str = "last", timeout: float = 30) -> dict[str, Any]:
    """Wait up to `timeout` seconds (50 at most) for a run to end. While the status is `running`, call it again."""
    return _status(api.wait(api.find(run), min(timeout, LONGEST_WAIT)))


@tool
def logs(run: str = "last", lines: int = 30) -> dict[str, Any]:
    """The last lines of what the executor did."""
    return {"log": "\n".join(api.logs(api.find(run), max(1, lines)))[-MOST_CHARACTERS:]}


@tool
def review(run: str = "last", judge: str | None = None, rerun: bool = False) -> dict[str, Any]:
    """The verdict (pass, fail or needs-review), the findings, and what is left for you to judge."""
    return _reviewed(api.review(api.find(run), judge=judge, rerun=rerun))


@tool
def diff(run: str = "last", path: str | None = None, offset: int = 0) -> dict[str, Any]:
    """The reviewed change as a patch, of all files or those under `path`. Follow `next_offset` to read it all."""
    page, position = "", 0
    for name, text in api.diff(api.find(run)):
        if path is None or f"{name}/".startswith(f"{path.rstrip('/')}/"):
            page += text[max(0, offset - position) :]
            position += len(text)
            if len(page) > MOST_CHARACTERS:
                return {"diff": printable(page[:MOST_CHARACTERS]), "next_offset": offset + MOST_CHARACTERS}
    if path and not position:
        raise InputError(f"{path} is not part of the change", "leave `path` out to read all of it")
    return {"diff": printable(page)}


@tool
def iterate(
    run: str = "last",
    feedback: str = "",
    provider: str | None = None,
    attempts: int | None = None,
    from_attempt: int | None = None,
) -> dict[str, Any]:
    """Start a further attempt with the findings and your feedback. It also continues a blocked run."""
    return _started(
        api.iterate(api.find(run), feedback, provider=provider, attempts=attempts, from_attempt=from_attempt)
    )


@tool
def accept(
    run: str,
    attest: list[str] | None = None,
    waive: list[str] | None = None,
    reason: str | None = None,
    commit: bool = False,
) -> dict[str, Any]:
    """Land the change. `attest` (ids, or "all") records that you read the diff and settle what is open."""
    ruling = api.Ruling(attest=attest or (), waive=waive or (), reason=reason)
    return _reviewed(api.accept(api.find(run), ruling, make_commit=commit))


@tool
def reject(run: str) -> dict[str, Any]:
    """Undo the executor's change and nothing else. `saved` is a git ref that keeps it."""
    return _reviewed(api.reject(api.find(run)))


@tool
def cancel(run: str) -> dict[str, Any]:
    """End a run and all that it started. Its work so far is kept."""
    return _status(api.cancel(api.find(run)))


@tool
def batch(
    files: list[str],
    jobs: int = 4,
    provider: str | None = None,
    attempts: int | None = None,
    allow: list[str] | None = None,
    workdir: str | None = None,
    dry_run: bool = False,
) -> dict[str, Any]:
    """Start, or continue, the tasks in these files or folders, in parallel worktrees. Review and accept it as a run."""
    options = api.Options(provider=provider, attempts=attempts, allow=tuple(allow or ()), workdir=_path(workdir))
    planned = api.plan_batch([Path(file) for file in files], options, max(1, jobs))
    if dry_run:
        return {"status": "dry-run", "waves": [wave[:_MOST_TASKS] for wave in planned.waves[:_MOST_TASKS]]}
    return _status(api.start_batch(planned))
