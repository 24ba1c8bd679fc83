"""Checks the model with which recall searches by meaning."""

from collections.abc import Iterator

from hermit.embeddings.installed_models import ModelUnusable, installed_models
from hermit.store.home import Home
from hermit.views.findings import Finding, ok, warning


def recall_model(home: Home) -> Iterator[Finding]:
    """Check that the model loads. To have none is no fault, since recall then matches words."""
    try:
        if models := installed_models():
            models.check()
            yield ok("recall", f"recall searches by words and by meaning, with {models.names}")
        else:
            yield ok("recall", "recall matches only words; hermit extra.add semantic adds meaning")
    except ModelUnusable as error:
        yield warning("recall", f"recall matches only words: {error.cause}", error.fix)
