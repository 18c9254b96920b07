"""A sandbox of Landlock rules, for Linux machines on which bubblewrap cannot start."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

from aiox_delegate.system.sandbox.rules import Rule, Sandbox, open_sockets, start_complaint

_LAUNCHER = Path(__file__).with_name("landlock_launcher.py")
_DEVICES = "null zero full random urandom tty ptmx pts shm".split()


def trouble() -> str | None:
    return start_complaint("landlock", command(Sandbox()))


def command(sandbox: Sandbox) -> list[str]:
    rules = [Rule(Path("/"), "read"), Rule(Path("/dev"), "hidden"), *sandbox.ordered()]
    rules += [Rule(Path("/dev", name), "write") for name in _DEVICES]
    hidden = [rule.path for rule in rules if rule.access == "hidden"]
    words = [sys.executable, "-I", "-S", str(_LAUNCHER)]
    for rule in rules:
        if rule.access == "write":
            words += ["write", str(rule.path)]
        elif rule.access != "hidden":
            for path in _around(rule.path, hidden):
                words += ["read", str(path)]
    for socket in open_sockets():
        if sandbox.rule_for(socket).access != "write":
            words += ["cover", str(socket)]
    return [*words, "network", "shared" if sandbox.network else "own", "--"]


def _around(path: Path, hidden: list[Path]) -> Iterator[Path]:
    """Landlock can only grant, so a folder that holds something hidden is granted entry by entry."""
    inside = [each for each in hidden if each != path and each.is_relative_to(path)]
    if not inside:
        yield path
        return
    try:
        names = os.listdir(path)
    except OSError:
        return
    for name in names:
        entry = path / name
        if entry not in inside and not entry.is_symlink():
            yield from _around(entry, inside)
