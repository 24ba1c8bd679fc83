"""Checks the keys that a user adds to a file, which Hermit does not know.

Any key is allowed, unless the user could think that Hermit obeys it when it is ignored.
"""

import re
from collections.abc import Iterable, Iterator

from hermit.model.cards.card import Card
from hermit.model.errors import Unreadable, nearest
from hermit.model.fields.field_types import Nested, keys_of
from hermit.model.flows.flow import Flow, Parameter, Step
from hermit.model.money.budget import Budget
from hermit.model.money.prices import StatedPrices
from hermit.model.proposals.proposal import NamedRoutine, NamedWatch, Proposal, Skill
from hermit.model.proposals.signal import Signal
from hermit.model.schedules.routine import Routine
from hermit.model.schedules.watch import Watch
from hermit.model.settings.agents import Effort
from hermit.model.settings.cluster import Launchers, RayCluster
from hermit.model.settings.config import Config, SyncSettings
from hermit.model.settings.forge import ForgeSettings
from hermit.model.settings.heartbeat import HeartbeatSettings
from hermit.model.settings.pack import Pack
from hermit.model.settings.profile import Profile
from hermit.model.settings.projects import IssueSettings, ProjectSettings
from hermit.store.yaml.tree import Node

# A card must not choose these for itself.
_PROTECTIONS = ("sandbox", "guard", "guard_rules")
# Every key of these has an effect on money, time or place, so one that is unknown is a mistake.
_CLOSED = (
    Pack,
    Budget,
    ForgeSettings,
    HeartbeatSettings,
    IssueSettings,
    Launchers,
    RayCluster,
    Signal,
    Skill,
    StatedPrices,
    SyncSettings,
)
_IN_A_FLOW = (Flow, Parameter, Step)
# Many ordinary words are close to these, such as `source`, so only a flow takes one for a typo.
_SHORT_KEYS = ("sources", "targets", "params", "each", "max_items")

# Other tools' names for Hermit's keys.
_SYNONYMS: dict[type, dict[str, str]] = {
    Card: {
        "parents": "depends_on depends dependencies deps blocked_by after parent_id parent_ids",
        "assignee": "assigned_to assign profile",
        "run": "command cmd",
        "workspace": "cwd workdir working_dir working_directory",
        "max_runtime": "timeout",
        "priority": "prio",
    },
    Step: {
        "parents": "needs requires",
        "run": "cmds script",
        "sources": "inputs",
        "targets": "outputs generates",
        "each": "for for_each matrix items",
        "body": "prompt description",
    },
    Flow: {
        "steps": "tasks jobs",
        "params": "parameters inputs vars args",
        "description": "title desc",
    },
    Parameter: {"help": "description desc"},
    Routine: {"schedule": "cron at when", "every": "interval", "enabled": "disabled active paused"},
    Watch: {
        "match": "filter pattern regex grep",
        "every": "interval schedule",
        "path": "glob file files dir folder",
        "stream": "command cmd",
        "makes": "action notify",
        "max_per_hour": "rate_limit limit",
        "enabled": "disabled active paused",
    },
    Profile: {
        "command": "run cmd args",
        "env": "environment",
        "effort": "reasoning_effort model_reasoning_effort",
        "fallback": "fallback_to failover fallback_profile fallback_model",
        "prices": "pricing cost rates",
        "retry_with": "escalate_to",
        "instructions": "prompt system_prompt",
        "tools": "allowed_tools disallowed_tools",
        "workspace": "cwd workdir working_dir working_directory",
    },
    Proposal: {
        "config": "setting settings configuration",
        "heartbeat": "checklist",
        "guidance": "operator instructions",
        "signal": "success_signal metric",
    },
    ProjectSettings: {"path": "dir directory folder root", "verify": "test check"},
    Config: {"max_workers": "workers concurrency", "timezone": "tz", "max_runtime": "timeout"},
}
# A limit that is taken for the author's own key would limit nothing.
_MISPLACED: dict[type, dict[str, str]] = {
    Config: {
        typed: f"write it as `{group}: {{{name}: VALUE}}`"
        for group, declared in keys_of(Config).items()
        if isinstance(declared.form, Nested)
        for name in keys_of(declared.form.record)
        for typed in (name, f"{group}_{name}")
    }
    | dict.fromkeys(("forge", "issues"), "move it into its project, under `projects`"),
    ProjectSettings: {
        **dict.fromkeys(keys_of(ForgeSettings), "move it under `forge`"),
        **dict.fromkeys(("label", "review", "land", "assignee"), "move it under `issues`"),
        **dict.fromkeys(("sandbox", "guard", "hosts", "network"), "move it to a profile"),
    },
    Profile: dict.fromkeys(
        ("budget", "daily_usd", "max_cost_usd", "max_runtime", "failure_limit"),
        "move it to state/config.yaml",
    )
    | {"ray": "indent it under `launcher:`"}
    | {
        name: f"write it as `launcher: {{ray: {{{name}: VALUE}}}}`"
        for name in ("address", "resources")
    },
}
# Ordinary words that are close to a key, and are not meant as it.
_OWN_WORDS = {
    *("blog", "logo", "long", "loc", "lot", "mode", "modal", "goat", "fun", "tabs", "titles"),
    *("preview", "reviewer", "reviewers", "reviewed", "kids", "projects", "efforts"),
    *("project_id", "projected", "protect"),
    *("slow", "low", "flaw", "flows", "follow", "glow", "wolf"),
    *("lang", "lane", "hand", "band", "case", "bash", "delivery", "deliverable", "deliverables"),
}


def check_own_key(record: type, name: str, line: int) -> None:
    """Raise `Unreadable` if an unknown key looks like a mistake. `name` is in lower case."""
    if name.startswith("x-"):
        return
    if record in _CLOSED:
        raise Unreadable(f"`{name}` is not a key; use {', '.join(keys_of(record))}", line)
    if name in _OWN_WORDS and record not in _IN_A_FLOW:
        return
    if record in (Card, Proposal) and name == "status":
        raise Unreadable("the folder is the status; remove `status:` and move the file", line)
    if name in _PROTECTIONS and issubclass(record, Card):
        raise Unreadable(f"`{name}` has no effect here; move it to the profile", line)
    if place := _MISPLACED.get(record, {}).get(name):
        raise Unreadable(f"`{name}` has no effect here; {place}", line)
    group, dot, _ = name.partition(".")
    if dot and group in keys_of(record):
        nested = name.replace(".", ": {") + ": VALUE" + "}" * name.count(".")
        raise Unreadable(f"write it as `{nested}`", line)
    start, colon, _ = name.partition(":")
    if colon and start in keys_of(record):
        raise Unreadable(f"put a space after `{start}:`, and quotes around its value", line)
    if meant := _key_meant(record, name):
        fix = f"did you mean `{meant}`? If the key is your own, name it `x-{name}`"
        raise Unreadable(f"`{name}` is not a key; {fix}", line)
    if record in _IN_A_FLOW:
        fix = f"if it is your own, name it `x-{name}`"
        keys = "a card's keys" if record is Step else ", ".join(keys_of(record))
        raise Unreadable(f"`{name}` is not a key here; use {keys}, or {fix}", line)
    if record in (NamedRoutine, NamedWatch):
        raise Unreadable(f"`{name}` is not a key, and would not be saved; remove it", line)


def is_own_use(record: type, name: str, node: Node) -> bool:
    """Return whether a card uses one of Hermit's words in a sense of the user's own.

    On many boards `effort` is an estimate, such as `3d`, and `project` may be a list. A misspelt
    level of effort is no estimate. `sources` may be addresses, and `params` may have any shape.
    """
    value = node.text
    if name in _SHORT_KEYS and record is not Step and issubclass(record, Card):
        if name == "params":
            return node.pairs is None or any(each.text is None for _, each in node.pairs)
        texts = (each.text for each in ([node] if node.items is None else node.items))
        return name in ("sources", "targets") and any(t is None or "://" in t for t in texts)
    if name == "project":
        return value is None and issubclass(record, Card)
    if name != "effort" or not issubclass(record, Card):
        return False
    word = (value or "").strip().lower()[:200]
    return value is None or bool(word and not nearest(word, Effort, cutoff=0.75))


def keys_also_called(word: str, records: Iterable[type] = _SYNONYMS) -> Iterator[str]:
    """Yield the keys of these records that other tools call `word`."""
    for record in records:
        for meant, others in _SYNONYMS.get(record, {}).items():
            if word.replace("_", "") in others.replace("_", "").split():
                yield meant


def _key_meant(record: type, name: str) -> str | None:
    word = re.sub(r"[\s-]+", "_", name.strip()[:200])
    if meant := next(keys_also_called(word, record.__mro__), None):
        return meant
    known = [*keys_of(record), *(_PROTECTIONS if issubclass(record, Card) else ())]
    known = [each for each in known if record in _IN_A_FLOW or each not in _SHORT_KEYS]
    typos = (each for each in known if _is_typo(word, each))
    # The second test is slow, and a file may hold thousands of keys.
    alike = [each for each in known if len(set(each) - set(word)) <= len(each) // 3]
    return next(typos, None) or nearest(word, alike, cutoff=0.8)


def _is_typo(word: str, key: str) -> bool:
    """Return whether a word is a key with one wrong letter, or with its letters out of order.

    A measure of similarity misses these in a short word, where one letter is a large share.
    """
    if len(word) != len(key):
        return False
    return sorted(word) == sorted(key) or sum(a != b for a, b in zip(word, key, strict=True)) == 1
