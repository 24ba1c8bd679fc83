"""docker.setup. No engine runs here: Compose reads the files, and nothing is built."""

import json
import os
import shutil
import stat
import subprocess
import sys
import zipfile

import pytest

from tests.setup.test_hatch import commit, contents, git, hatch
from tests.support.agents.enclosure import unavailable
from tests.support.rig import CHECKOUT, TempHome, wait_for
from tests.support.terminal import converse

TOKEN = "sk-ant-oat01-madeupmadeupmadeup"


def as_compose_reads(folder):
    places = f"{CHECKOUT}/.venv/compose/bin{os.pathsep}{os.environ['PATH']}"
    program = shutil.which("docker-compose", path=places)
    if not program:
        unavailable("docker-compose is missing; .ci/run installs it")
    done = subprocess.run([program, "config", "--format=json"], cwd=folder, capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
    return json.loads(done.stdout.replace(b"$$", b"$"))


@pytest.mark.parametrize("flags", [[], ["--secure"]])
def test_compose_accepts_the_files_and_every_service_is_hardened(user, flags):
    project = user / 'it\'s: "$HOME" é #'
    git(user, "init", "--quiet", project)
    commit(project, "README", "")
    hatch(project)
    home = TempHome(project / ".hermit")
    home.write("state/secrets.env", f"CLAUDE_CODE_OAUTH_TOKEN={TOKEN}\n")
    home.run("docker.setup", *flags)
    folder = home.root / "docker"
    read = as_compose_reads(folder)

    for service in read["services"].values():
        assert service["cap_drop"] == ["ALL"] and service["read_only"] and service["pids_limit"]
        assert service["security_opt"] == ["no-new-privileges:true"]
        assert service["user"].split(":")[0] not in ("0", "root")
        assert not {"cap_add", "privileged", "ports", "network_mode"} & service.keys()
        assert (folder / service["build"]["dockerfile"]).exists()
    hermit = read["services"]["hermit"]
    binds = [each for each in hermit["volumes"] if each["type"] == "bind"]
    assert [(each["source"], each["target"], each.get("read_only", False)) for each in binds] == [
        (str(path), str(path), path == folder) for path in (project, home.root, folder)
    ]
    assert hermit["environment"]["HERMIT_HOME"] == str(home.root)
    assert not any(TOKEN.encode() in file.read_bytes() for file in folder.iterdir())
    assert git(project, "status", "--porcelain") == "" and TOKEN not in home.git("log", "--patch")
    assert home.problems() == []
    home.assert_sound()
    if flags:
        assert list(hermit["networks"]) == ["inside"] and hermit["mem_limit"] and hermit["cpus"]
        assert read["networks"]["inside"]["internal"]
        assert list(read["networks"]["inside"]["driver_opts"].values()) == ["isolated"]
        assert all(os.path.isfile(each["source"]) for each in read["services"]["proxy"]["volumes"])


def test_the_health_check_follows_the_watcher(home):
    home.run("docker.setup")
    _, check = as_compose_reads(home.root / "docker")["services"]["hermit"]["healthcheck"]["test"]
    assert subprocess.call(["sh", "-c", check]) == 1
    home.start_watcher()
    wait_for(lambda: subprocess.call(["sh", "-c", check]) == 0, "health")


def test_the_wheel_that_the_dockerfile_names_installs_this_hermit(home, user):
    home.run("docker.setup")
    (wheel,) = home.root.glob("docker/*.whl")
    assert f"COPY {wheel.name} " in (home.root / "docker/Dockerfile").read_text()
    assert b"Requires-Dist: invoke" in zipfile.ZipFile(wheel).read(
        wheel.name.replace("-py3-none-any.whl", ".dist-info/METADATA")
    )
    pip = [sys.executable, "-m", "pip", "install", "-q", "--no-index", "--no-deps", "--no-compile"]
    subprocess.run([*pip, "--isolated", "--target", user / "site", wheel], check=True)
    assert (user / "site/bin/hermit").exists()
    for file in CHECKOUT.glob("hermit/**/*.py"):
        assert (user / "site" / file.relative_to(CHECKOUT)).read_bytes() == file.read_bytes()


def test_edits_are_kept_and_only_force_replaces_them(home):
    folder = home.root / "docker"
    home.run("docker.setup", "--secure", "--allow", "https://PyPI.org/")
    mine = (folder / "Dockerfile").read_text() + "RUN mine\n"
    home.write("docker/Dockerfile", mine)
    assert "api.anthropic.com\n" in (folder / "allowed-domains.txt").read_text()
    home.write("docker/allowed-domains.txt", "pypi.org")

    again = home.json("docker.setup", "--allow", "*.github.com,pypi.org")
    assert (again["secure"], again["kept"]) == (True, ["Dockerfile"])
    assert again["changed"] == ["allowed-domains.txt"]
    assert (folder / "allowed-domains.txt").read_text() == "pypi.org\n.github.com\n"

    home.profile("other", kind="codex")
    before = contents(folder)
    assert "you have edited Dockerfile" in home.refusal("docker.setup", "--plain")
    assert contents(folder) == before
    assert home.json("docker.setup", "--plain", "--force")["backups"] == ["Dockerfile.1.bak"]
    assert (folder / "Dockerfile.1.bak").read_text() == mine
    assert "@openai/codex" in (folder / "Dockerfile").read_text()
    assert not (folder / "squid.conf").exists() and (folder / "allowed-domains.txt").exists()


def test_the_image_has_the_libraries_of_every_channel_and_of_the_dashboard(home):
    home.run("docker.setup")
    (wheel,) = home.root.glob("docker/*.whl")
    assert f'"/opt/{wheel.name}[all]"' in (home.root / "docker/Dockerfile").read_text()
    name = wheel.name.replace("-py3-none-any.whl", ".dist-info/METADATA")
    lines = zipfile.ZipFile(wheel).read(name).decode().splitlines()
    of_all = " ".join(line for line in lines if line.endswith("extra == 'all'"))
    assert all(each in of_all for each in ("telegram", "discord", "apprise", "uvicorn"))


def test_the_hosts_of_the_channels_are_listed_once_and_no_secret_with_them(home):
    file = home.root / "docker/allowed-domains.txt"
    home.configure(channels={"telegram": {"allowed_users": [7]}})
    home.run("docker.setup", "--secure")
    assert "api.telegram.org" in file.read_text().split()

    file.write_text(".pushover.net\n")
    home.write("state/secrets.env", "PUSH=ntfys://me:made-up@push.example.org/topic\n")
    push = ["desktop", "${PUSH}", "ntfy://topic", "pover://user@token", "slack://made.up/b/c"]
    bots = {service: {"allowed_users": [7]} for service in ("telegram", "discord")}
    bots["imessage"] = {"allowed_users": ["me@example.org"]}
    home.configure(channels=bots | {"push": push}, ping_url="http://ping.example.org/a")
    warnings = " ".join(home.json("docker.setup")["warnings"])
    assert file.read_text().split() == [
        *(".pushover.net", "discord.com", ".discord.gg", "cdn.discordapp.com"),
        *("push.example.org", "ntfy.sh"),
    ]
    assert "push address 4" in warnings and "ping_url" in warnings and "made" not in warnings
    assert "iMessage" in warnings and home.json("docker.setup")["changed"] == []


def test_what_would_do_harm_is_refused(home, user):
    home.write("theirs/Dockerfile", "FROM scratch\n")
    assert "files of your own" in home.refusal("docker.setup", "--path", "theirs", "--force")
    assert "among the home's records" in home.refusal("docker.setup", "--path", "state/docker")
    assert "add --secure" in home.refusal("docker.setup", "--allow", "pypi.org")
    for domain in ("192.168.1.1", ".com", "a.org\nb.org", "a.org:22", ""):
        assert "not a domain" in home.refusal("docker.setup", "--secure", "--allow", domain + " ")
    home.configure(project=str(user))
    assert "all your files" in home.refusal("docker.setup")
    assert not (home.root / "docker").exists()


def test_a_pasted_token_goes_to_the_secrets_file_and_nowhere_else(home):
    home.profile("keyed", kind="claude", pass_env=["ANTHROPIC_API_KEY"], sandbox="on")
    secrets = home.write("state/secrets.env", "ANTHROPIC_API_KEY=made-up-key")
    home.profile("packs", kind="claude", default_login=True)
    told = home.run("docker.setup")
    assert "claude setup-token" in told and "set `sandbox: off`" in told
    status, screen = converse(["docker.setup"], ("Paste", "my-password"), ("not what", TOKEN))

    assert status == 0 and TOKEN not in screen and "my-password" not in screen
    assert (
        secrets.read_text() == f"ANTHROPIC_API_KEY=made-up-key\nCLAUDE_CODE_OAUTH_TOKEN={TOKEN}\n"
    )
    assert stat.S_IMODE(secrets.stat().st_mode) == 0o600
    assert (
        home.run("config.get", "pass_env", "--profile", "claude") == "[CLAUDE_CODE_OAUTH_TOKEN]\n"
    )
    assert home.run("config.get", "pass_env", "--profile", "keyed") == "[ANTHROPIC_API_KEY]\n"
    assert home.json("docker.setup")["without_login"] == []
    assert "pass_env" not in (home.root / "state/profiles/packs.yaml").read_text()
    assert TOKEN not in home.git("log", "--patch")
