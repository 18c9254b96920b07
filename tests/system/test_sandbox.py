"""The mechanisms that this machine may not choose by itself."""

import re
import subprocess
import sys

import pytest

from aiox_delegate.model.execution import Confinement
from aiox_delegate.system import sandbox
from aiox_delegate.system.sandbox import bubblewrap, landlock, seatbelt
from aiox_delegate.system.sandbox.rules import Rule, Sandbox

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


@pytest.fixture
def user_folders(tmp_path, monkeypatch):
    folders = [tmp_path.resolve() / "T", tmp_path.resolve() / "C"]
    for folder in folders:
        folder.mkdir()
    monkeypatch.setattr(seatbelt, "user_folders", lambda: folders)
    return folders


def may_write(profile, path):
    """A model of how macOS reads the profile's rules on writing: the last one that matches wins."""
    rules = re.findall(r'^\((allow|deny) [^(\n]*file-write\* \((subpath|regex) #?"(.*)"\)\)$', profile, re.MULTILINE)
    answer = False
    for verdict, kind, place in rules:
        if re.search(place, str(path)) if kind == "regex" else f"{path}/".startswith(f"{place}/"):
            answer = verdict == "allow"
    return answer


def test_on_macos_a_check_gets_only_its_own_names_in_the_temporary_folders(user_folders):
    temporary, cache = user_folders
    checkout = temporary / "tmp.AbCd1234"
    checkout.mkdir()
    profile = seatbelt.command(Sandbox(rules=(Rule(temporary, "hidden"), Rule(checkout, "hidden"))))[-1]
    own = [temporary / "tmp.xY12zW34ab/file", temporary / "suite.XXXXXX.xY12zW34", "/private/var/tmp/sh-thd-17"]
    others = [temporary / "xcrun_db", temporary / "com.apple.something", cache / "a", checkout / "a", "/private/tmp/a"]
    assert [path for path in (*own, *others) if may_write(profile, path)] == own


@pytest.mark.parametrize("network", [False, True])
def test_on_macos_tls_works_only_where_the_network_does(network):
    assert ("com.apple.SecurityServer" in seatbelt.command(Sandbox(network=network))[-1]) != network


def test_on_macos_a_rule_goes_by_the_real_path(tmp_path):
    (tmp_path / "real").mkdir()
    (tmp_path / "link").symlink_to("real")
    profile = seatbelt.command(Sandbox(rules=(Rule(tmp_path / "link", "write"),)))[-1]
    assert may_write(profile, tmp_path.resolve() / "real/a")


def test_on_macos_a_provider_cannot_move_or_create_what_is_read_only(tmp_path, user_folders, monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    tree = tmp_path.resolve() / "tree"
    rules = Confinement(writable=(tree,), read_only=(tree / ".tool/settings.json",))
    profile = seatbelt.command(sandbox.for_provider(rules, tree))[-1]
    assert may_write(profile, tree / "a") and may_write(profile, user_folders[1] / "clang/a")
    assert not may_write(profile, tree / ".tool/settings.json")
    assert "(deny network" not in profile and "securityd" not in profile
    assert f'(deny file-write-unlink (literal "{tree}/.tool"))' in profile


def test_on_macos_a_check_cannot_reach_the_servers_that_the_user_runs(tmp_path, monkeypatch):
    listing = "tcp4 0 0 127.0.0.1.5432 *.* LISTEN\ntcp6 0 0 *.6379 *.* LISTEN\ntcp4 0 0 ::1.50000 ::1.443 ESTABLISHED"
    (tmp_path / "netstat").write_text(f"#!/bin/sh\necho '{listing}'\n")
    (tmp_path / "netstat").chmod(0o755)
    monkeypatch.setattr(seatbelt, "_NETSTAT", str(tmp_path / "netstat"))
    lines = seatbelt.command(Sandbox())[2].splitlines()
    after_loopback = lines[lines.index('(allow network-outbound (remote ip "localhost:*"))') :]
    assert [line[-7:-3] for line in after_loopback if line.startswith("(deny network-outbound")] == ["5432", "6379"]
