"""Starts a module of Hermit as a program, whatever the environment and the current folder."""

import os
import sys

import hermit

PACKAGE_PARENT = os.path.dirname(os.path.dirname(os.path.abspath(hermit.__file__)))


def python_command(module: str, *, stdlib_only: bool = False) -> list[str]:
    """Return the argument list that calls a module's `main`.

    Some of these lists outlast an upgrade.
    docs/start/upgrading.md names the modules that may not move.
    """
    options = ["-I", "-S"] if stdlib_only else ["-E", "-P"]
    code = f"import sys; sys.path.append({PACKAGE_PARENT!a}); from {module} import main; main()"
    return [sys.executable, *options, "-c", code]
