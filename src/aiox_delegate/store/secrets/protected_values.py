"""The secrets in a protected file, whatever its format: dotenv, JSON, YAML, TOML, INI, XML, `.netrc` or a key.

They are then found in a text, also across a line break, in time that does not grow with their number.
"""

import json
import re
from base64 import b64encode, urlsafe_b64encode
from collections.abc import Iterable, Iterator, Mapping
from enum import Enum
from functools import lru_cache
from urllib.parse import quote, quote_plus, unquote

from msgspec import Struct

from aiox_delegate.store.secrets import find_secrets

_NAME = r"(?<![\w.-])(?P<name>[\w.-]{1,100}+)"
_QUOTED = r""""(?P<double>(?>(?:[^"\\\n]|\\.)*))"|'(?P<single>[^'\n]*+)'"""
_PAIRS = (
    rf"""{_NAME}["']?[ \t]*+(?:=>|[:=](?!//))[ \t]*+(?:[|>][+-]?\r?\n[ \t]++)?(?:{_QUOTED}|(?P<bare>[^\s"']++))""",
    rf"(?<!\S)(?P<name>password)\s++(?![:=])(?:{_QUOTED}|(?P<bare>\S++))",  # As in `.netrc`.
    rf"(?m)^[ \t]*+{_NAME}[ \t]*+[:=][ \t]*+(?P<words>\w++(?>(?: [^\s#=]++)+))(?!=)",  # A passphrase with no quotes.
    r"<(?P<name>[\w.-]{1,100}+)>(?P<bare>[^<\s]++)</",
    r"(?m)^(?P<name>)[^:\s]++:[\d*]++:[^:\s]++:[^:\s]++:(?P<password>\S++)",  # As in `.pgpass`.
)
_URL = r"://(?:(?P<user>[^\s:/@\"']*+)(?::(?P<password>[^\s\"']{1,200}))?@)?[\w.:-]++(?P<rest>[^\s\"']*+)"
_PUBLIC_BLOCK = r"-----BEGIN (?:CERTIFICATE|[A-Z ]{0,20}PUBLIC KEY)[A-Z ]{0,20}-----[^-]*+"
_SECRET_WORD = r"secret|token|passw|passphrase|credential|apikey|^(?:key|pass|pwd?|auth|salt|pepper|pat|seed)$"
_PUBLIC_WORDS = frozenset("public publishable anon vite".split())
# A name that ends in one of these says where a secret is, or what it is for.
_DESCRIBING_WORDS = frozenset(
    """id ids sid url uri host hostname domain endpoint path file dir folder name user username login email region
    bucket model version sha commit digest checksum fingerprint image tag type algorithm algo alg method provider
    header prefix issuer audience scope scopes expiry ttl address arn project org""".split()
)
_SHORTEST = 8
_LONGEST = 4000

# Tools wrap base64 and hex. The next line may be indented or part of a patch, and JSON escapes the break.
_BREAK = rb"(?:(?:\r?\n|(?:\\r)?\\n)[+-]?[ \t]*)?"
_IN_A_BREAK = b"\r\n\\rn+- \t"
_WORD = 4  # Bytes.
# One word in so many bytes of the text is looked up, and a value that is long enough must cover one of those words.
_WIDE_STEP, _NARROW_STEP = 16, 4
_FEW = 20  # Searching for so many values, one by one, costs as much as looking words up at the wide step.
_MOST_AT_WIDE_STEP = 2000  # The index has as many entries for each value as its step has bytes.
_SMALL_SEARCH = 1 << 21  # Values times bytes. Below this, an index is not worth building.
_CUT_MARKS = (rb"\.\.\.+", "…".encode(), rb"\[\d{1,9} chars\]")
_SHORTEST_PART, _LONGEST_PART = 6, 130  # Bytes of a value beside such a mark.

Parts = dict[bytes, set[bytes]]
Needle = tuple[bytes, bytes]  # A value, and the same without the characters of a break.


class Weight(Enum):
    TELLING = "telling"  # Nobody would write this value without having read it.
    PRIVATE = "private"  # It is worth hiding, but someone could have thought of it alone.
    COMMON = "common"  # An ordinary word, such as `postgres`. It can be hidden only beside its name.


class Values(Struct, frozen=True):
    telling: frozenset[str] = frozenset()  # These are hidden, and a change that adds one fails.
    private: frozenset[str] = frozenset()  # These values are only hidden.
    originals: dict[str, str] = {}  # For each telling value in an encoded form, the value as its file has it.

    def __or__(self, other: "Values") -> "Values":
        return Values(self.telling | other.telling, self.private | other.private, self.originals | other.originals)


def in_file(content: bytes) -> Values:
    # Without its NULs, the ASCII in a UTF-16 file reads as it does in any other.
    text = content.replace(b"\0", b"").decode("utf-8-sig", errors="ignore")
    text = re.sub(_PUBLIC_BLOCK, "", text)
    telling = {*_in_urls(text), *_lone_values(text)}
    private = set()
    for name, value, as_written in _pairs(text):
        weight = _weight(name, value)
        if weight is Weight.TELLING:
            telling.add(value)
        elif weight is Weight.PRIVATE:
            private.add(value)
        elif weight is Weight.COMMON:
            private.add(as_written)
    originals = _in_every_form(telling)
    return Values(frozenset(originals), frozenset(_in_every_form(private)), originals)


def in_environment(variables: Mapping[str, str]) -> Values:
    """These are only hidden, since a variable's name is weak evidence that the project must not hold its value."""
    found = set()
    for name, value in variables.items():
        is_credential = re.search(r"API_?KEY|ACCESS_KEY$|_TOKEN$|SECRET|PASSWORD", name)
        if is_credential and _weight(name, value) is Weight.TELLING:
            found.add(value)
    return Values(private=frozenset(_in_every_form(found)))


def _pairs(text: str) -> Iterator[tuple[str, str, str]]:
    """Each name, its value, and the two as they are written."""
    for pattern in _PAIRS:
        for match in re.finditer(pattern, text):
            name = match["name"] or "password"
            value = match[match.lastgroup or 0]
            yield name, value, match[0]
            if match.lastgroup == "double":
                yield name, re.sub(r"""\\(["\\/$])""", r"\1", value), match[0]
            elif match.lastgroup == "bare":  # Without quotes, the format's punctuation may follow the value.
                yield name, value.partition("#")[0].rstrip(",;}]"), match[0]
            yield from _parts_of(value)


def _parts_of(value: str) -> Iterator[tuple[str, str, str]]:
    """A value may be a list, a connection string with pairs of its own, or a word after `Bearer`."""
    parts = re.split("[,; ]", value)
    if len(parts) == 1:
        return
    for part in parts:
        name, _, inner = part.partition("=")
        yield (name, inner, part) if inner.strip("=") else ("", part, part)


def _weight(name: str, value: str) -> Weight | None:
    """None means that the value is no secret."""
    if not _SHORTEST <= len(value) <= _LONGEST or re.search(r"://|^(?:[~.]{0,2}/[\w.-]+/|\$[{(A-Z]|-----)", value):
        return None
    words = [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]
    if _PUBLIC_WORDS.intersection(words) or _DESCRIBING_WORDS.intersection(words[-1:]):
        return None
    if any(re.search(_SECRET_WORD, word) for word in words):
        return _weight_under_secret_name(value)
    return Weight.TELLING if _is_random(value) else None


def _weight_under_secret_name(value: str) -> Weight:
    if _is_random(value):
        return Weight.TELLING
    if find_secrets.is_placeholder(value.encode()):
        return Weight.COMMON
    is_mixed = re.search(r"\d", value) and re.search("[A-Za-z]", value)
    if is_mixed and len(value) >= 12:
        return Weight.TELLING
    if find_secrets.is_stand_in(value.encode()) or _is_short_word_or_number(value):
        return Weight.COMMON
    if len(value) >= 16 or _kinds_of_character(value) >= 3:
        return Weight.TELLING
    return Weight.PRIVATE


def _is_short_word_or_number(value: str) -> bool:
    return len(value) < 16 and re.fullmatch(r"[A-Z]?[a-z]+|[A-Z]+|\d+", value) is not None


def _kinds_of_character(value: str) -> int:
    return sum(bool(re.search(kind, value)) for kind in ("[a-z]", "[A-Z]", r"\d", r"[^\w.-]"))


def _is_random(value: str) -> bool:
    data = value.encode()
    is_one_word = not re.search(r"[\s,;]|\.[a-z]{2,5}$", value)  # It is not a list, a host or a file.
    return is_one_word and find_secrets.is_random(data, shortest=16) and not find_secrets.is_placeholder(data)


def _in_urls(text: str) -> Iterator[str]:
    """A password, a key in place of the user, a signed query, or the last part of a webhook's path."""
    for url in re.finditer(_URL, text):
        path, _, query = url["rest"].partition("?")
        pairs = [("password", url["password"] or ""), ("", url["user"] or "")]
        if re.search("hook|/v[0-9]/", url[0]):
            pairs.append(("", path.rpartition("/")[2]))
        for parameter in query.split("&"):
            name, _, value = parameter.partition("=")
            pairs.append((name, value))
        for name, value in pairs:
            if _weight(name, unquote(value)) is Weight.TELLING:
                yield from (value, unquote(value))


def _lone_values(text: str) -> Iterator[str]:
    """Values with no name beside them: the lines of a key, the items of a list, a file that holds one token."""
    for line in re.split(r"[\r\n]|\\n", text):
        value = line.strip(" \t\"',").removeprefix("- ").lstrip("\"'")
        is_key_material = re.fullmatch(r"[A-Za-z0-9+/]{40,}=*", value)
        if is_key_material or (re.fullmatch(r"[\w+/.-]+=*", value) and _is_random(value)):
            yield value


def _in_every_form(values: set[str]) -> dict[str, str]:
    """Each form with its value. A value may be pasted into a URL, JSON or XML, or dumped with the rest of its file."""
    forms: dict[str, str] = {}
    for value in values:
        data = value.encode(errors="replace")
        in_urls = (quote(data), quote(data, safe=""), quote_plus(data))
        in_xml = value.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
        dumped = (data.hex(), data.hex().upper(), *_in_base64(data))
        forms |= dict.fromkeys((value, json.dumps(value)[1:-1], in_xml, *in_urls, *dumped), value)
    return forms


def _in_base64(data: bytes) -> Iterator[str]:
    """Base64 encodes three bytes at a time, so what precedes a value gives it one of three forms."""
    for preceding in range(3):
        # The characters at both ends depend on the neighbouring bytes too.
        start, end = (0, 2, 3)[preceding], (preceding + len(data)) * 4 // 3
        for encode in (b64encode, urlsafe_b64encode):
            yield encode(bytes(preceding) + data)[start:end].decode()


def spans(data: bytes, values: frozenset[str]) -> Iterator[tuple[int, int]]:
    if not values:
        return
    squeezed = _squeezed(data)
    for value, needle in _possibly_in(squeezed, values):
        if needle not in squeezed:
            continue
        if squeezed.count(needle) == data.count(value):
            yield from _exactly(data, value)
        else:
            wrapped = _BREAK.join(re.escape(bytes([byte])) for byte in value)
            yield from (match.span() for match in re.finditer(wrapped, data))


def shortened_spans(data: bytes, values: frozenset[str]) -> Iterator[tuple[int, int]]:
    """The start of a value before an ellipsis, and its end after one. Test runners cut long strings in this way."""
    if not values:
        return
    cuts = [cut.span() for mark in _CUT_MARKS for cut in re.finditer(mark, data)]
    if not cuts:
        return
    starts, ends = _starts_and_ends(values)
    for cut_start, cut_end in cuts:
        before = data[max(0, cut_start - _LONGEST_PART) : cut_start]
        after = data[cut_end : cut_end + _LONGEST_PART]
        for part in starts.get(before[-_SHORTEST_PART:], ()):
            if before.endswith(part):
                yield cut_start - len(part), cut_start
        for part in ends.get(after[:_SHORTEST_PART], ()):
            if after.startswith(part):
                yield cut_end, cut_end + len(part)


@lru_cache(maxsize=4)
def _starts_and_ends(values: frozenset[str]) -> tuple[Parts, Parts]:
    """Each start of a value under its last bytes, and each end under its first."""
    starts: Parts = {}
    ends: Parts = {}
    for value, _ in _needles(values):
        for length in range(_SHORTEST_PART, min(len(value), _LONGEST_PART + 1)):
            start, end = value[:length], value[-length:]
            starts.setdefault(start[-_SHORTEST_PART:], set()).add(start)
            ends.setdefault(end[:_SHORTEST_PART], set()).add(end)
    return starts, ends


def unwrapped(found: bytes) -> bytes:
    """The value that a span holds, if it was wrapped."""
    return re.sub(_BREAK, b"", found)


def _squeezed(data: bytes) -> bytes:
    return data.translate(None, _IN_A_BREAK)


def _exactly(data: bytes, value: bytes) -> Iterator[tuple[int, int]]:
    start = data.find(value)
    while start >= 0:
        yield start, start + len(value)
        start = data.find(value, start + len(value))


def _possibly_in(squeezed: bytes, values: frozenset[str]) -> Iterable[Needle]:
    if len(squeezed) * len(values) < _SMALL_SEARCH:
        return _needles(values)
    unindexed, indexes = _indexes(values)
    found = set(unindexed)
    words = _words(squeezed)
    for step, index in indexes.items():
        for word in index.keys() & words[:: step // _WORD]:
            found.update(index[word])
    return found


@lru_cache(maxsize=4)
def _needles(values: frozenset[str]) -> list[Needle]:
    encoded = (value.encode(errors="replace") for value in values)
    return [(value, _squeezed(value)) for value in encoded]


@lru_cache(maxsize=4)
def _indexes(values: frozenset[str]) -> tuple[list[Needle], dict[int, dict[int, list[Needle]]]]:
    """The needles that are searched for one by one, and for each step an index of the others."""
    rest, indexes = _needles(values), {}
    steps = (_WIDE_STEP, _NARROW_STEP) if len(values) <= _MOST_AT_WIDE_STEP else (_NARROW_STEP,)
    for step in steps:
        shortest = step + _WORD - 1
        long_enough = [needle for needle in rest if len(needle[1]) >= shortest]
        if len(long_enough) > _FEW * _WIDE_STEP // step:
            indexes[step] = _by_word(long_enough, shortest)
            rest = [needle for needle in rest if len(needle[1]) < shortest]
    return rest, indexes


def _by_word(needles: list[Needle], length: int) -> dict[int, list[Needle]]:
    """Each needle under every word of its last `length` bytes. Many values start alike."""
    index: dict[int, list[Needle]] = {}
    for needle in needles:
        ending = needle[1][-length:]
        for offset in range(_WORD):
            for word in _words(ending[offset:]):
                index.setdefault(word, []).append(needle)
    return index


def _words(data: bytes) -> memoryview:
    return memoryview(data)[: len(data) // _WORD * _WORD].cast("I")
