"""What a project's manifests say: the dependencies it has, and the commands that check it."""

import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from aiox_delegate.model.errors import InputError
from aiox_delegate.project.recipes import make_rules, reached_scripts, reached_targets
from aiox_delegate.text.read_input import decode, load_json, read_bytes, read_text

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

Table = dict[str, Any]
Recipes = dict[str, str]
Proposal = tuple[str, str]  # What it checks, and the command.

_KINDS = {
    "lint": ("lint", "lint:check", "lint:ci", "check:lint"),
    "typecheck": ("typecheck", "type-check", "check-types", "check:types", "test:types", "types", "tsc", "mypy"),
    "test": ("test", "tests", "test:ci", "test:run", "test:unit", "check"),
}
_LOCK_FILES = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "bun.lock": "bun", "bun.lockb": "bun"}
_NOT_A_CHECK = (
    r"no test specified|--(?:fix|write|apply|watch(?:All)?|ui|updateSnapshot)(?![\w-]|[= ]false)"
    r"|\b(?:nodemon|cypress open|ptw)\b|\b(?:tsc|mocha|vitest|prettier|ava|gofmt)\b[^&|;\n]{0,200} (?:-w|watch)(?!\S)"
    r"|\b(?:jest|vitest)\b[^&|;\n]{0,200} -u(?!\S)"
    r"|\b(?:ruff format|black|isort|cargo fmt|go fmt)(?![^&|;\n]{0,200}--(?:check|diff))(?!\S)"
)
_PYTHON_SETTINGS = {
    "ruff": ("ruff.toml", ".ruff.toml"),
    "flake8": (".flake8",),
    "mypy": ("mypy.ini", ".mypy.ini"),
    "pyright": ("pyrightconfig.json",),
    "pytest": ("pytest.ini", "conftest.py", "tests/conftest.py"),
}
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
    """Lint, typecheck and test commands. A Makefile's target stands for the commands that it runs."""
    native = [*_node_checks(project), *_python_checks(project), *_compiled_checks(project)]
    made = _choose(_make_targets(project), reached_targets)
    recipes = " ".join(text for _, reached in made.values() for text in reached.values()).lower().replace(" run ", " ")
    commands = []
    for kind in _KINDS:
        own = [command for checked, command in native if checked == kind]
        if kind in made:
            commands.append(f"make {made[kind][0]}")
        if kind not in made or len(own) > 1:
            commands += (command for command in own if _tool(command) not in recipes)
    return commands


def _choose(recipes: Recipes, reach: Callable[[str, Recipes], Recipes]) -> dict[str, tuple[str, Recipes]]:
    """For each kind, the first recipe that only checks, with all that it runs; none that another one runs."""
    chosen: dict[str, tuple[str, Recipes]] = {}
    for kind, names in reversed(_KINDS.items()):
        for name in (name for name in names if name in recipes):
            reached = reach(name, recipes)
            text = "\n".join(reached.values())
            if not re.search(_NOT_A_CHECK, text) and not re.fullmatch(r"(?:echo [^&|;\n]*|true|exit 0|make|)", text):
                if not any(name in other for _, other in chosen.values()):
                    chosen[kind] = name, reached
                break
    return chosen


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
            yield url[1].partition("#egg=")[2] or re.sub(r"//[^/@]*+@", "//", url[1], count=1)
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
        r"(?m)(?:^|[{;])[ \t]*+\w{0,40}(?i:implementation|api|compile|compileOnly|runtimeOnly|processor|classpath|kapt)"
        r"[ \t(]++(?:\w+\()?"
        r"(?:(?:group ?[:=] ?)?[\"']([\w.-]+)(?::|[\"'], ?(?:name ?[:=] ?)?[\"'])([\w.-]+)|(libs\.[\w.]+))"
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
    for kind, (name, _) in _choose(scripts, reached_scripts).items():
        # `bun test` is bun's own runner, not the script.
        command = f"{manager} test" if name == "test" and manager != "bun" else f"{manager} run {name}"
        last = re.split(r"&&|;", scripts[name])[-1][:1000]
        flag = next((flag for runner, flag in _RUN_ONCE.items() if re.search(rf"\b{runner}", last)), None)
        yield kind, f"{command}{' --' if manager == 'npm' else ''} {flag}" if flag else command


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
    used = {*tools, *(re.sub(r"^pytest-.*", "pytest", name) for name in _python_names(text, ""))}
    used |= {tool for tool, files in _PYTHON_SETTINGS.items() if any((project / name).is_file() for name in files)}
    if any((folder / "uv.lock").exists() for folder in _up_to_root(project)):
        prefix = "uv run "
    elif (project / "poetry.lock").exists() or "poetry" in tools:
        prefix = "poetry run "
    else:
        prefix = next((f"{name}/bin/" for name in (".venv", "venv") if (project / name / "bin").is_dir()), "")
    sources = "" if table(tools, "mypy").keys() & {"files", "packages", "modules"} else " ."
    if sources and (project / "src").is_dir():
        sources = " src"
    known = (
        ("lint", "ruff check --no-fix ." if table(tools, "ruff").get("fix") else "ruff check ."),
        ("lint", "flake8"),
        ("typecheck", f"mypy{sources}"),
        ("typecheck", "pyright"),
        ("test", "pytest"),
    )
    for kind, command in known:
        tool = command.split()[0]
        # A tool that the environment lacks would fail every review.
        if tool in used and (not prefix.endswith("/") or (project / prefix / tool).exists()):
            yield kind, prefix + command


def _compiled_checks(project: Path) -> Iterator[Proposal]:
    if (path := project / "Cargo.toml").is_file():
        text = read_text(path)
        scope = " --workspace" if "workspace" in load_toml(text, str(path)) else ""
        # Not every toolchain has clippy, and a check that cannot start fails each review.
        if "clippy" in text or any(project.glob("*clippy.toml")):
            yield "lint", f"cargo clippy{scope}"
        yield "test", f"cargo test{scope}"
    if (path := project / "go.mod").is_file():
        if not re.search(r"(?m)^[ \t]*+module\b", read_text(path)):
            raise InputError(f"{path} has no module line", "correct the file")
        yield from (("lint", "go vet ./..."), ("test", "go test ./..."))


def _make_targets(project: Path) -> dict[str, str]:
    path = next((path for name in ("GNUmakefile", "makefile", "Makefile") if (path := project / name).is_file()), None)
    return make_rules(read_bytes(path).decode("utf-8-sig", "replace")) if path else {}


def _tool(command: str) -> str:
    """The words by which a recipe would run the same thing."""
    words = re.sub(r"^(?:uv run |poetry run |\S*/)", "", command).replace(" run ", " ").split()
    return " ".join(words[:2] if words[0] in ("cargo", "go", "npm", *_LOCK_FILES.values()) else words[:1])
