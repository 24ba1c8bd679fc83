"""Generates the text of the Dockerfile, the compose file and the proxy's rules."""

import os
from pathlib import Path

from hermit.agents.base import adapter_for
from hermit.model.errors import Refusal
from hermit.model.fields.records import record
from hermit.model.settings.agents import AgentName
from hermit.store.yaml.rendering import as_json

COMPOSE = "compose.yaml"
DOMAINS = "allowed-domains.txt"

DOMAINS_HEADING = """\
# The only hosts that the container can reach, by HTTPS. This file is yours.
# One a line; a leading dot takes in the subdomains. Then: docker compose restart proxy
"""
_DOCKERFILE = """\
FROM node:22-bookworm-slim

# Add what your project's `setup` and `verify` need to this list.
RUN apt-get update \\
    && apt-get install -y --no-install-recommends \\
        ca-certificates curl git netcat-openbsd procps python3 python3-venv ripgrep tzdata \\
    && rm -rf /var/lib/apt/lists/*
RUN npm install --global {packages} && npm cache clean --force

# The Hermit that wrote this file. `hermit docker.setup` writes the wheel anew.
COPY {wheel} /opt/
RUN python3 -m venv /opt/hermit \\
    && /opt/hermit/bin/pip install --no-cache-dir "/opt/{wheel}[{extras}]" \\
    && ln -s /opt/hermit/bin/hermit /usr/local/bin/hermit

# The ids of the home's owner, so that its files stay theirs.
RUN userdel --remove node \\
    && groupadd --non-unique --gid {gid} hermit \\
    && useradd --non-unique --no-log-init --uid {uid} --gid {gid} --create-home hermit
USER {uid}:{gid}
ENV HOME=/home/hermit LANG=C.UTF-8
CMD ["hermit", "watcher.run"]
"""
_DOCKERIGNORE = """\
# Nothing else can get into an image.
*
!*.whl
"""
_PROXY_DOCKERFILE = """\
FROM debian:bookworm-slim
RUN apt-get update \\
    && apt-get install -y --no-install-recommends squid \\
    && rm -rf /var/lib/apt/lists/*
USER proxy
CMD ["squid", "-N", "-f", "/etc/squid/squid.conf"]
"""
_SQUID = f"""\
# HTTPS to the listed hosts, and nothing else.
http_port 3128
acl tunnel method CONNECT
acl https port 443
# Without -n, an address would be let through by the name that its owner gives it.
acl listed dstdomain -n "/etc/squid/{DOMAINS}"
acl local dst 0.0.0.1-0.255.255.255 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16
acl local dst 172.16.0.0/12 192.168.0.0/16 224.0.0.0/3 ::1 fc00::/7 fe80::/10

http_access deny !tunnel
http_access deny !https
# This comes before any look-up, so no data leaves in a name that is not listed.
http_access deny !listed
http_access deny local
http_access deny to_localhost
http_access allow all

cache deny all
cache_mem 0
pid_filename none
pinger_enable off
max_filedescriptors 4096
shutdown_lifetime 1 second
visible_hostname proxy
logfile_rotate 0
cache_log /dev/null
access_log stdio:/dev/stdout
"""
_HEALTH = (
    'hermit watcher.status --json | python3 -c "import json, sys; s = json.load(sys.stdin); '
    "sys.exit(not s['running'] or s['silent'] or bool(s['trouble']))\""
)
_HARDENING = """\
x-hardened: &hardened
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  read_only: true
  init: true
  restart: unless-stopped
  logging: {driver: local}
"""
_BEHIND_THE_PROXY = f"""\
    mem_limit: 4g
    memswap_limit: 4g
    networks: [inside]
    depends_on: [proxy]

  proxy:
    <<: *hardened
    build: {{context: ., dockerfile: proxy.Dockerfile}}
    user: proxy
    pids_limit: 64
    cpus: 0.5
    mem_limit: 256m
    volumes:
      - ./squid.conf:/etc/squid/squid.conf:ro
      - ./{DOMAINS}:/etc/squid/{DOMAINS}:ro
    networks: [inside, outside]

networks:
  # It has no route out, so the proxy is the only way, whatever a program's settings say.
  inside:
    internal: true
    enable_ipv6: false
    driver_opts:
      # Without this the host has an address here, and its services can be reached. Engine 28+.
      com.docker.network.bridge.gateway_mode_ipv4: isolated
  outside: {{}}
"""


@record
class Container:
    """The values that a home's Docker files are generated from."""

    name: str
    root: Path
    folder: Path  # where the Docker files are written
    mounts: tuple[Path, ...]
    uid: int
    gid: int
    zone: str
    agents: tuple[AgentName, ...]
    wheel: str  # the file name of Hermit's wheel
    extras: tuple[str, ...]  # of Hermit's, to install with it
    secure: bool  # the network is reached only through a proxy with an allow-list


def texts(container: Container) -> dict[str, str]:
    """Return the text of each Docker file, by file name."""
    dockerfile = _DOCKERFILE.format(
        packages=" ".join(adapter_for(each).npm_package for each in container.agents),
        wheel=container.wheel,
        extras=",".join(container.extras),
        uid=container.uid,
        gid=container.gid,
    )
    files = {
        "Dockerfile": dockerfile,
        COMPOSE: _compose(container),
        ".dockerignore": _DOCKERIGNORE,
        ".gitignore": "# These files hold this machine's paths.\n*\n",
    }
    proxy = {"proxy.Dockerfile": _PROXY_DOCKERFILE, "squid.conf": _SQUID}
    return files | proxy if container.secure else files


def _quoted(value: object) -> str:
    """Quote a value for the compose file, doubling `$`, which Compose expands even in quotes."""
    if not str(value).isprintable():
        raise Refusal(f"Docker cannot be given the path {str(value)!a}; rename the folder")
    return as_json(str(value).replace("$", "$$"))


def _bind(path: Path, *, read_only: bool = False) -> list[str]:
    lines = ["- type: bind", f"  source: {_quoted(path)}", f"  target: {_quoted(path)}"]
    return lines + ["  read_only: true"] * read_only


def _compose(container: Container) -> str:
    variables = {"HERMIT_HOME": str(container.root), "TZ": container.zone}
    if container.secure:
        proxy, direct = "http://proxy:3128", "localhost,127.0.0.1"
        through = {"HTTPS_PROXY": proxy, "HTTP_PROXY": proxy, "NO_PROXY": direct}
        variables |= through | {name.lower(): value for name, value in through.items()}
        variables["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"] = "1"
    volumes = [
        "# Workspaces, logs, and the CLIs' logins and conversations.",
        "- user:/home/hermit",
        "# At the same paths as outside, which git's worktrees and your settings hold.",
        *(line for path in container.mounts for line in _bind(path)),
        "# So that a worker cannot loosen its own container.",
        *_bind(container.folder, read_only=True),
    ]
    service = [
        "<<: *hardened",
        "build: .",
        f"hostname: {container.name}",
        f'user: "{container.uid}:{container.gid}"',
        f"working_dir: {_quoted(container.root)}",
        "pids_limit: 2048",
        "stop_grace_period: 30s",
        'tmpfs: ["/tmp:exec,mode=1777"]',
        "# No secret goes here. They are in state/secrets.env.",
        "environment:",
        *(f"  {name}: {_quoted(value)}" for name, value in variables.items()),
        "volumes:",
        *(f"  {line}" for line in volumes),
        "healthcheck:",
        f"  test: [CMD-SHELL, {as_json(_HEALTH)}]",
        "  interval: 2m",
        "  timeout: 30s",
        "  start_period: 1m",
    ]
    if container.secure:
        service.append(f"cpus: {min(2, os.cpu_count() or 1)}")  # Docker refuses more than there are
    parts = [
        "# Written by `hermit docker.setup`. Your own changes can go in compose.override.yaml.\n",
        f"name: {container.name}\n\n{_HARDENING}\nservices:\n  hermit:\n",
        *(f"    {line}\n" for line in service),
        _BEHIND_THE_PROXY if container.secure else "",
        "\nvolumes:\n  user: {}\n",
    ]
    return "".join(parts)
