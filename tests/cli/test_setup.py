"""`init`, `doctor`, `list`, help and completion."""

import json
import shutil

import pytest

from aiox_delegate.cli.main import COMMANDS
from support.project import BREACH, EDIT, TASK


def test_init_turns_delegation_on_with_the_projects_own_checks(project):
    project.sh("git rm -qr .aiox")
    project.commit({"package.json": json.dumps({"scripts": {"lint": "eslint .", "test": "node --test"}})})
    for name in ("npm", "node", "eslint"):
        (project.bin / name).symlink_to(shutil.which("true"))
    refused = project.delegate(*TASK)
    assert refused.code == 5 and "aiox-delegate init" in refused.err
    made = project.delegate("init", "--agent", "claude", "--agent", "codex", "--json", cwd=project.root / "shop").json
    assert (made["status"], made["checks"]) == ("created", ["npm run lint", "npm test"])
    assert "--attest" in project.read(".claude/skills/aiox-delegate/SKILL.md") and len(made["skills"]) == 2
    before = project.read(".aiox/config.yaml")
    assert project.delegate("init")["STATUS"] == "unchanged" and project.read(".aiox/config.yaml") == before
    project.run(EDIT)


def test_init_says_what_it_left_out_and_that_it_found_no_check(project):
    project.sh("git rm -qr .aiox")
    project.commit({"package.json": json.dumps({"scripts": {"test": "jest"}, "devDependencies": {"jest": "29"}})})
    made = project.delegate("init")
    assert made.code == 0 and "`npm test` is left out" in made.err and "no check is declared" in made.err


@pytest.mark.parametrize(
    "text",
    [
        "# mine\r\nexternal_executors:\r\n  enabled: false  # for now\r\n",
        "# mine\nexternal_executors:\n    # slow\n    timeout: 3h\n",
        "# mine\nexternal_executors: {enabled: false}\n",
        "# mine\nreview:\n  checks: [make]",
    ],
)
def test_init_enables_an_existing_file_and_keeps_the_rest(project, text):
    project.commit({".aiox/config.yaml": text})
    assert project.delegate("init")["STATUS"] == "enabled"
    after = project.read(".aiox/config.yaml")
    assert all(line in after for line in text.splitlines() if "enabled" not in line)
    project.run("true")


def test_doctor_names_each_source_and_each_fix(project):
    found = project.delegate("doctor", "--json")
    checks = {check["name"]: check for check in found.json["checks"]}
    sources = {setting["key"]: setting["source"] for setting in found.json["settings"]}
    assert found.code == 0 and "0.0.0-scripted" in checks["codex"]["detail"] and checks["git"]["status"] == "ok"
    assert (
        sources["external_executors.enabled"].endswith(".aiox/config.yaml") and sources["dev.delegate_to"] == "default"
    )
    project.env["PATH"] = str(project.bin)
    (project.bin / "codex").unlink()
    broken = project.delegate("doctor")
    assert broken.code == 3 and "npm install -g @openai/codex" in broken.out and "confinement: " in broken.out
    project.write({".aiox/config.yaml": "reveiw: {}"})
    broken = project.delegate("doctor")
    assert broken.code == 2 and "did you mean review?" in broken.out


@pytest.mark.parametrize("says", ["codex-cli 0.120.0", "codex-cli 0.121.0 --json --output-schema"])
def test_doctor_names_a_provider_that_is_too_old(project, says):
    (project.bin / "codex").unlink()
    (project.bin / "codex").write_text(f"#!/bin/sh\necho {says}\n")
    (project.bin / "codex").chmod(0o755)
    found = project.delegate("doctor")
    assert found.code == 3 and "too old" in found.out


def test_list_is_newest_first(project):
    assert project.delegate("list", "--json").json["runs"] == []
    project.review(project.run(BREACH, "-t", "z"), "--reject")
    project.run(EDIT, "-t", "a")
    runs = project.delegate("list", "--json").json["runs"]
    assert [(run["slug"], run["verdict"], run["decision"]) for run in runs] == [
        ("a", "needs-review", None),
        ("z", "fail", "rejected"),
    ]
    assert runs[0]["diff"] == {"files": 1, "added": 1, "removed": 0} and runs[0]["cost_usd"] is None
    assert "status=completed verdict=fail decision=rejected" in project.delegate("list")["RUN_2"]


@pytest.mark.parametrize(
    "command", [["aiox-review"], *(["aiox-delegate", *name.split()] for name in ("", *COMMANDS))], ids=" ".join
)
def test_every_help_has_examples(project, command):
    shown = project.call(*command, "-h")
    assert shown.code == 0 and "Examples:" in shown.out and shown.out.startswith(f"Usage: {' '.join(command)} [")


def test_a_long_help_lists_its_options_under_headings(project):
    shown = project.call("aiox-review", "-h").out
    in_order = ["Deciding:", "  --accept", "Reports:", "  --sarif", "instead of a run:", "  --base", "  --story-id"]
    places = [shown.index(text) for text in in_order]
    assert places == sorted(places) and "Options:" not in shown


@pytest.mark.parametrize(
    ("words", "offered"),
    [
        ("aiox-delegate c", "claude"),
        ("aiox-delegate c", "cancel"),
        ("aiox-delegate status pa", "parcel"),
        ("aiox-review l", "last"),
        ("aiox-delegate codex --wo", "--worktree"),
    ],
)
def test_completion(project, words, offered):
    project.run("true", "-t", "parcel")
    program = words.split()[0]
    variable = f"_{program.upper().replace('-', '_')}_COMPLETE"
    project.env |= {variable: "bash_complete", "COMP_WORDS": words, "COMP_CWORD": str(words.count(" "))}
    assert f"plain,{offered}" in project.call(program).out.splitlines()
