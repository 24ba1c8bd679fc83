"""Turns a pack's function into a command.

A worker's call is relayed to its supervisor and run outside the session, so that the worker can use
the command without having the pack's secrets.
"""

import inspect
import json
import os
import shlex
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from functools import wraps
from typing import Any

from invoke.context import Context

from hermit.model.errors import Refusal
from hermit.model.fields.field_types import Json
from hermit.packs.runtime import Pack
from hermit.store.home import find_home
from hermit.supervisor.client import ask
from hermit.tasks.cli.command import Command, command, print_lines
from hermit.workers.saved_proxies import use_saved_proxies

PACKAGE = "hermit_pack_"
RELAYED_FOR: ContextVar[str | None] = ContextVar("session", default=None)


class PackTask(Command):
    """A command that a pack defines. Only such commands can be relayed for a worker."""


def task(
    called: str | None = None,
    /,
    *,
    for_workers: bool = False,
    repeated: Iterable[str] = (),
    **help: str,
) -> Callable[[Callable[..., None]], PackTask]:
    """Return a decorator that makes a pack's function a command.

    The function takes a `Pack`, and then arguments that are text, flags or lists of text. Each
    keyword is the help for the argument of that name. Workers may call the command only if
    `for_workers` is set.
    """

    def decorate(function: Callable[..., None]) -> PackTask:
        pack = function.__module__.partition(".")[0].removeprefix(PACKAGE)
        name = f"{pack}.{called or function.__name__.replace('_', '-')}"

        @wraps(function)
        def run(context: Context, **given: Any) -> None:
            values = _checked(function, given)
            if os.environ.get("HERMIT_SESSION"):
                _relay(name, values)
            elif RELAYED_FOR.get() and not for_workers:
                raise Refusal(
                    f"inside a session, {name} is not allowed; ask the operator to run it"
                )
            else:
                home, line = find_home(), _command_line(name, function, values)
                use_saved_proxies(home)  # a shell card is given no address that holds a password
                function(Pack(pack, home, line, RELAYED_FOR.get()), **values)

        made = command(called, repeated, **help)(run)
        return PackTask(made.body, made.meanings, name=called, iterable=list(repeated))

    return decorate


def _parameters(function: Callable[..., None]) -> list[inspect.Parameter]:
    return list(inspect.signature(function).parameters.values())[1:]


def _checked(function: Callable[..., None], given: Json) -> Json:
    """Return the arguments, or refuse them unless they fit the function's parameters.

    A worker can send any JSON, and the function expects what a command line gives.
    """
    parameters = {each.name: each for each in _parameters(function)}
    required = {name for name, each in parameters.items() if each.default is each.empty}
    if not required <= given.keys() <= parameters.keys():
        raise Refusal(f"it takes {', '.join(parameters) or 'no arguments'}")
    for name, value in given.items():
        parameter = parameters[name]
        if isinstance(parameter.default, bool):
            fits = isinstance(value, bool)
        elif "list" in str(parameter.annotation):
            fits = isinstance(value, list) and all(isinstance(each, str) for each in value)
        else:
            fits = isinstance(value, str)
        if not fits and value != parameter.default:
            raise Refusal(f"`{name}` has the wrong type")
    return given


def _relay(name: str, values: Json) -> None:
    call = {"tool": "relay", "arguments": {"command": name, "values": json.dumps(values)}}
    granted, text = ask(os.environ.get("HERMIT_SOCKET", ""), dict(call))
    if not granted:
        raise Refusal(text)
    print_lines(text.splitlines())


def _command_line(name: str, function: Callable[..., None], values: Json) -> str:
    """Return the canonical command line for a call, which is what the operator approves."""
    words = ["hermit", name]
    for parameter in _parameters(function):
        flag = "--" + parameter.name.strip("_").replace("_", "-")
        value = values.get(parameter.name, parameter.default)
        if isinstance(value, bool):
            words += [flag if value else f"--no-{flag[2:]}"] * (value != parameter.default)
        elif value != parameter.default:
            words += [f"{flag}={each}" for each in (value if isinstance(value, list) else [value])]
    return shlex.join(words)
