"""Setting a value in `state/secrets.env`."""

from hermit.store.home import Home
from hermit.store.layout import SECRETS


def save_secret(home: Home, name: str, value: str) -> None:
    """`value` must need no quotes. The file's other lines stay as they are."""
    from dotenv import set_key

    file = home.root / SECRETS
    file.touch(0o600)
    set_key(file.resolve(), name, value, quote_mode="never")
    file.chmod(0o600)
