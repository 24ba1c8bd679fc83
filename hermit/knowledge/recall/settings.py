"""Caches the settings that recall needs, as reading the config takes longer than a search."""

import json
from contextlib import suppress
from hashlib import sha256

from hermit.model.knowledge.recall import RecallSettings
from hermit.store.home import Home
from hermit.store.layout import CONFIG


def recall_settings(home: Home) -> RecallSettings:
    """Return recall's settings, from the cache if the config has not changed."""
    copy, digest = home.private / "recall.json", _digest_of_config(home)
    with suppress(OSError, ValueError, KeyError, TypeError):
        return RecallSettings(*json.loads(copy.read_bytes())[digest])
    from hermit.model.settings.config import Config
    from hermit.store.scan.index import Index
    from hermit.store.transaction.transaction import read_home

    with Index(home) as index:
        file = index.scanner.read_file(CONFIG)
        config = index.read(Config, file, None) if file else None
        if not isinstance(config, Config):
            # The config is missing or broken, and only a full scan finds its last good version.
            config, digest = read_home(index).board.config, None
    settings = RecallSettings(config.timezone, config.knowledge.channel_log)
    if digest and digest == _digest_of_config(home):
        with suppress(OSError):
            copy.write_text(json.dumps({digest: settings}))
    return settings


def _digest_of_config(home: Home) -> str | None:
    file = home.root / CONFIG
    with suppress(OSError):
        return sha256(file.read_bytes()).hexdigest() if file.is_file() else None
    return None
