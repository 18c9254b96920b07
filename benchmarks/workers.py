"""Large batches, here and on workers, with executors that only sleep. Everything runs on this machine, on loopback."""

import json
import os
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import psutil

from benchmarks.bench import row, table
from support.workers import Cluster, temporal_program

TASKS, SLEEP_SECONDS = 64, 10
MANY_TASKS = 1000
CHECKED_TASKS = 30


def speed_up(make):
    def timed(workers):
        with on_workers(make(f"workers-{workers}"), workers, SLEEP_SECONDS) as (bench, options):
            return watched(bench, TASKS, options)

    with ThreadPoolExecutor(2) as pool:  # One worker takes as long as the others in turn, so it runs beside them.
        results = dict(zip((1, 2, 4, 8), pool.map(timed, (1, 2, 4, 8)), strict=True))
    table("Workers", f"{TASKS} tasks of {SLEEP_SECONDS} s", "Speed-up", "Of linear", "Mean load")
    for workers, result in results.items():
        gain = results[1].seconds / result.seconds
        row(workers, f"{result.seconds:.0f} s", f"{gain:.2f}", f"{gain / workers:.0%}", f"{result.load:.1f}")


def coordinator(make):
    table(
        "Tasks",
        "Time",
        "Scheduler's CPU",
        "With its tasks' supervisors",
        "Scheduler's memory",
        "With them",
        "Mean load",
    )
    for tasks in (MANY_TASKS, MANY_TASKS // 10):
        with on_workers(make(f"many-{tasks}"), 4, 0) as (bench, options):
            result = watched(bench, tasks, options)
        times = (f"{figure:.0f} s" for figure in (result.seconds, result.own_cpu, result.all_cpu))
        sizes = (f"{figure / 1e6:.0f} MB" for figure in (result.own_memory, result.all_memory))
        row(f"{tasks:,}", *times, *sizes, f"{result.load:.1f}")


def merge_checks(make):
    table("Local tasks, each with a check of its own", "At once", "Checks after merging", "All checks")
    for tasks, jobs in ((CHECKED_TASKS, 1), (CHECKED_TASKS, 4), (4 * CHECKED_TASKS, 4)):
        bench = make(f"checks-{tasks}-{jobs}")
        bench.env["WORK"] = work(0)
        watched(bench, tasks, ("-j", str(jobs)), with_checks=True)
        logs = [log.name for log in bench.root.glob(".aiox/external-runs/*/checks/*.log")]
        row(tasks, jobs, sum(name.startswith("merged-") for name in logs), len(logs))


def growth(make):
    table("Local tasks", "CPU a task, first tenth", "Last tenth", "Ratio", "CPU of the accept", "CPU of `gc`")
    for tasks in (MANY_TASKS // 10, MANY_TASKS):
        bench = make(f"growth-{tasks}", rounds=1)
        bench.env["WORK"] = work(0)
        bench.commit({f"shop/t{number}.py": "" for number in range(MANY_TASKS)})  # So that the tree does not grow.
        cpu_at = watched(bench, tasks, ("-j", "2")).cpu_at
        tenth, last = tasks // 10, tasks - 2  # Two tasks are under way at any time, and are not yet counted.
        first_ms, last_ms = (1000 * (cpu_at(end) - cpu_at(end - tenth)) / tenth for end in (tenth + 4, last))
        accept_ms = bench.cost("aiox-review", "last", "--accept", "--attest", "all")[1]
        gc_ms = bench.cost("aiox-delegate", "gc", "--older-than", "0")[1]
        row(f"{tasks:,}", first_ms, last_ms, f"{last_ms / first_ms:.2f}", accept_ms, gc_ms)


def work(seconds):
    return f'sleep {seconds}; name=${{prompt#*Write }}; echo x > "shop/${{name%% now*}}.py"'


@contextmanager
def on_workers(bench, workers, seconds):
    bench.env["WORK"] = work(seconds)
    cluster = Cluster(bench, temporal_program())
    try:
        cluster.start_server()
        cluster.start_workers(*(f"worker-{number}" for number in range(workers)))
        yield bench, cluster.options
    finally:
        cluster.close()


def task(name, with_check):
    check = {"test_command": f"test -f shop/{name}.py"} if with_check else {}
    return {
        "task_id": name,
        "intent": f"Task {name}",
        "instructions": f"Write {name} now.",
        "acceptance_criteria": ["The file exists"],
        "affects_files": [f"shop/{name}.py"],
        **check,
    }


class Measures:
    """The peaks of a scheduler's memory, and its CPU time, sampled until it ends."""

    def __init__(self, scheduler, began, runs):
        self.own_cpu = self.all_cpu = self.own_memory = self.all_memory = 0
        self._progress = []  # How many tasks had started, and the CPU time by then.
        loads, sampled_at = [], 0
        with suppress(psutil.NoSuchProcess):
            while scheduler.status() != psutil.STATUS_ZOMBIE:
                times = scheduler.cpu_times()
                self.own_cpu, self.all_cpu = times.user + times.system, sum(times[:4])
                self._progress.append((len(os.listdir(runs)) - 1, self.all_cpu))
                self.own_memory = max(self.own_memory, scheduler.memory_info().rss)
                if time.monotonic() - sampled_at > 5:
                    sampled_at = time.monotonic()
                    self.all_memory = max(self.all_memory, family_memory(scheduler))
                    loads.append(os.getloadavg()[0])
                time.sleep(0.1)
        self.seconds, self.load = time.monotonic() - began, statistics.mean(loads)

    def cpu_at(self, started):
        return next(cpu for count, cpu in self._progress if count >= started)


def family_memory(scheduler):
    """Pages that forked processes share are counted once."""
    size = 0
    for process in (scheduler, *scheduler.children(recursive=True)):
        with suppress(psutil.Error):
            size += process.memory_full_info().pss
    return size


def watched(bench, tasks, options, with_checks=False):
    bench.commit({"tasks.json": json.dumps([task(f"t{number}", with_checks) for number in range(tasks)])})
    began = time.monotonic()
    started = bench.delegate("batch", "tasks.json", "--json", *options).json
    measures = Measures(psutil.Process(started["pid"]), began, bench.root / ".git/aiox/runs")
    assert [each["status"] for each in bench.status()["tasks"]] == ["integrated"] * tasks
    return measures
