import pytest

from aiox_delegate.tasks.formats import read
from aiox_delegate.tasks.formats.prompt import read_prompt


def criteria(section, heading="## Acceptance Criteria"):
    (task,) = read(f"# Story 2.1: Export\n\n{heading}\n\n{section}\n\n## Dev Notes\n\n- Be brief\n".encode(), "s.md")
    return {criterion.id: criterion.text for criterion in task.criteria}


@pytest.mark.parametrize(
    "section",
    [
        "- [ ] It saves\n- [x] It loads",
        "*   [ ] AC1: It saves\n*   [ ] AC2: It loads",
        "- [ ] **AC-1:** It saves\n- [ ] **AC-2** — It loads",
        "1. [x] It saves\n\n2) It loads",
        "\t- It saves\n\t- It loads",
        "- It saves\n - It loads",
        "• It saves\n• It loads",
        "-[ ] It saves\n-[ ] It loads",
        "[ ] It saves\n[ ] It loads",
        "AC1. It saves\nAC2. It loads",
        "**AC1: It saves**\n\n**AC2: It loads**",
        "### AC 2.1.1: It saves\n\n### AC 2.1.2 — It loads",
        "### Storage\n- It saves\n\n### Testing\n- It loads",
        "### Status\n- It saves\n\n### Histórico\n- It loads",
        "**Storage:**\n- It saves\n\n**Reading:**\n- It loads",
        "All of these hold:\n\n- It saves\n- It loads\n\n<!-- - It flies -->",
        "| # | Criterion | Done |\n|:-|:-|:-|\n| 1 | It saves | [ ] |\n| 2 | It loads | [ ] |",
        "```yaml\nacceptance-criteria:\n  - [ ] It saves\n    blocker: true\n  - [ ] It loads\n```",
        "<details>\n<summary>Two</summary>\n\n- It saves\n- It loads\n\n</details>",
        "It saves\nIt loads",
        "- It saves\n- It loads\n- [Criterion 3]\n- TBD",
    ],
)
def test_forms(section):
    assert criteria(section) == {"AC1": "It saves", "AC2": "It loads"}


@pytest.mark.parametrize(
    "heading",
    [
        "### ✅ ACCEPTANCE CRITERIA (ACs):",
        "## 3. Critérios de Aceitação",
        "## Crite\u0301rios de Aceite",
        "## Criterios de aceptación",
        "**Acceptance Criteria**",
        "Acceptance Criteria\n---",
        "Acceptance Criteria",
        "## Definition of Done",
    ],
)
def test_headings(heading):
    assert criteria("- It saves", heading) == {"AC1": "It saves"}


def test_written_numbers_are_kept_unless_they_repeat():
    assert list(criteria("- AC2: a\n- AC5: b")) == ["AC2", "AC5"]
    assert list(criteria("### UI\n1. a\n### API\n1. b")) == ["AC1", "AC2"]


def test_detail_stays_with_its_criterion():
    assert criteria("1. AC1: **Saves** it\n   - [x] as CSV\n2. Loads")["AC1"] == "**Saves** it\n- as CSV"
    assert criteria("### AC1: Saves\n- [ ] as CSV\n\n**Validation:** by eye") == {
        "AC1": "Saves\n- as CSV\n**Validation:** by eye"
    }


@pytest.mark.parametrize(
    "section",
    [
        "**Given** a\n**When** b\n**Then** c\n\n**Given** d\n**Then** e\n**And** f",
        "- Given a\n- When b\n- Then c\n- Given d\n- Then e\n- And f",
        "1. Given a, when b, then c\n2. Given d, then e and f",
        "```gherkin\nFeature: x\nScenario: one\n  Given a\n  Then c\nScenario: two\n  Given d\n  And f\n```",
        "**Cenário 1:** um\nDado a\nEntão c\n\n**Cenário 2:** dois\nDado d\nE f",
        "| AC | Given | Then |\n|---|---|---|\n| AC1 | a | c |\n| AC2 | d | f |",
    ],
)
def test_a_scenario_is_one_criterion(section):
    assert [text[-1] for text in criteria(section).values()] == ["c", "f"]


def test_a_criterion_may_look_like_a_label():
    task = read_prompt("Acceptance criteria:\n- Forbidden: answers 403\n- Checks: are shown\n- Status: Done")
    assert (len(task.criteria), task.forbidden_prose, task.checks) == (3, (), ())


@pytest.mark.parametrize(
    "other",
    [
        "## QA Results\n\n### Acceptance Criteria\n- It flies",
        "## Acceptance Criteria Verification\n- It flies",
        "## Sample\n```markdown\n```sh\nls\n```\n## Acceptance Criteria\n- It flies\n```",
        "## Tasks\n### Task 1\n**Acceptance Criteria:**\n- It flies",
    ],
)
def test_lookalikes_are_not_criteria(other):
    assert criteria(f"- It saves\n\n{other}") == {"AC1": "It saves"}


def test_definition_of_done_beside_criteria_stays_apart():
    task = read_prompt("## Acceptance Criteria\n- a\n## Definition of Done\n- [ ] b")
    assert (len(task.criteria), task.definition_of_done) == (1, ("b",))


@pytest.mark.parametrize(
    "section",
    [
        "| AC | Then |\n|-|-|\n| 1 | saves |\n| 2 | loads |",
        "### AC-F1: saves\n- a\n- b\n### AC-F2: loads\n- c",
        "### Criterion 1: saves\n- a\n- b\n### Critério 2: loads\n- c",
        "1. **saves**\n\n**Given** a\n**Then** b\n\n2. **loads**\n\n**Given** c\n**Then** d",
        "- [ ] saves\n### No changes to the API\n- [ ] loads",
        "- saves\n- loads\n## Summary\n### Acceptance Criteria\n- [x] saves",
    ],
)
def test_rarer_shapes(section):
    first, second = criteria(section).values()
    assert "saves" in first and "loads" in second and "loads" not in first
