import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from aiox_delegate.model.errors import InputError
from aiox_delegate.model.task import Accepted, Blocked
from aiox_delegate.tasks import find_story, formats
from aiox_delegate.tasks.formats import read, write_back
from support.plans import KIRO, OPENSPEC, RALPH, SPEC_KIT, TASK_MASTER, TASK_MASTER_MARKDOWN, TASK_MASTER_TEXT

PLANS = {"spec-kit": SPEC_KIT, "kiro": KIRO, "openspec": OPENSPEC, "task-master": TASK_MASTER, "ralph": RALPH}
SAVED = {
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "byte-order mark": lambda text: "\ufeff" + text,
    "coloured headings": lambda text: re.sub(r"(?m)^#.*", "\x1b[1m\\g<0>\x1b[0m", text),
    "star bullets": lambda text: text.replace("- [", "* ["),
}


def saved(root, files, form=str):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(form(text).encode())
    return root / next(iter(files))


def outline(tasks):
    return [(task.id, task.state, [each.text for each in task.criteria], task.depends_on) for task in tasks]


def accepted(file, task, steps=None):
    steps = task.steps if steps is None else steps
    news = Accepted(at="2030-01-01T00:00:00Z", run="r", provider="p", attempts=1, files=(), evidence=(), steps=steps)
    return write_back(file.read_bytes(), str(file), {task.id: news}, file.parent).decode()


def changed_lines(file, after):
    pairs = zip(file.read_text().splitlines(), after.splitlines(), strict=True)
    return [new.strip() for old, new in pairs if old != new]


def test_a_spec_kit_phase_is_held_to_its_story_or_else_to_its_steps(tmp_path):
    tasks = find_story.read(saved(tmp_path, SPEC_KIT))
    assert outline(tasks) == [
        ("1", "finished", ["T001 Add the package"], ()),
        ("2", "ready", ["**Given** a paid order, **Then** it prints.", "**Given** no order, **Then** it stops."], ()),
        ("3", "ready", ["T004 Describe the labels"], ()),
    ]
    assert tasks[1].documents == ("spec.md", "plan.md")
    assert tasks[1].forbidden_prose == ("Do not modify `src/core/`.",)


def test_a_spec_on_its_own_has_its_scenarios_and_not_its_metrics(tmp_path):
    [task] = find_story.read(saved(tmp_path, SPEC_KIT).with_name("spec.md"))
    assert (task.format, task.state, len(task.criteria)) == ("spec-kit", "ready", 2)


def test_a_kiro_item_is_held_to_what_it_and_its_sub_items_cite(tmp_path):
    first, second, checkpoint = find_story.read(saved(tmp_path, KIRO))
    assert [each.text[-4:-1] for each in first.criteria] == ["1.1", "2.1", "2.2"]
    assert [step.text for step in first.steps] == ["1.1 Draw it", "1.2 Test it"]
    assert ([each.text[-4:-1] for each in second.criteria], second.state) == (["1.1", "1.2"], "finished")
    assert "9.9" in second.warnings[0]
    assert [each.text for each in checkpoint.criteria] == ["Checkpoint"]


def test_an_openspec_change_is_one_task_without_its_removed_scenarios(tmp_path):
    [task] = find_story.read(saved(tmp_path, OPENSPEC))
    assert outline([task]) == [("add-labels", "ready", ["Paid\n- **WHEN** it is paid\n- **THEN** it prints"], ())]


def test_task_master_reads_the_current_tag(tmp_path):
    file = saved(tmp_path, TASK_MASTER)
    assert outline(find_story.read(file)) == [
        ("1", "ready", ["Print one", "Print two"], ()),
        ("2", "shelved", ["Scan them"], ("1",)),
    ]
    saved(tmp_path, {".taskmaster/state.json": '{"currentTag": "later"}'})
    assert [task.title for task in find_story.read(file)] == ["Returns"]


@pytest.mark.parametrize("text", [TASK_MASTER_TEXT, TASK_MASTER_MARKDOWN])
def test_task_masters_text_files(tmp_path, text):
    file = saved(tmp_path, {"task_002.txt": text})
    [task] = find_story.read(file)
    assert outline([task]) == [("2", "ready", ["Print one."], ("1",))]
    assert accepted(file, task) == text.replace("pending", "done")


def test_ralph_runs_by_priority(tmp_path):
    tasks = find_story.read(saved(tmp_path, RALPH))
    assert outline(tasks) == [("US-2", "finished", ["It scans"], ()), ("US-1", "ready", ["It prints"], ())]


@pytest.mark.parametrize(
    ("name", "marks"),
    [
        ("spec-kit", ["- [x] T002 [US1] Print in `src/price.py`", "- [x] T003 [US1] Try it on a printer manually"]),
        ("kiro", ["- [x] 1. Labels", "- [x] 1.1 Draw it", "- [x]* 1.2 Test it"]),
        ("openspec", ["- [x] 1.2 Print it"]),
        ("task-master", ['"status": "done",', '"status": "done"']),
        ("ralph", ['"passes": true']),
    ],
)
def test_accept_sets_the_formats_own_marks_and_nothing_else(tmp_path, name, marks):
    file = saved(tmp_path, PLANS[name])
    before = next(task for task in find_story.read(file) if task.state == "ready")
    after = accepted(file, before)
    assert changed_lines(file, after) == marks
    file.write_text(after)
    now = find_story.pick(file, before.id)
    assert (now.state, now.criteria, accepted(file, before)) == ("finished", before.criteria, after)


def test_a_step_that_was_not_settled_stays_open(tmp_path):
    file = saved(tmp_path, SPEC_KIT)
    task = find_story.pick(file, "phase-2")
    assert changed_lines(file, accepted(file, task, task.steps[:1])) == ["- [x] T002 [US1] Print in `src/price.py`"]


@pytest.mark.parametrize("name", PLANS)
def test_only_task_master_has_a_mark_for_blocked_work(tmp_path, name):
    file = saved(tmp_path, PLANS[name])
    task = next(task for task in find_story.read(file) if task.state == "ready")
    news = Blocked(at="t", started_at="t", attempts=1, reason="why", files=(), resume_command="go")
    after = write_back(file.read_bytes(), str(file), {task.id: news}, file.parent).decode()
    assert changed_lines(file, after) == (['"status": "blocked",'] if name == "task-master" else [])


@pytest.mark.parametrize("form", SAVED)
@pytest.mark.parametrize("name", PLANS)
def test_a_plan_saved_another_way(tmp_path, name, form):
    clean = find_story.read(saved(tmp_path / "a", PLANS[name]))
    assert outline(find_story.read(saved(tmp_path / "b", PLANS[name], SAVED[form]))) == outline(clean)


def test_a_folder_of_plans_gives_their_tasks_and_not_their_documents(tmp_path):
    archived = {name.replace("changes/", "changes/archive/"): text for name, text in OPENSPEC.items()}
    saved(tmp_path, SPEC_KIT | KIRO | OPENSPEC | TASK_MASTER | RALPH | archived)
    listed = find_story.tasks_at([tmp_path])
    assert sorted(tasks[0].format for tasks in listed.values() if tasks) == sorted(PLANS)


@pytest.mark.parametrize(("name", "text"), [("a.json", '{"features": [1]}'), ("a.json", "[1]"), ("a.yaml", "a: 1")])
def test_another_format_is_called_that(name, text):
    with pytest.raises(InputError, match="not in a format that aiox-delegate reads"):
        read(text.encode(), name)


def test_a_repeated_id_is_named():
    with pytest.raises(InputError, match="task A: this id is repeated"):
        read(json.dumps({"userStories": [{"id": "A"}, {"id": "A"}]}).encode(), "prd.json")


LINES = [*SPEC_KIT["specs/004-labels/tasks.md"].splitlines(), *KIRO[".kiro/specs/labels/tasks.md"].splitlines(), "```"]


@given(st.lists(st.sampled_from(LINES), max_size=14))
def test_accepting_any_plan_changes_only_boxes_and_keeps_its_criteria(lines):
    data = "\n".join(["# Tasks", *lines]).encode()
    try:
        tasks = read(data, "tasks.md")
    except InputError:
        return
    for task in (task for task in tasks if formats.of(task).is_plan):
        news = Accepted(at="t", run="r", provider="p", attempts=1, files=(), evidence=(), steps=task.steps)
        after = write_back(data, "tasks.md", {task.id: news})
        assert [new for old, new in zip(data, after, strict=True) if old != new and new != ord("x")] == []
        assert [each.criteria for each in read(after, "tasks.md")] == [each.criteria for each in tasks]
