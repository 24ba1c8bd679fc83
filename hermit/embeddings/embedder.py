"""Turns records and questions into vectors with the installed models, and compares those.

The general model reads every text. A small multilingual model is weak at English synonyms, so an
English model, if one is installed, has a say too when both the question and the record are English.
"""

import re
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from hermit.embeddings.encoder import Encoder, Floats
from hermit.embeddings.installed_models import (
    BAD_FILES,
    InstalledModels,
    damaged,
    model_folder,
)
from hermit.embeddings.tokenizing import known_words

# These two were chosen on the tuning questions of tools/bench/recall_questions.yaml.
_WEIGHT_OF_ENGLISH = 0.7
_KNOWN_WORDS_IN_ENGLISH = 0.65  # the least share of a text's words that the English model knows
_SCALE = 127  # each number of a record's vectors is stored in one signed byte


class Embedder:
    """The installed models, loaded. Its methods raise `ModelUnusable` if their files are damaged.

    A text's vector is the general model's, followed by the English model's or by as many zeros.
    """

    def __init__(self, models: InstalledModels) -> None:
        self._models = models
        try:
            self._general = Encoder(model_folder() / "general")
            self._english = Encoder(model_folder() / "english") if models.english else None
        except BAD_FILES as error:
            raise damaged(error) from None

    def question(self, text: str) -> Floats:
        """Return a question's vector."""
        vector: Floats = self._encode([[text]])[0]
        return vector

    def records(self, texts: Mapping[int, list[str]]) -> dict[int, bytes]:
        """Return the vectors of each record's texts, as they are stored, under the same keys."""
        if not texts:
            return {}
        matrix = np.rint(self._encode([*texts.values()]) * _SCALE).astype(np.int8)
        ends = np.cumsum([len(each) for each in texts.values()])
        parts = np.split(matrix, ends[:-1])
        return {key: part.tobytes() for key, part in zip(texts, parts, strict=True)}

    def closeness(self, stored: bytes, question: Floats) -> Floats:
        """Return how near each stored vector is to a question's, as `Evidence` defines that."""
        matrix = np.frombuffer(stored, np.int8).reshape(-1, len(question))
        general, english, end = self._models.general, self._models.english, self._general.width
        result = (_products(matrix[:, :end], question[:end]) - general.baseline) / general.spread
        if english and question[end:].any():
            products = _products(matrix[:, end:], question[end:])
            difference = (products - english.baseline) / english.spread - result
            result += np.where(products != 0, _WEIGHT_OF_ENGLISH * difference, 0)
        return result

    def _encode(self, groups: Sequence[list[str]]) -> Floats:
        """Return a row for each text. The language is judged for each group of texts as a whole."""
        texts = np.array([text for group in groups for text in group], dtype=object)
        try:
            general = self._general.encode([*texts])
            if not self._english:
                return general
            is_english = np.repeat([*map(_is_english, groups)], [*map(len, groups)])
            english = np.zeros((len(texts), self._english.width), np.float32)
            if is_english.any():
                english[is_english] = self._english.encode([*texts[is_english]])
        except BAD_FILES as error:
            raise damaged(error) from None
        return np.hstack([general, english])


def _is_english(texts: list[str]) -> bool:
    words = re.findall(r"[^\W\d_]+", " ".join(texts).lower())
    known = known_words(model_folder() / "english", filter(str.isascii, words))
    return sum(word in known for word in words) > _KNOWN_WORDS_IN_ENGLISH * len(words)


def _products(matrix: NDArray[np.int8], question: Floats) -> Floats:
    # Unlike `@`, this starts no threads, which would be slower on a busy machine.
    products: Floats = np.einsum("ij,j->i", matrix.astype(np.float32), question / _SCALE)
    return products
