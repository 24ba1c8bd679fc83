"""Which account would pay for a profile's work. No secret is kept, or shown."""

import base64
import json
import os
import shutil
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum, auto
from pathlib import Path

from hermit.model.money.subscription import PAYERS_BY_USE, is_switched_on
from hermit.model.settings.profile import Profile, WorkerKind
from hermit.model.text import one_line
from hermit.workers.invocation import program_of

SUBSCRIPTION_TOKEN = "CLAUDE_CODE_OAUTH_TOKEN"
PATIENCE = 10.0
# The plans whose price does not depend on use, as each CLI names them. An Enterprise or Business
# seat may be billed by the token.
_FLAT_PLANS = {
    WorkerKind.CLAUDE: ("pro", "max", "team"),
    WorkerKind.CODEX: ("free", "go", "plus", "pro", "prolite", "promax", "team"),
}


class Billing(StrEnum):
    SUBSCRIPTION = auto()  # a plan that is known to be flat
    OTHER_PLAN = auto()
    BY_USE = auto()
    NO_LOGIN = auto()
    NOT_INSTALLED = auto()
    UNKNOWN = auto()


@dataclass(frozen=True)
class Account:
    billing: Billing
    payer: str = ""  # or, if it is not known, why not


def _by_variable(kind: WorkerKind) -> dict[str, Account]:
    """These come before a stored login, in this order.

    The status commands do not tell them apart: Claude's calls both tokens `oauth_token`, and
    Codex's passes over its key.
    """
    payers = PAYERS_BY_USE.get(kind, {})
    accounts = {name: Account(Billing.BY_USE, payer) for name, payer in payers.items()}
    if kind is WorkerKind.CLAUDE:
        payer = f"the subscription in {SUBSCRIPTION_TOKEN}"
        accounts[SUBSCRIPTION_TOKEN] = Account(Billing.OTHER_PLAN, payer)  # it names no plan
    return accounts


def credential_names(kind: WorkerKind) -> list[str]:
    return list(_by_variable(kind))


def account_of(profile: Profile, env: Mapping[str, str]) -> Account:
    if not (profile.cluster or shutil.which(program_of(profile), path=env["PATH"])):
        return Account(Billing.NOT_INSTALLED)
    for name, account in _by_variable(profile.kind).items():
        if is_switched_on(env.get(name, "")):
            return account
    if profile.cluster:
        return Account(Billing.UNKNOWN, "it uses the login of its cluster's node")
    # A CLI that has never run has no login, and asking it would make its files.
    if not any(map(os.path.exists, _own_files(profile.kind, env))):
        return Account(Billing.NO_LOGIN)
    try:
        return (_of_claude if profile.kind is WorkerKind.CLAUDE else _of_codex)(profile, env)
    except subprocess.TimeoutExpired:
        return Account(Billing.UNKNOWN, f"it did not answer within {PATIENCE:g} seconds")
    except OSError as error:
        return Account(Billing.UNKNOWN, f"it could not be started: {error.strerror}")
    except (ValueError, KeyError, TypeError):
        return Account(Billing.UNKNOWN, "its status could not be read")


def pays_by_use(kind: WorkerKind, env: Mapping[str, str], *, is_local: bool) -> bool:
    """Whether a worker has a key, or a stored login whose plan is not known to be flat.

    It starts no program, so it is quick enough to ask for every session.
    """
    for name, account in _by_variable(kind).items():
        if is_switched_on(env.get(name, "")):
            return account.billing is Billing.BY_USE
    plan = _stored_plan(kind, env) if is_local else None
    return plan is not None and plan not in _FLAT_PLANS[kind]


def _stored_plan(kind: WorkerKind, env: Mapping[str, str]) -> str | None:
    """Returns the plan in the CLI's login file: "" if it names none, and None with no such file."""
    folder = _own_files(kind, env)[0]
    try:
        if kind is WorkerKind.CLAUDE:
            login = json.loads((folder / ".credentials.json").read_bytes()).get("claudeAiOauth")
            return login and str(login["subscriptionType"] or "")
        token = json.loads((folder / "auth.json").read_bytes())["tokens"]["id_token"]
        claims = json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))
        return str(claims["https://api.openai.com/auth"]["chatgpt_plan_type"])
    except FileNotFoundError:
        return None
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return ""


def _on_plan(kind: WorkerKind, plan: object, payer: str) -> Account:
    return Account(Billing.SUBSCRIPTION if plan in _FLAT_PLANS[kind] else Billing.OTHER_PLAN, payer)


def _own_files(kind: WorkerKind, env: Mapping[str, str]) -> list[Path]:
    user = Path(env.get("HOME", "/"))
    if kind is WorkerKind.CODEX:
        return [Path(env.get("CODEX_HOME") or user / ".codex")]
    return [Path(env.get("CLAUDE_CONFIG_DIR") or user / ".claude"), user / ".claude.json"]


def _ask(
    profile: Profile, env: Mapping[str, str], *arguments: str
) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        [*(profile.command or [program_of(profile)]), *arguments],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        cwd="/",  # so that no project's settings count
        env=env,
        timeout=PATIENCE,
        errors="replace",
    )


def _of_claude(profile: Profile, env: Mapping[str, str]) -> Account:
    # Workers run without the user's own settings, where an `apiKeyHelper` may be.
    said = _ask(profile, env, "--setting-sources", "project", "auth", "status", "--json")
    status = json.loads(said.stdout)
    if not status["loggedIn"]:
        return Account(Billing.NO_LOGIN)
    owner = f" of {one_line(str(status['email']), 100)}" if status.get("email") else ""
    if status["authMethod"] == "claude.ai":
        plan = status.get("subscriptionType")
        name = one_line(f"Claude {plan or ''}".strip(), 40).title()
        payer = f"the {name} subscription{owner}"
        if status.get("apiKeySource"):
            return Account(Billing.OTHER_PLAN, f"{payer}, or the API key that is stored beside it")
        return _on_plan(profile.kind, plan, payer)
    if status["authMethod"] in ("api_key", "api_key_helper", "third_party"):
        return Account(Billing.BY_USE, f"the API account{owner} that Claude Code is logged in to")
    return Account(Billing.UNKNOWN, "its kind of login is not one that Hermit knows")


def _of_codex(profile: Profile, env: Mapping[str, str]) -> Account:
    """What it prints holds a part of the key, so none of that is passed on."""
    said = _ask(profile, env, "login", "status")
    text = said.stdout + said.stderr
    if "Not logged in" in text:
        return Account(Billing.NO_LOGIN)
    if said.returncode == 0 and "API key" in text:
        return Account(Billing.BY_USE, "the API key that Codex is logged in with")
    if said.returncode == 0 and "ChatGPT" in text:
        payer = "the ChatGPT subscription that Codex is logged in to"
        return _on_plan(profile.kind, _stored_plan(profile.kind, env), payer)  # it prints no plan
    return Account(Billing.UNKNOWN, "its status could not be read")
