"""What kind of work a task is, in the types of Conventional Commits. The prompt and the commit message go by it."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from aiox_delegate.model.task import Task

LONGEST_TITLE = 1000
# Each conventional type, with the other words that tasks use for it.
_WORDS = {
    "feat": "feature component enhancement",
    "fix": "bug bugfix hotfix defect fixes fixed repair correct resolve corrigir correção corregir",
    "docs": "doc documentation document documentar documentação",
    "test": "tests testing testes",
    "refactor": "refactoring architecture restructure simplify extract refatorar refatoração",
    "perf": "performance optimise optimize speed",
    "build": "bump upgrade",
    "chore": "maintenance cleanup",
    "ci": "",
    "style": "",
    "revert": "",
}
_TYPES = {word: kind for kind, words in _WORDS.items() for word in (kind, *words.split())}
# At the start of a title these are as likely to name what is built: "Build the cart", "Document upload".
_AMBIGUOUS = frozenset("build style document doc test architecture extract speed upgrade performance bug".split())
_PREFIX = r"\[?(?P<word>\w+)(?P<scope>\([\w./-]{1,30}\))?(?:!?:|\]:?)\s+(?P<rest>.+)"
_DECLARED = (
    r"""(?im)^[\s>#*_|"-]{0,12}(?:task|story|issue|change)?[ _]?(?:type|tipo)"""
    r"""[*_" \t]{0,5}[:|\r\n]\W{0,20}(\w+)"""
)
_DOCS = r"(?i)(?:^|/)docs?/|\.(?:md|mdx|rst|adoc)$"
_TESTS = r"(?:^|/)(?:tests?|__tests__|spec)(?:/|$)|(?:^|/)test_[^/]*$|[._](?:test|spec)\.\w+$"
_CI = r"^\.github/workflows/|^\.gitlab-ci\.yml$"
_BROKEN = r"(?i)\b(?:crash(?:es)?|regression|no longer|wrongly|incorrectly|is broken)\b"
_ADDS_TESTS = (
    r"(?i)(?:add|write|backfill) (?:(?:a|more|missing|unit|integration|regression|e2e) )*"
    r"tests?(?: coverage)? (?:for|of|to|that)\b"
)
# The headings and labels of a bug report.
_BUG_REPORT = (
    r"(?im)^[ \t>#*_-]{0,12}(?:(?:(?:steps|how) )?to reproduce|repro(?:duction)?(?: steps)?|(?:describe )?(?:the )?bug"
    r"|actual(?: behaviou?r| results?)?|root cause|symptoms?)[*_ \t]{0,5}(?::|\r?$)"
)


class Work(Struct, frozen=True, kw_only=True):
    """What is known of a task."""

    run: str = ""
    title: str = ""
    task_id: str | None = None
    slug: str = ""
    prompt: str = ""
    task_file: str = ""  # The text of the story or task, which may declare a type.
    paths: Sequence[str] = ()  # Those that it changed, or else those that it may change.
    criteria: Sequence[str] = ()
    report: str = ""  # The executor's last message.


class Heading(Struct, frozen=True):
    """A title such as `fix(cart): keep the order`, in its parts."""

    kind: str | None
    scope: str
    text: str


def text_of(story: Path | None, task: Task) -> str:
    """In a JSON file of many tasks, a declared type could be another task's."""
    if story and story.suffix.lower() not in (".json", ".jsonl"):
        with suppress(OSError):
            return story.read_text(encoding="utf-8-sig", errors="replace")
    return task.body


def heading(line: str) -> Heading:
    text = " ".join("".join(each if each.isprintable() else " " for each in line).split())
    prefix = re.fullmatch(_PREFIX, text)
    if prefix and prefix["word"].lower() in _TYPES:
        return Heading(_TYPES[prefix["word"].lower()], (prefix["scope"] or "").lower(), prefix["rest"])
    return Heading(None, "", text)


def title_of(work: Work) -> Heading:
    """A task with no title has only its slug for one, and the prompt's first sentence says more."""
    if work.title not in ("", work.slug):
        return heading(work.title)
    lines = (line.strip(" \t#*->") for line in work.prompt.splitlines())
    opening = next((line for line in lines if line and not re.search(r":$|^Story path:", line)), "")
    return heading(re.split(r"(?<=\w\w[.!?])\s", opening[:LONGEST_TITLE])[0] or re.sub("[-_]+", " ", work.slug))


def kind_of(work: Work, proposed: str | None = None) -> str:
    """What the task declares comes before what its executor has `proposed`, and that before any guess."""
    title = title_of(work)
    declared = title.kind or _declared_type(work) or proposed
    named = _type_by_first_word(title.text) or _type_by_first_word(work.slug)
    return declared or named or _type_by_paths(work) or _type_by_words(work, title.text)


def only_adds_tests(work: Work) -> bool:
    return kind_of(work) == "test" or _type_by_paths(work) == "test"


def _declared_type(work: Work) -> str | None:
    for word in re.findall(_DECLARED, f"{work.task_file}\n{work.prompt}"):
        if word.lower() in _TYPES:
            return _TYPES[word.lower()]
    return None


def _type_by_first_word(text: str) -> str | None:
    first_word = re.split(r"[\W_]", text.lower())[0]
    if first_word in _AMBIGUOUS:
        return None
    return _TYPES.get(first_word)


def _type_by_paths(work: Work) -> str | None:
    for kind, pattern in (("ci", _CI), ("docs", _DOCS), ("test", _TESTS)):
        if work.paths and all(re.search(pattern, path) for path in work.paths):
            return kind
    return None


def _type_by_words(work: Work, title: str) -> str:
    if re.match(_ADDS_TESTS, title):
        return "test"
    is_about_a_fault = re.search(_BROKEN, title) or re.search(r"(?i)\bbug\b(?! (?:report|track))", title)
    return "fix" if is_about_a_fault or re.search(_BUG_REPORT, f"{work.task_file}\n{work.prompt}") else "feat"
