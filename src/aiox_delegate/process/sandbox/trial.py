"""Trying whether a sandbox starts."""

import subprocess
from collections.abc import Sequence


def complaint(name: str, launcher: Sequence[str]) -> str | None:
    """What the launcher says if it cannot even start an empty command."""
    try:
        done = subprocess.run([*launcher, "/bin/sh", "-c", ":"], stdin=subprocess.DEVNULL, capture_output=True)
    except OSError as error:
        return f"{name}: {error}"
    if done.returncode == 0:
        return None
    return done.stderr.decode(errors="replace").strip() or f"{name}: exited with {done.returncode}"
