"""`iterate` changes the contract on the record, and redirects a running executor."""

import subprocess

import pytest

from support.project import BREACH, EDIT, FILES, STORY, STORY_TEXT, TASK, is_alive

README = "echo more >> README.md"
CONFIG = ".aiox/config.yaml"


def iterate(project, *arguments):
    return project.delegate("iterate", "last", "--foreground", *arguments)


@pytest.mark.smoke
def test_amendments_reach_the_executor_and_every_later_review(project):
    project.script(f"{EDIT}; {README}", "true")
    project.delegate("codex", *TASK, "--check", "false", "--foreground")
    iterate(project, "--allow", "README.md", "--drop-check", "false", "--check", "true", "--criterion", "It is told")
    told = project.calls[1]
    assert "resume" in told.argv and "README.md was allowed" in told.prompt
    assert "outside the allowed paths" not in told.prompt
    project.write({STORY: STORY_TEXT.replace("negative", "zero")})
    iterate(project)
    review = project.review("last")
    assert (review.items["scope"], [check["command"] for check in review.json["checks"]]) == ("pass", ["true"])
    assert [each["text"] for each in review.json["criteria"]][1:] == ["The price is never zero", "It is told"]
    assert sum("amended" in note for note in review.json["notes"]) == 4
    assert project.accept("last").code == 0


def test_a_path_can_be_forbidden_and_a_forbidden_one_granted(project):
    project.script(f"{EDIT}; {BREACH}", "true")
    project.delegate("codex", *TASK, "--foreground")
    iterate(project, "--allow", "billing/**", "--forbid", "shop/price.py")
    assert project.review("last").flagged == {"shop/price.py"}


def test_the_checks_that_the_user_mended_are_used(project):
    project.configure("review: {checks: [exit 3]}\n")
    project.run(EDIT)
    project.write({CONFIG: FILES[CONFIG] + "review: {checks: [exit 0]}\n"})
    iterate(project)
    review = project.review("last")
    assert review.items["checks"] == "pass" and "`exit 3` was dropped" in review.out


@pytest.mark.parametrize("edit", ["sed -i 's/exit 3/exit 0/'", "echo '{' >>"], ids=["weakened", "broken"])
def test_the_checks_that_the_executor_changed_are_not(project, edit):
    project.configure("review: {checks: [exit 3]}\n")
    project.script(f"{EDIT}; {edit} {CONFIG}", f"git checkout -q {CONFIG}")
    project.delegate("codex", *TASK, "--foreground")
    iterate(project)
    assert project.review("last").items["checks"] == "fail"


def test_the_judge_is_remembered_and_its_tokens_count(project):
    project.run(EDIT)
    project.script("true", marker="required_by", say="{}")
    project.review("last", "--judge", "codex:careful")
    ended = iterate(project)
    assert ["careful" in call.argv for call in project.calls] == [False, True, False, True]
    assert (ended["INPUT_TOKENS"], ended["TOTAL_INPUT_TOKENS"]) == ("100", "400")


def test_a_running_executor_is_watched_and_redirected(project):
    restored = "cp billing/ledger.py kept; mv kept billing/ledger.py; mkdir build; echo x > build/out"
    started, pid = project.hanging(f"{EDIT}; {README}; {restored}")
    assert project.delegate("status", "last", "--json").json["outside_scope"] == ["README.md"]
    waiter = subprocess.Popen(
        ["aiox-delegate", "wait", started["RUN_DIR"]], cwd=project.root, env=project.env, stdout=subprocess.PIPE
    )
    for mistake in (
        ("--drop-check", "absent"),
        ("--allow", ".aiox/**"),
        ("--effort", "huge"),
        ("--max-cost", "1"),
        ("--from", "9"),
    ):
        assert project.delegate("iterate", "last", "--now", *mistake).code == 2
    assert project.delegate("iterate", "last").code == 6 and is_alive(pid)

    (project.stage / "plans/0001/script.last").write_text("git checkout -q README.md")
    second = iterate(project, "--now", "-p", "Leave the README")
    assert not is_alive(pid) and "resume" in project.calls[1].argv
    assert project.review("last").changed == {"shop/price.py"}
    assert f"RUN_DIR={second['RUN_DIR']}\n".encode() in waiter.communicate()[0]


def test_a_check_that_the_user_adds_runs_in_its_configured_place(project):
    project.configure("review: {checks: [test -f built]}\n")
    project.run(EDIT)
    project.write({CONFIG: FILES[CONFIG] + "review: {checks: [touch built, test -f built]}\n"})
    iterate(project)
    checks = project.review("last").json["checks"]
    assert [(each["command"], each["exit_code"]) for each in checks] == [("touch built", 0), ("test -f built", 0)]
