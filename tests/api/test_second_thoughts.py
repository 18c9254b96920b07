"""A reject needs no working review, and a commit can follow an accept."""

import os
import signal

import pytest

from aiox_delegate.batch import review_batch
from aiox_delegate.verdict import read_change
from support.beside import reject, restore, subjects
from support.project import EDIT, STORY, TASK
from support.reviewing import PRICE, TAX


def crash(*_, **__):
    raise RecursionError("too deep")


def test_a_reject_goes_ahead_when_its_review_crashes(project, monkeypatch):
    project.configure("dev: {auto_review: false}\n")
    project.run(EDIT)
    monkeypatch.setattr(read_change, "read", crash)
    rejected = reject(project)
    assert "the review could not be made: RecursionError: too deep" in rejected["notes"]
    assert project.dirt == "" and "weight" in project.sh(f"git show {rejected['saved']}:{PRICE}")
    assert project.call("aiox-review", "last")["DECISION"] == "rejected"


def test_a_second_reject_goes_ahead_when_the_review_killed_the_first(project, monkeypatch):
    project.run(EDIT)
    project.write({TAX: "a later edit\n"})
    monkeypatch.setattr(read_change, "read", lambda *_: os.kill(os.getpid(), signal.SIGKILL))
    assert project.review("last", "--reject").code == -signal.SIGKILL
    reject(project)
    assert project.dirt == f" M {TAX}\n"


def test_a_reject_goes_ahead_when_the_stored_review_is_damaged(project):
    (project.record(project.run(EDIT)) / "review.json").write_text("{")
    reject(project)
    assert project.dirt == ""


def test_a_batch_is_rejected_when_its_review_crashes(project, monkeypatch):
    project.delegate("batch", STORY, "--allow", "shop/**", "--foreground")
    monkeypatch.setattr(review_batch, "review", crash)
    assert "weight" in project.sh(f"git show {reject(project)['saved']}:{PRICE}")


@pytest.mark.parametrize("how", ["in place", "worktree", "batch"])
def test_a_commit_can_follow_an_accept(project, how):
    launch = {"in place": ("codex", *TASK), "worktree": ("codex", *TASK, "--worktree")}
    project.delegate(*launch.get(how, ("batch", STORY, "--allow", "shop/**")), "--foreground")
    assert project.accept("last").code == 0
    project.sh("echo mine >> README.md; git commit -qm mine README.md; echo more >> README.md")
    for _ in range(2):
        committed = project.accept("last", "--commit", "-m", "Price parcels")
        assert committed.json["commit"] == project.sh("git rev-parse HEAD").strip()
    assert subjects(project) == ["Price parcels", "mine", "files"] and project.dirt == " M README.md\n"


@pytest.mark.parametrize(
    ("before", "after"),
    [(f"echo mine >> {STORY}", "true"), ("true", f"echo mine >> {PRICE}"), ("true", "git switch -qc other")],
)
def test_a_late_commit_takes_nothing_of_the_users(project, before, after):
    project.sh(before)
    project.run(EDIT)
    assert project.accept("last").code == 0
    project.sh(after)
    assert project.accept("last", "--commit").code == 4 and subjects(project) == ["files"]


def test_a_secret_in_a_name_is_hidden_by_every_command(project):
    password = "Zq8vLm2R" + "t9XwKp4s"
    project.write({".env": f"DB_PASS={password}\n", f"{password}.log": "rows"})
    named = f"{'long-' * 9}{password}.txt"
    started, _ = project.hanging(f"echo x > {named}; rm {password}.log; mkdir shop/a; git init -q shop/a/{password}")
    said = [project.delegate("status", "last").out]
    project.delegate("cancel", "last")
    project.review("last")
    project.write({named: "a later edit\n"})
    said += [project.accept("last").err, str(reject(project)), project.delegate("gc", "--older-than", "0").out]
    said += [str(restore(project)), project.review("last").out]
    said += [path.read_text() for path in (project.root / started["RUN_DIR"]).glob("review.*")]
    assert "[redacted]" in said[0] and "[redacted]" in said[1]
    assert password[:8] not in "".join(said)


def test_a_reject_leaves_the_edits_that_the_user_made_between_attempts(project):
    lines = [f"rate_{number} = {number}\n" for number in range(12)]
    project.commit({PRICE: "".join(lines)})
    project.script(f"sed -i.log 1s/0$/first/ {PRICE}", f"echo second >> {PRICE}", f"echo third >> {TAX}")
    project.delegate("codex", *TASK, "--foreground")
    project.sh(f"sed -i.log 6s/5$/mine/ {PRICE}; echo '# mine' > shop/notes.py")
    project.delegate("iterate", "last", "-p", "More", "--foreground")
    project.write({"shop/more.py": "# mine too\n"})
    project.delegate("iterate", "last", "-p", "More", "--foreground")
    marked = {change["path"] for change in project.review("last").json["changes"] if change["later"]}
    assert marked == {PRICE, "shop/notes.py", "shop/more.py"}
    reject(project)
    assert project.dirt == f" M {PRICE}\n?? shop/more.py\n?? shop/notes.py\n"
    assert project.read(PRICE) == "".join(lines).replace("= 5", "= mine")


@pytest.mark.parametrize("damage", ["echo DEBUG=1 >> .env", "rm .env"])
def test_a_protected_file_can_be_put_back_and_the_work_kept(project, damage):
    original = project.read(".env")
    project.run(f"{EDIT}; {damage}")
    project.sh(project.review("last").json["next"])
    assert project.read(".env") == original and project.review("last").items["scope"] == "pass"
    assert project.accept("last").code == 0 and project.read(".env") == original


def test_a_reject_brings_back_an_edit_that_a_later_attempt_undid_but_not_one_that_the_user_did(project):
    project.script(EDIT, "rm shop/notes.py", EDIT)
    project.delegate("codex", *TASK, "--foreground")
    project.write({"shop/notes.py": "# mine\n", "shop/draft.py": "# second thoughts\n"})
    project.delegate("iterate", "last", "-p", "More", "--foreground")
    project.sh("rm shop/draft.py")
    project.delegate("iterate", "last", "-p", "More", "--foreground")
    reject(project)
    assert project.dirt == "?? shop/notes.py\n" and project.read("shop/notes.py") == "# mine\n"
