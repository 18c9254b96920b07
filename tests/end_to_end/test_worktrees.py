"""Work in a worktree is isolated, is checked on its own code, and lands on the tree as that is by then."""

import os
import shutil
import sys
import zipfile
from pathlib import Path

import pytest

from support.project import EDIT, STORY, STORY_TEXT, TASK

LINES = "".join(f"line {number}\n" for number in range(12))
PACKAGE = """[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"
[project]
name = "rates"
version = "1"
[tool.hatch.build.targets.wheel]
packages = ["shop/rates"]
dev-mode-dirs = ["shop"]
"""


def workdir(project, run):
    return Path(project.delegate("status", run)["WORKDIR"])


@pytest.fixture(params=["confined", "unconfined"])
def either_way(request, project):
    """With bubblewrap as it is on this machine, and with none that works."""
    if request.param == "unconfined":
        (project.bin / "bwrap").symlink_to(shutil.which("false"))
    return request.param


def test_included_files_are_private_copies_and_setup_runs_first(project):
    (project.stage / "shared.log").write_text("shared\n")
    (project.root / "linked.log").symlink_to(project.stage / "shared.log")
    project.write({"build/keep/a": "a\n", "build/other": "x\n", "shop/deep.log": "deep\n"})
    project.commit({".worktreeinclude": "# needed\r\n.env\r\nbuild/keep/\r\n*.log\r\n"})
    project.configure("worktree: {setup: ['cp .env build/made']}\n")
    script = (
        f"test -f build/made -a -f shop/deep.log -a ! -e build/other; echo x | tee -a linked.log build/keep/a; {EDIT}"
    )
    assert project.review(project.run(script, "--worktree")).changed == {"shop/price.py"}
    assert (project.read("linked.log"), project.read("build/keep/a"), project.dirt) == ("shared\n", "a\n", "")


def test_failed_setup_fails_the_run_before_the_executor_starts(project):
    project.configure("worktree: {setup: ['echo no registry; exit 3']}\n")
    ended = project.delegate("codex", *TASK, "--worktree", "--foreground")
    assert (ended.code, ended["STATUS"], project.calls) == (1, "failed", []) and "no registry" in ended["REASON"]
    assert project.accept("last", "--waive", "execution", "--reason", "x").code == 4
    assert project.review("last", "--reject").code == 0


@pytest.mark.parametrize("venv", ["included", "left out", "elsewhere"])
def test_editable_install_does_not_pass_broken_work(project, either_way, venv):
    include = {".worktreeinclude": ".venv/\n"} if venv == "included" else {}
    project.commit({".gitignore": ".venv/\n.env\n", "pyproject.toml": PACKAGE, "shop/rates/__init__.py": "", **include})
    place = project.stage / "venv" if venv == "elsewhere" else project.root / ".venv"
    assert project.call(sys.executable, "-m", "venv", "--without-pip", place).code == 0
    [site] = place.glob("lib/*/site-packages")
    assert project.call(sys.executable, "-c", "import hatchling.build as b; b.build_editable('..')").code == 0
    with zipfile.ZipFile(next(project.root.parent.glob("*.whl"))) as wheel:
        wheel.extractall(site)
    project.env["PATH"] = f"{place / 'bin'}:{project.env['PATH']}"
    project.sh("python -B -c 'import rates'")
    script = (
        """echo 'raise SystemExit(9)' > shop/rates/__init__.py; python -B -c 'import rates' || touch "$STAGE/saw\""""
    )
    review = project.review(project.run(script, "--worktree", "--check", "python -c 'import rates'"))
    assert (project.stage / "saw").exists()
    assert [check["exit_code"] for check in review.json["checks"]] == [9]


@pytest.mark.parametrize("link", ["../shop", "absolute"])
def test_workspace_link_does_not_pass_broken_work(project, either_way, link):
    project.commit({".worktreeinclude": "node_modules/\n", "shop/run.sh": "exit 0\n"})
    (project.root / "node_modules").mkdir()
    (project.root / "node_modules/shop").symlink_to(project.root / "shop" if link == "absolute" else link)
    run = project.run("echo 'exit 9' > shop/run.sh", "--worktree", "--check", "sh node_modules/shop/run.sh")
    assert [check["exit_code"] for check in project.review(run).json["checks"]] == [9]
    assert not workdir(project, run).is_relative_to(project.root)


def test_uncommitted_work_that_is_left_behind_is_named(project):
    project.write({"shop/tax.py": "mine\n"})
    assert "shop/tax.py" in project.start("grep -q tax shop/tax.py", "--worktree", "--foreground").err
    assert (
        "shop/tax.py"
        not in project.start("grep -q mine shop/tax.py", "--worktree", "--foreground", "--allow-dirty").err
    )


@pytest.mark.smoke
def test_accept_merges_with_the_users_later_edits(project):
    project.commit({"shop/price.py": LINES})
    run = project.run(f"{EDIT}; chmod +x shop/tax.py", "--worktree")
    project.write({"shop/price.py": f"mine\n{LINES}"})
    assert any("main checkout changed" in note for note in project.review(run).json["notes"])
    assert project.accept(run).code == 0
    assert project.read("shop/price.py") == f"mine\n{LINES}weight\n" and os.access(
        project.root / "shop/tax.py", os.X_OK
    )


def test_merged_result_is_checked_and_can_be_mended_on_the_new_base(project):
    project.script(EDIT, "rm shop/rival.py")
    check = "! { grep -q weight shop/price.py && test -e shop/rival.py; }"
    project.delegate("codex", *TASK, "--worktree", "--foreground", "--check", check)
    project.commit({"shop/rival.py": "x\n"})
    assert project.accept("last").code == 1 and project.dirt == ""
    assert project.delegate("iterate", "last", "--foreground").code == 0 and "merged tree" in project.calls[1].prompt
    assert project.accept("last").code == 0
    assert project.dirt == f" M shop/price.py\n D shop/rival.py\n M {STORY}\n"


@pytest.mark.parametrize("mine", ["shop/out", "shop/out/new.py", "shop/out/new.py/inside"])
def test_ignored_file_of_the_users_is_never_overwritten(project, mine):
    run = project.run("mkdir shop/out; echo x > shop/out/new.py", "--worktree")
    project.write({mine: "mine\n", ".git/info/exclude": "shop/out\n"})
    assert project.accept(run).code == 4
    assert (project.read(mine), project.read(STORY)) == ("mine\n", STORY_TEXT)


def test_gc_frees_decided_runs_and_nothing_else(project):
    accepted, rejected, undecided = (project.run(f"echo x > shop/{n}.py", "--worktree", "-t", n) for n in "abc")
    project.delegate("iterate", undecided, "--foreground")
    project.accept(accepted)
    saved = project.call("aiox-review", rejected, "--reject")["SAVED"]
    trees = [workdir(project, run) for run in (accepted, rejected, undecided)]
    shown = project.delegate("gc", "--dry-run", "--json").json
    assert shown["bytes"] > 0 and [tree.exists() for tree in trees] == [False, True, True]
    project.delegate("gc")
    assert [tree.exists() for tree in trees] == [False, False, True] and project.review(accepted).code == 0
    project.delegate("gc", "--older-than", "0")
    assert [run["slug"] for run in project.delegate("list", "--json").json["runs"]] == ["c", "c"]
    assert project.sh(f"git gc -q --prune=now; git show {saved}:shop/b.py") == "x\n"
    assert len(project.sh("git worktree list").splitlines()) == 2
    (project.record(project.delegate("status", "c")["RUN_DIR"]) / "run.json").write_text("{")
    assert project.delegate("gc", "--older-than", "0", "--json").json["items"] == [] and trees[2].exists()


@pytest.mark.parametrize(("attribute", "code"), [("merge=union", 0), ("merge=text", 4)])
def test_two_new_lines_at_one_place_merge_as_the_attribute_says(project, attribute, code):
    project.commit({"shop/.gitattributes": f"NEWS {attribute}\n", "shop/NEWS": "News\n"})
    run = project.run("echo lamps >> shop/NEWS", "--worktree")
    project.commit({"shop/NEWS": "News\nshades\n"})
    assert project.accept(run).code == code
    assert project.read("shop/NEWS").split() == ["News", "shades", *["lamps"] * (code == 0)]


def test_a_file_that_git_may_not_merge_is_not_merged(project):
    project.commit({".gitattributes": "*.lock -merge\n", "shop/a.lock": LINES})
    run = project.run("echo last >> shop/a.lock", "--worktree")
    project.commit({"shop/a.lock": f"first\n{LINES}"})
    assert project.accept(run).code == 4
