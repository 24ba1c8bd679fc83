"""Models for recall by meaning: a tiny one that is made here, and the way to the real one."""

import json
import os
import re

import numpy as np

from hermit.embeddings.installing import UNRELATED_QUESTIONS, UNRELATED_STATEMENTS

# How this machine reaches Hugging Face. They are read before any test cleans the environment.
HUB_VARIABLES = {
    name: value
    for name, value in os.environ.items()
    if re.fullmatch(r"HF_HUB_\w+|HF_ENDPOINT|SSL_\w+|\w+_PROXY", name, re.IGNORECASE)
} | {"HF_HUB_DISABLE_TELEMETRY": "1"}
SYNONYMS = ("database postgres datenbank", "walrus tusker", "car skoda", "error crash failure")
_LINEAR = ("attention.self.query", "attention.self.key", "attention.self.value")
_LINEAR += ("attention.output.dense", "intermediate.dense", "output.dense")


def tiny_model(folder, synonyms=SYNONYMS, width=160):
    """Write a real BERT model whose vector for a text is the mean of those of its known words.

    The words of each group of synonyms share a vector, and other words are unrelated.
    """
    unrelated = re.findall(r"\w+", " ".join(UNRELATED_QUESTIONS + UNRELATED_STATEMENTS).lower())
    meanings = {word: word for word in unrelated}
    meanings |= {word: group for group in synonyms for word in group.split()}
    axes = [*dict.fromkeys(meanings.values())]
    words = np.eye(width)[[-1, *map(axes.index, meanings.values())]]
    words[0] *= 1e-4  # an unknown word is too faint for the layer norm to raise it
    weights = {
        "embeddings.word_embeddings.weight": words,
        "embeddings.position_embeddings.weight": np.zeros((512, width)),
        "embeddings.token_type_embeddings.weight": np.zeros((2, width)),
    }
    for name in ("embeddings", "encoder.layer.0.attention.output", "encoder.layer.0.output"):
        weights[f"{name}.LayerNorm.weight"] = np.ones(width)
        weights[f"{name}.LayerNorm.bias"] = np.zeros(width)
    for name in _LINEAR:
        weights[f"encoder.layer.0.{name}.weight"] = np.zeros((width, width))
        weights[f"encoder.layer.0.{name}.bias"] = np.zeros(width)
    vocabulary = {word: id for id, word in enumerate(["[UNK]", *meanings])}
    files = {
        "config.json": {"model_type": "bert", "hidden_act": "gelu", "layer_norm_eps": 1.0}
        | {"num_hidden_layers": 1, "num_attention_heads": 2},
        "1_Pooling/config.json": {
            "pooling_mode_cls_token": False,
            "pooling_mode_mean_tokens": True,
        },
        "tokenizer.json": {
            "version": "1.0",
            "added_tokens": [],
            "normalizer": {"type": "Lowercase"},
            "pre_tokenizer": {"type": "Whitespace"},
            "post_processor": {"type": "BertProcessing", "cls": ["[UNK]", 0], "sep": ["[UNK]", 0]},
            "model": word_piece(vocabulary),
        },
    }
    (folder / "1_Pooling").mkdir(parents=True)
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content))
    (folder / "model.safetensors").write_bytes(_safetensors(weights))
    return folder


def word_piece(vocabulary):
    """Return the `model` of a tokenizer.json of BERT's kind."""
    settings = {"continuing_subword_prefix": "##", "max_input_chars_per_word": 100}
    return {"type": "WordPiece", "vocab": vocabulary, "unk_token": "[UNK]", **settings}


def _safetensors(weights):
    header, data = {}, b""
    for name, values in weights.items():
        stored = values.astype("<f4").tobytes()
        offsets = [len(data), len(data) + len(stored)]
        header[name] = {"dtype": "F32", "shape": values.shape, "data_offsets": offsets}
        data += stored
    encoded = json.dumps(header).encode()
    return len(encoded).to_bytes(8, "little") + encoded + data
