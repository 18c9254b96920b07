import pytest

from aiox_delegate.model.errors import InputError
from aiox_delegate.model.task import Accepted, TaskInput
from aiox_delegate.tasks.formats import read, write_back
from aiox_delegate.tasks.quality import bound_inputs

HEAD = "# Task: Tidy\n\n**Task ID:** tidy\n**Orchestrator:** @dev\n**Mode:** Pre-Flight\n\n"
DEFINITION = """## Task Definition

```yaml
task: tidy()

**Entrada:**
- campo: folder
  tipo: string
  obrigatório: true
- campo: depth
  tipo: number
  obrigatório: false
- campo: style
  tipo: string
  validação: short|long
- campo: skip
  tipo: array

**Saída:**
- campo: report
  destino: File (out/tidy.json)
  persistido: true
- campo: count
  destino: Memory
  persistido: false
```

## Pre-Conditions
- [ ] The folder exists

## Acceptance Criteria
```yaml
acceptance-criteria:
  - [ ] No file is empty
```
"""
REST = """## Steps
1. List the files

**Checks:**
- only on Mondays

## Quality Gate: Names
### Criteria
- [ ] Names are lower case
### On Failure
1. Rename by hand

## Error Handling
Stop at a locked file.
"""
TEXT = HEAD + DEFINITION + REST
(TASK,) = read(TEXT.encode(), "tidy.md")


def test_reading():
    assert (TASK.format, TASK.id, TASK.title, TASK.mode, TASK.checks) == ("aiox-task", "tidy", "Tidy", "preflight", ())
    assert [criterion.text for criterion in TASK.criteria] == [
        "No file is empty",
        "Names are lower case",
        "The output `report` is saved to: File (out/tidy.json)",
    ]
    assert "List the files" in TASK.body and "locked file" in TASK.body


def test_a_definition_inside_a_comment_counts():
    (task,) = read(f"<!--\n{DEFINITION}\n Made by us -->\n# Tidy\n{REST}".encode(), "tidy.md")
    assert (task.inputs, task.criteria) == (TASK.inputs, TASK.criteria)


@pytest.mark.parametrize(
    "inputs",
    [
        "```yaml\ninputs:\n  - name: n\n    type: number\n    required: true\n```",
        "```yaml\ninputs:\n  n:\n    type: number\n    required: true\n```",
        "| Parameter | Type | Required | Default |\n|---|---|---|---|\n| `n` | number | Yes | - |",
        "- `n` (number, required): how many",
    ],
)
def test_other_ways_to_declare_inputs(inputs):
    assert read(f"{HEAD}## Inputs\n{inputs}\n".encode(), "t.md")[0].inputs == (TaskInput("n", "number", True),)


def test_good_inputs_come_back_in_declared_order():
    given = {"skip": '["a"]', "style": "long", "depth": "2.5", "folder": "x"}
    assert list(bound_inputs(TASK, given).items()) == list(reversed(given.items()))


@pytest.mark.parametrize(
    ("given", "message", "hint"),
    [
        ({"folder": " "}, "needs a value for folder", "--input folder="),
        ({"fodler": "x"}, "no input named fodler", "did you mean folder"),
        ({"depth": "nan"}, "type is number", "a number"),
        ({"style": "lung"}, "not one of short, long", "did you mean long"),
        ({"skip": "{}"}, "type is array", "JSON array"),
    ],
)
def test_bad_inputs(given, message, hint):
    with pytest.raises(InputError, match=message) as caught:
        bound_inputs(TASK, given)
    assert hint in caught.value.hint


def test_a_procedure_is_never_written_to():
    news = Accepted(at="T", run="r", provider="p", attempts=1, files=(), evidence=())
    assert write_back(TEXT.encode(), "tidy.md", {"tidy": news}) == TEXT.encode()
