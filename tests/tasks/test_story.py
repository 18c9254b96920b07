import pytest

from aiox_delegate.model.errors import InputError
from aiox_delegate.model.task import Accepted, Resumed, TouchedFile
from aiox_delegate.tasks.formats import read, write_back

TITLE = "# Story 1.10: Export\n"
CRITERIA = "\n## Acceptance Criteria\n\n1. It saves\n"
STATUSES = [
    TITLE + "**Status:** {}\n",
    TITLE + "**Sprint:** 4 | **Status**: 🟡 `{}` (since Monday) | **Points:** 2\n",
    TITLE + "Status: {}\n",
    TITLE + "> **Status: {}**\n",
    TITLE + "- **Status:** {} - see below\n",
    TITLE + "## Status: {}\n",
    TITLE + "## 📋 Status\n\n**{}**\n",
    TITLE + "## Status\n- [x] {}\n",
    TITLE + "## Status\n```\n{}\n```\n",
    TITLE + "**Status:** ~~Draft~~ {}\n",
    TITLE + "| Field | Value |\n|---|---|\n| **Status** | {} |\n| Epic | 1 |\n",
    TITLE + "| Epic | Status | Points |\n|---|---|---|\n| 1 | {} | 3 |\n",
    TITLE + "```yaml\nexecutor: @dev\nstatus: '{}' # ours\n```\n",
    "---\nstory:\n  status: {}\nqa:\n  status: Done\n---\n" + TITLE,
    "---\nstatus: {0}\n---\n" + TITLE + "## Status\n{0}\n",
]


def story(text):
    return read(text.encode(), "s.md")[0]


def accept(text, *files, run="r1", **more):
    files = tuple(TouchedFile(*file) for file in files)
    more = {"steps": story(text).steps} | more
    news = Accepted(
        at="2030-05-06T07:08:09Z", run=run, provider="codex", attempts=1, files=files, evidence=("ok",), **more
    )
    return write_back(text.encode(), "s.md", {None: news}).decode()


@pytest.mark.parametrize("head", STATUSES)
def test_status_is_read_and_written_in_place(head):
    text = head.format("Approved") + CRITERIA
    task = story(text)
    assert (task.format, task.id, task.title, task.status) == ("aiox-story", "1.10", "Export", "Approved")
    assert accept(text).startswith(head.format("Ready for Review") + CRITERIA)


@pytest.mark.parametrize(
    ("status", "state"),
    [
        ("Rascunho", "draft"),
        ("ready-for-dev", "ready"),
        ("InProgress", "ready"),
        ("Ready for Review", "finished"),
        ("✅ Concluída", "finished"),
        ("Draft → Ready", "ready"),
        ("BLOCKED by 1.2", "blocked"),
    ],
)
def test_states(status, state):
    assert story(f"{TITLE}**Status:** {status}\n{CRITERIA}").state == state


def test_the_safer_of_two_statuses_counts():
    task = story(f"---\nstatus: Ready\n---\n{TITLE}## Status\nDraft\n{CRITERIA}")
    assert task.state == "draft" and "Ready (line 2), Draft (line 6)" in task.warnings[0]


def test_other_statuses_are_left_alone():
    others = "\n## Tasks\n### One\n**Status:** Done\n\n## QA Results\n### Status\nDone\n- [ ] Retest\n"
    text = f"{TITLE}Status: Ready\n{CRITERIA}{others}"
    assert story(text).status == "Ready"
    assert all(part in accept(text) for part in ("### One\n**Status:** Done", "### Status\nDone\n- [ ] Retest\n"))


def test_no_break_spaces_read_as_spaces_and_stay():
    text = f"{TITLE}**Status:** In Review\n{CRITERIA}".replace(" ", "\xa0")
    assert (story(text).state, story(text).criteria[0].text) == ("finished", "It saves")
    assert accept(text).startswith(text.replace("In\xa0Review", "Ready for Review"))


def test_a_checklist_of_states():
    text = TITLE + "## Status\n- [x] Rascunho\n- [x] Pronta\n- [ ] Em revisão\n- [ ] Concluída\n" + CRITERIA
    assert story(text).status == "Pronta"
    assert "- [x] Em revisão\n- [ ] Concluída\n" in accept(text)
    assert story(accept(text.replace("- [ ] Em revisão\n", ""))).status == "Ready for Review"


@pytest.mark.parametrize("head", [TITLE, TITLE + "## Status\n", "---\nstatus: Ready\n---\n" + TITLE])
def test_the_configured_status_is_written_even_where_there_was_none(head):
    assert story(accept(head + CRITERIA, story_status="InReview")).status == "InReview"


@pytest.mark.parametrize(
    ("field", "role"),
    [
        ('executor: "@qa"', "QA"),
        ("responsável: Pax (Balancer)", "PO"),
        ("executor: '@github-devops'", "DevOps"),
        ("agent: Scrum Master", "SM"),
        ("executor: '@dev + @architect'", None),
        ("executor: Brad (Design System Architect)", None),
        ("owner: pm\nquality_gate: '@qa'", None),
    ],
)
def test_who_does_the_work(field, role):
    assert story(f"---\n{field}\n---\n{TITLE}{CRITERIA}").other_role == role


@pytest.mark.parametrize(
    "text",
    [
        "**Depends on:** 1.8 (the schema), 1.9\n**Blocks:** Story 2.1\n",
        "```yaml\ndepends_on: [1.8, '1.9']\nblocks: [2.1]\n```\n",
        "## Dependencies\n- Story 1.8 — schema\n- **Requires:** 1.9\n- React 18.2\n- 2 new keys\n"
        "### Downstream (this story blocks)\n- 2.1: Import\n### Related\n- Story 7.7\n",
        "## Notes\n- Depends on stories 1.8 and 1.9\n- Blocks: Task #2.1 (needs this)\n- Depends on the weather\n",
    ],
)
def test_dependencies(text):
    task = story(TITLE + text + CRITERIA)
    assert (task.depends_on, task.blocks) == (("1.8", "1.9"), ("2.1",))


def test_the_body_leaves_records_out():
    body = story(
        f"{TITLE}{CRITERIA}## Dev Notes\n**Modified files:**\n- plan\n## Change Log\nold\n## QA Results\nold\n"
    ).body
    assert "plan" in body and "old" not in body


def test_accept_adds_what_is_missing():
    text = (
        f"{TITLE}Status: Ready\n\n## Acceptance Criteria\n- [ ] a\n## Tasks\n1. [ ] b\n   - [ ] c\n## DoD\n- [ ] Merged"
    )
    assert accept(text, ("src/a.py", "added")) == (
        f"{TITLE}Status: Ready for Review\n\n## Acceptance Criteria\n- [x] a\n## Tasks\n1. [x] b\n   - [x] c\n"
        "## DoD\n- [ ] Merged\n\n## File List\n\n- `src/a.py` (added)\n\n"
        "## Delegation Evidence\n\n- Run `r1` accepted on 2030-05-06 (codex, 1 attempt)\n  - ok\n\n"
        "## Change Log\n\n| Date | Version | Description | Author |\n| --- | --- | --- | --- |\n"
        "| 2030-05-06 | 1.0 | Implemented by codex in run `r1`; status set to Ready for Review | @dev (aiox-delegate) |"
    )


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("* src/a.py\n", "* src/a.py\n* src/b.py (added)\n"),
        ("- [ ] `./src/a.py` — old\n", "- [x] `./src/a.py` — old\n- [x] `src/b.py` (added)\n"),
        (
            "| Ação | Arquivo | Nota |\n|---|---|---|\n| CRIAR | `src/a.py` | x |\n",
            "| Ação | Arquivo | Nota |\n|---|---|---|\n| CRIAR | `src/a.py` | x |\n| CRIAR | `src/b.py` |  |\n",
        ),
        (
            "**Created:**\n- `c.py`\n\n**Modified:**\n- `src/a.py`\n",
            "**Created:**\n- `c.py`\n- `src/b.py` (added)\n\n**Modified:**\n- `src/a.py`\n",
        ),
        ("### Modified\n- `src/a.py`\n", "### Modified\n- `src/a.py`\n\n### Added\n\n- `src/b.py`\n"),
    ],
)
def test_the_file_list_keeps_its_style(before, after):
    text = f"{TITLE}{CRITERIA}\n## File List\n{before}\n---\n*The team*\n"
    assert f"## File List\n{after}\n---\n" in accept(text, ("src/a.py", "modified"), ("src/b.py", "added"))


def test_a_later_run_adds_to_the_records():
    text = f"{TITLE}{CRITERIA}\n## Change Log\n| Versão | Autor | Data | Mudança |\n|--|--|--|--|\n| v1.9 | a |\n"
    done = accept(accept(text, ("a.py", "added")), ("a.py", "modified"), ("b.py", "added"), run="r2")
    assert "- `a.py` (added)\n- `b.py` (added)\n" in done and done.count("## Delegation Evidence") == 1
    assert "| v1.11 | @dev (aiox-delegate) | 2030-05-06 | Implemented by codex in run `r2`" in done


def test_other_news_leaves_a_story_alone():
    data = (TITLE + CRITERIA).encode()
    assert write_back(data, "s.md", {None: Resumed(at="2030-01-01T00:00:00Z")}) == data


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 40))


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b" \n", "is empty"),
        (b"# Story\n\xff", "line 2: not UTF-8"),
        ("a\nb".encode("utf-16-le"), "line 1: a NUL"),
        (b"x" * (5 * 1024 * 1024 + 1), "5 MB"),
        (f"---\n{BOMB}---\n{TITLE}".encode(), "expands"),
        (f"---\na: {'[' * 500}{']' * 500}\n---\n{TITLE}".encode(), "nests"),
    ],
    ids=["empty", "not UTF-8", "UTF-16", "large", "aliases", "deep"],
)
def test_what_cannot_be_read_is_refused(data, cause):
    with pytest.raises(InputError, match=cause):
        read(data, "s.md")


@pytest.mark.parametrize(
    ("head", "named"),
    [
        ("# Epic 3, Story 3.2: Export", ("3.2", "Export")),
        ("# Story SEC-A: Export", ("SEC-A", "Export")),
        ("# Story: 2FA export", (None, "2FA export")),
        ("---\nepic: 3\nstory: 2\n---\n# Export", ("3.2", "Export")),
        ("# Export\n**Story:** [3.2](a.md)", ("3.2", "Export")),
    ],
)
def test_an_id_is_told_from_the_title(head, named):
    task = story(head + CRITERIA)
    assert (task.id, task.title) == named


@pytest.mark.parametrize(
    ("line", "awaited"),
    [
        ("Tasks 1-2 can run in parallel", ()),
        ("Stories 1.2 and 1.4 may be done in parallel with this one", ()),
        ("Story 1.2 is independent of 1.4", ()),
        ("Story 1.1 must be done; Story 1.2 runs in parallel", ("1.1",)),
        ("Story 1.2 runs in parallel; Story 1.1 must be done", ("1.1",)),
        ("Story 1.2 can run in parallel, Story 1.1 must be done", ("1.1",)),
        ("Story 1.1 (Story 1.2 can run in parallel), Story 1.3", ("1.1", "1.3")),
        (", ".join(["AB-CD-1"] * 200), ("AB-CD-1",)),
        ("Story 1.1 (can run in parallel with 1.4)", ("1.1",)),
        ("Story 1.1 must be done, and then this can run in parallel with 1.4", ("1.1",)),
    ],
)
def test_work_that_runs_side_by_side_is_no_dependency(line, awaited):
    assert story(f"{TITLE}{CRITERIA}## Dependencies\n- {line}\n").depends_on == awaited


def test_labels_among_the_dependencies():
    task = story(f"{TITLE}{CRITERIA}## Dependencies\n**Depends on:** Story 1.1\n\n**Esta story desbloqueia:**\n- 1.3\n")
    assert (task.depends_on, task.blocks) == (("1.1",), ("1.3",))


def test_tasks_that_were_dropped_or_are_others_stay_open():
    left = "- [ ] **T2:** @qa — Retest\n  - [ ] On a phone\n- [ ] ~~Cache it~~\n- [ ] Print it (deferred)\n"
    assert f"- [x] Add the @qa command\n{left}" in accept(
        f"{TITLE}{CRITERIA}## Tasks\n- [ ] Add the @qa command\n{left}"
    )


@pytest.mark.parametrize(
    ("listed", "added"),
    [
        ("| Arquivo | Ação |\n|-|-|\n| `a/a.py` | MODIFICAR |\n", "| `a/b.py` | CRIAR |\n"),
        ("1. `a/a.py`\n", "2. `a/b.py` (added)\n"),
        ("### Modificados\n- `a/a.py`\n", "\n### Criados\n\n- `a/b.py`\n"),
    ],
)
def test_the_file_list_goes_on_in_its_own_words(listed, added):
    assert listed + added in accept(f"{TITLE}{CRITERIA}## File List\n{listed}", ("a/b.py", "added"))


@pytest.mark.parametrize(
    "ending",
    [
        "```md\nGiven a sample that is never closed",
        "## Status\n### Forbidden\n",
        "## Status\nDo not touch: anything else\n",
        "## Allowed\n### Acceptance Criteria\nIt loads",
        "# Do not touch\n### Status\n",
    ],
)
def test_accept_leaves_the_contract_of_an_odd_story(ending):
    before, after = story(TITLE + CRITERIA + ending), story(accept(TITLE + CRITERIA + ending))
    assert (after.criteria, after.forbidden_prose) == (before.criteria, before.forbidden_prose)
    assert after.status == "Ready for Review"


@pytest.mark.parametrize("status", ["Deferred", "Won't Do", "Won’t fix", "Paused", "On hold", "❌ Rejected", "Adiada"])
def test_work_that_was_put_aside_is_shelved(status):
    assert story(f"{TITLE}**Status:** {status}\n{CRITERIA}").state == "shelved"


@pytest.mark.parametrize(
    "head", [TITLE + "**Status：** {}\n", TITLE + "## Status：{}\n", "---\nstatus：{}\n---\n" + TITLE]
)
def test_a_full_width_colon_hides_no_status(head):
    text = head.format("Draft") + CRITERIA
    assert story(text).state == "draft"
    assert accept(text).startswith(head.format("Ready for Review"))


def test_verification_commands_are_run_or_warned_of():
    listed = "## Verification\n- `./smoke.sh --fast`\n\n**Commands:**\n- `just ci --filter a~b` -- expected: pass\n"
    task = story(TITLE + CRITERIA + listed)
    assert task.checks == ("just ci --filter a~b",)
    assert [warning.rpartition(": ")[2] for warning in task.warnings] == ["./smoke.sh --fast"]
