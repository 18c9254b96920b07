"""The files that a probed check leaves. The executor's code wrote them, so links and huge files are not read."""

import os
import stat
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from xml.etree import ElementTree

from msgspec import Struct

PYTEST_FALLBACK, BUN_RESULTS, BUN_COVERAGE = "pytest.xml", "bun.xml", "bun-coverage"
MOST_BYTES = 200 * 1024 * 1024
_HOLDS_NO_REPORTS = {".git", ".aiox", "node_modules", ".venv", "venv", "__pycache__", "site-packages", "deps"}
_REPORT_ENDINGS = (".xml", ".info", ".lcov", "lcov.dat")


class RunFiles(Struct, frozen=True, kw_only=True):
    home: Path  # The probe's folder.
    copy: Path  # Where the checked tree is on disk.
    root: Path  # Where the check saw that tree.
    workdir: str  # The check's folder within the tree.

    def outputs(self, pattern: str) -> list[Path]:
        return sorted((self.home / "out").glob(pattern))

    def relative(self, path: str) -> str:
        """A path as a runner gave it, from the repository's root. One outside the repository stays absolute."""
        absolute = PurePosixPath(os.path.normpath(self.root / self.workdir / path))
        for root in (self.root, self.copy):
            if absolute.is_relative_to(root):
                return str(absolute.relative_to(root))
        return str(absolute)

    def source(self, path: str) -> str:
        return "" if os.path.isabs(path) else read_text(self.copy / path)

    def is_folder(self, path: str) -> bool:
        return not os.path.isabs(path) and os.path.isdir(self.copy / path)

    def written_reports(self) -> Iterator[Path]:
        """Files in the tree that may be reports, and that this run wrote."""
        began = (self.home / "plan.json").stat().st_mtime_ns
        for folder, folders, names in os.walk(self.copy):
            folders[:] = sorted(set(folders) - _HOLDS_NO_REPORTS)
            candidates = [Path(folder, name) for name in sorted(names) if name.lower().endswith(_REPORT_ENDINGS)]
            yield from (path for path in candidates if path.lstat().st_mtime_ns > began)


def read_bytes(path: Path) -> bytes:
    try:
        facts = path.lstat()
        return path.read_bytes() if stat.S_ISREG(facts.st_mode) and facts.st_size <= MOST_BYTES else b""
    except (OSError, ValueError):
        return b""


def read_text(path: Path) -> str:
    return read_bytes(path).decode("utf-8-sig", "replace")


def read_xml(path: Path) -> ElementTree.Element | None:
    try:
        return ElementTree.fromstring(read_bytes(path).lstrip())
    except (ElementTree.ParseError, LookupError, ValueError):
        return None


def number(text: str | None) -> int | None:
    """A line number or a count, or None if the text is none."""
    digits = (text or "").strip()
    return int(digits) if digits.isascii() and digits.isdigit() and len(digits) < 20 else None
