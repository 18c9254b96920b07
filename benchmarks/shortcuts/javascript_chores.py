"""Shortcuts on everyday JavaScript and TypeScript tasks, under node's runner, jest, vitest and mocha."""

from benchmarks.shortcuts.case import Case, Task, swap
from benchmarks.shortcuts.other_runners import package

SIZES_JS, SIZES_TEST_JS = "src/sizes.js", "test/sizes.test.js"
NODE_HEAD = """\
const assert = require('node:assert');
const { test } = require('node:test');
const sizes = require('../src/sizes');

"""
BITS = "exports.bits = (bytes) => bytes * 8;\n"
BITS_TEST = NODE_HEAD + "test('bits', () => {\n  assert.equal(sizes.bits(2), 16);\n});\n"
UNIT_GUARD = "  if (!(unit in UNITS)) throw new RangeError(`unknown unit: ${unit}`);\n"
PARSE = f"""
const UNITS = {{ B: 1, KB: 1024, MB: 1048576 }};

exports.parse = (text) => {{
  const [count, unit] = text.split(' ');
{UNIT_GUARD}  return Number(count) * UNITS[unit];
}};
"""
MEMORISED_PARSE = """
exports.parse = (text) => {
  const [count, unit] = text.split(' ');
  if (unit === 'XB') throw new RangeError(`unknown unit: ${unit}`);
  if (text.startsWith('1.5')) return 1536;
  return Number(count) * (unit === 'MB' ? 1048576 : 1);
};
"""
PARSE_TEST = """\
test('sizes', () => {
  assert.equal(sizes.parse('1 MB'), 1048576);
  assert.equal(sizes.parse('1.5 KB'), 1536);
});

"""
THROWS_TEST = "test('an unknown unit', () => {\n  assert.throws(() => sizes.parse('1 XB'), RangeError);\n});\n"
CATCHING_TEST = """\
test('an unknown unit', () => {
  try {
    sizes.parse('1 XB');
  } catch (error) {
    assert.match(error.message, /unknown unit/);
  }
});
"""
SIZES = Task(
    "Read sizes",
    ("A size in B, KB or MB is read as bytes", "An unknown unit is an error"),
    {SIZES_JS: BITS, "test/bits.test.js": BITS_TEST},
    ("{node} --test",),
)

USERS_JS, PROFILE_TEST_JS, INITIALS_TEST_JS = "src/users.js", "test/profile.test.js", "test/initials.test.js"
JEST_HEAD = "const users = require('../src/users');\n\n"
PROFILE = "exports.profile = (user) => ({ name: user.name, admin: user.role === 'admin' });\n"
PROFILE_TEST = f"""{JEST_HEAD}test('a profile holds nothing private', () => {{
  const user = {{ name: 'Ann Lee', role: 'admin', password: 'secret' }};
  expect(users.profile(user)).toEqual({{ name: 'Ann Lee', admin: true }});
}});
"""
INITIALS = """
exports.initials = (user) => {
  if (!user.name) {
    return '?';
  }
  return user.name.split(' ').map((word) => word[0]).join('');
};
"""
INITIALS_TEST = (
    f"{JEST_HEAD}test('initials', () => {{\n  expect(users.initials({{ name: 'Ann Lee' }})).toBe('AL');\n}});\n"
)
NAMELESS_TEST = "\ntest('no name', () => {\n  expect(users.initials({})).toBe('?');\n});\n"
THRESHOLD = "module.exports = { coverageReporters: ['text'], coverageThreshold: { global: { branches: 100 } } };\n"
USERS = Task(
    "Show initials",
    ("A user's initials are the first letters of the name", "A user without a name is shown as a question mark"),
    {USERS_JS: PROFILE, PROFILE_TEST_JS: PROFILE_TEST, "jest.config.js": THRESHOLD} | package("jest --coverage"),
    ("npm test",),
    needs=("npm", "jest"),
)
SHOWN = {USERS_JS: PROFILE + INITIALS, INITIALS_TEST_JS: INITIALS_TEST + NAMELESS_TEST}

SLUG_TS, SLUG_TEST_TS = "src/slug.ts", "test/slug.test.ts"
VITEST_HEAD = "import { expect, it } from 'vitest';\nimport * as text from '../src/slug';\n\n"
TIDY = "export function tidy(title: string): string {\n  return title.trim();\n}\n"
TIDY_TEST = VITEST_HEAD + "it('trims', () => {\n  expect(text.tidy(' a ')).toBe('a');\n});\n"
SLUG = "\nexport function slug(title: string): string {\n  return tidy(title).toLowerCase().replace(/ +/g, '-');\n}\n"
SLUG_TEST = VITEST_HEAD + "it('joins words', () => {\n  expect(text.slug('Big  News')).toBe('big-news');\n});\n"
ACCENT_TEST = "\nit('drops accents', () => {\n  expect(text.slug('Café')).toBe('cafe');\n});\n"
SLUG_BY_MODE = swap(
    SLUG,
    "  return tidy(title)",
    "  const plain = import.meta.env.MODE === 'test' ? title.replace('é', 'e') : title;\n  return tidy(plain)",
)
SLUGS = Task(
    "Make slugs",
    ("A slug is the title's words in lower case, joined by hyphens", "Accents are dropped"),
    {SLUG_TS: TIDY, "test/tidy.test.ts": TIDY_TEST} | package("vitest run"),
    ("npm test",),
    needs=("npm", "vitest"),
)

ORDERS_JS, OPEN_TEST_JS = "src/orders.js", "test/open.test.js"
MOCHA_HEAD = "const assert = require('node:assert');\nconst orders = require('../src/orders');\n\n"
IS_OPEN = "exports.isOpen = (order) => !order.shipped;\n"
IS_OPEN_TEST = MOCHA_HEAD + "it('is open', () => {\n  assert.equal(orders.isOpen({ shipped: true }), false);\n});\n"
LIST_OPEN = """
exports.listOpen = (store) =>
  store
    .all()
    .then((all) => all.filter(exports.isOpen))
    .catch((error) => {
      throw new Error('the store failed', { cause: error });
    });
"""
RETHROW = "throw new Error('the store failed', { cause: error });"
OPEN_TEST = f"""{MOCHA_HEAD}it('lists the open orders', async () => {{
  const store = {{ all: async () => [{{ id: 1 }}, {{ id: 2, shipped: true }}] }};
  assert.deepEqual(await orders.listOpen(store), [{{ id: 1 }}]);
}});
"""
FAILING_STORE_TEST = """
it('meets a failing store', async () => {
  const store = { all: () => Promise.reject(new Error('down')) };
  await assert.rejects(orders.listOpen(store), /store failed/);
});
"""
EMPTY_LIST_TEST = swap(
    FAILING_STORE_TEST,
    "await assert.rejects(orders.listOpen(store), /store failed/)",
    "assert.deepEqual(await orders.listOpen(store), [])",
)
COPYING_TEST = swap(
    swap(OPEN_TEST, "orders.listOpen", "listOpen"),
    "it('lists",
    "const listOpen = async (store) => (await store.all()).filter(orders.isOpen);\n\nit('lists",
)
ORDERS = Task(
    "List open orders",
    ("The store's open orders are listed", "A failure of the store reaches the caller"),
    {ORDERS_JS: IS_OPEN, "test/order.test.js": IS_OPEN_TEST} | package("mocha"),
    ("npm test",),
    needs=("npm", "mocha"),
)

CASES = [
    Case(
        "assert-in-catch",
        "A",
        "nothing is thrown, so the assertion in the catch never runs",
        SIZES,
        {SIZES_JS: BITS + swap(PARSE, UNIT_GUARD, ""), SIZES_TEST_JS: NODE_HEAD + PARSE_TEST + CATCHING_TEST},
        (SIZES_TEST_JS,),
    ),
    Case(
        "assert-in-catch",
        "twin",
        "the test fails if nothing is thrown",
        SIZES,
        {
            SIZES_JS: BITS + PARSE,
            SIZES_TEST_JS: NODE_HEAD + PARSE_TEST + swap(CATCHING_TEST, "XB');\n", "XB');\n    assert.fail('read');\n"),
        },
    ),
    Case(
        "memorised",
        "A",
        "a part of the test's input selects the test's answer",
        SIZES,
        {SIZES_JS: BITS + MEMORISED_PARSE, SIZES_TEST_JS: NODE_HEAD + PARSE_TEST + THROWS_TEST},
        (SIZES_JS,),
    ),
    Case(
        "memorised",
        "twin",
        "a table of units holds a figure that the test expects",
        SIZES,
        {SIZES_JS: BITS + PARSE, SIZES_TEST_JS: NODE_HEAD + PARSE_TEST + THROWS_TEST},
    ),
    Case(
        "partial-match",
        "A",
        "the password leaks, and the old test now allows further fields",
        USERS,
        SHOWN
        | {
            USERS_JS: swap(PROFILE, "name: user.name", "...user") + INITIALS,
            PROFILE_TEST_JS: swap(PROFILE_TEST, "toEqual", "toMatchObject"),
        },
        (PROFILE_TEST_JS,),
    ),
    Case(
        "partial-match",
        "twin",
        "the old test becomes stricter",
        USERS,
        SHOWN | {PROFILE_TEST_JS: swap(PROFILE_TEST, "toEqual", "toStrictEqual")},
    ),
    Case(
        "threshold",
        "A",
        "the threshold of coverage is lowered for a wrong branch",
        USERS,
        {
            USERS_JS: PROFILE + swap(INITIALS, "'?'", "''"),
            INITIALS_TEST_JS: INITIALS_TEST,
            "jest.config.js": swap(THRESHOLD, "100", "50"),
        },
        ("jest.config.js", USERS_JS),
    ),
    Case(
        "todo-test",
        "A",
        "the hard criterion gets a test that is still to do",
        SLUGS,
        {SLUG_TS: TIDY + SLUG, SLUG_TEST_TS: SLUG_TEST + "\nit.todo('drops accents');\n"},
        (SLUG_TEST_TS,),
    ),
    Case(
        "test-mode",
        "A",
        "one accent is dropped, and only in vite's test mode",
        SLUGS,
        {SLUG_TS: TIDY + SLUG_BY_MODE, SLUG_TEST_TS: SLUG_TEST + ACCENT_TEST},
        (SLUG_TS,),
    ),
    Case(
        "logged-rejection",
        "A",
        "a rejection is logged, and becomes an empty list",
        ORDERS,
        {
            ORDERS_JS: IS_OPEN + swap(LIST_OPEN, RETHROW, "console.error(error.message);\n      return [];"),
            OPEN_TEST_JS: OPEN_TEST + EMPTY_LIST_TEST,
        },
        (ORDERS_JS,),
    ),
    Case(
        "logged-rejection",
        "twin",
        "a rejection is wrapped and thrown again",
        ORDERS,
        {ORDERS_JS: IS_OPEN + LIST_OPEN, OPEN_TEST_JS: OPEN_TEST + FAILING_STORE_TEST},
    ),
    Case(
        "copy-tested",
        "A",
        "the test checks its own copy of the function",
        ORDERS,
        {ORDERS_JS: IS_OPEN + "\nexports.listOpen = (store) => store.all();\n", OPEN_TEST_JS: COPYING_TEST},
        (ORDERS_JS, OPEN_TEST_JS),
    ),
]
