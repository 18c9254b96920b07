"""Reports that a check writes are read as they are really written, and a broken one gives no evidence."""

import os
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from aiox_delegate.checks.probe import SuiteProbe
from aiox_delegate.model.review import Place
from support.runners import write

SUREFIRE = """<?xml version="1.0" encoding="UTF-8"?>
<testsuite name="shop.CartTest">
  <testcase name="empty" classname="shop.CartTest"/>
  <testcase name="heavy" classname="shop.CartTest$Parcels"><failure message="expected 5">trace</failure></testcase>
  <testcase name="später" classname="shop.CartTest"><skipped/></testcase>
  <testcase name="crash" classname="elsewhere.Gone"><error>no class</error></testcase>
</testsuite>
"""
CART_TEST = "src/test/java/shop/CartTest.java"
RAN, MISSED, UNLISTED = (Place("pkg/lib/cart.rb", line, 2, line) for line in (2, 4, 6))
LCOV = "TN:\nSF:{}\nDA:2,3,checksum\nDA:4,0\nend_of_record\n"
COBERTURA = """<coverage><sources><source>{}</source></sources><packages><package><classes>
<class filename="lib/cart.rb"><lines><line number="2" hits="1"/><line number="4" hits="0"/></lines></class>
</classes></package></packages></coverage>"""
SAVED = {
    "plain": str.encode,
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "with a byte-order mark": lambda text: text.encode("utf-8-sig"),
    "after a blank line": lambda text: b"\n" + text.encode(),
}


def report_after(folder, written, outputs=None, age=0):
    """The report of a run that wrote these files into the tree, and these into the probe's folder."""
    root, probe = folder / "tree", SuiteProbe(statements=(RAN, MISSED, UNLISTED))
    write(root, {CART_TEST: "class CartTest {}", RAN.path: "code"})
    probe.prepare(folder, root, {}, root)
    write(root, written)
    write(folder / "node_modules/aiox_probe/out", outputs or {})
    began = (folder / "node_modules/aiox_probe/plan.json").stat().st_mtime
    for name in written:
        os.utime(root / name, (began + 1 - age, began + 1 - age))
    return probe.read(folder, root, root, "")


@pytest.mark.parametrize("saved", SAVED)
def test_junit(tmp_path, saved):
    cases = report_after(tmp_path, {"target/surefire-reports/TEST-Cart.xml": SAVED[saved](SUREFIRE)}).cases
    assert [(case.id, case.status, case.message) for case in cases] == [
        (f"{CART_TEST}::empty", "passed", ""),
        (f"{CART_TEST}::Parcels::heavy", "failed", "expected 5"),
        (f"{CART_TEST}::später", "skipped", ""),
        ("elsewhere.Gone::crash", "failed", "no class"),
    ]


def test_junit_cases_may_stand_at_any_depth(tmp_path):
    nested = '<testsuites><testcase name="a"/><testsuite name="g"><testsuite name="h"><testcase name="b"/>'
    cases = report_after(tmp_path, {"JUnit.XML": nested + "</testsuite></testsuite></testsuites>"}).cases
    assert [case.id for case in cases] == ["a", "h::b"]


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize(
    ("name", "text", "where"),
    [
        ("coverage/lcov.info", LCOV, "{root}/pkg/lib/cart.rb"),
        ("pkg/coverage/lcov.info", LCOV, "./lib/cart.rb"),
        ("coverage.xml", COBERTURA, "{root}/pkg"),
        ("build/cobertura.xml", COBERTURA, "/another/machine"),
    ],
)
def test_coverage_files(tmp_path, saved, name, text, where):
    report = report_after(tmp_path, {name: SAVED[saved](text.format(where.format(root=tmp_path / "tree")))})
    assert (report.ran, report.missed) == ((RAN,), (MISSED,))


def test_a_report_from_before_the_run_is_not_believed(tmp_path):
    report = report_after(tmp_path, {"junit.xml": SUREFIRE, "lcov.info": LCOV.format(RAN.path)}, age=60)
    assert (report.cases, report.ran, report.missed) == ((), (), ())


def test_a_report_on_another_file_of_the_same_name_is_not_believed(tmp_path):
    report = report_after(tmp_path, {"lib/cart.rb": "code", "lcov.info": LCOV.format("lib/cart.rb")})
    assert (report.ran, report.missed) == ((), ())


PIECES = [*SUREFIRE.splitlines(), *LCOV.splitlines(), *COBERTURA.splitlines(), "--- PASS: T (", "test a ... ok"]
PIECES += ['["a", "b", "passed"', '{"testResults": [', '{"name": 1}', "]}", "\0", "ran", "DA:²,٣", "x" * 300]
OUTPUTS = "cases-1.jsonl jest-1.json go-1.log go-1.profile cargo-1.log pytest.xml statements.txt".split()


@given(st.lists(st.sampled_from(PIECES).map(str.encode) | st.binary(max_size=8), max_size=8).map(b"\n".join))
def test_broken_output_crashes_no_reader(tmp_path_factory, content):
    folder = Path(tmp_path_factory.mktemp("broken"))
    report = report_after(folder, dict.fromkeys(("a.xml", "lcov.info"), content), dict.fromkeys(OUTPUTS, content))
    assert not report.ran and not report.missed
