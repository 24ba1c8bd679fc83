"""Shows notifications on this machine's screen, with notify-send or osascript.

Apprise's own plugins for the desktop need system libraries or programs that pip does not install.
"""

import html
import os
import pwd
import shutil
import subprocess
import sys
from pathlib import Path

from hermit.channels.transport import Unavailable

_RUNTIME_FOLDERS = Path("/run/user")
_X_SOCKETS = Path("/tmp/.X11-unix")
_MOST_CHARACTERS = 1000
_SECONDS = 10
_APPLESCRIPT = (
    "on run argv",
    "display notification (item 2 of argv) with title (item 1 of argv)",
    "end run",
)


def has_desktop() -> bool:
    """Return whether this user has a desktop on this machine that can show notifications."""
    if sys.platform == "darwin":
        return _is_own_home() and Path("/dev/console").stat().st_uid == os.getuid()
    return bool(shutil.which("notify-send") and _session_bus())


def send_to_desktop(title: str, text: str) -> None:
    """Show a notification, or raise `Unavailable`."""
    if not has_desktop():
        fix = "log in to one that has notify-send, or give channels.push another address"
        raise Unavailable(f"No desktop can be reached: {fix}")
    command = _command(_truncated(title), _truncated(text))
    env = os.environ | {"DBUS_SESSION_BUS_ADDRESS": _session_bus() or ""}
    if sys.platform != "darwin":
        env["LC_ALL"] = "C.UTF-8"  # in cron's locale it refuses all but ASCII
    fix = "check that it shows notifications, or give channels.push another address"
    try:
        done = subprocess.run(
            command, env=env, stdin=subprocess.DEVNULL, capture_output=True, timeout=_SECONDS
        )
    except subprocess.TimeoutExpired:
        raise Unavailable(f"The desktop did not answer in time: {fix}") from None
    except OSError as error:
        raise Unavailable(f"{command[0]} does not start ({error.strerror}): install it") from None
    if done.returncode:
        error_text = " ".join(done.stderr.decode(errors="replace").split())[:200]
        raise Unavailable(f"The desktop took no notification ({error_text or 'no reason'}): {fix}")


def _command(title: str, text: str) -> list[str]:
    if sys.platform == "darwin":
        script = [word for line in _APPLESCRIPT for word in ("-e", line)]
        return ["/usr/bin/osascript", *script, "--", title, text]
    # notify-send reads backslash escapes in the body, and the desktop reads markup there.
    body = html.escape(text, quote=False).replace("\\", "\\\\")
    return ["notify-send", "--app-name=Hermit", "--", title or "Hermit", body]


def _truncated(text: str) -> str:
    text = text.replace("\0", "").encode(errors="replace").decode()
    if (over := len(text) - _MOST_CHARACTERS) > 0:
        return f"{text[:_MOST_CHARACTERS]}… ({over} more characters)"
    return text


def _session_bus() -> str | None:
    """Return the address of the D-Bus of the user's desktop session, if there is one.

    A login on a server has a bus too, so there must also be a display. Under cron, the environment
    names neither.
    """
    named = os.environ.get("DBUS_SESSION_BUS_ADDRESS")
    if named and (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        return named
    folder = _RUNTIME_FOLDERS / str(os.getuid())
    if not _is_own_home() or not os.path.exists(folder / "bus"):
        return None
    has_display = any(folder.glob("wayland-*")) or any(_X_SOCKETS.glob("X*"))
    return f"unix:path={folder / 'bus'}" if has_display else None


def _is_own_home() -> bool:
    """Return whether HOME is the user's real home directory.

    A process with another HOME, such as a test, must not go looking for the user's screen.
    """
    try:
        return Path.home().samefile(pwd.getpwuid(os.getuid()).pw_dir)
    except (KeyError, OSError, RuntimeError):  # a container's user may have no account or home
        return False
