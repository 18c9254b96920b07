"""Anthropic's Claude Code. Its own sandbox cuts the network, so `full-auto` uses our confinement instead."""

import os
import shutil
import sys
from pathlib import Path
from typing import Any

from msgspec import json
from msgspec.structs import replace

from aiox_delegate.model.execution import Invocation, Request
from aiox_delegate.providers import claude_rules, claude_settings
from aiox_delegate.providers.base import Provider, as_json, home, option
from aiox_delegate.providers.claude_events import ClaudeSessionFile, ClaudeTranscript
from aiox_delegate.providers.levels import State, held, own_cache
from aiox_delegate.providers.transcript import Transcript

_READ = "Read,Grep,Glob"
_EDIT = "Edit,Write,NotebookEdit"
_WEB = "WebFetch,WebSearch"
_SETTING_FOLDERS = ("agents", "commands", "hooks", "plugins", "rules", "skills")
_FETCHED_KEY = "ANTHROPIC_FETCHED_KEY"
_SMALLEST_BUDGET = 0.000001


class Claude(Provider):
    name = "claude"
    executables = ("claude",)
    install_hint = "npm install -g @anthropic-ai/claude-code"
    version_argv = ("claude", "--version")
    help_argv = ("claude", "--help")
    needed_flags = ("--setting-sources", "--tools", "--json-schema", "--max-budget-usd")
    efforts = ("low", "medium", "high", "xhigh", "max")
    reports_cost = True
    reports_on_interrupt = True
    session_file = ClaudeSessionFile

    def invocation(self, request: Request) -> Invocation:
        self.refuse(profile=request.profile)
        argv = ["claude", "-p", "--output-format", "stream-json", "--verbose", *option("--model", request.model)]
        argv += option("--effort", self.effort(request))
        argv += option("--resume", request.resume)
        if request.budget_usd is not None:
            argv += option("--max-budget-usd", f"{max(request.budget_usd, _SMALLEST_BUDGET):f}".rstrip("0").rstrip("."))
        if request.answer_schema:
            argv += option("--json-schema", _without_dialect(request.answer_schema))
        if request.sandbox == "danger-full-access":
            planned = _unlimited(argv)
        else:
            planned = _limited(request, argv, self.folder(request))
        attached = "".join(f'\nAttached image: @"{image}"\n' for image in request.images)
        return replace(planned, prompt_suffix=planned.prompt_suffix + attached)

    def transcript(self) -> Transcript:
        return ClaudeTranscript()

    def folder(self, request: Request) -> Path:
        return home(request, ".claude", "CLAUDE_CONFIG_DIR")


def _without_dialect(schema: str) -> str:
    """claude refuses a schema that names a draft which it does not know."""
    keywords = json.decode(schema, type=dict[str, Any])
    keywords.pop("$schema", None)
    return as_json(keywords)


def _unlimited(argv: list[str]) -> Invocation:
    if os.geteuid() == 0:  # claude refuses to skip permissions as root, so there each tool is allowed by name.
        permissions = ["--permission-mode=acceptEdits", f"--allowedTools={_READ},{_EDIT},{_WEB},Bash"]
    else:
        permissions = ["--dangerously-skip-permissions"]
    return Invocation(argv=(*argv, *permissions), enforced="nothing")


def _limited(request: Request, argv: list[str], folder: Path) -> Invocation:
    settings_file = request.scratch / "claude-settings.json"
    settings, environment = claude_settings.kept(request, folder)
    is_confined = request.sandbox == "full-auto" and request.can_confine()
    is_sandboxed = request.sandbox != "read-only" and not is_confined and _has_sandbox(request)
    argv += _permissions(request, has_shell=is_confined or is_sandboxed, has_web=is_confined)
    argv += ["--strict-mcp-config", "--setting-sources=", f"--settings={settings_file}"]
    files = {}
    if instructions := claude_rules.standing_instructions(request, folder, home(request)):
        files[request.scratch / "claude-rules.md"] = instructions
        argv.append(f"--append-system-prompt-file={request.scratch / 'claude-rules.md'}")
    if is_sandboxed:
        files[settings_file] = as_json(settings | {"sandbox": _sandbox_settings(request)})
        # Unless this folder of its own is ignored already, claude adds a line to the user's global ignore file.
        files[request.workdir / ".claude/.cc-writes/.gitignore"] = "*\n"
        enforced = "claude's sandbox: writes to the work tree and temporary folder, no network"
        environment |= own_cache(request, has_network=False)
        return Invocation(argv=tuple(argv), enforced=enforced, environment=environment, files=files)
    fetched = {}
    helper = settings.get("apiKeyHelper")
    if helper and request.can_confine():
        # The helper may have to write a cache, which it cannot while confined. So it is also run beforehand.
        fetched[_FETCHED_KEY] = str(helper)
        settings["apiKeyHelper"] = f'key=$({helper}\n) || key=; printf %s "${{key:-${_FETCHED_KEY}}}"'
    files[settings_file] = as_json(settings)
    return replace(held(request, argv, _state(request, folder), environment, files), fetched=fetched)


def _permissions(request: Request, *, has_shell: bool, has_web: bool) -> list[str]:
    allowed = _READ
    if has_shell:
        allowed += ",Bash"
    if has_web:
        allowed += f",{_WEB}"
    if request.sandbox == "read-only":
        return ["--permission-mode=dontAsk", f"--tools={allowed}", f"--allowedTools={allowed}"]
    # Edits are never allowed by name, which would allow them outside the work tree too.
    return ["--permission-mode=acceptEdits", f"--tools={allowed},{_EDIT}", f"--allowedTools={allowed}"]


def _sandbox_settings(request: Request) -> dict[str, Any]:
    return {
        "enabled": True,
        "failIfUnavailable": True,
        "allowUnsandboxedCommands": False,
        "filesystem": {
            "allowWrite": [str(request.cache)] if request.cache else [],
            "denyWrite": list(map(str, request.git_dirs)),
        },
    }


def _state(request: Request, folder: Path) -> State:
    folders = [folder]
    if sys.platform == "darwin":  # A refreshed login is saved in the keychain.
        folders.append(home(request, "Library/Keychains"))
    return State(
        folders=tuple(folders),
        settings={folder / "settings.json": "{}\n", folder / "CLAUDE.md": "", folder / ".claude.json": None},
        setting_folders=tuple(folder / name for name in _SETTING_FOLDERS),
    )


def _has_sandbox(request: Request) -> bool:
    path = request.environment.get("PATH")
    has_helper = any(shutil.which(tool, path=path) for tool in ("socat", "sandbox-exec"))
    return has_helper and request.can_confine()
