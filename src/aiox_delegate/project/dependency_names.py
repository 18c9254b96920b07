"""The dependencies that a manifest declares, by name."""

import re
from collections.abc import Callable, Iterable, Iterator

from aiox_delegate.model.errors import InputError
from aiox_delegate.project.manifest_files import load_toml, load_xml, table
from aiox_delegate.text.read_input import decode, load_json

Reader = Callable[[str, str], Iterable[str]]  # A reader takes a manifest's text and its name.


def is_manifest(path: str) -> bool:
    return _reader(path) is not None


def new_dependencies(path: str, before: bytes | None, after: bytes | None) -> list[str]:
    """Names only: another version of a dependency, or its move to another group, is not new."""
    read = _reader(path)
    if read is None or after is None:
        return []
    try:
        old = set(read(decode(before, path), path)) if before else set()
        new = set(read(decode(after, path), path))
    except InputError:
        return []
    return sorted(new - old)


def _reader(path: str) -> Reader | None:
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
            egg = url[1].partition("#egg=")[2]
            without_login = re.sub(r"//[^/@]*+@", "//", url[1], count=1)
            yield egg or without_login
        elif name := re.match(r"[A-Za-z0-9][\w.-]*+(?![/:])", text):
            yield re.sub(r"[-_.]+", "-", name[0]).lower()


def python_names(text: str, source: str) -> Iterator[str]:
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
    for group in groups:
        if isinstance(group, list | dict):
            yield from _requirement_names(line for line in group if line != "python")


def _cargo_names(text: str, source: str) -> Iterator[str]:
    data = load_toml(text, source)
    for section in (data, data.get("workspace"), *table(data, "target").values()):
        for group in ("dependencies", "dev-dependencies", "build-dependencies"):
            for name, spec in table(section, group).items():
                yield str(table(spec).get("package", name))  # `package` gives the real name of a renamed crate.


def _go_names(text: str, source: str) -> Iterator[str]:
    block: list[str] = []  # The keyword of the `keyword (` block that the line stands in.
    for line in text.splitlines():
        words = line.partition("//")[0].replace("(", " ( ").split()
        if words[-1:] == ["("]:
            block = words[:1]
        elif words[-1:] == [")"]:
            block = []
        else:
            entry = block + words
            if len(entry) == 3 and entry[0] == "require":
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
    uncommented = re.sub(r"(?ms)^[ \t]*+/\*.*?(?:\*/|\Z)", "", text)
    for group, name, alias in re.findall(declaration, uncommented):
        yield alias or f"{group}:{name}"


_READERS: dict[str, Reader] = {
    "package.json": _npm_names,
    "pyproject.toml": python_names,
    "Cargo.toml": _cargo_names,
    "go.mod": _go_names,
    "pom.xml": _maven_names,
    "build.gradle": _gradle_names,
    "build.gradle.kts": _gradle_names,
}
