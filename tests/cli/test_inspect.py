import json
import re

import pytest
from click.testing import CliRunner

from aiox_delegate.cli.commands import task_files
from aiox_delegate.model.errors import InputError

STORY = """# Story 1.2: [bold]Export\x1b[2J\x1b]0;title\x07

**Status:** Ready

## Acceptance Criteria
- It saves
  - as CSV

## Files to modify
- src/**/*.test.ts

## Do not touch
- src/**/*.ts (the code itself)
"""


@pytest.fixture
def run(tmp_path):
    def invoke(text, *args):
        (tmp_path / "task").write_text(text)
        return CliRunner().invoke(task_files.inspect, [str(tmp_path / "task"), *args], catch_exceptions=False).stdout

    return invoke


def test_json(run):
    (task,) = json.loads(run(STORY, "--json"))["tasks"]
    assert (task["format"], task["id"], task["status"], task["checks"]) == ("aiox-story", "1.2", "Ready", [])
    assert task["criteria"] == [{"id": "AC1", "text": "It saves\n- as CSV"}]
    assert task["warnings"][0].startswith("nothing in src/**/*.test.ts can be changed")


def test_lines_hold_one_value_each(run):
    lines = run(STORY).splitlines()
    assert {"STATUS=Ready", "FORBIDDEN_1=src/**/*.ts", "CRITERIA_1_TEXT=It saves\\n- as CSV"} <= set(lines)
    assert all(re.match(r"[A-Z_0-9]+=", line) for line in lines)


def test_a_list_numbers_its_tasks(run):
    assert "TASKS_2_ID=b\n" in run(json.dumps([{"task_id": name, "instructions": "Go"} for name in "ab"]))


def test_the_layout_for_a_person_keeps_text_as_text(run, monkeypatch):
    monkeypatch.setattr(task_files, "for_a_person", lambda as_json: True)
    shown = run(STORY)
    assert shown.startswith("1.2  [bold]Export\\x1b]0;title\\x07\n") and re.search(r"Criteria +AC1  It saves", shown)


def test_a_missing_file(tmp_path):
    with pytest.raises(InputError, match="cannot read"):
        CliRunner().invoke(task_files.inspect, [str(tmp_path / "none.md")], catch_exceptions=False)
