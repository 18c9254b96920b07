"""What can be learnt of a change by reading it. Nothing of the executor's is run here."""

from collections.abc import Iterator

from msgspec.structs import replace

from aiox_delegate.changes import ignored_data, starting_point
from aiox_delegate.changes.observe import Observation
from aiox_delegate.evidence import split_change
from aiox_delegate.evidence.gathered import Evidence
from aiox_delegate.git.runner import Git
from aiox_delegate.model.errors import some
from aiox_delegate.model.job import Job, Turn
from aiox_delegate.model.review import Change, Finding
from aiox_delegate.model.run import Run
from aiox_delegate.project import dependency_names
from aiox_delegate.reports import prompts
from aiox_delegate.store import known_secrets, run_dir
from aiox_delegate.store.records import Record
from aiox_delegate.store.redactor import Redactor
from aiox_delegate.verdict import added_secrets, mended_settings, remarks, unlanded
from aiox_delegate.verdict.items import repository, scope, story_state


def read(record: Record, run: Run, seen: Observation | None) -> Evidence:
    """Also writes `diff.patch`, so that the patch is made once."""
    job = record.read("job", Job)
    evidence = Evidence(
        run=run,
        job=job,
        notes=tuple(map(mended_settings.amendment_note, job.amendments)),
        seen=seen,
        executor_report=record.get("message", str) or "",
        redactor=Redactor.of(record),
    )
    secrets: list[Finding] = []
    if seen:
        written = run_dir.put_patch(
            run, "diff.patch", evidence.redactor, seen.checkout, seen.baseline.trees, seen.trees
        )
        evidence = _with_change(record, evidence, seen, written.counts)
        search = added_secrets.AddedSecrets(seen, evidence.redactor)
        secrets = search.find(evidence.changes, written.hiding)
        known_secrets.note_pasted(record, search.pasted)
    else:
        run_dir.put(run, "diff.patch", "")
    gates = (scope.judge(evidence), story_state.judge(evidence), repository.judge(evidence, secrets))
    return remarks.added_to(replace(evidence, gates=gates), record)


def _with_change(
    record: Record, evidence: Evidence, seen: Observation, counts: dict[str, tuple[int, int] | None]
) -> Evidence:
    run, later = evidence.run, seen.attribution.later
    changes = [Change.of(each, counts.get(each.path, (0, 0)), each.path in later) for each in seen.attribution.reviewed]
    workdir = str(run.workdir.relative_to(run.root))
    criterion_ids = [each.id for each in evidence.job.criteria]
    doubts, notes = unlanded.read(record, seen, evidence.job)
    return replace(
        evidence,
        unlanded=tuple(doubts),
        split=split_change.survey(seen, evidence.job),
        changes=tuple(changes),
        new_dependencies=tuple(_new_dependencies(seen)),
        claims=prompts.claims(evidence.executor_report, list(counts), workdir, criterion_ids),
        notes=(*evidence.notes, *_notes(record, run, seen), *notes),
    )


def _new_dependencies(seen: Observation) -> Iterator[str]:
    manifests = [delta for delta in seen.attribution.reviewed if dependency_names.is_manifest(delta.path)]
    for path, before, after in seen.versions(manifests):
        for name in dependency_names.new_dependencies(path, before, after):
            yield f"{name} ({path})"


def _notes(record: Record, run: Run, seen: Observation) -> Iterator[str]:
    yield from seen.notes()
    yield from ignored_data.notes(record)
    if seen.attribution.later:
        edited = some(sorted(seen.attribution.later))
        yield f"these files were edited after the executor ended, and are reviewed with the rest: {edited}"
    if seen.attribution.users:
        yield "what was edited outside the scope after the executor ended is your own, and is left alone"
    overwritten = seen.attribution.executors.intersection((*seen.baseline.dirty, *seen.baseline.overlooked))
    if overwritten and run.kind == "task" and not run.in_worktree:
        way_back = f"`git show {run.ref('baseline')}:PATH` gives your version"
        yield f"the executor changed your uncommitted work, and {way_back}: {some(sorted(overwritten))}"
    if seen.standing_commits() and run.kind != "audit":
        yield f"the executor made {len(seen.standing_commits())} of the commits on this branch"
    at_launch = None if run.batch else record.read("turn", Turn).checkout_stamp
    if at_launch and at_launch != starting_point.checkout_stamp(record.store, Git.discover(run.checkout)):
        yield "the main checkout changed since the launch: accepting merges the two and checks the result"
