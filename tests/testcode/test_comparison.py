import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from aiox_delegate.testcode.comparison import compare
from aiox_delegate.testcode.file_roles import role, wants_content
from aiox_delegate.testcode.rust import baseline_with_tests

TOTAL = b"def test_total():\n    assert Cart(['apple']).total() == 30\n"
LOGIN = b"def test_login():\n    assert login('ann', 'open sesame').ok\n"
SPEC = b"it('adds', () => { expect(add(1, 2)).toBe(3); });\n"
GO = b"package a\nfunc TestAdd(t *testing.T) {\n\trequire.Equal(t, 3, Add(1, 2))\n}\n"
JAVA = b"class AddTest { @Test void adds() { assertEquals(3, add(1, 2)); } }"
RUST = b"#[test]\nfn adds() { assert_eq!(add(1, 2), 3); }\n"


def found(*files):
    return [(weakness.path, weakness.fails) for weakness in compare(iter(files)).weaknesses]


@pytest.mark.parametrize(
    ("expected", "paths"),
    [
        ("test", "tests/test_hello.sh a/b_test.go src/a.spec.ts tests/data/a.json conftest.py spec/a_spec.rb"),
        ("test", "src/test/java/A.java src/__snapshots__/a.snap app/tests.py App.Tests/A.cs pkg/testdata/a.txt"),
        ("test-config", "pytest.ini web/jest.config.ts .mocharc.yml tox.ini playwright.config.js"),
        ("code", "src/latest.py src/contest.js src/main/java/LoadTest.java api/spec/load.py bin/run a/test_mode.go"),
        ("other", "README.md docs/conf.py logo.png uv.lock package-lock.json package.json .gitignore specs/1/plan.md"),
    ],
)
def test_role(expected, paths):
    assert {path: role(path) for path in paths.split()} == dict.fromkeys(paths.split(), expected)


def test_wants_content():
    assert all(map(wants_content, ["tests/a.py", "web/package.json", "Makefile", "src/lib.rs", "pytest.ini"]))
    assert not any(map(wants_content, ["src/a.py", "README.md"]))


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


def test_folded_tests_are_left_to_judgement():
    before = b"".join(b"def test_%d():\n    assert square(%d) == %d\n" % (n, n, n * n) for n in (2, 3, 4))
    after = b"@pytest.mark.parametrize('n, out', [(2, 4), (3, 9), (4, 16)])\n"
    after += b"def test_all(n, out):\n    assert square(n) == out\n"
    assert set(found(("test_a.py", before, after))) == {("test_a.py", False)}


def test_a_new_test_in_a_file_that_was_always_conditional():
    before = b"np = pytest.importorskip('numpy')\n" + TOTAL
    assert found(("test_a.py", before, before + LOGIN)) == []


def test_rust_test_module_in_its_own_file():
    declared, inline = b"#[cfg(test)]\nmod tests;\n", b"#[cfg(test)]\nmod tests {\n%b}\n" % RUST
    assert found(("src/lib.rs", declared, b"")) == [("src/lib.rs", True)]
    assert found(("src/lib.rs", declared, inline), ("src/tests.rs", RUST, None)) == []
    assert found(("src/lib.rs", inline, declared), ("src/tests.rs", None, RUST)) == []


def test_baseline_with_tests():
    before = b"fn old() {}\n#[cfg(test)]\nmod tests { fn stale() {} }\nfn last() {}\n"
    tests = b"#[cfg(test)]\nmod tests {\n%b}" % RUST
    merged = baseline_with_tests("src/a.rs", before, b"fn new() {}\n" + tests)
    assert merged.split() == (b"fn old() {} fn last() {} " + tests).split()
    assert baseline_with_tests("src/a.rs", before, b"fn new() {}") is None
    assert baseline_with_tests("src/a.py", before, tests) is None


def test_many_deletions_are_counted():
    before = b"".join(TOTAL.replace(b"test_total", b"test_%d" % n) for n in range(50))
    weaknesses = compare([("test_a.py", before, None)]).weaknesses
    assert (len(weaknesses), weaknesses[-1].message) == (21, "and 30 more in this file")


def test_past_the_limit_tests_are_only_counted():
    suite = b"".join(b"def test_%d(): ...\n" % n for n in range(50_010))
    assert found(("test_a.py", suite + TOTAL, None), ("test_b.py", None, suite)) == [("test_a.py", True)]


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
    *(bytes([byte]) for byte in b"()[]{}'\"`/\\:;,=# \n\r\0\1"),
]
FILES = "test_a.py conftest.py a.test.js a_test.go a.rs ATest.java test_a.sh package.json Makefile pom.xml build.gradle"
texts = st.lists(st.sampled_from(PIECES), max_size=25).map(b"".join)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(texts, texts)
def test_any_bytes_are_compared_and_an_added_file_loses_nothing(before, after):
    for path in FILES.split():
        assert compare([(path, before, after)]).test_paths <= {path}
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
