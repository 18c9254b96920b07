"""What changed among the files that never land: ignored files, and installed packages."""

import os
import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from aiox_delegate.model.change import IgnoredChanges
from aiox_delegate.model.untracked import (
    dependency_folders,
    holds_secrets,
    is_generated,
    is_tool_output,
    never_lands,
    outermost,
)
from aiox_delegate.tree import extras, file_stats
from aiox_delegate.tree.file_stats import Manifest

MOST_LISTED = 200
_NODE_PACKAGE = r"(?:.*/)?node_modules/((?:@[^/]+/)?[^/.@][^/]*)/"
# Package managers write these when they install. Without a write to one, nothing was installed.
_INSTALL_RECORDS = (".package-lock.json", ".yarn-integrity", ".yarn-state.yml", ".modules.yaml")
_VENDORED = re.compile(r"(?:.*/)?(?:vendor|vendor/bundle|Pods)/")
_VENDOR_RECORDS = ("composer/installed.json", "autoload.php", "modules.txt", "Manifest.lock")
_WRITTEN_BY_TOOLS = (
    r"/(?:_virtualenv\.(?:py|pth)|easy-install\.pth|[^/]+\.egg-link)\Z|\.(?:dist|egg)-info/|/@prisma/client/"
)


def summarise(
    root: Path, touched: Collection[str], ignored: Collection[str], before: Manifest, now: Manifest
) -> IgnoredChanges:
    """`touched` holds every path whose size, mode, times or inode differ, and `ignored` those that git ignores."""
    written = sorted(path for path in touched if _was_written(path, before, now) and not is_tool_output(path))
    unversioned = set(ignored).union(path for path in written if never_lands(path, now))
    folders = dependency_folders((path for path in written if path in unversioned), now)
    installed = [path for path in written if path.startswith(tuple(folders))]
    others = sorted(set(ignored).intersection(written).difference(installed))
    others = [path for path in others if not _is_incidental(path, now)]
    by_hand = [path for path in others if not is_generated(path, now) and not holds_secrets(path)]
    gone = [path for path in touched if path not in now and not is_tool_output(path)]
    packages = tuple(
        dependency_folders(sorted(path for path in gone if path in ignored or never_lands(path, before)), before)
    )
    uninstalled = [path for path in gone if path.startswith(packages)]
    deleted = [path for path in ignored if path not in now and not _is_incidental(path, before)] + uninstalled
    edited_packages, new_packages = _explain(root, installed, before, now)
    edited_packages += [path for path in installed if _is_vendored_edit(path, before, touched)]
    return IgnoredChanges(
        added=tuple(path for path in by_hand if path not in before)[:MOST_LISTED],
        edited=tuple(path for path in by_hand if path in before)[:MOST_LISTED],
        dependencies=tuple(folders),
        edited_packages=tuple(edited_packages[:MOST_LISTED]),
        new_packages=tuple(new_packages[:MOST_LISTED]),
        touches_launch_files=any(path in before for path in others),
        stamp=extras.stamp(now, [*installed, *others, *deleted]) if installed or others or deleted else "",
        installed_stamp=extras.stamp(now, [*installed, *uninstalled]) if installed or uninstalled else "",
    )


def _was_written(path: str, before: Manifest, now: Manifest) -> bool:
    """pnpm and uv link one file into many projects, and each new link changes its ctime alone."""
    if now.get(path, file_stats.MARKER) == file_stats.MARKER:
        return False
    old = before.get(path, file_stats.MARKER)
    return old[:3] != now[path][:3] or old[-1] != now[path][-1]


def _is_incidental(path: str, now: Manifest) -> bool:
    return never_lands(path, now) or path.endswith(".log") or "/.aiox/" in f"/{path}"


def _explain(root: Path, written: list[str], before: Manifest, now: Manifest) -> tuple[list[str], list[str]]:
    """The files that no package manager wrote, and the packages that one added to an existing installation."""
    fresh = set(written)
    recorded = _in_python_records(root, written)
    edited, added = [], []
    for path in written:
        package = re.match(_NODE_PACKAGE, path)
        if path in recorded or re.search(_WRITTEN_BY_TOOLS, path):
            if name := _requested_by_pip(path, before):
                added.append(name)
        elif package:
            if not _was_installed(package[0], fresh, now):
                edited.append(path)
            elif path == f"{package[0]}package.json" and path not in before and _had_packages(package[0], before):
                added.append(package[1])
        elif "/site-packages/" in path:
            edited.append(path)
    return edited, added


def _was_installed(package: str, fresh: Collection[str], now: Manifest) -> bool:
    records = [record for record in _install_records(package) if record in now]
    return f"{package}package.json" in fresh and (not records or any(record in fresh for record in records))


def _had_packages(package: str, before: Manifest) -> bool:
    return any(record in before for record in _install_records(package))


def _install_records(package: str) -> list[str]:
    project = package[: package.index("node_modules/")]
    return [f"{project}node_modules/{name}" for name in _INSTALL_RECORDS]


def _in_python_records(root: Path, written: list[str]) -> set[str]:
    """An installer lists each file that it writes in the package's RECORD."""
    listed = set()
    for record in (path for path in written if path.endswith(".dist-info/RECORD")):
        site = os.path.dirname(os.path.dirname(record))
        with suppress(OSError):
            for line in os.fsdecode((root / record).read_bytes()).splitlines():
                listed.add(os.path.normpath(os.path.join(site, line.rsplit(",", 2)[0].strip('"'))))
    return listed


def _requested_by_pip(path: str, before: Manifest) -> str | None:
    found = re.fullmatch(r"(.*/)lib/[^/]+/site-packages/([^/-]+)-[^/]+\.dist-info/REQUESTED", path)
    is_new = found and path not in before and f"{found[1]}pyvenv.cfg" in before
    return found[2] if found and is_new and found[2] not in ("pip", "setuptools", "wheel") else None


def _is_vendored_edit(path: str, before: Manifest, touched: Collection[str]) -> bool:
    folder = _VENDORED.fullmatch(outermost("dependency", path, before) or "")
    if not folder or path not in before:
        return False
    return not any(folder[0] + record in touched for record in _VENDOR_RECORDS)
