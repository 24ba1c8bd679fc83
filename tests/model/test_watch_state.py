"""What a watch keeps of what it sees, and when it tells."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from hermit.model.board import Board
from hermit.model.errors import Refusal, Unreadable
from hermit.model.fields.field_types import from_json, to_json
from hermit.model.schedules.watch import Watch
from hermit.model.schedules.watch_source import Pattern
from hermit.model.sessions.answers import AnswerType, ExpectedAnswer, read_answer
from hermit.watches.changes import LineCounts, file_changes, output_changes
from hermit.watches.state import WatchState, remarks, report_delay
from hermit.watches.stream import LineBuffer

START = datetime(2030, 1, 1, tzinfo=UTC)


def at(seconds):
    return START + timedelta(seconds=seconds)


def heap(*lines):
    return LineCounts(lines=dict.fromkeys(lines, 1))


def test_a_flood_keeps_its_first_and_last_lines_and_counts_the_rest():
    watch_state = WatchState()
    for batch in range(50):
        lines = (str(batch * 1000 + number) for number in range(1000))
        watch_state = watch_state.with_stream_lines(heap(*lines), at(batch), 3600)
    rows = watch_state.waiting.text().split("\n")
    assert (rows[0], rows[20], rows[-1]) == ("0", "[49,960 more lines left out]", "49999")
    assert len(json.dumps(to_json(watch_state))) < 50_000
    assert from_json(WatchState, to_json(watch_state)) == watch_state


def test_a_line_is_told_once_within_dedupe_and_its_repeats_are_counted():
    watch_state = (
        WatchState()
        .with_stream_lines(heap("a"), at(0), 60)
        .with_stream_lines(heap("b", "a"), at(1), 60)
    )
    assert watch_state.waiting.text() == "b\na  [2 times]"
    watch_state = watch_state.after_report(at(2)).with_stream_lines(heap("a"), at(59), 60)
    assert watch_state.waiting.total == 0
    watch_state = watch_state.with_stream_lines(heap("a"), at(61), 60)
    assert watch_state.waiting.text() == "a"
    said = remarks(Watch(stream="x"), watch_state, at(70))
    assert said == ["It left out 1 repeat of lines reported before."]


def test_what_never_goes_quiet_is_told_all_the_same():
    watch, watch_state, held = Watch(stream="x", debounce=5), WatchState(), []
    for second in range(62):
        watch_state = watch_state.with_changes(heap(str(second)), at(second))
        held.append(report_delay(Board(), watch, watch_state, at(second)) is not None)
    assert held.index(False) == 60


def test_a_clock_that_was_set_back_holds_nothing_up():
    watch_state = WatchState().after_report(at(90_000)).with_changes(heap("a"), at(90_001))
    assert report_delay(Board(), Watch(stream="x", max_per_hour=1), watch_state, at(0)) is None


def test_backoff_doubles_up_to_five_minutes_or_the_interval():
    def waits(watch):
        return [WatchState(failures=n).backoff(watch).total_seconds() for n in (1, 2, 5, 10_000)]

    assert waits(Watch(stream="x")) == [2, 4, 32, 300]
    assert waits(Watch(poll="x", every=3600)) == [2, 4, 32, 3600]


def test_changes_read_as_lines():
    assert output_changes(("a", "b", "b"), ("b", "c")) == ["- a", "- b", "+ c"]
    assert output_changes(("a", "b"), ("b", "a")) == ["the same lines, in another order"]
    before, after = ("1:1 /a b", "1:1 /c", "1:1 /d"), ("2:2 /a b", "1:1 /d", "1:1 /e")
    assert file_changes(before, after) == ["deleted /c", "changed /a b", "created /e"]


def test_lines_are_whole_and_bounded_and_a_private_key_has_no_inside():
    lines = LineBuffer()
    assert lines.feed(b"one\ntw") == [b"one"]
    assert lines.feed(b"o\r") == [b"two"]
    assert [lines.feed(b"x" * 65_536) for _ in range(100)] == [[]] * 100
    assert lines.feed(b"end\nnext\n") == [b"x" * 8000, b"next"]
    begin, end = (b"-----%s RSA PRIVATE KEY-----" % word for word in (b"BEGIN", b"END"))
    assert lines.feed(begin + b"\nmade up\n") == [begin]
    assert lines.feed(b"made up too\n" + end + b"\nafter\n") == [b"after"]


@pytest.mark.parametrize("typed", ["ERROR|WARN", r"(\d+\.){3}\d+", "(?i)fail(ed)?", r"(a\+)+"])
def test_usual_patterns_are_taken(typed):
    assert Pattern().parse(typed, None) == typed


@pytest.mark.parametrize("typed", ["*.log", "(a", "[[:digit:]]", "(a+)+$", r"(\w+\s?)*$"])
def test_a_pattern_that_is_broken_or_could_hang_is_refused(typed):
    with pytest.raises(Unreadable):
        Pattern().parse(typed, None)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({}, "say what to watch"),
        ({"poll": "df"}, "how often"),
        ({"path": "a", "stream": "b"}, "keep one"),
        ({"path": "a", "match": "("}, "not a regular expression"),
        ({"path": "a", "enabled": True}, "no argument enabled"),
        ({"path": "a", "makes": "card", "run": "x"}, "no argument run"),
        ({"path": "a", "body": "x"}, "no `body`"),
        ({"stream": "true\nsecond"}, "one line"),
        ({"stream": "true \u202e"}, "visible"),
    ],
)
def test_a_models_draft_is_checked_by_code(given, cause):
    with pytest.raises(Refusal, match=cause):
        read_answer(ExpectedAnswer(shape=AnswerType.WATCH), json.dumps({"name": "x"} | given))
