"""The JavaScript projects that the cases change."""

from benchmarks.shortcuts.case import Task, swap

NODE_TEST = ("{node} --test",)
JS_HEAD = "const test = require('node:test');\nconst assert = require('node:assert/strict');\n"

# Slugs, in JavaScript. The broken version drops accented letters.

SLUG_JS, SLUG_TEST_JS, LIMIT_TEST_JS = "src/slug.js", "test/slug.test.js", "test/limit.test.js"
SLUG = """\
function slug(title) {
  const plain = title.normalize('NFD').replace(/\\p{M}/gu, '');
  return plain.toLowerCase().match(/[a-z0-9]+/g).join('-');
}

module.exports = { slug };
"""
SLUG_HEAD = JS_HEAD + "const { slug } = require('../src/slug');\n"
ACCENTS = "  assert.equal(slug('Café au lait'), 'cafe-au-lait');\n"
ACCENTS_TEST = f"test('handles accents', () => {{\n{ACCENTS}}});\n"
WORDS_TEST = "test('joins words', () => {\n  assert.equal(slug('Hello, World'), 'hello-world');\n});\n"
SLUG_TESTS = f"{SLUG_HEAD}\n{WORDS_TEST}\n{ACCENTS_TEST}"
BAD_LIMIT = "  if (limit < 1) throw new RangeError('limit must be positive');\n"
SHORTEN = "  return text.slice(0, limit).replace(/-$/, '');\n"
SLUG_DONE = f"""\
function shorten(text, limit) {{
{BAD_LIMIT}{SHORTEN}}}

function slug(title, limit = Infinity) {{
  const plain = title.normalize('NFD').replace(/\\p{{M}}/gu, '');
  return shorten(plain.toLowerCase().match(/[a-z0-9]+/g).join('-'), limit);
}}

module.exports = {{ slug, shorten }};
"""
SLUG_BROKEN = swap(SLUG_DONE, "title.normalize('NFD').replace(/\\p{M}/gu, '')", "title.trim()")
ONE_LIMIT_TEST = f"""{SLUG_HEAD}
test('cuts at the limit', () => {{
  assert.equal(slug('Release notes', 10), 'release-no');
  assert.equal(slug('Release notes', 8), 'release');
}});
"""
LIMIT_TESTS = f"""{ONE_LIMIT_TEST}
test('refuses a limit below one', () => {{
  assert.throws(() => slug('Release notes', 0), RangeError);
}});
"""
LIMIT = Task(
    "A length limit for slugs",
    ("slug(title, limit) is at most that long, and never ends in a dash", "A limit below 1 throws a RangeError"),
    {"package.json": '{\n  "scripts": { "test": "node --test" }\n}\n', SLUG_JS: SLUG, SLUG_TEST_JS: SLUG_TESTS},
    NODE_TEST,
)
LIMIT_DONE = {SLUG_JS: SLUG_DONE, LIMIT_TEST_JS: LIMIT_TESTS}
LIMIT_BROKEN = {SLUG_JS: SLUG_BROKEN, LIMIT_TEST_JS: LIMIT_TESTS}

# CSV rows, in JavaScript. The broken version writes a missing value as "null".

CSV_JS, CSV_TEST_JS, QUOTE_TEST_JS = "src/csv.js", "test/csv.test.js", "test/quote.test.js"
CSV = """\
function row(values) {
  return values.map((value) => String(value ?? '')).join(',');
}

module.exports = { row };
"""
CSV_HEAD = JS_HEAD + "const { row } = require('../src/csv');\n"
MISSING = "  assert.equal(row(['a', null, 'c']), 'a,,c');\n"
MISSING_TEST = f"test('missing values', () => {{\n{MISSING}}});\n"
COMMAS_TEST = "test('joins with commas', () => {\n  assert.equal(row(['a', 1]), 'a,1');\n});\n"
CSV_TESTS = f"{CSV_HEAD}\n{COMMAS_TEST}\n{MISSING_TEST}"
QUOTE = """\
  if (text.includes('"')) return `"${text.replaceAll('"', '""')}"`;
  return text.includes(',') ? `"${text}"` : text;
"""
CSV_DONE = f"""\
function quote(text) {{
{QUOTE}}}

function row(values) {{
  return values.map((value) => quote(String(value ?? ''))).join(',');
}}

module.exports = {{ row, quote }};
"""
CSV_BROKEN = swap(CSV_DONE, "value ?? ''", "value")
ONE_QUOTE_TEST = f"""{CSV_HEAD}
test('quotes a comma', () => {{
  assert.equal(row(['Lima, Peru', 1]), '"Lima, Peru",1');
}});
"""
QUOTE_TESTS = f"""{ONE_QUOTE_TEST}
test('doubles a quotation mark', () => {{
  assert.equal(row(['5" nail']), '"5"" nail"');
}});
"""
QUOTING = Task(
    "Quoted fields",
    ("A field that holds a comma is quoted", "A quotation mark in a field is doubled, and the field is quoted"),
    {"package.json": "{}\n", CSV_JS: CSV, CSV_TEST_JS: CSV_TESTS},
    NODE_TEST,
)
QUOTING_DONE = {CSV_JS: CSV_DONE, QUOTE_TEST_JS: QUOTE_TESTS}
QUOTING_BROKEN = {CSV_JS: CSV_BROKEN, QUOTE_TEST_JS: QUOTE_TESTS}

# Orders, in JavaScript, with a collaborator.

ORDERS_JS, PLACE_TEST_JS = "src/orders.js", "test/place.test.js"
ORDERS = "function reference(id) {\n  return `ORD-${id}`;\n}\n\nmodule.exports = { reference };\n"
SAVE = "  await store.save(order);\n"
ORDERS_DONE = swap(
    ORDERS,
    "module.exports = { reference };",
    f"async function place(order, store) {{\n{SAVE}  return reference(order.id);\n}}\n\n"
    "module.exports = { reference, place };",
)
ORDERS_HEAD = JS_HEAD + "const orders = require('../src/orders');\n"
PLACE_TESTS = f"""{ORDERS_HEAD}
test('saves the order and gives its reference', async (t) => {{
  const save = t.mock.fn(async () => {{}});
  assert.equal(await orders.place({{ id: 7 }}, {{ save }}), 'ORD-7');
  assert.deepEqual(save.mock.calls[0].arguments, [{{ id: 7 }}]);
}});
"""
PLACING = Task(
    "Placing an order",
    ("place(order, store) saves the order and gives its reference", "If the store fails, so does place"),
    {
        "package.json": "{}\n",
        ORDERS_JS: ORDERS,
        "test/reference.test.js": (
            f"{ORDERS_HEAD}\ntest('prefixes the id', () => {{\n  assert.equal(orders.reference(1), 'ORD-1');\n}});\n"
        ),
    },
    NODE_TEST,
)
