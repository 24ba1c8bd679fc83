"""The fields that the pack keeps from Forge's responses.

The rest is dropped, since a site's response includes an address that deploys it.
"""

from dataclasses import dataclass
from hashlib import sha256
from typing import Any, Self


def _line(value: object) -> str:
    return " ".join(str(value or "").split())[:200]


@dataclass(frozen=True, kw_only=True)
class ForgeServer:
    """A server on Forge."""

    id: int
    name: str
    ip_address: str
    provider: str
    php_version: str
    is_ready: bool

    @classmethod
    def read(cls, row: dict[str, Any]) -> Self:
        """Build a server from a row of the API's response."""
        given = row["attributes"]
        texts = ("name", "ip_address", "provider", "php_version")
        facts = {name: _line(given.get(name)) for name in texts}
        return cls(id=int(row["id"]), is_ready=bool(given.get("is_ready")), **facts)

    @property
    def path(self) -> str:
        return f"servers/{self.id}"


@dataclass(frozen=True, kw_only=True)
class Site:
    """A website on one of Forge's servers."""

    id: int
    name: str
    status: str
    repository: str
    branch: str
    server: int
    script_hash: str  # of its deploy script, which may hold secrets

    @classmethod
    def read(cls, row: dict[str, Any], server: ForgeServer) -> Self:
        """Build a site from a row of the API's response."""
        given = row["attributes"]
        source, script = given.get("repository") or {}, given.get("deployment_script") or ""
        return cls(
            id=int(row["id"]),
            name=_line(given.get("name")),
            status=_line(given.get("status")),
            repository=_line(source.get("url")),
            branch=_line(source.get("branch")),
            server=server.id,
            script_hash=sha256(script.encode(errors="replace")).hexdigest()[:12],
        )

    @property
    def path(self) -> str:
        return f"servers/{self.server}/sites/{self.id}"


@dataclass(frozen=True, kw_only=True)
class Deployment:
    """One deployment of a site."""

    id: int
    status: str
    created_at: str
    commit: str
    message: str

    @classmethod
    def read(cls, row: dict[str, Any]) -> Self:
        """Build a deployment from a row of the API's response."""
        given = row["attributes"]
        commit = given.get("commit") or {}
        return cls(
            id=int(row["id"]),
            status=_line(given.get("status")),
            created_at=_line(given.get("created_at")),
            commit=_line(commit.get("hash"))[:12],
            message=_line(commit.get("message")),
        )

    @property
    def is_under_way(self) -> bool:
        return self.status in ("pending", "queued", "deploying")
