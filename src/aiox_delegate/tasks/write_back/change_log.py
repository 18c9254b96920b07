"""Adding an accepted run to a story's Change Log, which is a table or a list."""

import re

from aiox_delegate.model.task import Accepted
from aiox_delegate.model.text import one_line
from aiox_delegate.tasks.markdown.blocks import cells
from aiox_delegate.tasks.markdown.document import Section
from aiox_delegate.tasks.markdown.vocabulary import table, words
from aiox_delegate.tasks.write_back.line_edits import Edits, as_code, as_text
from aiox_delegate.tasks.write_back.work_record import append, last_table, table_row

_COLUMNS = table({
    "date": "date, data, fecha, when, timestamp",
    "version": "version, versao, ver, rev",
    "author": "author, autor, by, who, agent, agente, quem, responsavel",
    "description": "description, descricao, descripcion, change, changes, summary, mudanca, mudancas, alteracao, "
    "alteracoes, cambio, cambios",
})  # fmt: skip


def new_change_log(news: Accepted) -> list[str]:
    head = ["Date", "Version", "Description", "Author"]
    return [table_row(head), table_row(["---"] * len(head)), _row(head, [], news)]


def extend_change_log(edits: Edits, section: Section, news: Accepted) -> None:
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
