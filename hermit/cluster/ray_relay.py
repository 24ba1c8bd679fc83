"""The one process of a session that imports Ray. It gets a node, and then only passes bytes on.

Secrets are in those bytes alone: never in an actor's arguments, options or runtime_env.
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
from hermit.model.fields.time_format import roughly
from hermit.model.settings.cluster import RayCluster
from hermit.model.text import one_line

LOOK = "--look"  # only say whether the cluster has a node that would do
TO_CONNECT = 30.0
_TO_LEAVE = 5.0
_BETWEEN_LOOKS = 1.0
_NOT_INSTALLED = "the extra `ray` is not installed; run `hermit extra.add ray`"
_NO_TOKEN = (
    "got a wrong token or none; in state/secrets.env, set RAY_AUTH_TOKEN to what "
    "`ray get-auth-token` prints on the head, or RAY_AUTH_MODE=disabled if it has no token"
)
_OPTIONS = {"CPU": "num_cpus", "GPU": "num_gpus", "memory": "memory"}


def missing_extra(cluster: RayCluster) -> str | None:
    needed = ("ray", "grpc") if cluster.address.startswith("ray://") else ("ray",)
    return None if all(map(find_spec, needed)) else _NOT_INSTALLED


def main() -> None:
    relay = Relay(from_json(RayCluster, json.loads(sys.argv[1])))
    threading.Thread(target=relay.hear_supervisor, daemon=True).start()
    relay.guarded(relay.look if LOOK in sys.argv else relay.run)


def _gist(error: BaseException) -> str:
    return one_line(str(error), 300) or type(error).__name__


class Relay:
    def __init__(self, cluster: RayCluster) -> None:
        self._cluster, self._where = cluster, f"the Ray cluster at {cluster.address}"
        self._out = open(os.dup(1), "wb")  # noqa: SIM115
        os.dup2(2, 1)  # Ray prints
        self._outgoing: Queue[bytes] = Queue(4)
        self._ray: Any = None
        self._actor: Any = None
        self._leaving = threading.Lock()

    def hear_supervisor(self) -> None:
        while data := os.read(0, ray_actor.MOST_AT_ONCE):
            self._outgoing.put(data)
        self._leave()

    def guarded(self, work: Callable[[], None]) -> NoReturn:
        try:
            work()
        except Exception as error:  # Ray's have no common class
            self._leave(_gist(error))
        self._leave()

    def _leave(self, last_words: str = "") -> NoReturn:
        self._leaving.acquire()  # any thread may be the first
        threading.Timer(_TO_LEAVE, self._exit, [last_words]).start()
        if self._actor is not None:
            with suppress(Exception):
                self._ray.kill(self._actor)
                self._ray.shutdown()
        self._exit(last_words)

    def _exit(self, last_words: str) -> NoReturn:
        with suppress(OSError):
            print(last_words, file=sys.stderr, flush=True)
        os._exit(0)

    def _write(self, data: bytes) -> None:
        self._out.write(data)
        self._out.flush()

    def _tell(self, told: Message) -> None:
        self._write(encoded(told))

    def _refuse(self, cause: str, *, halts: bool = False) -> NoReturn:
        with suppress(OSError):
            self._tell(message("refused", cause=cause, halts=halts))
        self._leave()

    def _connect(self) -> None:
        if lack := missing_extra(self._cluster):
            self._refuse(lack, halts=True)
        self._tell(message("awaits", text=f"{self._where} to answer"))
        os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
        self._ray = import_module("ray")
        # Left to itself, Ray tries for many minutes.
        patience = min(self._cluster.wait, TO_CONNECT)
        silence = f"{self._where} did not answer in {roughly(patience)}"
        watchdog = threading.Timer(patience, self._refuse, [silence])
        watchdog.start()
        try:
            self._ray.init(self._cluster.address, log_to_driver=False)
        except self._ray.exceptions.AuthenticationError:
            self._refuse(f"{self._where} {_NO_TOKEN}", halts=True)
        except Exception as error:
            self._refuse(f"{self._where} cannot be used: {_gist(error)}")
        watchdog.cancel()

    def _lack(self) -> str | None:
        demand = self._cluster.demand.items()
        for node in self._ray.nodes():
            if node["Alive"] and all(node["Resources"].get(k, 0) >= n for k, n in demand):
                return None
        return f"no node of {self._where} has {self._cluster.demand_text}"

    def look(self) -> None:
        self._connect()
        if lack := self._lack():
            self._refuse(lack)
        self._tell(message("found"))

    def run(self) -> None:
        self._connect()
        ray = self._ray
        try:
            data = self._place()
        except Exception as error:
            self._refuse(f"{self._where} could not start a worker: {_gist(error)}")
        if not data:
            node, said = ray.get(self._actor.last_words.remote())
            fix = "install Hermit in the Python that runs Ray there"
            self._refuse(f"the node {node} cannot run Hermit ({said}); {fix}", halts=True)
        threading.Thread(target=self.guarded, args=[self._pass_out], daemon=True).start()
        while data:
            self._write(data)
            data = ray.get(self._actor.take.remote())
        self._leave(f"Hermit ended there: {ray.get(self._actor.last_words.remote())[1]}")

    def _place(self) -> bytes:
        """The server's first words. The request stands meanwhile, so an autoscaler sees it."""
        ray, cluster = self._ray, self._cluster
        ray.cloudpickle.register_pickle_by_value(ray_actor)
        options: dict[str, Any] = {"resources": {}}
        for name, amount in cluster.demand.items():
            if name in _OPTIONS:
                options[_OPTIONS[name]] = amount
            elif amount:
                options["resources"][name] = amount
        # Only the board retries.
        kind = ray.remote(max_restarts=0, max_task_retries=0, max_concurrency=2, **options)
        self._actor = kind(ray_actor.HermitSession).remote()
        first, began = self._actor.take.remote(), time.monotonic()
        wanted = f"a node of {self._where} with {cluster.demand_text} free"
        self._tell(message("awaits", text=wanted))
        while not ray.wait([first], timeout=_BETWEEN_LOOKS)[0]:
            lack = self._lack()
            if time.monotonic() > began + cluster.wait:
                busy = f"for {roughly(cluster.wait)} there was not {wanted}"
                self._refuse(lack or busy)
            self._tell(message("awaits", text=f"a node: {lack}" if lack else wanted))
        return bytes(ray.get(first))

    def _pass_out(self) -> None:
        while True:
            self._ray.get(self._actor.put.remote(self._outgoing.get()))
