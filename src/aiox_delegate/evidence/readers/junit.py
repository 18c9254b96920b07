"""JUnit XML, which most other runners can write."""

from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from xml.etree.ElementTree import Element

from aiox_delegate.evidence.readers.run_files import RunFiles, number, read_xml
from aiox_delegate.model.suite import CaseResult

_SOURCE_FOLDERS = ("", "src/test/java/", "src/test/kotlin/", "src/test/scala/", "tests/")
_SUFFIXES = (".py", ".java", ".kt", ".scala", ".rb", ".php", ".cs")


def cases(files: RunFiles, reports: Iterable[Path]) -> Iterator[CaseResult]:
    @cache
    def locate(class_name: str) -> tuple[str, str]:
        return _locate(files, class_name)

    for report in reports:
        document = read_xml(report) if report.suffix.lower() == ".xml" else None
        if document is None or document.tag not in ("testsuites", "testsuite"):
            continue
        if document.get("name") == "bun test":
            yield from _cases_of_bun(files, document)
            continue
        for parent in document.iter():
            for test in parent.iterfind("testcase"):
                file, group = locate(test.get("classname") or parent.get("name", ""))
                stated = test.get("file") or parent.get("file")
                name = "::".join(filter(None, (group, test.get("name"))))
                yield _case(test, files.relative(stated) if stated else file, name)


def _cases_of_bun(files: RunFiles, document: Element) -> Iterator[CaseResult]:
    """Bun has a suite for each file, and one inside it for each group."""
    pending: list[tuple[Element, tuple[str, ...]]] = [(suite, ()) for suite in document.iterfind("testsuite")]
    for suite, groups in pending:
        pending += [(inner, (*groups, inner.get("name", ""))) for inner in suite.iterfind("testsuite")]
        for test in suite.iterfind("testcase"):
            name = "::".join((*groups, test.get("name", ""))).removeprefix("(unhandled error)")
            yield _case(test, files.relative(test.get("file") or suite.get("name", "")), name)


def _case(test: Element, file: str, name: str) -> CaseResult:
    line = number(test.get("line"))
    for problem in (*test.iterfind("failure"), *test.iterfind("error")):
        message = problem.get("message") or problem.text or ""
        return CaseResult(file, name, "failed", message.strip()[:2000], line)
    was_left_out = test.find("skipped") is not None or test.get("status") in ("notrun", "disabled", "skipped")
    return CaseResult(file, name, "skipped" if was_left_out else "passed", "", line)


def _locate(files: RunFiles, class_name: str) -> tuple[str, str]:
    """Splits a dotted class name into the file that it names, if there is one, and the rest."""
    parts = class_name.replace("$", ".").split(".")
    candidates = [(class_name, "")]
    for length in range(min(len(parts), 12), 0, -1):
        stem, rest = "/".join(parts[:length]), "::".join(parts[length:])
        candidates += [(folder + stem + suffix, rest) for folder in _SOURCE_FOLDERS for suffix in _SUFFIXES]
    for candidate, rest in candidates:
        if files.source(files.relative(candidate)):
            return files.relative(candidate), rest
    return "", class_name
