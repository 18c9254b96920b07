"""`init --agent`, and what `doctor` says of an agent's CLI. tests/real has the real agents."""

import json
import tomllib

import pytest

from support.project import EDIT

ALL = ("--agent", "claude", "--agent", "codex", "--agent", "gemini")
LOCAL, CODEX = ".claude/settings.local.json", ".codex/config.toml"


def init(project, *agents):
    done = project.delegate("init", "--no-trial", "--json", *agents)
    assert done.code == 0, done
    return done.json


@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")], ids=["plain", "Windows"])
def test_what_was_there_is_kept_and_a_repeat_changes_nothing(project, saved):
    own = {"permissions": {"allow": ["Bash(ls)"], "deny": ["WebFetch"]}, "sandbox": {"enabled": True}, "note": "é"}
    toml = '# Mine.\nsandbox_mode = "read-only"\n\n[mcp_servers.docs]\ncommand = "docs"'
    project.commit({LOCAL: saved(json.dumps(own, indent=4)), CODEX: saved(toml), ".mcp.json": ""})
    project.env["OPENAI_API_KEY"] = "made-up-value-123456"
    made = init(project, *ALL)
    own["permissions"]["allow"].append("mcp__aiox-delegate")
    assert project.read(LOCAL) == saved(
        json.dumps(own | {"enabledMcpjsonServers": ["aiox-delegate"]}, indent=4, ensure_ascii=False) + "\n"
    )
    settings = tomllib.loads(project.read(CODEX).removeprefix("\ufeff"))
    assert saved(toml).removeprefix("\ufeff") in project.read(CODEX)
    assert "OPENAI_API_KEY" in settings["mcp_servers"]["aiox-delegate"]["env_vars"]
    assert len(made["wrote"]) == 4 and "made-up-value" not in json.dumps(made) + project.read(".gemini/settings.json")
    project.sh(next(step["command"] for step in made["to_do"] if step["command"]))
    trusted = tomllib.loads((project.home / CODEX).read_text())
    assert trusted == {"projects": {str(project.root): {"trust_level": "trusted"}}}
    again = init(project, "--agent", "claude", "--agent", "codex")
    assert again["wrote"] == again["to_do"] == []
    assert project.review(project.run(EDIT)).changed == {"shop/price.py"}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (".gemini/settings.json", '{\n  // A comment.\n  "theme": "dark"\n}\n'),
        (".mcp.json", "[]"),
        (".mcp.json", '{"mcpServers": {"aiox-delegate": {"command": "/opt/bin/aiox-delegate", "args": ["mcp"]}}}'),
        (LOCAL, '{"permissions": null}'),
        (CODEX, 'mcp_servers = {docs = {command = "docs"}}\n'),
        (CODEX, '[mcp_servers.aiox-delegate]\ncommand = "mine"\ndefault_tools_approval_mode = "prompt"\n'),
        (CODEX, "not toml"),
    ],
)
def test_a_file_that_cannot_be_added_to_is_left_and_the_user_is_told(project, name, text):
    project.commit({name: text})
    steps = [step["what"] for step in init(project, *ALL)["to_do"]]
    assert project.read(name) == text and any("add to it: {" in step for step in steps)


def test_the_users_own_settings_are_not_written_through_a_link(project):
    (project.home / ".codex").mkdir()
    (project.root / ".codex").symlink_to(project.home / ".codex")
    assert "leads out of the project" in init(project, "--agent", "codex")["to_do"][0]["what"]
    assert not (project.home / CODEX).exists()


def doctor_on(project, name, script):
    (project.bin / name).unlink(missing_ok=True)
    (project.bin / name).write_text(f"#!/bin/sh\n{script}\n")
    (project.bin / name).chmod(0o755)
    return next(check for check in project.delegate("doctor", "--json").json["checks"] if check["name"] == name)


@pytest.mark.parametrize("script", ["echo 'cli.js:1'; echo 'SyntaxError: bad flag'; exit 1", "kill -SEGV $$"])
def test_doctor_does_not_pass_a_cli_that_crashes(project, script):
    found = doctor_on(project, "gemini", script)
    assert found["status"] == "warning" and ("SyntaxError" in found["detail"] or "nothing" in found["detail"])


@pytest.mark.parametrize(
    ("name", "key", "file", "login"),
    [
        ("claude", "ANTHROPIC_API_KEY", ".claude.json", {"oauthAccount": {}}),
        ("codex", "CODEX_API_KEY", ".codex/auth.json", {"tokens": {"refresh_token": "x"}}),
    ],
)
def test_doctor_names_a_key_that_is_billed_in_place_of_a_subscription(project, name, key, file, login):
    project.env[key] = "made-up-value-123456"
    assert doctor_on(project, name, "echo 9.9.9")["status"] == "ok"
    (project.home / file).parent.mkdir(exist_ok=True)
    (project.home / file).write_text(json.dumps(login))
    assert f"unset {key}" in doctor_on(project, name, "echo 9.9.9")["fix"]
