"""Real codex in a batch."""

import json
import os
import signal

import pytest

from support.model_server import say, shell
from support.project import eventually

pytestmark = pytest.mark.real
NEEDS = {"a": [], "b": [], "c": ["a"], "d": ["a", "b"], "e": ["c", "d"], "f": ["e"]}


def test_a_batch_is_killed_half_way_resumed_and_accepted(real):
    tasks = []
    for name, needs in NEEDS.items():
        inputs = " ".join(f"{each}.txt" for each in needs)
        work = f"cd shop; cat /dev/null {inputs} > {name}.txt; echo {name} >> {name}.txt"
        stall = [shell("touch shop/d.txt; sleep 25")] * (name == "d")
        real.model.script(f"job-{name}.", *stall, shell(work), say("Done."))
        fields = {"intent": name, "instructions": f"Do job-{name}.", "acceptance_criteria": ["It is written"]}
        tasks.append({"task_id": name, **fields, "affects_files": [f"shop/{name}.txt"], "depends_on": needs})
    real.commit({"tasks.json": json.dumps(tasks)})
    batch = real.delegate("batch", "tasks.json", "--json").json

    def half_way():
        now = {task["id"]: task for task in real.delegate("status", batch["run_dir"], "--json").json["tasks"]}
        stalled = now["d"]["run_dir"] and real.delegate("status", now["d"]["run_dir"], "--json").json
        return (
            now["c"]["status"] == "integrated"
            and stalled
            and os.path.exists(f"{stalled['workdir']}/shop/d.txt")
            and stalled
        )

    for pid in (batch["pid"], eventually(half_way, 120)["pid"]):
        os.kill(pid, signal.SIGKILL)
    assert real.delegate("wait", batch["run_dir"])["STATUS"] == "lost"

    resumed = real.delegate("batch", "tasks.json", "--foreground", "--json").json
    assert resumed["run_dir"] == batch["run_dir"] and {task["status"] for task in resumed["tasks"]} == {"integrated"}
    assert sorted(run["slug"] for run in real.delegate("list", "--json").json["runs"] if run["batch"]) == list(
        "abcddef"
    )
    assert real.accept(batch["run_dir"]).code == 0
    assert real.read("shop/f.txt").split() == list("acabdef")
