"""Telling whether a failed check fails only as it did at the baseline: test by test, or else complaint by complaint."""

import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

from msgspec.structs import replace

from aiox_delegate.checks.run_outcome import TrialResults
from aiox_delegate.model.review import CheckResult, Trend
from aiox_delegate.model.text import uncoloured
from aiox_delegate.project import commands
from aiox_delegate.project.commands import CommandStep

_BAILS = re.compile(r"--bail\b|-(?<!no-)fail-?fast")
_GAVE_UP = (
    r"error: test failed, to rerun pass|error: could not compile|\[(?:build|setup) failed\]"
    r"|errors prevented further checking|(?i:too many errors|diagnostics not shown|aborting due to|stopping after)"
)
_FILE = r"(?<![\w./@-])[\w./@+\[\]-]{1,300}\.[A-Za-z]\w{0,9}\b"
_STARTS_WITH_POSITION = re.compile(r"(?:line )?\d+[:,]\d*\s")
# Quoted source, with its line numbers and pointers, changes whenever a neighbouring line does.
_QUOTES_SOURCE = r"[>\d\s]*[|│]|[\s^~_|·╭╰─-]*$|\d+\s{2,}\S|= (?:note|help)|help:"
_REPORTS_PROGRESS = r"(?i)[✓✔>$]|(?:ok|pass(?:ed)?|checking|compiling|building|created|processing)\b"
_TOTAL = r"(?i)(?<![\w:.])(\d{1,9}) (?:errors?|problems?|issues?|offenses?|violations?|failures?|failed)\b"
_SUMS_UP = r"(?i)(?<![\w:.])\d+ (?:\w+ )?(?:files?|errors?|warnings?|fix\w*)\b|\d\s?m?s\b|^npm |^make\b"
_NUMBER = re.compile(r"(?<![A-Za-z\d])\d+(?:\.\d+)?|0x[0-9a-f]+")
_PASSES_TESTS = r"(?i)\b[1-9]\d* (?:tests? )?pass|\b([1-9]\d*) (?:examples|runs|tests),(?!.* \1 fail)"
_COUNTS_TESTS = r"(?m)^Ran [1-9]\d* tests?\b|^ok\s+\S+\s+(?:[\d.]+s|\(cached\))$"
FOUND_NO_TEST = (
    r"(?im)\bno tests? (?:ran|to run|files?|found|were|was|is available|matches|executed)|^\W*tests(?: run:)? 0\b"
    r"|^\W*(?:ran |running )?0 (?:tests|examples|runs|specs|passing)\b"
)
_MOST_NEW = 5
# A complaint starts with one of these marks.
_ABOUT_A_FILE, _UNPLACED, _COUNT = "!", "?", "="


def may_have_stopped_early(result: CheckResult, steps: Sequence[CommandStep], output: str) -> bool:
    """Whether a failed check may have left tests unrun, or steps undone."""
    if result.timed_out or re.search(_GAVE_UP, output) or (result.suite and result.suite.stopped_early):
        return True
    if any(_BAILS.search(text) for text in (result.command, *(step.text for step in steps))):
        return True
    ran_tests = bool(result.cases or re.search(_PASSES_TESTS, output))
    if result.purpose == "tests" and not ran_tests:
        return True
    return not commands.reached_the_end(steps, uncoloured(output), ran_tests=ran_tests)


def ran_no_test(result: CheckResult, output: str) -> bool:
    """Whether a test runner passed although no test did, as under a filter that selects none."""
    if result.cases:
        return all(case.status != "passed" for case in result.cases)
    output = uncoloured(output)
    if re.search(_PASSES_TESTS, output) or re.search(_COUNTS_TESTS, output):
        return False
    was_heard = result.suite is not None and result.suite.heard_a_runner
    return was_heard or (result.may_run_tests and re.search(FOUND_NO_TEST, output) is not None)


def complaints_in(output: str, root: Path, folder: str) -> tuple[str, ...]:
    """The lines of a linter's output, each with its file."""

    @cache
    def is_file(name: str) -> bool:
        return os.path.isfile(root / folder / name) and not os.path.isabs(name)

    complaints: list[str] = []
    heading = ""  # Many linters name a file once, above its complaints.
    for line in map(str.strip, uncoloured(output).splitlines()):
        if re.match(_QUOTES_SOURCE, line) and not _STARTS_WITH_POSITION.match(line):
            continue
        text = " ".join(line[:1000].split())
        file = next(filter(is_file, re.findall(_FILE, line[:1000])), None)
        if file and line.startswith("--> ") and complaints and complaints[-1].startswith(_UNPLACED):
            # Ruff and rustc give the place below the message.
            complaints[-1] = f"{_ABOUT_A_FILE}{text.removeprefix('--> ')}: {complaints[-1][1:]}"
        elif file and not re.match(_REPORTS_PROGRESS, line):
            heading = file
            complaints.append(_ABOUT_A_FILE + text)
        elif heading and _STARTS_WITH_POSITION.match(line):
            complaints.append(f"{_ABOUT_A_FILE}{heading}: {text}")
        elif total := re.search(_TOTAL, line):
            complaints.append(_COUNT + total[1])
        elif not (re.search(_SUMS_UP, line) or re.match(_REPORTS_PROGRESS, line)):
            complaints.append(_UNPLACED + text)
    return tuple(complaints)


def is_merely_red(result: CheckResult) -> bool:
    """Whether a failed check did all of its work, so that a new failure could be told from its old ones."""
    if result.stopped_early or result.missing_program:
        return False
    if result.cases:
        return bool(result.failing_tests) and any(case.status == "passed" for case in result.cases)
    return any(complaint.startswith(_ABOUT_A_FILE) for complaint in result.complaints or ())


def with_files_moved(before: CheckResult, moved: Mapping[str, str]) -> CheckResult:
    """What the baseline would have said if these files had had their new paths. A file takes its failures along."""
    folder = before.folder or "."
    from_folder = {os.path.relpath(old, folder): os.path.relpath(new, folder) for old, new in moved.items()}

    def new_path(named: re.Match[str]) -> str:
        path = named[0].removeprefix("./")
        return named[0].removesuffix(path) + from_folder.get(path, path)

    if before.complaints:
        complaints = tuple(each[0] + re.sub(_FILE, new_path, each[1:]) for each in before.complaints)
        before = replace(before, complaints=complaints)
    if before.suite:
        cases = tuple(replace(case, file=moved.get(case.file, case.file)) for case in before.suite.cases)
        before = replace(before, suite=replace(before.suite, cases=cases))
    return before


def compared(result: CheckResult, before: CheckResult | None) -> CheckResult:
    """A failure with what is new in it. `before` is None if nothing can be said of the baseline."""
    if not result.failed:
        return result
    if before is None or before.unconfinable:
        return replace(result, trend="unknown")
    earlier = TrialResults.by([before])
    failing = [case for case in result.cases if case.status == "failed"]
    result = replace(
        result,
        already_failing=tuple(case.id for case in failing if earlier.status(case) == "failed"),
        newly_failing=tuple(case.id for case in failing if earlier.cases and earlier.status(case) != "failed"),
        new_complaints=_new_complaints(result, before, _ABOUT_A_FILE) if before.failed else (),
    )
    trend = _trend(result, before)
    # To say that it failed there too would hide what is new.
    return replace(
        result, trend=trend, failed_at_baseline=None if before.failed and trend == "worse" else before.failed
    )


def _trend(result: CheckResult, before: CheckResult) -> Trend:
    if not before.failed or result.newly_failing:
        return "worse"
    if result.new_complaints and (result.purpose != "tests" or is_merely_red(before)):
        return "worse"
    if not is_merely_red(before):
        return "unknown"
    if result.stopped_early:
        return "worse"
    if not is_merely_red(result) or result.exit_code != before.exit_code:
        return "unknown"
    has_more = _total(result) > _total(before) or _new_complaints(result, before, _UNPLACED)
    return "unknown" if has_more else "same"


def _new_complaints(result: CheckResult, before: CheckResult, mark: str) -> tuple[str, ...]:
    if result.complaints is None or before.complaints is None:
        return ()
    old = [each[1:] for each in before.complaints if each.startswith(mark)]
    unmatched = Counter(map(_without_numbers, old))
    word_for_word = set(old)
    now = [each[1:] for each in result.complaints if each.startswith(mark)]
    new = []
    for complaint in sorted(now, key=lambda each: each not in word_for_word):
        wording = _without_numbers(complaint)
        unmatched[wording] -= 1
        if unmatched[wording] < 0:
            new.append(complaint)
    return tuple(dict.fromkeys(new))[:_MOST_NEW]


def _without_numbers(complaint: str) -> str:
    """So that code which moved brings no new complaint."""
    return _NUMBER.sub("N", complaint)


def _total(result: CheckResult) -> int:
    """A linter may print only its first complaints, and count them all."""
    return sum(int(complaint[1:]) for complaint in result.complaints or () if complaint.startswith(_COUNT))
