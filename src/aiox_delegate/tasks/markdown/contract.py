"""What every markdown format has in common: criteria, scope, non-goals and checks."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain

from msgspec import Struct
from msgspec.structs import replace

from aiox_delegate.model.requirements import is_known_runner
from aiox_delegate.model.task import Task
from aiox_delegate.model.text import plainly_typed, shorten
from aiox_delegate.tasks.markdown.blocks import cells, code_spans, introduces, split_inline, unmarked
from aiox_delegate.tasks.markdown.criteria import find_criteria, numbered, texts_under, unread_sentences
from aiox_delegate.tasks.markdown.document import LABEL, Document, Section
from aiox_delegate.tasks.markdown.fields import Field, other_role, read_dependencies, read_status
from aiox_delegate.tasks.markdown.path_lists import (
    PathList,
    has_exception,
    is_path,
    leading_paths,
    looks_like_file,
    mentioned,
    mentioned_in,
    mentions,
)
from aiox_delegate.tasks.markdown.vocabulary import (
    RECORDS,
    Role,
    is_blank,
    key,
    orders_a_change,
    prohibits,
    state_of,
    without_emphasis,
)

_MOST_WARNINGS = 5
_READ_AS_LISTS: frozenset[Role] = frozenset({"forbidden", "allowed", "never", "non-goals"})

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

_LONGEST_CLAUSE = 2048
# An order is no account of a fault, such as "It does not update a/b.json".
_ORDER = (
    r"(?i)(?:^|[(:,—–]| - )[\W\d]*+(?:please,? )?"
    r"(?:do not|don'?t|never|avoid|n[aã]o\b|no\b(?! changes?\W*$| changes?\))|nunca)"
    r"|^\W*+(?:leave|keep)\b"
    r"|\b(?:must|shall|should|without|deve|debe|sem|sin|and do not|but do not)\b"
)
_VERB = r"(?:modify|change|edit|touch|alter|update|modifi\w+|alter\w+|edit\w+|to[cq]\w+|mex\w+|mud\w+|cambi\w+)"
_NOT_ALLOWED = r"(?:you are not allowed|it is (?:forbidden|not allowed)) to"
_LEAD_IN = r"(?i)(?:[A-Z]?[\d.]++ )?(?>(?:\[\w+\] )*)(?:[^\w`]*+\w+:)?[^\w`]*+(?:please,? )?"
_ARTICLE = r"(?:the (?:files? |folders? |directory )?|anything (?:in|under) |em |[oa]s? )?"
_PLAIN_OPENING = (
    rf"{_LEAD_IN}(?:do not|don't|never|(?:you )?must not|{_NOT_ALLOWED}|n[aã]o|no|nunca)[*_]*+ "
    rf"(?:changes to|{_VERB}(?: or {_VERB})?)[*_:]*+ {_ARTICLE}"
)
_AS_IT_IS = r"(?:alone|untouched|unchanged|unmodified|intact|as[ -](?:it )?is)"
_CHANGED = r"(?:modified|changed|edited|touched|altered)"
# These orders are whole only with their closing words, as in "Leave `a.py` alone" and "`a.py` must not be changed".
_FRAMED_ORDERS = (
    rf"{_LEAD_IN}(?:leave|keep) {_ARTICLE}(.+) {_AS_IT_IS}\W*",
    rf"{_LEAD_IN}{_ARTICLE}(.+) (?:(?:must|shall|may) not be {_CHANGED}|must (?:remain|stay) {_AS_IT_IS})\W*",
    rf"{_LEAD_IN}{_ARTICLE}(.+) (?:is|are) (?:off[ -]limits|not to be {_CHANGED})\W*",
)
_PATH_END = r"(?:`|/|\.\w{1,5})[*_]*+"
_PATH_START = r"(?:the )?(?:`|[\w.-]++/)"
# These forbid something too, but may also describe, or forbid less than every change. A reader has to confirm them.
_OTHER_ORDERS = (
    rf"(?i){_PATH_END} (?:(?:is|are) (?:read[ -]?only|frozen|off[ -]limits)|(?:stay|remain)s? {_AS_IT_IS})\b"
    rf"|{_PATH_END} (?:cannot|can't|may not|(?:is|are) not to) be {_CHANGED}\b"
    rf"|^\W*+(?:leave|keep) {_PATH_START}.* {_AS_IT_IS}\b"
    rf"|^\W*+(?:hands off|(?:do not|don't|never) (?:delete|remove|rename|move|overwrite|rewrite)) {_PATH_START}"
    rf"|\b{_NOT_ALLOWED} {_VERB}\b"
    rf"|^\W*+nothing (?:in|under) .* (?:may|must|should) (?:change|be {_CHANGED})\b"
)
_LINK = r"\[[^\[\]`/]{1,200}+\]\((?>(?:\.{1,2}/)*)([^()\s:#]{1,500}+)\)"
_CONDITION = r"(?i)\b(?:only|just|if|when|until|yet|directly|manually|by hand|apenas|somente|se|ainda|solo|si)\b"
_COMMON_EXTENSION = r"\.(?:py|[cm]?[jt]sx?|go|rs|rb|java|kt|cs|php|swift|[ch](?:pp)?|s?css|html|vue|sql|sh|lock|env)"
_BARE_FILE = rf"(?<![\w./-])(?![A-Z]\w*+\.js\b)[\w-]{{1,100}}+{_COMMON_EXTENSION}(?![\w(])"  # Node.js is none.


class Style(Struct, frozen=True, kw_only=True):
    """Where the markdown formats mean different things by the same heading."""

    scope_names_files: bool = False  # A story's Scope is about features, but a prompt's names files.
    checks_may_be_a_topic: bool = True  # Deep in a design, "Checks" is what the new code is to check.
    is_procedure: bool = False  # What one of its steps checks may hold for one branch of it only.


def unique(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(names))


def read_contract(doc: Document, kind: str, style: Style, written: Document | None = None) -> Task:
    """`written` is the text with its own line numbers, if `doc` was laid out anew."""
    written = written or doc
    criteria = find_criteria(doc)
    allowed = _allowed(doc, style)
    forbidden = PathList(doc, doc.find("forbidden"), writable=False)
    non_goals = _statements(doc, "non-goals")
    never = _statements(doc, "never")
    elsewhere = doc.lines_between(0, len(doc.lines), RECORDS | _READ_AS_LISTS)
    orders = orders_in(doc, elsewhere) + _orders_under_never(never + non_goals)
    off_limits = {*forbidden.paths, *mentioned_in(orders)}
    checks, unrun = _read_checks(doc, style)
    warnings = list(unrun.values())[:_MOST_WARNINGS]
    warnings += unread_sentences(doc, criteria)
    warnings += allowed.guesses[:_MOST_WARNINGS]
    if written.end < len(written.lines):
        line = written.end + 1
        warnings.append(f"the code block or comment at line {line} is never closed, so nothing after it is read")
    return Task(
        format=kind,
        criteria=numbered(chain.from_iterable(criteria.values())),
        definition_of_done=() if any(section.role == "done" for section in criteria) else _statements(doc, "done"),
        allowed=unique(allowed.paths),
        forbidden=unique(forbidden.paths),
        allowed_prose=unique(allowed.prose),
        forbidden_prose=unique(forbidden.prose + forbidden.plain_words + allowed.exceptions + orders),
        mentioned=() if allowed.paths else tuple(path for path in mentioned(doc) if path not in off_limits),
        non_goals=non_goals,
        checks=unique(checks),
        unrun_checks=tuple(unrun),
        warnings=tuple(warnings),
    )


def _allowed(doc: Document, style: Style) -> PathList:
    allowed = PathList(doc, doc.find("allowed"), writable=True)
    if allowed.paths or not (style.scope_names_files or _lists_files_under_scope(doc)):
        return allowed
    vague = PathList(doc, doc.find("scope", "files"), writable=True)
    only_words = vague.plain_words and all(path.isalpha() for path in vague.paths)
    if not only_words:
        allowed.paths, allowed.guesses = vague.paths, vague.guesses
    allowed.exceptions += [line for line in vague.exceptions if vague.paths or "/" in line]
    return allowed


def _lists_files_under_scope(doc: Document) -> bool:
    """A story's Scope does name files if they stand under a label such as "Modify:"."""
    for section in doc.find("scope"):
        for number in range(section.start + 1, section.end):
            label, colon, _ = unmarked(doc.lines[number]).partition(":")
            if colon and orders_a_change(label):
                return True
    return False


def body_lines(doc: Document) -> list[int]:
    """The lines for the executor. Records of past work are left out, and the prompt lists the criteria itself."""
    listed = criteria_lines(doc)
    return [number for number in doc.lines_between(0, len(doc.lines), RECORDS) if number not in listed]


def criteria_lines(doc: Document) -> set[int]:
    """The lines of the criteria, with their heading if nothing else stands under it."""
    listed: set[int] = set()
    for section, found in find_criteria(doc).items():
        whole = range(section.start, section.end)
        for entry in found:
            listed.update(entry.source)
        rest = [number for number in whole[1:] if number not in listed]
        if all(doc.kinds[number] in ("blank", "rule", "hidden") for number in rest):
            listed.update(whole)
    return listed


def read_work_item(doc: Document, fields: list[Field], kind: str, style: Style) -> Task:
    """A story or task: a contract with a status, an executor and a place among others."""
    task = read_contract(doc, kind, style)
    status, warnings = read_status(doc, fields)
    depends_on, blocks, guesses = read_dependencies(doc, fields)
    return replace(
        task,
        status=status,
        state=state_of(status),
        body=doc.text(body_lines(doc)),
        depends_on=unique(depends_on),
        blocks=unique(blocks),
        other_role=other_role(fields),
        warnings=(*warnings, *guesses, *task.warnings),
    )


def _statements(doc: Document, role: Role) -> tuple[str, ...]:
    return unique(texts_under(doc, doc.find(role)))


# The commands that a file asks to have run.


def _read_checks(doc: Document, style: Style) -> tuple[list[str], dict[str, str]]:
    """The commands, and each line that asks for a check and is not run, with a warning."""
    commands: list[str] = []
    sentences, unknown = [], []
    for text, is_code, is_declared in _candidate_lines(doc, style):
        found = _promised(text, is_code) if is_declared else runners_in(text)
        if found:
            commands += found
        elif is_declared and not is_blank(text) and not introduces(text):
            sentences.append(shorten(text, 80))
        elif _is_unknown_command(text):
            unknown.append(code_spans(text)[0])
    unrun = {sentence: f"{_NOT_A_COMMAND}: {sentence}" for sentence in sentences}
    unrun |= {command: f"{_UNKNOWN_RUNNER}: {command}" for command in unknown if command not in commands}
    return commands, unrun


def _candidate_lines(doc: Document, style: Style) -> Iterator[tuple[str, bool, bool]]:
    """Each line that may hold a check, whether it is shell code, and whether its section declares checks."""
    for section in doc.find("checks") + doc.find("testing"):
        if style.is_procedure and section.level > 2:
            continue
        is_topic = style.checks_may_be_a_topic and _is_a_topic(section)
        is_declared = section.role == "checks" and not is_topic
        for text, is_code in _lines(doc, section):
            yield text, is_code, is_declared


def commands_under(doc: Document, section: Section) -> list[str]:
    """The commands of a section that describes how to check, in sentences as well as in code."""
    commands = []
    for text, is_code in _lines(doc, section):
        commands += _promised(text, is_code) if is_code or "`" in text else runners_in(text)
    return commands


def _promised(text: str, is_code: bool) -> list[str]:
    return [text] if is_code else _declared(text)


def _is_unknown_command(text: str) -> bool:
    """Whether a line under Testing opens with a command that will not be run."""
    spans = code_spans(text) if text.startswith("`") else []
    return bool(spans) and " " in spans[0] and len(spans[0]) < 200 and _is_command(spans[0]) and not _refuses(text)


def _is_a_topic(section: Section) -> bool:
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
        return runners_in(re.sub(r" (?:must |should )?pas\w*\.?$", "", text))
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
    return list(dict.fromkeys(trusted + runners_in(text)))


def _without_backticks(text: str) -> list[str]:
    labelled = re.fullmatch(r"[\w* -]{1,30}:\**\s+(.*)", text)
    if labelled and " -" not in text.partition(":")[0]:
        return [] if _refuses(text) else runners_in(labelled[1])
    command = re.split(r" [—–] | \([\w ,]*\)$", text)[0]
    remark = text[len(command) :]
    if _is_command(command) and not _refuses(remark):
        return [command.removeprefix("$ ")]
    return []


def runners_in(text: str) -> list[str]:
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


# Orders to leave a file alone that stand outside any list of paths, such as "Do not modify `src/core/c.py`".


def orders_in(doc: Document, numbers: Iterable[int]) -> list[str]:
    """Each clause of these lines that forbids changing a file that it names."""
    orders: list[str] = []
    for number in numbers:
        if doc.kinds[number] == "text":
            orders += orders_in_text(_unwrapped(doc, number))
    return orders


def orders_in_text(text: str) -> list[str]:
    if "/" not in text and "`" not in text and not re.search(_BARE_FILE, text):
        return []
    clauses = re.split(r"[.;!] |\n", re.sub(_LINK, r"`\1`", text))
    return [clause.strip() for clause in clauses if _is_order(clause[:_LONGEST_CLAUSE])]


def _orders_under_never(statements: Iterable[str]) -> list[str]:
    """Under `Never:` or `Out of scope`, a line forbids a change with no "not" of its own."""
    orders = []
    for statement in statements:
        paths, note = leading_paths(statement)
        if paths and not note.strip(". ") and _names_a_file(statement):
            orders.append(f"Never change {statement}")
        else:
            orders += orders_in_text(statement) or orders_in_text(f"Never {statement}")
    return orders


def forbidden_by(order: str) -> list[str]:
    """The paths of an order that says nothing else. "Do not change the exports of `a.ts`" gives none."""
    text = without_emphasis(plainly_typed(order))
    opening = re.match(_PLAIN_OPENING, text)
    named = text[opening.end() :] if opening else _within_a_frame(text)
    paths, note = leading_paths(named)
    remark = note.strip(".*_! ")
    gives_a_reason = remark.startswith(("—", "–", "- ", "(")) and not re.search(_CONDITION, remark)
    is_whole = not remark or (gives_a_reason and not has_exception(remark))
    return paths if is_whole and all("/" in path or looks_like_file(path) for path in paths) else []


def _within_a_frame(text: str) -> str:
    for frame in _FRAMED_ORDERS:
        if found := re.fullmatch(frame, text[:_LONGEST_CLAUSE]):
            return found[1]
    return ""


def _unwrapped(doc: Document, number: int) -> str:
    """An order may be wrapped onto the next line."""
    text = unmarked(doc.lines[number])
    following = number + 1
    if following == len(doc.lines) or doc.kinds[following] != "text" or following in doc.items:
        return text
    is_unfinished = text[-1:].isalpha() and not introduces(text) and following not in doc.sections
    return f"{text} {doc.lines[following].strip()}" if is_unfinished and not _names_a_file(text) else text


def _is_order(clause: str) -> bool:
    plain = without_emphasis(plainly_typed(clause))
    if re.match(r"\W*+Given\b", plain):
        return False  # A scenario says what the program must not change.
    forbids_a_change = bool(re.search(_ORDER, plain)) and prohibits(plain)
    return (forbids_a_change or bool(re.search(_OTHER_ORDERS, plain))) and _names_a_file(plain)


def _names_a_file(text: str) -> bool:
    if mentions(text) or re.search(_BARE_FILE, text):
        return True
    for span in code_spans(text):
        is_file = re.search(f"{_COMMON_EXTENSION}$", span) or ("/" in span and not span.startswith("/"))
        if is_file and is_path(span):
            return True
    return bool(re.search(r"\w/\*", text))
