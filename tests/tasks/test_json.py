import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from aiox_delegate.model.errors import InputError
from aiox_delegate.model.task import Accepted, Blocked, Criterion, Resumed, Retry, Task
from aiox_delegate.tasks.formats import read, write_back

ENTRY = {"task_id": "a", "intent": "Export", "instructions": "Save it.", "acceptance_criteria": ["It saves"]}
RECORD = {"task_id": "T-1", "title": "Export", "description": "Save it.", "status": "active", "stage": "plan"}
ACCEPTED = Accepted(at="T", run="r", provider="p", attempts=1, files=(), evidence=())


def saved(data):
    return json.dumps(data, indent=2).encode()


def test_every_foundry_field():
    fields = {
        "project_id": "shop", "tool": "cursor-cli", "status": "blocked", "working_directory": "web",
        "retry_policy": {"max_retries": 2, "backoff_strategy": "linear"}, "agent_mode": "big", "meta": {},
        "affects_files": ["a b.py"], "depends_on": ["z"], "test_command": "make test", "tests_required": True,
    }  # fmt: skip
    assert read(saved([ENTRY | fields]), "t")[0] == Task(
        format="foundry", id="a", title="Export", status="blocked", state="blocked", body="Export\n\nSave it.",
        criteria=(Criterion("AC1", "It saves"),), allowed=("a b.py",), checks=("make test",), tests_required=True,
        depends_on=("z",), provider="cursor", model="big", retry=Retry(3, "linear"), project_id="shop",
        working_directory="web",
    )  # fmt: skip


def test_a_bare_object_with_nulls_and_a_mistyped_field():
    (task,) = read(saved(ENTRY | {"agent_mode": "auto", "tool": None, "dependsOn": ["b"]}), "t")
    assert (task.model, task.provider, task.retry) == (None, None, None)
    assert task.warnings == ("the field dependsOn is ignored; did you mean depends_on?",)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (saved([ENTRY | {"depends_on": "b"}]), "line 9: task a: depends_on: expected `array`, got `str`"),
        (saved([ENTRY | {"retry_policy": {"max_retries": -1}}]), "task a: retry_policy.max_retries"),
        (saved([ENTRY, {"intent": "x"}]), "line 10: task 2: object missing required field `task_id`"),
        (saved([ENTRY, ENTRY]), "line 11: task a: this id is repeated"),
        (saved(["a", ENTRY]), "line 2: task 1: expected `object`"),
        (saved(ENTRY | {"intent": "\ud800"}), "half of a"),
        (b"[]", "holds no task"),
        (b'[{"task_id": "a",\n}]', "not valid JSON.* line [12]"),
        (b"[" * 100_000, "nests deeper"),
    ],
    ids=range(9),
)
def test_errors_name_the_place(data, message):
    with pytest.raises(InputError, match=message):
        read(data, "t")


def test_only_the_status_value_changes():
    text = (
        '\ufeff[ {"task_id":"a","instructions":"\\u00e9 é \\/","meta":{"status":"x","n":1.10},\r\n\t"status" : "%s"} ]'
    )
    blocked = Blocked(at="T", started_at="T", attempts=1, reason="", files=(), resume_command="")
    for news, status in ((ACCEPTED, "completed"), (blocked, "blocked"), (Resumed(at="T"), "in_progress")):
        assert write_back((text % "pending").encode(), "t", {"a": news}) == (text % status).encode()


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.text(), st.sampled_from([None, 0, 4, "\t"]), st.booleans(), st.booleans())
def test_writing_equals_saving_the_changed_list_in_the_same_style(note, indent, escaped, has_status):
    tasks = [ENTRY | {"task_id": name} | ({"status": "pending"} if has_status else {}) | {"x": [note]} for name in "ab"]
    before = json.dumps(tasks, indent=indent, ensure_ascii=escaped).encode()
    tasks[1]["status"] = "completed"
    assert write_back(before, "t", {"b": ACCEPTED}) == json.dumps(tasks, indent=indent, ensure_ascii=escaped).encode()


def test_news_for_a_task_that_is_gone_is_dropped():
    assert write_back(saved([ENTRY]), "t", {"b": ACCEPTED}) == saved([ENTRY])


def test_pipeline_records_are_read_and_not_written():
    data = saved(RECORD | {"acceptance_criteria": ["a"], "dependencies": ["T-0"], "validation_commands": ["make"]})
    (task,) = read(data, "t")
    assert (task.format, task.state, task.depends_on, task.checks) == ("pipeline-task", "ready", ("T-0",), ("make",))
    assert write_back(data, "t", {"T-1": ACCEPTED}) == data
