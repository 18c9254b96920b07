"""A staged task record, from delegation to done."""

import pytest

from support.batches import batch, statuses
from support.gated import planned, record_path, stored
from support.project import EDIT


def evidence(record, kind):
    return [artifact["status"] for artifact in record["artifacts"] if artifact["kind"] == kind]


def delegate(project, script, *arguments):
    project.script(script)
    return project.delegate("codex", "-s", record_path("T-1"), "--allow", "shop", "--foreground", *arguments)


@pytest.mark.parametrize("place", [(), ("--worktree",)], ids=["in place", "worktree"])
def test_rejected_task_is_delegated_again_from_its_stage(project, place):
    planned(project, "T-1")
    assert delegate(project, "echo wrong >> shop/price.py", *place)["VERDICT"] == "fail"
    assert project.review("last", "--reject").code == 0
    record = stored(project, "T-1")
    assert (record["stage"], evidence(record, "validation")) == ("validate", ["superseded"])
    assert delegate(project, EDIT, *place)["VERDICT"] == "needs-review"
    assert project.review("last").changed == {"shop/price.py"}
    assert project.accept("last", "--commit").code == 0 and project.dirt == ""
    record = stored(project, "T-1")
    assert (record["stage"], record["status"]) == ("done", "completed")
    assert evidence(record, "implementation") == ["superseded", "final"]
    assert evidence(record, "validation").count("final") == 1
    assert delegate(project, EDIT, *place).code == 5


def test_refused_commit_leaves_the_record_short_of_done(project):
    planned(project, "T-1")
    project.write({".git/hooks/pre-commit": "#!/bin/sh\nexit 1\n"})
    project.sh("chmod +x .git/hooks/pre-commit")
    delegate(project, EDIT)
    assert project.accept("last", "--commit").code == 4
    assert stored(project, "T-1")["stage"] == "review" and not list(project.root.glob(".agent/artifacts/*/*review*"))
    assert project.accept("last").code == 0 and stored(project, "T-1")["stage"] == "done"


def test_blocked_record_is_resumed(project):
    planned(project, "T-1")
    assert delegate(project, "echo wrong >> shop/price.py", "--attempts", "1")["STATUS"] == "blocked"
    assert stored(project, "T-1")["status"] == "blocked"
    (project.stage / "plans/0001/script.last").write_text(EDIT)
    assert project.delegate("resume", "--foreground")["VERDICT"] == "needs-review"
    assert project.accept("last").code == 0 and stored(project, "T-1")["stage"] == "done"


def test_records_in_a_batch_move_only_on_accept(project):
    planned(project, "T-1")
    planned(project, "T-2", "test -s shop/two.py", dependencies=["T-1"])
    planned(project, "T-3", "false")
    project.script("echo wrong >> shop/price.py", marker="part T-1")
    project.script("grep weight shop/price.py > shop/two.py", marker="part T-2")
    project.script("echo x >> shop/three.py", marker="part T-3")
    arguments = ("--allow", "shop", "--foreground", "--attempts", "1")
    assert set(statuses(batch(project, *arguments, source=".agent/tasks")).values()) == {"blocked", "skipped"}
    assert project.review("last", "--reject").code == 0 and project.dirt == ""
    project.script(EDIT, marker="part T-1")
    ended = batch(project, *arguments, source=".agent/tasks")
    assert statuses(ended) == {"T-1": "integrated", "T-2": "integrated", "T-3": "blocked"} and project.dirt == ""
    assert project.accept("last", "--commit").code == 0 and project.dirt == ""
    records = [stored(project, name) for name in ("T-1", "T-2", "T-3")]
    assert [(each["stage"], each["status"]) for each in records] == [("done", "completed")] * 2 + [("plan", "blocked")]
