"""Confining a command's writes: bubblewrap on Linux, the system's sandbox on macOS."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

from aiox_delegate.model.execution import Confinement

FIX = "install bubblewrap (apt install bubblewrap) and allow unprivileged user namespaces"
_MACOS = sys.platform == "darwin"

Mount = tuple[Path, list[str | Path]]


@cache
def mechanism() -> str | None:
    """What confines commands here, if anything does. Being installed is not enough, so it is tried once."""
    if _works(Confinement(), Path("/")):
        return "sandbox-exec" if _MACOS else "bubblewrap"
    return None


def failed_to_set_up(output: str, rules: Confinement, workdir: Path) -> bool:
    """For a command that failed. Its output could only be pretending, so the confinement is tried alone."""
    return output.startswith(("bwrap: ", "sandbox-exec: ")) and not _works(rules, workdir)


def _works(rules: Confinement, workdir: Path) -> bool:
    argv = wrap(["sh", "-c", ":"], rules, workdir)
    is_installed = shutil.which(argv[0]) is not None
    return is_installed and subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True).returncode == 0


def temporary_folders() -> tuple[Path, ...]:
    return Path("/tmp"), Path(os.environ.get("TMPDIR") or "/tmp")


def wrap(argv: Sequence[str], rules: Confinement, workdir: Path) -> list[str]:
    tool, *options = seatbelt(rules) if _MACOS else _bubblewrap(rules, workdir)
    return [shutil.which(tool) or tool, *options, *argv]  # The command's own PATH may lead into the executor's files.


def _access(rules: Confinement) -> list[tuple[Path, bool]]:
    """Each path with whether it is writable, outermost first so that the deepest rule wins."""
    access = {path.resolve(): True for path in (*temporary_folders(), *rules.writable)}
    access |= {path.resolve(): False for path in rules.read_only}
    return sorted(rule for rule in access.items() if rule[0].exists())


def _bubblewrap(rules: Confinement, workdir: Path) -> list[str]:
    mounts = _rebuilt(rules.throwaway, rules.throwaway.iterdir()) if rules.throwaway else []
    access = (rule for rule in _access(rules) if rule[0] != rules.throwaway)
    mounts += [(path, ["--bind" if writable else "--ro-bind", path, path]) for path, writable in access]
    last: list[str | Path] = []
    if rules.stand_in:
        copy, checkout = rules.stand_in
        # The copy's `.git` is a file that points into the checkout's, so the two are merged entry by entry.
        entries = {entry.name: entry for entry in copy.iterdir() if entry.name != ".git"}
        kept = {entry.name: entry for entry in checkout.iterdir() if entry.name == ".git" or _is_toolchain(entry)}
        mounts = [mount for mount in mounts if not mount[0].is_relative_to(checkout)]
        mounts += _rebuilt(checkout, (kept | entries).values())
        last += ["--remount-ro", checkout]
    for path in filter(Path.exists, rules.hidden):
        last += ["--tmpfs", path.resolve()] if path.is_dir() else ["--ro-bind", "/dev/null", path.resolve()]
    ordered = [word for _, words in sorted(mounts, key=lambda mount: mount[0]) for word in words]
    isolation = ["--unshare-pid", "--cap-drop", "ALL", "--die-with-parent", "--new-session"]
    system = ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]
    return ["bwrap", *system, *map(str, ordered + last), *isolation, "--chdir", str(workdir), "--"]


def _rebuilt(folder: Path, entries: Iterable[Path]) -> list[Mount]:
    """An empty folder in memory in place of `folder`, showing these entries read-only."""
    mounts: list[Mount] = [(folder, ["--tmpfs", folder])]
    for entry in entries:
        option, source = ("--symlink", entry.readlink()) if entry.is_symlink() else ("--ro-bind", entry)
        mounts.append((folder / entry.name, [option, source, folder / entry.name]))
    return mounts


def _is_toolchain(entry: Path) -> bool:
    """A checkout's installed dependencies stay in reach, since PATH may lead to them."""
    return entry.name == "node_modules" or (entry / "pyvenv.cfg").exists()


def seatbelt(rules: Confinement) -> list[str]:
    def rule(verdict: str, operation: str, path: Path) -> str:
        return f"({verdict} {operation} (subpath {json.dumps(str(path), ensure_ascii=False)}))"

    profile = ["(version 1)", "(allow default)", "(deny file-write*)", rule("allow", "file-write*", Path("/dev"))]
    profile += [rule("allow" if writable else "deny", "file-write*", path) for path, writable in _access(rules)]
    hidden = list(rules.hidden)
    if rules.stand_in:
        # Nothing can be mounted here, so a path into the checkout's code fails instead of passing falsely.
        hidden += [entry for entry in rules.stand_in[1].iterdir() if entry.name != ".git" and not _is_toolchain(entry)]
    profile += [rule("deny", "file-read-data", path.resolve()) for path in hidden]
    return ["sandbox-exec", "-p", "\n".join(profile)]
