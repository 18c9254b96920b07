"""A five-story epic that is left alone with real codex and claude."""

import json

import pytest

from support.model_server import TOKENS_IN, TOKENS_OUT, plan_spent, say, shell
from support.project import BREACH, eventually
from support.real_clis import real_project

pytestmark = pytest.mark.real
NEEDS = {1: None, 2: 1, 3: 2, 4: 1, 5: 3}
CAP = 3000
STORY = """\
# Story 7.{number}: Part {number}

**Status:** Ready
{needs}
## Acceptance Criteria

- [ ] AC1: The shop has part-{number}-of-five

## Scope

### Allowed
- shop/part{number}.txt
"""


def write_epic(real):
    stories = {}
    for number, needed in NEEDS.items():
        needs = f"**Depends on:** Story 7.{needed}\n" if needed else ""
        stories[f"epic/7.{number}.story.md"] = STORY.format(number=number, needs=needs)
    real.commit(stories)


def work_on(number):
    earlier = f"shop/part{NEEDS[number]}.txt" if NEEDS[number] else "/dev/null"
    return shell(f"{{ cat {earlier}; echo {number}; }} > shop/part{number}.txt"), say("Built.")


def test_an_epic_survives_usage_limits_and_a_wrong_story_and_lands_in_part_under_its_cap(tmp_path):
    with real_project(tmp_path, "codex", "claude") as real:
        real.subscribe_to_claude()
        real.configure(
            '  fallback: [claude]\n  on_done: cat > "$STAGE/told.new" && mv "$STAGE/told.new" "$STAGE/told"\n'
        )
        write_epic(real)
        steps = {number: work_on(number) for number in NEEDS}
        steps[3] = (plan_spent(4 * 86400), plan_spent(3), *work_on(3))  # codex for days, then claude for seconds.
        steps[4] = (shell(BREACH), say("Built."), say("It is right as it is."))
        for number, script in steps.items():
            real.model.script(f"part-{number}-of-five", *script)

        started = real.delegate("batch", "epic", "--max-tokens", str(CAP), "--deadline", "1h")
        assert started.code == 0, started
        eventually((real.stage / "told").exists, 600)

        morning = json.loads((real.stage / "told").read_text())
        tasks = {task["id"]: task for task in morning["tasks"]}
        assert [task["status"] for task in tasks.values()] == ["integrated"] * 3 + ["blocked", "integrated"], morning
        providers = [real.delegate("status", tasks[name]["run_dir"])["PROVIDER"] for name in ("7.2", "7.3", "7.5")]
        assert providers == ["codex", "claude", "claude"]
        assert "waiting until" in real.read(f"{tasks['7.3']['run_dir']}/decisions.log")
        requests = real.model.requests()
        assert not any("part-5-of-five" in each and "input" in json.loads(each) for each in requests), "codex was spent"
        answered = len(requests) - 2
        assert morning["input_tokens"] + morning["output_tokens"] == answered * (TOKENS_IN + TOKENS_OUT) < CAP

        assert not real.dirt and "7.4" in real.call("aiox-review", started["RUN_DIR"]).out
        accepted = real.accept(started["RUN_DIR"])
        assert accepted.code == 0, accepted
        assert real.read("shop/part5.txt").split() == ["1", "2", "3", "5"]
        assert "oops" not in real.read("billing/ledger.py")
        assert ["[x] AC1" in real.read(f"epic/7.{number}.story.md") for number in NEEDS] == [True] * 3 + [False, True]
