"""The `setup` that hatch suggests, run with the real package managers and with no registry."""

import io
import json
import os
import shutil
import subprocess
import sys
import tarfile
import tomllib
from zipfile import ZipFile

import pytest

from hermit.reports.doctor.missing_dependency import broken_manifests
from hermit.setup.suggestions.suggestions import suggest
from tests.setup.test_hatch_in_a_project import ALL_WELL, coder, doctor, hatch, levels
from tests.support.agents.enclosure import PROGRAMS, unavailable
from tests.support.project import Project
from tests.support.rig import TempHome

PYTHON = {
    ".gitignore": ".venv/\n__pycache__/\n",
    "calc.py": "",
    "test_calc.py": "import unittest, calc\nclass T(unittest.TestCase):\n    def test(self): ...\n",
}
NODE = {".gitignore": "node_modules/\n", "calc.js": "", "test.js": "require('./calc.js')\n"}
PYPROJECT = "[project]\nname = 'calc'\nversion = '1'\nrequires-python = '>=3.11'\n"
VERSION = "{}.{}".format(*sys.version_info)


@pytest.fixture
def offline(user, monkeypatch):
    """The variables that let package managers find only `one` and `two`, in a folder."""
    folder = user / "packages"
    folder.mkdir()
    for name in ("one", "two"):
        with ZipFile(folder / f"{name}-1-py3-none-any.whl", "w") as wheel:
            info = f"{name}-1.dist-info"
            wheel.writestr(f"{name}.py", "")
            wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n")
            wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
            wheel.writestr(f"{info}/RECORD", "")
        with tarfile.open(folder / f"{name}.tgz", "w:gz") as archive:
            data = json.dumps({"name": name, "version": "1.0.0"}).encode()
            entry = tarfile.TarInfo("package/package.json")
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    (user / "uv.toml").write_text(f"no-index = true\nfind-links = ['{folder}']\n")
    env = {
        "PIP_NO_INDEX": "1",
        "PIP_FIND_LINKS": str(folder),
        "PIP_CONFIG_FILE": os.devnull,
        "UV_CONFIG_FILE": str(user / "uv.toml"),
        "UV_OFFLINE": "1",
        "npm_config_offline": "true",
        "npm_config_audit": "false",
        "npm_config_update_notifier": "false",
    }
    for name, value in env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}{os.pathsep}{PROGRAMS}")
    return env


def shell(project, command):
    done = subprocess.run(command, shell=True, cwd=project.root, capture_output=True, text=True)
    print(done.stdout, done.stderr)
    return done.returncode


def hatched(project, env):
    """Hatch, and let the coder's package managers see what the test's own see."""
    hatch(project.root)
    home = TempHome(project.root / ".hermit")
    home.run("config.set", "env", json.dumps(env), "--profile", "coder")
    home.run("config.set", "sandbox", "off")  # it would hide the packages, which are in /tmp
    return home


def package_json(*names):
    dependencies = {name: f"file:packages/{name}.tgz" for name in names}
    package = {"scripts": {"test": "node test.js"}, "dependencies": dependencies}
    return {"package.json": json.dumps({"name": "calc"} | package)}


def assert_strict(project, offline, *, unlocked, lock):
    """A manifest that is ahead of its lock file fails `setup`, until the lock file is updated."""
    assert shell(project, lock) == 0
    project.git("add", ".")
    project.git("commit", "-qm", "Lock")
    setup = suggest(project.root).setup
    assert levels(hatched(project, offline)) == ALL_WELL
    assert shell(project, setup) == 0
    project.write(unlocked)
    assert shell(project, setup) != 0
    assert shell(project, f"{lock} && {setup}") == 0


def test_uv(user, offline):
    project = Project(user / "project", PYTHON | {"pyproject.toml": PYPROJECT})
    unlocked = {"pyproject.toml": f"{PYPROJECT}dependencies = ['two']\n"}
    assert_strict(project, offline, unlocked=unlocked, lock="uv lock")
    assert shell(project, ".venv/bin/python -c 'import two'") == 0


@pytest.mark.long
def test_pip_with_compiled_requirements(user, offline):
    project = Project(user / "project", PYTHON | {"requirements.in": "one\n"})
    # Without this, `--no-index` would still find the packages in their folder.
    del offline["PIP_FIND_LINKS"], os.environ["PIP_FIND_LINKS"]
    lock = "uv pip compile requirements.in --emit-find-links -o requirements.txt"
    assert_strict(project, offline, unlocked={"requirements.in": "one\ntwo\n"}, lock=lock)


@pytest.mark.first_case
@pytest.mark.parametrize("program", ["pnpm", "npm"])
def test_node(user, offline, program):
    if not shutil.which(program):
        unavailable(f"{program} is not installed")
    project = Project(user / "project", NODE | package_json("one"))
    shutil.copytree(user / "packages", project.root / "packages")
    unlocked = package_json("one", "two")
    lock = "npm install" if program == "npm" else "pnpm install --no-frozen-lockfile"
    assert_strict(project, offline, unlocked=unlocked, lock=lock)
    assert (project.root / "node_modules/two/package.json").exists()


def test_doctor_mends_a_home_whose_verify_uses_the_checkouts_environment(user, offline):
    project = Project(user / "a project", PYTHON | {"requirements.txt": "one\n"})
    assert shell(project, f"{sys.executable} -m venv --without-pip .venv") == 0
    home = hatched(project, offline)
    home.run("config.unset", "setup")
    verify = f"'{project.root}/.venv/bin/python' -m unittest discover -v"
    home.run("config.set", "verify", verify, "--profile", "coder")

    found = doctor(home)["broken_dependency"]
    assert found["level"] == "warning" and "in requirements.txt" in found["message"]
    assert doctor(home, "--quick")["environment"]["fix"] == found["fix"]
    assert shell(project, found["fix"]) == 0
    assert levels(home) == ALL_WELL
    mended = home.run("config.get", "verify", "--profile", "coder")
    assert mended == ".venv/bin/python -m unittest discover -v\n"


def test_doctor_catches_a_setup_that_reads_only_the_lock_file(user, offline):
    project = Project(user / "project", PYTHON | {"pyproject.toml": PYPROJECT})
    assert shell(project, "uv lock") == 0
    project.commit({"uv.lock": (project.root / "uv.lock").read_text()})
    home = hatched(project, offline)
    home.run("config.set", "setup", "uv sync --frozen", "--profile", "coder")
    fix = doctor(home)["broken_dependency"]["fix"]
    assert fix == "hermit config.set setup 'uv sync --locked' --profile coder"


def test_one_languages_check_does_not_vouch_for_anothers(home, project):
    project.commit(PYTHON | {"requirements.txt": ""} | package_json())
    coder(home, setup="! grep missing requirements.txt", verify="python3 -m unittest")
    found = json.loads(home.attempt("doctor", "--json").out)["findings"]
    tried = [each for each in found if each["check"] == "broken_dependency"]
    assert [each["level"] for each in tried] == ["ok", "warning"]
    assert "package.json" in tried[1]["message"]


@pytest.mark.parametrize(
    ("text", "keys"),
    [
        ("[tool.hatch]\ndependencies = ['a']\n[project]\ndependencies = [\n 'b',\n]", ["project"]),
        ("[tool.hatch]\ndependencies = ['a']\n[project] # it\nname = 'a'", ["project"]),
        ("[tool.poetry.dependencies]\npython = '*'", ["tool", "poetry"]),
    ],
)
def test_the_missing_dependency_is_a_path_in_the_projects_own_list(user, text, keys):
    project = Project(user / "project", {"pyproject.toml": text})
    (changed,) = broken_manifests(project.root, "true")
    table = tomllib.loads(changed[project.root / "pyproject.toml"].decode())
    for key in keys:
        table = table[key]
    assert "/dev/null/hermit-doctor-missing" in str(table["dependencies"])


def test_a_manifest_that_is_a_link_or_cannot_be_read_is_left_alone(user):
    project = Project(user / "project", {"package.json": "{", "pyproject.toml": "project = 1"})
    (user / "mine.txt").touch()
    (project.root / "requirements.txt").symlink_to(user / "mine.txt")
    project.git("add", "requirements.txt")
    assert list(broken_manifests(project.root, "pytest")) == []


def test_the_environment_gets_the_python_of_the_users_own(user, monkeypatch):
    project = Project(user / "project", PYTHON | {"requirements.txt": ""})
    assert shell(project, f"{sys.executable} -m venv --without-pip .venv") == 0
    other = user / "bin/python3"
    other.parent.mkdir()
    other.write_text("#!/bin/sh\necho 3.6 True\n")
    other.chmod(0o755)
    monkeypatch.setenv("PATH", f"{project.root}/.venv/bin:{other.parent}", prepend=os.pathsep)
    assert f"|| python{VERSION} -m venv .venv)" in suggest(project.root).setup

    (project.root / ".venv/pyvenv.cfg").write_text(f"home = {user}\nversion = 3.2.1\n")
    assert "was made with Python 3.2, which was not found" in hatch(project.root)


def test_packages_that_no_file_lists_are_named(user, offline):
    project = Project(user / "project", PYTHON | {"calc.py": "import one\n"})
    make = f"uv venv -p {sys.executable} && uv pip install -p .venv one"
    assert shell(project, make) == 0
    ((cause, fix),) = suggest(project.root).caveats
    assert cause.endswith("so worktrees will lack one")
    assert shell(project, fix.partition(";")[0]) == 0
    assert (project.root / "requirements.txt").read_text() == "one==1\n"
