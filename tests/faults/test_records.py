"""Records are private, hold nothing from the environment, and stay readable from one release to the next."""

import json
import tarfile
from pathlib import Path

import pytest

from aiox_delegate.model.run import FORMAT_VERSION
from support.batches import batch, listed, task
from support.project import BREACH, EDIT, TASK, Project

pytestmark = pytest.mark.slow

SAMPLES = Path(__file__).with_name("samples")


def test_records_are_private_and_hold_no_environment(project):
    project.env |= {"OPENAI_API_KEY": "canary-key", "ANYTHING": "canary-value"}
    listed(project, task(project, "a", test_command="true"))
    project.sh("umask 0; aiox-delegate batch tasks.json --foreground")
    project.script(BREACH, f"git checkout -q billing; {EDIT}")
    project.delegate("codex", *TASK, "--attempts", "2", "--check", "true", "--foreground")
    assert project.review("last", "--judge", "codex").code == 7 and batch(project, "--foreground").code == 0
    records, runs = project.root / ".git/aiox", list(project.root.glob(".aiox/external-runs/2*"))
    paths = [path for top in (records, *runs) for path in (top, *top.rglob("*"))]
    assert [path for path in paths if path.stat().st_mode & 0o077] == []
    assert [path for path in paths if path.is_file() and b"canary" in path.read_bytes()] == []
    assert {json.loads(path.read_text())["version"] for path in records.glob("runs/*/run.json")} == {FORMAT_VERSION}


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_sample_of_each_version_can_be_taken_up(tmp_path, version):
    project = Project(tmp_path, files={})
    project.sh("rm -r .git")
    with tarfile.open(SAMPLES / f"version-{version}.tar.xz") as sample:
        sample.extraction_filter = getattr(tarfile, "data_filter", None)  # Not in every 3.11.
        sample.extractall(project.root)
    status = project.delegate("status", "last")
    assert (status["STATUS"], status["ATTEMPT"], status["VERDICT"]) == ("completed", "2", "needs-review")
    listing = project.delegate("list", "--json").json
    assert [run["decision"] for run in listing["runs"]] == [None, "superseded"] and not listing["damaged"]
    review = project.review("last")
    assert (review.code, review.changed, review.items["checks"]) == (7, {"shop/price.py"}, "pass")
    assert project.delegate("iterate", "last", "--from", "1", "--foreground")["ATTEMPT"] == "3"
    assert project.review("last").flagged == {"billing/ledger.py"}
