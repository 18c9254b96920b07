"""Several candidates for one task."""

import os
import signal
import sys

import pytest

from support.batches import gate, open_gate, until_at_gate
from support.project import BREACH, EDIT, STORY, STORY_TEXT, TASK, eventually, is_alive


def best_of(project, choice, *arguments):
    return project.delegate("codex", *TASK, "--best-of", choice, "--json", *arguments)


@pytest.mark.smoke
def test_the_winner_stands_for_the_run_and_the_others_are_kept(project):
    project.configure(
        f"  on_done: cat >> '{project.stage}/told'\nproviders: {{other: {{command: [sh, -c, '{EDIT}']}}}}\n"
    )
    project.script(BREACH, f"{EDIT}; echo more >> shop/tax.py")
    ended = best_of(project, "codex,other,codex", "--sandbox", "danger-full-access", "--foreground").json
    ranking = [(each["rank"], each["provider"], each["verdict"]) for each in ended["candidates"]]
    assert ranking == [(1, "other", "needs-review"), (2, "codex", "needs-review"), (3, "codex", "fail")]
    assert ended["run_dir"] == ended["candidates"][0]["run_dir"] == project.delegate("status", "last")["RUN_DIR"]
    assert "changes 1 line of code to the next one's 2" in project.review("4.1").json["notes"][0]
    assert project.accept("last").changed == {"shop/price.py"} and project.read(STORY) != STORY_TEXT
    runner_up = ended["candidates"][1]["run_dir"]
    saved = project.delegate("status", runner_up)["SAVED"]
    assert project.accept(runner_up).code == 4
    assert project.delegate("gc", "--older-than", "0").code == 0
    assert project.sh(f"git show {saved}:shop/tax.py") == "tax = 1\nmore\n"
    assert (
        eventually(lambda: (project.stage / "told").exists() and project.read("../stage/told")).count('"candidates"')
        == 1
    )


def test_the_others_tests_outweigh_the_size(project):
    def candidate(name, body, test):
        code = f"printf 'def cost(kg):\\n    return {body}\\n' > shop/cost.py"
        return f"{code}; printf 'from shop.cost import cost\\n{test}\\n' > tests/test_{name}.py"

    naive = candidate("naive", "kg * 2", "def test_two():\\n    assert cost(2) == 4")
    careful = candidate("careful", "max(0, kg * 2)", "\\n\\ndef test_negative():\\n    assert cost(-1) == 0")
    project.script(naive, careful)
    best_of(project, "2", "--check", f"{sys.executable} -m pytest -q tests", "--foreground")
    accepted = project.accept("last")
    assert "the tests of 0 rivals" in accepted.json["notes"][0] and "max(" in project.read("shop/cost.py")


def test_a_review_ranks_what_a_killed_supervisor_left(project):
    project.script(BREACH, f"{gate('slow')}; {EDIT}")
    started = best_of(project, "2").json
    until_at_gate(project, "slow")
    eventually(lambda: len(project.calls) == 2)
    os.kill(started["pid"], signal.SIGKILL)
    eventually(lambda: not is_alive(started["pid"]))
    assert project.review(started["run_dir"]).code == 6 and project.accept(started["run_dir"]).code == 4
    open_gate(project, "slow")
    eventually(lambda: project.review(started["run_dir"]).code != 6)
    assert project.accept(started["run_dir"]).changed == {"shop/price.py"}


def test_a_refused_redirection_leaves_the_candidates_at_work(project):
    project.script(f"{gate('slow')}; {EDIT}")
    started = best_of(project, "2").json
    until_at_gate(project, "slow")
    assert project.delegate("iterate", started["run_dir"], "--now", "-p", "Stop").code == 4
    open_gate(project, "slow")
    assert project.delegate("wait", started["run_dir"])["STATUS"] == "completed"


@pytest.mark.parametrize(("choice", "code"), [("1", 2), ("codex,codx", 2), ("codex,gemini", 3)])
def test_a_bad_choice_starts_nothing(project, choice, code):
    assert best_of(project, choice).code == code
    assert not project.calls and project.delegate("list", "--json").json["runs"] == []
