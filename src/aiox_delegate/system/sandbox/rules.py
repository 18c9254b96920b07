"""What a sealed command may reach, in terms that every mechanism can enforce or narrow."""

import os
import re
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from msgspec import Struct

# `throwaway` lets the command write, and drops its writes when it ends. Without overlays it means `read`.
Access = Literal["hidden", "read", "throwaway", "write"]


class Rule(Struct, frozen=True):
    path: Path
    access: Access
    source: Path | None = None  # What appears at `path` instead of its own content. Needs mounts.
    patch: Path | None = None  # A folder whose files take the place of those in a `throwaway` one. Needs overlays.


class Sandbox(Struct, frozen=True, kw_only=True):
    """Whatever no rule covers can be read and not written. Where paths nest, the deepest rule wins."""

    rules: tuple[Rule, ...] = ()
    aliases: dict[Path, Path] = {}  # Links to make inside hidden folders. Needs mounts.
    workdir: Path = Path("/")
    network: bool = False
    reaches_daemons: bool = False  # The user's keychain, agents and other running programs.

    def ordered(self, *, absent_too: bool = False) -> list[Rule]:
        """Outermost first. Of two rules for one path, the later counts."""
        by_path = {rule.path: rule for rule in self.rules if absent_too or os.path.exists(rule.source or rule.path)}
        return [by_path[path] for path in sorted(by_path)]

    def rule_for(self, path: Path) -> Rule:
        by_path = {rule.path: rule for rule in self.rules}
        for place in (path, *path.parents):
            rule = by_path.get(place)
            if rule and os.path.exists(rule.source or place):
                return rule
        return Rule(Path("/"), "read")


class Mechanism(Struct, frozen=True):
    name: Literal["bubblewrap", "Landlock", "sandbox-exec"]
    overlays: bool = False  # Whether `throwaway` folders can be written to.

    @property
    def mounts(self) -> bool:
        """Whether a folder can appear at another path."""
        return self.name == "bubblewrap"


def open_sockets() -> list[Path]:
    """The files at which programs of this Linux machine listen."""
    try:
        listing = os.fsdecode(Path("/proc/net/unix").read_bytes())
    except OSError:
        return []
    return sorted({Path(os.path.realpath(name)) for name in set(re.findall(r"(?m)^(?:\S+ +){7}(/.*)$", listing))})


def start_complaint(name: str, launcher: Sequence[str]) -> str | None:
    """What the launcher says if it cannot even start an empty command."""
    try:
        done = subprocess.run([*launcher, "/bin/sh", "-c", ":"], stdin=subprocess.DEVNULL, capture_output=True)
    except OSError as error:
        return f"{name}: {error}"
    if done.returncode == 0:
        return None
    return done.stderr.decode(errors="replace").strip() or f"{name}: exited with {done.returncode}"
