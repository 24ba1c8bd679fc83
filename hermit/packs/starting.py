"""Creates the starter files of a new pack, for `hermit pack.new`."""

from pathlib import Path

import hermit
from hermit.model.errors import Refusal
from hermit.model.settings.pack import MANIFEST, NAME

_FILES = {
    MANIFEST: """\
name: NAME
version: "0.1"
description: Say what it is for.
hermit: ">=VERSION"
checks: [check]
# secrets: [NAME_TOKEN]
# needs: {MODULE: PACKAGE}
# guard_rules:
#   - {deny: terraform apply, reason: Ask the operator.}
""",
    "settings.yaml": "greeting: Hello\n",
    "routines/NAME-hello.yaml": "schedule: 0 9 * * *\nrun: hermit NAME.hello\nenabled: false\n",
    "skills/NAME/SKILL.md": """\
---
name: NAME
description: Say when an agent should use this.
---
Run `hermit NAME.hello --who WHO`.
""",
    "tasks.py": '''\
"""Each task is the command `hermit NAME.TASK`."""

from dataclasses import dataclass

from hermit.pack_api import Pack, Text, key, task


@dataclass(frozen=True, kw_only=True)
class Settings:
    greeting: str = key(Text(), "How to greet.", "Hello")


@task(for_workers=True, who="Whom to greet.")
def hello(pack: Pack, who: str = "world") -> None:
    """Greet someone."""
    print(f"{pack.settings(Settings).greeting}, {who}.")


@task()
def check(pack: Pack) -> None:
    """For `hermit doctor`. Raise `Refusal` if something is amiss."""
    print(f"it says {pack.settings(Settings).greeting}")
''',
}


def start_pack(folder: Path) -> list[Path]:
    """Write a starter pack, named after `folder`, and return the files that were written."""
    name = folder.name
    if not NAME.fullmatch(name):
        raise Refusal(f"{name[:60]!r} cannot name a pack; use small letters and digits")
    if folder.exists() and any(folder.iterdir()):
        raise Refusal(f"{folder} is not empty; choose a new folder")
    files = []
    for path, text in _FILES.items():
        file = folder / path.replace("NAME", name)
        file.parent.mkdir(parents=True, exist_ok=True)
        text = text.replace("NAME_", f"{name.upper()}_").replace("NAME", name)
        file.write_text(text.replace("VERSION", hermit.__version__), encoding="utf-8")
        files.append(file)
    return files
