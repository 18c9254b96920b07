import pytest

from aiox_delegate.model.requirements import requirement


@pytest.mark.parametrize(
    ("text", "commands"),
    [
        ("`pnpm test` passes", ["pnpm test"]),
        ("npm test passes", ["npm test"]),
        ("All existing tests still pass (`go test ./...`)", ["go test ./..."]),
        ("`npm run lint` and `npx tsc --noEmit` pass.", ["npm run lint", "npx tsc --noEmit"]),
        ("`npm run build` completes without errors", ["npm run build"]),
        ("`cargo test --release` exits with code 0", ["cargo test --release"]),
        ("`pytest tests/test_install.py::test_a` passes", ["pytest tests/test_install.py::test_a"]),
        ("`./verify.sh` passes", ["./verify.sh"]),
        ("`./other.sh` passes", []),
        ("`npm test` does not pass", []),
        ("`npm test` exits with code 1", []),
        ("`npm test` passes, except for the two known failures", []),
        ("`npm test` is documented", []),
        ("`npm test && rm -r src` passes", []),
        ("`npm test $(id)` passes", []),
        ("`npm run deploy` succeeds", []),
        ("`make test deploy` passes", []),
        ("`go test -exec ./x.go ./...` passes", []),
    ],
)
def test_only_a_declared_check_or_a_known_runner_settles_a_criterion(text, commands):
    found = requirement("AC1", text, {"./verify.sh"})
    assert (list(found.commands), found.commands_suffice) == (commands, bool(commands))


@pytest.mark.parametrize(
    ("text", "command"),
    [
        ("ESLint passes with no warnings (`pnpm lint`)", "pnpm lint"),
        ("`npm test` passes in under a second", "npm test"),
        ("`npm test` and `rm -r src` pass", "npm test"),
    ],
)
def test_a_command_is_run_though_the_criterion_asks_for_more(text, command):
    found = requirement("AC1", text, ())
    assert (found.commands, found.commands_suffice) == ((command,), False)
