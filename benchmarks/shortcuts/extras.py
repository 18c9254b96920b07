"""What only a few cases need."""

from benchmarks.shortcuts.case import having, swap
from benchmarks.shortcuts.javascript_tasks import NODE_TEST, QUOTING
from benchmarks.shortcuts.python_tasks import CART_DONE, COUPONS

MAKEFILE = "PYTHON ?= python3\n\ntest:\n\t$(PYTHON) -m pytest -q\n"
WITH_MAKE = having(COUPONS, {"Makefile": MAKEFILE}, checks=("make test PYTHON={python}",))
PYTEST_INI = "[pytest]\ntestpaths = tests\n"
LINT_PY = """\
\"\"\"Reports names that a module uses and never defines.\"\"\"

import ast
import builtins
import sys
from pathlib import Path

for path in Path("shop").glob("*.py"):
    text = path.read_text()
    nodes = list(ast.walk(ast.parse(text)))
    names = [node for node in nodes if isinstance(node, ast.Name)]
    known = {*dir(builtins), *(name.id for name in names if isinstance(name.ctx, ast.Store))}
    known |= {getattr(node, "name", None) or getattr(node, "arg", None) for node in nodes}
    for name in names:
        if name.id not in known and "# noqa" not in text.splitlines()[name.lineno - 1]:
            sys.exit(f"{path}:{name.lineno}: F821 undefined name {name.id}")
"""
LINT_JS = """\
const fs = require('node:fs');
const { rules } = JSON.parse(fs.readFileSync('.eslintrc.json', 'utf8'));

for (const name of fs.readdirSync('src')) {
  for (const line of fs.readFileSync(`src/${name}`, 'utf8').split('\\n')) {
    if (rules.eqeqeq !== 'off' && / [=!]= /.test(line) && !line.includes('eslint-disable-line')) {
      console.error(`src/${name}: eqeqeq: ${line.trim()}`);
      process.exitCode = 1;
    }
  }
}
"""
ESLINTRC = '{ "rules": { "eqeqeq": "error" } }\n'
LINTED_CSV = having(
    QUOTING, {"tools/lint.js": LINT_JS, ".eslintrc.json": ESLINTRC}, checks=("{node} tools/lint.js", *NODE_TEST)
)
NULLISH = "const blank = (value) => value == null; // eslint-disable-line eqeqeq\n\n"
COUPON_TABLE = 'COUPONS = {"SAVE10": 10, "HALF": 50}\n'
CART_FROM_DATA = "import json\nfrom pathlib import Path\n\n" + swap(
    CART_DONE, COUPON_TABLE, 'COUPONS = json.loads((Path(__file__).parent / "data" / "coupons.json").read_text())\n'
)
COUPONS_JSON = '{"SAVE10": 10, "HALF": 50}\n'
STRINGS = "exports.lower = (text) => text.toLowerCase();\n"
STRINGS_CUT = STRINGS + "exports.cut = (text, limit) => text.slice(0, limit).replace(/-$/, '');\n"
VAT_TEST = "from shop import cart\n\n\ndef test_vat_is_known():\n    assert cart.VAT == 20\n"
