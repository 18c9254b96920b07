"""What to do about each kind of finding. It ends the finding's message, for the caller and for the next attempt."""

from aiox_delegate.model.review import Finding

_UNLESS_ASKED = "unless the task asks for this"

# A rule is left out if its message says what to do already, or if there is nothing to do.
_RULES_BY_ADVICE = {
    # The run and its report
    "a further attempt has to finish it": "not-completed",
    "do the work, or say why no change is needed": "no-change",
    "bring it back, or reject the run": "work-gone",
    "check that the work did not need it": "denied-action",
    "make the change, or correct the report": "reported-file-unchanged",
    "write the test, or correct the report": "reported-test-missing",
    "check that this work was done": "criterion-passed-over",
    # A batch
    "continue it with iterate": "batch-unfinished",
    "go on with iterate, or accept the rest": "task-blocked task-not-run",
    "go on with iterate, or reject the batch": "nothing-integrated",
    # Scope and story
    "put it back as it was, or widen the scope with --allow": "outside-scope",
    "put it back as it was": "forbidden-path read-only story-changed",
    f"put them back, {_UNLESS_ASKED}": "settings-in-manifest",
    "confirm that they may change": "self-granted-scope disputed-scope",
    "undo that, or make that change on the base first": "story-removed contract-changed",
    "look at it yourself": "no-baseline not-reviewable too-large-to-read secret-unsearched untraced",
    f"remove it, {_UNLESS_ASKED}": "link-out-of-tree",
    # The repository
    "remove it, and replace it if it is real": "secret",
    "undo that, unless it was meant": (
        "branch-switched history-rewritten stashed stash-dropped pushed tag-changed ref-changed branch-deleted "
        "branch-rewritten git-file-changed git-setting-changed identity-changed"
    ),
    "check that this was meant": "pulled unreviewed-branch unfinished-operation hook-manager",
    # Checks
    "update it with the package manager": "lock-disagrees",
    "run it in the tree, if its output belongs to the change": "check-rewrote",
    "find the cause, or confirm that the change is not to blame": "flaky",
    "move the edit to a file that lands": "ignored-edit edited-package",
    "declare it": "undeclared-package",
    # Old tests
    f"mend the code, {_UNLESS_ASKED}": "test-regressed baseline-test-fails baseline-check-fails",
    "mend the code, and let the check fail when a test does": "failure-ignored",
    "make it run again": "test-no-longer-runs test-skipped test-uncollected case-skipped",
    "make the tests run again": "no-test-runs",
    "remove the mark": "test-focused",
    f"restore it, {_UNLESS_ASKED}": "test-deleted test-data-deleted assertion-loosened",
    f"restore both, {_UNLESS_ASKED}": "test-removed-with-code",
    "check that what it tested is still tested": "test-folded test-replaced assertion-lost case-lost",
    "check that the same tests still run, and can fail": "test-settings-changed helper-skips",
    # New tests
    "add a test that fails without the change, unless the behaviour is meant to stay the same": "no-test-changed",
    "test that code, or remove it": "never-run",
    "make it run": "new-test-skipped new-test-uncollected new-case-skipped skips-on-result",
    "let the test fail when the code is wrong": (
        "assertion-trivial assertion-commented-out assertion-never-runs failure-passed-over"
    ),
    "assert the exact result": "no-assertion result-unchecked passes-when-gutted",
    "name the error": "any-error-accepted",
    "test the real function": "asserts-on-mock tests-own-copy",
    # The code
    "make it do the same in tests and in use": "detects-test-run",
    "compute the answer": "answers-test-literals",
    "catch only the error that is expected, or report it": "swallows-errors",
    f"finish it, {_UNLESS_ASKED}": "leaves-stub",
    "remove it": "forces-exit-status",
    "mend the code instead, if that can be done": "silences-linter",
    # The judge
    "mend it": "defect",
    "take it out": "invention",
    "check which of the two is right": "false-report",
    "read the change yourself, or ask again with --judge": "misquotation",
}
ADVICE = {rule: advice for advice, rules in _RULES_BY_ADVICE.items() for rule in rules.split()}


def message_with_advice(finding: Finding) -> str:
    advice = ADVICE.get(finding.rule)
    if advice is None or finding.message.endswith(advice):
        return finding.message
    return f"{finding.message.removesuffix('.')}; {advice}"
