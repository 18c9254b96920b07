"""Learning each test's result, and which statements ran, from a check that is run as the project wrote it.

The runners are reached through their environment, so they also report from behind `make test` or `npm test`, and
nothing is installed into the project. The scripts that run inside them are in `probes/`.
"""

import json
import marshal
import os
import platform
import re
import shlex
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct
from msgspec.structs import astuple

from aiox_delegate.checks.reports import BUN_COVERAGE, BUN_RESULTS, PYTEST_FALLBACK, RunFiles, read_run, read_text
from aiox_delegate.model.review import Place, SuiteReport

NAME = "aiox_probe"  # Every path and name of the probe's holds this, so output that blames the probe does too.
_HOME = f"node_modules/{NAME}"  # Node's coverage tools leave out what lies in such a folder.
_COMPLAINT = r"(?i)error|unrecognized|unknown|untyped|not defined|not allowed|denied|cannot|no such"
_SCRIPTS = Path(__file__).with_name("probes")


class SuiteProbe(Struct, frozen=True, kw_only=True):
    """By default it only listens, as it must in the run that decides a check."""

    statements: tuple[Place, ...] = ()  # Those to watch.
    reported: tuple[Place, ...] = ()  # Those to look up in a report that the project's own coverage tool writes.
    only: tuple[str, ...] | None = None  # The test files to run, where the runner can choose. None is all.
    only_go_tests: tuple[str, ...] = ()  # Go chooses by a test's name.
    is_trial: bool = False  # Failures are expected, so the runner is asked to go on after one.
    stops_at_failure: bool = False  # In a trial that one failure settles.
    spares_tools: bool = False  # Nobody asks what a linter or a coverage tool says, even if every test runs.

    @property
    def tests_only(self) -> bool:
        """Whether linters and the project's coverage tool can be spared."""
        return self.spares_tools or self.only is not None or bool(self.statements)

    @property
    def decides(self) -> bool:
        return not (self.is_trial or self.statements) and self.only is None

    def prepare(self, folder: Path, root: Path, environment: Mapping[str, str], workdir: Path) -> dict[str, str]:
        """Gives the variables to add. The check finds its tree at `root`. `workdir` is its folder, on our disk."""
        home = folder / _HOME
        shutil.copytree(_SCRIPTS, home, ignore=shutil.ignore_patterns("__pycache__"), copy_function=shutil.copyfile)
        (home / "out").mkdir()
        additions = {
            "PYTEST_ADDOPTS": f"--junitxml={_quoted(home / 'out' / PYTEST_FALLBACK)}",
            "NODE_OPTIONS": f"--require {_quoted(home / 'preload.cjs')}",
        }
        self._write_plan(home, root, additions)
        variables = {"PYTHONPATH": ":".join(filter(None, (str(home), environment.get("PYTHONPATH"))))}
        if " " not in str(home):  # These runners split their variables at spaces.
            additions["BUN_OPTIONS"] = self._for_bun(home / "out")
            variables |= self._for_go(home, environment) | _for_cargo(home, environment, workdir)
        return variables | {name: f"{environment.get(name, '')} {value}".strip() for name, value in additions.items()}

    def read(self, folder: Path, copy: Path, root: Path, workdir: str) -> SuiteReport:
        """What the check left in `folder`, or in `copy`, which it saw as `root`."""
        files = RunFiles(home=folder / _HOME, copy=copy, root=root, workdir=workdir)
        return read_run(files, self.statements, self.reported)

    def _write_plan(self, home: Path, root: Path, additions: Mapping[str, str]) -> None:
        plan = {
            "roots": list(dict.fromkeys((str(root), str(root.resolve())))),
            "only": self.only,
            "decides": self.decides,
            "tests_only": self.tests_only,
            "stops_at_failure": self.stops_at_failure,
            "statements": [astuple(place) for place in self.statements],
            "pytest_fallback": additions["PYTEST_ADDOPTS"],
            "node_option": additions["NODE_OPTIONS"],
        }
        # Python reads this form without importing anything, and every Python 3 reads version 2 of it.
        (home / "plan.marshal").write_bytes(marshal.dumps(plan, 2))
        (home / "plan.json").write_text(json.dumps(plan))

    def _for_bun(self, out: Path) -> str:
        options = f"--reporter=junit --reporter-outfile={out / BUN_RESULTS}"
        if self.statements:
            options += f" --coverage --coverage-reporter=lcov --coverage-dir={out / BUN_COVERAGE}"
        return options

    def _for_go(self, home: Path, environment: Mapping[str, str]) -> dict[str, str]:
        flags = [f"-exec={_recorder(home, 'go')}"]
        variables = {}
        if self.stops_at_failure:
            flags.append("-failfast")
        if self.only_go_tests:
            flags.append(f"-run=^({'|'.join(self.only_go_tests)})$")
        if any(place.path.endswith(".go") for place in self.statements):
            flags.append("-coverpkg=./...")
            (home / "go-coverage").touch()
            variables["GOCOVERDIR"] = str(home / "out")  # Without it, a program that a test builds prints a warning.
        # The user's own flags come last, so they win.
        if environment.get("GOFLAGS"):
            return variables | {"GOFLAGS": " ".join([*flags, environment["GOFLAGS"]])}
        # The variable would hide what `go env -w` has set, and many a Makefile hands it on to `go build`.
        settings = read_text(Path(environment["GOENV"])) if "GOENV" in environment else ""
        flags += re.findall(r"(?m)^GOFLAGS=(.*)$", settings)[-1:]
        (home / "go-settings").write_bytes(os.fsencode(f"{settings}\nGOFLAGS={' '.join(flags)}\n"))
        return variables | {"GOENV": str(home / "go-settings")}


def _for_cargo(home: Path, environment: Mapping[str, str], workdir: Path) -> dict[str, str]:
    """A runner that the project names for its test programs is never replaced."""
    machine = platform.machine().upper().replace("ARM64", "AARCH64")
    system = "APPLE_DARWIN" if sys.platform == "darwin" else "UNKNOWN_LINUX_GNU"
    name = f"CARGO_TARGET_{machine}_{system}_RUNNER"
    folders = [folder / ".cargo" for folder in (workdir, *workdir.parents, *workdir.glob("*/"))]
    folders.append(Path(environment.get("CARGO_HOME") or Path.home() / ".cargo"))
    settings = "".join(read_text(folder / file) for folder in folders for file in ("config.toml", "config"))
    if name in environment or re.search(r"(?m)^[^#\n]*\brunner\s*=", settings):
        return {}
    return {name: str(_recorder(home, "cargo"))}


def _recorder(home: Path, runner: str) -> Path:
    script = home / runner
    recorder = shlex.quote(str(home / "record_tests.sh"))
    script.write_bytes(os.fsencode(f'#!/bin/sh\nexec /bin/sh {recorder} {runner} "$@"\n'))
    script.chmod(0o700)
    return script


def _quoted(path: Path) -> str:
    return json.dumps(str(path), ensure_ascii=False)


def can_watch(path: str) -> bool:
    return re.search(r"\.(?:py|go|[cm]?[jt]sx?)\Z", path) is not None


def is_blamed(output: str) -> bool:
    """Whether a check may have failed because of the probe.

    The probe's frames stand in many a trace of an ordinary failure, so only a line that names an error counts.
    """
    return any(NAME in line and re.search(_COMPLAINT, line) for line in output.splitlines())
