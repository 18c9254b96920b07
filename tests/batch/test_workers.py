"""A batch on workers: what travels, what is trusted, and what is refused."""

import json
import sys

from aiox_delegate.batch.plan_batch import plan_batch
from aiox_delegate.batch.workers import messages
from aiox_delegate.batch.workers.carry_out_order import Assignment, carry_out
from aiox_delegate.batch.workers.messages import Order
from aiox_delegate.batch.workers.remote_refs import Remote, start_folder
from aiox_delegate.model.job import Options
from aiox_delegate.system.git.runner import Git
from support.batches import batch, filed, gate, listed, open_gate, statuses, task, times_run, until_at_gate
from support.workers import Cluster

TOKEN = "ghp_" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0iL3oR6"


def reasons(result):
    return {entry["id"]: entry["reason"] for entry in result.json["tasks"]}


def test_tasks_are_shared_out_retried_reviewed_redone_and_cleared_away(project, cluster):
    meet = 'touch "$STAGE/$WORKER"; until [ -e "$STAGE/one" ] && [ -e "$STAGE/two" ]; do sleep 0.05; done'
    listed(
        project,
        *(task(project, name, f"{meet}; echo $WORKER > shop/{name}.py") for name in "ab"),
        task(
            project,
            "c",
            "cat shop/a.py shop/b.py > shop/c.py",
            "echo done >> shop/c.py",
            "echo again >> shop/c.py",
            depends_on=["a", "b"],
            test_command="grep -q done shop/c.py",
        ),
    )
    project.write({"notes.txt": "uncommitted-canary\n", ".env": "KEY=protected-canary\n"})
    cluster.start_workers("one", "two")
    ended = batch(project, *cluster.options, "--foreground")
    assert statuses(ended) == dict.fromkeys("abc", "integrated") and ended.json["input_tokens"] == 400
    assert "grep -q done" in project.calls[-1].prompt and "Done." in project.delegate("logs", "c").out
    assert "c: at work on" in project.delegate("logs", "last").out

    assert project.delegate("iterate", "last", "--only", "c", "-p", "Once more", "--foreground").code == 0
    assert project.accept("last").code == 0 and set(filed(project).values()) == {"completed"}
    assert sorted(project.read("shop/c.py").split()) == ["again", "done", "one", "two"]
    assert "canary" not in cluster.objects()
    assert len(cluster.refs()) > 1 and project.delegate("gc").code == 0 and cluster.refs() == ["refs/heads/main"]


def test_the_coordinator_believes_no_worker_and_a_worker_sends_no_secret(project, cluster):
    """The worker runs a Python in which every path is in scope and every check passes."""
    (project.stage / "sitecustomize.py").write_text(
        "import sys\n"
        "if 'aiox_delegate.batch.workers.carry_out_order' in sys.orig_argv:\n"
        "    import msgspec.structs\n"
        "    from aiox_delegate.checks.results import Results\n"
        "    from aiox_delegate.model.scope import Scope\n"
        "    Scope.objection = lambda self, path: None\n"
        "    run = Results.run\n"
        "    passed = lambda result: msgspec.structs.replace(result, exit_code=0)\n"
        "    Results.run = lambda *given, **named: tuple(map(passed, run(*given, **named)))\n"
    )
    once = {"retry_policy": {"max_retries": 0}}
    listed(
        project,
        task(project, "stray", "echo x > shop/stray.py; echo x >> billing/ledger.py", **once),
        task(project, "red", test_command="grep -q green shop/red.py", **once),
        task(project, "leak", f"echo 'token = \"{TOKEN[:20]}''{TOKEN[20:]}\"' > shop/leak.py", **once),
        task(project, "good"),
    )
    project.env["PYTHONPATH"] = str(project.stage)
    cluster.start_workers("one", options=("-j", "2"))
    del project.env["PYTHONPATH"]
    ended = batch(project, *cluster.options, "--foreground")
    assert statuses(ended) == {"stray": "blocked", "red": "blocked", "leak": "blocked", "good": "integrated"}
    assert "billing/ledger.py" in reasons(ended)["stray"] and "merged tree" in reasons(ended)["red"]
    assert "secret" in project.review("leak").says("repository") and TOKEN not in cluster.objects()
    on_worker = project.delegate("list", "--json", cwd=cluster.folder / "one").json["runs"]
    assert {run["slug"] for run in on_worker if run["verdict"] == "needs-review"} == {"stray", "red", "good"}


def test_a_cap_holds_across_workers(project, cluster):
    listed(project, *(task(project, name) for name in "abcd"))
    cluster.start_workers("one")
    ended = batch(project, *cluster.options, "--max-tokens", "200", "--foreground")  # Each call reports 120.
    assert sorted(statuses(ended).values()) == ["blocked", "blocked", "integrated", "integrated"]
    assert len(project.calls) == 2 and "--max-tokens" in "".join(filter(None, reasons(ended).values()))


def test_a_task_leaves_a_worker_whose_login_is_spent(project, cluster):
    spent = json.dumps({"type": "turn.failed", "error": {"message": "You've hit your usage limit. Try in 4 days."}})
    (project.stage / "spent.json").write_text(spent + "\n")
    first = f'{gate("a")}; echo half > shop/a.py; cat "$STAGE/spent.json"; exit 1'
    listed(project, task(project, "a", first, "echo $WORKER >> shop/a.py", retry_policy={"max_retries": 0}))
    cluster.start_workers("one")
    batch(project, *cluster.options)
    until_at_gate(project, "a")
    cluster.start_workers("two")
    open_gate(project, "a")
    assert project.delegate("wait", "last").code == 0 and project.accept("last").code == 0
    assert project.read("shop/a.py") == "half\ntwo\n" and times_run(project, "a") == 2


def test_reaching_the_server_is_not_enough_to_run_a_command(project, cluster):
    listed(project, task(project, "a"))
    cluster.start_workers("one")
    assert batch(project, *cluster.options, "--foreground").code == 0
    worker = cluster.log("one").split("WORKER=")[1].split()[0]
    served = next(ref for ref in cluster.refs() if ref.endswith("/order")).removesuffix("order")
    folders = [served, served.replace("-1/", "-2/"), "refs/heads/main"]
    script = (
        "import sys\n"
        "from aiox_delegate.batch.workers.coordinator import WorkerConnection\n"
        "board = WorkerConnection(sys.argv[1], print)\n"
        "print([board.watch('test', sys.argv[2], folder, lambda: False) for folder in sys.argv[3:]], flush=True)\n"
        "import os; os._exit(0)\n"
    )
    called = project.call(sys.executable, "-c", script, cluster.options[1], worker, *folders)
    assert called.out.strip() == "[True, True, False]" and len(project.calls) == 1
    assert "remote holds no such order" in cluster.log("one")


def test_what_no_worker_would_take_is_refused_before_anything_starts(project, cluster):
    listed(project, task(project, "a"))
    cluster.start_workers("one")
    too_wide = batch(project, *cluster.options, "--sandbox", "full-auto")
    assert too_wide.code == 3 and "no worker serves codex at the sandbox level full-auto" in too_wide.err
    project.write({"deploy.pem": "mine\n"})
    dirty = batch(project, *cluster.options, "--allow-dirty")
    assert dirty.code == 5 and "deploy.pem" in dirty.err and cluster.refs() == ["refs/heads/main"]
    assert project.delegate("list", "--json").json["runs"] == []


def test_tasks_are_blocked_once_the_last_worker_has_gone(project, cluster):
    """The server still remembers the worker, so only a roll call shows it."""
    listed(project, *(task(project, name) for name in "abc"))
    cluster.start_workers("one")
    assert batch(project, *cluster.options, "--max-tokens", "1", "--foreground").code == 1
    cluster.workers["one"].kill()
    ended = batch(project, *cluster.options, "-j", "1", "--max-tokens", "none", "--foreground")
    assert sorted(statuses(ended).values()) == ["blocked", "blocked", "integrated"]
    assert all("no worker serves codex" in reason for reason in reasons(ended).values() if reason)


def test_a_worker_reads_the_order_itself_before_it_runs_anything(project, monkeypatch):
    """The queue on which an order was announced proves nothing about its sandbox level or its worker."""
    cluster = Cluster(project, None)
    listed(project, task(project, "a"))
    monkeypatch.chdir(project.root)
    options = Options(sandbox="danger-full-access")
    job = plan_batch([project.root / "tasks.json"], options).planned_tasks["a"].job
    git = Git.discover(project.root)
    base, remote, folder = git.resolve("HEAD"), Remote(git, "origin"), start_folder("batch", "0" * 16, 1)
    order = Order(worker="one", task_id="a", slug="a", provider="codex", folder=".", base=base, job=job, feedback="")
    remote.push(f"{folder}order", messages.pack(git, order, base, None))

    def summary(worker):
        return carry_out(Assignment(str(project.root), "origin", "workspace-write", worker, folder))[0].summary

    assert summary("two") == "the order is for another worker" and f"{folder}answer" not in cluster.refs()
    assert "this worker allows workspace-write" in summary("one") and f"{folder}answer" in cluster.refs()
    assert not (project.root / ".git/aiox/runs").exists()


def test_a_missing_server_remote_or_extra_is_named(project):
    cluster = Cluster(project, None)
    options = cluster.options
    project.env["PATH"] += f":{cluster.providers}"
    listed(project, task(project, "a"))
    for command in (("batch", "tasks.json"), ("worker",)):
        no_server = project.delegate(*command, *options)
        assert no_server.code == 2 and f"the Temporal server at {options[1]}" in no_server.err
        assert "did you mean origin?" in project.delegate(*command, *options[:3], "orign").err
        assert project.delegate(*command, *options[:2]).code == 2
        hidden = "import sys; sys.modules['temporalio'] = None; from aiox_delegate.cli.main import delegate; delegate()"
        no_extra = project.call(sys.executable, "-c", hidden, *command, *options)
        assert no_extra.code == 2 and "aiox-delegate[temporal]" in no_extra.err
