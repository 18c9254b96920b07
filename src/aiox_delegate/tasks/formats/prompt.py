"""Free-form prompts: any text that is in no other format."""

import re
from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from aiox_delegate.model.task import Task
from aiox_delegate.model.text import printable, without_mention
from aiox_delegate.tasks.markdown.blocks import unmarked
from aiox_delegate.tasks.markdown.contract import Style, criteria_lines, read_contract, unique
from aiox_delegate.tasks.markdown.document import LISTS, Document
from aiox_delegate.tasks.markdown.fields import read_dependencies, title_of
from aiox_delegate.tasks.markdown.path_lists import leading_paths, mentions
from aiox_delegate.tasks.markdown.vocabulary import role_of
from aiox_delegate.tasks.task_file import TaskFile

_STYLE = Style(scope_names_files=True, checks_may_be_a_topic=False)
_CITATION = (
    r"(?i)(?:^\W*+|[.;|] \W*+)(?:story(?:[ _-](?:path|file))?|task[ _-](?:path|file)|"
    r"(?:caminho|arquivo|ruta) d[ae] (?:la )?(?:story|hist[oó]ria))[*_ ]*+(?::(?:\*\*|__)?|$)"
)


def read(file: TaskFile) -> list[Task]:
    return [_as_task(file.doc)]


def read_data(file: TaskFile) -> Task:
    """Another tool's export, as plain text. JSON's strings lose their escapes, so that they can be quoted."""
    return Task(format="prompt", body="\n".join(_values(file.data, "")) if file.syntax == "json" else file.text)


def _values(data: Any, name: str) -> Iterator[str]:
    if isinstance(data, dict):
        for key, value in data.items():
            yield from _values(value, key)
    elif isinstance(data, list):
        for value in data:
            yield from _values(value, name)
    elif data not in (None, ""):
        yield printable(f"{name}: {data}".replace("\r\n", "\n"))


def read_prompt(text: str) -> Task:
    """The contract in a prompt's text. No content is an error."""
    return _as_task(Document(text.removeprefix("\ufeff")))


def _as_task(doc: Document) -> Task:
    lines = [_labelled(line) if kind == "text" else line for line, kind in zip(doc.lines, doc.kinds, strict=True)]
    is_plain = lines == doc.lines
    labelled = doc if is_plain else Document("\n".join(lines))
    task = read_contract(labelled, "prompt", _STYLE, written=doc)
    title = title_of(doc)
    depends_on, _, guesses = read_dependencies(doc, [])
    # The executor's prompt lists the criteria itself. Those that share a line with other words stay in the text too.
    listed = criteria_lines(doc) if is_plain else set()
    body = "\n".join(line for number, line in enumerate(doc.saved) if number not in listed).strip()
    warnings = (*task.warnings, *guesses)
    return replace(
        task, title=title.title if title else "", body=body, depends_on=unique(depends_on), warnings=warnings
    )


def _labelled(line: str) -> str:
    """The looser ways to name a section, as `Label:` lines. A prompt is never written back, so its lines may move."""
    if line.lstrip()[:1] == ">":
        line = line.lstrip()[1:].removeprefix(" ")
    if "<" in line:
        line = re.sub(r"<(/?)([\w -]{2,40}+)>", _tag, line)
    if ":" in line:
        return _one_label_a_line(line)
    name, dash, value = re.sub(" [—–] ", " - ", line, count=1).partition(" - ")
    looks_like_a_label = (dash or name.isupper()) and name.lstrip()[:1].isalpha() and len(name) < 40
    if looks_like_a_label and role_of(name) in (*LISTS, "scope"):
        return f"{name}: {value}"
    return line


def _tag(tag: re.Match[str]) -> str:
    """`<allowed_paths>` opens a section, and its closing tag ends it."""
    if role_of(tag[2]) not in (*LISTS, "scope", "success"):
        return tag[0]
    return "\n\n***\n" if tag[1] else f"\n{tag[2].replace('_', ' ')}: "


def _one_label_a_line(line: str) -> str:
    """A prompt typed on one line has its labels at the start of sentences."""

    def part(found: re.Match[str]) -> str:
        return "\n" if found[1] and role_of(found[1]) in (*LISTS, "scope") else found[0]

    is_prose = line.lstrip()[:1].isalpha()
    # Code and quotations are matched only to be passed over.
    return re.sub(r'`[^`]*+`|"[^"]*+"|[.;] (?=([^\W\d][\w -]{1,30}+): )', part, line) if is_prose else line


def cited_story(text: str) -> str | None:
    """The file in a line such as `Story path: docs/stories/1.2.story.md`."""
    if not re.search(r"(?i)story|hist[oó]ria|task", text):
        return None
    doc = Document(text)
    for number, line in enumerate(doc.lines):
        citation = re.search(_CITATION, line) if doc.kinds[number] in ("text", "heading") else None
        if not citation:
            continue
        value = line[citation.end() :].strip() or unmarked(doc.text(range(number + 1, len(doc.lines))[:2]))
        named = leading_paths(value)[0] or mentions(value[:2048])
        if named and named[0].lower().endswith((".md", ".markdown", ".json")):
            return without_mention(named[0])
    return None
