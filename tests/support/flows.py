"""Saves flows, starts them, and reads back what their steps did."""

import json


def save_flow(home, name, steps, **keys):
    lines = (f"{key}: {json.dumps(value)}\n" for key, value in (keys | {"steps": steps}).items())
    return home.write(f"state/flows/{name}.yaml", "".join(lines))


def run_flow(home, name, *flags):
    """Start a flow, let the watcher work until it is idle, and return the run."""
    started = home.json(f"flow.{name}", *flags)
    home.until_idle()
    return home.json("flow.show", started["id"])


def by_step(run):
    return {card["step"]: card["id"] for card in run["cards"]}


def worked(run):
    """The steps of a run that were not up to date."""
    return sorted(card["step"] for card in run["cards"] if not card["up_to_date"])
