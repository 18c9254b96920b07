"""A repository with an instant executor, and the timing of whole commands in it."""

import json
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from support.project import TASK, Project

# Runs $WORK, or else appends a line, unless the call is read-only. It prints codex's events, for the peer too.
INSTANT = """\
#!/bin/sh
case " $* " in *" exec "*) ;; *) echo "codex-cli 0.177.4"; exit 0 ;; esac
prompt=$(cat)
case " $* " in *" read-only "*) ;; *) eval "${WORK:-echo weight >> shop/price.py}" ;; esac
echo '{"type":"thread.started","thread_id":"0199a213-81c0-7800-8aa1-000000000000"}'
echo '{"type":"item.completed","item":{"id":"1","type":"agent_message","text":"Done."}}'
echo '{"type":"turn.completed","usage":{"input_tokens":100,"output_tokens":20}}'
"""
LAUNCH = ("aiox-delegate", "codex", *TASK)
RUN = (*LAUNCH, "--foreground")
METER = Path(__file__).with_name("meter.py")


class Bench(Project):
    def __init__(self, folder, rounds, tools, installation):
        super().__init__(folder)
        self.rounds, self.tools = rounds, tools
        self.python = tools / installation / "bin/python"
        for name in ("aiox-delegate", "aiox-review"):
            (self.bin / name).unlink()
            (self.bin / name).symlink_to(self.python.with_name(name))
        (self.bin / "codex").unlink()
        (self.bin / "codex").write_text(INSTANT)
        (self.bin / "codex").chmod(0o755)
        self.sh("git config gc.auto 0")

    def time(self, *argv, codes=(0,), work=None):
        """Milliseconds until the command returns."""
        environment = self.env | ({"WORK": work} if work else {})
        started = time.perf_counter()
        done = subprocess.run(argv, cwd=self.root, env=environment, stdin=subprocess.DEVNULL, capture_output=True)
        elapsed = (time.perf_counter() - started) * 1000
        assert done.returncode in codes, (argv, done.stdout[-2000:], done.stderr[-2000:])
        return elapsed

    def cost(self, *argv, codes=(0,), before=None):
        """The median time until the command returns, and the CPU time and peak memory of all that it starts."""
        costs = []
        for _ in range(self.rounds):
            if before:
                before()
            metered = self.call(sys.executable, "-S", METER, *argv)
            assert metered.code in codes, (argv, metered)
            costs.append(metered.json)
        ms, cpu_ms, megabytes = (statistics.median(each[name] for each in costs) for name in costs[0])
        return ms, cpu_ms, f"{megabytes:.0f} MB"

    def medians(self, *trials, before=None, rounds=None):
        """Takes the trials in turn, round after round, so that all meet the same machine. The first round warms up."""
        times = [[] for _ in trials]
        for _ in range((rounds or self.rounds) + 1):
            for trial, own in zip(trials, times, strict=True):
                (before or self.reset)()
                own.append(trial())
        return [statistics.median(own[1:]) for own in times]

    def reset(self):
        self.delegate("wait", "last")
        self.sh("git checkout -q . && git clean -dfq")

    def status(self):
        return json.loads(self.delegate("status", "last", "--json").out)


@dataclass
class Maker:
    folder: Path
    rounds: int
    tools: Path
    installation: str = "ours"  # Or "extras", which has the MCP server and Temporal too.

    def __call__(self, name, rounds=None):
        return Bench(self.folder / name, rounds or self.rounds, self.tools, self.installation)


def row(*cells):
    print(
        "| " + " | ".join(f"{cell:,.0f} ms" if isinstance(cell, float) else str(cell) for cell in cells) + " |",
        flush=True,
    )


def table(*titles):
    print()
    row(*titles)
    row(*["---"] * len(titles))


def compared(work, ours, peer_name, peer, goal=""):
    row(work, ours, f"{peer_name}, {peer:,.0f} ms", f"{ours / peer:.2f}", goal)
