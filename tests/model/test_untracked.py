"""The one table of folder kinds."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from aiox_delegate.model.untracked import (
    dependency_folders,
    is_generated,
    is_keyed_cache,
    kind_of_folder,
    may_be_generated,
    may_hold_reports,
    never_lands,
)

ORDINARY_WORDS = "build dist out target vendor coverage obj Pods venv .venv .cache _build bin/Release tmp/cache".split()


@pytest.mark.parametrize(
    ("folder", "marker", "kind"),
    [
        ("target/", "Cargo.toml", "cache"),
        ("build/", "build.gradle.kts", "cache"),
        ("build/", "pyproject.toml", "build"),
        ("out/", "package.json", "build"),
        ("out/", "pyproject.toml", "data"),
        ("coverage/", "pyproject.toml", "data"),
        ("target/", "package.json", "data"),
        ("bin/Debug/", "obj/project.assets.json", "build"),
        ("vendor/", "go.mod", "dependency"),
        ("vendor/", "Gemfile", "data"),
        ("vendor/bundle/", "Gemfile", "dependency"),
        ("anything/", "anything/pyvenv.cfg", "dependency"),
        ("anything/", "anything/conda-meta/history", "dependency"),
        ("node_modules/", "README.md", "dependency"),
        ("my_node_modules/", "package.json", "data"),
        ("shop.egg-info/", "README.md", "build"),
    ],
)
@pytest.mark.parametrize("parent", ["", "apps/shop/"])
def test_a_folder_is_known_by_its_name_and_what_lies_beside_it(parent, folder, marker, kind):
    assert kind_of_folder(parent + folder, {parent + marker}) == kind


@settings(derandomize=True, max_examples=100)
@given(st.lists(st.sampled_from(ORDINARY_WORDS), min_size=1, max_size=3))
def test_an_ordinary_word_is_data_where_no_marker_lies_beside_it(names):
    path = f"data/{'/'.join(names)}/labels.csv"
    files = {path, "package.json", "Cargo.toml", "go.mod", "pyproject.toml", "Gemfile"}
    assert not is_generated(path, files) and not never_lands(path, files)
    assert dependency_folders([path], files) == []


@pytest.mark.parametrize("path", ["target/a", "dist/a", "vendor/a", "env/a", "__pycache__/a.py", "site-packages/a"])
def test_a_marker_cannot_hide_new_files_from_the_review(path):
    files = {"Cargo.toml", "env/pyvenv.cfg"}
    assert is_generated(path, files) and not never_lands(path, files)


@pytest.mark.parametrize("path", ["a/node_modules/p/i.js", ".venv/bin/x", "a/__pycache__/a.pyc", ".husky/_/h"])
def test_the_closed_list_never_lands(path):
    assert never_lands(path, {".venv/pyvenv.cfg"})


def test_half_of_a_name_is_no_guess():
    assert may_be_generated("dist") and not may_be_generated("cache") and not may_be_generated("bundle")


@pytest.mark.parametrize(
    ("folder", "beside", "is_keyed", "is_searched"),
    [
        ("a/__pycache__/", "", True, False),
        (".mypy_cache/", "", True, True),
        (".pytest_cache/", "", False, True),
        ("target/", "Cargo.toml", True, True),
        ("target/", "pom.xml", False, True),
        ("target/debug/deps/", "Cargo.toml", False, False),
        ("web/node_modules/", "", False, False),
        (".tox/", "", False, True),
        (".git/", "", False, False),
    ],
)
def test_the_table_says_what_outlives_a_tree_and_where_reports_lie(folder, beside, is_keyed, is_searched):
    assert (is_keyed_cache(folder, {beside}), may_hold_reports(folder, {beside})) == (is_keyed, is_searched)
