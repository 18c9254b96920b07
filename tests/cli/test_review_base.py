"""`aiox-review --base`: a change that was made without us."""

from support.project import BREACH, EDIT, STORY, STORY_TEXT, TASK


def on_a_branch(project, script):
    project.sh(f"git checkout -qb work; {script}; git add -A; git commit -qm work")


def audit(project, *arguments):
    return project.call("aiox-review", "--base", "main", "--json", *(arguments or TASK))


def test_a_branch_is_judged_from_where_it_left_the_base(project):
    on_a_branch(project, f"{EDIT}; git rm -q shop/tax.py")
    project.sh("git checkout -q main")
    project.configure("review:\n  checks: [grep -q weight shop/price.py]\n")
    project.sh("git checkout -q work; echo x > shop/new.py")
    review = audit(project)
    assert (review.code, review.changed) == (7, {"shop/price.py", "shop/tax.py", "shop/new.py"})
    assert (review.items["scope"], review.items["checks"], review.items["repository"]) == ("pass",) * 3
    assert project.dirt == "?? shop/new.py\n" and len(project.sh("git worktree list").splitlines()) == 1
    assert project.accept(review.json["run_dir"]).code == 2 and not project.calls


def test_the_change_cannot_bring_its_own_checks(project):
    project.configure("review:\n  checks: ['false']\n")
    on_a_branch(project, f"{EDIT}; sed -i.old s/false/true/ .aiox/config.yaml; rm .aiox/*.old")
    assert audit(project).flagged == {".aiox/config.yaml"}
    waived = audit(project, *TASK, "--waive", "scope", "--reason", "x")
    assert (waived.code, [check["command"] for check in waived.json["checks"]]) == (1, ["false"])


def test_the_change_cannot_widen_its_own_story(project):
    story = STORY_TEXT.replace("## Dev Notes", "## Allowed files\n\n- shop/**\n\n## Dev Notes")
    project.commit({STORY: story})
    project.write({STORY: story.replace("- shop/**", "- shop/**\n- billing/**")})
    on_a_branch(project, BREACH)
    assert audit(project, "-s", STORY).flagged == {"billing/ledger.py", STORY}


def test_a_story_that_is_only_ticked_is_left_to_judgement(project):
    project.write({STORY: STORY_TEXT.replace("[ ]", "[x]")})
    on_a_branch(project, EDIT)
    review = audit(project)
    assert (review.code, review.items["story-state"]) == (7, "open")


def test_an_unknown_base(project):
    refused = project.call("aiox-review", "--base", "nowhere", *TASK)
    assert refused.code == 2 and "nowhere" in refused.err
