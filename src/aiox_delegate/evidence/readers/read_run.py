"""Putting together one report from whatever a probed check left."""

from collections.abc import Sequence

from aiox_delegate.evidence.readers import cargo, coverage_files, go, jest, junit, own_probes
from aiox_delegate.evidence.readers.run_files import PYTEST_FALLBACK, RunFiles
from aiox_delegate.model.suite import Place, SuiteReport, merged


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
        cases=merged(cases),
        ran=tuple(place for place in statements if has_run.get(place)),
        missed=tuple(place for place in statements if has_run.get(place) is False),
    )
