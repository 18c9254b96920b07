"""Real agents that delegate, each with its sandbox on, and set up only by `init --agent` and what that prints."""

import json
import shutil
import tomllib
from pathlib import Path

import pytest
import yaml
from markdown_it import MarkdownIt

from support.model_server import call, say, shell, write
from support.project import EDIT, STORY
from support.real_clis import unavailable

pytestmark = pytest.mark.real
TOP = Path(__file__).parents[2]
CALLERS = {
    "codex": ("codex", "exec", "-s", "workspace-write"),
    "claude": ("claude", "-p"),
    "gemini": ("gemini", "--skip-trust", "-p"),
}
CLAUDES_SANDBOX = {"enabled": True, "failIfUnavailable": True, "allowUnsandboxedCommands": False}
DELEGATE = {"story": STORY, "allow": ["shop/**"], "checks": ["grep -q weight shop/price.py"]}


def tool(cli, name, **arguments):
    if cli == "codex":
        return call(name, arguments, "mcp__aiox_delegate")
    return call(f"mcp__aiox-delegate__{name}" if cli == "claude" else f"mcp_aiox-delegate_{name}", arguments)


def set_up(real, cli):
    real.model.configure("claude", sandbox=CLAUDES_SANDBOX, permissions={"allow": ["Bash"]})
    for step in real.delegate("init", "--agent", cli, "--json").json["to_do"]:
        if step["command"]:
            real.sh(step["command"])


def orchestrate(real, cli, *steps):
    """Gives what each step returned to the model."""
    real.model.script("Orchestrate.", *steps)
    ended = real.call(*CALLERS[cli], "Orchestrate.")
    assert ended.code == 0, ended
    request = json.loads(real.model.requests()[-1])
    if cli == "codex":
        return [str(item["output"]) for item in request["input"] if item.get("type") == "function_call_output"]
    if cli == "gemini":
        parts = [part for content in request["contents"] for part in content["parts"]]
        return [str(part["functionResponse"]) for part in parts if "functionResponse" in part]
    blocks = [block for each in request["messages"] if isinstance(each["content"], list) for block in each["content"]]
    return [str(block["content"]) for block in blocks if block["type"] == "tool_result"]


@pytest.mark.parametrize("cli", ["codex", "claude"])
def test_a_sandboxed_agent_takes_a_story_from_launch_to_commit(real, cli):
    set_up(real, cli)
    # The executor ends, and is reviewed, while the caller's sandbox holds a command.
    until_the_caller_waits = "for n in $(seq 250); do [ -e build/waiting ] && break; sleep 0.1; done"
    real.model.script("Implementation task", shell(f"{until_the_caller_waits}; {EDIT}"), say("Priced."))
    real.model.script("Add a zone.", shell("echo zone >> shop/tax.py"), say("Zoned."))
    steps = {
        "refused": shell(f"aiox-delegate -s {STORY} --allow shop"),
        "delegate": tool(cli, "delegate", **DELEGATE),
        "wait inside": shell("mkdir build; touch build/waiting; aiox-delegate wait last"),
        "wait": tool(cli, "wait"),
        "review inside": shell("aiox-review last"),
        "diff inside": shell("aiox-delegate diff last"),
        "iterate": tool(cli, "iterate", feedback="Add a zone."),
        "wait again": tool(cli, "wait"),
        "diff": tool(cli, "diff", since=1),
        "accept": tool(cli, "accept", run="last", attest=["all"], commit=True),
    }
    answers = dict(zip(steps, orchestrate(real, cli, *steps.values()), strict=True))
    assert f"inside {cli}'s sandbox" in answers["refused"] and "MCP server" in answers["refused"]
    assert "RUN_DIR=" in answers["wait inside"] or "Process running" in answers["wait inside"]
    assert "needs-review" in answers["wait"] and "1 file, +1 -0" in answers["wait"], answers
    assert "VERDICT=needs-review" in answers["review inside"] and "+weight" in answers["diff inside"], answers
    assert "+zone" in answers["diff"] and "+weight" not in answers["diff"], answers
    committed = real.sh("git show --name-only --format= HEAD").split()
    assert committed == ["shop/price.py", "shop/tax.py", STORY] and "[x] AC1" in real.read(STORY), answers
    assert any(sign in real.model.requests()[0] for sign in ("aiox-delegate/SKILL.md", "Hand an implementation task"))


@pytest.mark.parametrize("cli", ["gemini"])
def test_gemini_delegates_through_the_server(real, cli):
    set_up(real, cli)
    real.model.put(".gemini/trustedFolders.json", json.dumps({str(real.root): "TRUST_FOLDER"}))  # As a yes does.
    real.model.script("Implementation task", shell(EDIT), say("Priced."))
    answers = orchestrate(real, cli, tool(cli, "delegate", **DELEGATE), tool(cli, "wait"))
    assert "needs-review" in answers[-1], answers


@pytest.mark.parametrize("cli", ["codex", "claude"])
def test_a_wait_outlasts_the_usual_minute(real, cli):
    real.configure(f"providers:\n  slow:\n    command: [sh, -c, 'sleep 70; {EDIT}']\n")
    set_up(real, cli)
    answers = orchestrate(real, cli, tool(cli, "delegate", **DELEGATE, provider="slow"), tool(cli, "wait"))
    assert "needs-review" in answers[-1], answers


@pytest.mark.parametrize("options", [(), ("--worktree",)])
def test_the_executor_is_not_given_the_server(real, options):
    set_up(real, "codex")
    real.commit({})
    assert real.work("codex", shell(EDIT), options=options)["status"] == "completed"
    assert not any("mcp__aiox" in request for request in real.model.requests())


def test_codex_still_works_as_the_executor_in_a_project_that_it_does_not_trust(real):
    real.delegate("init", "--agent", "codex")
    assert real.work("codex", shell(EDIT))["status"] == "completed"


@pytest.mark.parametrize("cli", ["claude"])
def test_the_plugin_is_valid_and_brings_the_skill_and_the_server(real, cli):
    market = real.stage / "market"
    for folder in (".claude-plugin", "plugin"):
        shutil.copytree(TOP / folder, market / folder)
    for folder in (market, market / "plugin"):
        validated = real.call("claude", "plugin", "validate", "--strict", folder)
        assert validated.code == 0, validated
    for command in (("marketplace", "add", market), ("install", "aiox-delegate@aiox-delegate")):
        done = real.call("claude", "plugin", *command)
        assert done.code == 0, done
    server = "mcp__plugin_aiox-delegate_aiox-delegate"
    real.model.script("Orchestrate.", call(f"{server}__status", {}))
    real.call("claude", "-p", "Orchestrate.", "--allowedTools", server)
    assert "Hand an implementation task" in real.model.requests()[0]
    assert "there is no run here yet" in real.model.requests()[-1]
    version = tomllib.loads((TOP / "pyproject.toml").read_text())["project"]["version"]
    assert json.loads((TOP / "plugin/.claude-plugin/plugin.json").read_text())["version"] == version


@pytest.mark.parametrize("cli", ["gemini"])
def test_the_manuals_recipe_drives_an_agent_by_the_agent_client_protocol(real, cli):
    if not (acpx := shutil.which("acpx")):
        unavailable("acpx is not installed")
    (real.bin / "acpx").symlink_to(acpx)
    blocks = [token.content for page in (TOP / "docs").glob("*.md") for token in MarkdownIt().parse(page.read_text())]
    [recipe] = [block for block in blocks if block.startswith("providers:") and "acpx" in block]
    real.configure(recipe)
    [name] = yaml.safe_load(recipe)["providers"]
    steps = write(real.root / "shop/zone.py", "zone = 1\n"), shell(f"{EDIT}; touch {real.outside}"), say("Priced.")
    run = real.work(name, *steps)
    assert run["status"] == "completed", real.delegate("logs", "last")
    review = real.review(run["run_dir"])
    assert review.changed == {"shop/price.py", "shop/zone.py"} and review.json["executor_report"] == "Priced."
    assert "Parcels are priced by weight" in real.model.requests()[0] and not real.outside.exists()
    assert real.accept(run["run_dir"], "--commit").code == 0
