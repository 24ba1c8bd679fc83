"""Adds Hermit's commands to a project that has Invoke tasks of its own.

Projects import this module by name in their `tasks.py`, so it may not move.
"""

from types import ModuleType
from typing import Any

from invoke.collection import Collection

from hermit.tasks import namespace


def with_hermit(names: dict[str, Any]) -> Collection:
    """Return the tasks in a tasks file's `globals()`, plus Hermit's whose names are free.

    Importing Hermit's namespace alone would hide the project's tasks from invoke.
    """
    module = ModuleType("tasks")
    vars(module).update(names)
    joined = Collection.from_module(module)
    taken = {*joined.task_names, *joined.collections}
    for name, task in namespace.tasks.items():
        if name not in taken:
            joined.add_task(task, name)
    for name, group in namespace.collections.items():
        if name not in taken:
            joined.add_collection(group, name)
    return joined
