"""Trying checks on the user's tree as it is, sealed as in a review, before any executor is paid."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from aiox_delegate.checks import old_failures, sealed_shell
from aiox_delegate.checks.results import without_probes_fault
from aiox_delegate.checks.runner import CopyRunner, Trial
from aiox_delegate.checks.sealed_shell import CheckSite
from aiox_delegate.model.config import Config
from aiox_delegate.model.job import Check
from aiox_delegate.model.review import CheckResult
from aiox_delegate.store.records import Store, note_place
from aiox_delegate.store.secrets import redactor
from aiox_delegate.store.secrets.redactor import Redactor, redacting
from aiox_delegate.system.git.runner import Git
from aiox_delegate.system.processes import Log
from aiox_delegate.tree import protected_files
from aiox_delegate.tree.extras import choose_extras, installed_in
from aiox_delegate.tree.working_state import Survey

# A `red` check did all of its work and failed, so it can be held to no new failure. One that `stops-early` cannot.
Standing = Literal["passes", "red", "stops-early", "cannot-start", "not-run"]


class TriedCheck(Struct, frozen=True):
    standing: Standing
    result: CheckResult  # It has the output, the log, the missing program and any advice.

    @property
    def runs_tests(self) -> bool:
        """Whether a test passed. A runner that gives no results is taken at its word."""
        result = self.result
        if result.cases:
            return any(case.status == "passed" for case in result.cases)
        return result.purpose == "tests" and self.standing in ("passes", "red")


class CheckTrial:
    """`project` is the folder that holds the configuration. The tree is read once, for any number of tries."""

    def __init__(self, git: Git, project: Path, config: Config) -> None:
        store = Store.near(git.root)
        store.home.mkdir(0o700, exist_ok=True)
        note_place(store.home)  # So that `gc` finds the copies, should the repository move.
        survey = Survey(git, store.runs, None)
        self._trees = survey.trees()
        self._folder = os.path.relpath(project, git.root)
        self._logs = store.home / "checks"
        for old in self._logs.glob("*.log"):
            old.unlink(missing_ok=True)
        untracked = protected_files.untracked(git.root, store.runs)
        secrets = protected_files.among(untracked, git.root, config.review.protected, self._folder)
        self._redactor = Redactor(redactor.in_files(git.root / path for path in secrets))
        network = sealed_shell.has_network(config.review, config.external_executors.default_sandbox)
        site = CheckSite(
            store=store,
            checkout=git.root,
            project=self._folder,
            settings=replace(config.review, network=network),
            token=os.urandom(8).hex(),
            redactor=self._redactor,
            open_log=self._open_log,
        )
        installed = installed_in(survey.manifest, survey.ignored, survey.checkout, self._trees)
        extras = choose_extras(survey.manifest, survey.ignored, installed)
        self._runner = CopyRunner(site, survey.checkout, None, git.root, extras)

    def run(self, commands: Sequence[str]) -> list[TriedCheck]:
        """They run in their order, and share what they write."""
        checks = tuple(Check(command, self._folder) for command in commands)
        trial = Trial(label="trial", trees=self._trees, checks=checks)
        results = without_probes_fault(self._runner, trial, self._runner.run(trial))
        return [TriedCheck(_standing(result), result) for result in results]

    @contextmanager
    def _open_log(self, name: str) -> Iterator[tuple[Path, Log]]:
        path = self._logs / os.path.basename(name)
        path.parent.mkdir(0o700, exist_ok=True)
        with path.open("wb") as file, redacting(file, self._redactor) as log:
            yield path, log


def _standing(result: CheckResult) -> Standing:
    if result.unconfinable:
        return "not-run"
    if not result.exit_code:
        return "passes"
    if result.missing_program:
        return "cannot-start"
    return "red" if old_failures.is_merely_red(result) else "stops-early"
