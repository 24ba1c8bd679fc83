"""The relay, which gets a node from Ray and then passes bytes between it and the supervisor.

It is the only process of a session that imports Ray. Secrets travel in those bytes alone: never in
an actor's arguments, options or runtime_env.
"""

import json
import os
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec
from queue import Queue
from typing import Any, NoReturn

from hermit.cluster import ray_actor
from hermit.cluster.wire import Message, encoded, message
from hermit.model.fields.field_types import from_json
from hermit.model.fields.time_format import rough_duration
from hermit.model.settings.cluster import RayCluster
from hermit.model.text import one_line

PROBE_FLAG = "--look"  # only say whether the cluster has a node that would do
CONNECT_TIMEOUT = 30.0
_EXIT_TIMEOUT = 5.0
_POLL = 1.0
_NOT_INSTALLED = "the extra `ray` is not installed; run `hermit extra.add ray`"
_NO_TOKEN = (
    "got a wrong token or none; in state/secrets.env, set RAY_AUTH_TOKEN to what "
    "`ray get-auth-token` prints on the head, or RAY_AUTH_MODE=disabled if it has no token"
)
_OPTIONS = {"CPU": "num_cpus", "GPU": "num_gpus", "memory": "memory"}


def missing_extra(cluster: RayCluster) -> str | None:
    """Return the message to show if Ray's libraries are not installed, or else None."""
    needed = ("ray", "grpc") if cluster.address.startswith("ray://") else ("ray",)
    return None if all(map(find_spec, needed)) else _NOT_INSTALLED


def main() -> None:
    relay = RayRelay(from_json(RayCluster, json.loads(sys.argv[1])))
    threading.Thread(target=relay.read_supervisor, daemon=True).start()
    relay.run_then_exit(relay.probe if PROBE_FLAG in sys.argv else relay.run)


def _gist(error: BaseException) -> str:
    return one_line(str(error), 300) or type(error).__name__


class RayRelay:
    """Connects standard input and output to a Ray actor on a suitable node."""

    def __init__(self, cluster: RayCluster) -> None:
        self._cluster, self._where = cluster, f"the Ray cluster at {cluster.address}"
        self._out = open(os.dup(1), "wb")  # noqa: SIM115
        os.dup2(2, 1)  # Ray prints to standard output, which must carry only messages
        self._outgoing: Queue[bytes] = Queue(4)
        self._ray: Any = None
        self._actor: Any = None
        self._shutdown_lock = threading.Lock()

    def read_supervisor(self) -> None:
        """Queue the supervisor's bytes for the node, and exit when its input ends."""
        while data := os.read(0, ray_actor.MOST_AT_ONCE):
            self._outgoing.put(data)
        self._shut_down()

    def run_then_exit(self, work: Callable[[], None]) -> NoReturn:
        """Call `work`, and then exit the process, printing any error that it raised."""
        try:
            work()
        except Exception as error:  # Ray's errors have no common base class
            self._shut_down(_gist(error))
        self._shut_down()

    def _shut_down(self, last_error: str = "") -> NoReturn:
        """Kill the actor and exit the process, within a few seconds even if Ray hangs."""
        self._shutdown_lock.acquire()  # any thread may be the first
        threading.Timer(_EXIT_TIMEOUT, self._exit, [last_error]).start()
        if self._actor is not None:
            with suppress(Exception):
                self._ray.kill(self._actor)
                self._ray.shutdown()
        self._exit(last_error)

    def _exit(self, last_error: str) -> NoReturn:
        with suppress(OSError):
            print(last_error, file=sys.stderr, flush=True)
        os._exit(0)

    def _write(self, data: bytes) -> None:
        self._out.write(data)
        self._out.flush()

    def _send(self, outgoing: Message) -> None:
        self._write(encoded(outgoing))

    def _refuse(self, cause: str, *, halts: bool = False) -> NoReturn:
        with suppress(OSError):
            self._send(message("refused", cause=cause, halts=halts))
        self._shut_down()

    def _connect(self) -> None:
        if lack := missing_extra(self._cluster):
            self._refuse(lack, halts=True)
        self._send(message("awaits", text=f"{self._where} to answer"))
        os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
        self._ray = import_module("ray")
        # Left to itself, Ray tries for many minutes.
        patience = min(self._cluster.wait, CONNECT_TIMEOUT)
        silence = f"{self._where} did not answer in {rough_duration(patience)}"
        watchdog = threading.Timer(patience, self._refuse, [silence])
        watchdog.start()
        try:
            self._ray.init(self._cluster.address, log_to_driver=False)
        except self._ray.exceptions.AuthenticationError:
            self._refuse(f"{self._where} {_NO_TOKEN}", halts=True)
        except Exception as error:
            self._refuse(f"{self._where} cannot be used: {_gist(error)}")
        watchdog.cancel()

    def _missing_resources(self) -> str | None:
        """Return a message if no live node has the resources that the profile needs, else None."""
        demand = self._cluster.demand.items()
        for node in self._ray.nodes():
            if node["Alive"] and all(node["Resources"].get(k, 0) >= n for k, n in demand):
                return None
        return f"no node of {self._where} has {self._cluster.demand_text}"

    def probe(self) -> None:
        """Report whether the cluster has a suitable node, without starting anything on it."""
        self._connect()
        if lack := self._missing_resources():
            self._refuse(lack)
        self._send(message("found"))

    def run(self) -> None:
        """Start the server on a node, and pass bytes both ways until either end closes."""
        self._connect()
        ray = self._ray
        try:
            data = self._start_actor()
        except Exception as error:
            self._refuse(f"{self._where} could not start a worker: {_gist(error)}")
        if not data:
            node, error_line = ray.get(self._actor.last_error.remote())
            fix = "install Hermit in the Python that runs Ray there"
            self._refuse(f"the node {node} cannot run Hermit ({error_line}); {fix}", halts=True)
        threading.Thread(
            target=self.run_then_exit, args=[self._forward_to_node], daemon=True
        ).start()
        while data:
            self._write(data)
            data = ray.get(self._actor.take.remote())
        self._shut_down(f"Hermit ended there: {ray.get(self._actor.last_error.remote())[1]}")

    def _start_actor(self) -> bytes:
        """Wait for a node to run the actor, and return the server's first bytes.

        The request stays open during the wait, so that an autoscaler sees it.
        """
        ray, cluster = self._ray, self._cluster
        ray.cloudpickle.register_pickle_by_value(ray_actor)
        options: dict[str, Any] = {"resources": {}}
        for name, amount in cluster.demand.items():
            if name in _OPTIONS:
                options[_OPTIONS[name]] = amount
            elif amount:
                options["resources"][name] = amount
        # Ray must not retry: Hermit does that, by the card's limits.
        kind = ray.remote(max_restarts=0, max_task_retries=0, max_concurrency=2, **options)
        self._actor = kind(ray_actor.HermitSession).remote()
        first, began = self._actor.take.remote(), time.monotonic()
        wanted = f"a node of {self._where} with {cluster.demand_text} free"
        self._send(message("awaits", text=wanted))
        while not ray.wait([first], timeout=_POLL)[0]:
            lack = self._missing_resources()
            if time.monotonic() > began + cluster.wait:
                busy = f"for {rough_duration(cluster.wait)} there was not {wanted}"
                self._refuse(lack or busy)
            self._send(message("awaits", text=f"a node: {lack}" if lack else wanted))
        return bytes(ray.get(first))

    def _forward_to_node(self) -> None:
        while True:
            self._ray.get(self._actor.put.remote(self._outgoing.get()))
