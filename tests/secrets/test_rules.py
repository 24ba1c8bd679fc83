"""Which values count as secret, and where the redactor finds them."""

import subprocess

import pytest

from hermit.model.redaction import Redactor, StreamRedactor
from hermit.model.secret_values import ENV_FILES_TO_IGNORE, is_env_file
from hermit.model.text import head
from hermit.project.copied_secrets import secrets_in_file
from hermit.store.secret_saves import redacted_file
from hermit.store.yaml_tree import load

TOKEN = "made-up-0123456789abcdef"
KEY = "-----BEGIN PRIVATE KEY-----\nbWFkZSB1cA0aB1cD2eF3gH4iJ5k\n-----END PRIVATE KEY-----"


def redactor_of(tmp_path, name, text, **options):
    (tmp_path / name).write_bytes(text.encode())
    return Redactor(secrets_in_file(str(tmp_path / name)), **options)


@pytest.mark.parametrize(
    ("name", "text", "secret"),
    [
        (".env", "DB_PASSWORD=swordfish\r\n", "swordfish"),
        (".env", "export DB_PASS='two words' # mine\n", "two words"),
        (".env", 'MYSQL_PWD="p#ss\\"word"\n', 'p#ss"word'),
        (".env", "DB_PW=x9k2\n", "x9k2"),
        (".env", "#OLD_API_KEY=hunter22\n", "hunter22"),
        (".env", "SECRET_KEY_BASE=hunter22\n", "hunter22"),
        (".env", "DATABASE_URL=postgres://app:hun%40ter22@db/app\n", "hun@ter22"),
        (".env", "REDIS_URL=redis://:hunter22@db\n", "hunter22"),
        (".env", "FEED=https://example.invalid/?a=1&token=hunter22\n", "hunter22"),
        (".env", "HOOK=https://example.invalid/T1/a1B2c3D4e5F6g7H8i9J0\n", "a1B2c3D4e5F6g7H8i9J0"),
        (".dev.vars", "API_TOKEN = hunter22\n", "hunter22"),
        (".npmrc", "//example.invalid/:_authToken=hunter22\n", "hunter22"),
        (".npmrc", "_auth=bWU6aHVudGVyMjI=\n", "hunter22"),
        ("master.key", "0a1b2c3d4e5f60718293a4b5c6d7e8f9", "0a1b2c3d4e5f60718293a4b5c6d7e8f9"),
        ("account.json", '{"id":1,"clientSecret":"hunter22"}', "hunter22"),
        ("database.yml", "test:\n  password: hunter22\n", "hunter22"),
        ("local.py", "SECRET_KEY = 'hunter22'\n", "hunter22"),
    ],
)
def test_a_secret_of_a_copied_file_is_found_by_itself_and_in_a_copy(tmp_path, name, text, secret):
    assert redactor_of(tmp_path, name, text).clean(f"got {secret}.") == "got [redacted]."
    assert redactor_of(tmp_path, name, text, for_code=True).finds_in(text.encode())


def test_plain_values_stay_readable(tmp_path):
    text = (
        "DEBUG=true\nPORT=8000\nAPP_ENV=development\nAWS_REGION=eu-central-1\nTOKEN_TTL=360000\n"
        "NEXTAUTH_URL=http://localhost:3000\nAUTH_MODE=session\nKEYCLOAK_REALM=master\nAPI_KEY=\n"
        "USE_AUTH=false\nSTRIPE_KEY=your-key-here\nSMTP_PASSWORD=changeme\nAUTHOR=someone\n"
        "MODEL=claude-sonnet-4-5-20250929\nDATABASE_URL=postgres://app:${DB_PASSWORD}@db/app\n"
    )
    assert redactor_of(tmp_path, ".env", text).clean(text) == text


def test_a_password_that_is_a_common_word_is_found_only_where_it_is_assigned(tmp_path):
    redactor = redactor_of(tmp_path, ".env", "DB_PASSWORD=postgres\nPIN=abc\nU=x://me:pw@db\n")
    assert redactor.clean("postgres abc pw, PIN=abcd") == "postgres abc pw, PIN=abcd"
    said = redactor.clean('{"DB_PASSWORD": "postgres"} PIN=abc x://me:pw@db')
    assert said == '{"DB_PASSWORD": "[redacted]"} PIN=[redacted] x://me:[redacted]@db'


@pytest.mark.parametrize("secret", [TOKEN, "ghp_" + "a1" * 18, KEY, "PIN=abc", "pässwört-1"])
def test_a_secret_is_found_wherever_the_output_is_split(tmp_path, secret):
    (tmp_path / ".env").write_text(f"A_TOKEN={TOKEN}\nPIN=abc\nB_TOKEN=pässwört-1\n")
    redactor = Redactor(secrets_in_file(str(tmp_path / ".env")))
    data = f"task \x1b[31m{secret}\x1b[0m ends\n{secret}".encode()
    whole = redactor.clean_bytes(data)
    assert whole.count(b"[redacted]") == 2
    splits = [[data[:at], data[at:]] for at in range(len(data))]
    for pieces in (*splits, [bytes([each]) for each in data]):
        stream = StreamRedactor(redactor)
        assert b"".join([*map(stream.feed, pieces), stream.flush()]) == whole


def test_a_line_without_an_end_is_shown_at_once():
    assert StreamRedactor(Redactor([TOKEN])).feed(b"working... 40%") == b"working... 40%"


def test_a_secret_is_found_when_it_was_shortened_escaped_or_overlaps_another():
    redactor = Redactor([TOKEN, 'a"b/c d+e', "abcdef-and-more"])
    assert redactor.clean(head(f"x {TOKEN}", 20)) == "x [redacted]…"
    assert redactor.clean('a\\"b/c d+e a%22b%2Fc%20d%2Be') == "[redacted] [redacted]"
    assert redactor.clean(f"{TOKEN}-and-more") == "[redacted]"


def test_yaml_stays_readable_when_it_is_redacted():
    text = f"a: {TOKEN}\nb: |\n  x\n  {TOKEN}\nc: [{TOKEN}, y]  # {TOKEN}\nd: 'z {TOKEN}'\n"
    data = redacted_file("x.yaml", text.encode(), Redactor([TOKEN]))
    values = [value.content() for _, value in load(data).pairs.values()]
    assert values == ["[redacted]", "x\n[redacted]\n", ["[redacted]", "y"], "z [redacted]"]
    assert TOKEN.encode() not in data


def test_git_and_hermit_agree_on_what_an_env_file_is(tmp_path):
    env = [".env", "prod.env", ".env.local", "a.env~", "#a.env#", ".envrc", ".dev.vars.test"]
    other = [".env.example", "a.env.sample", "about.env.md", "x.environment", "a.dev.md"]
    (tmp_path / ".gitignore").write_text("\n".join(ENV_FILES_TO_IGNORE))
    subprocess.run(["git", "init", "-q"], cwd=tmp_path, check=True)
    ignored = subprocess.check_output(["git", "check-ignore", *env, *other], cwd=tmp_path)
    assert ignored.decode().split() == list(filter(is_env_file, env + other)) == env
