"""AIDF tasks, and the report that tools keep under their status heading."""

import re

from msgspec.structs import replace

from aiox_delegate.model.task import Accepted, Blocked, Resumed, Task, TouchedFile
from aiox_delegate.model.text import one_line, plural, printable, shorten
from aiox_delegate.tasks.markdown import line_edits
from aiox_delegate.tasks.markdown.blocks import split_inline, unmarked
from aiox_delegate.tasks.markdown.contract import Style, body_lines, read_work_item
from aiox_delegate.tasks.markdown.criteria import texts_under
from aiox_delegate.tasks.markdown.document import Document, Section, split_label
from aiox_delegate.tasks.markdown.fields import StatusPlace, status_places, status_sections, title_of, value_of
from aiox_delegate.tasks.markdown.line_edits import Edits, as_code, as_text, write_status
from aiox_delegate.tasks.markdown.vocabulary import key, state_of
from aiox_delegate.tasks.task_file import NewsById, TaskFile, only

ASK = "@developer: Review and provide guidance, then run"
_FACTS = (
    "started", "iterations", "blocked at", "failed at", "completed", "completed at", "resumed at", "previous attempt",
    "status", "iterations in this attempt",
)  # fmt: skip
LOG, ISSUE, ERROR, FILES, RESUMES = (
    "Execution Log", "Blocking Issue", "Error", "Files Modified", "Resume Attempt History",
)  # fmt: skip


class StatusReport:
    """The lines that a tool wrote under the status heading, by the subsection that they stand in."""

    def __init__(self, doc: Document) -> None:
        self.doc = doc
        sections = status_sections(doc)
        blocked = [section for section in sections if "blocked" in key(section.title)]
        self.section = next(iter(blocked or sections), None)
        self.parts: dict[str, list[int]] = {title: [] for title in (LOG, ISSUE, ERROR, FILES, RESUMES, ASK)}
        if self.section:
            self._read(self.section)

    def _read(self, section: Section) -> None:
        doc, part = self.doc, None
        titles = {key(title): title for title in self.parts}
        for block in doc.walk(range(section.start + 1, section.end)):
            line = doc.lines[block.start]
            if block.start in doc.headings:
                part = titles.get(key(line))
            if line.startswith(ASK):
                if doc.kinds[block.start - 1] == "rule":
                    self.parts[ASK].append(block.start - 1)
                self.parts[ASK].append(block.start)
            elif part and (block.start in doc.headings or self._belongs(part, block.start)):
                self.parts[part] += block if block.start in doc.fences else block[:1]

    def _belongs(self, part: str, number: int) -> bool:
        line = self.doc.lines[number]
        if part in (ISSUE, ERROR):
            return number in self.doc.fences and len(self.parts[part]) == 1
        if part == FILES:
            is_code = unmarked(line).startswith("`") and line.rstrip().endswith("`")
            return line.strip() == "_None_" or (number in self.doc.items and is_code)
        label = split_label(line)
        return number in self.doc.items and label is not None and key(label[0]) in _FACTS

    def lines(self, part: str) -> list[str]:
        return [self.doc.lines[number] for number in self.parts[part] if number not in self.doc.headings]

    def fact(self, part: str, name: str) -> str:
        for line in reversed(self.lines(part)):
            label = split_label(line)
            if label and key(label[0]) == name:
                return line[label[1] :].strip()
        return "unknown"

    def numbers(self, *kept: str) -> set[int]:
        """The report's lines and the blank ones under them, without the subsections in `kept`."""
        found: set[int] = set()
        for part, numbers in self.parts.items():
            if part not in kept:
                found.update(numbers)
        for number in range(min(found, default=0), max(found, default=0)):
            if self.doc.kinds[number] == "blank" and number - 1 in found:
                found.add(number)
        return found


def read(file: TaskFile) -> list[Task]:
    doc, fields = file.doc, file.fields
    report, heading = StatusReport(doc), title_of(doc)
    task = read_work_item(doc, fields, "aidf-task", Style(scope_names_files=True))
    shown = set(body_lines(doc))
    if report.section:
        # Guidance may stand anywhere under the status, and the executor must know what blocked the work.
        shown.update(doc.lines_between(report.section.start, report.section.end, ("evidence",)))
        shown -= {report.section.start, *report.numbers(ISSUE, ERROR)}
    number, title = _split_title(heading) if heading else (None, "")
    goal = next((doc.text(doc.content(section)) for section in doc.headed("goal")), "")
    task = replace(
        task,
        id=value_of(fields, "task id", "id") or number,
        title=title or shorten(goal.partition("\n")[0], 100),
        body=doc.text(sorted(shown)),
        roles=_roles(doc),
        test_cases=tuple(texts_under(doc, doc.find("test cases"))),
    )
    return [task]


def _split_title(heading: Section) -> tuple[str | None, str]:
    """The task's number, and its title. What follows `Task:` is all title."""
    title = re.sub(r"(?i)^\W*+task\b[\s:—–-]*+", "", heading.title)
    number = re.match(r"#?([A-Z]{0,8}-?\d[\w.-]*)(?::| [—–-]) +", title)
    if number and heading.value != title:
        return number[1], title[number.end() :]
    return None, title


def _roles(doc: Document) -> tuple[str, ...]:
    """The suggested roles. A task that suggests none is a developer's."""
    listed = texts_under(doc, doc.find("roles"))
    names = []
    for text in listed:
        for part in split_inline(text):
            names += re.findall(r"\w[\w-]*", part.lower())[:1]
    return tuple(dict.fromkeys(names)) or ("developer",)


# Rewriting the status section. Whatever a person added to it is kept.


def write(file: TaskFile, all_news: NewsById) -> str:
    doc, news = file.doc, only(all_news)
    edits, report = Edits(doc), StatusReport(doc)
    places = status_places(doc, file.fields)
    was_blocked = any(state_of(place.wording) == "blocked" for place in places)
    if isinstance(news, Resumed):
        if was_blocked and report.section and report.fact(RESUMES, "resumed at") != as_text(news.at):
            _note_resume(edits, report, report.section, news)
    elif isinstance(news, Blocked):
        _rewrite(edits, report, places, "BLOCKED", _blocked(report, news))
    elif isinstance(news, Accepted) and not line_edits.has_evidence(doc, news):
        _complete(edits, report, places, news, was_blocked)
    return edits.result()


def _complete(edits: Edits, report: StatusReport, places: list[StatusPlace], news: Accepted, was_blocked: bool) -> None:
    line_edits.tick_criteria(edits, news)
    line_edits.tick_definition_of_done(edits, news)
    line_edits.tick_test_cases(edits, news)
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
    if lines and "Previous attempt" in lines[-1]:
        lines += _facts(**ending)
    return _part(RESUMES, lines)


def _blocked(report: StatusReport, news: Blocked) -> list[str]:
    reason = printable(news.reason.replace("\r\n", "\n")).strip()
    longest_run = max(map(len, re.findall("`+", reason)), default=0)
    fence = "`" * max(3, longest_run + 1)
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
