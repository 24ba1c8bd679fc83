"""Finding what the home remembers."""

import json
import shutil
import sqlite3
import subprocess
from contextlib import closing
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hermit.knowledge.recall import refresh, tables
from hermit.knowledge.recall.records import records_in
from hermit.model.knowledge.recall import RecallQuery, RecallRecord, RecordType
from hermit.model.knowledge.search_words import terms_of
from hermit.store.home import Home
from tests.support.sandbox_probe import tried, write

NOW = datetime(2026, 3, 1, tzinfo=UTC)
TEXTS = {
    "database": "We chose Postgres for the billing database, after running benchmarks.",
    "noise": "What did I decide? I decided that it is about time, and what a time it was.",
    "billing": "The billing status is slow.",
    "cafe": "Le café de Zoë ferme à midi. Straße in Łódź. Καλημέρα. Ёлка.",
    "chinese": "我们决定使用数据库迁移工具。猫很可爱。",
    "japanese": "東京のサーバーでりんごの在庫を管理する。犬も好き。",
    "korean": "데이터베이스를 옮겼다",
    "hindi": "हिन्दी भाषा",
    "code": "Use C++ NEAR the fix-login card, NOT title:foo",
}


def found(query, texts=TEXTS):
    with closing(sqlite3.connect(":memory:")) as database:
        database.executescript(tables.SCHEMA)
        for id, text in texts.items():
            record = RecallRecord(kind=RecordType.CARD, id=f"x{id}", title="", text=text, at=NOW)
            tables.put(database, id, [record])
        terms = terms_of(query)
        return tables.find(database, RecallQuery(text=query), terms) if terms.subject else []


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("what did I decide about Postgres?", "database"),
        ("which database is for billing, or unicorns?", "database billing"),
        ("what did I decide?", "noise"),
        ("what it was", "noise"),
        ("runs benchmark", "database"),
        ("DATABASES", "database"),
        ("choosing", "database"),
        ("statuses", "billing"),
        *((each, "cafe") for each in ("CAFE", "cafe\u0301", "zoe", "strasse", "Straße", "lodz")),
        *((each, "cafe") for each in ("Łódź", "καλημερα", "Καλημέρα", "елка", "\uff43afé")),
        *(
            (each, "chinese")
            for each in ("猫", "迁移", "数据库", "关于数据库我决定了什么", "我的猫")
        ),
        *((each, "japanese") for each in ("犬", "東京", "サーバー", "ｻｰﾊﾞｰ", "りんごについて")),
        *((each, "japanese") for each in ("在庫はどうですか", "犬は", "Tokyo東京")),
        ("京都", ""),
        ("库存", ""),
        ("데이터베이스", "korean"),
        ("हिन्दी", "hindi"),
        *((each, "code") for each in ("NEAR(", '"fix-login', "title:foo*", "c++", "^near -x")),
        *((each, "") for each in ('"', "*", "()", "🙂", "\0", "\udcff", "'; DROP TABLE words;--")),
    ],
)
def test_a_question_finds_these_and_the_best_first(query, expected):
    assert [hit.path for hit in found(query)] == expected.split()


@given(st.text())
def test_no_query_is_syntax(query):
    assert {hit.path for hit in found(query)} <= TEXTS.keys()


def test_the_words_that_frame_a_question_lift_a_record():
    texts = TEXTS | {"a": "Redis is installed here", "b": "Decided to drop Redis now"}
    assert [hit.path for hit in found("what did I decide about redis", texts)] == ["b", "a"]


def test_a_snippet_is_the_passage_as_it_was_written():
    (hit,) = found("needle", {"a": "hay " * 500 + "a Needle, née pin " + "hay " * 500})
    assert "a Needle, née pin" in hit.snippet and len(hit.snippet) < 200
    assert found("迁移")[0].snippet == TEXTS["chinese"]


@pytest.mark.parametrize(
    "data",
    [
        b"title: Hats\nbody: |\n  of felt\n",
        b"\xef\xbb\xbfTitle: Hats\r\nbody: of felt\r\n",
        "title: Hats\nbody: of felt".encode("utf-16"),
        b'{"title": "Hats", "body": "of\\nfelt"}',
        b'title: "Hats"\nlog:\n  - {at: "2026-03-01T00:00:00Z", by: x, text: "of\\nfelt"}\n',
        b"title: Hats\nbody: of felt\n: [broken",
    ],
)
def test_a_card_is_read_however_it_was_saved(data):
    (record,) = records_in(RecordType.CARD, "board/todo/a.yaml", data, NOW)
    assert (record.id, record.title, record.text.split()[:2]) == ("a", "Hats", ["of", "felt"])


def ids(home, *arguments):
    return sorted(hit["id"] for hit in home.json("recall", *arguments))


def say(home, said, at="2026-03-01T10:00:00Z"):
    folder = Home.at(home.root).outside / "chats" / "terminal"
    folder.mkdir(parents=True, exist_ok=True)
    with open(folder / f"{at[:7]}.jsonl", "a") as file:
        print(json.dumps({"at": at, "card": "turn", "said": said, "answer": "Fine"}), file=file)
        print('{"at": "half a li', file=file)


def test_it_covers_every_kind_and_filters_by_kind_and_date(home):
    home.card("count", run="echo 7 walruses")
    home.until_idle()
    session = home.json("card.runs", "count")[0]["id"]
    home.write("state/proposals/dismissed/PROP-001.yaml", "title: Feed\nproblem: A thin walrus\n")
    home.write("state/knowledge/raw/zoo.md", "---\ncreated: 2020-05-04 12:00\n---\nOne walrus.")
    home.write("state/MEMORY.md", "- I like the walrus\n")
    say(home, "Is the walrus well?", "2021-03-01T10:00:00Z")

    hits = home.json("recall", "what about the walrus?")
    assert {(hit["kind"], hit["id"]) for hit in hits} == {
        *(("card", "count"), ("session", session), ("proposal", "PROP-001")),
        *(("knowledge", "zoo"), ("knowledge", "MEMORY"), ("chat", "turn")),
    }
    assert all("walrus" in hit["snippet"] and (home.root / hit["path"]).exists() for hit in hits)
    assert ids(home, "walrus", "--kind", "Cards, chat") == ["count", "turn"]
    assert ids(home, "walrus", "--until", "2020-05-04") == ["zoo"]
    assert ids(home, "walrus", "--since", "2020-05-05", "--until", "30d") == ["turn"]
    assert len(ids(home, "walrus", "--limit", "2")) == 2
    assert "board/done/count.yaml" in home.run("recall", "walrus")
    assert "the kinds are" in home.refusal("recall", "x", "--kind", "fish")
    assert "not a time" in home.refusal("recall", "x", "--since", "fish")
    assert "2,000 characters" in home.refusal("recall", "x" * 2001)
    assert "empty" in home.refusal("recall", " ")


@pytest.fixture
def settled(monkeypatch):
    """As if every file were old enough for its stamp to be trusted."""
    monkeypatch.setattr(refresh, "TICK", -1.0)


def test_it_follows_edits_moves_and_deletions(home, settled):
    home.card("a", "triage", body="walrus")
    assert ids(home, "walrus") == ["a"]
    home.card("a", "triage", body="a narwhal")
    assert (ids(home, "walrus"), ids(home, "narwhal")) == ([], ["a"])
    (home.root / "board/archived/2026-01").mkdir()
    home.move("a", "archived/2026-01")
    assert [hit["path"] for hit in home.json("recall", "narwhal")] == [
        "board/archived/2026-01/a.yaml"
    ]
    shutil.rmtree(home.root / "board/archived/2026-01")
    assert ids(home, "narwhal") == []


def test_in_a_large_home_a_save_in_place_is_found_once_it_is_committed(home, settled, monkeypatch):
    monkeypatch.setattr(refresh, "ALWAYS_CHECKED", 0)
    home.write("state/knowledge/raw/a.md", "walrus")
    home.step()
    assert ids(home, "walrus") == ["a"]
    home.write("state/knowledge/raw/a.md", "a narwhal")
    home.step()
    checked, check = [], refresh._check
    monkeypatch.setattr(refresh, "_check", lambda *a: checked.append(a[2]) or check(*a))
    assert ids(home, "narwhal") == ["a"]
    assert "board/archived" not in checked


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: b"junk" * 999,
        lambda data: data[: len(data) // 2],
        lambda data: data[:4096] + b"\xff" * (len(data) - 4096),
        lambda data: data[:60] + b"\0\0\0\x63" + data[64:],
    ],
)
def test_a_damaged_index_is_rebuilt(home, damage):
    home.card("a", "triage", body="walrus")
    ids(home, "walrus")
    index = home.private / "recall.sqlite"
    index.write_bytes(damage(index.read_bytes()))
    assert ids(home, "walrus") == ["a"]
    with closing(sqlite3.connect(index)) as database:
        assert database.execute("SELECT id FROM records").fetchall() == [("a",)]


def test_processes_at_once_all_answer_and_nothing_is_indexed_twice(home):
    for number in range(300):
        home.write(f"state/knowledge/raw/{number}.md", f"walrus {number}")
    command = ("recall", "walrus", "--limit", "0", "--json")
    started = [home.spawn(*command, stdout=subprocess.PIPE) for _ in range(3)]
    assert [len(json.loads(each.communicate()[0])) for each in started] == [300] * 3


@pytest.mark.parametrize("is_built", [True, False])
def test_it_answers_inside_the_sandbox_and_without_chat(home, is_built):
    say(home, "my narwhal")
    if is_built:
        assert ids(home, "narwhal") == ["turn"]
    home.write("state/knowledge/raw/zoo.md", "walrus")
    finds = "hermit recall walrus --kind knowledge | grep zoo.md"
    writes = write(home.private / "recall.sqlite")
    assert tried(home, [finds, writes, "hermit recall narwhal | grep '^chat turn'"], {})[0] == [
        finds
    ]


def test_chat_stays_out_of_the_repository_and_is_dropped_when_the_log_is_off(home):
    say(home, "my walrus")
    assert ids(home, "walrus") == ["turn"]
    assert b"walrus" not in (home.private / "recall.sqlite").read_bytes()
    home.configure(knowledge={"channel_log": False})
    assert ids(home, "walrus") == []
    assert not (Home.at(home.root).outside / "recall.sqlite").exists()
    home.write("state/config.yaml", "knowledge: [broken")
    assert ids(home, "walrus") == []


def test_a_new_process_redacts_a_secret_that_is_younger_than_the_record(home):
    home.card("a", "triage", title="Use later-0123")
    home.write("state/secrets.env", "NEW_TOKEN=later-0123\n")
    shown, _ = home.spawn("recall", "use", stdout=subprocess.PIPE, text=True).communicate()
    assert "Use [redacted]" in shown and "later-0123" not in shown
