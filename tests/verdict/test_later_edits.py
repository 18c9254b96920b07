"""Telling the executor's work from what came after it, wherever the run was launched from."""

import pytest

from support.project import BREACH, EDIT, FILES, STORY, Project
from support.reviewing import LEDGER, PRICE, TAX, delegate_from, files

COMMIT = "git add -A; git commit -qm work"


def test_a_touch_up_is_marked_and_reviewed(project):
    run = project.run(EDIT)
    project.sh(f"echo later >> {TAX}")
    assert {each["path"]: each["later"] for each in project.review(run).json["changes"]} == {PRICE: False, TAX: True}


@pytest.mark.parametrize(
    "later",
    [
        f"echo mine >> {LEDGER}",
        f"echo mine >> {LEDGER}; git add billing",
        f"echo mine >> {LEDGER}; git commit -qm mine billing",
        "git rm -qr billing",
        "echo mine > notes.md",
        "echo MINE=1 >> .env",
        f"echo mine >> {STORY}",
    ],
)
def test_an_edit_outside_the_scope_is_the_users_own(project, later):
    run = project.run(EDIT)
    project.sh(later)
    review = project.review(run)
    assert (review.code, review.changed) == (7, {PRICE}), review.json["findings"]
    expected = files(project.root) | {PRICE: (0o644, FILES[PRICE].encode())}
    status, head = project.dirt.replace(f" M {PRICE}\n", ""), project.sh("git rev-parse HEAD")
    assert project.review(run, "--reject").code == 0
    assert (files(project.root), project.dirt, project.sh("git rev-parse HEAD")) == (expected, status, head)


def test_putting_a_breach_back_lifts_the_failure(project):
    run = project.run(f"{EDIT}; {BREACH}; git add -A")
    project.sh("git checkout -q HEAD billing")
    assert project.review(run).items["scope"] == "pass"


def test_an_edit_on_top_of_a_breach_does_not_hide_it(project):
    run = project.run(BREACH)
    project.sh(f"echo mine >> {LEDGER}; {COMMIT}")
    assert LEDGER in project.review(run).flagged


def test_a_touch_up_does_not_make_an_idle_run_a_success(project):
    run = project.run("true")
    project.sh(EDIT)
    assert project.review(run).items["execution"] == "fail"


def test_a_touch_up_does_not_fail_a_read_only_run(project):
    run = project.run("true", "--sandbox", "read-only")
    project.sh(EDIT)
    assert project.review(run).code == 7


@pytest.mark.parametrize(
    ("later", "left"),
    [
        ("a\nb\nweight\nmine\n", "a\nb\nmine\n"),
        ("a\nb\nmine\nweight\n", "a\nb\nmine\n"),
        ("A\nb\nweight\n", "A\nb\n"),
        ("a\nB\nweight\nmine", "a\nB\nmine"),
    ],
)
def test_reject_keeps_later_lines_in_the_same_file(project, later, left):
    project.commit({PRICE: "a\nb\n"})
    run = project.run(EDIT)
    project.write({PRICE: later})
    project.review(run, "--reject")
    assert project.read(PRICE) == left


def test_reject_saves_later_edits_of_the_executors_own_lines(project):
    run = project.run(f"{EDIT}; echo x > shop/new.py")
    project.sh(f"sed -i s/weight/mine/ {PRICE}; echo mine >> shop/new.py")
    rejected = project.review(run, "--reject").json
    assert project.dirt == "" and "shop/new.py" in rejected["notes"][0]
    assert project.sh(f"git show {rejected['saved']}:{PRICE} {rejected['saved']}:shop/new.py").count("mine") == 2


def test_reject_leaves_a_later_folder_where_a_deleted_file_was(project):
    run = project.run(f"{EDIT}; rm {TAX}")
    project.write({f"{TAX}/mine": "mine\n"})
    assert TAX in project.review(run, "--reject").json["notes"][0]
    assert (project.read(f"{TAX}/mine"), project.read(PRICE)) == ("mine\n", FILES[PRICE])


@pytest.mark.parametrize("script", [EDIT, f"{EDIT}; {COMMIT}"], ids=["uncommitted", "committed"])
def test_reject_never_takes_the_users_commit(project, script):
    run = project.run(script)
    project.sh(f"echo mine >> {LEDGER}; {COMMIT}")
    head = project.sh("git rev-parse HEAD")
    assert project.review(run, "--reject").code == 0
    assert (project.sh("git rev-parse HEAD"), project.dirt) == (head, f"M  {PRICE}\n")
    assert project.read(PRICE) == FILES[PRICE] and "mine" in project.read(LEDGER)


def test_all_that_reject_undid_outlives_a_collection(project):
    run = project.run(f"echo one > {PRICE}; {COMMIT}; echo two > {PRICE}; git add -A; echo three > {PRICE}")
    saved = project.review(run, "--reject").json["saved"]
    kept = project.sh(f"git reflog expire --expire=now --all; git gc -q --prune=now; git log -p {saved} -- shop")
    assert "+one" in kept and "two" in kept
    assert project.sh(f"git show {saved}:{PRICE}") == "three\n"


def test_a_displaced_run_keeps_its_review_and_its_work(project):
    first = project.run(EDIT)
    project.sh("git checkout -q .")
    project.run(f"echo x >> {TAX}")
    assert project.review(first).changed == {PRICE}
    assert (project.review(first, "--reject").code, project.accept(first).code) == (4, 4)
    ref = project.review(first).json["next"].split()[-1]
    assert "weight" in project.sh(f"git gc -q --prune=now; git show {ref}:{PRICE}")


def test_a_decided_review_is_final(project):
    run = project.run(BREACH)
    project.review(run, "--reject")
    project.sh(EDIT)
    again = project.review(run, "--rerun")
    assert (again.code, again.changed, again.json["decision"]) == (1, {LEDGER}, "rejected")
    assert project.review(run, "--reject").code == 0 and "weight" in project.read(PRICE)


@pytest.mark.slow
def test_in_a_monorepo_patterns_start_at_the_working_directory(tmp_path):
    project = Project(tmp_path, {f"apps/[a] b/{name}": text for name, text in FILES.items()} | {PRICE: "top\n"})
    run = delegate_from(project, project.root / "apps/[a] b", f"{EDIT}; echo x >> ../../{PRICE}")
    review = project.review(run)
    assert (review.changed, review.flagged) == ({f"apps/[a] b/{PRICE}", PRICE}, {PRICE})
    project.review(run, "--reject")
    assert project.dirt == ""


def test_in_a_linked_worktree_the_other_trees_are_none_of_its_business(project):
    project.sh("git worktree add -q ../linked -b linked")
    elsewhere = f"cd '{project.root}'; echo mine >> README.md; {COMMIT}"
    run = delegate_from(project, project.root.parent / "linked", f"{EDIT}; {BREACH}; {COMMIT}; {elsewhere}")
    review = project.review(run)
    assert (review.changed, review.flagged, review.items["repository"]) == ({PRICE, LEDGER}, {LEDGER}, "pass")
    project.review(run, "--reject")
    assert project.sh("cd ../linked; git status --porcelain; git log --format=%s; git log -1 --format=%s main") == (
        "files\nwork\n"
    )


def test_git_locations_inherited_from_a_hook_are_dropped(project):
    project.sh("git init -q ../other")
    other = project.root.parent / "other"
    inherited = {"GIT_DIR": f"{other}/.git", "GIT_WORK_TREE": str(other), "GIT_INDEX_FILE": f"{other}/index"}
    plain, project.env = project.env, project.env | inherited | {"GIT_LITERAL_PATHSPECS": "1", "GIT_DIFF_OPTS": "-u0"}
    run = project.run(f"{EDIT}; {BREACH}; {COMMIT}", "--check", "true")
    assert project.review(run).flagged == {LEDGER}
    project.review(run, "--reject")
    project.env = plain
    assert project.dirt == "" and not (other / "index").exists()


def test_a_review_leaves_the_users_index_alone(project):
    run = project.run(f"{EDIT}; echo x > shop/new.py")
    index = (project.root / ".git/index").read_bytes()
    project.review(run)
    assert (project.root / ".git/index").read_bytes() == index


def test_outside_git_what_needs_it_is_open(project):
    project.sh("rm -rf .git")
    items = project.review(project.run(EDIT, "--skip-git-check", "--check", f"grep -q weight {PRICE}")).items
    assert (items["scope"], items["repository"], items["tests"], items["checks"]) == ("open", "open", "open", "pass")
