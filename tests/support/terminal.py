"""A command at a pseudo-terminal, as a person would meet it."""

import os
import re
import select
import signal
import subprocess
import termios

from support.project import eventually


def _heed_interrupts():
    """A shell that starts the tests in the background has them ignore Ctrl-C, and a command would inherit that."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


class Terminal:
    def __init__(self, project, *argv, **variables):
        self.master, slave = os.openpty()
        termios.tcsetwinsize(slave, (50, 140))
        environment = project.env | {"TERM": "xterm-256color", **variables}
        self.process = subprocess.Popen(
            argv,
            cwd=project.root,
            env=environment,
            stdin=slave,
            stdout=slave,
            stderr=slave,
            preexec_fn=_heed_interrupts,
        )
        os.close(slave)
        self.raw, self.seen = b"", 0

    @property
    def text(self):
        return re.sub(r"\x1b\[[\d;?]*[A-Za-z]", "", self.raw.decode(errors="replace"))

    def _read(self):
        """False once the other side is closed."""
        try:
            while select.select([self.master], [], [], 0.02)[0]:
                if not (chunk := os.read(self.master, 65536)):
                    return False
                self.raw += chunk
        except OSError:
            return False
        return True

    def expect(self, text):
        eventually(lambda: not self._read() or text in self.text[self.seen :])
        assert text in self.text[self.seen :], self.text
        self.seen = self.text.index(text, self.seen) + len(text)

    def answer(self, question, line):
        self.expect(question)
        os.write(self.master, f"{line}\n".encode())

    def finish(self):
        eventually(lambda: not self._read())
        os.close(self.master)
        return self.process.wait()
