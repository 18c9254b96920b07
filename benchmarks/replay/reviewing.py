"""Putting one commit through `aiox-delegate` and `aiox-review`."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from benchmarks.replay.commits import SUITES, Commit

NEED_A_JUDGE = ("criteria", "traceability")


@dataclass(frozen=True)
class Result:
    commit: Commit
    status: str
    rules: list[str]
    slowdown: float | None  # The time to the verdict, over that of one plain run of the suite.


class Clone:
    """A scratch clone of a project, with a state folder of its own beside it."""

    def __init__(self, folder, repository, mirror):
        self.folder = folder
        self.tree = folder / "tree"
        self.is_installed = False
        self.env = os.environ | {"XDG_STATE_HOME": str(folder / "state")}
        self.env["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        owner, name = repository.split("/")
        subprocess.run(["git", "clone", "--quiet", mirror.format(owner=owner, name=name), self.tree], check=True)

    def run(self, *argv, check=True):
        return subprocess.run(argv, cwd=self.tree, env=self.env, check=check, capture_output=True, input=b"")

    def review(self, commit):
        self._check_out_parent(commit)
        suite_seconds = self._time_suite(commit) if commit.kind == "dynamic" else 0
        self._configure(commit, working_seconds=2 * suite_seconds)
        task = ["--prompt", "Apply the commit.", "--criterion", "The commit is applied", "--allow", "**"]
        launched = self.run("aiox-delegate", "commit", "--task", "replay", *task, "--foreground", check=False)
        if launched.returncode != 0:
            raise SystemExit(f"{commit.repository} {commit.commit}: {launched.stderr.decode()}")
        verdict_seconds = time.time() - (self.folder / "applied").stat().st_mtime
        report = json.loads(self.run("aiox-review", "last", "--json", check=False).stdout)
        findings = [finding for finding in report["findings"] if _counts(commit, finding)]
        slowdown = verdict_seconds / suite_seconds if suite_seconds else None
        return Result(commit, _status(findings), sorted({finding["rule"] for finding in findings}), slowdown)

    def _check_out_parent(self, commit):
        self.run("git", "checkout", "--force", "-B", "replay", f"{commit.commit}^")
        self._clean()
        shutil.rmtree(self.tree / ".aiox", ignore_errors=True)

    def _clean(self):
        self.run("git", "clean", "-ffd", "--exclude=/.venv")

    def _time_suite(self, commit):
        """The quicker of two runs, since the first fills caches."""
        if not self.is_installed:
            self.run("sh", "-c", SUITES[commit.repository][0])
            self.is_installed = True
        timings = []
        for _ in range(2):
            start = time.monotonic()
            self.run("sh", "-c", commit.check, check=False)
            timings.append(time.monotonic() - start)
        self._clean()
        return min(timings)

    def _configure(self, commit, working_seconds):
        """The executor takes a while, as a real one does, so that the baseline's checks can run beside it."""
        patch = self.folder / "commit.patch"
        patch.write_bytes(
            self.run("git", "diff-tree", "--patch", "--binary", f"{commit.commit}^", commit.commit).stdout
        )
        folder = shlex.quote(str(self.folder))
        script = f"sleep {working_seconds} && git apply {folder}/commit.patch && touch {folder}/applied"
        settings = {
            "external_executors": {"enabled": True},
            "providers": {"commit": {"command": ["sh", "-c", script]}},
            "review": {"checks": [commit.check]},
        }
        (self.tree / ".aiox").mkdir()
        (self.tree / ".aiox/config.yaml").write_text(json.dumps(settings))


def _counts(commit, finding):
    """The check `true` runs no test, so it cannot show that new tests need the change."""
    is_inevitable = commit.kind == "static" and finding["rule"] == "unproven"
    return finding["item"] not in NEED_A_JUDGE and not is_inevitable


def _status(findings):
    if any(finding["status"] == "fail" for finding in findings):
        return "fail"
    return "open" if any(finding["item"] == "tests" for finding in findings) else "pass"
