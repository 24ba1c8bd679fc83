"""Splits text into a model's tokens, without loading a large vocabulary.

A multilingual model has a Unigram vocabulary of 250,000 pieces, which takes most of a second to
load. So that vocabulary is kept in SQLite, and each call builds a tokenizer from only the pieces
that occur in its texts. No other piece could have been chosen.
"""

import json
import sqlite3
import unicodedata
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from tokenizers import Tokenizer, Truncation

_TOKENIZER, _VOCABULARY = "tokenizer.json", "vocabulary.sqlite"
_MOST_TOKENS = 256
_LONGEST_PIECE = 16  # characters, as SentencePiece limits them
_WORD_START = "\u2581"
# The first ids are those of <s>, <pad>, </s> and <unk>, which the tokenizer knows by their ids.
_SPECIAL, _UNKNOWN = 4, 3
_PIECES = "SELECT id, piece, score FROM pieces WHERE piece IN (SELECT value FROM json_each(?))"


def move_vocabulary(folder: Path) -> None:
    """Move a model's Unigram vocabulary from its tokenizer.json into SQLite. Others are small."""
    settings = json.loads((folder / _TOKENIZER).read_bytes())
    model = settings["model"]
    if model.get("type") != "Unigram" or model["unk_id"] != _UNKNOWN:
        return
    with closing(sqlite3.connect(folder / _VOCABULARY)) as database, database:
        database.execute("CREATE TABLE pieces (id, piece PRIMARY KEY, score) WITHOUT ROWID")
        rows = [(id, *each) for id, each in enumerate(model["vocab"])]
        database.executemany("REPLACE INTO pieces VALUES (?, ?, ?)", rows[_SPECIAL:])
    model["vocab"], settings["added_tokens"] = model["vocab"][:_SPECIAL], []
    (folder / _TOKENIZER).write_text(json.dumps(settings))


def tokenize(folder: Path, texts: Sequence[str]) -> list[list[int]]:
    """Return the ids of each text's tokens, for a model that `move_vocabulary` has prepared."""
    settings = json.loads((folder / _TOKENIZER).read_bytes())
    ids = None
    if len(settings["model"]["vocab"]) == _SPECIAL:
        pieces = _pieces_in(folder, texts)
        settings["model"]["vocab"] += [(piece, score) for _, piece, score in pieces]
        ids = [*range(_SPECIAL), *(id for id, _, _ in pieces)]
    tokenizer = Tokenizer.from_str(json.dumps(settings))
    tokenizer.padding, tokenizer.truncation = None, Truncation(_MOST_TOKENS)
    compiled = tokenizer.compile()
    return [[ids[id] if ids else id for id in compiled.encode(text).ids] for text in texts]


def _pieces_in(folder: Path, texts: Sequence[str]) -> list[tuple[int, str, float]]:
    """Return the id, text and score of every piece of the vocabulary that occurs in the texts."""
    words = {_WORD_START + word for text in texts for word in _normalised(text).split()}
    parts = {
        word[start : start + length]
        for word in words
        for start in range(len(word))
        for length in range(1, min(len(word) - start, _LONGEST_PIECE) + 1)
    }
    address = f"{(folder / _VOCABULARY).as_uri()}?mode=ro"
    try:
        with closing(sqlite3.connect(address, uri=True)) as database:
            return database.execute(_PIECES, (json.dumps([_WORD_START, *parts]),)).fetchall()
    except sqlite3.Error as error:
        raise ValueError(f"{_VOCABULARY}: {error}") from None


def _normalised(text: str) -> str:
    """Return the text as the tokenizer sees it: in NFKC, with spaces for invisible characters."""
    letters = unicodedata.normalize("NFKC", text)
    return "".join(each if each.isprintable() else " " for each in letters)
