"""A review in three steps: observe the trees, gather evidence on them, and judge that evidence."""

import posixpath
from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from aiox_delegate.checks import results
from aiox_delegate.model import config
from aiox_delegate.model.change import Snapshot, Trees
from aiox_delegate.model.errors import InputError, ProviderMissingError, RepositoryError
from aiox_delegate.model.job import Job, with_no_worse
from aiox_delegate.model.judgement import Judgement
from aiox_delegate.model.review import Review, Rulings, Trials
from aiox_delegate.model.rulings import settle, with_attestations, with_waivers
from aiox_delegate.model.run import Run
from aiox_delegate.project import load_config
from aiox_delegate.providers import call_provider
from aiox_delegate.store.records import Record
from aiox_delegate.tree import observe
from aiox_delegate.tree.observe import Observation
from aiox_delegate.verdict import conclude, judge
from aiox_delegate.verdict.evidence import gather
from aiox_delegate.verdict.evidence.gathered import Evidence

_NOT_READ = "was not read again, since it was last saved while an executor worked here: look it over and save it again"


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
        earlier = record.review.get()
        result = review_under(earlier.rulings if earlier and earlier.trees == trees else Rulings())
        if self.waive:
            result = review_under(with_waivers(result.rulings, result, self.waive, self.reason or ""))
        if self.attest:
            result = review_under(with_attestations(result.rulings, result, self.attest))
        return result


def observed(record: Record, run: Run, now: Snapshot | None = None) -> Observation | None:
    return observe.observe(record, run, record.job.read(), now)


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
        return conclude.review_of(evidence, rulings)

    if rerun and not _is_out_of_reach(record, evidence):
        evidence = _with_current_grants(record, evidence)
    if judge:
        call_provider.require_judge(judge, evidence.job)
        record.judge.write(judge)
    result = ruling.applied(record, _trees(evidence), review_under)
    return evidence, result


def chosen_judge(record: Record) -> str | None:
    """The judge that a caller last named for this run or an earlier attempt. Further attempts keep it."""
    named = (attempt.judge.get() for attempt in reversed(record.attempts()))
    return next(filter(None, named), None)


def _trees(evidence: Evidence) -> Trees:
    return evidence.seen.trees if evidence.seen else {}


def _with_trials(record: Record, evidence: Evidence, rulings: Rulings, *, rerun: bool) -> Evidence:
    if evidence.trials.trees is not None:
        return evidence
    failing = [gate.item.id for gate in evidence.gates if settle(gate, rulings).item.status == "fail"]
    if failing:
        return replace(evidence, held_back=f"{' and '.join(failing)} failed")
    stored = record.trials.get() or Trials()
    if _still_hold(record, evidence, stored, rerun=rerun):
        return replace(evidence, trials=stored, held_back=None)
    if obstacle := _obstacle(record, evidence, rulings):
        return replace(evidence, held_back=obstacle)
    trials = Trials(trees=_trees(evidence))
    if evidence.job.checks:
        trials = gather.gather(record, evidence, rerun=rerun)
    if stored.judgement and stored.judgement.trees == trials.trees:
        trials = replace(trials, judgement=stored.judgement)
    record.trials.write(trials)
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
    return not stored.checks or results.tools_are_unchanged(record, stored.tools)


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
    if record.freed.exists():
        return run.decision is not None
    return observe.is_out_of_reach(record, run)


def _with_judgement(record: Record, evidence: Evidence, rulings: Rulings, asked: str | None) -> Evidence:
    """Unless a caller names it, the judge is not paid twice for one change, or for a change that already fails."""
    seen = evidence.seen
    if seen is None or evidence.judge_was_asked or evidence.held_back or _is_out_of_reach(record, evidence):
        return evidence
    provider = judge.provider_for(asked or chosen_judge(record) or evidence.job.config.review.judge, evidence.run)
    if provider is None or (evidence.trials.judgement and not asked):
        return evidence
    judgement = None if asked else _earlier_judgement(record, evidence.job, seen.trees)
    if judgement is None:
        unjudged = conclude.review_of(replace(evidence, trials=replace(evidence.trials, judgement=None)), rulings)
        if unjudged.verdict == "fail" and not asked:
            return evidence
        try:
            judgement = judge.ask(record, evidence, seen, unjudged, provider)
        except (InputError, ProviderMissingError, RepositoryError) as error:
            if asked:
                raise
            # The project's judge may be missing on this machine. The rest of the review still stands.
            judgement = Judgement(provider=provider, trees=seen.trees, trouble=f"no judge: {error.message}")
    if judgement.trouble and evidence.trials.judgement:  # An answer that settles nothing must not replace one that did.
        return replace(evidence, judge_was_asked=True)
    trials = replace(evidence.trials, judgement=judgement)
    record.trials.write(trials)
    return replace(evidence, trials=trials, judge_was_asked=True)


def _earlier_judgement(record: Record, job: Job, trees: Trees) -> Judgement | None:
    """What the judge said of an earlier attempt with the same files and the same contract."""
    for attempt in reversed(record.attempts()[:-1]):
        judgement = (attempt.trials.get() or Trials()).judgement
        if judgement and not judgement.trouble and judgement.trees == trees:
            earlier = attempt.job.read()
            if (earlier.criteria, earlier.amendments) == (job.criteria, job.amendments):
                return judgement
    return None


# Reading the configuration again after the launch. Only what the user wrote counts, never an executor's edit.


def _with_current_grants(record: Record, evidence: Evidence) -> Evidence:
    """Gives the run's checks what the user has granted since the launch, from now on."""
    run, job = evidence.run, evidence.job
    file = _file(run, job)
    if not run.has_executor or not file.is_file():
        return evidence
    before_checks = conclude.review_of(replace(evidence, held_back="the settings are being read"), Rulings())
    if executor_touched(run, job, before_checks):
        return evidence
    not_read = replace(evidence, notes=(*evidence.notes, f"{load_config.OWN_FILE} {_NOT_READ}"))
    try:
        current = load_config.load(run.checkout / job.project, run.checkout).config
    except InputError:
        if is_users_own(record, run, job):
            raise
        return not_read
    settings = config.with_grants_of(current.review, job.config.review)
    changes = [
        f"after attempt {run.attempt}, {change}" for change in config.changed_grants(job.config.review, settings)
    ]
    if not changes:
        return evidence
    if not is_users_own(record, run, job):  # This reads every stored run, so it is asked last.
        return not_read
    job = replace(job, config=replace(job.config, review=settings), amendments=(*job.amendments, *changes))
    job = replace(job, checks=with_no_worse(job.checks, job.options, job.config, job.project))
    earlier = record.trials.get() or Trials()
    record.trials.write(Trials(judgement=earlier.judgement))  # The checks' results came from the old grants.
    record.job.write(job)
    return replace(evidence, job=job, notes=(*evidence.notes, *map(amendment_note, changes)))


def amendment_note(change: str) -> str:
    return f"the contract was amended: {change}"


def is_users_own(record: Record, run: Run, job: Job) -> bool:
    """Whether the configuration was last written while no executor, of this run or another, worked in its tree."""
    file = _file(run, job)
    if not file.is_file():
        return False
    suspects = [record] if record.stored().has_executor else []
    for other in record.store.newest_first():
        if not isinstance(other, Run) or not other.has_executor or other.next or other.root != run.checkout:
            continue
        if other.ended_ns or other.status == "running":  # A lost run has no end, and would stay suspect for ever.
            suspects.append(record.store.record(other.name))
    return all(call_provider.is_users_own(suspect, file) for suspect in suspects)


def executor_touched(run: Run, job: Job, result: Review) -> bool:
    """An executor's edit may still be in the file after the user has saved it again."""
    if run.in_worktree:
        return False
    path = posixpath.normpath(posixpath.join(job.project, load_config.OWN_FILE))
    folder = posixpath.dirname(path)
    folders = {folder, f"{folder}/"}
    touched = {change.path for change in result.changes} | {finding.path for finding in result.failures}
    return bool(touched & {path, *folders} or folders & result.ignored.keys())


def _file(run: Run, job: Job) -> Path:
    return run.checkout / job.project / load_config.OWN_FILE
