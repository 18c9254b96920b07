"""The facts at the head of a file: its fields, its status, and the tasks that it waits for.

YAML is read by line. Authors' YAML is often invalid (`executor: @dev`), and writing back needs each value's place.
"""

import re
from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from aiox_delegate.model.task import State
from aiox_delegate.tasks.markdown.blocks import box_of, cell_spans, cells, indent_of, unmarked
from aiox_delegate.tasks.markdown.document import LABEL, LISTS, Document, Section, split_label
from aiox_delegate.tasks.markdown.vocabulary import RECORDS, Role, is_blank, key, role_of, stage_of, state_of, table

_NAMED = r"(?i)\W{0,8}+(?:(?:epic[\w.-]{1,9})?story|task)\W{0,3}?(?:$|:|[\w.-]{0,20}?\d)"
_OWN_GROUPS = ("story", "task", "metadata", "meta", "frontmatter")
_EXECUTOR_FIELDS = (
    "executor", "agente executor", "executor agent", "responsavel", "agente responsavel", "responsable",
    "orchestrator", "agent", "agente", "primary agent", "assigned agent", "assigned", "assignee",
)  # fmt: skip
_AGENTS = table({
    "dev": "dev, dex, james, developer, desenvolvedor, desarrollador",
    "PO": "po, pax, product owner",
    "PM": "pm, morgan, product manager",
    "QA": "qa, quinn, test architect, quality assurance",
    "SM": "sm, river, scrum master",
    "DevOps": "devops, github devops, gage",
    "architect": "architect, aria, winston, arquiteto, arquiteta, arquitecto",
})  # fmt: skip

WORDING = re.compile(r"[^\W\d_](?:[^\W_]++|[\u0300-\u036f]|[ _'’-](?=[^\W\d_])|(?<=for) @)*")
_REMARK = rf" *\([^()]*\)|[^\w(]{{1,8}}{WORDING.pattern}"
_LEAST_READY_FIRST: tuple[State, ...] = ("finished", "shelved", "draft", "blocked", "ready")

_NOTE = r"(?i)[\s>*+_•-]*+(?:(depends on|blocked by|depende d[eao]s?)|blocks|bloqueia|bloquea)[*_]*+ "
_SENTENCE = (
    r"(?i)(?P<subject>[^:()—–]{1,80}?)(?<! -) (?:\([^()]{0,80}\) )?(?:(?:depends?|relies|builds) (?:up)?on|"
    r"(?:is|are) blocked by|depende d[eao]s?|(?P<blocks>blocks|bloqueia|bloquea))[*_:]* (?P<object>.+)"
)
_ITSELF = r"(?i)^\W*(?:this|it|est[ae])\b"
_ASIDE = r"relat|relac|enabl|habilit|parallel|paralel|next|follow|after|future|extern|librar|package|npm|blocking"
_KIND = r"(?:(?:the |a )?(tasks?|story|stories|tarefas?|tareas?|historias?) )?"
_ID = r"(#)?((?:[A-Za-z]{1,12}-?){0,1}(?:[A-Z]{1,12}-){0,3}\d[\w.-]*+)"
_NUMBERED_ID = rf"{_KIND}`?{_ID}`?(\s*\]|\s*$|:)?"
_SIDE_BY_SIDE = (
    rf"(?i)(?<![\w.-])(?>{_KIND}{_ID}(?:(?:,? and|,) {_KIND}{_ID}){{0,9}}) "
    r"(?:(?:(?:can|may) (?:be )?\w+|runs?) (?:in parallel|independently)|(?:is|are) independent)[^,;()]*"
)
_SLUG = r"(?i)(task |story )?`?([\w.-]+?)(\.md)?`?[ \].]*"


# The facts at the head of a file: front matter, fenced YAML, `**Name:** value` lines and field tables.


class Field(Struct, frozen=True):
    name: str
    line: int
    start: int
    end: int
    value: str
    is_yaml: bool = False


def title_of(doc: Document) -> Section | None:
    """The story's or task's own heading, which a wiki export may have put below another."""
    first = [doc.sections[number] for number in sorted(doc.headings)[:3] if number in doc.sections]
    candidates = list(filter(_may_be_a_title, first))
    named = next(filter(_names_a_story_or_task, candidates), None)
    return named or next((section for section in candidates if section.level == 1), None)


def _may_be_a_title(section: Section) -> bool:
    return section.role is None or (section.role == "story" and bool(section.value))


def _names_a_story_or_task(section: Section) -> bool:
    return bool(re.match(_NAMED, section.title)) and (section.level == 1 or "story" in section.title.lower())


def _header_lines(doc: Document) -> list[int]:
    """The lines above the first section, and those that open a section of metadata. Front matter is left out."""
    title = title_of(doc)
    end = min((number for number in doc.headings if not title or number > title.start), default=len(doc.lines))
    numbers = set(doc.lines_between(0, end, ("criteria", "done", "tasks", "qa")))
    for section in doc.headed("metadata", "status", "story", "definition"):
        if _is_top(doc, section):
            below = (number for number in range(section.start + 1, section.end) if number in doc.headings)
            numbers.update(range(section.start, next(below, section.end)))
    return sorted(numbers.difference(doc.front_matter))


def header_fields(doc: Document) -> list[Field]:
    found = list(yaml_fields(doc, doc.front_matter))
    for number in _header_lines(doc):
        if number in doc.fences and doc.language(number) in ("yaml", "yml"):
            found += yaml_fields(doc, doc.inside(number))
        elif doc.is_row(number):
            found += _row_fields(doc, number)
        elif doc.kinds[number] == "text":
            found += _line_fields(doc, number)
    return found


def _is_top(doc: Document, section: Section) -> bool:
    """Whether a heading speaks of the whole file, and not of one of its parts."""
    parent = section.parent
    if section.level >= LABEL:
        return False
    return (
        not parent
        or parent.role in ("metadata", "story")
        or parent.start == next(iter(doc.headings))
        or parent.level == 1
    )


def value_of(fields: list[Field], *names: str) -> str | None:
    """The first value under the first of these names that has one."""
    for name in names:
        for field in fields:
            value = field.value.strip("*`'\" \t") if field.name == name else None
            if value:
                return value
    return None


def other_role(fields: list[Field]) -> str | None:
    """Who is to do the work, unless a developer is among them."""
    named = re.split(r"[^\w -]| - | (?:and|or|e|ou|y) ", value_of(fields, *_EXECUTOR_FIELDS) or "")
    roles = [_AGENTS.get(key(re.sub(r"(?i)\bagente?\b", "", name))) for name in named]
    return None if "dev" in roles else next(filter(None, roles), None)


def yaml_fields(doc: Document, numbers: range) -> Iterator[Field]:
    group, margin, inner = "", None, None
    for number in numbers:
        line = doc.lines[number]
        after_colon = "" if "：" in doc.written[number] else r"(?=\s|$)"  # A full-width colon holds its own space.
        pair = re.match(r"\s*+([\w\"'][\w \"'-]{0,60}+):" + after_colon, line)
        if not pair:
            continue
        name, indent = key(pair[1]), indent_of(line)
        if margin is None or indent <= margin:
            group, margin, inner = name, indent, None
        else:
            inner = inner or indent
            if group not in _OWN_GROUPS or indent != inner:
                continue
        end = _end_of_yaml_value(line, pair.end())
        yield Field(name, number, pair.end(), end, line[pair.end() : end].strip(), is_yaml=True)


def _end_of_yaml_value(line: str, start: int) -> int:
    comment = line.find(" #", start)
    is_quoted = line.rstrip()[-1] in "\"'"
    return len(line) if comment < 0 or is_quoted else comment


def _line_fields(doc: Document, number: int) -> Iterator[Field]:
    """One line may hold several, as in `**Sprint:** 4 | **Status:** Done`."""
    start = 0
    for part in re.split(r"(?<=\s[|·•])(?=\s)|(?<=[^\s*>+-]\s)(?=\s{0,3}\*\*[\w ]{1,30}:\*\*)", doc.lines[number]):
        if label := split_label(part):
            value = part[label[1] :].rstrip("|·• \t")
            yield Field(key(label[0]), number, start + label[1], start + label[1] + len(value), value.strip())
        start += len(part)


def _row_fields(doc: Document, number: int) -> Iterator[Field]:
    """A row of a name and its value, or the only row under a head of names."""
    line = doc.lines[number]
    spans = cell_spans(line)
    if doc.is_table_head(number - 2) and not doc.is_row(number + 1):
        head = doc.lines[number - 2]
        for (left, right), (start, end) in zip(cell_spans(head), spans, strict=False):
            yield Field(key(head[left:right]), number, start, end, line[start:end].strip())
    if len(spans) == 2 and (not doc.is_table_head(number) or "**" in line[: spans[0][1]]):
        yield Field(key(line[slice(*spans[0])]), number, *spans[1], line[slice(*spans[1])].strip())


# Every place where a file states its own status.


class StatusPlace(Struct, frozen=True):
    line: int
    start: int
    end: int
    wording: str
    is_yaml: bool = False
    ladder: tuple[int, ...] = ()  # The lines of a checklist of states, where the last one ticked is current.


def status_sections(doc: Document) -> list[Section]:
    return [section for section in doc.headed("status") if _is_top(doc, section)]


def status_places(doc: Document, fields: list[Field]) -> list[StatusPlace]:
    found = [_in_field(doc, field) for field in fields if _is_status(field)]
    sections = status_sections(doc) + _empty_labels(doc, fields)
    found += [_under(doc, section) for section in sections]
    if not any(found):
        found = [_in_footer(doc)]
    by_line = {place.line: place for place in found if place}
    return [by_line[line] for line in sorted(by_line)]


def _empty_labels(doc: Document, fields: list[Field]) -> list[Section]:
    """The `Status:` labels at the head of the file whose value stands on a line below."""
    field_lines = {field.line for field in fields}
    labels = [section for section in doc.find("status") if section.level == LABEL]
    return [label for label in labels if not label.value and label.start in field_lines]


def _in_field(doc: Document, field: Field) -> StatusPlace | None:
    return _place(doc, field.line, field.start, field.end, field.is_yaml)


def _in_footer(doc: Document) -> StatusPlace | None:
    """Below the head of a file, only a lone label with a known word is the file's own status."""
    stated = []
    for section in doc.find("status"):
        if section.level == LABEL and section.parent and section.parent.level <= 2:
            stated += [field for field in _line_fields(doc, section.start) if _is_status(field)]
    known = [field for field in stated if stage_of(field.value)]
    return _in_field(doc, known[0]) if len(known) == 1 else None


def read_status(doc: Document, fields: list[Field]) -> tuple[str | None, list[str]]:
    """The status and any warning. Of two that disagree, the one that stops a launch counts."""
    found = status_places(doc, fields)
    if not found:
        return None, []
    safest = min(found, key=lambda place: _LEAST_READY_FIRST.index(state_of(place.wording)))
    stages = {stage_of(place.wording) for place in found}
    if stages == {None}:
        return safest.wording, [f"the status {safest.wording} (line {safest.line + 1}) is unknown, and counts as ready"]
    if len(stages) == 1:
        return safest.wording, []
    listed = ", ".join(f"{place.wording} (line {place.line + 1})" for place in found[:5])
    return safest.wording, [f"the statuses disagree: {listed}; {safest.wording} counts"]


def _is_status(field: Field) -> bool:
    return role_of(field.name) == "status" and (field.name != "estado" or stage_of(field.value) is not None)


def _place(doc: Document, number: int, start: int, end: int, is_yaml: bool = False) -> StatusPlace | None:
    line = doc.lines[number]
    end = min(end, start + 300)
    start += _last_step(line[start:end])
    wording = WORDING.search(line, start, end)
    if not wording:
        return None
    start, stop = wording.span()
    remark = re.compile(_REMARK).match(line, stop, end)
    if remark and stage_of(line[start : remark.end()]) == "shelved" != stage_of(wording[0]):
        stop = remark.end()
    return StatusPlace(number, start, stop, line[start:stop], is_yaml)


def _last_step(value: str) -> int:
    """Where the current status starts in `Draft → Ready`, `~~Draft~~ Ready` or `[x] Ready`."""
    steps = re.finditer(r"→|->|~~|\[[xX]\]|:\w+:", re.split(r"\(| [—–-] ", value)[0])
    return max((step.end() for step in steps if not step.start() or stage_of(value[step.end() :])), default=0)


def _under(doc: Document, section: Section) -> StatusPlace | None:
    """The status in a heading, or in the checklist, code block or line below it."""
    return _in_heading(doc, section) or _below_heading(doc, section)


def _in_heading(doc: Document, section: Section) -> StatusPlace | None:
    heading = doc.lines[section.start]
    separator = re.search(r"[:—–]| - ", heading)
    if not separator or section.level >= LABEL:
        return None
    return _place(doc, section.start, separator.end(), len(heading))


def _below_heading(doc: Document, section: Section) -> StatusPlace | None:
    blocks = [block.start for block in doc.walk(doc.content(section, LISTS))]
    if not blocks:
        return None
    first = blocks[0]
    ladder = tuple(number for number in blocks if box_of(doc.lines[number]))
    if len(ladder) > 1 and ladder[0] == first:
        return _on_ladder(doc, ladder)
    if first in doc.fences:
        return _in_fence(doc, doc.inside(first))
    if doc.kinds[first] != "text" or doc.is_row(first):
        return None
    return _in_text(doc, first)


def _in_fence(doc: Document, inside: range) -> StatusPlace | None:
    if len(inside) == 1 and stage_of(doc.lines[inside[0]]):
        return _on_line(doc, inside[0])
    return None


def _on_ladder(doc: Document, ladder: tuple[int, ...]) -> StatusPlace | None:
    ticked = [number for number in ladder if "x" in box_of(doc.lines[number])]
    place = _on_line(doc, ticked[-1] if ticked else ladder[0])
    return replace(place, ladder=ladder) if place else None


def _in_text(doc: Document, number: int) -> StatusPlace | None:
    """A line such as `Current: Ready` counts only if its value is a known status."""
    line = doc.lines[number]
    label = split_label(line)
    if not label or label[1] >= len(line.rstrip()) or stage_of(label[0]):
        return _on_line(doc, number)
    value = _place(doc, number, label[1], len(line))
    return value if value and stage_of(value.wording) else None


def _on_line(doc: Document, number: int) -> StatusPlace | None:
    line = doc.lines[number].rstrip()
    return _place(doc, number, len(line) - len(unmarked(line)), len(line))


# Which other tasks this one waits for or holds up: "Depends on: Task #003", "Blocks: 1.4, 1.5".


def read_dependencies(doc: Document, fields: list[Field]) -> tuple[list[str], list[str], list[str]]:
    """What it depends on, what it blocks, and a warning for each sentence from which one of those was guessed."""
    found: dict[Role, list[str]] = {"depends": [], "blocks": []}
    guesses = []
    for field in fields:
        role = role_of(field.name)
        if role in found:
            found[role] += _ids(field.value, any_name=field.is_yaml and field.name != "dependencies")
    for role in found:
        for section in doc.find(role):
            found[role] += _in_section(doc, section)
            guesses += _from_sentences(doc, section, found)
    for role, text in _notes(doc):
        found[role] += _ids(text)
    blocks = [name for name in found["blocks"] if name not in found["depends"]]
    return found["depends"], blocks, guesses


def _from_sentences(doc: Document, section: Section, found: dict[Role, list[str]]) -> list[str]:
    """Adds what sentences such as "Story 2.2 depends on Story 2.1" say of this story, and gives the warnings."""
    title = title_of(doc)
    numbers = re.findall(r"[\w.-]*\d\w*", title.title[:200]) if title else []
    own = numbers[:1] or ["this"]
    warnings = []
    for number in doc.content(section):
        sentence = _sentence_at(doc, number)
        if not sentence:
            continue
        waiting, awaited = (
            own if re.match(_ITSELF, side) else _ids(side) for side in sentence.group("subject", "object")
        )
        if sentence["blocks"]:
            waiting, awaited = awaited, waiting
        if own[0] in waiting:
            found["depends"] += awaited
        elif own[0] in awaited:
            found["blocks"] += waiting
        elif waiting and awaited:
            warnings.append(f"line {number + 1} is taken to be about other tasks: write `Depends on: ID` if it is not")
    return warnings


def _sentence_at(doc: Document, number: int) -> re.Match[str] | None:
    """A line that says which task depends on which. "Story 2.1 builds on the printer" is only a remark."""
    sentence = re.match(_SENTENCE, unmarked(doc.lines[number])) if doc.kinds[number] == "text" else None
    if sentence and (_ids(sentence["object"]) or re.match(_ITSELF, sentence["object"])):
        return sentence
    return None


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
    if _sentence_at(doc, number):
        return []
    if number not in doc.items:
        return _ids(doc.lines[number]) if doc.kinds[number] == "text" else []
    return _ids(unmarked(doc.lines[number]), any_name=is_yaml)


def _ids(text: str, any_name: bool = False) -> list[str]:
    """Ids that open the text or follow each other in a list. A version such as `React 18.2` is none."""
    text = text[:2000]
    if is_blank(text.strip("[]")):
        return []
    text = re.sub(_SIDE_BY_SIDE, "", text)  # Work that may go on at the same time is not waited for.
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
