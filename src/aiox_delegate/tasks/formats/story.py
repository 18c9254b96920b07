"""AIOX and BMAD stories, and what an accept writes into them."""

import re

from msgspec.structs import replace

from aiox_delegate.model.task import Accepted, Task, TouchedFile
from aiox_delegate.model.text import one_line
from aiox_delegate.tasks.house_style import as_in_sprint
from aiox_delegate.tasks.markdown import line_edits
from aiox_delegate.tasks.markdown.blocks import MARKER, box_of, cells, code_spans, unmarked
from aiox_delegate.tasks.markdown.contract import Style, read_work_item
from aiox_delegate.tasks.markdown.criteria import story_steps
from aiox_delegate.tasks.markdown.document import LABEL, Document, Section
from aiox_delegate.tasks.markdown.fields import (
    Field,
    status_places,
    status_sections,
    title_of,
    value_of,
)
from aiox_delegate.tasks.markdown.line_edits import (
    Edits,
    append,
    as_code,
    as_text,
    find_record,
    last_table,
    table_row,
    write_status,
)
from aiox_delegate.tasks.markdown.path_lists import PATH_COLUMNS, leading_paths
from aiox_delegate.tasks.markdown.vocabulary import key, table, words
from aiox_delegate.tasks.task_file import NewsById, TaskFile, only

_OPENING = r"(?i)[\W_]*+(?:epic[ \w.-]{1,9}?[\s,:—–·|-]++(?=story))?(?:(?:user )?(story|hist[oó]ria)(?![\w-])[\s#]*+)?"
_SEPARATORS = " \t:—–·|*-"

_COLUMNS = table({
    "date": "date, data, fecha, when, timestamp",
    "version": "version, versao, ver, rev",
    "author": "author, autor, by, who, agent, agente, quem, responsavel",
    "description": "description, descricao, descripcion, change, changes, summary, mudanca, mudancas, alteracao, "
    "alteracoes, cambio, cambios",
})  # fmt: skip

_ACTION_COLUMNS = frozenset("action acao accion operation operacao type tipo status".split())
_CHANGES = ("added", "modified", "deleted")
# The three, in each way that a File List words them.
_WORDINGS = [
    wording.split()
    for wording in (
        "added modified deleted, created updated removed, create modify delete, new mod delete, add update remove, "
        "create edit delete, created edited deleted, added changed removed, criar modificar remover, "
        "criado modificado removido, criados modificados removidos, novo alterado deletado, novos alterados deletados, "
        "criado atualizado removido, criado editado removido, nuevo modificado eliminado, creado modificado eliminado, "
        "nuevos modificados eliminados, creados modificados eliminados"
    ).split(",")
]
_ACTIONS = {word: change for wording in _WORDINGS for word, change in zip(wording, _CHANGES, strict=True)}


def read(file: TaskFile) -> list[Task]:
    doc, fields = file.doc, file.fields
    heading = title_of(doc)
    heading_id, title = _split_title(heading.title[:500] if heading else "")
    task = read_work_item(doc, fields, "aiox-story", Style())
    title = title or value_of(fields, "title", "titulo") or ""
    task = replace(task, id=_id(fields, heading_id), title=title, steps=tuple(story_steps(doc).values()))
    return [as_in_sprint(file.folder.path / file.name, task) if file.folder.path else task]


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


# What an accept writes into a story.


def write(file: TaskFile, all_news: NewsById) -> str:
    """A Definition of Done beside the criteria stays unticked, since it holds steps for QA and DevOps."""
    edits, news = Edits(file.doc), only(all_news)
    if isinstance(news, Accepted) and not line_edits.has_evidence(file.doc, news):
        line_edits.tick_criteria(edits, news)
        line_edits.tick_steps(edits, news)
        _set_status(edits, file.fields, news.story_status)
        _add_records(edits, news)
    return edits.result()


def _set_status(edits: Edits, fields: list[Field], wording: str) -> None:
    doc = edits.doc
    places = status_places(doc, fields)
    empty_sections = status_sections(doc)
    if places:
        write_status(edits, places, wording)
    elif empty_sections:
        heading = empty_sections[0].start
        edits.add_block(heading + 2 if heading in doc.underlined else heading + 1, [as_text(wording)])
    else:
        line_edits.add_section(edits, "Status", [as_text(wording)], _after_header(doc))


def _add_records(edits: Edits, news: Accepted) -> None:
    doc = edits.doc
    files = _find_file_list(doc)
    evidence = line_edits.find_record(doc, "evidence")
    log = line_edits.find_record(doc, "change log")
    # Existing sections are extended first, so that a new section at the same place stands after their new lines.
    if files:
        _extend_file_list(edits, files, news.files)
    if evidence:
        line_edits.append(edits, evidence, line_edits.evidence_lines(news))
    if log:
        _extend_change_log(edits, log, news)
    if not files and news.files and news.adds_records:
        _add_to_dev_record(edits, "File List", [f"- {as_code(file.path)} ({file.status})" for file in news.files])
    if not evidence:
        _add_to_dev_record(edits, line_edits.EVIDENCE, line_edits.evidence_lines(news))
    if not log and news.adds_records:
        line_edits.add_section(edits, "Change Log", _new_change_log(news), _before_closing_sections(doc))


def _add_to_dev_record(edits: Edits, title: str, lines: list[str]) -> None:
    """In a story with no Dev Agent Record, the section stands on its own."""
    doc = edits.doc
    record = next((section for section in doc.headed("dev record") if "record" in key(section.title)), None)
    if record and record.level < 6:
        edits.add_block(doc.last_line(record) + 1, [f"{'#' * (record.level + 1)} {title}", "", *lines])
    else:
        line_edits.add_section(edits, title, lines, _before_closing_sections(doc))


def _before_closing_sections(doc: Document) -> int:
    for section in doc.headed("change log", "qa"):
        if not section.parent or section.parent.level == 1:
            return section.start
    return doc.end


def _after_header(doc: Document) -> int:
    title = title_of(doc)
    return min((number for number in doc.headings if not title or number > title.start), default=doc.end)


# Adding an accepted run to a story's Change Log, which is a table or a list.


def _new_change_log(news: Accepted) -> list[str]:
    head = ["Date", "Version", "Description", "Author"]
    return [table_row(head), table_row(["---"] * len(head)), _row(head, [], news)]


def _extend_change_log(edits: Edits, section: Section, news: Accepted) -> None:
    doc = edits.doc
    rows = last_table(doc, section)
    if rows:
        body = [cells(doc.lines[number]) for number in rows[2:]]
        edits.add_after(rows[-1], [_row(cells(doc.lines[rows[0]]), body, news)])
        return
    openings = [doc.lines[number][0] for number in range(section.start, section.end) if number in doc.items]
    bullet = next((opening for opening in openings if opening in "-*+"), "-")
    append(edits, section, [f"{bullet} {as_text(news.at[:10])}: {_change(news)}"])


def _change(news: Accepted) -> str:
    status = as_text(news.story_status)
    return f"Implemented by {as_text(news.provider)} in run {as_code(news.run)}; status set to {status}"


def _row(head: list[str], body: list[list[str]], news: Accepted) -> str:
    meanings = _column_meanings(head)
    versions = []
    for row in body:
        versions += [cell for cell, meaning in zip(row, meanings, strict=False) if meaning == "version"]
    values = {
        "date": one_line(news.at[:10]),
        "version": _next_version(versions),
        "description": _change(news),
        "author": "@dev (aiox-delegate)",
    }
    return table_row([values.pop(meaning, "") for meaning in meanings])


def _column_meanings(head: list[str]) -> list[str]:
    """If no column is for the description, it takes the last unknown column, or else the last of all."""
    meanings = [_meaning(name) for name in head]
    if meanings and "description" not in meanings:
        unknown = [column for column, meaning in enumerate(meanings) if not meaning]
        column = unknown[-1] if unknown else -1
        meanings[column] = "description"
    return meanings


def _meaning(column_name: str) -> str:
    return next((_COLUMNS[word] for word in words(column_name) if word in _COLUMNS), "")


def _next_version(versions: list[str]) -> str:
    """The highest version with its last part raised, and a `v` if the latest row has one."""
    prefix, numbers = "", []
    for version in versions:
        written = re.search(r"(v?)(\d{1,9}(?:\.\d{1,9}){0,3})", version)
        if written:
            prefix = written[1]
            numbers.append([int(part) for part in written[2].split(".")])
    if not numbers:
        return "1.0"
    *major, minor = max(numbers)
    return prefix + ".".join(map(str, (*major, minor + 1)))


# Adding the changed files to a story's File List, in that list's own style.


def _find_file_list(doc: Document) -> Section | None:
    """A plain `Files` heading serves too, unless it holds the story's scope."""
    named = find_record(doc, "file list")
    if named:
        return named
    scope_lines = [section.start for section in doc.find("allowed", "forbidden")]
    for section in doc.sections.values():
        is_placed = section.level == 2 or (section.level < LABEL and section.within(("dev record",)))
        holds_scope = any(section.start < line < section.end for line in scope_lines)
        if section.role == "files" and is_placed and not holds_scope:
            return section
    return None


def _extend_file_list(edits: Edits, section: Section, files: tuple[TouchedFile, ...]) -> None:
    doc = edits.doc
    numbers = range(section.start + 1, doc.last_line(section) + 1)
    unlisted = _tick_listed(edits, numbers, files)
    groups = _groups(doc, numbers)
    if not groups:
        _list_files(edits, section, unlisted)
        return
    for change in _CHANGES:
        chosen = [file for file in unlisted if file.status == change]
        group = next((group for group in groups if _action(group.title) == change), None)
        if group:
            _list_files(edits, group, chosen)
        elif chosen:
            lines = [f"- {as_code(file.path)}" for file in chosen]
            edits.add_block(numbers.stop, [_group_title(change, groups), "", *lines])


def _tick_listed(edits: Edits, numbers: range, files: tuple[TouchedFile, ...]) -> list[TouchedFile]:
    """Ticks the files that the list names already, and gives the others."""
    doc = edits.doc
    line_of = _lines_by_path(doc, numbers)
    text = doc.text(numbers).replace("\\|", "|")
    unlisted = []
    for file in files:
        number = line_of.get(file.path)
        is_unusual = "`" in file.path or not file.path.isprintable()  # `_names` cannot read such a name back.
        if number is not None and doc.kinds[number] == "text":
            edits.tick([number])
        elif number is None and not (is_unusual and as_code(file.path) in text):
            unlisted.append(file)
    return unlisted


def _lines_by_path(doc: Document, numbers: range) -> dict[str, int]:
    lines = {}
    for number in numbers:
        for name in _names(doc, number):
            lines[name.removeprefix("./")] = number
    return lines


def _names(doc: Document, number: int) -> list[str]:
    line = doc.lines[number]
    parts = cells(line)[:3] if doc.is_row(number) else [unmarked(line)]
    names = []
    for part in parts:
        names += leading_paths(part)[0] + code_spans(part)[:1]
    return names


def _groups(doc: Document, numbers: range) -> list[Section]:
    """Parts of the list such as "Created" and "Modified". Headings win over labels."""
    sections = [doc.sections[number] for number in numbers if number in doc.sections]
    groups = [section for section in sections if _action(section.title)]
    return [group for group in groups if group.level < LABEL] or groups


def _group_title(change: str, groups: list[Section]) -> str:
    titles = " ".join(group.title for group in groups)
    name = _worded(change, words(titles)).title()
    level = groups[0].level
    return f"{'#' * level} {name}" if level < LABEL else f"**{name}:**"


def _action(text: str) -> str | None:
    meant = {_ACTIONS[word] for word in words(text[:80]) if word in _ACTIONS}
    return meant.pop() if len(meant) == 1 else None


def _worded(change: str, used: list[str]) -> str:
    """A change in the words, and the case, that the author used for others."""
    known = [word for word in used if word.lower() in _ACTIONS]
    same = [word for word in known if _ACTIONS[word.lower()] == change]
    if same:
        return same[-1]
    if known:
        return _worded_like(known[-1], change)
    return change


def _worded_like(sample: str, change: str) -> str:
    wording = next(wording for wording in _WORDINGS if sample.lower() in wording)
    word = wording[_CHANGES.index(change)]
    if sample.isupper():
        return word.upper()
    return word.title() if sample.istitle() else word


def _list_files(edits: Edits, section: Section, files: list[TouchedFile]) -> None:
    if not files:
        return
    doc = edits.doc
    rows = last_table(doc, section)
    if rows:
        body = [cells(doc.lines[number]) for number in rows[2:]]
        edits.add_after(rows[-1], _file_rows(cells(doc.lines[rows[0]]), body, files))
        return
    blocks = doc.walk(range(section.start + 1, doc.last_line(section) + 1))
    items = [block for block in blocks if block.start in doc.items]
    if items:
        edits.add_after(items[-1][-1], _items_like(doc.lines[items[-1].start], files))
    else:
        append(edits, section, _items_like("- `", files))


def _items_like(sample: str, files: list[TouchedFile]) -> list[str]:
    """With the bullet or the numbering, the checkbox and the backticks of the sample line."""
    marker = MARKER.match(sample)
    bullet = marker[0].rstrip() if marker else "-"
    box = "[x] " if box_of(sample) else ""
    is_bare = "`" not in sample and bool(leading_paths(unmarked(sample))[0])
    lines = []
    for position, file in enumerate(files, 1):
        opening = f"{int(marker[1]) + position}{bullet[-1]}" if marker and marker[1] else bullet
        is_plain_name = re.fullmatch(r"[A-Za-z0-9./][A-Za-z0-9./-]*", file.path)
        name = file.path if is_bare and is_plain_name else as_code(file.path)
        lines.append(f"{opening} {box}{name} ({file.status})")
    return lines


def _file_rows(head: list[str], body: list[list[str]], files: list[TouchedFile]) -> list[str]:
    path_column = _path_column(head, body)
    others = [column for column, name in enumerate(head) if column != path_column and key(name)]
    action_columns = [column for column in others if key(head[column]) in _ACTION_COLUMNS] or others
    rows = []
    for file in files:
        row = [""] * max(len(head), 1)
        row[path_column] = as_code(file.path)
        if action_columns:
            row[action_columns[0]] = _worded(file.status, _single_words(body, action_columns[0]))
        rows.append(table_row(row))
    return rows


def _path_column(head: list[str], body: list[list[str]]) -> int:
    named = [column for column, name in enumerate(head) if PATH_COLUMNS & set(words(name))]
    if named:
        return named[0]
    for row in body[:5]:
        for column, cell in enumerate(row[: len(head)]):
            if "/" in cell:
                return column
    return 0


def _single_words(body: list[list[str]], column: int) -> list[str]:
    """The cells of a column that hold one word, less any remark."""
    stated = [row[column].partition("(")[0] for row in body[-50:] if column < len(row)]
    single = [cell for cell in stated if len(words(cell)) == 1]
    return re.findall(r"\w+", " ".join(single))
