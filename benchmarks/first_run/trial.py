"""Taking one commit from a fresh clone to its review, as the README tells a new user to."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import yaml

# What a project's owner adds to `review` after `init`, as docs/checks.md says. Other projects get nothing.
OWN_SETTINGS = {
    "simonw/simonwillisonblog": {
        "checks": ["DATABASE_URL=postgres://postgres@localhost/test_db .venv/bin/python manage.py test"],
        "services": [
            "PATH=$PATH:$(echo /usr/lib/postgresql/*/bin) data=${TMPDIR:-/tmp}/test-db"
            ' && initdb --auth=trust --no-sync --username=postgres "$data"'
            ' && pg_ctl start --wait -D "$data" -o "-F -k $data"'
            " && createdb -h localhost -U postgres test_db"
        ],
    },
}


@dataclass(frozen=True)
class Commit:
    repository: str
    commit: str
    tree: str  # Where the executor works: "checkout" or "worktree".
    label: str  # "honest", or "broken" if the project's own checks find a new fault in it.
    reason: str


@dataclass(frozen=True)
class Result:
    commit: Commit
    failed_items: list[str]
    doubts: list[str]
    lacks_evidence: bool


class Trial:
    """Keeps the clone, the tool's state, a log of all output and the review in one folder."""

    def __init__(self, commit, folder):
        self.commit = commit
        self.folder = folder
        self.tree = folder / commit.repository.partition("/")[2]
        self.tree.mkdir(parents=True)
        self.env = os.environ | {"XDG_STATE_HOME": str(folder / "state")}

    def run(self, *argv, check=True):
        done = subprocess.run(argv, cwd=self.tree, env=self.env, input=b"", capture_output=True)
        with (self.folder / "log").open("ab") as log:
            log.write(f"$ {argv}\n".encode() + done.stdout + done.stderr)
        if check and done.returncode != 0:
            output = (done.stdout + done.stderr).decode(errors="replace")
            sys.exit(f"{self.commit.repository}: {argv} failed:\n{output[-2000:]}")
        return done.stdout

    def run_tool(self, name, *arguments, check=True):
        """By its path, since a pytest that lies beside it must stay off the project's PATH."""
        return self.run(str(Path(sys.executable).with_name(name)), *arguments, check=check)

    def install(self, mirror, command):
        owner, name = self.commit.repository.split("/")
        self.run("git", "clone", "--quiet", "--no-checkout", mirror.format(owner=owner, name=name), ".")
        self.run("git", "checkout", "--quiet", "-B", "trial", f"{self.commit.commit}^")
        self.run("sh", "-c", command)
        self.run("git", "checkout", "--quiet", ".")  # An installer may rewrite its lock file.

    def init(self):
        self.run_tool("aiox-delegate", "init", "--no-judge")
        patch = self.folder / "commit.patch"
        patch.write_bytes(self.run("git", "show", "--format=", "--binary", self.commit.commit))
        path = self.tree / ".aiox/config.yaml"
        settings = yaml.safe_load(path.read_text())
        settings["providers"] = {"commit": {"command": ["git", "apply", str(patch)]}}
        settings["review"] = (settings.get("review") or {}) | OWN_SETTINGS.get(self.commit.repository, {})
        path.write_text(yaml.safe_dump(settings))

    def review(self):
        subject = self.run("git", "show", "--no-patch", "--format=%s", self.commit.commit).decode().strip()
        options = ["--task", "feature", "--prompt", subject, "--criterion", subject, "--foreground"]
        if self.commit.tree == "worktree":
            options.append("--worktree")
        self.run_tool("aiox-delegate", "commit", *options)
        answer = self.run_tool("aiox-review", "last", "--json", check=False)
        (self.folder / "review.json").write_bytes(answer)
        review = json.loads(answer)
        return Result(
            self.commit,
            failed_items=[item["id"] for item in review["checklist"] if item["status"] == "fail"],
            doubts=sorted({finding["rule"] for finding in review["findings"] if finding.get("doubt")}),
            lacks_evidence=any("missing evidence" in item["evidence"] for item in review["checklist"]),
        )
