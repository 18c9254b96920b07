"""The default commit message. It follows Conventional Commits, as commitlint's standard rules read them."""

import re
import textwrap
from collections.abc import Sequence
from hashlib import sha256

from msgspec import Struct

from aiox_delegate.model.run import TRAILER

_LONGEST_HEADER = 72
_LONGEST_LINE = 100
_LONGEST_ID = 24
_LONGEST_TITLE = 1000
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
_TESTS = r"(?:^|/)(?:tests?|__tests__|spec)/|(?:^|/)test_[^/]*$|[._](?:test|spec)\.\w+$"
_CI = r"^\.github/workflows/|^\.gitlab-ci\.yml$"
_BROKEN = r"(?i)\b(?:crash(?:es)?|regression|no longer|wrongly|incorrectly|is broken)\b"


class Work(Struct, frozen=True, kw_only=True):
    """What is known of the task that a commit holds."""

    run: str
    title: str = ""
    task_id: str | None = None
    slug: str = ""
    prompt: str = ""
    task_file: str = ""  # The text of the story or task, which may declare a type.
    paths: Sequence[str] = ()


def default_message(work: Work) -> str:
    title, kind, scope = _title(work), None, ""
    prefix = re.fullmatch(_PREFIX, title)
    if prefix and prefix["word"].lower() in _TYPES:
        title, kind, scope = prefix["rest"], _TYPES[prefix["word"].lower()], (prefix["scope"] or "").lower()
    start = f"{kind or _type_of(work, title)}{scope}: "
    task_id = " ".join((work.task_id or "").split())
    end = f" [{task_id}]" if 0 < len(task_id) <= _LONGEST_ID else ""
    subject = _subject(title)
    fitted = _fitted(subject, _LONGEST_HEADER - len(start) - len(end))
    paragraphs = [start + fitted + end, trailer(work.run)]
    if fitted != subject:
        paragraphs.insert(1, textwrap.fill(title[:_LONGEST_TITLE], _LONGEST_HEADER))
    return "\n\n".join(paragraphs)


def trailer(run: str) -> str:
    """A run's name can be too long for one line. A digest then keeps the shortened name unique."""
    line = TRAILER + run
    if len(line) <= _LONGEST_LINE:
        return line
    return f"{line[: _LONGEST_LINE - 9]}~{sha256(run.encode()).hexdigest()[:8]}"


def _title(work: Work) -> str:
    """A task with no title has only its slug for one, and the prompt's first sentence says more."""
    title = work.title
    if title in ("", work.slug):
        lines = (line.strip(" \t#*->") for line in work.prompt.splitlines())
        opening = next((line for line in lines if line and not re.search(r":$|^Story path:", line)), "")
        title = re.split(r"(?<=\w\w[.!?])\s", opening[:_LONGEST_TITLE])[0] or re.sub("[-_]+", " ", work.slug)
    return " ".join("".join(each if each.isprintable() else " " for each in title).split())


def _type_of(work: Work, title: str) -> str:
    named = _declared_type(work) or _type_by_first_word(title) or _type_by_first_word(work.slug)
    return named or _type_by_paths(work) or _type_by_title(title)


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


def _type_by_title(title: str) -> str:
    is_about_a_fault = re.search(_BROKEN, title) or re.search(r"(?i)\bbug\b(?! (?:report|track))", title)
    return "fix" if is_about_a_fault else "feat"


def _subject(title: str) -> str:
    """A subject may not start with a capital or end in a full stop."""
    words = title.rstrip(". ").split(" ")
    is_title_case = all(word[0].isupper() for word in words if len(word) > 4)
    if is_title_case:
        words = [word.lower() if word.istitle() else word for word in words]
    if words[0][:1] != words[0][:1].lower():
        words[0] = words[0].lower()
    return " ".join(words) or "delegated change"


def _fitted(subject: str, room: int) -> str:
    if len(subject) <= room:
        return subject
    cut = subject[: room + 1].rpartition(" ")[0] or subject[:room]
    return re.sub(r"(?: (?:a|an|the|and|or|of|to|in|on|for|with|that|when|is))*[ ,;:.]*$", "", cut) or "change"
