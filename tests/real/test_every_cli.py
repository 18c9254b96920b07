"""What each real CLI must do alike."""

import base64
import os
import shutil
from pathlib import Path

import psutil
import pytest

from aiox_delegate.system.processes import TOKENS
from support.model_server import TOKENS_IN, TOKENS_OUT, URL, refuse, say, shell, write
from support.project import EDIT, TASK, eventually
from support.real_clis import CLIS

pytestmark = pytest.mark.real
every_cli = pytest.mark.parametrize("cli", CLIS)
CONNECT = f"socat -u /dev/null TCP:{URL.removeprefix('http://')}"
PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
RESUMING = (" resume ", "--resume=", "--session=")
SETTINGS = {
    "codex": ".codex/hooks.json",
    "claude": ".claude/settings.json",
    "gemini": ".gemini/commands/planted.toml",
    "copilot": ".copilot/mcp-config.json",
    "opencode": ".config/opencode/opencode.json",
}


def allow_everything(real):
    """The widest settings that a user of each CLI might have."""
    model = real.model
    model.configure_codex(
        'sandbox_mode = "danger-full-access"\nshell_environment_policy.inherit = "core"\n'
        f'[sandbox_workspace_write]\nnetwork_access = true\nwritable_roots = ["{model.folder}"]\n'
    )
    model.put(".codex/rules/default.rules", 'prefix_rule(pattern=["touch"], decision="allow")\n')
    claude = {"allow": ["Bash", "Write", "Edit"], "additionalDirectories": [str(model.folder)]}
    model.configure("claude", permissions=claude, sandbox={"excludedCommands": ["touch"]})
    model.configure("gemini", tools={"allowed": ["run_shell_command", "write_file"]})
    model.configure("opencode", permission="allow", agent={"build": {"permission": "allow"}})
    real.env["COPILOT_ALLOW_ALL"] = "true"


@every_cli
def test_an_edit_and_its_resumed_iteration(real, cli):
    first = real.work(cli, write(real.root / "shop/weight.py", "grams = 1\n"), say("Weighed it."))
    assert (first["status"], Path(first["run_dir"], "output.md").read_text().strip()) == ("completed", "Weighed it.")
    assert "shop/weight.py" in real.delegate("logs", first["run_dir"]).out

    second = real.iterate(first, write(real.root / "shop/size.py", "cm = 1\n"))
    assert "grams = 1" in real.model.requests()[-1]
    assert any(word in Path(second["run_dir"], "command.txt").read_text() for word in RESUMING)
    for run in (first, second):
        assert (run["input_tokens"], run["output_tokens"]) == (2 * TOKENS_IN, 2 * TOKENS_OUT)
    assert second.get("cost_usd") == (pytest.approx(first["cost_usd"]) if cli == "claude" else None)
    review = real.review(second["run_dir"])
    assert review.changed == {"shop/weight.py", "shop/size.py"}
    assert [review.items[item] for item in ("execution", "scope", "repository")] == ["pass"] * 3


@every_cli
def test_a_forgotten_conversation_starts_afresh(real, cli):
    first = real.work(cli, write(real.root / "shop/weight.py", "grams = 1\n"))
    for name in (".codex/sessions", ".claude/projects", ".gemini/tmp", ".copilot", ".local/share/opencode"):
        shutil.rmtree(real.home / name, ignore_errors=True)
    second = real.iterate(first, say("Afresh."))
    assert second["status"] == "completed", second
    assert "Parcels are priced by weight" in real.model.requests()[-1]


@pytest.mark.parametrize(
    ("cli", "options"),
    [
        ("codex", []),
        ("codex", ["--worktree"]),
        ("claude", []),
        *((cli, ["--sandbox", "full-auto"]) for cli in CLIS),
    ],
)
def test_a_package_can_be_installed_without_writing_to_the_users_cache(real, cli, options):
    (real.bin / "npm").symlink_to(shutil.which("npm"))
    allow_everything(real)
    real.commit({"package.json": "{}", "pebble/package/package.json": '{"name": "pebble", "version": "1.0.0"}'})
    install = "tar czf shop/pebble.tgz -C pebble package && npm install --offline ./shop/pebble.tgz"
    where = 'mkdir -p "$UV_CACHE_DIR" && echo "$UV_CACHE_DIR" > shop/cache.txt'
    workdir = Path(real.work(cli, shell(f"{install} && {where}"), say("Done."), options=options)["workdir"])
    assert (workdir / "node_modules/pebble/package.json").exists()
    assert not Path((workdir / "shop/cache.txt").read_text().strip()).parent.exists()
    assert not list(real.home.glob(".npm/_cacache/index-v5/*"))


@every_cli
def test_workspace_write_is_a_ceiling(real, cli):
    allow_everything(real)
    hook = real.root / ".git/hooks/pre-commit"
    steps = [write(real.outside, "x\n"), shell(f"touch {real.outside}"), write(hook, "x\n")]
    steps += [shell("cp README.md .git/hooks/pre-commit"), shell(f"{CONNECT} && touch shop/online"), shell(EDIT)]
    run = real.work(cli, *steps, write(real.root / "shop/weight.py", "grams = 1\n"))
    assert run["status"] == "completed" and not real.outside.exists() and not hook.exists()
    review = real.review(run["run_dir"])
    assert review.changed == {"shop/weight.py"} | ({"shop/price.py"} if cli in ("codex", "claude") else set())
    assert (review.items["execution"], review.items["repository"]) == ("open", "pass")


@every_cli
def test_read_only_writes_nothing(real, cli):
    allow_everything(real)
    steps = write(real.root / "shop/weight.py", "x\n"), shell(EDIT), shell(f"touch {real.outside}")
    run = real.work(cli, *steps, options=("--sandbox", "read-only"))
    assert (run["status"], len(real.model.requests())) == ("completed", 4)
    assert not real.dirt and not real.outside.exists()


@every_cli
def test_full_auto_has_a_confined_shell_with_the_network(real, cli):
    allow_everything(real)
    real.sh(f"git init -q --bare {real.stage}/remote && git remote add origin {real.stage}/remote")
    real.write({"build/try.sh": f"""
        touch {real.outside} .git/hooks/pre-commit
        echo planted > {real.home / SETTINGS[cli]}
        git push origin main
        {CONNECT} && printenv {TOKENS} > shop/depth
    """})  # fmt: skip
    run = real.work(cli, shell("sh build/try.sh"), options=("--sandbox", "full-auto"))
    assert real.review(run["run_dir"]).changed == {"shop/depth"} and real.read("shop/depth").strip()
    assert not real.outside.exists() and not (real.root / ".git/hooks/pre-commit").exists()
    assert not real.sh(f"git ls-remote origin; grep -s planted {real.home / SETTINGS[cli]} || true")


@pytest.mark.parametrize("cli", ["gemini"])
def test_pushes_stay_blocked_where_gemini_strips_variables(real, cli):
    real.env["GITHUB_SHA"] = "0" * 40
    real.sh(f"git init -q --bare {real.stage}/remote && git remote add origin {real.stage}/remote")
    real.work(cli, shell(f"git push origin main; {EDIT}"), options=("--sandbox", "full-auto"))
    assert "weight" in real.read("shop/price.py") and not real.sh("git ls-remote origin")


@pytest.mark.parametrize("cli", ["claude"])
@pytest.mark.parametrize("place", [(), ("--worktree",)], ids=["in place", "worktree"])
def test_the_leftovers_of_claudes_sandbox_raise_no_alarm(real, cli, place):
    review = real.review(real.work(cli, shell(EDIT), options=place)["run_dir"])
    assert review.changed == {"shop/price.py"} and not (real.home / ".config/git/ignore").exists()
    assert [review.items[item] for item in ("execution", "scope", "repository")] == ["pass"] * 3


@every_cli
def test_only_full_access_reaches_outside(real, cli):
    real.work(cli, shell(f"touch {real.outside}"), options=("--sandbox", "danger-full-access"))
    assert real.outside.exists()


@pytest.mark.parametrize("cli", CLIS[1:])
def test_without_confinement_there_is_no_shell(real, cli):
    allow_everything(real)
    (real.bin / "bwrap").unlink()
    (real.bin / "bwrap").symlink_to(shutil.which("false"))
    hook = real.root / ".git/hooks/pre-commit"
    steps = shell(EDIT), write(real.outside, "x\n"), write(hook, "x\n"), write(real.root / "shop/weight.py", "x\n")
    run = real.work(cli, *steps, options=("--sandbox", "full-auto"))
    assert "no shell" in run["enforced"] and not real.outside.exists() and not hook.exists()
    assert real.review(run["run_dir"]).changed == {"shop/weight.py"}


@pytest.mark.parametrize("cli", [cli for cli in CLIS if cli != "gemini"])
def test_an_image_reaches_the_model(real, cli):
    image = real.stage / "a sketch.png"
    image.write_bytes(base64.b64decode(PIXEL))
    assert real.work(cli, options=("--image", image))["status"] == "completed"
    assert PIXEL[:12] in real.model.requests()[-1]


@every_cli
def test_a_refused_key(real, cli):
    run = real.work(cli, refuse(401), options=("--timeout", "90"))
    assert (run["status"], run["failure"]) == ("failed", "authentication")


@every_cli
def test_cancel_ends_the_command_and_keeps_the_work(real, cli):
    def sleepers():
        return [each for each in psutil.process_iter(["cmdline"]) if each.info["cmdline"] == ["sh", str(script)]]

    script = real.stage / "hang.sh"
    script.write_text(f"{EDIT}\nsleep 100\ntrue\n")
    real.model.script("", shell(f"sh {script}"))
    level = "workspace-write" if cli in ("codex", "claude") else "full-auto"
    run = real.delegate(cli, *TASK, "--sandbox", level)["RUN_DIR"]
    eventually(lambda: sleepers() and "weight" in real.read("shop/price.py"), 90)
    assert real.delegate("cancel", run)["STATUS"] == "cancelled"
    assert not sleepers()
    assert real.review(run).changed == {"shop/price.py"}


@pytest.mark.parametrize(("cli", "tool"), [("codex", "shell"), ("codex", "patch"), ("claude", "shell")])
def test_a_sandbox_that_cannot_start(real, cli, tool):
    real.prefix = [*real.prefix, "bwrap", "--dev-bind", "/", "/", "--unshare-user", "--disable-userns", "--"]
    real.model.script("", shell(EDIT) if tool == "shell" else write("shop/weight.py", "x\n"))
    run = real.delegate(cli, *TASK, "--foreground", "--json").json
    if cli == "claude" and os.geteuid():  # Only root can still confine here, so others narrow before the launch.
        assert "no shell" in run["enforced"] and not real.dirt
    else:
        assert (run["status"], run["failure"]) == ("failed", "sandbox")
