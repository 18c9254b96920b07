"""What a project's manifests say: the dependencies it has, and the commands that check it."""

import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from aiox_delegate.formats.text import decode, load_json, read_bytes, read_text
from aiox_delegate.model.errors import InputError

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

Table = dict[str, Any]
Proposal = tuple[str, str]  # What it checks, and the command.

_KINDS = {
    "lint": ("lint", "lint:check", "lint:ci", "check:lint"),
    "typecheck": ("typecheck", "type-check", "check-types", "check:types", "test:types", "types", "tsc", "mypy"),
    "test": ("test", "tests", "test:ci", "test:run", "test:unit"),
}
_LOCK_FILES = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "bun.lock": "bun", "bun.lockb": "bun"}
_NOT_A_CHECK = (
    r"no test specified|--(?:fix|write|apply|watch(?:All)?|ui|updateSnapshot)(?![\w-]|=false)|\b(?:nodemon|cypress open)\b"
    r"|\b(?:tsc|mocha|vitest|prettier|ava)\b[^&|;\n]{0,200} (?:-w|watch)(?!\S)|\b(?:jest|vitest)\b[^&|;\n]{0,200} -u(?!\S)"
    r"|\b(?:ruff format|black|isort|cargo fmt)(?![^&|;\n]{0,200}--(?:check|diff))(?!\S)|\bgofmt\b[^&|;\n]{0,200} -w"
)
# Runners that watch unless told otherwise, and what tells them.
_RUN_ONCE = {
    r"vitest(?!.*\brun\b|.*--watch=false)": "--run",
    r"(?:react-scripts|craco) test(?!.*--watchAll=false)": "--watchAll=false",
    r"ng test(?!.*--(?:watch=false|no-watch))": "--watch=false",
}


def is_manifest(path: str) -> bool:
    return _reader(path) is not None


def new_dependencies(path: str, before: bytes | None, after: bytes | None) -> list[str]:
    """Names only: another version of a dependency, or its move to another group, is not new."""
    read = _reader(path)
    if read is None or after is None:
        return []
    try:
        return sorted(set(read(decode(after, path), path)) - set(read(decode(before, path), path) if before else ()))
    except InputError:
        return []


def propose_checks(project: Path) -> list[str]:
    """Lint, typecheck and test commands. A Makefile's target stands for the commands of its kind that it runs."""
    targets = _make_targets(project)
    native = [*_node_checks(project), *_python_checks(project), *_compiled_checks(project)]
    commands = []
    for kind, names in _KINDS.items():
        own = [command for checked, command in native if checked == kind]
        target = next((name for name in names if name in targets), None)
        recipe = with_callees(target, targets) if target else ""
        if target and not re.search(_NOT_A_CHECK, recipe):
            commands.append(f"make {target}")
            own = [command for command in own if len(own) > 1 and _tool(command) not in recipe]
        commands += own
    return list(dict.fromkeys(commands))


def load_toml(text: str, source: str) -> Table:
    import tomllib

    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{source}: not valid TOML: {error}", "correct the TOML at that place") from error


def load_xml(text: str, source: str) -> "Element":
    from xml.etree import ElementTree

    try:
        return ElementTree.fromstring(text)
    except ElementTree.ParseError as error:
        raise InputError(f"{source}: not valid XML: {error}", "correct the XML at that place") from error


def table(data: object, *keys: str) -> Table:
    """The mapping under `keys`; empty if there is none, or something else."""
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data if isinstance(data, dict) else {}


def _reader(path: str) -> Callable[[str, str], Iterable[str]] | None:
    if re.search(r"(?:^|/)(?:[\w.-]*requirements[\w.-]*|requirements/[\w.-]+)\.(?:txt|in)$", path):
        return lambda text, _: _requirement_names(text.splitlines())
    return _READERS.get(path.rpartition("/")[2])


def _npm_names(text: str, source: str) -> Iterator[str]:
    package = load_json(text, source)
    for group in ("dependencies", "devDependencies", "peerDependencies", "optionalDependencies"):
        yield from table(package, group)


def _requirement_names(lines: Iterable[object]) -> Iterator[str]:
    for line in lines:
        text = line.strip() if isinstance(line, str) else ""
        if url := re.match(r"(?:-e\s+|--editable[\s=]+)?([\w+]+://\S+)", text):
            yield re.sub(r"(?<=://)[^/@]*@", "", url[1]).partition("#egg=")[2] or re.sub(r"//[^/@]*@", "//", url[1])
        elif name := re.match(r"[A-Za-z0-9][\w.-]*+(?![/:])", text):
            yield re.sub(r"[-_.]+", "-", name[0]).lower()


def _python_names(text: str, source: str) -> Iterator[str]:
    data = load_toml(text, source)
    poetry = table(data, "tool", "poetry")
    groups = [
        table(data, "project").get("dependencies"),
        table(data, "build-system").get("requires"),
        table(data, "tool", "uv").get("dev-dependencies"),
        *table(data, "project", "optional-dependencies").values(),
        *table(data, "dependency-groups").values(),
        *table(data, "tool", "pdm", "dev-dependencies").values(),
        poetry.get("dependencies"),
        poetry.get("dev-dependencies"),
        *(table(group, "dependencies") for group in table(poetry, "group").values()),
    ]
    lines = (line for group in groups if isinstance(group, list | dict) for line in group if line != "python")
    return _requirement_names(lines)


def _cargo_names(text: str, source: str) -> Iterator[str]:
    data = load_toml(text, source)
    for section in (data, data.get("workspace"), *table(data, "target").values()):
        for group in ("dependencies", "dev-dependencies", "build-dependencies"):
            yield from (str(table(spec).get("package", name)) for name, spec in table(section, group).items())


def _go_names(text: str, source: str) -> Iterator[str]:
    block = ""
    for line in text.splitlines():
        words = line.partition("//")[0].replace("(", " ( ").split()
        if words[-1:] in (["("], [")"]):
            block = words[0] if words[-1] == "(" else ""
        elif len(entry := [block, *words] if block else words) == 3 and entry[0] == "require":
            yield entry[1].strip('"')


def _maven_names(text: str, source: str) -> Iterator[str]:
    for entry in load_xml(text, source).iterfind(".//{*}dependency"):
        yield ":".join(entry.findtext("{*}" + part, "").strip() for part in ("groupId", "artifactId"))


def _gradle_names(text: str, source: str) -> Iterator[str]:
    declaration = (
        r"(?m)(?:^|[{;])[ \t]*+\w{0,40}(?i:implementation|api|compile|compileOnly|runtimeOnly|processor|classpath|kapt|ksp)"
        r"[ \t(]++(?:\w+\()?(?:(?:group ?[:=] ?)?[\"']([\w.-]+)(?::|[\"'], ?(?:name ?[:=] ?)?[\"'])([\w.-]+)|(libs\.[\w.]+))"
    )
    for group, name, alias in re.findall(declaration, re.sub(r"(?ms)^[ \t]*+/\*.*?(?:\*/|\Z)", "", text)):
        yield alias or f"{group}:{name}"


_READERS: dict[str, Callable[[str, str], Iterable[str]]] = {
    "package.json": _npm_names,
    "pyproject.toml": _python_names,
    "Cargo.toml": _cargo_names,
    "go.mod": _go_names,
    "pom.xml": _maven_names,
    "build.gradle": _gradle_names,
    "build.gradle.kts": _gradle_names,
}


def _node_checks(project: Path) -> Iterator[Proposal]:
    path = project / "package.json"
    if not path.is_file():
        return
    package = load_json(read_text(path), str(path))
    if not isinstance(package, dict):
        raise InputError(f"{path} is not a JSON object", "correct the file")
    manager = _package_manager(project, package)
    scripts = {name: str(script) for name, script in table(package, "scripts").items()}
    for kind, names in _KINDS.items():
        for name in names:
            script = scripts.get(name, "")
            if script.strip() and not re.search(_NOT_A_CHECK + r"|^echo [^&|;]*$", with_callees(name, scripts)):
                # `bun test` is bun's own runner, not the script.
                command = f"{manager} test" if name == "test" and manager != "bun" else f"{manager} run {name}"
                last = re.split(r"&&|;", script)[-1]
                flag = next((flag for runner, flag in _RUN_ONCE.items() if re.search(rf"\b{runner}", last)), None)
                yield kind, f"{command}{' --' if manager == 'npm' else ''} {flag}" if flag else command
                break


def _package_manager(project: Path, package: Table) -> str:
    declared = str(package.get("packageManager")).partition("@")[0]
    if declared in ("npm", *_LOCK_FILES.values()):
        return declared
    locks = {**_LOCK_FILES, "package-lock.json": "npm"}
    found = (manager for folder in _up_to_root(project) for lock, manager in locks.items() if (folder / lock).exists())
    return next(found, "npm")


def _up_to_root(project: Path) -> list[Path]:
    """A workspace keeps its lock file at the repository's root."""
    folders = [project.resolve(), *project.resolve().parents]
    root = next((depth for depth, folder in enumerate(folders) if (folder / ".git").exists()), 0)
    return folders[: root + 1]


def _python_checks(project: Path) -> Iterator[Proposal]:
    path = project / "pyproject.toml"
    if not path.is_file():
        return
    text = read_text(path)
    tools = table(load_toml(text, str(path)), "tool")
    used = {
        *tools,
        *(name.partition("-")[0] if name.startswith("pytest-") else name for name in _python_names(text, "")),
    }
    used |= {entry.name.lstrip(".").partition(".")[0] for entry in project.iterdir() if entry.is_file()}
    if any((folder / "uv.lock").exists() for folder in _up_to_root(project)):
        prefix = "uv run "
    elif (project / "poetry.lock").exists() or "poetry" in tools:
        prefix = "poetry run "
    else:
        prefix = next((f"{name}/bin/" for name in (".venv", "venv") if (project / name / "bin").is_dir()), "")
    sources = "" if table(tools, "mypy").keys() & {"files", "packages", "modules"} else " ."
    if sources and (project / "src").is_dir():
        sources = " src"
    known = {
        "ruff": "ruff check .",
        "flake8": "flake8",
        "mypy": f"mypy{sources}",
        "pyright": "pyright",
        "pytest": "pytest",
    }
    kinds = ("lint", "lint", "typecheck", "typecheck", "test")
    yield from ((kind, prefix + known[tool]) for kind, tool in zip(kinds, known, strict=True) if tool in used)


def _compiled_checks(project: Path) -> Iterator[Proposal]:
    if (path := project / "Cargo.toml").is_file():
        scope = " --workspace" if "workspace" in load_toml(read_text(path), str(path)) else ""
        yield from (("lint", f"cargo clippy{scope}"), ("test", f"cargo test{scope}"))
    if (project / "go.mod").is_file():
        yield from (("lint", "go vet ./..."), ("test", "go test ./..."))


def _make_targets(project: Path) -> dict[str, str]:
    path = next((path for name in ("GNUmakefile", "makefile", "Makefile") if (path := project / name).is_file()), None)
    return make_rules(read_bytes(path).decode("utf-8-sig", "replace")) if path else {}


def make_rules(text: str) -> dict[str, str]:
    """Each target of a Makefile, with its prerequisites and recipe."""
    rules: dict[str, list[str]] = {}
    targets: list[str] = []
    for line in text.replace("\r\n", "\n").replace("\\\n", " ").split("\n"):
        if rule := re.match(r"([^\s:=#][^:=#]*+):++(?!=)([^#]*)", line):
            targets, line = rule[1].split()[:20], "\t" + rule[2]
        if line.startswith("\t") and not line.lstrip("\t @").startswith("#"):
            for target in targets:
                rules.setdefault(target, []).append(line.strip())
    return {target: "\n".join(lines).strip() for target, lines in rules.items()}


def with_callees(name: str, scripts: dict[str, str]) -> str:
    """The text of a script or target, and of all that it runs in turn."""
    reached = [name]
    rest = dict(scripts)
    texts = []
    for current in reached:
        if (text := rest.pop(current, None)) is not None:
            texts.append(text)
            reached += [f"pre{current}", f"post{current}", *re.findall(r"(?<![\w./-])\w[\w:.-]*", text)]
    return "\n".join(texts)


def _tool(command: str) -> str:
    return re.sub(r"^(?:uv run |poetry run |\S*/)", "", command).split()[0]
