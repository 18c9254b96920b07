"""Killing a process of the product just before its Nth write, for every N. The product has no hook for this."""

import json
import os
import pkgutil
import shutil
import signal
import sys
import tempfile
from importlib import import_module
from itertools import count

import aiox_delegate
from aiox_delegate.cli import main
from aiox_delegate.model.run import Run
from aiox_delegate.store.records import Store
from support.project import Project, Result, eventually

# A sweep runs hundreds of commands, so each is a fork of this process with the product already imported.
for module in pkgutil.walk_packages(aiox_delegate.__path__, "aiox_delegate."):
    if "mcp" not in module.name:
        import_module(module.name)

ENTRIES = {"aiox-delegate": main.delegate, "aiox-review": main.review}
GIT_WRITES = {"update-ref", "symbolic-ref", "checkout-index", "commit", "reset", "worktree", "stash", "clean", "-u"}


def is_write(event, arguments):
    if event == "subprocess.Popen":
        program, argv, _, environment = arguments
        on_real_index = "update-index" in argv and "GIT_INDEX_FILE" not in environment
        return os.path.basename(program) != "git" or on_real_index or not GIT_WRITES.isdisjoint(argv)
    if event in ("os.rename", "os.remove"):
        path = os.fspath(arguments[0])
        # Nothing is read back from RUN_DIR, so a kill before a copy leaves what a kill before the next write leaves.
        return os.path.isabs(path) and os.path.exists(path) and "/external-runs/" not in path
    return event == "os.fork"


def current_role():
    """`supervise` or `schedule` inside such a process, and otherwise `command`."""
    frame = sys._getframe()
    while frame and frame.f_code.co_name not in ("supervise", "schedule"):
        frame = frame.f_back
    return frame.f_code.co_name if frame else "command"


def arm(role, step, marker):
    steps = count(1)

    def hook(event, arguments):
        if is_write(event, arguments) and current_role() == role and next(steps) == step and not marker.exists():
            marker.write_text(f"{event} {arguments[:2]}")
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(hook)


class ForkedProject(Project):
    """Its commands are the installed ones' entry points, less the start of Python."""

    step = 0
    role = None

    def call(self, *argv, **more):
        if argv[0] not in ENTRIES:
            return super().call(*argv, **more)
        with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
            if (child := os.fork()) == 0:
                try:
                    self._become(argv, out, err)
                finally:
                    os._exit(99)
            code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
            out.seek(0), err.seek(0)
            result = Result(code, out.read(), err.read())
        assert code not in (70, 99), result
        return result

    def _become(self, argv, out, err):
        os.chdir(self.root)
        os.environ.clear()
        os.environ.update(self.env)
        os.dup2(out.fileno(), 1)
        os.dup2(err.fileno(), 2)
        sys.argv = [str(word) for word in argv]
        sys.stdout, sys.stderr = (open(number, "w", buffering=1, closefd=False) for number in (1, 2))  # noqa: SIM115
        if self.role:
            arm(self.role, self.step, self.stage / "killed")
        ENTRIES[argv[0]]()

    def killing(self, role, *argv):
        """Runs the command, kills the process in that role at this sweep's step, and waits for the rest to end."""
        self.role = role
        result = self.call(*argv)
        self.role = None
        store = Store(self.root / ".git/aiox")
        eventually(lambda: not any(store.record(name).is_live() for name in store.names()))
        for path in (*store.home.rglob("*.json"), *(self.root / ".aiox").rglob("*.json")):
            json.loads(path.read_bytes())
        assert all(run.status != "running" for run in self.runs)
        return result

    @property
    def runs(self):
        found = list(Store(self.root / ".git/aiox").newest_first())
        assert all(isinstance(run, Run) for run in found), found
        return found

    @property
    def was_killed(self):
        return (self.stage / "killed").exists()


def sweep(folder, scenario, at_least):
    """Plays the scenario in a new project for each step, until one is past the last."""
    for step in count(1):
        project = ForkedProject(folder / str(step))
        project.step = step
        try:
            scenario(project)
        except AssertionError as error:
            error.add_note(f"step {step}: {project.was_killed and (project.stage / 'killed').read_text()}")
            raise
        assert not "".join(log.read_text() for log in project.root.glob(".git/aiox/runs/*/supervisor.log"))
        if not project.was_killed:
            break
        shutil.rmtree(folder / str(step))
    assert step > at_least, "the sweep no longer sees the product's writes"
