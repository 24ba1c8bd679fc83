"""Adding to `state/secrets.env`."""

import os

from hermit.store.home import Home
from hermit.store.layout import SECRETS


def save_secret(home: Home, name: str, value: str) -> None:
    """The last line for a name is the one that counts. `value` must need no quotes."""
    descriptor = os.open(home.root / SECRETS, os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o600)
    with open(descriptor, "a+b") as file:
        os.fchmod(descriptor, 0o600)
        file.seek(0)
        gap = "" if file.read()[-1:] in (b"", b"\n") else "\n"
        file.write(f"{gap}{name}={value}\n".encode())
