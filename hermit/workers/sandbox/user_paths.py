"""Lists which of the user's paths a sandbox hides, and which it shows because tools need them."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from hermit.model.settings.sandbox import SHELL_FILES, PathRules
from hermit.projects.git.repo import Repo

_CREDENTIALS = (
    *(".ssh", ".gnupg", ".password-store", ".netrc", ".git-credentials", ".pgpass", ".pypirc"),
    *(".aws", ".azure", ".kube", ".docker", ".vault-token", ".terraform.d/credentials.tfrc.json"),
    *(".cargo/credentials", ".cargo/credentials.toml", ".gem/credentials", ".ray/auth_token"),
    *(".cache/huggingface/token", ".local/share/keyrings", ".local/share/kwalletd"),
    *(".mozilla", ".thunderbird", ".bash_history", ".zsh_history", "Library/Keychains"),
    "Library/Messages",  # readable once the watcher has the access that the iMessage channel needs
)
_CREDENTIALS_IN_CONFIG = (
    *("gh", "hub", "glab-cli", "git/credentials", "gcloud", "doctl", "rclone", "op", "sops"),
    *("containers/auth.json", "google-chrome", "chromium", "BraveSoftware"),
    *("pnpm/auth.ini", "pypoetry/auth.toml", "mise/age.txt"),
)
# A socket can be used on a read-only mount, and these start programs outside.
_SERVICES = (
    *("/run/user", "/run/dbus", "/run/systemd/private", "/run/screen", "/run/WSL"),
    *("/run/docker.sock", "/run/docker", "/run/containerd", "/run/podman", "/run/libvirt"),
    *("/run/snapd.socket", "/var/snap/lxd/common/lxd/unix.socket", "/var/lib/incus/unix.socket"),
)
# They matter when the workspace is the user's whole home folder.
_RUN_LATER = (
    *SHELL_FILES,
    *(".gitconfig", ".claude.json", ".agents", ".config/git", ".config/fish", ".config/systemd"),
    *(".config/autostart", ".local/bin"),
)
_SHARED = (
    *("", ".local", ".local/share", ".local/state", ".config", ".cache"),
    *("Documents", "Downloads", "Desktop"),
)
# Every other folder at the top of the file system may hold someone's files, and is private.
_SYSTEM = re.compile(r"bin|sbin|lib.*|usr|etc|opt|var|sys|proc|dev|tmp|nix|gnu|snap")
_PRIVATE_IN_SYSTEM = tuple(
    f"/var/{name}" for name in ("www", "mail", "spool", "log", "backups", "home")
)
# What programs need of those: the resolver's settings, and the whole system on NixOS.
_SHOWN = ("/etc/resolv.conf", "/run/current-system", "/run/wrappers", "/run/opengl-driver")
# The settings of tools, in the user's folder and in the config folder. `tool_settings` has more.
_SETTINGS = (".gitconfig", ".editorconfig")
_SETTINGS_IN_CONFIG = ("git", "ruff", "uv/.python-version")
_FILES_IN_GITS_SETTINGS = (
    r"^(include(if\..*)?\.path|core\.(excludesfile|attributesfile)|commit\.template)$"
)


def user_folder(env: Mapping[str, str]) -> Path:
    return Path(env.get("HOME") or Path.home())


def config_folder(env: Mapping[str, str]) -> Path:
    return Path(env.get("XDG_CONFIG_HOME") or user_folder(env) / ".config")


def shared_folders(env: Mapping[str, str]) -> list[Path]:
    """Return broad folders such as ~/Documents, which are shown whole only if a setting says so."""
    users = {user_folder(env), user_folder(os.environ)}
    moved = (Path(value) for name, value in env.items() if re.fullmatch("XDG_.*_HOME", name))
    places = (*(user / name for user in users for name in _SHARED), *moved)
    return [each for place in places for each in (place, place.resolve())]


def _plain_settings(env: Mapping[str, str]) -> list[str]:
    """Return the settings that a worker's tools read, with the files that git's settings name."""
    user, config = user_folder(env), config_folder(env)
    shown = [*(user / n for n in _SETTINGS), *(config / n for n in _SETTINGS_IN_CONFIG)]
    for file in filter(Path.is_file, (user / ".gitconfig", config / "git/config")):
        listed = ("config", "--file", str(file), "--type=path", "-z", "--get-regexp")
        found = Repo(file.parent).answer(*listed, _FILES_IN_GITS_SETTINGS) or ""
        shown += (
            file.parent / each.partition("\n")[2] for each in found.split("\0") if "\n" in each
        )
    return list(map(str, shown))


def user_rules(env: Mapping[str, str]) -> PathRules:
    """Return path rules that hide the user's files, except the settings of tools.

    Credentials stay hidden, and the files that run later stay protected, even where a profile opens
    the user's whole folder.
    """
    tops = (entry for entry in os.scandir("/") if not _SYSTEM.fullmatch(entry.name))
    private = [entry.path for entry in tops if entry.is_dir(follow_symlinks=False)]
    private += [*_PRIVATE_IN_SYSTEM, *{str(user_folder(env)), str(user_folder(os.environ))} - {"/"}]
    hidden, protected = list(_SERVICES), []
    # A profile may give its workers another HOME.
    for user in dict.fromkeys((user_folder(env), user_folder(os.environ))):
        configs = {user / ".config", Path(env.get("XDG_CONFIG_HOME") or user / ".config")}
        hidden += [str(user / name) for name in _CREDENTIALS]
        hidden += [str(each / name) for each in sorted(configs) for name in _CREDENTIALS_IN_CONFIG]
        protected += [str(user / name) for name in _RUN_LATER]
        data = {user / ".local/share", Path(env.get("XDG_DATA_HOME") or user / ".local/share")}
        hidden += [str(each / "uv/credentials") for each in sorted(data)]
    return PathRules(
        private=tuple(private),
        readable=(*_SHOWN, *_plain_settings(env)),
        hidden=tuple(hidden),
        protected=tuple(protected),
    )


def reachable(path: str) -> str:
    """Return a PATH with the entries that lead through a hidden folder resolved.

    Version managers keep links in /run/user, which the sandbox hides.
    """
    folders = path.split(os.pathsep)
    return os.pathsep.join(os.path.realpath(f) if f.startswith(_SERVICES) else f for f in folders)
