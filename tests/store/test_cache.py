"""The cache only saves time."""

import os
import shutil

from hermit.store.scan.cache import _code_stamp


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


def test_the_stamp_changes_when_a_module_in_any_folder_changes_or_moves(user, monkeypatch):
    module = user / "hermit/model/deep/one.py"
    module.parent.mkdir(parents=True)
    (user / "hermit/store").mkdir()
    module.touch()
    monkeypatch.setattr("hermit.__file__", str(user / "hermit/__init__.py"))
    stamps = [_code_stamp()]
    os.utime(module, (1, 1))
    stamps.append(_code_stamp())
    module.rename(user / "hermit/store/one.py")
    assert len({*stamps, _code_stamp()}) == 3
