"""Sealing a command: bubblewrap or else Landlock on Linux, and the system's sandbox on macOS.

Landlock cannot serve here, because it cannot keep `.git` read-only inside a writable tree.
"""

import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from aiox_delegate.model.execution import Confinement
from aiox_delegate.system.sandbox import bubblewrap, landlock, rules, seatbelt
from aiox_delegate.system.sandbox.rules import Mechanism, Sandbox

__all__ = ["Mechanism", "can_overlay", "failed_to_set_up", "fix", "mechanism", "trouble", "wrap"]

_APPARMOR_SWITCH = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
_COMPLAINTS = ("bwrap: ", "landlock: ", "sandbox-exec: ")


@cache
def mechanism() -> Mechanism | None:
    """What seals commands here, if anything does. Being installed is not enough, so each is tried."""
    if sys.platform == "darwin":
        return None if seatbelt.trouble() else Mechanism("sandbox-exec")
    if bubblewrap.trouble() is None:
        return Mechanism("bubblewrap", overlays=bubblewrap.has_overlays())
    return None if landlock.trouble() else Mechanism("Landlock")


def trouble() -> str:
    """Why nothing seals commands here, in each mechanism's own words."""
    complaints = [seatbelt.trouble()] if sys.platform == "darwin" else [bubblewrap.trouble(), landlock.trouble()]
    return "; ".join(complaint for complaint in complaints if complaint)


def fix() -> str:
    """How to make the best mechanism of this system work."""
    if sys.platform == "darwin":
        return "run aiox-delegate outside any other sandbox, because sandboxes do not nest on macOS"
    if bubblewrap.program() is None:
        return "install bubblewrap (apt install bubblewrap)"
    with suppress(OSError):
        if _APPARMOR_SWITCH.read_text().strip() == "1":
            return (
                "AppArmor keeps bubblewrap from starting: install apparmor-profiles, copy bwrap-userns-restrict "
                "from /usr/share/apparmor/extra-profiles to /etc/apparmor.d, and reload AppArmor"
            )
    return "allow unprivileged user namespaces, which bubblewrap needs"


def wrap(argv: Sequence[str], sandbox: Sandbox, means: Mechanism) -> list[str]:
    if means.name == "bubblewrap":
        return [*bubblewrap.command(sandbox, overlays=means.overlays), *argv]
    if means.name == "Landlock":
        return [*landlock.command(sandbox), *argv]
    return [*seatbelt.command(sandbox), *argv]


def failed_to_set_up(output: str, sandbox: Sandbox, means: Mechanism) -> bool:
    """For a command that failed. Its output could only be pretending, so the sandbox is tried alone."""
    return output.startswith(_COMPLAINTS) and rules.start_complaint(means.name, wrap([], sandbox, means)) is not None


# Confining a provider's writes: bubblewrap on Linux, the system's sandbox on macOS.


@cache
def provider_mechanism() -> str | None:
    if sys.platform == "darwin":
        return None if seatbelt.trouble() else "sandbox-exec"
    return None if bubblewrap.trouble() else "bubblewrap"


def temporary_folders() -> tuple[Path, ...]:
    usual = Path("/tmp"), Path(os.environ.get("TMPDIR") or "/tmp")
    if sys.platform == "darwin":
        return *usual, *seatbelt.SHARED_TEMPORARY_FOLDERS, *seatbelt.user_folders()
    return usual


def wrap_provider(argv: Sequence[str], rules: Confinement, workdir: Path) -> list[str]:
    if sys.platform == "darwin":
        return [*seatbelt.command_for_writes(_access(rules)), *argv]
    words = [bubblewrap.program() or "bwrap", *bubblewrap.system()]
    for path, writable in _access(rules):
        if path.exists():
            words += ["--bind" if writable else "--ro-bind", str(path), str(path)]
    return [*words, *bubblewrap.ISOLATION, "--chdir", str(workdir), "--", *argv]


def _access(rules: Confinement) -> list[tuple[Path, bool]]:
    """Each path with whether it is writable, outermost first so that the deepest rule wins."""
    access = {path.resolve(): True for path in (*temporary_folders(), *rules.writable)}
    access |= {path.resolve(): False for path in rules.read_only}
    return sorted(access.items())
