"""The mechanisms that this machine may not choose by itself."""

import subprocess
import sys

import pytest

from aiox_delegate.process.sandbox import bubblewrap, landlock, seatbelt
from aiox_delegate.process.sandbox.rules import Rule, Sandbox

WITHOUT_NAMESPACES = ["bwrap", "--dev-bind", "/", "/", "--unshare-user", "--disable-userns", "--cap-drop", "ALL"]


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
@pytest.mark.parametrize("network", [False, True])
def test_where_landlock_gets_no_namespace_the_network_is_closed_altogether(network):
    if bubblewrap.trouble() or landlock.trouble() or subprocess.run([*WITHOUT_NAMESPACES, "true"]).returncode:
        pytest.skip("needs Landlock, and a bubblewrap that can forbid namespaces")
    code = "import socket; socket.socketpair(); print('started'); socket.socket(type=socket.SOCK_DGRAM); print('open')"
    argv = [*WITHOUT_NAMESPACES, *landlock.command(Sandbox(network=network)), sys.executable, "-c", code]
    assert subprocess.run(argv, capture_output=True, text=True).stdout.split() == ["started", *["open"] * network]


def test_a_macos_profile_puts_deeper_rules_last_and_quotes_paths(tmp_path):
    inner = tmp_path / 'a "b"'
    inner.mkdir()
    profile = seatbelt.command(Sandbox(rules=(Rule(inner, "write"), Rule(tmp_path, "hidden"))))[-1].splitlines()
    denial = profile.index(f'(deny file-write* (subpath "{tmp_path}"))')
    assert profile.index(f'(allow file-write* (subpath "{tmp_path}/a \\"b\\""))') > denial
    assert "(deny network*)" in profile
