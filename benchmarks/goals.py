"""The main figures, most of them as a ratio to a peer or to the least time that the work could take."""

import json
import subprocess
import time

import psutil

from benchmarks import verdict
from benchmarks.bench import LAUNCH, compared, row, table
from support.project import eventually

PROMPT = "Price parcels.\n\n## Acceptance Criteria\n- They are priced by weight\n\n## Allowed files\n- shop/**\n"


def measure(make):
    table("Work", "Ours", "Peer", "Ratio", "Goal")
    verdict.measure(make("verdict"))
    small = make("small")
    against_the_peer(small)
    large_repository(make("large"))
    batches(make("batch"))
    following(small)
    endless_log(make("log"))


def against_the_peer(bench):
    ours, theirs = bench.medians(
        lambda: bench.time("aiox-delegate", "codex", "-t", "price", "-p", PROMPT, "--foreground"),
        lambda: bench.time(bench.tools / "peer/bin/delegate", "--json", "codex", "work", PROMPT),
    )
    compared("foreground run and its review", ours, "delegate-agent-cli", theirs, "0.8")


def following(bench):
    bench.reset()
    bench.time(*LAUNCH, "--foreground")
    assert bench.status()["verdict"] == "needs-review"
    ours, bare = bench.medians(
        lambda: bench.time("aiox-delegate", "status", "last"),
        lambda: bench.time(bench.python, "-c", "import click"),
        before=lambda: None,
        rounds=bench.rounds * 3,
    )
    compared("`status`", ours, '`python -c "import click"`', bare)

    def noticing():
        bench.time(*LAUNCH, work="sleep 1; echo weight >> shop/price.py")
        supervisor = psutil.Process(bench.status()["pid"])
        waiter = subprocess.Popen(
            ["aiox-delegate", "wait", "last"], cwd=bench.root, env=bench.env, stdout=subprocess.DEVNULL
        )
        try:
            while supervisor.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.0005)
        except psutil.NoSuchProcess:
            pass
        ended = time.perf_counter()
        assert waiter.wait() == 0
        return (time.perf_counter() - ended) * 1000

    row("`wait`, from the supervisor's exit to its own", *bench.medians(noticing, rounds=3), "", "", "50 ms")


def large_repository(bench):
    bench.commit({f"lib/{n // 1000}/{n // 20 % 50}/m{n}.py": f"value = {n}\n" for n in range(50_000)})
    time.sleep(2)  # Until then git would read each file, as too new to trust.
    bench.sh("git status >/dev/null")
    ours, status = bench.medians(
        lambda: bench.time(*LAUNCH, "--foreground"),
        lambda: bench.time("git", "status"),
    )
    compared("foreground run and its review, 50,000 files", ours, "`git status`", status)


def batches(bench):
    at_once = _batch(bench, dict.fromkeys("abcdef", 2), {}, 5)
    compared("batch of six 2 s tasks, all at once", at_once, "critical path", 2000.0)

    seconds = {"a": 2, "b": 5, "c": 10, "d": 3, "e": 2, "f": 4, "g": 2, "h": 2}
    needs = {"d": ["a"], "e": ["d"], "f": ["b", "e"], "g": ["c"], "h": ["f", "g"]}

    def path(name):
        return seconds[name] + max(map(path, needs.get(name, ())), default=0)

    in_order = _batch(bench, seconds, needs, 1)
    compared("batch of eight 2 to 10 s tasks", in_order, "critical path", path("h") * 1000.0, "1.15")

    many = [_task(f"t{n}", 0, [f"t{n // 2}"] if n else []) for n in range(1000)]
    bench.commit({"many.json": json.dumps(many)})
    planning = bench.medians(lambda: bench.time("aiox-delegate", "batch", "many.json", "--dry-run"), rounds=3)
    row("planning 1,000 tasks", *planning, "", "", "1,000 ms")


def _task(name, seconds, needs):
    return {
        "task_id": name,
        "intent": f"Task {name}",
        "instructions": f"work: sleep {seconds}; echo x > shop/{name}.py;",
        "acceptance_criteria": ["The file exists"],
        "affects_files": [f"shop/{name}.py"],
        "depends_on": needs,
    }


def _batch(bench, seconds, needs, rounds):
    """The median time of a batch whose tasks sleep for these seconds."""
    tasks = [_task(name, length, needs.get(name, [])) for name, length in seconds.items()]
    bench.commit({"tasks.json": json.dumps(tasks)})
    do_as_instructed = 'w=${prompt#*work: }; eval "${w%%.py;*}.py"'

    def trial():
        elapsed = bench.time("aiox-delegate", "batch", "tasks.json", "-j8", "--foreground", work=do_as_instructed)
        bench.time("aiox-review", "last", "--reject")
        return elapsed

    return bench.medians(trial, rounds=min(rounds, bench.rounds))[0]


def endless_log(bench):
    line = "a line of output " * 6
    bench.time(*LAUNCH, work=f"yes '{line}' | head -c 1000000000; echo; echo weight >> shop/price.py")
    supervisor, sizes = psutil.Process(bench.status()["pid"]), []

    def has_ended():
        try:
            sizes.append(supervisor.memory_info().rss)
        except psutil.NoSuchProcess:
            return True
        return not sizes[-1]

    eventually(has_ended, 300)
    assert bench.status()["status"] == "completed"
    row("supervisor's memory under a 1 GB log", f"{max(sizes) / 1e6:.0f} MB", "", "", "50 MB")
