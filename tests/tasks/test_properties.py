"""What holds for any file, however it was put together."""

from hypothesis import given, settings
from hypothesis import strategies as st

from aiox_delegate.model.task import Accepted, Blocked, Resumed, TouchedFile
from aiox_delegate.tasks.formats import read, write_back
from aiox_delegate.tasks.formats.prompt import read_prompt
from aiox_delegate.tasks.quality import anti_patterns

SEEDED = settings(derandomize=True, max_examples=150, deadline=None)
SECTIONS = [
    "## Status\nReady\n",
    "## Tasks\n- [ ] One\n  - [ ] Two\n",
    "## Testing\n- `npm test`\n",
    "## Checks\n- `make lint`\n",
    "## Files to modify\n- `src/a.py`\n",
    "Do not touch:\n- src/core/\n",
    "## Out of scope\n- Imports\n\n---\n",
    "## File List\n",
    "## File List\n| File | Action |\n|---|---|\n| a.py | NEW |\n",
    "## Dev Agent Record\n### File List\n**Created:**\n-\n### Change Log\n- 2029-01-01: Begun\n",
    "## Change Log\n| Date | What |\n|---|---|\n",
    "## QA Results\n- [ ] Retest\n",
    "## Notes\n```md\n## Status: Done\n- [ ] sample\n```\n",
]
HEADS = ["# Story 1.2: Export\n", "# TASK: Export\n## Goal\nSave.\n## Scope\n### Allowed\n- src/**\n"]
CRITERIA = [
    "## Definition of Done\n- [ ] It saves\n  - [ ] twice\n",
    "## Definition of Done\n### AC1: Saves\n- [ ] CSV\n",
]
PIECES = [
    "\n", "\n", "\n", "\r", " ", "  ", "\t", "# ", "## ", "- ", "1. ", "[ ] ", "```", "~~~", "`", "|", "|---|", "**",
    ":", "---", "===", "<!--", "-->", "(", ")", "[", "]", ",", '"', "\\", "\x0c", "\u2028", "\xa0", "•", "Status",
    "Done", "Allowed", "Forbidden", "Checks", "Acceptance Criteria", "File List", "Change Log", "Depends on", "Inputs",
    "AC1", "Given ", "a/b.py", "except ",
]  # fmt: skip
noise = st.lists(st.sampled_from(PIECES), max_size=30).map("".join)
files = st.lists(
    st.builds(TouchedFile, noise.map("f{}".format), st.sampled_from(["added", "deleted"])), max_size=3
).map(tuple)
accepted = st.builds(
    Accepted,
    at=st.just("T9"),
    run=st.just("r"),
    provider=noise,
    attempts=st.just(2),
    files=files,
    evidence=st.tuples(noise),
)
blocked = st.builds(
    Blocked,
    at=st.just("T2"),
    started_at=st.just("T1"),
    attempts=st.just(1),
    reason=noise,
    files=files,
    resume_command=noise,
)


@st.composite
def documents(draw):
    sections = [draw(st.sampled_from(CRITERIA)), *draw(st.lists(st.sampled_from(SECTIONS), unique=True))]
    text = draw(st.sampled_from(["", "\n"])).join([draw(st.sampled_from(HEADS)), *draw(st.permutations(sections))])
    return text if draw(st.booleans()) else text.rstrip("\n")


def contract(data):
    (task,) = read(data, "t.md")
    return task.criteria, task.allowed, task.forbidden, task.forbidden_prose, task.non_goals, task.checks


@SEEDED
@given(documents(), blocked, accepted)
def test_news_never_changes_the_contract_and_is_told_once(text, block, accept):
    data = text.encode()
    for news in (block, Resumed(at="T3"), accept):
        data = write_back(data, "t.md", {None: news})
        assert contract(data) == contract(text.encode())
        assert write_back(data, "t.md", {None: news}) == data
    assert read(data, "t.md")[0].state == "finished"


@SEEDED
@given(documents(), accepted)
def test_accept_keeps_every_other_line_and_the_way_the_file_was_saved(text, news):
    after = write_back(text.encode(), "t.md", {None: news}).decode()
    remaining = iter(after.replace("[x]", "[ ]").split("\n"))
    assert all(line in remaining for line in text.split("\n") if line not in ("Ready", "## Status"))
    assert after.endswith("\n") == text.endswith("\n")
    assert all(box in after for box in ("- [ ] Retest", "- [ ] sample") if box in text)
    windows = write_back(text.replace("\n", "\r\n").encode("utf-8-sig"), "t.md", {None: news})
    assert windows == after.replace("\n", "\r\n").encode("utf-8-sig")


@SEEDED
@given(
    st.sampled_from(["x\n", "# Task\n**Task ID:** t\n", *(head + CRITERIA[0] for head in HEADS)]),
    noise,
    blocked,
    accepted,
)
def test_any_markdown_can_be_read_and_written(head, text, block, accept):
    assert read_prompt(text).format == "prompt"
    data = (head + text).encode()
    for news in (block, Resumed(at="T3"), accept):
        (task,) = read(data, "t.md")
        assert len({criterion.id for criterion in task.criteria}) == len(task.criteria)
        assert all(task.allowed + task.forbidden + task.checks + anti_patterns(task))
        data = write_back(data, "t.md", {None: news})
