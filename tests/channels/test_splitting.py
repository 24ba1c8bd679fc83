import pytest
from hypothesis import given
from hypothesis import strategies as st

from hermit.channels.notices.splitting import split, utf16_length


@pytest.mark.parametrize(
    ("text", "pieces"),
    [
        (" \n", []),
        ("0123456789", ["0123456789"]),
        ("0123456789a", ["0123456789", "a"]),
        ("aaaaa\n\nb\nc dd", ["aaaaa", "b\nc dd"]),
        ("aaaaa\nb c dd", ["aaaaa", "b c dd"]),
        ("aaaaaa bbbbbb", ["aaaaaa", "bbbbbb"]),
        ("a bbbbbbbbbbb", ["a bbbbbbbb", "bbb"]),  # an early break would waste the piece
        ("aaaaaaaa\n  bb", ["aaaaaaaa", "  bb"]),
        ("a" + "🦀" * 5, ["a🦀🦀🦀🦀", "🦀"]),
    ],
)
def test_it_cuts_at_the_most_natural_break(text, pieces):
    assert split(text, 10) == pieces


def test_a_piece_is_measured_as_it_will_be_sent():
    assert split("***ab", 4, lambda piece: len(piece) + piece.count("*")) == ["**", "*ab"]


@given(st.text("ab \n\t🦀é\udcff", max_size=200), st.integers(2, 30))
def test_every_piece_fits_and_only_white_space_is_lost(text, limit):
    pieces = split(text, limit)
    assert all(piece.strip() and utf16_length(piece) <= limit for piece in pieces)
    assert "".join("".join(pieces).split()) == "".join(text.split())
