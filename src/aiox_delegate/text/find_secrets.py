"""Finding credentials in text, by the formats that their issuers document and by the names they are assigned to."""

import re
from base64 import urlsafe_b64decode
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import groupby, pairwise
from math import log2

from msgspec import Struct

from aiox_delegate.text.token_formats import TOKEN_FORMATS, TokenFormat

MARK = b"[redacted]"


class Secret(Struct, frozen=True):
    rule: str
    start: int
    end: int


_SHORTEST_TOKEN = 20
# This table turns each character of a token into `a`, so that one search finds all long words.
_AS_WORDS = re.sub(rb"[\w+/.=-]", b"a", bytes(range(256)))
_ALPHANUMERIC = re.sub(rb"[^A-Za-z0-9]", b" ", bytes(range(256)))
_LONG_TEXT = 2000
_KEY_KIND = rb"[A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
_LONGEST_KEY = 16_000
_URL_USER = rb"([^\s:/@\"'`]{0,100}+):([^\s/@\"'`]{6,200}+)@([\w.-]{1,200})"
_NO_REAL_HOST = rb"(?i)^(?:[^.]*|127\..*|0\.0\.0\.0|host\.docker\.internal)$|\.(?:test|invalid|local(?:host)?)$|example"
_NAMES = (b"key", b"secret", b"token", b"passw", b"bearer ")
_ASSIGNED = (
    rb"(?:(?<= )|(?:ord|d|_base|_?value|_?\d)?[\\\"'\]]{0,3}"
    rb"(?:: ?(?:&?str|string))?[ \t]{0,20}+(?::=|=>|[:=])[ \t]*+)"
    rb"(?:b?(\\?[\"'`]))?([^\s\"'`\\]{12,500}+)"
)
_CREDENTIAL_KEY = (
    rb"(?:api|access|secret|private|auth|app|account|client|master|signing|encryption|license|service|admin)[_.-]?$"
)
_PUBLIC_NAME = (
    rb"(?:public|publishable|page|next|continuation|sync|csrf|cancel|idempotency|hash|fake|dummy|mock|example)[\w-]*$"
)
_NOT_A_CREDENTIAL = rb"(?i)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-|://|^(?:pk_|0x|sha\d|eyJ|\.{0,2}/\w+/)"
_PLACEHOLDER = (
    rb"(?i)example|sample|dummy|placeholder|change[_-]?(?:me|this|it)|your[_-]|redacted|(?:^|[_-])(?:fake|mock)|"
    rb"xxxxx|\*\*\*|\.\.\.|0000000|1234567|abcdefg|\$\{|\{\{|\$\(|%\(|^[$%<{\[]"
)
# These words are too short to rule out a token in an issuer's format, where they can occur by chance.
_STAND_IN = rb"(?i)p[a@]ss|sword|secret|token|key(?:$|[_-])|(?:^|[_-])test[_-]|abc123|1234"


def find(text: bytes) -> list[Secret]:
    """The secrets in the order of the text, none overlapping. An issuer's rule wins over a general one."""
    return merged([*by_format(text), *_url_passwords(text), *_assigned(text)])


def by_format(text: bytes) -> list[Secret]:
    """Finds only the secrets whose own shape gives them away. These rules can be trusted in a binary file too."""
    return [*_private_keys(text), *_tokens(text), *_web_tokens(text)]


def merged(secrets: Iterable[Secret]) -> list[Secret]:
    """Secrets that overlap become one, under the rule of the first."""
    result: list[Secret] = []
    for secret in sorted(secrets, key=lambda secret: secret.start):
        if result and secret.start < result[-1].end:
            earlier = result[-1]
            result[-1] = Secret(earlier.rule, earlier.start, max(earlier.end, secret.end))
        else:
            result.append(secret)
    return result


def blanked(text: bytes, secrets: Iterable[Secret], *, is_patch: bool = False) -> bytes:
    """In a patch, each line of a secret keeps its place and its sign, so that the line numbers stay true."""
    parts, position = [], 0
    for secret in secrets:
        parts += [text[position : secret.start], MARK]
        if is_patch:
            for line in text[secret.start : secret.end].split(b"\n")[1:]:
                parts.append(b"\n" + (line if line.startswith((b"@@ ", b"\\ ")) else line[:1] + MARK))
        position = secret.end
    return b"".join([*parts, text[position:]])


def redact(text: str) -> str:
    """Hides the secrets in text that belongs to no run. A run's `Redactor` also knows the protected files."""
    data = text.encode(errors="surrogatepass")
    return blanked(data, find(data)).decode(errors="surrogatepass")


def key_endings(text: bytes) -> Iterator[Secret]:
    """The last lines of a private key whose header is out of sight, as in the context of a hunk."""
    searched_to = 0
    for footer in _matches(text, b"-----END ", _KEY_KIND):
        start = footer.start()
        before = text[max(searched_to, start - _LONGEST_KEY) : start]
        searched_to = footer.end()
        for line in reversed(before.split(b"\n")[:-1]):
            if not re.fullmatch(rb"[ +-]?\s*[A-Za-z0-9+/]+=*\r?", line):
                break
            start = text.rfind(line, 0, start) + 1
        if footer.start() - start >= 40:
            yield Secret("private key", start, footer.end())


def _matches(text: bytes, start: bytes, rest: bytes) -> Iterator[re.Match[bytes]]:
    first = text.find(start)
    if first < 0:
        return iter(())
    return re.compile(re.escape(start) + rest).finditer(text, first)


def _tokens(text: bytes) -> Iterator[Secret]:
    long_words = _long_words(text)
    for rule, start, rest in _possible_formats(long_words) if long_words else ():
        if not any(_matches(long_words, start, rest)):
            continue
        for match in _matches(text, start, rest + rb"(?![A-Za-z0-9])"):
            lead = text[max(0, match.start() - 2) : match.start()]
            is_inside_a_word = lead[-1:].isalnum() and lead not in (b"\\n", b"\\t")
            if not is_inside_a_word and not is_placeholder(match[0]) and _entropy(match[0][len(start) :]) > 2.5:
                yield Secret(rule, *match.span())


def _long_words(text: bytes) -> bytes:
    """The small part of a text that could be tokens. Trying each format on all of it would take far longer."""
    # `replace` finds the long runs several times faster than a regular expression does.
    shape = text.translate(_AS_WORDS).replace(b"a" * _SHORTEST_TOKEN, b"L" * _SHORTEST_TOKEN)
    if b"L" not in shape:
        return b""
    if shape.count(b"L") > len(text) // 4:  # Picking so many words out would cost more than it saves.
        return text
    words = re.finditer(b"LL*a*", shape)
    return b" ".join([text[word.start() : word.end()] for word in words])


def _possible_formats(text: bytes) -> Sequence[TokenFormat]:
    """One search for how words start, which in a long text is quicker than a search for each format."""
    if len(text) < _LONG_TEXT:
        return TOKEN_FORMATS
    pattern, formats = _word_starts()
    found = set(pattern.findall(b" " + text.translate(_ALPHANUMERIC)))
    leads = {word[:length] for word in found for length in range(2, len(word) + 1)}
    return list(dict.fromkeys(each for lead, each in formats if lead in leads))


@cache
def _word_starts() -> tuple[re.Pattern[bytes], list[tuple[bytes, TokenFormat]]]:
    """The pattern, and each format with the letters by which the pattern knows it."""
    formats = [(each[1].translate(_ALPHANUMERIC)[:4].split()[0], each) for each in TOKEN_FORMATS]
    formats += [(escape + lead, each) for lead, each in formats for escape in (b"n", b"t")]  # After `\n` or `\t`.
    leads = {lead for lead, _ in formats}
    branches = []
    for first, alike in groupby(sorted(leads, reverse=True), key=lambda lead: lead[:1]):  # The longest comes first.
        branches.append(b"%s(?:%s)" % (first, b"|".join(lead[1:] for lead in alike)))
    seconds = bytes({lead[1] for lead in leads})  # Most words fail this cheap test before any branch is tried.
    return re.compile(b" (?=[^ ][%s])(%s)" % (seconds, b"|".join(branches))), formats


def _web_tokens(text: bytes) -> Iterator[Secret]:
    """A token that names neither its issuer nor its expiry is a toy, as in the documentation of every library."""
    for match in _matches(text, b"eyJ", rb"(?<![\w-]eyJ)[\w-]{10,2000}+\.(eyJ[\w-]{10,8000}+)\.[\w-]{40,1400}"):
        claims = urlsafe_b64decode(match[1][: len(match[1]) // 4 * 4])
        is_toy = re.search(rb"(?i)example|demo|john|\bjoe\b|1234567|\btest\b|localhost", claims)
        if re.search(rb'"(?:iss|exp|aud|jti)"', claims) and not is_toy:
            yield Secret("JSON web token", *match.span())


def _private_keys(text: bytes) -> Iterator[Secret]:
    """A header alone is code that handles keys. It takes key material after the header to be a key."""
    headers = [match.span() for match in _matches(text, b"-----BEGIN ", _KEY_KIND)]
    for (start, body), (following, _) in pairwise([*headers, (len(text), 0)]):
        limit = min(following, body + _LONGEST_KEY)
        footer = re.compile(b"-----END " + _KEY_KIND).search(text, body, limit)
        body_end = footer.start() if footer else limit
        lines = list(re.compile(rb"[A-Za-z0-9+/]{40,}=*").finditer(text, body, body_end))
        if lines and lines[0].start() - body < 200 and _entropy(lines[0][0]) > 3:
            yield Secret("private key", start, (footer or _last_adjoining(lines)).end())


def _last_adjoining(lines: list[re.Match[bytes]]) -> re.Match[bytes]:
    """A key with no footer ends where its lines stop following each other."""
    for line, following in pairwise(lines):
        if following.start() - line.end() > 40:
            return line
    return lines[-1]


def _url_passwords(text: bytes) -> Iterator[Secret]:
    for match in _matches(text, b"://", _URL_USER):
        user, password, host = match.groups()
        if password == user or is_stand_in(password) or is_placeholder(password):
            continue
        is_plain = re.search(rb"^\W|^\d+,|^[a-z_-]+$|^[A-Z_]+$", password)
        if not is_plain and not re.search(_NO_REAL_HOST, host):
            yield Secret("password in a URL", *match.span(2))


def _assigned(text: bytes) -> Iterator[Secret]:
    lowered = text.lower()
    for name in _NAMES:
        for match in _matches(lowered, name, _ASSIGNED):
            value = _whole_value(text, match)
            if not is_random(value, shortest=12 if name == b"passw" else 16):
                continue
            lead = lowered[max(0, match.start() - 30) : match.start()]
            if _names_a_credential(lead, name) and not is_placeholder(value) and not is_stand_in(value):
                yield Secret("credential assigned to a name", match.start(2), match.start(2) + len(value))


def _whole_value(text: bytes, assignment: re.Match[bytes]) -> bytes:
    """The assigned value, or nothing if it is only the start of an expression or a sentence."""
    quote = assignment[1]
    value = text[assignment.start(2) : assignment.end(2)]
    if quote:
        return value if text.startswith(quote, assignment.end(2)) else b""
    value = value.rstrip(b",;")
    return value if re.fullmatch(rb"[\w+/=-]+", value) else b""


def _names_a_credential(lead: bytes, name: bytes) -> bool:
    if re.search(_PUBLIC_NAME, lead):
        return False
    return name != b"key" or re.search(_CREDENTIAL_KEY, lead) is not None


def is_placeholder(value: bytes) -> bool:
    return re.search(_PLACEHOLDER, value) is not None


def is_stand_in(value: bytes) -> bool:
    return re.search(_STAND_IN, value) is not None


def is_random(value: bytes, shortest: int) -> bool:
    if len(value) < shortest or not value.isascii() or re.search(_NOT_A_CREDENTIAL, value):
        return False
    if re.fullmatch(rb"[0-9a-f]+|[0-9A-F]+", value):
        return len(value) >= 32 and _entropy(value) > 3 and not value.isdigit()
    return bool(re.search(rb"\d", value)) and _entropy(value) > 3.2 and _wordiness(value) < 0.5


def _wordiness(value: bytes) -> float:
    """The share of `value` that could be pronounced."""
    spoken = 0
    for word in re.findall(rb"[A-Z]?[a-z]{3,}|(?<![a-z\d])[A-Z]{3,}(?![a-z\d])", value):
        if re.search(rb"(?i)[aeiou]", word) and not re.search(rb"(?i)[^aeiouy]{5}", word):
            spoken += len(word)
    return spoken / len(value)


def _entropy(value: bytes) -> float:
    shares = [count / len(value) for count in Counter(value).values()]
    return -sum(share * log2(share) for share in shares)
