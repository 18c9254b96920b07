"""What a status, a box or a sentence is taken to mean, and the warnings where that is a guess."""

import pytest

from aiox_delegate.model.task import Accepted, is_for_a_person
from aiox_delegate.tasks import find_story, update_story
from aiox_delegate.tasks.formats import read, write_back

ACCEPTED = Accepted(at="T", run="r", provider="p", attempts=1, files=(), evidence=(), story_status="review")


def text_of(rest="", status="Ready"):
    return f"# Story 2.2: Labels\n\nStatus: {status}\n\n## Acceptance Criteria\n\n1. It prints\n\n{rest}"


def story(rest="", status="Ready"):
    return read(text_of(rest, status).encode(), "s.md")[0]


def kiro(items):
    return read(f"# Implementation Plan\n\n{items}\n- [ ] 9. Last\n  - _Requirements: 1.1_\n".encode(), "tasks.md")[0]


@pytest.mark.parametrize(
    "status, state",
    [
        ("awaiting-operator", "shelved"),
        ("implementation-complete", "finished"),
        ("Backlog — deferred", "shelved"),
        ("Backlog (deferred to v2)", "shelved"),
        ("Backlog — not deferred", "ready"),
        ("Ready (deferred items moved to 2.3)", "ready"),
    ],
)
def test_a_status_with_a_remark(status, state):
    assert (story(status=status).state, story(status=status).warnings) == (state, ())


def test_an_accept_replaces_the_remark_with_the_status():
    written = write_back(text_of(status="Backlog (deferred)").encode(), "s.md", {"2.2": ACCEPTED})
    assert b"Status: review\n" in written


def test_an_unknown_status_is_warned_of():
    assert story(status="Marinating").warnings == ("the status Marinating (line 3) is unknown, and counts as ready",)


@pytest.mark.parametrize(
    "word, state, afterwards",
    [("done", "finished", "done"), ("blocked", "shelved", "review"), ("backlog", "ready", "review")],
)
def test_the_sprints_file_counts_and_done_stays_done(tmp_path, word, state, afterwards):
    path, sprint = tmp_path / "2-2-labels.md", tmp_path / "sprint-status.yaml"
    path.write_text(text_of())
    sprint.write_text(f"development_status:\n  2-2-labels: {word}\n")
    [task] = find_story.read(path)
    update_story.write_state_file(path, task, ACCEPTED)
    assert (task.state, sprint.read_text().split()[-1]) == (state, afterwards)


@pytest.mark.parametrize("mark", "~/")
def test_a_half_ticked_step_is_open(mark):
    assert [step.text for step in story(f"## Tasks\n\n- [{mark}] Print\n- [-] Fax\n").steps] == ["Print"]
    assert kiro(f"- [{mark}] 1. Print").state == "ready"
    assert kiro(f"- [x] 1. Print\n  - [{mark}] 1.1 Fold").state == "ready"
    assert read(f"## Phase 1\n\n- [x] T001 A\n- [{mark}] T002 B\n".encode(), "tasks.md")[0].state == "ready"


def test_a_ticked_item_with_an_open_step_is_warned_of_unless_that_is_optional():
    assert "counts as finished" in kiro("- [x] 1. Print\n  - [ ] 1.1 Fold").warnings[0]
    assert kiro("- [x] 1. Print\n  - [ ]* 1.1 Fold").warnings == ()


def test_what_is_marked_for_a_person():
    assert all(map(is_for_a_person, ["Buy it (human only)", "[HUMAN] Sign", "**Human:** sign", "Pay (manual step)"]))
    assert not any(
        map(is_for_a_person, ["Add a (human-readable) size", "Parse the operator: plus", "Write the manual"])
    )
    assert kiro("- [ ] 1. Buy the printer (human only)").state == "shelved"


@pytest.mark.parametrize(
    "line, depends_on, blocks, warnings",
    [
        ("Story 2.2 depends on Story 2.1", ("2.1",), (), 0),
        ("This story depends on Story 2.1 and Story 1.4", ("2.1", "1.4"), (), 0),
        ("Story 2.3 depends on this story", (), ("2.3",), 0),
        ("Story 2.1 blocks Story 2.2", ("2.1",), (), 0),
        ("Story 2.4 depends on Story 2.3", (), (), 1),
        ("Story 2.1 (it builds on the printer)", ("2.1",), (), 0),
        ("Story 2.1 renders the blocks of a label", ("2.1",), (), 0),
    ],
)
def test_a_sentence_about_order(line, depends_on, blocks, warnings):
    task = story(f"## Dependencies\n\n- {line}\n")
    assert (task.depends_on, task.blocks, len(task.warnings)) == (depends_on, blocks, warnings)


@pytest.mark.parametrize(
    "line, allowed, is_a_guess",
    [
        ("Create/Test: `tests/a.py`", ("tests/a.py",), False),
        ("Create/Test:\n  - `tests/a.py`", ("tests/a.py",), False),
        ("src/test: the fixtures", ("src/test",), False),
        ("Modify: `src/a.py::print_label`", ("src/a.py",), False),
        ("Add: `print_label`", (), True),
        ("`Label.printAll`", (), True),
        ("`label_printer`", ("label_printer",), True),
    ],
)
def test_labels_and_functions_are_no_paths(line, allowed, is_a_guess):
    task = story(f"## Files to modify\n\n- {line}\n")
    assert (task.allowed, bool(task.warnings)) == (allowed, is_a_guess)


def test_a_sentence_beside_the_criteria_is_warned_of_and_reaches_the_executor():
    task = story("It must also refuse\nan empty name.\n\nFurther:\n\n2. It stops\n")
    assert len(task.criteria) == 2 and "empty name" in task.body
    assert [warning.rpartition(": ")[2] for warning in task.warnings] == ["It must also refuse an empty name."]


@pytest.mark.parametrize(
    "item, only_verifies",
    [
        ("Checkpoint - Ensure all tests pass\n  - Ensure all tests pass, ask the user if questions arise.", True),
        ("Final checkpoint", True),
        ("Run all tests", True),
        ("Checkpoint - Ensure all tests pass\n  - Write the README", False),
        ("Checkpoint - Ensure all tests pass and remove the debug flag", False),
        ("Checkpoint - Ensure all tests pass, then update the README\n  - Run the tests", False),
        ("Checkpoint\n  - Verify the totals. Delete the old module", False),
        ("Checkpoint - save the model's weights", False),
        ("Ensure that names are unique", False),
    ],
)
def test_a_task_that_only_verifies(item, only_verifies):
    assert kiro(f"- [ ] 1. {item}").only_verifies == only_verifies


@pytest.mark.parametrize(
    "notes",
    [
        "**New files to create:**\n- `src/a.py`\n\n**Modified files:**\n- `src/b.py`",
        "### Files to modify\n- `src/a.py`\n\n### Test files\n- `src/b.py`",
        "New files:\n- `src/a.py`\n\nFiles to modify:\n- `src/b.py`",
        "### New Files to Create\n- `src/a.py`\n\n### Existing Code to Modify\n- `src/b.py`",
        "### Files to create\n- `src/a.py`\n\n### Modified\n- `src/b.py`\n\n### Existing files\n- `src/c.py`",
    ],
)
def test_a_scope_in_two_lists_is_read_whole(notes):
    assert story(f"## Dev Notes\n\n{notes}\n").allowed == ("src/a.py", "src/b.py")


def test_a_test_that_must_fail_is_one_task_with_its_fix(tmp_path):
    (tmp_path / "bugfix.md").write_text(
        "### Current Behavior (Defect)\n\n1.1 An empty cart crashes\n\n"
        "### Expected Behavior (Correct)\n\n2.1 An empty cart costs 0\n\n"
        "### Unchanged Behavior (Regression Prevention)\n\n3.1 A full cart costs the same\n"
    )
    (tmp_path / "tasks.md").write_text(
        "# Implementation Plan\n\n"
        "- [ ] 1. Write a test of the bug\n  - It MUST FAIL on unfixed code\n  - _Requirements: 1.1_\n"
        "- [ ] 2. Write tests of what stays\n  - _Requirements: 3.1_\n"
        "- [ ] 3. Fix the empty cart\n  - [ ] 3.1 Return 0\n    - _Requirements: 2.1_\n"
        "- [ ] 4. Checkpoint - Ensure all tests pass\n"
    )
    fix, checkpoint = find_story.read(tmp_path / "tasks.md")
    assert (fix.id, fix.title, fix.warnings, checkpoint.id) == ("1", "Fix the empty cart", (), "4")
    assert [each.text.partition(" (")[0] for each in fix.criteria] == [
        "A full cart costs the same",
        "An empty cart costs 0",
    ]
    assert [step.text[:3] for step in fix.steps] == ["2. ", "3. ", "3.1"]


@pytest.mark.parametrize(
    ("line", "count"),
    [
        ("~~It beeps~~", 1),
        ("~~It beeps~~ (dropped)", 1),
        ("~~It beeps~~ - descoped", 1),
        ("<del>It beeps</del>", 1),
        ("~~It beeps~~\n   - twice", 1),
        ("~~It beeps~~ - it blinks", 2),
        ("~~It beeps~~ - deferred to story 2.4", 1),
        ("~~It beeps~~ - descriptions are shown", 2),
        ("~~It beeps~~ - removed items are listed", 2),
        ("_No response_", 1),
        ("~~It beeps~~ It blinks", 2),
    ],
)
def test_a_criterion_that_is_struck_out_or_unanswered_is_none(line, count):
    assert len(story(f"2. {line}\n").criteria) == count


@pytest.mark.parametrize(
    ("scope", "allowed"),
    [
        ("Modify:\n- `src/a.py`\n\nCreate:\n- `src/b.py`\n\nLeave alone:\n- `src/c.py`", ("src/a.py", "src/b.py")),
        ("- **Modify:** `src/a.py`, `src/b.py`", ("src/a.py", "src/b.py")),
        ("- The totals in `src/a.py`", ()),
        ("- Add: a button for refunds", ()),
    ],
)
def test_a_storys_scope_names_files_only_under_a_verb(scope, allowed):
    assert story(f"## Scope\n\n{scope}\n").allowed == allowed
