"""Running a real test runner under the probe, with no review around it."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from msgspec.structs import replace

from aiox_delegate.model.review import CheckResult, Place

NODE_MODULES = Path(__file__).parents[2] / ".tools/runners/node_modules"
SEARCH_PATH = f"{Path(sys.executable).parent}:{os.environ['PATH']}:{NODE_MODULES}/.bin"


def need(*programs):
    for program in programs:
        if shutil.which(program, path=SEARCH_PATH) is None:
            if os.environ.get("AIOX_REQUIRE_REAL"):
                pytest.fail(f"{program} is not installed")
            pytest.skip(f"{program} is not installed")


def link_runners(root):
    """Only a full run of the tests installs them. pytest would stumble over a link that leads nowhere."""
    if NODE_MODULES.is_dir():
        (root / "node_modules").symlink_to(NODE_MODULES)


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text if isinstance(text, bytes) else text.encode())


def place(files, path, text):
    """The statement of that file which starts with `text`."""
    before = files[path][: files[path].index(text)]
    line = before.count("\n") + 1
    return Place(path, line, len(before.rpartition("\n")[2]), line)


def probed(root, command, probe):
    with tempfile.TemporaryDirectory() as name:
        environment = {**os.environ, "PATH": SEARCH_PATH, "CI": "1", "npm_config_update_notifier": "false"}
        environment |= probe.prepare(Path(name), root, environment, root)
        ended = subprocess.run(["sh", "-c", command], cwd=root, env=environment, capture_output=True, text=True)
        result = CheckResult(command=command, exit_code=ended.returncode, log="", tail=ended.stdout + ended.stderr)
        return replace(result, suite=probe.read(Path(name), root, root, ""))


def statuses(result):
    return {case.id: case.status for case in result.suite.cases}
