"""GitHub's Copilot CLI."""

import sys
from pathlib import Path
from typing import Any

from msgspec import DecodeError, json
from msgspec.structs import replace

from aiox_delegate.model.execution import Failure, FailureClass, Invocation, Report, Request, Usage, total
from aiox_delegate.providers.base import EFFORTS, Provider, State, granted, held, home, left_in, option, outbox
from aiox_delegate.providers.transcript import SessionFile, Transcript, action, counted

# copilot's built-in GitHub server could open pull requests.
_NO_SHELL = (
    "--deny-tool=shell",
    "--excluded-tools=bash",
    "--deny-tool=url",
    "--disable-builtin-mcps",
    "--disallow-temp-dir",
)
_PERMISSIONS = {
    "read-only": ("--deny-tool=write", *_NO_SHELL),
    "workspace-write": ("--allow-tool=write", *_NO_SHELL),
    "full-auto": ("--allow-all", "--disable-builtin-mcps"),
    "danger-full-access": ("--allow-all",),
}
_ERROR_TYPES: dict[object, FailureClass] = {"quota": "quota", "context_limit": "context"}
_SETTING_FOLDERS = ("agents", "extensions", "hooks", "installed-plugins", "skills")


class CopilotTranscript(Transcript):
    def event(self, event: dict[str, Any]) -> str | None:
        data = event.get("data") or {}
        match event["type"], data:
            case "assistant.message", {"content": str(text)}:
                return self.say(text)
            case "tool.execution_start", {"toolCallId": call, "toolName": tool}:
                return self.calls(call, action(tool, data.get("arguments")))
            case "tool.execution_complete", {"toolCallId": call, "error": {"message": str(message)}}:
                is_refusal = data["error"].get("code") in ("denied", "rejected") or message.startswith("Tool 'bash'")
                return self.tool_failed(call, message, denied=is_refusal)
            case "session.error", {"message": str(message)}:
                problem = self.retry(f"{data.get('errorType')}: {message}", data.get("statusCode"))
                self.last_error = replace(problem, kind=_ERROR_TYPES.get(data.get("errorType"), problem.kind))
                return f"warning: {message}"
            case "result", _:
                self.finished = True
                self.session = str(event["sessionId"])
                ending = Failure("other", f"copilot ended with {event['exitCode']}") if event.get("exitCode") else None
                self.failure = self.last_error or ending
        return None

    def report(self, request: Request, exit_code: int, stdout: str, stderr: str, earlier: Usage) -> Report:
        try:
            for model in json.decode(left_in(_usage_file(request)))["modelMetrics"].values():
                self.usage = total([self.usage, counted(model["usage"]["inputTokens"], model["usage"]["outputTokens"])])
        except (DecodeError, LookupError, TypeError, AttributeError):
            self.usage = Usage()
        return super().report(request, exit_code, stdout, stderr, earlier)

    def split_usage(self, earlier: Usage) -> tuple[Usage, Usage]:
        return self.split_running_total(earlier)


class CopilotSessionFile(SessionFile):
    pattern = "session-state/{id}/events.jsonl"
    markers = (b'"session.usage_record"',)

    def entry(self, entry: dict[str, Any]) -> None:
        usage = entry["data"]["usage"]
        self.answers[entry["id"]] = counted(usage["inputTokens"], usage["outputTokens"])


class Copilot(Provider):
    name = "copilot"
    executables = ("copilot",)
    install_hint = "npm install -g @github/copilot"
    version_argv = ("copilot", "--version")
    newest_too_old = (1, 0, 68)
    help_argv = ("copilot", "--help")
    needed_flags = ("--usage-output-file", "--session-id")
    efforts = EFFORTS
    session_file = CopilotSessionFile
    needs_session_id = True

    def invocation(self, request: Request) -> Invocation:
        self.refuse(profile=request.profile)
        argv = ["copilot", "--output-format=json", "--no-ask-user", *_PERMISSIONS[granted(request)]]
        if granted(request) == "workspace-write" and not request.can_confine():
            for path in request.git_dirs:
                argv += [f"--deny-tool=write({path})", f"--deny-tool=write({path}/**)"]
        argv += [f"--usage-output-file={_usage_file(request)}", *option("--model", request.model)]
        argv += option("--resume", request.resume) or option("--session-id", request.new_session)
        argv += [f"--attachment={image}" for image in request.images]
        argv += option("--reasoning-effort", self.effort(request))
        folder = self.folder(request)
        caches = (
            home(request, "Library/Caches") if sys.platform == "darwin" else home(request, ".cache", "XDG_CACHE_HOME")
        )
        state = State(
            folders=(folder, caches / "copilot"),
            settings={
                folder / "settings.json": "{}\n",
                folder / "mcp-config.json": '{"mcpServers": {}}\n',
                folder / "copilot-instructions.md": "",
                folder / "lsp-config.json": None,
                folder / "permissions-config.json": None,
            },
            setting_folders=tuple(folder / name for name in _SETTING_FOLDERS),
        )
        return held(request, argv, state, {"COPILOT_ALLOW_ALL": None}, {_usage_file(request): ""})

    def transcript(self) -> Transcript:
        return CopilotTranscript()

    def folder(self, request: Request) -> Path:
        return home(request, ".copilot", "COPILOT_HOME")


def _usage_file(request: Request) -> Path:
    return outbox(request) / "usage.json"
