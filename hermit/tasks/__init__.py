"""The commands. A task parses its arguments, calls an action or a report, and prints.

Each imports what it needs when it runs, so that no command pays for the others.
"""

import atexit
import gc
import sys

# invoke turns this off, and then every command would compile Hermit anew.
sys.dont_write_bytecode = False
# Reading a board makes many objects and no garbage, so the usual threshold only wastes time.
gc.freeze()
gc.set_threshold(200_000)
atexit.register(gc.freeze)

from invoke.collection import Collection  # noqa: E402

from hermit.tasks.cli import catalog, loading  # noqa: E402

GROUPS = frozenset({*catalog.GROUPS, *catalog.SINGLES})  # no pack may have these names
namespace: Collection


def __getattr__(name: str) -> Collection:
    """`namespace`, on first use. Only under `invoke` is the command line ours to read."""
    global namespace
    if name != "namespace":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    namespace = loading.commands_for(sys.argv[1:] if "invoke.main" in sys.modules else [])
    return namespace
