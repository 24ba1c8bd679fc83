"""Sets values in `state/secrets.env`, and keeps that file and its copies out of git."""

import os
from contextlib import suppress

from hermit.model.secrets.secret_values import ENV_FILES_TO_IGNORE
from hermit.store.git.git import escape_glob
from hermit.store.home import Home
from hermit.store.layout import SECRETS

# An editor or a file-sync tool may put anything around or inside the name of its copy.
IGNORED_IN_STATE = (*ENV_FILES_TO_IGNORE, "/*secrets*")


def keep_out_of_git(home: Home) -> None:
    """Have this clone ignore env files in `state/`, whatever the home's .gitignore says.

    That file is the user's, and an earlier Hermit wrote one with fewer rules.
    """
    folder = escape_glob(f"{home.git.prefix}state")
    lines = []
    for rule in IGNORED_IN_STATE:
        sign, pattern = ("!", rule[1:]) if rule.startswith("!") else ("", rule)
        lines.append(f"{sign}/{folder}{'' if pattern.startswith('/') else '/**/'}{pattern}\n")
    rules, exclude = os.fsencode("".join(lines)), home.git.common / "info" / "exclude"
    with suppress(OSError):  # on a full disk, the transaction says so
        exclude.parent.mkdir(exist_ok=True)
        with open(exclude, "a+b") as file:
            file.seek(0)
            if rules not in file.read():
                file.write(b"\n# Hermit: these may hold secrets.\n" + rules)


def save_secret(home: Home, name: str, value: str) -> None:
    """Set one variable in the secrets file, and leave its other lines as they are.

    `value` is written without quotes, so it must need none.
    """
    from dotenv import set_key

    file = home.root / SECRETS
    file.touch(0o600)
    set_key(file.resolve(), name, value, quote_mode="never")
    file.chmod(0o600)
