"""The share of a core that `list --watch` takes while many executors each print a line a second."""

import signal
import time

import psutil

from benchmarks.bench import LAUNCH, row, table
from support.terminal import Terminal

CHATTER = """for n in $(seq 600); do
echo '{"type":"item.completed","item":{"id":"1","type":"agent_message","text":"step '$n'"}}'; sleep 1
done"""


def measure(make, runs=50, seconds=20):
    bench = make("live-screen")
    bench.env["WORK"] = CHATTER
    run_dirs = [bench.call(*LAUNCH, "--worktree", "-t", f"run-{number}")["RUN_DIR"] for number in range(runs)]
    try:
        share = _share_of_a_core(bench, runs, seconds)
    finally:
        for run_dir in run_dirs:
            bench.delegate("cancel", run_dir)
    table("Live screen", "Share of a core")
    row(f"{runs} running runs", f"{share:.1%}")


def _share_of_a_core(bench, runs, seconds):
    terminal = Terminal(bench, "aiox-delegate", "list", "--watch")
    terminal.expect(f"{runs} running")
    process = psutil.Process(terminal.process.pid)
    cpu_before, started = sum(process.cpu_times()[:4]), time.monotonic()
    while time.monotonic() - started < seconds:
        terminal.expect("step ")  # Reading keeps the terminal from filling up.
    share = (sum(process.cpu_times()[:4]) - cpu_before) / (time.monotonic() - started)
    process.send_signal(signal.SIGINT)
    terminal.finish()
    return share
