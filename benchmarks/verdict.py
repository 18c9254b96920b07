"""The wait from the executor's end to the verdict, beside one plain run of the project's tests."""

import sys
import time
from pathlib import Path

from benchmarks.bench import RUN, compared

MODULES, TESTS_PER_MODULE = 30, 10
CHECK = "python -m pytest -q -p no:cacheprovider"
MODULE = '''\
def legs(distance):
    """How many legs a parcel travels until it is one step from its door."""
    count = 0
    while distance > 1:
        distance = distance // 2 if distance % 2 == 0 else 3 * distance + 1
        count += 1
    return count
'''
TEST = """

def test_every_route_from_{start}_ends():
    for distance in range({start}, {start} + 1000):
        assert 0 < zone.legs(distance) < 1000
"""
# The executor adds a function and its test, so the review gathers every kind of evidence.
WORK = r"""
sleep 2
printf '\n\ndef toll(distance):\n    steps = legs(distance)\n    return steps * 5\n' >> shop/zone_0.py
printf '\n\ndef test_the_toll_grows_with_the_legs():\n    assert zone.toll(8) == 15\n' >> tests/test_zone_0.py
touch "$STAGE/ended"
"""


def measure(bench):
    bench.commit(_project())
    bench.env["PATH"] = f"{bench.bin}:{Path(sys.executable).parent}:{bench.env['PATH']}"  # This Python has pytest.

    def until_the_verdict():
        bench.time(*RUN, "--check", CHECK, work=WORK)
        waited = time.time() - (bench.stage / "ended").stat().st_mtime
        review = bench.review("last")
        assert review.items["tests"] == "pass", review.says("tests")
        return waited * 1000

    # The round that warms up also checks the baseline, which is otherwise done while a real executor works.
    ours, plain = bench.medians(until_the_verdict, lambda: bench.time(*CHECK.split()), rounds=min(bench.rounds, 5))
    compared("from the executor's end to the verdict", ours, "one plain run of the suite", plain, "1.3")


def _project():
    files = {"shop/__init__.py": "", ".gitignore": ".env\n__pycache__/\n"}
    for number in range(MODULES):
        tests = (TEST.format(start=1000 * (each + 1)) for each in range(TESTS_PER_MODULE))
        files[f"shop/zone_{number}.py"] = MODULE
        files[f"tests/test_zone_{number}.py"] = f"from shop import zone_{number} as zone\n{''.join(tests)}"
    return files
