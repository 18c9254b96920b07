"""When a criterion is settled by a command, and which commands are safe to run. No other text of a story is run."""

import re
from collections.abc import Collection

from aiox_delegate.model.job import Requirement
from aiox_delegate.model.task import Task

_PASSING = frozenset(
    """pass passes passing passed succeed succeeds successfully green clean cleanly
    passa passam passando passar pasa pasan pasando sucesso éxito""".split()
)
_FILLER = frozenset(
    """all the and still must should is are run runs running with without no zero errors error existing new
    test tests suite unit lint linting eslint typecheck type check checks typescript compilation build command
    e y o os a as el los las todos testes pruebas sem sin com con erro erros errores deve devem debe deben
    continua continuam""".split()
)
_SAYS_PASSES = (
    r"\b(?:exits?|returns?)(?: with)?(?: (?:exit )?(?:code|status))? (?:0|zero)\b"
    r"|\b(?:runs?|completes?|finishes|builds?|compiles?|reports?|has) (?:without|with no|no|zero) errors\b"
    r"|\b(?:completes?|finishes|builds|compiles|exits?) (?:successfully|cleanly)\b"
)
# With one of these words, a failing command may be just what the criterion asks for.
_CONDITIONS = frozenset(
    """not t never fail fails failing failure failures except unless if when until before only given either or
    não nao falha falham exceto se quando ou falla fallan excepto si cuando""".split()
)

_VERIFY = (
    r"(?:ensure|make sure|verify|confirm|check|validate|run|ask|garantir|garanta|verificar|verifique|executar|"
    r"perguntar|pergunte|asegurar|ejecutar|preguntar)\b|确保|验证|询问"
)
_FURTHER_WORK = (
    r"(?:\b(?:and|then)|[,;.]) (?:also )?"
    r"(?:add|remove|delete|update|write|create|implement|rename|move|refactor|document|replace|bump|clean up) "
)
_CHECKPOINT = r"(?i)\W*(?:(?:final )?checkpoint|(?:最终)?检查点)(?: final| \d+)?\s*(?:$|[-—–:：]\s*)"
_ASK_THE_USER = r"(?i)\bask the user if (?:any )?questions arise"
_ALL_TESTS_PASS = (
    r"(?:(?:ensure|make sure|verify|confirm) (?:that )?)?(?:all )?(?:the )?(?:existing |current )?"
    r"(?:tests|test suite) (?:still |must |should |continues? to |are )?pass(?:es|ing)?"
    r"|run (?:all|the full|the whole) (?:the )?(?:tests|test suite)"
)
_WITHIN_SCOPE = (
    r"(?:all )?changes (?:are |stay )?(?:with)?in (?:the )?(?:allowed )?scope|no changes outside (?:the )?scope"
)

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


def requirement(name: str, text: str, declared: Collection[str]) -> Requirement:
    """A command that must pass is run. It settles the criterion only if the text asks for nothing more.

    "`pnpm test` passes" is settled by its command. "ESLint passes with no warnings (`pnpm lint`)" fails with its
    command, but needs judgement to pass. "`pnpm lint` reports fewer warnings" has no command that must pass.
    """
    named, rest = _commands_and_rest(text)
    words = set(re.findall(r"\w+", re.sub(_SAYS_PASSES, "passes", rest.casefold())))
    if not words & _PASSING or words & _CONDITIONS:
        return Requirement(name, text)
    # Without backticks nothing shows where a runner's arguments end and the sentence goes on.
    bare = "`" not in text
    commands = tuple(command for command in named if command in declared or is_known_runner(command, bare=bare))
    if not commands:
        return Requirement(name, text)
    says_only_that = len(commands) == len(named) and words <= _PASSING | _FILLER
    return Requirement(name, text, commands, commands_suffice=says_only_that)


def _commands_and_rest(text: str) -> tuple[list[str], str]:
    if "`" in text:
        return re.findall(r"`([^`\n]+)`", text), re.sub(r"`[^`\n]+`", " ", text)
    command, _, rest = text.strip().rpartition(" ")
    return [command], rest


def asks_that_tests_pass(text: str) -> bool:
    """Whether it says only something like "All existing tests pass"."""
    statements = _statements(re.sub(_CHECKPOINT, "", text, count=1) if re.match(_CHECKPOINT, text) else text)
    return bool(statements) and all(re.fullmatch(_ALL_TESTS_PASS, statement) for statement in statements)


def asks_for_scope(text: str) -> bool:
    """Whether it says only something like "All changes within scope"."""
    return bool(re.fullmatch(_WITHIN_SCOPE, " ".join(_statements(text))))


def _statements(text: str) -> list[str]:
    lines = re.sub(_ASK_THE_USER, "", text).casefold().splitlines()
    return list(filter(None, (" ".join(re.findall(r"\w+", line)) for line in lines)))


def only_verifies(task: Task) -> bool:
    """A wrong yes would skip real work, as in "Ensure that names are unique". So the title must leave no doubt."""
    checkpoint = re.match(_CHECKPOINT, task.title)
    if not checkpoint and not asks_that_tests_pass(task.title[:200]):
        return False
    lines = [line for line in task.body.splitlines() if line.strip() and task.title not in line]
    demands = [re.sub(r"^(?:[\W\d_]|(?<=\[)[xX])*", "", line) for line in lines]
    demands = [demand for demand in demands if not demand.startswith("Requirements:")]
    if checkpoint and not demands:
        demands = [task.title[checkpoint.end() :] or "verify"]
    if any(re.search(_FURTHER_WORK, text.casefold()) for text in (task.title, *demands)):
        return False
    return all(re.match(_VERIFY, demand.casefold()) for demand in demands)


def is_known_runner(command: str, *, bare: bool = False) -> bool:
    """Whether this is one plain call of a known test or build runner, with no shell syntax."""
    call = re.fullmatch(_RUNNER, command)
    if call is None or (bare and call["arguments"]):
        return False
    # In `pytest tests/test_install.py` the word only names what is tested.
    words = (word for word in command.split() if not re.fullmatch(_TEST_FILE, word))
    return not re.search(_SIDE_EFFECT, " ".join(words))
