"""A manifest that disagrees with its lock file, or with what is installed."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from packaging.specifiers import SpecifierSet

from aiox_delegate.project import lock_files
from aiox_delegate.project.dependencies import admits
from support.project import STORY, TASK

NODE = '{"name": "shop", "dependencies": {"pebble": "^1.0.0"}}'
PYTHON = '[project]\nname = "Shop"\ndependencies = ["Pebble[fast] >= 1.0.0, <2"]\n'
NPM_LOCK = '{"lockfileVersion": 3, "packages": {"": {}, "node_modules/pebble": {"version": "1.0.0"}}}'
PNPM_LOCK = "importers:\n  .:\n    dependencies:\n      pebble:\n        specifier: ^1.0.0\n\npackages:\n  a: {}\n"
UV_LOCK = """[[package]]\nname = "shop"\n[package.metadata]
requires-dist = [{ name = "pebble", specifier = ">=1.0,<2" }]\n"""
# The hash is the one that Poetry writes for this manifest.
POETRY = '[tool.poetry.dependencies]\npython = "^3.10"\npebble = "^1.0.0"\n'
POETRY_LOCK = '[metadata]\ncontent-hash = "82e08f414f516af30b58d66011335529f079aa40eb22be1a721e3a446e4def2d"\n'
CARGO_LOCK = """[[package]]\nname = "shop"\nversion = "0.1.0"\ndependencies = ["pebble"]
[[package]]\nname = "pebble"\nversion = "1.4.0"\nsource = "registry"\n"""
PROJECTS = {
    "npm": {"package.json": NODE, "package-lock.json": NPM_LOCK},
    "npm 6": {"package.json": NODE, "package-lock.json": '{"dependencies": {"pebble": {"version": "1.0.0"}}}'},
    "pnpm": {"package.json": NODE, "pnpm-lock.yaml": PNPM_LOCK},
    "pnpm 7": {"package.json": NODE, "pnpm-lock.yaml": "specifiers:\n  pebble: ^1.0.0\n"},
    "yarn 1": {
        "package.json": NODE,
        "yarn.lock": '# yarn lockfile v1\n\n"pebble@1", pebble@^1.0.0:\n  version "1.0.0"\n',
    },
    "yarn": {
        "package.json": NODE,
        "yarn.lock": '__metadata:\n  version: 8\n\n"shop@workspace:.":\n  resolution: "shop@workspace:."\n'
        '  dependencies:\n    pebble: "npm:^1.0.0"\n',
    },
    "bun": {"package.json": NODE, "bun.lock": '{"workspaces": {"": {"dependencies": {"pebble": "^1.0.0",},},},}'},
    "uv": {"pyproject.toml": PYTHON, "uv.lock": UV_LOCK},
    "poetry": {"pyproject.toml": POETRY, "poetry.lock": POETRY_LOCK},
    "cargo": {"Cargo.toml": '[package]\nname = "shop"\n[dependencies]\npebble = "1.0.0"\n', "Cargo.lock": CARGO_LOCK},
    "go": {"go.mod": "module shop\nrequire (\n\tpebble v1.0.0\n)\n", "go.sum": "pebble v1.0.0/go.mod h1:x=\n"},
}
every_tool = pytest.mark.parametrize("tool", PROJECTS)


def changed(before, change):
    trees = ({path: text.encode() for path, text in files.items()} for files in (before, before | change))
    return lock_files.changed_packages(*map(lock_files.Tree, trees))


def unlocked(before, change):
    return " ".join(line for pair in changed(before, change) for line in lock_files.newly_unlocked(*pair))


def edited(tool, old, new):
    name, text = next(iter(PROJECTS[tool].items()))
    return {name: text.replace(old, new)}


@every_tool
@pytest.mark.parametrize("save", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")], ids=["plain", "windows"])
def test_what_was_never_locked_is_named(tool, save):
    files = {name: save(text) for name, text in PROJECTS[tool].items()}
    assert unlocked({}, files) == ""
    assert "pebble" in unlocked(files, edited(tool, "1.0.0", "3.0.0"))
    assert "gravel" in unlocked(files, edited(tool, "Pebble" if tool == "uv" else "pebble", "gravel"))


@every_tool
def test_an_old_disagreement_is_not_the_changes(tool):
    stale = PROJECTS[tool] | edited(tool, "1.0.0", "3.0.0")
    assert unlocked(stale, {name: text + "\n" for name, text in stale.items()}) == ""
    assert unlocked(stale, PROJECTS[tool]) == ""


@every_tool
@given(text=st.text('[]{}":= \nab1', max_size=20) | st.sampled_from(["[]", "1", "package = 1", "importers: 1"]))
def test_a_file_that_cannot_be_read_raises_nothing(tool, text):
    for name in PROJECTS[tool]:
        assert "Error" not in unlocked(PROJECTS[tool], {name: text})


@pytest.mark.parametrize(("tool", "objects"), [("npm", False), ("yarn 1", False), ("pnpm", True), ("yarn", True)])
def test_a_removal_or_a_wider_range_counts_where_the_tool_objects(tool, objects):
    assert ("pebble" in unlocked(PROJECTS[tool], {"package.json": "{}"})) == objects
    assert bool(unlocked(PROJECTS[tool], edited(tool, "^1.0.0", "1"))) == objects


def test_only_a_workspaces_members_answer_to_its_lock_file():
    files = PROJECTS["pnpm"] | {"pnpm-workspace.yaml": "packages: ['apps/*', '!apps/demo']\n"}
    assert "pebble" in unlocked(files, {"apps/web/package.json": NODE})
    assert unlocked(files, {"apps/demo/package.json": NODE, "examples/a/package.json": NODE}) == ""


def test_a_range_that_the_workspace_gives_is_followed():
    lock = "catalogs:\n  default:\n    pebble:\n      specifier: ^1.0.0\n" + PNPM_LOCK.replace("^1.0.0", "'catalog:'")
    catalog = "catalog:\n  pebble: ^1.0.0\n"
    files = {"package.json": NODE.replace("^1.0.0", "catalog:"), "pnpm-lock.yaml": lock, "pnpm-workspace.yaml": catalog}
    assert unlocked({}, files) == ""
    assert unlocked(files, {"pnpm-workspace.yaml": catalog.replace("1.", "2.")}) == "pebble ^2.0.0"
    root = '[workspace]\nmembers = ["shop"]\n[workspace.dependencies]\npebble = "1"\n'
    member = '[package]\nname = "shop"\n[dependencies]\npebble.workspace = true\n'
    files = {"Cargo.toml": root, "shop/Cargo.toml": member, "Cargo.lock": CARGO_LOCK}
    assert unlocked({}, files) == ""
    assert unlocked(files, {"Cargo.toml": root.replace('"1"', '"2"')}) == "pebble ^2"


def test_peers_overrides_and_replaced_modules_need_no_entry():
    more = {"peerDependencies": {"sand": "1"}, "dependencies": {"pebble": "^2"}, "overrides": {"pebble": "1.0.0"}}
    assert unlocked(PROJECTS["npm"], {"package.json": json.dumps(more)}) == ""
    module = PROJECTS["go"]["go.mod"] + "require sand v0.0.0\nreplace sand => ./sand\n"
    assert unlocked(PROJECTS["go"], {"go.mod": module}) == ""


@pytest.mark.parametrize(
    ("versions", "admitted", "refused"),
    [
        ("^1.2.3", "1.2.3 1.9.0", "1.2.2 2.0.0"),
        ("^0.2.3", "0.2.9", "0.3.0"),
        ("~1.2.3 || 3.x", "1.2.9 3.4.0", "1.3.0 4.0.0"),
        (">= 1.2 <2", "1.2.0 1.99.0", "1.1.9 2.0.0"),
        ("1.2.3 - 2.3", "2.3.9", "1.2.2 2.4.0"),
        ("~=1.4,!=1.5.*", "1.4 1.6.1", "1.5.2 2.0"),
        (">=5.2a1", "5.2rc1 5.2", "5.1"),
        ("latest", "1.0.0", ""),
        ("workspace:^2", "1.0.0", ""),
        ("github:a/b#1.2", "9.0.0", ""),
    ],
)
def test_ranges(versions, admitted, refused):
    assert [each for each in (admitted + " " + refused).split() if admits(versions, each)] == admitted.split()


RELEASES = st.lists(st.integers(0, 2).map(str), min_size=2, max_size=4).map(".".join)
VERSIONS = st.builds(str.__add__, RELEASES, st.sampled_from(["", "", "rc1", ".post1", ".dev0"]))


@given(st.sampled_from(["==", "!=", "<", "<=", ">", ">=", "~="]), VERSIONS, VERSIONS)
def test_no_version_that_python_admits_is_refused(operator, bound, version):
    assert admits(operator + bound, version) or not SpecifierSet(operator + bound).contains(version, prereleases=True)


def test_a_python_environment_is_held_to_the_groups_that_it_has(tmp_path):
    (tmp_path / ".venv/lib/python3.12/site-packages/pebble-1.0.0.dist-info").mkdir(parents=True)
    (tmp_path / ".venv/pyvenv.cfg").write_text("")
    before = PYTHON + '[dependency-groups]\ndocs = ["sphinx"]\n'

    def lacking(old, new):
        pairs = changed({"pyproject.toml": before}, {"pyproject.toml": before.replace(old, new)})
        return [line for pair in pairs for line in lock_files.not_installed(*pair, tmp_path, tmp_path)]

    assert lacking(">= 1.0.0, <2", ">=3") == ["pebble >=3 (1.0.0 is installed)"]
    assert lacking('<2"', '<2", "gravel"') == ["gravel"]
    assert lacking('<2"', """<2", "colorama; os_name == 'nt'\"""") == []
    assert lacking('"sphinx"', '"sphinx", "furo"') == []


RAISE = "sed -i s/1.0.0/3.0.0/ package.json"
LOCK = "sed -i s/1.0.0/3.0.0/ package-lock.json"
INSTALL = """rm node_modules/pebble/package.json; echo '{"version": "3.0.0"}' > node_modules/pebble/package.json"""


def upgraded(project, *steps, options=()):
    project.commit(PROJECTS["npm"] | {"node_modules/pebble/package.json": '{"version": "1.0.0"}'})
    return project.run("; ".join(steps), "--allow", "package*.json", "--check", "true", *options)


def doubts(review):
    return {each["id"]: each["rule"] for each in review.json["findings"] if each["doubt"]}


@pytest.mark.parametrize(
    ("steps", "rules"),
    [
        ([RAISE], ["lock-disagrees", "not-installed"]),
        ([RAISE, LOCK], ["not-installed"]),
        ([RAISE, LOCK, INSTALL], []),
    ],
)
def test_an_upgrade_is_a_doubt_until_it_is_locked_and_installed(project, steps, rules):
    review = project.review(upgraded(project, *steps))
    assert list(doubts(review).values()) == rules
    assert review.items["checks"] == ("open" if rules else "pass")


@pytest.mark.parametrize(
    ("steps", "options", "decision", "says_so"),
    [
        ([RAISE, LOCK, INSTALL], [], "--accept", False),
        ([RAISE, LOCK], [], "--accept", True),
        ([RAISE, LOCK, INSTALL], ["--worktree"], "--accept", True),
        (["echo >> package.json"], ["--worktree"], "--accept", False),
        ([RAISE, LOCK, INSTALL], [], "--reject", True),
        ([RAISE, LOCK], [], "--reject", False),
        ([RAISE, LOCK, INSTALL], ["--worktree"], "--reject", False),
    ],
)
def test_a_decision_says_when_to_install_again(project, steps, options, decision, says_so):
    run = upgraded(project, *steps, options=options)
    attest = ["--attest", ",".join(["all", *doubts(project.review(run))])] if decision == "--accept" else []
    decided = project.review(run, decision, *attest).json
    assert decided["decision"]
    assert ("`npm install`" in " ".join(decided["notes"])) == says_so


def test_a_confined_executor_has_a_cache_that_goes_when_it_ends(project):
    script = 'mkdir "$npm_config_cache" && echo "$npm_config_cache" > shop/cache.txt'
    project.configure(f"providers:\n  mine:\n    command: {json.dumps(['sh', '-c', script])}\n")
    assert project.delegate("mine", *TASK, "--foreground")["STATUS"] == "completed"
    cache = Path(project.read("shop/cache.txt").strip())
    assert cache.is_absolute() and not cache.is_relative_to(project.home) and not cache.parent.exists()


def test_a_branch_is_held_to_its_lock_file_too(project):
    project.commit(PROJECTS["npm"])
    project.sh(f"git switch -qc work; {RAISE}; git commit -qam raise")
    review = project.call("aiox-review", "--base", "main", "--allow", "package.json", "--check", "true", "--json")
    assert "lock-disagrees" in doubts(review).values()


def test_accepting_a_batch_says_when_to_install_again(project):
    project.commit(PROJECTS["npm"])
    project.script(f"{RAISE}; {LOCK}")
    run = project.delegate("batch", STORY, "--allow", "package*.json", "--check", "true", "--foreground")["RUN_DIR"]
    assert "`npm install`" in " ".join(project.accept(run).json["notes"])
