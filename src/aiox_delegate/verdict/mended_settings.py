"""Reading the configuration again after the launch. Only what the user wrote counts, never an executor's edit."""

import posixpath
from pathlib import Path

from msgspec.structs import replace

from aiox_delegate.calls import describe_call
from aiox_delegate.evidence.gathered import Evidence
from aiox_delegate.model import grants
from aiox_delegate.model.errors import InputError
from aiox_delegate.model.job import Job, with_no_worse
from aiox_delegate.model.review import Review, Rulings, Trials
from aiox_delegate.model.run import Run
from aiox_delegate.project import load_config
from aiox_delegate.store.records import Record
from aiox_delegate.verdict import judge_evidence

_NOT_READ = "was not read again, since it was last saved while an executor worked here: look it over and save it again"


def with_current_grants(record: Record, evidence: Evidence) -> Evidence:
    """Gives the run's checks what the user has granted since the launch, from now on."""
    run, job = evidence.run, evidence.job
    file = _file(run, job)
    if run.kind != "task" or not file.is_file():
        return evidence
    before_checks = judge_evidence.judge(replace(evidence, held_back="the settings are being read"), Rulings())
    if executor_touched(run, job, before_checks):
        return evidence
    not_read = replace(evidence, notes=(*evidence.notes, f"{load_config.OWN_FILE} {_NOT_READ}"))
    try:
        current = load_config.load(run.checkout / job.project, run.checkout).config
    except InputError:
        if is_users_own(record, run, job):
            raise
        return not_read
    settings = grants.taken_from(current.review, job.config.review)
    changes = [f"after attempt {run.attempt}, {change}" for change in grants.changes(job.config.review, settings)]
    if not changes:
        return evidence
    if not is_users_own(record, run, job):  # This reads every stored run, so it is asked last.
        return not_read
    job = replace(job, config=replace(job.config, review=settings), amendments=(*job.amendments, *changes))
    job = replace(job, checks=with_no_worse(job.checks, job.options, job.config, job.project))
    earlier = record.get("trials", Trials) or Trials()
    record.write("trials", Trials(judgement=earlier.judgement))  # The checks' results came from the old grants.
    record.write("job", job)
    return replace(evidence, job=job, notes=(*evidence.notes, *map(amendment_note, changes)))


def amendment_note(change: str) -> str:
    return f"the contract was amended: {change}"


def is_users_own(record: Record, run: Run, job: Job) -> bool:
    """Whether the configuration was last written while no executor, of this run or another, worked in its tree."""
    file = _file(run, job)
    if not file.is_file():
        return False
    suspects = [record] if record.stored().kind == "task" else []
    for other in record.store.newest_first():
        if not isinstance(other, Run) or other.kind != "task" or other.next or other.root != run.checkout:
            continue
        if other.ended_ns or other.status == "running":  # A lost run has no end, and would stay suspect for ever.
            suspects.append(record.store.record(other.name))
    return all(describe_call.is_users_own(suspect, file) for suspect in suspects)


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
