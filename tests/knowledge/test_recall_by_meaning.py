"""Recall by meaning. Most tests use a tiny real model, which knows a few groups of synonyms."""

import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import UTC, datetime
from types import SimpleNamespace

import numpy as np
import pytest
from tokenizers import Tokenizer

from hermit.embeddings.embedder import Embedder
from hermit.embeddings.encoder import Encoder
from hermit.embeddings.installed_models import installed_models, model_folder
from hermit.embeddings.installing import install
from hermit.embeddings.tokenizing import move_vocabulary, tokenize
from hermit.knowledge.recall import indexer, job
from hermit.knowledge.recall.index import INDEX, VECTORS
from hermit.model.errors import Refusal
from hermit.model.knowledge.meaning import passages_of
from hermit.model.knowledge.recall import RecallRecord, RecordType
from hermit.model.knowledge.search_words import exact_phrases
from hermit.reports.doctor import recall_checks
from hermit.store import extras
from hermit.store.home import Home
from hermit.system.locks import is_held, locked
from hermit.system.programs import python_command
from tests.knowledge.test_knowledge_in_use import send
from tests.knowledge.test_recall import say
from tests.support.held_session import Held, waiting_profile
from tests.support.recall_models import HUB_VARIABLES, tiny_model, word_piece
from tests.support.rig import run_here, wait_for
from tests.support.sandbox_probe import tried
from tests.support.web.server import Served
from tools.bench import recall_quality


@pytest.fixture
def model(user):
    return install(str(tiny_model(user / "tiny")))


@pytest.fixture
def no_indexer(home):
    """Keep the background process from starting, so that only searches make vectors."""
    with locked(home.private / indexer.LOCK, busy=AssertionError()):
        yield


def found(home, *arguments):
    indexer.index_all(Home.at(home.root))
    return [hit["id"] for hit in home.json("recall", *arguments)]


def count_vectors(folder):
    with closing(sqlite3.connect(folder / VECTORS)) as database:
        return database.execute("SELECT count(*) FROM vectors").fetchone()[0]


def test_other_words_find_a_record_on_every_surface_within_the_filters(home, model):
    home.card("chosen", "done", title="We chose Postgres")
    home.card("garage", "done", title="The Skoda squeals")
    home.write("state/MEMORY.md", "- My violin is old\n- I back up the Datenbank\n- I like chess\n")
    assert sorted(found(home, "database")) == ["MEMORY", "chosen"]

    (hit,) = home.json("recall", "database", "--kind", "knowledge")
    assert (hit["snippet"], hit["match"]) == ("I back up the Datenbank", "meaning")
    assert found(home, "database", "--until", "2020-01-01") == found(home, "volcano") == []
    assert found(home, "garage", "--kind", "session") == []
    assert ", by meaning\n  The Skoda squeals" in home.run("recall", "car")
    assert "card garage" in send(home, "recall car")
    assert "The Skoda squeals" in Served(home).get("/knowledge?query=car").text


def test_an_exact_id_or_error_comes_before_a_closer_meaning(home, model):
    home.card("near", "done", title="crash failure")
    home.card(
        "exact", "done", title="Iron shirts", body="violin chess lake: error 4021 in soft onions"
    )
    home.card("car-crash", "done", title="Water the orchids")
    home.card("mentions", "done", title="car-crash", body="car-crash, a Skoda failure")
    for number in range(40):
        home.card(f"noise-{number}", "done", title=f"error, {number} times 4021 error")
    assert found(home, "error 4021 in soft")[0] == "exact"
    assert found(home, "car-crash")[:2] == ["car-crash", "mentions"]
    assert found(home, "what became of CAR-CRASH?")[0] == "car-crash"
    assert "near" not in found(home, "why the failure 4021?", "--limit", "41")


def test_a_search_encodes_only_the_newest_few_and_says_how_many_wait(home, model, no_indexer):
    for day in range(1, 21):
        log = [{"at": f"2026-03-{day:02}T10:00:00Z", "event": "created", "by": "operator"}]
        home.card(f"day-{day}", "done", title=f"Postgres {day}", log=log)
    first = home.attempt("recall", "database", "--json")
    assert {hit["id"] for hit in json.loads(first.out)} == {f"day-{n}" for n in range(15, 21)}
    assert "14 records can so far be found only by words" in first.err
    assert "8 records" in send(home, "recall database")
    assert len(json.loads(home.attempt("recall", "postgres", "--limit", "0", "--json").out)) == 20


def test_a_search_starts_the_indexer_which_finishes_the_work_and_ends(home, model):
    for number in range(30):
        home.card(f"card-{number}", "done", title=f"Postgres {number}")
    (Home.at(home.root).outside / "recall-indexer.log").write_text("OSError: the disk is full\n")
    assert "failed: OSError: the disk is full" in home.attempt("recall", "database").err
    wait_for(lambda: count_vectors(home.private) == 30, "the vectors")
    wait_for(lambda: not is_held(home.private / indexer.LOCK), "the indexer's end")
    assert home.attempt("recall", "database").err == ""


def test_the_watcher_starts_the_indexer_only_after_a_change(home, model, monkeypatch):
    started = []
    monkeypatch.setattr(job, "_EVERY", 0.0)
    monkeypatch.setattr(job, "start_indexer", lambda home: started.append(home) or True)
    state, periodic = SimpleNamespace(home=Home.at(home.root)), job.RecallIndexJob()
    counts = []
    for change in (lambda: None, lambda: None, lambda: home.run("card.add", "Postgres")):
        change()
        periodic.tick(state, None)
        counts.append(len(started))
    assert counts == [1, 1, 2]


def test_a_watcher_imports_none_of_the_extra():
    code = "import sys; from hermit.watcher import new_code as n\n"
    code += "n.import_all(*n._ESSENTIAL_PACKAGES); print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "hermit.knowledge.recall.fused_search" in imported
    assert not {*extras.MODULES["semantic"]} & {*imported}


@pytest.mark.long
@pytest.mark.no_shortcuts
def test_a_real_watcher_has_the_records_indexed_and_never_loads_the_model(home, model):
    home.card("chosen", "done", title="We chose Postgres")
    watcher = home.start_watcher()
    wait_for(lambda: (home.private / VECTORS).exists(), "the indexer")
    wait_for(lambda: not is_held(home.private / indexer.LOCK), "the indexer's end")
    assert count_vectors(home.private) == 1
    with open(f"/proc/{watcher.pid}/maps") as maps:
        assert not [line for line in maps if "numpy" in line or "safetensors" in line]


def test_vectors_follow_the_text_and_outlast_a_move_and_a_rebuild(home, model, monkeypatch):
    home.card("a", "triage", title="Postgres")
    assert found(home, "database") == ["a"]
    home.card("a", "triage", title="A Skoda")
    assert (found(home, "database"), found(home, "car")) == ([], ["a"])
    assert count_vectors(home.private) == 1

    monkeypatch.setattr(Embedder, "records", lambda _, texts: {} if not texts else pytest.fail())
    home.move("a", "done")
    (home.private / INDEX).unlink()
    assert found(home, "car") == ["a"]


@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: b"junk" * 999, lambda data: data[: len(data) // 2]]
)
def test_damaged_vectors_are_made_again(home, model, damage):
    home.card("a", "triage", title="Postgres")
    found(home, "database")
    file = home.private / VECTORS
    file.write_bytes(damage(file.read_bytes()))
    assert [hit["id"] for hit in home.json("recall", "database")] == ["a"]


def test_another_model_makes_new_vectors_and_an_english_one_reads_only_english(home, model, user):
    home.card("english", "done", title="The Skoda")
    home.card("other", "done", title="Skoda piszczy przy hamowaniu")
    assert sorted(found(home, "car")) == ["english", "other"]
    general = tiny_model(user / "general", ["skoda", "car", "tusker"], width=200)
    english = tiny_model(user / "english", ["skoda tusker"])
    install(f"{general},{english}")
    assert (found(home, "car"), found(home, "tusker")) == ([], ["english"])


def test_a_worker_finds_records_by_meaning_but_never_chat(home, model):
    say(home, "my private walrus")
    home.write("state/knowledge/raw/zoo.md", "One walrus")
    assert sorted(found(home, "tusker")) == ["turn", "zoo"]
    outside = Home.at(home.root).outside
    assert (count_vectors(home.private), count_vectors(outside)) == (1, 1)
    waiting_profile(home)
    worker = Held.start(home)
    answers = worker.run("worker.recall", "tusker"), worker.run("recall", "tusker")
    assert all("zoo.md" in each and "private" not in each for each in answers)

    home.configure(knowledge={"channel_log": False})
    assert "turn" not in found(home, "tusker")
    assert not (outside / VECTORS).exists()


@pytest.mark.long
def test_in_the_sandbox_the_command_matches_words_and_the_tool_meanings(home, model):
    home.write("state/knowledge/raw/zoo.md", "One walrus")
    found(home, "walrus")
    lines = [f"hermit {each} | grep zoo.md" for each in ("recall walrus", "worker.recall tusker")]
    assert tried(home, lines, {})[0] == lines


@pytest.mark.parametrize("query", ["tusker", "walrus"])
def test_a_secret_is_redacted_before_a_passage_is_cut(home, model, query):
    secret = " ".join(f"part{number}x" for number in range(90))
    home.card("old", "done", title=f"Zoo {secret}", body=f"A walrus has {secret}")
    home.write("state/secrets.env", f"SHOP_PASSWORD='{secret}'\n")
    say(home, f"The walrus said {secret}")
    assert len(found(home, query)) == 2
    shown = home.run("recall", query, "--json")
    assert "walrus has [redacted]" in shown and "part" not in shown


def test_without_a_working_model_words_still_match_and_the_fix_is_named(home, user, monkeypatch):
    def doctor():
        (finding,) = recall_checks.recall_model(Home.at(home.root))
        return finding.level, f"{finding.message} {finding.fix}"

    home.card("a", "triage", title="Postgres")
    assert home.attempt("recall", "postgres").err == ""
    assert "hermit extra.add semantic" in home.attempt("recall", "database").err
    assert doctor()[0] == "ok" and "extra.add semantic" in doctor()[1]

    install(str(tiny_model(user / "tiny")))
    assert doctor()[0] == "ok" and "by meaning" in doctor()[1]
    (model_folder() / "general/model.safetensors").write_bytes(b"junk")
    for cause in ("is damaged", "libraries of the extra"):
        answer = home.attempt("recall", "postgres")
        assert "card a" in answer.out and cause in answer.err and "extra.add semantic" in answer.err
        assert doctor()[0] == "warning" and cause in doctor()[1]
        monkeypatch.setitem(sys.modules, "tokenizers", None)


def test_extra_add_installs_a_model_once_and_only_for_semantic(user, monkeypatch):
    monkeypatch.setattr(extras, "install_command", lambda requirements: ["true"])
    folder = tiny_model(user / "tiny")
    assert "only the extra `semantic`" in run_here("extra.add", "web", "--model", "x").err
    assert "hermit extra.add semantic" in run_here("extra.add", "all").out
    assert run_here("extra.add", "semantic", "--dry-run").err == ""
    assert installed_models() is None

    assert run_here("extra.add", "semantic", "--model", "tiny").err == ""
    shutil.rmtree(folder)
    assert run_here("extra.add", "semantic").err == ""
    assert installed_models().names == str(folder)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("tokenizer.json", None, "has no tokenizer.json"),
        ("tokenizer.json", "[]", "cannot be used"),
        ("config.json", '{"model_type": "mpnet"}', "not a BERT"),
        ("model.safetensors", "", "cannot be used"),
    ],
)
def test_a_bad_model_is_refused_and_the_present_one_stays(model, user, name, content, cause):
    bad = tiny_model(user / "bad")
    (bad / name).unlink() if content is None else (bad / name).write_text(content)
    with pytest.raises(Refusal, match=cause):
        install(str(bad))
    assert installed_models() == model
    assert not model_folder().with_suffix(".new").exists()


UNIGRAM = ["<s>", "<pad>", "</s>", "<unk>", *"▁abcfi猫", "▁ab", "bc", "▁abc", "ca", "fi", "cc"]
WORD_PIECE = ["<s>", "[UNK]", "</s>", *"ac猫,", "##b", "##ab", "##ca", "b", "ab", "abc"]
TOKENIZERS = [
    {
        "normalizer": {"type": "NFKC"},
        "pre_tokenizer": {"type": "Metaspace", "replacement": "▁", "add_prefix_space": True},
        "model": {"type": "Unigram", "unk_id": 3, "vocab": [[p, -1 - len(p) / 9] for p in UNIGRAM]},
    },
    {
        "normalizer": {"type": "BertNormalizer", "lowercase": True, "strip_accents": None}
        | {"clean_text": True, "handle_chinese_chars": True},
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "model": word_piece({piece: id for id, piece in enumerate(WORD_PIECE)}),
    },
]


@pytest.mark.parametrize("parts", TOKENIZERS)
def test_a_vocabulary_in_sqlite_gives_the_same_tokens(user, parts):
    ends = {"type": "BertProcessing", "cls": ["<s>", 0], "sep": ["</s>", 2]}
    settings = {"version": "1.0", "added_tokens": [], "post_processor": ends, **parts}
    (user / "tokenizer.json").write_text(json.dumps(settings))
    whole = Tokenizer.from_file(user / "tokenizer.json").compile()
    move_vocabulary(user)
    assert "abc" not in (user / "tokenizer.json").read_text()
    for text in ("abc cab", "bca  ab", "\ufb01 猫犬", "Ábc,CAB", "z", ""):
        assert tokenize(user, [text]) == [whole.encode(text).ids]


@pytest.mark.parametrize(
    ("kind", "text", "lengths"),
    [
        (RecordType.CARD, "", [0]),
        (RecordType.CARD, "one\n\ntwo", [7]),
        (RecordType.CARD, "word " * 9999, [499] * 4),
        (RecordType.CARD, "猫" * 600, [500, 100]),
        (RecordType.KNOWLEDGE, "Title\n\none\nline\n\ntwo\n- three", [8, 3, 5]),
    ],
)
def test_a_record_is_split_into_a_bounded_number_of_passages(kind, text, lengths):
    record = RecallRecord(kind=kind, id="a", title="Title", text=text, at=datetime.now(UTC))
    assert [len(each) for each in passages_of(record)] == lengths


@pytest.mark.long
@pytest.mark.timeout(900)
def test_the_default_models_come_from_the_hub_and_answer_everyday_questions(home, monkeypatch):
    for name, value in HUB_VARIABLES.items():
        monkeypatch.setenv(name, value)
    program = python_command("hermit.embeddings.installing")
    subprocess.run([*program, ""], check=True, cwd="/")
    # The start of the vectors that sentence-transformers computes for these texts.
    expected = {
        "noisy neighbours": [0.0076, 0.0204, 0.0374, -0.0215],
        "我们决定使用数据库": [0.0586, 0.0237, 0.0040, 0.0690],
    }
    vectors = Encoder(model_folder() / "general").encode([*expected])
    assert np.allclose(vectors[:, :4], [*expected.values()], atol=5e-4)

    recall_quality.fill(home)
    indexer.index_all(Home.at(home.root))
    groups = recall_quality.answered(home, tuning=True)
    assert all(groups[recall_quality.EXACT].values())
    assert sum(sum(group.values()) for group in groups.values()) >= 120  # of 138


def test_an_everyday_name_or_number_in_a_sentence_is_no_code():
    assert len(exact_phrases("how do I ship on GitHub for under 100 euros?")) == 1
    assert "504" in exact_phrases("the 504 errors")
    assert "keyerror" in exact_phrases("why did the import end with a KeyError last week?")
