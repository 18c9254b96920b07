"""What one run of a check showed: each test's result, and which statements ran."""

from typing import Literal

from msgspec import Struct

Status = Literal["passed", "failed", "skipped"]


class CaseResult(Struct, frozen=True, array_like=True):
    """One test. An empty name stands for a file that could not be loaded."""

    file: str  # Relative to the repository's root, or empty where the runner does not say.
    name: str  # With its groups, joined by `::`.
    status: Status
    message: str = ""
    line: int | None = None

    @property
    def id(self) -> str:
        return "::".join(part for part in (self.file, self.name) if part)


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
