"""The MCP server, through the SDK's own client."""

import json
from contextlib import asynccontextmanager

import anyio
import psutil
import pytest
from mcp import Client, StdioServerParameters

from support import batches
from support.project import BREACH, EDIT, HANG, STORY, TASK, eventually

pytestmark = pytest.mark.anyio
CONTRACT = {"story": STORY, "allow": ["shop/**"]}


@pytest.fixture
def anyio_backend():
    return "asyncio"


@asynccontextmanager
async def serving(project, *options):
    command = str(project.bin / "aiox-delegate")
    server = StdioServerParameters(command=command, args=["mcp", *options], env=project.env, cwd=project.root)
    async with Client(server) as client:

        async def call(tool, **arguments):
            result = await client.call_tool(tool, arguments)
            [content] = result.content
            assert result.structured_content is None, "the result was sent twice"
            return {"error": content.text} if result.is_error else json.loads(content.text)

        call.client = client
        call.tools = {tool.name for tool in (await client.list_tools()).tools}
        yield call


async def test_the_whole_loop(project):
    project.script(f"echo pricing; {EDIT}; {BREACH}", "git checkout -q billing; seq 9000 > shop/rates.py")
    async with serving(project) as call:
        on_runs = "delegate status wait logs review diff iterate accept reject cancel restore pull_request_body"
        assert call.tools == {*on_runs.split(), "batch", "review_branch", "stats"}
        assert "--allow" in (await call("delegate", story=STORY))["error"]
        first = (await call("delegate", **CONTRACT))["run_dir"]
        ended = await call("wait", run=first)
        assert ended["verdict"] == "fail" and "billing/ledger.py" in ended["finding_1"]
        assert "pricing" in (await call("logs", run=first))["log"]
        assert "billing/ledger.py" in (await call("review", run=first))["finding_1"]
        assert "scope failed" in (await call("accept", run=first, attest=["all"]))["error"]
        second = (await call("iterate", run=first, feedback="Leave the ledger"))["run_dir"]
        assert (await call("wait", run=first))["run_dir"] == second
        pages = [await call("diff", run=second)]
        while "next_offset" in pages[-1]:
            pages.append(await call("diff", run=second, offset=pages[-1]["next_offset"]))
        assert len(pages) > 1 and "".join(page["diff"] for page in pages) == project.read(f"{second}/diff.patch")
        new = (await call("diff", run=second, since=1))["diff"]
        assert "-oops" in new and "+weight" not in new
        assert "rates.py" not in (await call("diff", run=second, path="shop/price.py"))["diff"]
        assert (await call("accept", run=second, attest=["all"], commit=True, message="fix: x"))["commit"]
        assert "| attested | AC1 |" in (await call("pull_request_body", run=second))["markdown"]
        assert (await call("stats"))["providers"][0]["accepted"] == 1
    assert "[x] AC1" in project.read(STORY) and not project.dirt
    assert project.sh("git log -1 --format=%s") == "fix: x\n"


async def test_a_run_outlives_the_server_and_a_wait_is_bounded(project):
    project.script(f"{EDIT}; {HANG}")
    async with serving(project) as call:
        await call("delegate", **CONTRACT)
        assert (await call("wait", timeout=0.5))["status"] == "running"
    async with serving(project) as call:
        assert (await call("status"))["status"] == "running"
        assert (await call("cancel", run="last"))["status"] == "cancelled"
        assert (await call("reject", run="last"))["saved"].startswith("refs/aiox/")
    assert not project.dirt


async def test_a_wait_lasts_as_long_as_the_client_allows(project):
    project.script(f"{EDIT}; {batches.gate('work')}")
    async with serving(project, "--client-timeout", "2") as call:
        project.delegate("codex", *TASK)
        with anyio.fail_after(40):
            assert (await call("wait"))["status"] == (await call("wait", timeout=600))["status"] == "running"
    async with serving(project, "--client-timeout", "1h") as call:
        batches.open_gate(project, "work")
        assert (await call("wait"))["to_settle"].startswith("AC1,AC2")
        project.write({"shop/price.py": "broken\n"})
        outdated = await call("wait")
    assert "verdict" not in outdated and outdated["next"].startswith("aiox-review")


async def test_a_batch(project):
    task = {"task_id": "a", "intent": "i", "instructions": "x", "acceptance_criteria": ["c"], "affects_files": ["shop"]}
    project.commit({"tasks.json": json.dumps([task])})
    async with serving(project) as call:
        assert (await call("batch", files=["tasks.json"], dry_run=True))["waves"] == [["a"]]
        run = (await call("batch", files=["tasks.json"]))["run_dir"]
        assert (await call("wait", run=run))["tasks"][0]["status"] == "integrated"
        assert "+weight" in (await call("diff", run=run))["diff"]
        await call("accept", run=run, attest=["all"])
    assert "weight" in project.read("shop/price.py")


async def test_a_batch_task_by_task_and_the_best_of_two(project):
    async def ended(run):
        while (status := await call("wait", run=run))["status"] == "running":
            pass
        return status

    batches.listed(
        project, batches.task(project, "a", "echo old > shop/a.py", "echo new > shop/a.py"), batches.task(project, "b")
    )
    async with serving(project) as call:
        run = (await call("batch", files=["tasks.json"]))["run_dir"]
        await ended(run)
        await ended((await call("iterate", run=run, only=["a"]))["run_dir"])
        await call("accept", run=run, attest=["all"], without=["b"])
        assert project.read("shop/a.py") == "new\n" and not (project.root / "shop/b.py").exists()
        best = await ended((await call("delegate", **CONTRACT, best_of=2))["run_dir"])
        assert [each["rank"] for each in best["candidates"]] == [1, 2]


async def test_a_misspelt_argument_is_refused_and_reading_tools_say_so(project):
    async with serving(project) as call:
        refused = await call("delegate", **CONTRACT, forbidd=["billing/**"])
        assert "did you mean forbid?" in refused["error"] and not project.calls
        assert "--max-tokens" in (await call("delegate", **CONTRACT, max_cost=5))["error"]
        tools = (await call.client.list_tools()).tools
        assert {tool.name for tool in tools if tool.annotations.read_only_hint} >= {"status", "wait", "logs", "diff"}
        schemas = sum(len(tool.model_dump_json(by_alias=True, exclude_none=True)) for tool in tools)
        assert schemas < 8000, "an agent pays for these with every request"
        assert not any(tool.annotations.read_only_hint for tool in tools if tool.name in ("accept", "delegate"))


async def test_a_wait_reports_progress_and_a_running_executor_is_redirected(project):
    project.script(f"{EDIT}; {HANG}", BREACH)
    async with serving(project) as call:
        first = (await call("delegate", **CONTRACT))["run_dir"]
        with anyio.fail_after(40), anyio.CancelScope() as waiting:

            async def on_progress(progress, total, message):
                assert "running" in message
                waiting.cancel()

            await call.client.call_tool("wait", {"timeout": 50}, progress_callback=on_progress)
        assert waiting.cancelled_caught
        eventually((project.stage / "pid").exists)
        second = (await call("iterate", now=True, allow=["billing/**"], max_tokens="2k"))["run_dir"]
        assert (await call("wait", run=[first]))["run_dir"] == second
        assert (await call("review"))["verdict"] == "needs-review"


async def test_a_cancelled_review_ends_its_check_and_keeps_no_result(project):
    def sleepers():
        return [each for each in psutil.process_iter(["cmdline"]) if each.info["cmdline"] == ["sleep", "61.25"]]

    project.configure("dev: {auto_review: false}\n")
    run = project.run(EDIT, "--check", "if grep -q weight shop/price.py; then sleep 61.25; fi")
    async with serving(project) as call:
        async with anyio.create_task_group() as reviewing:
            reviewing.start_soon(call, "review")
            await anyio.to_thread.run_sync(eventually, sleepers)
            reviewing.cancel_scope.cancel()
        await anyio.to_thread.run_sync(eventually, lambda: not sleepers())
        assert "verdict" not in await call("status", run=run)
        async with anyio.create_task_group() as reviewing:
            reviewing.start_soon(call, "review")
            await anyio.to_thread.run_sync(eventually, sleepers)  # The check runs again, since it has no result.
            reviewing.cancel_scope.cancel()
        await anyio.to_thread.run_sync(eventually, lambda: not sleepers())


@pytest.mark.parametrize("meanwhile", ["nothing", "another run", "an edit"])
async def test_a_review_that_outlasted_its_call_is_given_only_while_it_holds(project, meanwhile):
    project.open_stage()
    check = f"{batches.gate('check')}; ! grep broken shop/price.py"
    batches.open_gate(project, "check")
    first = project.run(EDIT, "--check", check)
    reviewed = project.record(first) / "review.json"
    reviewed_at = reviewed.stat().st_mtime_ns
    (project.stage / "check.open").unlink()
    async with serving(project, "--client-timeout", "1.2") as call:
        assert "still under way" in (await call("review", rerun=True))["error"]
        batches.open_gate(project, "check")
        eventually(lambda: reviewed.stat().st_mtime_ns > reviewed_at)
        await anyio.sleep(2)  # The server notes the tree's state just after it has stored the review.
        if meanwhile == "another run":
            project.run(BREACH, "--worktree")
        elif meanwhile == "an edit":
            project.write({"shop/price.py": "broken\n"})
        else:
            (project.stage / "check.open").unlink()  # A second run of the check would never end.
        with anyio.fail_after(60):
            while "error" in (answer := await call("review", rerun=True)):
                assert "still under way" in answer["error"]
    assert answer["verdict"] == ("needs-review" if meanwhile == "nothing" else "fail")


async def test_criteria_can_be_quoted(project):
    project.commit({"idea.md": "# Labels\n\nA paid order prints a label.\n"})
    project.script("true", EDIT, say='{"criteria": ["A paid order prints a label."]}')
    asked = {"allow": ["shop/**"], "plan_criteria": True}
    async with serving(project) as call:
        assert (await call("batch", files=["idea.md"], dry_run=True, **asked))["waves"] == [["idea"]]
        await call("delegate", story="idea.md", **asked)
        assert (await call("wait"))["verdict"] == "needs-review"
    assert "AC1: A paid order prints a label." in project.calls[1].prompt
