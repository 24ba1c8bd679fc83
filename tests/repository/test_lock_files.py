"""The lock files fit pyproject.toml and package.json, and work on anyone's machine."""

import json
import re
import subprocess

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tools import versions
from tools.versions import CHECKOUT, LOCK

PYPROJECT = versions.read_pyproject()
PINS = [line for line in LOCK.read_text().splitlines() if not line.startswith("#")]
SYSTEMS = [("linux", "x86_64"), ("linux", "aarch64"), ("darwin", "arm64"), ("darwin", "x86_64")]


def test_the_lock_was_made_from_the_requirements_as_they_are_now():
    assert LOCK.read_text().startswith(versions.lock_header(PYPROJECT)), "run `./inv lock`"


def test_a_changed_requirement_outdates_the_lock():
    changed = versions.read_pyproject()
    changed["project"]["optional-dependencies"]["web"].pop()
    assert versions.lock_header(changed) != versions.lock_header(PYPROJECT)


@pytest.mark.parametrize(("system", "machine"), SYSTEMS)
@pytest.mark.parametrize("python", ["3.11", "3.15"])
def test_each_requirement_has_one_locked_version_that_it_allows(python, system, machine):
    environment = {"sys_platform": system, "platform_machine": machine}
    environment |= {"python_version": python, "python_full_version": f"{python}.0"}

    def applying(requirements):
        return [e for e in requirements if not e.marker or e.marker.evaluate(environment)]

    pins = applying(map(Requirement, PINS))
    for wanted in applying(versions.requirements(PYPROJECT)):
        [pin] = [each for each in pins if each.name == canonicalize_name(wanted.name)]
        assert str(pin.specifier).removeprefix("==") in wanted.specifier, "run `./inv lock`"


def test_the_lock_holds_exact_versions_and_no_address():
    exact = re.compile(r"[a-z0-9-]+==[\w.]+( ; [^/]+)?")
    assert [line for line in PINS if not exact.fullmatch(line)] == []


def test_all_that_users_install_has_a_lower_bound_that_can_be_tried():
    project = PYPROJECT["project"]
    extras = project["optional-dependencies"] | {"all": [], "test": [], "lint": []}
    wanted = [Requirement(e) for e in {*project["dependencies"]}.union(*extras.values())]
    tried = versions.lower_bounds(versions.requirements(PYPROJECT))
    for each in wanted:
        [bound] = versions.lower_bounds([each])
        assert bound in tried


def test_the_npm_lock_fits_its_manifest_and_names_no_registry():
    manifest = json.loads((CHECKOUT / "tests/package.json").read_text())
    packages = json.loads((CHECKOUT / "tests/package-lock.json").read_text())["packages"]
    assert packages[""]["devDependencies"] == manifest["devDependencies"], "run `./inv lock`"
    assert [name for name, package in packages.items() if "resolved" in package] == []


def test_inv_without_a_usable_python_says_so_and_makes_no_environment(user, monkeypatch):
    for name in ("inv", "pyproject.toml", LOCK.name):
        (user / name).write_bytes((CHECKOUT / name).read_bytes())
    monkeypatch.setenv("PYTHON", "false")
    result = subprocess.run(["sh", user / "inv", "test"], capture_output=True, text=True)
    assert result.returncode == 1
    assert result.stderr.startswith("inv: this needs Python 3.11 or later")
    assert not (user / ".venv").exists()
