"""What planning gives: a frozen job, and where and by whom it would be done."""

from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from aiox_delegate.attempt.work_site import Site
from aiox_delegate.model.job import Job


class Plan(Struct, frozen=True, kw_only=True):
    site: Site
    job: Job
    provider: str
    slug: str
    story: Path | None

    def warned(self, warnings: list[str]) -> "Plan":
        return replace(self, job=replace(self.job, warnings=(*self.job.warnings, *warnings)))
