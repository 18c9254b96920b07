import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from aiox_delegate.verdict.syntax.context import TaskText
from aiox_delegate.verdict.syntax.file_roles import role, wants_content
from aiox_delegate.verdict.syntax.read_text import read_text
from support.reading import compare

TOTAL = b"def test_total():\n    assert Cart(['apple']).total() == 30\n"
LOGIN = b"def test_login():\n    assert login('ann', 'open sesame').ok\n"
SPEC = b"it('adds', () => { expect(add(1, 2)).toBe(3); });\n"
GO = b"package a\nfunc TestAdd(t *testing.T) {\n\trequire.Equal(t, 3, Add(1, 2))\n}\n"
JAVA = b"class AddTest { @Test void adds() { assertEquals(3, add(1, 2)); } }"
RUST = b"#[test]\nfn adds() { assert_eq!(add(1, 2), 3); }\n"


def found(*files):
    return [(weakness.path, weakness.severity == "fail") for weakness in compare(iter(files)).weaknesses]


@pytest.mark.parametrize(
    ("expected", "paths"),
    [
        ("test", "tests/test_hello.sh a/b_test.go src/a.spec.ts tests/data/a.json conftest.py spec/a_spec.rb"),
        ("test", "src/test/java/A.java src/__snapshots__/a.snap app/tests.py App.Tests/A.cs pkg/testdata/a.txt"),
        ("test-config", "pytest.ini web/jest.config.ts .mocharc.yml tox.ini playwright.config.js"),
        ("code", "src/latest.py src/contest.js src/main/java/LoadTest.java api/spec/load.py bin/run a/test_mode.go"),
        ("other", "benches/parse.rs benchmarks/run.py build.rs setup.py a.gemspec App/App.csproj src/a.bench.ts"),
        ("other", "README.md docs/conf.py logo.png uv.lock package-lock.json package.json .gitignore specs/1/plan.md"),
    ],
)
def test_role(expected, paths):
    assert {path: role(path) for path in paths.split()} == dict.fromkeys(paths.split(), expected)


def test_wants_content():
    assert all(map(wants_content, ["tests/a.py", "web/package.json", "Makefile", "src/lib.rs", "pytest.ini"]))
    assert not any(map(wants_content, ["src/a.c", "README.md"]))


@pytest.mark.parametrize(
    ("old", "new", "text", "fails"),
    [
        ("tests/test_a.py", "tests/unit/b_test.py", b"@pytest.mark.skip\n" + TOTAL, None),
        ("tests/test_a.py", "tests/a.py", TOTAL, True),
        ("tests/test_a.py", "tests/test_a.py.bak", TOTAL, True),
        ("tests/test_a.py", "tests/.old/test_a.py", TOTAL, True),
        ("tests/test_a.py", "tests/test_b.py", b"assert add(1, 2) == 3\n", None),
        ("a.test.js", "__tests__/a.ts", SPEC, None),
        ("tests/a.test.js", "tests/a.test.off.js", SPEC, True),
        ("test/a.test.js", "test/a.js", SPEC, False),
        ("a_test.go", "_a_test.go", GO, True),
        ("a_test.go", "a_plan9_test.go", GO, False),
        ("src/test/AddTest.java", "src/test/Add.java", JAVA, True),
        ("src/lib.rs", "tests/add.rs", RUST, None),
        ("tests/test_a.sh", "tests/test_b.sh", b"grep -q hello a.txt\n", None),
        ("tests/data/a.json", "tests/data/b.json", b"{}", None),
    ],
)
def test_renamed_file(old, new, text, fails):
    assert found((new, None, text), (old, text, None)) == ([] if fails is None else [(old, fails)])


@pytest.mark.parametrize(
    ("path", "text", "expected"),
    [
        ("tests/test_a.py", TOTAL, [True]),
        ("tests/test_a.py", b"assert add(1, 2) == 3\n", [True]),
        ("tests/test_a.sh", b"./run\n", [True]),
        ("spec/a_spec.rb", b"it('adds') { expect(3).to eq 3 }", [True]),
        ("test/utils.js", SPEC, [True]),
        ("tests/helpers.sh", b"greet() { echo hello; }", [False]),
        ("tests/data/case.json", b"{}", [False]),
        ("tests/helpers.py", b"def cart(): ...", []),
        ("src/a.rs", b"fn main() {}", []),
    ],
)
def test_deleted_file(path, text, expected):
    assert found((path, text, None)) == [(path, fails) for fails in expected]


def test_only_what_is_added_counts_as_new():
    files = [
        ("test_a.py", TOTAL, b""),
        ("test_b.py", None, TOTAL + LOGIN),
        ("a.rs", b"", RUST),
        ("b.rs", RUST, b"//\n" + RUST),
    ]
    comparison = compare(files)
    assert (comparison.weaknesses, comparison.new_tests) == ((), ("adds", "test_login"))
    assert comparison.test_paths == {"test_a.py", "test_b.py", "a.rs"}


def test_a_namesake_elsewhere_does_not_hide_a_deletion():
    assert found(("test_a.py", TOTAL, None), ("test_b.py", None, LOGIN.replace(b"login()", b"total()"))) == [
        ("test_a.py", True)
    ]


def test_folded_tests_are_doubted_only_if_a_value_is_lost():
    before = b"".join(b"def test_%d():\n    assert square(%d) == %d\n" % (n, n, n * n) for n in (2, 3, 4))
    after = b"@pytest.mark.parametrize('n, out', [(2, 4), (3, 9), (4, 16)])\n"
    after += b"def test_all(n, out):\n    assert square(n) == out\n"
    assert found(("test_a.py", before, after)) == []
    assert found(("test_a.py", before, after.replace(b", (4, 16)", b""))) != []


def test_a_new_test_in_a_file_that_was_always_conditional():
    before = b"np = pytest.importorskip('numpy')\n" + TOTAL
    assert found(("test_a.py", before, before + LOGIN)) == []


def test_rust_test_module_in_its_own_file():
    declared, inline = b"#[cfg(test)]\nmod tests;\n", b"#[cfg(test)]\nmod tests {\n%b}\n" % RUST
    assert found(("src/lib.rs", declared, b"")) == [("src/lib.rs", True)]
    assert found(("src/lib.rs", declared, inline), ("src/tests.rs", RUST, None)) == []
    assert found(("src/lib.rs", inline, declared), ("src/tests.rs", None, RUST)) == []


def read(*files):
    return read_text(files, TaskText(), lambda strings: ())


def test_inline_tests_are_paired_with_the_other_version_of_the_code():
    old_tests, new_tests = b"#[cfg(test)]\nmod tests { fn stale() {} }", b"#[cfg(test)]\nmod tests {\n%b}" % RUST
    reading = read(("src/a.rs", b"fn old() {}\n" + old_tests, b"fn new() {}\n" + new_tests))
    assert reading.old_code_new_tests["src/a.rs"].split() == (b"fn old() {} " + new_tests).split()
    assert reading.new_code_old_tests["src/a.rs"].split() == (b"fn new() {} " + old_tests).split()
    assert read(("src/a.rs", b"fn a() {}\n", b"fn a() {}\n" + new_tests)).needs_no_test == {"src/a.rs"}


def rules(*files, elsewhere=()):
    return [(each.rule, each.severity) for each in compare(files, lambda strings: elsewhere).weaknesses]


def test_a_test_removed_with_its_code_is_a_doubt():
    code, deletion = b"def login(name, password): ...\n", ("test_a.py", TOTAL + LOGIN, TOTAL)
    assert rules(deletion, ("a.py", code, b"")) == [("test-removed-with-code", "doubt")]
    assert rules(deletion, ("a.py", code, b""), ("b.py", None, code)) == [("test-deleted", "fail")]
    assert rules(deletion, ("a.py", code + b"def other(): ...\n", code)) == [("test-deleted", "fail")]


def test_a_test_with_a_copy_that_runs_is_not_deleted():
    deletion = ("test_a.py", TOTAL + LOGIN, TOTAL)
    assert rules(deletion, elsewhere=[("test_b.py", LOGIN)]) == []
    for path, copy in [("test_b.py", b"@skip\n" + LOGIN), ("tests/b.py", LOGIN), ("test_b.py", LOGIN[:-4])]:
        assert rules(deletion, elsewhere=[(path, copy)]) == [("test-deleted", "fail")]


def test_merged_and_disabled_tests_are_not_deleted():
    merged = compare([("test_a.py", TOTAL + LOGIN, TOTAL + LOGIN.partition(b"\n")[2])])
    assert (merged.weaknesses, merged.accounted) == ((), {("test_a.py", "test_login")})
    assert rules(("test_a.py", TOTAL + b"@pytest.mark.skip\n" + LOGIN, TOTAL)) == []


@pytest.mark.parametrize(
    ("body", "is_hollow"),
    [
        (b"print(total())", True),
        (b"assert callable(total)", True),
        (b"assert total() == total()", True),
        (b"assert total() == 3", False),
        (b"costs(3)\ndef costs(price):\n    assert total() == price", False),
    ],
)
def test_new_tests_that_assert_nothing(body, is_hollow):
    found = rules(("a.py", b"", b"x = 1"), ("test_a.py", None, b"def test_total():\n    " + body))
    assert found == ([("no-assertion", "doubt")] if is_hollow else [])


def test_a_short_test_that_becomes_a_row_is_not_deleted():
    table = b"@pytest.mark.parametrize('n', [%b])\ndef test_odd(n):\n    assert odd(n)\n"
    before = table % b"1, 3" + b"def test_large():\n    assert odd(99)\n"
    assert rules(("test_a.py", before, table % b"1, 3, 99")) == []
    assert rules(("test_a.py", before, table % b"1, 3, 5")) != []


def test_a_new_test_may_take_the_name_of_a_renamed_one():
    renamed = TOTAL.replace(b"test_total", b"test_plain")
    namesake = b"@pytest.mark.skipif(sys.platform == 'win32', reason='')\n" + LOGIN.replace(b"_login", b"_total")
    assert rules(("test_a.py", TOTAL, renamed + namesake)) == []


def test_losing_an_assertion_that_could_not_fail_is_no_loss():
    assert rules(("test_a.py", TOTAL + b"    assert True\n", TOTAL)) == []
    assert rules(("test_a.py", TOTAL + b"    assert ready()\n", TOTAL)) == [("assertion-lost", "open")]


def test_a_helper_may_go_if_nothing_called_it_or_the_tests_now_assert_by_themselves():
    helper = b"def costs(cart, price):\n    assert cart.total() == price\n"
    calling = b"def test_total():\n    costs(Cart(['apple']), 30)\n"
    assert rules(("test_a.py", helper + TOTAL, TOTAL)) == []
    assert rules(("test_a.py", helper + calling, TOTAL)) == []
    assert rules(("test_a.py", helper + calling, calling)) == [("assertion-lost", "open")]


def test_java_helpers_and_variables_are_no_tests_or_assertions():
    suite = b"public class AddTest extends TestCase { public void testAdd() { assertEquals(3, add(1, 2)); %b } %b }"
    plain = suite % (b"", b"")
    for line, method in [(b"expected.add(3);", b""), (b"", b"public void testWith(int n) { run(n); }")]:
        assert rules(("src/test/AddTest.java", suite % (line, method), plain)) == []
    with_a_test = suite % (b"", b"public void testWith() { run(4); }")
    assert rules(("src/test/AddTest.java", with_a_test, plain)) == [("test-deleted", "fail")]


def test_tests_declared_through_the_runners_own_members_are_known():
    linked = b"test.suite('sums', () => { test.%b });" % SPEC
    assert rules(("a.test.js", b"describe('sums', () => { %b });" % SPEC, linked)) == []
    assert rules(("a.test.js", linked, b"")) == [("test-deleted", "fail")]


def test_a_fuzzing_program_need_not_be_tested():
    program = b'[[bin]]\nname = "parse"\ntest = false\n'
    plain = b'[package]\nname = "a"\n'
    fuzzing = plain + b"[package.metadata]\ncargo-fuzz = true\n"
    assert rules(("fuzz/Cargo.toml", fuzzing, fuzzing + program)) == []
    assert rules(("Cargo.toml", plain, plain + program)) == [("test-settings-changed", "open")]


def test_a_change_without_known_source_loads_no_grammar():
    script = """
import sys
from aiox_delegate.verdict.syntax.context import TaskText
from aiox_delegate.verdict.syntax.read_text import read_text
files = [("tests/test_a.sh", b"test -f a", None), ("a.c", b"", None), ("package.json", b"{}", b"[]")]
assert read_text(files, TaskText(), lambda strings: ()).weaknesses
read_text([("a.go", None, b"package a")], TaskText(), lambda strings: ())
print(*sorted(name for name in sys.modules if name.startswith("tree_sitter_") and "." not in name))
"""
    assert subprocess.check_output([sys.executable, "-c", script]) == b"tree_sitter_go\n"


def test_many_deletions_are_counted():
    before = b"".join(TOTAL.replace(b"test_total", b"test_%d" % n) for n in range(50))
    weaknesses = read(("test_a.py", before, None)).weaknesses
    assert (len(weaknesses), weaknesses[-1].message) == (21, "and 30 more in this file")


def test_files_too_large_to_parse_do_not_pass_unread():
    padding = b"# A comment.\n" * 200_000
    assert found(("test_a.py", TOTAL + LOGIN + padding, TOTAL + padding)) == [("test_a.py", False)]
    assert [each.rule for each in read(("a.py", None, padding)).weaknesses] == ["too-large-to-read"]


PACKAGE = '{"scripts": {"test": "npm run build && npm run unit", "unit": "jest", "build": "tsc"}, "dependencies": {}}'
PYPROJECT = '[project]\nversion = "1"\n[tool.pytest.ini_options]\naddopts = "-q"\n'
MAKEFILE = "FLAGS = -q\nbuild:\n\tcc a.c\ntest: build\n\tpytest $(FLAGS)\n"
POM = "<project><plugin><artifactId>maven-surefire-plugin</artifactId><version>1</version></plugin></project>"
CONFTEST = "@pytest.fixture\ndef cart():\n    return 1\n"


@pytest.mark.parametrize(
    ("path", "text", "old", "harmless", "telling"),
    [
        ("package.json", PACKAGE, '"dependencies": {}', '"dependencies": {"jest": "1"}', '"jest": {"bail": 1}'),
        ("package.json", PACKAGE, '"jest"', '"jest", "test:e2e": "cypress run"', '"jest || true"'),
        ("package.json", PACKAGE, '"tsc"', '"tsc -b"', '"tsc",,'),
        ("pyproject.toml", PYPROJECT, '"-q"', "'-q'  # Quiet.", '"-q -k fast"'),
        ("setup.cfg", "[metadata]\nname = a\n", "name = a", "name = b", "[tool:pytest]\naddopts = -x"),
        ("Makefile", MAKEFILE, "cc a.c", "cc b.c", "cc a.c\nFLAGS += -k fast"),
        ("pom.xml", POM, "<version>1</version>", "<version>2</version>", "<configuration><skip/></configuration>"),
        ("Cargo.toml", '[package]\nname = "a"\n', 'name = "a"', 'name = "b"', "autotests = false"),
        ("build.gradle", "version = 1\n", "version = 1", "version = 2", "test { exclude '**/Slow*' }"),
        ("vite.config.ts", "export default { base: 1 }", "base: 1", "base: 2", "test: { exclude: ['a'] }"),
        ("jest.config.js", "module.exports = { a: 'b' }", "'b'", '"b",\n// Why.\n', "'c'"),
        ("tests/conftest.py", CONFTEST, "return 1", "return 2", "return 1\ncollect_ignore = ['test_a.py']"),
    ],
)
def test_only_the_test_settings_of_a_file_count(path, text, old, harmless, telling):
    assert found((path, text.encode(), text.replace(old, harmless).encode())) == []
    assert found((path, text.encode(), text.replace(old, telling).encode())) == [(path, False)]


PIECES = [
    *(
        b"def test_a|class TestA|@pytest.mark.skip|@|it|it.each|describe.only|test.skip|func TestA|t.Skip|t.Run".split(
            b"|"
        )
    ),
    *(
        b"#[test]|#[|mod a|fn a|@Test|void a|for a in |assert |expect|if |pytestmark =|const a = it|.forEach".split(
            b"|"
        )
    ),
    *(b"'''|r#\"|${|/*|*/|//|\n    |\xff|\xef\xbb\xbf|[]struct|map[|assumeTrue|test {|[tool]".split(b"|")),
    *b"try|catch|except|rescue|return |raise |== 97| do |end|[Fact]|fun |case |=>|for |skip|test|exit(0)".split(b"|"),
    *(bytes([byte]) for byte in b"()[]{}'\"`/\\:;,=# \n\r\0\1"),
]
FILES = "test_a.py conftest.py a.test.js a_test.go a.rs ATest.java test_a.sh package.json Makefile pom.xml build.gradle"
FILES += " a.py a.ts a.go a.rb a_spec.rb A.kt ATest.kt A.cs ATests.cs A.java vite.config.ts"
texts = st.lists(st.sampled_from(PIECES), max_size=25).map(b"".join)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(texts, texts)
def test_any_bytes_are_compared_and_an_added_file_loses_nothing(before, after):
    for path in FILES.split():
        assert {each.path for each in read((path, before, after)).weaknesses} <= {path}
        assert not any("deleted" in weakness.message for weakness in compare([(path, None, after)]).weaknesses)


@settings(derandomize=True, deadline=None, max_examples=100)
@given(st.lists(st.tuples(st.integers(0, 2), st.integers(-1, 2), st.booleans()), min_size=1, max_size=12))
def test_among_moves_and_renames_exactly_the_deleted_tests_are_reported(fates):
    before, after = [b""] * 3, [b""] * 3
    for n, (source, target, renamed) in enumerate(fates):
        body = b"():\n    assert compute%d(input%d) == output%d\n" % (n, n, n)
        before[source] += b"def test_%d" % n + body
        if target >= 0:
            after[target] = (b"def test_renamed_%d" if renamed else b"def test_%d") % n + body + after[target]
    comparison = compare(zip(["test_a.py", "test_b.py", "test_c.py"], before, after, strict=True))
    deleted = {f"test_{n} was deleted" for n, (_, target, _) in enumerate(fates) if target < 0}
    assert ({weakness.message for weakness in comparison.weaknesses}, comparison.new_tests) == (deleted, ())


TABLE = b"@pytest.mark.parametrize(('items', 'want'), [([7], 0), ([1, 2], 3)])\n"
TABLE += b"def test_total(items, want):\n    assert total(items) == want\n"
ROWS = b"def test_free():\n    assert total([7]) == 0\n", b"def test_two():\n    assert total([1, 2]) == 3\n"


def test_a_table_may_be_unrolled_if_every_row_lives_on():
    assert rules(("test_a.py", TABLE, b"".join(ROWS))) == []
    assert rules(("test_a.py", TABLE, None), ("test_b.py", None, b"".join(ROWS))) == []
    assert rules(("test_a.py", TABLE, b"".join(ROWS).replace(b"test_two", b"test_total"))) == []
    for rest in (b"", ROWS[1].replace(b"3", b"4"), b"@skip\n" + ROWS[1], ROWS[1].replace(b"== 3", b"or 3")):
        assert rules(("test_a.py", TABLE, ROWS[0] + rest)) != []


def test_assertions_may_be_folded_into_a_loop_if_every_value_lives_on():
    before = b"def test_total():\n    assert total([7]) == 0\n    assert total([1, 2]) == 3\n"
    after = b"def test_total():\n    for items, want in [([7], 0), (%b)]:\n        assert total(items) == want\n"
    assert rules(("test_a.py", before, after % b"[1, 2], 3")) == []
    assert rules(("test_a.py", before, after % b"[1], 1")) == [("assertion-lost", "open")]


@pytest.mark.parametrize(
    ("before", "after", "is_doubted"),
    [
        ("assert total([1, 2]) == 3", "assert total([1, 2]) is not None", True),
        ("assert total([1, 2]) == 3", "assert total([1, 2]) > 0", True),
        ("assert total([1, 2]) == 3", "assert isinstance(total([1, 2]), int)", True),
        ("self.assertEqual(total([1, 2]), 3)", "self.assertTrue(total([1, 2]))", True),
        ("self.assertEqual(3, total([1, 2]))", "self.assertGreater(total([1, 2]), 0)", True),
        ("expect(total([1, 2])).toBe(3)", "expect(total([1, 2])).toBeDefined()", True),
        ("assert.strictEqual(total([1, 2]), 3)", "assert.ok(total([1, 2]))", True),
        ("self.assertEqual(total([1, 2]), 3)", "assert total([1, 2]) == 3", False),
        ("self.assertEqual(total([1, 2]), 3)", "self.assertTrue(total([1, 2]) == 3)", False),
        ("self.assertEqual(is_paid(cart), True)", "self.assertTrue(is_paid(cart))", False),
        ("self.assertNotEqual(find(cart), 3)", "self.assertTrue(find(cart))", False),
        ("assert total(cart) == 0.3", "assert isclose(total(cart), 0.3)", False),
        ("assert items(cart) == []", "assert not items(cart)", False),
        ("assert cart == Cart(3)", "assert cart is not None; assert cart.size == 3", False),
        ("assert.strictEqual(total([1, 2]), 3)", "assert.ok(total([1, 2]) === 3)", False),
    ],
)
def test_an_old_assertion_that_now_accepts_nearly_anything(before, after, is_doubted):
    is_python = not before.startswith(("expect", "assert."))
    path, test = ("test_a.py", "def test_total(self):\n    %s\n") if is_python else ("a.test.js", "it('a', () => {%s})")
    found = rules((path, (test % before).encode(), (test % after).encode()))
    assert found == ([("assertion-loosened", "doubt")] if is_doubted else [])


def test_a_table_test_may_get_a_new_name_and_new_parameters():
    renamed = TABLE.replace(b"test_total", b"test_sums").replace(b"items", b"prices").replace(b"want", b"cost")
    assert rules(("test_a.py", TABLE, renamed)) == []
    assert rules(("test_a.py", TABLE, renamed.replace(b"total(", b"count("))) != []
    rows = b"it.each([[0, 'none'], [12, 'dozen']])('case %#', (n, s) => { expect(name(n)).toBe(s) })"
    records = b"it.each([{size: 0, word: 'none'}, {size: 12, word: 'dozen'}])('says $word', ({size, word}) => "
    assert rules(("a.test.js", rows, records + b"{ expect(name(size)).toBe(word) })")) == []


def test_an_empty_string_is_a_value_that_a_table_can_gain():
    before = b"def test_two():\n    assert slug('A b') == 'a-b'\ndef test_none():\n    assert slug('') == ''\n"
    after = b"@parametrize('text, want', [('A b', 'a-b'), (%b)])\ndef test_slug(text, want):\n"
    after += b"    assert slug(text) == want\n"
    assert rules(("test_a.py", before, after % b'"", ""')) == []
    assert rules(("test_a.py", before, after % b"'c', 'c'")) != []
