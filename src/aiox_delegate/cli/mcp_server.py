"""How the MCP server runs a tool: strict arguments, a bounded wait, progress and cancellation."""

import asyncio
import functools
import json
import math
import os
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar, copy_context
from pathlib import Path
from typing import Any, ParamSpec

import msgspec
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import CallToolResult, InputRequiredResult, Tool, ToolAnnotations

from aiox_delegate.api.run_status import Facts
from aiox_delegate.cli import output
from aiox_delegate.model.errors import AioxError, InputError, StillRunningError, choose_from
from aiox_delegate.run import follow_run
from aiox_delegate.store.records import Record
from aiox_delegate.store.secrets.redactor import Redactor
from aiox_delegate.system.git.runner import Git
from aiox_delegate.system.processes import Cancelled, Supervision
from aiox_delegate.tree import working_state

P = ParamSpec("P")
_USUAL_CLIENT_TIMEOUT = 60.0
_PROGRESS_SECONDS = 2.0
_DEEDS = ("delegate", "batch", "iterate", "accept", "reject", "restore", "cancel")

# Clients decide by these whether to ask their user. `codex exec` cannot ask, and cancels a call that is not read-only.
# A hint that is left out has the protocol's default: not read-only, destructive, and open to the world.
READS = ToolAnnotations(read_only_hint=True, open_world_hint=False)
RUNS_WORK = ToolAnnotations(destructive_hint=False)
ENDS_WORK = ToolAnnotations(open_world_hint=False)


class _ToolWork:
    """One tool call's work, in a thread of its own."""

    def __init__(self, doing: str) -> None:
        self.doing = doing
        self.started = time.monotonic()
        self.called_off = threading.Event()
        self.token: str | None = None  # The token of the run whose checks and judge stop if the call is cancelled.
        self.future: Future[Facts] = Future()
        self.is_left = False  # It has outlasted its call, and waits to be picked up.
        self.left_state: object = None

    def call_off(self) -> None:
        self.called_off.set()
        if token := self.token:
            Supervision.called_off.add(token)
            self.future.add_done_callback(lambda _: Supervision.called_off.discard(token))


_request: ContextVar[Context[Any, Any] | None] = ContextVar("request")
_work: ContextVar[_ToolWork] = ContextVar("work")


def is_called_off() -> bool:
    return _work.get().called_off.is_set()


def show_progress(doing: str) -> None:
    _work.get().doing = doing


@contextmanager
def stoppable(token: str) -> Iterator[None]:
    """Within this, a cancellation ends the commands that run for the run with this token."""
    _work.get().token = token
    try:
        yield
    except Cancelled:
        raise ToolError("the call was cancelled") from None


class _Server(MCPServer):
    def __init__(self, name: str, instructions: str) -> None:
        super().__init__(name, instructions=instructions)
        self._pool = ThreadPoolExecutor(max_workers=32)
        self._under_way: dict[str, _ToolWork] = {}
        self.client_timeout: float | None = None  # How long the client waits for an answer, if we were told.

    def patience(self, asked: float | None = None) -> float:
        """How long a call may take. If we were not told the client's limit, a call that asks for longer knows it."""
        limit = self.client_timeout or _USUAL_CLIENT_TIMEOUT
        longest = limit - min(10, limit / 6)
        if asked is None:
            return longest
        return min(asked, longest) if self.client_timeout else asked

    def offer(self, annotations: ToolAnnotations) -> Callable[[Callable[P, Facts]], Callable[P, Facts]]:
        """Makes a function a tool."""

        def register(function: Callable[P, Facts]) -> Callable[P, Facts]:
            @functools.wraps(function)
            async def tool(*arguments: P.args, **named: P.kwargs) -> str:
                try:
                    return _as_json(await self._bounded(functools.partial(function, *arguments, **named)))
                except AioxError as error:
                    raise _tool_error(error) from error
                except OSError as error:
                    raise ToolError(Redactor.here().text(str(error))) from error

            # A structured result would be sent twice, once as text.
            description = " ".join((function.__doc__ or "").split())
            self.add_tool(tool, description=description, annotations=annotations, structured_output=False)
            return function

        return register

    async def list_tools(self) -> list[Tool]:
        tools = await super().list_tools()
        for tool in tools:
            tool.input_schema = _lean(tool.input_schema)
        return tools

    async def call_tool(
        self, name: str, arguments: dict[str, Any], context: Context[Any, Any] | None = None
    ) -> CallToolResult | InputRequiredResult:
        """The SDK would drop an unknown argument, and with a misspelt `forbid` a part of the contract."""
        schemas = {tool.name: tool.input_schema["properties"] for tool in await self.list_tools()}
        for argument in arguments:
            if name in schemas and argument not in schemas[name]:
                hint = choose_from(argument, schemas[name])
                raise _tool_error(InputError(f"{name} has no argument {argument}", hint))
        _request.set(context)
        return await super().call_tool(name, arguments, context)

    async def _bounded(self, call: "functools.partial[Facts]") -> Facts:
        """Work that outlasts the bound goes on, and the same call picks its result up."""
        key = repr((call.func.__name__, call.args, call.keywords, await asyncio.to_thread(_first_attempts, call)))
        work = self._under_way.pop(key, None)
        if work is None or await asyncio.to_thread(_is_outdated, work, call):
            work = self._start(call)
        deadline = math.inf if call.func.__name__ == "wait" else time.monotonic() + self.patience()
        result = asyncio.wrap_future(work.future)
        try:
            while not result.done() and time.monotonic() < deadline:
                await asyncio.wait([result], timeout=min(_PROGRESS_SECONDS, deadline - time.monotonic()))
                request = _request.get()
                if request and not result.done():
                    await request.report_progress(round(time.monotonic() - work.started, 1), message=work.doing)
        except asyncio.CancelledError:
            work.call_off()
            raise
        if not result.done():
            work.is_left = True
            self._under_way[key] = work
            raise StillRunningError("the command is still under way", "make the same call again to get its result")
        return result.result()

    def _start(self, call: "functools.partial[Facts]") -> _ToolWork:
        work = _ToolWork(f"{call.func.__name__} is under way")
        _work.set(work)
        work.future = self._pool.submit(copy_context().run, _carry_out, work, call)
        return work


def _carry_out(work: _ToolWork, call: "functools.partial[Facts]") -> Facts:
    try:
        return call()
    finally:
        if work.is_left:
            work.left_state = _state(call)


def _is_outdated(work: _ToolWork, call: "functools.partial[Facts]") -> bool:
    """A verdict that has lain waiting holds only if nothing has changed since. A deed is never done twice."""
    return work.future.done() and call.func.__name__ not in _DEEDS and work.left_state != _state(call)


def _records(call: "functools.partial[Facts]") -> list[Record]:
    """The runs that the call names at this moment, since `last` and a slug move on to newer ones."""
    named = call.keywords.get("run", [])
    return [follow_run.find(each) for each in ([named] if isinstance(named, str) else named)]


def _first_attempts(call: "functools.partial[Facts]") -> list[str]:
    return [record.attempts()[0].name for record in _records(call)]


def _state(call: "functools.partial[Facts]") -> object:
    """Changes with the runs that the call names, with their files, and with the commit that it takes as a base."""
    with suppress(AioxError, OSError):
        runs = [record.load() for record in _records(call)]
        gits = [Git.discover(root) for root in [run.root for run in runs] or [Path.cwd()]]
        base = gits[0].resolve(call.keywords.get("base", "HEAD"))
        return runs, base, [working_state.stamp(git, lambda _: False) for git in gits]
    return object()  # This equals no other state.


def _tool_error(error: AioxError) -> ToolError:
    said = f"{error.message}. Hint: {error.hint} (exit code {output.exit_code(error)})"
    return ToolError(Redactor.here().text(said))


def _lean(schema: dict[str, Any]) -> dict[str, Any]:
    """A client sends the schemas with every request to its model, so titles and empty defaults are left out."""
    lean = {key: value for key, value in schema.items() if key != "title" and (key != "default" or value)}
    if "properties" in schema:
        lean["properties"] = {name: _lean(each) for name, each in schema["properties"].items()}
    kinds = [kind for kind in lean.pop("anyOf", ()) if kind != {"type": "null"}]
    if len(kinds) > 1:
        return lean | {"anyOf": kinds}
    return lean | kinds[0] if kinds else lean


def _as_json(facts: Facts) -> str:
    """With no half of a surrogate pair, and no key that has no value."""
    if facts.get("warnings"):
        facts = facts | {"warnings": Redactor.here().within(facts["warnings"])}
    known = msgspec.to_builtins({key: value for key, value in facts.items() if value is not None}, enc_hook=os.fspath)
    return json.dumps(known, ensure_ascii=False, separators=(",", ":")).encode(errors="replace").decode()


server = _Server(
    "aiox-delegate",
    "Hand a coding task to another agent, whose word proves nothing: delegate, wait, diff, then accept, iterate or "
    "reject. `run` is a run_dir, a slug or `last`. Where a result names a command, call the tool of that name.",
)
