"""What one run of a check showed: each test's result, and which statements ran."""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

Status = Literal["passed", "failed", "skipped"]
_WEIGHT = {"skipped": 0, "passed": 1, "failed": 2}


class CaseResult(Struct, frozen=True, array_like=True):
    """One test. An empty name stands for a file that could not be loaded."""

    file: str  # Relative to the repository's root, or empty where the runner does not say.
    name: str  # The test's groups and its own name, joined by `::`.
    status: Status
    message: str = ""
    line: int | None = None

    @property
    def id(self) -> str:
        return f"{self.file}::{self.name}" if self.file and self.name else self.file or self.name

    @property
    def family(self) -> str:
        """The name without pytest's parameters, which all rows of one table share."""
        return self.name.partition("[")[0] if self.file.endswith(".py") else self.name

    @property
    def own_name(self) -> str:
        """The name as the test's file spells it. A subtest of Go's is spelt in other ways, so its parent stands in."""
        if self.file.endswith(".go"):
            return self.family.partition("::")[0]
        return self.family.rpartition("." if self.is_doctest else "::")[2]

    @property
    def is_doctest(self) -> bool:
        """Such a test is named after its module and its function."""
        return self.file.endswith(".py") and "." in self.family and "::" not in self.family

    def has_title(self, path: str | None, title: str) -> bool:
        """Whether this is the test, or lies in the group, that the readers of test files call `Group > test`."""
        return self.file in (path, "") and f" > {title} > " in f" > {self.family} > ".replace("::", " > ")


class Place(Struct, frozen=True, array_like=True):
    """Where a statement stands. Lines count from 1, and columns from 0."""

    path: str
    line: int
    column: int
    end_line: int


class SuiteReport(Struct, frozen=True, kw_only=True):
    """A watched statement that is in neither `ran` nor `missed` was not measured."""

    cases: tuple[CaseResult, ...] = ()
    ran: tuple[Place, ...] = ()
    missed: tuple[Place, ...] = ()
    stopped_early: bool = False  # The runner gave up before it had run every test.


def merged(cases: Iterable[CaseResult]) -> tuple[CaseResult, ...]:
    """A name that is reported more than once has failed if any of its runs did."""
    by_id: dict[str, CaseResult] = {}
    for case in cases:
        if case.id not in by_id or _WEIGHT[case.status] > _WEIGHT[by_id[case.id].status]:
            by_id[case.id] = case
    return tuple(by_id.values())
