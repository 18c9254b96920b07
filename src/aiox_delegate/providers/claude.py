"""Anthropic's Claude Code. Its own sandbox cuts the network, so `full-auto` uses our confinement instead.

Lists of permissions merge across settings files, so claude is told to load none. It gets a selection instead: the
standing instructions that it would load by itself, the way to the model, and every rule that narrows.
"""

import os
import re
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from msgspec import DecodeError, Struct, json
from msgspec.structs import replace

from aiox_delegate.model.errors import InputError
from aiox_delegate.model.execution import Failure, FailureClass, Invocation, Report, Request, Usage, greater, total
from aiox_delegate.providers.base import Provider, State, as_json, held, home, mentions, option, own_cache
from aiox_delegate.providers.transcript import SessionFile, Transcript, action, counted, exited, since

_READ = "Read,Grep,Glob"
_EDIT = "Edit,Write,NotebookEdit"
_WEB = "WebFetch,WebSearch"
_SETTING_FOLDERS = ("agents", "commands", "hooks", "plugins", "rules", "skills")
_FETCHED_KEY = "ANTHROPIC_FETCHED_KEY"
_SMALLEST_BUDGET = 0.000001

_IN_EACH_FOLDER = ("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md")
_IMPORT = r"(?<!\S)@((?:\\ |[^\s`])+)"
_CODE = r"(?s)```.*?```|`[^`\n]*`"  # An `@` in code is no import.
_MOST_HOPS = 5
_MOST_CHARACTERS = 200_000  # For each file.
_MOST_FILES = 500

_KEPT = (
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
_SHARED, _LOCAL = ".claude/settings.json", ".claude/settings.local.json"

_INPUT_TOKENS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
_MODEL_INPUT_TOKENS = ("inputTokens", "cacheCreationInputTokens", "cacheReadInputTokens")
_MOST_REFUSALS = 3  # A login that has only expired is renewed after the first.
# The codes that claude puts on a message's `error`, and on a result's `api_error` and `terminal_reason`.
_CODES: dict[object, FailureClass] = {
    "authentication_failed": "authentication",
    "billing_error": "quota",
    "usage_limit_reached": "quota",
    "prompt_too_long": "context",
}


class ClaudeTranscript(Transcript):
    def __init__(self) -> None:
        super().__init__()
        self._refusals = 0
        self._command: object = None  # The id of the shell command that is under way.
        self._error_code: object = None
        self._spent_plan: Failure | None = None
        self._last_message: object = None
        self._streamed = Usage()
        self._last_object = ""  # The newest text that holds a JSON object.
        self._is_structured = False
        self._tokens_are_totals = False

    def event(self, event: dict[str, Any]) -> str | None:
        match event:
            case {"type": "system", "subtype": "init", "session_id": str(session)}:
                self.session = session  # A result names even a conversation that does not exist.
                self.finished = False
            case {"type": "system", "subtype": "permission_denied", "tool_name": tool}:
                self._command = None
                return f"denied: {tool}"
            case {"type": "system", "subtype": "api_retry"}:
                return self._retrying(event)
            case {"type": "rate_limit_event", "rate_limit_info": dict(limit)}:
                self._note_limit(limit)
            case {"type": "assistant", "error": str(code)}:  # claude wrote this message, and the model did not.
                self._error_code = code
            case {"type": "assistant" | "user" as role, "message": {"content": list()} as message}:
                return self._message(role, message)
            case {"type": "result"}:
                return self._result(event)
        return None

    def _retrying(self, event: dict[str, Any]) -> str:
        status = event.get("error_status")
        reason = f"{event.get('error')} (status {status})" if status else "cannot connect to the model"
        if self.retry(reason).kind == "authentication":
            self._refusals += 1
        self.last_error = self._spent_plan or self.last_error
        self.hopeless = self._refusals >= _MOST_REFUSALS or self._spent_plan is not None
        return f"warning: {reason}"

    def _note_limit(self, limit: dict[str, Any]) -> None:
        """A spent plan and a rate limit are both HTTP 429. Only this event tells them apart."""
        if limit.get("status") != "rejected" or limit.get("isUsingOverage"):
            self._spent_plan = None
            return
        resets_at = limit.get("resetsAt")
        is_a_time = isinstance(resets_at, int | float) and 0 < resets_at < 2**35
        self._spent_plan = Failure("quota", "claude's usage limit is reached", resets_at if is_a_time else None)

    def _message(self, role: str, message: dict[str, Any]) -> str | None:
        self._refusals = 0
        if role == "assistant":
            self.finished = False  # A background command's end wakes the model after a result.
            self._count(message)
        shown = [self._block(role, block) for block in message["content"]]
        return "\n".join(filter(None, shown)) or None

    def _count(self, message: dict[str, Any]) -> None:
        """Each block of a message comes as an event of its own, with the usage of the whole."""
        if message.get("id") != self._last_message:
            self._last_message = message.get("id")
            self._streamed = total([self._streamed, _tokens(message.get("usage"))])
            self.so_far = greater(self.so_far, self._streamed)

    def _block(self, role: str, block: dict[str, Any]) -> str | None:
        match block:
            case {"type": "text", "text": str(text)} if role == "assistant":
                if "{" in text:
                    self._last_object = text
                return self.say(text)
            case {"type": "tool_use", "name": tool}:
                if tool == "Bash":
                    self._command = block.get("id")
                return self.calls(None, action(tool, block.get("input")))
            case {"type": "tool_result", "content": str(output)}:
                return self._tool_result(block.get("tool_use_id"), output, bool(block.get("is_error")))
        return None

    def _tool_result(self, call: object, output: str, failed: bool) -> str | None:
        code, _, rest = output.removeprefix("Exit code ").partition("\n")
        if call == self._command and (code.isdigit() or not failed):
            self.ran(rest, failed)
            return exited(code, rest) if failed else None
        if failed and "No such tool available" in output:
            named = output.rpartition("available: ")[2]
            return self.deny(named.partition(".")[0].partition("<")[0])
        return None

    def _result(self, result: dict[str, Any]) -> str | None:
        text = _text_of_result(result)
        if result.get("num_turns") == 0 and not (result.get("is_error") or text):
            return None  # A resumed conversation first closes the turn of a background command, and then works.
        self.finished = True
        self.failure = None
        self.out_of_budget = result.get("subtype") == "error_max_budget_usd"
        shown = None
        if result.get("is_error") or str(result.get("terminal_reason")).startswith("aborted"):
            shown = self._failed(text, result)
        else:
            self._is_structured = result.get("structured_output") is not None
            self.say(as_json(result["structured_output"]) if self._is_structured else text)
        for denial in result.get("permission_denials") or ():
            self.deny(action(denial["tool_name"], denial.get("tool_input")))
        self._take_usage(result)
        return shown

    def _failed(self, text: str, result: dict[str, Any]) -> str:
        if self.hopeless and self.last_error:  # We interrupted it, and the result speaks only of that.
            self.failure = self.last_error
            return f"error: {self.failure.message}"
        shown = self.fail(text or str(result.get("subtype")), result.get("api_error_status"))
        assert self.failure
        for code in (self._error_code, result.get("api_error"), result.get("terminal_reason")):
            self.failure = replace(self.failure, kind=_CODES.get(code, self.failure.kind))
        if self._spent_plan:
            resets_at = self._spent_plan.resets_at or self.failure.resets_at
            self.failure = Failure("quota", self.failure.message, resets_at)
        return shown

    def _take_usage(self, result: dict[str, Any]) -> None:
        """`usage` leaves out subagents, and the turn that met the budget. `modelUsage` has the whole conversation."""
        by_model = [_model_tokens(model) for model in (result.get("modelUsage") or {}).values()]
        self._tokens_are_totals = bool(by_model)
        tokens = total(by_model) if by_model else _tokens(result.get("usage"))
        self.usage = counted(tokens.input_tokens, tokens.output_tokens, result.get("total_cost_usd"))

    def split_usage(self, earlier: Usage) -> tuple[Usage, Usage]:
        if self.usage == Usage():  # The call was killed. claude's totals will hold it only if it saved its cost.
            has_saved = self.so_far.cost_usd is not None
            return self.so_far, total([earlier, self.so_far]) if has_saved else earlier
        if self._tokens_are_totals:
            return since(self.usage, earlier)
        if self.usage.cost_usd == 0 and not self.usage.tokens:  # The call failed before it loaded its totals.
            return self.usage, earlier
        return since(self.usage, Usage(cost_usd=earlier.cost_usd))

    def report(self, request: Request, exit_code: int, stdout: str, stderr: str, earlier: Usage) -> Report:
        """A model that answers in text is reminded of the schema, and its reply to that may hold no answer."""
        if request.answer_schema and not self._is_structured and "{" not in self.message:
            self.message = self._last_object or self.message
        return super().report(request, exit_code, stdout, stderr, earlier)


class ClaudeSessionFile(SessionFile):
    """The cost is written only when claude ends in good order."""

    pattern = "projects/*/{id}.jsonl"
    markers = (b'"usage"', b'"cost-state"')

    def entry(self, entry: dict[str, Any]) -> None:
        match entry:
            case {"type": "assistant", "message": {"id": str(answer), "usage": dict(usage)}}:
                self.answers[answer] = _tokens(usage)
                self.lacks_cost |= self.answers[answer].tokens > 0
            case {"type": "cost-state", "totalCostUSD": cost}:
                self.answers["cost"] = counted(cost_usd=cost)
                self.lacks_cost = False


def _tokens(usage: dict[str, Any] | None) -> Usage:
    if not usage:
        return Usage()
    return counted(sum(usage.get(key) or 0 for key in _INPUT_TOKENS), usage.get("output_tokens"))


def _model_tokens(model: dict[str, Any]) -> Usage:
    return counted(sum(model.get(key) or 0 for key in _MODEL_INPUT_TOKENS), model.get("outputTokens"))


def _text_of_result(result: dict[str, Any]) -> str:
    errors = result.get("errors") or ()
    return str(result.get("result") or "; ".join(map(str, errors)))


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

    def billed_key(self, environment: Mapping[str, str]) -> str | None:
        """Without a terminal, claude takes a key without asking."""
        own = environment.get("CLAUDE_CONFIG_DIR")
        has_subscription = (
            environment.get("CLAUDE_CODE_OAUTH_TOKEN")
            or mentions(Path(own or Path.home(), ".claude.json"), '"oauthAccount"')
            or mentions(Path(own or Path.home() / ".claude", ".credentials.json"), '"claudeAiOauth"')
        )
        keys = filter(environment.get, ("ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY"))
        return next(keys, None) if has_subscription else None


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
    settings, environment = _kept(request, folder)
    is_confined = request.sandbox == "full-auto" and request.can_confine()
    is_sandboxed = request.sandbox != "read-only" and not is_confined and _has_sandbox(request)
    argv += _permissions(request, has_shell=is_confined or is_sandboxed, has_web=is_confined)
    argv += ["--strict-mcp-config", "--setting-sources=", f"--settings={settings_file}"]
    files = {}
    if instructions := _standing_instructions(request, folder, home(request)):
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


def _standing_instructions(request: Request, own_folder: Path, home: Path) -> str:
    """The user's, then the project's from the top of the tree down to the working directory."""
    found: dict[Path, str] = {}
    for path in (own_folder / "CLAUDE.md", *_rule_files(own_folder)):
        _gather(path, found, home, within=Path("/"))
    folders = [folder for folder in (request.workdir, *request.workdir.parents) if folder.is_relative_to(request.root)]
    for folder in reversed(folders):
        for path in (*(folder / name for name in _IN_EACH_FOLDER), *_rule_files(folder / ".claude")):
            # An executor can edit these files, so they cannot bring in one from outside the project.
            _gather(path, found, home, within=request.root.resolve())
    return "\n\n".join(f"Instructions from {path}:\n\n{text}" for path, text in found.items() if text.strip())


def _rule_files(folder: Path) -> list[Path]:
    return sorted((folder / "rules").rglob("*.md"))


def _gather(path: Path, found: dict[Path, str], home: Path, within: Path, hops: int = 0) -> None:
    try:
        real = path.resolve(strict=True)
        if real in found or len(found) >= _MOST_FILES or not (real.is_file() and real.is_relative_to(within)):
            return
        with real.open(encoding="utf-8-sig", errors="replace") as file:
            text = file.read(_MOST_CHARACTERS)
    except (OSError, ValueError, RuntimeError):  # Most words after an `@` name no file.
        return
    if "\0" in text:
        return
    found[real] = text
    if hops == _MOST_HOPS:
        return
    for written in re.findall(_IMPORT, re.sub(_CODE, "", text)):
        name = written.replace("\\ ", " ").partition("#")[0].rstrip(".,;:)")
        imported = home / name[2:] if name.startswith("~/") else path.parent / name
        _gather(imported, found, home, within, hops + 1)


class _Permissions(Struct):
    deny: list[str] = []


class _Settings(Struct):
    env: dict[str, Any] = {}
    permissions: _Permissions | None = None


def _kept(request: Request, folder: Path) -> tuple[dict[str, Any], dict[str, str]]:
    """The settings, and the variables. Variables may be keys, so they stay off the disk."""
    own = folder / "settings.json"
    local = (request.checkout or request.root) / _LOCAL  # Git ignores it, so a worktree has none.
    # A login can run a command and redirect a key, so one that an executor may have written is not used.
    logins = [own, local] if local.is_file() and request.is_users_own(local) else [own]
    settings: dict[str, Any] = {}
    variables: dict[str, str] = {}
    for path in logins:
        everything, known = _read(path)
        settings |= {key: everything[key] for key in _KEPT if key in everything}
        variables |= {name: str(value) for name, value in known.env.items()}
    deny = []
    for path in dict.fromkeys((own, request.root / _SHARED, request.root / _LOCAL, local)):
        permissions = _read(path)[1].permissions
        deny += permissions.deny if permissions else []
    return {**settings, "permissions": {"deny": deny}}, variables


def _read(path: Path) -> tuple[dict[str, Any], _Settings]:
    try:
        written = path.read_text("utf-8-sig") if path.is_file() else ""
        text = written.strip() or "{}"
        return json.decode(text, type=dict[str, Any]), json.decode(text, type=_Settings)
    except (OSError, UnicodeError, DecodeError) as error:
        raise InputError(f"cannot read claude's settings in {path}: {error}", "correct that file") from error
