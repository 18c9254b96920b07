"""How each provider and model has done in this repository, counted from the records."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median

from msgspec import Struct

from aiox_delegate.api.run_status import Facts, seconds, usage_facts
from aiox_delegate.model.errors import InputError
from aiox_delegate.model.execution import total
from aiox_delegate.model.run import Run
from aiox_delegate.store.records import Store


class _Model(Struct):
    """The one field of a job that is needed here."""

    model: str | None = None


class _CountedFinding(Struct):
    doubt: bool = False


class _Findings(Struct):
    findings: list[_CountedFinding] = []


class _CountedAttempt(Struct, frozen=True):
    run: Run
    model: str | None
    doubts: int


def stats(folder: Path | None = None) -> Facts:
    """One entry for each provider, with the same figures for each of its models. Each attempt is a run."""
    damaged: list[str] = []
    by_provider: dict[str, list[_CountedAttempt]] = defaultdict(list)
    for attempt in _attempts(Store.near((folder or Path.cwd()).resolve()), damaged):
        by_provider[attempt.run.provider].append(attempt)
    providers = []
    for name, attempts in sorted(by_provider.items(), key=lambda entry: -len(entry[1])):
        providers.append({"provider": name, **_figures(attempts), "models": _by_model(attempts)})
    return {"providers": providers, "damaged": damaged}


def _attempts(store: Store, damaged: list[str]) -> Iterator[_CountedAttempt]:
    found = list(store.newest_first())
    damaged += [each.message for each in found if isinstance(each, InputError)]
    for run in found:
        if isinstance(run, InputError) or not run.has_executor:
            continue
        record = store.record(run.name)
        try:
            job = record.job.part(_Model) or _Model()
            review = record.review.part(_Findings) or _Findings()
        except InputError as error:
            damaged.append(error.message)
            continue
        yield _CountedAttempt(run, job.model, sum(finding.doubt for finding in review.findings))


def _by_model(attempts: Sequence[_CountedAttempt]) -> list[Facts]:
    groups: dict[str | None, list[_CountedAttempt]] = defaultdict(list)
    for attempt in attempts:
        groups[attempt.model].append(attempt)
    ordered = sorted(groups.items(), key=lambda entry: -len(entry[1]))
    return [{"model": model, **_figures(own)} for model, own in ordered]


def _figures(attempts: Sequence[_CountedAttempt]) -> Facts:
    runs = [attempt.run for attempt in attempts]
    decisions = [run.decision for run in runs]
    times = [seconds(run) or 0 for run in runs if run.ended_ns]
    used = total(run.usage for run in runs)
    return {
        "runs": len(runs),
        "accepted": decisions.count("accepted"),
        "rejected": decisions.count("rejected"),
        **_first_attempts(runs),
        "doubts": sum(attempt.doubts for attempt in attempts),
        **usage_facts(used),
        "seconds": round(sum(times), 1),
        "median_seconds": round(median(times), 1) if times else None,
    }


def _first_attempts(runs: Sequence[Run]) -> Facts:
    """A first attempt counts once its fate is known: it was decided, or it needed a further attempt."""
    decisions = [run.decision for run in runs if run.attempt == 1 and run.decision]
    accepted = decisions.count("accepted")
    rate = round(accepted / len(decisions), 2) if decisions else None
    return {"first_attempts": len(decisions), "accepted_first_attempt": accepted, "first_attempt_rate": rate}
