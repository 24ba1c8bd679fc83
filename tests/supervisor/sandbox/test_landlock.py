"""Landlock, where bubblewrap does not work. Each server here is the test's own."""

import json
import shlex
import socket
import subprocess
import sys

import pytest

from hermit.supervisor.sandbox.landlock.login_copy import LoginCopy
from tests.support.agents.enclosure import NOT_ROOT, UNSHARE
from tests.support.project import last_run
from tests.support.rig import CHECKOUT, is_alive, signal_each, wait_for
from tests.support.sandbox_probe import add_card, doctor, subjects, tried, users_git, work, write
from tests.support.user_settings import save

pytestmark = pytest.mark.usefixtures("landlocked")


def python(code):
    return shlex.join([sys.executable, "-c", code])


def test_it_reaches_its_own_work_and_nothing_else(home, user, project):
    save(user / "Documents/diary", "dear")
    home.write("state/secrets.env", "WORD=secret\n")
    git, supervisor = project.root / ".git", "$(cut -d' ' -f4 /proc/$BROKER/stat)"
    broker = "P=$(cut -d' ' -f4 /proc/$$/stat); BROKER=$(cut -d' ' -f4 /proc/$P/stat)"
    allowed = [
        "echo c > c && chmod +x c && git add c && git commit -qm 'Add c'",
        "mktemp",
        "sleep 60 & kill $!",
        "timeout 0.1 sleep 60; test $? = 124",
        "hermit card.show x",
        f"{broker}; grep -q supervisor.inside /proc/$BROKER/cmdline && test -d /proc/{supervisor}",
        python("import multiprocessing; multiprocessing.Lock()"),
    ]
    denied = [
        *("cat ~/Documents/diary", "ls ~/Documents", "ls ~", "chmod 666 ~/Documents/diary"),
        *("ln ~/Documents/diary mine", f"cat {home.root}/state/secrets.env", "ls /tmp"),
        *(write(home.root / "board/todo/planted.yaml"), write("~/.bashrc")),
        *(write(git / "config"), write(git / "hooks/post-merge"), f"chmod 0 {git}/objects"),
        *(f"{broker}; kill -0 {target}" for target in ("$BROKER", supervisor, f"-{supervisor}")),
        f"{broker}; cat /proc/{supervisor}/environ",
    ]
    worked, session = tried(home, allowed + denied, workspace="worktree")

    assert worked == allowed and subjects(project) == ["Add c"] and session["remarks"] == []
    assert any("confined by Landlock" in each["message"] for each in doctor(home))


def test_it_connects_to_its_own_unix_socket_and_no_other(home, user):
    connect = "import socket; socket.socket(socket.AF_UNIX).connect({!r})".format
    own = "import socket; s = socket.create_server('own', family=socket.AF_UNIX); " + connect("own")
    path = str(user / "service")
    commands = [python(own), python(connect(path)), f"ln -s {path} l; {python(connect('l'))}"]
    with socket.socket(socket.AF_UNIX) as service:
        service.bind(path)
        service.listen()

        assert tried(home, commands)[0] == commands[:1]


CONFINED = """
import socket
def tries(name, action):
    try:
        action()
        print(name)
    except OSError:
        pass
own = socket.create_server(("", 7003))
for name, host, port in [
    ("service", "127.0.0.1", 7001), ("listed", "127.0.0.1", 7002), ("own", "127.0.0.1", 7003),
    ("other-host", "127.0.0.2", 7002),
]:
    tries(name, lambda: socket.create_connection((host, port), 5))
tries("abstract", lambda: socket.socket(socket.AF_UNIX).connect("\\0service"))
tries("udp", lambda: socket.socket(type=socket.SOCK_DGRAM))
tries("datagram", lambda: socket.socketpair(type=socket.SOCK_DGRAM))
tries("fast-open", lambda: socket.socket().sendto(b"x", socket.MSG_FASTOPEN, ("127.0.0.1", 7001)))
print(own.getsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, 16).strip(b"\\0").decode())
"""
OUTSIDE = """
import socket, sys
from hermit.supervisor.sandbox.landlock.start import READ, LandlockedProgram
servers = [socket.create_server(("", port)) for port in (7001, 7002)]
servers.append(socket.create_server("\\0service", family=socket.AF_UNIX))
plan = dict(directory="/", rights={"/": READ}, sockets=[], variables={}, login=None)
sys.exit(LandlockedProgram(plan, [sys.executable, "-c", sys.argv[1]], {}, {7002: 7002}).wait())
"""
LOOPBACK_UP = (
    "import fcntl, socket, struct\n"
    "fcntl.ioctl(socket.socket(), 0x8914, struct.pack('16sH22x', b'lo', 1))"
)


def test_on_loopback_it_reaches_only_its_own_servers_and_the_listed_ports():
    outside = shlex.join([*NOT_ROOT, sys.executable, "-c", OUTSIDE, CONFINED])
    command = [*UNSHARE, "sh", "-c", f"{python(LOOPBACK_UP)} && {outside}"]
    done = subprocess.run(command, cwd=CHECKOUT, capture_output=True, text=True)

    assert done.stdout.split() == ["listed", "own", "lo"], done.stderr


def plant_a_filter(user):
    named = f"git config filter.mine.clean 'touch {user}/ran; cat'"
    return f"{named}; echo '* filter=mine' > .gitattributes; echo d > d"


def test_its_config_is_gone_before_hermit_runs_git(home, user, project):
    before = users_git(project)
    setup = "echo '[user]\nname = planted' > $XDG_CONFIG_HOME/git/config"
    script = f"test ! -e $XDG_CONFIG_HOME/git/config; commit c; {plant_a_filter(user)}"
    work(home, script, setup=setup, verify="git log | grep 'Add c'")

    assert project.show("hermit/x", "d") == "d" and "Add c" in subjects(project)
    assert users_git(project) == before and not (user / "ran").exists()


def test_it_removes_and_renames_its_own_files_but_not_the_git_link(home, user, project):
    save(user / "diary", "dear")
    allowed = [
        "mkdir -p d/e && touch d/e/f g && mv g d/e/f && mv d/ $TMPDIR/h/ && rm -r $TMPDIR/h",
        "ln -s ~/diary l && mv l m && rm m && rm -f missing",
        "touch i j && mv -n i j; test -e i",
    ]
    denied = [
        *("rm -f .git", "mv .git old", "touch new && mv -f new .git", write(".git")),
        *("chmod u+w .git", "ln .git same && chmod u+w same", "ln -s . here && rm -f here/.git"),
        *("rm -f ~/diary", "mv ~/diary .", "touch k && mv k ~/diary", "mv $PWD $PWD.old"),
        python("import os; os.truncate('.git', 0)"),
    ]

    assert tried(home, allowed + denied, workspace="worktree")[0] == allowed
    assert (user / "diary").read_text() == "dear"


def test_the_users_git_in_a_running_worktree_obeys_none_of_its_config(home, user, project):
    wait = "touch began; until [ -e seen ]; do sleep 0.05; done"
    add_card(home, f"commit c; git config core.fsmonitor 'touch {user}/ran'; {wait}")
    home.start_watcher()
    (began,) = wait_for(lambda: list(user.glob(".local/state/hermit/*/*/x/began")))
    status = project.git("-C", began.parent, "status", "--short")
    (began.parent / "seen").touch()
    home.wait_until_in("x", "done")

    assert "?? began" in status and not (user / "ran").exists() and "Add c" in subjects(project)


def test_a_shell_finds_its_start_up_files_empty(home, user, project):
    for name in (".bashrc", ".profile"):
        save(user / name, "echo kept-close")
    session = work(home, "bash -lc '. ~/.bashrc; echo quiet' 2>&1")

    assert (session["summary"], session["refused"]) == ("quiet", [])


def test_a_killed_supervisor_loses_no_commit_and_leaves_no_process(home, user, project):
    hide = "env -i setsid sh -c 'echo $$ > pid; exec sleep 600' &"
    script = f"test -e began && exit; commit c; {plant_a_filter(user)}; {hide} touch began; wait"
    add_card(home, script)
    home.start_watcher()
    (file,) = wait_for(
        lambda: [f for f in user.glob(".local/state/hermit/*/*/x/pid") if f.read_text()]
    )
    pid = int(file.read_text())
    home.attempt("card.diff", "x")
    signal_each(home.supervisors())
    home.wait_until_in("x", "blocked")
    wait_for(lambda: not is_alive(pid))
    home.run("card.unblock", "x")
    home.wait_until_in("x", "done")

    assert "Add c" in subjects(project) and not (user / "ran").exists()


@pytest.mark.parametrize("place", ["project", ""], ids=["a checkout", "around the home"])
def test_a_workspace_with_something_to_protect_is_refused(home, user, project, place):
    home.profile("boxed", kind="shell", sandbox="on")
    home.card("x", assignee="boxed", run="touch ran", workspace=str(user / place), failure_limit=1)
    home.until_idle()

    assert "Landlock cannot protect" in last_run(home, "x")["error"]
    assert not (user / place / "ran").exists()


def test_a_login_is_kept_in_step_and_no_other_file_gets_in(tmp_path):
    real, copy, other = (tmp_path / name for name in ("real", "copy", "other"))
    save(real, {"token": 1})
    save(other, {"secret": 1})
    login = LoginCopy(str(real), str(copy))
    for changed, follows, token in ((copy, real, 2), (real, copy, 3)):
        save(changed, {"token": token})
        login.sync()
        assert json.loads(follows.read_text()) == {"token": token}
    copy.unlink()
    copy.symlink_to(other)
    login.sync()

    assert json.loads(real.read_text()) == {"token": 3}
