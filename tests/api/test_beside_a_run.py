"""The user's activity is not the executor's, and a command refuses where it cannot foresee the result."""

import os
import shutil
import signal
import time

import pytest

from aiox_delegate.tree import observe
from support.batches import batch, listed, task
from support.beside import NUMBERED, pull, reject, subjects, teammate
from support.project import EDIT, FILES, STORY, TASK, Project, eventually, is_alive
from support.reviewing import LEDGER, PRICE, TAX, made_up, state

THEIRS = f"sed -i 's/^n0 = 0/n0 = 100/' {PRICE}; git rm -q tests/test_price.py; echo x >> {LEDGER}"
PULLED = NUMBERED.replace("n0 = 0", "n0 = 100")
OWN_COMMIT = "echo mine >> README.md; git commit -qm mine README.md"
WAYS_IN = {
    "pull": pull(THEIRS),
    "pull under a commit of the user's": f"{teammate(THEIRS)}; {OWN_COMMIT}; git pull -qr --autostash ../mate HEAD",
    "merge": f"{teammate(THEIRS)}; {OWN_COMMIT}; git fetch -q ../mate; git merge -q --autostash --no-edit FETCH_HEAD",
    "cherry-pick": f"{teammate(THEIRS)}; git fetch -q ../mate; git stash -q; git cherry-pick FETCH_HEAD; git stash pop",
}


@pytest.fixture
def numbered(project):
    project.commit({PRICE: NUMBERED})


@pytest.mark.parametrize("way", WAYS_IN)
def test_what_comes_in_is_no_part_of_the_change(project, numbered, way):
    run = project.run(EDIT)
    project.sh(WAYS_IN[way])
    review = project.review(run)
    assert (review.code, review.changed, review.json["changes"][0]["added"]) == (7, {PRICE}, 1)
    history = subjects(project)
    reject(project)
    assert (project.dirt, project.read(PRICE), subjects(project)) == ("", PULLED, history)


def test_a_pull_does_not_stand_in_the_way_of_iterate_and_accept(project, numbered):
    project.run(EDIT)
    project.sh(pull(THEIRS))
    project.script(f"echo more >> {TAX}")
    project.delegate("iterate", "last", "--from", "1", "--foreground")
    assert project.accept("last", "--commit").changed == {PRICE, TAX}
    assert (project.dirt, project.read(PRICE)) == ("", f"{PULLED}weight\n")


def test_a_pull_that_conflicts_with_the_work_is_left_by_a_reject(project):
    project.run(EDIT)
    project.sh(pull(f"echo theirs >> {PRICE}"))
    assert "<<<<" in project.read(PRICE)
    reject(project)
    assert (project.dirt, project.read(PRICE)) == ("", "base = 1\ntheirs\n")


def test_the_executors_rebased_commit_is_undone_without_the_pulled_one(project, numbered):
    project.sh(teammate(THEIRS))
    project.run(f"{EDIT}; git commit -qam work")
    project.sh("git pull -q --rebase ../mate HEAD")
    assert PRICE in reject(project)["notes"][0]
    assert (project.dirt, project.read(PRICE)) == (f"M  {PRICE}\n", PULLED)


def test_a_pull_during_the_run_is_open_and_stays(project, numbered):
    run = project.run(f"{EDIT}; {pull(f'{THEIRS}; echo x >> {STORY}')}; echo x >> {TAX}; git commit -qm work {TAX}")
    review = project.review(run)
    assert (review.changed, review.items["scope"], review.items["repository"]) == ({PRICE, TAX}, "pass", "open")
    assert review.items["story-state"] == "pass"
    reject(project)
    assert (project.dirt, project.read(PRICE), subjects(project)[0]) == ("", PULLED, "theirs")


def test_the_executor_answers_for_a_local_branch_that_it_merges(project):
    project.sh(f"git switch -qc other; echo x >> {LEDGER}; git commit -qam other; git switch -q main")
    assert project.review(project.run(f"git merge -q other; {EDIT}")).flagged == {LEDGER}


def test_a_reset_to_the_remote_is_no_pull(project):
    project.sh(f"{teammate(f'echo x >> {TAX}')}; git remote add origin ../mate; git fetch -q; {OWN_COMMIT}")
    assert project.review(project.run(f"git reset -q --hard origin/main; {EDIT}")).items["repository"] == "fail"
    reject(project)
    assert (subjects(project)[0], project.dirt) == ("mine", "")


def test_a_dropped_stash_of_another_worktree_is_open_and_comes_back(project):
    project.sh("git worktree add -q ../side -b side; cd ../side; echo x >> README.md; git stash -q")
    assert project.review(project.run(f"{EDIT}; git stash clear")).items["repository"] == "open"
    reject(project)
    assert "side" in project.sh("git stash list")


def test_reject_stages_no_revert_of_the_users_own_commit(project, numbered):
    project.run(EDIT)
    project.sh(f"sed -i 's/^n0 = 0/n0 = 100/' {PRICE}; git commit -qam mine")
    reject(project)
    assert project.sh(f"git show :{PRICE}") == project.read(PRICE) == PULLED


@pytest.mark.parametrize(
    ("away", "back"),
    [
        ("git stash -q; git switch -q other", "git switch -q main; git stash pop -q"),
        ("git rebase --autostash -x false other || true", "git rebase --abort"),
        ("git merge --autostash --no-commit --no-ff other", "git merge --abort"),
    ],
    ids=["switch", "rebase", "merge"],
)
def test_decisions_wait_until_the_user_is_back(project, away, back):
    project.sh(f"git switch -qc other; echo other > {PRICE}; git commit -qam other; git switch -q main; {OWN_COMMIT}")
    run = project.run(EDIT)
    project.sh(away)
    before = state(project)
    assert project.review(run).json["changes"][0]["added"] == 1
    refusals = [project.review(run, "--reject"), project.accept(run), project.delegate("iterate", run)]
    assert [each.code for each in refusals] == [4, 4, 4] and state(project) == before
    project.sh(back)
    reject(project)
    assert project.dirt == ""


def test_a_worktree_run_is_not_accepted_inside_a_rebase_and_names_its_branch(project):
    run = project.run(EDIT, "--worktree")
    project.sh(f"git switch -qc hotfix; {OWN_COMMIT}; git rebase -x false main || true")
    assert project.accept(run, "--commit").code == 4 and project.dirt == ""
    project.sh("git rebase --abort")
    assert project.accept(run, "--commit").json["branch"] == "hotfix"


def test_work_lands_after_the_state_folder_is_gone(project, numbered):
    run = project.run(EDIT, "--worktree")
    project.commit({PRICE: PULLED})
    shutil.rmtree(project.home / ".local/state")
    project.sh("git worktree prune")
    assert project.accept(run).code == 0 and project.read(PRICE) == f"{PULLED}weight\n"


@pytest.mark.parametrize("place", ["../side", "build/side"])
def test_another_worktree_is_none_of_the_runs_business(project, place):
    project.sh(f"git worktree add -q {place} -b side")
    there = f"""cd {place}; {OWN_COMMIT}; git tag v1; echo x >> README.md; git stash -q; git switch -qc next
        echo PORT=1 > .env"""
    run = project.run(f"{EDIT}; {there}")
    assert project.review(run).code == 7
    reject(project)
    assert subjects(project, "side")[0] == subjects(project, "v1")[0] == "mine" and project.sh("git stash list")
    assert project.read(f"{place}/.env") == "PORT=1\n" and project.dirt == ""


def test_reject_leaves_the_branch_of_a_worktree_that_is_gone(project):
    project.run(f"{EDIT}; git worktree add -q ../side -b side; (cd ../side; {OWN_COMMIT}); git worktree remove ../side")
    reject(project)
    assert subjects(project, "side")[0] == "mine"


def test_a_worktree_inside_the_tree_is_no_uncommitted_work(project):
    project.sh("git worktree add -q side -b side")
    assert project.review(project.run(f"{EDIT}; echo x >> side/README.md")).changed == {PRICE}


@pytest.mark.slow
@pytest.mark.parametrize("is_noticed", [True, False], ids=["seen at once", "seen much later"])
def test_work_after_a_run_was_lost_is_the_users(tmp_path, is_noticed):
    project = Project(tmp_path)
    started, command = project.hanging(EDIT)
    os.kill(int(started["PID"]), signal.SIGKILL)
    os.kill(command, signal.SIGKILL)
    eventually(lambda: not is_alive(started["PID"]))
    if is_noticed:
        assert project.delegate("status", "last")["STATUS"] == "lost"
    else:
        time.sleep(observe.GRACE_SECONDS + 1.1)
    project.sh(f"{OWN_COMMIT}; echo mine >> {TAX}; echo A=1 >> .env; echo x >> {LEDGER}; git stash -q -- billing")
    reject(project)
    assert (project.dirt, subjects(project)[0]) == (f" M {TAX}\n", "mine")
    assert "A=1" in project.read(".env") and project.sh("git stash list")


@pytest.mark.parametrize("decision", [("--reject",), ("--accept", "--attest", "all")], ids=["reject", "accept"])
def test_a_batchs_branch_stays_if_the_user_has_committed_on_it(project, decision):
    listed(project, task(project, "a"))
    branch = f"aiox/{batch(project, '--foreground').json['run_dir'].rpartition('/')[2]}"
    project.sh(f"git switch -q {branch}; {OWN_COMMIT}; git switch -q main")
    assert branch in project.review("last", *decision).json["notes"][0]
    assert subjects(project, branch)[0] == "mine" and project.read("README.md") == FILES["README.md"]


@pytest.mark.parametrize("path", [PRICE, STORY])
@pytest.mark.parametrize(("flag", "place"), [("--skip-worktree", ()), ("--assume-unchanged", ("--worktree",))])
def test_commit_takes_no_edit_that_git_was_told_to_overlook(project, numbered, flag, place, path):
    project.write({path: project.read(path).replace("\n", f"\n{made_up(8)}\n", 1)})
    project.sh(f"git update-index {flag} {path}")
    run = project.run(EDIT, *place)
    refused = project.accept(run, "--commit")
    assert refused.code == 4 and path in refused.err
    assert project.accept(run).code == 0 and made_up(8) in project.read(path)


def test_a_marked_file_without_local_edits_is_committed(project):
    project.sh(f"git update-index --assume-unchanged {PRICE}")
    assert project.accept(project.run(EDIT), "--commit").code == 0
    assert "weight" in project.sh(f"git show HEAD:{PRICE}")


@pytest.mark.parametrize("back_to", ["0", "1", "2"])
@pytest.mark.parametrize("edited_after", [1, 2])
def test_a_rollback_and_a_later_reject_leave_the_users_edits(project, back_to, edited_after):
    project.commit({PRICE: "top\n\n\n\nbase = 1\n"})
    project.script(f"echo one >> {PRICE}", f"echo two >> {PRICE}", "echo three > shop/three.py")
    project.delegate("codex", *TASK, "--foreground")
    for attempt, options in enumerate([(), ("--from", back_to)], 1):
        if attempt == edited_after:
            project.sh(f"sed -i s/top/mine/ {PRICE}; echo mine > {TAX}; echo mine > README.md")
        assert project.delegate("iterate", "last", *options, "--foreground").code == 0
    assert project.read(PRICE).split() == ["mine", "base", "=", "1", *["one", "two"][: int(back_to)]]
    assert project.read(TAX) == "mine\n" and project.review("last").items["scope"] == "pass"
    project.review("last", "--reject")
    assert project.read(PRICE).split() == ["mine", "base", "=", "1"] and not (project.root / "shop/three.py").exists()
    assert project.read(TAX) == project.read("README.md") == "mine\n"


def waiting(project, seconds):
    """A run whose first call has done some work and met a usage limit, and whose second call will finish."""
    project.commit({".gitignore": ".env\ndata/\n", PRICE: "top\n\n\n\nbase = 1\n"})
    project.write({"data/mine.csv": "old\n", "data/early.csv": "old\n", "data/late.csv": "old\n"})
    limit = f"echo 'You have hit your usage limit. Try again in {seconds} seconds.' >&2; exit 1"
    project.script(f"echo one >> {PRICE}; rm data/early.csv; {limit}", f"echo two >> {PRICE}; rm data/late.csv")
    started = project.delegate("codex", *TASK, "--attempts", "1")
    eventually((project.record(started["RUN_DIR"]) / "waiting.json").exists)
    return int(started["PID"])


@pytest.mark.parametrize("ending", ["goes on", "cancelled", "killed"])
def test_edits_while_a_run_waits_for_a_usage_limit_are_the_users(project, ending):
    supervisor = waiting(project, 4 if ending == "goes on" else 500)
    os.kill(supervisor, signal.SIGSTOP)  # The wait must not end before the user is done.
    project.sh(f"{OWN_COMMIT}; sed -i s/top/mine/ {PRICE}")
    project.write(dict.fromkeys((TAX, LEDGER, ".env", "data/mine.csv"), "mine\n"))
    assert project.delegate("status", "last", "--json").json["outside_scope"] == []
    os.kill(supervisor, signal.SIGKILL if ending == "killed" else signal.SIGCONT)
    project.delegate("cancel" if ending == "cancelled" else "wait", "last")
    items = project.review("last").items
    assert (items["scope"], items["repository"]) == ("pass", "pass")
    assert ("two" in project.read(PRICE)) == (ending == "goes on")
    assert project.review("last", "--reject").json["decision"] == "rejected"
    assert {project.read(path) for path in (TAX, LEDGER, ".env", "data/mine.csv")} == {"mine\n"}
    assert project.read(PRICE).split() == ["mine", "base", "=", "1"] and "mine" in project.sh("git log -1 --format=%s")
    assert project.read("data/early.csv") == project.read("data/late.csv") == "old\n"


def test_a_run_does_not_go_on_in_a_tree_that_the_user_took_elsewhere_while_it_waited(project):
    supervisor = waiting(project, 4)
    os.kill(supervisor, signal.SIGSTOP)
    project.sh("git stash -q; git switch -qc other HEAD~1")
    os.kill(supervisor, signal.SIGCONT)
    assert "branch was switched" in project.delegate("wait", "last")["REASON"] and len(project.calls) == 1
    project.sh("git switch -q main; git stash pop -q")
    assert project.delegate("iterate", "last", "--foreground")["STATUS"] == "completed"


def test_edits_during_the_pause_before_a_retry_are_the_users(project):
    project.script("echo '429 Too many requests' >&2; exit 1", EDIT)
    project.delegate("codex", *TASK, "--attempts", "2")
    eventually(lambda: list(project.root.glob(".git/aiox/runs/*/paused.json")))
    project.write({LEDGER: "mine\n"})
    assert project.delegate("wait", "last")["STATUS"] == "completed"
    assert project.review("last", "--reject").changed == {PRICE} and project.read(LEDGER) == "mine\n"
