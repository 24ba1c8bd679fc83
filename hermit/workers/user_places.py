"""The user's own places, as a sandbox treats them: credentials and start-up files."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from hermit.model.sandbox import Walls

_CREDENTIALS = (
    *(".ssh", ".gnupg", ".password-store", ".netrc", ".git-credentials", ".pgpass", ".pypirc"),
    *(".aws", ".azure", ".kube", ".docker", ".vault-token", ".terraform.d/credentials.tfrc.json"),
    *(".cargo/credentials", ".cargo/credentials.toml", ".gem/credentials", ".ray/auth_token"),
    *(".cache/huggingface/token", ".local/share/keyrings", ".local/share/kwalletd"),
    *(".mozilla", ".thunderbird", ".bash_history", ".zsh_history", "Library/Keychains"),
)
_CREDENTIALS_IN_CONFIG = (
    *("gh", "hub", "glab-cli", "git/credentials", "gcloud", "doctl", "rclone", "op", "sops"),
    *("containers/auth.json", "google-chrome", "chromium", "BraveSoftware"),
    *("pnpm/auth.ini", "pypoetry/auth.toml"),
)
# A socket can be used on a read-only mount, and these start programs outside.
_SERVICES = (
    *("/run/user", "/run/dbus", "/run/systemd/private", "/run/screen", "/run/WSL"),
    *("/run/docker.sock", "/run/docker", "/run/containerd", "/run/podman", "/run/libvirt"),
    *("/run/snapd.socket", "/var/snap/lxd/common/lxd/unix.socket", "/var/lib/incus/unix.socket"),
)
# They matter when the workspace is the user's whole home folder.
_RUN_LATER = (
    *(".profile", ".bashrc", ".bash_profile", ".bash_login", ".zshenv", ".zprofile", ".zshrc"),
    *(".gitconfig", ".claude.json", ".agents", ".config/git", ".config/fish", ".config/systemd"),
    *(".config/autostart", ".local/bin"),
)
_NPM_LOGIN = re.compile(rb"_auth|_password|://[^/\s]*@")


def user_folder(env: Mapping[str, str]) -> Path:
    return Path(env.get("HOME") or Path.home())


def config_folder(env: Mapping[str, str]) -> Path:
    return Path(env.get("XDG_CONFIG_HOME") or user_folder(env) / ".config")


def walls(env: Mapping[str, str]) -> Walls:
    """Return walls that hide the user's credentials and protect the files that run later."""
    hidden, protected = list(_SERVICES), []
    # A profile may give its workers another HOME.
    for user in dict.fromkeys((user_folder(env), user_folder(os.environ))):
        configs = {user / ".config", Path(env.get("XDG_CONFIG_HOME") or user / ".config")}
        hidden += [str(user / name) for name in _CREDENTIALS]
        hidden += [str(each / name) for each in sorted(configs) for name in _CREDENTIALS_IN_CONFIG]
        protected += [str(user / name) for name in _RUN_LATER]
        data = {user / ".local/share", Path(env.get("XDG_DATA_HOME") or user / ".local/share")}
        hidden += [str(each / "uv/credentials") for each in sorted(data)]
        for file in (user / ".npmrc", *(each / "pnpm/rc" for each in sorted(configs))):
            with suppress(OSError):  # without a login in it, it only says where the packages are
                if _NPM_LOGIN.search(file.read_bytes()):
                    hidden.append(str(file))
    return Walls(hidden=tuple(hidden), protected=tuple(protected))


def reachable(path: str) -> str:
    """A PATH without detours through a hidden folder. Version managers keep links in /run/user."""
    folders = path.split(os.pathsep)
    return os.pathsep.join(os.path.realpath(f) if f.startswith(_SERVICES) else f for f in folders)
