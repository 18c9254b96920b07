"""Reading a failed check's output for signs that the sandbox, and not the code, made it fail."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from aiox_delegate.calls.seal.seal_copy import Seal
from aiox_delegate.model.review import CheckResult

_MISSING_PROGRAM = re.compile(
    r"(?m)^(?:\S*sh|\S*env|make)\S*:(?: (?:line )?\d+:)?(?: exec:)? ['‘]?([\w.+-]+)['’]?: "
    r"(?:(?:command )?not found|No such file or directory)$"
    r"|^\S*python[\d.]*: No module named (pytest|mypy|ruff|flake8|pylint|coverage|tox|nox|black)$"
)
_REFUSED_WRITE = re.compile(r"(?i:read-only file system)|\bEROFS\b")
_CANNOT_CREATE = re.compile(r"cannot (?:create|touch)")
_REFUSED = re.compile(r"(?i:permission denied|operation not permitted)|\b(?:EACCES|EPERM)\b")
_NO_NETWORK = re.compile(
    r"\b(?:ENETUNREACH|EAI_AGAIN|ENOTFOUND)\b|(?i:network is unreachable|name resolution|could not resolve host"
    r"|no such host|dial tcp|UnknownHostException|--offline|network (?:connectivity|was) (?:is )?disabled)"
)
_NO_SERVER = re.compile(
    r"ECONNREFUSED|ConnectionRefused|(?i:connection refused|connect call failed|is the server running"
    r"|can't (?:connect to|reach) .{0,20}server|could(?: not|n't) connect to|all connection attempts failed)"
)
NEEDS_A_SERVER = (
    "it seems to need a server: review.services can start one of its own in the sandbox, "
    "and `review.network: true` lets it reach yours"
)
_PATH = re.compile(r"(?<![\w./-])(?:\.\./|/)[\w.@+/-]+")
_MOST_PATHS = 200
# The sandbox sets or drops these whatever the project needs, and they are also common words.
_NO_ADVICE = frozenset("PWD OLDPWD SHLVL HOST HOSTNAME NAME DEBUG MAIL PAGER EDITOR DISPLAY COLUMNS LINES".split())


def missing_program(result: CheckResult) -> str | None:
    if not result.failed or result.timed_out:
        return None
    last_lines = "\n".join(result.tail.splitlines()[-12:])
    found = _MISSING_PROGRAM.search(last_lines)
    return (found[1] or found[2]) if found else None


def from_output(result: CheckResult, environment: Mapping[str, str], seal: Seal, checkout: Path) -> str:
    """The one setting that the check seems to need, or nothing."""
    if name := _withheld_variable(f"{result.command}\n{result.tail}", environment):
        return f"it names the variable {name}, which checks get only if review.env lists it"
    if seal.means is None:
        return ""
    if "sandbox_apply" in result.tail:
        return (
            "it starts a sandbox of its own, which macOS refuses: turn that off, as by `swift test --disable-sandbox`"
        )
    said = "\n".join([result.tail, *(case.message for case in result.cases if case.status == "failed")])
    if not seal.sandbox.network and _NO_SERVER.search(said):
        return NEEDS_A_SERVER
    if not seal.sandbox.network and _NO_NETWORK.search(said):
        return "it seems to need the network, which `review.network: true` grants"
    if path := _hidden_path(result, environment["HOME"], seal, checkout):
        is_written = path.is_socket() or (path.is_dir() and _CANNOT_CREATE.search(result.tail))
        setting = "review.writable" if is_written else "review.readable"
        return f"it names {path}, which is hidden from checks unless {setting} lists it"
    if _REFUSED_WRITE.search(result.tail) or (not seal.means.mounts and _REFUSED.search(result.tail)):
        return "it seems to write outside its copy of the tree, which review.writable can allow"
    return ""


def _withheld_variable(text: str, environment: Mapping[str, str]) -> str | None:
    withheld = {name for name in os.environ if environment.get(name, "withheld") == "withheld"} - _NO_ADVICE
    return next((word for word in re.findall(r"\b[A-Z][A-Z0-9_]{2,}\b", text) if word in withheld), None)


def _hidden_path(result: CheckResult, private_home: str, seal: Seal, checkout: Path) -> Path | None:
    """The first path in the output that exists for the user and not for the check."""
    opened = [rule.path for rule in seal.sandbox.ordered() if rule.access != "hidden"]
    text = result.tail.replace(private_home, str(Path.home())).replace(str(seal.root), ".")
    for word in list(dict.fromkeys(_PATH.findall(text)))[:_MOST_PATHS]:
        path = Path(os.path.normpath(checkout / result.folder / word.rstrip(".")))
        if _CANNOT_CREATE.search(text) and not os.path.lexists(path):
            path = path.parent
        if (
            not os.path.exists(path)
            or path.is_relative_to(checkout)
            or any(each.is_relative_to(path) for each in opened)
        ):
            continue
        rule = seal.sandbox.rule_for(path)
        if rule.access == "hidden" or rule.source not in (None, rule.path):
            return path
    return None
