"""Commands at the same moment."""

import json
import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from aiox_delegate.run.follow_run import interrupt
from aiox_delegate.store.records import Store
from support.batches import gate, open_gate
from support.project import EDIT, STORY, STORY_TEXT, TASK, eventually, is_alive


def together(*actions):
    with ThreadPoolExecutor(len(actions)) as pool:
        return [future.result() for future in [pool.submit(action) for action in actions]]


def test_fifty_launches_with_status_polled_throughout(project):
    store, seen = Store(project.root / ".git/aiox"), set()
    with ThreadPoolExecutor(50) as pool:
        launches = [pool.submit(project.delegate, "codex", *TASK, "--worktree") for _ in range(50)]
        while not all(launch.done() for launch in launches) or any(store.record(n).is_live() for n in store.names()):
            listing = project.delegate("list", "--json").json
            seen |= {run["status"] for run in listing["runs"]} | set(listing["damaged"])
    assert len({launch.result()["RUN_DIR"] for launch in launches}) == 50
    assert seen <= {"running", "completed"} and project.dirt == ""
    runs = project.delegate("list", "--json").json["runs"]
    assert [(run["status"], run["verdict"]) for run in runs] == [("completed", "needs-review")] * 50


def test_one_of_many_launches_gets_the_tree(project):
    project.script(f"{gate('work')}; {EDIT}")
    results = together(*[lambda: project.delegate("codex", *TASK)] * 6)
    open_gate(project, "work")
    assert sorted(result.code for result in results) == [0, 4, 4, 4, 4, 4]
    assert project.delegate("wait", "last").code == 0 and len(project.calls) == 1


@pytest.mark.parametrize("place", [(), ("--worktree",)], ids=["in place", "worktree"])
def test_two_accepts_land_once(project, place):
    run = project.run(EDIT, *place)
    assert [result.code for result in together(*[lambda: project.accept(run, "--commit")] * 2)] == [0, 0]
    assert project.sh("git rev-list --count HEAD") == "2\n" and project.read(STORY).count("\n| 20") == 2


def test_accept_against_reject_has_one_winner(project):
    run = project.run(EDIT)
    codes = [result.code for result in together(lambda: project.accept(run), lambda: project.review(run, "--reject"))]
    decision = project.delegate("status", run)["DECISION"]
    landed = ("weight" in project.read("shop/price.py"), project.read(STORY) != STORY_TEXT)
    assert (codes, decision, landed) in (([0, 4], "accepted", (True, True)), ([4, 0], "rejected", (False, False)))


def test_two_iterates_start_one_attempt(project):
    run = project.run(EDIT)
    codes = sorted(result.code for result in together(*[lambda: project.delegate("iterate", run)] * 2))
    assert codes == [0, 4] and project.delegate("wait", run)["ATTEMPT"] == "2"


@pytest.mark.parametrize("supervisor", ["dead", "alive"])
def test_pid_that_has_changed_hands_is_never_signalled(project, supervisor):
    started, executor = project.hanging()
    file = project.record(started["RUN_DIR"]) / "run.json"
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as bystander:
        file.write_text(json.dumps(json.loads(file.read_text()) | {"pid": bystander.pid}))
        if supervisor == "dead":
            os.kill(int(started["PID"]), signal.SIGKILL)
            assert project.delegate("cancel", "last")["STATUS"] == "lost"
        else:
            interrupt(Store(project.root / ".git/aiox").record(file.parent.name))
            os.kill(int(started["PID"]), signal.SIGTERM)
        eventually(lambda: not is_alive(executor) and not is_alive(started["PID"]))
        assert bystander.poll() is None
