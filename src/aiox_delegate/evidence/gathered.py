"""All that a checklist item may go by."""

from typing import IO

from msgspec import Struct

from aiox_delegate.changes.observe import Observation
from aiox_delegate.model.job import Job
from aiox_delegate.model.review import Trials
from aiox_delegate.model.run import Run

NO_GIT = "there is no git baseline to compare with"


class Evidence(Struct, frozen=True, kw_only=True):
    run: Run
    job: Job
    seen: Observation | None  # None outside git.
    patch: IO[bytes]
    private_values: tuple[str, ...]  # Secrets that stand in protected files.
    trials: Trials = Trials()
    held_back: str | None = None  # Why nothing was run.
