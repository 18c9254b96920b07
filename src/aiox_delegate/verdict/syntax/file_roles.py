"""What a file is to the tests, by its path alone."""

import re
from functools import lru_cache
from typing import Literal

from aiox_delegate.model.scope import LINTER_SETTINGS, TEST_RUNNER_SETTINGS
from aiox_delegate.verdict.syntax.syntax_tree import grammar_of

_SCRIPT = r"[cm]?[jt]sx?"
_PROGRAM = (
    rf"\.(?:py|{_SCRIPT}|go|rs|java|kt|scala|groovy|clj|cs|fs|swift|mm?|c|cc|cpp|cxx|rb|php|pl|t|exs|erl|hs|ml|lua|dart"
    r"|[rR]|jl|zig|sh|bash|zsh|bats|ps1|feature|robot|sol|coffee)$"
)
_TEST_FOLDER = (
    r"(?:^|/)(?:[Tt]ests?|__tests?__|__mocks__|__snapshots__|__fixtures__|testdata|e2e|cypress|[\w.-]+[_.-][Tt]ests"
    r"|src/\w+Test|src/testFixtures|testsuite)/"
)
_TEST_NAME = (
    r"(?:^|/)(?:tests?[_.-][^/]*|[^/]+[_.-](?:tests?|spec)\.\w+|[^/]+\.(?:cy|e2e|test-d)\.\w+|[^/]+\.(?:bats|t"
    r"|feature|robot)"
    r"|(?:Test[A-Z]\w*|\w+(?:Tests?|TestCase|[a-z]IT))\.(?:java|kt|scala|groovy|cs|fs|swift|php|cpp))$"
)
_SUPPORT_NAME = rf"(?:^|/)(?:conftest\.py|(?:setupTests|(?:jest|vitest)[.-]setup)\.{_SCRIPT})$|\.snap$"
_SAMPLE_FOLDER = r"(?:^|/)(?:testdata|test[_-]data|fixtures?|__fixtures__|__snapshots__|__mocks__|node_modules)/"
_CONFIGURATION = rf"(?:^|/)(?:{TEST_RUNNER_SETTINGS})$"
_SHARED = (
    r"(?:^|/)(?:package\.json|pyproject\.toml|setup\.cfg|Cargo\.toml|pom\.xml|build\.gradle(?:\.kts)?|(?:GNUm"
    r"|[Mm])akefile"
    rf"|vite\.config\.{_SCRIPT})$"
)
_NEEDS_NO_TEST = (
    r"(?i)\.(?:md|mdx|markdown|rst|adoc|txt|pdf|png|jpe?g|gif|svg|ico|webp|avif|bmp|woff2?|[ot]tf|eot|mp[34]|webm|wav"
    r"|lock|lockb|lockfile|sum|po|pot|mo|log|example|sample|css|scss|less|pyi|d\.ts)$|^(?:docs?|\.\w+)/|/docs/[^/]*$"
    r"|(?:^|/)(?:\.[^/]*|(?:licen[cs]e|copying|notice|authors|changelog|changes|codeowners|readme)(?:-\w+)?|py\.typed"
    r"|[\w-]+-(?:lock|shrinkwrap)\.(?:json|yaml)|go\.mod|manifest\.in|[jt]sconfig[\w.]*\.json|(?:mypy|ruff|biome)\.\w+"
    rf"|(?:eslint|prettier)\.config\.{_SCRIPT})$"
)
_LINTER_SETTINGS = rf"(?:^|/)(?:{LINTER_SETTINGS}|pyproject\.toml|setup\.cfg)$"
_BENCHMARK = (
    r"(?:^|/)(?:bench(?:es|marks?)?|[\w.]+\.Benchmarks?|jmh)/|(?:^|/)bench(?:mark)?_[^/]*$|[._]bench(?:mark)?\.\w+$"
)
_BUILD_FILE = (
    r"(?:^|/)(?:build\.rs|setup\.py|Rakefile|Gemfile|[\w.-]*Dockerfile|CMakeLists\.txt|meson\.build|[jJ]ustfile"
    r"|go\.work"
    rf"|gradlew(?:\.bat)?|mvnw|gradle[\w-]*\.properties|(?:webpack|rollup|babel|tsup|esbuild)\.config\.{_SCRIPT})$"
    r"|\.(?:gemspec|csproj|sln|slnx|props|targets|nuspec|gradle|gradle\.kts|versions\.toml|cmake|bazel)$"
)


@lru_cache(1 << 17)  # Each reader asks again about every path of the change.
def role(path: str) -> Literal["test", "test-config", "code", "other"]:
    if re.search(_CONFIGURATION, path) and not is_sample(path):
        return "test-config"
    if _is_test(path):
        return "test"
    if is_shared(path) or re.search(_NEEDS_NO_TEST, path) or re.search(_BUILD_FILE, path):
        return "other"
    is_shipped = re.match(r"(?:src|lib|app)/(?!jmh/|[\w.]+\.Benchmarks?/)", path) and ".bench." not in path
    return "other" if re.search(_BENCHMARK, path) and not is_shipped else "code"


def wants_content(path: str) -> bool:
    return (
        role(path) in ("test", "test-config") or is_shared(path) or configures_a_linter(path) or bool(grammar_of(path))
    )


def may_hold_tests(path: str) -> bool:
    """Whether tests can be read from the file. Rust keeps them beside the code."""
    return grammar_of(path) is not None and (role(path) == "test" or path.endswith(".rs"))


def is_shared(path: str) -> bool:
    """Whether the file can hold test settings among others."""
    return re.search(_SHARED, path) is not None and not is_sample(path)


def holds_settings(path: str) -> bool:
    is_conftest = path.rpartition("/")[2] == "conftest.py" and not is_sample(path)
    return is_conftest or is_shared(path) or role(path) == "test-config"


def configures_a_linter(path: str) -> bool:
    return re.search(_LINTER_SETTINGS, path) is not None and not is_sample(path)


def is_support(path: str) -> bool:
    """Whether the file's name says that it serves the tests."""
    serves = re.search(r"(?i)(?:/(?:helpers|support)/.*|(?:helpers?|utils?|common|setup|conftest|\blib)\.\w+)$", path)
    return serves is not None and not is_named_as_test(path)


def is_sample(path: str) -> bool:
    """Whether the file is something that tests read, though it may look like a test itself."""
    return re.search(_SAMPLE_FOLDER, path) is not None


def is_program(path: str) -> bool:
    return re.search(_PROGRAM, path) is not None and not is_sample(path)


def is_named_as_test(path: str) -> bool:
    return re.search(_TEST_NAME, path) is not None and re.search(_PROGRAM, path) is not None


def _is_test(path: str) -> bool:
    if re.search(r"(?:^|/)(?:src/main/(?:java|kotlin|scala)/|README[\w.]*$)", path):
        return False
    if path.endswith(".go") and not is_sample(path) and not re.search(_TEST_FOLDER, path):
        return path.endswith("_test.go")
    if re.search(_TEST_FOLDER, path):
        return not (path.startswith("docs/") and re.search(_NEEDS_NO_TEST, path.rpartition("/")[2]))
    in_specs = re.search(r"(?:^|/)spec/.*\.rb$", path)
    named = is_named_as_test(path) and not re.search(r"[_-]spec\.(?:py|rs)$", path)
    return named or bool(in_specs or re.search(_SUPPORT_NAME, path))
