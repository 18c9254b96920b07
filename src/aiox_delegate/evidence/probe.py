"""Learning each test's result, and which statements ran, from a check that is run as the project wrote it.

The runners are reached through their environment, so they also report from behind `make test` or `npm test`, and
nothing is installed into the project. The scripts that run inside them are in `probes/`.
"""

import hashlib
import json
import marshal
import platform
import re
import shutil
import sys
from pathlib import Path

from msgspec import Struct
from msgspec.structs import astuple, replace

from aiox_delegate.evidence.readers.read_run import read_run
from aiox_delegate.evidence.readers.run_files import PYTEST_FALLBACK, RunFiles
from aiox_delegate.model.review import CheckResult
from aiox_delegate.model.suite import CaseResult, Place

NAME = "aiox_probe"  # Every path and name of the probe's holds this, so output that blames the probe does too.
_COMPLAINT = r"(?i)error|unrecognized|unknown|untyped|not defined|not allowed|denied|cannot|no such"
_SCRIPTS = Path(__file__).with_name("probes")


class SuiteProbe(Struct, frozen=True, kw_only=True):
    statements: tuple[Place, ...] = ()  # Those to watch.
    only: tuple[str, ...] | None = None  # The test files to run, where the runner can choose. None is all.
    only_go_tests: tuple[str, ...] = ()  # Go chooses by a test's name.
    is_trial: bool = False  # Failures are expected, so the runner is asked to go on after one.

    @property
    def key(self) -> str:
        return hashlib.sha256(ascii(self).encode()).hexdigest()

    @property
    def alters_the_build(self) -> bool:
        """Go builds counters into the code. Before 1.20 it also links every package into each test, and starts it."""
        return any(place.path.endswith(".go") for place in self.statements)

    def chooses(self, case: CaseResult) -> bool:
        return self.only is None or case.file in ("", *self.only)

    def prepare(self, folder: Path, root: Path, environment: dict[str, str]) -> dict[str, str]:
        home = folder / NAME
        shutil.copytree(_SCRIPTS, home, ignore=shutil.ignore_patterns("__pycache__"), copy_function=shutil.copyfile)
        (home / "out").mkdir()
        fallback = f"--junitxml={json.dumps(str(home / 'out' / PYTEST_FALLBACK), ensure_ascii=False)}"
        self._write_plan(home, root, fallback)
        additions = {
            "PYTEST_ADDOPTS": fallback,
            "NODE_OPTIONS": f"--require {json.dumps(str(home / 'preload.cjs'), ensure_ascii=False)}",
        }
        variables = {name: f"{environment.get(name, '')} {value}".strip() for name, value in additions.items()}
        variables["PYTHONPATH"] = ":".join(filter(None, (str(home), environment.get("PYTHONPATH"))))
        if " " not in str(home):  # Go and cargo split these variables at spaces.
            variables |= self._for_compiled_runners(home, environment)
        return variables

    def read(self, folder: Path, copy: Path, root: Path, result: CheckResult) -> CheckResult:
        files = RunFiles(home=folder / NAME, copy=copy, root=root, workdir=result.folder)
        return replace(result, suite=read_run(files, self.statements))

    def _write_plan(self, home: Path, root: Path, fallback: str) -> None:
        plan = {
            "roots": list({str(root), str(root.resolve())}),
            "only": self.only,
            "trial": self.is_trial,
            "statements": [astuple(place) for place in self.statements],
            "pytest_fallback": fallback,
        }
        # Python reads this form without importing anything, and every Python 3 reads version 2 of it.
        (home / "plan.marshal").write_bytes(marshal.dumps(plan, 2))
        (home / "plan.json").write_text(json.dumps(plan))

    def _for_compiled_runners(self, home: Path, environment: dict[str, str]) -> dict[str, str]:
        recorder = f"/bin/sh {home / 'record_tests.sh'}"
        for runner in ("go", "cargo"):
            (home / runner).write_text(f'#!/bin/sh\nexec {recorder} {runner} "$@"\n')
            (home / runner).chmod(0o700)
        go_flags = [f"-exec={home / 'go'}"]
        if self.only_go_tests:
            go_flags.append(f"-run=^({'|'.join(self.only_go_tests)})$")
        if self.alters_the_build:
            go_flags.append("-coverpkg=./...")
            (home / "go-coverage").touch()
        # The user's own flags come last, so they win.
        variables = {"GOFLAGS": " ".join([*go_flags, environment.get("GOFLAGS", "")]).strip()}
        cargo_runner = f"CARGO_TARGET_{_rust_host()}_RUNNER"
        variables[cargo_runner] = environment.get(cargo_runner, str(home / "cargo"))
        variables["GOCOVERDIR"] = str(home / "out")  # Without it, a program that a test builds prints a warning.
        return variables


def is_blamed(result: CheckResult) -> bool:
    """Whether a check may have failed because of the probe, as when a compiler of Python meets its marks.

    The probe's frames stand in many a trace of an ordinary failure, so only a line that names an error counts.
    """
    return any(NAME in line and re.search(_COMPLAINT, line) for line in result.tail.splitlines())


def _rust_host() -> str:
    machine = platform.machine().upper().replace("ARM64", "AARCH64")
    return f"{machine}_APPLE_DARWIN" if sys.platform == "darwin" else f"{machine}_UNKNOWN_LINUX_GNU"
