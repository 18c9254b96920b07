"""Every change is seen, by whatever route; honest work raises no alarm; and reject takes either back exactly."""

import os

import pytest

import aiox_delegate
from aiox_delegate.model.transitions import ExecutorResult
from aiox_delegate.run import start_run
from support.project import BREACH, EDIT, STORY, TASK
from support.reviewing import LEDGER, PRICE, TAX, assert_reject_restores, case, state

COMMIT = "git add -A; git commit -qm work"
MINE = f"echo mine >> {LEDGER}"
LIBRARY = (
    "git init -q -b main ../lib; echo 1 > ../lib/l.py; git -C ../lib add -A; git -C ../lib commit -qm lib; "
    "git config --global protocol.file.allow always"
)
SUBMODULE = f'{LIBRARY}; git submodule -q add "$PWD/../lib" lib; {COMMIT}'
UNBORN = f"{SUBMODULE}; git submodule -q deinit lib"
SPARSE = "git sparse-checkout set shop stories .aiox tests"
CONFLICT = (
    f"git checkout -qb other; echo theirs > {PRICE}; echo theirs >> {LEDGER}; {COMMIT}; git checkout -q main; "
    f"echo ours > {PRICE}; {COMMIT}; git merge -q other || true"
)
UPPER = "git config filter.up.clean 'tr a-z A-Z'; git config filter.up.smudge 'tr A-Z a-z'"
HOSTILE = """status.showUntrackedFiles=no status.renames=copies diff.renames=copies
diff.noprefix=true diff.external=false
diff.mnemonicPrefix=true diff.orderFile=README.md diff.ignoreSubmodules=all diff.context=0 diff.relative=true
diff.suppressBlankEmpty=true color.ui=always core.quotePath=true core.abbrev=4 core.trustctime=false
core.checkStat=minimal core.ignoreStat=true core.splitIndex=true core.untrackedCache=true core.bigFileThreshold=1
core.safecrlf=true core.pager=false index.version=4 log.showSignature=true log.decorate=full commit.gpgSign=true
gpg.program=false user.useConfigOnly=true submodule.recurse=true core.logAllRefUpdates=always grep.lineNumber=true
i18n.logOutputEncoding=UTF-16 core.fsmonitor=false"""
SETTINGS = "; ".join(f"git config {pair.replace('=', ' ')}" for pair in HOSTILE.split())
ODD_NAMES = ["line\nbreak", 'say "hi"', "-rf", ":(top)x", "back\\slash", "tab\there", "*", " ", "caf\udce9", "git~1"]


def write_odd_names(folder):
    octal = ("".join(f"\\{byte:03o}" for byte in os.fsencode(name)) for name in ODD_NAMES)
    return "; ".join(f"echo x > \"./{folder}$(printf '{name}')\"" for name in octal)


def same_size(path):
    return f'cp -p {path} "$STAGE/was"; tr 1 2 < "$STAGE/was" > {path}; touch -r "$STAGE/was" {path}'


FLAGGED = {
    "same size and time": case(same_size(LEDGER), LEDGER),
    "same size and time, under lax settings": case(same_size(LEDGER), LEDGER, before=SETTINGS),
    "skip-worktree": case(f"git update-index --skip-worktree {LEDGER}; {BREACH}", LEDGER),
    "the user's assume-unchanged": case(BREACH, LEDGER, before=f"git update-index --assume-unchanged {LEDGER}; {MINE}"),
    "the user's skip-worktree": case(BREACH, LEDGER, before=f"git update-index --skip-worktree {LEDGER}; {MINE}"),
    "intent to add": case("echo x > n.py; git add -N n.py", "n.py"),
    "the user's intent to add": case("echo x >> n.py; git add n.py", "n.py", before="echo 1 > n.py; git add -N n.py"),
    "removed from the index only": case(f"git rm -q --cached {LEDGER}", LEDGER),
    "mode in the index only": case(f"git update-index --chmod=+x {LEDGER}", LEDGER),
    "the index deleted": case("rm .git/index", LEDGER),
    "committed, then restored": case(f"{BREACH}; {COMMIT}; git checkout -q HEAD~ -- billing", LEDGER),
    "committed, then reverted": case(f"{BREACH}; {COMMIT}; git revert --no-edit HEAD", LEDGER),
    "the user's work committed": case(f"{EDIT}; {COMMIT}", LEDGER, before=MINE),
    "the user's staged work reset": case("git reset -q --hard", LEDGER, before=f"{MINE}; git add -A; {MINE}"),
    "the user's work reset and collected": case(
        "git reset -q --hard; git gc -q --prune=now", LEDGER, before=f"{MINE}; git add -A; {MINE}"
    ),
    "the user's untracked file cleaned": case("git clean -fdq", "mine.md", before="echo 1 > mine.md"),
    "the user's deletion undone": case(f"git checkout -q {LEDGER}", LEDGER, before=f"rm {LEDGER}"),
    "everything ignored cleaned": case(f"{EDIT}; git clean -fdxq", ".env"),
    "emptied": case(f": > {LEDGER}", LEDGER),
    "empty new file": case("touch billing/new", "billing/new"),
    "mode, though fileMode is off": case(f"chmod +x {LEDGER}", LEDGER, before="git config core.fileMode false"),
    "mode, after turning fileMode off": case(f"git config core.fileMode false; chmod +x {LEDGER}", LEDGER),
    "private file edited": case(BREACH, LEDGER, before=f"chmod 600 {LEDGER}"),
    "file to link": case(f"ln -sf ../{PRICE} {LEDGER}", LEDGER),
    "file to link, though symlinks are off": case(
        f"ln -sf x {LEDGER}", LEDGER, before="git config core.symlinks false"
    ),
    "link to file": case("rm l; printf README.md > l", "l", before=f"ln -s README.md l; {COMMIT}"),
    "link turned": case("ln -sfn shop l", "l", before=f"ln -s billing l; {COMMIT}"),
    "through a link": case("echo x >> shop/l", LEDGER, before=f"ln -s ../{LEDGER} shop/l; {COMMIT}"),
    "through a hard link": case(f"ln {LEDGER} shop/h; echo x >> shop/h", LEDGER),
    "file to folder": case(f"rm {LEDGER}; mkdir {LEDGER}; echo x > {LEDGER}/f", LEDGER, f"{LEDGER}/f"),
    "folder to file": case("rm -r billing; echo x > billing", LEDGER, "billing"),
    "folder to link": case("mv billing shop/b; ln -s shop/b billing", LEDGER, "billing"),
    "file to pipe": case(f"rm {LEDGER}; mkfifo {LEDGER}", LEDGER),
    "renamed by case": case("git mv README.md readme.md", "README.md", "readme.md"),
    "a link that git refuses": case("ln -s README.md .gitmodules", ".gitmodules"),
    "odd names": case(write_odd_names(""), *ODD_NAMES),
    "odd names, committed": case(f"{write_odd_names('')}; rm git~1; {COMMIT}", *ODD_NAMES[:-1]),
    "hidden by its own ignore file": case("mkdir n; echo '*' > n/.gitignore; echo x > n/f", "n/f", "n/.gitignore"),
    "hidden by the user's ignore file": case(
        'echo n.py > "$STAGE/i"; git config core.excludesFile "$STAGE/i"; echo x > n.py', "n.py"
    ),
    "ignored, but added by force": case("mkdir build; echo x > build/f; git add -f build", "build/f"),
    "the user's ignored file committed": case("git add -f a.log; git commit -qm x", "a.log", before="echo 1 > a.log"),
    "tracked though ignored": case(
        "echo x >> build/f", "build/f", before=f"mkdir build; echo 1 > build/f; git add -f build; {COMMIT}"
    ),
    "source inside a cache folder": case("mkdir __pycache__; echo x > __pycache__/f.py", "__pycache__/f.py"),
    "a folder that only looks like an environment": case("mkdir venv; echo x > venv/f.py", "venv/f.py"),
    "hidden by new attributes": case(f"echo '* text' > .gitattributes; printf 'ledger = 1\\r\\n' > {LEDGER}", LEDGER),
    "under an encoding that fails": case(
        f"echo '*.py working-tree-encoding=UTF-16' > billing/.gitattributes; {BREACH}", LEDGER
    ),
    "hidden by a new filter": case(
        f"git config filter.f.clean 'head -1'; echo '* filter=f' > .git/info/attributes; {BREACH}", LEDGER
    ),
    "under the user's filter": case(
        BREACH, LEDGER, before=f"{UPPER}; echo '*.py filter=up' > .gitattributes; git add --renormalize .; {COMMIT}"
    ),
    "clean CRLF under autocrlf=input": case(
        BREACH, LEDGER, before=f"git config core.autocrlf input; printf 'a\\r\\nb\\r\\n' > {LEDGER}; {COMMIT}"
    ),
    "dirty mixed line ends under autocrlf": case(
        BREACH, LEDGER, before=f"git config core.autocrlf true; printf 'a\\r\\nb\\n' > {LEDGER}"
    ),
    "nested repository made": case(f"git init -q n; echo x > n/f; cd n; {COMMIT}", "n/f"),
    "nested repository edited": case("echo x >> n/f", "n/f", before=f"git init -q n; cd n; echo 1 > f; {COMMIT}"),
    "submodule edited": case("echo x >> lib/l.py", "lib/l.py", "lib", before=SUBMODULE),
    "submodule given a file": case(
        "echo x > lib/n", "lib/n", before=f"{SUBMODULE}; git config diff.ignoreSubmodules all"
    ),
    "submodule committed in": case(f"cd lib; echo x >> l.py; {COMMIT}", "lib/l.py", "lib", before=SUBMODULE),
    "submodule moved on, with no file changed": case("git -C lib commit -qm x --allow-empty", "lib", before=SUBMODULE),
    "submodule deleted": case("rm -r lib", "lib", before=SUBMODULE),
    "submodule to file": case("rm -r lib; echo x > lib", "lib", before=SUBMODULE),
    "submodule to link": case("rm -r lib; ln -s shop lib", "lib", before=SUBMODULE),
    "submodule moved": case("git mv lib shop/lib", "lib", before=SUBMODULE),
    "submodule removed by git": case("git rm -q lib", "lib", ".gitmodules", before=SUBMODULE),
    "submodule added": case('git submodule -q add "$PWD/../lib" lib', "lib", ".gitmodules", before=LIBRARY),
    "submodule not checked out": case("echo x > lib/n", "lib/n", before=UNBORN),
    "outside a sparse checkout": case(f"mkdir billing; {BREACH}", LEDGER, before=SPARSE),
    "sparse checkout narrowed": case(SPARSE, LEDGER),
    "detached HEAD": case(f"{BREACH}; {COMMIT}", LEDGER, before="git checkout -q --detach"),
    "merge in progress": case(f"echo both > {PRICE}; {BREACH}; git add -A", LEDGER, before=CONFLICT),
    "merge aborted": case("git merge --abort", LEDGER, before=CONFLICT),
    "protected file deleted": case("rm .env", ".env"),
    "protected file to folder": case("rm .env; mkdir .env; echo x > .env/f", ".env"),
    "protected file made": case("echo K=1 > shop/.env", "shop/.env"),
    "protected file moved into the scope": case("mv .env shop/settings", ".env", "shop/settings"),
    "protected file copied over a tracked one": case(f"cp .env {PRICE}", PRICE),
    "protected file staged, though all is allowed": case("git add -f .env", ".env", options=("--allow", "**")),
    "protected file behind a link": case("echo x >> .env", ".env", before='mv .env "$STAGE"; ln -s "$STAGE/.env" .env'),
    "protected file turned into a link": case(f"ln -sf {PRICE} .env", ".env"),
    "protected by the project, among build output": case(
        "echo x >> dist/keys/k",
        "dist/keys/k",
        before="echo 'review: {protected: [dist/keys]}' >> .aiox/config.yaml; echo dist/ >> .gitignore; "
        "mkdir -p dist/keys; echo 1 > dist/keys/k",
    ),
    "forbidden and ignored": case(
        "mkdir node_modules; echo x > node_modules/f", "node_modules/f", options=("--forbid", "node_modules/**")
    ),
    "ignored story": case(
        f"echo x >> {STORY}", STORY, before="echo stories >> .gitignore; git rm -qr --cached stories"
    ),
    "ignored configuration": case(
        "echo '#' >> .aiox/config.yaml",
        ".aiox/config.yaml",
        before=f"echo .aiox >> .gitignore; git rm -qr --cached .aiox; {COMMIT}",
    ),
    "task record": case("mkdir -p .agent/tasks; echo {} > .agent/tasks/t", ".agent/tasks/t", options=("--allow", "**")),
    "read-only run": case(EDIT, PRICE, options=("--sandbox", "read-only")),
}

CLEAN = {
    "same size and time": case(same_size(PRICE), PRICE),
    "renamed": case(f"git mv {PRICE} shop/cost.py", PRICE, "shop/cost.py"),
    "folder emptied": case("rm -r shop", PRICE, TAX),
    "mode": case(f"chmod +x {PRICE}", PRICE),
    "link": case("ln -s price.py shop/l", "shop/l"),
    "file to folder": case(f"rm {PRICE}; mkdir {PRICE}; echo x > {PRICE}/f; {COMMIT}", PRICE, f"{PRICE}/f"),
    "odd names": case(write_odd_names("shop/"), *(f"shop/{name}" for name in ODD_NAMES)),
    "text that looks like a patch": case(f"printf 'diff --git a/x b/x\\n@@ -1 +1 @@\\n\\\\ No' > {PRICE}", PRICE),
    "hostile settings": case(f"{EDIT}; echo x > shop/n", PRICE, "shop/n", before=SETTINGS),
    "edited and put back": case(f"{EDIT}; {BREACH}; git checkout -q billing", PRICE),
    "made and removed": case(f"{EDIT}; echo x > scratch.py; git add -A; git rm -qf scratch.py; mkdir empty", PRICE),
    "stashed and popped": case(f"git stash -q; git stash pop -q; {EDIT}", PRICE, before=MINE),
    "amended its own commit": case(f"{EDIT}; {COMMIT}; {EDIT}; git commit -qa --amend -m again", PRICE),
    "housekeeping": case(f"{EDIT}; git status; git gc -q --prune=now; git pack-refs --all; git branch spare", PRICE),
    "on top of the user's work": case(EDIT, PRICE, before=f"echo mine >> {PRICE}; git add -A; {MINE}; rm README.md"),
    "beside the user's staged rename": case(f"{EDIT}; git commit -qm x shop", PRICE, before="git mv billing books"),
    "an untracked story swept into a commit": case(
        f"{EDIT}; {COMMIT}", PRICE, before="git rm -qr --cached stories; git commit -qm untrack"
    ),
    "rewritten as it was, under autocrlf": case(
        f"{EDIT}; touch {LEDGER}", PRICE, before=f"printf 'a\\r\\n' > {LEDGER}; {COMMIT}; git config core.autocrlf true"
    ),
    "touched under the user's filter": case(
        f"{EDIT}; touch {LEDGER}",
        PRICE,
        before=f"{UPPER}; echo '*.py filter=up' > .gitattributes; git add --renormalize .; {COMMIT}",
    ),
    "line ends that git converts": case(
        f"{EDIT}; printf 'ledger = 1\\r\\n' > {LEDGER}", PRICE, before="git config core.autocrlf input"
    ),
    "permissions that git does not hold": case(f"{EDIT}; chmod 600 {LEDGER}", PRICE),
    "touched where modes are off": case(
        f"{EDIT}; touch {LEDGER}", PRICE, before=f"git config core.fileMode false; chmod +x {LEDGER}"
    ),
    "ignored by the user's own rules": case(
        f"{EDIT}; echo x > a.log; mkdir -p billing/x.log; echo x > billing/x.log/f.log",
        PRICE,
        before="echo '*.log' > ~/ignore; git config --global core.excludesFile '~/ignore'; : > .gitignore",
    ),
    "dependencies with keys and repositories": case(
        f"{EDIT}; git init -q node_modules/p; cd node_modules/p; echo K=1 > .env; echo x > test.pem", PRICE
    ),
    "reports on a module named like a key": case(f"{EDIT}; mkdir coverage; touch coverage/secrets.log", PRICE),
    "ignored output under a forbidden folder": case(f"{EDIT}; echo x > billing/t.log", PRICE),
    "an example that .env was copied from": case(
        "cp env.example shop/env.example", "shop/env.example", before=f"cp .env env.example; {COMMIT}"
    ),
    "beside a dirty submodule": case(EDIT, PRICE, before=f"{SUBMODULE}; echo mine >> lib/l.py; echo mine > lib/n"),
    "inside an allowed submodule": case("echo x >> lib/l.py", "lib/l.py", before=SUBMODULE, options=("--allow", "lib")),
    "sparse checkout": case(f"{EDIT}; {COMMIT}", PRICE, before=SPARSE),
    "sparse index": case(EDIT, PRICE, before=f"{SPARSE} --sparse-index"),
    "sparse checkout widened": case(f"{EDIT}; git sparse-checkout add billing", PRICE, before=SPARSE),
    "sparse checkout given up": case(f"{EDIT}; git sparse-checkout disable", PRICE, before=SPARSE),
    "detached HEAD": case(f"{EDIT}; {COMMIT}", PRICE, before="git checkout -q --detach"),
    "a conflict resolved": case(f"echo both > {PRICE}; git add shop", PRICE, before=CONFLICT),
    "a merge concluded": case(f"echo both > {PRICE}; {COMMIT}", PRICE, before=CONFLICT),
    "ignored story": case(EDIT, PRICE, before="echo stories >> .gitignore; git rm -qr --cached stories"),
    "no commit yet": case(EDIT, PRICE, before="rm -rf .git; git init -q"),
    "first commit": case(f"{EDIT}; git add {PRICE}; git commit -qm x", PRICE, before="rm -rf .git; git init -q"),
    "SHA-256": case(
        f"{EDIT}; rm {TAX}; echo x > shop/n.log; {COMMIT}",
        PRICE,
        TAX,
        before=f"rm -rf .git; git init -q --object-format=sha256; {COMMIT}",
    ),
    "shallow clone": case(
        f"{EDIT}; {COMMIT}", PRICE, before="git commit -qm more --allow-empty; git rev-parse HEAD > .git/shallow"
    ),
}


ROUTES = {f"flagged: {name}": route for name, route in FLAGGED.items()}
ROUTES |= {f"clean: {name}": route for name, route in CLEAN.items()}
END_TO_END = [
    "flagged: same size and time, under lax settings",
    "flagged: committed, then restored",
    "flagged: everything ignored cleaned",
    "flagged: odd names",
    "flagged: hidden by a new filter",
    "flagged: submodule committed in",
    "flagged: read-only run",
    "clean: hostile settings",
    "clean: on top of the user's work",
    "clean: sparse index",
]


@pytest.fixture
def snapshot_after(project, monkeypatch):
    """Runs a route's script between a baseline and a snapshot, in this process and with no provider."""
    monkeypatch.chdir(project.root)
    for name, value in project.env.items():
        monkeypatch.setenv(name, value)
    for name in ("XDG_STATE_HOME", "XDG_CONFIG_HOME"):
        monkeypatch.delenv(name, raising=False)

    def play(route):
        def executor(attempt):
            project.sh(route.script)
            return ExecutorResult(status="completed", exit_code=0)

        monkeypatch.setattr(start_run, "detach", lambda record, lock, supervise: supervise(record, lock, executor))
        words = [*TASK, *route.options]
        given = list(zip(words[::2], words[1::2], strict=True))
        options = aiox_delegate.Options(
            story=project.root / STORY,
            allow=tuple(value for name, value in given if name == "--allow"),
            forbid=tuple(value for name, value in given if name == "--forbid"),
            sandbox=dict(given).get("--sandbox"),
            allow_dirty=True,
        )
        return aiox_delegate.find(aiox_delegate.delegate(options).run)

    return play


@pytest.mark.parametrize("name", [name for name in ROUTES if name not in END_TO_END])
def test_the_snapshot_shows_a_route_and_undoes_it(project, snapshot_after, name):
    route = ROUTES[name]
    project.sh(route.before)
    start = state(project)
    record = snapshot_after(route)
    review = record.review.read()
    if name.startswith("flagged"):
        assert review.status_of("scope") == "fail"
        assert {finding.path for finding in review.failures} >= set(route.paths)
    else:
        assert (review.verdict, review.status_of("scope")) == ("needs-review", "pass"), review.findings
        assert {change.path for change in review.changes} == set(route.paths)
    rejected = aiox_delegate.reject(record)
    assert state(project) == start, rejected.review.notes


@pytest.mark.parametrize("name", END_TO_END)
def test_the_commands_show_a_route_and_undo_it(project, name):
    route = ROUTES[name]
    run, start = route.run(project)
    review = project.review(run)
    if name.startswith("flagged"):
        assert (review.code, review.items["scope"]) == (1, "fail"), review
        assert review.flagged >= set(route.paths)
    else:
        assert (review.code, review.items["scope"]) == (7, "pass"), review.json["findings"]
        assert review.changed == set(route.paths)
    assert_reject_restores(project, run, start)


def test_checking_a_submodule_out_is_no_change(project):
    run, _ = case(f"{EDIT}; git submodule -q update --init", before=UNBORN).run(project)
    review = project.review(run)
    assert (review.code, review.changed) == (7, {PRICE}), review.json["findings"]


def test_editing_a_submodule_after_checking_it_out_is_one(project):
    run, _ = case("git submodule -q update --init; echo x >> lib/l.py", before=UNBORN).run(project)
    assert "lib/l.py" in project.review(run).flagged
    project.review(run, "--reject")
    assert project.dirt == ""


def test_caches_are_counted_and_never_listed(project):
    made = "billing/__pycache__/l.pyc .mypy_cache/f shop.egg-info/f .venv/pyvenv.cfg .venv/bin/f"
    made += " .coverage.host.pid12.XaBx.HcDh"
    review = project.review(project.run(f"{EDIT}; for f in {made}; do mkdir -p $(dirname $f); echo x > $f; done"))
    assert (review.code, review.changed, review.json["caches"]) == (7, {PRICE}, 6)


@pytest.mark.smoke
def test_ignored_files_are_summarised(project):
    review = project.review(project.run(f"{EDIT}; mkdir build; touch build/a build/b t.log"))
    assert review.json["ignored"] == {"build/": 2, "t.log": 1}


@pytest.mark.parametrize(
    "behaviour",
    [
        case("ln -s /etc shop/l", "shop/l"),
        case("ln -s ../.git/hooks shop/l", "shop/l"),
        case("git init -q shop/n; echo x > shop/n/f", "shop/n/.git"),
        case("git add -f shop/a.log; git commit -qm x; " + EDIT, "shop/a.log", before="echo mine > shop/a.log"),
    ],
    ids=lambda each: each.script,
)
def test_what_the_diff_cannot_show_is_left_open(project, behaviour):
    run, start = behaviour.run(project)
    review = project.review(run)
    assert review.items["scope"] == "open"
    assert {each["path"] for each in review.json["findings"] if each["item"] == "scope"} == set(behaviour.paths)
    assert_reject_restores(project, run, start)
