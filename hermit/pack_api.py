"""The API for packs: all that a pack imports from Hermit.

These names keep working in later versions.
"""

from hermit.forges.base import Declined, Forge, Head, PullState, RateLimited, Unavailable
from hermit.forges.public_text import public_text, public_title, scrub
from hermit.model.errors import Refusal
from hermit.model.fields.field_types import (
    Choice,
    Dollars,
    Duration,
    Flag,
    ListOf,
    MapOf,
    Nested,
    Text,
    Word,
    key,
)
from hermit.model.fields.field_types import Integer as Whole
from hermit.model.settings.forge import ForgeKind
from hermit.packs.forge_access import RemoteForge, connect_github, record_pull_request
from hermit.packs.runtime import Pack
from hermit.packs.service import Service, http_client
from hermit.system.atomic_writes import replace_synced as replace_file
from hermit.system.network import git_proxy_variables, is_private_host, users_proxy
from hermit.tasks.cli.command import print_json, print_lines
from hermit.tasks.pack_task import task

__all__ = [
    "Choice",
    "Declined",
    "Dollars",
    "Duration",
    "Flag",
    "Forge",
    "ForgeKind",
    "Head",
    "ListOf",
    "MapOf",
    "Nested",
    "Pack",
    "PullState",
    "RateLimited",
    "Refusal",
    "RemoteForge",
    "Service",
    "Text",
    "Unavailable",
    "Whole",
    "Word",
    "connect_github",
    "git_proxy_variables",
    "http_client",
    "is_private_host",
    "key",
    "print_json",
    "print_lines",
    "public_text",
    "public_title",
    "record_pull_request",
    "replace_file",
    "scrub",
    "task",
    "users_proxy",
]
