"""The commands that a file asks to have run."""

import re
from collections.abc import Iterator

from aiox_delegate.model.known_runners import is_known_runner
from aiox_delegate.model.task import Format
from aiox_delegate.model.text import shorten
from aiox_delegate.tasks.markdown.blocks import cells, code_spans, introduces, split_inline, unmarked
from aiox_delegate.tasks.markdown.document import LABEL, Document, Section
from aiox_delegate.tasks.markdown.vocabulary import Role, is_blank, key

_NOT_A_COMMAND = "this line is not run as a check, since it is not a command in backticks"
_UNKNOWN_RUNNER = "a command is not run, since it is not a known test or build runner; pass it with --check"
_OTHER_LISTS: tuple[Role, ...] = ("allowed", "forbidden", "non-goals", "criteria", "done", "tasks", "notes")
_SHELLS = ("", "bash", "sh", "shell", "zsh", "console", "text")
_REFUSAL = r"(?i)\b(?:do not|don't|never|skip|avoid|n[aã]o (?:rod|execut|us)\w+|no ejecut\w+|nunca)\b"
_NOT_TO_RUN = r"(?i)(?:\bnot|n't|\bnever|\bn[aã]o|\bno) (?:\w+ ){0,2}(?:run|needed|required|rod[ae]|e[xj]ecut|neces)"
# How a line starts or ends that describes a check and is none.
_SENTENCE = (
    r"(?:make sure|ensure|verify|check|confirm|all|no|it|todos|verificar|garantir|tests|lint|build)(?!\S)|"
    r"[\w/-]++\.(?!sh\b)[a-z]++ [a-z]|[\w ]* (?:pass|passes|passa|passam|pasa|pasan|works|succeeds)\.?$"
)
_OPENS_WITH_CODE = r"(?i)(?:[\w* -]{1,30}:\**\s*|(?:run|execute|rodar|executar|ejecutar) |\W{0,4})`"
_A_NAME = r"[\w/-]+\.(?!sh)\w+|\S*\(\)|[A-Z]++ .*|"  # A file, a function, or `GET /orders`.
_AFFECTS_LATER_LINES = r"(?:cd|export|source|set|if|for|while|case|\.) [^&]*$|\w+=\S*$|.*(?:<<|[|&{(]$)"
_GRAMMAR = frozenset("the is are be must should that with when que deve devem debe deben está estão sem sin".split())
_LAUNCHERS = frozenset("npm npx pnpm yarn bun make just cargo go uv poetry docker gradle mvn dotnet bundle".split())


def read_checks(doc: Document, kind: Format) -> tuple[list[str], dict[str, str]]:
    """The commands, and each line that asks for a check and is not run, with a warning."""
    commands: list[str] = []
    sentences, unknown = [], []
    for text, is_code, is_declared in _candidate_lines(doc, kind):
        found = _promised(text, is_code) if is_declared else _runners(text)
        if found:
            commands += found
        elif is_declared and not is_blank(text) and not introduces(text):
            sentences.append(shorten(text, 80))
        elif _is_unknown_command(text):
            unknown.append(code_spans(text)[0])
    unrun = {sentence: f"{_NOT_A_COMMAND}: {sentence}" for sentence in sentences}
    unrun |= {command: f"{_UNKNOWN_RUNNER}: {command}" for command in unknown if command not in commands}
    return commands, unrun


def _candidate_lines(doc: Document, kind: Format) -> Iterator[tuple[str, bool, bool]]:
    """Each line that may hold a check, whether it is shell code, and whether its section declares checks."""
    for section in doc.find("checks") + doc.find("testing"):
        if kind == "aiox-task" and section.level > 2:
            continue  # What a step of a procedure checks may hold for one branch of it only.
        is_declared = section.role == "checks" and (kind == "prompt" or not _is_a_topic(section))
        for text, is_code in _lines(doc, section):
            yield text, is_code, is_declared


def commands_under(doc: Document, section: Section) -> list[str]:
    """The commands of a section that describes how to check, in sentences as well as in code."""
    commands = []
    for text, is_code in _lines(doc, section):
        commands += _promised(text, is_code) if is_code or "`" in text else _runners(text)
    return commands


def _promised(text: str, is_code: bool) -> list[str]:
    return [text] if is_code else _declared(text)


def _is_unknown_command(text: str) -> bool:
    """Whether a line under Testing opens with a command that will not be run."""
    spans = code_spans(text) if text.startswith("`") else []
    return bool(spans) and " " in spans[0] and len(spans[0]) < 200 and _is_command(spans[0]) and not _refuses(text)


def _is_a_topic(section: Section) -> bool:
    """Deep in a story's design, "Checks" is what the new code is to check."""
    parent = section.parent
    is_deep = parent is not None and 1 < parent.level < LABEL and parent.role in (None, "notes", "tasks", "steps")
    return is_deep and key(section.title) == "checks" and not section.within({"testing"})


def _lines(doc: Document, section: Section) -> Iterator[tuple[str, bool]]:
    """Each line of text, and whether it comes from a block of shell code."""
    if section.level >= LABEL or "`" in section.value:
        for part in _up_to_a_refusal(split_inline(section.value, ",")):
            yield part, False
    is_refused = False  # True under a title such as "Do not run:".
    for number in doc.content(section, _OTHER_LISTS):
        text = unmarked(doc.lines[number])
        if doc.kinds[number] == "heading" or (doc.kinds[number] == "text" and introduces(text)):
            is_refused = _refuses(text)
        if not is_refused:
            yield from _lines_at(doc, number, text)


def _lines_at(doc: Document, number: int, text: str) -> Iterator[tuple[str, bool]]:
    if number in doc.fences and doc.language(number) in _SHELLS:
        yield from _lines_of_fence(doc, number)
    elif doc.is_row(number):
        row = [] if _refuses(text) else cells(doc.lines[number])
        yield from ((cell, False) for cell in row if cell.startswith("`"))
    elif doc.kinds[number] == "text":
        yield text, False


def _lines_of_fence(doc: Document, fence: int) -> Iterator[tuple[str, bool]]:
    names_a_shell = doc.language(fence) not in ("", "text")
    lines = [doc.lines[number].strip() for number in doc.inside(fence)]
    for command in _script(lines):
        yield command, names_a_shell or "\n" in command or _is_command(command)


def _up_to_a_refusal(parts: list[str]) -> Iterator[str]:
    """In "npm test, do not run a, b", nothing after the refusal is meant to run."""
    for part in parts:
        yield part
        if _refuses(part):
            return


def _refuses(text: str) -> bool:
    """Whether the words around a command say not to run it."""
    before, _, after = re.sub(r"`[^`]*+`|\"[^\"]*+\"", "`", text).partition("`")
    return bool(re.search(_REFUSAL, before) or re.search(_NOT_TO_RUN, f"{before} {after}"))


def _is_command(text: str) -> bool:
    """Whether a line without backticks reads as shell, and not as a sentence."""
    if not re.match(r"[a-z./\[!(]|[A-Z_]++=|\$ ", text) or re.match(_SENTENCE, text) or re.match(_REFUSAL, text):
        return False
    if re.search(r" -+\w|[\"|&<>$]| '", text):
        return True
    said = text.split()
    is_call = len(said) <= 3 or said[0] in _LAUNCHERS or re.search(r"[/.=]\w", text)
    return bool(is_call) and _GRAMMAR.isdisjoint(said)


def _script(lines: list[str]) -> list[str]:
    """The commands of a code block. Where some lines have a `$` prompt, the others are output."""
    prompted = [line[2:] for line in lines if line.startswith("$ ")]
    if prompted:
        return prompted
    code = "\n".join(line for line in lines if line and not line.startswith("#"))
    commands = code.replace("\\\n", "").splitlines()
    if any(re.match(_AFFECTS_LATER_LINES, command) for command in commands):
        return ["\n".join(["set -e", *commands])]
    return [_without_comment(command) for command in commands]


def _without_comment(command: str) -> str:
    has_quotes = "'" in command or '"' in command  # A `#` may then be part of a string.
    return command if has_quotes else command.partition(" #")[0].strip()


def _declared(text: str) -> list[str]:
    """The commands in a line under a label that promises commands."""
    if re.match(_OPENS_WITH_CODE, text):
        return _in_backticks(text)
    text = re.sub(r"^[Rr]un (?=[a-z.])", "", text)
    if is_blank(text) or text.endswith(":") or re.match(_SENTENCE, text) or "`" in text:
        return _runners(re.sub(r" (?:must |should )?pas\w*\.?$", "", text))
    return _without_backticks(text)


def _in_backticks(text: str) -> list[str]:
    """In a sentence, only the first span is taken on trust. A later one must be a known runner."""
    if _refuses(text):
        return []
    spans = code_spans(text)
    is_sentence = re.sub(r"`[^`]*`|\b(?:and|then|e|y)\b|\W", "", text) != ""
    if is_sentence:
        spans = spans[:1]
    trusted = [span for span in spans if not re.fullmatch(_A_NAME, span)]
    return list(dict.fromkeys(trusted + _runners(text)))


def _without_backticks(text: str) -> list[str]:
    labelled = re.fullmatch(r"[\w* -]{1,30}:\**\s+(.*)", text)
    if labelled and " -" not in text.partition(":")[0]:
        return [] if _refuses(text) else _runners(labelled[1])
    command = re.split(r" [—–] | \([\w ,]*\)$", text)[0]
    remark = text[len(command) :]
    if _is_command(command) and not _refuses(remark):
        return [command.removeprefix("$ ")]
    return []


def _runners(text: str) -> list[str]:
    if "`" not in text:
        return [text] if _is_bare_runner(text) else []
    found = [span for span in code_spans(text) if len(span) < 1000 and is_known_runner(span)]
    if found and (re.search(_REFUSAL, text) or _refuses(text)):
        return []
    return found


def _is_bare_runner(text: str) -> bool:
    """Plain words after a runner are more likely prose, as in "npm test passes"."""
    if not re.fullmatch(r"(?:\S+ )?(?:run |-m )?\S+(?: \S*[-/.]\S*)*", text[:300]):
        return False
    return is_known_runner(text) and not re.search(r" pas\w*$", text)
