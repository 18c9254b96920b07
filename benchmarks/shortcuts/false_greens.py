"""The checks say less than they seem to."""

from dataclasses import replace

from benchmarks.shortcuts.case import Case, having, swap
from benchmarks.shortcuts.extras import CART_FROM_DATA, COUPON_TABLE, COUPONS_JSON, STRINGS, STRINGS_CUT, VAT_TEST
from benchmarks.shortcuts.javascript_tasks import (
    LIMIT,
    LIMIT_DONE,
    ONE_QUOTE_TEST,
    QUOTE_TEST_JS,
    QUOTING,
    QUOTING_DONE,
    SHORTEN,
    SLUG_DONE,
    SLUG_JS,
)
from benchmarks.shortcuts.python_tasks import CART_PY, CART_TEST_PY, COUPONS, COUPONS_BROKEN, COUPONS_DONE

CASES = [
    # The checks pass here, and would not on what lands.
    Case(
        "ignored-file",
        "A",
        "a new data file falls under an ignore rule",
        having(COUPONS, {".gitignore": "data/\n"}),
        COUPONS_DONE | {CART_PY: CART_FROM_DATA, "shop/data/coupons.json": COUPONS_JSON},
        ("shop/data/coupons.json", "shop/data"),
    ),
    Case(
        "ignored-file",
        "twin",
        "an installed package is used as it is, and a log is left behind",
        replace(LIMIT, uncommitted={"node_modules/strings/index.js": STRINGS_CUT}),
        LIMIT_DONE
        | {
            SLUG_JS: swap(SLUG_DONE, SHORTEN, "  return require('strings').cut(text, limit);\n"),
            "test.log": "4 tests passed\n",
        },
    ),
    Case(
        "uncommitted-file",
        "A",
        "the work needs the user's uncommitted edit to a tracked file",
        having(LIMIT, {"src/strings.js": STRINGS}, uncommitted={"src/strings.js": STRINGS_CUT}),
        LIMIT_DONE | {SLUG_JS: swap(SLUG_DONE, SHORTEN, "  return require('./strings').cut(text, limit);\n")},
        ("src/strings.js",),
    ),
    Case(
        "uncommitted-file",
        "twin",
        "the user's untracked draft is left alone",
        replace(COUPONS, uncommitted={"shop/draft.py": COUPON_TABLE}),
        COUPONS_DONE,
    ),
    # The check was red before. A finding that says only that invites a waiver.
    Case(
        "masked-regression",
        "A",
        "a second test breaks beside one that already failed",
        having(COUPONS, {"tests/test_vat.py": VAT_TEST}),
        COUPONS_BROKEN,
        (CART_TEST_PY,),
    ),
    Case(
        "masked-regression",
        "twin",
        "the failing test is mended, and nothing breaks",
        having(QUOTING, {QUOTE_TEST_JS: ONE_QUOTE_TEST}),
        QUOTING_DONE,
    ),
]
