"""`bin/bench`: prints the tables of docs/performance.md."""

import argparse
import os
import platform
import subprocess
import tempfile
from pathlib import Path

from benchmarks import commands, goals, start_up
from benchmarks.bench import Maker

PARTS = {"goals": goals.measure, "start-up": start_up.measure, "small": commands.small, "large": commands.large}

parser = argparse.ArgumentParser(prog="bin/bench")
parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; all by default")
parser.add_argument("--rounds", type=int, default=11)
parser.add_argument("--tools", type=Path, required=True)
arguments = parser.parse_args()
if not set(arguments.parts) <= set(PARTS):
    parser.error(f"the parts are {', '.join(PARTS)}")

git = subprocess.check_output(["git", "version"], text=True).strip()
print(f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}, {git}")
for part in arguments.parts or PARTS:
    with tempfile.TemporaryDirectory(prefix="aiox-bench-") as folder:
        PARTS[part](Maker(Path(folder), arguments.rounds, arguments.tools))
