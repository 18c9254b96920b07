"""Tasks, and the header of the commit that each should get."""

from aiox_delegate.tasks.work_kind import Work


def work(title="", **fields):
    return Work(run="20270101-120000-" + fields.get("slug", "task"), title=title, **fields)


FAULT = "Outreach goes out on national holidays"
CASES = [
    (work("Greeting", task_id="1.2"), "feat: greeting [1.2]"),
    (work("User Login With OAuth"), "feat: user login with OAuth"),
    (work("API keys for Acme customers."), "feat: api keys for Acme customers"),
    (work("Éditer le profil"), "feat: éditer le profil"),
    (work("添加登录"), "feat: 添加登录"),
    (work("Fix the rounding of prices"), "fix: fix the rounding of prices"),
    (work("Fix(Cart): Keep the order"), "fix(cart): keep the order"),
    (work("[Bug] Totals are off by one"), 'fix: resolve "totals are off by one"'),
    (work("Checkout crashes on an empty cart"), 'fix: resolve "checkout crashes on an empty cart"'),
    (
        work(FAULT, task_file="## Steps to reproduce\r\n", criteria=["No outreach is sent on a holiday."]),
        "fix: no outreach is sent on a holiday",
    ),
    (
        work(FAULT, prompt="**Actual:** it is sent", criteria=["All tests pass"]),
        'fix: resolve "outreach goes out on national holidays"',
    ),
    (work(FAULT, report="Done.\r\n- **Subject:** `fix: Skip national holidays.`\r\n"), "fix: skip national holidays"),
    (work("Rounding", task_file="Type: refactor", report="Subject: feat: round once"), "refactor: round once"),
    (work("Greeting", report="Subject: feat: greet [skip ci]\nSubject: fix: closes #1"), "feat: greeting"),
    (work("Greeting", report="The mail now reads:\nSubject: Welcome aboard"), "feat: greeting"),
    (work("Add unit tests for the cart"), "test: add unit tests for the cart"),
    (work("Bug report form"), "feat: bug report form"),
    (work("Build the cart"), "feat: build the cart"),
    (work("Rounding", task_file="# TASK\r\n\r\n## Task Type\r\nbugfix\r\n"), "fix: rounding"),
    (work("Rounding", task_file="**Type:** 🔧 Refactoring\n"), "refactor: rounding"),
    (work("Rounding", task_file="| **Story Type** | Bug |\n"), "fix: rounding"),
    (work("Rounding", task_file="The type: test is not declared here."), "feat: rounding"),
    (work("Explain zones", paths=["docs/zones.txt", "README.md"]), "docs: explain zones"),
    (work("Cover zones", paths=["tests/test_zones.py", "src/zones.test.ts"]), "test: cover zones"),
    (
        work("subclass", slug="subclass", prompt="Fix comparing a subclass. See the log."),
        "fix: fix comparing a subclass",
    ),
    (work("fix-login", slug="fix-login", prompt="Goal:\nKeep the session"), "fix: keep the session"),
    (work("x" * 80, slug="x" * 80), "feat: " + "x" * 66),
    (
        work("show the " * 12 + "end", task_id="4.1"),
        "feat: show the show the show the show the show the show the show [4.1]",
    ),
    (work("..."), "feat: delegated change"),
]
