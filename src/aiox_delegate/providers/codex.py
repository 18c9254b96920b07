"""OpenAI's codex CLI, which brings its own OS sandbox."""

from typing import Any

from aiox_delegate.model.execution import Failure, Invocation, Request, Usage
from aiox_delegate.providers.base import Provider, Transcript


class CodexTranscript(Transcript):
    def event(self, event: dict[str, Any]) -> str | None:
        match event:
            case {"type": "thread.started", "thread_id": str(session)}:
                self.session = session
            case {"type": "item.completed", "item": {"type": "agent_message", "text": str(text)}}:
                self.message = text
                return text
            case {"type": "turn.completed", "usage": dict(usage)}:
                self.finished = True
                self.usage = Usage(usage.get("input_tokens"), usage.get("output_tokens"))
            case {"type": "turn.failed", "error": {"message": str(message)}}:
                self.finished = True
                self.failure = Failure("other", message)
        return None


class Codex(Provider):
    name = "codex"
    executables = ("codex",)
    install_hint = "npm install -g @openai/codex"
    prompt_limit = 1_048_576

    def invocation(self, request: Request) -> Invocation:
        level = "workspace-write" if request.sandbox == "full-auto" else request.sandbox
        argv = ["codex", "exec", "-s", level, "-c", 'approval_policy="never"', "-C", str(request.workdir), "--json"]
        argv += ["-m", request.model] if request.model else []
        argv += ["resume", request.resume] if request.resume else []
        return Invocation(argv=(*argv, "-"), enforced="codex's sandbox")

    def transcript(self) -> Transcript:
        return CodexTranscript()


PROVIDER = Codex()
