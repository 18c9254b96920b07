"""Finding credentials in text, by the formats that their issuers document and by the names they are assigned to.

A file that a diff calls binary holds text too: UTF-16, the strings in compiled data, and the members of an archive.
"""

import io
import re
import zipfile
import zlib
from base64 import urlsafe_b64decode
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import groupby, pairwise
from math import log2

from msgspec import Struct

MARK = b"[redacted]"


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

# A name, a literal start, and a pattern for the rest, which is compiled only once the start is seen.
TokenFormat = tuple[str, bytes, bytes]
TOKEN_FORMATS: tuple[TokenFormat, ...] = (
    # Code hosts and package registries.
    ("GitHub token", b"gh", rb"[pousr]_[A-Za-z0-9]{36,251}"),
    ("GitHub token", b"github_pat_", rb"\w{60,244}"),
    ("GitLab token", b"gl", rb"(?:pat|dt|rt|ptt|cbt|oas|agent)-[\w-]{20,300}(?:\.\w{2}\.\w{9})?"),
    ("Atlassian token", b"ATATT3", rb"[\w=-]{100,300}"),
    ("npm token", b"npm_", rb"[A-Za-z0-9]{36}"),
    ("PyPI token", b"pypi-Ag", rb"[\w-]{50,1000}"),
    ("RubyGems key", b"rubygems_", rb"[0-9a-f]{48}"),
    ("Docker token", b"dckr_", rb"[po]at_[\w-]{27,60}"),
    ("Artifactory key", b"AKCp", rb"[A-Za-z0-9]{69}"),
    # Models.
    ("Anthropic key", b"sk-ant-", rb"[\w-]{32,250}"),
    ("OpenAI key", b"sk-", rb"(?:(?:proj|svcacct|admin|or-v1)-[\w-]{32,250}|[A-Za-z0-9]{32,100})"),
    ("Groq key", b"gsk_", rb"[A-Za-z0-9]{48,60}"),
    ("xAI key", b"xai-", rb"[A-Za-z0-9]{60,100}"),
    ("Perplexity key", b"pplx-", rb"[A-Za-z0-9]{40,60}"),
    ("Replicate token", b"r8_", rb"[A-Za-z0-9]{37,40}"),
    ("Hugging Face token", b"hf_", rb"[A-Za-z0-9]{34,40}"),
    ("NVIDIA key", b"nvapi-", rb"[\w-]{60,80}"),
    ("Pinecone key", b"pcsk_", rb"\w{50,90}"),
    ("LangSmith key", b"lsv2_", rb"(?:pt|sk)_[0-9a-f]{32}_[0-9a-f]{10}"),
    # Clouds and infrastructure.
    ("AWS access key", b"AKIA", rb"[A-Z0-9]{16}"),
    ("AWS access key", b"ASIA", rb"[A-Z0-9]{16}"),
    ("Google API key", b"AIza", rb"[\w-]{35}"),
    ("Google client secret", b"GOCSPX-", rb"[\w-]{28}"),
    ("Google access token", b"ya29.", rb"[\w.-]{60,2000}"),
    ("Azure storage key", b"AccountKey=", rb"(?!Eby8vdM02)[A-Za-z0-9+/]{86}=="),  # The emulator's key is public.
    ("DigitalOcean token", b"do", rb"[opr]_v1_[0-9a-f]{64}"),
    ("Vault token", b"hv", rb"[sbr]\.(?=[\w-]{0,60}\d)[\w-]{24,500}"),
    ("Doppler token", b"dp.", rb"(?:pt|ct|sa|scim|audit|st(?:\.[\w-]{2,35})?)\.[A-Za-z0-9]{40,44}"),
    ("Pulumi token", b"pul-", rb"[0-9a-f]{40}"),
    ("Terraform token", b"atlasv1.", rb"[\w=-]{60,90}"),
    ("Databricks token", b"dapi", rb"[0-9a-f]{32}(?:-\d)?"),
    ("Supabase token", b"sbp_", rb"[A-Za-z0-9]{40}"),
    ("Supabase key", b"sb_secret_", rb"[\w-]{30,60}"),
    ("PlanetScale token", b"pscale_", rb"(?:tkn|pw|oauth)_[\w=.-]{32,64}"),
    ("Netlify token", b"nfp_", rb"[A-Za-z0-9]{36,40}"),
    ("Fly.io token", b"fo1_", rb"[\w-]{43}"),
    ("Heroku key", b"HRKU-", rb"[\w-]{36,70}"),
    ("Tailscale key", b"tskey-", rb"[a-z]{3,10}-[A-Za-z0-9]{8,20}-[A-Za-z0-9]{20,70}"),
    ("1Password token", b"ops_eyJ", rb"[\w+/-]{100,2000}=*"),
    ("age key", b"AGE-SECRET-KEY-1", rb"[A-Z0-9]{58}"),
    # Monitoring and other services.
    ("Grafana token", b"gl", rb"(?:sa_[A-Za-z0-9]{32}_[0-9a-fA-F]{8}|c_[A-Za-z0-9+/]{32,400}=*)"),
    ("Sentry token", b"sntry", rb"(?:u_[0-9a-f]{64}|s_eyJ[\w+/=]{60,400})"),
    ("New Relic key", b"NRAK-", rb"[A-Z0-9]{27}"),
    ("Postman key", b"PMAK-", rb"[0-9a-f]{24}-[0-9a-f]{34}"),
    ("Linear key", b"lin_api_", rb"[A-Za-z0-9]{40}"),
    ("Notion token", b"ntn_", rb"[A-Za-z0-9]{40,50}"),
    ("Figma token", b"figd_", rb"[\w-]{40,60}"),
    # Messages and payments.
    ("Slack token", b"xox", rb"[abeprs]-\d{1,20}-[A-Za-z0-9-]{20,250}"),
    ("Slack token", b"xapp-", rb"\d-[A-Za-z0-9-]{30,250}"),
    ("Slack webhook", b"hooks.slack.com/", rb"(?:services|workflows|triggers)/[A-Z0-9/]{18,60}[A-Za-z0-9]{20,40}"),
    ("Discord webhook", b"discord", rb"(?:app)?\.com/api/webhooks/\d{17,20}/[\w-]{60,80}"),
    ("SendGrid key", b"SG.", rb"[\w-]{22}\.[\w-]{43}"),
    ("Brevo key", b"xkeysib-", rb"[0-9a-f]{64}-[A-Za-z0-9]{16}"),
    ("Twilio key", b"SK", rb"[0-9a-f]{32}"),
    ("Stripe key", b"sk_", rb"(?:live|test)_[A-Za-z0-9]{24,250}"),
    ("Stripe key", b"rk_live_", rb"[A-Za-z0-9]{24,250}"),
    ("Stripe webhook secret", b"whsec_", rb"[A-Za-z0-9+/]{32,100}"),
    ("Shopify token", b"shp", rb"(?:at|ca|pa|ss)_[0-9a-fA-F]{32}"),
    ("Square token", b"sq0", rb"(?:atp-[\w-]{22}|csp-[\w-]{43})"),
)

MOST_BYTES = 256 << 20
_MOST_MEMBERS = 10_000
_MOST_STRAY_NULS = 16
_GZIP, _ZIP = b"\x1f\x8b", b"PK\x03\x04"
_BEST_COMPRESSION = 1040
_UNREADABLE = (zlib.error, RuntimeError, EOFError, OSError, ValueError)
_WIDE_MARKS = (b"\xff\xfe", b"\xfe\xff", b"\0\0\xfe\xff")


class Secret(Struct, frozen=True):
    rule: str
    start: int
    end: int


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
    if not long_words:
        return
    for rule, start, rest in _possible_formats(long_words):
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


def is_text(content: bytes) -> bool:
    """Whether people wrote it. A real binary file has many NULs, and strings that only look like credentials."""
    if content.startswith(_WIDE_MARKS) or content.count(0) < _MOST_STRAY_NULS:
        return True
    return re.match(rb"\0?(?:[\t-~]\0){16}", content) is not None


def readings(content: bytes) -> Iterator[bytes]:
    """Each way in which the file can be read as ASCII."""
    for part in (content, *_unpacked(content)):
        yield part
        if b"\0" in part:
            # A doubled NUL ends a wide string. A single one is the other half of a character.
            yield (part if is_text(part) else part.replace(b"\0\0", b"\n")).replace(b"\0", b"")


def is_too_large(content: bytes) -> bool:
    """Whether this is an archive that holds more than its readings show."""
    if content.startswith(_GZIP) and len(content) * _BEST_COMPRESSION > MOST_BYTES:
        return any(len(part) >= MOST_BYTES for part in _unpacked(content))
    if not content.startswith(_ZIP):
        return False
    with suppress(zipfile.BadZipFile, *_UNREADABLE), zipfile.ZipFile(io.BytesIO(content)) as archive:
        members = archive.infolist()
        return len(members) > _MOST_MEMBERS or sum(info.file_size for info in members) > MOST_BYTES
    return False


def _unpacked(content: bytes) -> Iterator[bytes]:
    """One level of gzip or zip, which covers tarballs, jars and office files. A damaged archive gives what it can."""
    if content.startswith(_GZIP):
        with suppress(zlib.error):
            yield zlib.decompressobj(zlib.MAX_WBITS | 16).decompress(content, MOST_BYTES)
    elif content.startswith(_ZIP):
        yield _zip_members(content)


def _zip_members(content: bytes) -> bytes:
    members = bytearray()
    unreadable = (zipfile.BadZipFile, *_UNREADABLE)
    with suppress(*unreadable), zipfile.ZipFile(io.BytesIO(content)) as archive:
        for info in archive.infolist()[:_MOST_MEMBERS]:
            with suppress(*unreadable), archive.open(info) as member:
                members += member.read(max(0, MOST_BYTES - len(members))) + b"\n"
    return bytes(members)
