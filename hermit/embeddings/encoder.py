"""Turns text into vectors, with a BERT or XLM-RoBERTa model in the sentence-transformers format.

The model is computed with NumPy, from weights that are mapped into memory, so a search reads only
the few rows of the vocabulary that its words need. PyTorch takes seconds to start, and ONNX
Runtime has telemetry that is on by default.
"""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]

from hermit.embeddings.tokenizing import tokenize

Floats = NDArray[np.float32]

_STORED_AS = {"F32": "<f4", "F16": "<f2", "BF16": "<u2"}
_WORDS = "embeddings.word_embeddings.weight"


class Encoder:
    """A loaded model. Texts that mean much the same get vectors whose product is near 1."""

    def __init__(self, folder: Path) -> None:
        config = json.loads((folder / "config.json").read_bytes())
        pooling = json.loads((folder / "1_Pooling/config.json").read_bytes())
        if config["model_type"] not in ("bert", "xlm-roberta") or config["hidden_act"] != "gelu":
            raise ValueError("it is not a BERT or XLM-RoBERTa model with GELU")
        if not (pooling["pooling_mode_cls_token"] or pooling["pooling_mode_mean_tokens"]):
            raise ValueError("it pools neither by the first token nor by the mean")
        self._layers, self._heads = config["num_hidden_layers"], config["num_attention_heads"]
        self._epsilon = config["layer_norm_eps"]
        self._first_position = 0 if config["model_type"] == "bert" else config["pad_token_id"] + 1
        self._pools_by_mean = not pooling["pooling_mode_cls_token"]
        self._folder = folder
        stored = _map_weights(folder / "model.safetensors")
        self._words = stored.pop(_WORDS)
        self.width: int = self._words.shape[1]  # of a vector
        self._weights = {name: _as_floats(values) for name, values in stored.items()}

    def encode(self, texts: Sequence[str]) -> Floats:
        """Return a matrix with one row for each text: its vector, whose length is 1."""
        with threadpool_limits(1):  # on a busy machine, more threads make this many times slower
            return np.array([self._vector(tokens) for tokens in tokenize(self._folder, texts)])

    def _vector(self, tokens: list[int]) -> Floats:
        positions = self._weights["embeddings.position_embeddings.weight"][self._first_position :]
        states = _as_floats(self._words[tokens]) + positions[: len(tokens)]
        states += self._weights["embeddings.token_type_embeddings.weight"][0]
        states = self._normalise("embeddings", states)
        for number in range(self._layers):
            states = self._layer(f"encoder.layer.{number}", states)
        vector: Floats = states.mean(axis=0) if self._pools_by_mean else states[0]
        return vector / np.linalg.norm(vector)

    def _layer(self, name: str, states: Floats) -> Floats:
        """Return the states after one transformer layer: attention, then a feed-forward network."""
        attended = self._attend(f"{name}.attention.self", states)
        states = states + self._linear(f"{name}.attention.output.dense", attended)
        states = self._normalise(f"{name}.attention.output", states)
        inner = _gelu(self._linear(f"{name}.intermediate.dense", states))
        states = states + self._linear(f"{name}.output.dense", inner)
        return self._normalise(f"{name}.output", states)

    def _attend(self, name: str, states: Floats) -> Floats:
        queries, keys, values = (
            self._linear(f"{name}.{part}", states)
            .reshape(len(states), self._heads, -1)
            .swapaxes(0, 1)
            for part in ("query", "key", "value")
        )
        scores = queries @ keys.swapaxes(1, 2) / keys.shape[-1] ** 0.5
        shares = np.exp(scores - scores.max(axis=-1, keepdims=True))
        mixed: Floats = shares @ values / shares.sum(axis=-1, keepdims=True)
        return mixed.swapaxes(0, 1).reshape(states.shape)

    def _linear(self, name: str, states: Floats) -> Floats:
        return states @ self._weights[f"{name}.weight"].T + self._weights[f"{name}.bias"]

    def _normalise(self, name: str, states: Floats) -> Floats:
        centred = states - states.mean(axis=-1, keepdims=True)
        spread = np.sqrt((centred * centred).mean(axis=-1, keepdims=True) + self._epsilon)
        scaled: Floats = centred / spread * self._weights[f"{name}.LayerNorm.weight"]
        return scaled + self._weights[f"{name}.LayerNorm.bias"]


def _gelu(values: Floats) -> Floats:
    """Return the activation function GELU, by its usual approximation, since NumPy has no erf."""
    inner = values * (0.7978846 + 0.0356774 * values * values)
    activated: Floats = 0.5 * values * (1 + np.tanh(inner))
    return activated


def _map_weights(file: Path) -> dict[str, NDArray[np.generic]]:
    """Return the floating-point arrays of a safetensors file, by name, without reading them.

    The file holds the length of a JSON header, the header, and the data. The library `safetensors`
    cannot give NumPy the type bfloat16, in which the default model is stored.
    """
    content = np.asarray(np.memmap(file, mode="r"))
    start = 8 + int.from_bytes(content[:8].tobytes(), "little")
    return {
        name: content[start:][slice(*each["data_offsets"])]
        .view(_STORED_AS[each["dtype"]])
        .reshape(each["shape"])
        for name, each in json.loads(content[8:start].tobytes()).items()
        if each.get("dtype") in _STORED_AS
    }


def _as_floats(values: NDArray[np.generic]) -> Floats:
    if values.dtype == _STORED_AS["BF16"]:  # which is the upper half of a float32
        bits: NDArray[np.uint32] = np.left_shift(values, 16, dtype=np.uint32)
        return bits.view(np.float32)
    return np.require(values, np.float32, ["ALIGNED"])
