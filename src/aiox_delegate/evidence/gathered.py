"""All that a verdict may go by."""

from msgspec import Struct

from aiox_delegate.changes.observe import Observation
from aiox_delegate.evidence.split_change import Survey
from aiox_delegate.model.job import Job
from aiox_delegate.model.review import Change, Claim, Finding, Outcome, Trials
from aiox_delegate.model.run import Run
from aiox_delegate.store.redactor import Redactor

NO_GIT = "there is no git baseline to compare with"


class Evidence(Struct, frozen=True, kw_only=True):
    run: Run
    job: Job
    seen: Observation | None  # None outside git.

    # What reading the change found.
    gates: tuple[Outcome, ...] = ()  # Nothing is run on work that fails one of these items.
    split: Survey | None = None
    changes: tuple[Change, ...] = ()
    new_dependencies: tuple[str, ...] = ()
    executor_report: str = ""
    claims: tuple[Claim, ...] = ()
    notes: tuple[str, ...] = ()
    redactor: Redactor = Redactor()
    unlanded: tuple[Finding, ...] = ()  # Doubts about work in ignored files and installed packages.

    # What running things found.
    trials: Trials = Trials()
    held_back: str | None = None  # Why nothing was run.
    judge_was_asked: bool = False  # One command asks the judge once, however often its rulings change.
