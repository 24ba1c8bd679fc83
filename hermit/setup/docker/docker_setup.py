"""Writes a home's Docker files, without losing the user's edits to them."""

import json
import re
from collections.abc import Sequence
from hashlib import sha256
from itertools import count
from pathlib import Path

from hermit.actions.commands import require_operator
from hermit.agents.base import adapter_for
from hermit.model.errors import Refusal
from hermit.model.fields.records import record
from hermit.model.settings.agents import DEFAULT_AGENT, KNOWN_AGENTS
from hermit.projects.git.repo import Repo
from hermit.setup.docker import texts
from hermit.setup.docker.channel_hosts import channel_hosts
from hermit.setup.docker.own_wheel import own_wheel
from hermit.setup.docker.texts import DOMAINS, DOMAINS_HEADING, Container
from hermit.setup.hatch.machine_facts import machine_zone
from hermit.store.scan.home_state import HomeState
from hermit.system.atomic_writes import replace_synced
from hermit.workers.environment import read_secrets

_WRITTEN = ".written.json"  # the hash of each file as Hermit last wrote it
_ADDED_HOSTS = ".added-hosts.txt"  # those that Hermit has put on the list of allowed domains
_DOMAIN = re.compile(r"\.?([a-z\d]([a-z\d-]{0,61}[a-z\d])?\.)+[a-z][a-z\d-]{1,62}")
_NON_ROOT_ID = 1000


@record
class DockerFiles:
    """The result of `hermit docker.setup`: which files it wrote, kept and backed up."""

    container: Container
    changed: list[str]
    kept: list[str]  # left alone, because the user has edited them
    backups: list[str]
    unlisted: list[str]  # the settings of channels whose host Hermit could not put on the list


def set_up(
    state: HomeState, folder: Path, *, secure: bool | None, allow: Sequence[str], force: bool
) -> DockerFiles:
    """Write or update the Docker files in a folder.

    If a file that the user edited needs an update, refuse unless `force` is set, which backs the
    file up. `secure=None` keeps the previous choice, so that an upgrade cannot turn it off by
    oversight.
    """
    require_operator()
    before = _last_written(folder)
    secure = "squid.conf" in before if secure is None else secure
    if allow and not secure:
        raise Refusal("only a secure container has an allow-list; add --secure")
    wheel, wheel_data = own_wheel()
    container = _container(state, folder, wheel, secure)
    files = {name: text.encode() for name, text in texts.texts(container).items()}
    files[wheel] = wheel_data
    hashes = {name: _hash(data) for name, data in files.items()}
    found = {name: _hash_of(folder / name) for name in {*files, *before}}
    edited = [name for name in files if found[name] not in (None, before.get(name), hashes[name])]
    clashing = [name for name in edited if before.get(name) != hashes[name]]
    if clashing and not force:
        fix = "add --force to replace that and keep a copy, or write elsewhere with --path"
        raise Refusal(f"you have edited {' and '.join(clashing)} in {folder}; {fix}")
    kept = [] if force else edited
    due = {name: files[name] for name in files if name not in kept and found[name] != hashes[name]}
    channels = channel_hosts(state.board.config, read_secrets(state.home)[0])
    if secure:
        due |= _allow_list_files(container, channels.hosts, allow)

    folder.mkdir(parents=True, exist_ok=True)
    backups = [_back_up(folder / name) for name in edited if force]
    if not before:
        replace_synced(folder / _WRITTEN, b"{}")  # so that a run that is killed can be repeated
    for name, data in due.items():
        replace_synced(folder / name, data)
        (folder / name).chmod(0o644)  # the proxy's user reads some of them
    for name in before.keys() - files.keys():
        if found[name] == before[name]:
            (folder / name).unlink()
    replace_synced(folder / _WRITTEN, json.dumps(hashes).encode())
    return DockerFiles(
        container=container,
        changed=sorted(due.keys() - {_ADDED_HOSTS}),
        kept=kept,
        backups=backups,
        unlisted=channels.unknown if secure else [],
    )


def _last_written(folder: Path) -> dict[str, str]:
    """Return the hash of each file as Hermit last wrote it. Refuse a folder of other files."""
    if not (folder / _WRITTEN).exists():
        if folder.exists() and any(folder.iterdir()):
            raise Refusal(f"{folder} holds files of your own; name another folder with --path")
        return {}
    try:
        hashes = dict(json.loads((folder / _WRITTEN).read_bytes()))
    except (ValueError, TypeError):
        return {}  # every file that differs then counts as edited
    return {name: digest for name, digest in hashes.items() if "/" not in str(name)}


def _hash(data: bytes) -> str:
    return sha256(data).hexdigest()


def _hash_of(file: Path) -> str | None:
    return _hash(file.read_bytes()) if file.exists() else None


def _back_up(file: Path) -> str:
    names = (file.with_name(f"{file.name}.{number}.bak") for number in count(1))
    return file.rename(next(each for each in names if not each.exists())).name


def _container(state: HomeState, folder: Path, wheel: str, secure: bool) -> Container:
    home, board = state.home, state.board
    if folder.is_relative_to(home.root / "board") or folder.is_relative_to(home.root / "state"):
        raise Refusal(f"{folder} is among the home's records; name another folder with --path")
    used = {profile.agent_name for profile in board.profiles.values()}
    owner = home.root.stat()
    return Container(
        name=f"hermit-{home.clone_id}",
        root=home.root,
        folder=folder,
        mounts=_mounts(state),
        uid=owner.st_uid or _NON_ROOT_ID,
        gid=owner.st_gid or _NON_ROOT_ID,
        zone=board.config.timezone or machine_zone() or "UTC",
        agents=tuple(each for each in KNOWN_AGENTS if each in used) or (DEFAULT_AGENT,),
        wheel=wheel,
        extras=("all", "ray")
        if any(each.cluster for each in board.profiles.values())
        else ("all",),
        secure=secure,
    )


def _mounts(state: HomeState) -> tuple[Path, ...]:
    """Return the folders to mount in the container: the repositories of the home and projects.

    A hard link cannot cross mounts, so a work tree and its `.git` share one mount.
    """
    home = state.home
    if not home.git.directory.is_relative_to(home.git.top):
        fix = "use a home with its own .git folder"
        raise Refusal(
            f"this home's git data is outside {home.git.top}, so no mount has both; {fix}"
        )
    mounts = {home.git.top}
    for project in state.board.projects.values():
        folder = Path(project.path).resolve()
        if not folder.is_dir():
            raise Refusal(f"the project {folder} does not exist; correct `project` in the config")
        repo = Repo(folder)
        top = Path(repo.answer("rev-parse", "--show-toplevel") or folder)
        data = repo.answer("rev-parse", "--path-format=absolute", "--git-common-dir")
        mounts |= {top, Path(data)} if data and not Path(data).is_relative_to(top) else {top}
    for mount in mounts:
        if Path.home().resolve().is_relative_to(mount):
            fix = "keep the home and the project in folders of their own"
            raise Refusal(f"mounting {mount} would give the container all your files; {fix}")
    return tuple(sorted(mounts))


def _allow_list_files(
    container: Container, of_channels: Sequence[str], allow: Sequence[str]
) -> dict[str, bytes]:
    """Return the list of allowed domains and Hermit's record of it, if they need a change.

    The list belongs to the user. Hermit adds each host of an agent or a channel only once, so a
    host that the user has taken out stays out.
    """
    file, record = container.folder / DOMAINS, container.folder / _ADDED_HOSTS
    of_agents = [name for each in container.agents for name in adapter_for(each).api_hosts]
    data, added = DOMAINS_HEADING.encode(), []
    if file.exists():
        data = file.read_bytes()
        added = record.read_text(errors="replace").split() if record.exists() else of_agents
    listed = [line.strip() for line in data.decode(errors="replace").lower().splitlines()]
    typed = [_read_domain(name) for each in allow for name in each.split(",")]
    new = [name for name in dict.fromkeys((*of_agents, *of_channels)) if name not in added]
    wanted = [name for name in new if not any(_overlap(name, x) for x in (*listed, *typed))]
    lines = [f"{name}\n" for name in dict.fromkeys((*wanted, *typed)) if name not in listed]
    gap = b"\n" if data and not data.endswith(b"\n") else b""
    files = {DOMAINS: data + gap + "".join(lines).encode()} if lines else {}
    return files | ({_ADDED_HOSTS: "\n".join([*added, *new, ""]).encode()} if new else {})


def _overlap(one: str, other: str) -> bool:
    """Return whether one entry of the list takes in the other, which Squid can refuse to load."""
    pairs = ((one, other), (other, one))
    return any(wide.startswith(".") and f".{narrow}".endswith(wide) for wide, narrow in pairs)


def _read_domain(typed: str) -> str:
    name = typed.strip().lower().removeprefix("https://").removesuffix("/")
    name = name[1:] if name.startswith("*.") else name
    if len(name) > 253 or not _DOMAIN.fullmatch(name):
        raise Refusal(f"{typed[:60]!r} is not a domain; give one like pypi.org, or .github.com")
    return name
