"""The main verbs through the MCP server and the Python API, on a usual project and on one ten times its size."""

import statistics
from pathlib import Path

from benchmarks import sizes
from benchmarks.bench import row, table

INTERFACES = {"mcp": "MCP", "api": "API"}
CALLER = Path(__file__).with_name("call_verbs.py")


def measure(make):
    columns = {}
    for size, scale in sizes.SIZES.items():
        bench = sizes.project(make, "interfaces", scale)
        sizes.store_runs(bench, sizes.STORED_RUNS * scale)
        for interface, name in INTERFACES.items():
            called = bench.call(bench.python, CALLER, interface, bench.rounds)
            assert called.code == 0, called
            columns[f"{size}: {name}"] = called.json
    table("Verb", *columns)
    results = list(columns.values())
    for verb in results[0]["times"]:
        row(f"`{verb}`", *(statistics.median(each["times"][verb]) for each in results))
    row("memory at the end", *(f"{each['megabytes']:.0f} MB" for each in results))
