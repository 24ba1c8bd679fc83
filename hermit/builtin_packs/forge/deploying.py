"""Plans a deploy for approval, starts it, and follows it to its end."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from hashlib import sha256

from hermit.pack_api import Declined, Refusal

from .api import Api
from .inventory import Organization
from .records import Deployment, ForgeServer, Site

_POLL_EVERY = 5.0
_LONGEST = 240.0  # a worker's call is ended after five minutes


@dataclass(frozen=True, kw_only=True)
class DeployPlan:
    """What a deploy would do, as it is shown for approval."""

    organization: str
    server: ForgeServer
    site: Site
    last: Deployment | None

    @property
    def text(self) -> str:
        """Return the plan as text.

        It names the last deployment, so that an approved plan is out of date once it has been
        carried out.
        """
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
        """Return the hash of the text, which `--shown` must match."""
        return sha256(self.text.encode(errors="replace")).hexdigest()[:16]


def plan_for(estate: Organization, typed_server: str, typed_site: str) -> DeployPlan:
    """Return the plan for deploying a site, or raise `Refusal` if a deployment is under way."""
    server = estate.server(typed_server)
    site = estate.site(server, typed_site)
    last = next(iter(estate.deployments(site)), None)
    if last and last.is_under_way:
        raise Refusal(f"deployment {last.id} of {site.name} is {last.status}; wait for it to end")
    return DeployPlan(organization=estate.api.organization, server=server, site=site, last=last)


def start(api: Api, site: Site) -> Deployment:
    """Start a deployment. If the outcome is unknown, the refusal says that it may have started."""
    try:
        return Deployment.read(api.post(f"{site.path}/deployments"))
    except Declined:
        raise
    except Refusal as refusal:
        cause = str(refusal).partition("; ")[0]
        raise Refusal(
            f"{cause}, and the deploy may have started; {_check_first_hint(site)}"
        ) from None


def follow(
    api: Api,
    site: Site,
    deployment: Deployment,
    patience: float,
    sleep: Callable[[float], None] = time.sleep,
) -> Deployment:
    """Poll a deployment until it has finished, and return it.

    Raises `Refusal` if it fails or outlasts `patience` seconds, so that neither is taken for
    success.
    """
    deadline = time.monotonic() + min(patience, _LONGEST)
    name, last_error, pause = f"deployment {deployment.id} of {site.name}", "", 0.0
    while deployment.is_under_way:
        if time.monotonic() > deadline:
            raise Refusal(
                f"{name} was last seen {deployment.status}{last_error}; {_check_first_hint(site)}"
            )
        sleep(pause)
        try:
            deployment = Deployment.read(api.get(f"{site.path}/deployments/{deployment.id}"))
            last_error = ""
        except Refusal as refusal:
            last_error = f", and then {str(refusal).partition('; ')[0]}"
        pause = _POLL_EVERY
    if deployment.status != "finished":
        log = f"hermit forge.log {site.server} --site {site.id} --deployment {deployment.id}"
        raise Refusal(f"{name} ended as {deployment.status}; see `{log}`")
    return deployment


def _check_first_hint(site: Site) -> str:
    return f"see `hermit forge.deployments {site.server} {site.id}` before you deploy again"
