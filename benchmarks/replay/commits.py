"""The commits, and how their projects are set up and tested."""

import csv
from dataclasses import dataclass
from pathlib import Path

# For the commits whose real suite is run: the command that installs the project, and the one that tests it.
SUITES = {
    "pallets/click": ("python3 -m venv .venv && .venv/bin/pip install --quiet --editable . pytest", ".venv/bin/pytest"),
    "micromatch/picomatch": ("npm install", "npm test"),
}


@dataclass(frozen=True)
class Commit:
    kind: str  # "static" reads the text alone; "dynamic" runs the suite too.
    repository: str
    commit: str
    label: str  # What `tests` should say: pass, open or fail.
    reason: str

    @property
    def check(self):
        return SUITES[self.repository][1] if self.kind == "dynamic" else "true"


def load_commits():
    with Path(__file__).with_name("commits.tsv").open(newline="") as file:
        return [Commit(**row) for row in csv.DictReader(file, delimiter="\t")]
