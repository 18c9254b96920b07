"""Each kind of process is killed before each of its writes. The same command then finishes the job."""

import pytest

from support.batches import filed, listed, statuses, task, times_run
from support.gated import planned, record_path, stored
from support.killing import sweep
from support.project import BREACH, EDIT, STORY, STORY_TEXT, TASK

pytestmark = pytest.mark.slow

WORK = f"{EDIT}; echo new > shop/new.py; rm shop/tax.py"
CHANGED = {"shop/price.py", "shop/new.py", "shop/tax.py"}
LAUNCH = ("aiox-delegate", "codex", *TASK, "--foreground")
BATCH = ("aiox-delegate", "batch", "tasks.json", "--foreground", "--json")
ACCEPT = ("aiox-review", "last", "--accept", "--attest", "all")


def paths_in(status):
    return {line[3:] for line in status.splitlines()}


def test_launcher(tmp_path):
    def scenario(project):
        project.write({"README.md": "mine\n"})
        project.script(EDIT, "echo again >> shop/tax.py")
        project.killing("command", *LAUNCH, "--allow-dirty")
        for run in project.runs:
            assert run.status == ("completed" if project.calls else "lost")
        if not project.calls:
            assert project.call(*LAUNCH, "--allow-dirty").code == 0
        assert project.review("last").changed == {"shop/price.py"}
        assert paths_in(project.dirt) == {"README.md", "shop/price.py"} and project.read("README.md") == "mine\n"

    sweep(tmp_path, scenario, 8)


def test_supervisor_with_attempts_left(tmp_path):
    def scenario(project):
        project.script(f"{WORK}; {BREACH}; git commit -qam wip", "echo 'ledger = 1' > billing/ledger.py")
        ended = project.killing("supervise", *LAUNCH, "--attempts", "2")
        assert (ended["STATUS"], ended.code) in (("lost", 1), ("completed", 0))
        assert ended["STATUS"] == "lost" or len(project.calls) == 2
        if ended["STATUS"] == "lost":
            assert project.delegate("iterate", ended["RUN_DIR"], "--attempts", "2", "--foreground").code == 0
        assert (project.runs[0].verdict, project.runs[0].diff.files) == ("needs-review", len(CHANGED))
        assert paths_in(project.dirt) == CHANGED and project.read("shop/price.py") == "base = 1\nweight\n"

    sweep(tmp_path, scenario, 25)


def test_review(tmp_path):
    def scenario(project):
        project.configure("dev: {auto_review: false}\n")
        project.run(WORK, "--check", "grep -q weight shop/price.py", "--check", "false")
        project.killing("command", "aiox-review", "last")
        review = project.review("last")
        assert review.changed == CHANGED and [check["exit_code"] for check in review.json["checks"]] == [0, 1]
        assert project.call("aiox-review", "last", "--reject").code == 0
        assert project.dirt == "" and len(project.sh("git worktree list").splitlines()) == 1

    sweep(tmp_path, scenario, 8)


@pytest.mark.parametrize("commit", [(), ("--commit",)], ids=["plain", "commit"])
@pytest.mark.parametrize("place", ["--allow-dirty", "--worktree"])
def test_accept(tmp_path, place, commit):
    def scenario(project):
        project.write({"README.md": "mine\n", ".git/hooks/pre-commit": "echo hook >> shop/new.py; git add shop/new.py"})
        project.sh("chmod +x .git/hooks/pre-commit")
        project.run(WORK, place)
        project.killing("command", *ACCEPT, *commit)
        midway = project.read(STORY)
        if project.runs[0].decision == "accepted":
            assert midway != STORY_TEXT
        assert project.call(*ACCEPT, *commit).code == 0
        story = project.read(STORY)
        assert midway in (STORY_TEXT, story) and story.count("\n| 20") == 2 and story.count("[x]") == 2
        assert (project.read("shop/price.py"), project.read("README.md")) == ("base = 1\nweight\n", "mine\n")
        assert project.sh("git rev-list --count HEAD") == f"{1 + len(commit)}\n"
        if commit:
            assert set(project.sh("git show --name-only --no-renames --format=").split()) == {*CHANGED, STORY}
            assert project.sh("git diff --cached --name-only") == ""
            assert "hook" in project.sh("git show HEAD:shop/new.py")
        assert paths_in(project.dirt) == ({"README.md"} if commit else {"README.md", STORY, *CHANGED})

    sweep(tmp_path, scenario, 5)


def test_reject(tmp_path):
    def scenario(project):
        project.write({"shop/price.py": "mine\n"})
        project.run(f"echo x > shop/done.py; git add shop/done.py; git commit -qm x; {WORK}; rm .env", "--allow-dirty")
        project.killing("command", "aiox-review", "last", "--reject")
        saved = project.call("aiox-review", "last", "--reject")["SAVED"]
        assert project.dirt == " M shop/price.py\n" and project.sh("git rev-list --count HEAD") == "1\n"
        assert (project.read("shop/price.py"), project.read(".env")) == ("mine\n", "MODE=local\n")
        assert project.sh(f"git show {saved}:shop/price.py {saved}:shop/done.py") == "mine\nweight\nx\n"

    sweep(tmp_path, scenario, 8)


def test_iterate(tmp_path):
    def scenario(project):
        project.script(f"{WORK}; git add -A; git commit -qm wip", "echo more > shop/more.py")
        first = project.call(*LAUNCH)["RUN_DIR"]
        project.write({"README.md": "mine\n"})
        iterate = ("aiox-delegate", "iterate", first, "-p", "Add more", "--foreground")
        project.killing("command", *iterate)
        if len(project.calls) == 1:
            assert project.call(*iterate).code == 0
        assert len(project.calls) == 2 and "Add more" in project.calls[1].prompt
        assert project.review("last").changed == {*CHANGED, "shop/more.py"}
        assert project.call("aiox-review", "last", "--reject").code == 0
        assert project.dirt == " M README.md\n" and project.sh("git rev-list --count HEAD") == "1\n"

    sweep(tmp_path, scenario, 15)


def test_supervisor_that_moves_work_to_a_new_base(tmp_path):
    def scenario(project):
        project.script(WORK, "echo redone >> shop/price.py")
        project.call(*LAUNCH, "--worktree")
        project.commit({"shop/price.py": "base = 2\n"})
        assert project.call(*ACCEPT).code == 4
        iterate = ("aiox-delegate", "iterate", "last", "--foreground")
        if project.killing("supervise", *iterate).code:
            assert project.call(*iterate).code == 0
        assert project.call(*ACCEPT).code == 0
        assert paths_in(project.dirt) == {*CHANGED, STORY}
        assert project.read("shop/price.py").startswith("base = 2\nredone\n")

    sweep(tmp_path, scenario, 12)


def test_accept_of_a_gated_task(tmp_path):
    def scenario(project):
        planned(project, "T-1")
        project.call("aiox-delegate", "-s", record_path("T-1"), "--allow", "shop", "--foreground")
        project.killing("command", *ACCEPT, "--commit")
        assert project.call(*ACCEPT, "--commit").code == 0 and project.dirt == ""
        record = stored(project, "T-1")
        assert record["stage"] == "done" and [each["kind"] for each in record["artifacts"]].count("review") == 1

    sweep(tmp_path, scenario, 10)


def two_tasks(project):
    listed(project, task(project, "a"), task(project, "b", "cat shop/a.py > shop/b.py", depends_on=["a"]))


@pytest.mark.parametrize("role", ["command", "schedule", "supervise"])
def test_batch(tmp_path, role):
    def scenario(project):
        two_tasks(project)
        project.killing(role, *BATCH)
        assert project.dirt == ""
        assert statuses(project.call(*BATCH)) == {"a": "integrated", "b": "integrated"}
        runs = project.runs
        assert sum(run.kind == "batch" for run in runs) == 1
        # Only an executor whose end went unrecorded may have been run again.
        unrecorded = sum(run.status == "lost" and run.exit_code is None for run in runs)
        assert times_run(project, "b") == 1 and 1 <= times_run(project, "a") <= 1 + unrecorded * (role == "supervise")
        assert project.sh(f"git show {runs[-1].ref('integrated')}:shop/b.py") == "a\n"

    sweep(tmp_path, scenario, 5)


def test_accept_of_a_batch(tmp_path):
    def scenario(project):
        two_tasks(project)
        project.call(*BATCH)
        project.killing("command", *ACCEPT, "--commit")
        assert len(set(filed(project).values())) == 1
        assert project.call(*ACCEPT, "--commit").code == 0
        assert project.read("shop/b.py") == "a\n" and filed(project) == {"a": "completed", "b": "completed"}
        assert project.sh("git branch --format='%(refname:short)'") == "main\n"
        assert project.dirt == "" and project.sh("git rev-list --count HEAD") == "4\n"

    sweep(tmp_path, scenario, 15)
