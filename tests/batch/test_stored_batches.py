"""A batch that version 1 stored: `a` is integrated, `b` is blocked, `c` waits for it, and the worktrees are gone."""

import tarfile
from pathlib import Path

import pytest

from support.batches import batch, filed, statuses, task, times_run
from support.project import Project

pytestmark = pytest.mark.slow

SAMPLE = Path(__file__).parents[1] / "faults/samples/batch-version-1.tar.xz"


@pytest.fixture
def stored(tmp_path):
    project = Project(tmp_path, files={})
    project.sh("rm -r .git")
    with tarfile.open(SAMPLE) as sample:
        sample.extraction_filter = getattr(tarfile, "data_filter", None)  # Not every 3.11 has it.
        sample.extractall(project.root)
    return project


def test_it_can_be_accepted(stored):
    assert statuses(stored.delegate("status", "last", "--json")) == {"a": "integrated", "b": "blocked", "c": "skipped"}
    assert stored.accept("last").changed == {"shop/a.py"}
    assert filed(stored) == {"a": "completed", "b": "blocked", "c": "pending"}


def test_it_can_be_continued(stored):
    for name in "abc":
        task(stored, name)
    assert set(statuses(batch(stored, "--foreground")).values()) == {"integrated"} and times_run(stored, "a") == 0
    assert stored.accept("last").changed == {"shop/a.py", "shop/b.py", "shop/c.py"}
