"""What an untracked file is, by its path: a cache, an installed dependency, build output or a secret."""

import re
from collections.abc import Container

_CACHE = re.compile(
    r"(?:^|/)(?:"
    r"(?:\.(?:pytest_cache|mypy_cache|ruff_cache|hypothesis|tox|nox|turbo|nyc_output|gradle|parcel-cache)"
    r"|node_modules|[^/]+\.egg-info|\.husky/_|\.claude/\.cc-writes)/"
    r"|(?:__pycache__/[^/]+\.pyc|\.coverage(?:\.[^/]+\.(?:pid)?\d+\.\w+(?:\.H\w+h)?)?|\.(?:es|style)lintcache|\.DS_Store"
    r"|[^/]+\.(?:tsbuildinfo|aiox-partial))\Z)"
)
_GENERATED = frozenset(
    """node_modules site-packages vendor target dist build out coverage htmlcov .next .nuxt .output .svelte-kit
    .tox""".split()
)
_SECRET_STARTS = (".env", "id_rsa", "id_ecdsa", "id_ed25519")
_SECRET_ENDS = (".env", ".pem", ".key", ".p12", ".pfx", ".jks", ".keystore")
_SECRET_NAMES = ".npmrc .pypirc .netrc credentials.json secrets.json secrets.toml secrets.yaml secrets.yml".split()


def is_cache(path: str, files: Container[str]) -> bool:
    """Caches are a closed list. `files` is all in the tree, since a virtual environment is known by its marker."""
    if _CACHE.search(path):
        return True
    folder, name, _ = f"/{path}".partition("/.venv/" if ".venv/" in path else "/venv/")
    marker = f"{folder}{name}pyvenv.cfg".removeprefix("/")
    return bool(name) and marker in files


def is_bytecode(path: str) -> bool:
    return path.endswith(".pyc") and "__pycache__/" in path


def holds_secrets(path: str) -> bool:
    """Whether the name is one that people give to an ignored file of secrets."""
    name = path.rpartition("/")[2].lower()
    return name.startswith(_SECRET_STARTS) or name.endswith(_SECRET_ENDS) or name in _SECRET_NAMES


def is_generated(path: str) -> bool:
    """Installed packages and build output carry sample keys and `.env` files that are nobody's secret."""
    return not _GENERATED.isdisjoint(path.split("/")[:-1])


def is_dependency(folder: str, has_pyvenv_cfg: bool) -> bool:
    return has_pyvenv_cfg or f"/{folder}".endswith(("/node_modules/", "/vendor/"))
