"""A sandbox of mounts and namespaces, made by bubblewrap."""

import os
import re
import shutil
from functools import cache
from pathlib import Path

from aiox_delegate.system.sandbox import rules
from aiox_delegate.system.sandbox.rules import Rule, Sandbox, open_sockets

_ISOLATION = ("--unshare-pid", "--cap-drop", "ALL", "--die-with-parent", "--new-session")
_SYSTEM = ("--ro-bind", "/", "/", "--dev", "/dev")
_OWN_PROC = ("--proc", "/proc")


def program() -> str | None:
    """The full path, because a command's own PATH may lead into the executor's files."""
    found = shutil.which("bwrap")
    return found and os.path.abspath(found)


def trouble() -> str | None:
    """Why bubblewrap cannot start here, in its own words."""
    if program() is None:
        return "bubblewrap is not installed"
    if _has_all_features():
        return None
    return _complaint(*system(), "--unshare-net")


def system() -> tuple[str, ...]:
    """The machine's files, read-only. A container that masks parts of /proc lets nobody mount a new one."""
    if _has_all_features() or _complaint(*_SYSTEM, *_OWN_PROC) is None:
        return (*_SYSTEM, *_OWN_PROC)
    return _SYSTEM


def has_overlays() -> bool:
    """Overlays need bubblewrap 0.11 and Linux 5.11."""
    return _has_all_features() or _complaint(*system(), *_overlay(_sample_folder(), _sample_folder())) is None


def can_overlay(folder: Path) -> bool:
    """The kernel refuses to overlay a folder that has something mounted inside it."""
    return folder.is_dir() and not any(point.startswith(f"{folder}/") for point in _mount_points())


def command(sandbox: Sandbox, *, overlays: bool) -> list[str]:
    words = [program() or "bwrap", *system()]
    for rule in sandbox.ordered():
        words += _mount(rule, overlays)
    for link, target in sandbox.aliases.items():
        words += ["--symlink", str(target), str(link)]
    if not sandbox.reaches_daemons:
        words.append("--unshare-ipc")
        for socket in _reachable_sockets(sandbox):
            words += ["--ro-bind", "/dev/null", str(socket)]
    if not sandbox.network:
        words.append("--unshare-net")
    return [*words, *_ISOLATION, "--chdir", str(sandbox.workdir), "--"]


def _mount(rule: Rule, overlays: bool) -> list[str]:
    source, target = rule.source or rule.path, str(rule.path)
    if rule.access == "hidden":
        return ["--tmpfs", target] if source.is_dir() else ["--ro-bind", "/dev/null", target]
    if rule.access == "write":
        return ["--bind", str(source), target]
    if rule.access == "throwaway" and overlays and can_overlay(source):
        return _overlay(source, rule.path, rule.patch)
    return ["--ro-bind", str(source), target]


def _overlay(source: Path, target: Path, patch: Path | None = None) -> list[str]:
    on_top = ["--overlay-src", str(patch)] if patch else []
    return ["--overlay-src", str(source), *on_top, "--tmp-overlay", str(target)]


def _reachable_sockets(sandbox: Sandbox) -> list[Path]:
    """A read-only mount does not stop a connection to a daemon's socket, so each one is covered."""
    reachable = []
    for socket in open_sockets():
        rule = sandbox.rule_for(socket)
        is_shown = rule.access == "read" and rule.source is None and not socket.is_relative_to("/dev")
        if is_shown and os.path.exists(socket):
            reachable.append(socket)
    return reachable


@cache
def _mount_points() -> list[str]:
    listing = os.fsdecode(Path("/proc/self/mountinfo").read_bytes())
    escaped = [line.split(" ")[4] for line in listing.split("\n") if line]
    return [re.sub(r"\\([0-7]{3})", lambda octal: chr(int(octal[1], 8)), point) for point in escaped]


def _sample_folder() -> Path:
    return Path(__file__).resolve().parent


def _has_all_features() -> bool:
    """On most machines this one trial answers every question."""
    overlay = _overlay(_sample_folder(), _sample_folder())
    return _complaint(*_SYSTEM, *_OWN_PROC, *overlay, "--unshare-net") is None


@cache
def _complaint(*options: str) -> str | None:
    return rules.start_complaint("bwrap", [program() or "bwrap", *options, *_ISOLATION, "--"])
