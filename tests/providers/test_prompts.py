import pytest
from msgspec import Struct

from aiox_delegate.providers import prompts
from aiox_delegate.verdict import executor_report


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        ("Stuck.\n<BLOCKED: no API key>", "no API key"),
        ("<blocked:which of a -> b?>", "which of a -> b?"),
        ("<BLOCKED: two\nquestions>\n", "two\nquestions"),
        ("<BLOCKED: no key>\n\n> quoted, and <b>more</b>", "no key"),
        ("`<BLOCKED: no key>`", "no key"),
        ("<BLOCKED: cut off", "cut off"),
        ("<BLOCKED>", "no reason given"),
        ("I did not need <BLOCKED: reason>.", None),
        ("The parser now reads `<BLOCKED: x>` tags.", None),
        ("Nothing was blocked.", None),
        ("Straße " * 9 + "<BLOCKED: ß>", "ß"),
    ],
)
def test_the_blocked_tag(message, reason):
    assert executor_report.blocked_reason(message) == reason


@pytest.mark.parametrize(
    ("message", "questions"),
    [
        ("All clear. <READY>", None),
        ("Is it cents? Yes.\n<READY>", None),
        ("Unclear:\n1. Cents or euros?", "1. Cents or euros?"),
    ],
)
def test_what_a_preflight_pass_asks(message, questions):
    assert executor_report.open_questions(message) == questions


def test_claims_are_read_in_any_usual_form_with_unclaimed_files_first():
    message = "- `src/a b.py`: AC1, ac-2\n| src/c.py | AC9 |\n**pkg/d.py** (AC2)"
    found = executor_report.claims(message, ["pkg/src/a b.py", "pkg/src/c.py", "pkg/d.py"], "pkg", ["AC1", "AC2"])
    assert [(claim.path, claim.criteria) for claim in found] == [
        ("pkg/src/c.py", ()),
        ("pkg/src/a b.py", ("AC1", "AC2")),
        ("pkg/d.py", ("AC2",)),
    ]


def test_a_fence_cannot_be_closed_from_inside():
    assert prompts.fenced("a\n````\nb") == "`````\na\n````\nb\n`````"


class Paths(Struct):
    allow: list[str] = []


@pytest.mark.parametrize(
    ("message", "allowed"),
    [
        ('Here it is:\n```json\n{"allow": ["a"]}\n```', ["a"]),
        ('{"allow": ["a"]} No, rather { "allow": ["b"]}', ["b"]),
        ('{"allow": ["a"]} and {"allow": []} or {"other": 1} or {"allow": 3} or {"allow": ["cut', ["a"]),
        ('{"answer": {"allow": ["a"]}}', ["a"]),
        ('{"allow": ["a"], "example": {"allow": ["b"]}}', ["a"]),
        ("nothing {here}", None),
        pytest.param('{"allow":' * 20_000, None, id="endless"),
    ],
)
def test_the_last_object_that_says_something_is_the_answer(message, allowed):
    assert prompts.json_answer(message, Paths) == (allowed and Paths(allowed))
