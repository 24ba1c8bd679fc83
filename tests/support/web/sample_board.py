"""A builder of a sample board that gives every page of the dashboard something to show.

Its workers are scripts, and its costs are made up.
"""

import json
import random
from datetime import UTC, datetime, timedelta

from tests.support.project import Project

BEFORE = 'def after_reset(user):\n    session.clear()\n    return redirect("/404")\n'
FIX = 'sed -i \'s#"/404"#url_for("dashboard")#\' auth.py'
CODER = f"""case $HERMIT_CARD in
fix-login) {FIX}
  hermit worker.complete --summary 'The reset view named a route that no longer exists.';;
export-orders) hermit worker.block --option 'Include them' --option 'Leave them out' \\
  --reason 'Should refunded orders be in the export? The old report left them out.';;
*) echo 'Reading checkout/cart.py'; echo '$ pytest -q tests/checkout'; echo '41 passed in 6.2s'
  hermit worker.note '41 of 58 call sites are moved'; exec sleep 600;;
esac"""
BODY = """The provider retires **v2** in March. Move every call to v3.

## Done when
- no module imports `payments.v2`
- webhooks are verified with the new signing key
"""
WAITING = {
    "retry-hooks": ("Retry failed webhooks with a backoff", ["payments-v3"], ["payments"]),
    "drop-v2": ("Remove the old payments client", ["payments-v3"], ["cleanup"]),
    "notes": ("Write the release notes for 2.4", ["drop-v2", "fix-login"], ["docs"]),
}
PAGE = """---
tags: [foundational]
---
# How a release is made

Releases are cut from `main`, after the nightly tests have passed.

1. Tag the commit.
2. Watch the error rate for an hour.
"""


def fill(home, user):
    project = Project(user / "project", {"auth.py": BEFORE})
    home.configure(project=str(project.root), budget={"daily_usd": 12, "monthly_usd": 200})
    home.script_profile("coder", CODER)
    for id, title in [("audit", "Audit the payment flows"), ("lint", "Update the lint rules")]:
        home.card(id, title=title, run="echo '3 flows use v2' | tee findings.txt")
    review = {"workspace": "worktree", "review": True, "tags": ["bug"], "priority": 2}
    coder = {"assignee": "coder"}
    home.card("fix-login", title="Fix the redirect after a password reset", **coder, **review)
    home.card("export-orders", title="Export orders as CSV", **coder, tags=["reports"])
    home.until_idle()

    payments = {"body": BODY, "parents": ["audit"], "tags": ["payments"], "priority": 1}
    home.card("payments-v3", title="Move checkout to the v3 payments API", **coder, **payments)
    for id, (title, parents, tags) in WAITING.items():
        home.card(id, title=title, **coder, parents=parents, tags=tags)
    later = (datetime.now(UTC) + timedelta(days=3)).strftime("%Y-%m-%d 09:00")
    home.card("rotate", title="Rotate the staging keys", **coder, not_before=later)
    home.card("dark", "triage", title="Dark mode for the storefront", tags=["idea"])
    home.card("search", "triage", title="Find out why search is slow on large catalogues")
    home.run(
        "routine.add", "deps", "--title", "Check for updates", "--every", "7d", "--run", "true"
    )
    home.write("state/knowledge/compiled/releases.md", PAGE)
    session = _spend(home)
    proposal = {
        "title": "Run the migrations before the tests",
        "category": "improvement",
        "problem": "Three sessions failed on a missing table.",
        "evidence": [{"session": session, "quote": "no such table: refunds"}],
        "guidance": "Run `make migrate` before the tests.",
    }
    home.write("state/proposals/proposed/PROP-001.yaml", json.dumps(proposal))


def _spend(home):
    """Returns the last session's id."""
    chance = random.Random(1)
    kinds = [("operator", "claude-sonnet-4-5", 7), ("routine:deps", "claude-sonnet-4-5", 2)]
    for days in range(29, -1, -1):
        at = datetime.now(UTC) - timedelta(days=days)
        for number, (source, model, most) in enumerate(
            [*kinds, ("heartbeat", "claude-haiku-4-5", 1)]
        ):
            id = f"{at:%Y%m%d-%H%M%S}-{number:04}"
            session = {"id": id, "card": "audit", "profile": "claude", "source": source}
            session |= {"model": model, "cost_usd": round(chance.uniform(0.1, most), 2)}
            session |= {"started_at": at.isoformat(), "ended_at": at.isoformat()}
            home.write(f"state/sessions/{at:%Y-%m-%d}/{id}.yaml", json.dumps(session))
    return id
