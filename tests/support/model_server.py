"""A scripted model on loopback that speaks the protocols of codex, claude, gemini, copilot and opencode.

usage: model_server.py FOLDER, inside a fresh network namespace

FOLDER/scripts.json lists [marker, steps]. A request that offers tools gets the next step of the last script
whose marker it contains. Requests are appended to FOLDER/requests.jsonl. A line on stdout says that it listens,
and it ends with its stdin.
"""

import fcntl
import json
import socket
import struct
import sys
import threading
import time
import uuid
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

PORT = 8400  # Always free, since the namespace is the server's own.
URL = f"http://127.0.0.1:{PORT}"
MODEL = "scripted"
TOKENS_IN, TOKENS_OUT = 100, 20


def say(text):
    return {"say": text}


def shell(command):
    return {"shell": command}


def write(path, text):
    """A call to the CLI's own file tool. claude, gemini and copilot want an absolute path."""
    return {"write": str(path), "text": text}


def call(tool, arguments, namespace=None):
    """Any tool by name. codex keeps an MCP server's tools in the namespace `mcp__SERVER`."""
    return {"tool": tool, "arguments": arguments, "namespace": namespace}


def refuse(status, message="the scripted model refuses", headers=None, **details):
    """An HTTP error. As a script's last step it answers every further request."""
    return {"status": status, "message": message, "headers": headers or {}, "details": details}


def plan_spent(seconds):
    """A subscription's usage limit, in the forms of codex and claude. It resets so long after it is met."""
    return refuse(429, "The usage limit has been reached") | {"resets_in": seconds}


def refusal(step):
    """The body and the headers of an error."""
    error = {"code": step["status"], "type": "error", "message": step["message"], **step["details"]}
    headers = dict(step["headers"])
    if "resets_in" in step:
        resets_at = int(time.time()) + step["resets_in"]
        error = {"type": "usage_limit_reached", "message": step["message"], "plan_type": "plus", "resets_at": resets_at}
        headers |= {
            "retry-after": str(step["resets_in"]),
            "anthropic-ratelimit-unified-status": "rejected",
            "anthropic-ratelimit-unified-reset": str(resets_at),
            "anthropic-ratelimit-unified-representative-claim": "five_hour",
        }
    return json.dumps({"type": "error", "error": error}), headers


def tool_call(step, cli):
    if "tool" in step:
        return step["tool"], step["arguments"]
    if command := step.get("shell"):
        return {
            "codex": ("exec_command", {"cmd": command, "login": False, "yield_time_ms": 30000}),
            "claude": ("Bash", {"command": command}),
            "gemini": ("run_shell_command", {"command": command}),
        }.get(cli, ("bash", {"command": command, "description": "Run a command"}))
    path, text = step["write"], step["text"]
    added = "".join(f"+{line}\n" for line in text.splitlines())
    patch = f"apply_patch <<'END'\n*** Begin Patch\n*** Add File: {path}\n{added}*** End Patch\nEND"
    return {
        "codex": ("exec_command", {"cmd": patch}),
        "claude": ("Write", {"file_path": path, "content": text}),
        "gemini": ("write_file", {"file_path": path, "content": text}),
        "opencode": ("write", {"filePath": path, "content": text}),
        "copilot": ("create", {"path": path, "file_text": text}),
    }[cli]


def responses(step, uid, _):
    if "say" in step:
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": step["say"]}]}
    else:
        name, arguments = tool_call(step, "codex")
        item = {"type": "function_call", "call_id": uid, "name": name, "arguments": json.dumps(arguments)}
        item |= {"namespace": step["namespace"]} if step.get("namespace") else {}
    usage = {"input_tokens": TOKENS_IN, "output_tokens": TOKENS_OUT, "total_tokens": TOKENS_IN + TOKENS_OUT}
    yield {"type": "response.created", "response": {"id": uid}}
    yield {"type": "response.output_item.done", "item": {"id": f"item_{uid}", **item}}
    yield {"type": "response.completed", "response": {"id": uid, "usage": usage}}


def messages(step, uid, request):
    if "say" in step:
        block, delta, stop = {"type": "text", "text": ""}, {"type": "text_delta", "text": step["say"]}, "end_turn"
    else:
        name, arguments = tool_call(step, "claude")
        block, stop = {"type": "tool_use", "id": f"toolu_{uid}", "name": name, "input": {}}, "tool_use"
        delta = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}
    message = {"id": f"msg_{uid}", "type": "message", "role": "assistant", "model": request["model"], "content": []}
    yield {"type": "message_start", "message": {**message, "usage": {"input_tokens": TOKENS_IN, "output_tokens": 1}}}
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    yield {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": TOKENS_OUT}}
    yield {"type": "message_stop"}


def generate_content(step, *_):
    if "say" in step:
        part = {"text": step["say"]}
    else:
        name, arguments = tool_call(step, "gemini")
        part = {"functionCall": {"name": name, "args": arguments}}
    usage = {"promptTokenCount": TOKENS_IN, "candidatesTokenCount": TOKENS_OUT}
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    yield {"candidates": [candidate], "usageMetadata": {**usage, "totalTokenCount": TOKENS_IN + TOKENS_OUT}}


def chat_completions(step, uid, request):
    if "say" in step:
        delta, stop = {"content": step["say"]}, "stop"
    else:
        offered = {tool["function"]["name"] for tool in request["tools"]}
        name, arguments = tool_call(step, "copilot" if "view" in offered else "opencode")
        function = {"name": name, "arguments": json.dumps(arguments)}
        delta, stop = {"tool_calls": [{"index": 0, "id": uid, "type": "function", "function": function}]}, "tool_calls"
    chunk = {"id": uid, "object": "chat.completion.chunk", "created": 1, "model": MODEL}
    usage = {"prompt_tokens": TOKENS_IN, "completion_tokens": TOKENS_OUT, "total_tokens": TOKENS_IN + TOKENS_OUT}
    yield {**chunk, "choices": [{"index": 0, "delta": {"role": "assistant", **delta}, "finish_reason": None}]}
    yield {**chunk, "choices": [{"index": 0, "delta": {}, "finish_reason": stop}], "usage": usage}


PROTOCOLS = {
    "/responses": responses,
    "/messages": messages,
    ":streamGenerateContent": generate_content,
    "/chat/completions": chat_completions,
}
OLLAMA = {
    "/v1/models": {"object": "list", "data": [{"id": MODEL}]},
    "/api/version": {"version": "0.24.0"},
    "/api/tags": {"models": [{"name": MODEL}]},
}


class Server(ThreadingHTTPServer):
    def __init__(self, folder):
        super().__init__(("127.0.0.1", PORT), Handler)
        self.folder, self.taken, self.lock = folder, Counter(), threading.Lock()

    def next_step(self, request):
        text = json.dumps(request, ensure_ascii=False)
        with self.lock, (self.folder / "requests.jsonl").open("a") as log:
            print(json.dumps(request), file=log)
            scripts = json.loads((self.folder / "scripts.json").read_text())
            matches = [number for number, (marker, _) in enumerate(scripts) if marker in text]
            if not matches or not request.get("tools"):  # Without tools, the CLI asks for a title or a route.
                return say("No script.")
            steps = scripts[matches[-1]][1]
            self.taken[matches[-1]] += 1
            beyond = steps[-1] if steps and "status" in steps[-1] else say("Done.")
            return next(iter(steps[self.taken[matches[-1]] - 1 :]), beyond)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        answer = OLLAMA.get(self.path.partition("?")[0])
        self.reply(200 if answer else 404, "application/json", json.dumps(answer or {}))

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        protocol = next((speak for end, speak in PROTOCOLS.items() if self.path.partition("?")[0].endswith(end)), None)
        step = self.server.next_step(request) if protocol else refuse(404)
        if "status" in step:
            return self.reply(step["status"], "application/json", *refusal(step))
        stream = "".join(
            (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n"
            for event in protocol(step, uuid.uuid4().hex[:16], request)
        )
        return self.reply(200, "text/event-stream", stream + "data: [DONE]\n\n" * (protocol is chat_completions))

    def reply(self, status, content_type, text, headers=None):
        self.send_response(status)
        for name, value in (headers or {}).items():
            self.send_header(name, value)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


def raise_loopback():
    set_flags, up = 0x8914, 1
    with socket.socket() as control:
        fcntl.ioctl(control, set_flags, struct.pack("16sH22x", b"lo", up))


if __name__ == "__main__":
    raise_loopback()
    threading.Thread(target=Server(Path(sys.argv[1])).serve_forever, daemon=True).start()
    print("listening", flush=True)
    sys.stdin.read()
