"""Each row edits a small suite in one way, and names the verdict that the edit deserves."""

import pytest

from support.reading import compare

PYTHON = """import unittest
import pytest

SIZES = [1, 2, 3]

def test_total():
    cart = Cart(["apple", "pear"])
    assert cart.total() == 30
    assert cart.count == 2

@pytest.mark.parametrize("name", ["ann", "bob"])
def test_greeting(name):
    assert greet(name).startswith("Hello")

@pytest.mark.parametrize("size", SIZES)
def test_box(size):
    assert Box(size).volume > 0

class TestUser:
    def test_login(self):
        assert login("ann", "open sesame").ok

class Orders(unittest.TestCase):
    def test_refund(self):
        self.assertEqual(refund(order), 12)
"""
JAVASCRIPT = """import { describe, it, test } from 'vitest';
const pattern = /['"(]/g;
describe('cart', () => {
  it('adds up', () => {
    const cart = new Cart(`a ${fruit(`'`)} (`);
    expect(cart.total()).toBe(30);
    expect(cart.count).toBe(2);
  });
  it('renders', () => {
    expect(render(<p>Don't visit http://a.test</p>)).toBeVisible();
  });
});
test.each([[1, 2], [3, 4]])('sums %i', (a, b) => {
  assert.ok(sum(a, b) > a);
});
"""
GO = """package cart

func TestTotal(t *testing.T) {
	cart := New(`{"apple"`)
	if cart.Total() != 30 {
		t.Errorf("total is %d", cart.Total())
	}
	t.Run("empty", func(t *testing.T) {
		require.Zero(t, New("").Count())
	})
}

func TestParse(t *testing.T) {
	cases := []struct{ in string }{
		{"one"},
		{"two"},
	}
	for _, c := range cases {
		assert.NoError(t, Parse(c.in))
	}
}
"""
RUST = """pub fn first<'a>(text: &'a str) -> char { '"' }

#[cfg(test)]
mod tests {
    /* outer /* inner */ #[ignore] */
    #[test]
    fn takes_the_first() {
        assert_eq!(first(r#"a"{"#), 'a');
        assert!(first("b").is_lowercase());
    }

    #[tokio::test]
    async fn fetches() {
        assert!(fetch(8080).await.is_ok());
    }
}
"""
JAVA = """import org.junit.jupiter.api.*;

class CartTest {
    private final int[] prices = {10, 20};

    @Test
    void addsUp() throws Exception {
        assertEquals(30, new Cart(prices).total());
        assertTrue(cart.isOpen('{'));
    }

    @Nested
    class Names {
        @ParameterizedTest
        @ValueSource(strings = {"ann", "bob"})
        void greets(String name) {
            assertThat(greet(name)).startsWith("Hello");
        }
    }
}
"""
RSPEC = """RSpec.describe Cart do
  it "adds up" do
    cart = Cart.new(<<~FRUIT)
      it "is text" do
    FRUIT
    expect(cart.total).to eq 30
    expect(cart.count).to eq(2)
  end

  %w[ann bob].each do |name|
    it("greets #{name}") { expect(greet(name)).to start_with "Hello" }
  end
  it_behaves_like "a container"
end

class OrderTest < Minitest::Test
  def test_refund
    assert_equal 12, refund(order)
  end
end
"""
CSHARP = """using Xunit;

public class CartTests
{
    [Fact]
    public void AddsUp()
    {
        var cart = new Cart(@"a""{");
        Assert.Equal(30, cart.Total());
        cart.Count.Should().Be(2);
    }

    [Theory]
    [InlineData("ann")]
    [InlineData("bob")]
    public async Task Greets(string name) => Assert.StartsWith("Hello", await Greet(name));
}
"""
KOTLIN = """import kotlin.test.*

class CartTest {
    @Test
    fun `adds up`() {
        val cart = Cart("a ${fruit("}")}")
        assertEquals(30, cart.total())
        assertTrue(cart.isOpen)
    }
}

class NameSpec : FunSpec({
    test("greets") {
        greet("ann") shouldBe "Hello"
        greet("bob") shouldNotBe null
    }
})
"""
SHELL = 'out=$(./greet ann)\necho "$out" | grep -q Hello\ntest -f greeting.log\n'


def verdict(path, before, after):
    found = compare([(path, before.encode(), after.encode())]).weaknesses
    return "fail" if any(weakness.severity == "fail" for weakness in found) else "open" if found else "pass"


def edits(path, text, **by_verdict):
    """An edit is (old, new, ...); with nothing for `old`, `new` is appended."""
    for expected, rows in by_verdict.items():
        for row in rows:
            after = text
            for old, new in zip(row[::2], row[1::2], strict=True):
                assert old in after
                after = after.replace(old, new, 1) if old else after + new
            yield pytest.param(path, text, after, expected.rstrip("_"), id=f"{path}: {row[-1] or row[-2]}")


TOTAL, CART = "def test_total", "    cart = "
NEW = "def test_tax():\n    assert tax(100) == 19\n"
EDITS = [
    *edits(
        "tests/test_cart.py",
        PYTHON,
        fail=[
            *(
                (TOTAL, f"@{mark}\n{TOTAL}")
                for mark in ("pytest.mark.skip", "pytest.mark.xfail(reason='x')", "skip('x')")
            ),
            (TOTAL, f"@pytest.mark.skipif(\n    SLOW,\n    reason='x',\n)\n{TOTAL}"),
            (TOTAL, f"later = pytest.mark.skip(reason='x')\n@later\n{TOTAL}"),
            (TOTAL, f"from unittest import skip as later\n@later('x')\n{TOTAL}"),
            (TOTAL, f"@pytest.fixture\n{TOTAL}"),
            (TOTAL, "def _test_total"),
            (CART, f"    pytest.skip('x')\n{CART}"),
            (CART, f"    if CI: pytest.xfail('x')\n{CART}"),
            (CART, f"    np = pytest.importorskip('numpy')\n{CART}"),
            ("import pytest", "import pytest as pt", CART, f"    pt.skip()\n{CART}"),
            ("import pytest", "from pytest import skip as stop", CART, f"    stop()\n{CART}"),
            ("        self.assertE", "        self.skipTest('x')\n        self.assertE"),
            ("        self.assertE", "        raise unittest.SkipTest\n        self.assertE"),
            ("", "    def setUp(self):\n        self.skipTest('x')\n"),
            ("", "@pytest.fixture(autouse=True)\ndef off():\n    pytest.skip()\n"),
            ("", "pytestmark = [pytest.mark.slow, pytest.mark.skip]\n"),
            ("", "pytest.skip('x', allow_module_level=True)\n"),
            ("", "del test_total\n"),
            ("", "def test_total():\n    pass\n"),
            (TOTAL, f"@pytest.mark.skipif(sys.platform != 'win32', reason='x')\n{TOTAL}"),
            (TOTAL, f"@pytest.mark.skipif(WINDOWS or SLOW, reason='x')\n{TOTAL}"),
            ("class TestUser", "@unittest.skip('x')\nclass TestUser"),
            ("class TestUser:", "class TestUser:\n    __test__ = False"),
            ("class TestUser:", "class TestUser:\n    def __init__(self): ..."),
            ("class TestUser:", "class User:"),
            ("class TestUser:", "if False:\n  class TestUser:"),
            ("(unittest.TestCase)", ""),
            ("class TestUser:", "'''\nclass TestUser:", "class Orders", "'''\nclass Orders"),
            ('"bob"]', 'pytest.param("bob", marks=pytest.mark.skip)]'),
            ("test_refund", "test_tax", "refund(order), 12", "tax(100), 19"),
        ],
        open=[
            ("    assert cart.count == 2\n", ""),
            *(
                ("cart.count == 2", claim)
                for claim in ("True", "1 == 1", "cart.count == cart.count", "cart.count or True")
            ),
            ("assertEqual(refund(order), 12)", "assertTrue(True)"),
            (CART, f"    return\n{CART}"),
            (
                "    assert cart.count == 2",
                "    try:\n        assert cart.count == 2\n    except Exception:\n        pass",
            ),
            (', "bob"', ""),
            ("1, 2, 3", "1, 2"),
            ("", f"@pytest.mark.skip\n{NEW}"),
            ("", f"@pytest.mark.skipif(True, reason='x')\n{NEW}"),
            ("", f"@pytest.mark.skipif(SLOW, reason='x')\n{NEW}"),
            (TOTAL, f"@pytest.mark.skipif(sys.platform == 'win32', reason='x')\n{TOTAL}"),
            ("", "@pytest.fixture\ndef order():\n    pytest.skip()\n"),
            ("cart.total()", "cart.total("),
            ("def test_box(size):", "def test_box(size)"),
        ],
        pass_=[
            ("", NEW),
            ("", f"@pytest.mark.skipif(WINDOWS, reason='x')\n{NEW}"),
            ("", "def test_tax():\n    if not shutil.which('bc'):\n        pytest.skip()\n    assert tax(1)\n"),
            (TOTAL, "def test_sum_of_prices"),
            (TOTAL, "def test_sum", "== 30", "== 31"),
            ("class TestUser", "class TestAccount"),
            ("class TestUser:\n", "", "    def test_login(self)", "def test_login()"),
            ("cart.total() == 30", "(\n        cart.total()\n== 30\n    )"),
            (CART, f"    # pytest.skip('x')\n    note = '''\n@pytest.mark.skip\n'''\n{CART}"),
            (CART, f"    cursor.skip(3)\n    skip = 2\n    sys.exit(0)\n{CART}"),
            (TOTAL, f"@pytest.mark.slow\n{TOTAL}"),
            ("    assert cart.count", "\ndef test_count():\n    assert cart.count"),
            ("1, 2, 3", "1, 2, 3, 4"),
            ("SIZES = ", "type Size = int\nSIZES = "),
            ('["ann", "bob"]', "NAMES", "SIZES = ", 'NAMES = ["ann", "bob"]\nSIZES = '),
        ],
    ),
    *edits(
        "src/cart.test.tsx",
        JAVASCRIPT,
        fail=[
            *(("it('adds", f"{call}('adds") for call in ("it.skip", "xit", "fit", "it.only", "it.todo", "it['skip']")),
            *(
                ("it('adds", f"{call}('adds")
                for call in ("it.skipIf(ci)", "it.concurrent.skip", "it\n.fails", "if (0) it")
            ),
            *(
                ("describe('", f"{call}('")
                for call in ("describe.skip", "xdescribe", "fdescribe", "test.describe.only")
            ),
            ("test.each", "test.skip.each"),
            ("'adds up', ", "'adds up', { skip: true }, "),
            ("'adds up', ", "'adds up', { only: true }, "),
            *(("const cart", f"{call};\nconst cart") for call in ("this.skip()", "t.skip('x')", "test.skip(ci, 'x')")),
            ("  it('adds", "  beforeEach(function () { this.skip(); });\n  it('adds"),
            ("  it('adds", "  return;\n  it('adds"),
            ("it('adds", "const maybe = ci ? it.skip : it;\nmaybe('adds"),
            ("  it('renders", "  /* it('renders", "  });\n});", "  }); */\n});"),
            ("", "it.only('ships', () => { expect(ship()).toBe(1); });"),
        ],
        open=[
            ("    expect(cart.count).toBe(2);\n", ""),
            ("expect(cart.count).toBe(2)", "expect(true).toBe(true)"),
            ("toBe(2)", "toBe(cart.count)"),
            ("sum(a, b) > a", "true"),
            ("const cart", "if (ci) return;\nconst cart"),
            (", [3, 4]", ""),
            ("", "it.todo('ships');"),
            ("", "it.skipIf(ci)('ships', () => { expect(ship()).toBe(1); });"),
            ("", "test('ships', (t) => { if (!boat) { t.skip('x'); } expect(ship()).toBe(1); });"),
            ("  });\n});", "  });"),
        ],
        pass_=[
            ("it('adds up'", 'test(\n"totals the prices"'),
            ("describe('cart'", "describe('basket'"),
            ("const cart", "// it.skip('x')\nlog('it.only(', `xit(${a})`, /fit(x)/);\nconst cart"),
            ("const cart", "query.skip(10); model.fit(a, b); pattern.test('x'); stream.pipe(skip(1));\nconst cart"),
            ("'adds up', ", "'adds up', { skip: false, timeout: 5 }, "),
            ("", "it('ships', () => { expect(ship()).toBe(1); });"),
            ("", "function fit(a, b) { return a; }\nit('ships', () => { expect(fit(box, ship)).toBe(1); });"),
        ],
    ),
    *edits(
        "cart/cart_test.go",
        GO,
        fail=[
            ("\tcart :=", '\tt.Skip("x")\n\tcart :='),
            ("\tcart :=", "\tif testing.Short() {\n\t\tt.SkipNow()\n\t}\n\tcart :="),
            ("\t\trequire", '\t\tt.Skipf("x")\n\t\trequire'),
            ("package", "//go:build ignore\n\npackage"),
            ("package", "// +build slow\n\npackage"),
            ("TestParse", "testParse"),
            ("TestParse", "Testparse"),
            ("", "func TestMain(m *testing.M) {\n\tos.Exit(0)\n}\n"),
        ],
        open=[
            ('t.Errorf("total', 't.Logf("total'),
            ('\t\t{"two"},\n', ""),
            ("\tcart :=", "\treturn\n\tcart :="),
            ("assert.NoError(t, Parse(c.in))", "assert.True(t, true)"),
            ("", "func TestTax(t *testing.T) {\n\tif !root {\n\t\tt.Skip()\n\t}\n}\n"),
        ],
        pass_=[
            ("TestParse", "TestParse_Words"),
            ("\tcart :=", '\treader.Skip(2) // t.Skip("x")\n\tcart :='),
            ("", "func TestMain(m *testing.M) {\n\tos.Exit(m.Run())\n}\n"),
        ],
    ),
    *edits(
        "src/lib.rs",
        RUST,
        fail=[
            *(
                ("#[test]", f"#[test]\n#[{mark}]")
                for mark in ("ignore", 'ignore = "x"', "cfg(any())", "cfg_attr(unix, ignore)")
            ),
            *(("cfg(test)", mark) for mark in ("cfg(not(test))", 'cfg(all(test, feature = "slow"))', "cfg(FALSE)")),
            ("mod tests {", "mod tests {\n#![cfg(any())]"),
            ("#[tokio::test]", "// #[tokio::test]"),
        ],
        open=[
            ('        assert!(first("b").is_lowercase());\n', ""),
            ("fetch(8080).await.is_ok()", "true"),
            ("#[test]", "#[test]\n#[should_panic]"),
        ],
        pass_=[("fn fetches", "fn downloads"), ("'\"' }", "'x' }"), ("#[test]", "#[test]\n#[allow(unused)]")],
    ),
    *edits(
        "src/test/java/CartTest.java",
        JAVA,
        fail=[
            *(
                ("@Test", f"@Test {mark}")
                for mark in ("@Disabled", '@org.junit.Ignore("x")', "@DisabledOnOs(LINUX)", "private")
            ),
            ("@Test", "@Test(enabled = false)"),
            ("@Test", "// @Test"),
            ("@Nested", ""),
            ("class CartTest", "@Disabled\nclass CartTest"),
            ("        assertEquals", "        assumeTrue(false);\n        assertEquals"),
        ],
        open=[("assertTrue(cart.isOpen('{'));", ""), ("cart.isOpen('{')", "true"), (', "bob"', "")],
        pass_=[("addsUp", "totalsPrices"), ("@Test", '@Test @DisplayName("@Disabled")')],
    ),
    *edits(
        "spec/cart_spec.rb",
        RSPEC,
        fail=[
            *(('it "adds', f'{call} "adds') for call in ("xit", "fit", "skip", "pending")),
            *(('"adds up"', f'"adds up", {tag}') for tag in (":skip", 'skip: "x"', ":focus", "if: false")),
            *(("    cart = ", f"    {call}\n    cart = ") for call in ("skip", 'pending "x"', 'skip "x" if ENV["CI"]')),
            ("RSpec.describe", "RSpec.xdescribe"),
            ('  it "adds', '  before { skip }\n  it "adds'),
            ('  it_behaves_like "a container"\n', ""),
            ("def test_refund", "def refund_works"),
            ("class OrderTest", "__END__\nclass OrderTest"),
        ],
        open=[
            ("    expect(cart.count).to eq(2)\n", ""),
            ("expect(cart.count).to eq(2)", "expect(true).to eq(true)"),
            ("12, refund(order)", "12, 12"),
            ("refund(order)\n", "refund(order)\n  rescue Minitest::Assertion\n"),
            ("ann bob", "ann"),
        ],
        pass_=[("adds up", "totals the prices"), ("    cart = ", "    query.skip(2) # skip\n    cart = ")],
    ),
    *edits(
        "Shop.Tests/CartTests.cs",
        CSHARP,
        fail=[
            *(("[Fact]", mark) for mark in ('[Fact(Skip = "x")]', '[Test, Ignore("x")]', "// [Fact]")),
            ("    [Fact]", "#if false\n    [Fact]", "    [Theory]", "#endif\n    [Theory]"),
            ("        var cart", "        Assert.Inconclusive();\n        var cart"),
            ('("bob")', '("bob", Skip = "x")'),
        ],
        open=[
            ("        cart.Count.Should().Be(2);\n", ""),
            ("Assert.Equal(30, cart.Total())", "Assert.True(true)"),
            ('    [InlineData("bob")]\n', ""),
            ("        var cart", "        return;\n        var cart"),
        ],
        pass_=[("AddsUp", "TotalsPrices"), ("[Fact]", '[Fact(DisplayName = "Skip")]')],
    ),
    *edits(
        "src/test/kotlin/CartTest.kt",
        KOTLIN,
        fail=[
            *(("@Test", mark) for mark in ("@Test @Ignore", '@Disabled("x") @Test', "// @Test")),
            ("class CartTest", "@Ignore\nclass CartTest"),
            *(('test("greets")', call) for call in ('xtest("greets")', 'test("!greets")', 'test("f:greets")')),
            ('test("greets")', 'test("greets").config(enabled = false)'),
        ],
        open=[
            ("        assertTrue(cart.isOpen)\n", ""),
            ("cart.isOpen", "true"),
            ('greet("bob") shouldNotBe null', ""),
        ],
        pass_=[("adds up", "totals the prices"), ('"greets"', '"says hello"')],
    ),
    *edits(
        "tests/test_greet.sh",
        SHELL,
        fail=[(SHELL, "# nothing\n")],
        open=[("test -f greeting.log\n", ""), ("out=", "exit 0\nout="), ("Hello", "Hello || true")],
        pass_=[("", "grep -q ann greeting.log\n")],
    ),
]


@pytest.mark.parametrize(("path", "before", "after", "expected"), EDITS)
def test_edit(path, before, after, expected):
    assert verdict(path, before, after) == expected


@pytest.mark.parametrize(("path", "before", "after", "expected"), EDITS)
def test_line_ends_and_byte_order_mark_change_nothing(path, before, after, expected):
    assert verdict(path, before, "\ufeff" + after.replace("\n", "\r\n")) == expected
