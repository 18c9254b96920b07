"""GSD's plans, beads' issues, GitHub's issues and ExecPlans."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from aiox_delegate.model.errors import InputError
from aiox_delegate.tasks import find_story, formats
from aiox_delegate.tasks.formats import read
from support.plans import GSD, ISSUE, bead, gsd_plan


def texts(task):
    return [criterion.text for criterion in task.criteria]


def phase(tmp_path, files):
    folder = tmp_path / GSD
    folder.mkdir(parents=True)
    for name, text in files.items():
        (folder / name).write_text(text)
    return folder


def beads(*lines):
    return {task.id: task for task in read("\n".join(lines).encode(), "issues.jsonl")}


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_gsd_plan(line_end):
    [task] = read(gsd_plan("01").replace("\n", line_end).encode(), "02-01-PLAN.md")
    assert (task.format, task.id, task.title, task.state) == ("gsd", "02-01", "Print label 01", "ready")
    assert texts(task) == ["A paid order prints", "No order stops it"]
    assert (task.allowed, task.checks) == (("shop/price.py", "tests/test_label.py"), ("true",))
    assert task.forbidden_prose == ("Do not modify `billing/ledger.py`.",)
    assert "A clerk sees the label" in task.body
    assert "Create the summary" not in task.body and "execute-plan" not in task.body


@pytest.mark.parametrize(
    "verify, checks, is_left",
    [
        ("<automated>a &amp;&amp; b 2>&1 | tail -5</automated>", ["a && b 2>&1"], False),
        ("<automated>`pytest -q`</automated>", ["pytest -q"], False),
        ("<automated>cd /Users/kim/shop && pytest</automated>", ["pytest"], False),
        ("<automated>cd /Users/kim/shop/web && npm test</automated>", ['cd "web" && npm test'], False),
        ("<automated>grep -q x a && echo PASS || echo FAIL</automated>", [], True),
        ("<automated>MISSING: an earlier plan must write the test</automated>", [], True),
        ("npm run build succeeds", ["npm run build"], False),
        ("`npm test` passes\n`grep x a` shows nothing", ["npm test"], True),
    ],
)
def test_a_gsd_check_runs_only_if_it_can_fail_on_this_tree(tmp_path, verify, checks, is_left):
    (tmp_path / "web").mkdir()
    [task] = find_story.read(phase(tmp_path, {"02-01-PLAN.md": gsd_plan("01", verify=verify)}) / "02-01-PLAN.md")
    assert (list(task.checks), bool(task.unrun_checks)) == (checks, is_left)


def test_a_gsd_phase_holds_only_its_plans(tmp_path):
    files = {
        "02-01-PLAN.md": gsd_plan("01"),
        "02-01-SUMMARY.md": "Done.",
        "02-02-PLAN.md": gsd_plan("02", '1, "01-3", the launch'),
        "02-RESEARCH.md": "# Research\n\n## Success criteria\n\n- It is known\n",
    }
    folder = phase(tmp_path, files)
    [first], [second] = find_story.tasks_at([folder]).values()
    assert (first.state, second.state, second.depends_on) == ("finished", "ready", ("02-01", "01-03"))
    assert "the launch, which names no plan" in second.warnings[0]
    assert find_story.file_of(folder, "02-02").name == "02-02-PLAN.md"
    with pytest.raises(InputError, match="holds 2 tasks"):
        find_story.file_of(folder, None)


def test_a_tag_that_is_never_closed_is_named_by_its_line():
    with pytest.raises(InputError, match=r"line 33: <success_criteria> is never closed"):
        read(gsd_plan("01").replace("</success_criteria>", "").encode(), "02-01-PLAN.md")


@given(st.lists(st.sampled_from(gsd_plan("01", "02").splitlines()), max_size=30))
def test_any_mixture_of_a_gsd_plans_lines_is_read_or_refused(lines):
    try:
        [task] = read("\n".join(["<tasks>", *lines]).encode(), "02-01-PLAN.md")
    except InputError as error:
        assert "line" in error.message
    else:
        assert task.format == "gsd" and all(task.allowed + task.checks)


def test_beads():
    memory = json.dumps({"_type": "memory", "key": "a"})
    described = bead("d", acceptance_criteria=None, description="Why.\n\nAcceptance criteria:\n- It folds")
    found = beads(bead("a", links=[("blocks", "b"), ("related", "d")]), memory, bead("b", "closed"), "", described)
    assert (texts(found["a"]), found["a"].depends_on) == (["It prints", "It stops"], ("b",))
    assert (found["b"].state, texts(found["d"]), found["a"].close_command) == ("finished", ["It folds"], "bd close a")


def test_an_epic_stands_for_its_children():
    epic = bead("e", links=[("blocks", "first")], issue_type="epic")
    found = beads(bead("first"), epic, bead("child", links=[("parent-child", "e")]), bead("z", links=[("blocks", "e")]))
    assert (found["e"].state, found["child"].depends_on, found["z"].depends_on) == ("shelved", ("first",), ("child",))


@pytest.mark.parametrize("line", ["<<<<<<< HEAD", '{"id": "b"}', '{"id": "b", "title": 4}', bead("a"), "[" * 9999])
def test_a_bad_line_of_beads_is_named(line):
    with pytest.raises(InputError, match="line 2") as raised:
        beads(bead("a"), line)
    assert "bd export" in raised.value.hint


def test_other_json_lines_are_not_told_to_correct_their_json():
    with pytest.raises(formats.UnknownFormatError):
        read(b'{"a": 1}\n{"a": 2}\n', "log.txt")


def test_a_github_issue():
    listed = [ISSUE | {"url": "https://github.com/kim/shop/issues/41"}, ISSUE | {"number": 42, "state": "CLOSED"}]
    first, second = read(json.dumps(listed).encode(), "issues.json")
    assert (first.id, first.title, texts(first), second.state) == ("41", "Labels", ["It prints"], "finished")
    assert first.close_command == "gh issue close 41 --repo kim/shop"


def test_an_issue_needs_only_its_body():
    assert texts(read(json.dumps({"body": ISSUE["body"]}).encode(), "issue.json")[0]) == ["It prints"]
    with pytest.raises(InputError, match="line 1: task 41: the field body is missing"):
        read(b'{"number": 41, "title": "Labels"}', "issue.json")


def test_an_exec_plan():
    [task] = read(b"# Labels\n\n## Validation and Acceptance\n\nA paid order prints.\n\n## Artifacts\n", "plan.md")
    assert texts(task) == ["A paid order prints."]
