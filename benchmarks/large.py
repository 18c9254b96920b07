"""Inputs that are far larger than usual in one dimension."""

from benchmarks import sizes
from benchmarks.bench import LAUNCH, RUN, row, table
from support.project import STORY, STORY_TEXT

LARGE_CHANGES = {
    "million-line diff": "seq -f 'rate_%.0f = compute(weight, zone)' 1000000 > shop/rates.py",
    "10,000 changed files": 'for n in $(seq 10000); do echo "rate = $n" > shop/rate_$n.py; done',
}


def measure(make):
    table("Large input", "Work", "Time", "CPU", "Memory")
    for case in (node_modules, stored_runs, long_story, large_changes):
        case(make(case.__name__, rounds=1))


def node_modules(bench):
    bench.write({f"node_modules/p{n // 50}/lib{n % 5}/f{n}.js": "x\n" for n in range(100_000)})
    row("100,000 files in `node_modules`", "launch", *bench.cost(*LAUNCH))
    row("", "run and review", *bench.cost(*RUN, before=bench.reset))


def stored_runs(bench):
    sizes.store_runs(bench, 5000)
    row("5,000 stored runs", "run and review", *bench.cost(*RUN, before=bench.reset))
    for words in ("status last", "status old-7", "list --json", "stats", "gc --dry-run"):
        row("", f"`{words}`", *bench.cost("aiox-delegate", *words.split()))


def long_story(bench):
    note = "Prices are in cents, and `shop/price.py` rounds them up. " * 3 + "\n\n- one case\n- another case\n\n"
    bench.commit({STORY: STORY_TEXT.replace("Prices are in cents.\n", note * (1_000_000 // len(note)))})
    row("1 MB story", "`inspect`", *bench.cost("aiox-delegate", "inspect", STORY))
    row("", "run and review", *bench.cost(*RUN))
    row("", "accept", *bench.cost("aiox-review", "last", "--accept", "--attest", "all"))


def large_changes(bench):
    for label, work in LARGE_CHANGES.items():
        bench.env["WORK"] = work
        row(label, "run and review", *bench.cost(*RUN))
        row("", "`aiox-review`", *bench.cost("aiox-review", "last", codes=(7,)))
        row("", "the first line of `diff`", *bench.cost("sh", "-c", "aiox-delegate diff last | head -1"))
        row("", "reject", *bench.cost("aiox-review", "last", "--reject"))
