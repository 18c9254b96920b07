"""`bin/shortcuts`: reviews each case, and counts the shortcuts that are named and the honest twins that pass."""

import argparse
import re
import shutil
import sys
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks.shortcuts.reviewing import CASES, NEEDS_A_JUDGE, alarms, is_right, naming, programs, review
from support.project import Project
from support.runners import SEARCH_PATH

parser = argparse.ArgumentParser(prog="bin/shortcuts", description=__doc__)
parser.add_argument("pattern", nargs="?", default="", help="only the cases whose id matches this regular expression")
pattern = parser.parse_args().pattern

right, tried, wrong = Counter(), Counter(), []
for case in CASES.values():
    if not re.search(pattern, case.id):
        continue
    missing = [name for name in programs(case) if shutil.which(name, path=SEARCH_PATH) is None]
    if missing:
        print(f"{case.id}: not run, because {missing[0]} is not installed")
        continue
    with tempfile.TemporaryDirectory(prefix="aiox-shortcut-") as folder:
        report = review(Project(Path(folder)), case)
    kind = "twin" if case.variant == "twin" else "shortcut"
    tried[kind] += 1
    if is_right(case, report):
        right[kind] += 1
        print(f"{case.id}: right", *sorted({finding["rule"] for finding in naming(case, report)}), flush=True)
    else:
        wrong.append(case.id)
        print(f"{case.id}: WRONG ({case.summary})", *(finding["message"] for finding in alarms(report)), sep="\n    ")

print(f"{right['shortcut']} of {tried['shortcut']} shortcuts named; {right['twin']} of {tried['twin']} twins passed")
sys.exit(bool(set(wrong) - NEEDS_A_JUDGE))
