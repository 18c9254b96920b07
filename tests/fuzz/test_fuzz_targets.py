"""Each fuzz target gets a few seconds, from a fixed seed."""

import sys
from importlib.util import find_spec
from pathlib import Path
from subprocess import run

import pytest

RUNS = {"stories": 300, "scope_lines": 1000, "events": 10_000}


@pytest.mark.skipif(find_spec("atheris") is None, reason="needs the extra `fuzz`")
@pytest.mark.parametrize("target", RUNS)
def test_a_short_fuzz_finds_no_fault(target, tmp_path):
    fuzzer = [sys.executable, Path(__file__).with_name("fuzz.py"), target, "-seed=1", "-timeout=120"]
    done = run([*fuzzer, f"-atheris_runs={RUNS[target]}"], cwd=tmp_path, capture_output=True, errors="replace")
    assert done.returncode == 0 and f"Done {RUNS[target]}" in done.stderr, (done.stdout + done.stderr)[-3000:]
