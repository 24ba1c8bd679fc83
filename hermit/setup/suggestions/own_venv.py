"""Inspects the virtual environment in the user's checkout, and finds a Python to match it."""

import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

from hermit.model.fields.records import record

VENV_NAMES = (".venv", "venv")
_PROBE = (
    "import sys, pkgutil; print('%d.%d' % sys.version_info[:2]);"
    "print(any(each[1] == 'ensurepip' for each in pkgutil.iter_modules()))"
)
_INSTALLERS = frozenset({"pip", "setuptools", "wheel", "uv"})


@record
class OwnVenv:
    """The Python virtual environment in the user's own checkout of the project."""

    folder: Path
    settings: dict[str, str]  # of its pyvenv.cfg

    @classmethod
    def in_checkout(cls, checkout: Path) -> "OwnVenv | None":
        for name in VENV_NAMES:
            if (file := checkout / name / "pyvenv.cfg").is_file():
                lines = file.read_text(encoding="utf-8", errors="replace").splitlines()
                pairs = (line.partition("=") for line in lines)
                return cls(
                    folder=file.parent,
                    settings={key.strip(): value.strip() for key, _, value in pairs},
                )
        return None

    @property
    def version(self) -> str:
        """Return the major and minor version of the environment's Python, such as 3.12."""
        full = self.settings.get("version") or self.settings.get("version_info", "")
        return ".".join(full.split(".")[:2])

    @property
    def is_made_by_uv(self) -> bool:
        return "uv" in self.settings

    @property
    def sees_system_packages(self) -> bool:
        return self.settings.get("include-system-site-packages") == "true"

    def requested_packages(self) -> set[str]:
        """Return the names of the packages that were asked for, and that no other one needs."""
        from importlib.metadata import distributions

        folders = [str(each) for each in self.folder.glob("lib/*/site-packages")]
        installed = list(distributions(path=folders))
        needed = {
            package_name(line)
            for each in installed
            for line in each.requires or ()
            if "extra" not in line.partition(";")[2]
        }
        asked = (each for each in installed if each.read_text("REQUESTED") is not None)
        names = {package_name(each.metadata["Name"]) for each in asked if "Name" in each.metadata}
        return names - needed - _INSTALLERS


class Interpreter(NamedTuple):
    """A Python on this machine that can create a worktree's virtual environment."""

    command: str
    version: str
    has_ensurepip: bool  # Debian and Ubuntu ship it separately, in python3-venv


def package_name(requirement: str) -> str:
    """Return the normalised name with which a requirement such as `Foo_Bar>=2` begins."""
    name = re.split(r"[^\w.-]", requirement.strip(), maxsplit=1)[0]
    return re.sub(r"[-_.]+", "-", name).lower()


def interpreter_for(checkout: Path, venv: OwnVenv | None) -> Interpreter | None:
    """Return a Python of the environment's version, or with no environment the PATH's python3.

    A name is preferred to a path, since the config may be synced to other machines.
    """
    wanted = venv.version if venv else ""
    names = ["python3"]
    if venv and wanted:
        home = Path(venv.settings.get("home", "/"))
        names += [f"python{wanted}", str(home / f"python{wanted}"), str(home / "python3")]
    found = (_probe(name, checkout) for name in names)
    return next((each for each in found if each and wanted in ("", each.version)), None)


def _probe(name: str, checkout: Path) -> Interpreter | None:
    """Run a Python to learn its version and whether it has ensurepip, or return None.

    It runs in the checkout, so that pyenv reads the project's .python-version.
    """
    # The project's environment may be active in this shell, but will not be for the watcher.
    outside = (each for each in os.get_exec_path() if not Path(each).is_relative_to(checkout))
    program = shutil.which(name, path=os.pathsep.join(outside))
    if program is None:
        return None
    try:
        done = subprocess.run(
            [program, "-I", "-S", "-c", _PROBE],
            cwd=checkout,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            check=True,
            timeout=20,
        )
        version, has_ensurepip = done.stdout.split()
    except (OSError, subprocess.SubprocessError, ValueError):  # such as a shim with no version
        return None
    return Interpreter(shlex.quote(name), version, has_ensurepip == "True")
