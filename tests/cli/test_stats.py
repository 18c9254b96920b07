"""`aiox-delegate stats`."""

from support.project import BREACH, EDIT, TASK


def test_each_attempt_is_a_run_and_each_model_has_its_own_figures(project):
    assert project.delegate("stats", "--json").json["providers"] == []
    project.script(BREACH, f"git checkout -q billing; {EDIT}")
    project.delegate(*TASK, "-m", "small", "--foreground")
    project.delegate("iterate", "last", "--foreground")
    assert project.accept("last", "--commit").code == 0
    assert project.accept(project.run("echo x >> shop/tax.py", "-m", "large", "--force"), "--commit").code == 0
    undecided = project.run(EDIT, "-m", "large", "--force")

    [codex] = project.delegate("stats", "--json").json["providers"]
    assert (codex["runs"], codex["accepted"], codex["first_attempt_rate"], codex["cost_usd"]) == (4, 2, 0.5, None)
    assert {each["model"]: each["first_attempt_rate"] for each in codex["models"]} == {"small": 0, "large": 1}

    (project.record(undecided) / "run.json").write_text("{")
    damaged = project.delegate("stats")
    assert (damaged.code, damaged["STATS_1_RUNS"]) == (0, "3") and "damaged" in damaged.err
