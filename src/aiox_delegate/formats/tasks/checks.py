"""The commands that a file asks to have run."""

import re
from collections.abc import Iterator

from aiox_delegate.formats.tasks.blocks import cells, code_spans, split_inline, unmarked
from aiox_delegate.formats.tasks.document import LABEL, Document, Section
from aiox_delegate.formats.tasks.vocabulary import Role, is_blank
from aiox_delegate.model.commands import is_known_runner
from aiox_delegate.model.text import shorten

_OTHER_LISTS: tuple[Role, ...] = ("allowed", "forbidden", "non-goals", "criteria", "done", "tasks", "notes")
_SHELLS = ("", "bash", "sh", "shell", "zsh", "console", "text")
_REFUSAL = r"(?i)\b(?:do not|don't|never|skip|avoid|n[aã]o (?:rod|execut|us)\w+|no ejecut\w+|nunca)\b"
# How a line starts or ends that describes a check and is none.
_SENTENCE = (
    r"(?:make sure|ensure|verify|check|confirm|all|the|no|it|todos|verificar|garantir|tests|lint|build)(?!\S)|"
    r"[\w/-]++\.(?!sh\b)[a-z]++ [a-z]|[\w ]* (?:pass|passes|passa|passam|pasa|pasan|works|succeeds)\.?$"
)


def read_checks(doc: Document, sections: list[Section]) -> tuple[list[str], list[str]]:
    """The commands, and a warning for each line of a list of checks that is no command."""
    commands, warnings = [], []
    for section in sections:
        for text, is_code in _lines(doc, section):
            if section.role == "testing":
                commands += _runners(text)
            elif found := [text] if is_code else _declared(text):
                commands += found
            elif not is_blank(text) and not text.rstrip("*_ ").endswith(":"):
                warnings.append(f"not run as a check, since it is no command in backticks: {shorten(text, 80)}")
    return commands, warnings[:5]


def _lines(doc: Document, section: Section) -> Iterator[tuple[str, bool]]:
    """Each line of text, and whether it comes from a block of shell code."""
    if section.level >= LABEL or "`" in section.value:
        yield from ((part, False) for part in split_inline(section.value, ","))
    for number in doc.content(section, _OTHER_LISTS):
        if number in doc.fences and doc.language(number) in _SHELLS:
            yield from ((command, True) for command in _script([doc.lines[n].strip() for n in doc.inside(number)]))
        elif doc.is_row(number):
            yield from ((cell, False) for cell in cells(doc.lines[number]) if cell[:1] == "`")
        elif doc.kinds[number] == "text":
            yield unmarked(doc.lines[number]), False


def _script(lines: list[str]) -> list[str]:
    if any(line.startswith("$ ") for line in lines):
        return [line[2:] for line in lines if line.startswith("$ ")]
    commands = "\n".join(line for line in lines if line and line[0] != "#").replace("\\\n", "").splitlines()
    if any(
        re.match(r"(?:cd|export|source|set|if|for|while|case|\.) [^&]*$|\w+=\S*$|.*(?:<<|[|&{(]$)", c) for c in commands
    ):
        return ["\n".join(["set -e", *commands])]  # Its lines depend on each other.
    return [command if re.search("['\"]", command) else command.partition(" #")[0].strip() for command in commands]


def _declared(text: str) -> list[str]:
    """A line under a label that promises commands."""
    if re.match(r"(?i)(?:[\w* -]{1,30}:\**\s*|(?:run|execute|rodar|executar|ejecutar) |\W{0,4})`", text):
        spans = code_spans(text)
        only_code = not re.sub(r"`[^`]*`|\b(?:and|then|e|y)\b|\W", "", text)
        first = [
            span for span in spans[: None if only_code else 1] if not re.fullmatch(r"[\w/-]+\.(?!sh)\w+|\S*\(\)|", span)
        ]
        return list(dict.fromkeys(first + _runners(text)))
    text = re.sub(r"^[Rr]un (?=[a-z.])", "", text)
    if is_blank(text) or text.endswith(":") or re.match(_SENTENCE, text) or "`" in text:
        return _runners(re.sub(r" (?:must |should )?pas\w*\.?$", "", text))
    if labelled := re.fullmatch(r"[\w* -]{1,30}:\**\s+(.*)", text):
        return _runners(labelled[1]) if "'" not in text and " -" not in text.partition(":")[0] else [text]
    is_command = re.match(r"[a-z./\[!(]|[A-Z_]+=|\$ ", text)
    return [re.split(r" [—–] | \([\w ,]*\)$", text.removeprefix("$ "))[0]] if is_command else []


def _runners(text: str) -> list[str]:
    if "`" not in text:
        # Bare words after a runner are more likely prose, as in "npm test passes".
        bare = re.fullmatch(r"(?:\S+ )?(?:run |-m )?\S+(?: \S*[-/.]\S*)*", text[:300])
        return [text] if bare and is_known_runner(text) and not re.search(r" pas\w*$", text) else []
    return [] if re.search(_REFUSAL, text) else [span for span in code_spans(text) if is_known_runner(span[:1000])]
