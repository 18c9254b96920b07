import pytest

from aiox_delegate.providers.failures import classify, last_words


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
    ],
)
def test_class_of_a_message(message, kind):
    assert classify(message).kind == kind


def test_a_status_given_apart_counts():
    assert classify("no", 429).kind == "rate-limit"


def test_last_words_skip_colours_frames_and_warnings():
    stream = "starting\n\x1b[91mError: \x1b[0mit broke\n    at main (a.js:1)\n}\nWarning: no colours\n"
    assert last_words(stream) == "Error: it broke"


def test_last_words_start_at_the_error_rather_than_the_advice():
    assert last_words("Error: no such session\n" + "try this\n" * 5).startswith("Error: no such session")


def test_a_warning_is_better_than_nothing():
    assert last_words("Warning: low on disk\n") == "Warning: low on disk"


def test_a_rust_backtrace_does_not_bury_the_cause():
    stream = "Error: Not logged in.\n\nStack backtrace:\n" + "".join(f"{n:4}: <unknown>\n" for n in range(12))
    assert last_words(stream) == "Error: Not logged in." and classify(last_words(stream)).kind == "authentication"
