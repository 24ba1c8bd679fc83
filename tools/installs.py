"""Installs Hermit as strangers do, outside the checkout and not as root, and works a card.

`python -m tools.installs` tries every case, with Pythons from conda-forge. `--quick` tries the
first, with a Python 3.11 that is here. Both need a package index.
"""

import argparse
import json
import os
import pwd
import re
import shutil
import subprocess
import sys
import tempfile
import time
import traceback
from pathlib import Path
from typing import NamedTuple
from zipfile import ZipFile

from uv import find_uv_bin

CHECKOUT = Path(__file__).parent.parent
LOCK = "../builder/source/requirements.lock"  # from any stranger's HOME
OLDEST, NEWEST = "python=3.11", "python"
_HOW_TO_REACH_AN_INDEX = re.compile(r"(PIP|UV|SSL)_\w+|\w+_(PROXY|CA_BUNDLE)", re.IGNORECASE)
_PATIENCE = 90
_IMPORT_ALL = """
import pkgutil, hermit
from hermit.store.extras import MODULES
for extra in MODULES.keys() - {"ray"}:
    list(map(__import__, MODULES[extra]))
for module in pkgutil.walk_packages(hermit.__path__, "hermit."):
    try:
        __import__(module.name)
    except ModuleNotFoundError as error:
        assert error.name == "ray", error
"""


class Case(NamedTuple):
    """One way to install Hermit that is tried."""

    python: str
    source: str
    extras: str
    installer: str


# Each Python with each source, with and without extras. The installers take turns.
CASES = [
    Case(OLDEST, "wheel", "", "uv"),
    Case(OLDEST, "wheel", "[all]", "venv"),
    Case(OLDEST, "git", "", "pipx"),
    Case(OLDEST, "git", "[all]", "uv"),
    Case(NEWEST, "wheel", "", "venv"),
    Case(NEWEST, "wheel", "[all]", "pipx"),
    Case(NEWEST, "git", "", "uv"),
    Case(NEWEST, "git", "[all]", "venv"),
]


class Stranger:
    """A user with an empty HOME. When root runs this, that is `nobody`."""

    def __init__(self, scratch, name):
        self.folder = self.cwd = scratch / name
        self.folder.mkdir()
        self._identity = {}
        if os.getuid() == 0:
            nobody = pwd.getpwnam("nobody")
            self._identity = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        self.own(self.folder)
        self.bin = self.folder / ".local/bin"
        self._env = {k: v for k, v in os.environ.items() if _HOW_TO_REACH_AN_INDEX.fullmatch(k)}
        self._env |= {
            "HOME": str(self.folder),
            "PATH": f"{self.bin}:{scratch / 'bin'}:{os.defpath}",
            "LANG": "C.UTF-8",
            "XDG_CACHE_HOME": str(scratch / "builder/cache"),
            "UV_PYTHON_DOWNLOADS": "never",
            "PIPX_DEFAULT_BACKEND": "pip",
        }

    def own(self, folder):
        for path in [folder, *folder.rglob("*")] if self._identity else []:
            os.chown(path, self._identity["user"], self._identity["group"], follow_symlinks=False)

    def attempt(self, line):
        options = {"cwd": self.cwd, "env": self._env, "stdin": subprocess.DEVNULL, **self._identity}
        return subprocess.run(line, shell=True, capture_output=True, text=True, **options)

    def run(self, line):
        result = self.attempt(line)
        assert result.returncode == 0, f"$ {line}\n{result.stdout}{result.stderr}"
        return result.stdout

    def hermit(self, line):
        """Hermit's commands also have nothing to say on standard error, such as a warning."""
        result = self.attempt(line)
        assert (result.returncode, result.stderr) == (0, ""), f"$ {line}\n{result}"
        return result.stdout


def build(builder, python):
    """Build a repository and a wheel from the checkout's files as they are now."""
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    listed = subprocess.check_output(listing, cwd=CHECKOUT, text=True).split("\0")
    names = [name for name in listed if (CHECKOUT / name).is_file()]
    source = builder.folder / "source"
    for name in names:
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(CHECKOUT / name, source / name)
    builder.own(source)
    commit = "git -c user.name=Builder -c user.email=builder@example.invalid commit -qm All"
    builder.run(f"cd source && git init -q && git add -A && {commit}")
    builder.run(f"uv build --wheel --python {python} -b {LOCK} --out-dir dist source")
    [wheel] = (builder.folder / "dist").glob("*.whl")
    check_wheel(wheel, {name for name in names if name.startswith("hermit/")})
    return {"wheel": wheel.as_uri(), "git": f"git+{source.as_uri()}"}


def check_wheel(wheel, package):
    with ZipFile(wheel) as archive:
        info = "-".join(wheel.name.split("-")[:2]) + ".dist-info/"
        files = {name for name in archive.namelist() if not name.startswith(info)}
        assert files == package, f"only in the wheel, or only in hermit/: {sorted(files ^ package)}"
        for kind in (r"web/.*\.html", r"web/.*\.css", r"web/.*\.js", r"builtin_packs/.*pack\.yaml"):
            assert any(re.fullmatch(f"hermit/{kind}", name) for name in files), f"no {kind}"
        assert archive.read(f"{info}licenses/LICENSE") == (CHECKOUT / "LICENSE").read_bytes()
        metadata = archive.read(f"{info}METADATA").decode()
        assert "\nLicense-Expression: MIT\n" in metadata
        assert "\nRequires-Dist: hermit" not in metadata, "an index would be asked for Hermit"


def install(stranger, installer, python, requirement):
    """Install Hermit with the lines of docs/start/install.md."""
    if installer == "uv":
        options = f"--python {python} -c {LOCK} -b {LOCK} --with-executables-from invoke"
        stranger.run(f"uv tool install {options} '{requirement}'")
    elif installer == "pipx":
        stranger.run(f"uv tool install --python {python} pipx")
        stranger.run(f"pipx install --pip-args='-c {LOCK}' '{requirement}'")
        stranger.run("pipx inject --force --include-apps hermit-board invoke")
    else:
        stranger.run(f"{python} -m venv ~/venv && ~/venv/bin/pip install -c {LOCK} '{requirement}'")
        stranger.run(
            "mkdir -p ~/.local/bin && ln -s ~/venv/bin/hermit ~/venv/bin/invoke ~/.local/bin"
        )


def do_the_main_job(stranger):
    assert stranger.run("id -u") != "0\n"
    assert "# Totals" in stranger.hermit("hermit demo")
    stranger.hermit("hermit hatch --path ~/hermit --yes")
    stranger.cwd = stranger.folder / "hermit"
    stranger.run("echo 'settle: 0.2s' >> state/config.yaml")
    stranger.hermit("hermit watcher.start")
    try:
        stranger.run(r"printf 'title: Greet\nrun: echo hello > said\n' > board/todo/greet.yaml")
        deadline = time.monotonic() + _PATIENCE
        while stranger.attempt("git cat-file -e HEAD:board/done/greet.yaml").returncode:
            assert time.monotonic() < deadline, stranger.run("hermit card.why greet")
            time.sleep(0.3)
    finally:
        stranger.hermit("hermit watcher.stop")
    assert stranger.run("git show HEAD:state/artifacts/greet/said") == "hello\n"
    assert stranger.run("git status --porcelain") == ""
    cards = json.loads(stranger.hermit("invoke board.show --json"))["cards"]
    assert ("greet", "done") in [(card["id"], card["status"]) for card in cards], cards


def use_extras(stranger, has_them):
    export = "hermit board.export --html ~/site"
    if has_them:
        python = (stranger.bin / "hermit").resolve().with_name("python")
        stranger.run(f"{python} -c '{_IMPORT_ALL}'")
        assert "is missing" not in stranger.hermit("hermit pack.add feed --yes")
    else:
        refusal = stranger.attempt(export).stderr
        stranger.run(re.fullmatch(r"hermit: .*; run `(.*)`\n", refusal)[1])
    stranger.hermit(export)
    assert "Greet" in (stranger.folder / "site/dashboard.html").read_text()


def from_conda_forge(scratch, spec):
    prefix = scratch / spec.replace("=", "")
    create = ["micromamba", "create", "-yq", "--always-copy", "--prefix", prefix]
    subprocess.run([*create, "--override-channels", "-c", "conda-forge", spec], check=True)
    subprocess.run(["chmod", "-R", "go-w", prefix], check=True)  # or pipx does not trust it
    return prefix / "bin/python"


def at_hand(stranger):
    """Return a Python 3.11 that another user may run, which rules out one under root's HOME."""
    for python in (Path(sys.executable).resolve(), "python3.11"):
        if stranger.attempt(f"{python} -V").stdout.startswith("Python 3.11."):
            return python
    return None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--only", type=int, nargs="+", help="these cases, counted from 1")
    options = parser.parse_args()
    numbers = [1] if options.quick else options.only or range(1, len(CASES) + 1)
    failures = 0
    # Its path is short, since sockets live under it.
    with tempfile.TemporaryDirectory(prefix="i", dir="/tmp") as name:
        scratch = Path(name).resolve()
        scratch.chmod(0o755)
        (scratch / "bin").mkdir()
        shutil.copy(find_uv_bin(), scratch / "bin")
        builder = Stranger(scratch, "builder")
        here = at_hand(builder) if options.quick else None
        specs = {CASES[number - 1].python for number in numbers}
        pythons = {spec: here or from_conda_forge(scratch, spec) for spec in sorted(specs)}
        sources = build(builder, next(iter(pythons.values())))
        for number in numbers:
            case, stranger = CASES[number - 1], Stranger(scratch, str(number))
            python = pythons[case.python]
            version = stranger.run(f"{python} -V").strip()
            print(number, version, case.source + case.extras, case.installer, end=": ", flush=True)
            try:
                requirement = f"hermit-board{case.extras} @ {sources[case.source]}"
                install(stranger, case.installer, python, requirement)
                do_the_main_job(stranger)
                if not options.quick:
                    use_extras(stranger, bool(case.extras))
                print("ok")
            except AssertionError:
                failures += 1
                print(f"FAILED\n{traceback.format_exc()}")
            shutil.rmtree(stranger.folder)
    sys.exit(1 if failures else 0)


if __name__ == "__main__":
    main()
