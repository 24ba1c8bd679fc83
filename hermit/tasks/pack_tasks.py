"""Loads the commands of a home's packs. A pack's code is imported only when it is asked for."""

import importlib
import importlib.machinery as machinery
import json
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from types import ModuleType

from invoke.collection import Collection
from invoke.context import Context
from invoke.exceptions import Exit

from hermit.model.errors import Refusal
from hermit.model.text import one_line
from hermit.store.home import find_root
from hermit.store.installed_packs import pack_names, require_approved
from hermit.store.layout import PACKS
from hermit.tasks import GROUPS
from hermit.tasks.pack_task import PACKAGE, RELAYED_FOR, PackTask


class _Uncached(machinery.SourceFileLoader):
    def set_data(self, path: str, data: object, *, _mode: int = 0) -> None:
        """Write no bytecode cache, since the compiled files would be committed."""


def commands_of(root: Path, name: str) -> Collection:
    """Import a pack's tasks.py and return its commands. Refuse code that awaits approval."""
    folder = root / PACKS / name
    if not (folder / "tasks.py").exists():
        return Collection(name)
    require_approved(root, name)
    package = sys.modules[PACKAGE + name] = ModuleType(PACKAGE + name)
    package.__path__ = [str(folder)]
    sys.path_importer_cache[str(folder)] = machinery.FileFinder(str(folder), (_Uncached, [".py"]))
    try:
        return Collection.from_module(importlib.import_module(f"{PACKAGE}{name}.tasks"), name)
    except Exception as error:  # it is anyone's code
        cause = f"{PACKS}/{name}/tasks.py cannot be loaded ({one_line(repr(error), 300)})"
        raise Refusal(f"{cause}; see `hermit doctor`") from None


def add_to(namespace: Collection, words: Sequence[str]) -> None:
    """Add the commands of the packs that the command line names, or of all packs for a list."""
    with suppress(Refusal):
        root = find_root()
        for name in pack_names(root):
            is_named = any(
                word.startswith(f"{name}.") or word in ("-l", "--list") for word in words
            )
            if is_named and name not in GROUPS:
                try:
                    namespace.add_collection(commands_of(root, name))
                except Refusal as refusal:
                    print(f"hermit: {refusal}", file=sys.stderr)


def main() -> None:
    """Run one pack command, given as JSON on standard input, for a worker or for `doctor`."""
    call = json.load(sys.stdin.buffer)
    name, _, task = call["command"].partition(".")
    try:
        root = find_root()
        commands = commands_of(root, name) if name in pack_names(root) else Collection()
        if task not in commands.task_names or not isinstance(commands[task], PackTask):
            raise Refusal(f"there is no command {one_line(call['command'], 80)}")
        RELAYED_FOR.set(call["session"])
        commands[task].body(Context(), **call["values"])
    except Refusal as refusal:
        sys.exit(str(refusal))
    except Exit as exit:
        sys.exit(exit.message or exit.code)
