"""Cursor's agent CLI, as its documentation describes it."""

from typing import Any

from aiox_delegate.model.execution import Invocation, Request
from aiox_delegate.providers.base import Provider, home, option
from aiox_delegate.providers.levels import State, granted, held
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
                tool = next((key for key in calls if key.endswith("ToolCall")), "tool")
                call = calls.get(tool, {})
                shown = action(tool.removesuffix("ToolCall"), call.get("args"))
                if stage == "started":
                    return shown
                refused = any(key == "rejected" or key.endswith("Denied") for key in call.get("result", ()))
                return self.deny(shown) if refused else None
            case {"type": "result"}:
                self.finished = True
                text, usage = str(event.get("result") or ""), event.get("usage") or {}
                self.usage = counted(usage.get("inputTokens"), usage.get("outputTokens"))
                if event.get("is_error"):
                    return self.fail(text or str(event.get("subtype")))
                return None if self.message else self.say(text)  # It joins all messages, not only the last.
        return None


class Cursor(Provider):
    name = "cursor"
    executables = ("cursor-agent", "agent")
    install_hint = "install the Cursor CLI from cursor.com/cli"
    version_argv = ("cursor-agent", "--version")
    reports_tokens = False  # Only some builds do.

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


PROVIDER = Cursor()
