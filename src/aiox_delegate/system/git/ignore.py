"""Ignore rules as they stood at launch, whatever has been done to them since."""

import os
import tempfile
from collections.abc import Collection, Iterable
from pathlib import Path

from aiox_delegate.system.git.runner import Git, joined, split

EXCLUDES = ".git/info/exclude"


def read_rules(root: Path, ignore_files: Iterable[str], excludes: Iterable[Path]) -> dict[str, str]:
    """`excludes` are the files outside the tree, weakest first."""
    rules = {name: _text(root / name) for name in ignore_files if not (root / name).is_symlink()}
    return rules | {EXCLUDES: "\n".join(_text(path).removeprefix("\ufeff") for path in excludes)}


def _text(path: Path) -> str:
    try:
        return os.fsdecode(path.read_bytes())
    except OSError:
        return ""


def matching(rules: dict[str, str], paths: Collection[str], *, ignore_case: bool = False) -> set[str]:
    """Git answers, from a scratch repository that holds nothing but the rules."""
    if not paths or not any(rules.values()):
        return set()
    with tempfile.TemporaryDirectory(prefix="aiox-") as folder:
        skeleton = {".git/HEAD": "ref: refs/heads/main\n", ".git/objects/.keep": "", ".git/refs/.keep": ""}
        for name, text in (skeleton | rules).items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_bytes(os.fsencode(text))
        answer = Git(Path(folder), Path(folder, ".git"))(
            *("check-ignore", "--no-index", "-z", "--stdin"),
            stdin=joined(f"./{path}" for path in paths),  # A leading colon would be read as pathspec magic.
            settings=("core.excludesFile=/dev/null", f"core.ignoreCase={ignore_case}"),
            ok=(0, 1),
        )
    return {path[2:] for path in split(answer)}


def covering(path: str, entries: Collection[str]) -> str | None:
    """The entry, a file or a folder ending in "/", that holds this path."""
    end = 0
    while end := path.find("/", end) + 1:
        if path[:end] in entries:
            return path[:end]
    return path if path in entries else None
