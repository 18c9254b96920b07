"""A review in three steps: observe the trees, gather evidence on them, and judge that evidence."""

from collections.abc import Callable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from aiox_delegate.calls import describe_call
from aiox_delegate.changes import observe
from aiox_delegate.changes.observe import Observation
from aiox_delegate.evidence import gather, result_cache
from aiox_delegate.evidence.gathered import Evidence
from aiox_delegate.model.change import Snapshot, Trees
from aiox_delegate.model.errors import InputError, ProviderMissingError
from aiox_delegate.model.job import Job
from aiox_delegate.model.review import Judgement, Review, Rulings, Trials
from aiox_delegate.model.rulings import settle, with_attestations, with_waivers
from aiox_delegate.model.run import Run
from aiox_delegate.store.records import Record
from aiox_delegate.verdict import judge_evidence, mended_settings


class Ruling(Struct, frozen=True, kw_only=True):
    """What a caller settles by their own authority."""

    attest: Sequence[str] = ()
    waive: Sequence[str] = ()
    reason: str | None = None
    without: Sequence[str] = ()  # The tasks of a batch that are not to land.

    def __post_init__(self) -> None:
        if self.waive and not (self.reason or "").strip():
            raise InputError("--waive needs a reason, which is recorded", "add --reason TEXT")

    def applied(self, record: Record, trees: Trees, review_under: Callable[[Rulings], Review]) -> Review:
        """Earlier rulings stand for as long as the change is the one that they were made on."""
        earlier = record.get("review", Review)
        result = review_under(earlier.rulings if earlier and earlier.trees == trees else Rulings())
        if self.waive:
            result = review_under(with_waivers(result.rulings, result, self.waive, self.reason or ""))
        if self.attest:
            result = review_under(with_attestations(result.rulings, result, self.attest))
        return result


def observed(record: Record, run: Run, now: Snapshot | None = None) -> Observation | None:
    return observe.observe(record, run, record.read("job", Job), now)


def assess(
    record: Record, evidence: Evidence, ruling: Ruling, *, judge: str | None = None, rerun: bool = False
) -> tuple[Evidence, Review]:
    """Adds to what `read_change.read` found, and judges it. A waiver can release checks that a failure held back."""
    if ruling.without:
        problem = f"--without leaves out tasks of a batch, but {record.name} is not a batch"
        raise InputError(problem, "leave --without out")

    def review_under(rulings: Rulings) -> Review:
        nonlocal evidence
        evidence = _with_trials(record, evidence, rulings, rerun=rerun)
        evidence = _with_judgement(record, evidence, rulings, judge)
        return judge_evidence.judge(evidence, rulings)

    if rerun and not _is_out_of_reach(record, evidence):
        evidence = mended_settings.with_current_grants(record, evidence)
    if judge:
        describe_call.usable(judge, evidence.job)
        record.write("judge", judge)
    result = ruling.applied(record, _trees(evidence), review_under)
    return evidence, result


def chosen_judge(record: Record) -> str | None:
    """The judge that a caller last named for this run or an earlier attempt. Further attempts keep it."""
    named = (attempt.get("judge", str) for attempt in reversed(record.attempts()))
    return next(filter(None, named), None)


def _trees(evidence: Evidence) -> Trees:
    return evidence.seen.trees if evidence.seen else {}


def _with_trials(record: Record, evidence: Evidence, rulings: Rulings, *, rerun: bool) -> Evidence:
    if evidence.trials.trees is not None:
        return evidence
    failing = [gate.item.id for gate in evidence.gates if settle(gate, rulings).item.status == "fail"]
    if failing:
        return replace(evidence, held_back=f"{' and '.join(failing)} failed")
    stored = record.get("trials", Trials) or Trials()
    if _still_hold(record, evidence, stored, rerun=rerun):
        return replace(evidence, trials=stored, held_back=None)
    if obstacle := _obstacle(record, evidence, rulings):
        return replace(evidence, held_back=obstacle)
    trials = Trials(trees=_trees(evidence))
    if evidence.job.checks:
        trials = gather.gather(record, evidence, rerun=rerun)
    if stored.judgement and stored.judgement.trees == trials.trees:
        trials = replace(trials, judgement=stored.judgement)
    record.write("trials", trials)
    return replace(evidence, trials=trials, held_back=None)


def _still_hold(record: Record, evidence: Evidence, stored: Trials, *, rerun: bool) -> bool:
    if stored.trees != _trees(evidence):
        return False
    if _is_out_of_reach(record, evidence):
        return True
    if rerun or evidence.seen is None:  # Outside git, nothing shows that the files are the same.
        return False
    if any(result.unconfinable for result in stored.checks):
        return False
    return not stored.checks or result_cache.tools_are_unchanged(record, stored.tools)


def _obstacle(record: Record, evidence: Evidence, rulings: Rulings) -> str | None:
    if _is_out_of_reach(record, evidence):
        return "the tree no longer holds this run's work"
    did_nothing = evidence.run.status != "completed" and evidence.seen and not evidence.changes
    if did_nothing and "execution" not in rulings.waived:
        return "the run did nothing"
    return None


def _is_out_of_reach(record: Record, evidence: Evidence) -> bool:
    run = evidence.run
    if evidence.seen is None:
        return run.in_worktree or run.decision is not None or observe.is_displaced(record, run)
    return observe.is_out_of_reach(record, run)


def _with_judgement(record: Record, evidence: Evidence, rulings: Rulings, asked: str | None) -> Evidence:
    provider = asked or _configured_judge(evidence, rulings)
    if provider is None or evidence.judge_was_asked or evidence.held_back:
        return evidence
    if evidence.seen is None or _is_out_of_reach(record, evidence):
        return evidence
    from aiox_delegate.verdict import ask_judge  # Start-up: most reviews have no judge.

    unjudged = replace(evidence, trials=replace(evidence.trials, judgement=None))
    try:
        judgement = ask_judge.ask(record, evidence, evidence.seen, judge_evidence.judge(unjudged, rulings), provider)
    except (InputError, ProviderMissingError) as error:
        if asked:
            raise
        # The project's judge may be missing on this machine. The rest of the review still stands.
        judgement = Judgement(provider=provider, trees=evidence.seen.trees, trouble=f"no judge: {error.message}")
    if judgement.trouble and evidence.trials.judgement:  # An answer that settles nothing must not replace one that did.
        return replace(evidence, judge_was_asked=True)
    trials = replace(evidence.trials, judgement=judgement)
    record.write("trials", trials)
    return replace(evidence, trials=trials, judge_was_asked=True)


def _configured_judge(evidence: Evidence, rulings: Rulings) -> str | None:
    """The project's judge is not paid twice for one change, or for a change that already fails."""
    fails = evidence.run.status != "completed" or any(result.fails_the_change for result in evidence.trials.checks)
    if evidence.trials.judgement or (fails and not rulings.waived):
        return None
    return evidence.job.config.review.judge
