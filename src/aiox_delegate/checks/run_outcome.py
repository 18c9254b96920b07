"""What running some checks on one tree showed."""

from collections.abc import Sequence

from msgspec import Struct

from aiox_delegate.model.job import Check
from aiox_delegate.model.review import CaseResult, CheckResult, merged_cases


class TrialResults(Struct, frozen=True):
    """What a trial showed."""

    results: tuple[CheckResult, ...]
    cases: dict[str, CaseResult]  # By id. This is empty where no runner told its results.

    @classmethod
    def by(cls, results: Sequence[CheckResult]) -> "TrialResults":
        cases = merged_cases(case for result in results if result.suite for case in result.suite.cases)
        return cls(tuple(results), {case.id: case for case in cases})

    @property
    def passed(self) -> bool:
        return not any(result.exit_code for result in self.results)

    def count(self, status: str) -> int:
        return sum(case.status == status for case in self.cases.values())

    def result_of(self, check: Check | CheckResult) -> CheckResult | None:
        same = (each for each in self.results if (each.command, each.folder) == (check.command, check.folder))
        return next(same, None)

    def status(self, case: CaseResult) -> str | None:
        """A test whose file could not be loaded has failed. None means that the test was not reported."""
        own = self.cases.get(case.id) or self.cases.get(case.file)
        return own.status if own else None

    def does_not_pass(self, case: CaseResult) -> bool:
        """A test that was not reported counts if the run failed, as when the tests do not compile."""
        status = self.status(case)
        return status != "passed" and (status is not None or not self.passed)
