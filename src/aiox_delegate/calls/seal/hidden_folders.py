"""The folders that a sealed command cannot see, and what it gets back out of them."""

import os
import pwd
from collections.abc import Iterable
from pathlib import Path

from aiox_delegate.process.atomic_files import state_home
from aiox_delegate.process.sandbox.rules import Rule

SHARED = ("/tmp", "/var/tmp", "/run")  # Other programs keep their sockets and tickets here.
_NAMED_BY = ("TMPDIR", "XDG_RUNTIME_DIR", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "GRADLE_USER_HOME")
_SYSTEM_PARTS = ("/run/current-system", "/run/opengl-driver", "/etc/resolv.conf")


def closed(checkout: Path, more: Iterable[Path], *, is_covered: bool) -> tuple[Path, ...]:
    """With `is_covered`, a copy is mounted over the checkout, which hides all that is in it."""
    state = state_home()
    folders = [Path.home(), state, checkout, *map(Path, SHARED), Path("/var/run"), *more, *_credentials_elsewhere()]
    folders += [Path(os.environ[name]) for name in _NAMED_BY if os.environ.get(name, "").startswith("/")]
    found = []
    for folder in dict.fromkeys(folder.resolve() for folder in folders):
        is_hidden_already = state in folder.parents or (is_covered and folder.is_relative_to(checkout))
        if folder != Path("/") and not is_hidden_already:
            found.append(folder)
    return tuple(found)


def reopened(shown: list[Path], needed: Iterable[Path], hidden: tuple[Path, ...], settled: list[Path]) -> list[Rule]:
    """The rules for what the private home shows, and for each needed path that lies in a hidden folder.

    What lies in one of the `settled` folders is left to that folder's own rule.
    """
    opened = dict.fromkeys(shown)
    named = {*needed, *map(Path, _SYSTEM_PARTS)}
    for path in sorted(named.union(map(Path.resolve, named))):
        is_hidden = any(path.is_relative_to(folder) for folder in hidden)
        opens_a_whole_folder = any(folder.is_relative_to(path) for folder in hidden)  # As a PATH that names HOME would.
        if is_hidden and not opens_a_whole_folder and not any(parent in opened for parent in path.parents):
            opened[path] = None
    settled = [*settled, state_home()]
    return [Rule(path, "throwaway") for path in opened if not any(path.is_relative_to(each) for each in settled)]


def _credentials_elsewhere() -> list[Path]:
    """HOME may name another folder than the account's own, and cargo's folder may lie outside both."""
    found = []
    if cargo := os.environ.get("CARGO_HOME"):
        found += [Path(cargo, "credentials.toml"), Path(cargo, "credentials")]
    try:
        account = Path(pwd.getpwuid(os.getuid()).pw_dir)
    except KeyError:
        return found
    if account.resolve() != Path.home().resolve():
        found += [account / name for name in (".ssh", ".aws", ".gnupg", ".docker", ".config", ".netrc")]
    return found
