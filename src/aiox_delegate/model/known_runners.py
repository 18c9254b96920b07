"""Which commands, found in a story's prose, are safe to run as checks."""

import re

_SCRIPT = r"(?:test|tests|lint|typecheck|type-check|check|build|compile|quality|verify|validate|coverage|e2e)[\w:.-]*"
_NODE_TOOL = r"(?:jest|vitest|mocha|ava|tsc|eslint|playwright test|prettier --check|biome (?:check|lint))"
_PYTHON_TOOL = (
    r"(?:pytest|unittest|mypy|pyright|ty check|flake8|pylint|tox|nox|ruff check|ruff format --check|black --check)"
)
_RUNNER = (
    "(?:"
    + "|".join(
        (
            rf"(?:npm|pnpm|yarn|bun)(?: (?:-r|--filter[= ]\S+|-w \S+))*(?: turbo)?(?: run)? {_SCRIPT}",
            rf"(?:(?:npx|pnpm|yarn|pnpm exec) )?{_NODE_TOOL}",
            rf"(?:(?:uv|poetry|pdm|hatch) run )?(?:python3? -m )?{_PYTHON_TOOL}",
            r"node --test|deno (?:test|lint|check)",
            r"cargo (?:test|build|check|clippy|nextest run|fmt --check)",
            r"go (?:test|build|vet)|golangci-lint run",
            rf"(?:make|just) {_SCRIPT}",
            r"(?:mvn|\./mvnw|gradle|\./gradlew)(?: clean)? (?:test|verify|check|build|compile)",
            r"(?:dotnet|swift|mix) (?:test|build)|ctest|(?:bundle exec )?rspec|phpunit",
        )
    )
    + r")(?P<arguments>(?: [\w@%+=:,./*~\[\]'\"-]+)*)"
)
# `make test deploy` and `go test -exec rm` start like a runner and end as something else.
_SIDE_EFFECT = (
    r"deploy|publish|(?<!-)release|install|\bpush\b|-(?:tool)?exec\b|(?::|--)(?:watch|ui|fix|write|update)|--basetemp"
)
_TEST_FILE = r"[\w.][\w./-]*(?:\.(?:py|[cm]?[jt]sx?|go|rs|rb|php)(?:::\w+)*|/\.\.\.)"


def is_known_runner(command: str, *, bare: bool = False) -> bool:
    """Whether this is one plain call of a known test or build runner, with no shell syntax."""
    call = re.fullmatch(_RUNNER, command)
    if call is None or (bare and call["arguments"]):
        return False
    # In `pytest tests/test_install.py` the word only names what is tested.
    words = (word for word in command.split() if not re.fullmatch(_TEST_FILE, word))
    return not re.search(_SIDE_EFFECT, " ".join(words))
