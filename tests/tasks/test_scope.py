import pytest

from aiox_delegate.tasks.formats import read
from aiox_delegate.tasks.formats.prompt import read_prompt


def scope(allowed="", forbidden=""):
    return read_prompt(f"## Allowed\n{allowed}\n\n## Forbidden\n{forbidden}\n")


NAMES = [
    "src/**", "**/*.py", "*.sql", "**", "pkg/__init__.py", "__init__.py", "Makefile", "LICENSE", ".env*", "docs",
    "./src/ok/", "app/[id]/page.tsx", "[id].js", "app/(shop)/[...slug]/page.tsx", "(shop)/page.tsx", "src/*.{py,pyi}",
    "{src,tests}/**", "docs/ação.md", "docs/release notes.md", "My Docs/plan.md", "src/other/none.py", "_config.yml",
    "src/routes/+page.svelte", "@types/a.d.ts", "docs/read-only.md", "src\\win\\a.cs", "**/*", "*",
]  # fmt: skip


@pytest.mark.parametrize("form", ["- {}", "- `{}`", "1. {} (the heart of it)", "- [ ] `{}` — why", "+ {} - a, b"])
def test_names_survive(form):
    for name in NAMES:
        task = scope(form.format(name), form.format(name))
        assert (task.allowed, task.forbidden, task.forbidden_prose) == ((name,), (name,), ())


@pytest.mark.parametrize(
    "text",
    [
        "- src/a.py, src/b.py",
        "- src/a.py and src/b.py",
        "- `src/a.py` (new), `src/b.py`: both small",
        "- **`src/a.py:84`**\n- [src/b.py](../src/b.py)",
        "- [a.py](src/a.py)\n- [`b.py`](../../src/b.py) (new)",
        "- NEW: src/a.py\n- Modify `src/b.py:7-9`",
        "- **Backend:**\n  - src/a.py\n- Tests: `src/b.py`",
        "- `src/a.py`\n  - call `lib/c.py`\n- src/b.py",
        "**New files:**\n- src/a.py\n\n**Modified files:**\n- src/b.py",
        "### 1. `src/a.py`\n- like `lib/c.py`\n- lib/d.py\n### `src/b.py`\n```\nimport c.d\n```",
        "| Action | File |\n|---|---|\n| New | `src/a.py` |\n| Edit | src/b.py |\n| Read-only | `lib/c.py` |",
        "```\nsrc/a.py   # new\nsrc/b.py (old)\n```",
        "```\nsrc/\n├── a.py  ← new\n└── b.py\n```",
        "- src/a.py\n- src/b.py - Read-only view of a list\n- lib/c.py (read-only)\n- `lib/d.py` (for reference)",
        "- src/a.py\n- src/b.py\n\nRead only:\n- lib/c.py",
        "src/a.py\nsrc/b.py",
    ],
)
def test_lists_of_files(text):
    task = scope(text)
    assert (task.allowed, task.allowed_prose) == (("src/a.py", "src/b.py"), ())


@pytest.mark.parametrize(
    "text",
    [
        "- Anything outside `src/x`",
        "- Cualquier archivo fuera de src/x/",
        "- Everything except: src/x/a.py",
        "- Everything except:\n  - src/x/a.py",
        "All but these:\n- src/x/a.py",
        "- `src/` other than `src/x`",
        "- Any configuration files",
        "- UI/UX changes",
        "- Everything",
        "- Database",
        "- `save()`",
    ],
)
def test_prose_is_never_a_pattern(text):
    task = scope(forbidden=text)
    assert (task.forbidden, len(task.forbidden_prose)) == ((), 1)


@pytest.mark.parametrize(
    "text",
    [
        "Do not touch anything outside:\n- src/x\n- src/y",
        "Do not touch anything outside: src/x, src/y",
        "Forbidden: anything outside src/x, src/y",
    ],
)
def test_a_label_can_reverse_its_list(text):
    task = read_prompt(text)
    assert task.forbidden == () and "src/y" in task.forbidden_prose[0]


@pytest.mark.parametrize(
    "text", ["- src/** (except src/core)", "- src/**\n- except src/core", "- src/**\n  - but not src/core"]
)
def test_an_exception_to_an_allowed_path_is_a_forbidding_line(text):
    task = scope(text)
    assert task.allowed == ("src/**",) and "src/core" in task.forbidden_prose[0]


@pytest.mark.parametrize("text", ["- None", "N/A", "_Nenhum_", "-", "- [paths to protect]", "- none (all is open)"])
def test_nothing(text):
    task = scope(text, text)
    assert task.allowed + task.forbidden + task.allowed_prose + task.forbidden_prose == ()


def test_a_story_only_offers_what_it_mentions():
    (task,) = read(
        b"# Story 1: A\n## Scope\n- `src/a.py`\n## Acceptance Criteria\n- `GET /a/b` works, see https://x.test/a.md\n"
        b"## File List\n### Files to modify\n- src/b.py (new)\n## Do not touch\n- src/c.py\n",
        "s.md",
    )
    assert (task.allowed, task.forbidden, task.mentioned) == ((), ("src/c.py",), ("src/b.py", "src/a.py"))


def test_planned_files_are_a_storys_scope():
    (task,) = read(
        "# Story 1: A\n## Critérios de Aceite\n- a\n## Dev Notes\n### Arquivos a Criar\n- a/b.py\n"
        "### O que já existe (NÃO alterar)\n- a/c.py\n### Files to read\n- a/d.py\n".encode(),
        "s.md",
    )
    assert (task.allowed, task.forbidden) == (("a/b.py",), ("a/c.py",))


@pytest.mark.parametrize(
    "text",
    [
        "- src/b.py must not change",
        "- `src/b.py` is off limits",
        "- src/b.py (leave as is)",
        "- src/b.py (não mexer)",
        "- src/b.py — DO NOT MODIFY this file",
        "- ❌ src/b.py",
        "- Avoid: src/b.py",
        "- !src/b.py",
        "- not src/b.py",
        "\n| File | Action |\n|-|-|\n| src/b.py | Nenhuma alteração |",
    ],
)
def test_a_file_to_leave_alone_is_not_allowed_and_limits_a_wider_entry(text):
    assert scope(f"- src/a.py\n{text}").allowed == ("src/a.py",)
    wider = scope(f"- src/**\n{text}")
    assert wider.allowed == ("src/**",) and "src/b.py" in wider.forbidden_prose[0]


@pytest.mark.parametrize("title", ["### No changes", "### Unchanged", "**Don't:**", "### Related"])
def test_a_group_to_leave_alone_is_not_allowed(title):
    assert scope(f"- src/a.py\n\n{title}\n- src/b.py\n### New\n- src/c.py").allowed == ("src/a.py", "src/c.py")


@pytest.mark.parametrize("note", ["(no changes to its API)", "— do not change exports", "(remove a forbidden import)"])
def test_a_note_on_how_to_change_a_file_leaves_it_allowed(note):
    task = scope(f"- src/a.py {note}")
    assert (task.allowed, task.forbidden_prose) == (("src/a.py",), ())


@pytest.mark.parametrize("line", ["`src/a.py` can be changed", "✅ src/a.py", "Exception: src/a.py", "OK: src/a.py"])
def test_a_permitted_file_is_not_forbidden(line):
    task = scope(forbidden=f"- {line}")
    assert (task.forbidden, task.forbidden_prose) == ((), (line,))


def test_a_forbidden_word_may_be_a_feature_too():
    assert scope(forbidden="- billing\n- `ledger`\n- docs").forbidden_prose == ("billing",)


@pytest.mark.parametrize(
    ("title", "allowed", "forbidden"),
    [
        ("Files you can't edit", 0, 1),
        ("Files to leave untouched", 0, 1),
        ("Files excluded from scope", 0, 1),
        ("Arquivos a manter sem alterar", 0, 1),
        ("NO changes to the core", 0, 1),
        ("No tocar", 0, 1),
        ("Arquivos a modificar no backend", 1, 0),
        ("Pode alterar", 1, 0),
        ("Do not forget to update", 0, 0),
        ("Files you don't need to change", 0, 0),
    ],
)
def test_a_title_is_never_read_as_its_opposite(title, allowed, forbidden):
    task = read_prompt(f"## {title}\n- src/a.py")
    assert (len(task.allowed), len(task.forbidden)) == (allowed, forbidden)
