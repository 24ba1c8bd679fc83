"""Reads an organization's servers, sites, deployments and logs from Forge."""

from collections.abc import Sequence
from typing import TypeVar

from hermit.pack_api import Refusal

from .api import Api, segment
from .records import Deployment, ForgeServer, Site

Named = TypeVar("Named", ForgeServer, Site)

_SITE_LOGS = ("application", "nginx-access", "nginx-error")


class Organization:
    """The servers and sites of one organization on Forge."""

    def __init__(self, api: Api) -> None:
        self.api = api

    def servers(self) -> list[ForgeServer]:
        """Return all the organization's servers."""
        return [ForgeServer.read(row) for row in self.api.every("servers")]

    def server(self, typed: str) -> ForgeServer:
        """Return the server with this name or id."""
        return _only(typed, self.servers(), "server", "forge.servers")

    def sites(self, server: ForgeServer) -> list[Site]:
        """Return all of a server's sites."""
        return [Site.read(row, server) for row in self.api.every(f"{server.path}/sites")]

    def site(self, server: ForgeServer, typed: str) -> Site:
        """Return the server's site with this name or id."""
        return _only(typed, self.sites(server), "site", f"forge.sites {server.id}")

    def deployments(self, site: Site) -> list[Deployment]:
        """Return the first page of a site's deployments, newest first."""
        rows = self.api.get(f"{site.path}/deployments", {"sort": "-created_at"})
        return [Deployment.read(row) for row in rows]

    def server_log(self, server: ForgeServer, kind: str) -> str:
        """Return the text of one of a server's logs."""
        return self._text(f"{server.path}/logs/{segment(kind, 'a kind of log')}", "content")

    def site_log(self, site: Site, kind: str) -> str:
        """Return the text of a site's application or nginx log."""
        if kind not in _SITE_LOGS:
            raise Refusal(f"a site's --kind is one of {', '.join(_SITE_LOGS)}, deployment")
        return self._text(f"{site.path}/logs/{kind}", "content")

    def deployment_log(self, site: Site, id: str) -> str:
        """Return the output of a deployment, or of the latest one if `id` is empty."""
        id = id or next((str(each.id) for each in self.deployments(site)), "")
        if not id:
            raise Refusal(f"{site.name} has never been deployed, so it has no such log")
        if not (id.isascii() and id.isdecimal()):
            raise Refusal(f"--deployment must be a deployment's number, not {id[:40]!r}")
        return self._text(f"{site.path}/deployments/{id}/log", "output")

    def _text(self, path: str, name: str) -> str:
        return str(self.api.get(path)["attributes"][name] or "")


def _only(typed: str, known: Sequence[Named], noun: str, listing: str) -> Named:
    """Return the one server or site with exactly this name or id, or raise `Refusal`.

    A part of a name is not enough: `shop` must not find `shop-production`.
    """
    found = [each for each in known if typed.lower() in (str(each.id), each.name.lower())]
    if len(found) != 1:
        cause = f"{len(found)} {noun}s are" if found else f"no {noun} is"
        raise Refusal(f"{cause} called {typed[:80]!r}; give an id from `hermit {listing}`")
    return found[0]
