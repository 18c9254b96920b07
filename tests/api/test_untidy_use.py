"""What people do beside a run without thinking of it, and what the tool then tells them."""

import pytest

from support.project import EDIT, STORY_TEXT

NEW_FILE = "echo new > shop/new.py"


@pytest.mark.parametrize("attempts", [1, 2])
def test_discarded_work_is_named_and_the_hint_brings_it_back(project, attempts):
    project.run(f"{EDIT}; {NEW_FILE}")
    if attempts == 2:
        project.script("true")
        project.delegate("iterate", "last", "--foreground", "-p", "Look again")
    project.sh("git checkout -q . && rm shop/new.py")
    review = project.review("last")
    assert "no longer in the tree" in review.says("execution")
    project.sh(f"cd tests; {review.json['next']}")
    assert project.review("last").changed == {"shop/price.py", "shop/new.py"}


def test_a_stash_of_half_the_work_is_named(project):
    run = project.run(f"{EDIT}; {NEW_FILE}")
    project.sh("git stash -q")
    assert any("stashed or undone" in note and "shop/price.py" in note for note in project.review(run).json["notes"])


def test_a_story_outside_the_repository_can_be_committed_for(project):
    story = project.stage / "story.md"
    story.write_text(STORY_TEXT)
    project.delegate("codex", "-s", story, "--allow", "shop/**", "--foreground")
    assert project.accept("last", "--commit").code == 0
    assert project.dirt == ""
    assert "Ready for Review" in story.read_text()


def test_a_reject_takes_an_ignored_source_file_away_and_keeps_it(project):
    project.commit({".gitignore": ".env\nlib/\n"})
    run = project.run(
        "mkdir lib; echo 'rate = 2' > lib/rates.py; echo {} > lib/x.json; echo 'import rates' >> shop/tax.py"
    )
    rejected = project.review(run, "--reject")
    assert not (project.root / "lib/rates.py").exists()
    assert any("stay as they are: lib/x.json" in note for note in rejected.json["notes"])
    project.delegate("restore", run, "lib/rates.py")
    assert project.read("lib/rates.py") == "rate = 2\n"


def test_a_secret_in_a_file_name_fails_and_is_counted_without_being_shown(project):
    password = "Zq8vLm2R" + "t9XwKp4s"
    project.write({".env": f"DB_PASS={password}\n"})
    run = project.run(f'{EDIT}; . ./.env; echo x > "shop/$DB_PASS.txt"')
    review = project.review(run)
    assert "the name of a file" in review.says("repository")
    counted = project.delegate("diff", run, "--stat").out
    assert "2 files" in counted
    assert password not in counted + review.out


def test_uncommitted_work_that_the_executor_removed_is_named_and_outlasts_gc(project):
    project.write({"shop/draft.py": "mine = 1\n"})
    run = project.run(f"{EDIT}; rm shop/draft.py", "--allow-dirty")
    (note,) = [note for note in project.accept(run).json["notes"] if "your uncommitted work" in note]
    project.delegate("gc", "--older-than", "0")
    assert note.endswith("shop/draft.py")
    assert project.sh(note.split("`")[1].replace("PATH", "shop/draft.py")) == "mine = 1\n"


JOB = ("codex", "-t", "job", "-p", "Weigh it", "--criterion", "It is weighed", "--dry-run")


def test_a_launch_from_a_subfolder_with_the_projects_paths_is_refused(project):
    def from_tests(*options):
        return project.call("sh", "-c", 'cd tests && exec "$@"', "sh", "aiox-delegate", *JOB, *options)

    refused = from_tests("--allow", "shop/price.py")
    assert refused.code == 2 and "pass -d .." in refused.err
    assert from_tests("--allow", "shop/price.py", "-d", ".").code == from_tests("--allow", "test_new.py").code == 0


def test_a_file_that_is_named_without_its_folder_gets_a_warning(project):
    result = project.delegate(*JOB, "--allow", "price.py")
    assert "write shop/price.py if that is meant" in result.out + result.err


def test_no_worse_for_a_part_of_a_check_is_refused(project):
    options = (*JOB, "--allow", "shop", "--check", "python -m pytest -q", "--no-worse", "pytest")
    refused = project.delegate(*options)
    assert refused.code == 2 and "--no-worse 'python -m pytest -q'" in refused.err
    assert project.delegate(*options, "--check", "pytest").code == 0


def test_a_branch_is_reviewed_alike_from_a_subfolder(project):
    project.configure("scope: {default: ['shop/**']}\n")
    project.sh(f"git add -A; git commit -qm settings --allow-empty; git branch base; {EDIT}; git commit -qam work")
    assert project.call("sh", "-c", "cd tests && aiox-review --base base --json").items["scope"] == "pass"


def test_the_hint_brings_back_a_rejected_worktrees_work(project):
    project.review(project.run(f"{EDIT}; {NEW_FILE}", "--worktree"), "--reject")
    project.sh(project.delegate("restore", "last").err.split("`")[1])
    assert project.read("shop/new.py") == "new\n"
