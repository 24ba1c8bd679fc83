"""The commands `hermit forge.*`."""

import re
from collections.abc import Sequence
from dataclasses import asdict

from hermit.pack_api import Pack, Refusal, print_json, print_lines, task

from .api import TOKEN, Api
from .deploying import DeployPlan, follow, plan_for, start
from .inventory import Organization
from .records import Deployment, ForgeServer, Site
from .settings import Settings

_SERVER, _SITE = "The server's name or id.", "The site's name or id."
_LONGEST_LOG = 40_000


@task(for_workers=True)
def servers(pack: Pack, json: bool = False) -> None:
    """List the organization's servers."""
    _list(pack, _estate(pack).servers(), json)


@task(for_workers=True, server=_SERVER)
def sites(pack: Pack, server: str, json: bool = False) -> None:
    """List a server's sites."""
    estate = _estate(pack)
    _list(pack, estate.sites(estate.server(server)), json)


@task(for_workers=True, server=_SERVER, site=_SITE)
def deployments(pack: Pack, server: str, site: str, json: bool = False) -> None:
    """List a site's latest deployments, newest first."""
    estate = _estate(pack)
    _list(pack, estate.deployments(estate.site(estate.server(server), site)), json)


@task(
    for_workers=True,
    server=_SERVER,
    site="The site's name or id. Without it, a log of the server.",
    kind="A site's application (default), nginx-access, nginx-error or deployment; a server's key.",
    deployment="The deployment whose output to show. Default: the latest.",
    lines="How many lines, from the end.",
)
def log(
    pack: Pack,
    server: str,
    site: str = "",
    kind: str = "",
    deployment: str = "",
    lines: str = "100",
    json: bool = False,
) -> None:
    """Show the end of a log of a site, a deployment or a server."""
    if not re.fullmatch(r"[1-9][0-9]{0,5}", lines):
        raise Refusal(f"--lines must be a whole number, not {lines[:40]!r}")
    if not site and (deployment or kind in ("", "deployment")):
        raise Refusal("give --site, or for a log of the server a --kind such as nginx-error")
    estate = _estate(pack)
    host = estate.server(server)
    if not site:
        whole = estate.server_log(host, kind)
    elif deployment or kind == "deployment":
        whole = estate.deployment_log(estate.site(host, site), deployment)
    else:
        whole = estate.site_log(estate.site(host, site), kind or "application")
    # Cleaned before it is cut, since half of a secret would not be found.
    cleaned = pack.clean(whole).rstrip()
    end = "\n".join(cleaned.split("\n")[-int(lines) :])[-_LONGEST_LOG:]
    text, is_cut = pack.as_data(end) if end else "", end != cleaned
    if json:
        print_json({"log": text, "is_cut": is_cut})
    else:
        print_lines(["The end of the log:"] * is_cut + [text or "The log is empty."])


@task(
    for_workers=True,
    server=_SERVER,
    site=_SITE,
    shown="The hash that was printed with the plan. Without it, nothing is deployed.",
)
def deploy(pack: Pack, server: str, site: str, shown: str = "", json: bool = False) -> None:
    """Show what a deploy would do, or carry out what was shown."""
    estate = _estate(pack)
    with pack.alone():
        plan = plan_for(estate, server, site)
        if not shown:
            _show(pack, plan, json)
            return
        if shown != plan.digest:
            cause = f"{plan.site.name} has changed or been deployed since that plan was shown"
            raise Refusal(f"{cause}; run this without --shown")
        title = f"Deploy {plan.site.name} on {plan.server.name}"
        if not pack.is_approved(title, plan.text, json=json):
            return
        started = start(estate.api, plan.site)
    ended = follow(estate.api, plan.site, started, pack.settings(Settings).follow)
    if json:
        print_json(_row(pack, ended))
    else:
        print_lines([pack.clean(f"Deployment {ended.id} of {plan.site.name} has finished.")])


@task()
def check(pack: Pack) -> None:
    """Check that the token can see the organization's servers."""
    estate = _estate(pack)
    print(f"servers in {estate.api.organization}: {len(estate.servers())}")


def _estate(pack: Pack) -> Organization:
    return Organization(Api(pack.settings(Settings), pack.secret(TOKEN)))


def _row(pack: Pack, record: ForgeServer | Site | Deployment) -> dict[str, object]:
    row = {k: pack.clean(v) if isinstance(v, str) else v for k, v in asdict(record).items()}
    if row.get("message"):  # whoever can commit writes it
        row["message"] = pack.as_data(row["message"])
    return row


def _list(pack: Pack, records: Sequence[ForgeServer | Site | Deployment], json: bool) -> None:
    rows = [_row(pack, each) for each in records]
    if json:
        print_json(rows)
    elif not rows:
        print_lines(["There are none."])
    else:
        names = [name for name in rows[0] if name not in ("server", "script_hash")]
        table = [[name.upper() for name in names], *([str(row[n]) for n in names] for row in rows)]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        print_lines("  ".join(map(str.ljust, cells, widths)).rstrip() for cells in table)


def _show(pack: Pack, plan: DeployPlan, json: bool) -> None:
    command = f"hermit forge.deploy {plan.server.id} {plan.site.id} --shown {plan.digest}"
    text = pack.clean(plan.text)
    if json:
        print_json({"text": text, "shown": plan.digest, "command": command})
    else:
        print_lines([text, "", f"Nothing is deployed yet. To go on: {command}"])
