"""Reads and writes the lines of OPERATOR.md that hold hatch's answers, such as "My name: Ann".

The rest of that file belongs to the user, and is left alone.
"""

import re
from collections.abc import Mapping

from hermit.model.errors import Refusal
from hermit.model.secrets.redaction import Redactor

TOPICS = ("name", "language", "priorities", "limits")
_LONGEST = 1000
_COMMENT = re.compile(r"(?s)<!--.*?(-->|\Z)")


def read_answer(topic: str, typed: str) -> str:
    """Return a typed answer as one line, or refuse one that is unsafe to put in OPERATOR.md."""
    answer = " ".join(typed.split())
    if len(answer) > _LONGEST:
        fix = "write the rest into state/OPERATOR.md"
        raise Refusal(f"{topic}: this is longer than {_LONGEST:,} characters; {fix}")
    if "<!--" in answer:
        raise Refusal(f"{topic}: `<!--` would hide what follows it from workers; leave it out")
    if re.search("[\x00-\x1f\x7f\ud800-\udfff]", answer):
        raise Refusal(f"{topic}: this has a control character, or is not UTF-8; type it again")
    if Redactor([]).finds_in(answer.encode()):
        raise Refusal(f"{topic}: this holds a secret, and it would be committed; leave that out")
    return answer


def _line(text: str, topic: str) -> re.Match[str] | None:
    """Find a topic's line outside comments. Its answer ends at the line's end or at a comment."""
    hidden = [range(*each.span()) for each in _COMMENT.finditer(text)]
    pattern = rf"^((?:[-*+][ \t]+)?My {topic}:)([^\r\n]*?)(?=[ \t]*(?:<!--|\r|$))(\r?\n)?"
    lines = re.finditer(pattern, text, re.MULTILINE | re.IGNORECASE)
    return next((each for each in lines if not any(each.start() in span for span in hidden)), None)


def answers_in(text: str) -> dict[str, str]:
    return {topic: line[2].strip() for topic in TOPICS if (line := _line(text, topic))}


def with_answers(text: str, answers: Mapping[str, str]) -> str:
    """Return the text with each answer's line added or updated. An empty answer removes it."""
    for topic, answer in answers.items():
        line = _line(text, topic)
        if line is None:
            text = _added(text, f"- My {topic}: {answer}") if answer else text
        elif not answer:
            text = text[: line.start()] + text[line.end() :]
        elif answer != line[2].strip():
            text = f"{text[: line.end(1)]} {answer}{text[line.end(2) :]}"
    return text


def _added(text: str, line: str) -> str:
    newline = "\r\n" if "\r\n" in text else "\n"
    unclosed = (each.start() for each in _COMMENT.finditer(text) if not each[1])
    at = next(unclosed, len(text))
    gap = newline if text[:at] and not text[:at].endswith("\n") else ""
    return text[:at] + gap + line + newline + text[at:]
