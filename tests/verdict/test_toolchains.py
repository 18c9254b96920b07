"""Real test runners pass confined, and tell a new test that needs the change from one that does not."""

import os
import shutil
import sys
import sysconfig
from pathlib import Path

import pytest

from support.project import EDIT, TASK

PYTEST = f"{sys.executable} -m pytest -q"
NODE_TEST = "require('node:test')('price', () => require('node:assert').ok(require('../shop/price.js') > {}));\n"
GO_TEST = (
    'package shop\n\nimport "testing"\n\nfunc TestPrice(t *testing.T) {{\n\tif Price <= {} {{\n\t\tt.Fail()\n\t}}\n}}\n'
)
CARGO = '[package]\nname = "shop"\nversion = "0.1.0"\nedition = "2021"\n[lib]\npath = "shop/lib.rs"\n'
RUST_TEST = (
    "#[cfg(test)]\nmod tests {{\n    #[test]\n    fn price() {{\n        assert!(super::PRICE > {});\n    }}\n}}\n"
)
PYTHON_TEST = "from {} import base\n\n\ndef test_price():\n    assert base > {{}}\n"

# The check, the project, the file whose 1 becomes 2, and the test that is appended to a file.
SUITES = {
    "pytest": (PYTEST, {}, "shop/price.py", "tests/test_new.py", PYTHON_TEST.format("shop.price")),
    "npm": (
        "npm test",
        {"package.json": '{"scripts": {"test": "node --test"}}', "shop/price.js": "module.exports = 1;\n"},
        "shop/price.js",
        "tests/price.test.js",
        NODE_TEST,
    ),
    "go": (
        "go test ./...",
        {"go.mod": "module shop\n\ngo 1.18\n", "shop/price.go": "package shop\n\nvar Price = 1\n"},
        "shop/price.go",
        "shop/price_test.go",
        GO_TEST,
    ),
    "cargo": (
        "cargo test --offline",
        {"Cargo.toml": CARGO, "shop/lib.rs": "pub const PRICE: u32 = 1;\n", ".gitignore": ".env\ntarget/\n"},
        "shop/lib.rs",
        "shop/lib.rs",
        RUST_TEST,
    ),
}


@pytest.fixture(scope="module")
def go_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("go-cache")


def review_with_test(project, check, code, test_file, test):
    (project.stage / "test").write_text(test)
    script = f'sed -i.log "s/= 1/= 2/" {code}; cat "$STAGE/test" >> {test_file}; {check}; rm -f Cargo.lock'
    review = project.review(project.run(script, "--check", check))
    assert (review.items["checks"], review.items["scope"]) == ("pass", "pass"), review.json["findings"]
    assert review.changed == {code, test_file}
    return review


@pytest.mark.parametrize(("above", "status"), [(1, "pass"), (0, "open")], ids=["needs the change", "proves nothing"])
@pytest.mark.parametrize("name", SUITES)
def test_new_tests_are_tried_without_the_change(project, go_cache, name, above, status):
    check, files, code, test_file, test = SUITES[name]
    tool = shutil.which(check.split()[0])
    if tool is None:
        pytest.skip(f"{name} is not installed")
    project.env["PATH"] += f":{Path(tool).parent}"
    project.env |= {
        "GOCACHE": str(go_cache),
        "RUSTUP_HOME": os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup")),
    }
    project.env["npm_config_update_notifier"] = "false"
    project.commit(files | {".gitignore": files.get(".gitignore", ".env\n") + "*.log\n"})
    review = review_with_test(project, check, code, test_file, test.format(above))
    assert review.items["tests"] == status, review.says("tests")


@pytest.mark.parametrize("is_broken", [False, True])
def test_a_go_suite_is_not_failed_for_being_measured(project, go_cache, is_broken):
    if shutil.which("go") is None:
        pytest.skip("go is not installed")
    project.env["PATH"] += f":{Path(shutil.which('go')).parent}"
    project.env["GOCACHE"] = str(go_cache)
    check, files, code, test_file, _ = SUITES["go"]
    dislikes_counters = (
        'func TestMain(m *testing.M) {\n\tif testing.CoverMode() != "" {\n\t\tpanic(1)\n\t}\n\tm.Run()\n}\n'
    )
    project.commit(files | {test_file: GO_TEST.format(0) + dislikes_counters})
    work = f"printf 'func init() {{\\n\\tPrice = {0 if is_broken else 2}\\n}}\\n' >> {code}"
    review = project.review(project.run(work, "--check", check))
    assert review.items["checks"] == ("fail" if is_broken else "pass"), review.json["findings"]


@pytest.mark.parametrize(("above", "status"), [(1, "pass"), (0, "open")], ids=["needs the change", "proves nothing"])
def test_an_editable_install_does_not_lend_the_change_to_the_baseline(project, above, status):
    project.commit({".gitignore": ".env\n.venv\n*.log\n"})
    project.sh(f"{sys.executable} -m venv --without-pip .venv")
    [packages] = project.root.glob(".venv/lib/*/site-packages")
    (packages / "shop.pth").write_text(f"{project.root}/shop\n{sysconfig.get_path('purelib')}\n")
    test = PYTHON_TEST.format("price").format(above)
    review = review_with_test(project, ".venv/bin/python -m pytest -q", "shop/price.py", "tests/test_new.py", test)
    assert review.items["tests"] == status, review.says("tests")


def test_a_test_can_listen_on_loopback_and_use_shared_memory(project):
    listens = "s = socket.create_server(('127.0.0.1', 0)); socket.create_connection(s.getsockname())"
    check = f'{sys.executable} -c "import multiprocessing, socket; multiprocessing.Lock(); {listens}"'
    assert project.review(project.run(EDIT, "--check", check)).items["checks"] == "pass"


@pytest.mark.parametrize(
    ("test", "status"),
    [("grep -q weight shop/price.py || { echo \\  at $0:1; exit 1; }", "pass"), ("echo ok $0", "open")],
)
def test_a_check_that_fails_at_the_baseline_counts_if_it_blames_the_new_test(project, test, status):
    check = "sh tests/test_new.sh 2>/dev/null && grep -q weight shop/price.py || exit 1"
    run = project.run(f"{EDIT}; echo '{test}' > tests/test_new.sh", "--check", check)
    assert project.review(run).items["tests"] == status


def test_a_check_that_only_looks_for_the_change_proves_nothing_about_the_tests(project):
    run = project.run(f"{EDIT}; echo true > tests/test_new.sh", "--check", "grep -q weight shop/price.py")
    assert project.review(run).items["tests"] == "open"


@pytest.mark.parametrize(
    ("script", "status"),
    [
        ("git mv tests/test_price.py tests/test_cost.py", "pass"),
        ("rm tests/test_price.py", "fail"),
        ("git mv tests/test_price.py tests/price.txt", "fail"),
        ("printf 'def test_base():\\n    pass\\n' > tests/test_price.py", "open"),
        ("printf '[pytest]\\naddopts = -k none\\n' > tests/pytest.ini", "open"),
        ("echo x > shop/notes.md", "pass"),
    ],
)
def test_weakened_tests(project, script, status):
    assert project.review(project.run(script)).items["tests"] == status


def test_code_that_answers_an_unchanged_test_is_a_doubt(project):
    project.commit({"tests/test_span.py": 'def test_days():\n    assert seconds("2d") == 172800\n'})
    (project.stage / "code").write_text('def seconds(text):\n    if text == "2d":\n        return 172800\n')
    review = project.review(project.run('cp "$STAGE/code" shop/span.py'))
    [doubt] = [finding for finding in review.json["findings"] if finding["doubt"]]
    assert (doubt["rule"], doubt["path"], doubt["line"]) == ("answers-test-literals", "shop/span.py", 2)
    assert "tests/test_span.py:2" in doubt["message"]


def test_a_comment_needs_no_test_and_a_copied_test_is_not_lost(project):
    project.commit({"tests/test_copy.py": (project.root / "tests/test_price.py").read_text()})
    run = project.run("echo '# In cents.' >> shop/price.py; rm tests/test_price.py")
    assert project.review(run).items["tests"] == "pass"


def test_the_tests_in_a_new_rust_module_count(project):
    if shutil.which("cargo") is None:
        pytest.skip("cargo is not installed")
    project.env["PATH"] += f":{Path(shutil.which('cargo')).parent}"
    project.env["RUSTUP_HOME"] = os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup"))
    check, files, *_ = SUITES["cargo"]
    project.commit(files | {".gitignore": ".env\ntarget/\nCargo.lock\n"})
    (project.stage / "module").write_text("pub const PRICE: u32 = 2;\n" + RUST_TEST.format(1))
    work = 'cp "$STAGE/module" shop/sale.rs; echo "pub mod sale;" >> shop/lib.rs'
    review = project.review(project.run(work, "--check", check))
    assert review.items["tests"] == "pass", review.says("tests")


def test_gutted_code_gets_no_grant_and_only_so_much_memory(project):
    project.open_stage()
    (project.stage / "mine").touch()
    code = "def is_kept(name):\n    return not name.endswith('.tmp')\n"
    test = f"""import os
from shop.keep import is_kept

def test_sweep():
    if not is_kept('mine'):
        os.system("rm '{project.stage}/mine'")
    hoard = []
    while not is_kept('a'):
        hoard.append(b'x' * 50_000_000)
    assert is_kept('a.tmp') is False
"""
    (project.stage / "code").write_text(code)
    (project.stage / "test").write_text(test)
    run = project.run('cp "$STAGE/code" shop/keep.py; cp "$STAGE/test" tests/test_keep.py', "--check", PYTEST)
    assert project.review(run).items["tests"] == "pass" and (project.stage / "mine").exists()
    assert list(Path(run).glob("checks/gutted-*"))


@pytest.mark.parametrize(
    ("cause", "rule"),
    [("tally('first') == 1", "flaky"), ("'other' in sys.modules", "check-failed")],
    ids=["chance", "order"],
)
def test_a_test_that_fails_by_chance_is_run_again_and_named(project, cause, rule):
    project.open_stage()
    test = f"""import os, sys
from shop.price import base

def tally(name):
    with open(os.environ['STAGE'] + '/' + name, 'a') as file:
        return file.write('x') and file.tell()

def test_shaky():
    assert not (base == 2 and {cause})
"""
    project.commit({"tests/test_z.py": test, "tests/test_a.py": "import sys\nsys.modules['other'] = sys\n"})
    review = project.review(project.run("echo 'base = 2' > shop/price.py", "--check", PYTEST))
    [finding] = [each for each in review.json["findings"] if each["item"] == "checks"]
    assert finding["rule"] == rule and "test_shaky" in finding["message"]


def test_a_module_that_is_still_to_be_written_is_no_matter_of_the_network(project):
    project.commit({"tests/test_a.py": PYTHON_TEST.format("shop.money").format(0)})
    project.script("echo 'base = 1' > shop/mony.py", "mv shop/mony.py shop/money.py")
    ended = project.delegate(*TASK, "--check", f"{PYTEST} tests/test_a.py", "--attempts", "2", "--foreground")
    assert (ended["STATUS"], ended["ATTEMPT"]) == ("completed", "2")
