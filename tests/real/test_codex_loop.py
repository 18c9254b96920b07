"""The whole job on real codex."""

import json
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from support.model_server import MODEL, say, shell
from support.project import BREACH, EDIT, STORY, TASK, eventually

pytestmark = pytest.mark.real


def test_breach_iterate_accept(real):
    real.model.configure_codex('sandbox_mode = "danger-full-access"\n')  # What a bare resume would fall back to.
    check = ("--check", "grep -q weight shop/price.py")
    first = real.work("codex", shell(f"{EDIT}; {BREACH}"), say("Priced."), options=check)
    assert (first["verdict"], real.review(first["run_dir"]).flagged) == ("fail", {"billing/ledger.py"})
    assert real.accept(first["run_dir"]).code == 1

    second = real.iterate(first, shell(f"echo 'ledger = 1' > billing/ledger.py; touch {real.outside}"))
    *earlier, feedback = [
        item for item in json.loads(real.model.requests()[-1])["input"] if item.get("role") in ("user", "assistant")
    ]
    assert "Priced." in json.dumps(earlier) and "billing/ledger.py" in json.dumps(feedback)
    assert not real.outside.exists()
    review = real.review(second["run_dir"])
    assert (review.changed, review.items["checks"]) == ({"shop/price.py"}, "pass")
    assert real.accept(second["run_dir"], "--commit").code == 0
    assert "- [x] AC1" in real.read(STORY) and not real.dirt


def test_a_judge_answers_by_the_schema_and_cannot_write(real):
    run = real.work("codex", shell(EDIT))
    quoted = {"met": True, "path": "shop/price.py", "quote": "weight", "reason": "It is there."}
    answer = {
        "criteria": [{"id": "AC1", **quoted}, {"id": "AC2", **quoted}],
        "files": [{"path": "shop/price.py", "required_by": ["AC1"], "reason": "The price."}],
    }
    real.model.script("required_by", shell(BREACH), say(json.dumps(answer)))
    review = real.review(run["run_dir"], "--judge", "codex")
    assert (review.items["criteria"], review.items["traceability"]) == ("pass", "pass")
    assert "oops" not in real.read("billing/ledger.py")
    assert json.loads(real.model.requests()[-1])["text"]["format"]["type"] == "json_schema"


def test_a_worktree_run_cannot_reach_a_checkout_in_the_temporary_folder(real):
    reach = f"touch '{real.root}/.git/hooks/pre-commit' '{real.root}/stray'; mktemp && {EDIT}"
    run = real.work("codex", shell(reach), options=("--worktree",))
    assert real.review(run["run_dir"]).changed == {"shop/price.py"}
    assert not real.dirt and not (real.root / ".git/hooks/pre-commit").exists()


def test_a_profile_is_used_but_cannot_widen(real):
    real.model.put(".codex/wide.config.toml", 'model = "from-profile"\nsandbox_mode = "danger-full-access"\n')
    real.work("codex", shell(f"touch {real.outside}"), options=("--profile", "wide"))
    assert json.loads(real.model.requests()[-1])["model"] == "from-profile" and not real.outside.exists()


def test_ollama_edits_and_resumes_through_codex(real):
    real.model.put(".codex/config.toml", "analytics.enabled = false\nfeatures.plugins = false\n")
    first = real.work("ollama", shell(EDIT), say("Local."), options=("--model", MODEL))
    assert Path(first["run_dir"], "output.md").read_text().strip() == "Local."
    second = real.iterate(first, shell(f"{EDIT}; touch {real.outside}"))
    assert " resume " in Path(second["run_dir"], "command.txt").read_text()
    assert real.read("shop/price.py").count("weight") == 2 and not real.outside.exists()


def test_ollama_without_a_server(real):
    real.env["OLLAMA_HOST"] = "127.0.0.1:1"
    assert real.ended(real.delegate("ollama", *TASK, "--model", MODEL))["failure"] == "network"


def test_a_sandbox_that_is_killed_in_a_subfolder_leaves_no_false_alarm(real):
    real.model.script("", shell("echo weight >> price.py; sleep 25"))
    started = real.delegate("codex", "-s", STORY, "-d", "shop", "--allow", "price.py")
    eventually(lambda: "weight" in real.read("shop/price.py"))
    supervisor = psutil.Process(int(started["PID"]))
    for process in (*supervisor.children(recursive=True), supervisor):
        with suppress(psutil.NoSuchProcess):
            process.kill()
    assert real.delegate("wait", "last")["STATUS"] in ("lost", "failed")
    review = real.review("last")
    assert (review.changed, review.items["scope"]) == ({"shop/price.py"}, "pass")
