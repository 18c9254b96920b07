"""The JSON report of jest."""

import json
from collections.abc import Iterator

import msgspec
from msgspec import Struct

from aiox_delegate.evidence.readers.run_files import RunFiles, read_text
from aiox_delegate.model.suite import CaseResult, Status

_STATUSES: dict[str, Status] = {"passed": "passed", "failed": "failed"}


class _Test(Struct, rename="camel"):
    title: str
    status: str
    ancestor_titles: list[str] = []
    failure_messages: list[str] | None = None


class _File(Struct, rename="camel"):
    name: str
    status: str = ""
    message: str = ""
    assertion_results: list[_Test] = []


class _Report(Struct, rename="camel"):
    test_results: list[_File]


def cases(files: RunFiles) -> Iterator[CaseResult]:
    for path in files.outputs("jest-*.json"):
        try:
            report = msgspec.convert(json.loads(read_text(path)), _Report)
        except (ValueError, RecursionError):
            continue
        for file in report.test_results:
            yield from _cases_of(file, files.relative(file.name))


def _cases_of(file: _File, path: str) -> Iterator[CaseResult]:
    for test in file.assertion_results:
        name = "::".join(filter(None, (*test.ancestor_titles, test.title)))
        message = "\n".join(test.failure_messages or ())
        yield CaseResult(path, name, _STATUSES.get(test.status, "skipped"), _without_stack(message))
    if file.status == "failed" and not file.assertion_results:
        yield CaseResult(path, "", "failed", _without_stack(file.message))


def _without_stack(message: str) -> str:
    return message.partition("\n    at ")[0][:2000]
