"""A real Temporal server on loopback, a bare remote, and workers that each have a clone of their own."""

import os
import shutil
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from support.project import eventually

PATIENCE = 150
_INSTALLED = Path(__file__).parents[2] / ".tools/temporal/bin/temporal"


def temporal_program():
    found = os.environ.get("TEMPORAL") or shutil.which(_INSTALLED) or shutil.which("temporal")
    if not found and os.environ.get("AIOX_REQUIRE_REAL"):
        pytest.fail("the Temporal server is missing: .ci/run installs it")
    return found or pytest.skip("needs the Temporal server")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Cluster:
    def __init__(self, project, program):
        self.project, self.program = project, program
        self.folder = project.root.parent
        self.hub = self.folder / "hub.git"
        self.port = free_port()
        self.options = ("--temporal", f"127.0.0.1:{self.port}", "--remote", "origin")
        self.server = None
        self.workers = {}
        project.sh('git init -q --bare -b main ../hub.git; git remote add origin "$PWD/../hub.git"')
        project.sh("git push -q origin main")
        self.providers = self.folder / "providers"  # Only the workers have codex.
        self.providers.mkdir()
        (project.bin / "codex").rename(self.providers / "codex")

    def start_server(self):
        """Its state is in memory, so a restart loses every workflow, which is the harder case."""
        argv = [self.program, "server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", str(self.port)]
        environment = self.project.env | {"TEMPORAL_VERSION_CHECK_DISABLED": "1"}
        log = self.folder / "server.log"
        with log.open("w") as file:
            self.server = subprocess.Popen([*argv, "--log-level", "never"], env=environment, stdout=file, stderr=file)
        eventually(lambda: "Server:" in log.read_text() or self.server.poll() is not None, PATIENCE)
        assert self.server.poll() is None, log.read_text()

    def kill_server(self):
        self.server.kill()
        self.server.wait()

    def start_workers(self, *names, options=()):
        """An executor finds its worker's name in $WORKER."""
        for name in names:
            if not (self.folder / name).exists():
                self.project.sh(f"git clone -q ../hub.git ../{name}")
            with (self.folder / f"{name}.log").open("w") as log:
                self.workers[name] = subprocess.Popen(
                    ["aiox-delegate", "worker", *self.options, *options],
                    cwd=self.folder / name,
                    env=self.project.env | {"WORKER": name, "PATH": f"{self.providers}:{self.project.env['PATH']}"},
                    stdout=log,
                    stderr=log,
                )
        for name in names:
            eventually(lambda name=name: "STATUS=ready" in self.log(name) or "ERROR=" in self.log(name), PATIENCE)
            assert self.workers[name].poll() is None, self.log(name)

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()

    def refs(self):
        listed = self.project.call("git", "--git-dir", self.hub, "for-each-ref", "--format=%(refname)")
        return listed.out.split()

    def objects(self):
        """The content of everything that has reached the remote."""
        return self.project.call("git", "--git-dir", self.hub, "cat-file", "--batch-all-objects", "--batch").out

    def close(self):
        for process in (*self.workers.values(), self.server):
            if process and process.poll() is None:
                process.send_signal(signal.SIGKILL)
                process.wait()
