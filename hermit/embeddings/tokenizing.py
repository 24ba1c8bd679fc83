"""Splits text into a model's tokens, without loading the model's whole vocabulary.

A multilingual vocabulary has 250,000 pieces, which take most of a second to load. So a vocabulary
is kept in SQLite, and each call builds a tokenizer from only the pieces that occur in its texts.
The tokens are those of the whole vocabulary, except around a few rare characters, such as
invisible ones. XLM-RoBERTa's kind of tokenizer is Unigram, and BERT's is WordPiece.
"""

import json
import sqlite3
import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import closing
from pathlib import Path

from tokenizers import Tokenizer, Truncation

_TOKENIZER, _VOCABULARY = "tokenizer.json", "vocabulary.sqlite"
_MOST_TOKENS = 256
_LONGEST_PIECE = 20  # characters
_WORD_START = "\u2581"  # in Unigram
_WORD_GOES_ON = "##"  # in WordPiece
_SPECIAL = 4  # Unigram's first pieces are <s>, <pad>, </s> and <unk>, which must keep their ids
_PIECES = "SELECT id, piece, score FROM pieces WHERE piece IN (SELECT value FROM json_each(?))"


def move_vocabulary(folder: Path) -> None:
    """Move a model's vocabulary from its tokenizer.json into SQLite."""
    settings = json.loads((folder / _TOKENIZER).read_bytes())
    model = settings["model"]
    if model.get("unk_id") in range(_SPECIAL):
        rows = [(id, *each) for id, each in enumerate(model["vocab"])][_SPECIAL:]
        model |= {"type": "Unigram", "vocab": model["vocab"][:_SPECIAL]}
    elif model.get("continuing_subword_prefix") == _WORD_GOES_ON:
        rows = [(id, piece, 0.0) for piece, id in model["vocab"].items()]
        unknown = model["unk_token"]
        model |= {"type": "WordPiece", "vocab": {unknown: model["vocab"][unknown]}}
    else:
        raise ValueError("its tokenizer is neither Unigram nor WordPiece")
    with closing(sqlite3.connect(folder / _VOCABULARY)) as database, database:
        database.execute("CREATE TABLE pieces (id, piece PRIMARY KEY, score) WITHOUT ROWID")
        database.executemany("REPLACE INTO pieces VALUES (?, ?, ?)", rows)
    settings["added_tokens"] = []  # so that `<s>` in a text is only text
    (folder / _TOKENIZER).write_text(json.dumps(settings))


def tokenize(folder: Path, texts: Sequence[str]) -> list[list[int]]:
    """Return the ids of each text's tokens, for a model that `move_vocabulary` has prepared."""
    settings = json.loads((folder / _TOKENIZER).read_bytes())
    model, text = settings["model"], " ".join(texts)
    real_ids = {}
    if model["type"] == "Unigram":  # where a piece's id is its place in the list
        words = (_WORD_START + word for word in _words(unicodedata.normalize("NFKC", text)))
        for id, piece, score in _look_up(folder, {_WORD_START, *_parts(words)}):
            real_ids[len(model["vocab"])] = id
            model["vocab"].append((piece, score))
    else:  # which may drop case and accents
        letters = unicodedata.normalize("NFD", text.lower())
        plain = "".join(each for each in letters if unicodedata.category(each) != "Mn")
        parts = _parts(_words(f"{text} {plain}"))
        found = _look_up(folder, [*parts, *(_WORD_GOES_ON + part for part in parts)])
        model["vocab"] |= {piece: id for id, piece, _ in found}
    tokenizer = Tokenizer.from_str(json.dumps(settings))
    tokenizer.padding, tokenizer.truncation = None, Truncation(_MOST_TOKENS)
    compiled = tokenizer.compile()
    return [[real_ids.get(id, id) for id in compiled.encode(each).ids] for each in texts]


def known_words(folder: Path, words: Iterable[str]) -> set[str]:
    """Return those of the words that are whole pieces of a WordPiece vocabulary."""
    return {piece for _, piece, _ in _look_up(folder, words)}


def _words(text: str) -> set[str]:
    return set("".join(each if each.isprintable() else " " for each in text).split())


def _parts(words: Iterable[str]) -> set[str]:
    """Return every run of characters in the words that is short enough to be a piece."""
    return {
        word[start : start + length]
        for word in words
        for start in range(len(word))
        for length in range(1, min(len(word) - start, _LONGEST_PIECE) + 1)
    }


def _look_up(folder: Path, texts: Iterable[str]) -> list[tuple[int, str, float]]:
    """Return the id, text and score of each of these texts that is a piece of the vocabulary."""
    address = f"{(folder / _VOCABULARY).as_uri()}?mode=ro"
    try:
        with closing(sqlite3.connect(address, uri=True)) as database:
            return database.execute(_PIECES, (json.dumps([*texts]),)).fetchall()
    except sqlite3.Error as error:
        raise ValueError(f"{_VOCABULARY}: {error}") from None
