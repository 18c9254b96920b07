import pytest
from msgspec.structs import replace

from aiox_delegate.model.task import Accepted, Blocked, Resumed, TouchedFile
from aiox_delegate.tasks.formats import read, write_back

HEAD = "# TASK: Export\n\n## Goal\nSave the list.\n\n"
REST = "## Scope\n### Allowed\n- src/**\n\n## Definition of Done\n- [ ] It saves\n"
FILES = (TouchedFile("src/a.py", "added"),)
BLOCKED = Blocked(at="T2", started_at="T1", attempts=2, reason="Which format?", files=FILES, resume_command="go on")
ACCEPTED = Accepted(at="T4", run="r1", provider="codex", attempts=3, files=FILES, evidence=())
SECTION = """## Status: BLOCKED

### Execution Log
- **Started:** T1
- **Iterations:** 2
- **Blocked at:** T2

### Blocking Issue
```
Which format?
```

### Files Modified
- `src/a.py`

---
@developer: Review and provide guidance, then run `go on`

"""


def told(text, *news):
    for item in news:
        text = write_back(text.encode(), "t.md", {None: item}).decode()
    return text


def task(text):
    return read(text.encode(), "t.md")[0]


def test_reading():
    found = task(HEAD + REST + "## Notes\n- Depends on: Task #003 (tokens first)\n- Blocks: tasks 007-008\n")
    assert (found.format, found.id, found.title, found.status) == ("aidf-task", None, "Export", None)
    assert (found.depends_on, found.blocks) == (("003",), ("007", "008"))


@pytest.mark.parametrize(
    "status", ["", "## Status: 📋 Planned\n\n", "## Status: ❌ FAILED\n\n### Error\n```\nx\n```\n\n"]
)
def test_the_blocked_section_follows_the_goal_or_replaces_the_status(status):
    blocked = told(HEAD + status + REST, BLOCKED)
    assert blocked == HEAD + SECTION + REST and task(blocked).state == "blocked"


def test_resume_and_complete():
    resumed = told(HEAD + SECTION + REST, Resumed(at="T3"))
    assert "History\n- **Resumed at:** T3\n- **Previous attempt:** Iteration 2, blocked at T2\n\n---\n" in resumed
    done = told(resumed, ACCEPTED)
    assert done.startswith(HEAD + "## Execution History\n\n### Original Block\n- **Started:** T1\n")
    for part in (
        "issue:** Which format?",
        "in this attempt:** 1",
        "Total iterations:** 3",
        "---\n\n## Status: COMPLETED\n",
    ):
        assert part in done
    assert "BLOCKED" not in done and "@developer" not in done and done.endswith(REST.replace("[ ]", "[x]"))


def test_a_second_block_keeps_the_history():
    again = told(HEAD + REST, BLOCKED, Resumed(at="T3"), replace(BLOCKED, at="T5", reason="And the name?"))
    assert again.count("## Status") == 1 and "Which format?" not in again
    assert "blocked at T2\n- **Blocked at:** T5\n- **Status:** blocked\n" in again
    assert told(again, Resumed(at="T6")).count("Resumed at") == 2


@pytest.mark.parametrize("after", ["BLOCKED\n", "format?\n```\n", "`src/a.py`\n", "`go on`\n"])
def test_guidance_reaches_the_executor_and_is_never_lost(after):
    guided = (HEAD + SECTION + REST).replace(after, f"{after}\nUse CSV.\n")
    body = task(guided).body
    assert "Use CSV." in body and "Which format?" in body and "@developer" not in body and "T1" not in body
    assert "\nUse CSV.\n" in told(guided, Resumed(at="T3"), BLOCKED, Resumed(at="T5"), ACCEPTED)


def test_plain_completion_and_a_later_run():
    later = replace(ACCEPTED, run="r2", files=(TouchedFile("src/b.py", "added"),))
    done = told(HEAD + REST + "\n## Status: Ready\n\nAsked for by sales.\n", ACCEPTED, later)
    assert "## Status: ✅ COMPLETED\n\nAsked for by sales.\n" in done and "Execution History" not in done
    assert (
        "- `src/a.py`\n- `src/b.py`\n" in done and done.count("- Run `r") == 2 and done.count("### Execution Log") == 1
    )


def test_only_a_blocked_task_is_resumed():
    assert told(HEAD + REST, Resumed(at="T3")) == HEAD + REST
