"""The versions of Hermit's dependencies: the locked ones, and the lowest and newest allowed.

`./inv lock` and `./inv test-versions` run this.
"""

import argparse
import shutil
import subprocess
import sys
import tomllib
from collections.abc import Iterable
from hashlib import sha256
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement
from uv import find_uv_bin

CHECKOUT = Path(__file__).parent.parent
LOCK = CHECKOUT / "requirements.lock"
_ONLY_IN_THE_LOCK = (
    # hatchling asks for it only once an editable build has begun.
    "editables~=0.3",
    # mcp needs it. On a Mac with an Intel processor, later versions need a Rust compiler.
    "cryptography<49; sys_platform == 'darwin' and platform_machine == 'x86_64'",
    "cryptography; sys_platform != 'darwin' or platform_machine != 'x86_64'",
)


def read_pyproject() -> dict[str, Any]:
    return tomllib.loads((CHECKOUT / "pyproject.toml").read_text())


def requirements(pyproject: dict[str, Any]) -> list[Requirement]:
    """Return all that Hermit, its extras and its build ask for."""
    project = pyproject["project"]
    lines = {*project["dependencies"], *pyproject["build-system"]["requires"], *_ONLY_IN_THE_LOCK}
    # The extra `test` names Ray too, for the systems that Ray has a build for.
    lines = lines.union(*(project["optional-dependencies"] | {"ray": []}).values())
    return [each for each in map(Requirement, sorted(lines)) if each.name != project["name"]]


def oldest_python(pyproject: dict[str, Any]) -> str:
    return str(pyproject["project"]["requires-python"]).removeprefix(">=")


def lock_header(pyproject: dict[str, Any]) -> str:
    """Return the first lines of the lock file, with a digest of what it was made from."""
    inputs = [oldest_python(pyproject), *map(str, requirements(pyproject))]
    digest = sha256(repr(inputs).encode()).hexdigest()[:16]
    return (
        "# The exact versions that ./inv and CI install. `./inv lock` writes this file.\n"
        f"# Digest of the requirements in pyproject.toml: {digest}\n"
    )


def lower_bounds(wanted: Iterable[Requirement]) -> list[str]:
    """Return `name==version` for each requirement that has a lower bound."""
    return sorted(
        {
            f"{each.name}=={bound.version}"
            for each in wanted
            for bound in each.specifier
            if bound.operator == ">="
        }
    )


def write_lock(*, upgrade: bool) -> None:
    """Write both lock files. A locked version that still fits stays, unless `upgrade` is set."""
    pyproject = read_pyproject()
    command = [find_uv_bin(), "pip", "compile", "-", "--quiet", "--universal", "--no-header"]
    command += ["--no-annotate", "--python-version", oldest_python(pyproject)]
    command += ["--output-file", str(LOCK), *(["--upgrade"] if upgrade else [])]
    wanted = "\n".join(map(str, requirements(pyproject)))
    subprocess.run(command, input=wanted, text=True, cwd=CHECKOUT, check=True)
    LOCK.write_text(lock_header(pyproject) + LOCK.read_text())
    npm = ["npm", "update" if upgrade else "install", "--package-lock-only"]
    subprocess.run(npm, cwd=CHECKOUT / "tests", check=True)


def make_environment(which: str) -> None:
    """Make .venv/lowest or .venv/newest afresh. The lowest runs on the oldest Python too."""
    pyproject, folder = read_pyproject(), CHECKOUT / ".venv" / which
    python = oldest_python(pyproject) if which == "lowest" else sys.executable
    shutil.rmtree(folder, ignore_errors=True)
    uv = [find_uv_bin(), "--quiet"]
    subprocess.run([*uv, "venv", "--seed", "--python", python, folder], check=True)
    install = [*uv, "pip", "install", "--python", str(folder), "--upgrade", "--editable", ".[test]"]
    if which == "lowest":
        # Exact versions, so that a bound which another package rules out is an error.
        build = map(Requirement, pyproject["build-system"]["requires"])
        for flag, wanted in ("constraints", requirements(pyproject)), ("build-constraints", build):
            (folder / f"{flag}.txt").write_text("\n".join(lower_bounds(wanted)))
            install.append(f"--{flag}={folder / flag}.txt")
    subprocess.run(install, cwd=CHECKOUT, check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=["lock", "upgrade", "lowest", "newest"])
    job = parser.parse_args().job
    try:
        if job in ("lock", "upgrade"):
            write_lock(upgrade=job == "upgrade")
        else:
            make_environment(job)
    except subprocess.CalledProcessError as error:  # uv or npm has said why
        sys.exit(error.returncode)


if __name__ == "__main__":
    main()
