import pytest

from aiox_delegate.model.job import Options
from aiox_delegate.run import plan_job, work_site

STORY = "# Story 1.3: Totals\n\nStatus: ready\n\n## Acceptance Criteria\n\n1. It rounds\n\n"


@pytest.fixture
def job_of(tmp_path):
    (tmp_path / "src/core").mkdir(parents=True)
    (tmp_path / "src/core/c.py").touch()

    def plan(text, **options):
        (tmp_path / "s.md").write_text(STORY + text)
        site = work_site.find_site(tmp_path, git_required=False)
        return plan_job.plan(Options(story=tmp_path / "s.md", **{"allow": ("src/**",)} | options), site).job

    return plan


@pytest.mark.parametrize(
    "text",
    [
        "## Forbidden\n- “src/core/**”",
        "## Forbidden\n- ‘src/x.py’, ‘src/core/c.py’",
        "## Forbidden\n- @src/core/",
        "## Forbidden\n- `@/core/c.py`",
        "## Forbidden\n- \u200bsrc/co\u00adre/\u2060",
        "## For\u200bbidden\n- src/core/",
        "Forbidden：src/core/",
        "Do not touch: Src/Core/",
        "## Forbidden\n- `SRC/core/*.py`",
        "## Tasks\n- [ ] Do not modify `src/core/c.py` or `src/core/`.",
        "## Tasks\n- [ ] 2.1 Round it. **Don’t touch** src/core/c.py",
        "## Dev Notes\nIMPORTANT: never edit the file `src/core/c.py`!",
        "## Dev Notes\n- **Do NOT modify `src/core/c.py`** — it is shared",
        "## Dev Notes\n- No changes to src/core/c.py",
        "## Dev Notes\nNão altere `src/core/c.py`.",
        "## Dev Notes\nKeep it small. Do not\nmodify `src/core/c.py`.",
        "**Never:** Do not round twice; do not change `src/core/c.py`.",
        "**Never:**\n- Modify `src/core/c.py`\n- Round twice",
        "**Never:** `src/core/`",
        "## Dev Notes\nDo not, under any circumstances, modify `src/core/c.py`.",
        "## Dev Notes\nYou must **not** ever edit `src/core/c.py`.",
        "## Dev Notes\nDo *not* touch `src/core/c.py`.",
        "## Dev Notes\nYou may not change `src/core/c.py`.",
        "## Dev Notes\nUnder no circumstances should you modify `src/core/c.py`.",
        "## Scope\nLeave alone:\n- `src/core/`",
        "## Do not ever touch\n- `src/core/`",
        "## Files you must not under any circumstances modify\n- `src/core/`",
        "## Hands off\n- `src/core/`",
        "## Dev Notes\n`src/core/c.py` must not be changed.",
        "## Dev Notes\nThe file src/core/c.py must remain unchanged.",
        "## Dev Notes\nLeave `src/core/c.py` alone.",
        "## Dev Notes\n- Keep `src/core/` as is",
        "## Dev Notes\n`src/core/c.py` is off-limits.",
        "## Dev Notes\nYou are not allowed to change `src/core/c.py`.",
        "## Dev Notes\nDo not modify [the core](../../src/core/c.py).",
        "## Out of scope\n- Changes to `src/core/c.py`",
    ],
)
def test_a_plain_prohibition_forbids_its_path_and_leaves_nothing_to_confirm(job_of, text):
    job = job_of(text)
    assert job.scope.objection("src/core/c.py") == "forbidden"
    assert (job.scope.objection("src/a.py"), job.task.forbidden_prose) == (None, ())


@pytest.mark.parametrize(
    "text",
    [
        "Do not change the exports of `src/core/c.py`.",
        "Do not modify `src/core/c.py` unless a test needs it.",
        "Do not modify `core/c.py`.",
        "Do not, at this stage, modify `src/core/c.py`.",
        "Do not modify `c.py`.",
        "Do not modify `src/core/c.py` (only add to it).",
        "The exports of `src/core/c.py` must not be changed.",
        "Keep the API of `src/core/c.py` unchanged.",
        "`src/core/c.py` is read-only.",
        "`src/core/c.py` stays unchanged.",
        "Do not delete `src/core/c.py`.",
        "Nothing under `src/core/` may change.",
        "Round it without touching src/core/c.py",
    ],
)
def test_any_other_prohibition_is_left_to_confirm(job_of, text):
    job = job_of(f"## Dev Notes\n{text}")
    assert (job.scope.objection("src/core/c.py"), len(job.task.forbidden_prose)) == (None, 1)


@pytest.mark.parametrize(
    "text",
    [
        "Today it does not update src/core/c.py.",
        "Do not forget to update `src/core/c.py`.",
        "Do not change the `total` field.",
        "In `src/core/c.py`, the total is read-only.",
        "Keep `src/core/c.py` short.",
        "Test the update (no changes) in src/core/c.py",
        "**Never:** import from `src/core/c.py`",
        "```\nDo not modify src/core/c.py\n```",
    ],
)
def test_what_forbids_no_change_raises_no_alarm(job_of, text):
    job = job_of(f"## Dev Notes\n{text}")
    assert (job.task.forbidden, job.task.forbidden_prose) == ((), ())


def test_options_are_read_as_they_were_meant(job_of):
    job = job_of("", allow=("“@src/**”",), forbid=("@src/core/\u200b",))
    assert [job.scope.objection(path) for path in ("src/a.py", "src/core/c.py")] == [None, "forbidden"]


def test_an_order_against_an_allowed_file_is_left_to_confirm(job_of):
    job = job_of("## Dev Notes\nDo not modify `src/core/c.py`.", allow=("src/core/c.py",))
    assert (job.task.forbidden, len(job.task.forbidden_prose)) == ((), 1)


@pytest.mark.parametrize(
    ("text", "is_order"),
    [("Do not touch c.py", True), ("Please never edit c.py.", True), ("Do not change the Node.js version", False)],
)
def test_an_order_may_name_a_file_without_its_folder(job_of, text, is_order):
    assert bool(job_of(f"## Dev Notes\n{text}").task.forbidden_prose) == is_order
