"""Confining a provider's writes: bubblewrap on Linux, the system's sandbox on macOS.

Landlock cannot serve here, because it cannot keep `.git` read-only inside a writable tree.
"""

import os
import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from aiox_delegate.model.execution import Confinement
from aiox_delegate.process.sandbox import bubblewrap, seatbelt


@cache
def mechanism() -> str | None:
    if sys.platform == "darwin":
        return None if seatbelt.trouble() else "sandbox-exec"
    return None if bubblewrap.trouble() else "bubblewrap"


def temporary_folders() -> tuple[Path, ...]:
    usual = Path("/tmp"), Path(os.environ.get("TMPDIR") or "/tmp")
    if sys.platform == "darwin":
        return *usual, *seatbelt.SHARED_TEMPORARY_FOLDERS, *seatbelt.user_folders()
    return usual


def wrap(argv: Sequence[str], rules: Confinement, workdir: Path) -> list[str]:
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
