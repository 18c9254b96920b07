"""Any file is read or refused. Writing news into it keeps its contract, and writing it again changes nothing."""

from aiox_delegate.model.errors import InputError
from aiox_delegate.model.task import Accepted, Blocked, Resumed, TouchedFile
from aiox_delegate.tasks.formats import read, write_back
from aiox_delegate.tasks.quality import anti_patterns

STARTS = [
    "",
    "# Story 1.2: Export\n",
    "# Story 1.2: Export\n## Acceptance Criteria\n- [ ] It saves\n",
    "# TASK: Export\n## Goal\nSave.\n## Scope\n### Allowed\n- src/**\n## Definition of Done\n- [ ] It saves\n",
    "# Export\n## Task Definition\n```yaml\ntask: export()\ninputs:\n",
    '[{"task_id": "a", "instructions": "b"',
]
# What a byte over 127 stands for, so that mutations move whole words.
PIECES = [
    *(f"\n{mark} {title}\n" for mark in ("##", "###") for title in (
        "Status", "Acceptance Criteria", "Definition of Done", "Tasks", "Allowed", "Forbidden", "Checks", "File List",
        "Change Log", "Dev Agent Record", "QA Results", "Dependencies", "Created", "AC1", "Execution Log",
    )),
    "\n", "\n\n", "\r\n", "\n- ", "\n- [ ] ", "\n  - ", "\n1. ", "\n```\n", "\n```md\n", "\n---\n", "\n===\n", "<!--",
    "-->", "\n| File | Action |\n|--|--|\n", "| ", "**", "`", "Status: ", "Allowed: ", "Checks: ", "Do not touch: ",
    "Ready", "Done", "BLOCKED", "Given ", "Scenario: ", "src/a.py", "except ", " (read-only)", "npm test", "é", "✅",
    "\xa0", "\u2028", ', "status": ', '"pending"', "}]",
]  # fmt: skip
FILES = (TouchedFile("src/a.py", "modified"), TouchedFile("src/b.py", "added"))
NEWS = (
    Blocked(at="T2", started_at="T1", attempts=1, reason="Why?", files=FILES, resume_command="resume"),
    Resumed(at="T3"),
    Accepted(at="T4", run="r", provider="codex", attempts=2, files=FILES, evidence=("passed",)),
)


def spelled(data, pieces):
    return "".join(chr(byte) if byte < 128 else pieces[byte % len(pieces)] for byte in data)


def contract(task):
    return task.format, task.criteria, task.allowed, task.forbidden, task.forbidden_prose, task.non_goals, task.checks


def check(data):
    file = (STARTS[sum(data[:1]) % len(STARTS)] + spelled(data[1:], PIECES)).encode()
    try:
        task = read(file, "task")[0]
    except InputError:
        return
    anti_patterns(task)
    for news in NEWS:
        written = write_back(file, "task", {task.id: news})
        if task.criteria:  # Without any it is never delegated.
            assert contract(read(written, "task")[0]) == contract(task), (file, written)
            assert write_back(written, "task", {task.id: news}) == written, (file, written)
        file = written
