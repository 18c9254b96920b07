import json
import shlex
import subprocess
import sys

import pytest

from support.tasks import PASSING, WORK, Staged


@pytest.fixture
def task(tmp_path):
    def run(line, code=0, stdin=""):
        entry = "from aiox_delegate.cli.main import delegate; delegate()"
        command = [sys.executable, "-c", entry, "task", *shlex.split(line)]
        done = subprocess.run(command, cwd=tmp_path, input=stdin, capture_output=True, text=True)
        assert done.returncode == code, done.stderr
        if "--json" in line:
            return json.loads(done.stdout)
        return dict(each.split("=", 1) for each in (done.stderr if code else done.stdout).splitlines())

    return run


def test_a_task_goes_from_draft_to_done(task, tmp_path):
    (tmp_path / "design.md").write_text("design")
    (tmp_path / "work.json").write_text(json.dumps(WORK), "utf-8-sig")
    task("new T-1 --title Login --description Text --criterion Works --architecture --conditional release-note")
    task("attach T-1 spec --summary 'Users sign in'")
    task("attach T-1 plan --allow 'src/**' --check 'make test'")
    task("attach T-1 architecture --ref design.md")
    assert "task approve T-1" in task("advance T-1 --to plan --as plan", 5)["HINT"]
    task(task("approve T-1 --approved-by user")["NEXT"].removeprefix("aiox-delegate task"))
    task("advance .agent/tasks/T-1.json --as /start-task")
    task("attach T-1 implementation --payload work.json")
    task("attach T-1 validation --payload -", stdin=json.dumps(PASSING))
    task("""attach T-1 review --payload '{"verdict": "pass"}'""")
    task("waive T-1 --not-applicable release-note --as ship --reason Internal")
    assert task("advance T-1 --to done --as ship")["STATUS"] == "completed"
    assert {gate["status"] for gate in task("show T-1 --json")["gates"]} == {"passed"}
    assert task("correct T-1 --to review --approved-by user --reason Early")["STATUS"] == "active"
    assert task("waive T-1 --to done --as ship --reason 'No review' --json")["stage"] == "done"


def test_show_writes_nothing_and_text_stays_text(task, tmp_path):
    staged = Staged(tmp_path, title="Login\nSTAGE=done\x1b[2J")
    files = staged.files()
    shown = task("show T-1")
    assert (shown["STAGE"], shown["MISSING_1"]) == ("plan", "no writable scope")
    assert "\x1b" not in shown["TITLE"]
    assert staged.files() == files


def test_an_executor_may_only_look(task, tmp_path, monkeypatch):
    staged = Staged(tmp_path, stage="review")
    monkeypatch.setenv("AIOX_RUN_TOKENS", "outer")
    assert "delegated run" in task("waive T-1 --to done --as ship --reason Done", 5)["ERROR"]
    assert task("show T-1")["STAGE"] == staged.record["stage"] == "review"


@pytest.mark.parametrize(
    "line",
    [
        "",
        "show T-9",
        "attach T-1 plan",
        "attach T-1 plan --payload [1]",
        "attach T-1 review --allow src",
        "waive T-1 --as ship --reason Why",
        "correct T-1 --to spec --reason Why",
    ],
)
def test_bad_usage_exits_2_with_a_hint(task, tmp_path, line):
    Staged(tmp_path)
    assert task(line, 2).keys() == {"ERROR", "HINT"}
