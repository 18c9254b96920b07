"""Merging, landing and redoing a batch one task at a time."""

import json
import sys
from pathlib import Path

import pytest

from support.batches import batch, filed, gate, listed, open_gate, statuses, task, times_run, until_at_gate
from support.project import EDIT, TASK, eventually


def chain(project, scripts, checks):
    """Tasks t0, t1… that each wait for the one before, and each bring a check of their own."""
    tasks = []
    for number in range(6):
        name = f"t{number}"
        check = checks.get(name, f"test -f shop/{name}.py")
        needs = [f"t{number - 1}"] if number else []
        tasks.append(task(project, name, *scripts.get(name, ()), test_command=check, depends_on=needs))
    return tasks


def test_a_task_found_out_late_is_taken_off_the_branch_and_its_dependents_keep_their_work(project):
    """The checks of earlier tasks are not run at t2's merge, so its fault shows only with t3."""
    scripts = {"t2": ("echo clash > shop/t2.py", "echo mended > shop/t2.py")}
    listed(project, *chain(project, scripts, {"t0": "! grep -qs clash shop/t2.py"}))
    assert set(statuses(batch(project, "--foreground")).values()) == {"integrated"}
    log = project.delegate("logs", "last").out
    assert log.index("t2: integrated") < log.index("t3: started") < log.index("t2: sent back")
    assert len(project.calls) == 7
    assert project.accept("last").code == 0 and project.read("shop/t2.py") == "mended\n"


def test_uncommitted_files_reach_no_branch(project):
    listed(project, task(project, "a", "cat notes.txt > shop/a.py"))
    project.write({"notes.txt": "private\n"})
    assert batch(project, "--allow-dirty", "--foreground").code == 0
    assert project.sh("git branch --format='%(refname:short)'") == "main\n"
    assert project.accept("last").code == 0 and project.read("shop/a.py") == "private\n"


def test_going_on_keeps_the_users_commit_on_the_batchs_branch(project):
    listed(project, task(project, "a"), task(project, "b", "true", "echo b > shop/b.py"))
    branch = "aiox/" + Path(batch(project, "--attempts", "1", "--foreground").json["run_dir"]).name
    project.sh(f"git switch -q {branch}; git commit -q --allow-empty -m mine; git switch -q main")
    assert batch(project, "--foreground").code == 0
    assert project.sh(f"git log -1 --format=%s {branch}") == "mine\n"


def test_without_leaves_out_a_task_and_its_dependents(project):
    listed(project, task(project, "a"), task(project, "b", depends_on=["a"]), task(project, "c"))
    batch(project, "-j", "1", "--foreground")
    unknown = project.accept("last", "--without", "z")
    assert unknown.code == 2 and "a, b, c" in unknown.err
    accepted = project.accept("last", "--without", "a", "--commit")
    assert (accepted.code, accepted.changed, accepted.json["left_out"]) == (0, {"shop/c.py"}, ["a", "b"])
    assert filed(project) == {"a": "pending", "b": "pending", "c": "completed"} and project.dirt == ""
    assert [project.delegate("status", name)["DECISION"] for name in "abc"] == ["rejected", "rejected", "accepted"]


def test_without_refuses_when_the_rest_needs_the_task_after_all(project):
    listed(
        project,
        task(project, "a", "echo a > shop/price.py", affects_files=["shop/price.py"]),
        task(project, "b", "echo b > shop/price.py", affects_files=["shop/price.py"]),
        task(project, "c", test_command="! grep -q base shop/price.py"),
    )
    batch(project, "-j", "1", "--foreground")
    conflict = project.accept("last", "--without", "a")
    assert conflict.code == 4 and "the work of b" in conflict.err
    broken = project.accept("last", "--without", "a", "--without", "b")
    assert broken.code == 1 and "merged tree" in broken.says("checks") and project.dirt == ""


def test_only_redoes_a_task_and_then_its_dependents(project):
    first = task(project, "a", "echo old > shop/a.py", "echo new >> shop/a.py; echo x >> README.md")
    listed(project, first, task(project, "b", "cp shop/a.py shop/b.py", depends_on=["a"]), task(project, "c"))
    batch(project, "--foreground")
    for mistake in (("--only", "z"), ("--only", "a", "--only", "b"), ("-p", "Which?")):
        assert project.delegate("iterate", "last", *mistake).code == 2
    again = project.delegate("iterate", "last", "--only", "a", "--allow", "README.md", "-p", "Add it", "--foreground")
    assert again["STATUS"] == "completed" and "Add it" in project.calls[3].prompt and len(project.calls) == 5
    accepted = project.accept("last")
    assert accepted.code == 0 and project.read("shop/b.py") == "old\nnew\n"
    assert any("a: the contract was amended" in note for note in accepted.json["notes"])


def test_the_review_names_what_was_not_done_and_resume_knows_the_blocked_task(project):
    blocked = task(project, "a", "true", "echo a > shop/a.py", retry_policy={"max_retries": 0})
    finished = task(project, "old", status="completed")
    listed(project, blocked, task(project, "b", depends_on=["a"]), task(project, "c"), finished)
    batch(project, "--foreground")
    review = project.review("last")
    assert "task b is skipped" in review.says("execution") and "finished: old" in review.json["notes"][0]
    assert "--only a -p" in review.json["next"]
    assert project.delegate("resume", "-p", "Write it", "--foreground")["STATUS"] == "completed"
    assert project.accept("last").code == 0 and set(filed(project).values()) == {"completed"}


def test_after_a_judges_failure_the_hint_redoes_that_task(project):
    listed(project, task(project, "a", "echo a > shop/a.py", "echo better > shop/a.py"))
    batch(project, "--foreground")
    unmet = {"id": "AC1", "met": False, "reason": "It is a stub"}
    project.script("true", marker="# Judge a change", say=json.dumps({"criteria": [unmet], "files": []}))
    review = project.review("last", "--judge", "codex")
    assert review.code == 1 and "--without a" in review.json["next"]
    attempts = Path(project.delegate("status", "a")["RUN_DIR"], "recovery/attempts.json")
    assert json.loads(attempts.read_text())["attempts"][0]["verdict"] == "fail"
    project.script("true", marker="# Judge a change", say=json.dumps({"criteria": [], "files": []}))
    project.sh(review.json["next"])
    assert project.delegate("wait", "last").code == 0 and any("stub" in call.prompt for call in project.calls)
    assert project.accept("last").code == 0 and project.read("shop/a.py") == "better\n"


def test_a_raised_cap_lets_the_rest_run(project):
    listed(project, *(task(project, name) for name in "abc"))
    capped = batch(project, "-j", "1", "--max-tokens", "100", "--foreground")
    assert list(statuses(capped).values()) == ["integrated", "blocked", "blocked"]
    assert project.delegate("iterate", "last").code == 5
    assert project.delegate("iterate", "last", "--max-tokens", "1k", "--foreground")["STATUS"] == "completed"
    assert len(project.calls) == 3 and project.accept("last").changed == {f"shop/{name}.py" for name in "abc"}


def test_a_tasks_doubt_stays_open_and_keeps_its_id_when_another_task_is_left_out(project):
    doubtful = "echo 'weigh()  # noqa: F821' > shop/{}.py"
    listed(project, *(task(project, name, doubtful.format(name)) for name in "ab"))
    batch(project, "-j", "1", "--attempts", "1", "--foreground")
    doubts = {each["task"]: each["id"] for each in project.review("last").json["findings"] if each["doubt"]}
    assert doubts.keys() == {"a", "b"} and project.accept("last").code == 7
    assert project.accept("last", "--without", "a").code == 7
    assert project.accept("last", "--without", "a", "--attest", doubts["b"]).code == 0


def test_a_task_does_not_start_without_accepted_work_that_is_not_committed(project):
    needs_a = task(project, "b", "cat shop/a.py > shop/b.py", depends_on=["a"])
    listed(project, task(project, "a"), needs_a)
    project.delegate("-s", "tasks.json", "--story-id", "a", "--foreground")
    assert project.accept("last").code == 0
    alone = project.delegate("-s", "tasks.json", "--story-id", "b", "--worktree")
    for refused in (batch(project), alone):
        assert refused.code == 4 and "builds on a, whose work is not committed: shop/a.py" in refused.err
    assert batch(project, "--dry-run", "--allow-dirty").code == 0
    project.sh("git commit -qam 'Only the tracked files'")
    assert batch(project, "--dry-run").code == 4
    project.sh("git add shop; git commit -qm a")
    assert statuses(batch(project, "--foreground")) == {"a": "skipped", "b": "integrated"}


def test_the_users_git_variables_do_not_make_our_commits_look_like_theirs(project):
    project.env["GIT_COMMITTER_EMAIL"] = "ci@example.com"
    listed(project, task(project, "a"))
    project.write({"notes.txt": "private\n"})
    assert batch(project, "--allow-dirty", "--foreground").code == 0
    assert project.sh("git branch --format='%(refname:short)'") == "main\n"


def test_a_task_that_an_accepted_batch_left_blocked_is_named_and_can_be_resumed(project):
    listed(project, task(project, "a"), task(project, "b", "true", "echo b > shop/b.py"))
    batch(project, "--attempts", "1", "--foreground")
    assert project.accept("last", "--commit").code == 0
    assert [project.delegate("status", name)["DECISION"] for name in "ab"] == ["accepted", "rejected"]
    planned = project.delegate("batch", "tasks.json", "--dry-run")
    assert "nothing to run" in planned.err and "--force runs it" in planned["LEFT_OUT_2"]
    assert project.delegate("resume", "--foreground")["STATUS"] == "completed"


def test_a_bug_in_the_scheduler_is_named_and_announced(project):
    project.configure('  on_done: cat > "$STAGE/told"\n')
    listed(project, task(project, "a"))
    broken = "from aiox_delegate.batch import scheduler; scheduler._Scheduler = None"
    program = f"{broken}; from aiox_delegate.cli.main import delegate; delegate()"
    ended = project.call(sys.executable, "-c", program, "batch", "tasks.json", "--foreground")
    assert ended["STATUS"] == "failed" and ended["REASON"].startswith("TypeError")
    eventually(lambda: (project.stage / "told").exists() and "TypeError" in (project.stage / "told").read_text())
    log = project.root / ".git/aiox/runs" / Path(ended["RUN_DIR"]).name / "supervisor.log"
    assert "Traceback" in log.read_text()
    log.unlink()  # The fixture fails any test that leaves a traceback there.


def test_the_review_does_not_call_a_deferred_task_finished(project):
    entries = [{"id": 1, "status": "done"}, {"id": 2, "status": "deferred"}]
    project.commit(
        {"tasks.json": json.dumps({"tasks": [{"title": "T", "testStrategy": "S"} | each for each in entries]})}
    )
    batch(project, "--foreground")
    notes = project.review("last").json["notes"]
    assert notes == [
        "tasks skipped as already finished: 1",
        "tasks skipped as shelved, or as depending on a shelved task: 2",
    ]


def test_a_suite_that_already_fails_blocks_a_task_with_a_way_on(project):
    project.commit({"tests/test_old.py": "def test_old():\n    assert False\n\n\ndef test_other():\n    assert 1\n"})
    whole = f"{sys.executable} -m pytest -q tests/test_old.py"
    listed(project, task(project, "a"))
    assert statuses(batch(project, "--foreground", "--attempts", "1", "--check", whole)) == {"a": "blocked"}
    assert "--no-worse" in project.review("last").says("execution")
    amended = project.delegate("iterate", "last", "--no-worse", whole, "--foreground")
    assert (amended["STATUS"], len(project.calls)) == ("completed", 1) and project.accept("last").code == 0


def test_a_run_that_spent_its_attempts_on_old_failures_is_offered_no_worse(project):
    project.commit({"tests/test_old.py": "def test_old():\n    assert False\n"})
    project.script(EDIT)
    project.delegate(*TASK, "--foreground", "--attempts", "1", "--check", f"{sys.executable} -m pytest -q tests")
    project.sh(project.review("last").json["next"].rpartition("old failures: ")[2] + " --foreground")
    assert project.accept("last").code == 0 and len(project.calls) == 1


def cancelled_half_way(project):
    """Task a is in its check, b's executor is at work, and c has not begun."""
    project.open_stage()
    b_works = f"echo b > shop/b.py; {gate('b')}"
    listed(project, task(project, "a"), task(project, "b", b_works), task(project, "c"))
    slow_check = f"test ! -e shop/a.py || {{ {gate('check')}; }}"
    batch(project, "-j", "2", "--check", slow_check)
    until_at_gate(project, "check")
    until_at_gate(project, "b")
    project.delegate("cancel", "last")
    open_gate(project, "b")
    return slow_check


def test_a_cancelled_batch_goes_on_with_other_checks_and_recalls_no_executor_that_had_finished(project):
    slow_check = cancelled_half_way(project)
    assert project.delegate("iterate", "last", "--drop-check", "absent").code == 2
    again = project.delegate("iterate", "last", "--drop-check", slow_check, "--check", "test -d shop", "--foreground")
    assert again["STATUS"] == "completed" and [times_run(project, name) for name in "abc"] == [1, 2, 1]
    assert {check["command"] for check in project.review("last").json["checks"]} == {"test -d shop"}
    assert len(project.calls) == 4


@pytest.mark.parametrize(("only", "told"), [((), 3), (("--only", "b"), 1), (("--only", "c"), 1)])
def test_guidance_for_a_cancelled_batch_reaches_the_tasks_that_it_is_for(project, only, told):
    cancelled_half_way(project)
    open_gate(project, "check")
    assert project.delegate("iterate", "last", *only, "-p", "Mind the gap", "--foreground")["STATUS"] == "completed"
    assert sum("Mind the gap" in call.prompt for call in project.calls) == told
    assert len(project.calls) == (4 if only else 5)
