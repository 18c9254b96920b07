"""The real provider CLIs, shut in with the scripted model: only loopback, a scratch home and made-up keys."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from support import model_server
from support.model_server import MODEL, URL
from support.project import TASK, Project

CLIS = ("codex", "claude", "gemini", "copilot", "opencode")
TOOLS = ("node", "bwrap", "socat", "unshare", "nsenter")
KEY = "made-up"
CODEX_CONFIG = f"""\
model = "{MODEL}"
model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
features.plugins = false
model_providers.scripted.name = "scripted"
model_providers.scripted.base_url = "{URL}/v1"
model_providers.scripted.env_key = "OPENAI_API_KEY"
model_providers.scripted.wire_api = "responses"
model_providers.scripted.request_max_retries = 0
model_providers.scripted.stream_max_retries = 0
"""
GEMINI_SETTINGS = {
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "model": {"name": "gemini-2.5-flash"},
    "privacy": {"usageStatisticsEnabled": False},
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
}
OPENCODE_CONFIG = {
    "model": f"scripted/{MODEL}",
    "share": "disabled",
    "enabled_providers": ["scripted"],
    "provider": {
        "scripted": {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{URL}/v1", "apiKey": KEY},
            "models": {MODEL: {"modalities": {"input": ["text", "image"], "output": ["text"]}}},
        }
    },
}
SETTINGS = {
    "claude": (".claude/settings.json", {"env": {"ANTHROPIC_BASE_URL": URL}}),
    "gemini": (".gemini/settings.json", GEMINI_SETTINGS),
    "opencode": (".config/opencode/opencode.json", OPENCODE_CONFIG),
}
ENVIRONMENT = {
    **dict.fromkeys(("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY", "COPILOT_PROVIDER_API_KEY"), KEY),
    **{f"OPENCODE_DISABLE_{what}": "1" for what in ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD")},
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "GOOGLE_GEMINI_BASE_URL": URL,
    "COPILOT_PROVIDER_BASE_URL": f"{URL}/v1",
    "COPILOT_MODEL": MODEL,
    "COPILOT_OFFLINE": "true",
    "COPILOT_AUTO_UPDATE": "false",
    "OLLAMA_HOST": URL,
    "npm_config_offline": "true",
}


class ScriptedModel:
    """The model server in a network namespace of its own, and a home folder that points every CLI at it."""

    def __init__(self, folder):
        self.folder, self.home, self.scripts = folder, folder / "home", []
        self.environment = {**ENVIRONMENT, "HOME": str(self.home)}
        self.configure_codex("")
        for cli in SETTINGS:
            self.configure(cli)
        self.script("")
        as_root = os.geteuid() == 0
        user = [] if as_root else ["--user", "--map-current-user", "--keep-caps"]
        self.server = subprocess.Popen(
            ["unshare", *user, "--net", sys.executable, model_server.__file__, folder],
            env={"PATH": os.environ["PATH"]},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        if (said := self.server.stdout.readline()) != "listening\n":
            unavailable(f"no network namespace: {said}{self.server.communicate()[0]}")
        user = [] if as_root else ["--user", "--preserve-credentials"]
        self.enter = [shutil.which("nsenter"), f"--target={self.server.pid}", *user, "--net", "--"]

    def close(self):
        self.server.communicate()

    def script(self, marker, *steps):
        """Conversations that contain `marker` get these steps in turn, then `Done.`. A later script wins."""
        self.scripts.append((marker, steps))
        self.put(self.folder / "scripts.json", json.dumps(self.scripts))

    def requests(self):
        """What the CLIs sent, as JSON text, less their side requests."""
        lines = (self.folder / "requests.jsonl").read_text().splitlines()
        return [line for line in lines if json.loads(line).get("tools")]

    def configure_codex(self, toml):
        """Adds keys or tables to the user's config.toml, in place of those added before."""
        self.put(".codex/config.toml", CODEX_CONFIG + toml)

    def configure(self, cli, **settings):
        """The same, for a CLI with JSON settings."""
        path, standing = SETTINGS[cli]
        self.put(path, json.dumps(standing | settings))

    def put(self, path, text):
        target = Path(self.home, path)
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_text(text)


class RealProject(Project):
    """A project whose every command runs in the scripted model's namespace, with the real CLIs on PATH."""

    def __init__(self, folder, model):
        self.model, self.outside, self.prefix = model, model.folder / "outside", model.enter
        super().__init__(folder)
        shutil.copy(self.home / ".gitconfig", model.home)
        self.home = model.home
        self.env |= model.environment
        for name in (*CLIS, *TOOLS):
            (self.bin / name).unlink(missing_ok=True)
            if found := shutil.which(name):
                (self.bin / name).symlink_to(found)

    def call(self, *argv, **more):
        return super().call(*self.prefix, *argv, **more)

    def subscribe_to_claude(self):
        """claude reports a plan's usage limit only to a subscriber, and this made-up login makes it one."""
        self.env["CLAUDE_CODE_OAUTH_TOKEN"] = self.env.pop("ANTHROPIC_API_KEY")

    def work(self, cli, *steps, options=()):
        """Delegates the story to a model that takes these steps, and gives the run's status when it has ended."""
        self.model.script("", *steps)
        return self.ended(self.delegate(cli, *TASK, *options))

    def iterate(self, run, *steps):
        self.model.script("", *steps)
        return self.ended(self.delegate("iterate", run["run_dir"], "-p", "Once more, please."))

    def ended(self, started):
        assert started.code == 0, started
        return self.delegate("wait", started["RUN_DIR"], "--json").json


def unavailable(reason):
    (pytest.fail if os.environ.get("AIOX_REQUIRE_REAL") == "1" else pytest.skip)(reason)


@contextmanager
def real_project(folder, *clis):
    for name in (*clis, *TOOLS):
        if not shutil.which(name):
            unavailable(f"{name} is not installed")
    # Not in the temporary folder, which every sandbox may write to and where codex refuses to keep its home.
    with tempfile.TemporaryDirectory(dir="/var/tmp") as private, closing(ScriptedModel(Path(private))) as model:
        project = RealProject(folder, model)
        try:
            yield project
        finally:
            for run in project.delegate("list", "--json").json["runs"]:
                if run["status"] == "running":
                    project.delegate("cancel", run["run_dir"])
