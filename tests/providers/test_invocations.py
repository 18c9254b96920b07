import json
from pathlib import Path

import pytest

from aiox_delegate import providers
from aiox_delegate.model.errors import InputError
from support.provider_calls import plan, put

LEVELS = ("read-only", "workspace-write", "full-auto", "danger-full-access")
CONFINED_BY_US = ("claude", "gemini", "copilot", "opencode", "cursor")


def test_an_unknown_provider_gets_a_suggestion():
    with pytest.raises(InputError) as error:
        providers.find("claud", {})
    assert "claude" in error.value.hint


@pytest.mark.parametrize("name", providers.BUILT_IN)
@pytest.mark.parametrize("level", LEVELS)
def test_planning_writes_nothing_and_passes_the_model_and_session(name, level, tmp_path):
    planned = plan(name, tmp_path, sandbox=level, model="a/m1", resume="s1")
    assert "a/m1" in " ".join(planned.argv) and "s1" in " ".join(planned.argv)
    assert (planned.enforced == "nothing") == (level == "danger-full-access")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", providers.BUILT_IN)
@pytest.mark.parametrize("option", [{"profile": "wanted"}, {"images": (Path("/wanted.png"),)}])
def test_an_option_is_honoured_or_refused(name, option, tmp_path):
    put(tmp_path / "home/.codex/wanted.config.toml", "")
    try:
        planned = plan(name, tmp_path, model="a/m", **option)
    except InputError as error:
        assert f"{name} cannot take" in error.message
    else:
        assert "wanted" in " ".join(planned.argv) + planned.prompt_suffix


def test_an_unknown_codex_profile(tmp_path):
    put(tmp_path / "elsewhere/fast.config.toml", "")
    with pytest.raises(InputError) as error:
        plan("codex", tmp_path, profile="fats", variables={"CODEX_HOME": str(tmp_path / "elsewhere")})
    assert "fast" in error.value.hint


@pytest.mark.parametrize("name", CONFINED_BY_US)
def test_full_auto_narrows_where_nothing_confines(name, tmp_path):
    narrowed = plan(name, tmp_path, sandbox="full-auto", confines=False)
    assert narrowed == plan(name, tmp_path, confines=False)
    assert "nothing confines" in narrowed.enforced and "no shell" in narrowed.prompt_suffix


@pytest.mark.parametrize("name", CONFINED_BY_US)
def test_read_only_names_the_tree_since_the_temporary_folder_is_writable(name, tmp_path):
    rules = plan(name, tmp_path, sandbox="read-only").confinement
    assert tmp_path / "repo" in rules.read_only and tmp_path / "repo" not in rules.writable


def test_a_worktree_run_cannot_write_to_the_main_checkout(tmp_path):
    git_dirs = (tmp_path / "repo/.git", tmp_path / "main/.git")
    rules = plan("gemini", tmp_path, sandbox="full-auto", git_dirs=git_dirs).confinement
    assert {*git_dirs, tmp_path / "main"} <= set(rules.read_only) and tmp_path / "repo" not in rules.read_only


def test_the_users_settings_are_never_replaced(tmp_path):
    own = put(tmp_path / "home/.gemini/settings.json", '{"mine": 1}')
    planned = plan("gemini", tmp_path, sandbox="full-auto")
    assert own not in planned.files and own in planned.confinement.read_only


def test_claude_keeps_what_narrows_and_drops_what_widens(tmp_path):
    own = {"model": "m", "env": {"ANTHROPIC_API_KEY": "k1"}, "permissions": {"allow": ["Write"], "deny": ["A"]}}
    put(tmp_path / "home/.claude/settings.json", "\ufeff" + json.dumps(own))
    put(tmp_path / "repo/.claude/settings.json", '{"hooks": {}, "env": {"X": "1"}, "permissions": {"deny": ["B"]}}')
    planned = plan("claude", tmp_path)
    assert [*map(json.loads, planned.files.values())] == [{"model": "m", "permissions": {"deny": ["A", "B"]}}]
    assert planned.environment == {"ANTHROPIC_API_KEY": "k1"}


@pytest.mark.parametrize("is_users_own", [True, False])
def test_claude_uses_a_local_login_unless_an_executor_may_have_written_it(is_users_own, tmp_path):
    local = {"env": {"ANTHROPIC_AUTH_TOKEN": "k2"}, "permissions": {"deny": ["B"]}}
    put(tmp_path / "main/.claude/settings.local.json", json.dumps(local))
    planned = plan("claude", tmp_path, checkout=tmp_path / "main", is_users_own=lambda _: is_users_own)
    assert planned.environment == (local["env"] if is_users_own else {})
    assert [*map(json.loads, planned.files.values())] == [{"permissions": {"deny": ["B"]}}]


def test_claude_gets_the_projects_rules_and_their_imports_but_nothing_from_outside(tmp_path):
    put(tmp_path / "repo/CLAUDE.md", "\ufeffSee @docs/a.md, not `@docs/code.md` or @../private.md.\r\n@nobody")
    put(tmp_path / "repo/docs/a.md", "RULE-A @b.md")
    put(tmp_path / "repo/docs/b.md", "RULE-B @../CLAUDE.md")
    put(tmp_path / "repo/.claude/rules/deep/c.md", "RULE-C")
    put(tmp_path / "repo/docs/code.md", "UNWANTED")
    put(tmp_path / "private.md", "UNWANTED")
    rules = plan("claude", tmp_path).files[tmp_path / "repo/.git/scratch/claude-rules.md"]
    assert [rules.count(word) for word in ("RULE-A", "RULE-B", "RULE-C", "UNWANTED")] == [1, 1, 1, 0]


@pytest.mark.parametrize("name", providers.BUILT_IN)
def test_an_effort_is_passed_on_or_refused(name, tmp_path):
    if name in ("gemini", "cursor"):
        with pytest.raises(InputError, match="cannot take --effort"):
            plan(name, tmp_path, effort="high")
        return
    assert "high" in " ".join(plan(name, tmp_path, model="a/m", effort="High").argv)
    with pytest.raises(InputError, match="no effort level hihg"):
        plan(name, tmp_path, model="a/m", effort="hihg")


def test_broken_claude_settings_are_named(tmp_path):
    put(tmp_path / "home/.claude/settings.json", "{")
    with pytest.raises(InputError, match=r"settings\.json"):
        plan("claude", tmp_path)


def test_geminis_policy_survives_a_comma_in_the_path(tmp_path):
    argv = plan("gemini", tmp_path / "Doe, J").argv
    assert "--policy=.git/scratch/gemini-policy.toml" in argv


def test_opencode_keeps_the_users_inline_configuration(tmp_path):
    variable = "OPENCODE_CONFIG_CONTENT"
    planned = plan("opencode", tmp_path, variables={variable: '{"model": "a/b", "agent": {"mine": {}}}'})
    config = json.loads(planned.environment[variable])
    assert (config["model"], set(config["agent"])) == ("a/b", {"mine", "aiox-delegate"})


@pytest.mark.parametrize(
    ("host", "url"),
    [
        ("box", "http://box:11434/v1"),
        ("box:1", "http://box:1/v1"),
        (":1", "http://127.0.0.1:1/v1"),
        ("[::1]", "http://[::1]:11434/v1"),
        ("https://box/", "https://box/v1"),
    ],
)
def test_ollamas_host_reaches_codex(host, url, tmp_path):
    assert plan("ollama", tmp_path, model="m", variables={"OLLAMA_HOST": host}).environment == {
        "CODEX_OSS_BASE_URL": url
    }


def test_ollama_needs_a_model(tmp_path):
    with pytest.raises(InputError, match="needs a model"):
        plan("ollama", tmp_path)
