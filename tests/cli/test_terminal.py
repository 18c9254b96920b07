"""What a person at a terminal sees, and `--mode interactive`."""

import json
import re

import pytest

from support.project import BREACH, EDIT, STORY, TASK
from support.terminal import Terminal

CHOICE = "[q]uit"
COLOUR = re.compile(rb"\x1b\[(?:\d;)?3\dm")


def interactive(project, *scripts):
    project.script(*scripts)
    return Terminal(project, "aiox-delegate", *TASK, "--mode", "interactive")


def test_the_plan_is_shown_and_can_be_declined(project):
    terminal = interactive(project, EDIT)
    terminal.expect("Parcels are priced by weight")
    terminal.expect("billing/**")
    terminal.answer("Launch?", "n")
    assert terminal.finish() == 0 and not project.calls


def test_diff_iterate_roll_back_and_accept(project):
    terminal = interactive(project, BREACH, "echo wrong >> shop/tax.py", EDIT)
    terminal.answer("Launch?", "y")
    terminal.answer(CHOICE, "a")
    terminal.expect("scope failed")
    terminal.answer(CHOICE, "d")
    terminal.expect("+oops")
    terminal.answer(CHOICE, "iterate")
    terminal.answer("Guidance", "Leave the ledger")
    terminal.answer(CHOICE, "b")
    terminal.answer("which attempt", "0")
    terminal.answer("Guidance", "")
    terminal.answer(CHOICE, "a")
    terminal.answer("do you attest", "y")
    assert terminal.finish() == 0 and "Leave the ledger" in project.calls[1].prompt
    assert project.dirt == f" M shop/price.py\n M {STORY}\n"


def test_reject(project):
    terminal = interactive(project, EDIT)
    terminal.answer("Launch?", "")
    terminal.answer(CHOICE, "r")
    terminal.expect("Saved: refs/aiox/")
    assert terminal.finish() == 0 and not project.dirt


@pytest.mark.parametrize("no_colour", [{}, {"NO_COLOR": "1"}])
@pytest.mark.parametrize(
    ("command", "shown"),
    [
        ("aiox-review last", "1 file, +1 -0"),
        ("aiox-delegate list", "needs-review"),
        ("aiox-delegate doctor", "delegation is on"),
    ],
)
def test_readable_layouts(project, command, shown, no_colour):
    project.run("echo x > 'shop/[red]\033[2J.py'")
    terminal = Terminal(project, *command.split(), **no_colour)
    terminal.finish()
    assert shown in terminal.text and "STATUS=" not in terminal.text and b"\x1b[2J" not in terminal.raw
    assert bool(COLOUR.search(terminal.raw)) != bool(no_colour)


def test_progress_shows_what_the_executor_does(project):
    project.script(f'echo weighing parcels; until [ -e "$STAGE/go" ]; do sleep 0.05; done; {EDIT}')
    terminal = Terminal(project, "aiox-delegate", *TASK, "--foreground")
    terminal.expect("weighing parcels")
    (project.stage / "go").touch()
    terminal.expect("STATUS=completed")
    assert terminal.finish() == 0


def test_a_batch_shows_a_live_table(project):
    task = {
        "task_id": "zones",
        "intent": "i",
        "instructions": "x",
        "acceptance_criteria": ["c"],
        "affects_files": ["shop"],
    }
    project.commit({"tasks.json": json.dumps([task])})
    project.script(f'until [ -e "$STAGE/go" ]; do sleep 0.05; done; {EDIT}')
    terminal = Terminal(project, "aiox-delegate", "batch", "tasks.json", "--foreground")
    for word in ("attempts", "tokens", "zones", "running"):
        terminal.expect(word)
    (project.stage / "go").touch()
    assert terminal.finish() == 0
