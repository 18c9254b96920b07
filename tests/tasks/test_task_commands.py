import pytest

from aiox_delegate.model.errors import InputError, PolicyError
from aiox_delegate.tasks.gates import commands
from aiox_delegate.tasks.gates.files import TaskFiles
from support.tasks import FAILING, PASSING, WORK, Staged

FIELDS = {"title": "Login", "description": "Let users sign in.", "criteria": ["It works"]}


def at_review(root, **fields):
    task = Staged(root, stage="implement", **fields)
    task.attach("implementation", WORK)
    task.attach("validation", PASSING)
    task.advance("ship", "review")
    return task


def test_a_new_task_needs_a_source_to_leave_draft(tmp_path):
    path = commands.new(tmp_path, "T-1", **FIELDS).path
    with pytest.raises(PolicyError, match="no source references"):
        commands.advance(path, workflow="plan")
    sourced = commands.new(tmp_path, "T-2", sources=["docs/prd.md"], **FIELDS).path
    record = commands.advance(sourced, workflow="/arch-design").record
    assert (record.stage, record.status) == ("spec", "active")
    assert [entry.stage for entry in record.stage_history] == ["draft", "spec"]


def test_new_can_be_repeated_but_replaces_nothing(tmp_path):
    path = commands.new(tmp_path, "T-1", **FIELDS).path
    text = path.read_bytes()
    commands.new(tmp_path, "T-1", **FIELDS)
    with pytest.raises(InputError, match="exists already"):
        commands.new(tmp_path, "T-1", **FIELDS | {"title": "Other"})
    assert path.read_bytes() == text


@pytest.mark.parametrize(
    ("task_id", "fields"),
    [
        *((name, {}) for name in ("", "../x", "a/b", ".x", "Index", "task.schema", "a\nb", "x" * 300, "\udc80")),
        ("T", {"criteria": []}),
        ("T", {"title": " "}),
        ("T", {"description": "x" * 5000}),
        ("T", {"dependencies": ["T"]}),
        ("T", {"checks": ["GH=ghp_" + "q7Zk2Lm9Xw4Rt8Vb1Nc5Hd3Jf6Gs0Py2Ue8A make"]}),
    ],
)
def test_bad_input_creates_nothing(tmp_path, task_id, fields):
    with pytest.raises(InputError):
        commands.new(tmp_path, task_id, **FIELDS | fields)
    assert not (tmp_path / ".agent").exists()


@pytest.mark.parametrize(
    ("workflow", "to"), [(None, None), ("ship", None), ("arch-design", None), ("plan", "implement")]
)
def test_only_its_owner_checks_a_gate(tmp_path, workflow, to):
    task = Staged(tmp_path, stage="spec")
    files = task.files()
    with pytest.raises(PolicyError, match="belongs to /"):
        task.advance(workflow, to)
    with pytest.raises(PolicyError, match="belongs to /"):
        commands.waive(task.path, to or "plan", workflow=workflow, reason="Hurry")
    assert task.files() == files


def test_architecture_counts_only_once_it_is_approved(tmp_path):
    task = Staged(tmp_path, stage="spec", architecture_required=True)
    with pytest.raises(PolicyError, match="no architecture to approve"):
        commands.approve(task.path, by="user")
    task.attach("architecture", "design.md")
    with pytest.raises(PolicyError, match="approved architecture"):
        task.advance("plan")
    with pytest.raises(PolicyError, match="approved architecture"):
        commands.waive(task.path, "plan", workflow="plan", reason="Hurry")
    commands.approve(task.path, by="user")
    task.advance("plan")
    assert task.gate("plan")["evidence_refs"] == ["spec.md", "plan.md", "design.md"]
    assert task.payload("decision") == {"approved": "design.md", "approved_by": "user", "artifact_kind": "decision"}


def test_a_conditional_architecture_follows_the_flag(tmp_path):
    needed = [{"kind": "architecture", "required_for_stage": "plan", "conditional": True}]
    task = Staged(tmp_path, stage="spec", required_artifacts=needed)
    task.advance("plan")
    assert task.record["stage"] == "plan"


def test_a_draft_opens_no_gate_until_it_is_final(tmp_path):
    task = Staged(tmp_path, stage="implement")
    ref = task.attach("implementation", WORK, draft=True)
    with pytest.raises(PolicyError, match="no final implementation"):
        task.advance("ship")
    assert task.attach("implementation", WORK) == ref
    task.advance("ship")
    task.assert_sound()


def test_a_passing_check_does_not_hide_another_that_failed(tmp_path):
    task = Staged(tmp_path, stage="validate")
    task.attach("validation", FAILING)
    task.attach("validation", {"commands": ["make lint"], "status": "pass"})
    with pytest.raises(PolicyError, match="failure: make test"):
        task.advance("ship")
    task.attach("validation", PASSING)
    task.advance("ship")
    assert len(task.gate("review")["evidence_refs"]) == 2


def test_a_new_implementation_needs_new_validation(tmp_path):
    task = at_review(tmp_path)
    task.attach("review", {"verdict": "pass"})
    task.attach("implementation", WORK | {"commits": ["b2"]})
    with pytest.raises(PolicyError, match="no final validation"):
        task.advance("ship", "done")
    assert (task.record["stage"], task.refs("review")) == ("review", [])


def test_evidence_that_was_deleted_closes_its_gate(tmp_path):
    task = at_review(tmp_path)
    task.attach("review", {"verdict": "pass"})
    (tmp_path / task.refs("validation")[0]).unlink()
    with pytest.raises(PolicyError, match="is not a file"):
        task.advance("ship", "done")


def test_a_new_plan_goes_back_to_its_owner(tmp_path):
    task = Staged(tmp_path, stage="spec")
    task.advance("plan")
    task.attach("plan", "notes.md")
    with pytest.raises(PolicyError, match="still to pass spec -> plan"):
        task.start()
    task.advance("plan")
    task.start()
    assert task.gate("implement")["evidence_refs"] == ["notes.md"]


def test_a_waived_review_still_needs_its_docs(tmp_path):
    task = at_review(tmp_path, required_artifacts=[{"kind": "published-doc", "required_for_stage": "done"}])
    with pytest.raises(PolicyError, match="no final published-doc"):
        commands.waive(task.path, "done", workflow="ship", reason="No review")
    with pytest.raises(PolicyError, match="requirement that can be waived"):
        commands.set_aside(task.path, "published-doc", workflow="ship", reason="None")
    with pytest.raises(InputError, match="reason is empty"):
        commands.waive(task.path, "done", workflow="ship", reason=" ")
    task.attach("published-doc", "notes.md")
    for _ in range(2):
        commands.waive(task.path, "done", workflow="ship", reason="No review")
    assert (task.gate("done")["status"], task.gate("done")["reason"]) == ("waived", "No review")
    task.assert_sound()


def test_a_not_applicable_decision_by_another_tool_counts(tmp_path):
    gate = {
        "from_stage": "review",
        "to_stage": "done",
        "status": "pending",
        "required_artifacts": ["review", "release-note"],
        "evidence_refs": ["notes.md"],
        "reason": "Release note is not applicable",
    }
    task = at_review(tmp_path, base=True, gates=[gate])
    task.attach("decision", "notes.md")
    task.attach("review", {"verdict": "pass"})
    task.advance("ship")
    assert task.gate("done")["status"] == "passed"


def test_only_a_correction_moves_a_stage_back(tmp_path):
    task = at_review(tmp_path)
    with pytest.raises(PolicyError, match="never move back"):
        task.advance("ship", "validate")
    with pytest.raises(PolicyError, match="still to pass review -> done"):
        commands.correct(task.path, "done", by="user", reason="Skip")
    commands.correct(task.path, "implement", by="user", reason="Wrong task")
    assert (task.record["stage"], task.gate("validate")["status"]) == ("implement", "pending")
    assert task.payload("decision").items() >= {"approved_by": "user", "reason": "Wrong task"}.items()
    assert task.record["stage_history"][-1]["gate_evidence_refs"] == task.refs("decision")


@pytest.mark.parametrize("ref", ["../outside.md", "link.md", "3f2a9c1", ".agent"])
def test_a_ref_is_a_file_in_the_project(tmp_path, ref):
    (tmp_path / "outside.md").write_text("plan")
    task = Staged(tmp_path / "project")
    (task.root / "link.md").symlink_to(tmp_path / "outside.md")
    with pytest.raises(InputError):
        task.attach("plan", ref)


def test_the_record_holds_references_and_no_bodies(tmp_path):
    task = Staged(tmp_path)
    envelope = task.read(task.attach("learning", {"text": "a long story"}))
    assert (envelope["kind"], envelope["payload"]["artifact_kind"]) == ("note", "learning")
    assert "a long story" not in task.path.read_text()
    with pytest.raises(InputError, match="500 characters"):
        task.attach("learning", "notes.md", summary="x" * 501)
    with pytest.raises(InputError, match="NaN"):
        task.attach("learning", {"score": float("nan")})


def test_standing_names_what_is_missing(tmp_path):
    task = Staged(tmp_path, stage="validate")
    found = commands.standing(TaskFiles(task.path))
    assert (found["next_gate"], found["missing"]) == ("validate -> review", ["no final validation artifact"])
