"""Restricts its own process, then becomes a command.

usage: [read PATH | write PATH | cover SOCKET | network own|shared]… -- COMMAND…

This file runs as a script of its own, with nothing but the standard library.
"""

import _socket  # `socket` takes ten times as long to import.
import ctypes
import errno
import fcntl
import os
import struct
import sys

OLDEST_VERSION = 3  # Before Linux 6.2, Landlock lets a process truncate any file.
SCOPES_VERSION, SOCKETS_VERSION = 6, 9

CREATE_RULESET, ADD_RULE, RESTRICT_SELF = 444, 445, 446
EXECUTE, WRITE_FILE, READ_FILE, READ_DIR = 1, 2, 4, 8
TRUNCATE, CONNECT_TO_SOCKET = 1 << 14, 1 << 16
EVERY_OLDER_RIGHT = (1 << 15) - 1
FILE_RIGHTS = EXECUTE | WRITE_FILE | READ_FILE | TRUNCATE | CONNECT_TO_SOCKET
ABSTRACT_SOCKETS_AND_SIGNALS = 3

NEW_USER_AND_NETWORK, NEW_MOUNTS, BIND = 0x10000000 | 0x40000000, 0x20000, 0x1000
SET_DEATH_SIGNAL, SET_SECCOMP, ADOPT_ORPHANS, SET_NO_NEW_PRIVILEGES = 1, 22, 36, 38
SET_INTERFACE_FLAGS, INTERFACE_UP = 0x8914, 1
IO_URING_SETUP = 425
# For each processor: its name in a seccomp filter, and the numbers of the calls `socket` and `connect`.
PROCESSORS = {"x86_64": (0xC000003E, 41, 42), "aarch64": (0xC00000B7, 198, 203), "riscv64": (0xC00000F3, 198, 203)}

libc = ctypes.CDLL(None, use_errno=True)


def checked(result: int, action: str) -> int:
    if result < 0:
        raise OSError(f"cannot {action}: {os.strerror(ctypes.get_errno())}")
    return result


def enter_own_network() -> bool:
    """Whether this process now has a network of its own, with a working loopback."""
    user, group = os.getuid(), os.getgid()
    if libc.unshare(NEW_USER_AND_NETWORK) < 0:
        return False
    maps = {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}
    for name, text in maps.items():
        with open(f"/proc/self/{name}", "w") as file:
            file.write(text)
    handle = _socket.socket(_socket.AF_INET, _socket.SOCK_DGRAM)
    fcntl.ioctl(handle.fileno(), SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", INTERFACE_UP))
    handle.close()
    return True


def can_enter_own_network() -> bool:
    """A child tries first. AppArmor lets a process into a namespace that it then cannot set up or leave."""
    child = os.fork()
    if child == 0:
        try:
            os._exit(0 if enter_own_network() else 1)
        except OSError:
            os._exit(1)
    return os.waitpid(child, 0)[1] == 0


def cover(sockets: list[str]) -> bool:
    """Whether no daemon's socket can be reached any more. This needs the rights of a new user namespace."""
    if libc.unshare(NEW_MOUNTS) < 0:
        return False
    present = [os.fsencode(path) for path in sockets if os.path.exists(path)]
    return all(libc.mount(b"/dev/null", path, None, ctypes.c_ulong(BIND), None) == 0 for path in present)


def restrict_files(grants: list[tuple[str, str]], version: int) -> None:
    handled = EVERY_OLDER_RIGHT | (CONNECT_TO_SOCKET if version >= SOCKETS_VERSION else 0)
    scopes = ABSTRACT_SOCKETS_AND_SIGNALS if version >= SCOPES_VERSION else 0
    attributes = struct.pack("QQQ", handled, 0, scopes)
    ruleset = checked(libc.syscall(CREATE_RULESET, attributes, ctypes.c_size_t(len(attributes)), 0), "make a ruleset")
    rights = {"list": READ_DIR, "read": EXECUTE | READ_FILE, "write": handled}
    for access, path in [("list", "/"), *grants]:
        try:
            descriptor = os.open(path, os.O_PATH)
        except OSError:
            continue  # What cannot be opened needs no grant.
        allowed = rights[access] if os.path.isdir(path) else rights[access] & FILE_RIGHTS
        libc.syscall(ADD_RULE, ruleset, 1, struct.pack("=Qi", allowed, descriptor), 0)
        os.close(descriptor)
    checked(libc.syscall(RESTRICT_SELF, ruleset, 0), "apply the ruleset")
    os.close(ruleset)


def refuse_sockets(families: list[int], *, may_connect: bool) -> None:
    """Installs a seccomp filter. It refuses io_uring too, which can open sockets by itself.

    A command that may not connect can still listen on a socket of its own, as `tsx` does at every start.
    """
    machine = os.uname().machine
    if machine not in PROCESSORS:
        raise OSError(f"cannot close the network on {machine}")
    processor, socket_call, connect_call = PROCESSORS[machine]
    load, mask, if_equal, if_at_least, finish = 0x20, 0x54, 0x15, 0x35, 0x06
    allow, refuse = (finish, 0, 0, 0x7FFF0000), (finish, 0, 0, 0x50000 | errno.EACCES)
    steps = [(load, 0, 0, 4), (if_equal, 1, 0, processor), refuse]
    steps += [(load, 0, 0, 0), (if_at_least, 0, 1, 0x40000000), refuse]  # The x32 calls have other numbers.
    steps += [(if_equal, 0, 1, IO_URING_SETUP), refuse]
    if not may_connect:
        steps += [(if_equal, 0, 1, connect_call), refuse]
    steps += [(if_equal, 1, 0, socket_call), allow, (load, 0, 0, 16)]
    for family in families:
        steps += [(if_equal, 0, 1, family), refuse]
    if not may_connect:  # Any other kind than a stream can send without connecting.
        steps += [(load, 0, 0, 24), (mask, 0, 0, 0xF), (if_equal, 1, 0, _socket.SOCK_STREAM), refuse]
    steps.append(allow)
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    program = struct.pack("HP", len(steps), ctypes.addressof(code))
    checked(libc.prctl(SET_SECCOMP, 2, program, 0, 0), "close the network")


def drop_privileges() -> None:
    header, no_capabilities = struct.pack("Ii", 0x20080522, 0), bytes(24)
    checked(libc.capset(ctypes.create_string_buffer(header), no_capabilities), "drop capabilities")
    checked(libc.prctl(SET_NO_NEW_PRIVILEGES, 1, 0, 0, 0), "forbid new privileges")


def restrict(options: list[tuple[str, str]]) -> None:
    version = checked(libc.syscall(CREATE_RULESET, None, ctypes.c_size_t(0), 1), "be used with this kernel")
    if version < OLDEST_VERSION:
        raise OSError("needs Linux 6.2 or later")
    closed_families: list[int] = []
    may_connect = True
    if ("network", "own") in options:
        # An older kernel cannot tell a daemon's socket from the command's own.
        reaches_daemons = version < SOCKETS_VERSION
        if not (can_enter_own_network() and enter_own_network()):
            closed_families = [_socket.AF_INET, _socket.AF_INET6]
            may_connect = not reaches_daemons
        elif reaches_daemons and not cover([path for word, path in options if word == "cover"]):
            closed_families = [_socket.AF_UNIX]
    drop_privileges()
    restrict_files([option for option in options if option[0] in ("read", "write")], version)
    if closed_families:
        refuse_sockets(closed_families, may_connect=may_connect)


def main(words: list[str]) -> None:
    end = words.index("--")
    command = words[end + 1 :]
    try:
        restrict(list(zip(words[0:end:2], words[1:end:2], strict=True)))
    except OSError as error:
        sys.exit(f"landlock: {error}")
    libc.prctl(SET_DEATH_SIGNAL, 9, 0, 0, 0)
    libc.prctl(ADOPT_ORPHANS, 1, 0, 0, 0)  # A server that detaches itself can then still be found, and ended.
    for ignored_by_python in (13, 25):  # SIGPIPE and SIGXFSZ, which the command would inherit as ignored.
        libc.signal(ignored_by_python, None)
    os.execv(command[0], command)


if __name__ == "__main__":
    main(sys.argv[1:])
