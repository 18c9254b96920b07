"""Git and disks as they really are."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest

from support.batches import batch, listed, task
from support.beside import from_outside, needs, reject, subjects, use_new_git
from support.project import EDIT, STORY, Project
from support.reviewing import LEDGER, PRICE, assert_reject_restores, case

PLACES = pytest.mark.parametrize("place", [(), ("--worktree",)], ids=["in place", "worktree"])
OTHER = f"git switch -qc other; echo theirs > {PRICE}; git commit -qam other; git switch -q main"


@pytest.fixture
def project(tmp_path):
    """These tests change the git on PATH, which a forked command would not notice."""
    return Project(tmp_path)


@pytest.fixture
def reftable(project):
    use_new_git(project)
    project.sh("git refs migrate --ref-format=reftable")


def test_reftable_reject_undoes_the_executor_and_spares_another_worktree(project, reftable):
    project.sh(f"{OTHER}; git worktree add -q -b side ../side")
    there = "cd ../side; git commit -qm mine --allow-empty"
    run = project.run(f"{EDIT}; git stash -q; {EDIT}; git commit -qam work; git cherry-pick other || true; {there}")
    assert "a cherry-pick was left unfinished" in project.review(run).says("repository")
    reject(project)
    assert (subjects(project), subjects(project, "side")[0], project.dirt) == (["files"], "mine", "")
    assert project.sh("git stash list; git rev-parse -q --verify CHERRY_PICK_HEAD || true") == ""


def test_reftable_accept_does_not_conclude_a_cherry_pick(project, reftable):
    project.sh(OTHER)
    run = project.run("echo x > shop/new.py", "--worktree")
    project.sh(f"{EDIT}; git commit -qam mine; git cherry-pick other || git add -A")
    assert "cherry-pick" in project.accept(run, "--commit").err and subjects(project)[0] == "mine"


@PLACES
def test_no_hook_from_gits_settings_runs(project, place):
    use_new_git(project)
    ran = project.stage / "ran"
    events = ("post-index-change", "reference-transaction", "post-checkout")
    project.sh(f"git config hook.x.command 'touch {ran}; :'")
    project.sh("; ".join(f"git config --add hook.x.event {event}" for event in events))
    project.run(EDIT, *place)
    reject(project)
    assert not ran.exists()
    project.sh("git tag v1")
    assert ran.exists()


@pytest.mark.parametrize("setting", ["bareRepository", "directory"])
def test_the_whole_loop_under_gits_safety_settings(project, setting):
    listed(project, task(project, "a"))
    if setting == "bareRepository":
        project.sh("git config --global safe.bareRepository explicit")
    elif os.geteuid() == 0:
        project.sh('git config --global safe.directory "$PWD"; chown -R 65534 .')
    else:
        pytest.skip("only root can give the repository away")
    assert batch(project, "--foreground").code == 0 and project.accept("last", "--commit").code == 0
    assert project.delegate("gc", "--older-than", "0").code == 0
    assert project.sh("git for-each-ref refs/aiox") == "" and len(project.sh("git worktree list").splitlines()) == 1


@needs("git-crypt")
def test_git_crypt_in_a_worktree(project):
    project.sh("git-crypt init")
    project.commit({".gitattributes": "*.conf filter=git-crypt diff=git-crypt\n", "shop/a.conf": "plain\n"})
    run = project.run("grep -q plain shop/a.conf; echo more >> shop/a.conf", "--worktree")
    assert project.accept(run, "--commit").code == 0 and project.read("shop/a.conf") == "plain\nmore\n"
    assert "GITCRYPT" in project.sh("git cat-file blob HEAD:shop/a.conf")
    assert project.delegate("gc").code == 0 and (project.root / ".git/git-crypt/keys/default").exists()


def test_core_bare_set_in_place_is_reported_and_undone(project):
    run, start = case(f"{EDIT}; git config core.bare true").run(project)
    assert "core.bare" in project.review(run).says("repository")
    assert_reject_restores(project, run, start)


def test_core_bare_set_from_a_worktree_is_reported(project):
    run = project.run(f"{EDIT}; git config core.bare true", "--worktree")
    assert "core.bare" in project.review(run).says("repository")
    assert project.accept(run).code == 0 and "weight" in project.read(PRICE)


def test_the_empty_file_that_an_older_codex_leaves_is_no_change(project):
    assert project.review(project.run(f"{EDIT}; : > .codex")).changed == {PRICE}
    reject(project)
    assert project.review(project.run(f"{EDIT}; echo x > .codex")).flagged == {".codex"}


@pytest.fixture
def caseless(project):
    with tempfile.TemporaryDirectory(dir=from_outside("CASELESS_DIR")) as folder:
        skip = shutil.ignore_patterns(".git")
        shutil.copytree(project.root, folder, ignore=skip, copy_function=shutil.copyfile, dirs_exist_ok=True)
        Path(folder, ".git").write_text(f"gitdir: {project.root}/.git\n")
        project.root = Path(folder).resolve()
        project.sh("git config core.ignorecase true; git config core.filemode false")
        yield project


def respell(path, name):
    """A FUSE disk remembers the old name for a second."""
    return f"mv {path} {path}.tmp; mv {path}.tmp {name}; sleep 1.1"


def test_reject_keeps_a_file_that_git_spells_in_another_case(caseless):
    caseless.sh(f"{respell(PRICE, 'shop/Price.py')}; echo mine >> shop/Price.py")
    run = caseless.run("echo theirs >> shop/Price.py", "--allow-dirty")
    assert caseless.review(run).changed == {PRICE}
    reject(caseless)
    assert caseless.read("shop/Price.py") == "base = 1\nmine\n"


def test_a_forbidden_folder_is_forbidden_in_either_case(caseless):
    caseless.sh(respell("billing", "Billing"))
    script = "echo x >> Billing/ledger.py; echo x > Billing/new.py; mkdir VAULT; echo x > VAULT/a"
    run = caseless.run(script, "--allow", "**", "--forbid", "vault/**")
    assert caseless.review(run).flagged == {LEDGER, "billing/new.py", "VAULT/a"}


@PLACES
def test_a_rename_by_case_can_be_accepted(caseless, place):
    run = caseless.run(respell(PRICE, "shop/Price.py"), *place)
    assert caseless.accept(run, "--commit").code == 0
    assert caseless.sh("git ls-files shop; ls shop").split() == ["shop/Price.py", "shop/tax.py", "Price.py", "tax.py"]
    assert caseless.read("shop/Price.py") == "base = 1\n"


def test_a_story_that_was_named_in_another_case_is_committed_once(caseless):
    tracked = caseless.sh("git ls-files")
    caseless.delegate("codex", "-s", STORY.replace("stories", "Stories"), "--allow", "shop", "--foreground")
    assert caseless.accept("last", "--commit").code == 0
    assert caseless.sh("git ls-files") == tracked


def test_a_rename_by_case_can_be_rejected(caseless):
    caseless.run(respell(PRICE, "shop/Price.py"))
    reject(caseless)
    assert caseless.sh("ls shop").split() == ["price.py", "tax.py"] and caseless.read(PRICE) == "base = 1\n"
