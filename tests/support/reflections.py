"""Scripts the model's part in a reflection, for the stand-in of the Messages API."""

import re

from tests.support.agents.messages_api import board, say

# Words that only the brief of that card has.
REFLECT, JUDGE, TRIAGE = "Look for a pattern", "Someone claims", "Decide whether the candidate"
AGREED = {"shows_pattern": True, "reasons": "r"}
_QUESTIONS = ("recurs", "has_consequence", "is_concrete", "is_new", "loses_nothing")
YES = dict.fromkeys(_QUESTIONS, True) | {"reasons": "r"}


def script_reflections(api, candidates_for, judge=AGREED, triage=YES, summary="Looked."):
    """Answers each reflection with `candidates_for(request)`, and each gate with its verdict.

    If Hermit refuses an answer, the model answers again. The refusals are in `request.results`.
    `summary` is that of the two cards that can read the chat.
    """

    def answering(answer_to, summary=summary):
        def reply(request):
            if request.results and request.results[-1].startswith("Recorded"):
                return say(summary)
            return board("complete", summary=summary, answer=answer_to(request))

        return reply

    api.script_for(REFLECT, answering(lambda request: {"candidates": candidates_for(request)}))
    api.script_for(JUDGE, answering(lambda request: judge))
    api.script_for(TRIAGE, answering(lambda request: triage, "Triaged."))


def message_ids(request, words):
    """The ids of the chat's messages in a reflection's brief that have these words."""
    return re.findall(
        rf"The operator's message (\S+), on \S+\n> .*{re.escape(words)}", request.text
    )
