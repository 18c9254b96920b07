"""Putting together one report from whatever a probed check left."""

from collections.abc import Sequence

from aiox_delegate.evidence.readers import cargo, coverage_files, go, jest, junit, own_probes
from aiox_delegate.evidence.readers.run_files import BUN_COVERAGE, BUN_RESULTS, PYTEST_FALLBACK, RunFiles, read_text
from aiox_delegate.model.suite import Place, SuiteReport, merged


def read_run(files: RunFiles, watched: Sequence[Place], reported: Sequence[Place] = ()) -> SuiteReport:
    listened = [*own_probes.cases(files), *jest.cases(files), *go.cases(files), *cargo.cases(files)]
    listened += junit.cases(files, files.outputs(BUN_RESULTS))
    cases = [*listened, *junit.cases(files, files.outputs(PYTEST_FALLBACK))]
    has_run = own_probes.coverage(files, watched) | go.coverage(files, watched)
    statements = [*watched, *reported]
    unmeasured = [place for place in statements if place not in has_run]
    if unmeasured or not cases:
        reports = list(files.written_reports())
        cases = cases or list(junit.cases(files, reports))
        has_run |= coverage_files.coverage(files, reports + files.outputs(f"{BUN_COVERAGE}/*"), unmeasured)
    # A report does not say whether its runner gave up, so one that ends at a failure may have.
    ends_at_a_failure = len(cases) > len(listened) and cases[-1].status == "failed"
    return SuiteReport(
        cases=merged(cases),
        ran=tuple(place for place in statements if has_run.get(place)),
        missed=tuple(place for place in statements if has_run.get(place) is False),
        stopped_early=ends_at_a_failure or _stopped_early(files),
    )


def _stopped_early(files: RunFiles) -> bool:
    """A panic ends all the tests of a Go package."""
    return bool(files.outputs("stopped-early")) or any(
        "\npanic: " in read_text(log) for log in files.outputs("go-*.log")
    )
