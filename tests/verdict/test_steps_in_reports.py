from types import SimpleNamespace

import pytest

from aiox_delegate.model.task import Step
from aiox_delegate.verdict.conclude import assess_steps

STEPS = ("T002 Write the parser", "1.2 Write the printer", "1.21 Write the loader", "Task 3: Write the saver")


@pytest.mark.parametrize(
    ("report", "confessed"),
    [
        ("Not done:\n- T002\n- Task 3\n\nRisks: none", ["S1", "S4"]),
        ("Not done: 1.2.", ["S2"]),
        ("## Remaining work\n* 1.21 needs a server", ["S3"]),
        ("Finished:\n- T002\n- 1.2\nNot done: none", []),
    ],
)
def test_a_step_that_the_report_lists_as_not_done_needs_its_own_id(report, confessed):
    steps = [Step(f"S{number}", text) for number, text in enumerate(STEPS, 1)]
    job = SimpleNamespace(task=SimpleNamespace(steps=steps), criteria=())
    evidence = SimpleNamespace(job=job, trials=SimpleNamespace(checks=()), changes=())
    assert [step.id for step in assess_steps(evidence, report) if step.needs == "its own id"] == confessed
