"""Tests that the executor did not write, a judge's or a rival's, tried on its change. They never land."""

import re
from collections.abc import Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from aiox_delegate.checks.probe import SuiteProbe
from aiox_delegate.checks.run_outcome import TrialResults
from aiox_delegate.checks.runner import Trial
from aiox_delegate.model.change import Trees
from aiox_delegate.model.job import Job
from aiox_delegate.model.review import CaseResult, CheckResult
from aiox_delegate.verdict.evidence.gather import distinct
from aiox_delegate.verdict.evidence.trials import TrialRunner, choosing, for_the_tests

# How Python, JavaScript, Go, Rust and Ruby say that a name does not exist.
_MISSING_NAME = r"""(?:cannot import name|No module named|(?<!'NoneType' object )has no attribute
    |does not have the attribute
    |unexpected keyword argument|NameError: name|fixture(?= '\w+' not found)|export named|Cannot find (?:module|package)
    |Failed to (?:load url|resolve import)|undefined:|has no field or method|cannot find \w+|undefined method
    |uninitialized constant) ['"`]?(?P<after>[\w./@-]+)
    |(?P<before>\w+)\)? is not (?:a function|a constructor|defined)""".replace("\n    ", "")


class Outcomes(Struct, frozen=True):
    """What became of the tests in some files. One that did not run is in neither list."""

    passed: tuple[CaseResult, ...] = ()
    failed: tuple[CaseResult, ...] = ()
    by_exit_code: bool = False  # No runner named its tests, so each check stands for all of them.


class OutsideTests:
    def __init__(self, runner: TrialRunner, job: Job, results: Sequence[CheckResult]) -> None:
        """`results` are those of the job's checks on the change as it is."""
        self._runner = runner
        self._checks = for_the_tests(distinct(job.checks), TrialResults.by(results))
        self._passing = {result.command for result in results if not result.exit_code}
        self._task = "\n".join([job.task.title, job.task.body, job.prompt, *(each.text for each in job.criteria)])

    def run(self, label: str, trees: Trees, files: Mapping[str, bytes]) -> Outcomes:
        """`trees` holds these files. A test that fails only for a name that the task does not give has not run."""
        if not self._checks:
            return Outcomes()
        trial = Trial(label=label, trees=trees, checks=self._checks, probe=choosing(files))
        outcome = self._runner.run_confined(trial)
        if not outcome.cases and trial.chosen_files is not None:  # A runner may fail because it was left no test.
            outcome = self._runner.run_confined(replace(trial, probe=SuiteProbe(is_trial=True)))
        source = b"\n".join(files.values()).decode(errors="replace")
        if outcome.cases:
            cases = [case for case in outcome.cases.values() if _is_among(case, files, source)]
        else:
            cases = [_as_one_test(each) for each in outcome.results if each.command in self._passing]
        return Outcomes(
            passed=tuple(case for case in cases if case.status == "passed"),
            failed=tuple(case for case in cases if case.status == "failed" and not self._guessed_a_name(case, source)),
            by_exit_code=not outcome.cases,
        )

    def _guessed_a_name(self, case: CaseResult, source: str) -> bool:
        names = missing_names(case.message)
        return any(_has_word(source, name) and not _has_word(self._task, name) for name in names)


def missing_names(message: str) -> list[str]:
    """Of a module or a path, only the last part is given."""
    names = []
    for found in re.finditer(_MISSING_NAME, message):
        dotted = re.sub(r"\.[cm]?[jt]sx?$", "", found["after"] or found["before"])
        names += re.findall(r"\w+", dotted)[-1:]
    return names


def _has_word(text: str, word: str) -> bool:
    return re.search(rf"\b{word}\b", text) is not None


def _is_among(case: CaseResult, files: Mapping[str, bytes], source: str) -> bool:
    if case.file:
        return case.file in files
    return bool(case.name) and case.own_name in source


def _as_one_test(result: CheckResult) -> CaseResult:
    return CaseResult("", f"`{result.command}`", "failed" if result.exit_code else "passed", result.tail)
