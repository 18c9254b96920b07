"""Ranking the candidates of a best-of run once they have ended, and handing the run over to the first."""

from collections.abc import Sequence

from aiox_delegate.attempt import after_attempt, story_news
from aiox_delegate.batch import rivals_tests
from aiox_delegate.batch.candidates import candidates_of
from aiox_delegate.calls import spending
from aiox_delegate.changes import leftovers, observe
from aiox_delegate.model import ranking, transitions
from aiox_delegate.model.errors import RepositoryError, StillRunningError
from aiox_delegate.model.job import Job
from aiox_delegate.model.ranking import Standing
from aiox_delegate.model.review import Review
from aiox_delegate.process import atomic_files
from aiox_delegate.process.supervise_process import Cancelled, Supervision
from aiox_delegate.store import run_dir
from aiox_delegate.store.records import Record
from aiox_delegate.verdict import remarks, review_run
from aiox_delegate.verdict.assess import Ruling
from aiox_delegate.verdict.remarks import Remarks


def choose(record: Record) -> Record:
    """Gives the winner. This is safe to repeat, so a review can do it for a supervisor that was killed."""
    run = record.stored()
    candidates = _ended_candidates(record)
    order = ranking.ranked(_standings(candidates))
    winner = candidates[order[0].run]
    why = _explanation(order)
    winner.write(remarks.DOCUMENT, Remarks(notes=(why,)))
    for rank, standing in enumerate(order, 1):
        candidate = candidates[standing.run]
        candidate.apply(transitions.ranked, rank, run.slug if rank == 1 else candidate.stored().slug)
    try:
        _tell_story(winner)
    finally:
        run_dir.note_decision(record, run, f"{winner.name} is the {why}", run.log.name)
        record.apply(transitions.winner_chosen, winner.name, spending.spent(record))
    return winner


def _ended_candidates(record: Record) -> dict[str, Record]:
    found = {}
    for candidate in candidates_of(record):
        if candidate.is_live():
            hint = f"wait for it: aiox-delegate wait {candidate.name}"
            raise StillRunningError(f"the candidate {candidate.name} is still running", hint)
        leftovers.clear_leftovers(candidate, observe.seal(candidate))
        found[candidate.name] = candidate
    if not found:
        raise RepositoryError(f"{record.name} ended before any candidate started", "launch it again")
    return found


def _standings(candidates: dict[str, Record]) -> list[Standing]:
    standings = {}
    for name, candidate in candidates.items():
        standings[name] = ranking.standing(name, candidate.stored().provider, candidate.get("review", Review))
    tied = ranking.tied_for_first(list(standings.values()))
    sound = [name for name, standing in standings.items() if not standing.failures]
    if len(tied) < 2 or tied[0].failures or Supervision.cancelled:
        return list(standings.values())
    tried = {}
    try:
        for standing in tied:
            rivals = [candidates[name] for name in sound if name != standing.run]
            tried[standing.run] = rivals_tests.tried(standing, candidates[standing.run], rivals)
    except Cancelled:  # A comparison that only some have been through would favour the rest.
        tried = {}
    return list((standings | tried).values())


def _explanation(order: Sequence[Standing]) -> str:
    heading = f"best of {len(order)}, by {order[0].provider}"
    if len(order) == 1:
        return heading
    return f"{heading}: {ranking.why_it_won(order[0], order[1])}. The next is {order[1].run}"


def _tell_story(winner: Record) -> None:
    """Does for the winner what a single run does for its story as it goes, and puts the reason in its report."""
    run, job = winner.stored(), winner.read("job", Job)
    story_news.open_gate(run, job)
    if not winner.has("review"):
        return
    result = review_run.review(winner, Ruling()).review
    if run.status == "blocked" and result.story_is_intact:
        story_news.announce(run, job, after_attempt.blocked_news(winner, run, result, atomic_files.moment()))
