"""Going on with the conversation of an agent that was stopped through no fault of its own."""

from dataclasses import replace

from hermit.model.card import Entry
from hermit.model.events import BLAMELESS
from hermit.model.session import PAUSE_STOP, Session
from hermit.store.survey import Survey


def resumed(survey: Survey, entry: Entry, session: Session) -> Session:
    """`entry` is the card as it was before this session's claim."""
    last = survey.ended_session(entry.card.sessions[-1]) if entry.card.sessions else None
    if last and last.conversation and _is_unfinished(last) and _is_same_work(last, session):
        return replace(session, resumes=last.id, conversation=last.conversation)
    return session


def _is_unfinished(last: Session) -> bool:
    could_not_go_on = last.resumes is not None and not last.usage
    return last.outcome in BLAMELESS and (last.error == PAUSE_STOP or could_not_go_on)


def _is_same_work(last: Session, session: Session) -> bool:
    same_place = last.workspace == session.workspace
    return same_place and (last.profile, last.stage) == (session.profile, session.stage)
