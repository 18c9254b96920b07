import textwrap

import pytest

from aiox_delegate.formats.tasks import read, read_prompt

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
SAVED = [str, lambda text: "\ufeff" + text.replace("\n", "\r\n"), lambda text: textwrap.indent(text, "    ")]


@pytest.mark.parametrize("save", SAVED, ids=["as typed", "on Windows", "indented"])
@pytest.mark.parametrize("text", [PLAIN, HEADED, BOLD, NESTED], ids=["plain", "headed", "bold", "nested"])
def test_every_way_to_state_a_contract(text, save):
    task = read_prompt(save(text), "-p")
    assert [criterion.text for criterion in task.criteria] == ["It saves, quickly"]
    assert (task.allowed, task.forbidden) == (("src/a.py", "src/*.{js,ts}"), ("src/core/",))
    assert task.non_goals == ("imports", "new colours")
    assert task.checks == ("make test", "python -c 'print(1, 2)'")
    assert task.allowed_prose + task.forbidden_prose + task.warnings == ()
    assert read(save(text).encode(), "p.md")[0].format == "prompt"


def test_only_known_runners_are_taken_from_prose():
    text = "## Testing\n- Run `npm test` and `rm -rf build`\n- Do not run `npm run e2e`\n- pytest covers the rest\n"
    assert read_prompt(text, "-p").checks == ("npm test",)


@pytest.mark.parametrize("line", ["Looks right on a phone", "make sure it works", "schema.sql has the new table"])
def test_a_sentence_under_checks_is_reported_and_not_run(line):
    task = read_prompt(f"Checks:\n- {line}\n", "-p")
    assert task.checks == () and line in task.warnings[0]


def test_lines_that_depend_on_each_other_are_one_check():
    assert read_prompt("## Checks\n```\ncd web\nnpm test\n```", "-p").checks == ("set -e\ncd web\nnpm test",)


def test_an_open_fence_is_reported():
    assert "line 2" in read_prompt("a\n```\nAllowed: src/", "-p").warnings[0]
