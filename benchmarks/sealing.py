"""What it costs to seal a check, once its scratch copy exists."""

import itertools
import os
import time
from unittest.mock import patch

from aiox_delegate.checks.results import Results
from aiox_delegate.checks.runner import Trial
from aiox_delegate.model.job import Check
from aiox_delegate.store import records
from aiox_delegate.system import sandbox
from aiox_delegate.system.git.checkout import Checkout
from benchmarks.bench import LAUNCH, row, table


def measure(make):
    bench = make("sealing")
    bench.commit({f"src/p{n // 50}/f{n}.js": f"x = {n % 100}\n" for n in range(50_000)})
    bench.write({f"node_modules/p{n // 50}/f{n}.js": "x\n" for n in range(100_000)})
    bench.time(*LAUNCH, "--check", "true", "--foreground")
    with patch.dict(os.environ, bench.env, clear=True):
        table("50,000 files, and 100,000 in `node_modules`", "Time")
        work = f"show another tree, run `true` under {sandbox.mechanism().name}, and see what it left"
        row(work, _median(bench))


def _median(bench):
    record = records.find("last", bench.root)
    run, baseline = record.stored(), record.baseline.read()
    results = Results(record, run, record.job.read(), Checkout.of(run.root, baseline.layers))
    trees = itertools.cycle([baseline.trees, record.end.read().trees])
    numbers = itertools.count()  # Each command differs, so that no result is reused.

    def trial():
        started = time.perf_counter()
        [result] = results.run(Trial(label="bench", trees=next(trees), checks=(Check(f"true {next(numbers)}", ""),)))
        assert result.exit_code == 0
        return (time.perf_counter() - started) * 1000

    return bench.medians(trial, before=lambda: None)[0]
