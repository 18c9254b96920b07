"""A sandbox of the rules that macOS enforces, applied by `sandbox-exec`. It has not been run on macOS.

In a profile, the last rule that matches wins, and a path matches only in its real form: `/private/tmp`, not `/tmp`.
"""

import os
import re
import subprocess
from collections.abc import Iterable, Iterator
from pathlib import Path

from aiox_delegate.system.sandbox.rules import Rule, Sandbox, start_complaint

PROGRAM = "/usr/bin/sandbox-exec"
_NETSTAT = "/usr/sbin/netstat"
SHARED_TEMPORARY_FOLDERS = (Path("/private/tmp"), Path("/private/var/tmp"))
_USER_TEMPORARY, _USER_CACHE = 65537, 65538  # _CS_DARWIN_USER_TEMP_DIR and _CS_DARWIN_USER_CACHE_DIR in unistd.h.
_MKTEMP_NAME = r"[^/.]+(\.X+)?\." + "[A-Za-z0-9]" * 8 + "[A-Za-z0-9]*"

_NO_WRITES = (
    "(version 1)",
    "(allow default)",
    "(deny file-write*)",
    '(allow file-write* (subpath "/dev"))',
    # Through these, a process outside the sandbox would do the writing.
    "(deny appleevent-send)",
    "(deny lsopen)",
    "(deny job-creation)",
    "(deny user-preference-write)",
)
_NOTHING_OF_THE_USERS = (
    "(deny signal process-info*)",
    "(allow signal process-info* (target self) (target same-sandbox))",
    '(deny mach-lookup (global-name "com.apple.securityd.xpc") (global-name "com.apple.pasteboard.1"))',
)
_LOOPBACK_ONLY = (
    "(deny network*)",
    '(allow network-bind (local ip "*:*"))',  # Test servers often listen on every address.
    '(allow network-inbound (local ip "localhost:*"))',
    '(allow network-outbound (remote ip "localhost:*"))',
    # The first serves the keychain, but TLS needs it too, so it is closed only here. The second looks up names.
    '(deny mach-lookup (global-name "com.apple.SecurityServer") (global-name "com.apple.dnssd.service"))',
)
_NO_DAEMONS = (
    "(deny network-outbound (remote unix-socket))",
    '(allow network-outbound (remote unix-socket (path-literal "/private/var/run/mDNSResponder")))',
)


def trouble() -> str | None:
    return start_complaint("sandbox-exec", command(Sandbox()))


def user_folders() -> list[Path]:
    """The user's temporary folder and cache under `/var/folders`. Apple's tools use them whatever TMPDIR says."""
    try:
        return [Path(os.confstr(name) or "/tmp").resolve() for name in (_USER_TEMPORARY, _USER_CACHE)]
    except (OSError, ValueError):
        return []


def command(sandbox: Sandbox) -> list[str]:
    profile = list(_NO_WRITES)
    if not sandbox.reaches_daemons:
        profile += [*_NOTHING_OF_THE_USERS, *_NO_DAEMONS] if sandbox.network else _NOTHING_OF_THE_USERS
    if not sandbox.network:
        profile += _LOOPBACK_ONLY
        # Loopback is the machine's own here, so the user's servers are closed one by one.
        profile += [f'(deny network-outbound (remote ip "localhost:{port}"))' for port in _ports_in_use()]
    # Unlike a mount, a rule also holds for a path that is yet to be made.
    rules = [Rule(rule.path.resolve(), rule.access) for rule in sandbox.ordered(absent_too=True)]
    steps = [(rule.path, list(_for_rule(rule))) for rule in rules]
    steps += _for_temporary_files()
    for _, lines in sorted(steps, key=lambda step: step[0]):
        profile += lines
    profile += _no_renaming(rule.path for rule in rules if rule.access != "write")
    return [PROGRAM, "-p", "\n".join(profile)]


def _ports_in_use() -> list[str]:
    """psutil may list other users' servers only as root, and netstat may always."""
    if not os.path.exists(_NETSTAT):
        return []
    listing = subprocess.run([_NETSTAT, "-an", "-p", "tcp"], capture_output=True, text=True).stdout
    return sorted(set(re.findall(r"(?m)\.(\d+) +\*\.\* +LISTEN\b", listing)))


def _for_rule(rule: Rule) -> Iterator[str]:
    place = f"(subpath {_quoted(rule.path)})"
    if rule.access == "hidden":
        # Folders stay listable, because tools look through every parent of the one that they work in.
        yield f"(deny file-read-data (require-all {place} (vnode-type REGULAR-FILE)))"
    else:
        yield f"(allow file-read-data {place})"
    if rule.access == "write":
        yield f"(allow file-write* {place})"
        yield f"(allow network-bind network-inbound (local unix-socket {place}))"
        yield f"(allow network-outbound (remote unix-socket {place}))"
    else:
        yield f"(deny file-write* {place})"


def _for_temporary_files() -> list[tuple[Path, list[str]]]:
    """`sh` and a bare `mktemp` ignore TMPDIR. They get their own names, and not the folders, which others use too.

    The cache of Apple's `git`, `make` and `cc` shims stays closed, since it says which programs the user will run.
    The variable `xcrun_db` gives a check one of its own.
    """
    names = dict.fromkeys(SHARED_TEMPORARY_FOLDERS, "sh-thd[^/]*")
    names |= dict.fromkeys(user_folders()[:1], _MKTEMP_NAME)
    steps = []
    for folder, name in names.items():
        pattern = f'(regex #"^{re.escape(str(folder))}/{name}(/|$)")'
        # `sh` first asks whether it may write to the folder.
        lines = [
            f"(allow file-write-data (literal {_quoted(folder)}))",
            f"(allow file-read-data file-write* {pattern})",
        ]
        steps.append((folder, lines))
    return steps


def _no_renaming(guarded: Iterable[Path]) -> list[str]:
    """A rule goes by path, so renaming a folder above a guarded one would take that out of the rule's reach."""
    folders = sorted({folder for path in guarded for folder in path.parents})
    return [f"(deny file-write-unlink (literal {_quoted(folder)}))" for folder in folders]


def _quoted(path: Path) -> str:
    escaped = str(path).replace("\\", "\\\\").replace('"', '\\"')
    return f'"{escaped}"'
