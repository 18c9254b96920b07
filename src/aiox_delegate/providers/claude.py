"""Anthropic's Claude Code. Its own sandbox cuts the network, so `full-auto` uses our confinement instead."""

import os
from pathlib import Path
from typing import Any

from msgspec import DecodeError, Struct, json
from msgspec.structs import replace

from aiox_delegate.model.errors import InputError
from aiox_delegate.model.execution import Invocation, Request, Usage
from aiox_delegate.providers.base import Provider, as_json, home, option
from aiox_delegate.providers.levels import State, held
from aiox_delegate.providers.transcript import Transcript, action, counted, exited, since

_READ = "Read,Grep,Glob"
_EDIT = "Edit,Write,NotebookEdit"
_WEB = "WebFetch,WebSearch"
_INPUT_TOKENS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
_MOST_REFUSALS = 3  # A login that has only expired is renewed after the first.
# Lists of permissions merge across settings files, so none is loaded. These say how to reach the model.
_KEPT_SETTINGS = (
    "apiKeyHelper",
    "awsAuthRefresh",
    "awsCredentialExport",
    "gcpAuthRefresh",
    "forceLoginMethod",
    "forceLoginOrgUUID",
    "model",
    "modelOverrides",
    "effortLevel",
    "attribution",
)
_SETTING_FOLDERS = ("agents", "commands", "hooks", "plugins", "rules", "skills")


class ClaudeTranscript(Transcript):
    _refusals = 0
    _command: object = None

    def event(self, event: dict[str, Any]) -> str | None:
        match event:
            case {"type": "system", "subtype": "init", "session_id": str(session)}:
                self.session = session  # A result names even a conversation that does not exist.
            case {"type": "system", "subtype": "permission_denied", "tool_name": tool}:
                self._command = None
                return f"denied: {tool}"
            case {"type": "system", "subtype": "api_retry"}:
                status = event.get("error_status")
                reason = f"{event.get('error')} (status {status})" if status else "cannot connect to the model"
                self._refusals += self.retry(reason).kind == "authentication"
                self.hopeless = self._refusals >= _MOST_REFUSALS
                return f"warning: {reason}"
            case {"type": "assistant" | "user" as role, "message": {"content": list(blocks)}}:
                self._refusals = 0
                return "\n".join(filter(None, (self._block(role, block) for block in blocks))) or None
            case {"type": "result"}:
                return self._result(event)
        return None

    def _block(self, role: str, block: dict[str, Any]) -> str | None:
        match block:
            case {"type": "text", "text": str(text)} if role == "assistant":
                return self.say(text)
            case {"type": "tool_use", "name": tool}:
                self._command = block.get("id") if tool == "Bash" else self._command
                return action(tool, block.get("input"))
            case {"type": "tool_result", "content": str(output)}:
                code, _, rest = output.removeprefix("Exit code ").partition("\n")
                failed = bool(block.get("is_error"))
                if block.get("tool_use_id") == self._command and (code.isdigit() or not failed):
                    self.ran(rest, failed)
                    return exited(code, rest) if failed else None
                if "No such tool available" in output and failed:
                    return self.deny(output.rpartition("available: ")[2].partition(".")[0].partition("<")[0])
        return None

    def _result(self, result: dict[str, Any]) -> str | None:
        self.finished = True
        text = result.get("result") or "; ".join(map(str, result.get("errors") or ()))
        if not result.get("is_error"):
            self.say(as_json(result["structured_output"]) if result.get("structured_output") else str(text))
        shown = (
            self.fail(str(text or result.get("subtype")), result.get("api_error_status"))
            if result.get("is_error")
            else None
        )
        for denial in result.get("permission_denials") or ():
            self.deny(action(denial["tool_name"], denial.get("tool_input")))
        usage = result.get("usage") or {}
        tokens_in = sum(usage.get(key) or 0 for key in _INPUT_TOKENS) if usage else None
        self.usage = counted(tokens_in, usage.get("output_tokens"), result.get("total_cost_usd"))
        return shown

    def split_usage(self, earlier: Usage) -> tuple[Usage, Usage]:
        """Only the cost is a running total."""
        return since(self.usage, Usage(cost_usd=earlier.cost_usd))


class _Permissions(Struct):
    deny: list[str] = []


class _Settings(Struct):
    env: dict[str, Any] = {}
    permissions: _Permissions | None = None


class Claude(Provider):
    name = "claude"
    executables = ("claude",)
    install_hint = "npm install -g @anthropic-ai/claude-code"
    version_argv = ("claude", "--version")

    def invocation(self, request: Request) -> Invocation:
        self.refuse(profile=request.profile)
        argv = ["claude", "-p", "--output-format", "stream-json", "--verbose", *option("--model", request.model)]
        argv += option("--resume", request.resume)
        if request.sandbox == "danger-full-access":
            # claude refuses to skip permissions as root, so there each tool is allowed by name.
            by_name = ["--permission-mode=acceptEdits", f"--allowedTools={_READ},{_EDIT},{_WEB},Bash"]
            argv += by_name if os.geteuid() == 0 else ["--dangerously-skip-permissions"]
            planned = Invocation(argv=tuple(argv), enforced="nothing")
        else:
            planned = _limited(request, argv)
        attached = "".join(f'\nAttached image: @"{image}"\n' for image in request.images)
        return replace(planned, prompt_suffix=planned.prompt_suffix + attached)

    def transcript(self) -> Transcript:
        return ClaudeTranscript()


def _limited(request: Request, argv: list[str]) -> Invocation:
    folder, file = home(request, ".claude", "CLAUDE_CONFIG_DIR"), request.scratch / "claude-settings.json"
    settings, environment = _kept_settings(request, folder)
    confined = request.sandbox == "full-auto" and request.can_confine()
    sandboxed = request.sandbox != "read-only" and not confined and _has_sandbox(request)
    allowed = _READ + (f",Bash,{_WEB}" if confined else ",Bash" if sandboxed else "")
    # Edits are never allowed by name, which would allow them outside the work tree too.
    mode, tools = ("dontAsk", allowed) if request.sandbox == "read-only" else ("acceptEdits", f"{allowed},{_EDIT}")
    argv += [f"--permission-mode={mode}", f"--tools={tools}", f"--allowedTools={allowed}", "--strict-mcp-config"]
    argv += ["--setting-sources=", f"--settings={file}"]
    argv += [f"--append-system-prompt-file={rules}" for rules in [request.root / "CLAUDE.md"] if rules.is_file()]
    if sandboxed:
        settings["sandbox"] = {
            "enabled": True,
            "failIfUnavailable": True,
            "allowUnsandboxedCommands": False,
            "filesystem": {"denyWrite": list(map(str, request.git_dirs))},
        }
        enforced = "claude's sandbox: writes to the work tree and temporary folder, no network"
        # Unless this folder of its own is ignored already, it adds a line to the user's global ignore file.
        files = {file: as_json(settings), request.workdir / ".claude/.cc-writes/.gitignore": "*\n"}
        return Invocation(argv=tuple(argv), enforced=enforced, environment=environment, files=files)
    state = State(
        folders=(folder,),
        settings={folder / "settings.json": "{}\n", folder / "CLAUDE.md": "", folder / ".claude.json": None},
        setting_folders=tuple(folder / name for name in _SETTING_FOLDERS),
    )
    return held(request, argv, state, environment, {file: as_json(settings)})


def _has_sandbox(request: Request) -> bool:
    from shutil import which

    has_helper = any(which(tool, path=request.environment.get("PATH")) for tool in ("socat", "sandbox-exec"))
    return has_helper and request.can_confine()


def _kept_settings(request: Request, folder: Path) -> tuple[dict[str, Any], dict[str, str]]:
    """The user's way to the model, and every rule that narrows. Variables may be keys, so they stay off the disk."""
    everything, own = _read(folder / "settings.json")
    project = [_read(request.root / ".claude" / name)[1] for name in ("settings.json", "settings.local.json")]
    deny = [rule for found in (own, *project) if found.permissions for rule in found.permissions.deny]
    kept = {key: everything[key] for key in _KEPT_SETTINGS if key in everything}
    return {**kept, "permissions": {"deny": deny}}, {name: str(value) for name, value in own.env.items()}


def _read(path: Path) -> tuple[dict[str, Any], _Settings]:
    try:
        text = (path.read_text("utf-8-sig") if path.is_file() else "").strip() or "{}"
        return json.decode(text, type=dict[str, Any]), json.decode(text, type=_Settings)
    except (OSError, UnicodeError, DecodeError) as error:
        raise InputError(f"cannot read claude's settings in {path}: {error}", "correct that file") from error


PROVIDER = Claude()
