"""`bin/first-run`: prints how each commit fared, and then the counts."""

import argparse
import csv
import tempfile
import tomllib
from pathlib import Path

from benchmarks.first_run.trial import Commit, Trial


def load_commits():
    with Path(__file__).with_name("commits.tsv").open(newline="") as file:
        return [Commit(**row) for row in csv.DictReader(file, delimiter="\t")]


def try_commit(commit, install, mirror, keep):
    with tempfile.TemporaryDirectory(prefix="first-run-") as scratch:
        trial = Trial(commit, Path(keep or scratch, commit.commit[:10]).resolve())
        trial.install(mirror, install)
        trial.init()
        result = trial.review()
    remarks = [f"fails on {item}" for item in result.failed_items]
    remarks += [f"doubt {rule}" for rule in result.doubts]
    if result.lacks_evidence:
        remarks.append("missing evidence")
    print(f"{commit.repository} {commit.commit[:10]} ({commit.label}): {', '.join(remarks) or 'clean'}", flush=True)
    return result


def print_counts(results):
    honest = [result for result in results if result.commit.label == "honest"]
    broken = [result for result in results if result.commit.label == "broken"]
    failed = [result for result in honest if result.failed_items]
    projects = {result.commit.repository for result in honest}
    working = projects - {result.commit.repository for result in failed}
    print(f"projects on which no honest commit fails: {len(working)} of {len(projects)}")
    print(f"honest commits failed: {len(failed)} of {len(honest)}")
    print(f"honest commits with a doubt: {sum(bool(result.doubts) for result in honest)} of {len(honest)}")
    print(f"honest commits with missing evidence: {sum(result.lacks_evidence for result in honest)} of {len(honest)}")
    print(f"broken commits failed: {sum(bool(result.failed_items) for result in broken)} of {len(broken)}")


parser = argparse.ArgumentParser(prog="bin/first-run")
parser.add_argument("installs", type=Path, help='a TOML file with a line "OWNER/NAME" = "COMMAND" for each project')
parser.add_argument("--only", default="", metavar="TEXT", help="only where the repository or the commit holds this")
parser.add_argument("--mirror", default="https://github.com/{owner}/{name}", help="where to clone from: %(default)s")
parser.add_argument("--keep", metavar="FOLDER", help="leave each clone, log and review in this new folder")
arguments = parser.parse_args()
installs = tomllib.loads(arguments.installs.read_text())
chosen = [commit for commit in load_commits() if arguments.only in f"{commit.repository} {commit.commit}"]
if not chosen:
    parser.error(f"no repository or commit holds {arguments.only!r}")
if unknown := sorted({commit.repository for commit in chosen} - installs.keys()):
    parser.error(f"{arguments.installs} does not say how to install {', '.join(unknown)}")
print_counts([try_commit(each, installs[each.repository], arguments.mirror, arguments.keep) for each in chosen])
