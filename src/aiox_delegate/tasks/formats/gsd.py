"""GSD's plans: front matter, then sections in tags. Each is one task, and is finished once it has a summary."""

import re
from itertools import filterfalse
from pathlib import Path, PurePosixPath
from textwrap import dedent

from aiox_delegate.model.errors import InputError
from aiox_delegate.model.task import Accepted, Step, Task
from aiox_delegate.model.text import shorten, uncoloured
from aiox_delegate.system.read_yaml import load_yaml
from aiox_delegate.tasks.json_file import stripped
from aiox_delegate.tasks.markdown.blocks import split_inline, unmarked
from aiox_delegate.tasks.markdown.contract import orders_in_text, runners_in
from aiox_delegate.tasks.markdown.criteria import criteria_in_text, numbered_texts
from aiox_delegate.tasks.markdown.line_edits import EVIDENCE, as_code, as_text, evidence_lines
from aiox_delegate.tasks.markdown.path_lists import leading_paths
from aiox_delegate.tasks.markdown.vocabulary import is_blank
from aiox_delegate.tasks.task_file import PlanFolder, TaskFile

_FRONT_MATTER = re.compile(r"(?ms)^---[ \t]*\n(.*?)^---[ \t]*$")
_NAME = re.compile(r"(?:(.+)-)?PLAN(-.+)?\.md")
_FOR_GSD_ITSELF = ("execution_context", "output")  # These tell its own executor to commit, and to write the summary.
_ENTITIES = {"amp": "&", "lt": "<", "gt": ">", "quot": '"', "apos": "'"}

_WRAPPED = r"(?s)<!\[CDATA\[(.*)\]\]>|```\w*\n(.*)```|`([^`]*)`"
_SUCCEEDS = r"(?i)^run (?=[a-z])| (?:passes|succeeds)\b[^`]{0,200}+$"
_ONLY_SHORTENS = r" ?\|\s*+(?:head|tail)(?: -n)?(?: ?-?\d+)?(?=\s*(?:$|&&))"
_CANNOT_FAIL = r"(?:\|\||;)\s*(?:true|echo\b[^;&|]*)\s*$"
_ABSOLUTE_CD = r"""\bcd (?:"((?:/|~/|[A-Za-z]:)[^"]*)"|((?:/|~/|[A-Za-z]:)[^\s;&]*))\s*&&\s*"""


def recognises(file: TaskFile) -> bool:
    has_tags = re.search(r"(?<![^\r\n])<(?:objective|tasks)>", file.text)
    return bool(has_tags and (_NAME.fullmatch(file.name) or re.search(r"[\r\n](?:phase|files_modified):", file.text)))


def read(file: TaskFile) -> list[Task]:
    text = re.sub(r"\r\n?", "\n", uncoloured(file.text))
    front_matter = _FRONT_MATTER.search(text, 0, text.index("\n<") if "\n<" in text else 0)
    head = front_matter[1] if front_matter else ""
    _require_closed_tags(text, file.source)
    name = _id(file.name, head)
    summary = _summary_name(file.name)
    is_finished = file.folder.has(summary)
    work = _tagged(text, "task")
    files = _listed(head, "files_modified") + _listed(head, "files_created") + _listed(head, "files_deleted")
    for _, content in work:
        files += _entries("\n".join(_contents(content, "files")))
    allowed, allowed_prose = _paths(files)
    criteria, remarks = criteria_in_text("\n\n".join(_contents(text, "success_criteria")))
    checks = _Checks(file.folder, [content for opening, content in work if "checkpoint:" not in opening])
    closing_checks = [unmarked(line) for line in "\n".join(_contents(text, "verification")).split("\n")]
    depends_on, unknown = _dependencies(_listed(head, "depends_on"), name, file.folder)
    steps = tuple(_step(number, *tagged) for number, tagged in enumerate(work, 1))
    body = text[front_matter.end() :] if front_matter else text
    body = _without_sections(body, _FOR_GSD_ITSELF if remarks else (*_FOR_GSD_ITSELF, "success_criteria"))
    truths = _listed(head, "truths")
    if truths and criteria:
        body += "\n\nThese must be true afterwards:\n- " + "\n- ".join(truths)
    task = Task(
        format="gsd",
        id=name,
        title=_title(text) or name,
        status=f"done ({summary} exists)" if is_finished else None,
        state="finished" if is_finished else "ready",
        body=body,
        criteria=criteria or numbered_texts(truths or _contents(text, "done")),
        allowed=tuple(path for path in allowed if not path.endswith(summary)),
        allowed_prose=allowed_prose,
        forbidden_prose=stripped(orders_in_text("\n".join(_contents(text, "action")))),
        checks=stripped(checks.commands or _runners(closing_checks)),
        unrun_checks=stripped(checks.unrun),
        depends_on=depends_on,
        steps=steps,
        in_order=not depends_on and _listed(head, "wave") != ["1"],
        warnings=stripped([*remarks, *checks.warnings, *unknown]),
    )
    return [task]


def _id(file_name: str, head: str) -> str:
    named = _NAME.fullmatch(file_name)
    if named and named[1]:
        return named[1] + (named[2] or "")
    phase = [value.partition("-")[0] for value in _listed(head, "phase")]
    return "-".join(phase + _listed(head, "plan")) or file_name.removesuffix(".md")


def _title(text: str) -> str:
    objective = "".join(_contents(text, "objective")[:1])
    opening = " ".join(objective.partition("\n\n")[0].split())
    return shorten(opening.partition(". ")[0].rstrip("."), 100)


def _step(number: int, opening: str, content: str) -> Step:
    names = _contents(content, "name") + _contents(content, "what-built") + _contents(content, "decision")
    text = shorten(" ".join(names[0].split()), 200) if names else f"Task {number}"
    return Step(f"S{number}", f"{text} (human only)" if "checkpoint:" in opening else text)


# The sections only look like XML. They hold code with a bare `<` or `&`, so no XML parser reads them.


def _tagged(text: str, tag: str) -> list[tuple[str, str]]:
    """The opening tag and the content of each such section. One that is only named within a sentence is none."""
    found = []
    position = 0
    opening = re.compile(rf"(?m)(?:^[ \t]*+|(?<=>))(<{tag}(?: [^<>\n]*+)?>)")
    while opened := opening.search(text, position):
        position = text.find(f"</{tag}>", opened.end())
        if position < 0:
            break
        found.append((opened[1], dedent(text[opened.end() : position]).strip()))
    return found


def _contents(text: str, tag: str) -> list[str]:
    return [content for _, content in _tagged(text, tag)] if f"<{tag}" in text else []


def _unescaped(text: str) -> str:
    """Only XML's five. `html.unescape` would also change the `&copy=1` of an address."""
    return re.sub("&(amp|lt|gt|quot|apos);", lambda entity: _ENTITIES[entity[1]], text)


def _require_closed_tags(text: str, source: str) -> None:
    for tag in ("success_criteria", "automated"):
        start = text.rfind(f"<{tag}>")
        opens_its_line = not text[text.rfind("\n", 0, max(start, 0)) + 1 : max(start, 0)].strip()
        if start >= 0 and opens_its_line and text.find(f"</{tag}>", start) < 0:
            line = text.count("\n", 0, start) + 1
            raise InputError(f"{source}, line {line}: <{tag}> is never closed", f"end it with </{tag}>")


def _without_sections(body: str, tags: tuple[str, ...]) -> str:
    for tag in tags:
        before, opening, rest = body.partition(f"\n<{tag}>")
        _, closing, after = rest.partition(f"</{tag}>")
        if opening and closing:
            body = before + after
    return body.strip()


def _listed(head: str, name: str) -> list[str]:
    """The values of one key. Models write this YAML, and it is often invalid as a whole."""
    found = re.search(rf"(?m)^([ \t]*+){name}:(.*+)((?>(?:\n(?:\1[ \t-].*+|[ \t]*+$))*))", head)
    if not found:
        return []
    lines = [line.partition(" # ")[0].strip() for line in (found[2] + found[3]).split("\n")]
    if lines[0] or "".join(lines).startswith("["):
        return split_inline(" ".join(lines).strip().removeprefix("[").removesuffix("]"), ",")
    items = re.split(r"\n- ", "\n".join(lines))[1:]
    return [_unquoted(" ".join(item.split())) for item in items]


def _unquoted(value: str) -> str:
    if value[:1] not in ("'", '"'):
        return value
    try:
        return str(load_yaml(value, "a value", typed=False)) if "\\" in value else value.strip(value[0])
    except InputError:
        return value


def _entries(text: str) -> list[str]:
    return [entry for line in text.split("\n") for entry in split_inline(unmarked(line), ",")]


def _paths(entries: list[str]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The paths, and the entries that are prose or lie outside the project."""
    paths, prose = [], []
    for entry in filterfalse(is_blank, entries):
        named = [path for path in leading_paths(entry)[0] if not path.startswith(("/", "~", ".."))]
        paths += named
        if not named:
            prose.append(entry)
    return stripped(paths), stripped(prose)


class _Checks:
    """What the tasks' `<verify>` sections ask to have run."""

    def __init__(self, folder: PlanFolder, tasks: list[str]) -> None:
        self.folder = folder
        self.commands: list[str] = []
        self.unrun: list[str] = []
        self.warnings: list[str] = []
        for verify in _contents("\n".join(tasks), "verify"):
            automated = _contents(verify, "automated")
            for command in automated:
                self._add_declared(_unescaped(command))
            if not automated:
                self._add_described(_unescaped(verify))

    def _add_declared(self, written: str) -> None:
        wrapped = re.fullmatch(_WRAPPED, written)
        command = wrapped[wrapped.lastindex or 0].strip() if wrapped else written
        command = re.sub(_ONLY_SHORTENS, "", command)  # `| tail` would hide a failure.
        command = re.sub(_ABSOLUTE_CD, self._within_project, command)
        if not command or command.startswith(("MISSING", "N/A")):
            self._leave(written, "it is not a command")
        elif re.search(_CANNOT_FAIL, command[-300:]):
            self._leave(written, "it cannot fail")
        else:
            self.commands.append(f"set -e\n{command}" if "\n" in command else command)

    def _add_described(self, text: str) -> None:
        """Older plans mix commands with what to look for. Only a known runner's exit code says what is meant."""
        lines = [unmarked(line) for line in text.split("\n") if line.strip() and not line.lstrip().startswith("```")]
        self.commands += _runners(lines)
        if others := [line for line in lines if not _runners([line])]:
            self._leave(others[0], "it is not in <automated>, and is no known test or build runner")

    def _leave(self, text: str, why: str) -> None:
        self.unrun.append(shorten(text, 80))
        if len(self.unrun) <= 3:
            self.warnings.append(f"this check is not run, since {why}: {shorten(text, 80)}")

    def _within_project(self, change: re.Match[str]) -> str:
        """A check runs in a copy of the tree, so the path of the author's checkout would check the wrong files."""
        written = change[1] or change[2]
        parts = PurePosixPath(written.replace("\\", "/")).parts[1:]
        above = self.folder.path.parents if self.folder.path else ()
        root = next((folder.parent for folder in above if folder.name == ".planning"), None)
        if parts[:1] == ("tmp",) and not (root and Path(written).is_relative_to(root)):
            return change[0]
        inner = _below(root, parts) if root else ""
        self.warnings.append(f"a check's `cd {written}` is taken to mean {inner or 'the top'} of this project")
        return f'cd "{inner}" && ' if inner else ""


def _runners(lines: list[str]) -> list[str]:
    return [command for line in lines for command in runners_in(re.sub(_SUCCEEDS, "", line))]


def _below(root: Path, parts: tuple[str, ...]) -> str:
    """The end of another checkout's path that is a folder under `root`."""
    first = parts.index(root.name) + 1 if root.name in parts else 0
    for start in range(first, min(len(parts), 20)):
        inner = "/".join(parts[start:])
        if PlanFolder(root).has(inner):
            return inner
    return ""


def _dependencies(written: list[str], own_id: str, folder: PlanFolder) -> tuple[tuple[str, ...], list[str]]:
    """The ids, and a warning for each entry that is none. Within a phase, `1` and `03-1` both mean `03-01`."""
    phase = own_id.rpartition("-")[0]
    ids, warnings = [], []
    for entry in written:
        name = re.sub(r"(?i)-(?:PLAN|SUMMARY)(?:\.md)?$", "", entry.partition(" ")[0].rpartition("/")[2])
        other_phase, _, number = name.rpartition("-")
        spellings = [name, f"{phase}-{name}", f"{phase}-{name:0>2}", f"{other_phase:0>2}-{number:0>2}"]
        known = [spelling for spelling in spellings if folder.has(f"{spelling}-PLAN.md")]
        if known:
            ids.append(known[0])
        elif re.fullmatch(r"\w?[\d.]+\w?-\d+\w?", name):
            ids.append(spellings[-1])
        else:
            warnings.append(f"{own_id} depends on {entry}, which names no plan: make sure that it is finished")
    return stripped(ids), warnings


# The summary, which an accept writes so that the plan is not run again.


def _summary_name(plan_name: str) -> str:
    before, found, after = plan_name.rpartition("PLAN")
    return f"{before}SUMMARY{after}" if found else f"{plan_name.removesuffix('.md')}-SUMMARY.md"


def summary_file(plan: Path, task: Task) -> Path:
    return plan.with_name(_summary_name(plan.name))


def write_summary(existing: bytes, plan: Path, task: Task, news: Accepted) -> bytes:
    """A summary that is there already keeps its text, and gets the evidence at its end."""
    evidence = evidence_lines(news)
    if evidence[0].encode() in existing:
        return existing
    lines = ["", f"## {EVIDENCE}", "", *evidence, ""]
    if not existing:
        files = [f"- {as_code(file.path)} ({file.status})" for file in news.files]
        heading = f"# {as_text(task.id or '')} Summary"
        lines = [heading, "", as_text(task.title), "", "## Files Created/Modified", "", *files, *lines]
    return existing + "\n".join(lines).encode()
