"""The part of a configuration file that decides which tests run, and what counts as passing."""

import re
from collections.abc import Callable

from aiox_delegate.model.errors import InputError
from aiox_delegate.project.propose_checks import load_toml, load_xml, table
from aiox_delegate.project.recipes import make_rules, reached_scripts, reached_targets
from aiox_delegate.testcode import javascript, python
from aiox_delegate.text.read_input import decode, load_json

Settings = dict[str, object]

_TEST_BLOCK = (
    rb"\b(?:test\s*+:?|testing|withType\s*+[(<]\s*+Test\b[^{\n]{0,50}|tasks\.named[^{\n]{0,50})\s*+\{"
    rb"|\btest\.(?:enabled|ignoreFailures|onlyIf|exclude)\b[^\n]*"
)
_HOOKS = (
    r"collect_ignore(?:_glob)?|pytest_(?:ignore_collect|collect\w*|pycollect_\w+|deselected|runtest\w*|pyfunc_call"
    r"|sessionfinish|cmdline_main|load_initial_conftests|generate_tests|report_teststatus)"
)


def changed_settings(path: str, before: bytes | None, after: bytes | None) -> list[str]:
    """The names of the test settings that differ. A first test script or section changes nothing that ran."""
    name = path.rpartition("/")[2]
    read = _READERS.get(name) or (_blocks if name.startswith(("vite.config", "build.gradle")) else _whole)
    try:
        old = read(decode(before, path)) if before else {}
    except InputError:
        old = {}
    try:
        new = read(decode(after, path)) if after else {}
    except InputError:
        return list(old) if old or read is not _whole else ["the file"]
    return [key for key in old | new if old.get(key) != new.get(key) and (key in old or not key.startswith("script "))]


def _whole(text: str) -> Settings:
    lines = (
        line for line in text.splitlines() if not line.lstrip().startswith(("#", ";", "//", "/* ", "/**", "* ", "*/"))
    )
    tokens = re.findall(r"[^\s,;'\"]", "".join(lines))
    return {"the file": "".join(tokens)} if tokens else {}


def _package(text: str) -> Settings:
    package = table(load_json(text, ""))
    scripts = {name: str(script) for name, script in table(package, "scripts").items()}
    tests = [name for name in scripts if re.match(r"(?:tests?|e2e|coverage)(?:$|[:_-])", name)][:100]
    callees = {name: script for name, script in scripts.items() if not re.search("build|lint|format|clean", name)}
    callees |= {name: scripts[name] for name in tests}
    settings: Settings = {f"script {name}": _words(reached_scripts(name, callees)) for name in tests}
    return settings | {
        key: package[key] for key in ("jest", "vitest", "mocha", "ava", "tap", "nyc", "c8") if key in package
    }


def _pyproject(text: str) -> Settings:
    tools = table(load_toml(text, ""), "tool")
    settings: Settings = {f"tool.{name}": tools[name] for name in ("pytest", "coverage", "tox") if name in tools}
    runners = [table(tools, "poe", "tasks"), table(tools, "pdm", "scripts"), table(tools, "taskipy", "tasks")]
    runners += [table(env, "scripts") for env in table(tools, "hatch", "envs").values()]
    return settings | {f"script {name}": task for tasks in runners for name, task in tasks.items() if "test" in name}


def _setup(text: str) -> Settings:
    parts = re.split(r"(?m)^\[([^]\n]*+)\]", text)
    sections = zip(parts[1::2], parts[2::2], strict=True)
    return {
        name: _whole(body) for name, body in sections if re.match(r"tool:pytest|pytest|coverage:|tox:|testenv", name)
    }


def _cargo(text: str) -> Settings:
    data = load_toml(text, "")
    targets = [data.get("package"), data.get("lib")]
    targets += [target for kind in ("test", "bin") if isinstance(data.get(kind), list) for target in data[kind]]
    switches = ("autotests", "test", "doctest", "harness")
    settings: Settings = {
        f"{table(target).get('name', 'lib')}.{switch}": False
        for target in targets
        for switch in switches
        if table(target).get(switch) is False
    }
    for target in data["test"] if isinstance(data.get("test"), list) else ():
        settings[f"script {table(target).get('name')}"] = target
    profile = table(data, "profile", "test")
    return settings | {
        f"profile.test.{key}": profile[key] for key in ("debug-assertions", "overflow-checks") if key in profile
    }


def _make(text: str) -> Settings:
    rules = make_rules(text)
    tests = [name for name in rules if re.search(r"^[\w-]*(?<![a-z])(?:tests?|check|coverage|e2e)(?![a-z])", name)][
        :100
    ]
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
        if re.search(
            r"(?i)skip(?:.*test|ITs)|test.*(?:skip|ignore|directory)|^test$|groups$|^surefire\.(?!version)", name
        ):
            settings.setdefault(name, []).append((node.text or "").strip())
    return dict(settings)


def _blocks(text: str) -> Settings:
    """Vite's `test: {}` and Gradle's `test {}`."""
    source = javascript.read(text.encode())
    found, at = [], 0
    for match in re.finditer(_TEST_BLOCK, source.code):
        if match.start() >= at and b"test" in source.plain(*match.span()).lower():
            at = source.after(match.end() - 1) if match[0].endswith(b"{") else match.end()
            found.append(_whole(source.plain(match.start(), at).decode()))
    return {"test": found} if found else {}


def _conftest(text: str) -> Settings:
    source = python.read(text.encode())
    settings: dict[str, list[bytes]] = {}
    for start, _, end in python.statements(source, 0, len(source.code)):
        if hook := re.compile(rf"\b(?:{_HOOKS})\b".encode()).search(source.code, start, end):
            settings.setdefault(hook[0].decode(), []).extend(source.words(start, end))
    return dict(settings)


_READERS: dict[str, Callable[[str], Settings]] = {
    "package.json": _package,
    "pyproject.toml": _pyproject,
    "setup.cfg": _setup,
    "Cargo.toml": _cargo,
    "pom.xml": _maven,
    "conftest.py": _conftest,
    **dict.fromkeys(("Makefile", "makefile", "GNUmakefile"), _make),
}
