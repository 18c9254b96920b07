"""One project at a usual size, and at ten times that in every dimension."""

import json
import shutil
from pathlib import Path

from benchmarks.bench import RUN

SIZES = {"Usual": 1, "Tenfold": 10}
FILES, CHANGED_FILES, STORED_RUNS, PLANNED_TASKS = 500, 20, 50, 100
PLAN = "specs/001-rates/tasks.md"
_FUNCTIONS_PER_FILE = 10


def project(make, name, scale):
    """Its executor edits Python files, and adds some. Stored runs are added by `store_runs`."""
    bench = make(f"{name}-{scale}", rounds=min(make.rounds, 3))
    files = {f"lib/p{n // 20}/m{n}.py": _module(n) for n in range(FILES * scale)}
    edited = CHANGED_FILES * scale * 3 // 4
    files |= {f"shop/rate_{n}.py": _module(n) for n in range(edited)}
    bench.commit(files | {PLAN: _plan(PLANNED_TASKS * scale)})
    addition = r"\n\ndef surcharge_%s(weight):\n    return weight * 3\n"
    bench.env["WORK"] = (
        f"for n in $(seq 0 {CHANGED_FILES * scale - 1}); do printf '{addition}' $n >> shop/rate_$n.py; done"
    )
    return bench


def _module(number):
    function = "def rate_{0}_{1}(weight):\n    if weight < {1}:\n        return {0}\n    return weight * {1}\n"
    return "\n\n".join(function.format(number, each) for each in range(_FUNCTIONS_PER_FILE))


def _plan(tasks):
    lines = ["# Tasks: Rates"]
    for number in range(tasks):
        if number % 10 == 0:
            lines.append(f"\n## Phase {number // 10 + 1}: Zone {number // 10}\n")
        lines.append(f"- [ ] T{number + 1:03} [P] Add the rate of zone {number} in shop/zone_{number}.py")
    return "\n".join(lines) + "\n"


def store_runs(bench, count):
    """Makes one run, and copies it under the names `old-0`, `old-1` and so on."""
    bench.time(*RUN)
    run_dir = Path(bench.status()["run_dir"])
    record = json.loads((bench.record(run_dir) / "run.json").read_text())
    refs = []
    for n in range(count):
        name = f"2026{n // 720 + 1:02}01-{n // 60 % 12:02}{n % 60:02}00-old-{n}"
        shutil.copytree(run_dir, run_dir.with_name(name), copy_function=shutil.copyfile)
        bench.record(name).mkdir()
        own = {"name": name, "slug": f"old-{n}", "created_ns": n, "run_dir": str(run_dir.with_name(name))}
        (bench.record(name) / "run.json").write_text(json.dumps(record | own))
        for document in ("job.json", "review.json"):
            (bench.record(name) / document).hardlink_to(bench.record(run_dir) / document)
        refs += [f"create refs/aiox/{name}/{ref} HEAD\n" for ref in ("baseline", "head", "result")]
    assert bench.call("git", "update-ref", "--stdin", stdin="".join(refs).encode()).code == 0
