"""`--accept --commit`: its message, the user's hooks, and one commit for each task of a batch."""

import pytest

from support.batches import batch, listed, task
from support.project import EDIT, STORY

FORMATTER = "grep -q weight shop/price.py || exit 0; sed -i.old s/weight/WEIGHT/ shop/price.py; rm shop/*.old; exit 1"


def hook(project, name, script):
    project.write({f".git/hooks/{name}": f"#!/bin/sh\n{script}\n"})
    project.sh(f"chmod +x .git/hooks/{name}")


def files_of(project, commit):
    return project.sh(f"git show --name-only --format= {commit}").split()


def three_tasks(project):
    shared = {"affects_files": ["shop"]}
    listed(
        project,
        task(project, "a", "echo a > shop/a.py; echo a >> shop/tax.py; echo x > shop/passing.py", **shared),
        task(project, "b", "echo b >> shop/tax.py; rm shop/passing.py", depends_on=["a"], **shared),
        task(project, "c", depends_on=["b"], intent="Fix part c"),
    )
    return batch(project, "--foreground").json["run_dir"]


def test_the_message_is_given_whole(project):
    run = project.run(EDIT)
    assert project.review(run, "--accept", "-m", "fix: x").code == 2
    assert project.accept(run, "--commit", "-m", " ").code == 2
    assert project.accept(run, "--commit", "-m", "fix: weigh parcels", "-m", "#4 asked for it.").code == 0
    assert project.sh("git log -1 --format=%B").strip() == "fix: weigh parcels\n\n#4 asked for it."


@pytest.mark.parametrize("where", [(), ("--worktree",)], ids=["in place", "worktree"])
def test_a_hook_that_formats_and_then_fails(project, where):
    run = project.run(EDIT, *where)
    hook(project, "pre-commit", FORMATTER)
    accepted = project.accept(run, "--commit")
    assert accepted.code == 0 and "your hooks changed the commit in shop/price.py" in accepted.json["notes"]
    assert "WEIGHT" in project.sh("git show HEAD:shop/price.py") and project.dirt == ""


def test_a_hook_that_stages_everything_commits_none_of_the_users_files(project):
    run = project.run(EDIT, "--worktree")
    hook(project, "pre-commit", "git add -A")
    project.sh("echo mine > notes.txt; echo mine >> README.md; echo mine >> billing/ledger.py; git add billing")
    before = project.dirt
    accepted = project.accept(run, "--commit")
    assert accepted.json["commit"] == project.sh("git rev-parse HEAD").strip()
    assert files_of(project, "HEAD") == ["shop/price.py", STORY] and project.dirt == before


def test_a_batch_makes_one_commit_a_task(project):
    run = three_tasks(project)
    project.commit({"README.md": "Moved on.\n"})
    assert project.accept(run, "--commit").code == 0 and project.dirt == ""
    subjects = project.sh("git log -3 --reverse --format=%s").splitlines()
    assert subjects == ["feat: part a [a]", "feat: part b [b]", "fix: fix part c [c]"]
    assert files_of(project, "HEAD~2") == ["shop/a.py", "shop/passing.py", "shop/tax.py"]
    assert project.sh("git show HEAD~2:shop/tax.py") == "tax = 1\na\n"
    assert files_of(project, "HEAD~1") == ["shop/passing.py", "shop/tax.py"]
    assert files_of(project, "HEAD") == ["shop/c.py", "tasks.json"]


def test_a_refusal_of_a_later_commit_takes_back_the_earlier_ones(project):
    run = three_tasks(project)
    head = project.sh("git rev-parse HEAD")
    hook(project, "commit-msg", '! grep -q "part c" "$1"')
    assert project.accept(run, "--commit").code == 4
    assert (project.sh("git rev-parse HEAD"), project.dirt) == (head, "")
    assert project.accept(run, "--commit", "-m", "feat: all parts").code == 0
    assert project.sh("git rev-parse HEAD~") == head and project.dirt == ""


def test_hooks_get_the_users_locale_and_no_location_of_a_calling_hook(project):
    hook(project, "pre-commit", 'echo "$(locale charmap) ${LC_ALL-}${LANGUAGE-}${GIT_NAMESPACE-}" > "$STAGE/seen"')
    run = project.run(EDIT)
    project.env["GIT_NAMESPACE"] = "elsewhere"
    assert project.accept(run, "--commit").code == 0
    assert (project.stage / "seen").read_text().split() == ["UTF-8"]
