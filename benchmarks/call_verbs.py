"""usage: call_verbs.py api|mcp ROUNDS

Takes runs through their main verbs, in the current project. Prints each verb's times and the memory, as JSON.
This runs under the installed Python, so it imports nothing from the benchmarks.
"""

import json
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path

import psutil

STORY, ALLOWED = "stories/4.1.story.md", ("shop/**",)


def api_verbs():
    import aiox_delegate as api

    def last():
        return api.find("last")

    verbs = {
        "delegate": lambda: api.delegate(api.Options(provider="codex", story=Path(STORY), allow=ALLOWED)),
        "wait": lambda: api.wait(last()),
        "status": lambda: api.status(last()),
        "review": lambda: api.review(last()),
        "diff": lambda: list(api.diff(last())),
        "stats": api.stats,
        "reject": lambda: api.reject(last()),
        "restore": lambda: api.restore(last()),
        "accept": lambda: api.accept(last(), api.Ruling(attest=["all"])),
    }
    return lambda verb: verbs[verb](), psutil.Process()


def start_server(argv, **place):
    """Gives a function that asks the MCP server, and its process."""
    server = psutil.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, **place)

    def send(**message):
        print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)

    def ask(method, **params):
        send(id=time.monotonic_ns(), method=method, params=params)
        while "id" not in (answer := json.loads(server.stdout.readline())):
            pass
        assert "error" not in answer and not answer["result"].get("isError"), answer
        return answer["result"]

    ask("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo={"name": "bench", "version": "1"})
    send(method="notifications/initialized")
    return ask, server


def mcp_verbs():
    ask, server = start_server(["aiox-delegate", "mcp"])
    arguments = {
        "delegate": {"provider": "codex", "story": STORY, "allow": ALLOWED},
        "stats": {},
        "accept": {"run": "last", "attest": ["all"]},
    }
    return lambda verb: ask("tools/call", name=verb, arguments=arguments.get(verb, {"run": "last"})), server


def main(interface, rounds):
    call, process = api_verbs() if interface == "api" else mcp_verbs()
    times = defaultdict(list)
    lives = [("status", "review", "diff", "stats", "reject", "restore"), ("accept",)]
    for later_verbs in lives * rounds:
        subprocess.run("git checkout -q . && git clean -dfq", shell=True, check=True)
        for verb in ("delegate", "wait", *later_verbs):
            started = time.perf_counter()
            call(verb)
            times[verb].append((time.perf_counter() - started) * 1000)
    print(json.dumps({"times": times, "megabytes": process.memory_info().rss / 1e6}))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
