"""`bin/bench`: prints the tables of benchmarks/README.md."""

import argparse
import os
import platform
import subprocess
import tempfile
from pathlib import Path

from benchmarks import calls, commands, goals, interfaces, large, live_screen, sealing, workers
from benchmarks.bench import Maker

PARTS = {
    "goals": goals.measure,
    "commands": commands.measure,
    "interfaces": interfaces.measure,
    "calls": calls.measure,
    "large": large.measure,
    "sealing": sealing.measure,
    "live-screen": live_screen.measure,
}
# These take many minutes, and the last two need Temporal's server, so they run only by name.
LONG_PARTS = {
    "growth": workers.growth,
    "merge-checks": workers.merge_checks,
    "workers": workers.speed_up,
    "coordinator": workers.coordinator,
}
NEED_EXTRAS = ("interfaces", "calls", "workers", "coordinator")
EVERY_PART = PARTS | LONG_PARTS

parser = argparse.ArgumentParser(prog="bin/bench")
parser.add_argument(
    "parts", nargs="*", metavar="PART", help=f"any of {', '.join(EVERY_PART)}; by default all but the last four"
)
parser.add_argument("--rounds", type=int, default=11)
parser.add_argument("--tools", type=Path, required=True)
arguments = parser.parse_args()
if not set(arguments.parts) <= set(EVERY_PART):
    parser.error(f"the parts are {', '.join(EVERY_PART)}")

git = subprocess.check_output(["git", "version"], text=True).strip()
print(f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}, {git}")
for part in arguments.parts or PARTS:
    with tempfile.TemporaryDirectory(prefix="aiox-bench-") as folder:
        installation = "extras" if part in NEED_EXTRAS else "ours"
        EVERY_PART[part](Maker(Path(folder), arguments.rounds, arguments.tools, installation))
