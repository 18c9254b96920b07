"""Running sealed commands in one shell, keeping their logs, and telling when the sandbox made one fail."""

import os
import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from aiox_delegate.checks.seal import Seal
from aiox_delegate.model.config import ReviewSettings, seconds
from aiox_delegate.model.job import Check, Job
from aiox_delegate.model.review import CheckResult
from aiox_delegate.model.run import Run
from aiox_delegate.model.text import slug_of, uncoloured
from aiox_delegate.store import run_dir
from aiox_delegate.store.records import Record, Store
from aiox_delegate.store.secrets.redactor import Redactor
from aiox_delegate.system import sandbox
from aiox_delegate.system.processes import Log
from aiox_delegate.system.shell import KEPT_BYTES, Finished, Shell

TAIL_LINES, TAIL_CHARACTERS = 60, 6000
UNCONFINED = "or let checks run with all your rights by setting `review.confine: false`"
_LONGEST_SERVICE_SECONDS = 300

_MISSING_PROGRAM = (
    r"(?m)^(?:\S*sh|\S*env|make)\S*:(?: (?:line )?\d+:)?(?: exec:)? ['‘]?([\w.+-]+)['’]?: "
    r"(?:(?:command )?not found|No such file or directory)$"
    r"|^\S*python[\d.]*: No module named (pytest|mypy|ruff|flake8|pylint|coverage|tox|nox|black)$"
)
_REFUSED_WRITE = re.compile(r"(?i:read-only file system)|\bEROFS\b")
_CANNOT_CREATE = re.compile(r"cannot (?:create|touch)")
_REFUSED = r"(?i:permission denied|operation not permitted)|\b(?:EACCES|EPERM)\b"
_NO_NETWORK = (
    r"\b(?:ENETUNREACH|EAI_AGAIN|ENOTFOUND)\b|(?i:network is unreachable|name resolution|could not resolve host"
    r"|no such host|dial tcp|UnknownHostException|--offline|network (?:connectivity|was) (?:is )?disabled)"
)
_NO_SERVER = (
    r"ECONNREFUSED|ConnectionRefused|(?i:connection refused|connect call failed|is the server running"
    r"|can't (?:connect to|reach) .{0,20}server|could(?: not|n't) connect to|all connection attempts failed)"
)
NEEDS_A_SERVER = (
    "it seems to need a server: review.services can start one of its own in the sandbox, "
    "and `review.network: true` lets it reach yours"
)
_PATH = re.compile(r"(?<![\w./-])(?:\.\./|/)[\w.@+/-]+")
_MOST_PATHS = 200
# The sandbox sets or drops these whatever the project needs, and they are also common words.
_NO_ADVICE = frozenset("PWD OLDPWD SHLVL HOST HOSTNAME NAME DEBUG MAIL PAGER EDITOR DISPLAY COLUMNS LINES".split())


class CheckSite(Struct, frozen=True, kw_only=True):
    """For whom checks run, with which rights, and where their logs go."""

    store: Store
    checkout: Path
    project: str  # The folder that holds the configuration, from the repository's root.
    settings: ReviewSettings
    token: str
    redactor: Redactor
    open_log: Callable[[str], AbstractContextManager[tuple[Path, Log]]]
    announce: Callable[[str], AbstractContextManager[object]] = nullcontext  # Tells `status` which check runs.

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
            announce=record.checking,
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


def missing_program(result: CheckResult) -> str | None:
    if not result.failed or result.timed_out:
        return None
    last_lines = "\n".join(result.tail.splitlines()[-12:])
    found = re.search(_MISSING_PROGRAM, last_lines)
    return (found[1] or found[2]) if found else None


def advice_from_output(result: CheckResult, environment: Mapping[str, str], seal: Seal, checkout: Path) -> str:
    """The one setting that the check seems to need, or nothing."""
    if name := _withheld_variable(f"{result.command}\n{result.tail}", environment):
        return f"it names the variable {name}, which checks get only if review.env lists it"
    if seal.means is None:
        return ""
    if "sandbox_apply" in result.tail:
        return (
            "it starts a sandbox of its own, which macOS refuses: turn that off, as by `swift test --disable-sandbox`"
        )
    said = "\n".join([result.tail, *(case.message for case in result.cases if case.status == "failed")])
    if not seal.sandbox.network and re.search(_NO_SERVER, said):
        return NEEDS_A_SERVER
    if not seal.sandbox.network and re.search(_NO_NETWORK, said):
        return "it seems to need the network, which `review.network: true` grants"
    if path := _hidden_path(result, environment["HOME"], seal, checkout):
        is_written = path.is_socket() or (path.is_dir() and _CANNOT_CREATE.search(result.tail))
        setting = "review.writable" if is_written else "review.readable"
        return f"it names {path}, which is hidden from checks unless {setting} lists it"
    if _REFUSED_WRITE.search(result.tail) or (not seal.means.mounts and re.search(_REFUSED, result.tail)):
        return "it seems to write outside its copy of the tree, which review.writable can allow"
    return ""


def _withheld_variable(text: str, environment: Mapping[str, str]) -> str | None:
    withheld = {name for name in os.environ if environment.get(name, "withheld") == "withheld"} - _NO_ADVICE
    return next((word for word in re.findall(r"\b[A-Z][A-Z0-9_]{2,}\b", text) if word in withheld), None)


def _hidden_path(result: CheckResult, private_home: str, seal: Seal, checkout: Path) -> Path | None:
    """The first path in the output that exists for the user and not for the check."""
    opened = [rule.path for rule in seal.sandbox.ordered() if rule.access != "hidden"]
    text = result.tail.replace(private_home, str(Path.home())).replace(str(seal.root), ".")
    for word in list(dict.fromkeys(_PATH.findall(text)))[:_MOST_PATHS]:
        path = Path(os.path.normpath(checkout / result.folder / word.rstrip(".")))
        if _CANNOT_CREATE.search(text) and not os.path.lexists(path):
            path = path.parent
        if (
            not os.path.exists(path)
            or path.is_relative_to(checkout)
            or any(each.is_relative_to(path) for each in opened)
        ):
            continue
        rule = seal.sandbox.rule_for(path)
        if rule.access == "hidden" or rule.source not in (None, rule.path):
            return path
    return None
