"""Where a profile's workers run, if not on the home's machine."""

import re
from datetime import tzinfo
from typing import Any

from hermit.model.errors import Unreadable
from hermit.model.fields.field_types import Dollars, Duration, MapOf, Nested, Word, key
from hermit.model.fields.records import record

# Any other word, such as `local`, would make Ray start a cluster of its own.
_ADDRESS = re.compile(r"auto|(ray://)?(\[[0-9A-Fa-f:.]+\]|\w[\w.-]*):\d{1,5}")
_BUILT_IN = {"cpu": "CPU", "cpus": "CPU", "gpu": "GPU", "gpus": "GPU", "memory": "memory"}


class RayAddress(Word):
    """A field type for the address of a Ray cluster that is already running."""

    expects = "an address"

    def parse(self, typed: str, zone: tzinfo | None) -> Any:
        address = typed.strip()
        if not _ADDRESS.fullmatch(address):
            cause = f"{address[:60]!r} is not a Ray cluster's address"
            raise Unreadable(f"{cause}; write ray://HOST:PORT, HOST:PORT or auto")
        return address


class Amount(Dollars):
    """A field type for an amount of a Ray resource, which is a number with no unit."""

    expects = "a number such as 2 or 0.5, with no unit (memory is in bytes)"


@record
class RayCluster:
    """A Ray cluster, and what a worker takes of it."""

    address: str = key(
        RayAddress(), "`ray://HOST:PORT`, the head's `HOST:PORT`, or `auto`.", "auto"
    )
    resources: dict[str, float] = key(
        MapOf(Amount()),
        "What a session holds: `CPU` (by default 1), `GPU`, `memory` in bytes, or your own.",
        {},
    )
    wait: float = key(Duration(), "How long a session waits for a node.", 300.0, minimum=1)
    lease: float = key(
        Duration(), "How long a worker goes on without word from its home.", 60.0, minimum=2
    )

    @property
    def demand(self) -> dict[str, float]:
        """Return the resources that a session needs, under the names that Ray uses."""
        typed = self.resources.items()
        named = {_BUILT_IN.get(name.lower().removeprefix("num_"), name): n for name, n in typed}
        return {"CPU": 1.0} | named

    @property
    def demand_text(self) -> str:
        """Return those resources for a message, such as `{CPU: 1, GPU: 0.5}`."""
        named = (f"{name}: {amount:.15g}" for name, amount in self.demand.items() if amount)
        return "{" + ", ".join(named) + "}"


@record
class Launchers:
    """Where workers run."""

    ray: RayCluster | None = key(Nested(RayCluster), "On the nodes of a Ray cluster.", None)

    def check(self) -> None:
        """Raise `Unreadable` if no cluster is named, or Ray cannot give an amount."""
        if self.ray is None:
            raise Unreadable(
                "`launcher` names no cluster; write `launcher: {ray: {address: auto}}`"
            )
        for name, amount in self.ray.demand.items():
            if amount < 0 or (amount > 1 and amount % 1):
                cause = f"Ray cannot give {amount:g} of {name[:60]}"
                raise Unreadable(f"{cause}; write a whole number, or a part of one such as 0.5")
