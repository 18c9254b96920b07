"""Which values of a protected file are secret, in each format that people keep them in."""

import json
from base64 import b64encode
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from aiox_delegate.store.secrets.protected_values import in_environment, in_file
from aiox_delegate.store.secrets.redactor import Redactor
from support.reviewing import made_up, private_key

VALUE = "7" + made_up(19, "value")
FORMS = [
    "API_KEY={}",
    "export API_KEY='{}' # production",
    'API_KEY = "{}"',
    "API_KEY={} # production",
    "API_KEY={}#production",
    "# OLD_KEY={}",
    "DB_PASS={}",
    "MAILER={}",
    "A=1 B={} C=3",
    "KEYS=first,{},third",
    'HEADER_LINE="Bearer {}"',
    "DATABASE_URL=postgres://app:{}@localhost:5432/shop",
    "CACHE=redis://:{}@cache",
    "SENTRY_DSN=https://{}@o1.ingest.sentry.io/2",
    "FEED_URL=https://feeds.shop.io/all?format=xml&sig={}",
    "ALERTS_URL=https://chat.shop.io/hooks/{}",
    "CONNECTION=Server=db;User=sa;Password={};",
    'CONNECTION="Server=db;User=sa;Password={};"',
    '{{"installed":{{"client_id":"shop","client_secret":"{}"}}}}',
    '{{\n  "tokens": [\n    "{}"\n  ]\n}}',
    "database:\n  password: {}\n",
    "database: {{user: app, password: {}}}",
    "authorization: Bearer {}",
    "password: >-\n  {}\n",
    '[pypi]\npassword = "{}"',
    "machine api.shop.io login me password {}",
    "machine api.shop.io\n  login me\n  password {}\n",
    "//registry.shop.io/:_authToken={}",
    "db.shop.io:5432:shop:app:{}",
    "<server><password>{}</password></server>",
    "{}",
]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_secret_is_known_in_any_form(form, encoding):
    content = (form.format(VALUE) + "\n").replace("\n", "\r\n" if encoding != "utf-8" else "\n")
    assert VALUE in in_file(content.encode(encoding)).telling


@pytest.mark.parametrize(
    "value", ["Tr0ub4dor&3", "correct-horse-battery-staple", "supersecret123", "blue fox; red 9hen"]
)
def test_a_password_that_a_person_made_up_is_telling(value):
    assert value in in_file(f'DB_PASSWORD="{value}"'.encode()).telling


@pytest.mark.parametrize(
    "line",
    [
        "MODEL=claude-3-5-sonnet-20241022",
        "UPLOADS=shop-uploads-2024-eu-west-1",
        "DATABASE_URL=postgres://postgres:postgres@localhost:5432/shop_dev2",
        "TOKEN_URL=https://login.shop.io/oauth2/v2/token",
        "PASSWORD_HASH_ALGORITHM=pbkdf2_sha256",
        "TLS_KEY=/etc/ssl/private/shop2024.pem",
        "JWT_SECRET=change-me-in-production-2",
        "SESSION_SECRET=dev-secret-not-for-production",
        "API_KEY=${OTHER_API_KEY_2}",
        "TENANT=3f2b8c1e-9d4a-4f6b-8e2d-7a1c5b9e0f34",
        f"NEXT_PUBLIC_MAPS_KEY={VALUE}",
        f"CLIENT_ID={VALUE}",
        f"-----BEGIN CERTIFICATE-----\n{made_up(64)}\n-----END CERTIFICATE-----",
    ],
    ids=lambda line: line[:12],
)
def test_an_ordinary_setting_is_not_telling(line):
    assert in_file(line.encode()).telling == set()


def test_a_passphrase_needs_no_quotes():
    assert "blue fox in a red barn" in in_file(b"PASSPHRASE=blue fox in a red barn # mine\n").telling


def test_each_line_of_a_key_is_telling_also_inside_json():
    lines = set(private_key(1).splitlines()[1:-1])
    assert lines <= in_file(private_key(1).encode()).telling
    assert lines <= in_file(json.dumps({"private_key": private_key(1)}).encode()).telling


def test_a_value_is_hidden_however_it_is_encoded():
    value = f'{VALUE}/"+'
    redactor = Redactor(in_file(f"PASSWORD='{value}'".encode()))
    for text in (value, quote(value, safe=""), json.dumps(value), b64encode(f"{value}\n".encode()).decode()):
        assert "[redacted]" in redactor.text(text) and VALUE not in redactor.text(text)


def test_a_common_word_is_hidden_only_beside_its_name():
    redactor = Redactor(in_file(b"DB_PASSWORD=postgres\n"))
    assert redactor.text("DB_PASSWORD=postgres; import postgres") == "[redacted]; import postgres"


def test_a_variable_is_hidden_but_fails_nothing():
    values = in_environment({"SHOP_API_KEY": VALUE, "BUILD": made_up(20, 1)})
    assert not values.telling and VALUE in values.private and made_up(20, 1) not in values.private


@given(st.text("ab=:'\"\\ \n#/@,;<>1", max_size=80) | st.text(max_size=40))
def test_any_file_can_be_read_and_no_value_is_short(text):
    values = in_file(text.encode())
    assert all(len(value) >= 8 for value in values.telling | values.private)
