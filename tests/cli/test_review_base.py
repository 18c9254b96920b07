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


def doubts(review):
    return {each["rule"]: each["path"] for each in review.json["findings"] if each["doubt"]}


SHOP = "scope:\n  default: [shop/**]\n"
OLD, OTHER = "docs/stories/3.1.story.md", "docs/stories/3.2.story.md"


@pytest.mark.parametrize("status", ["Done", "Ready for Review", "Draft", "Cancelled"])
@pytest.mark.parametrize("way", ["names", "touches", "reopens"])
def test_a_story_that_is_not_ready_on_the_base_lends_no_scope(project, status, way):
    project.configure(SHOP)
    project.commit({OLD: story("3.1", "billing").replace("Ready", status)})
    project.sh("git checkout -qb work")
    if way != "names":
        project.write({OLD: story("3.1", "billing") if way == "reopens" else project.read(OLD) + "\n"})
    project.sh(f"{BREACH}; git commit -qam 'Follow-up to Story 3.1'")
    assert doubts(found(project)) == {"self-granted-scope": "billing/ledger.py"}


def test_a_follow_up_to_a_finished_story_has_the_default_scope(project):
    project.configure(SHOP)
    project.commit({OLD: story("3.1", "billing", forbidden="shop").replace("Ready", "Done")})
    project.sh(f"git checkout -qb work; {EDIT}; git commit -qam 'Follow-up to Story 3.1'")
    review = found(project)
    assert review.items["scope"] == "pass" and not doubts(review)


@pytest.mark.parametrize("given", [(), ("-s", OTHER)])
def test_a_branch_cannot_allow_itself_anything_where_the_base_has_no_scope(project, given):
    project.write({OTHER: story("3.2", "billing")})
    on_a_branch(project, BREACH)
    assert doubts(project.call("aiox-review", "--base", "main", "--json", *given)) == {
        "self-granted-scope": "billing/ledger.py"
    }


def test_a_story_that_the_caller_gives_and_git_lacks_is_agreed(project):
    on_a_branch(project, BREACH)
    project.write({OTHER: story("3.2", "billing")})
    assert not doubts(audit(project, "-s", OTHER))


def test_a_task_that_the_branch_adds_to_a_list_is_not_agreed(project):
    tasks = [task(project, "a"), task(project, "b")]
    listed(project, *tasks)
    added = task(project, "c") | {"status": "completed", "affects_files": ["**"]}
    project.write({"tasks.json": json.dumps([*tasks, added])})
    on_a_branch(project, BREACH)
    assert doubts(found(project)) == {"self-granted-scope": "billing/ledger.py"}


@pytest.mark.parametrize("branch", ["work", "feature/3.1-prices"])
def test_adding_a_story_lifts_nothing_that_the_agreed_one_forbids(project, branch):
    project.configure(SHOP)
    project.commit({OLD: story("3.1", "shop", forbidden="shop/core")})
    project.sh(f"git checkout -qb {branch}")
    if branch == "work":
        project.write({OLD: project.read(OLD).replace("Ready", "Done")})
    project.commit({OTHER: story("3.2", "shop"), "shop/core/a.py": "a = 1\n"})
    assert found(project).flagged == {"shop/core/a.py"}


@pytest.mark.parametrize(
    ("allowed", "status", "is_doubted"),
    [("shop/core", "Done", False), ("shop", "Done", True), ("shop/core", "Ready", True)],
)
def test_an_agreed_story_lifts_a_prohibition_only_if_it_is_about_that_path(project, allowed, status, is_doubted):
    project.commit({OLD: story("3.1", "shop", forbidden="shop/core"), OTHER: story("3.2", allowed)})
    project.sh("git checkout -qb work")
    updated = {
        OLD: project.read(OLD).replace("Ready", "Done"),
        OTHER: project.read(OTHER).replace("Ready", status) + "\n",
    }
    project.commit({**updated, "shop/core/a.py": "a = 1\n"})
    review = found(project)
    assert not review.flagged and doubts(review) == ({"disputed-scope": "shop/core/a.py"} if is_doubted else {})


def test_a_story_that_a_commit_mentions_in_passing_adds_nothing(project):
    project.commit({OLD: story("3.1", "shop"), OTHER: story("3.2", "billing", forbidden="shop")})
    project.write({OLD: project.read(OLD).replace("Ready", "Done")})
    project.sh(f"git checkout -qb work; {EDIT}; git commit -qam 'Make room for Story 3.2'")
    review = found(project)
    assert review.items["scope"] == "pass" and len(review.json["criteria"]) == 2


def after_the_base_moved(project, script, check):
    project.sh(f"git checkout -q main; {script}; git add -A; git commit -qm moved")
    project.configure(f"{SHOP}review:\n  checks: ['{check}']\n")
    project.sh("git checkout -q work")
    return found(project)


def test_an_older_branch_gets_the_script_that_the_base_has_gained(project):
    on_a_branch(project, EDIT)
    review = after_the_base_moved(project, "echo 'grep -q weight shop/price.py' > ci.sh", "sh ci.sh")
    assert (review.items["checks"], review.changed, project.dirt) == ("pass", {"shop/price.py"}, "")
    assert "ci.sh" not in project.delegate("diff", review.json["run_dir"]).out


def test_a_branch_that_passes_alone_and_breaks_the_base_fails(project):
    on_a_branch(project, "git rm -q shop/tax.py")
    review = after_the_base_moved(project, "echo shop/tax.py > needed.txt", "touch needed.txt; xargs ls < needed.txt")
    assert review.items["checks"] == "fail" and "passed at the baseline" in review.says("checks")


def test_an_edit_follows_a_file_that_the_base_has_renamed(project):
    if project.call("git", "merge-tree", "--write-tree", "HEAD", "HEAD").code:
        pytest.skip("needs git 2.38")
    on_a_branch(project, EDIT)
    review = after_the_base_moved(project, "git mv shop/price.py shop/cost.py", "grep -q weight shop/cost.py")
    assert (review.items["checks"], review.changed) == ("pass", {"shop/cost.py"})


def test_a_conflict_with_the_base_is_a_doubt(project):
    on_a_branch(project, EDIT)
    review = after_the_base_moved(project, "echo size >> shop/price.py", "true")
    assert doubts(review) == {"conflict": "shop/price.py"} and review.changed == {"shop/price.py"}


LINT = "! grep weight shop/price.py"
SHOWN = "cat shop/price.py"


@pytest.mark.parametrize(
    ("check", "files", "bent"),
    [
        ("make lint", {"Makefile": "include rules.mk\n", "rules.mk": f"lint:\n\t{LINT}\n"}, "rules.mk"),
        ("make lint", {"Makefile": "HERE = .\ninclude $(HERE)/rules\n", "rules": f"lint:\n\t{LINT}\n"}, "rules"),
        ("make lint", {"Makefile": "-include mk/*.mk\r\n", "mk/a.mk": f"lint:\n\t{LINT}\n"}, "mk/a.mk"),
        ("make lint", {"Makefile": f"lint:\n\t{LINT}\n"}, "GNUmakefile"),
        ("make lint", {"Makefile": "lint:\n\t@sh style.sh\n", "style.sh": LINT}, "style.sh"),
        ("sh run.sh", {"run.sh": ". ./rules.inc\n", "rules.inc": LINT}, "rules.inc"),
        (f"{SHOWN} | diff - answer.txt", {"answer.txt": "base = 1\n"}, "answer.txt"),
        ("cmp shop/price.py golden/price.py", {"golden/price.py": "base = 1\n"}, "golden/price.py"),
        ("make lint", {"Makefile": f"lint:\n\t{SHOWN} | cmp - data/a\n", "data/a": "base = 1\n"}, "data/a"),
        (f'test "$({SHOWN})" = "$(cat answer.txt)"', {"answer.txt": "base = 1\n"}, "answer.txt"),
    ],
)
def test_a_check_cannot_be_bent_in_a_file_that_it_reaches(project, check, files, bent):
    project.commit(files)
    project.configure(f"review:\n  checks: [{json.dumps(check)}]\n")
    emptied = "lint:\n\t@true\n" if "lint:" in files.get(bent, "lint:") else "true\n"
    project.write({bent: "base = 1\nweight\n" if files.get(bent) == "base = 1\n" else emptied})
    on_a_branch(project, EDIT)
    review = audit(project, "--allow", "**", "-p", "Weigh")
    assert review.items["checks"] == "pass" and doubts(review).get("baseline-check-fails") == bent


@pytest.mark.parametrize(
    ("check", "partner"),
    [
        ("cat shop/price.py shop/snapshot.py | wc -l | grep -qxE '2|4'", "shop/snapshot.py"),
        ("make lint", "shop/rates.csv"),
    ],
)
def test_code_and_data_that_a_check_only_reads_raise_no_doubt(project, check, partner):
    recipe = "lint:\n\tcat shop/price.py shop/rates.csv | wc -l | grep -qxE '2|4'\n"
    project.commit({"Makefile": recipe, partner: "1\n"})
    project.configure(f"{SHOP}review:\n  checks: [{json.dumps(check)}]\n")
    on_a_branch(project, f"{EDIT}; echo 2 >> {partner}")
    review = found(project)
    assert review.items["checks"] == "pass" and not doubts(review)


@pytest.mark.parametrize("then", ["true", "echo '# mine' >> .aiox/config.yaml", "git add -A"])
def test_uncommitted_work_can_be_reviewed_right_after_init(project, then):
    project.sh("git rm -rq .aiox; git commit -qm bare")
    assert project.delegate("init", "--agent", "claude").code == 0
    project.sh(f"{EDIT}; {then}")
    review = project.call("aiox-review", "--base", "HEAD", "--json")
    assert (review.items["scope"], review.changed) == ("pass", {"shop/price.py"})


def test_settings_that_a_branch_commits_or_an_edit_loosens_are_not_used(project):
    project.configure(SHOP)
    project.sh(f"{BREACH}; sed -i.old s/shop/billing/ .aiox/config.yaml; rm .aiox/*.old")
    assert project.call("aiox-review", "--base", "HEAD", "--json").flagged == {"billing/ledger.py", ".aiox/config.yaml"}
    project.sh("git rm -q --cached .aiox/config.yaml; git commit -qm bare")
    on_a_branch(project, "true")
    assert found(project).code == 5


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


def test_uncommitted_work_is_named(project):
    on_a_branch(project, EDIT)
    assert "commit it before" not in audit(project).out
    project.write({"shop/tax.py": "tax = 3\n"})
    assert "commit it before you push: shop/tax.py" in audit(project).out
