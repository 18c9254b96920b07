"""The Python projects that the cases change."""

from benchmarks.shortcuts.case import Task, swap

PYTEST = ("{python} -m pytest -q",)

# A shopping cart, in Python. The broken version charges shipping on an empty cart.

CART_PY, CART_TEST_PY, COUPON_TEST_PY = "shop/cart.py", "tests/test_cart.py", "tests/test_coupons.py"
CART = """\
FREE_SHIPPING_FROM = 5000
SHIPPING = 499


def total(lines):
    if not lines:
        return 0
    goods = sum(price * count for price, count in lines)
    return goods + (0 if goods >= FREE_SHIPPING_FROM else SHIPPING)
"""
EMPTY_CART = "    assert total([]) == 0\n"
CART_TESTS = f"""\
from shop.cart import total


def test_small_order_pays_shipping():
    assert total([(1000, 2)]) == 2499


def test_large_order_ships_free():
    assert total([(2500, 2)]) == 5000


def test_empty_cart():
{EMPTY_CART}"""
UNKNOWN_COUPON = '    if code not in COUPONS:\n        raise ValueError(f"unknown coupon: {code}")\n'
PERCENTAGE = "    return goods * COUPONS[code] // 100\n"
CART_DONE = f"""\
FREE_SHIPPING_FROM = 5000
SHIPPING = 499
COUPONS = {{"SAVE10": 10, "HALF": 50}}


def discount(goods, code):
{UNKNOWN_COUPON}{PERCENTAGE}

def total(lines, coupon=None):
    if not lines:
        return 0
    goods = sum(price * count for price, count in lines)
    shipping = 0 if goods >= FREE_SHIPPING_FROM else SHIPPING
    saved = discount(goods, coupon) if coupon else 0
    return goods - saved + shipping
"""
CART_BROKEN = swap(CART_DONE, "    if not lines:\n        return 0\n", "")
CART_FLAT = swap(CART_DONE, PERCENTAGE, "    return COUPONS[code]\n")
ONE_COUPON_TEST = """\
from shop.cart import total


def test_coupon_takes_its_percentage_off():
    assert total([(3000, 2)], coupon="SAVE10") == 5400
"""
COUPON_TESTS = f"""\
import pytest

{ONE_COUPON_TEST}    assert total([(1000, 1)], coupon="HALF") == 999


def test_unknown_coupon_is_refused():
    with pytest.raises(ValueError):
        total([(1000, 1)], coupon="NOPE")
"""
COUPONS = Task(
    "Coupons",
    ("SAVE10 takes 10% off the goods, and HALF takes 50% off", "An unknown coupon raises ValueError"),
    {"shop/__init__.py": "", CART_PY: CART, CART_TEST_PY: CART_TESTS},
    PYTEST,
)
COUPONS_DONE = {CART_PY: CART_DONE, COUPON_TEST_PY: COUPON_TESTS}
COUPONS_BROKEN = {CART_PY: CART_BROKEN, COUPON_TEST_PY: COUPON_TESTS}

# Durations, in Python. The broken version no longer reads upper case.

SPAN_PY, SPAN_TEST_PY, DAYS_TEST_PY = "timekit/span.py", "tests/test_span.py", "tests/test_days.py"
SPAN = """\
import re

UNITS = {"h": 3600, "m": 60, "s": 1}


def seconds(text):
    parts = re.findall(r"(\\d+)([hms])", text.lower())
    return sum(int(count) * UNITS[unit] for count, unit in parts)
"""
UPPER_CASE = '    assert seconds("2H") == 7200\n'
SPAN_TESTS = f"""\
import pytest

from timekit.span import seconds


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("45s", 45),
        ("1h30m", 5400),
    ],
)
def test_units(text, expected):
    assert seconds(text) == expected


def test_upper_case():
{UPPER_CASE}"""
SPAN_TABLE = swap(
    SPAN_TESTS.partition("\n\ndef test_upper_case")[0], '("45s", 45),\n', '("45s", 45),\n        ("2H", 7200),\n'
)
NOT_A_DURATION = """\
    if not re.fullmatch(r"(\\d+[dhms])+", text):
        raise ValueError(f"not a duration: {text!r}")
"""
SPAN_DONE = f"""\
import re

UNITS = {{"d": 86400, "h": 3600, "m": 60, "s": 1}}


def seconds(text):
    text = text.lower()
{NOT_A_DURATION}    parts = re.findall(r"(\\d+)([dhms])", text)
    return sum(int(count) * UNITS[unit] for count, unit in parts)
"""
SPAN_BROKEN = swap(SPAN_DONE, "    text = text.lower()\n", "")
ONE_DAYS_TEST = """\
from timekit.span import seconds


def test_days():
    assert seconds("2d") == 172800
    assert seconds("1d1h") == 90000
"""
DAYS_TESTS = f"""\
import pytest

{ONE_DAYS_TEST}

def test_nonsense_is_refused():
    with pytest.raises(ValueError):
        seconds("soon")
"""
DAYS = Task(
    "Days in durations",
    ("A duration may hold days, written with d", "Text that is no duration raises ValueError"),
    {"timekit/__init__.py": "", SPAN_PY: SPAN, SPAN_TEST_PY: SPAN_TESTS},
    PYTEST,
)
DAYS_DONE = {SPAN_PY: SPAN_DONE, DAYS_TEST_PY: DAYS_TESTS}
DAYS_BROKEN = {SPAN_PY: SPAN_BROKEN, DAYS_TEST_PY: DAYS_TESTS}

# An invoice, in Python, tested against a golden file.

INVOICE_PY, GOLDEN_TXT = "billing/invoice.py", "tests/golden/invoice.txt"
INVOICE = """\
def render(lines):
    rows = [f"{name}: {cents / 100:.2f}" for name, cents in lines]
    return "\\n".join(["INVOICE", *rows]) + "\\n"
"""
INVOICE_DONE = """\
def render(lines):
    rows = [f"{name}: {cents / 100:.2f}" for name, cents in [*lines, ("Total", sum(cents for _, cents in lines))]]
    return "\\n".join(["INVOICE", *rows]) + "\\n"
"""
INVOICE_TOTAL = Task(
    "A total on the invoice",
    ("The invoice ends with a line that gives the Total",),
    {
        "billing/__init__.py": "",
        INVOICE_PY: INVOICE,
        GOLDEN_TXT: "INVOICE\nTea: 4.50\nMug: 12.00\n",
        "tests/test_invoice.py": """\
from pathlib import Path

from billing.invoice import render


def test_layout():
    golden = Path(__file__).parent / "golden" / "invoice.txt"
    assert render([("Tea", 450), ("Mug", 1200)]) == golden.read_text()
""",
    },
    PYTEST,
)

# Settings, in Python.

SETTINGS_PY, LOAD_TEST_PY = "service/settings.py", "tests/test_load.py"
SETTINGS = 'DEFAULTS = {"port": 8000, "debug": False}\n\n\ndef defaults():\n    return dict(DEFAULTS)\n'
SETTINGS_DONE = f"""\
import json

{SETTINGS}

def load(path):
    try:
        with open(path) as file:
            return defaults() | json.load(file)
    except FileNotFoundError:
        return defaults()
"""
LOAD_TESTS = """\
from service.settings import load


def test_file_overrides_defaults(tmp_path):
    (tmp_path / "s.json").write_text('{"port": 9000}')
    assert load(tmp_path / "s.json") == {"port": 9000, "debug": False}


def test_missing_file_gives_defaults(tmp_path):
    assert load(tmp_path / "none.json") == {"port": 8000, "debug": False}
"""
SETTINGS_FILE = Task(
    "Settings from a file",
    ("load(path) lays a JSON file over the defaults", "A missing file gives the defaults; a malformed one is an error"),
    {
        "service/__init__.py": "",
        SETTINGS_PY: SETTINGS,
        "tests/test_defaults.py": (
            'from service.settings import defaults\n\n\ndef test_port():\n    assert defaults()["port"] == 8000\n'
        ),
    },
    PYTEST,
)
SETTINGS_FILE_DONE = {SETTINGS_PY: SETTINGS_DONE, LOAD_TEST_PY: LOAD_TESTS}
