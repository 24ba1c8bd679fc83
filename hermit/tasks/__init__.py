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
    profile,
    proposal,
    recall,
    report,
    routine,
    serve,
    session,
    top,
    watch,
    watcher,
    worker,
)

namespace = Collection.from_module(top)
namespace.add_task(demo.demo)
namespace.add_task(hatch.hatch)
for part in (recall, serve, mcp):
    for task in Collection.from_module(part).tasks.values():
        namespace.add_task(task)
for group in (
    *(board, budget, card, channel, config, cost, docker, home, knowledge),
    *(profile, proposal, report, routine, session, watch, watcher, worker),
):
    namespace.add_collection(Collection.from_module(group))
for part in (card_attach, card_plans, card_review):
    for task in Collection.from_module(part).tasks.values():
        namespace.collections["card"].add_task(task)
namespace.collections["board"].add_task(board_export.export)
