"""The whole loop in repositories and folders of less usual kinds."""

import pytest

from support.batches import batch, filed, gate, is_at_gate, listed, open_gate, task
from support.project import EDIT, FILES, STORY, TASK, Project, eventually

PLACES = pytest.mark.parametrize("place", [(), ("--worktree",)], ids=["in place", "worktree"])
PROMPT = ("-t", "job", "-p", "Do it", "--criterion", "It is done", "--foreground")


def loop(project, *arguments):
    project.script(f"{EDIT}; git commit -qam wip || true", "echo x > shop/new.py")
    assert project.delegate("codex", *TASK, "--foreground", *arguments).code == 0
    assert project.delegate("iterate", "last", "--foreground").code == 0
    assert project.review("last").changed == {"shop/price.py", "shop/new.py"}


@PLACES
@pytest.mark.parametrize("kind", ["detached", "linked"])
def test_detached_head_and_the_users_own_worktree(project, kind, place):
    project.sh("git checkout -q --detach" if kind == "detached" else "git worktree add -q ../linked")
    project.root = project.root if kind == "detached" else project.root.with_name("linked")
    loop(project, *place)
    assert project.accept("last", "--commit").code == 0 and project.dirt == ""
    assert project.sh("git rev-list --count main; git rev-list --count HEAD") == "1\n2\n"


@pytest.mark.slow
@PLACES
def test_repository_without_a_commit(tmp_path, place):
    project = Project(tmp_path, files={})
    project.write({name: FILES[name] for name in (".aiox/config.yaml", STORY)})
    assert project.accept(project.run("mkdir shop; echo x > shop/new.py", *place), "--commit").code == 0
    assert project.sh("git ls-files") == f"shop/new.py\n{STORY}\n"


def test_outside_git(project):
    project.sh("rm -rf .git")
    run = project.run(EDIT, "--skip-git-check")
    again = project.delegate("iterate", run, "--foreground")["RUN_DIR"]
    assert project.accept(again, "--commit").code == 4
    assert project.accept(again).code == 0 and "[x]" in project.read(STORY)


def test_worktree_for_a_subfolder_and_changes_of_kind(project):
    script = "rm tax.py price.py; mkdir tax.py; echo x > tax.py/inner; ln -s tax.py/inner price.py"
    project.script(script)
    assert project.delegate("codex", *PROMPT, "-d", "shop", "--allow", ".", "--worktree").code == 0
    assert project.accept("job", "--commit").code == 0 and project.dirt == ""
    assert (project.root / "shop/price.py").is_symlink() and project.read("shop/price.py") == "x\n"


def test_attempt_that_timed_out_is_built_on(project):
    project.script(f"{EDIT}; sleep 60", "echo x > shop/new.py")
    ended = project.delegate("codex", *TASK, "--foreground", "--idle-timeout", "2", "--attempts", "2")
    assert ended.code == 0 and project.review("last").changed == {"shop/price.py", "shop/new.py"}


def test_batch_whose_branch_is_being_looked_at(project):
    listed(project, task(project, "a"), task(project, "b", f"{gate('b')}; echo b > shop/b.py", depends_on=["a"]))
    name = batch(project).json["run_dir"].rpartition("/")[2]
    eventually(lambda: is_at_gate(project, "b"), 120)
    project.sh(f"git worktree add -q ../look aiox/{name}")
    looking = "cd ../look; git symbolic-ref HEAD; git log --format=%H; git status --porcelain"
    before = project.sh(looking)
    open_gate(project, "b")
    assert project.delegate("wait", name).code == 0 and project.sh(looking) == before
    assert project.accept(name).code == 0 and filed(project) == {"a": "completed", "b": "completed"}
    assert project.sh(looking) == before
