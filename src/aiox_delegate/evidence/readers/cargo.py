"""What the test binaries of cargo print."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from aiox_delegate.evidence.readers.run_files import RunFiles, read_text
from aiox_delegate.model.suite import CaseResult, Status

_STATUSES: dict[str, Status] = {"ok": "passed", "FAILED": "failed", "ignored": "skipped"}
_RESULT = re.compile(r"^test (\S+)(?: - should panic)? \.\.\. (ok|FAILED|ignored)", re.MULTILINE)
_OUTPUT = re.compile(r"^---- (\S+) stdout ----\n+((?:.+\n){1,6})", re.MULTILINE)


def cases(files: RunFiles) -> Iterator[CaseResult]:
    for log in files.outputs("cargo-*.log"):
        folder, _, rest = read_text(log).partition("\n")
        binary, _, output = rest.partition("\n")
        crate = PurePosixPath(files.relative(folder))
        target = PurePosixPath(binary).name.rpartition("-")[0]
        messages = dict(_OUTPUT.findall(output))
        for name, word in _RESULT.findall(output):
            message = messages.get(name, "").partition("note: run with")[0].partition("stack backtrace")[0]
            yield CaseResult(_file_of(files, crate, target, name), name, _STATUSES[word], message.strip())


def _file_of(files: RunFiles, crate: PurePosixPath, target: str, name: str) -> str:
    """The file that declares the test, if it stands where cargo's conventions put it."""
    *modules, function = name.split("::")
    candidates = [f"tests/{target}.rs", f"tests/{target.replace('_', '-')}.rs"]
    for depth in range(len(modules), 0, -1):
        module = "/".join(modules[:depth])
        for top in ("src", "tests", f"tests/{target}"):
            candidates += [f"{top}/{module}.rs", f"{top}/{module}/mod.rs"]
    candidates += [f"tests/{target}/main.rs", "src/lib.rs", "src/main.rs", f"src/bin/{target}.rs"]
    for candidate in candidates:
        if re.search(rf"\bfn\s+{re.escape(function)}\b", files.source(str(crate / candidate))):
            return str(crate / candidate)
    return ""
