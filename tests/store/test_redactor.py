"""The redactor on files, records and logs."""

import base64
import gzip
import io
import json
import random
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from aiox_delegate.model.review import Finding
from aiox_delegate.store.secrets import find_secrets
from aiox_delegate.store.secrets.find_secrets import TOKEN_FORMATS
from aiox_delegate.store.secrets.protected_values import Values, in_file
from aiox_delegate.store.secrets.redactor import Redactor, redacting
from support.reviewing import made_up, private_key

TOKEN = "ghp_" + made_up(36)
VALUE = "7" + made_up(19, "value")
REDACTOR = Redactor(in_file(f"MAILER={VALUE}".encode()))
NOISE = random.Random(1).randbytes(50_000)


def zipped(content):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("settings.txt", content)
    return file.getvalue()


PACKINGS = {
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16 with no mark": lambda text: text.encode("utf-16-be"),
    "utf-32": lambda text: text.encode("utf-32"),
    "a string among bytes": lambda text: NOISE + b"\0" + text.encode() + b"\0" + NOISE,
    "a wide string among bytes": lambda text: NOISE + b"\0\0" + text.encode("utf-16-le") + b"\0\0" + NOISE,
    "gzip": lambda text: gzip.compress(text.encode() * 9),
    "zip": zipped,
}


@pytest.mark.parametrize("pack", PACKINGS.values(), ids=PACKINGS)
@pytest.mark.parametrize("secret", [TOKEN, VALUE], ids=["token", "value"])
def test_a_secret_is_found_in_a_file_that_git_calls_binary(pack, secret):
    found = REDACTOR.secrets_in_file(pack(f"connect('{secret}')\n"))
    assert {reading[each.start : each.end].decode() for reading, each in found} == {secret}


@pytest.mark.parametrize("content", [NOISE, b"\x1f\x8b" + NOISE, b"PK\x03\x04" + NOISE, zipped(NOISE)[:-30]], ids=len)
def test_noise_and_damaged_archives_hold_no_secret(content):
    assert list(REDACTOR.secrets_in_file(content)) == []


def test_the_end_of_a_key_is_hidden_without_its_header():
    context = "".join(f" {line}\n" for line in private_key(1).splitlines()[-3:])
    assert REDACTOR.text(f"@@ -9,3 +9,4 @@\n{context}+more\n") == "@@ -9,3 +9,4 @@\n [redacted]\n+more\n"


def test_every_text_of_a_record_is_redacted():
    findings = {"a": (Finding("tests", "a.py", f"uses {VALUE}", detail=f'x\n"{TOKEN}"', line=3),)}
    assert REDACTOR.within(findings) == {
        "a": (Finding("tests", "a.py", "uses [redacted]", detail='x\n"[redacted]"', line=3),)
    }


@given(st.lists(st.integers(1, 200), min_size=1, max_size=20))
def test_a_log_is_the_same_however_its_output_is_cut(sizes):
    output = f"plain\n{TOKEN} and {VALUE}\n{private_key(1)}last {VALUE}".replace("\n", "\r\n").encode()
    source, file = io.BytesIO(output), io.BytesIO()
    with redacting(file, REDACTOR) as log:
        for size in sizes * len(output):
            if not (chunk := source.read(size)):
                break
            log.write(chunk)
    assert file.getvalue() == b"plain\r\n[redacted] and [redacted]\r\n[redacted]\r\nlast [redacted]"


def test_a_line_with_no_end_is_not_held_for_ever():
    file = io.BytesIO()
    with redacting(file, REDACTOR) as log:
        for _ in range(12):
            log.write(b"word " * 20_000)
        assert len(file.getvalue()) > 1_000_000
    assert file.getvalue() == b"word " * 240_000


@pytest.mark.parametrize("offset", range(4))
def test_each_of_thousands_of_values_is_found_wherever_it_stands(offset):
    values = [made_up(8 + seed % 9, seed) for seed in range(2000)]
    redactor = Redactor(Values(private=frozenset(values)))
    assert redactor.text("." * offset + "|".join(values[:40])) == "." * offset + "|".join(["[redacted]"] * 40)


DUMPS = {
    "base64": base64.b64encode,
    "wrapped base64": base64.encodebytes,
    "wrapped base64 in JSON": lambda data: json.dumps(base64.encodebytes(data).decode()).encode(),
    "wrapped base64 in a patch": lambda data: base64.encodebytes(data).replace(b"\n", b"\r\n+    "),
    "base64 for URLs": base64.urlsafe_b64encode,
    "wrapped hex": lambda data: data.hex("\n", -30).encode(),
    "upper-case hex": base64.b16encode,
}


@pytest.mark.parametrize("dump", DUMPS.values(), ids=DUMPS)
def test_a_value_is_hidden_wherever_it_falls_in_a_dump_of_its_file(dump):
    for position in range(60):
        before, after = b"#" * position + b"\nMAILER=", b"\nMODE=local\n"
        dumped, file = dump(before + VALUE.encode() + after), io.BytesIO()
        with redacting(file, REDACTOR) as log:
            for line in dumped.splitlines(keepends=True):
                log.write(line)
        hidden = len(dumped) - len(file.getvalue().replace(b"[redacted]", b""))
        assert file.getvalue().count(b"[redacted]") == 1 and hidden >= len(VALUE) * 4 // 3 - 1


@pytest.mark.parametrize("count", [30, 300, 3000])
def test_a_long_text_is_searched_for_values_of_every_length(count):
    values = [made_up(8 + seed % 40, seed) for seed in range(count)]
    redactor = Redactor(Values(private=frozenset(values)))
    for offset in range(16):
        filler = "." * (100_000 + offset)
        assert redactor.text(filler + "|".join(values[:30])) == filler + "|".join(["[redacted]"] * 30)


@pytest.mark.parametrize("lead", ["", " ", "=", "_", "\\", "\\n", "\\t"])
def test_no_format_is_passed_over_in_a_long_text(lead):
    for each in TOKEN_FORMATS:
        assert each in find_secrets._possible_formats(lead.encode() + each[1] + b"x" * 5000)


@pytest.mark.parametrize("mark", ["...", "…", "[11 chars]"])
def test_a_value_that_a_test_runner_has_shortened_is_hidden(mark):
    value = "Zk39dkLq02mx" + "Pq81VbnT7hG" + "f5sWc4YrEu6Ja"
    redactor = Redactor(Values(frozenset({value})))
    shown = redactor.text(f"assert 'Bearer {value[:12]}{mark}{value[-13:]} more' == 'collecting{mark} done'")
    assert shown == f"assert 'Bearer [redacted]{mark}[redacted] more' == 'collecting{mark} done'"
