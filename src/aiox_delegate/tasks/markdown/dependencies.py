"""Which other tasks this one waits for or holds up: "Depends on: Task #003", "Blocks: 1.4, 1.5"."""

import re

from aiox_delegate.tasks.markdown.blocks import cells, unmarked
from aiox_delegate.tasks.markdown.document import Document, Section
from aiox_delegate.tasks.markdown.fields import Field
from aiox_delegate.tasks.markdown.vocabulary import RECORDS, Role, is_blank, key, role_of

_NOTE = r"(?i)[\s>*+_•-]*+(?:(depends on|blocked by|depende d[eao]s?)|blocks|bloqueia|bloquea)[*_]*+ "
_ASIDE = r"relat|relac|enabl|habilit|parallel|paralel|next|follow|after|future|extern|librar|package|npm|blocking"
_KIND = r"(?:(?:the |a )?(tasks?|story|stories|tarefas?|tareas?|historias?) )?"
_ID = r"(#)?((?:[A-Za-z]{1,12}-?){0,1}(?:[A-Z]{1,12}-){0,3}\d[\w.-]*+)"


def read_dependencies(doc: Document, fields: list[Field]) -> tuple[list[str], list[str]]:
    found: dict[Role, list[str]] = {"depends": [], "blocks": []}
    for field in fields:
        if (role := role_of(field.name)) in found:
            found[role] += _ids(field.value, any_name=field.is_yaml and field.name != "dependencies")
    for role in found:
        for section in doc.find(role):
            found[role] += _in_section(doc, section)
    for number in doc.lines_between(0, len(doc.lines), RECORDS | {"tasks", "criteria"}):
        note = re.match(_NOTE, doc.lines[number]) if doc.kinds[number] == "text" else None
        if note:
            found["depends" if note[1] else "blocks"] += _ids(note.string[note.end() :])
    return found["depends"], [name for name in found["blocks"] if name not in found["depends"]]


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
    found: list[str] = []
    named = False
    for part in re.split(r"[,;+&]| (?:and|e|y) ", re.split(r" [—–-] |: ", text)[0]):
        part = part.strip()
        match = re.match(_KIND + "`?" + _ID + r"`?(\s*\]|\s*$|:)?", part, re.IGNORECASE)
        named = named or bool(match and match[1])
        if match and (match[1] or match[2] or match[4] is not None or re.match(r"\d+\.\d|[A-Z]+-", match[3])):
            found.append(match[3].rstrip(".-").removesuffix(".md"))
        elif slug := re.fullmatch(r"(?i)(task |story )?`?([\w.-]+?)(\.md)?`?[ \].]*", part):
            found += [slug[2]] if any_name or slug[3] or (slug[1] and re.search("[-`]", part)) else []
        elif not named:
            break
    return found
