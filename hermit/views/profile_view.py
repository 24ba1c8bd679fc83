"""Formats profiles, and everything that a profile gives to its workers.

The value of an environment variable is never shown.
"""

import shlex
from collections.abc import Iterable, Mapping

from hermit.agents.base import adapter_for, adapter_of
from hermit.model.cards.card import SCRATCH
from hermit.model.errors import Refusal
from hermit.model.fields.field_types import Json, from_json, to_json
from hermit.model.fields.time_format import format_time, rough_duration
from hermit.model.ids import resolve
from hermit.model.money.prices import EVERY_MODEL
from hermit.model.rules.permissions import may_assign
from hermit.model.rules.routing import unusable_stand_ins
from hermit.model.rules.why import profile_paused
from hermit.model.secrets.redaction import Redactor
from hermit.model.sessions.tools import NOT_OVER_MCP, ONLY_IN_CHAT, TOOLS, Relay
from hermit.model.settings.agents import AgentName
from hermit.model.settings.cluster import RayCluster
from hermit.model.settings.config import Config
from hermit.model.settings.profile import Profile, WorkerKind
from hermit.model.settings.safety import escalation, guard_level, guard_rules
from hermit.model.settings.sandbox import SandboxMode
from hermit.store.operator_notes import operator_notes
from hermit.store.scan.home_state import HomeState
from hermit.system.terminal import Terminal
from hermit.workers import environment, invocation
from hermit.workers.briefs import brief

_READY, _PROBLEM = "ready", "problem"
_SESSION_VARIABLES = ("HOME", "CARD", "SESSION", "SOCKET", "BRIEF")
_LABEL_WIDTH = 16


def profile_rows(state: HomeState) -> list[Json]:
    """Return a JSON summary of each profile, including those that have a problem."""
    board = state.board
    return [_row(state, name) for name in sorted({*board.profiles, *board.broken_profiles})]


def _row(state: HomeState, name: str) -> Json:
    board = state.board
    profile = board.profiles.get(name)
    return {
        "name": name,
        "kind": profile and profile.kind,
        "model": profile and profile.usual_model,
        "description": profile and profile.description,
        "default": name == board.config.default_profile,
        "running": sum(session.profile == name for session in board.live.values()),
        **_status(state, name),
    }


def _status(state: HomeState, name: str) -> Json:
    """Return whether a profile is ready, rate-limited, halted or broken, with cause and fix."""
    ready: Json = {"state": _READY, "cause": None, "fix": None, "until": None}
    if problem := state.board.broken_profiles.get(name):
        return ready | {"state": _PROBLEM, "cause": str(problem), "fix": "hermit board.check"}
    pause = state.board.profile_pauses.get(name)
    if pause is None or not pause.holds(state.now):
        return ready
    why = profile_paused(state.board, name, state.now)
    return {
        "state": "resting" if pause.until else "halted",
        "cause": why.cause,
        "fix": why.fix,
        "until": pause.until and format_time(pause.until),
    }


def profile_json(state: HomeState, typed: str) -> Json:
    """Return all the effective settings of the named profile as JSON, without secrets."""
    board = state.board
    known = {*board.profiles, *board.broken_profiles}
    name = resolve(typed.lower(), known, "profile", "profile.list")
    if problem := board.broken_profiles.get(name):
        raise Refusal(str(problem))
    profile = board.profiles[name]
    secrets, _ = environment.read_secrets(state.home)
    env = environment.worker_environment(state.home, profile, secrets)
    hide = Redactor(environment.values_to_hide(profile, secrets)).clean
    facts = _row(state, name) | {
        "command": [hide(word) for word in _command(profile)],
        "warning": _missing_program(name, profile, env),
        "launcher": _launcher(profile),
        "workspace": profile.workspace or SCRATCH,
        "verify": profile.verify,
        "max_workers": profile.max_workers,
        "fallback": list(profile.fallback),
        "retry_with": profile.retry_with,
        "unusable": unusable_stand_ins(board, name),
        "may_assign": sorted({name, *may_assign(board, name)}),
        **_safety_settings(profile, board.config),
        "board_tools": _board_tools(profile),
        "environment": _variable_names(profile, env),
        "not_set": [each for each in profile.pass_env if each not in env],
        "brief": dict(brief.LIMITS),
        "operator_notes": hide(operator_notes(state).strip()) or None,
        "instructions": profile.instructions and hide(profile.instructions),
    }
    return facts | (_of_agent(profile, env, board.config) if profile.kind.is_agent else {})


def _launcher(profile: Profile) -> Json | None:
    if profile.cluster is None:
        return None
    return {"ray": to_json(profile.cluster, defaults=True) | {"resources": profile.cluster.demand}}


def _safety_settings(profile: Profile, config: Config) -> Json:
    is_agent, is_shell = profile.kind.is_agent, profile.kind is WorkerKind.SHELL
    return {
        "guard": guard_level(profile, config) if is_agent else None,
        "guard_rules": [to_json(rule) for rule in guard_rules(profile, config) if is_agent],
        "escalation": None if is_shell else escalation(profile, config),
        "sandbox": profile.sandbox_under(config),
        "network": profile.network or config.network,
        "hosts": [*profile.hosts, *config.hosts],
        "writable": list(profile.writable),
        "readable": list(profile.readable),
    }


def _command(profile: Profile) -> list[str]:
    if profile.kind is WorkerKind.SHELL:
        return list(profile.command or ["/bin/sh", "-c"])
    return list(profile.command or [invocation.program_of(profile)])


def _missing_program(name: str, profile: Profile, env: Mapping[str, str]) -> str | None:
    try:
        invocation.check_program(name, profile, env["PATH"])
    except Refusal as refusal:
        return str(refusal).replace("the watcher's PATH", "this shell's PATH")
    return None


def _board_tools(profile: Profile) -> list[str]:
    left_out = (*ONLY_IN_CHAT, *(NOT_OVER_MCP if profile.kind.is_agent else [Relay]))
    return [name for name, tool in TOOLS.items() if tool not in left_out]


def _variable_names(profile: Profile, env: Mapping[str, str]) -> list[str]:
    names = {*env, "PORT", *(f"HERMIT_{name}" for name in _SESSION_VARIABLES)}
    if profile.usual_model:
        names.add("HERMIT_MODEL")
    if profile.kind.is_agent:
        names.update(adapter_of(profile).added_variables(profile))
    return sorted(names)


def _of_agent(profile: Profile, env: Mapping[str, str], config: Config) -> Json:
    model = profile.usual_model
    adapter = adapter_of(profile)
    is_the_clis = not profile.prices and adapter.knows_price(model, env)
    prices = {} if is_the_clis else adapter.prices(profile.prices, model)
    rates = prices.get(EVERY_MODEL) or prices.get(model or "")
    return {
        "agent": profile.agent_name,
        "effort": profile.effort,
        "price": to_json(rates[0]) if rates else None,
        "has_price": invocation.has_price(profile, env),
        "is_free": profile.is_free,
        "counts_each_request": adapter.counts_each_request,
        "max_runtime": config.max_runtime,
        "max_uncapped_runtime": min(config.max_uncapped_runtime, config.max_runtime),
        "delegate": profile.delegate,
        "subagent_model": profile.subagent_model,
        "inherit": list(profile.inherit),
        **adapter.facts(profile, env),
    }


def list_lines(rows: list[Json], terminal: Terminal) -> list[str]:
    """Return the table of `hermit profile.list`, and why any profile cannot start cards."""
    if not rows:
        return ["There are no profiles. Each is a file in state/profiles/."]
    table = [("PROFILE", "KIND", "MODEL", "STATE", "DESCRIPTION")]
    for row in rows:
        name = row["name"] + (" (default)" if row["default"] else "")
        busy = row["state"] == _READY and row["running"]
        state = f"{row['running']} running" if busy else row["state"]
        table.append(
            (name, row["kind"] or "-", row["model"] or "-", state, row["description"] or "")
        )
    troubles = [line for row in rows for line in _trouble(row, terminal)]
    return terminal.table(table, header=True) + troubles


def _trouble(row: Json, terminal: Terminal) -> list[str]:
    if row["cause"] is None:
        return []
    return ["", *terminal.wrap(row["cause"]), terminal.paint(f"→ {row['fix']}", "cyan")]


def profile_lines(facts: Json, terminal: Terminal) -> list[str]:
    """Return the text of `hermit profile.show`, given the result of `profile_json`."""
    lines = [terminal.paint(f"{facts['name']}: {facts['state']}", "bold")]
    lines += terminal.wrap(facts["description"] or "")
    lines.append("")
    for label, text in _labelled(facts):
        first, *rest = terminal.wrap(text, " " * _LABEL_WIDTH) or [""]
        lines += [f"  {label}".ljust(_LABEL_WIDTH) + first.lstrip(), *rest]
    for key, title in (("operator_notes", "From the operator"), ("instructions", "Instructions")):
        if facts[key]:
            lines += ["", terminal.paint(title, "bold"), *terminal.block(facts[key])]
    if facts["warning"]:
        lines += ["", *terminal.wrap(facts["warning"])]
    return lines + _trouble(facts, terminal)


def _labelled(facts: Json) -> list[tuple[str, str]]:
    """Return a label and a text for each setting that `hermit profile.show` lists."""
    is_agent = WorkerKind(facts["kind"]).is_agent
    board_tools = _listed(facts["board_tools"]) + ("" if is_agent else " (as hermit worker.NAME)")
    parts = _listed(f"{part} {limit:,}" for part, limit in facts["brief"].items())
    rows = [
        ("kind", facts["kind"]),
        ("agent", facts["agent"] if is_agent and facts["agent"] != facts["kind"] else None),
        ("command", shlex.join(facts["command"])),
        *_labelled_for_launcher(facts),
        ("model", facts["model"]),
        *(_labelled_for_agent(facts) if is_agent else ()),
        ("guard", facts["guard"] or "none"),
        *(("guard rule", _rule_text(rule)) for rule in facts["guard_rules"]),
        ("escalation", facts["escalation"]),
        *_labelled_for_sandbox(facts),
        ("board tools", board_tools),
        ("may assign", _listed(facts["may_assign"])),
        ("fallback", _stand_ins(facts, facts["fallback"])),
        ("retry with", _stand_ins(facts, filter(None, [facts["retry_with"]]))),
        ("workspace", facts["workspace"]),
        ("verify", facts["verify"]),
        ("max workers", facts["max_workers"]),
        ("environment", _listed(facts["environment"])),
        ("not set", f"{_listed(facts['not_set'])} (in pass_env)" if facts["not_set"] else None),
        ("brief", f"in characters, at most: {parts}"),
    ]
    return [(label, str(value)) for label, value in rows if value is not None]


def _stand_ins(facts: Json, names: Iterable[str]) -> str | None:
    unusable = facts["unusable"]
    texts = (f"{n} (unused: it {unusable[n]})" if n in unusable else n for n in names)
    return ", ".join(texts) or None


def _labelled_for_launcher(facts: Json) -> list[tuple[str, str]]:
    if facts["launcher"] is None:
        return []
    cluster = from_json(RayCluster, facts["launcher"]["ray"])
    times = f"waits {rough_duration(cluster.wait)} for one; lease {rough_duration(cluster.lease)}"
    return [
        ("runs on", f"a node of the Ray cluster at {cluster.address} ({times})"),
        ("resources", cluster.demand_text),
        ("of the node", "its programs, HOME, PATH and login, and whatever it inherits"),
    ]


def _labelled_for_agent(facts: Json) -> list[tuple[str, str | None]]:
    adapter = adapter_for(AgentName(facts["agent"]))
    return [
        *adapter.fact_rows(facts),
        ("effort", facts["effort"]),
        ("price", _price_text(facts)),
        ("limits", _limits_text(facts)),
        ("subagents", _subagents(facts)),
        ("MCP servers", _listed(facts["mcp_servers"])),
        ("inherits", _listed(facts["inherit"])),
        ("inherited", _listed(facts["inherited"]) if facts["inherited"] else None),
        ("deny rules", _listed(facts["deny"])),
        ("project", adapter.project_files),
    ]


def _price_text(facts: Json) -> str | None:
    if rate := facts["price"]:
        kinds = (f"{kind.replace('_', ' ')} ${dollars:g}" for kind, dollars in rate.items())
        return f"for a million tokens: {', '.join(kinds)}"
    if facts["model"] and not facts["has_price"]:
        return "not known, so no cap counts it; state it in `prices`"
    return None


def _limits_text(facts: Json) -> str:
    """Return what bounds one session of an agent: the caps, or else a shorter time."""
    usual, short = (rough_duration(facts[n]) for n in ("max_runtime", "max_uncapped_runtime"))
    if facts["is_free"]:
        return f"it is free, so only time limits it: {usual} (max_runtime)"
    in_time = f"a session may run for {short} (max_uncapped_runtime)"
    if not facts["counts_each_request"]:
        return f"the caps bind only between its turns, and if it reports a cost, so {in_time}"
    if facts["model"] and not facts["has_price"]:
        return f"no cap binds, so {in_time}"
    capped = f"the caps bind after each response, and a session may run for {usual}"
    return f"{capped}, or for {short} once it uses a model with no known price"


def _subagents(facts: Json) -> str:
    if not facts["delegate"]:
        return "none" if facts["kind"] == WorkerKind.ACP else "none, since `delegate` is off"
    return "on " + (facts["subagent_model"] or "the model that the CLI chooses")


def _labelled_for_sandbox(facts: Json) -> list[tuple[str, str]]:
    mode = facts["sandbox"]
    if mode is SandboxMode.OFF:
        return [("sandbox", mode)]
    paths = [(key, _listed(facts[key])) for key in ("hosts", "writable", "readable") if facts[key]]
    usual = "listed for a card that has your files, `pass_env` or a cloud, and else public"
    where = "`hermit doctor` says whether this machine has one"
    where = "each session tries it on its node" if facts["launcher"] else where
    return [("sandbox", f"{mode}; {where}"), ("network", facts["network"] or usual), *paths]


def _rule_text(rule: Json) -> str:
    verbs = [f"{verb}: {_listed(values)}" for verb, values in rule.items() if verb != "reason"]
    return "; ".join(verbs) + (f" ({rule['reason']})" if "reason" in rule else "")


def _listed(items: Iterable[str]) -> str:
    return ", ".join(items) or "none"
