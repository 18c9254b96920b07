"""Running sealed commands in one shell, and keeping their logs."""

import os
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from aiox_delegate.calls.seal.seal_copy import Seal
from aiox_delegate.model.config import ReviewSettings, seconds
from aiox_delegate.model.job import Check, Job
from aiox_delegate.model.review import CheckResult
from aiox_delegate.model.run import Run
from aiox_delegate.model.text import slug_of, uncoloured
from aiox_delegate.process import sandbox
from aiox_delegate.process.output_streams import Log
from aiox_delegate.process.shell import KEPT_BYTES, Finished, Shell
from aiox_delegate.store import run_dir
from aiox_delegate.store.records import Record, Store
from aiox_delegate.store.redactor import Redactor

TAIL_LINES, TAIL_CHARACTERS = 60, 6000
UNCONFINED = "or let checks run with all your rights by setting `review.confine: false`"
_LONGEST_SERVICE_SECONDS = 300


class CheckSite(Struct, frozen=True, kw_only=True):
    """For whom checks run, with which rights, and where their logs go."""

    store: Store
    checkout: Path
    project: str  # The folder that holds the configuration, from the repository's root.
    settings: ReviewSettings
    token: str
    redactor: Redactor
    open_log: Callable[[str], AbstractContextManager[tuple[Path, Log]]]

    @classmethod
    def of(cls, record: Record, run: Run, job: Job) -> "CheckSite":
        return cls(
            store=record.store,
            checkout=run.checkout,
            project=job.project,
            settings=replace(job.config.review, network=has_network(job.config.review, job.sandbox)),
            token=run.token,
            redactor=Redactor.of(record),
            open_log=partial(run_dir.log_file, record, run),
        )


def has_network(settings: ReviewSettings, executors_level: str) -> bool:
    """Unless the user says otherwise, checks have the network if the executor had it."""
    if settings.network is None:
        return executors_level in ("full-auto", "danger-full-access")
    return settings.network


def confinement_note(job: Job) -> str:
    if not job.config.review.confine:
        return "NOT confined, because review.confine is false"
    means = sandbox.mechanism()
    return f"confined by {means.name}" if means else "not run, because this machine has no sandbox to confine them"


def refusal(check: Check) -> CheckResult:
    """The result of a check that nothing on this machine can confine."""
    return CheckResult(
        command=check.command,
        folder=check.folder,
        exit_code=126,
        log="",
        tail=sandbox.trouble(),
        advice=f"{sandbox.fix()}, {UNCONFINED}",
        unconfinable=True,
    )


@contextmanager
def sealed_shell(site: CheckSite, seal: Seal, label: str) -> Iterator["SealedShell"]:
    """`label` starts the names of the logs. Whatever the commands leave running is ended with the block."""
    launcher = sandbox.wrap([], seal.sandbox, seal.means) if seal.means else []
    with Shell(launcher, seal.start_in, site.token) as shell:
        if seal.first:
            shell.prepare(seal.first)
        yield SealedShell(shell, site, seal, label)


class SealedShell:
    def __init__(self, shell: Shell, site: CheckSite, seal: Seal, label: str) -> None:
        self._shell, self._site, self._seal, self._label = shell, site, seal, label
        self._timeout = seconds(site.settings.check_timeout, "review.check_timeout")

    @property
    def is_usable(self) -> bool:
        return self._shell.is_usable

    def run(
        self,
        check: Check,
        environment: Mapping[str, str],
        *,
        script: str = "",
        timeout: float | None = None,
        most_memory: int | None = None,
        output_file: Path | None = None,
    ) -> tuple[CheckResult, Finished]:
        """`script` is what the shell runs, if that is not the check's command as it was written."""
        seal = self._seal
        title = slug_of(f"{check.folder} {check.command}").lstrip(".-")[:40]
        started = time.monotonic()
        with self._site.open_log(f"checks/{self._label}-{title}-{os.urandom(2).hex()}.log") as (path, log):
            finished = self._shell.run(
                script or check.command,
                folder=Path(os.path.normpath(seal.root / check.folder)),
                environment=environment,
                log=log,
                timeout=min(filter(None, (self._timeout, timeout)), default=0),
                most_memory=most_memory,
                output_file=output_file,
            )
            if output_file:
                printed = _end_of(output_file)
                log.write(printed)
                finished = replace(finished, output=finished.output + printed.decode(errors="replace"))
        code = finished.exit_code
        unconfinable = bool(code and seal.means and sandbox.failed_to_set_up(finished.output, seal.sandbox, seal.means))
        result = CheckResult(
            command=check.command,
            folder=check.folder,
            exit_code=code,
            timed_out=finished.was_stopped,
            seconds=round(time.monotonic() - started, 2),
            log=str(path),
            tail=_tail(finished.output, self._site.redactor, TAIL_LINES if code else 5),
            advice=f"mend that, {UNCONFINED}" if unconfinable else "",
            unconfinable=unconfinable,
        )
        return result, finished

    def start_service(self, command: str, environment: Mapping[str, str], outbox: Path) -> CheckResult:
        service = Check(command, self._site.project)
        output_file = outbox / f"service-{os.urandom(4).hex()}.log"
        return self.run(service, environment, timeout=_LONGEST_SERVICE_SECONDS, output_file=output_file)[0]


def _end_of(file: Path) -> bytes:
    if file.is_symlink() or not file.is_file():
        return b""
    with file.open("rb") as stream:
        stream.seek(max(file.stat().st_size - KEPT_BYTES, 0))
        return stream.read(KEPT_BYTES)


def _tail(output: str, redactor: Redactor, lines: int) -> str:
    """Redacted before it is cut, since a cut could leave part of a secret that no rule knows."""
    shown = redactor.text(uncoloured(output[-4 * TAIL_CHARACTERS :]))
    return "\n".join(shown.splitlines()[-lines:])[-TAIL_CHARACTERS:]
