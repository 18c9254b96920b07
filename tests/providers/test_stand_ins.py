"""cursor and custom providers, as small scripts, through the installed commands."""

import json
import shlex
from pathlib import Path

import pytest

from aiox_delegate.system import sandbox
from support.project import BREACH, EDIT, TASK

pytestmark = pytest.mark.skipif(not sandbox.provider_mechanism(), reason="nothing confines commands here")
CURSOR_EVENTS = [
    {"type": "system", "subtype": "init", "session_id": "chat-1"},
    {"type": "assistant", "message": {"content": [{"type": "text", "text": "Priced."}]}},
    {"type": "result", "subtype": "success", "is_error": False, "result": "Priced.", "session_id": "chat-1"},
]


def install(project, name, script):
    path = project.bin / name
    path.unlink(missing_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)


def declare(project, script, *arguments):
    install(project, "my-agent", script)
    project.configure(f"providers:\n  mine:\n    command: {json.dumps(['my-agent', *arguments])}\n")


def test_cursor_is_confined_and_resumed(project):
    events = " ".join(shlex.quote(json.dumps(event)) for event in CURSOR_EVENTS)
    script = f'echo "$@" > "$STAGE/argv"; {EDIT}; touch .git/hooks/pre-commit; printf "%s\\n" {events}'
    install(project, "cursor-agent", script)
    first = project.delegate("cursor", *TASK, "--foreground")
    assert (first["STATUS"], Path(first["OUTPUT"]).read_text().strip()) == ("completed", "Priced.")
    assert project.delegate("iterate", first["RUN_DIR"], "-p", "Again", "--foreground").code == 0
    argv = (project.stage / "argv").read_text()
    assert "--resume=chat-1" in argv and "--force" not in argv
    assert not (project.root / ".git/hooks/pre-commit").exists()


def test_a_custom_provider_gets_the_full_prompt_each_time(project):
    script = f'cmp - "$1" && grep -q Parcels "$1" && {EDIT} && echo Priced. > "$2"'
    declare(project, script, "{prompt_file}", "{output}")
    first = project.delegate("mine", *TASK, "--foreground")
    second = project.delegate("iterate", first["RUN_DIR"], "-p", "Again", "--foreground")
    assert (second["STATUS"], Path(second["OUTPUT"]).read_text().strip()) == ("completed", "Priced.")
    assert project.read("shop/price.py").count("weight") == 2


def test_a_custom_provider_fails_with_its_own_words(project):
    declare(project, "echo 'HTTP 429: slow down' >&2; exit 4")
    run = project.delegate("mine", *TASK, "--foreground", "--json").json
    assert (run["exit_code"], run["failure"], run["reason"]) == (4, "rate-limit", "HTTP 429: slow down")


def test_a_custom_provider_judges_and_cannot_write(project):
    answer = {
        "criteria": [{"id": "AC1", "met": False, "path": None, "quote": None, "reason": "No scale."}],
        "files": [],
    }
    declare(project, f"({BREACH}); echo {shlex.quote(json.dumps(answer))}")
    review = project.review(project.run(EDIT), "--judge", "mine")
    assert review.items["criteria"] == "fail" and "oops" not in project.read("billing/ledger.py")
