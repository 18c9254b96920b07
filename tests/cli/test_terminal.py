"""What a person at a terminal sees, and `--mode interactive`."""

import json
import re
import signal

import pytest

from support.batches import batch, listed, task
from support.project import BREACH, EDIT, STORY, TASK
from support.terminal import Terminal

CHOICE = "[q]uit"
COLOUR = re.compile(rb"\x1b\[(?:\d;)?3\dm")


def interactive(project, *scripts):
    project.script(*scripts)
    return Terminal(project, "aiox-delegate", *TASK, "--mode", "interactive", PAGER="cat")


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
    terminal.answer("Commit it?", "")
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
    for word in ("try", "spent", "zones", "running"):
        terminal.expect(word)
    (project.stage / "go").touch()
    assert terminal.finish() == 0


def test_a_walk_feeds_an_objection_back_and_then_accepts_with_a_commit(project):
    project.script("echo x >> shop/tax.py", EDIT, say="AC2: see the tax")
    project.delegate(*TASK, "--foreground")
    terminal = Terminal(project, "aiox-review", "last", "-i")
    terminal.answer(CHOICE, "w")
    terminal.expect("Parcels are priced by weight")
    terminal.expect("+x")
    terminal.answer("Is it met?", "n")
    terminal.answer("What is wrong?", "Nothing is weighed")
    terminal.expect("AC2: see the tax")
    terminal.answer("Is it met?", "m")
    terminal.answer(CHOICE, "i")
    terminal.answer("Guidance", "")
    terminal.answer(CHOICE, "w")
    terminal.answer("Is it met?", "y")
    terminal.answer("Is it met?", "m")
    terminal.answer(CHOICE, "a")
    terminal.answer("do you attest AC2, ", "y")
    terminal.answer("Commit it?", "y")
    terminal.answer("Message", "feat: weigh")
    assert terminal.finish() == 0 and project.sh("git log -1 --format=%s") == "feat: weigh\n"
    assert "AC1 is not met" in project.calls[1].prompt and "Nothing is weighed" in project.calls[1].prompt


def test_an_objection_in_a_batch_goes_to_its_own_task(project):
    listed(project, task(project, "a", "echo a > shop/a.py", "echo better > shop/a.py"), task(project, "b"))
    batch(project, "--foreground", "-j1")
    terminal = Terminal(project, "aiox-review", "last", "-i")
    terminal.answer(CHOICE, "w")
    terminal.answer("Is it met?", "n")
    terminal.answer("What is wrong?", "It is a stub")
    terminal.answer("Is it met?", "m")
    terminal.answer(CHOICE, "i")
    terminal.answer("Enter takes a)", "")
    terminal.answer("Guidance", "")
    terminal.answer(CHOICE, "q")
    assert terminal.finish() == 7 and len(project.calls) == 3
    assert "It is a stub" in project.calls[-1].prompt and "a/AC1 is not met" in project.calls[-1].prompt
    assert project.delegate("status", "a")["ATTEMPT"] == "2"


def test_a_doubt_needs_its_own_yes(project):
    project.run("echo 'weigh()  # noqa: F821' >> shop/price.py")
    terminal = Terminal(project, "aiox-review", "last", "-i")
    terminal.answer(CHOICE, "a")
    terminal.expect("+weigh()")
    terminal.answer("Is this what the task asked for?", "m")
    terminal.answer(CHOICE, "q")
    assert terminal.finish() == 7


def test_nothing_is_asked_without_a_terminal(project):
    refused = project.call("aiox-review", project.run(EDIT), "-i")
    assert refused.code == 2 and "terminal" in refused.err


def test_the_live_screen_follows_a_run_until_it_needs_a_person(project):
    waits = f'echo weighing parcels; until [ -e "$STAGE/go" ]; do sleep 0.05; done; {EDIT}'
    project.start(waits, "--max-tokens", "50k")
    terminal = Terminal(project, "aiox-delegate", "list", "--watch")
    terminal.expect("0/50k tok  weighing parcels")
    (project.stage / "go").touch()
    terminal.expect("120/50k tok  ! settle what is open")
    terminal.process.send_signal(signal.SIGINT)
    assert terminal.finish() == 0
