"""opencode. It runs as an agent of ours, since an agent's permissions outrank all that the user has set."""

import re
import time
from pathlib import Path
from typing import Any

from msgspec import DecodeError, json

from aiox_delegate.model.errors import InputError
from aiox_delegate.model.execution import Failure, Invocation, Report, Request, Usage, total
from aiox_delegate.providers.base import EFFORTS, Provider, State, as_json, granted, held, home, option
from aiox_delegate.providers.transcript import Transcript, action, counted, exited

_AGENT = "aiox-delegate"
_CONFIG = "OPENCODE_CONFIG_CONTENT"
# `*_*` is every MCP tool and `external_directory`. A subagent would have permissions of its own.
_NO_SHELL = dict.fromkeys(("*_*", "bash", "task", "webfetch"), "deny")
_DENIED = {
    "read-only": {**_NO_SHELL, "edit": "deny"},
    "workspace-write": {**_NO_SHELL, "edit": dict.fromkeys((".git", ".git/*", "*/.git/*"), "deny")},
}
_REFUSALS = ("The user has specified a rule", "The user rejected permission")
_PROJECT_CONFIGS = (".opencode/opencode.json", ".opencode/opencode.jsonc", "opencode.json", "opencode.jsonc")
_IGNORED = "node_modules\npackage.json\npackage-lock.json\nbun.lock\n.gitignore\n"
_STREAM_ERROR = r'message="stream error".* small=false .* error\.error="((?:[^"\\]|\\.)*)'
_LONGEST_RETRY_SECONDS = 90  # opencode's own pauses between tries are shorter.
_STATE = {"XDG_DATA_HOME": ".local/share", "XDG_STATE_HOME": ".local/state", "XDG_CACHE_HOME": ".cache"}


class OpencodeTranscript(Transcript):
    watched_prefix = b"timestamp="
    _stopped = False
    _silence: Failure | None = None

    def complaint(self, line: str) -> None:
        """opencode prints no event while it waits to retry, which may be for hours. Only its log tells."""
        if found := re.search(_STREAM_ERROR, line):
            problem = self.retry(found[1].removeprefix("AI_APICallError: "))
            self.hopeless = problem.kind == "quota"
            self.hopeless_at = time.monotonic() + _LONGEST_RETRY_SECONDS
            if problem.kind == "other":  # Should the silence last, the server has asked for a long wait.
                self._silence = Failure("rate-limit", problem.message)

    def event(self, event: dict[str, Any]) -> str | None:
        self.hopeless, self.hopeless_at, self._silence = False, None, None
        if isinstance(event.get("sessionID"), str):
            self.session = event["sessionID"]
        part = event.get("part") or {}
        match event["type"], part:
            case "text", {"text": str(text)}:
                return self.say(text)
            case "tool_use", {"tool": "invalid", "state": {"input": {"tool": tool, "error": str(error)}}}:
                return self.deny(str(tool)) if "unavailable tool" in error else f"error: {tool}"
            case "tool_use", {"tool": tool, "state": dict(state)}:
                return self._tool_use(tool, state)
            case "step_finish", {"reason": reason, "tokens": dict(tokens)}:
                self._stopped = reason == "stop"
                self._count(tokens, part.get("cost"))
            case "error", _:
                return self._error(event["error"])
        return None

    def _tool_use(self, tool: str, state: dict[str, Any]) -> str | None:
        call = self.calls(None, action(tool, state.get("input")))
        reason = state.get("error")
        if reason:
            return self.tool_failed(None, reason, denied=reason.startswith(_REFUSALS))
        metadata = state.get("metadata") or {}
        ending = exited(metadata.get("exit"), str(state.get("output")))
        return f"{call}\n{ending}" if ending else call

    def _error(self, error: dict[str, Any]) -> str:
        data = error.get("data") or {}
        self._stopped = False
        problem = self.retry(str(data.get("message") or error.get("name")), data.get("statusCode"))
        return f"warning: {problem.message}"

    def _count(self, tokens: dict[str, Any], cost: object) -> None:
        tokens_in = tokens["input"] + sum((tokens.get("cache") or {}).values())
        tokens_out = tokens["output"] + tokens.get("reasoning", 0)
        step = counted(tokens_in, tokens_out, cost or None)  # A model with no known price costs 0.
        self.usage = self.so_far = total([self.usage, step])
        self.is_unpriced = self.usage.tokens > 0 and self.usage.cost_usd is None

    def report(self, request: Request, exit_code: int, stdout: str, stderr: str, earlier: Usage) -> Report:
        self.last_error = self._silence or self.last_error
        # opencode has no closing event: a step that stops may be followed by more, after a compaction for one.
        self.finished = self._stopped
        return super().report(request, exit_code, stdout, stderr, earlier)


class Opencode(Provider):
    name = "opencode"
    executables = ("opencode",)
    install_hint = "npm install -g opencode-ai"
    version_argv = ("opencode", "--version")
    newest_too_old = (1, 17, 0)
    help_argv = ("opencode", "run", "--help")
    needed_flags = ("--auto", "--variant")
    efforts = EFFORTS
    reports_cost = True

    def invocation(self, request: Request) -> Invocation:
        self.refuse(profile=request.profile)
        if request.model and "/" not in request.model:
            raise InputError(f"opencode cannot find the model {request.model}", "write it as PROVIDER/MODEL")
        argv = ["opencode", "run", "--format=json", f"--dir={request.workdir}", f"--agent={_AGENT}", "--auto"]
        argv += [*option("--model", request.model), *(f"--file={image}" for image in request.images)]
        argv += option("--session", request.resume) or [f"--title={request.slug}"]
        argv += [*option("--variant", self.effort(request)), "--print-logs", "--log-level=ERROR"]
        folders = tuple(home(request, default, variable) / "opencode" for variable, default in _STATE.items())
        return held(request, argv, State(folders=folders), _environment(request), _first_start(request))

    def transcript(self) -> Transcript:
        return OpencodeTranscript()


def _environment(request: Request) -> dict[str, str]:
    # opencode would install packages in the project's `.opencode`, so the project's own files are named instead.
    environment = {_CONFIG: as_json(_config(request)), "OPENCODE_DISABLE_PROJECT_CONFIG": "1"}
    if "OPENCODE_CONFIG" in request.environment:
        return environment
    for folder in (request.root, request.workdir):
        for name in _PROJECT_CONFIGS:
            if (folder / name).is_file():
                environment["OPENCODE_CONFIG"] = str(folder / name)
    return environment


def _config(request: Request) -> dict[str, Any]:
    """The user's inline configuration, with our agent and the project's rules added."""
    agent = {"mode": "primary", "permission": _DENIED.get(granted(request), {})}
    rules_file = request.root / "AGENTS.md"
    rules = [str(rules_file)] if rules_file.is_file() else []
    try:
        config = json.decode(request.environment.get(_CONFIG) or "{}", type=dict[str, Any])
        config["agent"] = {**config.get("agent", {}), _AGENT: agent}
        config["instructions"] = config.get("instructions", []) + rules
    except (DecodeError, TypeError) as error:
        raise InputError(f"cannot add to {_CONFIG}: {error}", "make it a plain JSON object") from error
    return config


def _first_start(request: Request) -> dict[Path, str]:
    """opencode stops if it cannot write this file into its settings folders, which stay read-only."""
    others = [home(request, ".opencode"), home(request, ".opencode", "OPENCODE_CONFIG_DIR")]
    folders = [home(request, ".config", "XDG_CONFIG_HOME") / "opencode", *filter(Path.is_dir, others)]
    return {folder / ".gitignore": _IGNORED for folder in folders if not (folder / ".gitignore").exists()}
