"""AIOX and BMAD stories, and free-form prompts."""

import re

from msgspec.structs import replace

from aiox_delegate.model.task import Task
from aiox_delegate.model.text import without_mention
from aiox_delegate.tasks.markdown.blocks import unmarked
from aiox_delegate.tasks.markdown.contract import criteria_lines, read_contract, read_work_item, unique
from aiox_delegate.tasks.markdown.document import LISTS, Document
from aiox_delegate.tasks.markdown.fields import Field, read_dependencies, title_of, value_of
from aiox_delegate.tasks.markdown.path_lists import leading_paths, mentions
from aiox_delegate.tasks.markdown.vocabulary import role_of

_OPENING = r"(?i)[\W_]*+(?:epic[ \w.-]{1,9}?[\s,:—–·|-]++(?=story))?(?:(?:user )?(story|hist[oó]ria)(?![\w-])[\s#]*+)?"
_SEPARATORS = " \t:—–·|*-"

_CITATION = (
    r"(?i)(?:^\W*+|[.;|] \W*+)(?:story(?:[ _-](?:path|file))?|task[ _-](?:path|file)|"
    r"(?:caminho|arquivo|ruta) d[ae] (?:la )?(?:story|hist[oó]ria))[*_ ]*+(?::(?:\*\*|__)?|$)"
)


# AIOX and BMAD stories.


def read(doc: Document, fields: list[Field]) -> Task:
    heading = title_of(doc)
    heading_id, title = _split_title(heading.title[:500] if heading else "")
    task = read_work_item(doc, fields, "aiox-story")
    return replace(task, id=_id(fields, heading_id), title=title or value_of(fields, "title", "titulo") or "")


def _id(fields: list[Field], heading_id: str | None) -> str | None:
    declared = value_of(fields, "story id", "storyid", "id")
    for name in (declared, heading_id, value_of(fields, "number"), _story_field(fields)):
        if name and (" " not in name or re.match(r"\S*\d", name)):
            return name.split()[0].rstrip(".:")
    return None


def _story_field(fields: list[Field]) -> str:
    """The field `story` may hold only the number within the epic, a link or a title."""
    story = value_of(fields, "story") or ""
    epic = value_of(fields, "epic") or ""
    if epic.isdecimal() and story.isdecimal():
        return f"{epic}.{story}"
    return story.lstrip("[").partition("]")[0]


def _split_title(heading: str) -> tuple[str | None, str]:
    """The id and the title. `OAuth2 login` has no id, though `M2: Login` and `Story M2 Login` do."""
    opening = re.match(_OPENING, heading)
    rest = heading[opening.end() :] if opening else heading
    is_announced = bool(opening and opening[1]) and rest[:1] != ":"
    rest = rest.lstrip(_SEPARATORS + "#")
    first = re.match(r"\[?([\w.-]++)(\]|\s*+(?:[:—–·|*-]|$))?", rest)
    if first and _is_id(first[1], is_set_off=is_announced or first[2] is not None):
        return first[1], rest[first.end() :].lstrip(_SEPARATORS).rstrip("* ")
    return None, rest.rstrip("* ")


def _is_id(word: str, *, is_set_off: bool) -> bool:
    if re.search(r"[.-]\d|^\d+$", word):
        return True
    has_number = any(map(str.isdigit, word))
    return is_set_off and (has_number or (word.isupper() and "-" in word))


# Free-form prompts.


def read_prompt(doc: Document) -> Task:
    lines = [_labelled(line) if kind == "text" else line for line, kind in zip(doc.lines, doc.kinds, strict=True)]
    is_plain = lines == doc.lines
    task = read_contract(doc if is_plain else Document("\n".join(lines)), "prompt", written=doc)
    title = title_of(doc)
    depends_on, _ = read_dependencies(doc, [])
    # The executor's prompt lists the criteria itself. Those that share a line with other words stay in the text too.
    listed = criteria_lines(doc) if is_plain else set()
    body = "\n".join(line for number, line in enumerate(doc.saved) if number not in listed).strip()
    return replace(task, title=title.title if title else "", body=body, depends_on=unique(depends_on))


def _labelled(line: str) -> str:
    """The looser ways to name a section, as `Label:` lines. A prompt is never written back, so its lines may move."""
    if line.lstrip()[:1] == ">":
        line = line.lstrip()[1:].removeprefix(" ")
    if "<" in line:
        line = re.sub(r"<(/?)([\w -]{2,40}+)>", _tag, line)
    name, dash, value = re.sub(" [—–] ", " - ", line, count=1).partition(" - ") if ":" not in line else ("", "", "")
    if (
        (dash or name.isupper())
        and name.lstrip()[:1].isalpha()
        and len(name) < 40
        and role_of(name) in (*LISTS, "scope")
    ):
        return f"{name}: {value}"
    return _one_label_a_line(line) if ":" in line else line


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
