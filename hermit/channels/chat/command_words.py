"""Maps each chat command to its command-line name, so that each place understands both names."""

# Where two words map to one task, a command line that is pasted into a chat means the first.
ON_THE_COMMAND_LINE = {
    "board": "board.show",
    "why": "card.why",
    "add": "card.add",
    "retry": "card.unblock",
    "answer": "card.unblock",
    "approve": "card.approve",
    "reject": "card.reject",
    "diff": "card.diff",
    "flows": "flow.list",
    "flow": "flow.run",
    "runs": "flow.runs",
    "cancel": "flow.cancel",
    "reminders": "reminder.list",
    "routines": "routine.list",
    "watches": "watch.list",
    "snooze": "pause",
    "cost": "cost.show",
    "extend": "budget.extend",
    **{word: f"proposal.{word}" for word in ("show", "accept", "defer", "dismiss")},
    **{word: f"report.{word}" for word in ("brief", "weekly", "health", "evolution")},
}
