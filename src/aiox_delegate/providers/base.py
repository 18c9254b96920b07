"""What every provider has, and how `held` keeps a CLI that has no sandbox of its own to a sandbox level.

The CLI needs the network to reach its model, so a shell that it starts has the network too. That is `full-auto`.
Below that level, and wherever we cannot confine, the executor gets no shell.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from pathlib import Path

from msgspec import Struct, json
from msgspec.structs import replace

from aiox_delegate.model.errors import InputError, choose_from, unfit_name
from aiox_delegate.model.execution import Confinement, Invocation, Request, Sandbox
from aiox_delegate.providers.transcript import SessionFile, Transcript

__all__ = ["EFFORTS", "Provider", "Transcript", "as_json", "home", "option"]


EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")

OWN_SERVER = "aiox-delegate"  # The name that `init --agent` gives our MCP server.

NO_SHELL = (
    "\n\nYou have file tools but no shell in this run. Do not try to run commands, and do not count that as a"
    " blocker: the checks are run for you afterwards.\n"
)

# These tools fail where they cannot write to their cache. pip and Yarn 1 do without.
_CACHE_VARIABLES = {
    "UV_CACHE_DIR": "uv",
    "npm_config_cache": "npm",
    "NPM_CONFIG_CACHE": "npm",
    "BUN_INSTALL_CACHE_DIR": "bun",
    "GOCACHE": "go-build",
    "GOLANGCI_LINT_CACHE": "golangci-lint",
}


class Provider(ABC):
    name: str
    executables: tuple[str, ...]  # The first that is on PATH replaces the invocation's argv[0].
    install_hint: str
    version_argv: tuple[str, ...] | None = None  # As in an invocation, argv[0] stands for the executable.
    sandbox_probe: tuple[str, ...] | None = None  # Exits 0 if the provider's own sandbox starts.
    prompt_limit: int | None = None  # In characters.
    resumes: bool = True
    newest_too_old: tuple[int, ...] = ()  # The last release that is known to lack an option that we pass.
    help_argv: tuple[str, ...] | None = None
    needed_flags: tuple[str, ...] = ()  # A release whose help lacks one of these is too old.
    efforts: tuple[str, ...] = ()  # The levels of reasoning effort that it takes.
    reports_tokens: bool = True
    reports_cost: bool = False
    reports_on_interrupt: bool = False  # After SIGINT it still says what it has spent.
    session_file: type[SessionFile] | None = None
    needs_session_id: bool = False  # It would name its conversation only at the end.

    @abstractmethod
    def invocation(self, request: Request) -> Invocation:
        """Raises InputError for an option that this provider cannot honour. Starts and writes nothing."""

    @abstractmethod
    def transcript(self) -> Transcript: ...

    def folder(self, request: Request) -> Path:
        """Where the CLI keeps its settings and its session files."""
        return home(request, f".{self.name}")

    def billed_key(self, environment: Mapping[str, str]) -> str | None:
        """The variable whose key would be billed, although the user is logged in with a subscription."""
        return None

    def refuse(self, **options: object) -> None:
        """Raises if any of these options, which this provider has no way to honour, was given."""
        for name, value in options.items():
            if value:
                raise InputError(f"{self.name} cannot take --{name}", f"leave --{name} out, or use another provider")

    def effort(self, request: Request) -> str | None:
        """The level that was asked for. Some CLIs would pass an unknown one on, or drop it in silence."""
        if not request.effort:
            return None
        self.refuse(effort=not self.efforts)
        level = request.effort.strip().lower()
        if level not in self.efforts:
            raise InputError(f"{self.name} has no effort level {request.effort}", choose_from(level, self.efforts))
        return level


def option(flag: str, value: object) -> list[str]:
    """One argument, so that a value is never taken for an option. None if there is no value."""
    return [f"{flag}={value}"] if value else []


def as_json(value: object) -> str:
    try:
        return json.encode(value).decode()
    except UnicodeEncodeError as error:
        raise unfit_name(error) from error


def home(request: Request, default: str = "", variable: str = "") -> Path:
    """The folder that `variable` names, else `default` under the user's home."""
    if folder := request.environment.get(variable):
        return request.workdir / folder
    return Path(request.environment.get("HOME") or Path.home(), default)


def mentions(file: Path, word: str) -> bool:
    try:
        return word.encode() in file.read_bytes()
    except OSError:
        return False


class State(Struct, frozen=True, kw_only=True):
    """What a CLI must write to outside the work tree, and the parts of that which steer its later runs."""

    folders: tuple[Path, ...]
    settings: Mapping[Path, str | None] = {}  # Each file with a content that changes nothing, if there is one.
    setting_folders: tuple[Path, ...] = ()


def granted(request: Request) -> Sandbox:
    """The widest level, up to the one asked for, that can be held here."""
    return "workspace-write" if request.sandbox == "full-auto" and not request.can_confine() else request.sandbox


def own_cache(request: Request, *, has_network: bool) -> dict[str, str]:
    """The variables that lead tools to the executor's cache. The user's stays read-only, since their tools trust it."""
    if request.cache is None:
        return {}
    variables = {name: str(request.cache / folder) for name, folder in _CACHE_VARIABLES.items()}
    if (request.workdir / ".venv").is_dir():  # Otherwise Poetry has its environment inside the user's cache.
        variables["POETRY_CACHE_DIR"] = str(request.cache / "poetry")
    if not has_network:  # `uv run` would build the project again after an edit, and has nothing to build it with.
        variables["UV_NO_SYNC"] = "1"
    return variables


def outbox(request: Request) -> Path:
    """Where a confined CLI leaves files for us."""
    return request.scratch / "outbox"


def left_in(path: Path, most: int = 4_000_000) -> str:
    """What a CLI left in the outbox, if it is a plain file."""
    if path.is_symlink() or not path.is_file():
        return ""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.read(most)


def confinement(request: Request, writable: Iterable[Path], read_only: Iterable[Path] = ()) -> Confinement:
    """The checkouts are named as read-only, since they may lie in the temporary folder."""
    work = () if request.sandbox == "read-only" else (request.workdir,)
    checkouts = {request.workdir, request.root, *(path.parent for path in request.git_dirs if path.name == ".git")}
    kept = (*sorted(checkouts.difference(work)), *request.git_dirs, request.scratch, *read_only)
    return Confinement(writable=(*work, outbox(request), *writable), read_only=kept)


def held(
    request: Request,
    argv: Iterable[str],
    state: State,
    environment: Mapping[str, str | None],
    files: Mapping[Path, str],
    below_full_auto: str = "no shell",
) -> Invocation:
    """Completes a command whose own options already give it the `granted` level."""
    level, argv = granted(request), tuple(argv)
    if level == "danger-full-access":
        return Invocation(argv=argv, enforced="nothing", environment=environment, files=files)
    writes = "no writes" if level == "read-only" else "writes to the work tree and temporary folder"
    enforced = f"{writes}, network open" if level == "full-auto" else f"{writes}, {below_full_auto}"
    suffix = "" if level == "full-auto" else NO_SHELL
    planned = Invocation(argv=argv, enforced=enforced, environment=environment, files=files, prompt_suffix=suffix)
    if not request.can_confine():
        enforced = f"{argv[0]}'s permissions alone, as nothing confines commands here: {enforced}"
        return replace(planned, enforced=enforced)
    folders = state.folders
    if level == "full-auto":
        # Only what exists can be made read-only, and a shell could plant the rest.
        absent = {path: text for path, text in state.settings.items() if text is not None and not _there(path)}
        files = {**absent, **files}
        folders += state.setting_folders
    return replace(
        planned,
        enforced=f"our confinement and {argv[0]}'s permissions: {enforced}",
        environment={**environment, **own_cache(request, has_network=True)},
        files=files,
        confinement=confinement(request, folders, (*state.settings, *state.setting_folders)),
    )


def _there(path: Path) -> bool:
    return path.is_symlink() or path.exists()
