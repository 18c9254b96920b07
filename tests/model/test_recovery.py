import pytest

from aiox_delegate.model.retry_rules import LONGEST_PAUSE, AttemptSummary, next_step, signature
from aiox_delegate.model.review import Finding
from aiox_delegate.model.task import Retry


def step(signatures, failure=None, **more):
    common = dict.fromkeys(("run", "run_dir", "provider", "status", "verdict", "diff", "checkpoint"), "")
    attempts = [
        AttemptSummary(
            attempt=number, signature=mark, failure=failure, failures=1, checks_ran=True, findings=(), **common
        )
        for number, mark in enumerate(signatures, 1)
    ]
    return next_step(attempts, **{"streak_from": 1, "last_attempt": 99, "retry": None, "fallback": None} | more)


@pytest.mark.parametrize(
    ("signatures", "more", "action"),
    [
        ("aa", {}, "retry"),
        ("aaa", {}, "block"),
        ("aabaa", {}, "retry"),
        ("aaaa", {"streak_from": 3}, "retry"),
        ("ab", {"last_attempt": 2}, "block"),
        ("a", {"last_attempt": None}, "stop"),
        ("a", {"failure": "quota"}, "block"),
        ("a", {"failure": "authentication", "fallback": "other"}, "hand-over"),
        ("a", {"failure": "sandbox"}, "stop"),
        ("aaa", {"failure": "rate-limit"}, "retry"),
    ],
)
def test_next_step(signatures, more, action):
    assert step(signatures, **more).action == action


@pytest.mark.parametrize(
    ("backoff", "pauses"), [(None, [0] * 4), ("linear", [1, 2, 3, 4]), ("exponential", [1, 2, 4, 8])]
)
def test_backoff(backoff, pauses):
    assert [step("abcd"[:count], retry=Retry(9, backoff)).pause for count in range(1, 5)] == pauses


def test_a_pause_has_a_ceiling():
    assert step("a" * 30, "rate-limit").pause == LONGEST_PAUSE


def test_signature_sees_through_timings_but_not_through_results():
    def of(detail):
        return signature([Finding("checks", None, "failed", detail=detail)])

    assert (
        of("2 failed in 0.31s at /tmp/a1") == of("2 failed in 1.07s at /tmp/b2") != of("1 failed in 0.31s at /tmp/a1")
    )
