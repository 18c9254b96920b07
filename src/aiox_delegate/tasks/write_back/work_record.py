"""Writing the account of accepted work: ticks, File List, evidence and Change Log, each in the file's own style."""

import re
from itertools import count, repeat

from aiox_delegate.model.task import Accepted, TouchedFile
from aiox_delegate.model.text import one_line, plural
from aiox_delegate.tasks.markdown.blocks import MARKER, box_of, cells, code_spans, unmarked
from aiox_delegate.tasks.markdown.criteria import find_criteria, statement_lines
from aiox_delegate.tasks.markdown.document import LABEL, Document, Section
from aiox_delegate.tasks.markdown.path_lists import PATH_COLUMNS
from aiox_delegate.tasks.markdown.path_or_prose import leading_paths
from aiox_delegate.tasks.markdown.vocabulary import Role, key, table, words
from aiox_delegate.tasks.write_back.line_edits import Edits, as_code, as_text

EVIDENCE = "Delegation Evidence"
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
# A task that was dropped, or that is QA's or DevOps' to do.
_NOT_DONE = (
    r"(?i)^\W*+(?:(?:t|task )?[\d.]++\W*+)?(?<=@)(?:qa|po|pm|sm|devops|architect)\b|^~~|"
    r"[(\[](?:@(?:qa|po|pm|sm|devops|architect)|deferred|skipped|cancell?ed|adiad[oa])[)\]]"
)
_COLUMNS = table({
    "date": "date, data, fecha, when, timestamp",
    "version": "version, versao, ver, rev",
    "author": "author, autor, by, who, agent, agente, quem, responsavel",
    "action": "action, acao, accion, operation, operacao, type, tipo, status",
    "description": "description, descricao, descripcion, change, changes, summary, mudanca, mudancas, alteracao, "
    "alteracoes, cambio, cambios",
})  # fmt: skip


def tick_work(edits: Edits, others: list[Section]) -> None:
    """Ticks the criteria, the tasks and these other sections."""
    doc = edits.doc
    numbers = [number for section in (*find_criteria(doc), *others) for number in statement_lines(doc, section)]
    tasks = [n for section in doc.find("tasks") for n in doc.content(section, ("done", "gates", "non-goals"))]
    left = (number for number in tasks if number in doc.items and re.search(_NOT_DONE, unmarked(doc.lines[number])))
    numbers += set(tasks).difference(*(range(number, doc.items[number]) for number in left))
    edits.tick(number for number in numbers if doc.kinds[number] in ("text", "heading"))


def evidence_lines(news: Accepted) -> list[str]:
    summary = f"accepted on {as_text(news.at[:10])} ({as_text(news.provider)}, {plural(news.attempts, 'attempt')})"
    return [f"- Run {as_code(news.run)} {summary}", *(f"  - {as_text(line)}" for line in news.evidence if line.strip())]


def has_evidence(doc: Document, news: Accepted) -> bool:
    start = f"Run {as_code(news.run)} accepted"
    return any(start in line[: len(start) + 8] for line in doc.lines)


def find_record(doc: Document, role: Role) -> Section | None:
    """The developer's own record of this kind, not one that QA keeps."""
    found = [s for s in doc.sections.values() if s.role == role and not s.within(("qa", "tasks", "criteria", role))]
    named = [
        section for section in found if section.level < LABEL or "list" in key(section.title) or role != "file list"
    ]
    return min(named, key=lambda section: (section.level >= LABEL, "list" not in key(section.title)), default=None)


def add_section(edits: Edits, title: str, lines: list[str], before: int) -> None:
    """At the level of the heading that it goes before, so that it takes in nothing of the author's."""
    edits.add_block(before, [f"{'#' * edits.doc.headings.get(before, 2)} {title}", "", *lines])


def append(edits: Edits, section: Section, lines: list[str]) -> None:
    doc = edits.doc
    last = doc.last_line(section)
    if any(doc.items.get(number, 0) > last for number in range(section.start, last + 1)):
        edits.add_after(last, lines)
    else:
        edits.add_block(last + 1, lines)


def add_to_story(edits: Edits, news: Accepted) -> None:
    doc = edits.doc
    later = (
        section.start for section in doc.headed("change log", "qa") if not section.parent or section.parent.level == 1
    )
    before = next(later, doc.end)
    record = next((section for section in doc.headed("dev record") if "record" in key(section.title)), None)

    def add(title: str, lines: list[str]) -> None:
        if record and record.level < 6:
            edits.add_block(doc.last_line(record) + 1, [f"{'#' * (record.level + 1)} {title}", "", *lines])
        else:
            add_section(edits, title, lines, before)

    # What extends a section comes first, so that a new section at the same place stands after it.
    files, evidence, log = _file_list(doc), find_record(doc, "evidence"), find_record(doc, "change log")
    if files:
        _extend_file_list(edits, files, news.files)
    if evidence:
        append(edits, evidence, evidence_lines(news))
    if log:
        _extend_change_log(edits, log, news)
    if not files and news.files:
        add("File List", [f"- {as_code(file.path)} ({file.status})" for file in news.files])
    if not evidence:
        add(EVIDENCE, evidence_lines(news))
    if not log:
        head = ["Date", "Version", "Description", "Author"]
        add_section(edits, "Change Log", [_row(head), _row(["---"] * 4), _log_row(head, [], news)], before)


def _file_list(doc: Document) -> Section | None:
    scope = doc.find("allowed", "forbidden")
    plain = (s for s in doc.sections.values() if s.role == "files" and (s.level == 2 or s.within(("dev record",))))
    apart = (s for s in plain if s.level < LABEL and not any(s.start < other.start < s.end for other in scope))
    return find_record(doc, "file list") or next(apart, None)


def _extend_file_list(edits: Edits, section: Section, files: tuple[TouchedFile, ...]) -> None:
    doc = edits.doc
    numbers = range(section.start + 1, doc.last_line(section) + 1)
    listed = {name.removeprefix("./"): number for number in numbers for name in _names(doc, number)}
    edits.tick(listed[file.path] for file in files if file.path in listed and doc.kinds[listed[file.path]] == "text")
    text = doc.text(numbers).replace("\\|", "|")
    unusual = {file.path for file in files if "`" in file.path or not file.path.isprintable()}
    new = [
        file for file in files if file.path not in listed and not (file.path in unusual and as_code(file.path) in text)
    ]
    groups = [group for number in numbers if (group := doc.sections.get(number)) and _action(group.title)]
    groups = [group for group in groups if group.level < LABEL] or groups
    for action in _CHANGES if groups else (None,):
        chosen = [file for file in new if action in (None, file.status)]
        group = next((group for group in groups if _action(group.title) == action), None)
        if chosen and action and not group:
            name = _worded(action, [word for group in groups for word in words(group.title)]).title()
            title = f"{'#' * groups[0].level} {name}" if groups[0].level < LABEL else f"**{name}:**"
            edits.add_block(numbers.stop, [title, "", *(f"- {as_code(file.path)}" for file in chosen)])
        elif chosen:
            _list_files(edits, group or section, chosen)


def _names(doc: Document, number: int) -> list[str]:
    line = doc.lines[number]
    parts = cells(line)[:3] if doc.is_row(number) else [unmarked(line)]
    return [name for part in parts for name in leading_paths(part)[0] + code_spans(part)[:1]]


def _action(text: str) -> str | None:
    meant = {_ACTIONS[word] for word in words(text[:80]) if word in _ACTIONS}
    return meant.pop() if len(meant) == 1 else None


def _worded(change: str, used: list[str]) -> str:
    """A change in the words, and the case, that the author used for others."""
    known = [word for word in used if word.lower() in _ACTIONS]
    if not known:
        return change
    if same := [word for word in known if _ACTIONS[word.lower()] == change]:
        return same[-1]
    word = next(wording for wording in _WORDINGS if known[-1].lower() in wording)[_CHANGES.index(change)]
    return word.upper() if known[-1].isupper() else word.title() if known[-1].istitle() else word


def _list_files(edits: Edits, section: Section, files: list[TouchedFile]) -> None:
    doc = edits.doc
    if rows := _last_table(doc, section):
        head, *body = [cells(doc.lines[number]) for number in (rows[0], *rows[2:])]
        edits.add_after(rows[-1], _file_rows(head, body, files))
        return
    items = [
        block for block in doc.walk(range(section.start + 1, doc.last_line(section) + 1)) if block.start in doc.items
    ]
    sample = doc.lines[items[-1].start] if items else "- `"
    marker = MARKER.match(sample)
    bullet = marker[0].rstrip() if marker else "-"
    bullets = (f"{n}{bullet[-1]}" for n in count(int(marker[1]) + 1)) if marker and marker[1] else repeat(bullet)
    box = "[x] " if box_of(sample) else ""
    is_bare = "`" not in sample and bool(leading_paths(unmarked(sample))[0])
    names = [
        f.path if is_bare and re.fullmatch(r"[A-Za-z0-9./][A-Za-z0-9./-]*", f.path) else as_code(f.path) for f in files
    ]
    lines = [f"{next(bullets)} {box}{name} ({file.status})" for name, file in zip(names, files, strict=True)]
    if items:
        edits.add_after(items[-1][-1], lines)
    else:
        append(edits, section, lines)


def _last_table(doc: Document, section: Section) -> range:
    numbers = range(section.start, section.end)
    head = next((number for number in reversed(numbers) if doc.is_table_head(number)), None)
    return (
        range(0)
        if head is None
        else range(head, next((n for n in range(head, section.end) if not doc.is_row(n)), section.end))
    )


def _file_rows(head: list[str], body: list[list[str]], files: list[TouchedFile]) -> list[str]:
    columns = range(len(head))
    named = [column for column in columns if PATH_COLUMNS & set(words(head[column]))]
    holding = [column for row in body[:5] for column, cell in enumerate(row[: len(head)]) if "/" in cell]
    path = (named or holding or [0])[0]
    others = [column for column in columns if column != path and key(head[column])]
    action = next(
        (column for column in others if _COLUMNS.get(key(head[column])) == "action"), next(iter(others), None)
    )
    stated = (row[action].partition("(")[0] for row in body[-50:] if action is not None and action < len(row))
    used = [word for cell in stated if len(words(cell)) == 1 for word in re.findall(r"\w+", cell)]
    filled = ({action: _worded(file.status, used), path: as_code(file.path)} for file in files)
    return [_row([row.get(column, "") for column in columns]) for row in filled]


def _extend_change_log(edits: Edits, section: Section, news: Accepted) -> None:
    doc = edits.doc
    if rows := _last_table(doc, section):
        edits.add_after(rows[-1], [_log_row(cells(doc.lines[rows[0]]), [cells(doc.lines[n]) for n in rows[2:]], news)])
    else:
        bullets = (
            doc.lines[n][0] for n in range(section.start, section.end) if n in doc.items and doc.lines[n][0] in "-*+"
        )
        append(edits, section, [f"{next(bullets, '-')} {as_text(news.at[:10])}: {_change(news)}"])


def _change(news: Accepted) -> str:
    status = as_text(news.story_status)
    return f"Implemented by {as_text(news.provider)} in run {as_code(news.run)}; status set to {status}"


def _log_row(head: list[str], body: list[list[str]], news: Accepted) -> str:
    meanings = [next((_COLUMNS[word] for word in words(name) if word in _COLUMNS), None) for name in head]
    if "description" not in meanings and meanings:
        spare = [column for column, meaning in enumerate(meanings) if meaning in (None, "action")]
        meanings[spare[-1] if spare else -1] = "description"
    versions = [cell for row in body for cell, meaning in zip(row, meanings, strict=False) if meaning == "version"]
    values = {"date": one_line(news.at[:10]), "version": _next_version(versions), "description": _change(news)}
    values["author"] = "@dev (aiox-delegate)"
    return _row([values.pop(meaning or "", "") for meaning in meanings])


def _next_version(versions: list[str]) -> str:
    found = [match for version in versions if (match := re.search(r"(v?)(\d{1,9}(?:\.\d{1,9}){0,3})", version))]
    if not found:
        return "1.0"
    *major, minor = max([int(part) for part in match[2].split(".")] for match in found)
    return found[-1][1] + ".".join(map(str, (*major, minor + 1)))


def _row(values: list[str]) -> str:
    return "| " + " | ".join(value.replace("|", "\\|") for value in values) + " |"
