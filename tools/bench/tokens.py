"""Compares a card's first request to the model with that of a bare `claude -p`.

The real Claude Code sends both to the stand-in for the Messages API. Sizes are bytes of JSON, since
only Anthropic's service can count tokens.
"""

import json
import os
import subprocess
from contextlib import closing
from typing import NamedTuple

from tests.support.agents.claude import KEY, STAND_IN, Claude
from tests.support.agents.enclosure import PROGRAMS, Enclosure
from tests.support.agents.messages_api import board, say
from tests.support.project import Project
from tests.support.rig import PATIENCE, UNHEARD, TempHome
from tools.bench.timing import heading, row

CARDS = {"csv": "Add an export to CSV", "typo": "Mend the typo in the README"}


class Size(NamedTuple):
    """The bytes of a first request: all of them, and those that another card's cache lacks."""

    whole: int
    unshared: int


def blocks_of(request):
    """Return the parts of a request in the order in which the API caches them."""
    body = request.body
    # A deferred tool is not shown to the model until it searches for it.
    blocks = [each for each in body["tools"] if not each.get("defer_loading")] + body["system"]
    for message in body["messages"]:
        content = message["content"]
        blocks += [{"type": "text", "text": content}] if isinstance(content, str) else content
    return blocks


def size_of(earlier, request):
    """Return the size of a request that follows an `earlier` one.

    The API serves from its cache only a start that both have in common, up to a block that the
    earlier one marked with `cache_control`.
    """
    blocks, shared = blocks_of(request), 0
    for count, (block, cached) in enumerate(zip(blocks, blocks_of(earlier), strict=False), 1):
        if block != cached and not _is_billing_header(block):
            break
        if "cache_control" in cached:
            shared = count
    sizes = [len(json.dumps(each, ensure_ascii=False).encode()) for each in blocks]
    return Size(sum(sizes), sum(sizes[shared:]))


def _is_billing_header(block):
    """Return whether this is the CLI's line for billing, which is taken not to spoil the cache."""
    return block.get("text", "").startswith("x-anthropic-billing-header:")


def first_requests(enclosure, claude):
    """Return the first requests of two cards, and those of the bare CLI in their worktrees.

    The home must have a project.
    """
    home, api, of_cards, bare = claude.home, claude.api, [], []
    env = {name: os.environ[name] for name in ("HOME", "PATH", "TMPDIR", "LANG")}
    env |= STAND_IN | {"ANTHROPIC_API_KEY": KEY}
    for id, title in CARDS.items():
        api.requests.clear()
        api.script(board("block", reason="Which way?"), say("Asked."))  # the worktree then stays
        home.card(id, title=title, assignee="claude", workspace="worktree")
        claude.until_idle()
        of_cards.append(api.requests[0])

        api.requests.clear()
        worktree = home.json("card.runs", id)[-1]["workspace"]
        program = ["env", f"--chdir={worktree}", "claude", "--model=sonnet", "-p", title]
        process = enclosure.spawn(program=program, env=env, stdin=subprocess.DEVNULL, **UNHEARD)
        assert process.wait(PATIENCE) == 0
        bare.append(api.requests[0])
    return of_cards, bare


def measure(user, sizes):
    (user / "tmp").mkdir()
    os.environ.update(PATH=f"{PROGRAMS}{os.pathsep}{os.environ['PATH']}", TMPDIR=str(user / "tmp"))
    with TempHome.hatch(user / "home") as home, closing(Enclosure(home)) as enclosure:
        home.configure(project=str(Project(user / "shop").root))
        card, bare = (size_of(*each) for each in first_requests(enclosure, Claude(enclosure)))
    heading("First request", "A card", "Bare `claude -p`", "Card ÷ bare")
    for name, ours, theirs in zip(("Whole", "Not shared"), card, bare, strict=True):
        row(name, f"{ours:,} bytes", f"{theirs:,} bytes", f"{ours / theirs:.3f}")
