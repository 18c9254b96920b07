"""Asking a provider for a command, and replaying events to it, without starting anything."""

import json

from aiox_delegate import providers
from aiox_delegate.model.execution import Request, Usage


def request_in(folder, *, confines=True, variables=None, **fields):
    root = folder / "repo"
    standing = {
        "workdir": root,
        "root": root,
        "git_dirs": (root / ".git",),
        "scratch": root / ".git/scratch",
        "output": root / "output.md",
        "slug": "greet",
        "sandbox": "workspace-write",
        "environment": {"HOME": str(folder / "home"), "PATH": str(folder / "bin"), **(variables or {})},
        "can_confine": lambda: confines,
    }
    return Request(**standing | fields)


def plan(name, folder, **fields):
    return providers.find(name, {}).invocation(request_in(folder, **fields))


def follow(name, *events):
    """The transcript after these events, and the lines that it showed."""
    transcript = providers.find(name, {}).transcript()
    return transcript, [shown for event in events if (shown := transcript.feed(json.dumps(event).encode()))]


def outcome(name, folder, *events, exit_code=0, stdout="", stderr="", earlier=None, **fields):
    request = request_in(folder, resume="earlier" if earlier else None, **fields)
    return follow(name, *events)[0].report(request, exit_code, stdout, stderr, earlier or Usage())


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path
