"""Telling a package manager's writes, and a build's, from work done by hand."""

from pathlib import Path

import pytest

from aiox_delegate.tree import file_stats, ignored_changes

SITE = ".venv/lib/python3.12/site-packages"
BEFORE = [
    "package.json",
    "node_modules/.package-lock.json",
    "node_modules/p/package.json",
    "node_modules/p/index.js",
    ".venv/pyvenv.cfg",
    f"{SITE}/six.py",
    "local.py",
    "php/composer.json",
    "php/vendor/a/b.php",
    "data/vendor/prices.csv",
]
NPM_INSTALL = ["node_modules/.package-lock.json", "node_modules/q/package.json", "node_modules/q/index.js"]
PIP_INSTALL = [f"{SITE}/toml.py", f"{SITE}/toml-1.dist-info/RECORD", f"{SITE}/toml-1.dist-info/REQUESTED"]


def write(root, names, text):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (["node_modules/p/index.js"], {"edited_packages": ("node_modules/p/index.js",)}),
        (["node_modules/p/package.json"], {"edited_packages": ("node_modules/p/package.json",)}),
        (["node_modules/@a/made/index.js"], {"edited_packages": ("node_modules/@a/made/index.js",)}),
        ([f"{SITE}/six.py"], {"edited_packages": (f"{SITE}/six.py",)}),
        ([*PIP_INSTALL, f"{SITE}/x.pth"], {"edited_packages": (f"{SITE}/x.pth",), "new_packages": ("toml",)}),
        (NPM_INSTALL, {"new_packages": ("q",)}),
        (BEFORE[1:4], {}),
        (["node_modules/.package-lock.json", "node_modules/@a/workspace-link"], {}),
        (["node_modules/.cache/x.js", "node_modules/.prisma/client/index.js", f"{SITE}/__pycache__/six.pyc"], {}),
        (["dist/index.js", "build/lib/shop.py", "run.log", ".pytest_cache/v"], {}),
        (["src/build/steps.py", "lib/new.py"], {"added": ("lib/new.py", "src/build/steps.py")}),
        (["php/vendor/a/b.php"], {"edited_packages": ("php/vendor/a/b.php",)}),
        (["php/vendor/a/b.php", "php/vendor/autoload.php"], {}),
        (["data/vendor/prices.csv"], {"edited": ("data/vendor/prices.csv",)}),
        (["local.py"], {"edited": ("local.py",)}),
    ],
)
def test_what_was_written_by_hand(tmp_path, written, expected):
    write(tmp_path, BEFORE, "old")
    before = file_stats.scan(tmp_path, Path("/none"), None)
    write(tmp_path, written, "toml.py,sha256=x,1\n")
    now = file_stats.scan(tmp_path, Path("/none"), None)
    found = ignored_changes.summarise(tmp_path, written, written, before, now)
    fields = ("added", "edited", "edited_packages", "new_packages")
    assert {name: getattr(found, name) for name in fields if getattr(found, name)} == expected
