"""What can be learnt of a change by reading it. Nothing of the executor's is run here."""

from collections.abc import Iterator

from msgspec.structs import replace

from aiox_delegate.model.errors import some
from aiox_delegate.model.review import Change, Finding, Outcome, Remarks, outcome
from aiox_delegate.model.run import Run
from aiox_delegate.project import dependencies
from aiox_delegate.store import run_dir
from aiox_delegate.store.records import Record
from aiox_delegate.store.secrets import redactor
from aiox_delegate.store.secrets.redactor import Redactor
from aiox_delegate.system.git.runner import Git
from aiox_delegate.tree import ignored_data, worktree
from aiox_delegate.tree.observe import Observation
from aiox_delegate.verdict import added_secrets, assess, executor_report, unlanded
from aiox_delegate.verdict.evidence import gathered
from aiox_delegate.verdict.evidence.gathered import Evidence
from aiox_delegate.verdict.items import repository, work


def read(record: Record, run: Run, seen: Observation | None) -> Evidence:
    """Also writes `diff.patch`, so that the patch is made once."""
    job = record.job.read()
    evidence = Evidence(
        run=run,
        job=job,
        notes=tuple(map(assess.amendment_note, job.amendments)),
        seen=seen,
        executor_report=record.message.get() or "",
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
        redactor.note_pasted(record, search.pasted)
        comparison = record.comparison.get()
        if comparison and comparison.trees == seen.trees:
            evidence = replace(evidence, comparison=comparison)
    else:
        run_dir.put(run, "diff.patch", "")
    gates = (work.judge_scope(evidence), work.judge_story_state(evidence), repository.judge(evidence, secrets))
    return _added_to(replace(evidence, gates=gates), record)


def _with_change(
    record: Record, evidence: Evidence, seen: Observation, counts: dict[str, tuple[int, int] | None]
) -> Evidence:
    run, later = evidence.run, seen.attribution.later
    changes = [Change.of(each, counts.get(each.path, (0, 0)), each.path in later) for each in seen.attribution.reviewed]
    workdir = str(run.workdir.relative_to(run.root))
    criterion_ids = [each.id for each in evidence.job.criteria]
    doubts, notes = unlanded.read(record, seen, evidence.job)
    damaged, notes_on_damage = gathered.damage_in(seen, run)
    reports = [attempt.message.get() or "" for attempt in record.attempts()]
    touched = {*counts, *seen.attribution.executors, *seen.end.ignored}
    misreported = executor_report.doubts(reports, evidence.job.criteria, touched) if changes else []
    return replace(
        evidence,
        doubts=(*doubts, *damaged, *misreported),
        split=gathered.split_change(seen, evidence.job),
        changes=tuple(changes),
        new_dependencies=tuple(_new_dependencies(seen)),
        claims=executor_report.claims(evidence.executor_report, list(counts), workdir, criterion_ids),
        notes=(*evidence.notes, *_notes(record, run, seen), *notes, *notes_on_damage),
    )


def _new_dependencies(seen: Observation) -> Iterator[str]:
    manifests = [delta for delta in seen.attribution.reviewed if dependencies.is_manifest(delta.path)]
    for path, before, after in seen.versions(manifests):
        for name in dependencies.new_dependencies(path, before, after):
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
    if overwritten and run.works_in_checkout:
        way_back = f"`git show {run.ref('baseline')}:PATH` gives your version"
        yield f"the executor changed your uncommitted work, and {way_back}: {some(sorted(overwritten))}"
    if seen.standing_commits() and not run.reviews_a_branch:
        yield f"the executor made {len(seen.standing_commits())} of the commits on this branch"
    at_launch = None if run.batch else record.turn.read().checkout_stamp
    if at_launch and at_launch != worktree.checkout_stamp(record.store, Git.discover(run.checkout)):
        yield "the main checkout changed since the launch: accepting merges the two and checks the result"


# What a run's review has to say although its own tree does not show it.


def _added_to(evidence: Evidence, record: Record) -> Evidence:
    remarks = record.remarks.get()
    if remarks is None:
        return evidence
    gates = tuple(_with_findings(gate, remarks) for gate in evidence.gates)
    return replace(evidence, gates=gates, notes=(*remarks.notes, *evidence.notes))


def _with_findings(gate: Outcome, remarks: Remarks) -> Outcome:
    """A remark can only make an item worse."""
    added = [
        finding
        for finding in remarks.findings
        if finding.item == gate.item.id and finding.status in ("fail", "open") and finding not in gate.findings
    ]
    return outcome(gate.item.id, [*gate.findings, *added], gate.item.evidence) if added else gate
