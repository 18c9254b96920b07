import json
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from aiox_delegate.model.errors import InputError, PolicyError
from aiox_delegate.store import own_writes
from aiox_delegate.tasks.gates import commands, files, pipeline
from support.tasks import FAILING, PASSING, STAGES, WORK, Staged

OWNERS = dict(zip(STAGES, ["plan", "plan", "plan", "start-task", "ship", "ship", "ship"], strict=True))
ATTACHMENTS = [
    ("spec", "notes.md"),
    ("plan", {"allowed": ["src"], "checks": ["make"]}),
    ("architecture", "design.md"),
    ("implementation", WORK),
    ("implementation", "notes.md"),
    ("validation", PASSING),
    ("validation", FAILING),
    ("review", {"verdict": "pass"}),
    ("review", {"blocking_findings": ["leak"]}),
    ("decision", {"about": "naming"}),
]


def step(task, verb, *words):
    if verb == "attach":
        task.attach(*words[0], draft=words[1] == "draft", supersede=words[1] == "supersede")
    elif verb == "advance":
        task.advance(OWNERS[words[0]], words[0])
    elif verb == "waive":
        commands.waive(task.path, words[0], workflow=OWNERS[words[0]], reason="Chosen")
    elif verb == "correct":
        commands.correct(task.path, words[0], by="user", reason="Slip")
    elif verb == "approve":
        commands.approve(task.path, by="user")
    elif verb == "reject":
        pipeline.reject(task.path, run=words[0])
    elif verb == "block":
        pipeline.block(task.path, reason="Stuck")
    elif verb == "deliver":
        task.start(*words)
        task.review(*words)
    else:
        getattr(task, verb)(*words)


runs = st.sampled_from(["one", "two"])
steps = st.one_of(
    st.tuples(st.just("attach"), st.sampled_from(ATTACHMENTS), st.sampled_from(["final", "draft", "supersede"])),
    st.tuples(st.sampled_from(["advance", "waive"]), st.sampled_from(STAGES[1:])),
    st.tuples(st.just("correct"), st.sampled_from(STAGES)),
    st.tuples(st.sampled_from(["approve", "block"])),
    st.tuples(st.sampled_from(["start", "deliver", "complete", "reject"]), runs),
    st.tuples(st.sampled_from(["deliver", "complete"]), st.just("one")),
    st.tuples(st.just("review"), runs, st.sampled_from([0, 1]), st.sampled_from(["a1", "b2"])),
)


@pytest.mark.slow
@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.booleans(), st.sampled_from(["draft", "plan"]), st.lists(steps, min_size=8, max_size=25))
def test_no_sequence_of_commands_breaks_a_rule(base, stage, sequence):
    with tempfile.TemporaryDirectory() as folder:
        task = Staged(Path(folder).resolve(), base=base, stage=stage)
        for words in sequence:
            was, files = task.record, task.files()
            with suppress(PolicyError):
                step(task, *words)
            task.assert_sound()
            now = task.record
            assert words[0] == "correct" or STAGES.index(now["stage"]) >= STAGES.index(was["stage"])
            for old, new in zip(was["artifacts"], now["artifacts"][: len(was["artifacts"])], strict=True):
                assert old["ref"] == new["ref"] and (old["status"] != "superseded" or old == new)
            assert all(path.read_bytes() == data for path, data in files.items() if path.name[0].isdigit())


class Killed(BaseException):
    pass


@pytest.mark.slow
def test_a_command_killed_at_any_write_is_finished_by_running_it_again(tmp_path, monkeypatch):
    script = [("attach", ATTACHMENTS[2], "final"), ("approve",), ("advance", "plan"), ("start",), ("review", "one", 1)]
    script += [
        ("waive", "review"),
        ("correct", "implement"),
        ("reject", "one"),
        ("deliver", "two"),
        ("complete", "two"),
    ]
    write = own_writes.write_own
    monkeypatch.setattr(files, "now", lambda: "2026-02-02T00:00:00Z")

    def played(fatal):
        task, writes = Staged(tmp_path / str(fatal), stage="spec"), count(1)

        def mortal_write(path, data):
            if next(writes) == fatal:
                raise Killed
            write(path, data)

        monkeypatch.setattr(files, "write_own", mortal_write)
        for words in script:
            try:
                step(task, *words)
            except Killed:
                step(task, *words)
        return {path.relative_to(task.root): data for path, data in task.files().items()}, next(writes)

    whole, total = played(0)
    assert total > 30
    for fatal in range(1, total):
        assert played(fatal)[0] == whole, fatal


def test_writers_take_turns(tmp_path):
    tasks = [Staged(tmp_path, f"T-{number}") for number in range(3)]
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda number: tasks[number % 3].attach("learning", {"n": number}), range(18)))
    for task in tasks:
        assert len(task.refs("learning")) == 6
        task.assert_sound()


def test_files_keep_their_layout_and_unknown_keys(tmp_path):
    def saved(data):
        return ("\ufeff" + json.dumps(data, indent="\t", ensure_ascii=False).replace("\n", "\r\n")).encode()

    task = Staged(tmp_path, title="Café", owner=None, team="web")
    old = dict(reversed(task.record.items()))
    task.path.write_bytes(saved(old))
    index = task.path.with_name("index.json")
    other = {"task_id": "T-9", "path": ".agent/tasks/T-9.json"}
    index.write_bytes(saved({"tasks": [other]}))
    task.start()
    assert list(task.record) == [*old, "stage_history"]
    assert task.path.read_bytes() == saved(task.record)
    assert index.read_bytes() == saved(task.read(index))
    assert task.read(index)["tasks"][0] == other


@pytest.mark.parametrize("damage", [b"{", b"[]", b"\xff", b'{"tasks": 1, "task_id": "T-2", "stage": "x"}'])
def test_damage_harms_only_its_own_file(tmp_path, damage):
    task, _, broken = (Staged(tmp_path, name) for name in ("T-1", "T-3", "T-2"))
    bus = tmp_path / ".agent/artifacts/T-1"
    bus.mkdir(parents=True)
    for path in (broken.path, task.path.with_name("index.json"), bus / "state.json", bus / "004-note.json"):
        path.write_bytes(damage)
    assert task.attach("learning", {"a": 1}).endswith("005-note.json")
    assert [entry["task_id"] for entry in task.read(".agent/tasks/index.json")["tasks"]] == ["T-1", "T-3"]
    with pytest.raises(InputError, match=r"T-2\.json"):
        broken.start()
    assert broken.path.read_bytes() == (bus / "004-note.json").read_bytes() == damage


def test_nothing_is_written_outside_the_project(tmp_path):
    task = Staged(tmp_path / "project")
    (tmp_path / "outside").mkdir()
    (task.root / ".agent/artifacts").symlink_to(tmp_path / "outside")
    with pytest.raises(InputError, match="outside the project"):
        task.attach("learning", {"a": 1})
    task.path.write_text(json.dumps(task.record | {"task_id": "../../../outside"}))
    with pytest.raises(InputError, match="task_id"):
        task.attach("learning", {"a": 1})
    assert not list((tmp_path / "outside").iterdir())


def test_a_task_is_found_by_id_or_path_from_any_folder(tmp_path):
    path = Staged(tmp_path, "LOGIN-1").path.rename(tmp_path / ".agent/tasks/sample.json")
    assert files.find("LOGIN-1", tmp_path / "src/deep") == files.find(str(path), tmp_path) == path
    with pytest.raises(InputError) as error:
        files.find("LOGIN1", tmp_path)
    assert error.value.hint == "did you mean LOGIN-1?"
