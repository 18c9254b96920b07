"""Where a small run's time goes. Each row adds to the one above."""

from benchmarks.bench import LAUNCH, row, table

IMPORTS = {
    "Python starts": "sys",
    "click": "click",
    "msgspec and the standard library": "msgspec, ctypes, hashlib, json, pathlib, subprocess, tempfile",
    "PyYAML": "yaml",
    "markdown-it-py": "markdown_it",
}


def measure(make):
    bench, modules = make("start-up"), list(IMPORTS.values())
    programs = [f"import os, {', '.join(modules[: n + 1])}; os._exit(0)" for n in range(len(modules))]
    trials = [lambda program=program: bench.time(bench.python, "-c", program) for program in programs]
    stages = {
        "our modules, and planning": (*LAUNCH, "--dry-run"),
        "the baseline, and detaching": LAUNCH,
        "the executor, the snapshot and the review": (*LAUNCH, "--foreground"),
    }
    times = bench.medians(*trials, *(lambda argv=argv: bench.time(*argv) for argv in stages.values()))
    table("Step", "Adds", "In all")
    for step, before, after in zip((*IMPORTS, *stages), (0.0, *times), times, strict=False):
        row(step, after - before, after)
