"""Checks: what they may do, what is made of their results, and when they run again."""

import os
import shutil
from pathlib import Path

import psutil
import pytest

from support.project import BREACH, EDIT
from support.reviewing import LEDGER, PRICE, TAX

COUNT = f'! grep -q weight {PRICE} || echo x >> "$STAGE/count"'  # The baseline is checked too, and is not counted.


def checked(project, *commands, script=EDIT):
    return project.review(project.run(script, *(word for command in commands for word in ("--check", command))))


def count(project):
    return len((project.stage / "count").read_text().split())


@pytest.mark.smoke
def test_a_failure_carries_its_tail_and_a_log(project):
    review = checked(project, "seq 500; echo broken >&2; exit 3", "true")
    failing, passing = review.json["checks"]
    assert (review.items["checks"], failing["exit_code"], passing["exit_code"]) == ("fail", 3, 0)
    assert failing["tail"].endswith("500\nbroken") and Path(failing["log"]).read_text().startswith("1\n2\n")


@pytest.mark.parametrize(("command", "said"), [("false", "already failed"), (f"! grep weight {PRICE}", "it passed")])
def test_a_failure_is_compared_with_the_baseline(project, command, said):
    assert said in checked(project, command).says("checks")
    assert len(project.sh("git worktree list").splitlines()) == 1


def test_a_check_that_hangs_or_asks_is_ended_with_its_children(project):
    project.configure("review: {check_timeout: 1}\n")
    review = checked(project, "setsid sleep 7357 & sleep 7357", "sleep 7357 & read answer; true")
    assert [each["timed_out"] for each in review.json["checks"]] == [True, False]
    assert review.items["checks"] == "fail"
    assert not [each for each in psutil.process_iter(["cmdline"]) if each.info["cmdline"] == ["sleep", "7357"]]


def test_a_check_cannot_pass_its_failure_off_as_the_confinements(project):
    assert checked(project, "echo 'bwrap: cannot mount'; false").items["checks"] == "fail"


def test_what_checks_write_is_reported_and_never_reaches_the_checkout(project):
    run = project.run(EDIT, "--check", f"echo x >> {LEDGER}; echo x >> {TAX}; date +%N | tee shop/out > report.xml")
    review = project.review(run)
    assert (review.items["scope"], review.items["checks"], review.changed) == ("pass", "open", {PRICE})
    [finding] = [each for each in review.json["findings"] if each["item"] == "checks"]
    assert f"rewrote {LEDGER}, {TAX}" in finding["message"]
    assert review.json["checks"][0]["created"] == ["report.xml", "shop/out"]
    assert project.dirt == f" M {PRICE}\n"


def test_results_are_reused_until_the_tree_changes_or_a_rerun_is_asked(project):
    project.open_stage()
    run = project.run(EDIT, "--check", COUNT)
    project.review(run)
    assert count(project) == 1
    project.review(run, "--rerun")
    assert count(project) == 2
    project.sh(EDIT)
    project.review(run)
    project.review(run)
    assert count(project) == 3


@pytest.mark.parametrize("script", [BREACH, "git tag v1", "echo x >> .env"])
def test_nothing_runs_on_work_that_fails_a_gate(project, script):
    project.open_stage()
    assert checked(project, COUNT, script=f"{EDIT}; {script}").items["checks"] == "open"
    assert not (project.stage / "count").exists()


def test_checks_are_those_of_the_launch(project):
    project.configure("review: {checks: ['false']}\n")
    run = project.run(EDIT)
    project.sh("sed -i s/false/true/ .aiox/config.yaml")
    assert project.review(run, "--rerun").items["checks"] == "fail"


def test_a_criterion_is_settled_by_its_command_and_no_other_text_is_run(project):
    project.open_stage()
    project.commit({"Makefile": "test:\n\ttrue\nlint:\n\tfalse\n"})
    criteria = ["`make test` passes", "`make lint` exits with 0", f"`{COUNT}` passes", f"`make test; {COUNT}` passes"]
    review = project.review(project.run(EDIT, *(word for text in criteria for word in ("--criterion", text))))
    expected = ["pass" if shutil.which("make", path=os.defpath) else "fail", "fail", "open", "open"]
    assert [each["status"] for each in review.json["criteria"][2:]] == expected
    assert not (project.stage / "count").exists()


def test_the_projects_own_items(project):
    project.write({"done.md": "# Done\n\n- [ ] Errors are logged\n"})
    entries = f"{{id: priced, command: grep -q weight {PRICE}}}, {{id: taxed, command: grep weight {TAX}}}, done.md"
    project.configure(f"review:\n  checklist: [{entries}]\n")
    run = project.run(EDIT)
    items = project.review(run).items
    assert (items["priced"], items["taxed"], items["project-3"]) == ("pass", "fail", "open")
    assert project.accept(run).code == 1
    assert project.accept(run, "--waive", "taxed", "--reason", "later").code == 0


def test_the_projects_own_tools_come_first_on_the_path(project):
    project.write({".venv/pyvenv.cfg": "", ".venv/bin/pytest": "exit 0", "node_modules/.bin/vitest": "exit 0"})
    project.sh("chmod +x .venv/bin/pytest node_modules/.bin/vitest")
    assert checked(project, "pytest", "vitest").items["checks"] == "pass"


def test_a_log_keeps_its_start_and_its_end(project):
    flood = f"! grep -q weight {PRICE} || {{ echo first; yes some words | head -c 30000000; echo last; }}"
    log = Path(checked(project, flood).json["checks"][0]["log"]).read_text()
    assert len(log) < 15_000_000 and log.startswith("first\n") and log.endswith("last\n") and "left out here" in log


def test_a_check_may_use_bash_and_end_its_own_process_group(project):
    review = checked(project, "source /dev/null && [[ 1 ]]", "trap '' TERM; sleep 9 & kill 0; exit 3", "true")
    assert [each["exit_code"] for each in review.json["checks"]] == [0, 3, 0]


@pytest.mark.parametrize("change", ["echo two > node_modules/dep/index.js", "rm -r node_modules/dep", "rm ../bin/dep"])
def test_a_pass_does_not_outlive_what_was_installed(project, change):
    project.write({"node_modules/dep/index.js": "one\n", "node_modules/other/index.js": ""})
    (project.bin / "dep").symlink_to(shutil.which("true"))
    run = project.run(EDIT, "--check", "dep && grep -q one node_modules/dep/index.js")
    assert project.review(run).items["checks"] == "pass"
    project.sh(change)
    assert project.accept(run).code == 1


def test_an_old_baseline_is_run_again_before_it_accuses_the_executor(project):
    project.open_stage()
    check = ("--check", 'test ! -e "$STAGE/upgraded"')
    project.review(project.run(EDIT, *check), "--reject")
    (project.stage / "upgraded").touch()
    assert "already failed at the baseline" in project.review(project.run(f"date > {TAX}", *check)).says("checks")
