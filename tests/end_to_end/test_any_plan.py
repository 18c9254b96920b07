"""Tasks with no criteria, tasks that change nothing, and what trackers and task files are told."""

import json
import sys

import pytest

import aiox_delegate
from support.plans import GSD, ISSUE, bead, gsd_plan
from support.project import EDIT, STORY

DEFAULT = "scope:\n  default: [shop/**, tests/**]\n"
WISH = "A paid order prints a label."
IDEA = f"# Labels\n\nClerks keep asking. {WISH}\n"
ANSWER = json.dumps({"criteria": [WISH, "It folds the label."], "allow": ["shop/price.py"]})
CHECKPOINT = "# Implementation Plan\n\n- [ ] 1. Checkpoint - Ensure all tests pass\n  - _Requirements: none_\n"
TASK = ".ai/tasks/001-labels.md"
AIDF = "# TASK: Labels\n\n## Goal\n\nPrint them.\n\n## Definition of Done\n\n- [ ] It prints\n"
FOUNDRY = '[{"task_id": "a", "instructions": "Do it.", "acceptance_criteria": ["It works"]}]\n'


@pytest.fixture(autouse=True)
def default_scope(project):
    project.configure(DEFAULT)


def run_of(project, *arguments):
    return project.delegate("codex", *arguments, "--foreground")["RUN_DIR"]


def status_of(review, item):
    return next(each["status"] for each in review.json["checklist"] if each["id"] == item)


def criteria_of(review):
    return [criterion["text"] for criterion in review.json["criteria"]]


@pytest.mark.parametrize("name, text", [("灯.md", IDEA), ("export.json", json.dumps({"fields": {"text": IDEA}}))])
def test_one_pass_quotes_the_criteria_and_narrows_the_scope(project, name, text):
    project.commit({name: text})
    assert "--plan-criteria" in project.delegate("codex", "-s", name, "--dry-run").err
    project.script("true", EDIT, "true", say=ANSWER)
    first = run_of(project, "-s", name, "--plan-criteria", "--plan-scope")
    run = project.delegate("iterate", first, "--foreground")["RUN_DIR"]
    review = project.review(run)
    assert criteria_of(review) == [WISH] and f"quoted from {name}" in review.json["notes"][0]
    assert ["read-only" in " ".join(call.argv) for call in project.calls] == [True, False, False]
    assert f"AC1: {WISH}" in project.calls[1].prompt and "only these may change" in project.calls[1].prompt
    assert project.accept(run).code == 0


def test_with_no_quotation_no_work_starts_until_a_criterion_is_given(project):
    project.commit({"idea.md": IDEA})
    project.script("true", EDIT, say=json.dumps({"criteria": ["It folds the label."]}))
    ended = project.delegate("codex", "-s", "idea.md", "--plan-criteria", "--foreground")
    assert (ended.code, ended["STATUS"], len(project.calls)) == (1, "blocked", 1)
    assert project.delegate("iterate", ended["RUN_DIR"], "--criterion", "It prints", "--foreground").code == 0


def test_the_python_api_plans_a_folder_of_notes(project):
    project.commit({"ideas/labels.md": IDEA})
    options = aiox_delegate.Options(workdir=project.root, plan_criteria=True)
    assert aiox_delegate.plan_batch([project.root / "ideas"], options).waves == [["labels"]]


def test_a_batch_quotes_only_for_tasks_without_criteria_and_only_once(project):
    lines = [bead("a", acceptance_criteria=None, description=WISH), bead("b", links=[("blocks", "a")])]
    project.commit({".beads/issues.jsonl": "\n".join(lines)})
    project.script("true", EDIT, say=ANSWER, marker="Do a")
    project.script("echo x >> shop/tax.py", marker="Do b")
    for _ in range(2):
        run = project.delegate("batch", ".beads", "--plan-criteria", "--foreground")["RUN_DIR"]
    assert (criteria_of(project.review(run)), len(project.calls)) == ([WISH, "It prints", "It stops"], 3)
    assert "bd close a; bd close b" in project.accept(run).out
    assert project.read(".beads/issues.jsonl") == "\n".join(lines)


def test_an_accepted_issue_names_the_command_that_closes_it(project):
    project.commit({"issue.json": json.dumps(ISSUE)})
    assert "gh issue close 41" in project.accept(run_of(project, "-s", "issue.json")).out


def test_an_accepted_gsd_plan_gets_its_summary_and_is_not_run_again(project):
    look = '<task type="checkpoint:human-verify">\n  <what-built>The label</what-built>\n</task>'
    project.commit({f"{GSD}/02-01-PLAN.md": gsd_plan("01", more=look), f"{GSD}/02-02-PLAN.md": gsd_plan("02", "01")})
    assert project.accept(run_of(project, "-s", GSD, "--story-id", "02-01"), "--commit").code == 0
    assert "Left unticked (it is marked for a person): The label" in project.read(f"{GSD}/02-01-SUMMARY.md")
    assert not project.dirt
    project.commit({".planning/phases/03-stamps/03-01-PLAN.md": gsd_plan("01")})
    assert project.delegate("batch", ".planning", "--dry-run", "--json").json["waves"] == [["02-02"], ["03-01"]]


@pytest.mark.parametrize("check, calls", [("true", 0), ("test -e shop/mended", 1)])
@pytest.mark.parametrize("command", [("codex", "-s"), ("batch",)])
def test_a_checkpoint_calls_an_executor_only_if_a_check_fails(project, command, check, calls):
    project.commit({"plan/tasks.md": CHECKPOINT})
    project.script("touch shop/mended")
    run = project.delegate(*command, "plan", "--check", check, "--foreground")["RUN_DIR"]
    assert (project.accept(run, "--commit").code, len(project.calls)) == (0, calls)
    assert "[x] 1." in project.read("plan/tasks.md")


@pytest.mark.parametrize("said, status", [("No change needed: it prints already.", "open"), ("Done.", "fail")])
def test_an_executor_may_say_why_nothing_changed(project, said, status):
    project.script("true", say=said)
    run = run_of(project, "-s", STORY)
    assert status_of(project.review(run), "execution") == status
    assert (project.accept(run, "--commit").code == 0) == (status == "open")


def test_steps_for_a_person_and_commands_that_only_begin_alike(project):
    steps = "- [ ] Buy paper (human only)\n  - [ ] Pay\n- [ ] Try `npm run test`\n- [ ] Try `npm run test:e2e`\n"
    project.commit({"s.md": f"# Story 1.3: Labels\n\n## Acceptance Criteria\n\n1. It prints\n\n## Tasks\n\n{steps}"})
    project.script(EDIT, say="Not done: `npm run test:e2e`")
    assert project.accept(run_of(project, "-s", "s.md")).code == 0
    assert [line for line in project.read("s.md").splitlines() if "[x]" in line] == ["- [x] Try `npm run test`"]


@pytest.mark.parametrize("check, status", [(f"{sys.executable} -m pytest -q", "pass"), ("true", "open")])
def test_items_settle_the_criteria_that_they_show(project, check, status):
    wanted = ["All changes within scope", "All existing tests pass", "All existing tests pass on Windows"]
    options = [word for text in wanted for word in ("--criterion", text)]
    review = project.review(run_of(project, "-t", "a", "-p", "Do it.", "--check", check, *options))
    assert [criterion["status"] for criterion in review.json["criteria"]] == ["pass", status, "open"]


def test_an_aidf_task_is_blocked_by_a_crash_and_held_to_its_test_cases(project):
    project.commit({TASK: AIDF + "\n## Requirements\n\n### Required Test Cases\n- [ ] An empty order\n"})
    project.script("exit 3", EDIT)
    run_of(project, "-s", TASK)
    assert "## Status: BLOCKED" in project.read(TASK)
    run = project.delegate("resume", TASK, "--foreground")["RUN_DIR"]
    assert project.read(TASK).count("Resumed at") == 1
    assert status_of(project.review(run), "test-cases") == "open"
    assert project.accept(run).code == 0 and "- [x] An empty order" in project.read(TASK)


@pytest.mark.parametrize("where", [(), ("--worktree",)])
def test_a_foundry_task_is_in_progress_until_it_is_decided(project, where):
    project.commit({"tasks.json": FOUNDRY})
    run = run_of(project, "-s", "tasks.json", *where)
    assert json.loads(project.read("tasks.json"))[0]["status"] == "in_progress"
    assert project.review(run).json["verdict"] == "needs-review"
    assert (project.review(run, "--reject").code, project.read("tasks.json")) == (0, FOUNDRY)


def test_a_batch_gives_an_input_to_the_tasks_that_declare_it(project):
    declared = "```yaml\ntask: label()\ninputs:\n  - name: size\n    required: true\n```\n"
    project.commit({"t.md": f"# Label\n\n## Task Definition\n\n{declared}\n## Acceptance Criteria\n\n- It prints\n"})
    codes = [
        project.delegate("batch", "t.md", STORY, "--dry-run", *inputs).code
        for inputs in ((), ("--input", "size=A6"), ("--input", "size=A6", "--input", "ink=red"))
    ]
    assert codes == [2, 0, 2]


def test_the_candidates_of_a_best_of_share_one_pass(project):
    project.script("true", EDIT, say=ANSWER)
    task = ("-t", "job", "-p", f"Do it. {WISH}.", "--allow", "shop", "--plan-criteria")
    project.delegate("codex", *task, "--best-of", "2", "--foreground")
    candidates = project.delegate("status", "last", "--json").json["candidates"]
    assert [criteria_of(project.review(each["run_dir"])) for each in candidates] == [[WISH], [WISH]]
    assert len(project.calls) == 3
