"""What the executor's closing report admits, and the tests that it names. Its word proves nothing."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence

from aiox_delegate.model.review import CaseResult, NamedTest
from aiox_delegate.model.text import shorten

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
_BULLET = re.compile(r"^[\s>|*_#`•+-]*(?:\d+[.)]\s+)?(?:\[.\]\s*)?[*_`]*")
_LIST_MARK = re.compile(r"^\s+[-*]")
_ID = re.compile(r"(\w+(?:[.-]\w+)*)[*`]*(?:\s*(?:,|and|&)\s*)?")
_AFTER_IDS = re.compile(r"^\s*(?:\([^)]*\))?[*_]*\s*(?:[:|—–→]|-+>?)[*_]*")
_FILE = r"[\w@./\\-]+\.[A-Za-z]{1,6}"
_STARTS_AS_TEST = re.compile(rf"{_FILE}(?:$|:|\s|#)|[Tt]est\w|\w+(?:[.:#]{{1,2}}\w+)+$")


# What the executor's closing report admits. Its word proves nothing, but a reviewer must not miss a confession.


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


# Verifying the tests that the executor's report names for each criterion, as in `AC1: tests/test_a.py::test_b`.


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
    rest = re.sub(r"(?i)\bAC[ -](?=\d)", "AC", _BULLET.sub("", line))
    ids: list[str] = []
    while True:
        word = _ID.match(rest)
        if word is None or word[1].casefold() not in known:
            return ids, _AFTER_IDS.sub("", rest) if ids else _LIST_MARK.sub("", line)
        ids.append(known[word[1].casefold()])
        rest = rest[word.end() :]


def _names(text: str) -> Iterator[str]:
    """A title may hold commas, so one ends a name only if another name follows."""
    quoted = re.findall(r"`([^`]+)`", text)
    pieces = quoted or re.split(rf"(?:[,;]|\sand)\s+(?={_FILE}|[Tt]est[\w]+(?:$|[,;\s]))", text.strip(" |"))
    for piece in pieces:
        name = re.sub(r"\s+\([^()]*\)$", "", piece.strip().rstrip(".,;"))
        if _STARTS_AS_TEST.match(name):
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
