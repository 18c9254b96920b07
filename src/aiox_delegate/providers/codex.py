"""OpenAI's codex CLI, which brings its own OS sandbox, and Ollama's models through it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from msgspec.structs import replace

from aiox_delegate.model.errors import InputError, choose_from
from aiox_delegate.model.execution import Invocation, Report, Request, Usage
from aiox_delegate.providers.base import EFFORTS, OWN_SERVER, Provider, as_json, home, mentions, option, own_cache
from aiox_delegate.providers.transcript import SessionFile, Transcript, action, counted, exited

_MOST_NETWORK_WAITS = 5
_PROFILE = ".config.toml"
_ENFORCED = {
    "read-only": "codex's sandbox: no writes, no network",
    "workspace-write": "codex's sandbox: writes to the work tree and temporary folder, no network",
    "full-auto": "codex's sandbox: writes to the work tree and temporary folder, network open",
    "danger-full-access": "nothing",
}

_URL = "CODEX_OSS_BASE_URL"
_PORT = 11434


class CodexTranscript(Transcript):
    _network_waits = 0

    def event(self, event: dict[str, Any]) -> str | None:
        match event:
            case {"type": "thread.started", "thread_id": str(session)}:
                self.session = session
            case {"type": "item.started", "item": dict(item)}:
                self.may_be_done = False
                return action("$", item) if item["type"] == "command_execution" else None
            case {"type": "item.completed", "item": dict(item)}:
                return self._item(item)
            case {"type": "error", "message": str(message)}:
                self.retry(message)
                self._network_waits += "waiting for network" in message
                self.hopeless = self._network_waits >= _MOST_NETWORK_WAITS
                return f"warning: {message}"
            case {"type": "turn.completed"}:
                self.finished = True
                self.usage = _tokens(event.get("usage") or {})
            case {"type": "turn.failed"}:
                self.finished = True
                error = event.get("error")
                return self.fail(str(error.get("message") if isinstance(error, dict) else error))
        return None

    def _item(self, item: dict[str, Any]) -> str | None:
        if item["type"] == "error":
            return f"warning: {item['message']}"
        self._network_waits = 0
        self.may_be_done &= item["type"] == "todo_list"  # That list is closed after the last message.
        match item:
            case {"type": "agent_message", "text": str(text)}:
                return self.say(text)
            case {"type": "command_execution", "status": "declined"}:
                return self.deny(str(item["command"]))
            case {"type": "command_execution", "aggregated_output": str(output), "exit_code": code}:
                self.ran(output, failed=code != 0)
                return exited(code, output)
            case {"type": "file_change", "changes": list(changes), "status": status}:
                edits = ", ".join(f"{change['kind']} {change['path']}" for change in changes)
                if status != "completed":
                    return self.deny(edits)
                self.sandbox_works = self.progressed = True
                return edits
            case {"type": "mcp_tool_call", "server": server, "tool": tool}:
                return f"{server}.{tool}"
            case {"type": "web_search", "query": query}:
                return f"search {query}"
        return None

    def report(self, request: Request, exit_code: int, stdout: str, stderr: str, earlier: Usage) -> Report:
        for line in stderr.splitlines():
            if reason := line.partition("patch rejected: ")[2]:
                self.deny(f"a patch: {reason}")
            elif line.startswith("Failed to write file") and not self.sandbox_error:
                self.sandbox_error = f"{line}; try `codex sandbox -- true`"  # A patch is not told why.
        return super().report(request, exit_code, stdout, stderr, earlier)

    def split_usage(self, earlier: Usage) -> tuple[Usage, Usage]:
        return self.split_running_total(earlier)


class CodexSessionFile(SessionFile):
    pattern = "sessions/*/*/*/rollout-*-{id}.jsonl"
    markers = (b'"token_', b'"receiver_thread_ids"')
    _has_records = False

    def entry(self, entry: dict[str, Any]) -> None:
        match entry["type"], entry["payload"]:
            case "token_usage_record", {"response_id": answer, "usage": usage}:
                self._has_records = True
                self.answers[answer] = _tokens(usage)
            # An older codex writes only these, and repeats them.
            case "event_msg", {"type": "token_count", "info": dict(info)} if not self._has_records:
                self.answers[info["total_token_usage"]["total_tokens"]] = _tokens(info["last_token_usage"])
            case "event_msg", {"item": {"receiver_thread_ids": list(subagents)}}:
                for subagent in subagents:  # codex's own total leaves them out.
                    self.search(subagent)


def _tokens(usage: dict[str, Any]) -> Usage:
    return counted(usage.get("input_tokens"), usage.get("output_tokens"))


class Codex(Provider):
    name = "codex"
    executables = ("codex",)
    install_hint = "npm install -g @openai/codex"
    version_argv = ("codex", "--version")
    sandbox_probe = ("codex", "sandbox", "--", "true")
    newest_too_old = (0, 120, 0)
    help_argv = ("codex", "exec", "--help")
    needed_flags = ("--ignore-rules", "--output-schema")
    efforts = EFFORTS
    prompt_limit = 1_048_576
    session_file = CodexSessionFile

    def invocation(self, request: Request) -> Invocation:
        argv = ["codex", "exec", *_sandbox(request), "-C", str(request.workdir), "--json", "--skip-git-repo-check"]
        argv += [*self.model_options(request), *option("--profile", _profile(request))]
        if effort := self.effort(request):
            argv += ["-c", f"model_reasoning_effort={as_json(effort)}"]
        files = {request.scratch / "answer.schema.json": request.answer_schema} if request.answer_schema else {}
        argv += [f"--output-schema={path}" for path in files]
        files |= {folder / ".keep": "" for folder in _own_temporary_folder(request)}
        argv += ["resume", request.resume] if request.resume else []
        argv += [f"--image={image}" for image in request.images]
        return Invocation(
            argv=(*argv, "-"), enforced=_ENFORCED[request.sandbox], environment=_cache(request), files=files
        )

    def model_options(self, request: Request) -> list[str]:
        return ["-m", request.model] if request.model else []

    def transcript(self) -> Transcript:
        return CodexTranscript()

    def folder(self, request: Request) -> Path:
        return _folder(request)

    def billed_key(self, environment: Mapping[str, str]) -> str | None:
        """`codex exec` prefers this key to a login. It does not prefer OPENAI_API_KEY."""
        login = Path(environment.get("CODEX_HOME") or Path.home() / ".codex", "auth.json")
        return "CODEX_API_KEY" if environment.get("CODEX_API_KEY") and mentions(login, '"refresh_token"') else None


def _folder(request: Request) -> Path:
    return home(request, ".codex", "CODEX_HOME")


def _sandbox(request: Request) -> list[str]:
    """States everything outright, since the user's configuration would fill any gap, on a resume too."""
    level = "workspace-write" if request.sandbox == "full-auto" else request.sandbox
    settings: dict[str, object] = {"approval_policy": "never"}
    if level == "workspace-write":
        settings["sandbox_workspace_write.network_access"] = request.sandbox == "full-auto"
        temporary = _own_temporary_folder(request)
        roots = [*temporary, request.cache] if temporary and request.cache else temporary
        settings["sandbox_workspace_write.writable_roots"] = list(map(str, roots))
        for folder in temporary:
            settings["sandbox_workspace_write.exclude_slash_tmp"] = True
            settings["sandbox_workspace_write.exclude_tmpdir_env_var"] = True
            settings["shell_environment_policy.set.TMPDIR"] = str(folder)
    settings |= {f"shell_environment_policy.set.{name}": value for name, value in _guards(request).items()}
    if any(mentions(file, OWN_SERVER) for file in _settings_files(request)):
        # Our server runs outside the sandbox, and would let the executor accept work. An entry must have a command.
        settings[f"mcp_servers.{OWN_SERVER}.command"] = "aiox-delegate"
        settings[f"mcp_servers.{OWN_SERVER}.enabled"] = False
    argv = ["-s", level]
    for key, value in settings.items():
        argv += ["-c", f"{key}={as_json(value)}"]
    # A command that one of the user's rules allows would run outside the sandbox.
    return argv if level == "danger-full-access" else [*argv, "--ignore-rules"]


def _own_temporary_folder(request: Request) -> list[Path]:
    """A private temporary folder, if the system's holds a git folder.

    codex may write to the temporary folder, and protects only the `.git` right in its working directory.
    """
    system = [Path(folder).resolve() for folder in ("/tmp", request.environment.get("TMPDIR") or "/tmp")]
    others = [path.resolve() for path in request.git_dirs if path != request.workdir / ".git"]
    exposed = any(path.is_relative_to(folder) for path in others for folder in system)
    return [request.scratch / "tmp"] if exposed else []


def _cache(request: Request) -> dict[str, str]:
    return own_cache(request, has_network=request.sandbox == "full-auto")


def _settings_files(request: Request) -> list[Path]:
    above = [folder for folder in request.workdir.parents if folder.is_relative_to(request.root)]
    folders = (request.workdir, *above, request.checkout or request.root)
    return [*_folder(request).glob("*config.toml"), *(folder / ".codex/config.toml" for folder in folders)]


def _guards(request: Request) -> dict[str, str]:
    """The block on pushes, the depth of delegation and the cache, if the user's settings may filter them out."""
    filtered = any(mentions(file, "shell_environment_policy") for file in _settings_files(request))
    ours = ("GIT_CONFIG_PARAMETERS", "AIOX_")
    guards = {name: value for name, value in request.environment.items() if name.startswith(ours)}
    return guards | _cache(request) if filtered else {}


def _profile(request: Request) -> str | None:
    """codex itself goes ahead without a profile that it cannot find."""
    if request.profile:
        folder = _folder(request)
        known = sorted(path.name.removesuffix(_PROFILE) for path in folder.glob(f"*{_PROFILE}"))
        if request.profile not in known:
            hint = choose_from(request.profile, known) if known else f"create {folder / request.profile}{_PROFILE}"
            raise InputError(f"codex has no profile {request.profile} in {folder}", hint)
    return request.profile


class Ollama(Codex):
    """A local model. Ollama alone has no tools, so codex drives it, with its sandbox and its events."""

    name = "ollama"
    install_hint = "npm install -g @openai/codex (it drives the model), and run `ollama serve`"

    def invocation(self, request: Request) -> Invocation:
        planned, host = super().invocation(request), request.environment.get("OLLAMA_HOST", "").strip()
        # codex ignores OLLAMA_HOST.
        return replace(planned, environment={_URL: _url(host)}) if host and _URL not in request.environment else planned

    def billed_key(self, environment: Mapping[str, str]) -> str | None:
        return None

    def model_options(self, request: Request) -> list[str]:
        if not request.model:  # codex would start to download a large one of its own choice.
            raise InputError("ollama needs a model", "add --model NAME, with a name from `ollama list`")
        return ["--oss", "--local-provider", "ollama", *super().model_options(request)]


def _url(host: str) -> str:
    """Ollama takes a host with or without a scheme and a port."""
    if "://" in host:
        return f"{host.rstrip('/')}/v1"
    try:
        parts = urlsplit(f"//{host}")
        address = parts.netloc if parts.port else f"{parts.netloc}:{_PORT}"
    except ValueError as error:
        raise InputError(f"OLLAMA_HOST is not an address: {host}", "set it as HOST:PORT") from error
    return f"http://{'' if parts.hostname else '127.0.0.1'}{address}{parts.path.rstrip('/')}/v1"
