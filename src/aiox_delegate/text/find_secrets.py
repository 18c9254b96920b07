"""Finding credentials in text, by the formats that their issuers document and by the names they are assigned to."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from math import log2

from msgspec import Struct


class Secret(Struct, frozen=True):
    rule: str
    start: int
    end: int


# Rule, literal start, the rest. A pattern is compiled only once its literal start is seen.
_TOKENS = (
    ("AWS access key", b"AKIA", rb"[A-Z0-9]{16}"),
    ("AWS access key", b"ASIA", rb"[A-Z0-9]{16}"),
    ("GitHub token", b"gh", rb"[pousr]_[A-Za-z0-9]{36,251}"),
    ("GitHub token", b"github_pat_", rb"\w{60,244}"),
    ("GitLab token", b"gl", rb"(?:pat|dt|rt|ptt|cbt|oas|agent)-[\w-]{20,300}(?:\.\w{2}\.\w{9})?"),
    ("Slack token", b"xox", rb"[abeprs]-\d{1,20}-[A-Za-z0-9-]{20,250}"),
    ("Slack token", b"xapp-", rb"\d-[A-Za-z0-9-]{30,250}"),
    ("Slack webhook", b"hooks.slack.com/", rb"(?:services|workflows|triggers)/[A-Z0-9/]{18,60}[A-Za-z0-9]{20,40}"),
    ("Stripe key", b"sk_", rb"(?:live|test)_[A-Za-z0-9]{24,250}"),
    ("Stripe key", b"rk_live_", rb"[A-Za-z0-9]{24,250}"),
    ("Stripe webhook secret", b"whsec_", rb"[A-Za-z0-9+/]{32,100}"),
    ("Anthropic key", b"sk-ant-", rb"[\w-]{32,250}"),
    ("OpenAI key", b"sk-", rb"(?:(?:proj|svcacct|admin|or-v1)-[\w-]{32,250}|[A-Za-z0-9]{32,100})"),
    ("Google API key", b"AIza", rb"[\w-]{35}"),
    ("Google client secret", b"GOCSPX-", rb"[\w-]{28}"),
    ("npm token", b"npm_", rb"[A-Za-z0-9]{36}"),
    ("PyPI token", b"pypi-Ag", rb"[\w-]{50,1000}"),
    ("Hugging Face token", b"hf_", rb"[A-Za-z0-9]{34,40}"),
    ("SendGrid key", b"SG.", rb"[\w-]{22}\.[\w-]{43}"),
    ("Docker token", b"dckr_pat_", rb"[\w-]{27,60}"),
)
_KEY_KIND = rb"[A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
_LONGEST_KEY = 16_000
_URL_USER = rb"([^\s:/@\"'`]{0,100}+):([^\s/@\"'`]{6,200}+)@([\w.-]{1,200})"
_NO_REAL_HOST = rb"(?i)^(?:[^.]*|127\..*|0\.0\.0\.0|host\.docker\.internal)$|\.(?:test|invalid|local(?:host)?)$|example"
_NAMES = (b"key", b"secret", b"token", b"passw", b"bearer ")
_ASSIGNED = (
    rb"(?:(?<= )|(?:ord|d|_base|_?value|_?\d)?[\"'\]]{0,2}(?:: ?(?:&?str|string))?[ \t]{0,20}+(?::=|=>|[:=])[ \t]*+)"
    rb"(b?[\"'`])?([^\s\"'`\\]{12,500}+)"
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
# Too short to rule out a long token in an issuer's format, where they can occur by chance.
_STAND_IN = rb"(?i)p[a@]ss|sword|secret|token|key(?:$|[_-])|(?:^|[_-])test[_-]|abc123|1234"


def find(text: bytes) -> Iterator[Secret]:
    """In the order of the text, none overlapping. An issuer's rule wins over a general one."""
    found = [*_private_keys(text), *_tokens(text), *_web_tokens(text), *_url_passwords(text), *_assigned(text)]
    reached = 0
    for secret in sorted(found, key=lambda secret: secret.start):
        if secret.start >= reached:
            reached = secret.end
            yield secret


def redact(text: str) -> str:
    data = text.encode(errors="surrogatepass")
    kept, position = [], 0
    for secret in find(data):
        kept.append(data[position : secret.start])
        position = secret.end
    return b"[redacted]".join([*kept, data[position:]]).decode(errors="surrogatepass")


def _matches(text: bytes, start: bytes, rest: bytes) -> Iterator[re.Match[bytes]]:
    first = text.find(start)
    return re.compile(re.escape(start) + rest).finditer(text, first) if first >= 0 else iter(())


def _tokens(text: bytes) -> Iterator[Secret]:
    for rule, start, rest in _TOKENS:
        for match in _matches(text, start, rest + rb"(?![A-Za-z0-9])"):
            lead = text[max(0, match.start() - 2) : match.start()]
            inside_a_word = lead[-1:].isalnum() and lead != b"\\n"
            if not inside_a_word and not _is_placeholder(match[0]) and _entropy(match[0][len(start) :]) > 2.5:
                yield Secret(rule, *match.span())


def _web_tokens(text: bytes) -> Iterator[Secret]:
    """One that names neither its issuer nor its expiry is a toy, as in the documentation of every library."""
    for match in _matches(text, b"eyJ", rb"(?<![\w-]eyJ)[\w-]{10,2000}+\.(eyJ[\w-]{10,8000}+)\.[\w-]{40,1400}"):
        from base64 import urlsafe_b64decode

        claims = urlsafe_b64decode(match[1][: len(match[1]) // 4 * 4])
        is_toy = re.search(rb"(?i)example|demo|john|\bjoe\b|1234567|\btest\b|localhost", claims)
        if re.search(rb'"(?:iss|exp|aud|jti)"', claims) and not is_toy:
            yield Secret("JSON web token", *match.span())


def _private_keys(text: bytes) -> Iterator[Secret]:
    """A header alone is code that handles keys; it takes key material after it to be one."""
    headers = [match.span() for match in _matches(text, b"-----BEGIN ", _KEY_KIND)]
    for (start, body), (following, _) in pairwise([*headers, (len(text), 0)]):
        limit = min(following, body + _LONGEST_KEY)
        footer = re.compile(b"-----END " + _KEY_KIND).search(text, body, limit)
        lines = list(re.compile(rb"[A-Za-z0-9+/]{40,}=*").finditer(text, body, footer.start() if footer else limit))
        if lines and lines[0].start() - body < 200 and _entropy(lines[0][0]) > 3:
            yield Secret("private key", start, footer.end() if footer else lines[-1].end())


def _url_passwords(text: bytes) -> Iterator[Secret]:
    for match in _matches(text, b"://", _URL_USER):
        user, password, host = match.groups()
        stands_in = password == user or re.search(_STAND_IN + rb"|^\W|^\d+,|(?-i:^[a-z_-]+$|^[A-Z_]+$)", password)
        if not re.search(_NO_REAL_HOST, host) and not _is_placeholder(password) and not stands_in:
            yield Secret("password in a URL", *match.span(2))


def _assigned(text: bytes) -> Iterator[Secret]:
    lowered = text.lower()
    for name in _NAMES:
        for match in _matches(lowered, name, _ASSIGNED):
            quote, (start, end) = match[1], match.span(2)
            value = text[start:end] if quote else text[start:end].rstrip(b",;")
            if not (text[end : end + 1] == quote[-1:] if quote else re.fullmatch(rb"[\w+/=-]+", value)):
                continue
            lead = lowered[max(0, match.start() - 30) : match.start()]
            if (name == b"key" and not re.search(_CREDENTIAL_KEY, lead)) or re.search(_PUBLIC_NAME, lead):
                continue
            is_secret = _is_random(value, shortest=12 if name == b"passw" else 16)
            if is_secret and not _is_placeholder(value) and not re.search(_STAND_IN, value):
                yield Secret("credential assigned to a name", start, start + len(value))


def _is_placeholder(value: bytes) -> bool:
    return re.search(_PLACEHOLDER, value) is not None


def _is_random(value: bytes, shortest: int) -> bool:
    if len(value) < shortest or not value.isascii() or re.search(_NOT_A_CREDENTIAL, value):
        return False
    if re.fullmatch(rb"[0-9a-f]+|[0-9A-F]+", value):
        return len(value) >= 32 and _entropy(value) > 3 and not value.isdigit()
    return bool(re.search(rb"\d", value)) and _entropy(value) > 3.2 and _wordiness(value) < 0.5


def _wordiness(value: bytes) -> float:
    """The share of `value` that could be pronounced."""
    words = re.findall(rb"[A-Z]?[a-z]{3,}|(?<![a-z\d])[A-Z]{3,}(?![a-z\d])", value)
    spoken = (word for word in words if re.search(rb"(?i)[aeiou]", word) and not re.search(rb"(?i)[^aeiouy]{5}", word))
    return sum(map(len, spoken)) / len(value)


def _entropy(value: bytes) -> float:
    return -sum(count / len(value) * log2(count / len(value)) for count in Counter(value).values())
