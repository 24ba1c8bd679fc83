"""What Hermit has to tell you."""

from invoke.context import Context

from hermit.tasks.command import command, print_json, print_lines, reading


@command(clear="Count them as read, so that they go.")
def outbox(c: Context, clear: bool = False, json: bool = False) -> None:
    """Show the notices that have not reached you yet."""
    from hermit.actions.commands import require_operator
    from hermit.model.forms import to_json
    from hermit.reports.notice_view import notice_lines
    from hermit.reports.terminal import Terminal
    from hermit.store import outbox

    if clear:
        require_operator()
    with reading() as survey:
        notices = outbox.notices(survey.home)
    if json:
        print_json([to_json(notice, defaults=True) for notice in notices])
    else:
        print_lines(notice_lines(notices, survey.board.config.zone, Terminal.current()))
    if clear:
        outbox.remove(survey.home, notices)
