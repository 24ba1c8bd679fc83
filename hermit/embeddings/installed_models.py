"""Finds the models that `hermit extra.add semantic` has installed for all of a user's homes.

This module loads no large library, so any command and the watcher may import it.
"""

import json
from pathlib import Path
from typing import NamedTuple

from hermit.model.errors import Refusal
from hermit.model.text import one_line
from hermit.store.local.known_homes import state_folder

MANIFEST = "models.json"  # holds `InstalledModels`
_INSTALL = "hermit extra.add semantic"
HOW_TO_ADD = f"To search by meaning too, run `{_INSTALL}`."
# What files that are damaged, or that hold another kind of model, can cause.
BAD_FILES = (OSError, ValueError, LookupError, TypeError, AttributeError)


class ModelUnusable(Refusal):
    """A model is installed, but recall cannot search with it."""

    def __init__(self, cause: str, fix: str = _INSTALL) -> None:
        super().__init__(f"{cause}; run `{fix}`")
        self.cause, self.fix = cause, fix


class ModelFacts(NamedTuple):
    """What was noted about one model when it was installed."""

    source: str  # its name on Hugging Face, or the folder that it was copied from
    digest: str  # of its files
    baseline: float  # the mean product of its vectors for unrelated texts
    spread: float  # the standard deviation of those products


class InstalledModels(NamedTuple):
    """The installed models. Each is in a subfolder of `model_folder`, named as its field is."""

    general: ModelFacts
    english: ModelFacts | None = None

    @property
    def names(self) -> str:
        """Return where the models came from, for a message."""
        return " and ".join(each.source for each in self if each)

    @property
    def digest(self) -> str:
        """Return a text that changes when a model does."""
        return " ".join(each.digest for each in self if each)

    def check(self) -> None:
        """Load the models and try them. Raises `ModelUnusable`."""
        from hermit.embeddings.embedder import Embedder

        Embedder(self).question("does it work?")


def model_folder() -> Path:
    """Return the folder of the installed models, which may not exist."""
    return state_folder() / "recall-model"


def installed_models() -> InstalledModels | None:
    """Return the installed models, or None if there are none. Raises `ModelUnusable`."""
    try:
        manifest = json.loads((model_folder() / MANIFEST).read_bytes())
        models = InstalledModels(**{role: ModelFacts(**each) for role, each in manifest.items()})
    except (FileNotFoundError, PermissionError):  # a sandbox hides them in either way
        return None
    except BAD_FILES as error:
        raise damaged(error) from None
    from hermit.store.extras import is_installed

    if not is_installed("semantic"):
        raise ModelUnusable("the libraries of the extra `semantic` are not installed")
    return models


def damaged(error: Exception) -> ModelUnusable:
    """Return the error for a model whose files caused one of `BAD_FILES`."""
    return ModelUnusable(f"the model in {model_folder()} is damaged ({one_line(str(error), 200)})")
