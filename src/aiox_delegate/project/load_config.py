"""The configuration: AIOX's layered files, then `.aiox/config.yaml`, and an AIDF project's validation commands."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import msgspec
from msgspec import Struct

from aiox_delegate.model.config import Config, seconds
from aiox_delegate.model.errors import InputError, choose_from, nearest
from aiox_delegate.model.execution import CustomProvider
from aiox_delegate.model.scope import anchor
from aiox_delegate.system.read_input import load_json, read_text
from aiox_delegate.system.read_yaml import load_yaml

OWN_FILE = ".aiox/config.yaml"
_CORE_FOLDERS = (".aiox-core", ".aios-core")
_AIDF_FILES = (".ai/config.yml", ".ai/config.yaml", ".ai/config.json")
_FROM_AIOX = {
    "dev": ("execution_mode", "delegate_to", "auto_review"),
    "external_executors": ("enabled", "default_sandbox", "run_dir"),
}
_AIOX_ONLY = ("fast_path",)  # Comes along when AIOX's `dev` block is pasted.
_CHECKLIST_FOLDERS = ("development/checklists", "product/checklists", "checklists")
FOLDER_RULES = ("AGENTS.md", "CLAUDE.md", "GEMINI.md")  # Any folder may have these.
_AGENT_RULES = (*FOLDER_RULES, ".ai/AGENTS.md")

Table = dict[str, Any]


class Project(Struct, frozen=True, kw_only=True):
    folder: Path
    config: Config
    sources: dict[str, Path]  # "section.key" to the file that set it.
    story_folder: Path
    rules: tuple[Path, ...]  # The constitution, and what a developer must always read.
    agent_rules: tuple[Path, ...]
    role_folder: Path  # AIDF's.
    checklist_folders: tuple[Path, ...]  # AIOX's.
    framework: tuple[str, ...]
    framework_exceptions: tuple[str, ...]
    aidf_checks: tuple[tuple[str, Path], ...]


def load(workdir: Path, root: Path | None, frozen: Config | None = None) -> Project:
    """Each kind of file is looked for from `workdir` up to the repository's root. `frozen` stands in for our own."""
    folders = folders_up_to(root, workdir)
    own = _nearest(folders, (OWN_FILE,))
    core = _nearest(folders, _CORE_FOLDERS)
    aidf = _nearest(folders, _AIDF_FILES)
    folder = _project_folder(own, core) or root or workdir
    aiox_home = core.parent if core else folder

    settings: dict[str, Table] = {}
    sources: dict[str, Path] = {}
    aiox: Table = {}
    for path in _aiox_layers(core, workdir):
        layer = _read(path)
        aiox = _merged(aiox, layer)
        _apply(settings, sources, _shared_with_aiox(layer), path)
    if own and not frozen:
        _apply(settings, sources, _known(_read(own), own), own)

    documents = _table(aiox, "documentation_paths")
    story_folder = documents.get("stories_dir") or aiox.get("devStoryLocation") or "docs/stories"
    protected, exceptions = _framework_boundary(aiox)
    return Project(
        folder=folder,
        config=frozen or msgspec.convert(settings, Config),
        sources=sources,
        story_folder=aiox_home / str(story_folder),
        rules=(*_existing(core, ["constitution.md"]), *_always_loaded(aiox, documents, aiox_home)),
        agent_rules=tuple(_existing(folder, list(_AGENT_RULES))),
        role_folder=(aidf.parent if aidf else folder / ".ai") / "roles",
        checklist_folders=_checklist_folders(core),
        framework=_rebased(protected, aiox_home, root),
        framework_exceptions=_rebased(exceptions, aiox_home, root),
        aidf_checks=_placed_aidf_checks(aidf),
    )


def folders_up_to(root: Path | None, workdir: Path) -> list[Path]:
    return [folder for folder in (workdir, *workdir.parents) if root is None or folder.is_relative_to(root)]


def _framework_boundary(aiox: Table) -> tuple[list[str], list[str]]:
    """The patterns that AIOX protects, and the exceptions to them."""
    boundary = _table(aiox, "boundary")
    is_off = boundary.get("frameworkProtection") is False
    protected = [] if is_off else _texts(boundary.get("protected"))
    return protected, _texts(boundary.get("exceptions"))


def _checklist_folders(core: Path | None) -> tuple[Path, ...]:
    if core is None:
        return ()
    return tuple(core / name for name in _CHECKLIST_FOLDERS)


def _placed_aidf_checks(aidf: Path | None) -> tuple[tuple[str, Path], ...]:
    """Each of AIDF's checks, with the folder in which it runs."""
    if aidf is None:
        return ()
    return tuple((command, aidf.parent.parent) for command in _aidf_checks(aidf))


def _project_folder(own_file: Path | None, core: Path | None) -> Path | None:
    if own_file:
        return own_file.parent.parent
    return core.parent if core else None


def _shared_with_aiox(layer: Table) -> dict[str, Table]:
    shared = {}
    for name, keys in _FROM_AIOX.items():
        section = _table(layer, name)
        shared[name] = {key: section.get(key) for key in keys}
    return shared


def _nearest(folders: list[Path], names: tuple[str, ...]) -> Path | None:
    for folder in folders:
        for name in names:
            if (folder / name).exists():
                return folder / name
    return None


def _aiox_layers(core: Path | None, workdir: Path) -> list[Path]:
    layers = [Path.home() / ".aiox/user-config.yaml"]
    if core:
        shipped = [core / f"{name}-config.yaml" for name in ("core", "framework", "project")]
        added = [core.parent / "pro/pro-config.yaml", workdir / "aiox-app.config.yaml", core / "local-config.yaml"]
        layers = [*shipped, *added, *layers]
    return [path for path in layers if path.is_file()]


def _read(path: Path) -> Table:
    text = read_text(path).replace("\xa0", " ")  # Settings pasted from a web page are indented with these.
    data = load_json(text, str(path)) if path.suffix == ".json" else load_yaml(text, str(path))
    if data is not None and not isinstance(data, dict):
        raise InputError(f"{path}: expected settings as `key: value` lines", "see docs/configuration.md")
    return data or {}


def _table(data: Table, key: str) -> Table:
    value = data.get(key)
    return value if isinstance(value, dict) else {}


def _texts(value: object) -> list[str]:
    entries = value if isinstance(value, list) else [value]
    return [entry for entry in entries if isinstance(entry, str)]


def _merged(weaker: Table, stronger: Table) -> Table:
    nested = {key: _merged(_table(weaker, key), value) for key, value in stronger.items() if isinstance(value, dict)}
    return weaker | stronger | nested


def _known(data: Table, path: Path) -> dict[str, Table]:
    """Refuses a mistyped key, and takes one value where a list is due."""
    defaults = Config()
    sections = {}
    for name, section in data.items():
        if name not in defaults.__struct_fields__:
            raise _unknown(path, str(name), [*defaults.__struct_fields__, *_every_key()])
        if section is not None and not isinstance(section, dict):
            raise InputError(f"{path}: {name} must hold `key: value` lines", "see docs/configuration.md")
        sections[name] = _known_section(name, section or {}, getattr(defaults, name), path)
    checklist = sections.get("review", {}).get("checklist")
    if isinstance(checklist, list):
        for entry in checklist:
            _require_keys(entry, ("id", "text", "command"), "review.checklist", path)
    return sections


def _known_section(name: str, section: Table, default: Any, path: Path) -> Table:
    known = {key: value for key, value in section.items() if key not in _AIOX_ONLY}
    for key, value in known.items():
        if name == "providers":
            _require_keys(value, CustomProvider.__struct_fields__, f"providers.{key}", path)
        elif key not in _keys(default):
            raise _unknown(path, f"{name}.{key}", _every_key())
        elif isinstance(getattr(default, key), tuple) and isinstance(value, str):
            known[key] = [value]
    return known


def _every_key() -> list[str]:
    defaults = Config()
    keys = []
    for name in defaults.__struct_fields__:
        keys += [f"{name}.{key}" for key in _keys(getattr(defaults, name))]
    return keys


def _keys(section: object) -> tuple[str, ...]:
    return getattr(section, "__struct_fields__", ())


def _require_keys(value: object, keys: tuple[str, ...], name: str, path: Path) -> None:
    if not isinstance(value, dict):
        return
    for key in value:
        if key not in keys:
            raise _unknown(path, f"{name}.{key}", [f"{name}.{known}" for known in keys])


def _unknown(path: Path, key: str, known: list[str]) -> InputError:
    section, _, last = key.rpartition(".")
    by_last = {name.rpartition(".")[2]: name for name in sorted(known, key=lambda name: name.startswith(section))}
    guess = nearest(last.lower().replace("-", "_"), by_last)
    beside = [name for name in known if name.rpartition(".")[0] == section]
    hint = f"did you mean {by_last[guess]}?" if guess else choose_from(key, beside)
    return InputError(f"{path}: unknown setting {key}", hint)


def _apply(settings: dict[str, Table], sources: dict[str, Path], layer: dict[str, Table], path: Path) -> None:
    for name, section in layer.items():
        for key, value in section.items():
            if value is not None:
                settings.setdefault(name, {})[key] = _checked(name, key, value, path)
                sources[f"{name}.{key}"] = path


def _checked(name: str, key: str, value: Any, path: Path) -> Any:
    """The value as its setting's type. A number or a truth value may stand in quotes."""
    if isinstance(value, str) and key in ("execution_mode", "default_sandbox"):
        value = value.lower()
    try:
        converted = msgspec.convert({name: {key: value}}, Config, strict=not isinstance(value, str))
    except msgspec.ValidationError as error:
        problem = re.sub(r" - at `.*", "", str(error))
        raise InputError(f"{path}: {name}.{key}: {problem}", _remedy(name, key, problem)) from error
    if key.endswith("timeout"):
        seconds(value, f"{path}: {name}.{key}")
    return getattr(getattr(converted, name), key) if isinstance(value, str) else value


def _remedy(name: str, key: str, problem: str) -> str:
    kind = getattr(type(getattr(Config(), name)), "__annotations__", {}).get(key)
    if kind is bool:
        return "use one of: true, false"
    if get_origin(kind) is Literal:
        return f"use one of: {', '.join(get_args(kind))}"
    if problem.startswith("Expected `int"):
        return "write a whole number"
    if problem.startswith("Expected `str"):
        return "quote a command or a pattern that YAML would read as something else; see docs/configuration.md"
    return "see docs/configuration.md"


def _existing(folder: Path | None, names: list[str]) -> list[Path]:
    return [folder / name for name in names if (folder / name).is_file()] if folder else []


def _always_loaded(aiox: Table, documents: Table, home: Path) -> Iterator[Path]:
    def listed(old: str, new: str) -> list[str]:
        return list(dict.fromkeys([*_texts(aiox.get(old)), *_texts(documents.get(new))]))

    fallbacks = listed("devLoadAlwaysFilesFallback", "dev_load_always_files_fallback")
    for name in listed("devLoadAlwaysFiles", "dev_load_always_files"):
        translations = [other for other in fallbacks if Path(other).name == Path(name).name]
        yield from _existing(home, [name, *translations])[:1]


def _rebased(patterns: list[str], home: Path, root: Path | None) -> tuple[str, ...]:
    return anchor(patterns, str(home.relative_to(root or home)))


def _aidf_checks(path: Path) -> list[str]:
    validation = _read(path).get("validation")
    if not isinstance(validation, dict):
        return _texts(validation)
    # `format` is left out, since it usually rewrites files.
    keys = ("pre_commit", "lint", "typecheck", "pre_push", "test", "pre_pr", "build")
    formatters = [command for command in _texts(validation.get("format")) if "check" in command]
    commands = []
    for key in keys:
        commands += [command for command in _texts(validation.get(key)) if command.strip()]
    return commands + formatters
