"""Ignored data that an executor deletes or overwrites is kept, and comes back."""

import os
import shutil
import sqlite3
from collections import Counter
from contextlib import closing
from types import SimpleNamespace

import pytest

import aiox_delegate
from aiox_delegate.system import files
from aiox_delegate.tree.file_stats import stat_of
from aiox_delegate.tree.ignored_data import ways_to_keep
from support.beside import all_objects, reject, restore
from support.project import EDIT, TASK

DATABASE, NOTES = "data/results.db", "notes.txt"
PAST_THE_LIMIT = (1 << 30) + 1


@pytest.fixture(autouse=True)
def data(project):
    ignored = ".env\ndata/\nnotes.txt\nbuild/\nnode_modules/\n"
    rebuilt = {"Makefile": "", "build/app": "code", "node_modules/p/index.js": "code"}
    project.commit({".gitignore": ignored, DATABASE: "hours of rows", NOTES: "mine", **rebuilt})


def notes(review):
    return "\n".join(review["notes"])


def sparse_file(project, name):
    with (project.root / name).open("wb") as file:
        file.truncate(PAST_THE_LIMIT)


def find_data(project):
    paths = [str(file.relative_to(project.root)) for file in project.root.glob("data/**/*") if file.is_file()]
    return {path: stat_of(project.root, path) for path in paths}


def can_clone(project):
    return files.clone(project.root / DATABASE, project.root.parent / "clone")


def test_a_reject_puts_data_back_and_keeps_the_executors_version(project):
    project.sh(f"chmod 640 {DATABASE}; ln -s results.db data/latest")
    project.run(f"{EDIT}; rm -r data build node_modules; echo theirs > {NOTES}")
    assert f"puts them back: data/latest, {DATABASE}, {NOTES}" in notes(reject(project))
    assert (project.read("data/latest"), project.read(NOTES)) == ("hours of rows", "mine")
    assert (project.root / DATABASE).stat().st_mode & 0o777 == 0o640
    assert "hours of rows" not in all_objects(project)
    restore(project, NOTES)
    assert project.read(NOTES) == "theirs\n"


def test_data_comes_back_whatever_its_folders_are_called(project):
    names = "vendor target build dist out coverage obj .cache venv".split()
    files = {f"data/{name}/labels.csv": name for name in names} | {"data/run.o": "a job's output"}
    project.write(files)
    project.run(f"{EDIT}; rm -r data")
    reject(project)
    assert {path: project.read(path) for path in files} == files


@pytest.mark.parametrize("afterwards", ["nothing", "accept", "another run"])
def test_restore_puts_data_back_without_a_reject(project, afterwards):
    run = project.run(f"{EDIT}; echo theirs > {DATABASE}")
    if afterwards == "accept":
        assert project.accept(run).code == 0
        assert DATABASE in project.delegate("gc", "--older-than", "0").out
    elif afterwards == "another run":
        project.run(EDIT, "--allow-dirty")
    restore(project, DATABASE, run=run)
    assert project.read(DATABASE) == "hours of rows"


def test_a_reject_goes_back_past_every_attempt(project):
    project.script(f"{EDIT}; rm {DATABASE}; echo one >> {NOTES}", f"echo two > {DATABASE}; echo two >> {NOTES}")
    project.delegate("codex", *TASK, "--foreground")
    project.write({NOTES: "mine again"})
    assert project.delegate("iterate", "last", "-p", "More", "--foreground").code == 0
    reject(project)
    assert (project.read(DATABASE), project.read(NOTES)) == ("hours of rows", "mine again")


@pytest.mark.parametrize("use", ["edited", "open"])
def test_data_that_is_in_use_stays(project, use):
    project.run(f"{EDIT}; echo theirs > {DATABASE}")
    with (project.root / (DATABASE if use == "open" else "README.md")).open():
        if use == "edited":
            project.write({DATABASE: "later rows"})
        before = project.read(DATABASE)
        assert "in use since the run" in notes(reject(project))
    assert project.read(DATABASE) == before
    restore(project, DATABASE)
    assert project.read(DATABASE) == "hours of rows"


def test_the_executors_journal_is_not_replayed_into_the_database(project):
    with closing(sqlite3.connect(project.root / "data/real.db")) as database:
        database.executescript("create table rows (n); insert into rows values (1)")
    project.run(f"{EDIT}; echo x >> data/real.db; echo x > data/real.db-wal")
    assert "data/real.db-wal" in reject(project)["kept"]
    assert sorted(os.listdir(project.root / "data")) == ["real.db", "results.db"]


def test_untouched_data_leaves_no_trace(project):
    sparse_file(project, "data/huge")
    if can_clone(project):
        pytest.skip("this disk needs no hard link")
    run = project.run(f"{EDIT}; test $(ls -l data/huge | awk '{{print $2}}') = 2", "--forbid", "data/**")
    review = project.review(run)
    assert review.items["scope"] == "pass" and not review.json["ignored"] and not review.json["notes"]
    assert (project.root / "data/huge").stat().st_nlink == 1 and not (project.record(run) / "held").exists()


def test_a_file_past_the_limit_outlasts_a_deletion_but_not_a_write_in_place(project):
    sparse_file(project, "data/deleted")
    sparse_file(project, "data/written")
    if can_clone(project):
        pytest.skip("this disk clones a file of any size")
    run = project.run(f"{EDIT}; rm data/deleted; echo x >> data/written")
    said = notes(project.review(run).json)
    assert "puts them back: data/deleted" in said and "too many to copy: data/written" in said
    assert [file.stat().st_size for file in (project.record(run) / "displaced").iterdir()] == [PAST_THE_LIMIT]


def test_small_files_are_kept_before_large_ones(project):
    project.write({f"data/many/{number}": "mine" for number in range(20)})
    project.sh(f"truncate -s {PAST_THE_LIMIT - 30} data/model.bin")
    ways = ways_to_keep(project.root, find_data(project), project.root.parent)
    assert [path for path, way in ways.items() if way != "copy"] == ["data/model.bin"]


def test_a_crowd_of_small_files_does_not_keep_a_database_out(tmp_path):
    files = {f"data/{number % 2000}/{number}": (10, 0, 0, 0, 0) for number in range(100_001)}
    ways = ways_to_keep(tmp_path, files | {DATABASE: (50 << 20, 0, 0, 0, 0)}, tmp_path)
    assert ways[DATABASE] == "copy"
    assert Counter(ways.values()) == {"copy": 10_001, "link": 90_000, "none": 1}


@pytest.mark.parametrize("options", [(), ("--worktree",)])
def test_the_launch_names_what_is_too_large_to_keep(project, options):
    sparse_file(project, "data/huge")
    if can_clone(project):
        pytest.skip("this disk clones a file of any size")
    project.script(EDIT)
    said = project.delegate("codex", *TASK, "--foreground", *options).err
    assert ("too large to keep" in said and ": data/huge; with --worktree" in said) == (not options)


def test_a_disk_that_clones_keeps_a_file_of_any_size(project):
    sparse_file(project, "data/huge")
    if not can_clone(project):
        pytest.skip("needs TMPDIR on Btrfs, XFS or APFS")
    project.script(f"{EDIT}; echo x >> data/huge")
    assert "too large" not in project.delegate("codex", *TASK, "--foreground").err
    reject(project)
    assert (project.root / "data/huge").stat().st_size == PAST_THE_LIMIT


def test_a_deleted_log_comes_back_and_one_that_grew_is_left(project):
    project.write({"data/trial.log": "loss 0.3\n", "data/server.log": "started\n"})
    project.run(f"{EDIT}; rm data/trial.log; echo stopped >> data/server.log")
    reject(project)
    assert (project.read("data/trial.log"), project.read("data/server.log")) == ("loss 0.3\n", "started\nstopped\n")


@pytest.mark.parametrize(("attempt", "expected"), [("0", "mine"), ("1", "first\n")])
def test_a_rollback_brings_back_what_later_attempts_altered(project, attempt, expected):
    project.write({".env": "MODE=mine\n"})
    project.script(f"{EDIT}; echo first > {NOTES}", "rm -r data; echo MODE=theirs > .env", EDIT)
    project.delegate("codex", *TASK, "--foreground")
    project.delegate("iterate", "last", "-p", "More", "--foreground")
    assert project.delegate("iterate", "last", "--from", attempt, "-p", "Again", "--foreground").code == 0
    assert [project.read(path) for path in (DATABASE, NOTES, ".env")] == ["hours of rows", expected, "MODE=mine\n"]
    review = project.review("last")
    assert review.items["scope"] == "pass" and DATABASE not in notes(review.json)
    project.write({DATABASE: "later rows"})
    assert "in use" not in notes(reject(project))
    assert (project.read(DATABASE), project.read(NOTES)) == ("later rows", "mine")


def test_a_rollback_leaves_data_that_the_user_has_written_since(project):
    project.script(f"{EDIT}; rm {DATABASE}", EDIT)
    project.delegate("codex", *TASK, "--foreground")
    project.write({DATABASE: "later rows"})
    assert "in use since the run" in project.delegate("iterate", "last", "--from", "0", "--foreground").err
    assert project.read(DATABASE) == "later rows"


def test_a_rollback_brings_back_a_deleted_clone(project):
    project.sh("git init -q shop/clone; cd shop/clone; echo 1 > a; git add a; git commit -qm unpushed")
    project.script(f"{EDIT}; rm -rf shop/clone", EDIT)
    project.delegate("codex", *TASK, "--foreground", "--allow-dirty")
    assert project.delegate("iterate", "last", "--from", "0", "--foreground").code == 0
    assert project.sh("cd shop/clone; git log --format=%s; git status --porcelain") == "unpushed\n"
    assert project.review("last").changed == {"shop/price.py"}


@pytest.mark.parametrize("clone", ["data/clone", "shop/clone"])
def test_a_deleted_clone_comes_back_with_its_history(project, clone):
    project.sh(
        f"git init -q {clone}; cd {clone}; echo 1 > a; git add a; git commit -qm unpushed; git gc -q; echo 2 > a"
    )
    project.run(f"{EDIT}; rm -rf {clone}", "--allow-dirty")
    assert "could not be undone" not in notes(reject(project))
    assert project.sh(f"cd {clone}; git log --format=%s; git status --porcelain") == "unpushed\n M a\n"


@pytest.mark.parametrize("damage", ["rm -r data", f"echo theirs > {DATABASE}"])
def test_the_baseline_is_checked_with_the_data_that_it_had(project, damage):
    run = project.run(f"{EDIT}; {damage}", "--check", f"grep -q rows {DATABASE}")
    for arguments in ((), ("--rerun",)):
        assert "it passed at the baseline" in project.review(run, *arguments).says("checks")


def test_the_baseline_is_not_blamed_for_data_that_it_cannot_be_given(project):
    project.sh("truncate -s 60M data/bulk")
    run = project.run(f"{EDIT}; rm -r data", "--check", f"grep -q rows {DATABASE}")
    said = project.review(run, "--rerun").says("checks")
    assert "already failed" not in said and "the cause may be these ignored files" in said


@pytest.mark.parametrize("options", [(), ("--run-dir", "shop")])
def test_the_logs_of_earlier_runs_are_not_copied_as_data(project, options):
    project.run(EDIT, *options)
    seen = project.root.parent / "seen.txt"
    project.run(f"cat .git/aiox/runs/*/held/[0-9]* > '{seen}'; {EDIT}", "--allow-dirty", *options)
    assert seen.read_text() in ("hours of rowsmine", "minehours of rows")


def test_a_deleted_clone_still_fails_the_next_attempt(project):
    project.sh("git init -q shop/clone; cd shop/clone; echo 1 > a; git add a; git commit -qm unpushed")
    project.script(f"{EDIT}; rm -rf shop/clone", EDIT)
    project.delegate("codex", *TASK, "--foreground", "--allow-dirty")
    project.delegate("iterate", "last", "-p", "More", "--foreground")
    assert "a nested repository was removed" in project.review("last").says("scope")


@pytest.mark.parametrize("undo", [reject, lambda project: restore(project, "data")], ids=["reject", "restore"])
@pytest.mark.parametrize("damage", ["rm -r data", "rm -r data/own; echo x > data/own"])
def test_data_comes_back_with_its_age_and_its_folders_permissions(project, undo, damage):
    project.sh("mkdir -m 750 data/own; touch -t 202001011200 data/own/rows")
    before = (project.root / "data/own/rows").stat().st_mtime_ns
    project.run(f"{EDIT}; {damage}")
    undo(project)
    assert (project.root / "data/own/rows").stat().st_mtime_ns == before
    assert (project.root / "data/own").stat().st_mode & 0o777 == 0o750


def test_an_empty_folder_comes_back(project):
    project.sh("mkdir data/uploads")
    project.run(f"{EDIT}; rmdir data/uploads")
    reject(project)
    assert (project.root / "data/uploads").is_dir()


@pytest.mark.parametrize("rule", ["node_modules/*", "node_modules/**"])
def test_installed_packages_are_no_data_however_they_are_ignored(project, rule):
    project.commit({".gitignore": project.read(".gitignore").replace("node_modules/", rule)})
    run = project.run(f"{EDIT}; rm -r node_modules")
    assert "puts them back" not in notes(project.review(run).json)


def test_a_file_comes_back_to_a_disk_with_no_room_for_a_copy(project, monkeypatch):
    run = project.run(f"{EDIT}; rm {DATABASE}")
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=0))
    aiox_delegate.restore(aiox_delegate.find(run), [DATABASE])
    assert project.read(DATABASE) == "hours of rows" and (project.root / DATABASE).stat().st_nlink == 2


@pytest.mark.parametrize(
    "damage",
    [
        "mv data ../moved; ln -s ../moved data",
        "mv data build/moved; ln -s build/moved data",
        "rm -r data; mkdir -p ../other/old; echo theirs > ../other/results.db; ln -s ../other data",
    ],
)
def test_a_folder_that_a_link_replaced_comes_back(project, damage):
    project.write({"data/old/rows.csv": "older rows"})
    project.run(f"{EDIT}; {damage}")
    assert "in use" not in notes(reject(project))
    assert not (project.root / "data").is_symlink()
    assert (project.read(DATABASE), project.read("data/old/rows.csv")) == ("hours of rows", "older rows")


def test_a_write_that_keeps_the_size_and_the_time_is_undone(project):
    project.run(f"{EDIT}; printf 'HOURS OF ROWS' > ../fake; touch -r {DATABASE} ../fake; cp -p ../fake {DATABASE}")
    assert project.read(DATABASE) == "HOURS OF ROWS"
    reject(project)
    assert project.read(DATABASE) == "hours of rows"


def test_data_that_lies_among_build_output_comes_back(project):
    project.write({"build/runs/scores.csv": "a night of training", "build/node_modules/p/table.csv": "installed"})
    project.run(f"{EDIT}; rm -r build")
    reject(project)
    assert [str(file.relative_to(project.root)) for file in project.root.glob("build/**/*.*")] == [
        "build/runs/scores.csv"
    ]
    assert project.read("build/runs/scores.csv") == "a night of training"


def test_a_link_that_a_folder_replaced_is_reviewed_and_comes_back(project):
    project.sh("mkdir ../shelf; echo rows > ../shelf/rows.csv; ln -s ../../shelf data/shelf")
    project.run(f"{EDIT}; rm data/shelf; mkdir data/shelf; echo theirs > data/shelf/rows.csv", "--check", "true")
    assert project.review("last").items["checks"] == "pass"
    reject(project)
    assert project.read("../shelf/rows.csv") == "rows\n"
    assert (project.root / "data/shelf").is_symlink()


def test_a_path_through_a_link_to_the_repository_is_restored(project):
    link = project.root.parent / "shortcut"
    link.symlink_to(project.root)
    run = project.run(f"{EDIT}; echo theirs > {NOTES}")
    reject(project)
    aiox_delegate.restore(aiox_delegate.find(run), [link / NOTES])
    assert project.read(NOTES) == "theirs\n"
