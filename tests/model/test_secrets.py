"""Which values count as secret, and where the redactor finds them."""

import base64
import gzip
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from hermit.model.secrets import archives
from hermit.model.secrets.redaction import Redactor, StreamRedactor
from hermit.model.secrets.secret_values import ENV_FILES_TO_IGNORE, is_env_file
from hermit.model.text import head
from hermit.projects.worktrees.copied_secrets import files_named, secrets_in_files
from hermit.store.secrets.secret_saves import redacted_file
from hermit.store.yaml.tree import load
from tests.support.rig import CHECKOUT

TOKEN = "made-up-0123456789abcdef"
KEY = "-----BEGIN PRIVATE KEY-----\nbWFkZSB1cA0aB1cD2eF3gH4iJ5k\n-----END PRIVATE KEY-----"


def redactor_of(tmp_path, name, text, **options):
    (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return Redactor(secrets_in_files([str(tmp_path / name)]), **options)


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
        ("account.json", '{"id": 1, "token": null, "clientSecret": "hunter22"}', "hunter22"),
        ("database.yml", "test: {user: me, password: hunter22, pool: 5}\n", "hunter22"),
        ("local.py", "DB = dict(port=1, password='hunter22')\n", "hunter22"),
        ("database.yml", "test:\n  password: hunter22\n", "hunter22"),
        ("local.py", "SECRET_KEY = 'hunter22'\n", "hunter22"),
        ("local.py", "API_KEYS = ['hunter22', 'other333']\n", "other333"),
        ("local.php", "['password' => '$hunter22'];\n", "$hunter22"),
        ("wp-config.php", "define( 'DB_PASSWORD', 'hunter22' );\n", "hunter22"),
        ("settings.xml", "<server><password>hunter22</password></server>\n", "hunter22"),
        ("app.properties", "db.password={hunter22\n", "{hunter22"),
        (".netrc", "machine example.invalid login me password hunter22\n", "hunter22"),
    ],
)
def test_a_secret_of_a_copied_file_is_found_by_itself_and_in_a_copy(tmp_path, name, text, secret):
    assert redactor_of(tmp_path, name, text).clean(f"got {secret}.") == "got [redacted]."
    assert redactor_of(tmp_path, name, text, for_code=True).finds_in(text.encode())


@pytest.mark.parametrize(
    ("line", "secret"),
    [
        ("DB_PRIMARY_PASSWORD=Zebra9981", "Zebra9981"),
        ("DB_PASSWORD_PRIMARY=swordfish", "swordfish"),
        ("DB_PASSWORD_BILLING=correct-horse", "correct-horse"),
        ("DB_PASSWORD_READONLY=sunshine", "sunshine"),
        ("JWT_KEY=supersecretkey", "supersecretkey"),
        ("MAX_BOT_TOKEN=maxXy98765", "maxXy98765"),
        ("WIFI_PSK=wifiXy987654", "wifiXy987654"),
        ("ROOT_PASSWORD=my.pass.key", "my.pass.key"),
        ("DATABASE_URL=postgres://app:2024/winterXy@db", "2024/winterXy"),
        ("DBPASS=Zebra9981", "Zebra9981"),
        ("SECRETKEY=Zebra9981", "Zebra9981"),
        ("STRIPE_KEY=Zebra9981", "Zebra9981"),
        ("NEXT_PUBLIC_API_SECRET=Zebra9981", "Zebra9981"),
        ("DB_PASSWORD=correct-horse", "correct-horse"),
        ("DB_PASSWORD=84729173", "84729173"),
        ("DB_PASSWORD={Zebra9981", "{Zebra9981"),
        ("DB_PASSWORD=[Zebra]9981", "[Zebra]9981"),
        ("DB_PASSWORD=Zebra(9981", "Zebra(9981"),
        ("DB_PASSWORD='$ZEBRA9981'", "$ZEBRA9981"),
        ("DB_PASSWORD=$zebra9981", "$zebra9981"),
        (r'DB_PASSWORD="Zebra\$9981"', "Zebra$9981"),
        (r"DB_PASSWORD='Zebra\'9981'", "Zebra'9981"),
        ("DB_PASSWORD=Zebra$$9981", "Zebra$9981"),
        ("DB_PASSWORD=${OTHER:-Zebra9981}", "Zebra9981"),
        ("DB_PASSWORD: Zebra9981", "Zebra9981"),
        ('A="never closed\nDB_PASSWORD=Zebra9981\nB="b"', "Zebra9981"),
        ("AWS_SECRET_ACCESS_KEY=/k3Jd9s/Zebra9981", "/k3Jd9s/Zebra9981"),
        ("API_KEYS=Zebra9981,Tiger7765", "Tiger7765"),
        ('ACCESS_TOKENS=["Zebra9981", "Tiger7765"]', "Zebra9981"),
        ('SERVICES={"db": {"password": "Zebra9981"}}', "Zebra9981"),
        ('AUTHORIZATION="Bearer Zebra9981"', "Zebra9981"),
        ("DSN=app:Zebra9981@tcp(db:3306)/app", "Zebra9981"),
        ("DATABASE_URL=postgres://app:Zebra/9981@db/app", "Zebra/9981"),
        ("DATABASE_URL=postgres://app:Zebra@9981@db/app", "Zebra@9981"),
        ("DATABASE_URL=postgres://app:${PW:-Zebra9981}@db/app", "Zebra9981"),
        ("SMTP_URL=smtp://me@example.invalid:Zebra9981@mail?from=me@example.invalid", "Zebra9981"),
        ("ConnectionStrings__Default=Server=db;Password=Zebra9981;", "Zebra9981"),
        ("ODBC=Driver={SQL Server};PWD={Zebra;9981}", "Zebra;9981"),
        ("DSN=host=db password=Zebra9981 port=5432", "Zebra9981"),
        ("JAVA_OPTS=-Durl=http://db -Ddb.password=Zebra9981", "Zebra9981"),
        ("JDBC=jdbc:sqlserver://db;user=sa;password=Zebra9981", "Zebra9981"),
    ],
)
def test_a_password_of_an_env_file_is_found_in_text_and_in_code(tmp_path, line, secret):
    assert redactor_of(tmp_path, ".env", line).clean(f"got {secret}.") == "got [redacted]."
    for_code = redactor_of(tmp_path, ".env", line, for_code=True)
    assert for_code.finds_in(f'connect("{secret}")'.encode()) and for_code.finds_in(line.encode())


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_an_env_file_is_read_however_it_was_saved(tmp_path, encoding, end):
    data = end.join(["A_TOKEN=hunter22", "# café", "B_TOKEN=other333", "PORT=8000"]).encode(
        encoding
    )
    redactor = redactor_of(tmp_path, ".env", data)
    assert redactor.clean("hunter22 other333 8000") == "[redacted] [redacted] 8000"
    assert redactor.variables_of(redactor.found_in(data)) == ["A_TOKEN", "B_TOKEN"]


def test_an_ordinary_password_counts_in_code_only_as_a_whole_word(tmp_path):
    redactor = redactor_of(tmp_path, ".env", "A_PASS=84729173\nB_PASS=sailor\n", for_code=True)
    assert not redactor.finds_in(b"0.1847291735 sailors")


@pytest.mark.parametrize("before", [b"", b"a", b"me:xy"])
def test_a_secret_is_found_in_base64(tmp_path, before):
    redactor = redactor_of(tmp_path, ".env", "DB_PASSWORD=hunter22\n")
    assert redactor.finds_in(base64.b64encode(before + b"hunter22\n"))
    assert not redactor.finds_in(base64.b64encode(before + b"hunted22\n"))


@pytest.mark.parametrize("kind", ["zip", "gztar", "bztar", "xztar"])
def test_a_secret_is_found_in_an_archive_within_a_bound(tmp_path, monkeypatch, kind):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a.gz").write_bytes(gzip.compress(bytes(200_000) + TOKEN.encode()))
    packed = Path(shutil.make_archive(str(tmp_path / "out"), kind, tmp_path / "in")).read_bytes()
    assert archives.secrets_within(packed, Redactor([TOKEN])) == {TOKEN.encode()}
    assert not archives.secrets_within(packed[:20], Redactor([TOKEN]))
    monkeypatch.setattr(archives, "MOST_UNPACKED", 100_000)
    assert not archives.secrets_within(packed, Redactor([TOKEN]))


def test_large_files_and_folders_are_searched_but_not_packages_or_data(tmp_path):
    files = {f"conf/{number}.ini": "a = 1\n" for number in range(150)}
    files["conf/z.ini"] = "password = infolder1\n"
    files["conf/big.yml"] = "a: 1\n" * 499_999 + "password: inlarge22\n"
    files["conf/words.json"] = "".join(f'{{"token": "word{n:04}"}}\n' for n in range(1500))
    files["a/b/c/.env"] = "TOKEN=deepdown3\n"
    files["a/node_modules/x/.env"] = "TOKEN=fixture44\n"
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    findings = {}

    def cleaned():
        secrets = secrets_in_files(files_named(str(tmp_path), ["conf", "**/.env"]), findings)
        return Redactor(secrets).clean("infolder1 inlarge22 deepdown3 fixture44 word0001")

    assert cleaned() == cleaned() == "[redacted] [redacted] [redacted] fixture44 word0001"
    assert findings[f"{tmp_path}/conf/big.yml"][1] == [2_000_000]
    (tmp_path / "conf/0.ini").write_text("password = fixture44\n")
    assert "fixture44" not in cleaned()


def test_a_line_like_the_start_of_a_key_hides_no_command_from_a_reviewer():
    redactor = Redactor([], for_display=True)
    assert "bWFk" not in redactor.clean(KEY)
    assert "; rm -r x" in redactor.clean(KEY.replace("\n", "; rm -r x\n"))


@pytest.mark.parametrize("project", ["django", "rails", "laravel", "nextjs", "compose"])
def test_only_the_secrets_of_a_usual_env_file_are_redacted(tmp_path, project):
    """In these files, each secret stands between « and »."""
    marked = (CHECKOUT / f"tests/support/env_files/{project}.txt").read_text("utf-8")
    text = re.sub("[«»]", "", marked)
    assert redactor_of(tmp_path, ".env", text).clean(text) == re.sub("«.*?»", "[redacted]", marked)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.json", '{\n  "password": null,\n  "auth": {\n    "keys": [],\n    "token": ""\n  }\n}'),
        ("a.yml", "password: <%= ENV['DB_PASSWORD'] %>\ntoken: {{ vault_token }}\nsecret: |\n"),
        ("a.py", "token = next_token\nSECRET_KEY = os.environ['SECRET_KEY']\n"),
    ],
)
def test_an_expression_or_an_empty_value_is_no_secret(tmp_path, name, text):
    assert not redactor_of(tmp_path, name, text, for_code=True).knows_any


def test_plain_values_stay_readable(tmp_path):
    text = (
        "DEBUG=true\nPORT=8000\nAPP_ENV=development\nAWS_REGION=eu-central-1\nTOKEN_TTL=360000\n"
        "NEXTAUTH_URL=http://localhost:3000\nAUTH_MODE=session\nKEYCLOAK_REALM=master\nAPI_KEY=\n"
        "USE_AUTH=false\nSTRIPE_KEY=your-key-here\nSMTP_PASSWORD=changeme\nAUTHOR=someone\n"
        "NPM=http://registry:4873/@shop/ui\nPAGE=http://localhost:3000/me@example.invalid\n"
        "DB=postgres://db:5432/app?user=me@shop\nJWT_KEY=jwt.pem\nPASSWORD_ATTEMPTS=5\n"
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
    redactor = Redactor(secrets_in_files([str(tmp_path / ".env")]))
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
