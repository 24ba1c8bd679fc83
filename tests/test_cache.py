"""The cache only saves time."""

import shutil


def test_a_large_board_reads_the_same_from_every_state_of_the_cache(home):
    for number in range(60):
        home.card(f"card-{number}", "triage", priority=number)
    home.step()
    shutil.rmtree(home.private / "cache")
    # Parsed, then loaded one by one, then loaded together.
    first, second, third = (home.json("board.show")["cards"] for _ in range(3))
    assert first == second == third
    assert [card["priority"] for card in first] == list(range(59, -1, -1))

    home.card("card-0", "triage", priority=99)
    assert home.json("board.show")["cards"][0]["id"] == "card-0"
