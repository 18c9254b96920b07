"""What Go's test binaries print, and their coverage profiles."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from glob import glob
from pathlib import PurePosixPath

from aiox_delegate.evidence.readers.run_files import RunFiles, read_text
from aiox_delegate.model.suite import CaseResult, Place, Status

_STATUSES: dict[str, Status] = {"PASS": "passed", "FAIL": "failed", "SKIP": "skipped"}
_RESULT = re.compile(r"--- (PASS|FAIL|SKIP): (\S+) \(")
_NOW_RUNNING = re.compile(r"=== (?:RUN|CONT|NAME) +(\S+)")
_BLOCK = re.compile(r"^(.+):(\d{1,9})\.(\d{1,9}),(\d{1,9})\.(\d{1,9}) \d+ (\d{1,19})$", re.MULTILINE)

Position = tuple[int, int]


def declared_tests(source: str) -> list[str]:
    return re.findall(r"^func ((?:Test|Example|Fuzz)\w*)\(", source, re.MULTILINE)


def cases(files: RunFiles) -> Iterator[CaseResult]:
    for log in files.outputs("go-*.log"):
        folder, _, output = read_text(log).partition("\n")
        homes = _files_of_tests(files, files.relative(folder))
        printed: dict[str, list[str]] = defaultdict(list)
        running = ""
        for line in output.splitlines():
            started, ended = _NOW_RUNNING.search(line), _RESULT.search(line)
            if started:
                running = started[1]
            elif ended:
                name, status = ended[2], _STATUSES[ended[1]]
                message = "\n".join(printed[name][-10:]) if status == "failed" else ""
                yield CaseResult(homes.get(name.partition("/")[0], ""), name.replace("/", "::"), status, message)
            else:
                printed[running].append(line.strip()[:1000])


def _files_of_tests(files: RunFiles, package: str) -> dict[str, str]:
    homes: dict[str, str] = {}
    for name in sorted(glob("*_test.go", root_dir=files.copy / package) if files.is_folder(package) else ()):
        path = str(PurePosixPath(package, name))
        homes |= dict.fromkeys(declared_tests(files.source(path)), path)
    return homes


def coverage(files: RunFiles, statements: Sequence[Place]) -> dict[Place, bool]:
    """Package main is often tested as a built program, which leaves no profile, so only what ran is known of it."""
    paths = {_import_path(files, path): path for path in {place.path for place in statements} if path.endswith(".go")}
    blocks: dict[str, dict[tuple[Position, Position], bool]] = defaultdict(dict)
    for profile in files.outputs("go-*.profile"):
        for name, *numbers in _BLOCK.findall(read_text(profile)):
            if name in paths:
                line, column, end_line, end_column, count = map(int, numbers)
                span = (line, column - 1), (end_line, end_column - 1)
                blocks[paths[name]][span] = blocks[paths[name]].get(span, False) or count > 0
    programs = {path for path in blocks if re.search(r"^package main\b", files.source(path), re.MULTILINE)}

    has_run = {}
    for place in statements:
        position = (place.line, place.column)
        around = [ran for (start, end), ran in blocks.get(place.path, {}).items() if start <= position < end]
        if any(around) or (around and place.path not in programs):
            has_run[place] = any(around)
    return has_run


def _import_path(files: RunFiles, path: str) -> str:
    for folder in PurePosixPath(path).parents:
        module = re.search(r'^module\s+"?([^\s"]+)', files.source(str(folder / "go.mod")), re.MULTILINE)
        if module:
            return f"{module[1]}/{PurePosixPath(path).relative_to(folder)}"
    return path
