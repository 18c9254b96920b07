import subprocess

import pytest

from aiox_delegate.model.change import Delta, Entry
from aiox_delegate.system.git.checkout import Checkout
from aiox_delegate.system.git.merge import merge
from aiox_delegate.system.git.runner import Git


@pytest.mark.parametrize(
    "odd", [b"plain", b"a\rb", b"a\x0cb", b"caf\xe9", b"crlf\r", b"-- a/x", b"++ b/x", b"@@ -1 +1 @@", b""]
)
@pytest.mark.parametrize("end", [b"\n", b"."])
def test_edits_of_neighbouring_lines_are_told_apart_whatever_the_lines_hold(tmp_path, odd, end):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    git = Git.discover(tmp_path)
    checkout = Checkout({"": git})

    def version(*lines):
        return Entry("100644", git("hash-object", "-w", "--stdin", stdin=b"\n".join(lines) + end).decode().strip())

    base = version(b"one", odd, b"two")
    ours, theirs = version(b"one", b"ours" + odd, odd + b"!", b"two"), version(b"one", odd, odd + b"theirs")
    sides = [Delta("f", base, ours)], [Delta("f", base, theirs)]
    assert merge(checkout, *sides).conflicts == ("f",)
    merged = merge(checkout, *sides, adjacent=True)
    assert merged.entries == {"f": version(b"one", b"ours" + odd, odd + b"!", odd + b"theirs")}
