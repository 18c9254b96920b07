"""Every other command, on a small project and on inputs ten times the usual size."""

import json
import shutil
import sys
from pathlib import Path

from benchmarks.bench import LAUNCH, row, table
from support.project import STORY, STORY_TEXT

RUN = (*LAUNCH, "--foreground")
PEAK = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], capture_output=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


def small(make):
    bench = make("commands")

    def after_a_run(*options):
        return lambda: (bench.reset(), bench.time(*RUN, *options))

    table("Command, on a small project", "Time")
    after_a_run()()
    for words in ("--help", "list", "logs last", "wait last", f"inspect {STORY}", "new bugfix", "init", "gc", "doctor"):
        row(
            f"`{words}`",
            *bench.medians(lambda words=words: bench.time("aiox-delegate", *words.split()), before=lambda: None),
        )
    row("dry run", *bench.medians(lambda: bench.time(*LAUNCH, "--dry-run")))
    row("run and review, with one confined check", *bench.medians(lambda: bench.time(*RUN, "--check", "true")))
    row("run and review, `--worktree`", *bench.medians(lambda: bench.time(*RUN, "--worktree")))
    for words in ("", "--html", "--accept --attest all", "--reject"):
        timed = bench.medians(
            lambda words=words: bench.time("aiox-review", "last", *words.split(), codes=(0, 7)), before=after_a_run()
        )
        row(f"`{f'aiox-review {words}'.strip()}`", *timed)
    iterated = bench.medians(
        lambda: bench.time("aiox-delegate", "iterate", "last", "--foreground"), before=after_a_run()
    )
    row("`iterate`, with its review", *iterated)


def large(make):
    table("Large input", "Work", "Time")
    for case in (node_modules, stored_runs, long_story, large_diffs):
        case(make(case.__name__, rounds=3))


def node_modules(bench):
    bench.write({f"node_modules/p{n // 50}/lib{n % 5}/f{n}.js": "x\n" for n in range(100_000)})
    row("100,000 files in `node_modules`", "launch", *bench.medians(lambda: bench.time(*LAUNCH)))
    row("", "run and review", *bench.medians(lambda: bench.time(*RUN)))


def stored_runs(bench):
    bench.time(*RUN)
    run_dir = Path(bench.status()["run_dir"])
    record = json.loads((bench.record(run_dir) / "run.json").read_text())
    for n in range(5000):
        name = f"2026{n // 720 + 1:02}01-{n // 60 % 12:02}{n % 60:02}00-old-{n}"
        shutil.copytree(run_dir, run_dir.with_name(name))
        bench.record(name).mkdir()
        own = {"name": name, "slug": f"old-{n}", "created_ns": n, "run_dir": str(run_dir.with_name(name))}
        (bench.record(name) / "run.json").write_text(json.dumps(record | own))
        own_refs = (f"create refs/aiox/{name}/{ref} HEAD\n" for ref in ("baseline", "head", "result"))
        (bench.stage / "refs").open("a").writelines(own_refs)
    bench.sh('git update-ref --stdin < "$STAGE/refs"')
    label = "5,000 stored runs"
    for words in ("status last", "status old-7", "list --json", "gc --dry-run"):
        row(label, f"`{words}`", *bench.medians(lambda words=words: bench.time("aiox-delegate", *words.split())))
        label = ""
    row("", "run and review", *bench.medians(lambda: bench.time(*RUN)))


def long_story(bench):
    note = "Prices are in cents, and `shop/price.py` rounds them up. " * 3 + "\n\n- one case\n- another case\n\n"
    bench.commit({STORY: STORY_TEXT.replace("Prices are in cents.\n", note * (1_000_000 // len(note)))})
    row("1 MB story", "`inspect`", *bench.medians(lambda: bench.time("aiox-delegate", "inspect", STORY)))
    row("", "run and review", *bench.medians(lambda: bench.time(*RUN)))
    accepted = bench.medians(
        lambda: bench.time("aiox-review", "last", "--accept", "--attest", "all"),
        before=lambda: (bench.reset(), bench.time(*RUN)),
    )
    row("", "accept", *accepted)


def large_diffs(bench):
    works = {
        "million-line diff": "seq -f 'rate_%.0f = compute(weight, zone)' 1000000 > shop/rates.py",
        "10,000 changed files": 'for n in $(seq 10000); do echo "rate = $n" > shop/rate_$n.py; done',
    }
    for label, work in works.items():
        row(label, "run and review", *bench.medians(lambda work=work: bench.time(*RUN, work=work)))
        peak = int(bench.call(sys.executable, "-c", PEAK, "aiox-review", "last").out) / (
            1e6 if sys.platform == "darwin" else 1e3
        )
        again = bench.medians(lambda: bench.time("aiox-review", "last", codes=(7,)), before=lambda: None)
        row("", f"`aiox-review`, in {peak:.0f} MB", *again)
        row("", "the first line of `diff`", bench.time("sh", "-c", "aiox-delegate diff last | head -1"))
        row("", "reject", bench.time("aiox-review", "last", "--reject"))
