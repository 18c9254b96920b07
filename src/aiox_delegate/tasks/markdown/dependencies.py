"""Which other tasks this one waits for or holds up: "Depends on: Task #003", "Blocks: 1.4, 1.5"."""

import re
from collections.abc import Iterator

from aiox_delegate.tasks.markdown.blocks import cells, unmarked
from aiox_delegate.tasks.markdown.document import Document, Section
from aiox_delegate.tasks.markdown.fields import Field
from aiox_delegate.tasks.markdown.vocabulary import RECORDS, Role, is_blank, key, role_of

_NOTE = r"(?i)[\s>*+_•-]*+(?:(depends on|blocked by|depende d[eao]s?)|blocks|bloqueia|bloquea)[*_]*+ "
_ASIDE = r"relat|relac|enabl|habilit|parallel|paralel|next|follow|after|future|extern|librar|package|npm|blocking"
_KIND = r"(?:(?:the |a )?(tasks?|story|stories|tarefas?|tareas?|historias?) )?"
_ID = r"(#)?((?:[A-Za-z]{1,12}-?){0,1}(?:[A-Z]{1,12}-){0,3}\d[\w.-]*+)"
_NUMBERED_ID = rf"{_KIND}`?{_ID}`?(\s*\]|\s*$|:)?"
_SLUG = r"(?i)(task |story )?`?([\w.-]+?)(\.md)?`?[ \].]*"


def read_dependencies(doc: Document, fields: list[Field]) -> tuple[list[str], list[str]]:
    found: dict[Role, list[str]] = {"depends": [], "blocks": []}
    for field in fields:
        role = role_of(field.name)
        if role in found:
            found[role] += _ids(field.value, any_name=field.is_yaml and field.name != "dependencies")
    for role in found:
        for section in doc.find(role):
            found[role] += _in_section(doc, section)
    for role, text in _notes(doc):
        found[role] += _ids(text)
    blocks = [name for name in found["blocks"] if name not in found["depends"]]
    return found["depends"], blocks


def _notes(doc: Document) -> Iterator[tuple[Role, str]]:
    """Each plain line such as "Depends on 1.2", as its role and the text after its opening."""
    for number in doc.lines_between(0, len(doc.lines), RECORDS | {"tasks", "criteria"}):
        if doc.kinds[number] != "text":
            continue
        note = re.match(_NOTE, doc.lines[number])
        if note:
            role: Role = "depends" if note[1] else "blocks"
            yield role, doc.lines[number][note.end() :]


def _in_section(doc: Document, section: Section) -> list[str]:
    """A part of the section that is about related or later work, or about libraries, names no dependency."""
    is_yaml = section.start in doc.front_matter and "dependencies" not in section.title
    opposite: Role = "blocks" if section.role == "depends" else "depends"
    ids = _ids(section.value, any_name=is_yaml)
    is_aside = False
    for block in doc.walk(doc.content(section, (opposite,))):
        part = doc.sections.get(block.start)
        if part:
            is_aside = bool(re.search(_ASIDE, key(part.title)))
        if part and part.role == section.role:
            ids += _ids(part.value)
        if not is_aside:
            ids += _listed(doc, block.start, is_yaml)
    return ids


def _listed(doc: Document, number: int, is_yaml: bool) -> list[str]:
    if doc.is_row(number):
        return _ids("".join(cells(doc.lines[number])[:1]))
    if number not in doc.items:
        return _ids(doc.lines[number]) if doc.kinds[number] == "text" else []
    return _ids(unmarked(doc.lines[number]), any_name=is_yaml)


def _ids(text: str, any_name: bool = False) -> list[str]:
    """Ids that open the text or follow each other in a list. A version such as `React 18.2` is none."""
    text = text[:2000]
    if is_blank(text.strip("[]")):
        return []
    span = re.search(r"(?i)tasks \(?#?(\d{3})(?:-|–| to | through )#?(\d{3})\b", text)
    if span:
        return [f"{number:03}" for number in range(int(span[1]), int(span[2]) + 1)]
    text = re.sub(r"\([^()]*\)|[*\"'\[]|^[^\w`#]+", "", text).replace("]", " ]")
    text = re.sub(r"(?i)^(?:requires|requer|requiere|prerequisites?|pr[eé]-requisitos?):? ", "", text)
    before_remark = re.split(r" [—–-] |: ", text)[0]
    parts = [part.strip() for part in re.split(r"[,;+&]| (?:and|e|y) ", before_remark)]
    return _listed_ids(parts, any_name)


def _listed_ids(parts: list[str], any_name: bool) -> list[str]:
    """Prose ends the list, unless an earlier part has said "task" or "story"."""
    found = []
    names_a_kind = False
    for part in parts:
        numbered = re.match(_NUMBERED_ID, part, re.IGNORECASE)
        if numbered and _is_plainly_an_id(numbered):
            names_a_kind = names_a_kind or bool(numbered[1])
            found.append(numbered[3].rstrip(".-").removesuffix(".md"))
            continue
        slug = re.fullmatch(_SLUG, part)
        if not slug and not names_a_kind:
            break
        if slug and (any_name or _is_plainly_a_name(slug)):
            found.append(slug[2])
    return found


def _is_plainly_an_id(numbered: re.Match[str]) -> bool:
    kind, hash_sign, name, ending = numbered.groups()
    stands_alone = ending is not None
    return bool(kind or hash_sign or stands_alone or re.match(r"\d+\.\d|[A-Z]+-", name))


def _is_plainly_a_name(slug: re.Match[str]) -> bool:
    kind, _, extension = slug.groups()
    return bool(extension or (kind and re.search("[-`]", slug.string)))
