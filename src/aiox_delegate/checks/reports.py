"""Reading what test runners and coverage tools leave behind, into one report.

The sources are our scripts in `probes/`, jest's JSON, JUnit XML, what Go's and cargo's test programs print, and LCOV
and Cobertura files. The executor's code wrote them all, so links and huge files are not read.
"""

import json
import os
import posixpath
import re
import stat
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from glob import glob
from pathlib import Path, PurePosixPath
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import msgspec
from msgspec import Struct

from aiox_delegate.model.review import CaseResult, Place, Status, SuiteReport, merged_cases
from aiox_delegate.model.untracked import may_hold_reports
from aiox_delegate.tree.file_stats import OnDisk

PYTEST_FALLBACK, BUN_RESULTS, BUN_COVERAGE = "pytest.xml", "bun.xml", "bun-coverage"
MOST_BYTES = 200 * 1024 * 1024
_REPORT_ENDINGS = (".xml", ".info", ".lcov", "lcov.dat")

_SCRIPT_SUFFIXES = (".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts")

_STATUSES: dict[str, Status] = {"passed": "passed", "failed": "failed"}

_SOURCE_FOLDERS = ("", "src/test/java/", "src/test/kotlin/", "src/test/scala/", "tests/")
_SUFFIXES = (".py", ".java", ".kt", ".scala", ".rb", ".php", ".cs")

_GO_STATUSES: dict[str, Status] = {"PASS": "passed", "FAIL": "failed", "SKIP": "skipped"}
_GO_RESULT = re.compile(r"--- (PASS|FAIL|SKIP): (\S+) \(")
_NOW_RUNNING = re.compile(r"=== (?:RUN|CONT|NAME) +(\S+)")
_BLOCK = re.compile(r"^(.+):(\d{1,9})\.(\d{1,9}),(\d{1,9})\.(\d{1,9}) \d+ (\d{1,19})$", re.MULTILINE)

Position = tuple[int, int]

_CARGO_STATUSES: dict[str, Status] = {"ok": "passed", "FAILED": "failed", "ignored": "skipped"}
_CARGO_RESULT = re.compile(r"^test (\S+)(?: - should panic)? \.\.\. (ok|FAILED|ignored)", re.MULTILINE)
_OUTPUT = re.compile(r"^---- (\S+) stdout ----\n+((?:.+\n){1,6})", re.MULTILINE)

Count = tuple[str, int | None, int | None]  # A file as the report names it, a line, and how often it ran.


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
        on_disk = OnDisk(self.copy)
        for folder, folders, names in os.walk(self.copy):
            parent = f"{folder}/".removeprefix(f"{self.copy}/")
            folders[:] = sorted(name for name in folders if may_hold_reports(f"{parent}{name}/", on_disk))
            candidates = [Path(folder, name) for name in sorted(names) if name.lower().endswith(_REPORT_ENDINGS)]
            yield from (path for path in candidates if path.lstat().st_mtime_ns > began)


def read_run(files: RunFiles, watched: Sequence[Place], reported: Sequence[Place] = ()) -> SuiteReport:
    listened = [*_probed_cases(files), *_jest_cases(files), *_go_cases(files), *_cargo_cases(files)]
    listened += _junit_cases(files, files.outputs(BUN_RESULTS))
    cases = [*listened, *_junit_cases(files, files.outputs(PYTEST_FALLBACK))]
    has_run = _probed_coverage(files, watched) | _go_coverage(files, watched)
    statements = [*watched, *reported]
    unmeasured = [place for place in statements if place not in has_run]
    if unmeasured or not cases:
        reports = list(files.written_reports())
        cases = cases or list(_junit_cases(files, reports))
        has_run |= _reported_coverage(files, reports + files.outputs(f"{BUN_COVERAGE}/*"), unmeasured)
    # A report does not say whether its runner gave up, so one that ends at a failure may have.
    ends_at_a_failure = len(cases) > len(listened) and cases[-1].status == "failed"
    return SuiteReport(
        cases=merged_cases(cases),
        ran=tuple(place for place in statements if has_run.get(place)),
        missed=tuple(place for place in statements if has_run.get(place) is False),
        stopped_early=ends_at_a_failure or _stopped_early(files),
        heard_a_runner=any(map(files.outputs, ("runner", "go-*.log", "cargo-*.log", BUN_RESULTS))),
    )


def _stopped_early(files: RunFiles) -> bool:
    """A panic ends all the tests of a Go package."""
    return bool(files.outputs("stopped-early")) or any(
        "\npanic: " in read_text(log) for log in files.outputs("go-*.log")
    )


def _read_bytes(path: Path) -> bytes:
    try:
        facts = path.lstat()
        return path.read_bytes() if stat.S_ISREG(facts.st_mode) and facts.st_size <= MOST_BYTES else b""
    except (OSError, ValueError):
        return b""


def read_text(path: Path) -> str:
    return _read_bytes(path).decode("utf-8-sig", "replace")


def _read_xml(path: Path) -> ElementTree.Element | None:
    try:
        return ElementTree.fromstring(_read_bytes(path).lstrip())
    except (ElementTree.ParseError, LookupError, ValueError):
        return None


def _number(text: str | None) -> int | None:
    """A line number or a count, or None if the text is none."""
    digits = (text or "").strip()
    return int(digits) if digits.isascii() and digits.isdigit() and len(digits) < 20 else None


def _probed_cases(files: RunFiles) -> Iterator[CaseResult]:
    for path in files.outputs("cases-*.jsonl"):
        for line in _read_bytes(path).splitlines():
            with suppress(msgspec.DecodeError):  # A runner that was killed leaves half a line.
                yield msgspec.json.decode(line, type=CaseResult)


def _probed_coverage(files: RunFiles, statements: Sequence[Place]) -> dict[Place, bool]:
    """Whether each statement ran, for those where that is known."""
    facts: dict[str, set[str]] = defaultdict(set)
    for line in read_text(files.home / "out" / "statements.txt").splitlines():
        fact, _, subject = line.partition(" ")
        facts[fact].add(subject)
    if facts["started"] - facts["finished"]:  # A node was killed before it could report.
        facts["incomplete"].add("javascript")
    loaded_kinds = {_kind(path) for path in facts["loaded"]}

    has_run = {}
    for index, place in enumerate(statements):
        language = _language(place.path)
        # A file that never loads is untested only if its like do load: else the tests may use a built copy.
        was_left_out = place.path not in facts["loaded"] and _kind(place.path) in loaded_kinds
        is_certain = language and language not in facts["incomplete"] and str(index) not in facts["unknown"]
        if str(index) in facts["ran"]:
            has_run[place] = True
        elif is_certain and (was_left_out or str(index) in facts["measured"]):
            has_run[place] = False
    return has_run


def _language(path: str) -> str | None:
    if path.endswith(".py"):
        return "python"
    return "javascript" if path.endswith(_SCRIPT_SUFFIXES) else None


def _kind(path: str) -> tuple[str, str]:
    """The top folder and the suffix."""
    top, slash, _ = path.partition("/")
    return top if slash else "", PurePosixPath(path).suffix


class _JestTest(Struct, rename="camel"):
    title: str
    status: str
    ancestor_titles: list[str] = []
    failure_messages: list[str] | None = None


class _JestFile(Struct, rename="camel"):
    name: str
    status: str = ""
    message: str = ""
    assertion_results: list[_JestTest] = []


class _JestReport(Struct, rename="camel"):
    test_results: list[_JestFile]


def _jest_cases(files: RunFiles) -> Iterator[CaseResult]:
    for path in files.outputs("jest-*.json"):
        try:
            report = msgspec.convert(json.loads(read_text(path)), _JestReport)
        except (ValueError, RecursionError):
            continue
        for file in report.test_results:
            yield from _cases_of(file, files.relative(file.name))


def _cases_of(file: _JestFile, path: str) -> Iterator[CaseResult]:
    for test in file.assertion_results:
        name = "::".join(filter(None, (*test.ancestor_titles, test.title)))
        message = "\n".join(test.failure_messages or ())
        yield CaseResult(path, name, _STATUSES.get(test.status, "skipped"), _without_stack(message))
    if file.status == "failed" and not file.assertion_results:
        yield CaseResult(path, "", "failed", _without_stack(file.message))


def _without_stack(message: str) -> str:
    return message.partition("\n    at ")[0][:2000]


def _junit_cases(files: RunFiles, reports: Iterable[Path]) -> Iterator[CaseResult]:
    @cache
    def locate(class_name: str) -> tuple[str, str]:
        return _locate(files, class_name)

    for report in reports:
        document = _read_xml(report) if report.suffix.lower() == ".xml" else None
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
    line = _number(test.get("line"))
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


def declared_go_tests(source: str) -> list[str]:
    return re.findall(r"^func ((?:Test|Example|Fuzz)\w*)\(", source, re.MULTILINE)


def _go_cases(files: RunFiles) -> Iterator[CaseResult]:
    for log in files.outputs("go-*.log"):
        folder, _, output = read_text(log).partition("\n")
        homes = _files_of_tests(files, files.relative(folder))
        printed: dict[str, list[str]] = defaultdict(list)
        running = ""
        for line in output.splitlines():
            started, ended = _NOW_RUNNING.search(line), _GO_RESULT.search(line)
            if started:
                running = started[1]
            elif ended:
                name, status = ended[2], _GO_STATUSES[ended[1]]
                message = "\n".join(printed[name][-10:]) if status == "failed" else ""
                yield CaseResult(homes.get(name.partition("/")[0], ""), name.replace("/", "::"), status, message)
            else:
                printed[running].append(line.strip()[:1000])


def _files_of_tests(files: RunFiles, package: str) -> dict[str, str]:
    homes: dict[str, str] = {}
    for name in sorted(glob("*_test.go", root_dir=files.copy / package) if files.is_folder(package) else ()):
        path = str(PurePosixPath(package, name))
        homes |= dict.fromkeys(declared_go_tests(files.source(path)), path)
    return homes


def _go_coverage(files: RunFiles, statements: Sequence[Place]) -> dict[Place, bool]:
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


def _cargo_cases(files: RunFiles) -> Iterator[CaseResult]:
    for log in files.outputs("cargo-*.log"):
        folder, _, rest = read_text(log).partition("\n")
        binary, _, output = rest.partition("\n")
        crate = PurePosixPath(files.relative(folder))
        target = PurePosixPath(binary).name.rpartition("-")[0]
        messages = dict(_OUTPUT.findall(output))
        for name, word in _CARGO_RESULT.findall(output):
            message = messages.get(name, "").partition("note: run with")[0].partition("stack backtrace")[0]
            yield CaseResult(_file_of(files, crate, target, name), name, _CARGO_STATUSES[word], message.strip())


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


def _reported_coverage(files: RunFiles, reports: Iterable[Path], statements: Sequence[Place]) -> dict[Place, bool]:
    wanted = {place.path for place in statements}
    lines: dict[tuple[str | None, int | None], bool] = {}
    if not wanted:
        return {}
    for report in reports:
        counts = list(_cobertura(report, files) if report.suffix.lower() == ".xml" else _lcov(report))
        paths = {name: _resolve(files, name, wanted) for name in {count[0] for count in counts}}
        for name, line, hits in counts:
            if paths[name] and hits is not None:
                lines[paths[name], line] = lines.get((paths[name], line), False) or hits > 0
    return {place: lines[place.path, place.line] for place in statements if (place.path, place.line) in lines}


def _lcov(report: Path) -> Iterator[Count]:
    name = ""
    for row in read_text(report).splitlines():
        tag, _, value = row.strip().partition(":")
        if tag == "SF":
            name = value
        elif tag == "DA":
            line, _, rest = value.partition(",")
            yield name, _number(line), _number(rest.partition(",")[0])


def _cobertura(report: Path, files: RunFiles) -> Iterator[Count]:
    document = _read_xml(report)
    if document is None or document.tag != "coverage":
        return
    sources = [source.text.strip() for source in document.iter("source") if source.text]
    for unit in document.iter("class"):
        name = unit.get("filename", "")
        joined = (posixpath.join(source, name) for source in sources)
        name = next((path for path in joined if files.source(files.relative(path))), name)
        for line in unit.iter("line"):
            yield name, _number(line.get("number")), _number(line.get("hits"))


def _resolve(files: RunFiles, name: str, wanted: set[str]) -> str | None:
    """A report may name a file from a package's own folder, so a path that is no file is matched by its end."""
    path = files.relative(name)
    if path in wanted:
        return path
    endings = [each for each in wanted if each.endswith(f"/{posixpath.normpath(name)}")]
    return endings[0] if len(endings) == 1 and not files.source(path) else None
