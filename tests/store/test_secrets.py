"""Every secret here is made up at run time, so that no file holds the shape of one."""

import json
import random
from base64 import urlsafe_b64encode
from string import ascii_letters, ascii_uppercase, digits

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from aiox_delegate.store.secrets.find_secrets import find, redact


def noise(length, alphabet=ascii_letters + digits):
    return "".join(random.Random(length).choices(alphabet, k=length))


def web_token(**claims):
    parts = (urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") for part in ({"alg": "HS256"}, claims))
    return ".".join([*parts, noise(43)])


def key_block(body, separator="\n"):
    return separator.join([f"-----BEGIN RSA {'PRIVATE'} KEY-----", *body, f"-----END RSA {'PRIVATE'} KEY-----"])


HEX = "0123456789abcdef"
TOKENS = [
    "AKIA" + noise(16, ascii_uppercase + "234567"),
    "ghp_" + noise(36),
    "github_pat_" + noise(22) + "_" + noise(59),
    "glpat-" + noise(20),
    f"xoxb-{noise(12, digits)}-{noise(13, digits)}-{noise(24)}",
    "sk_live_" + noise(24),
    "sk-proj-" + noise(120),
    "sk-ant-api03-" + noise(95),
    "AIza" + noise(35),
    "npm_" + noise(36),
    "pypi-Ag" + noise(150),
    "hf_" + noise(34, ascii_letters),
    f"SG.{noise(22)}.{noise(43)}",
    "gsk_" + noise(52),
    "xai-" + noise(80),
    "hvs." + noise(95),
    "pplx-" + noise(48),
    "r8_" + noise(37),
    "dop_v1_" + noise(64, HEX),
    "dapi" + noise(32, HEX),
    "shpat_" + noise(32, HEX),
    "sbp_" + noise(40, HEX),
    "lin_api_" + noise(40),
    "ntn_" + noise(46),
    "dp.st.prod." + noise(43),
    f"glsa_{noise(32)}_{noise(8, HEX)}",
    f"PMAK-{noise(24, HEX)}-{noise(34, HEX)}",
    "AGE-SECRET-KEY-1" + noise(58, ascii_uppercase + digits),
    web_token(iss="billing", exp=2000000000),
    key_block([noise(64), noise(20)]),
    key_block([noise(64), noise(20)], "\\n"),
    key_block([noise(64), noise(20)], "\r\n+"),
]


@pytest.mark.parametrize("token", TOKENS, ids=range(len(TOKENS)))
@pytest.mark.parametrize("line", ["+{}\n", "+é = call('{}');\r\n", "+API_TOKEN={}"])
def test_an_issuers_format_is_found_anywhere(token, line):
    text = line.format(token).encode()
    assert [text[secret.start : secret.end] for secret in find(text)] == [token.encode()]
    assert redact(line.format(token)) == line.format("[redacted]")


@pytest.mark.parametrize(
    ("line", "value"),
    [
        ('api_key = "{}"', noise(32)),
        ('"clientSecret": "{}",', noise(40, "0123456789abcdef")),
        ("AWS_SECRET_ACCESS_KEY={}", noise(40, ascii_letters + digits + "/+")),
        ("const token: string = '{}';", noise(30)),
        (r'"text": "api_key = \"{}\""', noise(32)),
        ("  password: {}", noise(14)),
        ("Authorization: Bearer {}", noise(41)),
        ("postgres://app:{}@db.shop.io/main", noise(12)),
    ],
)
def test_a_random_value_in_the_place_of_a_credential(line, value):
    assert redact(line.format(value)) == line.format("[redacted]")


@pytest.mark.parametrize(
    "line",
    [
        "AKIA" + "IOSFODNN7EXAMPLE",
        "ghp_" + "x" * 36,
        "OPENAI_API_KEY=sk-proj-" + "your-key-goes-here-and-is-rather-long",
        'token = os.environ["GITHUB_TOKEN_FOR_RELEASES_2"]',
        "password: ${{ secrets.DATABASE_PASSWORD_2 }}",
        'password = "correct horse battery staple"',
        'password = "MySecurePassword123!"',
        "private_key: Ed25519PrivateKey",
        f"postgres://app:{noise(12)}@localhost:5432/test",
        "https://user:password@db.shop.io",
        f'"integrity": "sha512-{noise(86)}=="',
        'token = "3f2b8c1e-9d4a-4f6b-8e2d-7a1c5b9e0f34"',
        f'cache_key = "{noise(32)}"',
        f'nextPageToken = "{noise(32)}"',
        f"risk-{noise(48)}",
        "a.token=b.c2(d9,e),f.secret=function(g1){return h7}",
        web_token(sub="1234567890", name="A"),
        key_block(["..."]),
    ],
    ids=lambda line: line[:12],
)
def test_no_false_alarm(line):
    assert list(find(f"+{line}\n".encode())) == []


@settings(derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(TOKENS) | st.text(st.characters(), max_size=20), max_size=6))
def test_redaction_takes_the_secrets_and_nothing_else(parts):
    assert redact(" ; ".join(parts)) == " ; ".join("[redacted]" if part in TOKENS else part for part in parts)
