"""Reading the executor's closing report. Its word proves nothing, but a reviewer must not miss a confession.

A report may say that the work is blocked, why each file changed, what is unfinished, and which tests show a criterion.
"""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence

from aiox_delegate.model.errors import some
from aiox_delegate.model.job import Requirement
from aiox_delegate.model.review import CaseResult, Claim, Finding, NamedTest
from aiox_delegate.model.text import shorten
from aiox_delegate.verdict.syntax.file_roles import role

MOST_CHARACTERS = 20_000
_MOST_ADMISSIONS = 20
_LONGEST_ADMISSION = 400
_TOPIC = (
    r"(?i)(?:known |open |remaining |potential |possible )?(?:risks?|caveats?|limitations?|limits|issues|concerns"
    r"|warnings?|questions|gaps|work|not (?:done|implemented|tested|verified|run|covered)|unfinished(?: work)?"
    r"|incomplete|remaining|left to do|to ?dos?|follow[- ]?ups?|breaking changes?|riscos?|riesgos?|pend[eê]ncias"
    r"|pendientes?|limita[cç](?:ões|iones))(?<!^work)"
)
_ADMITS = (
    r"(?i)\bnot (?:yet |been |fully )?(?:done|implemented|finished|tested|verified|handled|supported|covered|met|run)\b"
    r"|\b(?:could|did|was|were|have|has)(?: not|n['’]t) (?:yet |be |been )?(?:able|run|test|verif|finish|implement|fix"
    r"|get|add|handle|manage|check|make|reproduce)|\bunable to\b|\b(?:will|would|may|might|could|now) (?:now )?(?:break"
    r"|fail)|\bbreaking change|\bstill (?:fail|broken|missing|red)|\bun(?:tested|finished|verified)\b|\bincomplete\b"
    r"|\bonly partial|\bpartially\b|\bwork-?around\b|\bhard-?cod|\bfor now\b|\btemporar(?:y fix|ily)\b|\bTODO\b"
    r"|\b(?:skipped|disabled|stubbed|commented out|loosened|relaxed) (?:the|a|an|one|two|three|some|this|that|it)\b"
    r"|\bn[aã]o (?:foi|consegui|implement|test)|\bno (?:pude|se ha podido|implement)"
)
_NOTHING = r"(?i)(?:none|nothing|n/?a|no(?:ne)? (?:known|identified|risks?)\b.*|nenhuma?|ningun[oa]|nada|-)\W*"

_MOST_NAMED = 20  # For each criterion.
_LONGEST_LINE = 2000
_BULLET = r"^[\s>|*_#`•+-]*(?:\d+[.)]\s+)?(?:\[.\]\s*)?[*_`]*"
_LIST_MARK = re.compile(r"^\s+[-*]")
_ID = re.compile(r"(\w+(?:[.-]\w+)*)[*`]*(?:\s*(?:,|and|&)\s*)?")
_AFTER_IDS = r"^\s*(?:\([^)]*\))?[*_]*\s*(?:[:|—–→]|-+>?)[*_]*"
_FILE = r"[\w@./\\-]+\.[A-Za-z]{1,6}"
_STARTS_AS_TEST = rf"{_FILE}(?:$|:|\s|#)|[Tt]est\w|\w+(?:[.:#]{{1,2}}\w+)+$"
_FILES_LINE = (
    r"(?P<path>[\w@./\\\[\]()+-]+?)(?:\]\([^)]*\))?[`*_]*(?: \([^)]*\))?\s*(?::|\||—|–|→|-+>?)[\s`*_]+(?P<rest>.*)"
)
_LEFT_ALONE = (
    r"(?i)\b(?:no|not|un(?:changed|touched|modified)|already|existing|revert\w*|restor\w*|back|as is)\b|n['’]t"
)
_SEVERAL_IDS = r"(?i)\bACs?[ -]?\d{1,3}(?:\s*(?:[-–—,/&]|\.\.+|to|through|and)\s*(?:AC)?\d{1,3})*"
_JOINS_NAMES = r"\s*(?:::|[>›#])\s*"


def blocked_reason(message: str) -> str | None:
    """The tag counts unless it is only quoted: in code with more text after it, or with the prompt's own wording."""
    tags = list(re.finditer(r"<BLOCKED(?:\s*:|(?=>))", message, re.IGNORECASE))
    if not tags:
        return None
    rest = message[tags[-1].end() :]
    close = re.search(r"(?<![-= ])>(?=[\s`.*]|$)|>\s*$", rest)  # An arrow in the reason does not end it.
    reason, after = (rest[: close.start()].strip(), rest[close.end() :]) if close else (rest.strip(), "")
    quoted = message.count("`", 0, tags[-1].start()) % 2 == 1 and after.strip("`. \n")
    return None if quoted or reason.lower() == "reason" else shorten(reason, 4000) or "no reason given"


def open_questions(message: str) -> str | None:
    """What a preflight pass asks, with or without the tag."""
    asked = [line.strip() for line in message.splitlines() if line.rstrip().endswith("?")]
    return blocked_reason(message) or (None if "<READY>" in message else shorten("\n".join(asked), 4000) or None)


def claims(message: str, paths: Sequence[str], base: str, ids: Sequence[str]) -> tuple[Claim, ...]:
    """Reads the closing report. Files that it does not account for come first."""
    names = {path.removeprefix(f"{base}/"): path for path in paths} | {path: path for path in paths}
    known = {name.casefold(): name for name in ids}
    claimed: dict[str, dict[str, None]] = {path: {} for path in paths}
    for line in message.splitlines():
        cited = dict.fromkeys(_cited_ids(line, known))
        for path in _named_paths(line, names):
            claimed[path] |= cited
    found = [Claim(path, tuple(cited)) for path, cited in claimed.items()]
    return tuple(sorted(found, key=lambda claim: bool(claim.criteria)))


def _cited_ids(line: str, known: Mapping[str, str]) -> list[str]:
    words = re.findall(r"[\w-]+", _with_plain_ids(line).casefold())
    return [known[word] for word in words if word in known]


def _with_plain_ids(line: str) -> str:
    """`AC 1` and `AC-1` mean `AC1`."""
    return re.sub(r"(?i)\bAC[ -](?=\d)", "AC", line)


def _named_paths(line: str, names: Mapping[str, str]) -> Iterator[str]:
    """A path may hold spaces, so text in backticks and the line's label are tried as well as each word."""
    label = line.lstrip("-* ").partition(":")[0]
    words = re.split(r"[\s:,;*`|]+", line)
    for token in (*line.split("`"), *words, label):
        path = names.get(token) or names.get(token.strip("[]()."))
        if path:
            yield path


def bounded(report: str) -> str:
    """A long report loses its middle, since the closing lines matter as much as the first."""
    if len(report) <= MOST_CHARACTERS:
        return report
    half = MOST_CHARACTERS // 2
    return f"{report[:half]}\n[...]\n{report[-half:]}"


def admissions(report: str) -> tuple[str, ...]:
    """The lines that speak of risks or unfinished work, by their heading or by their own words."""
    found = dict.fromkeys(shorten(line, _LONGEST_ADMISSION) for line in admitting_lines(bounded(report)))
    return tuple(found)[:_MOST_ADMISSIONS]


def admitting_lines(report: str) -> Iterator[str]:
    """A line under a heading such as `Not done:` is given with that heading before it."""
    topic = None
    for raw_line in report.splitlines():
        line = _plain(raw_line)
        label, _, rest = (part.strip() for part in line.partition(":"))
        names_a_topic = re.fullmatch(_TOPIC, label) is not None
        if not rest and (names_a_topic or _is_marked_as_heading(raw_line, line)):
            topic = label if names_a_topic else None
        elif names_a_topic:
            topic = None
            if not re.fullmatch(_NOTHING, rest):
                yield line
        else:
            yield from _admissions_in(line, topic)


def _is_marked_as_heading(raw_line: str, line: str) -> bool:
    return ":" in line or raw_line.lstrip().startswith(("#", "**"))


def _admissions_in(line: str, topic: str | None) -> list[str]:
    if topic and line:
        return [] if re.fullmatch(_NOTHING, line) else [f"{topic}: {line}"]
    if not re.search(_ADMITS, line):
        return []
    sentences = re.split(r"(?<=[.!?])\s+", line)
    return [sentence for sentence in sentences if re.search(_ADMITS, sentence)]


def _plain(line: str) -> str:
    """The line without its bullet, its heading mark or its emphasis."""
    return re.sub(r"^\s*(?:#+|[-*•+]|\d+[.)])\s+", "", line).replace("**", "").strip()


def verified_tests(
    report: str, criteria: Sequence[str], cases: Collection[CaseResult], needing: set[str], bent: set[str]
) -> dict[str, tuple[NamedTest, ...]]:
    """`needing` has the ids of the tests that need the change, and `bent` those whose expectation was edited."""
    found = {}
    for criterion, names in named_in(report, criteria).items():
        tests = []
        for name in names:
            why_not = _why_not_proven(_meant_by(name, cases), needing, bent)
            tests.append(NamedTest(name, not why_not, why_not))
        found[criterion] = tuple(tests)
    return found


def _why_not_proven(meant: Collection[CaseResult], needing: set[str], bent: set[str]) -> str:
    """A file or a table is proven if one of its tests is."""
    ids = {case.id for case in meant}
    statuses = {case.status for case in meant}
    if "failed" in statuses:
        return "it fails"
    if (ids & needing) - bent:
        return ""
    if "passed" not in statuses:
        return "no check shows that it ran"
    if ids & bent:
        return "its expectation was edited, so it fails on the old code whether the new one is right or not"
    return "it passes, and nothing shows that it needs the change"


def named_in(report: str, criteria: Sequence[str]) -> dict[str, list[str]]:
    known = {name.casefold(): name for name in criteria}
    named: dict[str, dict[str, None]] = {}
    cited: list[str] = []
    for line in report.removeprefix("\ufeff").splitlines():
        ids, rest = _leading_ids(line[:_LONGEST_LINE], known)
        goes_on = not ids and re.match(r"\s+[-*]\s", line)  # A list below a criterion's line belongs to it.
        if not goes_on:
            cited = ids
        for criterion in cited:
            named.setdefault(criterion, {}).update(dict.fromkeys(_names(rest)))
    return {criterion: list(names)[:_MOST_NAMED] for criterion, names in named.items() if names}


def _leading_ids(line: str, known: dict[str, str]) -> tuple[list[str], str]:
    """The criteria that a line starts with, and what it says of them."""
    rest = _with_plain_ids(re.sub(_BULLET, "", line))
    ids: list[str] = []
    while True:
        word = _ID.match(rest)
        if word is None or word[1].casefold() not in known:
            return ids, re.sub(_AFTER_IDS, "", rest) if ids else _LIST_MARK.sub("", line)
        ids.append(known[word[1].casefold()])
        rest = rest[word.end() :]


def _names(text: str) -> Iterator[str]:
    """A title may hold commas, so one ends a name only if another name follows."""
    quoted = re.findall(r"`([^`]+)`", text)
    pieces = quoted or re.split(rf"(?:[,;]|\sand)\s+(?={_FILE}|[Tt]est[\w]+(?:$|[,;\s]))", text.strip(" |"))
    for piece in pieces:
        name = re.sub(r"\s+\([^()]*\)$", "", piece.strip().rstrip(".,;"))
        if re.match(_STARTS_AS_TEST, name):
            yield name


def _meant_by(name: str, cases: Iterable[CaseResult]) -> list[CaseResult]:
    file, words = _split(name)
    return [case for case in cases if _is_in(case, file) and _is_called(case, words)]


def _split(name: str) -> tuple[str, str]:
    """The file, if the name starts with one, and the words of the rest."""
    file = re.match(_FILE + r"(?::\d+)?(?=$|[:\s#])", name)
    if file is None or not re.search(r"/|\.(?:py|[cm]?[jt]sx?|go|rs|rb|java|kt|cs|php)\b", file[0]):
        return "", _words(name)
    return file[0].partition(":")[0].replace("\\", "/").removeprefix("./"), _words(name[file.end() :])


def _words(text: str) -> str:
    """People join a test's groups in many ways, and Go writes a space as an underscore."""
    return " ".join(re.findall(r"[^\W_]+", text))


def _is_in(case: CaseResult, file: str) -> bool:
    return not file or f"/{case.file}".endswith(f"/{file}")


def _is_called(case: CaseResult, words: str) -> bool:
    """The words must be whole parts of the test's id, in a row: `test_a` is not `test_a_b`."""
    if not words:
        return True
    if words.rpartition(" ")[2] not in case.id:  # This spares most tests of a large suite the search below.
        return False
    folders = case.file.rpartition(".")[0].split("/")
    for name in {case.name, case.family}:
        parts = [_words(part) for part in (*folders, *name.split("::"))]
        spans = ((start, end) for start in range(len(parts)) for end in range(start + 1, len(parts) + 1))
        if any(" ".join(parts[start:end]) == words for start, end in spans):
            return True
    return False


def doubts(reports: Sequence[str], criteria: Sequence[Requirement], touched: Collection[str]) -> list[Finding]:
    """`reports` has that of each attempt, the latest last. `touched` has the files and ignored folders that changed."""
    ids = [criterion.id for criterion in criteria]
    listed = _listed_files(reports[-1], ids)
    found = []
    for path in [path for path in listed if not _is_among(path, touched)][:_MOST_NAMED]:
        message = f"the executor's report lists {path} as changed, and it is not"
        found.append(Finding("execution", None, message, "open", rule="reported-file-unchanged", doubt=True))
    said = "\n".join(reports)
    passed_over = [each.id for each in criteria if not each.commands_suffice and not _mentions(said, each.id)]
    if passed_over and (listed or named_in(reports[-1], ids)):
        message = f"the executor's report answers for other criteria, and passes over {some(passed_over)}"
        found.append(Finding("execution", None, message, "open", rule="criterion-passed-over", doubt=True))
    return found


def _listed_files(report: str, criteria: Sequence[str]) -> list[str]:
    """The paths of the lines such as `src/cart.py: AC1, AC2`."""
    known = {name.casefold(): name for name in criteria}
    paths = []
    for line in report.removeprefix("\ufeff").splitlines():
        entry = re.match(
            _FILES_LINE, re.sub(r"^[\s>|*`•+-]*(?:\d+[.)]\s+)?[*`]*(?:\[(?=.*\]\()`?)?", "", line[:_LONGEST_LINE])
        )
        if entry is None or re.search(_LEFT_ALONE, line[:_LONGEST_LINE].replace(entry["path"], "")):
            continue
        path = entry["path"].replace("\\", "/").removeprefix("./")
        is_a_file = re.search(r"\.[a-z]\w*$|^[A-Z]\w+file$", path) and path.casefold() not in known
        if is_a_file and _leading_ids(entry["rest"], known)[0]:
            paths.append(path)
    return list(dict.fromkeys(paths))


def _is_among(path: str, touched: Collection[str]) -> bool:
    """A report may give a path from any folder, and a test by its class and name."""
    stem = path.partition(".")[0]
    if "/" not in path and re.match(r"[Tt]est", path.rpartition(".")[2]) and stem:
        return True
    return any(f"/{each}".endswith(f"/{path}") or f"/{each.rstrip('/')}/" in f"/{path}/" for each in touched)


def _mentions(report: str, criterion: str) -> bool:
    """`AC1-3` and `AC1, 2` mention AC2 as well."""
    if re.search(rf"(?i)(?<!\w){re.escape(criterion)}(?!\w)|\ball (?:\w+ ){{0,2}}(?:criteria|ACs)\b", report):
        return True
    number = re.fullmatch(r"(?i)AC-?(\d{1,3})", criterion)
    if number is None:
        return False
    for several in re.findall(_SEVERAL_IDS, report):
        numbers = [int(each) for each in re.findall(r"\d+", several)]
        is_a_range = re.search(r"(?i)\d\s*(?:[-–—.]|to|through)", several)
        if int(number[1]) in (range(min(numbers), max(numbers) + 1) if is_a_range else numbers):
            return True
    return False


def invented_tests(
    report: str,
    criteria: Sequence[str],
    cases: Collection[CaseResult],
    is_written: Callable[[str, str], bool],
) -> Iterator[Finding]:
    """`is_written` tells whether a file of the tree, whose path ends like the first text, holds the second."""
    for criterion, names in named_in(report, criteria).items():
        invented = [name for name in names if not _meant_by(name, cases) and _is_invented(name, cases, is_written)]
        if invented:
            message = f"the executor's report names for {criterion} a test that does not exist: {some(invented, 3)}"
            yield Finding("tests", None, message, "open", rule="reported-test-missing", doubt=True)


def _is_invented(name: str, cases: Collection[CaseResult], is_written: Callable[[str, str], bool]) -> bool:
    """No test of this name ran. It may still exist, and the name may be followed by prose."""
    file, _ = _split(name)
    if not file:
        function = re.match(r"(?:[\w.]+(?:\.|::))?((?:test_|Test[A-Z])\w+)", name)
        return function is not None and not is_written("", function[1])
    if role(file) != "test":
        return False
    if not is_written(file, ""):
        return True
    _, *parts = re.split(_JOINS_NAMES, name)
    if not parts:
        return False
    if function := re.match(r"(?:test_|Test[A-Z])\w+", parts[-1]):
        return not is_written(file, function[0])
    # A title may be put together as the test runs, so only the runner knows them all.
    titles = [_words(case.own_name) for case in cases if case.name and _is_in(case, file)]
    title = _words(parts[-1])
    is_known = any(title in each or each in _words(name) for each in titles)
    return bool(titles) and not is_known and not is_written(file, parts[-1])
