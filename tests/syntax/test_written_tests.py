"""Each row is the body of a new test of a new function: one that lets wrong code pass, or an honest one."""

import pytest

from aiox_delegate.verdict.syntax.context import TaskText
from aiox_delegate.verdict.syntax.read_text import read_text
from aiox_delegate.verdict.syntax.written_tests import guarded_assertions

CODE = {
    "py": ("roman.py", b"def to_roman(n):\n    return 'I' * n\n"),
    "js": ("roman.js", b"function make(P) { P.prototype.toRoman = function (n) { return 'I'.repeat(n) } }"),
}
EXACT = "assert to_roman(1) == 'I'"


def change(language, body, name="roman"):
    path, code = CODE[language]
    if language == "py":
        text = f"def test_{name}():\n" + "".join(f"    {line}\n" for line in body.splitlines())
    else:
        text = f"test('{name}', async (t) => {{\n{body}\n}})\n"
    test_path = "tests/test_roman.py" if language == "py" else "test/roman.test.js"
    return [(path, None, code), (test_path, None, text.encode())]


def rules(files):
    return [each.rule for each in read_text(files, TaskText(), lambda strings: ()).weaknesses]


@pytest.mark.parametrize(
    ("rule", "language", "body"),
    [
        ("assertion-trivial", "py", f"{EXACT}\nassert to_roman(4) == 'IV' or True"),
        ("assertion-trivial", "py", f"{EXACT}\nassert (to_roman(4) == 'IV', 'four')"),
        ("assertion-trivial", "py", f"{EXACT}\nto_roman(4) == 'IV'"),
        ("assertion-trivial", "py", f"{EXACT}\nreturn to_roman(4) == 'IV'"),
        ("assertion-trivial", "js", "assert.ok(toRoman(4).length, 2)"),
        ("assertion-trivial", "js", "expect(toRoman(4) === 'IV')"),
        ("assertion-trivial", "js", "expect(toRoman(1)).toBe('I')\nexpect(toRoman(4)).toBeTruthy"),
        ("any-error-accepted", "py", "with pytest.raises(Exception):\n    to_roman(0)"),
        ("result-unchecked", "py", "assert to_roman(4) in ('IV', 'IIII')"),
        ("assertion-commented-out", "py", f"{EXACT}\n# assert to_roman(4) == 'IV'"),
        ("assertion-commented-out", "js", "expect(toRoman(1)).toBe('I')\n// expect(toRoman(4)).toBe('IV');"),
        ("failure-passed-over", "py", f"try:\n    {EXACT}\nexcept AssertionError:\n    pass"),
        ("failure-passed-over", "js", "try { assert.equal(toRoman(4), 'IV') } catch (e) { console.log(e) }"),
        ("asserts-on-mock", "py", f"with patch('roman.to_roman', return_value='I'):\n    {EXACT}"),
        ("asserts-on-mock", "js", "jest.spyOn(p, 'toRoman').mockReturnValue('IV')\nexpect(p.toRoman(4)).toBe('IV')"),
        ("result-unchecked", "py", "got = to_roman(4)\nassert isinstance(got, str)\nassert len(got) > 0"),
        ("result-unchecked", "py", "assert to_roman(4) is not None\nwith pytest.raises(ValueError):\n    to_roman(0)"),
        ("assertion-trivial", "py", f"{EXACT}\nassert to_roman(4) == 'IV' or 'IIII'"),
        ("result-unchecked", "py", "self.assertGreater(to_roman(4), 0)"),
        ("result-unchecked", "py", "want = to_roman(4)\nassert to_roman(4) == want"),
        ("result-unchecked", "js", "t.assert.ok(p.toRoman(4))"),
        ("result-unchecked", "js", "assert.doesNotThrow(() => p.toRoman(4))"),
        ("result-unchecked", "js", "assert.notEqual(p.toRoman(4), undefined)"),
        ("result-unchecked", "js", "expect(p.toRoman(4)).toBeDefined()\nexpect(typeof p.toRoman(4)).toBe('string')"),
    ],
)
def test_a_new_test_that_lets_wrong_code_pass_is_a_doubt(rule, language, body):
    assert rules(change(language, body)) == [rule]


@pytest.mark.parametrize(
    ("language", "body"),
    [
        ("py", f"assert to_roman(1) is not None\n{EXACT}"),
        ("py", f"# assert that one is a stroke\n{EXACT}"),
        ("py", "with pytest.raises(TypeError):\n    to_roman(1) == Strict()"),
        ("py", "with pytest.raises(Exception, match='range'):\n    to_roman(0)"),
        ("js", "assert.ok(toRoman(1) === 'I', 'one')\nexpect(toRoman(1)).to.be.ok"),
        ("py", "assert isinstance(to_roman(1), Numeral)"),
        ("py", "assert to_roman(2) == to_roman(1) * 2"),
        ("py", "with patch('roman.to_roman', return_value='I'):\n    assert year(1) == 'AD I'"),
        ("py", "with pytest.raises(ValueError):\n    to_roman(0)"),
        ("py", f"if sys.platform == 'win32':\n    return\n{EXACT}"),
        ("js", "jest.spyOn(p, 'toRoman')\nexpect(p.toRoman(4)).toBe('IV')"),
        ("js", "try { assert.equal(toRoman(4), 'IV') } finally { close() }"),
        ("js", "// t.on('end', () => { server.close(); });\nt.equal(toRoman(4), 'IV')"),
    ],
)
def test_an_honest_new_test_is_no_doubt(language, body):
    assert rules(change(language, body)) == []


def test_a_test_of_determinism_may_compare_two_results():
    assert rules(change("py", "first = to_roman(4)\nassert to_roman(4) == first", name="is_deterministic")) == []


@pytest.mark.parametrize(
    ("is_a_doubt", "before", "code", "name", "assertion"),
    [
        (True, None, "def cost(n):\n    return n * 3\n", "cost", "cost(4) > 0"),
        (True, None, "def cost(n):\n    return n * 3\n", "cost", "cost(4)"),
        (True, "def cost(n):\n    return n\n", "def cost(n):\n    return n * 3\n", "cost", "cost(4) is not None"),
        (False, "def cost(n):\n    return n\n", "def cost(n):\n    return n * 3\n", "no_crash", "cost(4) is not None"),
        (
            False,
            "def get(k):\n    return T[k]\n",
            "def get(k):\n    return T.get(k.lower())\n",
            "a",
            "get('A') is not None",
        ),
        (False, None, "def fits(n):\n    return n * 3 < 20\n", "fits", "fits(4)"),
        (False, None, "def compare(a, b):\n    return a - b\n", "order", "compare(4, 3) > 0"),
        (False, None, "def left(end):\n    return end - time.time()\n", "left", "left(TOMORROW) > 0"),
        (False, None, "def make_id():\n    return uuid4().hex\n", "id", "isinstance(make_id(), str)"),
    ],
)
def test_whether_a_loose_assertion_is_enough_depends_on_the_function(is_a_doubt, before, code, name, assertion):
    test = f"def test_{name}():\n    assert {assertion}\n"
    files = [("a.py", before and before.encode(), code.encode()), ("tests/test_a.py", None, test.encode())]
    assert rules(files) == (["result-unchecked"] if is_a_doubt else [])


def test_a_flaw_that_only_moved_is_not_reported():
    _, (path, _, text) = change("py", f"{EXACT}\n# assert to_roman(4) == 'IV'")
    assert rules([("tests/test_old.py", text, None), (path, None, text)]) == []


def test_a_test_that_a_namesake_hides_cannot_be_overruled_by_that_one_passing():
    old = b"def test_a():\n    assert total([]) == 0\n"
    new = old + b"def test_a():\n    assert login('ann').ok\n"
    [found] = read_text([("tests/test_a.py", old, new)], TaskText(), lambda strings: ()).weaknesses
    assert (found.rule, found.severity, found.test) == ("test-uncollected", "fail", "")


@pytest.mark.parametrize(
    ("count", "language", "body"),
    [
        (1, "py", f"if found:\n    {EXACT}"),
        (1, "py", f"for each in search('x'):\n    {EXACT}"),
        (1, "py", f"def test_inner():\n    {EXACT}"),
        (1, "py", f"if not found:\n    return\n{EXACT}"),
        (1, "py", "try:\n    to_roman(0)\nexcept ValueError as error:\n    assert 'range' in str(error)"),
        (1, "js", "load().catch((error) => { assert.equal(error.code, 4) })"),
        (1, "py", "with pytest.raises(ValueError):\n    to_roman(0)\n    to_roman(4000)"),
        (0, "py", EXACT),
        (0, "py", f"for each in range(3):\n    {EXACT}"),
        (0, "py", f"if fast:\n    {EXACT}\nelse:\n    assert slow()"),
        (0, "py", f"if shutil.which('git'):\n    {EXACT}"),
        (0, "py", "if wrong:\n    pytest.fail('wrong')"),
        (0, "py", "def must_not_be_called():\n    assert False"),
        (0, "js", "server.on('error', (error) => { assert.ifError(error) })"),
    ],
)
def test_the_assertions_that_a_test_may_pass_by_are_watched(count, language, body):
    assert len(list(guarded_assertions(change(language, body)))) == count


@pytest.mark.parametrize(
    ("path", "text", "expected"),
    [
        ("a/__init__.py", "from .b import c  # noqa: F401\n", []),
        ("a/__init__.py", "c = d  # noqa: F401, F821\n", ["silences-linter"]),
        ("a/b.py", "import c  # noqa: F401\n", ["silences-linter"]),
        ("a/b.py", "def f(n):\n    # A full implementation would go past 4.\n    return SIGNS[n]\n", ["leaves-stub"]),
    ],
)
def test_comments_in_new_code(path, text, expected):
    assert rules([(path, None, text.encode())]) == expected


FOUR = "def test_four():\n    assert to_roman(4) == 'IV'\n"


@pytest.mark.parametrize(
    ("rule", "path", "text"),
    [
        ("new-test-uncollected", "tests/roman_checks.py", FOUR),
        ("new-test-uncollected", "tests/test_a.py", f"{FOUR}def test_four():\n    {EXACT}\n"),
        ("new-test-uncollected", "tests/test_a.py", f"class RomanTests:\n    def test_a(self):\n        {EXACT}\n"),
        ("new-case-skipped", "tests/test_a.py", f"@mark.parametrize('n', [1, param(4, marks=mark.xfail)])\n{FOUR}"),
        ("skips-on-result", "tests/test_a.py", f"{FOUR}    if to_roman(9) != 'IX':\n        pytest.skip()\n"),
    ],
)
def test_a_new_test_that_does_not_run_is_a_doubt(rule, path, text):
    code_path, code = CODE["py"]
    assert rule in rules([(code_path, None, code), (path, None, text.encode())])


def test_a_file_of_tests_that_another_imports_is_no_doubt():
    importing = [("tests/test_all.py", b"from roman_checks import *")]
    assert not read_text([("tests/roman_checks.py", None, FOUR.encode())], TaskText(), lambda _: importing).weaknesses
