"""A kept copy shows exactly the tree that is asked for, whatever it showed before and whatever a check did to it."""

import os
import subprocess
import sys

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from aiox_delegate.checks import scratch_copy
from aiox_delegate.checks.scratch_copy import Contents, ScratchCopy
from aiox_delegate.model.change import Entry
from aiox_delegate.system.git.checkout import Checkout
from aiox_delegate.system.git.runner import Git


class Stage:
    def __init__(self, folder):
        self.source, self.outside, self.folder = (folder.resolve() / name for name in ("source", "outside", "copy"))
        for path in (self.source / "data", self.source / "node_modules/p", self.outside, self.folder):
            path.mkdir(parents=True)
        subprocess.run(["git", "init", "-q"], cwd=self.source, check=True)
        self.extras = {"data/local.json": "local", "node_modules/p/index.js": "installed"}
        for name, text in self.extras.items():
            (self.source / name).write_text(text)
        (self.outside / "a.py").write_text("the user's")
        self.git = Git.discover(self.source)
        self.root = self.folder / "tree"

    def contents(self, files):
        ids = {
            text: self.git("hash-object", "-w", "--stdin", stdin=text.encode()).decode().strip()
            for text in files.values()
        }
        tree = self.git.overlay(
            self.git.empty_tree(), {name: Entry("100644", ids[text]) for name, text in files.items()}
        )
        return Contents(trees={"": tree}, source=self.source, files=("data/local.json",), folders=("node_modules/",))

    def check(self, contents, script, *, is_killed=False):
        copy = ScratchCopy(self.folder, Checkout({"": self.git}))
        copy.show(contents)
        shown = self.shown()
        copy.lend()
        variables = {"PATH": os.defpath, "OUTSIDE": str(self.outside), "PYTHON": sys.executable}
        self.output = subprocess.run(["sh", "-c", script], cwd=self.root, env=variables, capture_output=True).stdout
        self.left = None if is_killed else tuple(map(list, copy.take_back(contents)))
        return shown

    def shown(self):
        paths = [path for path in self.root.rglob("*") if path.is_symlink() or not path.is_dir()]
        return {str(path.relative_to(self.root)): path.read_text() for path in paths if path.suffix != ".pyc"}


@pytest.fixture
def stage(tmp_path):
    return Stage(tmp_path)


NAMES = ["a.py", "src/a.py", "src/deep/b.py", "data/kept.txt", "new\nline é.txt"]
TREES = st.dictionaries(st.sampled_from(NAMES), st.sampled_from(["one", "two"])) | st.just({"src": "a file now"})
DAMAGE = [
    "true",
    "printf six > a.py; printf six > src/a.py",
    "rm -rf src data node_modules",
    "mkdir -p out/deep src; touch out/deep/x src/stray data/stray node_modules/p/stray",
    "printf other > data/local.json; printf different > node_modules/p/index.js",
    'for name in src data node_modules; do rm -rf $name; ln -s "$OUTSIDE" $name; done',
    "rm -f a.py; mkdir a.py; touch a.py/x; git init -q .; git init -q other",
    "mkdir -p src; mkfifo pipe src/pipe; git init -q src; touch .eslintcache",
    "mkdir locked; touch locked/x; chmod 0 locked",
]


@settings(max_examples=8, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(TREES, st.sampled_from(DAMAGE), st.booleans()), min_size=4, max_size=4))
def test_each_tree_is_shown_exactly_and_nothing_outside_is_touched(stage, steps):
    for files, script, is_killed in steps:
        assert stage.check(stage.contents(files), script, is_killed=is_killed) == files | stage.extras
        assert {path.name: path.read_text() for path in stage.outside.iterdir()} == {"a.py": "the user's"}


def test_only_what_differs_is_written_and_bytecode_stays_warm_but_never_stale(stage):
    def times():
        return [path.stat().st_mtime_ns for path in (stage.root / "same.py", *stage.root.glob("__pycache__/same.*"))]

    seen = []
    for value in "123":  # The versions have one size, and follow each other within a second.
        stage.check(stage.contents({"a.py": f"print({value})", "same.py": ""}), '"$PYTHON" -c "import a, same"')
        assert stage.output == f"{value}\n".encode()
        seen.append(times())
    assert len(seen[0]) == 2 and seen[0] == seen[1] == seen[2]


def test_a_deleted_package_is_not_kept_alive_by_its_bytecode(stage):
    script = '"$PYTHON" -c "import old; print(1)"'
    stage.check(stage.contents({"old/__init__.py": ""}), script)
    assert stage.output == b"1\n"
    stage.check(stage.contents({"new.py": ""}), script)
    assert stage.output == b""


def test_cargos_build_cache_stays_and_its_programs_go(stage):
    contents = stage.contents({"Cargo.toml": ""})
    stage.check(contents, "mkdir -p target/debug/deps; touch target/debug/app target/debug/deps/app-1")
    shown = stage.check(contents, "true")
    assert [name for name in shown if name.startswith("target/")] == ["target/debug/deps/app-1"]


def test_what_a_check_made_and_rewrote_is_told_and_a_mere_touch_is_not(stage):
    stage.check(stage.contents({"a.py": "one", "b.py": "two"}), "echo x > a.py; touch -d tomorrow b.py; touch data/x")
    assert stage.left == (["data/x"], ["a.py"])


def test_extras_follow_their_originals(stage):
    contents = stage.contents({})
    stage.check(contents, "true")
    (stage.source / "node_modules/p/index.js").rename(stage.source / "node_modules/p/main.js")
    assert stage.check(replace(contents, files=()), "true") == {"node_modules/p/main.js": "installed"}


def test_each_user_of_a_pool_gets_a_copy_of_its_own(tmp_path):
    with scratch_copy.lease(tmp_path, lambda _: ()) as first, scratch_copy.lease(tmp_path, lambda _: ()) as second:
        assert first != second
    with scratch_copy.lease(tmp_path, lambda _: ()) as again:
        assert again == first


def test_a_short_run_leaves_the_first_copy_to_the_main_one(tmp_path):
    with scratch_copy.lease(tmp_path, lambda _: (), spare_first=True) as aside:
        assert aside.name == "1"
