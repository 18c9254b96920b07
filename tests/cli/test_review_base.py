"""`aiox-review --base`: a change that was made without us."""

import json
import shlex
from pathlib import Path

import pytest

from support.batches import listed, task
from support.gated import planned, record_path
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


def story(number, allowed, forbidden="secrets"):
    scope = f"## Allowed files\n\n- {allowed}/**\n\n## Forbidden files\n\n- {forbidden}/**\n\n## Dev Notes"
    return STORY_TEXT.replace("4.1", number).replace("## Dev Notes", scope)


def found(project):
    return project.call("aiox-review", "--base", "main", "--json")


def test_a_branch_of_our_own_passes_under_the_story_that_it_updates(project):
    project.commit({STORY: story("4.1", "shop")})
    project.sh("git checkout -qb work")
    assert project.accept(project.run(EDIT), "--commit").code == 0
    review = found(project)
    assert (review.code, review.items["story-state"], review.items["scope"]) == (7, "pass", "pass")
    assert "executor" not in Path(review.json["run_dir"], "review.md").read_text()
    project.sh(f"git checkout -q main; echo '- [ ] AC3: Later' > extra; sed -i.old '/AC2/r extra' {STORY}")
    project.sh("git commit -qam 'main asks for more'; git clean -fq; git checkout -q work")
    review = found(project)
    assert len(review.json["criteria"]) == 3 and review.items["story-state"] == "pass"


def test_several_stories_each_give_their_scope(project):
    second = "stories/4.2.story.md"
    project.commit({STORY: story("4.1", "shop", forbidden="billing"), second: story("4.2", "billing", "shop/tax")})
    project.write({"done/4.2.story.md": project.read(second).replace("Ready", "Done")})
    project.write({STORY: project.read(STORY).replace("[ ]", "[x]")})
    on_a_branch(project, f"{EDIT}; {BREACH}; git rm -q {second}; echo x >> README.md")
    review = found(project)
    assert review.flagged == {"README.md"} and review.items["story-state"] == "pass"
    assert sorted(each["id"] for each in review.json["criteria"]) == ["4.1/AC1", "4.1/AC2", "4.2/AC1", "4.2/AC2"]


def test_a_list_of_tasks_gives_those_that_the_branch_finished(project):
    tasks = [task(project, "a"), task(project, "b")]
    listed(project, *tasks)
    project.write({"tasks.json": json.dumps([tasks[0] | {"status": "completed"}, tasks[1]])})
    on_a_branch(project, "touch shop/a.py shop/b.py")
    assert found(project).flagged == {"shop/b.py"}


def test_a_staged_task_may_update_its_records(project):
    planned(project, "zones")
    project.sh("git checkout -qb work")
    run = project.delegate("-s", record_path("zones"), "--allow", "shop/**", "--foreground")["RUN_DIR"]
    assert project.accept(run, "--commit").code == 0
    review = audit(project, "--allow", "shop/**")
    assert not review.flagged and review.items["story-state"] == "pass" and len(review.json["criteria"]) == 1


def test_a_story_that_the_branch_brings_is_left_to_judgement(project):
    project.configure("scope:\n  default: [shop/**]\n")
    project.write({"stories/5.1.story.md": story("5.1", "billing")})
    on_a_branch(project, BREACH)
    review = found(project)
    assert (review.code, review.items["story-state"]) == (7, "open")
    assert [each["path"] for each in review.json["findings"] if each["doubt"]] == ["billing/ledger.py"]


@pytest.mark.parametrize(("branch", "subject"), [("feature/4.1-shipping", "x"), ("work", "feat: x [Story 4.1]")])
def test_a_story_that_the_branch_only_names(project, branch, subject):
    project.commit({"docs/stories/4.1.story.md": story("4.1", "shop")})
    project.sh(f"git checkout -qb {branch}; {EDIT}; git commit -qam '{subject}'")
    assert len(found(project).json["criteria"]) == 2


def test_without_a_story_the_default_scope_and_the_checks_hold(project):
    on_a_branch(project, f"{EDIT}; {BREACH}")
    assert found(project).code == 5
    project.sh("git checkout -q main")
    project.configure("scope:\n  default: [shop/**]\nreview:\n  checks: ['false']\n")
    project.sh("git checkout -q work")
    assert found(project).flagged == {"billing/ledger.py"}
    project.sh("git checkout main billing; git commit -q --amend -m work")
    assert found(project).items["checks"] == "fail"


def test_an_unknown_base(project):
    refused = project.call("aiox-review", "--base", "nowhere", *TASK)
    assert refused.code == 2 and "nowhere" in refused.err


def test_the_reports_of_a_review_are_no_part_of_the_branch(project):
    on_a_branch(project, EDIT)
    first = audit(project, *TASK, "--sarif", "review.sarif", "--markdown", "body.md")
    assert audit(project).changed == first.changed
    project.sh(f"aiox-review --base main --json {shlex.join(TASK)} > out.json || true")
    assert {each["path"] for each in json.loads(project.read("out.json"))["changes"]} == first.changed
    project.sh("rm out.json; echo more >> body.md")
    assert audit(project).flagged == {"body.md"}


def test_each_unclear_request_for_a_review_names_its_own_cause(project):
    run = project.run(EDIT)
    causes = {
        (): "nothing to review",
        (run, "--base", "main"): "do not go together",
        (run, "--allow", "shop"): "contract from its launch",
    }
    for arguments, cause in causes.items():
        refused = project.call("aiox-review", *arguments)
        assert refused.code == 2 and cause in refused.err
