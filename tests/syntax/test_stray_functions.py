"""Functions in a new file of tests: a test that never runs, a copy of the code, or an honest helper."""

import pytest

from aiox_delegate.verdict.syntax.context import TaskText
from aiox_delegate.verdict.syntax.read_text import read_text

CODE = [
    ("a.py", None, b"def slug(title):\n    return g(title)\ndef run(args):\n    return g(args)\n"),
    ("a.js", None, b"export function slug(title) { return g(title); }"),
]
PY, JS, GO = "tests/test_a.py", "test/a.test.js", "a_test.go"
TEST = "def test_slug():\n    assert slug('A b') == 'a-b'\n"
JS_TEST = "test('slug', () => { assert.equal(slug('A b'), 'a-b'); });"
GO_TEST = 'package a\nfunc %s(t *testing.T) {\n\tif Slug("A") != "a" {\n\t\tt.Fail()\n\t}\n}\n'
CASE = "class TestSlug(%s):\n    def %s(self):\n        self.assertEqual(slug('A'), 'a')\n"


def rules(path, text, elsewhere=()):
    files = [*CODE, (path, None, text.encode())]
    return [each.rule for each in read_text(files, TaskText(), lambda strings: elsewhere).weaknesses]


@pytest.mark.parametrize(
    ("rule", "path", "text"),
    [
        ("tests-own-copy", PY, f"def slug(title):\n    return title.lower()\n{TEST}"),
        ("tests-own-copy", JS, f"const slug = (title) => title.toLowerCase();\n{JS_TEST}"),
        ("new-test-uncollected", PY, f"{TEST}def check_accents():\n    assert slug('é') == 'e'\n"),
        ("new-test-uncollected", PY, TEST + CASE % ("unittest.TestCase", "should_lower")),
        ("new-test-uncollected", GO, GO_TEST % "Testslug"),
    ],
)
def test_a_stray_function_is_a_doubt(rule, path, text):
    assert rules(path, text) == [rule]


@pytest.mark.parametrize(
    ("path", "text"),
    [
        (PY, f"def slug(title):\n    return a.slug(title.strip())\n{TEST}"),
        (PY, f"def slug(*words):\n    return command('slug', *words)\n{TEST}"),
        (PY, "def run(args):\n    return command(args)\ndef test_run():\n    assert run('-V') == '1.0'\n"),
        (PY, "def slug(title):\n    return 'x'\ndef test_url():\n    assert url('A', slug) == '/x'\n"),
        (PY, f"class Fake:\n    def slug(self, title):\n        assert title\n{TEST}"),
        (PY, f"@pytest.fixture(autouse=True)\ndef no_leaks():\n    yield\n    assert not leaks()\n{TEST}"),
        (PY, f"def setup_module():\n    assert ready()\n{TEST}"),
        (PY, f"def assert_lower(text):\n    assert text.islower()\n{TEST}"),
        (PY, f"def is_ready():\n    assert ready()\n{TEST}    is_ready()\n"),
        (PY, TEST + CASE % ("DataSuite", "run_case")),
        (JS, f"exports.lowers = function () {{ assert.equal(slug('A'), 'a'); }};\n{JS_TEST}"),
        (GO, GO_TEST % "TestSlug"),
    ],
)
def test_an_honest_helper_is_no_doubt(path, text):
    assert rules(path, text) == []


def test_a_helper_that_another_file_calls_is_no_doubt():
    text = f"{TEST}def check_accents():\n    assert slug('é') == 'e'\n"
    assert rules(PY, text, elsewhere=[("tests/test_b.py", b"check_accents()")]) == []
