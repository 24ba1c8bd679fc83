"""The user's own places, as a sandbox treats them: credentials, start-up files and caches."""

import os
from collections.abc import Mapping, Sequence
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
# By variable, the usual place of a package cache.
_CACHES = {
    "XDG_CACHE_HOME": ".cache",
    "npm_config_cache": ".npm",
    "PNPM_HOME": ".local/share/pnpm",
    "YARN_GLOBAL_FOLDER": ".yarn/berry",
    "BUN_INSTALL_CACHE_DIR": ".bun/install/cache",
    "CARGO_HOME": ".cargo",
    "GOPATH": "go",
    "GRADLE_USER_HOME": ".gradle",
}


def user_folder(env: Mapping[str, str]) -> Path:
    return Path(env.get("HOME") or Path.home())


def walls(env: Mapping[str, str]) -> Walls:
    hidden, protected = list(_SERVICES), []
    # A profile may give its workers another HOME.
    for user in dict.fromkeys((user_folder(env), user_folder(os.environ))):
        configs = {user / ".config", Path(env.get("XDG_CONFIG_HOME") or user / ".config")}
        hidden += [str(user / name) for name in _CREDENTIALS]
        hidden += [str(each / name) for each in sorted(configs) for name in _CREDENTIALS_IN_CONFIG]
        protected += [str(user / name) for name in _RUN_LATER]
        with suppress(OSError):  # without a login in it, it only says where the packages are
            if any(word in (user / ".npmrc").read_bytes() for word in (b"_auth", b"_password")):
                hidden.append(str(user / ".npmrc"))
    return Walls(hidden=tuple(hidden), protected=tuple(protected))


def reachable(path: str) -> str:
    """A PATH without detours through a hidden folder. Version managers keep links in /run/user."""
    folders = path.split(os.pathsep)
    return os.pathsep.join(os.path.realpath(f) if f.startswith(_SERVICES) else f for f in folders)


def own_caches(folder: Path, env: Mapping[str, str], writable: Sequence[str]) -> dict[str, str]:
    """Variables that lead to caches in `folder`. The user's own hold code that runs outside."""
    user, variables = user_folder(env), {}
    for name, usual in _CACHES.items():
        if not any(map(Path(env.get(name) or user / usual).is_relative_to, writable)):
            variables[name] = str(folder / name.lower())
    folder.mkdir(exist_ok=True)
    if cargo := variables.get("CARGO_HOME"):
        # Cargo keeps its settings with its cache. Above the cache, it would not find them.
        settings = Path(env.get("CARGO_HOME") or user / ".cargo", "config.toml")
        if settings.exists() and not os.path.islink(cargo):
            with suppress(FileExistsError):
                Path(cargo).mkdir(exist_ok=True)
                Path(cargo, settings.name).symlink_to(settings)
    return variables
