"""The caller is an agent: it has a sandbox of its own, and pays for every call. tests/real has the real ones."""

import re
import shutil

import pytest

from support import batches
from support.project import BREACH, EDIT, TASK, eventually

needs_bubblewrap = pytest.mark.skipif(not shutil.which("bwrap"), reason="bubblewrap is not installed")
PLACEHOLDERS = "mkdir -p .claude; umask 222; touch .bashrc .mcp.json .vscode .gitmodules .claude/hooks shop/.profile"


@pytest.fixture(params=["codex", "codex, read-only", "claude"])
def inside(project, request):
    """Runs a command with the mounts that this agent's sandbox has."""
    root = project.root
    mounts = {
        "codex": ["--dev-bind", "/", "/", "--ro-bind", root / ".git", root / ".git"],
        "codex, read-only": ["--ro-bind", "/", "/", "--dev", "/dev"],
        "claude": ["--dev-bind", "/", "/", "--ro-bind", "/dev/null", root / ".bash_profile"],
    }[request.param]
    return lambda *argv: project.call(shutil.which("bwrap"), *mounts, "--chdir", root, *argv)


def is_sent_to_the_server(result):
    return result.code == 4 and "sandbox" in result.err and "MCP server" in result.err and "init --agent" in result.err


@needs_bubblewrap
def test_inside_a_sandbox_what_only_reads_works(project, inside):
    project.script(f"{EDIT}; rm shop/tax.py", "echo rate > shop/rate.py")
    project.delegate("codex", *TASK, "--check", "true", "--foreground")
    project.delegate("iterate", "last", "--foreground")
    project.write({"README.md": "Mine, and outside the scope.\n"})
    for command in ("status", "wait", "logs"):
        assert inside("aiox-delegate", command, "last").code == 0
    assert "+weight" in inside("aiox-delegate", "diff", "last", "shop/price.py").out
    assert "1 file, +1 -0" in inside("aiox-delegate", "diff", "last", "--since", "1", "--stat").out
    assert inside("aiox-delegate", "wait", "last", "--review")["TO_SETTLE"].startswith("AC1,AC2")
    assert inside("aiox-review", "last").code == 7
    assert inside("aiox-delegate", "codex", *TASK, "--dry-run").code == 0


@needs_bubblewrap
def test_inside_a_sandbox_the_rest_names_the_server(project, inside):
    batches.listed(project, batches.task(project, "a"))
    for launch in (("codex", *TASK), ("batch", "tasks.json")):
        assert is_sent_to_the_server(inside("aiox-delegate", *launch)), launch
    assert is_sent_to_the_server(inside("aiox-review", "--base", "HEAD~", *TASK))
    project.run(EDIT)
    for options in (["--accept", "--attest", "all"], ["--attest", "all"], ["--reject"], ["--rerun"]):
        assert is_sent_to_the_server(inside("aiox-review", "last", *options)), options
    for command in ("iterate", "cancel"):
        assert is_sent_to_the_server(inside("aiox-delegate", command, "last")), command
    assert is_sent_to_the_server(inside("aiox-delegate", "init"))
    assert "MCP server" in inside("aiox-delegate", "doctor").out
    assert len(project.calls) == 1 and project.accept("last", "--commit").code == 0


@needs_bubblewrap
@pytest.mark.parametrize("inside", ["codex"], indirect=True)
@pytest.mark.parametrize(
    "edit", ["echo x >> shop/price.py", "echo x > shop/more.py", "rm shop/new.py", "rm shop/tax.py"]
)
def test_a_stored_review_is_not_given_for_files_that_have_changed(project, inside, edit):
    project.run(f"{EDIT}; echo new > shop/new.py")
    project.sh(edit)
    project.delegate("diff", "last")
    assert is_sent_to_the_server(inside("aiox-review", "last"))
    assert is_sent_to_the_server(inside("aiox-delegate", "diff", "last"))
    project.review("last")
    assert inside("aiox-review", "last").code == 7


def test_an_agents_variables_alone_are_no_sandbox(project):
    project.env |= {"CODEX_THREAD_ID": "1", "CLAUDECODE": "1"}
    assert project.accept(project.run(EDIT)).code == 0


@pytest.mark.parametrize("ignored_before", [None, "*.swp\n", "*.swp"])
def test_the_traces_of_claudes_sandbox_are_no_part_of_the_change(project, ignored_before):
    ignore = project.home / ".config/git/ignore"
    ignore.parent.mkdir(parents=True)
    if ignored_before:
        ignore.write_text(ignored_before)
    run = project.start(f"{EDIT}; {batches.gate('work')}")["RUN_DIR"]
    batches.until_at_gate(project, "work")
    project.sh(PLACEHOLDERS)
    ignore.write_text((f"{ignored_before}\n" if ignored_before else "") + "**/.claude/.cc-writes/\n")
    batches.open_gate(project, "work")
    project.delegate("wait", run)
    review = project.review(run)
    assert review.changed == {"shop/price.py"} and review.json["verdict"] == "needs-review"
    assert project.accept(run, "--commit").code == 0
    assert project.delegate("codex", *TASK, "--force", "--foreground").code == 0, "they made the tree dirty"


@pytest.mark.parametrize(
    ("script", "item"),
    [
        ("echo 'run me' > .bashrc; chmod 444 .bashrc", "scope"),
        ("touch .bashrc", "scope"),
        ("touch other; chmod 444 other", "scope"),
        (": > .mcp.json; chmod 444 .mcp.json", "scope"),
        ("mkdir -p ~/.config/git; printf 'shop/\\n**/.claude/.cc-writes/\\n' > ~/.config/git/ignore", "repository"),
    ],
)
def test_what_only_resembles_those_traces_is_seen(project, script, item):
    project.commit({".mcp.json": "{}\n"})
    assert project.review(project.run(f"{EDIT}; {script}")).items[item] == "fail"


@pytest.mark.parametrize("options", [(), ("--worktree",)])
def test_the_diff_since_an_attempt(project, options):
    project.script(f"{EDIT}; {BREACH}", "git checkout -q billing; echo zone >> shop/price.py")
    project.delegate("codex", *TASK, "--foreground", *options)
    project.write({"README.md": "Not the executor's.\n"})
    project.delegate("iterate", "last", "--foreground")
    new = project.delegate("diff", "last", "--since", "1", "--json").json
    counts = {change["path"]: (change["added"], change["removed"]) for change in new["changes"]}
    assert counts == {"billing/ledger.py": (0, 1), "shop/price.py": (1, 0)} and "+weight" not in new["patch"]
    assert project.delegate("diff", "last", "--since", "0").out == project.delegate("diff", "last").out
    assert "from 1 to 2" in project.delegate("diff", "last", "--since", "3").err


def test_status_names_the_check_that_runs(project):
    project.open_stage()
    check = f"if grep -q weight shop/price.py; then {batches.gate('check')}; fi"
    project.start(EDIT, "--check", "true", "--check", check)
    eventually(lambda: check in project.delegate("status", "last", "--json").json.get("checking", ()), 120)
    batches.open_gate(project, "check")
    ended = project.delegate("wait", "last", "--review", "--json").json
    assert "checking" not in ended and ended["status"] == "completed" and len(ended["checks"]) == 2


def test_a_full_review_drops_claims_and_repeats_but_no_criterion_or_failure(project):
    criteria = [word for number in range(20) for word in ("--criterion", f"Shelf {number} has lamps. " * 12)]
    strays = [f"billing/report_of_the_month_{number}.py" for number in range(25)]
    project.script(f"touch {' '.join(strays)}", say="\n".join(f"{path}: AC1" for path in strays))
    project.delegate("codex", *TASK, *criteria, "--foreground")
    shown = project.call("aiox-review", "last").out
    assert len(shown.encode()) < 4096 and "CLAIM_" not in shown and "EXECUTOR_SAYS" not in shown
    assert all(path in shown for path in strays) and all(f"Shelf {number} " in shown for number in range(20))


def prompt_for(project, text, *options):
    planned = project.delegate("-t", "job", "-p", text, "--criterion", "It works", *options, "--dry-run", "--json")
    return planned.json["prompt_text"]


def test_the_prompt_names_the_rules_of_the_folders_in_scope(project):
    wanted = ["AGENTS.md", "shop/AGENTS.md", "shop/cart/[id]/CLAUDE.md"]
    others = ["billing/AGENTS.md", "shop/other/AGENTS.md", "shop/cart/old/AGENTS.md", "shop/cart/MY_AGENTS.md"]
    project.commit(dict.fromkeys([*wanted, *others], "Prices are whole cents.\n"))
    project.write({"shop/cart/GEMINI.md": "Not committed yet.\n"})
    prompt = prompt_for(project, "Add tax", "--allow", "shop/cart/**", "--forbid", "shop/cart/old")
    assert sorted(re.findall(r"(?m)^Follow (.*)\.$", prompt)) == sorted([*wanted, "shop/cart/GEMINI.md"])


@pytest.mark.parametrize(
    ("text", "allowed", "asks"),
    [
        ("Add tax", "**", True),
        ("Refactor the prices", "**", False),
        ("Split the module.\n\nType: refactoring", "**", False),
        ("Add unit tests for the prices", "**", False),
        ("Fix the slow fixture", "tests", False),
    ],
)
def test_only_new_behaviour_is_asked_for_a_test_that_fails_without_it(project, text, allowed, asks):
    assert ("without your change" in prompt_for(project, text, "--allow", allowed)) is asks


def test_the_commit_says_what_the_executor_did(project):
    project.script(EDIT, say="Subject: fix: price parcels by weight\nshop/price.py: AC1, AC2\nRisks: none")
    project.delegate("codex", *TASK, "--foreground")
    assert project.accept("last", "--commit").code == 0
    assert project.sh("git log -1 --format=%s") == "fix: price parcels by weight [4.1]\n"
