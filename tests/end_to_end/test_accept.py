"""Accept lands what was reviewed, or nothing."""

import pytest

from support.project import BREACH, EDIT, STORY, STORY_TEXT

PLACES = pytest.mark.parametrize("place", [(), ("--worktree",)], ids=["in place", "worktree"])


def hook(project, script):
    project.write({".git/hooks/pre-commit": f"#!/bin/sh\n{script}\n"})
    project.sh("chmod +x .git/hooks/pre-commit")


@PLACES
def test_refused_commit_accepts_nothing_and_can_be_tried_again(project, place):
    hook(project, 'test -e "$STAGE/mended" || { echo lint says no; exit 1; }')
    run = project.run(f"{EDIT}; echo x > shop/new.py", *place)
    before = project.dirt
    refused = project.accept(run, "--commit")
    assert refused.code == 4 and "lint says no" in refused.err
    assert (project.dirt, project.read(STORY)) == (before, STORY_TEXT)
    assert project.delegate("status", run, "--json").json["decision"] is None
    (project.stage / "mended").touch()
    assert project.accept(run, "--commit").code == 0
    assert project.dirt == "" and project.read(STORY).count("\n| 20") == 2


@PLACES
@pytest.mark.parametrize("file", ["shop/price.py", STORY])
def test_commit_is_refused_where_the_user_has_uncommitted_work(project, place, file):
    project.sh(f"echo mine >> {file}")
    run = project.run(EDIT, "--allow-dirty", *place)
    refused = project.accept(run, "--commit")
    assert refused.code == 4 and file in refused.err and "[x]" not in project.read(STORY)
    assert project.accept(run).code == 0 and "mine" in project.read(file)


def test_commit_is_refused_while_git_holds_the_index(project):
    run = project.run(EDIT)
    project.write({".git/index.lock": ""})
    assert project.accept(run, "--commit").code == 4 and project.read(STORY) == STORY_TEXT


@PLACES
def test_changed_criteria_refuse_the_accept(project, place):
    run = project.run(EDIT, *place)
    project.write({STORY: STORY_TEXT.replace("never negative", "always even")})
    assert project.accept(run).code == 4 and "[x]" not in project.read(STORY)


@pytest.mark.smoke
def test_waiver_and_attestation_are_written_into_the_story(project):
    run = project.run(f"{EDIT}; {BREACH}", "--check", "true")
    assert project.accept(run, "--waive", "billing/ledger.py", "--reason", "The ledger had to follow").code == 0
    assert all(text in project.read(STORY) for text in ("had to follow", "Attested", "true: passed", "ledger.py"))


@pytest.mark.parametrize("decision", ["--accept", "--reject"])
def test_a_run_is_decided_once(project, decision):
    run = project.run(EDIT)
    assert (project.accept(run) if decision == "--accept" else project.review(run, decision)).code == 0
    before = project.dirt
    assert (project.review(run, "--reject") if decision == "--accept" else project.accept(run)).code == 4
    assert project.delegate("iterate", run).code == 4 and project.dirt == before


def test_a_later_run_ends_the_chance_to_decide_even_once_it_is_collected(project):
    first = project.run(EDIT)
    assert project.accept(project.run("echo x >> shop/tax.py", "--allow-dirty")).code == 0
    assert project.delegate("gc", "--older-than", "0").code == 0
    refusals = (project.accept(first), project.review(first, "--reject"), project.delegate("iterate", first))
    assert [refusal.code for refusal in refusals] == [4, 4, 4]
