"""The candidates of a best-of run, and how they are ranked."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from aiox_delegate.model import transitions
from aiox_delegate.model.errors import InputError
from aiox_delegate.model.text import plural
from aiox_delegate.store.records import Record
from aiox_delegate.system.git.runner import Git

MOST_CANDIDATES = 16


def candidates_of(record: Record) -> list[Record]:
    """Each candidate's newest attempt. `record` is the best-of run or one of its candidates."""
    owner = record.store.record(record.turn.read().account or record.name)
    firsts = map(record.store.record, owner.candidates.get() or [])
    return [first.latest() for first in firsts if first.run.exists()]


def candidate_facts(record: Record) -> list[dict[str, Any]]:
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


class Standing(Struct, frozen=True, kw_only=True):
    run: str
    provider: str
    failures: int
    did_nothing: bool = False
    says_no_change_is_needed: bool = False
    rivals_failed: int = 0  # The other candidates that wrote a test which fails on its code.
    is_tested: bool = False  # A test of its own needs its change.
    doubts: int = 0
    proven: int = 0  # Criteria that a command, a judge or a proven test speaks for.
    lines: int = 0  # Outside its tests, since more of those must not count against it.

    @property
    def sort_key(self) -> tuple[int, ...]:
        """Tests come before doubts, since a candidate that writes none gives little to doubt."""
        by_tests = (self.rivals_failed, not self.is_tested)
        by_outcome = (self.did_nothing, self.failures, self.says_no_change_is_needed)
        return (*by_outcome, *by_tests, self.doubts, -self.proven, self.lines)


def candidate_choices(best_of: int | str, provider: str | None) -> list[str | None]:
    """Each candidate's `PROVIDER[:MODEL]`, from a number or a list. None is the task's or the project's default."""
    words = [word.strip() for word in str(best_of).split(",") if word.strip()]
    is_number = len(words) == 1 and words[0].isdecimal() and len(words[0]) < 9
    count = int(words[0]) if is_number else len(words)
    if not 2 <= count <= MOST_CANDIDATES:
        hint = f"give a number from 2 to {MOST_CANDIDATES}, or that many providers, such as codex,claude"
        raise InputError(f"--best-of {best_of} asks for {plural(count, 'candidate')}", hint)
    return [provider] * count if is_number else list(words)


def ranked(standings: Sequence[Standing]) -> list[Standing]:
    return sorted(standings, key=lambda each: each.sort_key)


def why_it_won(winner: Standing, runner_up: Standing) -> str:
    """Names the first measure in which the two differ."""
    if winner.did_nothing != runner_up.did_nothing:
        return "it made a change, and the next made none"
    if winner.failures != runner_up.failures:
        return f"it has {plural(winner.failures, 'failure')}, and the next has {runner_up.failures}"
    if winner.says_no_change_is_needed != runner_up.says_no_change_is_needed:
        return "it made a change, and the next only says that none is needed"
    if winner.rivals_failed != runner_up.rivals_failed:
        failed = plural(winner.rivals_failed, "rival")
        return f"it fails the tests of {failed}, and the next those of {runner_up.rivals_failed}"
    if winner.is_tested != runner_up.is_tested:
        return "its tests need its change, and no test of the next does"
    if winner.doubts != runner_up.doubts:
        return f"it has {plural(winner.doubts, 'doubt')}, and the next has {runner_up.doubts}"
    if winner.proven != runner_up.proven:
        return f"it proves {winner.proven} of the criteria, and the next proves {runner_up.proven}"
    if winner.lines != runner_up.lines:
        changed = plural(winner.lines, "line")
        return f"the evidence is equal, and it changes {changed} of code to the next one's {runner_up.lines}"
    return "the evidence and the size are equal, and it was listed first"
