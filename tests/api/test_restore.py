"""What a command overwrites or removes is kept, and `restore` puts it back."""

import pytest

from support.beside import STRIPPING_FILTER, all_objects, needs, reject, restore, subjects
from support.project import EDIT, FILES
from support.reviewing import PRICE, TAX, files, made_up, state

NOTEBOOK, OUTPUTS = "shop/n.nb", "cell\nOUT: hours of results\n"


@pytest.fixture
def notebook(project):
    project.sh(STRIPPING_FILTER)
    project.commit({".gitattributes": "*.nb filter=strip\n", NOTEBOOK: OUTPUTS})


def test_a_key_added_during_the_run_comes_back_and_never_enters_git(project):
    key = made_up(24)
    project.run(f"{EDIT}; echo NEW_KEY={key} >> .env")
    assert reject(project)["kept"] == f".env, {PRICE}"
    assert project.read(".env") == "MODE=local\n" and key not in all_objects(project)
    assert restore(project, ".env")["restored"] == [".env"]
    assert key in project.read(".env") and project.read(PRICE) == FILES[PRICE]


@pytest.mark.smoke
def test_a_whole_reject_comes_back(project):
    script = f"""{EDIT}; git commit -qam one; git tag -a v1 -m v1; git branch spare; git config pull.rebase true
        echo x >> README.md; git stash -q; echo y >> README.md; git stash -q; echo true > .git/hooks/pre-push
        printf '\\377\\r\\n' > shop/raw; chmod 751 shop/raw; ln -s raw shop/link; git init -q shop/clone"""
    project.run(script)
    before = state(project)
    reject(project)
    assert subjects(project) == ["files"] and not (project.root / "shop/clone").exists()
    project.sh("git reflog expire --expire=now --all; git gc -q --prune=now")
    restore(project)
    assert state(project) == before and (project.root / "shop/clone/.git/HEAD").exists()
    assert restore(project)["kept"] is None


def test_restore_keeps_what_is_in_its_way(project):
    project.run(f"{EDIT}; mkdir shop/new; echo x > shop/new/a.py")
    reject(project)
    project.write({PRICE: "mine\n", "shop/new": "a file of mine\n"})
    mine = files(project.root)
    assert restore(project, "--dry-run")["restored"] == ["shop/new/a.py", PRICE] and files(project.root) == mine
    restore(project, "shop")
    assert project.read("shop/new/a.py") == "x\n" and "weight" in project.read(PRICE)
    restore(project, "--undo")
    assert files(project.root) == mine


def test_a_branch_that_has_moved_on_is_not_moved_back(project):
    project.run(f"{EDIT}; git commit -qam theirs")
    reject(project)
    project.commit({TAX: "mine\n"})
    [note] = restore(project)["notes"]
    assert subjects(project) == ["files", "files"] and subjects(project, note.split()[-1])[0] == "theirs"


def test_bad_requests_change_nothing(project):
    project.run(EDIT)
    assert project.delegate("restore", "last").code == 2
    reject(project)
    refused = project.delegate("restore", "last", PRICE, "shop/other.py")
    assert refused.code == 2 and "shop/other.py" in refused.err and project.dirt == ""


def test_a_folder_that_replaced_a_file_loses_no_ignored_file(project):
    project.run(f"rm {TAX}; mkdir {TAX}; echo x > {TAX}/a.py; echo results > {TAX}/run.log")
    reject(project)
    assert project.read(TAX) == FILES[TAX]
    restore(project)
    assert project.read(f"{TAX}/run.log") == "results\n"


def test_iterate_keeps_what_it_rolls_back_and_uncommits(project):
    first = project.run(f"{EDIT}; git commit -qam theirs")
    project.write({PRICE: "base = 1\nweight, as I would have it\n"})  # This edit cannot stay without the executor's.
    project.script("true")
    kept = project.delegate("iterate", first, "--from", "0", "--foreground")["KEPT"]
    assert kept.startswith("main at ") and PRICE in kept and project.dirt == ""
    restore(project, PRICE)
    assert "as I would have it" in project.read(PRICE)


def test_reject_gives_a_filtered_file_its_old_bytes(project, notebook):
    project.run(f"printf 'other\\nOUT: new results\\n' > {NOTEBOOK}")
    reject(project)
    assert project.read(NOTEBOOK) == OUTPUTS
    restore(project)
    assert project.read(NOTEBOOK) == "other\nOUT: new results\n"


@pytest.mark.parametrize("place", [(), ("--worktree",)], ids=["in place", "worktree"])
def test_accept_keeps_what_a_filter_strips(project, notebook, place):
    assert project.accept(project.run(f"echo other > {NOTEBOOK}", *place)).json["kept"] == NOTEBOOK
    restore(project)
    assert project.read(NOTEBOOK) == OUTPUTS


def test_an_accept_that_a_hook_refuses_leaves_the_very_bytes(project, notebook):
    project.sh("echo 'exit 1' > .git/hooks/pre-commit; chmod +x .git/hooks/pre-commit")
    assert project.accept(project.run(f"echo other > {NOTEBOOK}", "--worktree"), "--commit").code == 4
    assert project.read(NOTEBOOK) == OUTPUTS


def test_accepting_an_overwritten_env_file_keeps_the_original(project):
    run = project.run(f"{EDIT}; echo MODE=other > .env")
    assert project.accept(run, "--waive", ".env", "--reason", "Needed").code == 0
    restore(project, ".env")
    assert project.read(".env") == "MODE=local\n"


def test_an_env_file_that_was_edited_again_stays_and_its_original_is_kept(project):
    project.run(f"{EDIT}; echo MODE=other > .env")
    project.sh("echo MINE=1 >> .env")
    reject(project)
    assert project.read(".env") == "MODE=other\nMINE=1\n"
    restore(project, ".env")
    assert project.read(".env") == "MODE=local\n"


@needs("git-lfs")
def test_uncommitted_lfs_work_outlives_a_prune(project):
    project.sh("git lfs install --local")
    project.commit({".gitattributes": "*.csv filter=lfs -text\n", "shop/data.csv": "one\n"})
    project.write({"shop/data.csv": "mine\n"})
    project.run("echo theirs >> shop/data.csv", "--allow-dirty")
    project.sh("git lfs prune")
    reject(project)
    assert project.read("shop/data.csv") == "mine\n"
    project.sh("git lfs prune")
    restore(project)
    assert project.read("shop/data.csv") == "mine\ntheirs\n"
