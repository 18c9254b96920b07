"""The environment of a check: a list of what passes, since no list could name every secret."""

import os
import re
from collections.abc import Collection, Iterable, Mapping
from fnmatch import fnmatchcase
from pathlib import Path

from aiox_delegate.process import supervise_process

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
_SECRET_WORD = re.compile(
    r"(?i)token|secret|passw|passphrase|credential|auth|(?:\b|_|api|access)(?:keys?|pass|pwd)(?:\b|_)"
)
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


def looks_secret(text: str) -> bool:
    """For a variable's name, or a line of a settings file."""
    return bool(_SECRET_WORD.search(text) or _PASSWORD_IN_URL.search(text))


def passed(environment: Mapping[str, str], granted: Collection[str], *, network: bool) -> dict[str, str]:
    """`granted` holds names, or patterns such as `MYAPP_*`."""
    variables = {}
    for name, value in environment.items():
        is_listed = name in _PASSED or name.startswith(_PASSED_FAMILIES)
        if network and name.lower() in _PASSED_WITH_NETWORK:
            is_listed = True
        is_harmless = is_listed and not looks_secret(name) and not _PASSWORD_IN_URL.search(value)
        if is_harmless or name == supervise_process.TOKENS or is_granted(name, granted):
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
