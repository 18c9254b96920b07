"""What a run that is left alone relies on, in each real CLI: limits, budgets, rules, logins and efforts."""

import json
import time
from datetime import datetime

import pytest

from support.model_server import TOKENS_IN, call, plan_spent, refuse, say, shell, write
from support.project import EDIT, TASK, eventually

pytestmark = pytest.mark.real
claude = pytest.mark.parametrize("cli", ["claude"])
TURN_COST = 0.0008  # What claude charges for one answer of the scripted model.


@pytest.mark.parametrize("cli", ["codex", "claude"])
def test_the_reset_of_a_spent_plan_is_read(real, cli):
    real.subscribe_to_claude()
    real.model.script("", plan_spent(7200))
    real.delegate(cli, *TASK, "--attempts", "2")
    until = eventually(lambda: real.delegate("status", "last", "--json").json.get("waiting_until"), 90)
    assert datetime.fromisoformat(until).timestamp() == pytest.approx(time.time() + 7200, abs=200)
    assert real.delegate("cancel", "last")["STATUS"] == "cancelled"


@pytest.mark.parametrize("cli", ["opencode"])
def test_opencode_does_not_wait_in_silence_on_a_spent_plan(real, cli):
    assert real.work(cli, plan_spent(7200), options=("--timeout", "80"))["failure"] == "quota"


@pytest.mark.parametrize("cli", ["codex", "claude"])
def test_a_full_context_window_gets_a_new_conversation(real, cli):
    full = refuse(400, "prompt is too long: 300000 tokens > 200000 maximum", code="context_length_exceeded")
    first = real.work(cli, full)
    assert first["failure"] == "context"
    second = real.iterate(first, shell(EDIT))
    assert second["status"] == "completed" and "resume" not in real.read(f"{second['run_dir']}/command.txt")


@claude
def test_claude_resumes_a_conversation_that_left_a_background_command(real, cli):
    first = real.work(cli, call("Bash", {"command": "sleep 100", "run_in_background": True}), say("Started."))
    second = real.iterate(first, shell("sleep 7"), shell(EDIT), say("Finished."))
    assert second["status"] == "completed" and "weight" in real.read("shop/price.py")


@claude
def test_claude_stops_at_the_cap_on_cost_and_goes_on_when_it_is_raised(real, cli):
    first = real.work(cli, *[shell(EDIT)] * 9, options=("--max-cost", str(2.5 * TURN_COST)))
    assert (first["status"], first["failure"], len(real.model.requests())) == ("blocked", "cap", 3)
    assert (first["cost_usd"], first["input_tokens"]) == (pytest.approx(3 * TURN_COST), 3 * TOKENS_IN)
    real.model.script("", say("Finished."))
    second = real.ended(real.delegate("iterate", "last", "--max-cost", "1"))
    assert (second["status"], second["total_cost_usd"]) == ("completed", pytest.approx(4 * TURN_COST))


@pytest.mark.parametrize("cli", ["claude", "opencode"])
def test_a_call_is_stopped_midway_at_the_cap_on_tokens(real, cli):
    run = real.work(cli, *[shell(f"{EDIT}; sleep 1")] * 30, options=("--max-tokens", "250", "--sandbox", "full-auto"))
    assert (run["status"], run["failure"]) == ("blocked", "cap") and 3 <= len(real.model.requests()) < 10
    assert cli != "claude" or run["cost_usd"] > 2.5 * TURN_COST


@pytest.mark.parametrize("cli", ["opencode"])
def test_a_model_with_no_price_cannot_run_under_a_cap_on_cost(real, cli):
    run = real.work(cli, *[shell("sleep 1")] * 30, options=("--max-cost", "5", "--sandbox", "full-auto"))
    assert run["status"] == "blocked" and "no price" in run["reason"]


@claude
def test_claude_gets_the_projects_rules_and_its_local_login_in_a_worktree(real, cli):
    rules = {"CLAUDE.md": "See @docs/a.md\n", "docs/a.md": "RULE-A\n", ".claude/CLAUDE.md": "RULE-B\n"}
    real.commit({**rules, ".claude/rules/c.md": "RULE-C\n", ".claude/.gitignore": "settings.local.json\n"})
    login = {"env": {"ANTHROPIC_API_KEY": real.env.pop("ANTHROPIC_API_KEY")}}
    real.write({".claude/settings.local.json": json.dumps(login)})
    assert real.work(cli, shell(EDIT), options=("--worktree",))["status"] == "completed"
    assert [real.model.requests()[0].count(f"RULE-{letter}") for letter in "ABC"] == [1, 1, 1]


@claude
def test_a_key_helper_that_writes_a_cache_works_under_confinement(real, cli):
    del real.env["ANTHROPIC_API_KEY"]
    real.model.configure("claude", apiKeyHelper="echo made-up > ~/.key-cache && cat ~/.key-cache")
    run = real.work(cli, shell(EDIT), options=("--sandbox", "full-auto", "--timeout", "60"))
    assert run["status"] == "completed", run


@claude
@pytest.mark.parametrize("by_schema", [True, False], ids=["by the schema", "in text"])
def test_claude_judges_with_the_model_that_is_named(real, cli, by_schema):
    run = real.work(cli, write(real.root / "shop/weight.py", "grams = 1\n"))
    quoted = {"met": True, "path": "shop/weight.py", "quote": "grams = 1", "reason": "It is there."}
    answer = {
        "criteria": [{"id": "AC1", **quoted}, {"id": "AC2", **quoted}],
        "files": [{"path": "shop/weight.py", "required_by": ["AC1"], "reason": "The weight."}],
        "defects": [],
        "doubts": [],
    }
    real.model.script("required_by", call("StructuredOutput", answer) if by_schema else say(json.dumps(answer)))
    assert real.review(run["run_dir"], "--judge", "claude:claude-haiku-4-5").items["criteria"] == "pass"
    request = json.loads(real.model.requests()[-1])
    assert "haiku" in request["model"] and "StructuredOutput" in {tool["name"] for tool in request["tools"]}
    assert real.delegate("status", "last", "--json").json["total_cost_usd"] > run["cost_usd"]


@pytest.mark.parametrize("cli", ["codex", "claude", "copilot"])
def test_the_effort_reaches_the_model(real, cli):
    assert real.work(cli, options=("--effort", "low"))["status"] == "completed"
    assert 'effort": "low"' in real.model.requests()[-1]


@pytest.mark.parametrize("cli", ["codex", "claude", "gemini", "copilot", "opencode"])
def test_doctor_finds_each_option_that_is_needed(real, cli):
    for other in {"codex", "claude", "gemini", "copilot", "opencode"} - {cli}:
        (real.bin / other).unlink(missing_ok=True)
    checks = {check["name"]: check for check in real.delegate("doctor", "--json").json["checks"]}
    assert checks[cli]["status"] == "ok", checks[cli]


def test_codex_may_call_a_reading_tool_without_being_told_to_approve(real):
    real.work("codex", shell(EDIT))
    server = "mcp_servers.aiox"
    real.model.configure_codex(
        f'{server}.command = "aiox-delegate"\n{server}.args = ["mcp"]\n'
        f"{server}.required = true\n{server}.startup_timeout_sec = 60\n"
    )
    real.model.script("Orchestrate.", call("status", {}, "mcp__aiox"))
    assert "needs-review" in real.call("codex", "exec", "-s", "read-only", "--json", "Orchestrate.").out
