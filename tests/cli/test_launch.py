"""Starting a run: the interface, the pre-conditions and the prompt."""

import json
import re
import shlex
from pathlib import Path

import pytest

from support.project import EDIT, STORY, STORY_TEXT, TASK

PROMPT = "Price it.\n\n## Acceptance Criteria\n- It is priced\n\n## Allowed files\n- shop/**\n"


def nothing_happened(project):
    return not project.calls and not (project.root / ".aiox/external-runs").exists() and not project.dirt


def test_a_launch_prints_seven_facts_in_order_and_writes_their_files(project):
    started = project.delegate("-t", " Fix: ação #1 ", "codex", "-p", PROMPT, "-m", "m1")
    keys = [line.partition("=")[0] for line in started.out.splitlines()]
    assert keys[:7] == ["STATUS", "RUN_DIR", "PID", "LOG", "OUTPUT", "PROMPT", "COMMAND"] and len(set(keys)) == len(
        keys
    )
    run = Path(started["RUN_DIR"])
    assert re.fullmatch(r"\d{8}-\d{6}-Fix-a-o-1", run.name) and run.parent == project.root / ".aiox/external-runs"
    metadata = json.loads((run / "metadata.json").read_text())
    assert (metadata["pid"], metadata["model"], metadata["prompt_source"]) == (int(started["PID"]), "m1", "inline")
    assert shlex.split(started["COMMAND"]) == [metadata["command"], *metadata["args"]]
    assert project.delegate("wait", run).code == 0
    assert (project.calls[0].prompt, project.calls[0].argv) == (Path(started["PROMPT"]).read_text(), metadata["args"])
    assert Path(started["OUTPUT"]).read_text() == "Done." and "turn.completed" in Path(started["LOG"]).read_text()


@pytest.mark.parametrize("slug", ["a..b", "x.lock", "end.", ".", "last"])
def test_any_safe_slug_makes_a_run(project, slug):
    assert project.accept(project.run(EDIT, "-t", slug)).code == 0


@pytest.mark.parametrize(
    ("script", "error", "code"), [("exit 9", None, 9), (EDIT, "broke", 1), ("kill -9 $PPID", None, 137)]
)
def test_the_foreground_exit_code(project, script, error, code):
    project.script(script, error=error)
    ended = project.delegate(*TASK, "--foreground")
    assert (ended.code, ended["STATUS"]) == (code, "failed") and ended["RUN_DIR"] in ended.err


@pytest.mark.parametrize(
    ("arguments", "code", "named"),
    [
        ((), 2, "-s FILE"),
        (("codx", *TASK), 2, "did you mean codex"),
        (("stauts", "last"), 2, "aiox-delegate status"),
        (("review", "last"), 2, "aiox-review RUN"),
        (("-p", PROMPT), 2, "-t SLUG"),
        (("-t", "///", "-p", PROMPT), 2, "slug"),
        (("-t", "x", "-f", "missing.md"), 2, "missing.md"),
        (("-t", "x", "-f", "shop"), 2, "directory"),
        (("-t", "x", "-p", PROMPT, "-f", "README.md"), 2, "exclude each other"),
        ((*TASK, "--image", "missing.png"), 2, "missing.png"),
        ((*TASK, "--timeout", "soon"), 2, "10m"),
        ((*TASK, "--attempts", "0"), 2, "--attempts"),
        ((*TASK, "--sandbox", "none"), 2, "read-only"),
        ((*TASK, "-d", "nowhere"), 2, "nowhere"),
        ((*TASK, "--mode", "interactive"), 2, "terminal"),
        ((*TASK, "--input", "colour"), 2, "name=value"),
        ((*TASK, "--profile", "absent"), 2, "absent"),
        ((*TASK, "--allow", "{a,b}" * 30), 2, "expands"),
        (("--story-id", "9.9"), 2, "9.9"),
        (("status", "nothing"), 2, "no run nothing"),
        (("status", "last"), 2, "no run here yet"),
        (("claude", *TASK), 3, "npm install"),
        (("-s", STORY), 5, "--allow"),
        (("-t", "x", "-p", "Make it better", "--allow", "shop"), 5, "--criterion"),
        (("-s", STORY, "--allow", "shop/*.py", "--forbid", "*.py"), 5, "forbidden wins"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(project, arguments, code, named):
    if code == 3:
        (project.bin / "claude").unlink(missing_ok=True)
        project.env["PATH"] = str(project.bin)
    refused = project.delegate(*arguments)
    assert (refused.code, refused.out) == (code, "")
    assert re.fullmatch(r"ERROR=.+\nHINT=.+\n", refused.err) and named in refused.err
    assert code == 3 or nothing_happened(project)


@pytest.mark.parametrize(("size", "named"), [(1_100_000, "1,048,576"), (6_000_000, "5 MB")])
def test_a_prompt_over_a_limit(project, size, named):
    refused = project.delegate(*TASK, "-f", "-", stdin=b"word " * (size // 5))
    assert refused.code == 2 and named in refused.err and nothing_happened(project)


def test_only_the_users_other_work_makes_the_tree_dirty(project):
    project.write({"prompt.md": PROMPT, STORY: STORY_TEXT + "\n", "shop/__pycache__/price.pyc": "x"})
    project.sh("echo '# mine' >> .aiox/config.yaml")
    project.run("true", "-f", "prompt.md")
    project.write({"notes.txt": "mine"})
    refused = project.delegate(*TASK, "-f", "prompt.md")
    assert refused.code == 4 and "notes.txt" in refused.err and "prompt.md" not in refused.err


def test_a_launch_names_the_undecided_run_whose_work_is_in_the_tree(project):
    first = project.run("echo weight >> shop/price.py").rpartition("/")[2]
    refused = project.delegate(*TASK)
    assert refused.code == 4 and f"aiox-review {first}" in refused.err and "--allow-dirty" not in refused.err
    forced = project.delegate(*TASK, "--allow-dirty", "--foreground")
    assert f"{first} can no longer be accepted" in forced.err


def test_outside_git_the_run_works_and_what_needs_git_is_open(project):
    project.sh("rm -rf .git")
    assert project.delegate(*TASK).code == 4
    run = project.run(EDIT, "--skip-git-check", "--check", "grep -q weight shop/price.py")
    items = project.review(run).items
    assert items.pop("checks") == "pass" and set(items.values()) == {"open"}
    assert project.review(run, "--reject").code == 4
    assert project.accept(run).code == 0 and "[x] AC1" in project.read(STORY)


@pytest.mark.parametrize(
    "edit", [("Ready", "Draft"), ("Ready", "Done"), ("**Status:**", "**Executor:** @qa\n**Status:**")]
)
def test_work_that_is_not_ready_for_a_developer_needs_force(project, edit):
    project.commit({STORY: STORY_TEXT.replace(*edit)})
    assert project.delegate(*TASK).code == 5
    assert json.loads(Path(project.run(EDIT, "--force"), "metadata.json").read_text())["force"] is True


def test_the_refusal_for_no_scope_offers_a_command_that_works(project):
    project.commit({STORY: STORY_TEXT.replace("Prices are", "In `shop/price.py`, prices are")})
    offered = project.delegate("-s", STORY).err.partition("run: ")[2]
    assert "--allow shop/price.py" in offered and not project.calls
    assert project.call(*shlex.split(offered), "--foreground")["VERDICT"] == "needs-review"


def test_a_dry_run_shows_the_prompt_and_the_checks_with_delegation_off_and_no_provider(project):
    project.commit({".aiox/config.yaml": "review:\n  checks: make lint\n", "AGENTS.md": "Be brief.\n"})
    project.commit({".aiox-core/constitution.md": "No invention.\n"})
    (project.bin / "codex").unlink()
    contract = ("--criterion", "`npm test` passes", "--criterion", "`rm -rf x` passes", "--non-goal", "No zones")
    plan = project.delegate(*TASK, *contract, "--check", "make types", "--dry-run", "--json").json
    assert plan["checks"] == ["make lint", "make types", "npm test"]
    expected = ["4.1", STORY, "1. AC1: Parcels", "3. AC3: `npm test`", "Prices are in cents.", "shop/**", "billing/**"]
    expected += [
        "No zones",
        "make lint",
        "No invention.",
        "AGENTS.md",
        "File List",
        "pull request",
        "<BLOCKED: reason>",
    ]
    assert [part for part in expected if part not in plan["prompt_text"]] == []
    assert nothing_happened(project) and not (project.root / ".git/aiox").exists()


def test_a_users_text_stays_text(project):
    text = "$title ${criteria} {{ x }} $(touch made) `touch made`\r\nSTATUS=forged"
    started = project.start(EDIT, "-p", text, "-m", "m\nSTATUS=forged", "--foreground")
    assert started["STATUS"] == "completed" and not (project.root / "made").exists()
    assert text.encode() in (project.stage / "calls/1/prompt").read_bytes()


def test_a_project_can_replace_a_template(project):
    project.commit({".aiox/templates/prompt.md": "Do $story_id for $$5:\n$criteria\n"})
    project.run("true")
    assert project.calls[0].prompt.startswith("Do 4.1 for $5:\n1. AC1: Parcels")
    project.commit({".aiox/templates/prompt.md": "$critera"})
    assert "did you mean criteria" in project.delegate(*TASK).err


def test_warnings_come_before_the_launch(project):
    started = project.start(EDIT, "--allow", "billing/x.py", "--sandbox", "danger-full-access", "--foreground")
    assert "Forbidden covers all of billing/x.py" in started.err and "unconfined" in started.err


def test_a_story_is_found_by_its_id_and_a_task_picked_from_a_list(project):
    project.commit({f"docs/stories/epic/{name}.story.md": STORY_TEXT.replace("4.1", name) for name in ("1.1", "1.10")})
    plan = project.delegate("--story-id", "1.10", "--allow", "shop", "--dry-run", "--json").json
    assert plan["run_dir"].endswith("-1.10") and "docs/stories/epic/1.10.story.md" in plan["prompt_text"]
    task = {"intent": "i", "instructions": "x", "acceptance_criteria": ["c"], "affects_files": ["shop/a.py"]}
    project.commit({"tasks.json": json.dumps([task | {"task_id": "a"}, task | {"task_id": "b", "tool": "gemini"}])})
    assert "--story-id" in project.delegate("-s", "tasks.json").err
    assert project.delegate("-s", "tasks.json", "--story-id", "b", "--dry-run")["COMMAND"].startswith("gemini ")


def test_a_project_id_must_exist_only_where_there_is_a_sandbox_folder(project):
    task = {"task_id": "a", "project_id": "store", "instructions": "x", "acceptance_criteria": ["c"]}
    project.commit({"task.json": json.dumps(task)})
    plan = ("-s", "task.json", "--allow", "a.py", "--dry-run")
    assert project.delegate(*plan)["WORKDIR"] == str(project.root)
    project.commit({"sandbox/shop/a.py": ""})
    assert "correct project_id" in project.delegate(*plan).err


def test_paths_are_anchored_at_the_working_directory_and_reported_from_the_root(project):
    project.script("echo weight >> price.py; echo x >> ../README.md")
    ended = project.delegate("-d", "shop", "-s", STORY, "--allow", project.root / "shop/price.py", "--foreground")
    review = project.review(ended["RUN_DIR"])
    assert (review.changed, review.flagged) == ({"shop/price.py", "README.md"}, {"README.md"})


def test_a_run_directory_elsewhere_is_found_from_anywhere(project, tmp_path):
    run = project.run(EDIT, "--run-dir", tmp_path / "runs")
    assert project.call("aiox-review", run, "--json", cwd=project.home).changed == {"shop/price.py"}
