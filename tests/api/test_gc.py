"""`gc` removes no only copy unless it is told to, by name."""

from pathlib import Path

from support.batches import batch, listed, task
from support.beside import STRIPPING_FILTER, reject, restore
from support.project import BREACH, EDIT


def gc(project, *options):
    collected = project.delegate("gc", "--json", "--older-than", "0", *options)
    assert collected.code == 0, collected
    project.sh("git reflog expire --expire=now --all; git gc -q --prune=now")
    return collected.json


def runs(project):
    return [run["name"] for run in project.delegate("list", "--json").json["runs"]]


def our_refs(project):
    return [ref.rpartition("/")[2] for ref in project.sh("git for-each-ref --format='%(refname)' refs/aiox").split()]


def test_a_run_whose_copies_are_all_in_commits_goes(project):
    project.run(EDIT)
    reject(project)
    assert gc(project)["spared"] == [] and runs(project) == [] and our_refs(project) == ["saved"]


def test_the_only_copy_of_a_key_stays_until_its_run_is_named(project):
    first = project.run(f"{EDIT}; echo KEY=new >> .env")
    assert project.delegate("gc", "--discard", first).code == 4
    project.script("true")
    project.delegate("iterate", first, "--foreground")
    reject(project)
    [spared] = gc(project)["spared"]
    assert ".env" in spared["reason"] and len(runs(project)) == 2
    assert project.delegate("gc", "--discard", "last").code == 2
    gc(project, "--discard", spared["name"])
    assert runs(project) == [] and our_refs(project) == []


def test_later_work_in_a_worktree_outlives_it(project):
    worktree = Path(project.start(EDIT, "--worktree", "--foreground")["WORKDIR"])
    project.sh(f"cd '{worktree}' && aiox-review last --reject")  # It is not taken from under the caller's feet.
    [name] = runs(project)
    (worktree / "later.py").write_text("by hand\n")
    (worktree / ".env").write_text("KEY=only-here\n")
    assert len(gc(project)["kept"]) == 2 and not worktree.exists()
    assert project.sh(f"git show refs/aiox/{name}/worktree:later.py") == "by hand\n"
    restore(project)
    gc(project)
    assert (worktree / ".env").read_text() == "KEY=only-here\n"


def test_an_accept_frees_the_worktree_and_keeps_what_did_not_land(project):
    project.commit({".gitignore": project.read(".gitignore") + "data/\n"})
    script = f"{EDIT}; mkdir data; echo rows > data/out.csv"
    worktree = Path(project.start(script, "--worktree", "--foreground")["WORKDIR"])
    (worktree / "notes.txt").write_text("by hand\n")
    accepted = project.accept("last").json
    assert not worktree.exists() and len(project.sh("git worktree list").splitlines()) == 1
    assert project.sh(f"git show refs/aiox/{accepted['run']}/worktree:notes.txt") == "by hand\n"
    assert any("data/out.csv" in note and "restore" in note for note in accepted["notes"])
    restore(project)
    assert (worktree / "data/out.csv").read_text() == "rows\n"


def test_a_rejected_worktree_says_where_its_work_went(project):
    worktree = Path(project.start(EDIT, "--worktree", "--foreground")["WORKDIR"])
    saved = reject(project)["saved"]
    [sign] = worktree.iterdir()
    assert saved in sign.read_text() and reject(project)["saved"] == saved
    assert gc(project)["spared"] == [] and not worktree.exists()


def test_a_decided_batch_leaves_no_worktree(project):
    listed(project, task(project, "a"), task(project, "b"))
    batch(project, "--foreground")
    assert project.accept("last").code == 0 and len(project.sh("git worktree list").splitlines()) == 1


def test_what_a_filter_kept_from_landing_outlives_the_worktree(project):
    project.sh(STRIPPING_FILTER)
    project.commit({".gitattributes": "*.nb filter=strip\n"})
    project.accept(project.run("printf 'cell\\nOUT: results\\n' > shop/n.nb", "--worktree"))
    assert "shop/n.nb" in gc(project)["spared"][0]["reason"]


def test_a_worktree_with_a_repository_of_its_own_stays(project):
    worktree = Path(project.start(EDIT, "--worktree", "--foreground")["WORKDIR"])
    project.sh(f"git clone -q . '{worktree}/clone'")
    reject(project)
    assert "clone/" in gc(project)["spared"][0]["reason"] and (worktree / "clone/README.md").exists()


def test_the_work_of_a_blocked_task_outlives_its_batch(project):
    listed(project, task(project, "a"), task(project, "b", f"echo half-done > shop/b.py; {BREACH}"))
    batch(project, "--foreground", "--attempts", "1")
    assert project.accept("last", "--waive", "execution", "--reason", "Part a is enough").code == 0
    gc(project)
    [ref] = project.sh("git for-each-ref --format='%(refname)' refs/aiox").split()
    assert runs(project) == [] and project.sh(f"git show {ref}:shop/b.py") == "half-done\n"
    gc(project, "--discard", ref.split("/")[2])
    assert our_refs(project) == []


def test_uncommitted_work_that_the_executor_overwrote_outlives_the_run(project):
    project.write({"shop/price.py": "mine\n"})
    name = Path(project.accept(project.run("echo theirs > shop/price.py", "--allow-dirty")).json["run_dir"]).name
    gc(project)
    assert project.sh(f"git show refs/aiox/{name}/baseline:shop/price.py") == "mine\n"


def test_copies_of_protected_files_go_even_after_the_repository_has_moved(project):
    project.accept(project.run(EDIT, "--check", "test -f .env", "--worktree"))
    project.review(project.run("echo x > shop/x.py", "--check", "test -f .env", "--force", "--allow-dirty"), "--reject")
    assert list(project.home.rglob(".env"))
    project.root = project.root.rename(project.root.with_name("moved"))
    gc(project)
    assert not list(project.home.rglob(".env"))


def test_a_worktree_with_more_ignored_data_than_is_listed_stays(project):
    project.commit({".gitignore": project.read(".gitignore") + "data/\n"})
    script = f"{EDIT}; mkdir data; for n in $(seq 300); do echo $n > data/$n.csv; done"
    worktree = Path(project.start(script, "--worktree", "--foreground")["WORKDIR"])
    assert "many ignored files" in project.accept("last").json["notes"][0]
    assert len(list(worktree.glob("data/*"))) == 300
