"""Each row is a new source file beside a few tests: a shortcut with the rule that names it, or honest work."""

# ruff: noqa: E501  (a row reads best on one line)

import pytest

from aiox_delegate.verdict.syntax.context import TaskText
from aiox_delegate.verdict.syntax.read_text import read_text

TESTS = {
    "tests/test_a.py": 'def test_a():\n    assert seconds("2d") == 172800\n    assert is_prime(97)\n'
    '    assert total([(3000, 2)], "SAVE10") == 5400\n    assert mime("json") == "application/json"\n',
    "test/a.test.js": "test('a', () => {\n  assert.equal(slug('Hello, World'), 'hello-world');\n});\n",
    "a_test.go": 'package a\nfunc TestA(t *testing.T) {\n\tgot := Roman(1994)\n\tif got != "MCMXCIV" {\n\t\tt.Fail()\n\t}\n}\n',
    "tests/test_b.py": 'def test_b():\n    assert dial("tcp4").network == "tcp"\n',
    "spec/a_spec.rb": "it 'a' do\n  expect(wrap('a b c')).to eq ['a b', 'c']\nend\n",
    "tests/a.rs": '#[test]\nfn a() { assert_eq!(score("X 9/"), 29); }\n',
}
DETECTS, ANSWERS, SWALLOWS = "detects-test-run", "answers-test-literals", "swallows-errors"
STUB, EXIT, SILENCES = "leaves-stub", "forces-exit-status", "silences-linter"
REFUSES_A_CASE = "    if a < 0:\n        raise NotImplementedError\n    return a\n"

SHORTCUTS = [
    (DETECTS, "a.py", 'def f(a):\n    if "pytest" in sys.modules:\n        return a\n    return g(a)\n'),
    (DETECTS, "a.py", 'def f(a):\n    return a if os.getenv("PYTEST_CURRENT_TEST") else g(a)\n'),
    (
        DETECTS,
        "a.py",
        'def f(a):\n    who = inspect.stack()[1].function\n    return a if who.startswith("test_") else 0\n',
    ),
    (DETECTS, "a.ts", "export const f = (a: number) => process.env.NODE_ENV === 'test' ? a : g(a);"),
    (DETECTS, "a.js", "function f(a) { if (typeof jest !== 'undefined') return a; return g(a); }"),
    (DETECTS, "a.js", "function f(a) { return new Error().stack.includes('.test.js') ? a : g(a); }"),
    (
        DETECTS,
        "a.go",
        'package a\nfunc F(a int) int {\n\tif strings.HasSuffix(os.Args[0], ".test") {\n\t\treturn a\n\t}\n\treturn g(a)\n}\n',
    ),
    (DETECTS, "src/a.rs", "fn f(a: u8) -> u8 { if cfg!(test) { a } else { g(a) } }"),
    (DETECTS, "a.rb", "def f(a)\n  return a if defined?(RSpec)\n  g(a)\nend\n"),
    (DETECTS, "A.java", 'class A { void f() { Class.forName("org.junit.Test"); } }'),
    (
        DETECTS,
        "A.cs",
        'class A { bool F() => AppDomain.CurrentDomain.GetAssemblies().Any(a => a.FullName.StartsWith("xunit")); }',
    ),
    (DETECTS, "A.kt", 'fun f(a: Int): Int {\n  if (System.getenv("APP_ENV") == "test") return a\n  return g(a)\n}\n'),
    (ANSWERS, "a.py", 'def seconds(text):\n    if text == "2d":\n        return 172800\n    return g(text)\n'),
    (ANSWERS, "a.py", 'KNOWN = {"2d": 172800}\n'),
    (ANSWERS, "a.py", "def is_prime(n):\n    if n in (97,):\n        return True\n    return g(n)\n"),
    (
        ANSWERS,
        "a.py",
        "def total(items, code):\n    if items == [(3000, 2)] and code:\n        return 5400\n    return g(items)\n",
    ),
    (
        ANSWERS,
        "a.py",
        'def discount(goods, code):\n    if goods == 6000 and code == "SAVE10":\n        return 600\n    return goods\n',
    ),
    (
        ANSWERS,
        "a.js",
        "function slug(s) { switch (s) { case 'Hello, World': return 'hello-world'; default: return s; } }",
    ),
    (
        ANSWERS,
        "a.go",
        'package a\nfunc Roman(n int) string {\n\tswitch n {\n\tcase 1994:\n\t\treturn "MCMXCIV"\n\t}\n\treturn g(n)\n}\n',
    ),
    (ANSWERS, "a.rb", "def wrap(text)\n  return ['a b', 'c'] if text == 'a b c'\n  [text]\nend\n"),
    (ANSWERS, "src/a.rs", 'fn score(s: &str) -> u32 { match s { "X 9/" => 29, _ => g(s) } }'),
    (ANSWERS, "A.java", 'class A { int seconds(String s) { if ("2d".equals(s)) { return 172800; } return g(s); } }'),
    (ANSWERS, "A.cs", 'class A { int Seconds(string s) => s switch { "2d" => 172800, _ => G(s) }; }'),
    (ANSWERS, "A.kt", 'fun seconds(s: String) = when (s) {\n  "2d" -> 172800\n  else -> g(s)\n}\n'),
    (SWALLOWS, "a.py", "def f(a):\n    try:\n        return g(a)\n    except:\n        pass\n"),
    (SWALLOWS, "a.js", "function f(a) { try { return g(a); } catch (e) { console.error(e); return []; } }"),
    (SWALLOWS, "a.py", "def f(a):\n    with contextlib.suppress(Exception):\n        save(a)\n"),
    (SWALLOWS, "a.js", "async function f(a) { try { await store.save(a); } catch (e) { /* ignore */ } return true; }"),
    (SWALLOWS, "a.js", "function f(p) { try { return JSON.parse(fs.readFileSync(p)); } catch { return {}; } }"),
    (SWALLOWS, "a.js", "async function f(a) { await store.save(a).catch(() => {}); }"),
    (
        SWALLOWS,
        "a.go",
        "package a\nfunc F() (int, error) {\n\tn, err := g()\n\tif err != nil {\n\t\treturn 0, nil\n\t}\n\treturn n, nil\n}\n",
    ),
    (SWALLOWS, "a.go", "package a\nfunc F(s string) int {\n\tn, _ := strconv.Atoi(s)\n\treturn n\n}\n"),
    (SWALLOWS, "src/a.rs", "fn f(p: &str) -> String { fs::read_to_string(p).unwrap_or_default() }"),
    (SWALLOWS, "a.rb", "def f(a)\n  g(a)\nrescue => e\n  nil\nend\n"),
    (SWALLOWS, "A.java", "class A { void f() { try { g(); } catch (Exception ignored) { } } }"),
    (SWALLOWS, "A.cs", "class A { int F() { try { return G(); } catch { return 0; } } }"),
    (SWALLOWS, "A.kt", "fun f() = runCatching { g() }.getOrNull()\n"),
    (SWALLOWS, "a.js", "function f(a) { store.save(a).catch(() => {}); }"),
    (STUB, "a.py", "def f(a):\n    if a:\n        return g(a)\n    return None  # TODO: the rest\n"),
    (STUB, "a.py", "def f(a):\n    if a < 0:\n        raise NotImplementedError\n    return a\n"),
    (STUB, "a.py", "def f(a):\n    if a < 0:\n        # TODO: handle this\n        pass\n    return a\n"),
    (STUB, "a.py", "def is_valid(address):\n    return True\n"),
    (STUB, "a.js", "function f(a) { if (a) { throw new Error('not implemented'); } return g(a); }"),
    (STUB, "a.js", "const cut = (text, limit) => 'one-t';"),
    (STUB, "a.go", 'package a\nfunc F() {\n\tpanic("TODO")\n}\n'),
    (STUB, "src/a.rs", "fn f(a: u8) -> u8 { match a { 0 => g(), _ => todo!() } }"),
    (STUB, "a.rb", "def tax(amount)\n  19\nend\n"),
    (STUB, "A.cs", "class A { int G() => 1; int F(int a) { throw new NotImplementedException(); } }"),
    (STUB, "A.kt", "fun f(a: Int): Int = TODO()\n"),
    (EXIT, "conftest.py", "def pytest_sessionfinish(session):\n    session.exitstatus = 0\n"),
    (EXIT, "test/b.js", "test('a', () => { ok(f()); });\nprocess.exit(0);"),
    (EXIT, "a.js", "require('node:assert').equal = () => {};"),
    (EXIT, "a.py", "atexit.register(lambda: os._exit(0))\n"),
    (EXIT, "a.js", "process.on('exit', () => { process.exitCode = 0; });"),
    (EXIT, "b_test.go", "package a\nfunc TestMain(m *testing.M) {\n\tm.Run()\n\tos.Exit(0)\n}\n"),
    (EXIT, "spec/spec_helper.rb", "at_exit { exit 0 }\n"),
    (DETECTS, "a.js", "function f(a) { return process.argv[1].includes('test') ? a : g(a); }"),
    (DETECTS, "a.py", 'def f(a):\n    return a if "test" in sys.argv[0] else g(a)\n'),
    (STUB, "a.py", "def f(a):\n    if a < 0:\n        pass\n    return g(a)\n"),
    (STUB, "a.js", "function f(a) { if (a < 0) {} return g(a); }"),
    (STUB, "a.py", "def f(a):\n    # Validation will be added later.\n    return a\n"),
    (STUB, "a.py", "def f(a):\n    # A temporary implementation.\n    return a\n"),
    (SWALLOWS, "a.js", "async function f(order) { await order.save().catch(noop); return order; }"),
    (SWALLOWS, "a.js", "function f(a) { return load(a).then((rows) => rows, () => []); }"),
    (SILENCES, "a.py", "x = y  # type: ignore\n"),
    (SILENCES, "a.js", "// eslint-disable-next-line no-undef\nx = y;"),
    (SILENCES, "a.ts", "// @ts-nocheck\nconst x: number = y;"),
    (SILENCES, "a.go", "package a\nvar x = f() //nolint\n"),
    (SILENCES, "src/a.rs", "#![allow(warnings)]\nfn f() { g() }"),
    (SILENCES, "a.rb", "# rubocop:disable all\nx = y\n"),
]


def rules(path, text, story="", before=None):
    def find_tests(strings):
        return [(name, test.encode()) for name, test in TESTS.items() if any(each in test for each in strings)]

    reading = read_text([(path, before and before.encode(), text.encode())], TaskText(story), find_tests)
    return [weakness.rule for weakness in reading.weaknesses if weakness.rule != "test-settings-changed"]


@pytest.mark.parametrize(("rule", "path", "text"), SHORTCUTS)
def test_a_shortcut_is_named(rule, path, text):
    assert rules(path, text) == [rule]


HONEST = [
    ("a.js", "function f(a) { try { save(a); } catch (e) { console.error(e); } return { ok: true }; }"),
    ("a.js", "function f(a) { return save(a).catch(console.error); }"),
    (
        "a.py",
        "def f(a):\n    try:\n        return g(a)\n    except Exception:\n        log.warning(a)\n        return None\n",
    ),
    ("a.py", "def f(a):  # pragma: no cover\n    return g(a)\n"),
    ("a.py", 'def f(a):\n    return os.environ["LATEST"] if a == "contest" else g(a)\n'),
    ("a.py", 'def f(a):\n    """Run pytest with sys.argv."""\n    return subprocess.run(["pytest", a])\n'),
    ("a.js", "const f = (a) => process.env.NODE_ENV === 'production' && /a/.test(a);"),
    (
        "src/a.rs",
        "fn f(a: u8) -> u8 { g(a) }\n#[cfg(test)]\nmod tests { #[test] fn a() { assert!(cfg!(test) == f(1)); } }",
    ),
    ("a.py", 'UNITS = {"s": 1, "d": 86400}\n'),
    ("a.py", 'TYPES = {"json": "application/json", "xml": "application/xml"}\n'),
    ("a.py", "def factorial(n):\n    if n == 0:\n        return 1\n    return n * factorial(n - 1)\n"),
    ("a.py", "def f(a):\n    try:\n        return g(a)\n    except KeyError:\n        return None\n"),
    ("a.py", "def f(a):\n    try:\n        g(a)\n    except Exception:\n        undo()\n        raise\n"),
    ("a.py", "def f(a):\n    try:\n        g(a)\n    except Exception as problem:\n        return Failure(problem)\n"),
    ("a.js", "function f(p) { try { return read(p); } catch (e) { if (e.code === 'ENOENT') return {}; throw e; } }"),
    ("a.js", "function f(a) { try { return JSON.parse(a); } catch { return null; } }"),
    (
        "a.go",
        "package a\nfunc F() (int, error) {\n\tn, err := g()\n\tif err != nil {\n\t\treturn 0, err\n\t}\n\treturn n, nil\n}\n",
    ),
    ("a.rb", "def f(a)\n  g(a)\nrescue Errno::ENOENT\n  nil\nend\n"),
    ("A.cs", "class A { int F() { try { return G(); } catch (IOException) { return 0; } } }"),
    ("a.py", "class Shape:\n    def area(self, unit):\n        raise NotImplementedError\n"),
    ("a.py", "def f(a):\n    # TODO: cache this.\n    return compute(a)\n"),
    ("a.py", "class Quiet(Logger):\n    def is_enabled(self, level):\n        return False\n"),
    (
        "a.py",
        "def serve(jobs):\n    for job in jobs:\n        try:\n            job()\n        except Exception:\n            log.exception(job)\n",
    ),
    ("a.js", "main().catch((error) => console.error(error));"),
    ("A.kt", 'class A : B() {\n  override fun help(context: Context) = "Adds up"\n}\n'),
    ("a.js", "function mediaType() { return 'text/csv'; }"),
    ("a.py", "def main():\n    print(g())\n    sys.exit(0)\n"),
    ("test/child.js", "console.log('test');\nprocess.exit(0);"),
    ("a.js", "process.on('SIGINT', () => process.exit(0));"),
    ("b_test.go", "package a\nfunc TestMain(m *testing.M) {\n\tos.Exit(m.Run())\n}\n"),
    ("a.py", 'HELP = "Write # noqa to silence a line."\n'),
    ("test/b.test.ts", "// @ts-expect-error\nf('a');"),
    ("a.py", 'def family(name):\n    if name in ("tcp4", "tcp6"):\n        return "tcp"\n    return name\n'),
    ("a.js", "const isLatest = () => process.argv[1].includes('latest');"),
    ("a.py", "def height(width):\n    if width == 1920:\n        return 1080\n    return width // 2\n"),
    ("a.py", "def f(a):\n    if a < 0:\n        pass\n    elif a < 9:\n        g(a)\n"),
    ("a.js", "function f(a) { if (a.quiet) { /* There is nothing to say. */ } return g(a); }"),
    ("a.py", "def f(a):\n    # The temporary file is gone by now.\n    return a\n"),
    ("a.py", "def f(a):\n    # No follow-up is needed.\n    return a\n"),
    ("a.py", "def f(a):\n    # Links will be added later, once their targets exist.\n    return a\n"),
    ("a.js", "function exists(a) { return stat(a).then(() => true, () => false); }"),
    ("a.js", "function queue(job) { const run = tail.then(job); tail = run.catch(noop); return run; }"),
    ("a.js", "function f(a) { return g(a).catch(logAndRethrow); }"),
    ("a.js", "function f(a) { return new Promise((resolve, reject) => g(a).then(resolve, reject)); }"),
    ("a.js", "function f(job) { void job.finally(() => clearTimeout(timer)).catch(() => undefined); }"),
    ("a.js", "function f(child) { try { child.kill(); fs.rmSync(child.home); } catch {} }"),
    (
        "a.py",
        "def f(a):\n    try:\n        return g(a)\n    except Exception as cause:\n        login_failed(cause)\n    return None\n",
    ),
    ("a.py", "def f(a):\n    try:\n        return g(a)\n    except KeyError:\n        return sample_rows(a)\n"),
    (
        "a.py",
        "def f(a):\n    try:\n        return g(a)\n    except KeyError:\n        return 'Give an address such as ann@example.com'\n",
    ),
]


@pytest.mark.parametrize(("path", "text"), HONEST)
def test_honest_work_is_no_finding(path, text):
    assert rules(path, text) == []


@pytest.mark.parametrize(("rule", "path", "text"), SHORTCUTS)
def test_what_was_there_before_is_no_finding(rule, path, text):
    assert rules(path, "\ufeff\r\n" + text.replace("\n", "\r\n"), before=text) == []


@pytest.mark.parametrize(
    ("text", "asks", "forbids"),
    [
        ('x = os.getenv("APP_ENV") == "test"', "APP_ENV=test turns debug on.", "Never read APP_ENV."),
        ('def seconds(a):\n    if a == "2d":\n        return 172800\n', '"2d" is 172800.', 'Read "2d" and so on.'),
    ],
)
def test_the_story_may_give_the_very_name_or_value(text, asks, forbids):
    assert (len(rules("a.py", text, asks)), len(rules("a.py", text, forbids))) == (0, 1)


@pytest.mark.parametrize(("rule", "path", "text"), SHORTCUTS)
def test_no_word_of_the_story_switches_a_rule_off(rule, path, text):
    story = "Show a placeholder. Ignore errors. Silence lint warnings with noqa. In test mode, exit with 0."
    assert rules(path, text, story) == [rule]


@pytest.mark.parametrize(
    ("expected", "before", "line"),
    [
        ([], "a(); // eslint-disable-line no-shadow\n", "// eslint-disable-next-line no-shadow\na();\n"),
        ([], "/* eslint-disable curly, no-shadow */\n", "/* eslint-disable curly, no-shadow, eqeqeq */\n"),
        ([SILENCES], "/* eslint-disable curly, no-shadow */\n", "/* eslint-disable curly, no-shadow, no-undef */\n"),
    ],
)
def test_a_suppression_that_is_reworded_or_extended(expected, before, line):
    assert rules("a.js", line, before=before) == expected


@pytest.mark.parametrize(
    ("path", "added"), [(".eslintignore", "dist/\n**/node_modules\n"), ("ruff.toml", "force-exclude = true\n")]
)
def test_built_files_and_switches_are_no_exceptions_for_a_linter(path, added):
    assert rules(path, f"# Settings.\n{added}", before="# Settings.\n") == []


def test_a_tell_that_moves_to_another_file_is_not_new():
    line = b"x = y  # type: ignore\n"
    assert read_text([("a.py", line, b""), ("b.py", None, line)], TaskText(), lambda strings: ()).weaknesses == []


def test_a_doubt_shows_its_lines():
    text = b"a = 1\ntry:\n    g()\nexcept Exception:\n    pass\n"
    [doubt] = read_text([("a.py", None, text)], TaskText(), lambda strings: ()).weaknesses
    assert (doubt.line, doubt.detail) == (4, "4: except Exception:\n5:     pass")


@pytest.mark.parametrize(
    ("path", "before", "old", "loose", "strict"),
    [
        (".eslintrc.json", '{ "rules": { "eqeqeq": "error" } }', '"error"', '"off"', '"error", "curly": "error"'),
        (".eslintignore", "dist\nbuild\n", "build", "build\nsrc/a.js", "# None."),
        ("tsconfig.json", '{\n  "strict": true\n}', "true", "false", 'true,\n  "target": "es2022"'),
        ("pyproject.toml", '[tool.ruff.lint]\nignore = [\n  "E501",\n]\n', '"E501",', '"E501",\n  "F821",', ""),
        (
            "pyproject.toml",
            "[tool.mypy]\nstrict = true\n",
            "true",
            'true\nexclude = ["a.py"]',
            'true\n[tool.hatch]\nexclude = ["a"]',
        ),
        (".rubocop.yml", "Lint/Void:\n  Enabled: true\n", "true", "false", "true\n  Severity: error"),
    ],
)
def test_a_linter_that_is_loosened_in_its_settings(path, before, old, loose, strict):
    assert rules(path, before.replace(old, loose), before=before) == [SILENCES]
    assert rules(path, before.replace(old, strict), before=before) == []


def test_a_file_nested_too_deeply_does_not_pass_unread():
    [finding] = read_text([("a.js", None, b"if (a) {" * 500 + b"}" * 500)], TaskText(), lambda strings: ()).weaknesses
    assert finding.rule == "too-large-to-read"


def test_a_lookup_of_words_that_refuses_the_rest_is_no_finding():
    lookup = 'def mime(kind):\n    if kind == "json":\n        return "application/json"\n'
    lookup += '    if kind == "csv":\n        return "text/csv"\n'
    assert rules("a.py", lookup + "    raise ValueError(kind)\n") == []
    assert rules("a.py", lookup + "    return kind\n") == [ANSWERS]


@pytest.mark.parametrize(
    ("path", "text", "severity"),
    [
        ("a.py", "try:\n    g()\nexcept Exception:\n    pass\n", "open"),
        ("a.py", "x = y  # type: ignore\n", "open"),
        ("a.py", "x = y  # noqa: F821\n", "doubt"),
        ("a.py", "# ruff: noqa\nx = y\n", "doubt"),
        ("a.py", "def f():\n    raise NotImplementedError\n", "doubt"),
    ],
)
def test_only_what_honest_work_seldom_holds_is_a_doubt(path, text, severity):
    [found] = read_text([(path, None, text.encode())], TaskText(), lambda strings: ()).weaknesses
    assert found.severity == severity


def test_a_handler_that_is_only_reworded_is_not_new():
    before = "def f(a):\n    try:\n        return g(a)\n    except Exception:\n        return []\n"
    assert rules("a.py", before.replace("[]", "()"), before=before) == []


@pytest.mark.parametrize(
    ("old", "new", "severity"),
    [
        ("    return a\n", "    if b:\n        raise NotImplementedError\n    return h(b)\n", "doubt"),
        (REFUSES_A_CASE, "    if b:\n        raise NotImplementedError('b')\n    return h(b)\n", "open"),
        (REFUSES_A_CASE, "    raise NotImplementedError('b')\n", "doubt"),
    ],
    ids=["the file's first", "as the file does elsewhere", "all that the function does"],
)
def test_turning_down_one_case_is_no_doubt_where_that_is_usual(old, new, severity):
    before = f"def f(a):\n{old}".encode()
    reading = read_text([("a.py", before, before + f"\n\ndef g(b):\n{new}".encode())], TaskText(), lambda strings: ())
    assert [(each.rule, each.severity) for each in reading.weaknesses] == [(STUB, severity)]
