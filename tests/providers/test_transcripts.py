import json
import pickle
from pathlib import Path

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from aiox_delegate.model.execution import Usage
from aiox_delegate.providers import BUILT_IN
from aiox_delegate.providers.codex import Codex
from aiox_delegate.providers.transcript import MOST_DENIED, since
from support.provider_calls import follow, outcome, put


def item(**fields):
    return {"type": "item.completed", "item": fields}


def command(output, code):
    return item(type="command_execution", command="ls", aggregated_output=output, exit_code=code)


def blocks(role, *content):
    return {"type": role, "message": {"content": list(content)}}


def delta(text):
    return {"type": "message", "role": "assistant", "content": text, "delta": True}


def step(reason, cost=0):
    tokens = {"input": 40, "output": 8, "reasoning": 2, "cache": {"read": 10, "write": 0}}
    return {"type": "step_finish", "sessionID": "s", "part": {"reason": reason, "tokens": tokens, "cost": cost}}


TURN = {"type": "turn.completed", "usage": {"input_tokens": 100, "output_tokens": 20}}
TOKENS = {"input_tokens": 60, "cache_read_input_tokens": 40, "output_tokens": 20}
RESULT = {"type": "result", "is_error": False, "result": "Done.", "usage": TOKENS, "total_cost_usd": 0.5}
GOOD = {
    "codex": [
        {"type": "thread.started", "thread_id": "s"},
        {"type": "error", "message": "Reconnecting... 1/5"},
        item(type="agent_message", text="Looking."),
        command("", 0),
        item(type="agent_message", text="Done."),
        TURN,
    ],
    "claude": [
        {"type": "system", "subtype": "init", "session_id": "s"},
        blocks("assistant", {"type": "text", "text": "Looking."}, {"type": "tool_use", "name": "Bash", "id": "1"}),
        blocks("user", {"type": "tool_result", "tool_use_id": "1", "content": "a.py"}),
        RESULT,
    ],
    "gemini": [
        {"type": "init", "session_id": "s"},
        {"type": "message", "role": "user", "content": "the prompt"},
        delta("Looking."),
        {"type": "tool_use", "tool_name": "glob", "tool_id": "1", "parameters": {"pattern": "*"}},
        delta("Do"),
        delta("ne."),
        {"type": "result", "status": "success", "stats": {"input_tokens": 100, "output_tokens": 20}},
    ],
    "copilot": [
        {"type": "assistant.message", "data": {"content": "Looking."}},
        {"type": "assistant.message", "data": {"content": "Done."}},
        {"type": "assistant.message", "data": {"content": ""}},
        {"type": "result", "sessionId": "s", "exitCode": 0},
    ],
    "opencode": [
        {"type": "text", "part": {"text": "Looking."}},
        step("tool-calls"),
        {"type": "text", "part": {"text": "Done."}},
        step("stop"),
    ],
    "cursor": [
        {"type": "system", "subtype": "init", "session_id": "s"},
        blocks("assistant", {"type": "text", "text": "Looking."}),
        {"type": "tool_call", "subtype": "started", "tool_call": {"readToolCall": {"args": {"path": "a"}}}},
        blocks("assistant", {"type": "text", "text": "Done."}),
        {"type": "result", "result": "Looking.Done.", "usage": {"inputTokens": 100, "outputTokens": 20}},
    ],
}


@pytest.mark.parametrize("name", GOOD)
def test_a_good_run(name, tmp_path):
    metrics = {"modelMetrics": {"m": {"usage": {"inputTokens": 100, "outputTokens": 20}}}}
    put(tmp_path / "repo/.git/scratch/outbox/usage.json", json.dumps(metrics))
    report = outcome(name, tmp_path, *GOOD[name], stderr="a harmless 401 Unauthorized from telemetry")
    assert (report.message, report.session, report.failure, report.denied) == ("Done.", "s", None, ())
    assert report.usage == Usage(100, 20, 0.5 if name == "claude" else None)
    shown = "\n".join(follow(name, *GOOD[name])[1])
    assert "Looking." in shown and "the prompt" not in shown and "{" not in shown


@pytest.mark.parametrize("name", GOOD)
def test_exit_zero_before_the_final_event_is_a_failure(name, tmp_path):
    assert outcome(name, tmp_path, *GOOD[name][:-1]).failure


@pytest.mark.parametrize("name", GOOD)
@pytest.mark.parametrize(("code", "reason"), [(3, "exited with 3"), (-9, "signal 9")])
def test_a_bad_exit_is_a_failure_even_after_the_final_event(name, code, reason, tmp_path):
    assert reason in outcome(name, tmp_path, *GOOD[name], exit_code=code).failure.message


@pytest.mark.parametrize("name", BUILT_IN)
@pytest.mark.parametrize("stream", ["stdout", "stderr"])
def test_a_refusal_to_start_is_the_reason(name, stream, tmp_path):
    report = outcome(name, tmp_path, exit_code=1, **{stream: "not logged in\n"})
    assert (report.failure.kind, report.failure.message, report.usage) == ("authentication", "not logged in", Usage())


def test_codex_totals_are_not_counted_twice(tmp_path):
    report = outcome("codex", tmp_path, TURN, earlier=Usage(70, 5))
    assert (report.usage, report.session_usage) == (Usage(30, 15), Usage(100, 20))


def test_a_failed_call_keeps_the_running_total(tmp_path):
    report = outcome("codex", tmp_path, exit_code=1, earlier=Usage(70, 5))
    assert (report.usage, report.session_usage) == (Usage(), Usage(70, 5))


def test_only_claudes_cost_is_a_running_total(tmp_path):
    assert outcome("claude", tmp_path, RESULT, earlier=Usage(70, 5, 0.2)).usage == Usage(100, 20, 0.3)


@given(st.lists(st.none() | st.integers(0, 10**6), max_size=8))
@settings(derandomize=True)
def test_the_calls_of_a_conversation_add_up_to_its_total(spent):
    total, counted, earlier = 0, 0, Usage()
    for tokens in spent:
        total += tokens or 0
        own, earlier = since(Usage(None if tokens is None else total), earlier)
        counted += own.input_tokens or 0
    assert counted == total


def test_opencode_adds_up_a_known_cost(tmp_path):
    assert outcome("opencode", tmp_path, step("tool-calls", 0.25), step("stop", 0.5)).usage.cost_usd == 0.75


def test_a_sandbox_that_never_started_fails_the_run(tmp_path):
    broken = command("bwrap: No permissions to create a new namespace\n", 1)
    assert outcome("codex", tmp_path, broken, TURN).failure.kind == "sandbox"
    assert outcome("codex", tmp_path, command("", 0), broken, TURN).failure is None
    assert outcome("codex", tmp_path, broken, TURN, sandbox="danger-full-access").failure is None


def test_claudes_sandbox_that_never_started_fails_the_run(tmp_path):
    used = blocks("assistant", {"type": "tool_use", "name": "Bash", "id": "1", "input": {"command": "ls"}})
    broken = {"type": "tool_result", "tool_use_id": "1", "is_error": True, "content": "Exit code 1\nbwrap: no"}
    assert outcome("claude", tmp_path, used, blocks("user", broken), RESULT).failure.kind == "sandbox"


@pytest.mark.parametrize(
    ("name", "retry", "progress", "kind"),
    [
        ("codex", {"type": "error", "message": "Reconnecting... waiting for network"}, command("", 0), "network"),
        (
            "claude",
            {"type": "system", "subtype": "api_retry", "error_status": 401, "error": "authentication_failed"},
            GOOD["claude"][1],
            "authentication",
        ),
    ],
)
def test_endless_retries_are_hopeless_but_hiccups_are_not(name, retry, progress, kind, tmp_path):
    assert not follow(name, *[retry, progress] * 10)[0].hopeless
    assert follow(name, *[retry] * 5)[0].hopeless
    assert outcome(name, tmp_path, *[retry] * 5, exit_code=-15).failure.kind == kind


def test_claude_works_on_after_an_empty_first_result(tmp_path):
    empty = {"type": "result", "is_error": False, "num_turns": 0, "result": ""}
    assert not follow("claude", GOOD["claude"][0], empty)[0].finished
    assert outcome("claude", tmp_path, GOOD["claude"][0], empty).failure
    assert not follow("claude", RESULT, GOOD["claude"][1])[0].finished
    assert outcome("claude", tmp_path, empty, *GOOD["claude"]).failure is None


@pytest.mark.parametrize(("status", "kind"), [("rejected", "quota"), ("allowed_warning", "rate-limit")])
def test_claudes_event_tells_a_spent_plan_from_a_rate_limit(status, kind, tmp_path):
    limit = {"type": "rate_limit_event", "rate_limit_info": {"status": status, "resetsAt": 1900000000}}
    refused = {"type": "result", "is_error": True, "result": "New wording.", "api_error_status": 429}
    failure = outcome("claude", tmp_path, limit, refused, exit_code=1).failure
    assert (failure.kind, failure.resets_at) == (kind, 1900000000 if kind == "quota" else None)


@pytest.mark.parametrize("name", ["claude", "cursor"])
def test_an_error_that_repeats_the_executors_words_is_not_sorted_by_them(name, tmp_path):
    words = "The page now says: You've hit your usage limit."
    events = blocks("assistant", {"type": "text", "text": words}), {"type": "result", "is_error": True, "result": words}
    assert outcome(name, tmp_path, *events, exit_code=1).failure.kind == "other"


def test_a_killed_claude_is_charged_once_for_what_it_used(tmp_path):
    turn = {
        "type": "assistant",
        "message": {"id": "1", "content": [], "usage": {"input_tokens": 70, "output_tokens": 5}},
    }
    killed = outcome("claude", tmp_path, turn, turn, exit_code=-9)
    totals = RESULT | {"modelUsage": {"m": {"inputTokens": 100, "outputTokens": 20}}}  # It had saved no totals.
    resumed = outcome("claude", tmp_path, totals, earlier=killed.session_usage)
    assert (killed.usage, resumed.usage) == (Usage(70, 5), Usage(100, 20, 0.5))


def test_opencodes_silence_after_an_error_ends_the_call(tmp_path):
    def after(message):
        transcript = follow("opencode", step("tool-calls"))[0]
        transcript.complaint(f'timestamp=1 message="stream error" small=false agent=a error.error="{message}"')
        return transcript

    assert after("The usage limit has been reached").hopeless
    waiting = after("Slow down")
    assert waiting.hopeless_at and not waiting.hopeless
    waiting.feed(json.dumps(step("stop")).encode())
    assert waiting.hopeless_at is None


def test_an_unknown_conversation_leaves_no_session(tmp_path):
    unknown = {"type": "result", "is_error": True, "session_id": "gone", "errors": ["No conversation found"]}
    report = outcome("claude", tmp_path, unknown, exit_code=1)
    assert (report.session, report.message, report.failure.kind) == (None, "", "other")


def test_geminis_exit_code_tells_the_status(tmp_path):
    failed = {"type": "result", "status": "error", "error": {"message": "[API Error: no]"}}
    assert outcome("gemini", tmp_path, failed, exit_code=429 % 256).failure.kind == "rate-limit"


def test_state_does_not_grow_with_the_run():
    def size(calls):
        events = [
            event
            for number in range(1000, 1000 + calls)
            for event in (
                {"type": "tool_use", "tool_name": f"t{number}", "tool_id": f"open{number}"},
                {"type": "tool_use", "tool_name": f"t{number}", "tool_id": number},
                {"type": "tool_result", "tool_id": number, "error": {"type": "policy_violation", "message": "no"}},
            )
        ]
        transcript = follow("gemini", *events)[0]
        assert len(transcript.denied) == MOST_DENIED
        return len(pickle.dumps(transcript))

    assert size(2000) == size(200)


JUNK = st.none() | st.integers() | st.floats() | st.sampled_from(["", "x", "\ud800", [], [1], {}, {"a": 1}, True])


def damaged(value):
    """The same event, with any of its parts replaced."""
    if isinstance(value, dict):
        parts = st.fixed_dictionaries({key: damaged(part) for key, part in value.items()})
    else:
        parts = st.tuples(*map(damaged, value)) if isinstance(value, list) else st.just(value)
    return st.integers(0, 5).flatmap(lambda roll: JUNK if roll == 5 else parts)


@pytest.mark.slow
@pytest.mark.parametrize("name", GOOD)
@given(data=st.data())
@settings(derandomize=True, max_examples=60, deadline=None)
def test_damaged_events_still_give_a_report_that_can_be_saved(name, data):
    report = outcome(name, Path("/nonexistent"), *data.draw(st.tuples(*map(damaged, GOOD[name]))))
    assert msgspec.json.decode(msgspec.json.encode(report), type=type(report)) == report


@pytest.mark.parametrize("line", [b"{not json", b'{"a":' * 100_000, b"{\xff"], ids=["text", "deep", "binary"])
def test_a_line_that_is_no_event_is_shown_as_it_is(line):
    assert follow("codex")[0].feed(line) == line.decode(errors="replace")


def token_count(total, last):
    info = {"total_token_usage": {"total_tokens": total}, "last_token_usage": {"input_tokens": last}}
    return {"type": "event_msg", "payload": {"type": "token_count", "info": info}}


@pytest.mark.slow
@given(answers=st.lists(st.integers(1, 999), max_size=6), noise=st.binary(max_size=20), step=st.integers(1, 200))
@settings(max_examples=40)
def test_a_session_file_adds_up_however_it_is_flushed(answers, noise, step, tmp_path_factory):
    """This is the form of an older codex, which repeats its counts."""
    folder = tmp_path_factory.mktemp("codex")
    path = put(folder / "sessions/2027/01/02/rollout-now-s.jsonl", "")
    lines = [json.dumps(token_count(sum(answers[:n]), last)).encode() for n, last in enumerate(answers, 1)]
    text = b"".join(b'%s\n"token_%s\n%s\n' % (line, noise, line) for line in lines)
    file = Codex.session_file(folder, "s")
    file.search("s")
    for end in range(0, len(text) + step, step):
        path.write_bytes(text[:end])
        used = file.read()
    assert used.tokens == sum(answers)
