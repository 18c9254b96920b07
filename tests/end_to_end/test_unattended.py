"""Runs that are left alone: caps, usage limits, waiting for several, and the announcement of the end."""

import json
import os
import shutil
import signal
import sys

import pytest

from support.batches import batch, gate, listed, open_gate, statuses, task
from support.project import BREACH, EDIT, HANG, TASK, eventually, is_alive

LIMIT = "You've hit your usage limit. Try again in {}."
# Each turn costs a dollar and 100 tokens. Like claude, it stops at its budget, and reports its cost when interrupted.
CLAUDE = """\
import json, os, sys, time
def emit(**event):
    print(json.dumps(event), flush=True)
options = dict(word.split("=", 1) for word in sys.argv if word.startswith("--") and "=" in word)
session = options.get("--resume", str(os.getpid()))
memory = os.path.join(os.environ["STAGE"], f"turns-{session}")
before = turns = os.path.getsize(memory) if os.path.exists(memory) else 0
emit(type="system", subtype="init", session_id=session)
try:
    while turns - before < float(options.get("--max-budget-usd", "inf")):
        turns += 1
        with open(memory, "a") as file:
            file.write("x")
        call = {"type": "tool_use", "name": "Edit"}
        emit(type="assistant", message={"id": turns, "content": [call], "usage": {"input_tokens": 100}})
        time.sleep(0 if "--max-budget-usd" in options else 0.2)
finally:
    totals = {"m": {"inputTokens": 100 * turns}}
    subtype = "error_during_execution" if sys.exception() else "error_max_budget_usd"
    emit(type="result", is_error=True, subtype=subtype, total_cost_usd=turns, modelUsage=totals)
"""
DOUBTFUL = "echo 'rates.load()  # noqa: F821' >> shop/price.py"
FULL_ACCESS = ("--sandbox", "danger-full-access")


def run(project, *arguments, provider="codex"):
    return project.delegate(provider, *TASK, "--foreground", *arguments)


def install_claude(project):
    (project.bin / "claude").unlink(missing_ok=True)
    (project.bin / "claude").write_text(f"#!{sys.executable}\n{CLAUDE}")
    (project.bin / "claude").chmod(0o755)


def limited_once(project, wait, **plan):
    """The first call meets a usage limit, and the second does the work."""
    events = project.script("true", "true", error=LIMIT.format(wait), **plan) / "events"
    project.answer(project.stage, "Done.")
    (events.parent / "script.2").write_text(f"{EDIT}; cp '{project.stage}/events' '{events}'")


def test_no_attempt_starts_at_the_cap_until_it_is_raised(project):
    project.script("echo 1 > stray1", "echo 2 > stray2", f"rm stray?; {EDIT}")
    ended = run(project, "--attempts", "9", "--max-tokens", "200")
    assert (ended["STATUS"], ended["FAILURE"], len(project.calls)) == ("blocked", "cap", 2)
    assert project.delegate("iterate", "last").code == 5
    raised = project.delegate("iterate", "last", "--max-tokens", "300", "--foreground")
    assert (raised["STATUS"], raised["TOTAL_INPUT_TOKENS"]) == ("completed", "300")
    assert "cap of 300 tokens" in project.review("last", "--judge", "codex").out and len(project.calls) == 3
    assert project.accept("last").code == 0


@pytest.mark.parametrize(
    ("script", "error"), [(HANG, None), (EDIT, LIMIT.format("1 second"))], ids=["timed out", "met a limit"]
)
def test_work_whose_usage_is_unknown_takes_all_that_the_cap_had_left(project, script, error):
    project.script(script, error=error)
    ended = run(project, "--attempts", "3", "--timeout", "2", "--max-tokens", "1k")
    assert (ended["FAILURE"], len(project.calls)) == ("cap", 1) and "could not be learnt" in ended["REASON"]
    assert "TOKENS" not in ended.out
    assert project.delegate("iterate", "last", "--max-tokens", "1k").code == 5
    project.script(EDIT)
    raised = project.delegate("iterate", "last", "--from", "0", "--max-tokens", "1100", "--foreground")
    assert raised["STATUS"] == "completed"
    assert project.delegate("iterate", "last").code == 5


def test_a_call_that_is_refused_at_once_is_free(project):
    limited_once(project, "1 second")
    assert run(project, "--attempts", "1", "--max-tokens", "1k")["STATUS"] == "completed"


def test_the_executor_ends_with_a_killed_supervisor_and_its_call_is_not_free(project):
    started, command = project.hanging(EDIT, "--max-tokens", "1k")
    ledger = project.record(started["RUN_DIR"]) / "spending.json"
    eventually(lambda: "thread-" in ledger.read_text())
    os.kill(int(started["PID"]), signal.SIGKILL)
    eventually(lambda: not is_alive(command))
    refused = project.delegate("iterate", "last")
    assert refused.code == 5 and "could not be learnt" in refused.err


def test_a_batch_keeps_its_cap_until_it_is_replaced(project):
    listed(project, *(task(project, name) for name in "abcd"))
    batch(project, "-j", "1", "--max-tokens", "100", "--foreground")
    assert batch(project, "-j", "1", "--foreground").json["failure"] == "cap" and len(project.calls) == 1
    project.delegate("iterate", "last", "--only", "b", "--max-tokens", "300", "--foreground")
    project.delegate("iterate", "last", "--only", "c", "--foreground")
    assert batch(project, "--foreground").json["failure"] == "cap" and len(project.calls) == 3
    assert batch(project, "--max-tokens", "none", "--foreground").code == 0


def test_a_running_batch_does_not_drop_a_new_cap_in_silence(project):
    listed(project, task(project, "a", gate("a")))
    batch(project)
    refused = batch(project, "--max-tokens", "5")
    project.delegate("cancel", "last")
    assert refused.code == 4 and "other caps" in refused.err


@pytest.mark.parametrize("settings", ["  max_cost: 5\n", "  max_wait: soon\n", "review: {judge: 'codex:'}\n"])
def test_a_setting_that_cannot_be_kept_is_refused_before_any_call(project, settings):
    project.configure(settings)
    assert run(project).code == 2 and not project.calls


def test_a_call_is_stopped_at_the_cap_on_tokens_and_still_reports_its_cost(project):
    install_claude(project)
    ended = run(project, "--max-tokens", "250", *FULL_ACCESS, provider="claude")
    assert (ended["STATUS"], ended["FAILURE"]) == ("blocked", "cap")
    assert float(ended["COST_USD"]) * 100 == int(ended["INPUT_TOKENS"]) >= 300


def test_tasks_at_the_same_time_share_one_cap_on_cost(project):
    install_claude(project)
    listed(project, *(task(project, name) for name in "abcd"))
    ended = batch(project, "--provider", "claude", "--max-cost", "40", "--foreground", *FULL_ACCESS)
    turns = sum(path.stat().st_size for path in project.stage.glob("turns-*"))
    assert ended.json["cost_usd"] == turns and 40 <= turns <= 44
    assert set(statuses(ended).values()) == {"blocked"}


def test_the_deadline_stops_the_executor_but_not_a_judge_that_is_asked_for_later(project):
    project.script(f"{EDIT}; {HANG}", "true")
    ended = run(project, "--deadline", "2s", "--attempts", "3")
    assert (ended["STATUS"], ended["ATTEMPT"]) == ("blocked", "1") and "deadline" in ended["REASON"]
    project.script("true", marker="required_by")
    project.review("last", "--judge", "codex:big-model")
    assert "big-model" in project.calls[-1].argv


def test_a_limit_is_waited_out_in_the_same_attempt_and_conversation(project):
    limited_once(project, "1 second")
    ended = run(project, "--attempts", "1")
    assert (ended["STATUS"], ended["ATTEMPT"]) == ("completed", "1") and "resume" in project.calls[1].argv


def test_a_wait_shows_in_status_and_can_be_cancelled(project):
    limited_once(project, "2 hours")
    project.delegate("codex", *TASK, "--attempts", "2")
    eventually(lambda: "WAITING_UNTIL=20" in project.delegate("status", "last").out)
    cancelled = project.delegate("cancel", "last")
    assert cancelled["STATUS"] == "cancelled" and "WAITING" not in cancelled.out and len(project.calls) == 1


@pytest.mark.parametrize(
    ("wait", "options", "status"),
    [("7 hours", ("--attempts", "2"), "blocked"), ("2 hours", ("--attempts", "2", "--deadline", "1h"), "blocked"),
     ("1 second", (), "failed")],
    ids=["too far off", "after the deadline", "attended"],
)  # fmt: skip
def test_a_limit_that_is_not_waited_for(project, wait, options, status):
    limited_once(project, wait)
    assert (run(project, *options)["STATUS"], len(project.calls)) == (status, 1)


def test_the_work_comes_back_when_the_fallback_is_spent_for_longer(project):
    spent = f'echo "{LIMIT.format("4 days")}" >&2; exit 1'
    project.configure(f"  fallback: [other]\nproviders:\n  other: {{command: {json.dumps(['sh', '-c', spent])}}}\n")
    limited_once(project, "1 second")
    ended = run(project, "--attempts", "1", "-m", "chosen", *FULL_ACCESS)
    assert (ended["STATUS"], ended["PROVIDER"], ended["ATTEMPT"]) == ("completed", "codex", "3")
    assert "chosen" in project.calls[1].argv


def test_a_batch_calls_a_spent_provider_once_until_a_person_starts_it_again(project):
    listed(project, *(task(project, name) for name in "abc"))
    plan = project.script("true", error=LIMIT.format("4 days"))
    assert set(statuses(batch(project, "-j", "1", "--foreground")).values()) == {"blocked"}
    assert len(project.calls) == 1
    (plan / "marker").write_text("nothing holds this\n")
    assert set(statuses(batch(project, "--foreground")).values()) == {"integrated"}


def test_a_full_context_window_gets_a_new_conversation(project):
    project.script("true", error="Codex ran out of room in the model's context window.")
    assert run(project, "--attempts", "2")["FAILURE"] == "context"
    assert "resume" not in project.calls[1].argv and "priced by weight" in project.calls[1].prompt


@pytest.mark.parametrize("answer", ["true", "exit 1"], ids=["kept", "the call fails"])
def test_doubts_are_fed_back_once_and_never_block(project, answer):
    project.script(DOUBTFUL, answer)
    ended = run(project, "--attempts", "5")
    assert (ended["STATUS"], ended["VERDICT"], len(project.calls)) == ("completed", "needs-review", 2)
    assert "(doubt)" in project.calls[1].prompt


@pytest.mark.parametrize(
    ("answer", "options"),
    [
        ("echo half > shop/price.py; exit 1", ("--attempts", "2")),
        (f"echo half > shop/price.py; {BREACH}", ("--attempts", "5", "--max-tokens", "150", "--worktree")),
    ],
    ids=["the call fails in mid-work", "a cap stops the mending"],
)
def test_finished_work_comes_back_if_the_answer_to_its_doubts_spoils_it(project, answer, options):
    project.script(DOUBTFUL, answer)
    ended = run(project, *options)
    assert (ended["STATUS"], ended["VERDICT"], len(project.calls)) == ("completed", "needs-review", 2)
    accepted = project.review("last", "--accept", "--attest", "all,F1")
    assert (accepted.code, accepted.changed) == (0, {"shop/price.py"})
    assert "rates.load()" in project.read("shop/price.py")


def test_a_batch_at_its_cap_says_so_and_how_to_go_on(project):
    listed(project, task(project, "a"), task(project, "b", depends_on=["a"]))
    assert batch(project, "--max-tokens", "50", "--foreground").json["failure"] == "cap"
    assert "higher --max-cost or --max-tokens" in project.call("aiox-review", "last")["NEXT"]
    ended = project.delegate("iterate", "last", "--max-tokens", "1k", "--foreground", "--json")
    assert (ended.json["status"], ended.json["failure"]) == ("completed", None)


def test_waiting_for_any_and_for_all(project):
    project.script(f"{gate('slow')}; exit 1", marker="slowly")
    project.script(EDIT, marker="quickly")
    for name in ("slowly", "quickly"):
        project.delegate("codex", *TASK, "-t", name, "-p", name, "--worktree")
    first = project.delegate("wait", "slowly", "quickly", "--any")
    assert first.code == 0 and first["RUN_DIR"].endswith("quickly")
    assert project.delegate("wait", "slowly", "quickly", "--timeout", "0").code == 6
    open_gate(project, "slow")
    both = project.delegate("wait", "quickly", "slowly", "--json")
    assert both.code == 1 and [each["status"] for each in both.json["runs"]] == ["completed", "failed"]


def told(project):
    file = project.stage / "told"
    eventually(lambda: file.exists() and file.read_text().endswith("\n"))
    return [json.loads(line) for line in file.read_text().splitlines()]


def test_on_done_hears_once_of_the_last_attempt_and_runs_nothing_that_the_executor_wrote(project):
    project.write({"notify.sh": '. ./shop/lib.sh\ncat >> "$STAGE/told"\n', "shop/lib.sh": "true\n"})
    project.configure("  on_done: sh notify.sh\n")
    project.script(BREACH, "git checkout -q billing; echo 'touch \"$STAGE/planted\"' > shop/lib.sh")
    run(project, "--attempts", "2")
    assert [(each["status"], each["attempt"]) for each in told(project)] == [("completed", 2)]
    assert not (project.stage / "planted").exists()


def test_on_done_hears_of_a_batch_and_not_of_its_tasks(project):
    project.configure('  on_done: cat >> "$STAGE/told"\n')
    listed(project, task(project, "a"), task(project, "b"))
    ended = batch(project, "--foreground")
    assert [each["run_dir"] for each in told(project)] == [ended.json["run_dir"]]


@pytest.mark.skipif(not shutil.which("npm"), reason="needs npm")
@pytest.mark.parametrize("is_tampered_with", [False, True])
def test_on_done_has_the_packages_that_the_executor_left_alone_and_its_failure_shows(project, is_tampered_with):
    for tool in ("node", "npm"):
        (project.bin / tool).symlink_to(shutil.which(tool))
    project.env |= {"npm_config_offline": "true", "npm_config_update_notifier": "false"}
    tell = "node_modules/teller/tell"
    project.write({"package.json": '{"scripts": {"notify": "tell"}}', tell: '#!/bin/sh\ncat >> "$STAGE/told"\n'})
    project.sh(f"chmod +x {tell}; mkdir node_modules/.bin; ln -s ../teller/tell node_modules/.bin")
    project.configure("  on_done: npm run notify\n")
    tampering = f"echo 'touch \"$STAGE/planted\"' >> {tell}" if is_tampered_with else "true"
    project.run(f"{EDIT}; {tampering}", "--check", "test -d node_modules")
    if is_tampered_with:
        error = eventually(lambda: project.delegate("status", "last", "--json").json.get("on_done_error"))
        assert "exited with 127" in error and not (project.stage / "planted").exists()
    else:
        assert told(project)[0]["status"] == "completed"
