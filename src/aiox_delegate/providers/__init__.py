"""One file a CLI. A provider describes a command and reads its events; it never starts one."""

from collections.abc import Mapping

from aiox_delegate.model.errors import InputError, choose_from
from aiox_delegate.model.execution import CustomProvider
from aiox_delegate.providers.base import Provider
from aiox_delegate.providers.claude import Claude
from aiox_delegate.providers.codex import Codex, Ollama
from aiox_delegate.providers.copilot import Copilot
from aiox_delegate.providers.cursor import Cursor
from aiox_delegate.providers.custom import Custom
from aiox_delegate.providers.gemini import Gemini
from aiox_delegate.providers.opencode import Opencode

BUILT_IN: dict[str, Provider] = {
    provider.name: provider for provider in (Codex(), Claude(), Gemini(), Copilot(), Opencode(), Cursor(), Ollama())
}
# These files of the home folder are hidden from checks. The settings files among them often hold keys.
CREDENTIAL_FILES = (
    ".codex/auth.json",
    ".codex/.credentials.json",
    ".codex/config.toml",
    ".claude/.credentials.json",
    ".claude/settings.json",
    ".claude/backups",
    ".claude.json",
    ".config/anthropic",
    ".gemini",
    ".copilot",
    ".config/github-copilot",
    ".config/gh/hosts.yml",
    ".local/share/opencode",
    ".config/opencode",
    ".config/cursor/auth.json",
    ".cursor/auth.json",
    ".cursor/cli-config.json",
    ".ollama/id_ed25519",
)
# Variables that checks do not get.
KEY_PREFIXES = (
    "OPENAI_",
    "AZURE_OPENAI_",
    "CODEX_",
    "ANTHROPIC_",
    "CLAUDE_",
    "AWS_BEARER_TOKEN_BEDROCK",
    "GEMINI_",
    "GOOGLE_API_KEY",
    "GOOGLE_GENERATIVE_AI_",
    "GOOGLE_APPLICATION_CREDENTIALS",
    "COPILOT_",
    "GH_TOKEN",
    "GITHUB_TOKEN",
    "OPENCODE_",
    "OPENROUTER_",
    "DEEPSEEK_",
    "GROQ_",
    "MISTRAL_",
    "XAI_",
    "CURSOR_",
    "OLLAMA_API_KEY",
)
# These lead the providers to their logins and models. An agent that hides variables from its MCP server passes them on.
LOGIN_VARIABLES = """OPENAI_API_KEY CODEX_API_KEY CODEX_HOME ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN ANTHROPIC_BASE_URL
CLAUDE_CODE_OAUTH_TOKEN CLAUDE_CONFIG_DIR GEMINI_API_KEY GOOGLE_GEMINI_BASE_URL COPILOT_GITHUB_TOKEN CURSOR_API_KEY
OLLAMA_HOST HTTPS_PROXY NO_PROXY XDG_CONFIG_HOME XDG_STATE_HOME""".split()


def name_and_model(choice: str) -> tuple[str, str | None]:
    """Splits `PROVIDER[:MODEL]`. A model's own name may hold a colon, as Ollama's do."""
    name, colon, model = choice.partition(":")
    if colon and not model.strip():
        raise InputError(f"{choice} names no model", f"write {name}, or {name}:MODEL")
    return name.strip(), model.strip() or None


def find(name: str, custom: Mapping[str, CustomProvider]) -> Provider:
    if name in custom:
        if name in BUILT_IN:
            raise InputError(f"providers.{name} has the name of a built-in provider", "give it another name")
        return Custom(name, custom[name])
    if name not in BUILT_IN:
        raise InputError(f"unknown provider {name}", choose_from(name, [*BUILT_IN, *custom]))
    return BUILT_IN[name]
