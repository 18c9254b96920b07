"""AIDF tasks. Their status section is the tool's to rewrite; whatever a person added to it is kept."""

import re

from msgspec.structs import replace

from aiox_delegate.model.task import Accepted, Blocked, News, Resumed, Task, TouchedFile
from aiox_delegate.model.text import one_line, plural, printable, shorten
from aiox_delegate.tasks import status
from aiox_delegate.tasks.blocks import unmarked
from aiox_delegate.tasks.contract import read_work_item
from aiox_delegate.tasks.document import Document, Section, split_label
from aiox_delegate.tasks.edits import Edits, as_code, as_text
from aiox_delegate.tasks.fields import Field, title_of, value_of
from aiox_delegate.tasks.vocabulary import RECORDS, key, state_of

_ASK = "@developer: Review and provide guidance, then run"
_FACTS = (
    "started", "iterations", "blocked at", "failed at", "completed", "completed at", "resumed at", "previous attempt",
    "status", "iterations in this attempt",
)  # fmt: skip
_LOG, _ISSUE, _ERROR, _FILES, _RESUMES = (
    "Execution Log", "Blocking Issue", "Error", "Files Modified", "Resume Attempt History",
)  # fmt: skip


class _Report:
    """The lines that a tool wrote under the status heading, by the subsection that they stand in."""

    def __init__(self, doc: Document) -> None:
        self.doc = doc
        sections = status.status_sections(doc)
        self.section = next((s for s in sections if "blocked" in key(s.title)), next(iter(sections), None))
        self.parts: dict[str, list[int]] = {title: [] for title in (_LOG, _ISSUE, _ERROR, _FILES, _RESUMES, _ASK)}
        if self.section:
            self._read(self.section)

    def _read(self, section: Section) -> None:
        doc, part = self.doc, None
        titles = {key(title): title for title in self.parts}
        for block in doc.walk(range(section.start + 1, section.end)):
            line = doc.lines[block.start]
            if block.start in doc.headings:
                part = titles.get(key(line))
            if line.startswith(_ASK):
                self.parts[_ASK] += [block.start - 1] * (doc.kinds[block.start - 1] == "rule") + [block.start]
            elif part and (block.start in doc.headings or self._belongs(part, block.start)):
                self.parts[part] += block if block.start in doc.fences else block[:1]

    def _belongs(self, part: str, number: int) -> bool:
        line = self.doc.lines[number]
        if part in (_ISSUE, _ERROR):
            return number in self.doc.fences and len(self.parts[part]) == 1
        if part == _FILES:
            return line.strip() == "_None_" or (
                number in self.doc.items and unmarked(line)[:1] == "`" == line.rstrip()[-1]
            )
        label = split_label(line)
        return number in self.doc.items and label is not None and key(label[0]) in _FACTS

    def lines(self, part: str) -> list[str]:
        return [self.doc.lines[number] for number in self.parts[part] if number not in self.doc.headings]

    def fact(self, part: str, name: str) -> str:
        labelled = ((split_label(line), line) for line in reversed(self.lines(part)))
        return next(
            (line[label[1] :].strip() for label, line in labelled if label and key(label[0]) == name), "unknown"
        )

    def numbers(self, *kept: str) -> set[int]:
        """Its lines and the blank ones under them, less the subsections in `kept`."""
        found = {number for part, numbers in self.parts.items() if part not in kept for number in numbers}
        for number in range(min(found, default=0), max(found, default=0)):
            if self.doc.kinds[number] == "blank" and number - 1 in found:
                found.add(number)
        return found


def read(doc: Document, fields: list[Field]) -> Task:
    report, heading = _Report(doc), title_of(doc)
    task = read_work_item(doc, fields, "aidf-task")
    shown = set(doc.lines_between(0, len(doc.lines), RECORDS))
    if report.section:
        # Guidance may stand anywhere under the status, and the executor must know what blocked the work.
        shown.update(doc.lines_between(report.section.start, report.section.end, ("evidence",)))
        shown -= {report.section.start, *report.numbers(_ISSUE, _ERROR)}
    title = re.sub(r"(?i)^\W*+task\b[\s:—–-]*+", "", heading.title if heading else "")
    goal = next((doc.text(doc.content(section)) for section in doc.headed("goal")), "")
    number = re.match(r"#?([A-Z]{0,8}-?\d[\w.-]*)(?::| [—–-]) +", title) if heading and heading.value != title else None
    return replace(
        task,
        id=value_of(fields, "task id", "id") or (number[1] if number else None),
        title=title[number.end() if number else 0 :] or shorten(goal.partition("\n")[0], 100),
        body=doc.text(sorted(shown)),
    )


def write(doc: Document, fields: list[Field], news: News) -> str:
    from aiox_delegate.tasks import records

    edits, report = Edits(doc), _Report(doc)
    places = status.places(doc, fields)
    was_blocked = any(state_of(place.wording) == "blocked" for place in places)
    if isinstance(news, Resumed):
        if was_blocked and report.section and report.fact(_RESUMES, "resumed at") != as_text(news.at):
            _note_resume(edits, report, report.section, news)
    elif isinstance(news, Blocked):
        _rewrite(edits, report, places, "BLOCKED", _blocked(report, news))
    elif not records.has_evidence(doc, news):
        records.tick_work(edits, doc.find("done"))
        lines = _completed(report, news, was_blocked)
        if evidence := records.find_record(doc, "evidence"):
            records.append(edits, evidence, records.evidence_lines(news))
        else:
            lines += _part(records.EVIDENCE, records.evidence_lines(news))
        history = _history(report, news) if was_blocked and report.parts[_LOG] else []
        _rewrite(edits, report, places, "COMPLETED" if history else "✅ COMPLETED", lines, history)
    return edits.result()


def _rewrite(
    edits: Edits,
    report: _Report,
    places: list[status.Place],
    state: str,
    lines: list[str],
    above: list[str] | None = None,
) -> None:
    doc, section = edits.doc, report.section
    status.write_status(edits, places, state.split()[-1])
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
    return _part(_FILES, list(dict.fromkeys(lines)) or ["_None_"])


def _resumes(report: _Report, **ending: object) -> list[str]:
    """The history of resumes, with the ending of the last one if that is still open."""
    lines = report.lines(_RESUMES)
    return _part(_RESUMES, lines + (_facts(**ending) if lines and "Previous attempt" in lines[-1] else []))


def _blocked(report: _Report, news: Blocked) -> list[str]:
    reason = printable(news.reason.replace("\r\n", "\n")).strip()
    fence = "`" * max(3, max(map(len, re.findall("`+", reason)), default=0) + 1)
    is_repeat = report.fact(_LOG, "blocked at") == as_text(news.at)
    return [
        *_part(_LOG, _facts(started=as_text(news.started_at), iterations=news.attempts, blocked_at=as_text(news.at))),
        *_part(_ISSUE, [fence, *reason.split("\n"), fence]),
        *_files(news.files, []),
        *(_resumes(report) if is_repeat else _resumes(report, blocked_at=as_text(news.at), status="blocked")),
        *("", "---", f"{_ASK} {as_code(news.resume_command)}"),
    ]


def _note_resume(edits: Edits, report: _Report, section: Section, news: Resumed) -> None:
    previous = f"Iteration {report.fact(_LOG, 'iterations')}, blocked at {report.fact(_LOG, 'blocked at')}"
    lines = _facts(resumed_at=as_text(news.at), previous_attempt=previous)
    if report.parts[_RESUMES]:
        edits.add_after(report.parts[_RESUMES][-1], lines)
    else:
        before = min(report.parts[_ASK], default=edits.doc.last_line(section) + 1)
        edits.add_block(before, _at_level(_part(_RESUMES, lines)[1:], section.level))


def _completed(report: _Report, news: Accepted, was_blocked: bool) -> list[str]:
    log = _part(_LOG, _facts(completed_at=as_text(news.at), iterations=news.attempts))
    return log + _files(news.files, [] if was_blocked else report.lines(_FILES))


def _history(report: _Report, news: Accepted) -> list[str]:
    before = report.fact(_LOG, "iterations")
    since = news.attempts - int(before) if before.isdecimal() and len(before) < 9 else 0
    block = _facts(
        started=report.fact(_LOG, "started"),
        blocked_at=report.fact(_LOG, "blocked at"),
        iterations_before_block=before,
        blocking_issue=as_text(one_line(" ".join(" ".join(report.lines(_ISSUE)[1:-1]).split()))) or "unknown",
    )
    completion = _facts(
        resumed_at=report.fact(_RESUMES, "resumed at"),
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
