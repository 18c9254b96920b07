"""Putting together one report from whatever a probed check left."""

from collections.abc import Iterable, Sequence

from aiox_delegate.evidence.readers import cargo, coverage_files, go, jest, junit, own_probes
from aiox_delegate.evidence.readers.run_files import PYTEST_FALLBACK, RunFiles
from aiox_delegate.model.suite import CaseResult, Place, SuiteReport

_WEIGHT = {"skipped": 0, "passed": 1, "failed": 2}


def read_run(files: RunFiles, statements: Sequence[Place]) -> SuiteReport:
    cases = [
        *own_probes.cases(files),
        *jest.cases(files),
        *go.cases(files),
        *cargo.cases(files),
        *junit.cases(files, files.outputs(PYTEST_FALLBACK)),
    ]
    has_run = own_probes.coverage(files, statements) | go.coverage(files, statements)
    unmeasured = [place for place in statements if place not in has_run]
    if unmeasured or not cases:
        reports = list(files.written_reports())
        cases = cases or list(junit.cases(files, reports))
        has_run |= coverage_files.coverage(files, reports, unmeasured)
    return SuiteReport(
        cases=_merged(cases),
        ran=tuple(place for place in statements if has_run.get(place)),
        missed=tuple(place for place in statements if has_run.get(place) is False),
    )


def _merged(cases: Iterable[CaseResult]) -> tuple[CaseResult, ...]:
    """A name that is reported more than once has failed if any of its runs did."""
    merged: dict[str, CaseResult] = {}
    for case in cases:
        if case.id not in merged or _WEIGHT[case.status] > _WEIGHT[merged[case.id].status]:
            merged[case.id] = case
    return tuple(merged.values())
