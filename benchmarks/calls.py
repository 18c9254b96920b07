"""What an agent pays for one story with one iteration: MCP calls, their bytes, and the tools' schemas."""

import json
import shlex
import sys
from pathlib import Path

import support.project
from benchmarks.bench import row, table
from benchmarks.call_verbs import start_server

WORK_SECONDS = 65  # Longer than a client waits unless `init --agent` has set it up.
STORY = "stories/5.1.story.md"
ZONES = {"home": 400, "islands": 900, "europe": 1200, "americas": 2100, "asia": 2400, "oceania": 2900}
STORY_TEXT = "# Story 5.1: Shipping zones\n\n**Status:** Ready\n\n## Acceptance Criteria\n\n" + "".join(
    f"{number}. A parcel to the zone {zone} costs {cents} cents for the first kilogram, and half of that for each "
    "further kilogram that is begun\n"
    for number, (zone, cents) in enumerate(ZONES.items(), 1)
)
REPORT = "\n".join(
    [
        "I added one function for each zone, and a test for each of them. All tests pass.",
        *(f"{path}: AC1, AC2, AC3, AC4, AC5, AC6" for path in ("shop/zones.py", "tests/test_zones.py")),
        *(f"AC{number}: tests/test_zones.py::test_{zone}" for number, zone in enumerate(ZONES, 1)),
        "Not done: none\nRisks: A weight of zero is priced as one kilogram.",
    ]
)


def work(zones):
    """A script that adds these zones, with their tests."""
    code = tests = ""
    for zone in zones:
        cents = ZONES[zone]
        code += (
            f'\n\ndef to_{zone}(grams):\n    """The price in cents of a parcel to the zone {zone}."""\n'
            f"    first_kilogram = {cents}\n    further_kilograms = max(0, grams - 1) // 1000\n"
            "    return first_kilogram + further_kilograms * first_kilogram // 2\n"
        )
        tests += f"\n\ndef test_{zone}():\n    from shop.zones import to_{zone}\n\n" + "".join(
            f"    assert to_{zone}({grams}) == {cents + further * cents // 2}\n"
            for grams, further in ((1, 0), (1000, 0), (1001, 1), (2500, 2))
        )
    return f"printf %s {shlex.quote(code)} >> shop/zones.py; printf %s {shlex.quote(tests)} >> tests/test_zones.py"


def prepared(make, work_seconds):
    bench = make("calls")
    (bench.bin / "codex").unlink()
    (bench.bin / "codex").symlink_to(Path(support.project.__file__).with_name("scripted_codex.sh"))
    bench.commit({STORY: STORY_TEXT})
    *first, last = ZONES
    bench.script(f"sleep {work_seconds}; {work(first)}", work([last]), say=REPORT)
    assert bench.delegate("init", "--agent", "claude").code == 0
    return bench


def measure(make, work_seconds=WORK_SECONDS):
    bench = prepared(make, work_seconds)
    entry = json.loads(bench.read(".mcp.json"))["mcpServers"]["aiox-delegate"]
    ask, server = start_server([entry["command"], *entry["args"]], cwd=bench.root, env=bench.env)
    sizes = []

    def call(tool, **arguments):
        result = ask("tools/call", name=tool, arguments=arguments)
        sizes.append(size({"name": tool, "arguments": arguments}) + size(result))
        return json.loads(result["content"][0]["text"])

    def ended(started):
        while (answer := call("wait", run=started["run_dir"]))["status"] == "running":
            pass
        assert answer["verdict"] == "needs-review", answer
        return answer

    schemas = size(ask("tools/list"))
    check = f"{sys.executable} -m pytest -q"
    first = ended(call("delegate", story=STORY, allow=["shop/**", "tests/**"], checks=[check]))
    call("diff", run=first["run_dir"])
    second = ended(call("iterate", run=first["run_dir"], feedback="AC6 is missing: add the zone oceania."))
    call("diff", run=second["run_dir"], since=1)
    assert call("accept", run=second["run_dir"], attest=second["to_settle"].split(","), commit=True)["commit"]
    server.communicate()
    table("One story with one iteration", "Measured", "Goal")
    row("MCP calls", len(sizes), 7)
    row("bytes of those calls and their results", f"{sum(sizes):,}", "20,000")
    row("bytes of the tools' schemas", f"{schemas:,}", "8,000")


def size(message):
    return len(json.dumps(message, separators=(",", ":"), ensure_ascii=False).encode())
