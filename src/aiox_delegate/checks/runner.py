"""Running checks on any tree: lease a scratch copy, show the tree in it, seal it, and see what the checks left.

The checks of one tree run in their order, in one sandbox, after its services. They share all that they write.
"""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cached_property
from pathlib import Path

import psutil
from msgspec import Struct
from msgspec.structs import replace

from aiox_delegate.checks import old_failures, scratch_copy, sealed_shell
from aiox_delegate.checks.probe import SuiteProbe
from aiox_delegate.checks.scratch_copy import Contents, ScratchCopy
from aiox_delegate.checks.seal import Sealer
from aiox_delegate.checks.sealed_shell import CheckSite, SealedShell
from aiox_delegate.model import config
from aiox_delegate.model.change import Baseline, Extras, Trees
from aiox_delegate.model.job import Check
from aiox_delegate.model.review import CaseResult, CheckResult
from aiox_delegate.model.untracked import is_generated, never_lands
from aiox_delegate.project import commands
from aiox_delegate.system import processes, sandbox
from aiox_delegate.system.git import stand_in
from aiox_delegate.system.git.checkout import Checkout
from aiox_delegate.system.git.runner import Git
from aiox_delegate.system.sandbox import bubblewrap
from aiox_delegate.tree.file_stats import OnDisk

_MOST_LISTED = 100
_MOST_MEMORY_OF_ALTERED_CODE = 4 << 30


class Trial(Struct, frozen=True, kw_only=True):
    """Some checks, to be run on one tree."""

    label: str  # This starts the names of the logs.
    trees: Trees
    checks: tuple[Check, ...]
    probe: SuiteProbe | None = SuiteProbe()
    timeout: float | None = None  # In seconds, where less than the configured time will do.
    is_altered: bool = False  # We have altered the code, so it gets no grant, and only so much memory.

    @property
    def chosen_files(self) -> tuple[str, ...] | None:
        """None if all tests are run."""
        return self.probe.only if self.probe else None

    def chooses(self, case: CaseResult) -> bool:
        return self.chosen_files is None or case.file in ("", *self.chosen_files)


class CopyRunner:
    """Several threads may use one at once, and each gets a copy of its own. Outside git `checkout` is None."""

    def __init__(
        self, site: CheckSite, checkout: Checkout | None, baseline: Baseline | None, source: Path, extras: Extras
    ) -> None:
        self._site, self._checkout, self._baseline = site, checkout, baseline
        self._source, self._extras = source, extras
        self._means = sandbox.mechanism() if site.settings.confine else None

    @property
    def has_own_network(self) -> bool:
        return self._means is not None and self._means.name != "sandbox-exec" and not self._site.settings.network

    def without_grants(self) -> "CopyRunner":
        site = replace(self._site, settings=config.without_grants(self._site.settings))
        return CopyRunner(site, self._checkout, self._baseline, self._source, self._extras)

    def run(self, trial: Trial) -> tuple[CheckResult, ...]:
        if self._site.settings.confine and self._means is None:
            return tuple(map(sealed_shell.refusal, trial.checks))
        contents = self._contents(trial.trees)
        with self._turn(), self._leased(trial.trees, is_short=bool(trial.probe and not trial.probe.decides)) as copy:
            copy.show(contents)
            copy.lend()
            results: list[CheckResult] = []
            started: list[int] = []
            while len(results) < len(trial.checks):  # A check that has to be stopped takes its sandbox with it.
                for moment, result in self._in_one_sandbox(copy, contents, trial, trial.checks[len(results) :]):
                    started.append(moment)
                    results.append(result)
            return _with_traces(results, started, *copy.take_back(contents))

    def warm(self, trees: Trees, count: int) -> None:
        """Makes sure that this many copies exist."""
        if count and (self._means or not self._site.settings.confine):
            with self._leased(trees) as copy:
                if copy.state is None:
                    copy.show(self._contents(trees))
                self.warm(trees, count - 1)

    def _turn(self) -> AbstractContextManager[None]:
        """Checks that share the machine's network would meet at a port, or in a database."""
        if self.has_own_network:
            return nullcontext()
        return processes.patient_lock(scratch_copy.pool_home(self._site.store) / "ports")

    @contextmanager
    def _leased(self, trees: Trees, *, is_short: bool = False) -> Iterator[ScratchCopy]:
        def fitness(state: scratch_copy.CopyState) -> tuple[bool, ...]:
            return state.trees.keys() == trees.keys(), state.source == str(self._source)

        # A copy that was made to be mounted holds other links than one that was not.
        placement = "mounted" if self._means and self._means.mounts else "plain"
        pool = scratch_copy.pool_home(self._site.store) / f"sealed-{placement}"
        with scratch_copy.lease(pool, fitness, spare_first=is_short and self.has_own_network) as folder:
            yield ScratchCopy(folder, self._checkout)

    def _in_one_sandbox(
        self, copy: ScratchCopy, contents: Contents, trial: Trial, checks: Sequence[Check]
    ) -> Iterator[tuple[int, CheckResult]]:
        """Each result, with the moment at which its check began."""
        site = self._site
        repositories = {prefix: pair for prefix, pair in self._repositories.items() if prefix in contents.trees}
        services = [Check(command, site.project) for command in site.settings.services]
        sealer = Sealer(site.settings, site.checkout, site.project, copy, contents, self._means)
        with (
            sealer.sealing([*services, *checks], repositories) as seal,
            sealed_shell.sealed_shell(site, seal, trial.label) as shell,
        ):
            for service in services:
                ended = shell.start_service(service.command, sealer.environment(service), sealer.outbox)
                if ended.exit_code:
                    yield from ((time.time_ns(), _without_its_service(check, ended)) for check in checks)
                    return
            for number, check in enumerate(checks):
                began = time.time_ns()
                with site.announce(check.command if trial.label == "check" else f"{check.command} ({trial.label})"):
                    result = self._run_check(shell, sealer, copy, trial, check, sealer.outbox / str(number))
                yield began, result
                if not shell.is_usable:
                    return

    def _run_check(
        self, shell: SealedShell, sealer: Sealer, copy: ScratchCopy, trial: Trial, check: Check, outbox: Path
    ) -> CheckResult:
        folder, probe = copy.root / check.folder, trial.probe
        steps = commands.steps_of(check.command, folder)
        environment = sealer.environment(check)
        if probe:
            environment |= probe.prepare(outbox, sealer.root, environment, folder)
        most_memory = min(_MOST_MEMORY_OF_ALTERED_CODE, psutil.virtual_memory().total // 4)
        result, finished = shell.run(
            check,
            environment,
            script=commands.run_once(check.command, folder),
            timeout=trial.timeout,
            most_memory=most_memory if trial.is_altered else None,
        )
        suite = probe.read(outbox, copy.root, sealer.root, check.folder) if probe else None
        result = replace(result, suite=suite, purpose=commands.purpose_of(steps))
        if not result.failed:
            is_idle = old_failures.ran_no_test(result, finished.output)
            return replace(result, proves_nothing="it ran no test") if is_idle else result
        complaints = None
        if finished.is_whole and not result.cases:
            output = self._site.redactor.text(finished.output).replace(f"{sealer.root}/", "")
            complaints = old_failures.complaints_in(output, copy.root, check.folder)
        return replace(
            result,
            advice=sealed_shell.advice_from_output(result, environment, sealer.seal, self._site.checkout),
            missing_program=sealed_shell.missing_program(result),
            stopped_early=old_failures.may_have_stopped_early(result, steps, finished.output),
            complaints=complaints,
        )

    def _contents(self, trees: Trees) -> Contents:
        extras, source = self._extras, self._source
        is_mounted = self._means is not None and self._means.mounts
        overlays = self._means is not None and self._means.overlays
        present = [folder for folder in extras.dependencies if (source / folder).is_dir()]
        overlaid = {
            folder: source / folder for folder in present if overlays and bubblewrap.can_overlay(source / folder)
        }
        bulky = {entry: extras.lent.get(entry, source / entry) for entry in extras.bulky}
        bulky = {entry: original for entry, original in bulky.items() if os.path.lexists(original)}
        if not overlays:  # A bulky folder is then read-only, so a build that writes to it is better off without it.
            bulky = {entry: original for entry, original in bulky.items() if not is_generated(entry, OnDisk(source))}
        since_launch = self._checkout.diff(self._baseline.trees, trees) if self._checkout and self._baseline else []
        lent_files = {path: original for path, original in extras.lent.items() if path not in extras.bulky}
        return Contents(
            trees=trees,
            source=source,
            seen_at=self._site.checkout if is_mounted else None,
            files=extras.files,
            originals=lent_files | ({} if since_launch else extras.originals),
            folders=tuple(folder for folder in present if folder not in overlaid),
            empty_folders=extras.empty_folders,
            overlaid=overlaid,
            bulky=bulky,
            built_until=extras.built_until if bulky else 0,
            withheld=tuple(path for path in extras.withheld if path.startswith(tuple(bulky))),
            spared=frozenset(delta.path for delta in since_launch if delta.new),
        )

    @cached_property
    def _repositories(self) -> dict[str, tuple[Git, stand_in.History]]:
        if self._checkout is None:
            return {}
        found = {}
        for prefix, git in self._checkout.gits.items():
            layer = self._baseline.layers.get(prefix) if self._baseline else None
            head = layer.state.head if layer else git.resolve("HEAD")
            branch = layer.state.branch if layer else None
            found[prefix] = git, stand_in.read_history(git, head, branch, len(head or git.empty_tree()))
        return found


def _without_its_service(check: Check, service: CheckResult) -> CheckResult:
    result = replace(service, command=check.command, folder=check.folder)
    if service.unconfinable:
        return result
    if service.timed_out:
        advice = "a command of review.services has to return as soon as its server is ready"
    else:
        advice = "mend that command of review.services"
    return replace(result, failed_service=service.command, stopped_early=True, advice=advice)


def _with_traces(
    results: Sequence[CheckResult], started: Sequence[int], made: dict[str, int], rewritten: dict[str, int]
) -> tuple[CheckResult, ...]:
    """Each file goes to the check that was running when it last changed."""

    def of_check(number: int, times: dict[str, int]) -> tuple[str, ...]:
        start = started[number] if number else 0
        end = started[number + 1] if number + 1 < len(started) else float("inf")
        return tuple(sorted(path for path, moment in times.items() if start <= moment < end))[:_MOST_LISTED]

    outputs = {path: moment for path, moment in made.items() if not never_lands(path, ())}
    return tuple(
        replace(result, created=of_check(number, outputs), rewrote=of_check(number, rewritten))
        for number, result in enumerate(results)
    )
