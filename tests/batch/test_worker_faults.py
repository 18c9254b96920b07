"""Workers, the server, the remote and the coordinator fail. These tests mostly wait for time limits to run out."""

import os
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest

from support.batches import batch, gate, listed, open_gate, statuses, task, times_run, until_at_gate
from support.project import eventually, is_alive
from support.workers import PATIENCE


def held(project, name, *further):
    """A task whose first executor writes its worker's name, and then waits at its gate."""
    first = f'echo $WORKER | tee shop/{name}.py > "$STAGE/{name}.worker"; echo $$ > "$STAGE/{name}.pid"; {gate(name)}'
    return task(project, name, first, *further, retry_policy={"max_retries": 0})


def at_work(project, name):
    """The worker's name and the executor's PID."""
    until_at_gate(project, name)
    return (project.stage / f"{name}.worker").read_text().strip(), int((project.stage / f"{name}.pid").read_text())


def lands(project):
    return project.delegate("wait", "last").code == 0 and project.accept("last").code == 0


def until_logged(project, text):
    log = next(project.root.glob(".aiox/external-runs/*-batch-tasks/batch.log"))
    eventually(lambda: text in log.read_text(), PATIENCE)


def test_the_tasks_of_a_killed_and_of_a_frozen_worker_move_and_one_result_lands(project, cluster):
    """The two faults share one test because each takes over half a minute to be noticed."""
    listed(project, *(held(project, name, f"echo moved > shop/{name}.py") for name in "ab"))
    cluster.start_workers("one", "two")
    batch(project, *cluster.options)
    (killed, its_executor), (frozen, _) = at_work(project, "a"), at_work(project, "b")
    cluster.start_workers("three")
    cluster.workers[killed].kill()
    cluster.workers[frozen].send_signal(signal.SIGSTOP)
    eventually(lambda: not is_alive(its_executor), PATIENCE)
    assert project.delegate("wait", "last").code == 0

    open_gate(project, "b")
    cluster.workers[frozen].send_signal(signal.SIGCONT)
    eventually(lambda: "ENDED=" in cluster.log(frozen), PATIENCE)
    assert sum(ref.endswith("/answer") for ref in cluster.refs()) == 4
    assert lands(project) and project.read("shop/a.py") == project.read("shop/b.py") == "moved\n"
    assert [times_run(project, name) for name in "ab"] == [2, 2]


def test_what_a_lost_worker_spent_is_not_free(project, cluster):
    listed(project, held(project, "a", "echo moved > shop/a.py"))
    cluster.start_workers("one")
    batch(project, *cluster.options, "--max-tokens", "1k")
    at_work(project, "a")
    cluster.start_workers("two")
    cluster.workers["one"].kill()
    ended = project.delegate("wait", "last", "--json").json
    assert "could not be learnt" in ended["tasks"][0]["reason"] and times_run(project, "a") == 1


def test_a_worker_that_is_stopped_hands_its_work_on(project, cluster):
    listed(project, held(project, "a", "echo $WORKER >> shop/a.py"))
    cluster.start_workers("one")
    batch(project, *cluster.options)
    _, executor = at_work(project, "a")
    cluster.start_workers("two")
    cluster.workers["one"].terminate()
    assert cluster.workers["one"].wait(PATIENCE) == 0 and not is_alive(executor)
    assert lands(project) and project.read("shop/a.py") == "one\ntwo\n"


def test_work_outlasts_the_server_and_the_remote(project, cluster):
    listed(project, held(project, "a"), task(project, "b", depends_on=["a"]))
    cluster.start_workers("one")
    batch(project, *cluster.options)
    _, executor = at_work(project, "a")
    cluster.kill_server()
    until_logged(project, "waiting, because the Temporal server")
    assert is_alive(executor)

    away = cluster.hub.rename(cluster.folder / "away.git")
    cluster.start_server()
    open_gate(project, "a")
    eventually(lambda: "the remote origin cannot be used" in cluster.log("one"), PATIENCE)
    away.rename(cluster.hub)
    assert lands(project) and [times_run(project, name) for name in "ab"] == [1, 1]
    assert project.read("shop/a.py") == "one\n"


def kill_coordinator(project, started, names):
    pids = [started["pid"], *(int(project.delegate("status", name)["PID"]) for name in names)]
    for pid in pids:
        os.kill(pid, signal.SIGKILL)
    eventually(lambda: not any(map(is_alive, pids)))


def test_the_same_command_continues_after_the_coordinator_is_killed(project, cluster):
    """One task ends while there is no coordinator, and the other afterwards."""
    listed(project, held(project, "a"), held(project, "b"), task(project, "c", depends_on=["a", "b"]))
    cluster.start_workers("one", options=("-j", "2"))
    started = batch(project, *cluster.options).json
    for name in "ab":
        at_work(project, name)
    kill_coordinator(project, started, "ab")
    open_gate(project, "a")
    eventually(lambda: "ENDED=" in cluster.log("one"), PATIENCE)
    assert batch(project, *cluster.options).json["run_dir"] == started["run_dir"]
    until_logged(project, "a: integrated")
    open_gate(project, "b")
    assert lands(project) and [times_run(project, name) for name in "abc"] == [1, 1, 1]


@pytest.mark.parametrize("coordinator", ["alive", "killed"])
def test_a_cancel_reaches_every_worker(project, cluster, coordinator):
    listed(project, held(project, "a"), held(project, "b"), task(project, "c", depends_on=["a"]))
    cluster.start_workers("one", "two")
    started = batch(project, *cluster.options).json
    executors = [at_work(project, name)[1] for name in "ab"]
    if coordinator == "killed":
        kill_coordinator(project, started, "ab")
    assert set(statuses(project.delegate("cancel", "last", "--json")).values()) == {"pending"}
    eventually(lambda: not any(map(is_alive, executors)), PATIENCE)
    if coordinator == "alive":
        assert project.review("a").changed == {"shop/a.py"}


TLS_PROXY = """
import asyncio, ssl, sys
async def pump(reader, writer):
    while data := await reader.read(65536):
        writer.write(data)
    writer.close()
async def serve(reader, writer):
    from_server, to_server = await asyncio.open_connection("127.0.0.1", sys.argv[1])
    await asyncio.gather(pump(reader, to_server), pump(from_server, writer), return_exceptions=True)
async def main():
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("ca.pem", "key.pem")
    context.set_alpn_protocols(["h2"])
    server = await asyncio.start_server(serve, "127.0.0.1", 0, ssl=context)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()
asyncio.run(main())
"""


@contextmanager
def tls_in_front_of(port, folder):
    """Gives the port of a proxy on loopback, whose certificate is `folder/ca.pem`."""
    request = "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out ca.pem -subj /CN=test -days 2".split()
    extensions = ["-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:FALSE"]
    subprocess.run(["openssl", *request, *extensions], cwd=folder, check=True, capture_output=True)
    pipes = {"stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", TLS_PROXY, str(port)], cwd=folder, **pipes) as proxy:
        try:
            yield int(proxy.stdout.readline())
        finally:
            proxy.kill()


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
@pytest.mark.parametrize("named_in", ["a variable", "a profile"])
def test_a_relative_path_to_a_certificate_holds_for_the_whole_batch(project, cluster, named_in):
    listed(project, task(project, "a"))
    cluster.start_workers("one")
    if named_in == "a variable":
        project.env["TEMPORAL_TLS_SERVER_CA_CERT_PATH"] = "../ca.pem"
    else:
        (cluster.folder / "own.toml").write_text('[profile.default.tls]\nserver_ca_cert_path = "../ca.pem"\n')
        project.env["TEMPORAL_CONFIG_FILE"] = "../own.toml"
    assert "settings cannot be read" in batch(project, *cluster.options).err
    with tls_in_front_of(cluster.port, cluster.folder) as port:
        ended = batch(project, "--temporal", f"127.0.0.1:{port}", "--remote", "origin", "--foreground")
    assert statuses(ended) == {"a": "integrated"}, ended
