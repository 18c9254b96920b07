"""Orders to leave a file alone that stand outside any list of paths, such as "Do not modify `src/core/c.py`"."""

import re
from collections.abc import Iterable

from aiox_delegate.model.typed_paths import plainly_typed
from aiox_delegate.tasks.markdown.blocks import code_spans, introduces, unmarked
from aiox_delegate.tasks.markdown.document import Document
from aiox_delegate.tasks.markdown.path_or_prose import has_exception, is_path, leading_paths, looks_like_file, mentions
from aiox_delegate.tasks.markdown.vocabulary import prohibits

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
_COMMON_EXTENSION = r"\.(?:py|[cm]?[jt]sx?|go|rs|rb|java|kt|cs|php|swift|[ch](?:pp)?|s?css|html|vue|sql|sh|lock|env)$"


def orders_in(doc: Document, numbers: Iterable[int]) -> list[str]:
    """Each clause of these lines that forbids changing a file that it names."""
    orders: list[str] = []
    for number in numbers:
        if doc.kinds[number] == "text":
            orders += orders_in_text(_unwrapped(doc, number))
    return orders


def orders_in_text(text: str) -> list[str]:
    if "/" not in text and "`" not in text:
        return []
    clauses = re.split(r"[.;!] |\n", re.sub(_LINK, r"`\1`", text))
    return [clause.strip() for clause in clauses if _is_order(clause[:_LONGEST_CLAUSE])]


def orders_under_never(statements: Iterable[str]) -> list[str]:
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
    text = plainly_typed(order)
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
    plain = plainly_typed(clause)
    if re.match(r"\W*+Given\b", plain):
        return False  # A scenario says what the program must not change.
    forbids_a_change = bool(re.search(_ORDER, plain)) and prohibits(plain)
    return (forbids_a_change or bool(re.search(_OTHER_ORDERS, plain))) and _names_a_file(plain)


def _names_a_file(text: str) -> bool:
    if mentions(text):
        return True
    for span in code_spans(text):
        is_file = re.search(_COMMON_EXTENSION, span) or ("/" in span and not span.startswith("/"))
        if is_file and is_path(span):
            return True
    return bool(re.search(r"\w/\*", text))
