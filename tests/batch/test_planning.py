"""What a batch makes of files and folders, before anything starts."""

import json

import pytest

from support.batches import batch, listed, statuses, task


def aidf(name, notes="", status=""):
    return (
        f"# TASK: Part {name}\n\n## Goal\nBuild part {name}.\n\n{status}## Scope\n\n### Allowed\n- shop/{name}.py\n\n"
        f"## Definition of Done\n- [ ] It is there\n\n## Notes\n{notes}\n"
    )


def story(number, notes="", status="Ready"):
    return (
        f"# Story {number}: Part {number}\n\n**Status:** {status}\n{notes}\n\n"
        f"## Acceptance Criteria\n\n- [ ] AC1: Build part {number}.\n"
    )


def test_folder_of_aidf_tasks(project):
    files = {
        "completed/001-base.md": aidf("base"),
        "pending/002-cart.md": aidf("cart", "- Depends on: Task #001\n- Blocks: Task #004"),
        "pending/003-tax.md": aidf("duty", "- Depends on: 002-cart.md"),
        "pending/004-pay.md": aidf("pay", "- Depends on: the provider's sandbox being up"),
        "README.md": "Our tasks.\n",
        "pending/notes.md": "Loose notes.\n",
        "completed/notes.md": "",
        "pending/settings.json": "{}",
    }
    project.commit({f".ai/tasks/{name}": text for name, text in files.items()})
    for name in ("cart", "duty", "pay"):
        task(project, name)
    for source in (".ai/tasks", ".ai/tasks/pending"):
        assert batch(project, "--dry-run", source=source).json["waves"] == [["002-cart"], ["003-tax", "004-pay"]]
    assert project.dirt == "" and not (project.root / ".git/aiox").exists()
    assert batch(project, "--foreground", source=".ai/tasks").code == project.accept("last").code == 0
    assert "COMPLETED" in project.read(".ai/tasks/pending/004-pay.md") and len(project.calls) == 3


def test_folder_of_stories(project):
    project.commit(
        {
            "epic/1-1-start.md": story("1.1", status="Done"),
            "epic/1-2-cart.md": story("1.2", "**Depends on:** Story 1.1\n**Blocks:** 1.10"),
            "epic/1-10-pay.md": story("1.10"),
        }
    )
    project.script("echo $$ >> shop/price.py")
    assert batch(project, source="epic").code == 5 and not project.calls
    assert batch(project, "--allow", "shop", "--dry-run", source="epic").json["waves"] == [["1.2"], ["1.10"]]
    ended = batch(project, "--allow", "shop", "--foreground", source="epic")
    assert statuses(ended) == {"1.1": "skipped", "1.2": "integrated", "1.10": "integrated"}
    assert project.accept("last", "--commit").code == 0 and project.dirt == ""
    assert "Ready for Review" in project.read("epic/1-10-pay.md")


@pytest.mark.parametrize(
    ("note", "code", "said"),
    [
        ("Task #001", 0, ""),
        ("Story 7.1", 0, ""),
        ("OAuth2", 0, "names no task"),
        ("Task #002", 2, "002-open.md"),
        ("Task #009", 2, "009"),
    ],
)
def test_dependency_outside_the_batch(project, note, code, said):
    project.commit(
        {
            "work/001-done.md": aidf("done", status="## Status: COMPLETED\n\n"),
            "work/002-open.md": aidf("open"),
            "work/003-next.md": aidf("next", f"- Depends on: {note}"),
            "docs/stories/7.1.story.md": story("7.1", status="Done"),
        }
    )
    result = batch(project, "--dry-run", source="work/003-next.md")
    assert result.code == code and said in result.err, result


@pytest.mark.parametrize(
    ("fields", "code"),
    [
        ({"task_id": "web-1"}, 2),
        ({"depends_on": ["b"]}, 2),
        ({"depends_on": ["web"]}, 2),
        ({"tool": "nonesuch"}, 2),
        ({"working_directory": "nowhere"}, 2),
        ({"tool": "absent"}, 3),
        ({"affects_files": []}, 5),
        ({"acceptance_criteria": []}, 5),
    ],
    ids=str,
)
def test_one_bad_task_refuses_the_batch(project, fields, code):
    project.configure("providers: {absent: {command: [no-such-program]}}\n")
    listed(project, task(project, "web-1"), task(project, "b", **fields))
    assert batch(project, "--sandbox", "danger-full-access").code == code
    assert not project.calls and project.delegate("list", "--json").json["runs"] == []


def test_dry_run_shows_locks_and_plans_a_thousand_tasks(project):
    first = task(project, "a", affects_files=["shop/**"])
    rest = [first | {"task_id": f"t{n}", "affects_files": [f"lib/{n}.py"], "depends_on": ["a"]} for n in range(998)]
    project.commit({"tasks.json": json.dumps([first, task(project, "b"), *rest])})
    planned = batch(project, "--dry-run").json
    assert [len(wave) for wave in planned["waves"]] == [2, 998]
    assert planned["locks"] == [{"path": "shop/**", "tasks": ["a", "b"]}]
