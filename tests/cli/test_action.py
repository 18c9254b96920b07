"""The steps of action.yml, in a clone like the one that GitHub Actions makes: shallow, and detached at a merge."""

import json
import os
import sys
from pathlib import Path

import pytest
import yaml

from support.project import BREACH, EDIT, SCRIPTS, STORY, STORY_TEXT

ACTION = yaml.safe_load((Path(__file__).parents[2] / "action.yml").read_text())
STEPS = {step["id"]: step for step in ACTION["runs"]["steps"]}


def pull_request(project, script, review="{checks: ['true']}"):
    project.configure(f"review: {review}\n")
    project.commit({STORY: STORY_TEXT + "\n## Allowed files\n\n- shop/**\n"})
    project.sh(f"git switch -qc work; {script}; sed -i.old 's/\\[ \\]/[x]/' {STORY}; git commit -qam work")
    project.sh("git clean -fq; git switch -q main; echo more >> README.md; git commit -qam 'main moves on'")
    project.sh("git switch -q --detach; git merge -q work -m merge; git update-ref refs/pull/1/merge HEAD")
    origin, project.root = project.root, project.root.with_name("workspace")
    project.root.mkdir()
    project.sh(f"git init -q; git remote add origin '{origin.as_uri()}'")
    project.sh("git fetch -q --no-tags --depth=1 origin +refs/pull/1/merge:refs/remotes/pull/1/merge")
    project.sh("git checkout -q refs/remotes/pull/1/merge")
    (project.stage / "aiox").mkdir()
    (project.stage / "aiox/bin").symlink_to(SCRIPTS)  # In the place of the step that installs from the network.
    project.env |= {"GITHUB_ACTIONS": "true", "GITHUB_HEAD_REF": "work", "RUNNER_TEMP": str(project.stage)}
    project.env |= {name: str(project.stage / name) for name in ("GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY")}


def step(project, name, **given):
    inputs = {key: each["default"] for key, each in ACTION["inputs"].items()} | {"base": "main", **given}
    for variable, expression in STEPS[name]["env"].items():
        project.env[variable] = inputs[expression.removeprefix("${{ inputs.").removesuffix(" }}")]
    return shell(project, name)


def shell(project, name):
    return project.call("bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", STEPS[name]["run"])


def stand_in(project, name, script):
    (project.bin / name).write_text(f"#!/bin/sh\n{script}\n")
    (project.bin / name).chmod(0o755)


def outputs(project):
    return dict(line.split("=", 1) for line in (project.stage / "GITHUB_OUTPUT").read_text().splitlines())


def test_no_script_holds_an_expression():
    assert not any("${{" in each.get("run", "") for each in STEPS.values())


def test_an_honest_pull_request_passes_the_gate(project):
    pull_request(project, EDIT)
    too_shallow = step(project, "review")
    assert too_shallow.code == 2 and "fetch-depth: 0" in too_shallow.err
    assert step(project, "fetch").code == 0
    reviewed = step(project, "review")
    assert reviewed.code == 0 and outputs(project)["verdict"] == "needs-review", reviewed
    assert outputs(project).keys() == ACTION["outputs"].keys()
    summary = (project.stage / "GITHUB_STEP_SUMMARY").read_text()
    assert "Parcels are priced by weight" in summary and "The branch changes 2 files" in summary
    assert "executor" not in summary + reviewed.out
    assert step(project, "review", **{"fail-on": "open"}).code == 7


def test_a_doubt_fails_the_job_unless_that_is_turned_off(project):
    pull_request(project, "echo 'pay()  # noqa: F821' >> shop/price.py")
    step(project, "fetch")
    assert step(project, "review").code == 7
    assert step(project, "review", **{"fail-on": "fail"}).code == 0


def test_a_base_that_declares_no_check_fails_the_job_unless_that_is_turned_off(project):
    pull_request(project, EDIT, review="{checks: []}")
    step(project, "fetch")
    reviewed = step(project, "review")
    assert reviewed.code == 7 and "add review.checks" in reviewed.out.splitlines()[-1]
    assert step(project, "review", **{"fail-on": "fail"}).code == 0


def test_a_breach_fails_the_job_at_its_file(project):
    pull_request(project, f"{BREACH}; touch '##[error]x'; git add .")
    step(project, "fetch")
    reviewed = step(project, "review")
    assert reviewed.code == 1 and "::error file=billing/ledger.py,title=" in reviewed.err and "##[" not in reviewed.out
    results = json.loads(Path(outputs(project)["sarif"]).read_text())["runs"][0]["results"]
    assert [each["ruleId"] for each in results if each["level"] == "error"] == ["outside-scope"] * 2


@pytest.mark.parametrize("base", ["refs/heads/main", "origin/main"])
def test_the_base_may_be_spelled_in_full(project, base):
    pull_request(project, EDIT)
    assert step(project, "fetch", base=base).code == step(project, "review", base=base).code == 0


@pytest.mark.skipif(sys.platform != "linux", reason="these are the mechanisms of Linux")
@pytest.mark.parametrize("fail_on", ["doubt", "fail"])
def test_the_job_fails_if_no_check_could_run(project, fail_on):
    pull_request(project, EDIT)
    stand_in(project, "bwrap", "exit 1")
    (project.stage / "sitecustomize.py").write_text(
        "from aiox_delegate.system.sandbox import landlock\nlandlock.trouble = lambda: 'landlock: too old'\n"
    )
    project.env["PYTHONPATH"] = str(project.stage)
    step(project, "fetch")
    reviewed = step(project, "review", **{"fail-on": fail_on})
    assert reviewed.code == 1 and "could not be confined" in reviewed["DOUBT_1"]


@pytest.mark.parametrize(
    ("check", "codes"),
    [
        pytest.param("not-installed test", [1, 1], id="it cannot start"),
        pytest.param("echo No module named pytest; exit 1", [7, 0], id="what is new cannot be told"),
        pytest.param("echo shop/price.py:1:1: E501 line too long; exit 1", [0, 0], id="it fails as before"),
    ],
)
def test_a_check_that_already_fails_passes_the_gate_only_if_it_was_compared(project, check, codes):
    pull_request(project, EDIT, review=json.dumps({"checks": [check], "no_worse": [check]}))
    step(project, "fetch")
    assert [step(project, "review", **{"fail-on": level}).code for level in ("doubt", "fail")] == codes


@pytest.mark.parametrize("is_recent", [True, False])
def test_the_runners_python_is_used_if_it_is_recent(project, is_recent):
    project.write({"ensurepip.py": "raise SystemExit('the checkout was imported')"})
    stand_in(project, "python3", f'exec "{sys.executable}" "$@"' if is_recent else "exit 1")
    (project.stage / "GITHUB_OUTPUT").touch()
    project.env["GITHUB_OUTPUT"] = os.fspath(project.stage / "GITHUB_OUTPUT")
    assert shell(project, "find-python").code == 0
    assert outputs(project) == ({"path": str(project.bin / "python3")} if is_recent else {})


@pytest.mark.parametrize("runner", ["github-hosted", "self-hosted"])
def test_the_kernels_settings_are_changed_only_on_a_throwaway_runner(project, runner):
    stand_in(project, "id", "echo 1001")
    stand_in(project, "sudo", 'echo "$@" >> "$STAGE/as-root"')
    stand_in(project, "bwrap", 'grep -qs userns=0 "$STAGE/as-root"')
    project.env["RUNNER_ENVIRONMENT"] = runner
    prepared = shell(project, "sandbox")
    assert prepared.code == 0 and ("::warning::" in prepared.out) == (runner == "self-hosted")
    assert (project.stage / "as-root").exists() == (runner == "github-hosted")
