"""Writes the checkout's files that are made from the code. `./inv generate` runs it."""

import re

from hermit.setup.hatch.starter_files import home_files
from hermit.views.reference import reference_lines
from tests.support.rig import CHECKOUT
from tools.command_reference import command_reference
from tools.diagram import diagram

# The checkout is a home too. These are for its user to fill in, and for a watcher to sign.
_OWN = {"state/home.yaml", "state/OPERATOR.md"}


def _generated_files():
    sessions = (CHECKOUT / "docs/work/sessions.md").read_text()
    pages = {
        "docs/reference/keys.md": "\n".join(reference_lines()) + "\n",
        "docs/reference/commands.md": command_reference(),
        "docs/work/sessions.md": re.sub("```mermaid.*?```", diagram(), sessions, flags=re.DOTALL),
    }
    of_home = {path: data for path, data in home_files(None).items() if path not in _OWN}
    return of_home | {path: text.encode() for path, text in pages.items()}


def outdated_files():
    """Return the text that each outdated generated file should hold, by its path."""
    return {
        path: data
        for path, data in _generated_files().items()
        if not (CHECKOUT / path).exists() or (CHECKOUT / path).read_bytes() != data
    }


def main():
    for path, data in outdated_files().items():
        (CHECKOUT / path).parent.mkdir(parents=True, exist_ok=True)
        (CHECKOUT / path).write_bytes(data)
        print(path)


if __name__ == "__main__":
    main()
