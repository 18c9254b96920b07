"""Whether the new tests need the change: they are run on the baseline's code."""

import re
from collections.abc import Sequence

from aiox_delegate.changes.observe import Observation
from aiox_delegate.evidence import baseline_checks
from aiox_delegate.evidence.result_cache import Results
from aiox_delegate.evidence.split_change import Survey
from aiox_delegate.model.change import Entry, Trees
from aiox_delegate.model.errors import RepositoryError
from aiox_delegate.model.job import Check
from aiox_delegate.model.review import CheckResult, Proof
from aiox_delegate.testcode.file_roles import role

_NO_TESTS = r"lint|ruff|mypy|pyright|flake8|\btsc\b|type-?check|format|\bfmt\b|prettier|black|\bbuild\b|\bvet\b|clippy"
_BLAME = r"(?i)fail|error|not ok|[✕✖×]|^\s+at "  # A verdict, or a frame of a stack trace.


def prove(results: Results, checks: Sequence[Check], seen: Observation, split: Survey) -> Proof:
    """The new tests count if a check fails with them on the baseline's code, and fails because of them."""
    candidates = [each for each in checks if _may_run_tests(each.command)]
    if not candidates:
        return Proof(False, "no check runs the new tests")
    tests_only = _tests_only(seen, split)

    def attempt(check: Check, trees: Trees, label: str) -> CheckResult:
        result = results.run(trees, check, label)
        if result.unconfinable:
            raise RepositoryError(result.tail, "mend the confinement")
        return result

    doubt = "the new tests also pass without the change"
    try:
        for check in candidates:
            without = attempt(check, tests_only, "tests-only")
            if without.exit_code == 0:
                continue
            before = baseline_checks.at_baseline(results, seen.baseline.trees, check)
            if before.exit_code == 0 or _blames_new_tests(without, before, split):
                return Proof(True, f"`{check.command}` fails with the new tests on the baseline's code")
            doubt = f"`{check.command}` fails at the baseline with or without the new tests"
    except RepositoryError as error:
        return Proof(False, f"the new tests could not be tried without the change: {error.message}")
    return Proof(False, doubt)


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
