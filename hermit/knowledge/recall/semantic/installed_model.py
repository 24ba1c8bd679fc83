"""Finds the model that `hermit extra.add semantic` has installed for all of a user's homes.

This module loads no large library, so any command and the watcher may import it.
"""

import json
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from hermit.model.errors import Refusal
from hermit.model.text import one_line
from hermit.store.local.known_homes import state_folder

if TYPE_CHECKING:
    from hermit.knowledge.recall.semantic.encoder import Encoder

MODEL_FILE = "hermit.json"  # holds an `InstalledModel`
_INSTALL = "hermit extra.add semantic"
HOW_TO_ADD = f"To search by meaning too, run `{_INSTALL}`."
# What files that are damaged, or that hold another kind of model, can cause.
BAD_FILES = (OSError, ValueError, LookupError, TypeError, AttributeError)


class ModelUnusable(Refusal):
    """A model is installed, but recall cannot search with it."""

    def __init__(self, cause: str, fix: str = _INSTALL) -> None:
        super().__init__(f"{cause}; run `{fix}`")
        self.cause, self.fix = cause, fix


class InstalledModel(NamedTuple):
    """The facts about an installed model."""

    source: str  # its name on Hugging Face, or the folder that it was copied from
    digest: str  # of its files
    baseline: float  # the mean product of the vectors of unrelated texts
    spread: float  # the standard deviation of those products

    def load(self) -> "Encoder":
        """Return the model, once it has been seen to work. Raises `ModelUnusable`."""
        from hermit.knowledge.recall.semantic.encoder import Encoder

        try:
            encoder = Encoder(model_folder())
            encoder.encode(["."])
        except BAD_FILES as error:
            raise _damaged(error) from None
        return encoder


def model_folder() -> Path:
    """Return the folder of the installed model, which may not exist."""
    return state_folder() / "recall-model"


def installed_model() -> InstalledModel | None:
    """Return the installed model, or None if there is none. Raises `ModelUnusable`."""
    try:
        model = InstalledModel(**json.loads((model_folder() / MODEL_FILE).read_bytes()))
    except (FileNotFoundError, PermissionError):  # a sandbox hides it in either way
        return None
    except BAD_FILES as error:
        raise _damaged(error) from None
    from hermit.store.extras import is_installed

    if not is_installed("semantic"):
        raise ModelUnusable("the libraries of the extra `semantic` are not installed")
    return model


def _damaged(error: Exception) -> ModelUnusable:
    return ModelUnusable(f"the model in {model_folder()} is damaged ({one_line(str(error), 200)})")
