import textwrap

import pytest

from aiox_delegate.tasks.formats import read
from aiox_delegate.tasks.formats.prompt import read_prompt

PLAIN = """Add an export.
Acceptance criteria:
- It saves, quickly
Allowed paths: src/a.py, src/*.{js,ts} (both, please)
Do not touch: `src/core/`
Non-goals: imports, new colours
Checks: make test, python -c 'print(1, 2)'
"""
HEADED = """# Export
## Acceptance Criteria
1. It saves, quickly
## File scope
- src/a.py
- `src/*.{js,ts}`
## Files not to change
- src/core/
## Out of scope
- imports
- new colours
## Validation commands
```sh
# quick
make test
python -c 'print(1, 2)'
```
"""
BOLD = """**Acceptance criteria:** It saves, quickly

**Scope:**
* src/a.py
* src/*.{js,ts}

Thanks for reading. Other files:
- src/z.py

**Forbidden**: src/core/

**Non-goals**

* imports
* new colours

**Checks:**
- Unit: `make test`
- `python -c 'print(1, 2)'` must pass
"""
NESTED = """- Acceptance criteria:
  - It saves, quickly
- Scope:
  - Allowed: src/a.py, src/*.{js,ts}
  - Forbidden:
    - src/core/
- Non-goals: imports; new colours
- Checks:
  - make test
  - python -c 'print(1, 2)'
"""
ONE_LINE = (
    "Export. Acceptance criteria: It saves, quickly. Write scope: src/a.py, src/*.{js,ts}. Forbidden: src/core/. "
    "Explicit non-goals: imports, new colours. Checks: make test, python -c 'print(1, 2)'"
)
TAGGED = """<acceptance_criteria>
- It saves, quickly
</acceptance_criteria>
<scope>src/a.py, 'src/*.{js,ts}'</scope>
<forbidden_paths>
src/core/
</forbidden_paths>
- src/z.py is an old copy
<non_goals>imports, new colours</non_goals>
<checks>
make test
python -c 'print(1, 2)'
</checks>
"""
SHOUTED = """ACCEPTANCE CRITERIA
It saves, quickly

FILES IN SCOPE
src/a.py
src/*.{js,ts}

Do not touch - src/core/
Out of scope — imports, new colours
Checks: make test, python -c 'print(1, 2)'
"""
QUOTED = textwrap.indent(PLAIN, "> ")
COLOURED = "".join(f"\x1b[1;32m{line}\x1b[0m\n" for line in PLAIN.splitlines())
SHAPES = [PLAIN, HEADED, BOLD, NESTED, ONE_LINE, TAGGED, SHOUTED, QUOTED, COLOURED]
SAVED = [str, lambda text: "\ufeff" + text.replace("\n", "\r\n"), lambda text: textwrap.indent(text, "    ")]


@pytest.mark.parametrize("save", SAVED, ids=["as typed", "on Windows", "indented"])
@pytest.mark.parametrize("text", SHAPES, ids=range(len(SHAPES)))
def test_every_way_to_state_a_contract(text, save):
    task = read_prompt(save(text))
    assert [criterion.text for criterion in task.criteria] == ["It saves, quickly"]
    assert (task.allowed, task.forbidden) == (("src/a.py", "src/*.{js,ts}"), ("src/core/",))
    assert task.non_goals == ("imports", "new colours")
    assert task.checks == ("make test", "python -c 'print(1, 2)'")
    assert task.allowed_prose + task.forbidden_prose + task.warnings == ()
    assert read(save(text).encode(), "p.md")[0].format == "prompt"


def test_only_known_runners_are_taken_from_prose():
    text = "## Testing\n- Run `npm test` and `rm -rf build`\n- Do not run `npm run e2e`\n- pytest covers the rest\n"
    assert read_prompt(text).checks == ("npm test",)


@pytest.mark.parametrize(
    "line",
    [
        "Looks right on a phone",
        "make sure it works",
        "schema.sql has the new table",
        "reboot the server",
        "git history stays linear",
        "exit code is 0",
        "`npm run deploy` must not be run",
        "`DROP TABLE x` is refused",
    ],
)
def test_a_sentence_under_checks_is_reported_and_not_run(line):
    task = read_prompt(f"Checks:\n- {line}\n")
    assert task.checks == () and line in task.warnings[0]


def test_lines_that_depend_on_each_other_are_one_check():
    assert read_prompt("## Checks\n```\ncd web\nnpm test\n```").checks == ("set -e\ncd web\nnpm test",)


def test_an_open_fence_is_reported():
    assert "line 2" in read_prompt("a\n```\nAllowed: src/").warnings[0]


@pytest.mark.parametrize(
    "line", ["true", "make docs", "./check all", "grep -q the a.txt", "test -f a", "uv run tool check all", "CI=1 tox"]
)
def test_a_command_under_checks_needs_no_backticks(line):
    assert read_prompt(f"Checks:\n- {line}\n").checks == (line,)


@pytest.mark.parametrize(
    "text",
    [
        "## Checks\nDo not run:\n- npm run deploy",
        "Checks: do not run `make clean`, `npm run deploy`",
        "## Testing\nNever run these:\n- `npm test`\n```\nnpm run e2e\n```",
        "## Checks\n```\nEverything compiles\n```",
        "# Story 1: Doctor\n## Acceptance Criteria\n- a\n## Design\n**Checks:**\n- `node` version",
    ],
)
def test_what_is_not_asked_for_is_not_run(text):
    assert read(text.encode(), "p.md")[0].checks == ()


@pytest.mark.parametrize(
    ("sentence", "forbids"),
    [
        ("Do not touch src/core/", True),
        ("Não altere `package.json`", True),
        ("src/api.py must not change", True),
        ("The loader does not update conf/app.json", False),
        ("Do not forget to update docs/a.md", False),
        ("Do not change the behaviour", False),
    ],
)
def test_a_sentence_that_forbids_a_file_is_kept_but_is_no_pattern(sentence, forbids):
    task = read_prompt(f"Fix it. {sentence}\n\nAllowed: src/**")
    assert (task.forbidden, task.forbidden_prose) == ((), (sentence,) * forbids)


@pytest.mark.parametrize(
    "text",
    [
        "Scope: authentication, logging, tests",
        "Only modify src/a.py",
        "## Scope\nEdit the parser. For more on that see\ndocs/a.md\nand follow the pattern in:\n- src/b.py",
    ],
)
def test_no_scope_is_guessed_from_prose(text):
    assert read_prompt(text).allowed == ()


@pytest.mark.parametrize("text", [PLAIN, HEADED])
def test_the_body_does_not_repeat_the_criteria(text):
    body = read_prompt(text).body
    assert "It saves" not in body and "src/a.py" in body


def test_a_prompt_on_one_line_stays_whole():
    text = "Fix it. Criteria: it saves. Allowed: src/a.py"
    assert read_prompt(text).body == text
