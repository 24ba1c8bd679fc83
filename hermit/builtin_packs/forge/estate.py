"""Reading an organization's servers, sites, deployments and logs."""

from collections.abc import Sequence
from typing import TypeVar

from hermit.pack_api import Refusal

from .api import Api, segment
from .records import Deployment, Server, Site

Named = TypeVar("Named", Server, Site)

_SITE_LOGS = ("application", "nginx-access", "nginx-error")


class Estate:
    def __init__(self, api: Api) -> None:
        self.api = api

    def servers(self) -> list[Server]:
        return [Server.read(row) for row in self.api.every("servers")]

    def server(self, typed: str) -> Server:
        return _only(typed, self.servers(), "server", "forge.servers")

    def sites(self, server: Server) -> list[Site]:
        return [Site.read(row, server) for row in self.api.every(f"{server.path}/sites")]

    def site(self, server: Server, typed: str) -> Site:
        return _only(typed, self.sites(server), "site", f"forge.sites {server.id}")

    def deployments(self, site: Site) -> list[Deployment]:
        """The latest page, newest first."""
        rows = self.api.get(f"{site.path}/deployments", {"sort": "-created_at"})
        return [Deployment.read(row) for row in rows]

    def server_log(self, server: Server, kind: str) -> str:
        return self._text(f"{server.path}/logs/{segment(kind, 'a kind of log')}", "content")

    def site_log(self, site: Site, kind: str) -> str:
        if kind not in _SITE_LOGS:
            raise Refusal(f"a site's --kind is one of {', '.join(_SITE_LOGS)}, deployment")
        return self._text(f"{site.path}/logs/{kind}", "content")

    def deployment_log(self, site: Site, id: str) -> str:
        """With no id, the latest one's."""
        id = id or next((str(each.id) for each in self.deployments(site)), "")
        if not id:
            raise Refusal(f"{site.name} has never been deployed, so it has no such log")
        if not (id.isascii() and id.isdecimal()):
            raise Refusal(f"--deployment must be a deployment's number, not {id[:40]!r}")
        return self._text(f"{site.path}/deployments/{id}/log", "output")

    def _text(self, path: str, name: str) -> str:
        return str(self.api.get(path)["attributes"][name] or "")


def _only(typed: str, known: Sequence[Named], noun: str, listing: str) -> Named:
    """Never by a part of a name: `shop` must not find `shop-production`."""
    found = [each for each in known if typed.lower() in (str(each.id), each.name.lower())]
    if len(found) != 1:
        cause = f"{len(found)} {noun}s are" if found else f"no {noun} is"
        raise Refusal(f"{cause} called {typed[:80]!r}; give an id from `hermit {listing}`")
    return found[0]
