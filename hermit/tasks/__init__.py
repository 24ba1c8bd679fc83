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

from hermit.tasks import (  # noqa: E402
    board,
    board_export,
    board_import,
    budget,
    card,
    card_attach,
    card_plans,
    card_review,
    channel,
    config,
    cost,
    demo,
    docker,
    hatch,
    home,
    knowledge,
    mcp,
    pack,
    profile,
    proposal,
    recall,
    report,
    routine,
    serve,
    session,
    top,
    upgrade,
    watch,
    watcher,
    worker,
)

namespace = Collection.from_module(top)
namespace.add_task(demo.demo)
namespace.add_task(hatch.hatch)
for part in (recall, serve, mcp, upgrade):
    for task in Collection.from_module(part).tasks.values():
        namespace.add_task(task)
for group in (
    *(board, budget, card, channel, config, cost, docker, home, knowledge),
    *(pack, profile, proposal, report, routine, session, watch, watcher, worker),
):
    namespace.add_collection(Collection.from_module(group))
_PARTS = {"card": (card_attach, card_plans, card_review), "board": (board_export, board_import)}
for name, parts in _PARTS.items():
    for task in (task for part in parts for task in Collection.from_module(part).tasks.values()):
        namespace.collections[name].add_task(task)
GROUPS = frozenset({*namespace.collections, *namespace.tasks})  # no pack may have these names

# Only a word that could be a pack's command, or a list, is worth a look at the home.
_NAMED = {word.partition(".")[0] for word in sys.argv[1:3] if "." in word}
if _NAMED - GROUPS or {"-l", "--list"} & {*sys.argv}:
    from hermit.tasks import pack_tasks

    pack_tasks.add_to(namespace, sys.argv[1:])
