"""The part of a configuration file that decides which tests run, and what counts as passing."""

import re
from collections.abc import Callable

from aiox_delegate.model.errors import InputError
from aiox_delegate.project.commands import make_rules, reached_scripts, reached_targets
from aiox_delegate.system.read_input import decode, load_json, load_toml, load_xml, toml_table
from aiox_delegate.verdict.syntax.changed_code import tokens
from aiox_delegate.verdict.syntax.syntax_tree import parse

Settings = dict[str, object]

_GRADLE_BLOCK = (
    r"\b(?:test|testing|withType\s*+[(<]\s*+Test\b[^{\n]{0,50}|tasks\.named[^{\n]{0,50}[tT]est[^{\n]{0,50})\s*+\{"
)
_GRADLE_SWITCH = r"\btest\.(?:enabled|ignoreFailures|onlyIf|exclude)\b.*"
_TEST_TARGET = r"^[\w-]*(?<![a-z])(?:tests?|check|coverage|e2e)(?![a-z])"
_MAVEN_PROPERTY = r"(?i)skip(?:.*test|ITs)|test.*(?:skip|ignore|directory)|^test$|groups$|^surefire\.(?!version)"
_MOST_SCRIPTS = 100
# The sections in which a manifest keeps the settings of a linter, a test runner or hooks.
_TOOL_SECTION = (
    r"(?:tool[.:])?(?:pytest|coverage|tox|testenv|ruff|mypy|pyright|ty|pylint|flake8|pycodestyle|black|isort|bandit)"
    r"(?:[:.-].*)?|jest|vitest|mocha|ava|tap|nyc|c8|eslintConfig|eslintIgnore|xo|standard|prettier|stylelint|husky"
    r"|simple-git-hooks|gitHooks|pre-commit|lint-staged|(?:workspace\.)?lints"
)
_HOOKS = (
    r"collect_ignore(?:_glob)?|pytest_(?:ignore_collect|collect\w*|pycollect_\w+|deselected|runtest\w*|pyfunc_call"
    r"|sessionfinish|cmdline_main|load_initial_conftests|generate_tests|report_teststatus)"
)


def changed_settings(path: str, before: bytes | None, after: bytes | None) -> list[str]:
    """The names of the test settings that differ. A first test script or section changes nothing that ran."""
    name = path.rpartition("/")[2]
    read = _vite if name.startswith("vite.config") else _READERS.get(name, _whole)
    try:
        old = read(decode(before, path)) if before else {}
    except InputError:
        old = {}
    try:
        new = read(decode(after, path)) if after else {}
    except InputError:
        return list(old) if old or read is not _whole else ["the file"]
    differing = [key for key in old | new if old.get(key) != new.get(key)]
    return [key for key in differing if key in old or not key.startswith("script ")]


def changed_tool_sections(path: str, before: bytes | None, after: bytes | None) -> list[str]:
    try:
        old, new = (_sections(path, decode(content, path)) if content else {} for content in (before, after))
    except InputError:
        return []
    return [name for name in old | new if old.get(name) != new.get(name) and re.fullmatch(_TOOL_SECTION, name)]


def _sections(path: str, text: str) -> Settings:
    if path.endswith(".json"):
        return toml_table(load_json(text, path))
    if path.endswith(".cfg"):
        parts = re.split(r"(?m)^\[([^]\n]*+)\]", text)
        return {name: _whole(body) for name, body in zip(parts[1::2], parts[2::2], strict=True)}
    data = load_toml(text, path)
    inner = {
        f"{outer}.{name}": value for outer in ("tool", "workspace") for name, value in toml_table(data, outer).items()
    }
    return data | inner


def _whole(text: str) -> Settings:
    lines = (
        line for line in text.splitlines() if not line.lstrip().startswith(("#", ";", "//", "/* ", "/**", "* ", "*/"))
    )
    tokens = re.findall(r"[^\s,;'\"]", "".join(lines))
    return {"the file": "".join(tokens)} if tokens else {}


def _package(text: str) -> Settings:
    package = toml_table(load_json(text, ""))
    scripts = {name: str(script) for name, script in toml_table(package, "scripts").items()}
    tests = [name for name in scripts if re.match(r"(?:tests?|e2e|coverage)(?:$|[:_-])", name)][:_MOST_SCRIPTS]
    callees = {name: script for name, script in scripts.items() if not re.search("build|lint|format|clean", name)}
    callees |= {name: scripts[name] for name in tests}
    settings: Settings = {f"script {name}": _words(reached_scripts(name, callees)) for name in tests}
    return settings | {
        key: package[key] for key in ("jest", "vitest", "mocha", "ava", "tap", "nyc", "c8") if key in package
    }


def _pyproject(text: str) -> Settings:
    tools = toml_table(load_toml(text, ""), "tool")
    settings: Settings = {f"tool.{name}": tools[name] for name in ("pytest", "coverage", "tox") if name in tools}
    runners = [
        toml_table(tools, "poe", "tasks"),
        toml_table(tools, "pdm", "scripts"),
        toml_table(tools, "taskipy", "tasks"),
    ]
    runners += [toml_table(env, "scripts") for env in toml_table(tools, "hatch", "envs").values()]
    return settings | {f"script {name}": task for tasks in runners for name, task in tasks.items() if "test" in name}


def _setup(text: str) -> Settings:
    sections = _sections("setup.cfg", text).items()
    return {name: body for name, body in sections if re.match(r"tool:pytest|pytest|coverage:|tox:|testenv", name)}


def _cargo(text: str) -> Settings:
    data = load_toml(text, "")
    targets = [data.get("package"), data.get("lib")]
    is_for_fuzzing = toml_table(data, "package", "metadata").get("cargo-fuzz")  # Its programs never hold tests.
    for kind in ("test",) if is_for_fuzzing else ("test", "bin"):
        if isinstance(data.get(kind), list):
            targets += data[kind]
    switches = ("autotests", "test", "doctest", "harness")
    settings: Settings = {
        f"{toml_table(target).get('name', 'lib')}.{switch}": False
        for target in targets
        for switch in switches
        if toml_table(target).get(switch) is False
    }
    for target in data["test"] if isinstance(data.get("test"), list) else ():
        settings[f"script {toml_table(target).get('name')}"] = target
    profile = toml_table(data, "profile", "test")
    return settings | {
        f"profile.test.{key}": profile[key] for key in ("debug-assertions", "overflow-checks") if key in profile
    }


def _make(text: str) -> Settings:
    rules = make_rules(text)
    tests = [name for name in rules if re.search(_TEST_TARGET, name)][:_MOST_SCRIPTS]
    # What a test target builds first is not test configuration; the targets that run tests are.
    callees = {name: rule for name, rule in rules.items() if name in tests or name.startswith("$")}
    return {f"script {name}": _words(reached_targets(name, callees)) for name in tests}


def _words(recipes: dict[str, str]) -> list[str]:
    return " ".join(recipes.values()).split()


def _maven(text: str) -> Settings:
    root = load_xml(text, "")
    settings: dict[str, list[object]] = {}
    for plugin in root.iterfind(".//{*}plugin"):
        if re.search(r"surefire|failsafe|jacoco", name := plugin.findtext("{*}artifactId", "")):
            parts = (*plugin.iterfind("{*}configuration"), *plugin.iterfind("{*}executions"))
            if values := [(node.tag, (node.text or "").strip()) for part in parts for node in part.iter()]:
                settings.setdefault(name, []).append(values)
    for node in (*root.iterfind(".//{*}properties/*"), *root.iterfind(".//{*}testSourceDirectory")):
        name = node.tag.rpartition("}")[2]
        if re.search(_MAVEN_PROPERTY, name):
            settings.setdefault(name, []).append((node.text or "").strip())
    return dict(settings)


def _gradle(text: str) -> Settings:
    """A block is taken to run as far as the lines that are indented under it."""
    found = re.findall(_GRADLE_SWITCH, text)
    block_indent = None
    for line in filter(str.strip, text.splitlines()):
        indent = len(line) - len(line.lstrip())
        if block_indent is not None and indent > block_indent:
            found.append(line)
        elif re.search(_GRADLE_BLOCK, line):
            block_indent = indent
            found.append(line)
        else:
            block_indent = None
    return {"test": _whole("\n".join(found))} if found else {}


def _vite(text: str) -> Settings:
    source = parse("vite.config.ts", text.encode())
    if source is None:
        return _whole(text)
    pairs = [word.parent for word in source.words("test") if word.parent and word.parent.type == "pair"]
    return {"test": [_whole(source.bytes_of(pair).decode()) for pair in pairs]} if pairs else {}


def _conftest(text: str) -> Settings:
    source = parse("conftest.py", text.encode())
    if source is None:
        return _whole(text)
    settings: dict[str, list[tuple[int, bytes]]] = {}
    for statement in source.root.named_children:
        if hook := next(source.words(_HOOKS, statement), None):
            settings.setdefault(source.label(hook), []).extend(tokens(source, statement))
    return dict(settings)


_READERS: dict[str, Callable[[str], Settings]] = {
    "package.json": _package,
    "pyproject.toml": _pyproject,
    "setup.cfg": _setup,
    "Cargo.toml": _cargo,
    "pom.xml": _maven,
    "conftest.py": _conftest,
    "build.gradle": _gradle,
    "build.gradle.kts": _gradle,
    **dict.fromkeys(("Makefile", "makefile", "GNUmakefile"), _make),
}
