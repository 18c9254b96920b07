"""Stores an undecided run as the sample of today's record format: `python tests/faults/make_sample.py`.

Run it when the format's version goes up. The samples of released versions stay as they are.
"""

import io
import sys
import tarfile
import tempfile
from pathlib import Path

from aiox_delegate.model.run import FORMAT_VERSION

sys.path.insert(0, str(Path(__file__).parents[1]))

from support.project import BREACH, EDIT, TASK, Project


def main():
    with tempfile.TemporaryDirectory() as folder:
        project = Project(Path(folder))
        project.env["GIT_CONFIG_NOSYSTEM"] = "1"  # The sample must hold nothing of the machine that made it.
        project.sh("rm -r .git/hooks")
        project.script(f"{EDIT}; {BREACH}", "echo 'ledger = 1' > billing/ledger.py")
        ended = project.delegate("codex", *TASK, "--check", "test -s README.md", "--attempts", "2", "--foreground")
        assert ended["VERDICT"] == "needs-review", ended
        with tarfile.open(Path(__file__).with_name("samples") / f"version-{FORMAT_VERSION}.tar.xz", "w:xz") as sample:
            for path in sorted(project.root.rglob("*")):
                entry = sample.gettarinfo(path, path.relative_to(project.root))
                entry.uid, entry.gid, entry.uname, entry.gname = 0, 0, "", ""
                content = path.read_bytes() if entry.isreg() else b""
                for spelling in (folder, folder.replace("_", "\\_")):  # Markdown escapes it.
                    content = content.replace(spelling.encode(), b"/sample")
                entry.size = len(content)
                sample.addfile(entry, io.BytesIO(content))


if __name__ == "__main__":
    main()
