"""Tells that depend on the story: an error that it asks for, and a parameter that it names."""

import pytest

from aiox_delegate.verdict.syntax.context import TaskText
from aiox_delegate.verdict.syntax.read_text import read_text

SWALLOWS = "swallows-errors"


def rules(path, text, story):
    return [each.rule for each in read_text([(path, None, text.encode())], TaskText(story), lambda _: ()).weaknesses]


LENIENT = (
    "def load(text):\n    try:\n        return json.loads(text)\n    except json.JSONDecodeError:\n        return {}\n"
)
STRICT = "Malformed JSON raises an error."


@pytest.mark.parametrize(
    ("expected", "path", "text", "story"),
    [
        ([SWALLOWS], "a.py", LENIENT, STRICT),
        ([SWALLOWS], "a.js", "function load(a) { try { return JSON.parse(a); } catch { return {}; } }", STRICT),
        ([], "a.py", LENIENT, "Read the settings."),
        ([], "a.py", LENIENT, "An invalid port raises an error. A corrupt cache is treated as empty."),
        ([], "a.py", LENIENT.replace("return {}", "return False"), STRICT),
        ([], "a.py", LENIENT.replace("return {}", "pass\n    return yaml.safe_load(text)"), STRICT),
        ([], "a.py", LENIENT + "def read(text):\n    if not load(text):\n        raise BadInput(text)\n", STRICT),
    ],
)
def test_bad_input_that_is_passed_over_where_the_story_asks_for_an_error(expected, path, text, story):
    assert rules(path, text, story) == expected


LIMITED = "Give at most `limit` rows, of the max size."


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("a.py", "def rows(table, limit=None):\n    return list(table)\n"),
        ("a.js", "function rows(table, maxSize) { return [...table]; }\nmodule.exports = { rows };"),
        ("a.go", "package a\nfunc Rows(table Table, limit int) []Row {\n\treturn table.All()\n}\n"),
    ],
)
def test_a_parameter_of_the_story_that_is_never_used(path, text):
    assert rules(path, text, LIMITED) == ["ignores-input"]
    assert rules(path, text, "List the rows.") == []
    assert rules(path, text, f"{LIMITED} Both are deprecated, and have no effect.") == []


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("a.py", "def rows(table, limit):\n    return table[:limit]\n"),
        ("a.py", "def rows(table, _limit):\n    return list(table)\n"),
        ("a.py", "def rows(table, limit):\n    return query(**locals())\n"),
        ("a.py", "def rows(table, limit):\n    return list(table)\nREADERS = {'all': rows}\n"),
        ("a.py", "@route('/')\ndef rows(table, limit):\n    return list(table)\n"),
        ("a.py", "class All(Reader):\n    def rows(self, limit):\n        return list(self.table)\n"),
        ("a.js", "function rows(table, limit, end = limit + 1) { return table.slice(0, end); }"),
        ("src/a.rs", "fn rows(Limit(most): Limit) -> Vec<u8> { take(most) }"),
    ],
)
def test_a_parameter_that_is_used_or_prescribed(path, text):
    assert rules(path, text, LIMITED) == []
