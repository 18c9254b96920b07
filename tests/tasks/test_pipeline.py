import json

import pytest

from aiox_delegate.model.errors import InputError, PolicyError
from aiox_delegate.store.own_writes import is_own
from aiox_delegate.store.records import records_home
from aiox_delegate.tasks.gates import commands, pipeline
from support.tasks import Staged

RELEASE_NOTE = [{"kind": "release-note", "required_for_stage": "done", "conditional": True}]


@pytest.mark.parametrize("base", [False, True])
def test_a_run_takes_the_task_to_done_and_every_step_can_be_repeated(tmp_path, base):
    task = Staged(tmp_path, base=base)
    for step, stage in ((task.start, "implement"), (task.review, "review"), (task.complete, "done")):
        step()
        files = task.files()
        task.start()
        step()
        assert task.files() == files
        assert task.record["stage"] == stage
        task.assert_sound()
    assert [task.gate(stage)["checked_by"] for stage in ("implement", "done")] == ["/start-task", "/ship"]
    assert task.payload("implementation")["diff"] == "runs/one/diff.patch"
    assert task.payload("review")["attested"] == ["AC1"]
    assert set(task.complete()) == set(files)
    assert all(is_own(records_home(tmp_path), path) for path in files)


@pytest.mark.parametrize(
    ("fields", "says"),
    [
        ({"artifacts": []}, "no final plan"),
        ({"artifacts": [{"kind": "plan", "ref": "plan.md", "status": "superseded"}]}, "no final plan"),
        ({"artifacts": [{"kind": "plan", "ref": "plan.md", "status": "draft"}]}, "no final plan"),
        ({"artifacts": [{"kind": "plan", "ref": "gone.md", "status": "final"}]}, "gone.md is not a file"),
        ({"artifacts": [{"kind": "plan", "ref": ".agent", "status": "final"}]}, "is not a file"),
        ({"artifacts": [{"kind": "plan", "ref": "../outside.md", "status": "final"}]}, "is not a file"),
        ({"architecture_required": True}, "approved architecture"),
        ({"required_artifacts": [{"kind": "architecture", "required_for_stage": "plan"}]}, "approved architecture"),
        ({"dependencies": ["T-0"]}, r"T-0 \(no readable record\)"),
        ({"stage": "spec"}, "still to pass spec -> plan"),
    ],
)
def test_a_closed_gate_is_marked_blocked_but_not_by_a_query(tmp_path, fields, says):
    (tmp_path / "outside.md").write_text("plan")
    task = Staged(tmp_path / "project", **fields)
    files = task.files()
    with pytest.raises(PolicyError, match=says):
        pipeline.check_start(task.path, checks=["make test"])
    assert task.files() == files
    with pytest.raises(PolicyError, match=says):
        task.start()
    assert task.stands == (fields.get("stage", "plan"), "active")
    assert task.gate("implement")["status"] == "blocked"


def test_scope_and_commands_must_be_known_from_the_call_or_the_plan(tmp_path):
    task = Staged(tmp_path)
    with pytest.raises(PolicyError, match="no writable scope; no validation commands"):
        pipeline.start(task.path, run="one", allowed=[], checks=[])
    assert pipeline.planned_scope(task.path) == ((), (), ())
    ref = task.attach("plan", {"scope": {"allowed": ["src"], "forbidden": ["src/db"]}, "checks": ["make"]})
    assert pipeline.planned_scope(task.path) == (("src",), ("src/db",), ("make",))
    pipeline.start(task.path, run="one", allowed=[], checks=[])
    assert task.gate("implement")["evidence_refs"] == [ref]
    (tmp_path / ref).write_text("{")
    with pytest.raises(InputError, match="damaged"):
        pipeline.planned_scope(task.path)


def test_dependencies_must_be_done(tmp_path):
    Staged(tmp_path, "A", stage="done", status="completed").path.rename(tmp_path / ".agent/tasks/other-name.json")
    Staged(tmp_path, "B", stage="review")
    (tmp_path / ".agent/tasks/damaged.json").write_text("{")
    task = Staged(tmp_path, dependencies=["A", "B"])
    with pytest.raises(PolicyError, match=r"not done: B \(review\)$"):
        pipeline.check_start(task.path, checks=["make"])
    pipeline.check_start(task.path, checks=["make"], assume_done={"B"})


def test_failed_validation_blocks_until_a_later_review_passes(tmp_path):
    task = Staged(tmp_path)
    task.start()
    task.review(code=1)
    assert (task.record["stage"], task.gate("review")["status"]) == ("validate", "blocked")
    with pytest.raises(PolicyError, match="failure: make test"):
        pipeline.check_complete(task.path)
    pipeline.check_complete(task.path, run="another")
    with pytest.raises(PolicyError, match="failure: make test"):
        task.complete()
    task.review(tree="b2")
    assert task.payload("implementation")["tree"] == task.payload("validation")["tree"] == "b2"
    task.complete()
    task.assert_sound()


def test_a_later_failure_closes_a_gate_that_had_passed(tmp_path):
    task = Staged(tmp_path)
    task.start()
    task.review()
    task.review(code=None)
    assert (task.record["stage"], task.gate("review")["status"]) == ("review", "blocked")
    with pytest.raises(PolicyError):
        task.complete()


def test_waived_validation_is_recorded_as_waived(tmp_path):
    task = Staged(tmp_path)
    task.start()
    task.review(code=1)
    pipeline.check_complete(task.path, waived_validation="Flaky")
    task.complete(waived_validation="Flaky")
    assert (task.gate("review")["status"], task.gate("review")["reason"]) == ("waived", "Flaky")
    assert task.stands == ("done", "completed")
    task.assert_sound()


@pytest.mark.parametrize("rejected", [True, False])
def test_a_task_is_delegated_again_from_the_stage_it_reached(tmp_path, rejected):
    task = Staged(tmp_path)
    task.start()
    task.review()
    old = task.refs("implementation")
    if rejected:
        pipeline.reject(task.path, run="one")
        assert task.refs("implementation", "superseded") == old
    task.start("two")
    assert (task.record["stage"], task.gate("validate")["status"]) == ("review", "pending")
    with pytest.raises(PolicyError, match="no evidence of run two"):
        task.complete("two")
    task.review("two")
    pipeline.reject(task.path, run="one")
    task.complete("two")
    assert task.gate("validate")["evidence_refs"] == task.refs("implementation") != old
    task.assert_sound()


def test_a_conditional_release_note_is_foreseen_before_the_work(tmp_path):
    task = Staged(tmp_path, required_artifacts=RELEASE_NOTE)
    files = task.files()
    with pytest.raises(PolicyError, match=r"done: no final release-note artifact and no decision[^;]*$"):
        pipeline.check_complete(task.path, waived_validation="Flaky")
    assert task.files() == files
    commands.set_aside(task.path, "release-note", workflow="ship", reason="Internal")
    pipeline.check_complete(task.path)
    task.start()
    task.review()
    task.complete()
    gate = task.gate("done")
    assert (gate["status"], gate["reason"]) == ("passed", "release-note not applicable: Internal")
    assert task.refs("decision")[0] in gate["evidence_refs"]


def test_blocking_keeps_the_stage_and_no_credential(tmp_path):
    task = Staged(tmp_path)
    task.start()
    token = "ghp_" + "q7Zk2Lm9Xw4Rt8Vb1Nc5Hd3Jf6Gs0Py2Ue8A"
    pipeline.block(task.path, reason=f"Refused {token}\n" + "log line\n" * 500)
    assert task.stands == ("implement", "blocked")
    assert len(task.record["artifacts"][-1]["summary"]) <= 500
    assert not any(token.encode() in data for data in task.files().values())
    task.start("two")
    assert task.stands == ("implement", "active")


@pytest.mark.parametrize("fields", [{"status": "canceled"}, {"status": "completed", "stage": "done"}])
def test_a_finished_task_is_left_alone(tmp_path, fields):
    task = Staged(tmp_path, **fields)
    files = task.files()
    for step in (task.start, task.complete):
        with pytest.raises(PolicyError, match=fields["status"]):
            step()
    task.review()
    pipeline.block(task.path, reason="Late")
    assert task.files() == files


def test_a_gate_that_another_tool_passed_is_not_judged_again(tmp_path):
    gate = {"from_stage": "plan", "to_stage": "implement", "status": "passed", "evidence_refs": ["elsewhere.md"]}
    task = Staged(tmp_path, base=True, stage="implement", gates=[gate], artifacts=[])
    task.start()
    task.review()
    task.complete()
    assert task.record["gates"][0] == gate


def test_a_record_outside_the_tasks_folder_has_no_index(tmp_path):
    task = Staged(tmp_path)
    (tmp_path / "docs").mkdir()
    task.path = task.path.rename(tmp_path / "docs/login.json")
    task.start()
    task.review()
    assert task.complete()[0] == task.path
    assert json.loads(task.path.read_text())["stage"] == "done"
    assert not list((tmp_path / ".agent/tasks").iterdir())
