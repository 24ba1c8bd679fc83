"""Doctor's check of the Ray clusters that profiles name."""

import os
import subprocess
from collections.abc import Callable, Iterator, Mapping

from hermit.model.settings.cluster import RayCluster
from hermit.views.findings import Finding, fault, ok
from hermit.views.overview import Overview
from hermit.workers.environment import ray_variables, read_secrets

_USUAL_FIX = "start the cluster or a node, or correct the profile's `launcher`"


def clusters(overview: Overview, progress: Callable[[str], None] | None) -> Iterator[Finding]:
    """Yield a finding for each profile that runs on a cluster.

    The cluster is contacted only if `progress` is given, since that takes seconds and the network.
    """
    for name, profile in sorted(overview.board.profiles.items()):
        if (cluster := profile.cluster) is None:
            continue
        from hermit.cluster.ray_relay import missing_extra

        about = f"profile {name} runs on the Ray cluster at {cluster.address}"
        if lack := missing_extra(cluster):
            cause, _, fix = lack.partition("; ")
            yield fault("cluster", f"{about}, but {cause}", fix)
        elif progress is None:
            yield ok("cluster", f"{about}, which was not asked")
        else:
            progress(f"asking the Ray cluster at {cluster.address}")
            if trouble := _trouble(cluster, ray_variables(read_secrets(overview.state.home)[0])):
                cause, _, fix = trouble.partition("; ")
                yield fault("cluster", f"profile {name}: {cause}", fix or _USUAL_FIX)
            else:
                yield ok("cluster", f"{about}, where a node has {cluster.demand_text}")


def _trouble(cluster: RayCluster, settings: Mapping[str, str]) -> str | None:
    """Contact a cluster, and return why it cannot run a worker, or None if it can."""
    from hermit.cluster.link import relay_command
    from hermit.cluster.ray_relay import PROBE_FLAG
    from hermit.cluster.wire import read_message

    with subprocess.Popen(
        relay_command(cluster, PROBE_FLAG),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env={**os.environ, **settings},
    ) as relay:
        assert relay.stdout
        while (message := read_message(relay.stdout)).kind == "awaits":
            pass
    if message.kind == "found":
        return None
    return str(message.fields.get("cause", f"Ray ended while it asked {cluster.address}"))
