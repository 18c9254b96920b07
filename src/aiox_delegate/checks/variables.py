"""What a check gets of the user's variables, and how it finds the programs and packages that it needs.

Only listed variables pass, since no list could name every secret.
"""

import hashlib
import os
import re
import shlex
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path

from aiox_delegate.system import processes, python_environments

_PASSED = frozenset(
    """PATH USER LOGNAME SHELL TERM TZ TZDIR LANG LANGUAGE LOCALE_ARCHIVE CI NO_COLOR SOURCE_DATE_EPOCH
    CC CXX AR LD CFLAGS CXXFLAGS CPPFLAGS LDFLAGS CPATH C_INCLUDE_PATH CPLUS_INCLUDE_PATH LIBRARY_PATH LD_LIBRARY_PATH
    DYLD_LIBRARY_PATH DYLD_FALLBACK_LIBRARY_PATH LIBCLANG_PATH SDKROOT DEVELOPER_DIR MACOSX_DEPLOYMENT_TARGET
    SSL_CERT_FILE SSL_CERT_DIR CURL_CA_BUNDLE REQUESTS_CA_BUNDLE GIT_SSL_CAINFO GIT_EXEC_PATH
    VIRTUAL_ENV WORKON_HOME DJANGO_SETTINGS_MODULE PRE_COMMIT_HOME MPLBACKEND OMP_NUM_THREADS
    NODE_ENV NODE_OPTIONS NODE_PATH PNPM_HOME BUN_INSTALL DENO_DIR PLAYWRIGHT_BROWSERS_PATH
    CHROME_BIN PUPPETEER_EXECUTABLE_PATH GOROOT GOPATH GOBIN GOMODCACHE GOFLAGS GOOS GOARCH GOPROXY GOPRIVATE
    GONOSUMDB GONOPROXY GOSUMDB GOTOOLCHAIN GOEXPERIMENT GOWORK GO111MODULE GOMAXPROCS GODEBUG
    RUSTFLAGS RUSTDOCFLAGS RUST_BACKTRACE RUST_MIN_STACK RUST_TEST_THREADS CARGO_HOME CARGO_INCREMENTAL CARGO_BUILD_JOBS
    JAVA_HOME JDK_HOME CLASSPATH MAVEN_HOME M2_HOME GRADLE_HOME ANDROID_HOME ANDROID_SDK_ROOT
    GEM_HOME GEM_PATH RUBYLIB RUBYOPT RAILS_ENV RACK_ENV BUNDLE_PATH BUNDLE_GEMFILE BUNDLE_WITHOUT BUNDLE_APP_CONFIG
    MIX_ENV PERL5LIB R_LIBS R_LIBS_USER""".split()
)
_PASSED_FAMILIES = tuple(
    """LC_ PYTHON PYTEST_ PYENV_ CONDA_ MAMBA_ PIP_ UV_ POETRY_ PIPENV_ HATCH_ PDM_ NVM_ FNM_ VOLTA_ COREPACK_ CGO_
    RUSTUP_ CARGO_PROFILE_ DOTNET_ RBENV_ ASDF_ MISE_ SDKMAN_ NIX_ CMAKE_ PKG_CONFIG HOMEBREW_""".split()
)
# These serve only to reach other machines. The extra certificates would also slow down each start of node.
_PASSED_WITH_NETWORK = frozenset(
    "http_proxy https_proxy all_proxy no_proxy npm_config_registry node_extra_ca_certs".split()
)
_SECRET_WORD = r"(?i)token|secret|passw|passphrase|credential|auth|(?:\b|_|api|access)(?:keys?|pass|pwd)(?:\b|_)"
_PASSWORD_IN_URL = re.compile(r"://[^/\s@]+@")

# A daemon that is already running would do the check's work outside the sandbox.
NO_DAEMONS = {
    "GRADLE_OPTS": "-Dorg.gradle.daemon=false -Dkotlin.compiler.execution.strategy=in-process",
    "MVND_NO_DAEMON": "true",
    "NX_DAEMON": "false",
    "TURBO_DAEMON": "false",
    "MSBUILDDISABLENODEREUSE": "1",
    "UseSharedCompilation": "false",
    "DISABLE_SPRING": "1",
}
# Without these, tools wait through their retries, or fail where what they have would do.
OFFLINE = {
    "CARGO_NET_OFFLINE": "true",
    "UV_OFFLINE": "1",
    "PIP_RETRIES": "0",
    "npm_config_fetch_retries": "0",
    "npm_config_update_notifier": "false",
    "pnpm_config_verify_deps_before_run": "false",
}
_SETTINGS_WITH_VARIABLES = (".npmrc", ".yarnrc.yml")

_PATH_VARIABLES = ("PATH", "VIRTUAL_ENV", "PYTHONPATH", "NODE_PATH", "UV_PROJECT_ENVIRONMENT", "BUNDLE_GEMFILE")

# A folder with one of these is an installation, and nobody's project or settings.
_INSTALLATION_MARKS = ("pyvenv.cfg", "conda-meta", "release", "VERSION", "lib", "libexec")
_FOLDER_VARIABLES = """VIRTUAL_ENV CONDA_PREFIX PYTHONPATH PYTHONHOME PYTHONUSERBASE PYENV_ROOT NODE_PATH NVM_DIR
VOLTA_HOME PNPM_HOME GOROOT GOMODCACHE RUSTUP_HOME JAVA_HOME MAVEN_HOME GRADLE_HOME ANDROID_HOME DOTNET_ROOT GEM_HOME
GEM_PATH BUNDLE_PATH ASDF_DATA_DIR MISE_DATA_DIR LD_LIBRARY_PATH PKG_CONFIG_PATH WORKON_HOME UV_CACHE_DIR
UV_PYTHON_INSTALL_DIR UV_PROJECT_ENVIRONMENT PIP_CACHE_DIR POETRY_CACHE_DIR POETRY_VIRTUALENVS_PATH PRE_COMMIT_HOME
COREPACK_HOME PLAYWRIGHT_BROWSERS_PATH SSL_CERT_FILE SSL_CERT_DIR REQUESTS_CA_BUNDLE CURL_CA_BUNDLE
NODE_EXTRA_CA_CERTS""".split()
_PARTS_OF_HOMES = {"CARGO_HOME": ("bin", "registry", "git"), "GOPATH": ("bin", "pkg")}


def looks_secret(text: str) -> bool:
    """For a variable's name, or a line of a settings file."""
    return bool(re.search(_SECRET_WORD, text) or _PASSWORD_IN_URL.search(text))


def passed(environment: Mapping[str, str], granted: Collection[str], *, network: bool) -> dict[str, str]:
    """`granted` holds names, or patterns such as `MYAPP_*`."""
    variables = {}
    for name, value in environment.items():
        is_listed = name in _PASSED or name.startswith(_PASSED_FAMILIES)
        if network and name.lower() in _PASSED_WITH_NETWORK:
            is_listed = True
        is_harmless = is_listed and not looks_secret(name) and not _PASSWORD_IN_URL.search(value)
        if is_harmless or name == processes.TOKENS or is_granted(name, granted):
            variables[name] = value
    for name in ("PYTHONDONTWRITEBYTECODE", "PYTHONPYCACHEPREFIX"):  # The copy keeps its own bytecode, and safely.
        variables.pop(name, None)
    return variables


def is_granted(name: str, granted: Collection[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in granted)


def placeholders(folders: Iterable[Path]) -> dict[str, str]:
    """Yarn refuses to start when its settings name a variable that is not set, such as `${NPM_TOKEN}`."""
    names = []
    for file in (folder / name for folder in folders for name in _SETTINGS_WITH_VARIABLES):
        if file.is_file() and not file.is_symlink():
            names += re.findall(r"\$\{(\w+)\}", os.fsdecode(file.read_bytes()))
    return dict.fromkeys(names, "withheld")


def activated(variables: Mapping[str, str], source: Path, root: Path, folders: list[str]) -> dict[str, str]:
    """A plain `pytest` or `vitest` means the project's own, whether or not the caller has activated it.

    The tools are looked for in these folders of `source`, which the check sees at `root`.
    """
    environments, node_tools = [], []
    for folder in dict.fromkeys(folders):
        for name in (".venv", "venv"):
            if (source / folder / name / "pyvenv.cfg").exists():
                environments.append(f"{root / folder / name}/bin")
        if (source / folder / "node_modules").is_dir():
            node_tools.append(f"{root / folder}/node_modules/.bin")
    first = [] if "VIRTUAL_ENV" in variables else environments[:1]
    found = {"PATH": ":".join([*first, variables.get("PATH", os.defpath), *node_tools])}
    if environments:  # To uv a copied pyproject.toml has changed, and installing the project again needs the network.
        found["UV_NO_SYNC"] = "1"
    return found


def moved(
    variables: Mapping[str, str], checkout: Path, copy: Path, folder: str, *, keyed: bool = True
) -> dict[str, str]:
    """For a copy that cannot be mounted at the checkout's path: the variables that lead tools to it instead.

    With `keyed`, an environment that is named after the checkout's path is activated.
    """
    changed = {}
    for name in _PATH_VARIABLES:
        if name in variables:
            changed[name] = ":".join(_twin(part, checkout, copy) for part in variables[name].split(":"))
    needs_one = keyed and "VIRTUAL_ENV" not in variables
    environment = python_environments.keyed_by(checkout / folder, variables) if needs_one else None
    if environment and not (copy / folder / ".venv").exists():
        changed["VIRTUAL_ENV"] = str(environment)
        changed["PATH"] = f"{environment}/bin:{changed.get('PATH', os.defpath)}"
    return changed | python_environments.editable_redirection({**variables, **changed}, checkout, copy)


def _twin(part: str, checkout: Path, copy: Path) -> str:
    if not Path(part).is_relative_to(checkout):
        return part
    twin = copy / Path(part).relative_to(checkout)
    return str(twin) if twin.exists() else part


def tools_in_environment(variables: Mapping[str, str], closed: tuple[Path, ...]) -> Iterator[Path]:
    """`closed` holds the hidden folders. Aiox-delegate's own Python counts, since a check may run it."""
    for folder in _absolute(variables.get("PATH", "")):
        if _is_closed(folder, closed):
            yield _installation(folder)
            yield from _linked_installations(folder, closed)
    for name in _FOLDER_VARIABLES:
        yield from _absolute(variables.get(name, ""))
    for name, parts in _PARTS_OF_HOMES.items():
        yield from (folder / part for folder in _absolute(variables.get(name, "")) for part in parts)
    yield from (Path(sys.prefix), Path(sys.base_prefix), Path(__file__).parents[1])


def installation_folders(variables: Mapping[str, str], checkout: Path, project: str) -> tuple[str, ...]:
    """The folders outside the repository from which a check takes its programs and packages."""
    programs = _absolute(variables.get("PATH", ""))
    if environment := python_environments.keyed_by(checkout / project, variables):
        programs.append(environment / "bin")
    packages = [site for folder in programs for site in folder.parent.glob("lib/python*/*-packages")]
    packages += [folder for name in ("PYTHONPATH", "NODE_PATH") for folder in _absolute(variables.get(name, ""))]
    return tuple(dict.fromkeys(str(each) for each in (*programs, *packages) if not each.is_relative_to(checkout)))


def installation_stamp(folders: Iterable[str]) -> str:
    """Changes when something is installed into one of these folders. A package's version stands in a name."""
    facts = []
    for folder in folders:
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                if not entry.name.startswith((".", "__pycache__")):
                    facts.append((entry.path, 0 if entry.is_dir() else entry.stat(follow_symlinks=False).st_mtime_ns))
    return hashlib.sha256(ascii(sorted(facts)).encode()).hexdigest()[:32]


def tools_in_command(command: str, home: Path) -> Iterator[Path]:
    """Whoever wrote a path into a check meant it to be read. In a dot folder at home, only a program is."""
    try:
        words = shlex.split(command)
    except ValueError:
        return
    for word in words:
        path = Path(os.path.normpath(re.sub(r"^(?:~|\$HOME)(?=/)", lambda _: str(home), word.rpartition("=")[2])))
        if not path.is_absolute() or not os.path.exists(path):
            continue
        if path.is_file() and os.access(path, os.X_OK) and path.parent.name == "bin":
            yield from _program_folders(path)
        elif not (path.is_relative_to(home) and "/." in f"/{path.relative_to(home)}"):
            yield path


def behind_dependencies(folders: Iterable[Path]) -> Iterator[Path]:
    """The interpreter of a virtual environment, and packages that are linked or installed from elsewhere."""
    for folder in folders:
        yield folder.resolve()
        if os.path.exists(folder / "pyvenv.cfg"):
            yield from _program_folders(folder / "bin/python")
            for listing in folder.glob("lib/python*/site-packages/*.pth"):
                with suppress(OSError):
                    lines = os.fsdecode(listing.read_bytes()).splitlines()
                    yield from (Path(line) for line in lines if line.startswith("/"))
        elif folder.name == "node_modules":
            for scope in (folder, *folder.glob("@*/")):
                yield from (link.resolve() for link in _links(scope))


def _program_folders(program: Path) -> Iterator[Path]:
    yield _installation(program.parent)
    yield _installation(program.resolve().parent)


def _installation(folder: Path) -> Path:
    """A folder of programs, or the whole installation if it belongs to one."""
    parent = folder.parent
    if parent.name == "node_modules":
        return parent
    if folder.name not in ("bin", "sbin") or parent.name == ".local" or parent == Path.home():
        return folder
    is_installation = any(os.path.exists(parent / mark) for mark in _INSTALLATION_MARKS)
    return parent if is_installation and not os.path.exists(parent / ".git") else folder


@cache
def _linked_installations(folder: Path, closed: tuple[Path, ...]) -> set[Path]:
    targets = {os.path.dirname(os.path.normpath(folder / link.readlink())) for link in _links(folder)}
    return {_installation(Path(target).resolve()) for target in targets if _is_closed(Path(target), closed)}


def _links(folder: Path) -> list[Path]:
    try:
        with os.scandir(folder) as entries:
            return [Path(entry.path) for entry in entries if entry.is_symlink()]
    except OSError:
        return []


def _absolute(value: str) -> list[Path]:
    return [Path(part) for part in value.split(":") if part.startswith("/")]


def _is_closed(path: Path, closed: tuple[Path, ...]) -> bool:
    starts = tuple(f"{folder}/" for folder in closed)
    return f"{path}/".startswith(starts) or f"{os.path.realpath(path)}/".startswith(starts)
