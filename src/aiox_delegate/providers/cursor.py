"""Cursor's agent CLI, as its documentation describes it."""

from typing import Any

from aiox_delegate.model.execution import Invocation, Request
from aiox_delegate.providers.base import Provider, State, granted, held, home, option
from aiox_delegate.providers.transcript import Transcript, action, counted

_SETTING_FOLDERS = ("agents", "commands", "extensions", "hooks", "plugins", "rules", "skills")


class CursorTranscript(Transcript):
    def event(self, event: dict[str, Any]) -> str | None:
        if isinstance(event.get("session_id"), str) and not event.get("is_error"):
            self.session = event["session_id"]
        match event:
            case {"type": "assistant", "message": {"content": list(blocks)}}:
                return self.say("".join(block.get("text", "") for block in blocks))
            case {"type": "tool_call", "subtype": stage, "tool_call": dict(calls)}:
                return self._tool_call(stage, calls)
            case {"type": "result"}:
                return self._result(event)
        return None

    def _tool_call(self, stage: str, calls: dict[str, Any]) -> str | None:
        tool = next((key for key in calls if key.endswith("ToolCall")), "tool")
        call = calls.get(tool, {})
        shown = action(tool.removesuffix("ToolCall"), call.get("args"))
        if stage == "started":
            return shown
        refused = any(key == "rejected" or key.endswith("Denied") for key in call.get("result", ()))
        return self.deny(shown) if refused else None

    def _result(self, result: dict[str, Any]) -> str | None:
        self.finished = True
        text = str(result.get("result") or "")
        usage = result.get("usage") or {}
        self.usage = counted(usage.get("inputTokens"), usage.get("outputTokens"))
        if result.get("is_error"):
            return self.fail(text or str(result.get("subtype")))
        if self.message:
            return None  # The result joins all messages, and only the last one is the executor's report.
        return self.say(text)


class Cursor(Provider):
    name = "cursor"
    executables = ("cursor-agent", "agent")
    install_hint = "install the Cursor CLI from cursor.com/cli"
    version_argv = ("cursor-agent", "--version")
    reports_tokens = False  # Only some builds of cursor report them.

    def invocation(self, request: Request) -> Invocation:
        self.refuse(profile=request.profile, image=request.images, effort=request.effort)
        argv = ["cursor-agent", "-p", "--output-format", "stream-json", "--trust", "--workspace", str(request.workdir)]
        argv += [*option("--model", request.model), *option("--resume", request.resume)]
        match granted(request):
            case "read-only":
                argv += ["--mode", "ask"]
            case "workspace-write":
                # One sandbox cannot start inside another.
                argv += ["--sandbox", "disabled" if request.can_confine() else "enabled"]
            case _:
                argv += ["--force", "--sandbox", "disabled"]
        folder = home(request, ".cursor", "CURSOR_CONFIG_DIR")
        state = State(
            folders=(folder, home(request, ".config", "XDG_CONFIG_HOME") / "cursor"),
            settings={
                folder / "mcp.json": '{"mcpServers": {}}\n',
                folder / "hooks.json": '{"version": 1, "hooks": {}}\n',
            },
            setting_folders=tuple(folder / name for name in _SETTING_FOLDERS),
        )
        return held(request, argv, state, {}, {}, below_full_auto="only commands that cursor's own settings allow")

    def transcript(self) -> Transcript:
        return CursorTranscript()
