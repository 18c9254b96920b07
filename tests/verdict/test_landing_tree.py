"""Checks see the tree that would land, and the review names what they would otherwise have passed on."""

import shlex
import socket
import sys

import pytest

from support.project import EDIT, TASK, eventually
from support.reviewing import PRICE


def doubts(review):
    return {(each["rule"], each["path"]) for each in review.json["findings"] if each["doubt"]}


def test_a_new_ignored_source_file_is_kept_from_the_checks_and_named_in_each_attempt(project):
    project.commit({".gitignore": ".env\nlib/\n", "shop/lib/old.sh": ""})
    project.script("echo true > shop/lib/weigh.sh; echo '. shop/lib/weigh.sh' > shop/main.sh", EDIT)
    project.delegate("codex", *TASK, "--check", "test ! -e shop/main.sh || sh -e shop/main.sh", "--foreground")
    project.delegate("iterate", "last", "--foreground")
    review = project.review("last")
    assert review.items["checks"] == "fail" and doubts(review) == {("ignored-source", "shop/lib/weigh.sh")}


def test_a_file_added_to_a_bulky_ignored_folder_is_kept_from_the_checks(project):
    project.commit({".gitignore": ".env\ndata/\n"})
    project.sh("mkdir data; echo old > data/old.json; truncate -s 100M data/large")
    run = project.run(
        f"{EDIT}; echo new > data/new.json", "--check", "grep old data/old.json && ! grep new data/new.json"
    )
    review = project.review(run)
    assert review.items["checks"] == "pass" and "data/new.json" in " ".join(review.json["notes"])


def test_an_edit_to_an_installed_package_is_a_doubt_that_attest_all_does_not_settle(project):
    project.write({"node_modules/scale/index.js": "one\n"})
    run = project.run(f"{EDIT}; echo two >> node_modules/scale/index.js", "--check", "true")
    assert doubts(project.review(run)) == {("edited-package", "node_modules/scale/index.js")}
    assert project.accept(run).code == 7


def test_a_change_that_needs_the_users_uncommitted_work_is_a_doubt(project):
    project.write({"billing/draft.sh": "true\n"})
    check = ("--allow-dirty", "--check", "test ! -e shop/main.sh || sh -e shop/main.sh")
    for where in ((), ("--worktree",)):
        run = project.run("echo '. billing/draft.sh' > shop/main.sh", *check, *where)
        assert doubts(project.review(run)) == {("needs-uncommitted", "billing/draft.sh")}
        project.review(run, "--reject")
    assert doubts(project.review(project.run(EDIT, *check))) == set()


def test_the_baseline_is_checked_while_the_executor_works_and_once_for_all_runs(project):
    project.open_stage()
    check = ("--check", f'grep -q weight {PRICE} || echo x >> "$STAGE/baseline"')
    run = project.run(f'until [ -e "$STAGE/baseline" ]; do sleep .05; done; {EDIT}', *check, "--timeout", "60")
    project.review(run, "--reject")
    project.run(EDIT, *check)
    assert (project.stage / "baseline").read_text() == "x\n"


def test_cancel_ends_the_baselines_check(project):
    project.open_stage()
    started, _ = project.hanging("true", "--check", 'touch "$STAGE/began"; flock "$STAGE/held" sleep 600')
    eventually(lambda: project.call("flock", "-n", project.stage / "held", "true").code)
    project.delegate("cancel", started["RUN_DIR"])
    assert project.call("flock", "-n", project.stage / "held", "true").code == 0


def test_a_check_that_failed_and_then_passed_on_one_tree_is_flaky(project):
    project.open_stage()
    run = project.run(EDIT, "--check", f'! grep -q weight {PRICE} || test -e "$STAGE/lucky"')
    (project.stage / "lucky").touch()
    review = project.review(run, "--rerun")
    assert review.items["checks"] == "open" and "flaky" in review.says("checks")


def test_a_missing_program_is_told_at_launch_and_by_doctor_and_costs_no_attempt(project):
    project.configure("review: {checks: [absent-runner test]}\n")
    criterion = ("--criterion", "`absent-runner test` passes")
    ended = project.delegate("codex", *TASK, *criterion, "--attempts", "3", "--foreground")
    assert "absent-runner is not installed" in ended.err and (ended["STATUS"], len(project.calls)) == ("blocked", 1)
    assert "absent-runner is not installed" in project.delegate("doctor").out


def test_a_check_finds_what_an_earlier_one_built_from_the_same_tree(project):
    checks = ("--check", f"cp {PRICE} made.txt", "--check", f"cmp {PRICE} made.txt")
    assert project.review(project.run(EDIT, *checks)).items["checks"] == "pass"


def test_checks_that_share_the_network_take_turns_at_a_port(project):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    project.configure("review: {network: true}\n")
    code = f"import socket, time; server = socket.create_server(('127.0.0.1', {port})); time.sleep(1)"
    runs = [project.start(EDIT, "--worktree", "--check", f"{sys.executable} -c {shlex.quote(code)}") for _ in range(2)]
    project.delegate("wait", *(run["RUN_DIR"] for run in runs))
    assert [project.review(run["RUN_DIR"]).items["checks"] for run in runs] == ["pass", "pass"]


def test_a_worktree_gets_submodules_and_dependencies_unasked(project):
    project.sh("git init -q ../part; cd ../part; echo true > part.sh; git add .; git commit -qm part")
    project.sh("git -c protocol.file.allow=always submodule -q add ../part libs/part; git commit -qm part")
    project.write({"node_modules/scale/index.js": "one\n"})
    needs = "sh libs/part/part.sh && grep one node_modules/scale/index.js"
    run = project.run(f"{needs} && {EDIT}", "--worktree", "--check", needs)
    assert project.review(run).items["checks"] == "pass" and project.accept(run).code == 0


def test_setup_may_fetch_submodules_and_install_hooks_without_touching_the_users_repository(project):
    project.sh("git init -q ~/part; cd ~/part; echo true > part.sh; git add .; git commit -qm part")
    project.sh("git config --global protocol.file.allow always; git submodule -q add ~/part libs/part")
    project.configure("worktree: {setup: [git submodule update --init, git config core.hooksPath .husky]}\n")
    project.sh("git submodule -q deinit -f libs/part")
    before = project.read(".git/config")
    review = project.review(project.run(EDIT, "--worktree", "--check", "sh libs/part/part.sh"))
    assert (review.items["checks"], review.items["repository"], review.changed) == ("pass", "pass", {PRICE})
    assert project.read(".git/config") == before


@pytest.mark.parametrize(("mine", "code"), [("fine", 0), ("broken", 1)])
def test_a_merged_tree_is_set_up_in_a_copy_that_leads_nowhere(project, mine, code):
    project.sh("git init -q ../part; cd ../part; echo true > part.sh; git add .; git commit -qm part")
    project.sh("git -c protocol.file.allow=always submodule -q add ../part libs/part; echo made >> .git/info/exclude")
    setup = "git log -1 && sh libs/part/part.sh && git config planted.by setup && cp README.md made"
    project.configure(f"worktree: {{setup: ['{setup}']}}\n")
    run = project.run(EDIT, "--worktree", "--check", "test -f made && ! grep broken made")
    project.commit({"README.md": f"{mine}\n"})
    accepted = project.accept(run)
    assert accepted.code == code, accepted
    assert ("on the merged tree" in accepted.err) == bool(code)
    assert "planted" not in project.read(".git/config") and not (project.root / "made").exists()
    assert list(project.home.glob(".local/state/aiox-delegate/copies/*/single-use/[0-9]*")) == []


def test_outside_git_checks_change_nothing_either(project):
    project.sh("rm -rf .git")
    run = project.run(EDIT, "--skip-git-check", "--check", f"grep weight {PRICE} && rm {PRICE}")
    assert project.review(run).items["checks"] == "pass" and "weight" in project.read(PRICE)
