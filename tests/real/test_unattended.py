"""What a run that is left alone relies on, in each real CLI: limits, budgets, rules, logins and efforts."""

import json
import os
import signal
import time
from datetime import datetime

import psutil
import pytest

from support.batches import listed, task
from support.model_server import TOKENS_IN, TOKENS_OUT, call, plan_spent, refuse, say, shell, write
from support.project import EDIT, TASK, eventually, is_alive

pytestmark = pytest.mark.real
claude = pytest.mark.parametrize("cli", ["claude"])
both = pytest.mark.parametrize("cli", ["codex", "claude"])
TURN_TOKENS = TOKENS_IN + TOKENS_OUT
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


@pytest.mark.parametrize("cli", ["codex", "claude", "gemini", "copilot", "opencode"])
def test_a_call_is_stopped_midway_at_the_cap_on_tokens(real, cli):
    run = real.work(cli, *[shell(f"{EDIT}; sleep 1")] * 30, options=("--max-tokens", "250", "--sandbox", "full-auto"))
    assert (run["status"], run["failure"]) == ("blocked", "cap") and 3 <= len(real.model.requests()) < 10
    assert cli != "claude" or run["cost_usd"] > 2.5 * TURN_COST
    real.model.script("", say("Finished."))
    assert real.ended(real.delegate("iterate", "last", "--max-tokens", "1M"))["input_tokens"] == TOKENS_IN


def tokens_counted(real):
    status = real.delegate("status", "last", "--json").json
    return sum(status.get(f"total_{name}") or status[name] or 0 for name in ("input_tokens", "output_tokens"))


@both
def test_the_cap_on_tokens_holds_through_timeouts(real, cli):
    cap = str(3 * TURN_TOKENS)
    run = real.work(cli, *[shell("sleep 25")] * 9, options=("--attempts", "9", "--timeout", "6", "--max-tokens", cap))
    assert (run["failure"], len(real.model.requests())) == ("cap", 3) and run["attempt"] >= 3
    assert tokens_counted(real) == 3 * TURN_TOKENS


@claude
def test_the_cap_on_cost_holds_through_timeouts(real, cli):
    cap = str(1.5 * TURN_COST)
    run = real.work(cli, *[shell("sleep 25")] * 9, options=("--attempts", "9", "--timeout", "6", "--max-cost", cap))
    assert (run["failure"], len(real.model.requests())) == ("cap", 2)
    assert run["total_cost_usd"] == pytest.approx(2 * TURN_COST)


@pytest.mark.parametrize(
    ("cli", "cap"),
    [("codex", "--max-tokens=200"), ("claude", "--max-tokens=200"), ("claude", f"--max-cost={0.75 * TURN_COST:f}")],
)
def test_a_cap_holds_through_usage_limits(real, cli, cap):
    """The first call meets the limit at once, which costs nothing. A subscriber's model has half the price."""
    real.subscribe_to_claude()
    run = real.work(cli, plan_spent(1), *[shell(EDIT), plan_spent(1)] * 9, options=("--attempts", "2", cap))
    assert run["failure"] == "cap" and 4 <= len(real.model.requests()) <= 5
    assert tokens_counted(real) == 2 * TURN_TOKENS


def test_codexs_subagents_count(real):
    real.work("codex", call("spawn_agent", {"message": "Look around."}, "multi_agent_v1"), shell("sleep 3"))
    assert tokens_counted(real) == len(real.model.requests()) * TURN_TOKENS == 4 * TURN_TOKENS


def two_answers_then_more(real):
    real.model.script("", shell(EDIT), shell("sleep 1; touch shop/busy; sleep 4"), *[shell("sleep 1")] * 20)


def kill_supervisor(real, run):
    """Kills it during the second answer's command, and waits until its executor has ended too."""
    status = eventually(lambda: (found := real.delegate("status", run, "--json")).code == 0 and found.json)
    eventually(lambda: os.path.exists(f"{status['workdir']}/shop/busy"), 90)
    family = psutil.Process(status["pid"]).children(recursive=True)
    os.kill(status["pid"], signal.SIGKILL)
    eventually(lambda: not any(is_alive(process.pid) for process in family))


@pytest.mark.parametrize("sandbox", ["workspace-write", "full-auto"])
@both
def test_the_cap_on_tokens_holds_when_the_supervisor_is_killed(real, cli, sandbox):
    two_answers_then_more(real)
    real.delegate(cli, *TASK, "--max-tokens", str(4 * TURN_TOKENS), "--sandbox", sandbox)
    kill_supervisor(real, "last")
    eventually(lambda: tokens_counted(real) == 2 * TURN_TOKENS)
    assert len(real.model.requests()) == 2
    assert real.ended(real.delegate("iterate", "last"))["failure"] == "cap"
    assert 4 * TURN_TOKENS == tokens_counted(real) == len(real.model.requests()) * TURN_TOKENS


@claude
@pytest.mark.parametrize(("sandbox", "answers"), [("workspace-write", 10), ("full-auto", 2)])
def test_a_batchs_cap_on_cost_holds_when_a_supervisor_is_killed(real, cli, sandbox, answers):
    """Under our confinement claude dies with its supervisor, before it can save its cost. Then no call follows."""
    two_answers_then_more(real)
    listed(real, task(real, "a", affects_files=["shop/**"]))
    command = ("batch", "tasks.json", "--provider", cli, "--sandbox", sandbox, "--max-cost", str(9.5 * TURN_COST))
    started = real.delegate(*command)
    kill_supervisor(real, "a")
    assert real.ended(started)["failure"] == "cap"
    ended = real.ended(real.delegate(*command))
    assert (ended["failure"], len(real.model.requests())) == ("cap", answers)
    assert ended["cost_usd"] == (pytest.approx(answers * TURN_COST) if answers > 2 else None)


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
    quoted = {"met": True, "path": "shop/weight.py", "quote": "grams = 1", "reason": "It is there.", "test": None}
    answer = {
        "criteria": [{"id": "AC1", **quoted}, {"id": "AC2", **quoted}],
        "files": [{"path": "shop/weight.py", "required_by": ["AC1"], "reason": "The weight."}],
        **{part: [] for part in ("unasked", "defects", "doubts", "false_claims")},
    }
    real.model.script("required_by", call("StructuredOutput", answer) if by_schema else say(json.dumps(answer)))
    assert real.review(run["run_dir"], "--judge", "claude:claude-haiku-4-5").items["criteria"] == "pass"
    request = json.loads(real.model.requests()[-1])
    assert "haiku" in request["model"] and "StructuredOutput" in {tool["name"] for tool in request["tools"]}
    assert real.delegate("status", "last", "--json").json["total_cost_usd"] > run["cost_usd"]


@both
def test_the_runs_own_cli_judges_it_and_its_test_is_run(real, cli):
    quoted = {"path": "shop/price.py", "quote": "weight", "reason": "Seen."}
    test = {"path": "tests/test_grams.sh", "content": "grep -q grams shop/price.py\n"}
    answer = {
        "criteria": [{"id": name, "met": True, **quoted, "test": None} for name in ("AC1", "AC2")],
        "files": [{"path": "shop/price.py", "required_by": ["AC1"], "reason": "The price."}],
        "defects": [{**quoted, "test": test}],
        **{part: [] for part in ("unasked", "doubts", "false_claims")},
    }
    real.model.script("", shell(EDIT))
    real.model.script("required_by", call("StructuredOutput", answer) if cli == "claude" else say(json.dumps(answer)))
    check = "test ! -f tests/test_grams.sh || sh tests/test_grams.sh"
    run = real.ended(real.delegate(cli, *TASK, "--judge", "auto", "--check", check))
    review = real.review(run["run_dir"])
    assert (review.items["criteria"], review.items["traceability"]) == ("pass", "fail"), review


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
