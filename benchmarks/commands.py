"""Each command's time and memory, on a usual project and on one ten times its size."""

import signal
import time

from benchmarks import sizes
from benchmarks.bench import LAUNCH, RUN, row, table
from support.project import STORY, TASK
from support.terminal import Terminal

READING = (
    "--help",
    "status last",
    "list",
    "stats",
    "logs last",
    "wait last",
    "wait last old-1 old-2 --any",
    "diff last",
    "diff last --stat",
    f"inspect {STORY}",
    f"inspect {sizes.PLAN}",
    "new bugfix",
    "gc --dry-run",
    "doctor",
)
REVIEWING = ("", "--html", "--sarif ../review.sarif", "--markdown ../review.md")
RUNNING = ("", "--check true", "--worktree", "--plan-scope", "--best-of 2")
VERDICTS = (0, 7)  # The exit codes of a review that fails nothing.


def measure(make):
    columns = [dict(_costs(make, scale)) for scale in sizes.SIZES.values()]
    table("Command", *(f"{size}: {figure}" for size in sizes.SIZES for figure in ("time", "CPU", "memory")))
    for command in columns[0]:
        row(command, *(cell for column in columns for cell in column[command]))


def _costs(make, scale):
    bench = sizes.project(make, "commands", scale)
    sizes.store_runs(bench, sizes.STORED_RUNS * scale)
    yield from _on_one_run(bench)
    yield from _deciding(bench)
    yield from _launching(bench)
    yield "`aiox-review --base`", _branch_review(bench)


def _on_one_run(bench):
    for words in READING:
        yield f"`{words}`", bench.cost("aiox-delegate", *words.split())
    yield "`list --watch`, until its first frame", (_first_frame(bench), "", "")
    for words in REVIEWING:
        yield f"`{f'aiox-review {words}'.strip()}`", bench.cost("aiox-review", "last", *words.split(), codes=VERDICTS)


def _first_frame(bench):
    def trial():
        started = time.perf_counter()
        terminal = Terminal(bench, "aiox-delegate", "list", "--watch")
        terminal.expect("running")
        elapsed = (time.perf_counter() - started) * 1000
        terminal.process.send_signal(signal.SIGINT)
        terminal.finish()
        return elapsed

    return bench.medians(trial, before=lambda: None)[0]


def _deciding(bench):
    def run():
        bench.reset()
        bench.time(*RUN)

    def run_and_reject():
        run()
        bench.time("aiox-review", "last", "--reject")

    yield "`aiox-review --accept`", bench.cost("aiox-review", "last", "--accept", "--attest", "all", before=run)
    yield "`aiox-review --reject`", bench.cost("aiox-review", "last", "--reject", before=run)
    yield "`restore`", bench.cost("aiox-delegate", "restore", "last", before=run_and_reject)
    yield "`iterate`, with its review", bench.cost("aiox-delegate", "iterate", "last", "--foreground", before=run)


def _launching(bench):
    yield "a dry run", bench.cost(*LAUNCH, "--dry-run", before=bench.reset)
    for words in RUNNING:
        label = f"a run and its review, `{words}`" if words else "a run and its review"
        yield label, bench.cost(*RUN, *words.split(), before=bench.reset)


def _branch_review(bench):
    bench.reset()
    bench.sh('git switch -qc rates && eval "$WORK" && git add -A && git commit -qm "Add surcharges"')
    return bench.cost("aiox-review", "--base", "main", *TASK, codes=VERDICTS)
