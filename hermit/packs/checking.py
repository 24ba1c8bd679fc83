"""Checks an installed pack for `hermit doctor`."""

import shutil
from collections.abc import Iterator
from importlib.util import find_spec

from hermit.actions.pack_calls import run_task
from hermit.model.settings.pack import Pack
from hermit.model.text import last_line, one_line
from hermit.store.extras import how_to_install
from hermit.store.home import Home
from hermit.store.layout import SECRETS
from hermit.workers.environment import read_secrets

_TIMEOUT = 30.0


def lacks(home: Home, pack: Pack) -> Iterator[tuple[str, str]]:
    """Yield a cause and a fix for each module, program and secret that the pack is missing."""
    for module, package in pack.needs.items():
        if find_spec(module.partition(".")[0]) is None:
            yield f"the module {module} is missing", how_to_install(package)
    for program in pack.programs:
        if shutil.which(program) is None:
            yield f"the program {program} is missing", "install it"
    secrets = read_secrets(home)[0]
    for name in pack.secrets:
        if not secrets.get(name):
            yield f"{name} is not set", f"add it to {SECRETS}"


def run_checks(home: Home, pack: Pack) -> Iterator[tuple[bool, str]]:
    """Run the pack's check commands, and yield whether each passed and its last line."""
    for check in pack.checks:
        passed, output = run_task(home, f"{pack.name}.{check}", {}, None, _TIMEOUT)
        yield passed, one_line(last_line(output).removeprefix("hermit: "), 400) or check
