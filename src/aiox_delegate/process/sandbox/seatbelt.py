"""A sandbox of the rules that macOS enforces, applied by `sandbox-exec`."""

import json
from pathlib import Path

from aiox_delegate.process.sandbox import trial
from aiox_delegate.process.sandbox.rules import Sandbox

PROGRAM = "/usr/bin/sandbox-exec"
# Through these services a command could read the keychain, or have a process outside the sandbox do its work.
_CLOSED_SERVICES = (
    '(deny mach-lookup (global-name "com.apple.SecurityServer") (global-name "com.apple.securityd.xpc"))',
    "(deny appleevent-send)",
    "(deny lsopen)",
    "(deny job-creation)",
)
_LOOPBACK_ONLY = (
    "(deny network*)",
    '(allow network-bind network-inbound (local ip "localhost:*"))',
    '(allow network-outbound (remote ip "localhost:*"))',
)
_NO_DAEMONS = (
    "(deny network-outbound (remote unix-socket))",
    '(allow network-outbound (remote unix-socket (path-literal "/private/var/run/mDNSResponder")))',
)


def trouble() -> str | None:
    return trial.complaint("sandbox-exec", command(Sandbox()))


def command(sandbox: Sandbox) -> list[str]:
    """In a profile, the last rule that matches wins."""
    profile = ["(version 1)", "(allow default)", "(deny file-write*)", f"(allow file-write* {subpath(Path('/dev'))})"]
    profile += _CLOSED_SERVICES
    profile += _NO_DAEMONS if sandbox.network else _LOOPBACK_ONLY
    for rule in sandbox.ordered():
        place = subpath(rule.path)
        if rule.access == "hidden":
            # Folders stay listable, because tools look through every parent of the one that they work in.
            profile.append(f"(deny file-read-data (require-all {place} (vnode-type REGULAR-FILE)))")
        else:
            profile.append(f"(allow file-read-data {place})")
        if rule.access == "write":
            profile.append(f"(allow file-write* {place})")
            profile.append(f"(allow network-bind network-inbound (local unix-socket {place}))")
            profile.append(f"(allow network-outbound (remote unix-socket {place}))")
        else:
            profile.append(f"(deny file-write* {place})")
    return [PROGRAM, "-p", "\n".join(profile)]


def subpath(path: Path) -> str:
    return f"(subpath {json.dumps(str(path), ensure_ascii=False)})"
