"""Going on with the same work after the user has granted a check what it lacked."""

import pytest

from support.batches import batch, listed, statuses, task
from support.project import EDIT, FILES, TASK

CONFIG = ".aiox/config.yaml"
NEEDS_VARIABLE = ("--check", 'test -n "$SHOP_URL"')
GRANT = "review: {env: [SHOP_URL]}\n"


@pytest.fixture(autouse=True)
def variable(project):
    project.env["SHOP_URL"] = "shop.invalid"


def grant(project):
    project.write({CONFIG: FILES[CONFIG] + GRANT})


def follow(project, review):
    return project.call("sh", "-c", review.json["next"])


@pytest.mark.parametrize("where", [(), ("--worktree",)])
def test_the_hint_leads_to_a_pass_without_another_attempt(project, where):
    run = project.run(EDIT, *NEEDS_VARIABLE, *where)
    failed = project.review(run)
    assert "review.env" in failed.says("checks")
    grant(project)
    assert project.review(run).items["checks"] == "fail"
    assert follow(project, failed).code == 7
    accepted = project.accept(run)
    assert (accepted.code, len(project.calls)) == (0, 1)
    assert 'the contract was amended: after attempt 1, review.env was set to ["SHOP_URL"]' in accepted.json["notes"]


def test_a_rerun_takes_the_grants_and_no_other_setting(project):
    project.configure("review: {checks: ['false']}\n")
    run = project.run(EDIT)
    grant(project)
    assert project.review(run, "--rerun").items["checks"] == "fail"


def test_a_pass_after_a_grant_is_not_flaky(project):
    project.commit({"check.sh": 'test -n "$SHOP_URL"\n'})
    run = project.run(EDIT, "--check", "sh check.sh")
    grant(project)
    assert project.review(run, "--rerun").items["checks"] == "pass"


@pytest.mark.parametrize("is_ignored", [False, True])
def test_the_executors_own_grant_never_counts(project, is_ignored):
    if is_ignored:
        project.sh("git rm -q --cached .aiox/config.yaml; echo .aiox/ >> .gitignore; git commit -qam ignore")
    run = project.run(f"{EDIT}; echo '{GRANT}' >> {CONFIG}", *NEEDS_VARIABLE)
    project.sh(f"echo '# saved again' >> {CONFIG}")
    assert project.review(run, "--rerun", "--waive", "scope", "--reason", "to see").items["checks"] == "fail"


def test_the_grant_of_another_runs_executor_never_counts(project):
    run = project.run(EDIT, *NEEDS_VARIABLE, "--worktree")
    project.run(f"echo '{GRANT}' >> {CONFIG}", "--force")
    review = project.review(run, "--rerun")
    assert review.items["checks"] == "fail"
    assert any("was not read again" in note for note in review.json["notes"])


def test_a_blocked_run_goes_on_by_iterating(project):
    project.start(EDIT, *NEEDS_VARIABLE, "--attempts", "3")
    assert project.delegate("wait", "last")["STATUS"] == "blocked"
    blocked = project.review("last")
    grant(project)
    assert follow(project, blocked).code == 0
    assert project.delegate("wait", "last").code == 0
    review = project.review("last")
    assert review.items["checks"] == "pass" and len(project.calls) == 1
    assert any("before attempt 2, review.env was set" in note for note in review.json["notes"])


def test_a_grant_reaches_the_tasks_of_a_batch_that_have_not_started(project):
    listed(project, task(project, "one"), task(project, "two", depends_on=["one"]))
    assert statuses(batch(project, "--foreground", *NEEDS_VARIABLE)) == {"one": "blocked", "two": "skipped"}
    blocked = project.review("last")
    grant(project)
    assert follow(project, blocked).code == 0
    assert statuses(project.delegate("wait", "last", "--json")) == {"one": "integrated", "two": "integrated"}
    assert project.review("last").items["checks"] == "pass" and len(project.calls) == 2


def test_the_executor_is_called_if_the_work_still_fails_after_a_grant(project):
    project.script(EDIT, "echo mended >> shop/price.py")
    check = 'test -n "$SHOP_URL" || { echo SHOP_URL is not set; exit 1; }; grep -q mended shop/price.py'
    project.delegate("codex", *TASK, "--check", check, "--attempts", "2", "--foreground")
    assert project.delegate("iterate", "last", "--foreground")["STATUS"] == "blocked" and len(project.calls) == 1
    grant(project)
    assert project.delegate("iterate", "last", "--foreground")["STATUS"] == "completed"
    assert project.review("last").items["checks"] == "pass" and "resume" in project.calls[1].argv


def test_a_dropped_check_is_no_longer_warned_of(project):
    run = project.run(EDIT, "--check", "no-such-program")
    again = project.delegate("iterate", run, "--foreground", "--drop-check", "no-such-program")
    assert again.code == 0
    assert "not installed" not in again.out + again.err


def test_a_write_to_a_hidden_folder_names_the_setting(project):
    project.commit({"check.sh": f"echo x > {project.stage}/out\n"})
    assert "review.writable" in project.review(project.run(EDIT, "--check", "sh check.sh")).says("checks")
