"""Google's Gemini CLI."""

import os
from pathlib import Path
from typing import Any

from aiox_delegate.model.errors import InputError
from aiox_delegate.model.execution import Invocation, Report, Request, Usage
from aiox_delegate.providers.base import Provider, State, as_json, granted, held, home, option
from aiox_delegate.providers.transcript import SessionFile, Transcript, action, counted

_LONGEST_MESSAGE = 4_000_000
_MODES = {"read-only": "default", "workspace-write": "auto_edit", "full-auto": "yolo", "danger-full-access": "yolo"}
_PLAN = ["enter_plan_mode", "exit_plan_mode"]  # Leaving plan mode would grant every tool.
_REACH = ["run_shell_command", "web_fetch", "mcp_*", "discovered_tool_*"]
_DENIED = {"read-only": [*_PLAN, *_REACH, "write_file", "replace"], "workspace-write": [*_PLAN, *_REACH]}
_REFUSALS = ("tool_not_registered", "policy_violation", "path_not_in_workspace", "permission_denied")
_STATUS_BY_EXIT_CODE = {41: 401} | {status % 256: status for status in (401, 402, 403, 429, 500, 502, 503, 504)}
_SETTING_FOLDERS = ("agents", "commands", "extensions", "policies", "skills")


class GeminiTranscript(Transcript):
    def __init__(self) -> None:
        super().__init__()
        self._chunks: list[str] = []
        self._length = 0

    def event(self, event: dict[str, Any]) -> str | None:
        if event["type"] == "message":
            text = str(event["content"])
            if event["role"] == "assistant" and text and self._length < _LONGEST_MESSAGE:
                self._chunks.append(text)
                self._length += len(text)
                self.may_be_done = True
            return None
        said = self.say("".join(self._chunks)) if event["type"] in ("tool_use", "result") else None
        if said:
            self._chunks, self._length = [], 0
        return "\n".join(filter(None, (said, self._activity(event)))) or None

    def _activity(self, event: dict[str, Any]) -> str | None:
        match event:
            case {"type": "init", "session_id": str(session)}:
                self.session = session
            case {"type": "tool_use", "tool_name": tool, "tool_id": call}:
                return self.calls(call, action(tool, event.get("parameters")))
            case {"type": "tool_result", "tool_id": call, "error": {"type": kind, "message": str(message)}}:
                return self.tool_failed(call, message, denied=kind in _REFUSALS or "not in workspace" in message)
            case {"type": "error", "message": str(message)}:
                self.retry(message)
                return f"warning: {message}"
            case {"type": "result", "status": status}:
                return self._result(status, event)
        return None

    def _result(self, status: str, result: dict[str, Any]) -> str | None:
        self.finished = True
        stats = result.get("stats") or {}
        self.usage = counted(stats.get("input_tokens"), stats.get("output_tokens"))
        if status == "success":
            return None
        error = result.get("error") or {}
        fallback = self.last_error.message if self.last_error else status
        return self.fail(str(error.get("message") or fallback))

    def report(self, request: Request, exit_code: int, stdout: str, stderr: str, earlier: Usage) -> Report:
        if self.failure and self.failure.kind == "other":
            self.fail(self.failure.message, _STATUS_BY_EXIT_CODE.get(exit_code))
        return super().report(request, exit_code, stdout, stderr, earlier)


class GeminiSessionFile(SessionFile):
    pattern = "tmp/*/chats/session-*-{id:.8}.jsonl"
    markers = (b'"tokens"',)

    def entry(self, entry: dict[str, Any]) -> None:
        self.answers[entry["id"]] = counted(entry["tokens"]["input"], entry["tokens"]["output"])


class Gemini(Provider):
    name = "gemini"
    executables = ("gemini",)
    install_hint = "npm install -g @google/gemini-cli"
    version_argv = ("gemini", "--version")
    newest_too_old = (0, 36, 0)
    help_argv = ("gemini", "--help")
    needed_flags = ("--skip-trust", "--policy")
    prompt_limit = 8_000_000  # gemini cuts off a prompt that is longer than 8 MiB.
    session_file = GeminiSessionFile

    def invocation(self, request: Request) -> Invocation:
        self.refuse(profile=request.profile, image=request.images, effort=request.effort)
        level, folder = granted(request), self.folder(request)
        argv = ["gemini", "--skip-trust", "-o", "stream-json", f"--approval-mode={_MODES[level]}"]
        argv += [*option("--model", request.model), *option("--resume", request.resume)]
        files = {}
        if level in _DENIED:
            policy = request.scratch / "gemini-policy.toml"
            files[policy] = f'[[rule]]\ntoolName = {as_json(_DENIED[level])}\ndecision = "deny"\npriority = 999\n'
            if "," in _policy_path(policy, request):
                problem = f"gemini cannot load a policy from {policy}, because the path has a comma"
                raise InputError(problem, "move the repository to a path without a comma")
            # gemini reads the user's own policies only if they are named too.
            argv += [f"--policy={_policy_path(path, request)}" for path in (policy, folder / "policies")]
        state = State(
            folders=(folder,),
            settings={
                folder / "settings.json": "{}\n",
                folder / "trustedFolders.json": "{}\n",
                folder / "GEMINI.md": "",
                folder / ".env": None,
            },
            setting_folders=tuple(folder / name for name in _SETTING_FOLDERS),
        )
        # Its container would not get our variables, and it reads no prompt if it thinks that it is in its own shell.
        environment = {"GEMINI_SANDBOX": "false", "GEMINI_CLI_IN_SHELL": None}
        return held(request, [*argv, "-p", ""], state, environment, files)

    def transcript(self) -> Transcript:
        return GeminiTranscript()

    def folder(self, request: Request) -> Path:
        return home(request, "", "GEMINI_CLI_HOME") / ".gemini"


def _policy_path(path: Path, request: Request) -> str:
    """gemini splits this option at commas, which a relative path may avoid."""
    return os.path.relpath(path, request.workdir) if "," in str(path) else str(path)
