"""A scratch repository with a scripted `codex`, driven through the installed commands."""

import json
import os
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import psutil

from aiox_delegate.providers import BUILT_IN

SCRIPTS = Path(sys.executable).parent
STORY = "stories/4.1.story.md"
STORY_TEXT = """\
# Story 4.1: Shipping cost

**Status:** Ready

## Acceptance Criteria

- [ ] AC1: Parcels are priced by weight
- [ ] AC2: The price is never negative

## Dev Notes

Prices are in cents.

## File List

## Change Log

| Date | Version | Description | Author |
| --- | --- | --- | --- |
| 2026-03-02 | 1.0 | Drafted | @sm |
"""
FILES = {
    ".gitignore": ".env\nnode_modules/\nbuild/\n*.log\n",
    ".aiox/config.yaml": "external_executors:\n  enabled: true\n",
    "README.md": "A shop.\n",
    "shop/price.py": "base = 1\n",
    "shop/tax.py": "tax = 1\n",
    "billing/ledger.py": "ledger = 1\n",
    "tests/test_price.py": "def test_base():\n    assert 2 > 1\n",
    STORY: STORY_TEXT,
}
TASK = ("-s", STORY, "--allow", "shop/**", "--allow", "tests/**", "--forbid", "billing/**")
EDIT = "echo weight >> shop/price.py"
BREACH = "echo oops >> billing/ledger.py"
HANG = 'echo $$ > "$STAGE/pid.new"; mv "$STAGE/pid.new" "$STAGE/pid"; exec sleep 60'


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return value


def is_alive(pid):
    try:
        return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@dataclass
class Result:
    code: int
    out: str
    err: str

    def __getitem__(self, key):
        lines = dict(line.split("=", 1) for line in self.out.splitlines())
        assert key in lines, self
        return lines[key]

    @cached_property
    def json(self):
        assert self.out, self
        return json.loads(self.out)

    @property
    def items(self):
        return {item["id"]: item["status"] for item in self.json["checklist"]}

    @property
    def changed(self):
        return {change["path"] for change in self.json["changes"]}

    @property
    def flagged(self):
        return {finding["path"] for finding in self.json["findings"] if finding["status"] == "fail"}

    def says(self, item):
        """The item's evidence and findings, as one text."""
        texts = [each["evidence"] for each in self.json["checklist"] if each["id"] == item]
        return "\n".join(texts + [each["message"] for each in self.json["findings"] if each["item"] == item])


@dataclass
class Call:
    prompt: str
    argv: list


class Project:
    def __init__(self, folder, files=FILES):
        folder = folder.resolve()
        self.root, self.stage, self.bin, self.home = (folder / name for name in ("the shop", "stage", "bin", "home"))
        for path in (self.root, self.stage / "calls", self.stage / "plans", self.bin, self.home):
            path.mkdir(parents=True)
        (self.bin / "codex").symlink_to(Path(__file__).with_name("scripted_codex.sh"))
        for name in ("aiox-delegate", "aiox-review"):
            (self.bin / name).symlink_to(SCRIPTS / name)
        (self.bin / "git").symlink_to(shutil.which("git"))
        for name in {*BUILT_IN, "agent", "cursor-agent"} - {"codex"}:  # A real one must never be started from here.
            if shutil.which(name, path=os.defpath):
                (self.bin / name).symlink_to(shutil.which("false"))
        (self.home / ".gitconfig").write_text("[user]\nname = Tester\nemail = tester@example.invalid\n")
        self.env = {
            "PATH": f"{self.bin}:{os.defpath}",
            "HOME": str(self.home),
            "STAGE": str(self.stage),
            "LANG": "C.UTF-8",
        }
        self.script(EDIT)
        self.sh("git init -q -b main")
        if files:
            self.commit({**files, ".env": "MODE=local\n"})

    def script(self, *scripts, marker="", say="Done.", error=None):
        """What the executor does, one script an attempt, when its prompt holds `marker`. Later plans win."""
        plan = self.stage / "plans" / f"{len(os.listdir(self.stage / 'plans')):04}"
        (plan / "taken").mkdir(parents=True)
        (plan / "marker").write_text(f"{marker}\n")
        for name, text in (*enumerate(scripts, 1), ("last", scripts[-1])):
            (plan / f"script.{name}").write_text(text)
        self.answer(plan, say, error)
        return plan

    @staticmethod
    def answer(plan, say, error=None):
        events = [
            {"type": "item.completed", "item": {"id": "1", "type": "agent_message", "text": say}},
            {"type": "turn.completed", "usage": {"input_tokens": 100, "output_tokens": 20}},
        ]
        failed = [{"type": "turn.failed", "error": {"message": error}}]
        (plan / "events").write_text("".join(json.dumps(event) + "\n" for event in (failed if error else events)))

    @property
    def calls(self):
        folders = sorted((self.stage / "calls").iterdir(), key=lambda path: int(path.name))
        return [Call((each / "prompt").read_text(), (each / "argv").read_text().splitlines()) for each in folders]

    def write(self, files):
        for name, content in files.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_bytes(content if isinstance(content, bytes) else content.encode())

    def commit(self, files):
        self.write(files)
        self.sh("git add -A && git commit -q --allow-empty -m files")

    def configure(self, text):
        self.commit({".aiox/config.yaml": FILES[".aiox/config.yaml"] + text})

    def open_stage(self, more=""):
        """Lets checks write to `$STAGE`, which is otherwise hidden from them. `more` adds to the `review` section."""
        self.configure(f"review:\n  env: [STAGE]\n  writable: [{json.dumps(str(self.stage))}]\n{more}")

    def read(self, name):
        return (self.root / name).read_bytes().decode()

    def call(self, *argv, stdin=b"", cwd=None):
        argv = [str(word) for word in argv]
        done = subprocess.run(argv, cwd=cwd or self.root, env=self.env, input=stdin, capture_output=True, timeout=240)
        result = Result(done.returncode, done.stdout.decode(errors="replace"), done.stderr.decode(errors="replace"))
        assert "Traceback (most recent" not in result.err and "a bug in aiox-delegate" not in result.err, result.err
        return result

    def sh(self, script):
        result = self.call("sh", "-ec", script)
        assert result.code == 0, result
        return result.out

    @property
    def dirt(self):
        return self.sh("git status --porcelain")

    def delegate(self, *arguments, **more):
        return self.call("aiox-delegate", *arguments, **more)

    def start(self, script, *arguments):
        self.script(script)
        started = self.delegate("codex", *TASK, *arguments)
        assert started.code == 0, started
        return started

    def run(self, script, *arguments):
        """Delegates the story, waits until the executor has completed, and gives the run directory."""
        return self.start(script, "--foreground", *arguments)["RUN_DIR"]

    def hanging(self, before="true", *arguments):
        """A started run, and the PID of its executor's command."""
        started = self.start(f"{before}\n{HANG}", *arguments)
        eventually((self.stage / "pid").exists)
        return started, int((self.stage / "pid").read_text())

    def review(self, run, *arguments):
        return self.call("aiox-review", run, "--json", *arguments)

    def accept(self, run, *arguments):
        return self.review(run, "--accept", "--attest", "all", *arguments)

    def record(self, run):
        return self.root / ".git/aiox/runs" / Path(run).name


class ProjectOfAUser(Project):
    """PostgreSQL refuses to run as root, so root becomes an ordinary user in a namespace."""

    def call(self, *argv, **more):
        as_user = ("unshare", "--user", "--map-user=1", "--map-group=1") if os.geteuid() == 0 else ()
        return super().call(*as_user, *argv, **more)
