"""Running a check on any tree: lease a scratch copy, show the tree in it, seal the check and see what it left."""

import os
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Protocol

from msgspec import Struct
from msgspec.structs import replace

from aiox_delegate.calls import check_advice, run_check
from aiox_delegate.calls.seal.seal_copy import Sealer
from aiox_delegate.changes import copy_pool, kept_copy
from aiox_delegate.changes.file_stats import OnDisk
from aiox_delegate.changes.furnishings import Furnishings
from aiox_delegate.changes.kept_copy import Contents, KeptCopy
from aiox_delegate.git import stand_in
from aiox_delegate.git.checkout import Checkout
from aiox_delegate.git.runner import Git
from aiox_delegate.model.change import Baseline, Trees
from aiox_delegate.model.errors import RepositoryError
from aiox_delegate.model.job import Check, Job
from aiox_delegate.model.review import CheckResult
from aiox_delegate.model.run import Run
from aiox_delegate.model.untracked import is_generated, never_lands
from aiox_delegate.process import patient_lock, sandbox
from aiox_delegate.project import watch_modes
from aiox_delegate.store.records import Record

_PORT_IS_TAKEN = re.compile(r"(?i)address already in use|EADDRINUSE|AddrInUse|port \S* ?is (?:already )?in use")
_MOST_LISTED = 100


class Probe(Protocol):
    """Learns more from a check than its exit code, such as each test's result."""

    @property
    def key(self) -> str:
        """Tells this probe's results from those of another."""

    @property
    def is_trial(self) -> bool:
        """Whether this is one of the short runs beside the main one."""

    def prepare(self, folder: Path, root: Path, environment: dict[str, str]) -> dict[str, str]:
        """Gives the variables to add. The check may write to `folder`, and finds its tree at `root`."""

    def read(self, folder: Path, copy: Path, root: Path, result: CheckResult) -> CheckResult:
        """Adds to the result what the check left in `folder`, or in `copy`, which the check saw as `root`."""


class Order(Struct, frozen=True, kw_only=True):
    check: Check
    label: str  # Starts the name of the log.
    probe: Probe | None = None
    timeout: float | None = None  # Seconds, if that is less than `review.check_timeout`.
    after: Sequence[Check] = ()  # The checks whose output this one may need, such as a build.


def has_network(job: Job) -> bool:
    """Unless the user says otherwise, checks have the network if the executor had it."""
    granted = job.config.review.network
    return job.sandbox in ("full-auto", "danger-full-access") if granted is None else granted


class CopyRunner:
    """Several threads may use one at once, and each gets a copy of its own."""

    def __init__(
        self, record: Record, run: Run, job: Job, checkout: Checkout | None, source: Path, furnishings: Furnishings
    ) -> None:
        self._record, self._run, self._job, self._checkout = record, run, job, checkout
        self._source, self._furnishings = source, furnishings
        self._baseline = record.get("baseline", Baseline)
        self._means = sandbox.mechanism() if job.config.review.confine else None
        self._session = os.urandom(8).hex()

    @property
    def has_own_network(self) -> bool:
        return self._means is not None and self._means.name != "sandbox-exec" and not has_network(self._job)

    def run(self, trees: Trees, order: Order) -> CheckResult:
        if self._job.config.review.confine and self._means is None:
            return run_check.refusal(order.check)
        network = has_network(self._job)
        with self._ports(alone=False):
            result = self._in_copy(self._pool(), trees, order, network)
        if result.failed and not self.has_own_network and _PORT_IS_TAKEN.search(result.tail):
            with self._ports(alone=True):
                result = self._in_copy(self._pool(), trees, order, network)
        return result

    def run_with_network(self, trees: Trees, order: Order) -> CheckResult:
        """For the user's own code alone. It gets copies and caches that no executor's code has written to."""
        return self._in_copy(self._pool("online"), trees, order, True)

    def warm(self, trees: Trees, count: int) -> None:
        """Makes sure that this many copies exist."""
        if count and (self._means or not self._job.config.review.confine):
            with self._leased(self._pool(), trees) as copy:
                if copy.state is None:
                    copy.show(self._contents(trees), "")
                self.warm(trees, count - 1)

    def _pool(self, purpose: str = "sealed") -> Path:
        """A copy that was made to be mounted holds other links than one that was not."""
        placement = "mounted" if self._means and self._means.mounts else "plain"
        return copy_pool.home(self._record.store) / f"{purpose}-{placement}"

    @contextmanager
    def _leased(self, pool: Path, trees: Trees, *, is_trial: bool = False) -> Iterator[KeptCopy]:
        def fitness(state: kept_copy.State) -> tuple[bool, ...]:
            is_ours = state.occasion == self._occasion(trees)
            return is_ours, state.trees.keys() == trees.keys(), state.source == str(self._source)

        try:
            with copy_pool.lease(pool, fitness, spare_first=is_trial) as folder:
                yield KeptCopy(folder, self._checkout)
        except OSError as error:
            raise RepositoryError(f"cannot make a scratch copy: {error}", f"check the free space in {pool}") from error

    def _occasion(self, trees: Trees) -> str:
        return " ".join([self._session, *(trees[prefix] for prefix in sorted(trees))])

    def _in_copy(self, pool: Path, trees: Trees, order: Order, network: bool) -> CheckResult:
        contents, occasion = self._contents(trees), self._occasion(trees)
        with self._leased(pool, trees, is_trial=bool(order.probe and order.probe.is_trial)) as copy:
            done = copy.state.commands if copy.state and copy.state.occasion == occasion else ()
            is_prepared = _name(order.check) not in done and all(_name(each) in done for each in order.after)
            copy.show(contents, occasion, keep_outputs=is_prepared and bool(order.after))
            for earlier in () if is_prepared else order.after:
                self._execute(copy, contents, Order(check=earlier, label=f"before-{order.label}"), network)
                copy.show(contents, occasion, keep_outputs=True)
            return self._execute(copy, contents, order, network)

    def _execute(self, copy: KeptCopy, contents: Contents, order: Order, network: bool) -> CheckResult:
        check, probe = order.check, order.probe
        copy.lend(_name(check))
        sealer = Sealer(self._job, self._run.checkout, copy, contents, self._means)
        repositories = {prefix: pair for prefix, pair in self._repositories.items() if prefix in contents.trees}
        seal = sealer.seal(check, repositories, network=network)
        if probe:
            added = probe.prepare(sealer.outbox, seal.root, seal.environment)
            seal = replace(seal, environment=seal.environment | added)
        script = watch_modes.run_once(check.command, copy.root / check.folder)
        started = time.time_ns()
        result = run_check.run(self._record, self._run, self._job, check, seal, order.label, script, order.timeout)
        if probe:
            result = probe.read(sealer.outbox, copy.root, seal.root, result)
        made, rewritten = copy.take_back(contents, started)
        return replace(
            result,
            created=tuple(sorted(path for path in made if not never_lands(path, ())))[:_MOST_LISTED],
            rewrote=tuple(rewritten[:_MOST_LISTED]),
            advice=result.advice or check_advice.from_output(result, seal, self._run.checkout),
            missing_program=check_advice.missing_program(result),
        )

    def _contents(self, trees: Trees) -> Contents:
        furnishings, source = self._furnishings, self._source
        is_mounted = self._means is not None and self._means.mounts
        overlays = self._means is not None and self._means.overlays
        present = [folder for folder in furnishings.dependencies if (source / folder).is_dir()]
        overlaid = [folder for folder in present if overlays and sandbox.can_overlay(source / folder)]
        # Without an overlay a bulky folder is read-only, so a build that writes to it is better off without it.
        bulky = [entry for entry in furnishings.bulky if overlays or not is_generated(entry, OnDisk(source))]
        bulky = [entry for entry in bulky if os.path.lexists(source / entry)]
        since_launch = self._checkout.diff(self._baseline.trees, trees) if self._checkout and self._baseline else []
        return Contents(
            trees=trees,
            source=source,
            files=furnishings.files,
            originals={} if since_launch else furnishings.originals,
            folders=tuple(folder for folder in present if folder not in overlaid),
            empty_folders=furnishings.empty_folders,
            borrowed=(*overlaid, *bulky),
            withheld=tuple(path for path in furnishings.withheld if path.startswith(tuple(bulky))),
            spared=frozenset(delta.path for delta in since_launch if delta.new),
            is_mounted=is_mounted,
        )

    @cached_property
    def _repositories(self) -> dict[str, tuple[Git, stand_in.History]]:
        found = {}
        for prefix, git in self._checkout.gits.items() if self._checkout else ():
            layer = self._baseline.layers.get(prefix) if self._baseline else None
            head = layer.state.head if layer else git.resolve("HEAD")
            branch = layer.state.branch if layer else None
            found[prefix] = git, stand_in.read_history(git, head, branch, len(head or git.empty_tree()))
        return found

    @contextmanager
    def _ports(self, *, alone: bool) -> Iterator[None]:
        """A check that found its port taken runs again while no other check of this repository does."""
        with patient_lock.held(copy_pool.home(self._record.store) / "ports", shared=not alone):
            yield


def _name(check: Check) -> str:
    return f"{check.folder}\0{check.command}"
