"""Real package managers and hook runners in a confined worktree, with no registry."""

import json
import os
import platform
import shutil
import sys
import tarfile
import zipfile

import pytest

from hermit.model.secrets.redaction import Secret
from hermit.model.settings.profile import Profile, WorkerKind
from hermit.workers.environment import profile_environment, values_to_hide
from tests.support.agents.enclosure import PROGRAMS, unavailable
from tests.support.project import Project, last_run
from tests.support.sandbox_probe import subjects, tried, users_git, work
from tests.support.user_settings import save

PYTHON = os.path.realpath(sys.executable)


@pytest.fixture
def uv():
    if not shutil.which("uv"):
        unavailable("uv is not installed")


@pytest.fixture
def node_tools(monkeypatch):
    if not (PROGRAMS / "pnpm").exists():
        unavailable("pnpm is not installed; run `npm install` in tests/")
    monkeypatch.setenv("PATH", f"{PROGRAMS}{os.pathsep}{os.environ['PATH']}")


@pytest.fixture
def wheels(user, monkeypatch):
    """The package `greet`, in a folder that only the watcher's variables name."""
    files = {
        "greet.py": "def main():\n    print('hello')\n",
        "greet-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: greet\nVersion: 1\n",
        "greet-1.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "greet-1.dist-info/entry_points.txt": "[console_scripts]\ngreet = greet:main\n",
        "greet-1.dist-info/RECORD": "",
    }
    (user / "wheels").mkdir()
    with zipfile.ZipFile(user / "wheels/greet-1-py3-none-any.whl", "w") as wheel:
        for name, text in files.items():
            wheel.writestr(name, text)
    save(user / ".config/uv/uv.toml", "no-index = true\noffline = true\n")
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    for name in ("PIP_FIND_LINKS", "UV_FIND_LINKS"):
        monkeypatch.setenv(name, str(user / "wheels"))


def test_uv_adds_runs_and_installs_tools(home, user, project, wheels, uv):
    project.commit({"pyproject.toml": '[project]\nname = "p"\nversion = "1"\n'})
    script = f"""
        export UV_PYTHON={PYTHON}; uv tool run -q greet; uv tool install greet 2> /tmp/said; greet
        uv add -q greet; uv run -q greet; ! grep -i warning /tmp/said
    """

    assert work(home, script)["summary"].split() == ["hello"] * 3
    assert "greet" in project.show("hermit/x", "uv.lock")
    assert not (user / ".local/share").exists() and not (user / ".local/bin").exists()


@pytest.mark.long
def test_pip_installs_from_where_the_watchers_variables_say(home, project, wheels):
    script = f"{PYTHON} -m venv .venv; pip install -q greet 2> /dev/null; greet"

    assert work(home, script)["summary"] == "hello"


def test_uv_finds_the_pythons_that_it_manages_for_the_user(home, user, project, uv):
    key = f"cpython-{platform.python_version()}-linux-{platform.machine()}-gnu"
    python, minor = user / ".local/share/uv/python" / key, f"python3.{sys.version_info.minor}"
    save(python / "lib" / minor / "EXTERNALLY-MANAGED", "the user's")
    (python / "bin").mkdir()
    (python / "bin" / minor).symlink_to(PYTHON)
    rewrite = f"echo mine > $(uv python dir)/{key}/lib/{minor}/EXTERNALLY-MANAGED"

    assert key in work(home, f"{rewrite}; uv python find --managed-python")["summary"]
    assert (python / "lib" / minor / "EXTERNALLY-MANAGED").read_text() == "the user's"

    shutil.rmtree(python)
    assert work(home, 'ls "$(uv python dir)"; echo none', "y")["summary"] == "none"


def test_pre_commit_installs_a_hook_that_runs_for_the_worker_alone(home, user, project):
    hook = {"id": "no-bad", "name": "no-bad", "entry": "^bad$", "language": "pygrep"}
    hooks = Project(user / "hooks", {".pre-commit-hooks.yaml": json.dumps([hook])})
    source = {"repo": str(hooks.root), "rev": hooks.git("rev-parse", "HEAD")}
    config = {"repos": [source | {"hooks": [{"id": "no-bad"}]}]}
    project.commit({".pre-commit-config.yaml": json.dumps(config)})
    before = users_git(project)
    work(home, "pre-commit install; if commit bad; then exit 1; fi; git rm -f bad; commit good")

    assert subjects(project) == ["Add good"] and users_git(project) == before


def test_pnpm_husky_and_lint_staged_work_and_leave_no_store(home, user, project, node_tools):
    save(user / "package/package.json", {"name": "tiny", "version": "1.0.0"})
    with tarfile.open(user / "tiny.tgz", "w:gz") as archive:
        archive.add(user / "package", "package")
    manifest = {"scripts": {"prepare": "husky"}, "lint-staged": {"*.js": "sed -i s/^/linted-/"}}
    manifest["dependencies"] = {"tiny": f"file:{user}/tiny.tgz"}
    project.commit({"package.json": json.dumps(manifest), ".husky/pre-commit": "lint-staged\n"})
    project.commit({".gitignore": "node_modules\n"})
    save(user / ".npmrc", "offline=true\nupdate-notifier=false\n")
    before = users_git(project)
    script = "pnpm install; commit c.js; test ! -e .pnpm-store; npm root 2>&1 | grep -c . | grep 1"
    session = work(home, script)

    assert project.show("hermit/x", "c.js") == "linted-c.js" and users_git(project) == before
    assert session["created_files"] == ["c.js", "pnpm-lock.yaml"] and session["remarks"] == []


def test_tools_get_the_users_settings_and_none_of_the_logins(home, user, node_tools):
    registry = "registry=https://me:made-up@packages.example.invalid/\n"
    for file in (".npmrc", ".config/pnpm/rc"):
        save(user / file, f"{registry}//packages.example.invalid/:_authToken=made-up\n")
    for file in (".config/gh/hosts.yml", ".local/share/uv/credentials/credentials.toml"):
        save(user / file, "made-up")
    save(user / ".config/git/config", "[user]\nname = Someone\n")
    allowed = [
        "npm config get registry | grep -x https://packages.example.invalid/",
        "git config user.name | grep Someone",
        "mkdir $XDG_CONFIG_HOME/tool",
    ]
    denied = [
        "grep -Rs made-u[p] $XDG_CONFIG_HOME ~/.config ~/.npmrc ~/.local/share | grep .",
        *("rm $XDG_CONFIG_HOME/git/config", "mv $XDG_CONFIG_HOME/git $XDG_CONFIG_HOME/old"),
    ]

    assert tried(home, allowed + denied)[0] == allowed
    assert not (user / ".config/tool").exists()


def test_a_link_in_the_caches_leads_hermit_nowhere(home, user, project):
    save(user / ".cargo/config.toml", "")
    save(user / ".local/share/uv/python/cpython/bin/python", "")
    (user / "victim").mkdir()
    work(home, "for f in $CARGO_HOME $UV_PYTHON_INSTALL_DIR; do rm -r $f; ln -s ~/victim $f; done")
    work(home, "true", "y")

    assert list((user / "victim").iterdir()) == []


@pytest.mark.parametrize("kind", [WorkerKind.SHELL, WorkerKind.CLAUDE])
def test_every_kind_gets_certificates_and_addresses_without_logins(kind, monkeypatch):
    given = {
        "NODE_EXTRA_CA_CERTS": "/etc/ours.pem",
        "http_proxy": "http://proxy.invalid:3128",
        "HTTPS_PROXY": "http://me:first-word@proxy.invalid",
        "UV_INDEX": "ours=https://me:second-word@a.invalid/simple https://token@b.invalid/?key=k",
        "npm_config_registry": "https://a.invalid/@team/",
        "UV_INDEX_OURS_PASSWORD": "third-word",
    }
    for name, value in given.items():
        monkeypatch.setenv(name, value)
    env = profile_environment(Profile(kind=kind), {})

    assert [env.get(name) for name in given] == [
        *("/etc/ours.pem", "http://proxy.invalid:3128"),
        given["HTTPS_PROXY"] if kind.is_agent else None,
        *("ours=https://a.invalid/simple https://b.invalid/", "https://a.invalid/@team/", None),
    ]
    hidden = {Secret.unpack(each).value for each in values_to_hide(Profile(kind=kind), {})}
    assert {"first-word", "second-word"} <= hidden
    passed = profile_environment(Profile(kind=kind, pass_env=("UV_INDEX",)), {})
    assert passed["UV_INDEX"] == given["UV_INDEX"]


def test_beside_a_bin_it_sees_only_the_parts_of_an_installation(confiner, home, user, monkeypatch):
    node = ".nvm/versions/node/v22"
    shown = ("work/lib/a", "work/share/a", ".local/lib/a", f"{node}/include/a", "conda/ssl/a")
    closed = (
        *("work/client/.env", "go/src/app/.env", ".local/share/app/login", "share/tax"),
        *(".nvm/.cache/a", f"{node}/etc/other"),
    )
    for name in (*shown, *closed, "go/lib/a", "conda/conda-meta/history"):
        save(user / name, "text")
    for top in ("work", "go", ".local", ".", node, "conda"):
        (user / top / "bin").mkdir(exist_ok=True)
        monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{user / top / 'bin'}")
    commands = [f"grep text ~/{name}" for name in (*shown, *closed)]

    assert tried(home, commands)[0] == commands[: len(shown)]


_LOGIN, _INDEX = "https://me:made-up@index.test/a", "https://index.test/a"
_SETTINGS = {
    ".npmrc": f"@team:registry={_LOGIN}\n;//a.test/:_password=made-up\nkey=made-up\n_auth=made-up",
    ".yarnrc": f'registry "{_INDEX}"\n"//index.test/:_authToken" "made-up"\n',
    ".yarnrc.yml": f"npmScopes:\n  team:\n    npmRegistryServer: {_INDEX}\n"
    "    npmAuthIdent: >-\n      me:made-up\nnpmRegistries: {//a.test: {npmAuthToken: made-up}}\n",
    ".bunfig.toml": f'[install]\nregistry = {{url = "{_INDEX}", token = "made-up"}}\n',
    ".cargo/config.toml": f'[registries.team]\nindex = "sparse+{_INDEX}"\ntoken = "made-up"\n',
    ".config/go/env": f"GOPROXY={_LOGIN},direct\nGOAUTH=echo made-up\n",
    ".config/mise/config.toml": f'[settings]\nmirror = "{_INDEX}"\n[env]\nDSN = "made-up"\n',
    ".config/pypoetry/config.toml": f'[repositories.team]\nurl = "{_INDEX}"\n'
    '[http-basic.team]\npassword = "made-up"\n[pypi-token]\nteam = "made-up"\n',
    ".config/uv/uv.toml": f'# token = "made-up"\nindex-url = "{_INDEX}"\n',
    ".config/pip/pip.conf": f"[global]\nindex-url = {_LOGIN}\nproxy = me:made-up@proxy.test:3128\n",
}


def test_no_tools_settings_show_a_login_and_all_keep_their_registry(confiner, home, user):
    for name, text in (_SETTINGS | {".config/mise/age.txt": "made-up"}).items():
        save(user / name, text)
    places = [
        name.replace(".config", "$XDG_CONFIG_HOME") for name in _SETTINGS if "config/" in name
    ]
    places += ["$npm_config_userconfig", "$XDG_CONFIG_HOME/.bunfig.toml"]
    places += [f"~/{name}" for name in _SETTINGS if confiner == "bubblewrap"]
    allowed = [f"grep {_INDEX} {place}" for place in places]
    everywhere = " ".join(["~ $XDG_CONFIG_HOME $CARGO_HOME", *(f"~/{name}" for name in _SETTINGS)])

    assert tried(home, [*allowed, f"grep -Rs made-u[p] {everywhere} | grep ."])[0] == allowed


def test_a_file_of_settings_that_the_profile_names_is_shown_whole(home, user):
    for name, text in _SETTINGS.items():
        save(user / name, text)
    named = [".yarnrc.yml", ".config/go/env"]
    commands = [f"grep made-up ~/{name}" for name in (*named, ".npmrc", ".cargo/config.toml")]
    profile = {"readable": [f"~/{name}" for name in named], "writable": ["~"]}

    assert tried(home, commands, profile)[0] == commands[:2]


def test_the_watchers_venv_in_a_workspace_stays_fixed_and_both_are_told(home, user, monkeypatch):
    venv = user / "folder/.venv"
    save(venv / "pyvenv.cfg", "")
    (venv / "bin").mkdir()
    monkeypatch.setenv("PATH", f"{venv}/bin:{os.environ['PATH']}")
    home.profile("boxed", kind="shell", sandbox="on")
    run = f"touch {venv}/bin/git; grep 'not install' $HERMIT_BRIEF"
    home.card("x", assignee="boxed", run=run, workspace=str(venv.parent))
    home.until_idle()
    session = last_run(home, "x")

    assert f"You can use {venv}" in session["summary"] and not (venv / "bin/git").exists()
    assert [f"into {venv}" in each and "deactivated" in each for each in session["remarks"]] == [
        True
    ]


def test_a_link_that_a_worker_left_in_place_of_a_program_shows_nothing(home, user):
    for name in ("other/main.py", "other/data", "tax"):
        save(user / name, "kept-close")
    (user / "folder/tools").mkdir(parents=True)
    (user / "folder/tools/lint").symlink_to(user / "tax")
    (user / "folder/main.py").symlink_to(user / "other/main.py")
    profile = {"command": ["/bin/sh", "-c", 'eval "$1"', f"{user}/folder/main.py"]}
    profile["env"] = {"PATH": f"{os.environ['PATH']}:{user}/folder/tools"}
    commands = ["true", "grep -Rs kept-clos[e] ~ | grep ."]

    assert tried(home, commands, profile, workspace=str(user / "folder"))[0] == ["true"]


def test_settings_that_landlock_denies_are_named(landlocked, home, user, project):
    save(user / ".yarnrc", _SETTINGS[".yarnrc"])

    assert work(home, f"! {PYTHON} -c \"open('$HOME/.yarnrc')\"")["refused"] == [
        f"read {user}/.yarnrc"
    ]


def test_what_cargo_go_and_bun_install_is_on_the_path(home):
    commands = [
        f"mkdir -p ${name}/bin && ln -s /bin/sh ${name}/bin/by-{name} && by-{name} -c true"
        for name in ("CARGO_HOME", "GOPATH", "BUN_INSTALL")
    ]

    assert tried(home, commands)[0] == commands


def test_only_cards_that_work_on_the_same_files_share_caches(home, user, project):
    (user / "folder").mkdir()
    script = "mkdir -p $GOPATH/bin; touch $GOPATH/bin/$HERMIT_CARD; echo $(ls $GOPATH/bin)"
    cards = {"a": "scratch", "b": str(user / "folder"), "c": "worktree", "d": "worktree"}
    seen = [work(home, script, id, workspace=place)["summary"] for id, place in cards.items()]

    assert seen == ["a", "b", "c", "c d"]
