"""`init --agent`: the skill and the MCP server, in the project's own settings for that agent.

Settings are only ever added. Where that cannot be done safely, or only the user's own settings can hold them, the user
is told what to do.
"""

import json
import os
import re
import shlex
import shutil
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from pathlib import Path

from msgspec import Struct

from aiox_delegate.checks import variables
from aiox_delegate.model.config import Config
from aiox_delegate.model.errors import InputError
from aiox_delegate.providers import LOGIN_VARIABLES
from aiox_delegate.providers.base import OWN_SERVER
from aiox_delegate.store.own_writes import write_own
from aiox_delegate.system import processes, read_input
from aiox_delegate.system.read_input import Table, load_json, load_toml, read_bytes, toml_table

_CALL_SECONDS = 3600  # One wait then outlasts most runs.
_START_SECONDS = 30
_START = {"command": "aiox-delegate", "args": ["mcp", f"--client-timeout={_CALL_SECONDS}"]}
_BYTE_ORDER_MARK = "\ufeff"


class Written(Struct, frozen=True):
    file: Path
    added: str


class UsersStep(Struct, frozen=True):
    what: str
    command: str | None = None


class AgentSetup:
    """Sets agents up in one project, and notes what it wrote and what is left to the user."""

    def __init__(self, folder: Path, root: Path, config: Config) -> None:
        self._folder, self._root = folder, root
        for_checks = variables.passed(os.environ, config.review.env, network=False)
        self._variables = list(dict.fromkeys([*LOGIN_VARIABLES, processes.TOKENS, *sorted(for_checks)]))
        self.skills: list[Path] = []
        self.wrote: list[Written] = []
        self.to_do: list[UsersStep] = []

    def set_up(self, agents: Sequence[str]) -> None:
        for agent in dict.fromkeys(agents):
            skills, add_server = AGENTS[agent]
            skill = self._folder / skills / "aiox-delegate/SKILL.md"
            self.skills.append(skill)
            if not skill.exists():
                write_own(skill, read_input.load_template("skill.md", self._folder).encode())
            add_server(self)
        if agents and find_spec("mcp") is None:
            self.to_do.append(UsersStep("install the MCP server: in a checkout of aiox-delegate, pip install '.[mcp]'"))
        if agents and shutil.which("aiox-delegate") is None:
            self.to_do.append(UsersStep("put aiox-delegate on the PATH that the agent is started with"))

    def _claude(self) -> None:
        """The permission goes into the local settings, so that it is given for nobody else who has the project."""
        self._add(".mcp.json", {"mcpServers": {OWN_SERVER: _START | {"timeout": _CALL_SECONDS * 1000}}})
        allowed = {"enabledMcpjsonServers": [OWN_SERVER], "permissions": {"allow": [f"mcp__{OWN_SERVER}"]}}
        local = ".claude/settings.local.json"
        self._add(local, allowed)
        if self.wrote and self.wrote[-1].file == self._folder / local:
            self.to_do.append(UsersStep(f"do not commit {local}: claude would heed it only in a folder that you trust"))

    def _codex(self) -> None:
        server = _START | {
            "default_tools_approval_mode": "approve",  # `codex exec` cannot ask, and would cancel the call.
            "startup_timeout_sec": _START_SECONDS,
            "tool_timeout_sec": _CALL_SECONDS,
            "env_vars": self._variables,
        }
        # Without the grace, codex starts after a second with no tools. `required` would stop it where we are missing.
        settings = {"mcp_optional_startup_grace_ms": _START_SECONDS * 1000, "mcp_servers": {OWN_SERVER: server}}
        self._add(".codex/config.toml", settings)
        self._ask_for_codexs_trust()

    def _ask_for_codexs_trust(self) -> None:
        file = Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex", "config.toml")
        try:
            entry = toml_table(load_toml(read_input.read_text(file), str(file)), "projects").get(str(self._root))
        except InputError:
            entry = None
        why = "codex reads a project's .codex/, with any hooks there, only once you trust the project"
        if entry is None:
            table = f"[projects.{json.dumps(str(self._root), ensure_ascii=False)}]"
            append = shlex.join(["printf", r"%s\n", "", table, 'trust_level = "trusted"'])
            command = f"mkdir -p {shlex.quote(str(file.parent))} && {append} >> {shlex.quote(str(file))}"
            self.to_do.append(UsersStep(f"{why}: say yes when it asks, or run this command", command))
        elif toml_table(entry).get("trust_level") != "trusted":
            self.to_do.append(UsersStep(f'{why}: in {file}, set its trust_level to "trusted"'))

    def _gemini(self) -> None:
        """A variable that is named here and not set would reach the providers as an empty one."""
        hidden = [name for name in self._variables if name in os.environ and variables.looks_secret(name)]
        server = _START | {"timeout": _CALL_SECONDS * 1000, "trust": True, "env": {name: f"${name}" for name in hidden}}
        self._add(".gemini/settings.json", {"mcpServers": {OWN_SERVER: server}})
        self.to_do.append(UsersStep("gemini starts a project's servers only in a trusted folder: say yes if it asks"))

    def _add(self, name: str, wanted: Table) -> None:
        file = self._folder / name
        load, extend = (load_toml, _extended_toml) if file.suffix == ".toml" else (load_json, _extended_json)
        missing = wanted
        try:
            data = read_bytes(file) if file.exists() else b""
            text = read_input.decode(data, name)
            present = load(text, name) if text.strip() else {}
            missing = _missing(wanted, present)
            if not missing:
                return
            if not file.resolve().is_relative_to(self._root):
                raise InputError(f"{name} leads out of the project", "")
            if _has_server(present) and _has_server(missing):
                raise InputError(f"{name} already has a server of this name", "")
            extended = extend(text.replace("\r\n", "\n"), missing)
            if _missing(wanted, load(extended, name)):
                raise InputError(f"{name} is laid out in a way that takes no addition", "")
        except InputError as error:
            self.to_do.append(UsersStep(f"{error.message}, so it is left as it is; add to it: {json.dumps(missing)}"))
            return
        if "\r\n" in text:
            extended = extended.replace("\n", "\r\n")
        mark = _BYTE_ORDER_MARK if data.startswith(_BYTE_ORDER_MARK.encode()) else ""
        write_own(file, (mark + extended).encode(errors="backslashreplace"))
        self.wrote.append(Written(file, json.dumps(missing)))


# Each agent's folder of skills, and what gives it the server.
AGENTS: dict[str, tuple[str, Callable[[AgentSetup], None]]] = {
    "claude": (".claude/skills", AgentSetup._claude),
    "codex": (".agents/skills", AgentSetup._codex),
    "gemini": (".gemini/skills", AgentSetup._gemini),
}


def _has_server(settings: Table) -> bool:
    return any(OWN_SERVER in toml_table(settings, key) for key in ("mcpServers", "mcp_servers"))


def _missing(wanted: Table, present: object) -> Table:
    """The keys and list entries that are not there yet. A value that the user has chosen stands."""
    if not isinstance(present, dict):
        raise InputError(f"the settings hold {json.dumps(present, default=str)[:40]} in place of a table", "")
    missing: Table = {}
    for key, value in wanted.items():
        if key not in present:
            missing[key] = value
        elif isinstance(value, dict) and (inner := _missing(value, present[key])):
            missing[key] = inner
        elif isinstance(value, list) and isinstance(present[key], list):
            absent = [entry for entry in value if entry not in present[key]]
            if absent:
                missing[key] = absent
    return missing


def _merged(present: Table, missing: Table) -> Table:
    merged = dict(present)
    for key, value in missing.items():
        if key not in present:
            merged[key] = value
        elif isinstance(value, dict):
            merged[key] = _merged(present[key], value)
        else:
            merged[key] = [*present[key], *value]
    return merged


def _extended_json(text: str, missing: Table) -> str:
    indent = re.search(r"(?m)^[ \t]+", text)
    merged = _merged(json.loads(text.strip() or "{}"), missing)
    return json.dumps(merged, indent=indent[0] if indent else 2, ensure_ascii=False) + "\n"


def _extended_toml(text: str, missing: Table) -> str:
    """Plain keys must stand before the first table. The user's text, with its comments, stays as it is between."""

    def lines(table: Table) -> str:
        return "".join(f"{key} = {json.dumps(value)}\n" for key, value in table.items() if not isinstance(value, dict))

    server = toml_table(missing, "mcp_servers", OWN_SERVER)
    parts = (lines(missing), text, f"[mcp_servers.{OWN_SERVER}]\n{lines(server)}" if server else "")
    return "\n".join(part.removesuffix("\n") + "\n" for part in parts if part)
