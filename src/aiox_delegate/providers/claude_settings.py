"""What a sandboxed claude keeps of the user's settings: the way to the model, and every rule that narrows.

Lists of permissions merge across settings files, so claude is told to load none, and gets this selection instead.
"""

from pathlib import Path
from typing import Any

from msgspec import DecodeError, Struct, json

from aiox_delegate.model.errors import InputError
from aiox_delegate.model.execution import Request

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


class _Permissions(Struct):
    deny: list[str] = []


class _Settings(Struct):
    env: dict[str, Any] = {}
    permissions: _Permissions | None = None


def kept(request: Request, folder: Path) -> tuple[dict[str, Any], dict[str, str]]:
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
