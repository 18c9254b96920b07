"""The dependencies that a manifest declares, and which versions satisfy them."""

import re
from collections.abc import Callable, Iterable, Iterator

from msgspec import Struct

from aiox_delegate.model.errors import InputError
from aiox_delegate.system.read_input import Table, decode, load_json, load_toml, load_xml, toml_table

MAIN = "dependencies"
BUILD = "build-system"
_BOUND = r"(\^|~[=>]?|[<>!=]=?|===)?\s*v?(\d{1,20}(?:\.\d{1,20})*|[xX*])((?:\.[xX*])*)([-+.a-z][\w.+-]*)?(?![^\s,])"


class Dependency(Struct, frozen=True):
    name: str
    versions: str = ""  # The range, or whatever else the manifest writes in its place.
    group: str = MAIN
    is_conditional: bool = False  # Whether an installation may rightly lack it, as on another system.

    def __str__(self) -> str:
        return f"{self.name} {self.versions}".strip()


Reader = Callable[[str, str], Iterable[Dependency]]  # A reader takes a manifest's text and its name.


def is_manifest(path: str) -> bool:
    return _reader(path) is not None


def declared_dependencies(path: str, content: bytes | None) -> list[Dependency]:
    """Raises InputError if the manifest cannot be read."""
    read = _reader(path)
    return list(read(decode(content, path), path)) if read and content else []


def new_dependencies(path: str, before: bytes | None, after: bytes | None) -> list[str]:
    """Names only: another version of a dependency, or its move to another group, is not new."""
    try:
        old, new = declared_dependencies(path, before), declared_dependencies(path, after)
    except InputError:
        return []
    return sorted({each.name for each in new} - {each.name for each in old})


def admits(versions: str, version: str) -> bool:
    """For the ranges of npm, Python, Poetry and Cargo. It says no only where that is certain in all of them."""
    release = re.match(r"v?(\d{1,20}(?:\.\d{1,20})*)(?![!\d])", version)
    if release is None:
        return True
    for alternative in re.split(r"\|+", versions[:1000]):
        bounds = re.sub(r"^\s*(\S+) - ", r">=\1 <=", alternative)
        if re.sub(_BOUND, "", bounds).strip(", "):  # This is no range, but a tag, a path or an address.
            return True
        is_final = release.end() == len(version)
        if all(_keeps(_numbers(release[1]), is_final, *bound) for bound in re.findall(_BOUND, bounds)):
            return True
    return False


def _numbers(release: str) -> tuple[int, ...]:
    return tuple(int(number) for number in re.findall(r"\d+", release))


def _keeps(version: tuple[int, ...], is_final: bool, operator: str, release: str, wildcard: str, suffix: str) -> bool:
    """A suffix, such as that of a pre-release, is not compared: on either side it gets the benefit of the doubt."""
    bound = _numbers(release)
    if not bound:
        return True
    version += (0,) * (len(bound) - len(version))
    start = version[: len(bound)]
    is_equal = start == bound and not any(version[len(bound) :])
    is_certainly_equal = is_equal and is_final and not suffix
    match operator:
        case ">=":
            return start >= bound
        case ">":
            return start >= bound and not is_certainly_equal
        case "<=":
            return start <= bound
        case "<":
            return start < bound or (is_equal and bool(suffix))
        case "!=":
            return start != bound if wildcard else not is_certainly_equal
        case "^":
            fixed = next((place + 1 for place, number in enumerate(bound) if number), len(bound))
        case "~" | "~>":
            fixed = 2
        case "~=":
            fixed = len(bound) - 1
        case _:
            fixed = len(bound)
    return start >= bound and start[:fixed] == bound[:fixed]


def _reader(path: str) -> Reader | None:
    if re.search(r"(?:^|/)(?:[\w.-]*requirements[\w.-]*|requirements/[\w.-]+)\.(?:txt|in)$", path):
        group = MAIN if path.rpartition("/")[2] == "requirements.txt" else path
        return lambda text, _: _requirements(text.splitlines(), group)
    return _READERS.get(path.rpartition("/")[2])


def _npm(text: str, source: str) -> Iterator[Dependency]:
    package = load_json(text, source)
    for group in (MAIN, "devDependencies", "peerDependencies", "optionalDependencies"):
        for name, versions in toml_table(package, group).items():
            yield Dependency(name, str(versions), group, group.startswith(("peer", "optional")))


def python_name(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def _requirements(lines: object, group: str) -> Iterator[Dependency]:
    if not isinstance(lines, list):
        return
    for line in lines:
        text = line.strip() if isinstance(line, str) else ""
        if url := re.match(r"(?:-e\s+|--editable[\s=]+)?([\w+]+://\S+)", text):
            egg = url[1].partition("#egg=")[2]
            without_login = re.sub(r"//[^/@]*+@", "//", url[1], count=1)
            yield Dependency(egg or without_login, "", group, is_conditional=True)
        elif found := re.match(r"([A-Za-z0-9][\w.-]*+)(?![/:])\s*+(?:\[[^]]*\])?[\s(]*+([<>=!~][^;#\\)]*)?", text):
            versions = (found[2] or "").partition(" --")[0].strip()
            yield Dependency(python_name(found[1]), versions, group, ";" in text)


def _poetry(entries: Table, group: str) -> Iterator[Dependency]:
    for name, entry in entries.items():
        details = {"version": entry} if isinstance(entry, str) else toml_table(entry)
        is_conditional = not details or not details.keys() <= {"version", "extras", "source"}
        if name != "python":
            yield Dependency(python_name(name), str(details.get("version", "")), group, is_conditional)


def pyproject(text: str, source: str) -> Iterator[Dependency]:
    data = load_toml(text, source)
    yield from _requirements(toml_table(data, "project").get("dependencies"), MAIN)
    yield from _requirements(toml_table(data, BUILD).get("requires"), BUILD)
    yield from _requirements(toml_table(data, "tool", "uv").get("dev-dependencies"), "dev")
    for groups in (("project", "optional-dependencies"), ("dependency-groups",), ("tool", "pdm", "dev-dependencies")):
        for group, lines in toml_table(data, *groups).items():
            yield from _requirements(lines, group)
    poetry = toml_table(data, "tool", "poetry")
    yield from _poetry(toml_table(poetry, "dependencies"), MAIN)
    yield from _poetry(toml_table(poetry, "dev-dependencies"), "dev")
    for group, settings in toml_table(poetry, "group").items():
        yield from _poetry(toml_table(settings, "dependencies"), group)


def _cargo(text: str, source: str) -> Iterator[Dependency]:
    data = load_toml(text, source)
    yield from _crates(toml_table(data, "workspace", MAIN), "workspace")
    for section in (data, *toml_table(data, "target").values()):
        for group in (MAIN, "dev-dependencies", "build-dependencies"):
            yield from _crates(toml_table(section, group), group)


def _crates(entries: Table, group: str) -> Iterator[Dependency]:
    for name, entry in entries.items():
        details = {"version": entry} if isinstance(entry, str) else toml_table(entry)
        versions = "workspace" if details.get("workspace") else str(details.get("version", ""))
        with_carets = re.sub(r"(^|, ?)(?=\d[^*,]*+(?:,|$))", r"\1^", versions)  # To Cargo, `1.2` means `^1.2`.
        yield Dependency(str(details.get("package", name)), with_carets, group)  # `package` is a renamed crate's name.


def _go(text: str, source: str) -> Iterator[Dependency]:
    entries = list(_go_directives(text))
    replaced = {entry[1] for entry in entries if entry[0] == "replace"}
    for keyword, module, *rest in entries:
        if keyword == "require":
            yield Dependency(module.strip('"'), rest[0], is_conditional=module in replaced)


def _go_directives(text: str) -> Iterator[list[str]]:
    block: list[str] = []  # The keyword of the `keyword (` block that the line stands in.
    for line in text.splitlines():
        words = line.partition("//")[0].replace("(", " ( ").split()
        if words[-1:] == ["("]:
            block = words[:1]
        elif words[-1:] == [")"]:
            block = []
        elif len(block + words) >= 3:
            yield block + words


def _maven(text: str, source: str) -> Iterator[Dependency]:
    for entry in load_xml(text, source).iterfind(".//{*}dependency"):
        yield Dependency(":".join(entry.findtext("{*}" + part, "").strip() for part in ("groupId", "artifactId")))


def _gradle(text: str, source: str) -> Iterator[Dependency]:
    declaration = (
        r"(?m)(?:^|[{;])[ \t]*+\w{0,40}(?i:implementation|api|compile|compileOnly|runtimeOnly|processor|classpath|kapt)"
        r"[ \t(]++(?:\w+\()?"
        r"(?:(?:group ?[:=] ?)?[\"']([\w.-]+)(?::|[\"'], ?(?:name ?[:=] ?)?[\"'])([\w.-]+)|(libs\.[\w.]+))"
    )
    uncommented = re.sub(r"(?ms)^[ \t]*+/\*.*?(?:\*/|\Z)", "", text)
    for group, name, alias in re.findall(declaration, uncommented):
        yield Dependency(alias or f"{group}:{name}")


_READERS: dict[str, Reader] = {
    "package.json": _npm,
    "pyproject.toml": pyproject,
    "Cargo.toml": _cargo,
    "go.mod": _go,
    "pom.xml": _maven,
    "build.gradle": _gradle,
    "build.gradle.kts": _gradle,
}
