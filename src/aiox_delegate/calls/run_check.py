"""Running one sealed command, and keeping its log."""

import os
import time

from aiox_delegate.calls.seal.seal_copy import Seal
from aiox_delegate.model.config import seconds
from aiox_delegate.model.job import Check, Job
from aiox_delegate.model.review import CheckResult
from aiox_delegate.model.run import Run
from aiox_delegate.model.text import slug_of, uncoloured
from aiox_delegate.process import sandbox, supervise_process
from aiox_delegate.store import run_dir
from aiox_delegate.store.records import Record
from aiox_delegate.store.redactor import Redactor

TAIL_LINES, TAIL_CHARACTERS = 60, 6000
UNCONFINED = "or let checks run with all your rights by setting `review.confine: false`"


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


def run(
    record: Record,
    owner: Run,
    job: Job,
    check: Check,
    seal: Seal,
    label: str,
    script: str = "",
    timeout: float | None = None,
) -> CheckResult:
    """`script` is what the shell runs, if that is not the check's command as it was written."""
    # The shell changes the folder, so that a tree without it fails the check and not the sandbox.
    argv = ["/bin/sh", "-c", 'cd "$0" && exec /bin/sh -c "$1"', str(seal.workdir), script or check.command]
    if seal.means:
        argv = sandbox.wrap(argv, seal.sandbox, seal.means)
    title = slug_of(f"{check.folder} {check.command}").lstrip(".-")[:40]
    limits = [seconds(job.config.review.check_timeout, "review.check_timeout"), timeout]
    started = time.monotonic()
    with run_dir.log_file(record, owner, f"checks/{label}-{title}-{os.urandom(2).hex()}.log") as (path, log):
        ending = supervise_process.run(
            argv,
            cwd=seal.start_in,
            environment=seal.environment,
            token=owner.token,
            log=log,
            timeout=min((limit for limit in limits if limit), default=0),
            nests=False,
            side_by_side=True,
        )
    if supervise_process.Supervision.cancelled or ending.stop == "cancelled":
        raise supervise_process.Cancelled
    code = 124 if ending.stop else ending.exit_code
    unconfinable = bool(code and seal.means and sandbox.failed_to_set_up(ending.stdout, seal.sandbox, seal.means))
    return CheckResult(
        command=check.command,
        folder=check.folder,
        exit_code=code,
        timed_out=ending.stop is not None,
        seconds=round(time.monotonic() - started, 2),
        log=str(path),
        tail=_tail(ending.stdout, Redactor.of(record), TAIL_LINES if code else 5),
        advice=f"mend that, {UNCONFINED}" if unconfinable else "",
        unconfinable=unconfinable,
    )


def _tail(output: str, redactor: Redactor, lines: int) -> str:
    """Redacted before it is cut, since a cut could leave part of a secret that no rule knows."""
    shown = redactor.text(uncoloured(output[-4 * TAIL_CHARACTERS :]))
    return "\n".join(shown.splitlines()[-lines:])[-TAIL_CHARACTERS:]
