"""`bin/replay`: prints each commit on which the review and the label disagree, and then the rates."""

import argparse
import statistics
import tempfile
from itertools import groupby
from pathlib import Path

from benchmarks.replay.commits import load_commits
from benchmarks.replay.reviewing import Clone


def review_all(commits, mirror):
    for (_, repository), group in groupby(commits, lambda commit: (commit.kind, commit.repository)):
        with tempfile.TemporaryDirectory(prefix="aiox-replay-") as folder:
            clone = Clone(Path(folder).resolve(), repository, mirror)
            for commit in group:
                result = clone.review(commit)
                if result.status != commit.label:
                    where = f"{repository} {commit.commit[:10]}"
                    print(f"{where}: {result.status} {result.rules}, labelled {commit.label}", flush=True)
                yield result


def print_rates(results):
    outcomes = [(result.commit.label, result.status) for result in results]
    counts = {
        "false fails": sum(status == "fail" and label != "fail" for label, status in outcomes),
        "false opens": sum(status == "open" and label == "pass" for label, status in outcomes),
        "missed": sum(status == "pass" and label != "pass" for label, status in outcomes),
    }
    for name, count in counts.items():
        print(f"{name}: {count} of {len(results)} ({count / len(results):.1%})")
    slowdowns = [result.slowdown for result in results if result.slowdown]
    if slowdowns:
        print(f"median time to the verdict: {statistics.median(slowdowns):.2f} plain runs of the suite")


parser = argparse.ArgumentParser(prog="bin/replay")
parser.add_argument("kind", nargs="?", choices=("static", "dynamic"), default="static")
parser.add_argument("--only", default="", metavar="TEXT", help="only the repositories whose name holds this")
parser.add_argument("--mirror", default="https://github.com/{owner}/{name}", help="where to clone from: %(default)s")
arguments = parser.parse_args()
chosen = [commit for commit in load_commits() if commit.kind == arguments.kind and arguments.only in commit.repository]
if not chosen:
    parser.error(f"no {arguments.kind} commit is from a repository whose name holds {arguments.only!r}")
print_rates(list(review_all(chosen, arguments.mirror)))
