from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from aiox_delegate.providers.transcript import classify_failure, last_words


@pytest.mark.parametrize(
    ("message", "kind"),
    [
        ("unexpected status 401 Unauthorized: Incorrect API key provided", "authentication"),
        ("Not logged in · Please run /login", "authentication"),
        ("Your access token could not be refreshed. Please log out and sign in again.", "authentication"),
        ('[API Error: {"error":{"code":403,"message":"no"}}]', "authentication"),
        ("Quota exceeded. Check your plan and billing details.", "quota"),
        ("You've hit your usage limit. Try again in 4 days.", "quota"),
        ("You've hit your weekly limit · resets Monday", "quota"),
        ("API Error: 400 Credit balance is too low", "quota"),
        ("429 You have exhausted your daily quota on this model.", "quota"),
        ("Quota exceeded for metric: requests per minute", "rate-limit"),
        ("Rate limit reached. Add a payment method at /account/billing to raise it.", "rate-limit"),
        ("exceeded retry limit, last status: 429", "rate-limit"),
        ("We're currently experiencing high demand", "rate-limit"),
        ("stream disconnected before completion", "network"),
        ("connect ECONNREFUSED 127.0.0.1:1", "network"),
        ("HTTP 503", "network"),
        ("sandbox required but unavailable: socat is not installed", "sandbox"),
        ("no session 0199a213-0401-7800-8429-000000000401 in /work/401/repo", "other"),
        ("Error: no session in /home/ana/billing/authentication-service/.state", "other"),
        ("script exited 9", "other"),
        ("You've hit your 5-hour limit · resets 11pm (UTC) (status 429)", "quota"),
        ("You've hit your monthly spend limit (status 429)", "quota"),
        ("You're out of usage credits", "quota"),
        ("You hit your spend cap set by the owner of your workspace.", "quota"),
        ("You have exhausted your capacity on this model. Your quota will reset after 3h12m5s.", "quota"),
        ("Rate limit exceeded. Try again in 3 hours.", "quota"),
        ("Selected model is at capacity. Please try a different model.", "rate-limit"),
        ("Codex ran out of room in the model's context window. Start a new thread.", "context"),
        ("Prompt is too long", "context"),
        ("The input token count (1200000) exceeds the maximum number of tokens allowed", "context"),
        ("Two tests of the billing module still fail", "other"),
        ("the authentication middleware and the API key page do not compile", "other"),
        ("I could not finish the rate limit and usage limit screens", "other"),
    ],
)
def test_class_of_a_message(message, kind):
    assert classify_failure(message).kind == kind


NOW = datetime(2027, 1, 1, 21, 0, 30, tzinfo=UTC)  # A Friday.


@pytest.mark.parametrize(
    ("words", "moment"),
    [
        ("Try again in 3 seconds.", "2027-01-01 21:00:33"),
        ("try again in 4 days 3 hours and 2 minutes.", "2027-01-06 00:02:30"),
        ("Your quota will reset after 3h12m5s.", "2027-01-02 00:12:35"),
        ("Please retry in 1500ms", "2027-01-01 21:00:31.5"),
        ("resets 11pm (UTC)", "2027-01-01 23:00"),
        ("resets 12:30am (UTC)", "2027-01-02 00:30"),
        ("resets 3am (Asia/Tokyo)", "2027-01-02 18:00"),
        ("resets 9pm (UTC)", "2027-01-01 21:00"),
        ("resets Monday 9am (UTC)", "2027-01-04 09:00"),
        ("or try again at Jan 10th, 2027 5:43 AM UTC.", "2027-01-10 05:43"),
        ("resets Dec 3 at 4pm (UTC)", "2027-12-03 16:00"),
        ("It resets at 2027-01-02T03:04:05Z", "2027-01-02 03:04:05"),
        ("Usage limit reached|1798846941", "2027-01-01 23:42:21"),
        ("Try again later, or upgrade for 20 dollars.", None),
        ("resets Feb 31, 3pm", None),
    ],
)
def test_the_time_of_a_reset(words, moment):
    failure = classify_failure(f"You've hit your usage limit. {words}", now=NOW.timestamp())
    assert failure.resets_at == (moment and datetime.fromisoformat(f"{moment}Z").timestamp())


PIECES = ("resets ", "try again ", "at ", "in ", "Jan ", "9999 ", "0", "13", "99", ":", "pm", "h", "(A/..)", "Monday ")


@given(st.lists(st.sampled_from(PIECES), max_size=10))
@settings(derandomize=True, max_examples=300)
def test_no_wording_of_a_reset_is_an_error(pieces):
    assert classify_failure("Quota exceeded. resets " + "".join(pieces)).kind == "quota"


def test_a_status_given_apart_counts():
    assert classify_failure("no", 429).kind == "rate-limit"


def test_last_words_skip_colours_frames_and_warnings():
    stream = "starting\n\x1b[91mError: \x1b[0mit broke\n    at main (a.js:1)\n}\nWarning: no colours\n"
    assert last_words(stream) == "Error: it broke"


def test_last_words_start_at_the_error_rather_than_the_advice():
    assert last_words("Error: no such session\n" + "try this\n" * 5).startswith("Error: no such session")


def test_a_warning_is_better_than_nothing():
    assert last_words("Warning: low on disk\n") == "Warning: low on disk"


def test_a_rust_backtrace_does_not_bury_the_cause():
    stream = "Error: Not logged in.\n\nStack backtrace:\n" + "".join(f"{n:4}: <unknown>\n" for n in range(12))
    assert (
        last_words(stream) == "Error: Not logged in." and classify_failure(last_words(stream)).kind == "authentication"
    )
