"""Further attempts, checkpoints, other providers, blocking and resuming."""

import json
from pathlib import Path

import pytest

from support.batches import filed, listed, task
from support.project import BREACH, EDIT, STORY, STORY_TEXT, TASK, eventually

CHECK = ("--check", "grep -q weight shop/price.py || { tail -1 shop/price.py; exit 1; }")
AIDF = """# TASK: Price parcels

## Goal
Price parcels by weight.

## Scope

### Allowed
- shop/**

## Definition of Done
- [ ] Parcels are priced
"""
OTHER = """providers:
  other: {command: [sh, -c, 'cat > shop/told.txt; echo weight >> shop/price.py; echo Done']}
"""
FULL_ACCESS = ("--sandbox", "danger-full-access")


def run(project, *arguments):
    return project.delegate("codex", *TASK, "--foreground", *arguments)


def iterate(project, *arguments):
    return project.delegate("iterate", "last", "--foreground", *arguments)


def attempts(ended):
    return json.loads(Path(ended["RUN_DIR"], "recovery/attempts.json").read_text())["attempts"]


def decisions(project):
    return "".join(log.read_text() for log in sorted(project.root.glob(".aiox/external-runs/*/decisions.log")))


@pytest.mark.smoke
def test_each_attempt_has_its_own_diff_and_checkpoint(project):
    project.script("echo one >> shop/price.py", "echo two >> shop/price.py", EDIT)
    ended = run(project, *CHECK, "--attempts", "5")
    assert (ended.code, ended["ATTEMPT"], ended["INPUT_TOKENS"], ended["TOTAL_INPUT_TOKENS"]) == (0, "3", "100", "300")
    for attempt, word in zip(attempts(ended), ("one", "two", "weight"), strict=True):
        added = [line for line in Path(attempt["diff"]).read_text().splitlines() if line[0] == "+" != line[1]]
        assert added == [f"+{word}"]
        assert project.sh(f"git show {attempt['checkpoint']}:shop/price.py").endswith(f"{word}\n")
    assert "resume" in project.calls[1].argv and "workspace-write" in " ".join(project.calls[1].argv)
    assert decisions(project).count("retry") == 2


def test_without_attempts_a_failed_review_leaves_the_run_completed(project):
    project.script(BREACH)
    ended = run(project)
    assert (ended.code, ended["STATUS"], ended["VERDICT"], len(project.calls)) == (0, "completed", "fail", 1)


def test_different_failures_spend_the_attempts_and_are_not_stuck(project):
    project.script(*(f"echo {word} >> shop/price.py" for word in ("one", "two", "three", "four")))
    ended = run(project, *CHECK, "--attempts", "4")
    assert (ended.code, ended["STATUS"], ended["ATTEMPT"]) == (1, "blocked", "4") and "spent" in ended["REASON"]


def test_stuck_offers_the_best_checkpoint_and_rolls_back_to_it(project):
    project.script("echo close >> shop/price.py", *[f"{BREACH}; echo x > shop/junk.py"] * 3, EDIT)
    ended = run(project, *CHECK, "--attempts", "9")
    assert (ended["STATUS"], ended["ATTEMPT"]) == ("blocked", "4") and "stuck" in ended["REASON"]
    assert "--from 1" in project.review("last").json["next"]
    project.write({"README.md": "mine\n"})
    assert iterate(project, "--from", "7").code == 2
    assert iterate(project, "--from", "1")["VERDICT"] == "needs-review"
    assert "approaches failed" in project.calls[-1].prompt and "billing/ledger.py" in project.calls[-1].prompt
    assert project.dirt == " M README.md\n M shop/price.py\n"
    assert project.read("shop/price.py") == "base = 1\nclose\nweight\n"


def test_work_is_handed_to_a_provider_that_was_declared_after_the_launch(project):
    project.script("echo wrong >> shop/price.py")
    run(project, *CHECK, *FULL_ACCESS, "-m", "some-model")
    assert iterate(project, "--provider", "other").code == 2
    project.sh(f"cat >> .aiox/config.yaml <<'END'\n{OTHER}END")
    ended = iterate(project, "--provider", "other")
    assert (ended["PROVIDER"], ended["VERDICT"]) == ("other", "needs-review")
    assert all(text in project.read("shop/told.txt") for text in ("priced by weight", "approaches failed", "wrong"))


@pytest.mark.parametrize("error", ["401 Unauthorized", "You've hit your usage limit."])
def test_failure_that_no_retry_mends_moves_to_the_first_installed_fallback(project, error):
    project.configure(f"  fallback: [absent, other]\n{OTHER}  absent: {{command: [no-such-program]}}\n")
    project.script("true", error=error)
    ended = run(project, *FULL_ACCESS)
    assert (ended.code, ended["PROVIDER"], len(project.calls)) == (0, "other", 1)
    assert [attempt["provider"] for attempt in attempts(ended)] == ["codex", "other"]


def test_rate_limit_backs_off_and_the_pause_can_be_cancelled(project):
    project.script("true", error="429 Too Many Requests")
    started = project.delegate("codex", *TASK, "--attempts", "3")
    eventually(lambda: project.delegate("status", "last")["ATTEMPT"] == "2")
    assert project.delegate("cancel", started["RUN_DIR"])["STATUS"] == "cancelled"
    assert len(project.calls) == 1 and "again in 5 s" in decisions(project)


def test_retry_policy_of_a_single_task(project):
    policy = {"max_retries": 1, "backoff_strategy": "linear"}
    listed(project, task(project, "a", "echo $$ > shop/a.py", test_command="false", retry_policy=policy))
    assert project.delegate("-s", "tasks.json", "--foreground")["STATUS"] == "blocked"
    assert len(project.calls) == 2 and "again in 1 s" in decisions(project) and filed(project) == {"a": "blocked"}


def test_users_edits_between_attempts_stay_theirs(project):
    project.script(EDIT, "echo x >> shop/tax.py")
    run(project)
    project.write({"README.md": "mine\n", ".env": "MODE=new\n", STORY: STORY_TEXT.replace("negative", "zero")})
    assert iterate(project)["VERDICT"] == "needs-review" and "never zero" in project.calls[1].prompt
    assert project.review("last").changed == {"shop/price.py", "shop/tax.py"}
    assert project.review("last", "--reject").code == 0
    assert project.dirt == f" M README.md\n M {STORY}\n" and project.read(".env") == "MODE=new\n"


def test_conversation_that_cannot_be_resumed_starts_afresh(project):
    run(project)
    script = (project.bin / "codex").resolve()
    (project.bin / "codex").unlink()
    (project.bin / "codex").write_text(f'#!/bin/sh\ncase "$*" in *resume*) exit 1;; esac\nexec {script} "$@"\n')
    (project.bin / "codex").chmod(0o755)
    assert iterate(project, "-p", "Once more").code == 0
    assert "priced by weight" in project.calls[1].prompt and "Once more" in project.calls[1].prompt


def blocked(project, file, *arguments):
    project.commit({file: AIDF})
    plan = project.script(EDIT, say="<BLOCKED: which currency?>")
    assert project.delegate("codex", "-s", file, "--foreground", *arguments)["STATUS"] == "blocked"
    project.answer(plan, "Done.")
    return plan


@pytest.mark.parametrize("place", [(), ("--worktree",)], ids=["in place", "worktree"])
def test_resume_finds_the_blocked_task_and_only_while_it_is_blocked(project, place):
    assert project.delegate("resume").code == 2
    plan = blocked(project, ".ai/tasks/price.md", *place)
    project.answer(plan, "<BLOCKED: and the rounding?>")
    assert project.delegate("resume", "--foreground")["STATUS"] == "blocked"
    project.answer(plan, "Done.")
    assert project.delegate("resume", "-p", "Round up", "--foreground").code == 0
    assert "the rounding?" in project.calls[2].prompt and "Round up" in project.calls[2].prompt
    assert project.delegate("resume").code == project.delegate("resume", ".ai/tasks/price.md").code == 2
    assert project.accept("last", "--commit").code == 0 and project.dirt == ""
    text = project.read(".ai/tasks/price.md")
    assert text.count("Previous attempt") == 2 and "## Execution History" in text and "Status: BLOCKED" not in text


def test_resume_names_the_tasks_when_several_are_blocked(project):
    blocked(project, "one.md", "--worktree")
    blocked(project, "two.md", "--worktree")
    refused = project.delegate("resume")
    assert refused.code == 2 and "one.md" in refused.err and "two.md" in refused.err
    assert project.delegate("resume", "one.md", "--foreground")["ATTEMPT"] == "2"


def test_resume_builds_on_a_resumed_attempt_that_failed(project):
    plan = blocked(project, "task.md")
    project.answer(plan, "", error="stream disconnected")
    assert project.delegate("resume", "task.md", "--foreground")["STATUS"] == "failed"
    project.answer(plan, "Done.")
    assert project.delegate("resume", "task.md", "--foreground")["ATTEMPT"] == "3"


def test_resume_takes_up_a_task_that_another_tool_blocked(project):
    section = "\n## Status: BLOCKED\n\n### Blocking Issue\n```\nNo rate table\n```\n"
    project.commit({".ai/tasks/blocked/price.md": AIDF + section})
    assert project.delegate("resume", "--foreground").code == 0
    assert "No rate table" in project.calls[0].prompt and "Resumed at" in project.read(".ai/tasks/blocked/price.md")


def test_preflight_blocks_before_any_edit_and_is_not_repeated(project):
    project.script(EDIT)
    project.script("true", marker="# Preflight", say="<BLOCKED: Grams or kilos?>")
    ended = run(project, "--mode", "preflight")
    assert (ended["STATUS"], ended["REASON"], project.dirt) == ("blocked", "Grams or kilos?", "")
    assert "read-only" in project.calls[0].argv
    assert project.delegate("resume", "-p", "Grams", "--foreground")["VERDICT"] == "needs-review"
    assert len(project.calls) == 2 and "priced by weight" in project.calls[1].prompt


def test_preflight_that_failed_is_made_again_before_the_work(project):
    project.script(EDIT)
    plan = project.script("true", marker="# Preflight", error="stream disconnected")
    assert run(project, "--mode", "preflight")["STATUS"] == "failed"
    project.answer(plan, "<READY>")
    assert iterate(project).code == 0
    assert ["read-only" in call.argv for call in project.calls] == [True, True, False]
