"""Sealing a command: bubblewrap or else Landlock on Linux, and the system's sandbox on macOS.

A caller describes a `Sandbox`, and `wrap` gives the command that starts it.
"""

import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from aiox_delegate.model.execution import Confinement
from aiox_delegate.system.sandbox import bubblewrap, landlock, rules, seatbelt
from aiox_delegate.system.sandbox.rules import Mechanism, Rule, Sandbox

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


def provider_mechanism() -> Mechanism | None:
    """Landlock cannot serve a provider, because it cannot keep `.git` read-only inside a writable tree."""
    means = mechanism()
    return None if means is None or means.name == "Landlock" else means


def temporary_folders() -> tuple[Path, ...]:
    usual = Path("/tmp"), Path(os.environ.get("TMPDIR") or "/tmp")
    if sys.platform == "darwin":
        return *usual, *seatbelt.SHARED_TEMPORARY_FOLDERS, *seatbelt.user_folders()
    return usual


def for_provider(confinement: Confinement, workdir: Path) -> Sandbox:
    """A provider's CLI has to reach its model and its login, so only its writes are confined."""
    rules = [Rule(path.resolve(), "write") for path in (*temporary_folders(), *confinement.writable)]
    rules += [Rule(path.resolve(), "read") for path in confinement.read_only]
    return Sandbox(rules=tuple(rules), workdir=workdir, network=True, reaches_daemons=True)
