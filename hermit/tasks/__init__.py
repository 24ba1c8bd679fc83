"""Defines the `hermit` commands. Each parses its arguments, calls an action or a view, and prints.

Each command imports what it needs only when it runs, so that it does not slow the others' start.
"""

import atexit
import gc
import sys

# invoke turns bytecode caching off, and then every command would compile Hermit anew.
sys.dont_write_bytecode = False
# Reading a board makes many objects and no garbage, so frequent collection only wastes time.
gc.freeze()
gc.set_threshold(200_000)
atexit.register(gc.freeze)

from invoke.collection import Collection  # noqa: E402

from hermit.tasks.cli import catalog, loading  # noqa: E402

GROUPS = frozenset({*catalog.GROUPS, *catalog.SINGLES})  # no pack may have these names
namespace: Collection


def __getattr__(name: str) -> Collection:
    """Build the Invoke `namespace` on first use.

    Under `invoke`, the command line says which commands to load. Otherwise it belongs to another
    program, and all of them are loaded.
    """
    global namespace
    if name != "namespace":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    namespace = loading.commands_for(sys.argv[1:] if "invoke.main" in sys.modules else [])
    return namespace
