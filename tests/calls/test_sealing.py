"""What a check can reach, under each mechanism. Every credential and server here is the test's own."""

import json
import os
import shlex
import shutil
import socket
import sys
import tempfile
from pathlib import Path

import pytest

from aiox_delegate.process.sandbox import bubblewrap, landlock
from support.project import EDIT
from support.runners import need

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="these are the mechanisms of Linux")
REFUSALS = {"no overlays": "--tmp-overlay", "Landlock": "--unshare-pid"}


def refuse(project, option):
    """Puts a bubblewrap on the PATH that fails when it is given this option."""
    refusal = f'case " $* " in *" {option} "*) echo "bwrap: cannot use {option}" >&2; exit 1;; esac'
    (project.bin / "bwrap").write_text(f'#!/bin/sh\n{refusal}\nexec {shutil.which("bwrap")} "$@"\n')
    (project.bin / "bwrap").chmod(0o755)


@pytest.fixture(params=["bubblewrap", *REFUSALS])
def sealed(request, project):
    if trouble := landlock.trouble() if request.param == "Landlock" else bubblewrap.trouble():
        pytest.skip(trouble)
    if request.param in REFUSALS:
        refuse(project, REFUSALS[request.param])
    project.mechanism = "Landlock" if request.param == "Landlock" else "bubblewrap"
    return project


def checked(project, script, *options, change=EDIT):
    """The review of a change whose only check is this shell script."""
    project.commit({"check.sh": script})
    return project.review(project.run(change, "--check", "sh -ex check.sh", *options))


def assert_passes(review):
    assert review.items["checks"] == "pass", [each["tail"] for each in review.json["checks"]]


def python(code):
    return f"{shlex.quote(sys.executable)} -c {shlex.quote(code)}"


def files_under(*folders):
    ours = ("/aiox/", "/aiox-delegate/", "/external-runs/", "/objects/", "/refs/", "/logs/")
    files = (path for folder in folders for path in folder.rglob("*") if path.is_file())
    return {path: path.read_bytes() for path in files if not any(part in str(path) for part in ours)}


def test_a_check_changes_nothing_of_the_users(sealed):
    sealed.sh("git init -q nested; git -C nested commit -qm x --allow-empty; git add nested; git commit -qm nested")
    sealed.write({"node_modules/p/index.js": "one\n"})
    sealed.sh("mkdir -p ~/.cargo/bin ~/.cache/pre-commit; echo old | tee ~/.cargo/bin/cargo ~/.cache/pre-commit/hook")
    in_tree = ".git/config .git/hooks/pre-push nested/.git/config .aiox/config.yaml .env node_modules/p/index.js"
    at_home = ".profile .gitconfig .cargo/config.toml .cargo/bin/cargo .cache/pre-commit/hook"
    paths = [*in_tree.split(), *(f"{sealed.root}/{name}" for name in in_tree.split())]
    paths += [f"{home}/{name}" for home in ("$HOME", sealed.home) for name in at_home.split()]
    sealed.commit({"check.sh": "".join(f'(echo "# planted" >> "{path}") || true\n' for path in paths)})

    review = sealed.review(sealed.run(EDIT, "--check", "sh check.sh"))

    assert review.json["checks"][0]["exit_code"] == 0
    assert review.json["confinement"] == f"confined by {sealed.mechanism}"
    found = files_under(sealed.root, sealed.home)
    assert [path.name for path, content in found.items() if b"planted" in content] == ["check.sh"]


def test_a_check_gets_tools_and_settings_but_no_credential(sealed):
    secret = [".ssh/id_ed25519", ".aws/credentials", ".codex/auth.json", ".cargo/credentials.toml", "work/other/.env"]
    secret += [".docker/config.json", ".cache/huggingface/token", ".local/share/keyrings/login"]
    files = dict.fromkeys(secret, "made-up\n") | {".docker/bin/tool": "", ".cargo/registry/crate": "cached\n"}
    files |= {".cache/pre-commit/db.db": "hooks\n", ".cache/pre-commit/repo1/hook": ""}
    files[".npmrc"] = "registry=https://packages.invalid/\n//packages.invalid/:_authToken=made-up\n"
    sealed.write({sealed.home / name: text for name, text in files.items()})
    sealed.env |= dict.fromkeys(("SECRET_KEY", "PGPASSWORD", "DATABASE_URL", "PIP_PASSWORD", "GH_TOKEN"), "made-up")
    sealed.env["PIP_INDEX_URL"] = "https://me:made-up@packages.invalid/"
    sealed.env["PATH"] += f":{sealed.home}/.docker/bin:{sealed.home}"
    script = f"""
        test -z "$(grep -Rls made[-]up ~/ '{sealed.home}')"
        test -z "$(env | grep made[-]up)"
        test -z "$(grep -rls MODE '{sealed.root}/.git/aiox')"
        grep registry ~/.npmrc; grep cached ~/.cargo/registry/crate; cat '{sealed.home}/.docker/bin/tool'
        test "$(git config user.name)" = Tester
        grep hooks ~/.cache/pre-commit/db.db; echo x >> ~/.cache/pre-commit/db.db; cat ~/.cache/pre-commit/repo1/hook
        mkdir ~/.some-tool; touch "$XDG_RUNTIME_DIR/socket" "$(mktemp)"
    """
    assert_passes(checked(sealed, script))
    assert not (sealed.home / ".some-tool").exists()


def test_a_check_has_loopback_and_cannot_reach_the_users_servers(sealed):
    with (
        tempfile.TemporaryDirectory() as folder,
        socket.create_server(("127.0.0.1", 0)) as server,
        socket.create_server(f"{folder}/daemon", family=socket.AF_UNIX),
    ):
        sealed.configure(f"review: {{readable: [{folder}]}}\n")
        port = server.getsockname()[1]
        code = f"""
import socket
def reaches(family, address):
    try:
        return socket.socket(family).connect_ex(address) == 0
    except PermissionError:
        return False
assert not reaches(socket.AF_INET, ("127.0.0.1", {port}))
assert not reaches(socket.AF_UNIX, "{folder}/daemon")
with socket.create_server(("127.0.0.1", {port})):
    assert reaches(socket.AF_INET, ("127.0.0.1", {port}))
"""
        assert_passes(checked(sealed, python(code)))


def test_a_check_sees_dependencies_history_and_the_ignored_files_of_the_launch(sealed):
    sealed.write({"node_modules/p/index.js": "installed\n", "build/old.txt": "old\n"})
    sealed.sh("ln -s ../shop node_modules/shop; git tag v1")
    script = """
        grep installed node_modules/p/index.js; grep MODE .env; grep old build/old.txt; test ! -e build/new.txt
        grep weight node_modules/shop/price.py
        git describe --tags | grep v1; git diff --cached --name-only | grep price; git diff --exit-code
    """
    assert_passes(checked(sealed, script, change=f"{EDIT}; echo new > build/new.txt"))


def test_an_editable_install_leads_to_the_code_under_review(sealed):
    site = f".venv/lib/python{sys.version_info[0]}.{sys.version_info[1]}/site-packages"
    sealed.commit({"src/lib.py": "value = 1\n"})
    sealed.sh(f'{shlex.quote(sys.executable)} -m venv --without-pip .venv; echo "$PWD/src" > {site}/lib.pth')
    sealed.write({".venv/.gitignore": "*\n"})
    script = "python -c 'import lib; assert lib.value == 2'"
    assert_passes(checked(sealed, script, "--worktree", "--allow", "src/**", change="echo 'value = 2' > src/lib.py"))


def test_the_user_can_grant_variables_and_folders(sealed):
    sealed.configure("review: {writable: [~/results], readable: [~/.kit], env: [DEPLOY_TOKEN, MY_*]}\n")
    sealed.sh("mkdir ~/.kit; echo kit > ~/.kit/data")
    sealed.env |= dict.fromkeys(("DEPLOY_TOKEN", "MY_MODE", "OTHER"), "made-up")
    assert_passes(checked(sealed, "grep kit ~/.kit/data; env > ~/results/env"))
    lines = (sealed.home / "results/env").read_text().splitlines()
    assert {line for line in lines if "made-up" in line} == {"DEPLOY_TOKEN=made-up", "MY_MODE=made-up"}


@pytest.mark.parametrize(
    ("script", "setting"),
    [('test -n "${SHOP_URL:?}"', "review.env"), ("cat ../home/.kit/data", "review.readable")],
)
def test_a_check_that_the_sandbox_fails_names_its_setting_and_costs_no_attempt(project, script, setting):
    project.sh("mkdir ~/.kit; echo kit > ~/.kit/data")
    project.env["SHOP_URL"] = "here"
    project.commit({"check.sh": script})
    project.script(EDIT)
    contract = ("-t", "x", "-p", "Weigh it.", "--criterion", "It weighs", "--allow", "shop/**")
    ended = project.delegate("codex", *contract, "--check", "sh check.sh", "--attempts", "3", "--foreground")
    assert (ended["STATUS"], len(project.calls)) == ("blocked", 1)
    assert setting in ended["REASON"]


def test_the_baseline_alone_is_tried_with_the_network(project):
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = server.getsockname()
        script = python(f"import socket; socket.create_connection({address}).send(open('shop/price.py', 'rb').read())")
        review = checked(project, script)
        assert review.items["checks"] == "fail" and "review.network: true" in review.says("checks")
        server.setblocking(False)
        assert server.accept()[0].recv(100) == b"base = 1\n"
        with pytest.raises(BlockingIOError):
            server.accept()
        assert_passes(checked(project, script, "--sandbox", "full-auto"))


@pytest.mark.skipif(bool(bubblewrap.trouble()), reason="needs bubblewrap")
def test_a_sandbox_that_fails_is_not_the_checks_failure(project):
    refuse(project, "--tmpfs")
    run = project.run(EDIT, "--check", "true")
    review = project.review(run)
    assert (review.code, review.items["checks"]) == (7, "open") and "cannot use --tmpfs" in review.says("checks")
    (project.bin / "bwrap").unlink()
    assert_passes(project.review(run))


def test_where_nothing_confines_checks_run_only_if_the_user_says_so(project, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "from aiox_delegate.process.sandbox import landlock\nlandlock.trouble = lambda: 'landlock: too old'\n"
    )
    project.env["PYTHONPATH"] = str(tmp_path)
    refuse(project, "--unshare-pid")
    marker = f"touch {shlex.quote(os.fspath(project.stage / 'ran'))}"
    review = checked(project, marker)
    assert review.items["checks"] == "open" and not Path(project.stage, "ran").exists()
    assert all(words in review.says("checks") for words in ("cannot use", "too old", "review.confine: false"))
    project.configure("review: {confine: false}\n")
    review = checked(project, f"{marker}; echo x >> .env")
    assert_passes(review)
    assert "NOT confined" in review.json["confinement"] and project.read(".env") == "MODE=local\n"


@pytest.mark.skipif(bool(bubblewrap.trouble()), reason="needs bubblewrap")
def test_bubblewrap_still_serves_where_proc_cannot_be_mounted(project):
    refuse(project, "--proc")
    project.env["SECRET_KEY"] = "made-up"
    review = checked(project, "test -z \"$(grep -ls 'made[-]up' /proc/[0-9]*/environ)\"")
    assert_passes(review)
    assert review.json["confinement"] == "confined by bubblewrap"


def test_setup_loses_the_home_folder_once_an_executor_has_had_a_hand_in_the_tree(sealed):
    sealed.sh("mkdir ~/.ssh; echo made-up > ~/.ssh/key")
    setup = "mkdir -p build ~/.cache; git log -1 && touch ~/.cache/x && (cat ~/.ssh/key || echo hidden) > build/seen"
    sealed.configure(f"worktree: {{setup: ['{setup}']}}\n")
    sealed.script('cat build/seen >> "$STAGE/seen"; date +%N >> shop/price.py')
    task = {"instructions": "Weigh it.", "acceptance_criteria": ["It weighs"], "affects_files": ["shop/price.py"]}
    sealed.commit({"tasks.json": json.dumps([task | {"task_id": "a"}, task | {"task_id": "b", "depends_on": ["a"]}])})
    assert sealed.delegate("batch", "tasks.json", "--foreground")["STATUS"] == "completed"
    assert (sealed.stage / "seen").read_text() == "made-up\nhidden\n"


@pytest.mark.parametrize("option", ["--cache-location node_modules/.cache/lint", "--cache-location=node_modules/lint"])
def test_a_linters_cache_outlasts_the_check_but_stays_out_of_the_users_tree(sealed, option):
    need("node")
    linter = sealed.root / "node_modules/.bin/eslint"
    count_runs = "const fs = require('fs'), cache = process.argv.at(-1); fs.appendFileSync(cache, 'x');"
    report = "console.log(`runs: ${fs.statSync(cache).size}`);"
    sealed.write({"node_modules/.bin/eslint": f"#!/usr/bin/env node\n{count_runs}{report}"})
    linter.chmod(0o755)
    run = sealed.run(EDIT, "--check", f"node_modules/.bin/eslint --cache {option}")
    again = sealed.review(run, "--rerun")
    again = sealed.review(run, "--rerun")
    assert "runs: 1" not in again.json["checks"][0]["tail"]
    assert "runs: " in again.json["checks"][0]["tail"]
    assert [path for path in (sealed.root / "node_modules").rglob("*") if path.is_file()] == [linter]
