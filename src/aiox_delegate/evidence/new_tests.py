"""Running the checks: on the change, at the baseline, and with the new tests alone."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from msgspec.structs import replace

from aiox_delegate.calls import run_check
from aiox_delegate.changes import scratch_copy
from aiox_delegate.changes.observe import Observation
from aiox_delegate.evidence.split_change import Survey
from aiox_delegate.model.change import Entry, Trees
from aiox_delegate.model.errors import RepositoryError
from aiox_delegate.model.job import Check, Job
from aiox_delegate.model.review import CheckResult, Proof
from aiox_delegate.model.run import Run
from aiox_delegate.store.records import Record
from aiox_delegate.testcode.paths import role

_NO_TESTS = r"lint|ruff|mypy|pyright|flake8|\btsc\b|type-?check|format|\bfmt\b|prettier|black|\bbuild\b|\bvet\b|clippy"
_BLAME = r"(?i)fail|error|not ok|[✕✖×]|^\s+at "  # A verdict, or a frame of a stack trace.


def distinct(checks: Iterable[Check]) -> list[Check]:
    return list({(check.command, check.folder): check for check in checks}.values())


def run_all(
    record: Record, run: Run, job: Job, checks: Iterable[Check], root: Path, label: str
) -> tuple[CheckResult, ...]:
    return tuple(run_check.run(record, run, job, check, root, label) for check in distinct(checks))


def compared_with_baseline(
    record: Record, run: Run, job: Job, seen: Observation, results: Sequence[CheckResult]
) -> tuple[CheckResult, ...]:
    """Says of each failing check whether it failed before the change too."""
    failing = [Check(result.command, result.folder) for result in results if result.failed]
    if not failing:
        return tuple(results)
    try:
        with scratch_copy.scratch(record.store, seen.checkout, seen.baseline.trees, run.root) as copy:
            before = {
                (each.command, each.folder): each for each in run_all(record, run, job, failing, copy.root, "baseline")
            }
    except RepositoryError:
        return tuple(results)
    known = {key: result.failed for key, result in before.items() if not result.unconfinable}
    return tuple(replace(each, failed_at_baseline=known.get((each.command, each.folder))) for each in results)


def prove(record: Record, run: Run, job: Job, seen: Observation, split: Survey) -> Proof:
    """The new tests count if a check fails with them on the baseline's code, and fails because of them."""
    candidates = [each for each in distinct(job.checks) if _may_run_tests(each.command)]
    if not candidates:
        return Proof(False, "no check runs the new tests")
    tests_only = _tests_only(seen, split)
    try:
        with scratch_copy.scratch(record.store, seen.checkout, tests_only, run.root) as copy:

            def attempt(check: Check, trees: Trees, label: str) -> CheckResult:
                copy.show(trees)
                result = run_check.run(record, run, job, check, copy.root, label)
                if result.unconfinable:
                    raise RepositoryError(result.tail, "mend the confinement")
                return result

            doubt = "the new tests also pass without the change"
            for check in candidates:
                if (without := attempt(check, tests_only, "tests-only")).exit_code == 0:
                    continue
                before = attempt(check, seen.baseline.trees, "baseline")
                # A check that fails at the baseline too may just not work in a scratch copy.
                if before.exit_code == 0 or (
                    _blames_new_tests(without, before, split) and attempt(check, seen.trees, "control").exit_code == 0
                ):
                    return Proof(True, f"`{check.command}` fails with the new tests on the baseline's code")
                doubt = f"`{check.command}` fails at the baseline with or without the new tests"
            return Proof(False, doubt)
    except RepositoryError as error:
        return Proof(False, f"the new tests could not be tried without the change: {error.message}")


def _may_run_tests(command: str) -> bool:
    """A linter fails on new tests without their code too, which proves nothing."""
    return bool(re.search(r"test\b(?![/.])|\bjest\b|mocha", command)) or not re.search(_NO_TESTS, command)


def _tests_only(seen: Observation, split: Survey) -> Trees:
    checkout, deltas = seen.checkout, seen.attribution.reviewed
    entries = {delta.path: delta.new for delta in deltas if role(delta.path) in ("test", "test-config")}
    for path, content in split.inline.items():
        oid = checkout.gits[checkout.owner(path)]("hash-object", "-w", "--stdin", stdin=content).decode().strip()
        entries[path] = Entry("100644", oid)
    return checkout.overlay(seen.baseline.trees, entries)


def _blames_new_tests(with_tests: CheckResult, before: CheckResult, split: Survey) -> bool:
    if with_tests.exit_code != before.exit_code:
        return True
    names = [*split.new_tests, *(delta.path.rpartition("/")[2] for delta in split.tests if delta.old is None)]
    fresh = set(with_tests.tail.splitlines()).difference(before.tail.splitlines())
    return any(re.search(_BLAME, line) and any(name in line for name in names) for line in fresh)
