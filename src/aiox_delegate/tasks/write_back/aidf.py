"""Rewriting the status section of an AIDF task. Whatever a person added to it is kept."""

import re

from aiox_delegate.model.task import Accepted, Blocked, News, Resumed, TouchedFile
from aiox_delegate.model.text import one_line, plural, printable
from aiox_delegate.tasks.formats.aidf import ASK, FILES, ISSUE, LOG, RESUMES, StatusReport
from aiox_delegate.tasks.markdown.document import Document, Section
from aiox_delegate.tasks.markdown.fields import Field, StatusPlace, status_places
from aiox_delegate.tasks.markdown.vocabulary import state_of
from aiox_delegate.tasks.write_back import line_edits
from aiox_delegate.tasks.write_back.line_edits import Edits, as_code, as_text, write_status


def write(doc: Document, fields: list[Field], news: News) -> str:
    edits, report = Edits(doc), StatusReport(doc)
    places = status_places(doc, fields)
    was_blocked = any(state_of(place.wording) == "blocked" for place in places)
    if isinstance(news, Resumed):
        if was_blocked and report.section and report.fact(RESUMES, "resumed at") != as_text(news.at):
            _note_resume(edits, report, report.section, news)
    elif isinstance(news, Blocked):
        _rewrite(edits, report, places, "BLOCKED", _blocked(report, news))
    elif not line_edits.has_evidence(doc, news):
        _complete(edits, report, places, news, was_blocked)
    return edits.result()


def _complete(edits: Edits, report: StatusReport, places: list[StatusPlace], news: Accepted, was_blocked: bool) -> None:
    line_edits.tick_criteria(edits, news)
    line_edits.tick_definition_of_done(edits, news)
    lines = _completed(report, news, was_blocked)
    evidence = line_edits.find_record(edits.doc, "evidence")
    if evidence:
        line_edits.append(edits, evidence, line_edits.evidence_lines(news))
    else:
        lines += _part(line_edits.EVIDENCE, line_edits.evidence_lines(news))
    history = _history(report, news) if was_blocked and report.parts[LOG] else []
    wording = "COMPLETED" if history else "✅ COMPLETED"
    _rewrite(edits, report, places, wording, lines, history)


def _rewrite(
    edits: Edits,
    report: StatusReport,
    places: list[StatusPlace],
    state: str,
    lines: list[str],
    above: list[str] | None = None,
) -> None:
    doc, section = edits.doc, report.section
    write_status(edits, places, state.split()[-1])
    if not section:
        goal = next(iter(doc.headed("goal")), None)
        before = min(goal.end, doc.end) if goal else doc.end
        level = min(doc.headings.get(before, 2), goal.level if goal else 2)
        edits.add_block(before, [f"{'#' * level} Status: {state}", *_at_level(lines, level)])
        return
    edits.lines[section.start] = f"{'#' * section.level} Status: {state}"
    edits.removed = report.numbers()
    before = min(edits.removed, default=doc.last_line(section) + 1)
    if section.start in doc.underlined:
        edits.removed.add(section.start + 1)
    if above:
        edits.add_block(section.start, _at_level(above, section.level))
    edits.add_block(before, _at_level(lines[1:], section.level))


def _at_level(lines: list[str], level: int) -> list[str]:
    """Headings are drafted for a status at level 2. A fenced reason stays as it is."""
    moved, fence = [], ""
    for line in lines:
        if line.startswith("```") and fence in ("", line):
            fence = "" if fence else line
        moved.append("#" * level + line[2:] if line.startswith("##") and not fence else line)
    return moved


def _part(title: str, lines: list[str]) -> list[str]:
    return ["", f"### {title}", *lines] if lines else []


def _facts(**facts: object) -> list[str]:
    return [f"- **{name.replace('_', ' ').capitalize()}:** {value}" for name, value in facts.items()]


def _files(files: tuple[TouchedFile, ...], earlier: list[str]) -> list[str]:
    lines = [line for line in earlier if line.strip() != "_None_"] + [f"- {as_code(file.path)}" for file in files]
    return _part(FILES, list(dict.fromkeys(lines)) or ["_None_"])


def _resumes(report: StatusReport, **ending: object) -> list[str]:
    """The history of resumes, with the ending of the last one if that is still open."""
    lines = report.lines(RESUMES)
    return _part(RESUMES, lines + (_facts(**ending) if lines and "Previous attempt" in lines[-1] else []))


def _blocked(report: StatusReport, news: Blocked) -> list[str]:
    reason = printable(news.reason.replace("\r\n", "\n")).strip()
    fence = "`" * max(3, max(map(len, re.findall("`+", reason)), default=0) + 1)
    is_repeat = report.fact(LOG, "blocked at") == as_text(news.at)
    return [
        *_part(LOG, _facts(started=as_text(news.started_at), iterations=news.attempts, blocked_at=as_text(news.at))),
        *_part(ISSUE, [fence, *reason.split("\n"), fence]),
        *_files(news.files, []),
        *(_resumes(report) if is_repeat else _resumes(report, blocked_at=as_text(news.at), status="blocked")),
        *("", "---", f"{ASK} {as_code(news.resume_command)}"),
    ]


def _note_resume(edits: Edits, report: StatusReport, section: Section, news: Resumed) -> None:
    previous = f"Iteration {report.fact(LOG, 'iterations')}, blocked at {report.fact(LOG, 'blocked at')}"
    lines = _facts(resumed_at=as_text(news.at), previous_attempt=previous)
    if report.parts[RESUMES]:
        edits.add_after(report.parts[RESUMES][-1], lines)
    else:
        before = min(report.parts[ASK], default=edits.doc.last_line(section) + 1)
        edits.add_block(before, _at_level(_part(RESUMES, lines)[1:], section.level))


def _completed(report: StatusReport, news: Accepted, was_blocked: bool) -> list[str]:
    log = _part(LOG, _facts(completed_at=as_text(news.at), iterations=news.attempts))
    return log + _files(news.files, [] if was_blocked else report.lines(FILES))


def _history(report: StatusReport, news: Accepted) -> list[str]:
    before = report.fact(LOG, "iterations")
    since = news.attempts - int(before) if before.isdecimal() and len(before) < 9 else 0
    block = _facts(
        started=report.fact(LOG, "started"),
        blocked_at=report.fact(LOG, "blocked at"),
        iterations_before_block=before,
        blocking_issue=as_text(one_line(" ".join(" ".join(report.lines(ISSUE)[1:-1]).split()))) or "unknown",
    )
    completion = _facts(
        resumed_at=report.fact(RESUMES, "resumed at"),
        completed_at=as_text(news.at),
        total_iterations=news.attempts,
        files_modified=plural(len(news.files), "file"),
    )
    resumes = _resumes(
        report, completed_at=as_text(news.at), status="completed", iterations_in_this_attempt=max(since, 1)
    )
    return [
        "## Execution History",
        *_part("Original Block", block),
        *resumes,
        *_part("Resume and Completion", completion),
        "",
        "---",
    ]
