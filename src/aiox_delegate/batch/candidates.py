"""The candidates of a best-of run."""

from typing import Any

from aiox_delegate.git.runner import Git
from aiox_delegate.model import transitions
from aiox_delegate.model.job import Turn
from aiox_delegate.store.records import Record

DOCUMENT = "candidates"  # In a best-of run's record: the name of each candidate's first attempt.


def candidates_of(record: Record) -> list[Record]:
    """Each candidate's newest attempt. `record` is the best-of run or one of its candidates."""
    owner = record.store.record(record.read("turn", Turn).account or record.name)
    firsts = map(record.store.record, owner.get(DOCUMENT, list[str]) or [])
    return [first.latest() for first in firsts if first.has("run")]


def facts(record: Record) -> list[dict[str, Any]]:
    found = []
    for candidate in candidates_of(record):
        run = candidate.load()
        rank = next((rank for each in candidate.attempts() if (rank := each.stored().rank)), None)
        found.append(
            {
                "run_dir": run.run_dir,
                "provider": run.provider,
                "status": run.status,
                "verdict": run.verdict,
                "rank": rank,
            }
        )
    return sorted(found, key=lambda entry: entry["rank"] or 0)


def set_rivals_aside(accepted: Record) -> list[Record]:
    """Once one candidate has landed, no other can. Each one's work stays under a ref that gc keeps."""
    git = Git.of_objects(accepted.store.home.parent)
    set_aside = []
    for rival in candidates_of(accepted):
        run = rival.load()
        if run.decision or run.status == "running":
            continue
        work = git.resolve(run.ref("reviewed")) or git.resolve(run.ref("result"))
        if work:
            git.set_refs({run.ref("saved"): work})
        rival.apply(transitions.decided, "superseded", saved=run.ref("saved") if work else None)
        set_aside.append(rival)
    return set_aside
