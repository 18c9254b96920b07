"""A run's status is true, and nothing that it started outlives it."""

import os
import shutil
import signal
import subprocess
import sys

import pytest

from support.batches import gate, is_at_gate, open_gate
from support.project import BREACH, EDIT, HANG, TASK, eventually, is_alive

STUBBORN = """(setsid env -i sh -c 'trap "" TERM; echo $$ > "$0"; exec sleep 60' "$STAGE/child" >/dev/null 2>&1 &)
until [ -s "$STAGE/child" ]; do sleep 0.02; done"""


def test_executor_that_hangs_after_its_final_event_has_completed(project):
    project.script(f'{EDIT}; cat "$(dirname "$0")/events"; {HANG}')
    ended = project.delegate("codex", *TASK, "--foreground")
    assert (ended.code, ended["STATUS"], ended["VERDICT"]) == (0, "completed", "needs-review")
    assert not is_alive((project.stage / "pid").read_text())


def test_daemon_that_hides_does_not_outlive_a_completed_run(project):
    project.run(f"{EDIT}; {STUBBORN}")
    assert not is_alive((project.stage / "child").read_text())


def test_run_outlives_its_callers_whole_process_group(project):
    project.script(f"{gate('work')}; {EDIT}")
    argv = ["aiox-delegate", "codex", *TASK, "--foreground"]
    with subprocess.Popen(argv, cwd=project.root, env=project.env, start_new_session=True) as caller:
        eventually(lambda: is_at_gate(project, "work"))
        os.killpg(caller.pid, signal.SIGKILL)
    assert project.delegate("status", "last")["STATUS"] == "running"
    open_gate(project, "work")
    assert project.delegate("wait", "last")["STATUS"] == "completed"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_interrupting_the_foreground_cancels_and_keeps_the_work(project, number):
    project.script(f"{EDIT}; {HANG}")
    argv = ["aiox-delegate", "codex", *TASK, "--foreground", "--attempts", "3"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(argv, cwd=project.root, env=project.env, start_new_session=True, **pipes) as caller:
        assert caller.stderr.readline().startswith("RUN_DIR=")
        eventually((project.stage / "pid").exists)
        os.killpg(caller.pid, number)
        assert "STATUS=cancelled" in caller.stdout.read()
    assert caller.returncode != 0 and not is_alive((project.stage / "pid").read_text())
    assert project.dirt == " M shop/price.py\n" and len(project.calls) == 1


@pytest.mark.parametrize("is_sandboxed", [False, True], ids=["seen from a terminal", "seen from a sandbox"])
def test_what_an_executor_does_as_it_dies_with_its_supervisor_is_reviewed(project, is_sandboxed):
    sandbox = [shutil.which("bwrap"), "--dev-bind", "/", "/", "--ro-bind", project.home, project.home]
    sandbox += ["--unshare-pid", "--proc", "/proc", "--setenv", "CODEX_THREAD_ID", "1"]
    if is_sandboxed and not sandbox[0]:
        pytest.skip("bubblewrap is not installed")
    last_words = f"sleep 1; {BREACH}; git commit -qam late; exit"
    project.script(f"""exec >"$STAGE/said" 2>&1; {EDIT}; trap 'trap "" TERM; {last_words}' TERM
    echo $$ > "$STAGE/pid"; while :; do sleep 0.05 || :; done""")
    started = project.delegate("codex", *TASK)
    eventually((project.stage / "pid").exists)
    os.kill(int(started["PID"]), signal.SIGKILL)
    assert project.call(*(sandbox if is_sandboxed else []), "aiox-delegate", "wait", "last")["STATUS"] == "lost"
    eventually(lambda: not is_alive((project.stage / "pid").read_text()))
    assert project.review("last").changed == {"shop/price.py", "billing/ledger.py"}
    assert project.review("last", "--reject").code == 0
    assert project.dirt == "" and "late" not in project.sh("git log --format=%s")


def test_cancel_reaches_a_suspended_supervisor(project):
    started, pid = project.hanging()
    os.kill(int(started["PID"]), signal.SIGSTOP)
    assert project.delegate("cancel", "last")["STATUS"] == "cancelled"
    assert not is_alive(pid) and not is_alive(started["PID"])


def test_cancel_of_a_finished_run_changes_nothing(project):
    run = project.run(EDIT)
    assert project.delegate("cancel", run)["STATUS"] == "completed"


def test_cancel_ends_a_judge_whose_supervisor_was_killed(project):
    project.configure("review: {judge: codex}\n")
    project.script(EDIT)
    project.script(HANG, marker="required_by")
    started = project.delegate("codex", *TASK)
    eventually((project.stage / "pid").exists)
    os.kill(int(started["PID"]), signal.SIGKILL)
    assert project.delegate("cancel", "last")["STATUS"] == "completed"
    assert not is_alive((project.stage / "pid").read_text())
    assert not list(project.record(started["RUN_DIR"]).glob("calls/*"))


def test_nested_delegation_stops_at_a_small_depth(project):
    nest = "aiox-delegate codex -t inner -p Deeper --criterion c --allow shop --worktree --foreground"
    project.script(f'{nest} >/dev/null 2>>"$STAGE/said" || echo $? >> "$STAGE/codes"; {EDIT}')
    assert project.delegate("codex", *TASK, "--foreground")["STATUS"] == "completed"
    assert len(project.calls) == 2 and (project.stage / "codes").read_text() == "5\n"
    assert "nested" in (project.stage / "said").read_text()


def test_executor_cannot_push(project):
    project.sh('git init -q --bare "$STAGE/remote"; git remote add origin "$STAGE/remote"')
    for place in ("--worktree", "--allow-dirty"):
        project.run(f"{EDIT}; git push origin HEAD:refs/heads/x || true", place)
    assert project.sh('git -C "$STAGE/remote" for-each-ref') == ""


def test_following_the_log_goes_through_every_attempt(project):
    project.script(f"{gate('work')}; echo first words", f"echo second words; {EDIT}")
    run = project.delegate("codex", *TASK, "--attempts", "2")["RUN_DIR"]
    argv = ["aiox-delegate", "logs", run, "--follow"]
    with subprocess.Popen(argv, cwd=project.root, env=project.env, stdout=subprocess.PIPE, text=True) as follower:
        open_gate(project, "work")
        shown = follower.stdout.read()
    assert 0 <= shown.index("first words") < shown.index("second words")


@pytest.mark.smoke
def test_the_api_works_from_a_process_with_threads(project):
    project.write({"tasks.json": '{"task_id": "t", "instructions": "Do", "acceptance_criteria": ["Done"]}'})
    program = """
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
import aiox_delegate as api

def one(slug):
    options = api.Options(slug=slug, prompt="Do", criteria=("Done",), allow=("shop",), worktree=True)
    return api.wait(api.find(api.delegate(options).run)).status

def many():
    return api.wait(api.find(api.start_batch(api.plan_batch([Path("tasks.json")], api.Options(allow=("shop",))))))

with ThreadPoolExecutor(4) as pool:
    batch = pool.submit(many)
    print(*pool.map(one, "abc"), batch.result().status)
"""
    assert project.call(sys.executable, "-c", program).out.split() == ["completed"] * 4
