"""What a check can reach, under each mechanism. Every credential and server here is the test's own."""

import json
import os
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import pytest

from aiox_delegate.system.sandbox import bubblewrap, landlock
from aiox_delegate.system.sandbox.rules import Rule, Sandbox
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


def test_no_run_of_a_check_reaches_the_users_server_and_the_short_review_says_what_would(project):
    with socket.create_server(("127.0.0.1", 0)) as server:
        script = python(f"import socket; socket.create_connection({server.getsockname()})")
        assert checked(project, script).items["checks"] == "fail"
        advice = project.call("aiox-review", "last")["ADVICE_1"]
        assert "review.services" in advice and "review.network: true" in advice
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
        project.review("last", "--reject")
        assert_passes(checked(project, script, "--sandbox", "full-auto"))


def test_no_advice_is_given_for_a_failure_that_the_users_own_code_does_not_have(project):
    review = checked(project, "! grep -q weight shop/price.py || { echo Connection refused; exit 1; }")
    assert review.items["checks"] == "fail" and "review." not in review.says("checks")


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
        "from aiox_delegate.system.sandbox import landlock\nlandlock.trouble = lambda: 'landlock: too old'\n"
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


@pytest.mark.parametrize("cache", [".eslintcache", "node_modules/.cache/eslint/results", "$TMPDIR/jest_0", "~/.made"])
def test_one_trees_checks_share_what_they_write_and_leave_it_to_no_other(sealed, cache):
    sealed.write({"node_modules/.cache/eslint/results": "the user's\n", "node_modules/.cache/browser/chrome": ""})
    first = (
        f"test ! -e {cache} && test -e node_modules/.cache/browser/chrome && mkdir -p $(dirname {cache}) && > {cache}"
    )
    run = sealed.run(EDIT, "--check", first, "--check", f"test -e {cache}")
    assert_passes(sealed.review(run))
    assert_passes(sealed.review(run, "--rerun"))
    assert sealed.read("node_modules/.cache/eslint/results") == "the user's\n"


def test_a_socket_fits_into_the_temporary_folder_and_gradles_wrapper_can_take_its_lock(sealed):
    wrapper = ".gradle/wrapper/dists/gradle-9-bin/abc"
    sealed.write({sealed.home / wrapper / name: "" for name in ("gradle-9-bin.zip.lck", "gradle-9/bin/gradle")})
    manager = python("import multiprocessing; multiprocessing.get_context('fork').Manager().shutdown()")
    assert_passes(checked(sealed, f"{manager}; cd ~/{wrapper}; echo x >> *.lck; cat gradle-9/bin/gradle"))
    assert (sealed.home / wrapper / "gradle-9-bin.zip.lck").read_text() == ""


@pytest.mark.skipif(bool(landlock.trouble()), reason="needs Landlock")
@pytest.mark.parametrize("has_namespaces", [True, False])
def test_on_an_older_kernel_a_check_can_listen_on_a_socket_and_reaches_no_daemon(has_namespaces):
    older = "import landlock_launcher as it; it.SOCKETS_VERSION = 99; "
    older += "" if has_namespaces else "it.can_enter_own_network = lambda: False; "
    with (
        tempfile.TemporaryDirectory() as own,
        tempfile.TemporaryDirectory() as theirs,
        socket.create_server(f"{theirs}/daemon", family=socket.AF_UNIX),
    ):
        _, _, _, launcher, *words = landlock.command(Sandbox(rules=(Rule(Path(own), "write"),)))
        check = f"""
import socket
server = socket.create_server("{own}/own", family=socket.AF_UNIX)
print([socket.socket(socket.AF_UNIX).connect_ex(path) == 0 for path in ("{own}/own", "{theirs}/daemon")])
"""
        start = [sys.executable, "-c", f"{older}it.main(it.sys.argv[1:])", *words, sys.executable, "-c", check]
        said = subprocess.run(start, cwd=Path(launcher).parent, capture_output=True, text=True)
    assert said.stdout == f"[{has_namespaces}, False]\n", said.stderr


def test_a_worktree_is_checked_at_one_path_with_the_ignored_files_of_the_checkout(sealed):
    sealed.commit({".gitignore": ".env\n.venv/\n_version.py\ndata/\n", "shop/_version.py": "version = 1\n"})
    sealed.sh(f"{shlex.quote(sys.executable)} -m venv --without-pip .venv; mkdir data; truncate -s 60M data/large")
    sealed.write({".venv/bin/tool": f'#!/bin/sh\nexec "{sealed.root}/.venv/bin/python" "$@"\n'})
    sealed.sh("chmod +x .venv/bin/tool")
    script = """
        tool -c 'import os, sys, shop._version; assert sys.prefix.startswith(os.getcwd())'
        grep MODE .env; test -s data/large
    """
    change = f"test -e shop/_version.py && test ! -e .env && test ! -e data && {EDIT}"
    review = checked(sealed, script, "--worktree", change=change)
    assert_passes(review)
    assert review.changed == {"shop/price.py"}


SERVICE = """
import os, socket
server = socket.create_server(("127.0.0.1", 5433))
if os.fork() == 0:
    os.setsid()
    os.execve("/bin/sleep", ["sleep", "7358"], {}) if os.fork() == 0 else None
    for visit in range(1, 9):
        server.accept()[0].sendall(str(visit).encode())
"""


def test_each_run_gets_its_services_afresh_and_nothing_of_them_outlives_it(sealed):
    sealed.write({"service.py": SERVICE})
    sealed.configure(f"review: {{services: ['{sys.executable} service.py']}}\n")
    visit = "import socket; assert socket.create_connection(('127.0.0.1', 5433)).recv(9) == b'%d'"
    run = sealed.run(EDIT, "--check", python(visit % 1), "--check", python(visit % 2))
    assert_passes(sealed.review(run, "--rerun"))
    assert not [each for each in psutil.process_iter(["cmdline"]) if each.info["cmdline"] == ["sleep", "7358"]]


@pytest.mark.parametrize(
    ("service", "rule"), [("! grep weight shop/price.py", "check-failed"), ("echo no room; false", "check-denied")]
)
def test_a_service_that_fails_fails_the_checks_and_is_the_executors_fault_only_if_that_is_new(project, service, rule):
    project.configure(f"review: {{services: ['{service}']}}\n")
    review = checked(project, "true")
    assert [each["rule"] for each in review.json["findings"] if each["item"] == "checks"] == [rule]
    assert service in review.says("checks")


def test_a_bulky_build_folder_is_never_taken_for_up_to_date(project):
    need("make")
    project.commit({"Makefile": "build/out: shop/tax.py\n\tmkdir -p build; ! grep weight shop/price.py > $@\n"})
    project.review(project.run("echo more >> shop/tax.py", "--check", "true"), "--reject")
    project.sh("sleep 1; make; truncate -s 60M build/large")
    assert project.review(project.run(EDIT, "--check", "make")).items["checks"] == "fail"
