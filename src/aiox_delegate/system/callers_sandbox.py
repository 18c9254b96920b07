"""The sandbox of an agent that calls us: whether we are inside it, and the traces that it leaves outside."""

import os
import stat
from pathlib import Path

from aiox_delegate.model.errors import RepositoryError
from aiox_delegate.system.files import state_home

# claude's sandbox mounts /dev/null over those of these names that its working directory lacks, and over a dozen in
# `.claude/`. From outside they are empty, read-only files for as long as one of its commands runs.
_MASKED = frozenset(
    """.bash_profile .bashrc .gitconfig .gitmodules .idea .mcp.json .profile .ripgreprc .vscode .zprofile
    .zshrc""".split()
)
_ANY_WRITE = stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH
CLAUDES_IGNORE_RULE = b"**/.claude/.cc-writes/\n"  # It adds this to the user's global ignore file.

_UNKNOWN_AGENT = "NAME"
_AGENT_BY_VARIABLE = {"CODEX_SANDBOX": "codex", "CODEX_THREAD_ID": "codex", "SANDBOX_RUNTIME": "claude"}


class InSandboxError(RepositoryError):
    def __init__(self, agent: str, why: str = "so it can only read") -> None:
        whose = "an agent's" if agent == _UNKNOWN_AGENT else f"{agent}'s"
        hint = (
            "use the tools of the aiox-delegate MCP server, which runs outside that sandbox; if you have none, ask "
            f"the user to run `aiox-delegate init --agent {agent}` in a terminal and to restart the agent"
        )
        super().__init__(f"this command is inside {whose} sandbox, {why}", hint)


def sandboxed_by(folder: Path) -> str | None:
    """The agent whose sandbox holds this process, if any. `folder` is in the repository.

    An agent's variables alone prove nothing, since a command that it runs outside its sandbox has them too.
    """
    named = next((agent for variable, agent in _AGENT_BY_VARIABLE.items() if os.environ.get(variable)), None)
    for place in (folder, *folder.parents):
        if any(_is_masked(place / name) for name in _MASKED):
            return "claude"
        if os.path.exists(place / ".git"):
            if not _can_write(place / ".git") and (named or os.statvfs(place / ".git").f_flag & os.ST_RDONLY):
                return named or _UNKNOWN_AGENT
            break
    return named if named and not _can_write(state_home()) else None


def require_outside(folder: Path) -> None:
    """Such a sandbox keeps our records read-only, cuts a provider's network, and ends all that a command starts."""
    if agent := sandboxed_by(folder):
        raise InSandboxError(agent)


def _is_masked(path: Path) -> bool:
    """People link such files to /dev/null too, so only a mount counts."""
    try:
        return stat.S_ISCHR(path.lstat().st_mode)
    except OSError:
        return False


def _can_write(path: Path) -> bool:
    return os.access(next(place for place in (path, *path.parents) if os.path.exists(place)), os.W_OK)


def is_placeholder(root: Path, path: str) -> bool:
    """Whether a sandbox has made this file, only to mount something over it."""
    folder, _, name = path.rpartition("/")
    if name != ".codex" and name not in _MASKED and not f"/{folder}".endswith("/.claude"):
        return False
    try:
        info = (root / path).lstat()
    except OSError:
        return True  # The command has ended since the file was listed.
    is_empty_file = stat.S_ISREG(info.st_mode) and info.st_size == 0
    return is_empty_file and (name == ".codex" or not info.st_mode & _ANY_WRITE)  # An older codex leaves that one.
