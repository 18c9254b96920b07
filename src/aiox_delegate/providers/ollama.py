"""A local Ollama model. Ollama alone has no tools, so codex drives it, with its sandbox and its events."""

from urllib.parse import urlsplit

from msgspec.structs import replace

from aiox_delegate.model.errors import InputError
from aiox_delegate.model.execution import Invocation, Request
from aiox_delegate.providers.codex import Codex

_URL = "CODEX_OSS_BASE_URL"
_PORT = 11434


class Ollama(Codex):
    name = "ollama"
    install_hint = "npm install -g @openai/codex (it drives the model), and run `ollama serve`"

    def invocation(self, request: Request) -> Invocation:
        planned, host = super().invocation(request), request.environment.get("OLLAMA_HOST", "").strip()
        # codex ignores OLLAMA_HOST.
        return replace(planned, environment={_URL: _url(host)}) if host and _URL not in request.environment else planned

    def model_options(self, request: Request) -> list[str]:
        if not request.model:  # codex would start to download a large one of its own choice.
            raise InputError("ollama needs a model", "add --model NAME, with a name from `ollama list`")
        return ["--oss", "--local-provider", "ollama", *super().model_options(request)]


def _url(host: str) -> str:
    """Ollama takes a host with or without a scheme and a port."""
    if "://" in host:
        return f"{host.rstrip('/')}/v1"
    try:
        parts = urlsplit(f"//{host}")
        address = parts.netloc if parts.port else f"{parts.netloc}:{_PORT}"
    except ValueError as error:
        raise InputError(f"OLLAMA_HOST is not an address: {host}", "set it as HOST:PORT") from error
    return f"http://{'' if parts.hostname else '127.0.0.1'}{address}{parts.path.rstrip('/')}/v1"
