"""A batch from its start to its accept."""

import json
import os
import signal
from pathlib import Path

import pytest

from support.batches import batch, filed, gate, is_at_gate, listed, open_gate, statuses, task, times_run
from support.project import eventually, is_alive


def test_foundry_fields(project):
    project.configure("providers: {other: {command: [sh, -c, 'echo other > shop/tool.py']}}\n")
    project.commit({"sandbox/web/keep": "", "sandbox/api/src/keep": ""})
    listed(
        project,
        task(project, "tool", tool="other"),
        task(project, "model", agent_mode="big-model"),
        task(project, "web", "echo x > a", project_id="web", affects_files=["a"], test_command="test -f keep"),
        task(project, "api", "echo x > a", project_id="api", working_directory="api/src", affects_files=["a"]),
        task(project, "lax", test_command="false", tests_required=False),
        task(project, "strict", test_command="false", tests_required=True, retry_policy={"max_retries": 0}),
        task(project, "stray", "echo x > shop/elsewhere.py"),
        task(project, "old", status="completed"),
        task(project, "begun", status="in_progress", depends_on=["old"]),
        task(project, "stuck", status="blocked"),
        task(project, "after", depends_on=["stuck"]),
    )
    ended = batch(project, "--foreground", "--sandbox", "danger-full-access")
    landed = ("tool", "model", "web", "api", "lax", "begun")
    stopped = dict.fromkeys(("strict", "stray", "stuck"), "blocked")
    assert statuses(ended) == dict.fromkeys(landed, "integrated") | stopped | {"old": "skipped", "after": "skipped"}
    assert (ended.code, ended.json["status"], project.dirt) == (1, "blocked", "")
    assert [times_run(project, name) for name in ("tool", "old", "stuck", "strict")] == [0, 0, 0, 1]
    assert [
        "model" in call.prompt.split("Build part ")[1][:5] for call in project.calls if "big-model" in call.argv
    ] == [True]
    assert {entry["id"]: entry["attempt"] for entry in ended.json["tasks"]}["stray"] == 2
    assert project.review("last", "--accept").code == 7 and project.accept("last").code == 0
    assert filed(project) == dict.fromkeys((*landed, "old"), "completed") | stopped | {"after": "pending"}
    assert project.read("shop/tool.py") == "other\n" and project.read("sandbox/api/src/a") == project.read(
        "sandbox/web/a"
    )
    assert not (project.root / "shop/strict.py").exists()


def test_longest_chain_starts_first_and_jobs_is_a_limit(project):
    listed(project, task(project, "lone"), task(project, "tail", depends_on=["head"]), task(project, "head"))
    assert batch(project, "-j", "1", "--foreground").code == 0
    assert [call.prompt.split("Build part ")[1][:4] for call in project.calls] == ["head", "lone", "tail"]


def test_task_that_breaks_an_earlier_ones_check_retries_on_the_new_base(project):
    listed(
        project,
        task(project, "a", test_command="! grep -q clash shop/b.py"),
        task(project, "b", f"{gate('b')}; echo clash > shop/b.py", "cat shop/a.py > shop/b.py"),
    )
    batch(project)
    eventually(lambda: statuses(project.delegate("status", "last", "--json"))["a"] == "integrated")
    open_gate(project, "b")
    assert project.delegate("wait", "last").code == 0 and "merged tree" in project.calls[-1].prompt
    assert project.accept("last").code == 0 and project.read("shop/b.py") == "a\n"


def half_way(project):
    """`a` is integrated, and `b` is at work."""
    script = f'echo $$ > "$STAGE/pid"; {gate("b")}; echo b > shop/b.py'
    listed(
        project, task(project, "a"), task(project, "b", script, depends_on=["a"]), task(project, "c", depends_on=["b"])
    )
    started = batch(project).json
    eventually(lambda: is_at_gate(project, "b"))
    return started["pid"], int(project.delegate("status", "b")["PID"]), int((project.stage / "pid").read_text())


@pytest.mark.parametrize(
    ("victims", "number", "runs_of_b"),
    [
        ((), 0, 1),
        ((0,), signal.SIGKILL, 1),
        ((1,), signal.SIGKILL, 2),
        ((0, 1), signal.SIGKILL, 2),
        ((1, 0), signal.SIGTERM, 2),
    ],
    ids=["still running", "scheduler", "task", "both", "shutdown"],
)
def test_same_command_continues_a_batch_killed_half_way(project, victims, number, runs_of_b):
    pids = half_way(project)
    for victim in victims:
        if is_alive(pids[victim]):
            os.kill(pids[victim], number)
        eventually(lambda: not is_alive(pids[victim]))  # noqa: B023
    again = batch(project).json
    eventually(lambda: times_run(project, "b") == runs_of_b)
    assert is_alive(pids[2]) == (runs_of_b == 1)
    open_gate(project, "b")
    assert project.delegate("wait", again["run_dir"]).code == 0
    assert [times_run(project, name) for name in "abc"] == [1, runs_of_b, 1]
    assert project.accept("last").code == 0 and set(filed(project).values()) == {"completed"}


@pytest.mark.parametrize("scheduler", ["alive", "killed"])
def test_cancel_ends_every_task(project, scheduler):
    pids = half_way(project)
    assert project.review("last").code == 6
    if scheduler == "killed":
        os.kill(pids[0], signal.SIGKILL)
    cancelled = project.delegate("cancel", "last", "--json")
    assert cancelled.json["status"] == ("cancelled" if scheduler == "alive" else "lost")
    assert statuses(cancelled) == {"a": "integrated", "b": "pending", "c": "pending"} and not any(map(is_alive, pids))
    assert "a: integrated" in project.delegate("logs", "last").out and project.accept("last").code == 1
    saved = project.call("aiox-review", "last", "--reject")["SAVED"]
    assert project.sh(f"git show {saved}:shop/a.py") == "a\n" and project.dirt == ""
    assert project.delegate("gc").code == 0 and len(project.sh("git worktree list").splitlines()) == 1


def test_asking_again_retries_only_what_is_blocked(project):
    listed(project, task(project, "a"), task(project, "b", "true", "echo b > shop/b.py"))
    first = batch(project, "--foreground", "--attempts", "1")
    assert project.accept(first.json["tasks"][0]["run_dir"]).code == 4
    again = batch(project, "--foreground")
    assert (first.code, again.code, again.json["run_dir"]) == (1, 0, first.json["run_dir"])
    assert [times_run(project, name) for name in "ab"] == [1, 2]


def test_conflict_with_the_users_tree_changes_nothing(project):
    listed(project, task(project, "a"), task(project, "b"))
    batch(project, "--foreground")
    project.write({"shop/b.py": "mine\n"})
    assert project.accept("last").code == 4 and project.dirt == "?? shop/b.py\n"


@pytest.mark.smoke
def test_accept_keeps_the_lists_other_bytes_and_what_the_user_added(project):
    tasks = [task(project, "a"), task(project, "b", "true")]
    text = "\ufeff" + json.dumps({"note": "ação", "tasks": tasks}, indent=3, ensure_ascii=False).replace("\n", "\r\n")
    project.commit({"tasks.json": text})
    run = Path(batch(project, "--foreground").json["run_dir"])
    project.write({"tasks.json": (text := text.replace('"b"', '"renamed"'))})
    assert project.accept(run).code == 0
    assert project.read("tasks.json") == text.replace("pending", "completed", 1)


def test_a_long_batch_frees_its_older_worktrees_and_can_still_check_and_redo_their_tasks(project):
    names = [f"t{number}" for number in range(1, 18)]
    project.open_stage()
    redone = task(project, "t0", "echo t0 > shop/t0.py", "echo again >> shop/t0.py")
    listed(project, redone, *(task(project, name) for name in names))
    batch(project, "--foreground", "-j", "1", "--check", 'test ! -e shop/t0.py || test ! -e "$STAGE/broken"')
    assert len(project.sh("git worktree list").splitlines()) == 1 + 16
    first = project.delegate("status", "last", "--json").json["tasks"][0]["run_dir"]
    assert project.review(first, "--rerun").items["checks"] == "pass"
    (project.stage / "broken").touch()
    assert project.review(first, "--rerun").items["checks"] == "fail"
    (project.stage / "broken").unlink()
    assert project.delegate("iterate", "last", "--only", "t0", "-p", "Again", "--foreground").code == 0
    assert project.accept("last").code == 0 and project.read("shop/t0.py") == "t0\nagain\n"
    assert len(project.sh("git worktree list").splitlines()) == 1
