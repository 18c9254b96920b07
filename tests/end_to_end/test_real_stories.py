"""Stories and plans launch as they were written, and accept writes back only what is true."""

import json

import pytest

from support.plans import KIRO, SPEC_KIT, TASK_MASTER
from support.project import EDIT, STORY, STORY_TEXT, TASK

DEFAULT = "scope:\n  default: [shop/**, tests/**]\n  always: [CHANGELOG.md]\n"
BMAD = """\
# Story 1.3: Weights

Status: ready-for-dev

## Acceptance Criteria

- [ ] Parcels are weighed
- [ ] `false` passes

## Tasks / Subtasks

- [ ] Weigh them
  - [ ] Add the weight to `shop/price.py`
  - [ ] Describe it in `docs/weights.md`
- [ ] Run `true`
- [ ] Run `uv run ty check` with zero errors
- [ ] Test it on the scales manually
"""
PLAIN = BMAD.replace("- [ ] `false` passes\n", "")


def foundry(name, **more):
    return {"task_id": name, "instructions": f"Do {name}.", "acceptance_criteria": ["It works"], **more}


def dry_run(project, *arguments):
    return project.delegate("codex", *arguments, "--dry-run", "--json")


def ticked(text):
    return [line.partition("] ")[2] for line in text.splitlines() if "[x]" in line]


def test_init_gives_a_scope_to_a_story_that_names_no_path(project):
    project.commit({"CHANGELOG.md": "", ".github/ci.js": ""})
    assert project.delegate("init")["STATUS"] == "extended"
    assert project.delegate("init")["STATUS"] == "unchanged"
    project.script(f"{EDIT}; echo x >> CHANGELOG.md; echo x >> .github/ci.js")
    review = project.review(project.delegate("-s", STORY, "--foreground")["RUN_DIR"])
    assert [each["path"] for each in review.json["findings"] if each["item"] == "scope"] == [".github/ci.js"]


def test_the_refusal_repeats_the_callers_options_and_offers_nothing_forbidden(project):
    project.commit({"s.md": PLAIN + "- [ ] Do not modify `billing/ledger.py` or `.git/`.\n"})
    refused = project.delegate("codex", "-s", "s.md", "--force", "--dry-run")
    command = "aiox-delegate codex -s s.md --force --dry-run --allow shop/price.py --allow docs/weights.md\n"
    assert (refused.code, refused.err.rpartition("run: ")[2]) == (5, command)


@pytest.mark.parametrize(
    ("scope", "warning"),
    [(("--allow", "../billing/**"), "may be unable to write ../billing/**"), ((), "holds only what lies in shop/")],
)
def test_a_launch_from_a_subfolder_says_what_is_out_of_reach(project, scope, warning):
    project.configure("scope: {default: [shop/**, billing/**]}\n")
    task = ("codex", "-t", "job", "-p", "Do it", "--criterion", "It works", "--dry-run", *scope)
    assert warning in project.delegate(*task, cwd=project.root / "shop").err
    assert "pass -d" not in project.delegate(*task[:8]).err


def test_a_scope_under_a_missing_folder_gets_a_warning(project):
    project.commit({"web/app/page.js": ""})
    [warning] = dry_run(project, "-s", STORY, "--allow", "app/**", "--allow", "shop/new/**").json["warnings"]
    assert "app/, which does not exist" in warning and "-d web" in warning


def test_a_narrowed_scope_holds_for_later_attempts(project):
    project.configure(DEFAULT)
    answer = json.dumps({"allow": ["shop/price.py", "billing/**"], "reason": "It is there."})
    project.script("true", f"{EDIT}; echo x >> shop/tax.py; echo x >> billing/ledger.py", "true", say=answer)
    run = project.delegate("-s", STORY, "--plan-scope", "--foreground")["RUN_DIR"]
    project.write({STORY: STORY_TEXT.replace("in cents", "in pence")})
    review = project.review(project.delegate("iterate", run, "--foreground")["RUN_DIR"])
    outside = {each["path"] for each in review.json["findings"] if each["item"] == "scope"}
    assert outside == {"shop/tax.py", "billing/ledger.py"}
    assert ["read-only" in " ".join(call.argv) for call in project.calls] == [True, False, False]
    assert "only these may change:\n\n- shop/price.py" in project.calls[1].prompt


def test_planned_scopes_let_a_batch_run_side_by_side(project):
    project.configure(DEFAULT)
    project.commit({"tasks.json": json.dumps([foundry("price"), foundry("tax")])})
    for name, other in (("price", "tax"), ("tax", "price")):
        meet = f'touch "$STAGE/{name}"; until [ -e "$STAGE/{other}" ]; do sleep 0.05; done; echo x >> shop/{name}.py'
        project.script("true", meet, marker=f"Do {name}.", say=json.dumps({"allow": [f"shop/{name}.py"]}))
    ended = project.delegate("batch", "tasks.json", "--plan-scope", "--timeout", "60", "--foreground", "--json")
    assert [task["status"] for task in ended.json["tasks"]] == ["integrated", "integrated"]


def test_a_plan_runs_in_order_and_is_ticked_on_accept(project):
    project.configure(DEFAULT)
    project.commit(SPEC_KIT)
    assert project.delegate("batch", "specs/004-labels", "--dry-run", "--json").json["waves"] == [["2"], ["3"]]
    run = project.delegate("batch", "specs/004-labels", "--foreground")["RUN_DIR"]
    assert "Use thermal paper." in project.calls[0].prompt
    assert project.accept(run).code == 0
    name = "specs/004-labels/tasks.md"
    assert project.read(name) == SPEC_KIT[name].replace("[ ] T", "[x] T")


def test_several_plans_in_one_batch_and_shelved_tasks(project):
    project.configure(DEFAULT)
    project.commit(KIRO | TASK_MASTER)
    waves = project.delegate("batch", ".kiro", ".taskmaster", "--dry-run", "--json").json["waves"]
    assert waves == [["labels.1", "tasks.1"], ["labels.3"]]
    assert dry_run(project, "-s", ".taskmaster", "--story-id", "2").code == 5
    assert "before this one: 1" in dry_run(project, "-s", ".kiro/specs/labels", "--story-id", "3").err


@pytest.mark.parametrize(
    ("attest", "done"),
    [
        ("AC1,tests,traceability", ["Add the weight", "Run `true`"]),
        ("all", ["Weigh them", "Add the weight", "Describe it", "Run `true`", "Test it on"]),
    ],
)
def test_accept_ticks_only_the_steps_that_were_settled(project, attest, done):
    project.commit({"s.md": PLAIN})
    project.script(EDIT, say="NOT DONE: ty check is not installed.")
    run = project.delegate("-s", "s.md", "--allow", "shop", "--check", "true", "--foreground")["RUN_DIR"]
    assert "the executor says that it is not done" in project.call("aiox-review", run).out
    assert project.review(run, "--accept", "--attest", attest).code == 0
    story = project.read("s.md")
    assert [text[: len(start)] for text, start in zip(ticked(story)[1:], done, strict=True)] == done
    assert "Attested by the caller: AC1, tests, traceability" in story
    assert "Proven by the review: execution, scope, story-state, repository, checks" in story


def test_bmad_gets_its_own_status_and_no_tick_for_a_waived_criterion(project):
    sprint = "# Ours\ndevelopment_status:\n  1-3-weights: ready-for-dev  # next\n  1-30-other: backlog\n"
    project.commit({"work/1-3-weights.md": BMAD, "work/sprint-status.yaml": sprint})
    run = project.delegate("-s", "work/1-3-weights.md", "--allow", "shop", "--check", "false", "--foreground")
    accepted = project.accept(run["RUN_DIR"], "--waive", "AC2", "--waive", "checks", "--reason", "known", "--commit")
    story = project.read("work/1-3-weights.md")
    assert (accepted.code, project.dirt) == (0, "")
    assert "Status: review\n" in story and "- [x] Parcels are weighed\n- [ ] `false` passes" in story
    assert project.read("work/sprint-status.yaml") == sprint.replace("ready-for-dev", "review")


def test_backlog_md_gets_one_of_its_columns(project):
    task = "---\nid: task-4\nstatus: To Do\n---\n\n## Acceptance Criteria\n- [ ] #1 It weighs\n"
    project.commit({"backlog/config.yml": "statuses: [To Do, Doing, Shipped]\n", "backlog/tasks/task-4 - W.md": task})
    run = project.delegate("--story-id", "task-4", "--allow", "shop", "--foreground")["RUN_DIR"]
    assert project.accept(run).code == 0
    after = project.read("backlog/tasks/task-4 - W.md")
    assert after.startswith(task.replace("To Do", "Shipped").replace("[ ]", "[x]")) and "Change Log" not in after


def test_a_story_that_the_prompt_cites_is_guarded(project):
    project.script(f"{EDIT}; echo Done >> {STORY}")
    run = project.delegate("-p", f"**Story path:** `{STORY}`", "--allow", "**", "--foreground")["RUN_DIR"]
    assert project.review(run).items["story-state"] == "fail"
    assert project.delegate("-t", "x", "-p", "Story path: gone.md").code == 2


def test_dependencies_count_outside_a_batch(project):
    project.commit({"t.json": json.dumps([foundry("a"), foundry("b", depends_on=["a", "elsewhere"])])})
    second = ("-s", "t.json", "--story-id", "b", "--allow", "shop")
    assert dry_run(project, *second).code == 5
    forced = dry_run(project, *second, "--force").json["warnings"]
    assert "unfinished work: a" in forced[0] and "elsewhere" in forced[1]


def test_starting_a_task_twice_gets_a_warning_and_two_stories_an_error(project):
    project.run(EDIT, "--worktree")
    assert "started already" in dry_run(project, *TASK).err
    assert dry_run(project, *TASK, "-s", "other.md").code == 2


def test_an_aiox_task_is_held_to_its_method_checklists_and_outputs(project):
    task = (
        "# Task: Report\n\n## Task Definition\n```yaml\ntask: report()\ninputs:\n  - campo: name\noutputs:\n"
        "  - campo: report\n    destino: shop/{name}.txt\n    persistido: true\n"
        "checklists:\n  - tidy-checklist.md\n```\n"
        "## Quality Gate: Last\n### Criteria\n- [ ] It adds up\n### Validation Method\n`test -d shop`\n"
    )
    project.commit({"report.md": task, ".aiox-core/product/checklists/tidy-checklist.md": "- [ ] No dead code\n"})
    run = project.delegate("-s", "report.md", "--input", "name=q1", "--allow", "shop", "--foreground")["RUN_DIR"]
    items = project.review(run).items
    assert [items[name] for name in ("checks", "outputs", "checklist-tidy")] == ["pass", "fail", "open"]
    assert "No dead code" in project.calls[0].prompt


def test_the_prompt_has_the_role_file_and_each_criterion_once(project):
    task = "# TASK\n## Goal\nWeigh.\n## Suggested Roles\n- Tester\n"
    task += "## Allowed\n- shop/\n## Definition of Done\n- [ ] Heavy\n"
    project.commit({"t.md": task, ".ai/roles/tester.md": "Test the edges.", ".ai/roles/developer.md": "Build."})
    prompt = dry_run(project, "-s", "t.md").json["prompt_text"]
    assert (prompt.count("Heavy"), "Test the edges." in prompt, "Build." in prompt) == (1, True, False)
