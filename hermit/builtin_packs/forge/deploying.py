"""A deploy: the plan that is approved, starting it, and following it."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from hashlib import sha256

from hermit.pack_api import Declined, Refusal

from .api import Api
from .estate import Estate
from .records import Deployment, Server, Site

_EVERY = 5.0
_LONGEST = 240.0  # a worker's call is ended after five minutes


@dataclass(frozen=True, kw_only=True)
class Plan:
    organization: str
    server: Server
    site: Site
    last: Deployment | None

    @property
    def text(self) -> str:
        """It names the last deployment, so it is out of date as soon as it has been carried out."""
        server, site, last = self.server, self.site, self.last
        before = f"{last.id}, {last.status}, of commit {last.commit or '?'}" if last else "none"
        lines = [
            f"Deploy {site.name} ({site.id}) on {server.name} ({server.id}).",
            f"Organization: {self.organization}",
            f"Source: the newest commit of {site.branch or '?'} in {site.repository or '?'}",
            f"Deploy script: the one whose hash is {site.script_hash}",
            f"Last deployment: {before}",
        ]
        return "\n".join(lines)

    @property
    def digest(self) -> str:
        return sha256(self.text.encode(errors="replace")).hexdigest()[:16]


def plan_for(estate: Estate, typed_server: str, typed_site: str) -> Plan:
    server = estate.server(typed_server)
    site = estate.site(server, typed_site)
    last = next(iter(estate.deployments(site)), None)
    if last and last.is_under_way:
        raise Refusal(f"deployment {last.id} of {site.name} is {last.status}; wait for it to end")
    return Plan(organization=estate.api.organization, server=server, site=site, last=last)


def start(api: Api, site: Site) -> Deployment:
    try:
        return Deployment.read(api.post(f"{site.path}/deployments"))
    except Declined:
        raise
    except Refusal as refusal:
        cause = str(refusal).partition("; ")[0]
        raise Refusal(f"{cause}, and the deploy may have started; {_look(site)}") from None


def follow(
    api: Api,
    site: Site,
    deployment: Deployment,
    patience: float,
    sleep: Callable[[float], None] = time.sleep,
) -> Deployment:
    """Until it has finished. Any other end is refused, so that it is not taken for success."""
    deadline = time.monotonic() + min(patience, _LONGEST)
    name, trouble, pause = f"deployment {deployment.id} of {site.name}", "", 0.0
    while deployment.is_under_way:
        if time.monotonic() > deadline:
            raise Refusal(f"{name} was last seen {deployment.status}{trouble}; {_look(site)}")
        sleep(pause)
        try:
            deployment = Deployment.read(api.get(f"{site.path}/deployments/{deployment.id}"))
            trouble = ""
        except Refusal as refusal:
            trouble = f", and then {str(refusal).partition('; ')[0]}"
        pause = _EVERY
    if deployment.status != "finished":
        log = f"hermit forge.log {site.server} --site {site.id} --deployment {deployment.id}"
        raise Refusal(f"{name} ended as {deployment.status}; see `{log}`")
    return deployment


def _look(site: Site) -> str:
    return f"see `hermit forge.deployments {site.server} {site.id}` before you deploy again"
